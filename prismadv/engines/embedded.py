"""The engine that needs no Java: all measures become one Polars query."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from prismadv.constraints.metrics import Compliance, DistinctCount, Frequency, Size, Statistic
from prismadv.engines.base import BoundColumn, Failure, Measure, Reading, Scan, first_line
from prismadv.sql import TypeMismatch, as_condition, parse_predicate
from prismadv.sql.compiler import compile_predicate

# A panic in Polars is no Exception.
QUERY_ERRORS = (Exception, pl.exceptions.PanicException)


class _Query(NamedTuple):
    value: pl.Expr
    # None stands for all the rows of the batch.
    rows: pl.Expr | None
    is_share: bool = False


class EmbeddedEngine:
    def prepare(self, measures: Sequence[Measure]) -> Scan:
        return _EmbeddedScan([_compile(measure) for measure in measures])


class _EmbeddedScan:
    def __init__(self, queries: Sequence[_Query | Failure]) -> None:
        self._queries = queries
        self._expressions = [pl.len().alias("0")]
        self._places = [
            query if isinstance(query, Failure) else (self._add(query.value), self._add(query.rows), query.is_share)
            for query in queries
        ]

    def __call__(self, frame: pl.DataFrame) -> list[Reading | Failure]:
        try:
            numbers = frame.select(self._expressions).row(0)
        except QUERY_ERRORS as error:
            if len(self._queries) == 1:
                return [Failure("error", first_line(error))]
            # One query spoilt the shared scan: run each alone, so that only its own result suffers.
            return [_EmbeddedScan([query])(frame)[0] for query in self._queries]
        readings: list[Reading | Failure] = []
        for place in self._places:
            if isinstance(place, Failure):
                readings.append(place)
                continue
            value, rows = numbers[place[0]], numbers[place[1]]
            readings.append(Reading(value / rows if place[2] and rows else value, rows))
        return readings

    def _add(self, expression: pl.Expr | None) -> int:
        if expression is None:
            return 0
        self._expressions.append(expression.alias(str(len(self._expressions))))
        return len(self._expressions) - 1


def row_condition(predicate: str, columns: tuple[BoundColumn, ...]) -> pl.Expr:
    """The predicate with a value for every row, even where it reads no column."""
    bound = {column.written: (column_values(column), column.dtype) for column in columns}
    condition = compile_predicate(as_condition(parse_predicate(predicate)), bound.__getitem__)
    return condition if condition.meta.root_names() else pl.repeat(True, pl.len()) & condition


def column_values(column: BoundColumn) -> pl.Expr:
    return pl.col(column.name)


@lru_cache(maxsize=16_384)
def _compile(measure: Measure) -> _Query | Failure:
    try:
        return _query(measure)
    except TypeMismatch as error:
        return Failure("mismatch", first_line(error))
    except QUERY_ERRORS as error:
        return Failure("error", first_line(error))


def _query(measure: Measure) -> _Query:
    where = None if measure.where is None else row_condition(measure.where, measure.columns)
    rows = None if where is None else where.sum()

    def filtered(values: pl.Expr) -> pl.Expr:
        return values if where is None else values.filter(where)

    match measure.metric:
        case Size():
            return _Query(pl.len() if rows is None else rows, rows)
        case Compliance(predicate=predicate):
            holds = row_condition(predicate, measure.columns)
            return _Query((holds if where is None else holds & where).sum(), rows, is_share=True)
        case Statistic(kind="completeness", column=name):
            return _Query(filtered(column_values(measure.column(name))).count(), rows, is_share=True)
        case Statistic(kind=kind, column=name):
            values = filtered(column_values(measure.column(name)).cast(pl.Float64))
            summaries = {
                "minimum": values.min(),
                "maximum": values.max(),
                "sum": values.sum(),
                "mean": values.mean(),
                "deviation": values.std(ddof=0),
            }
            return _Query(summaries[kind], values.count())
        case DistinctCount(column=name):
            return _Query(filtered(column_values(measure.column(name))).n_unique(), rows)
        case Frequency(kind=kind):
            key, counted = frequency_key(measure, where)
            keys = key.filter(counted)
            count = keys.is_unique().sum() if kind == "uniqueness" else keys.n_unique()
            return _Query(count, counted.sum(), is_share=True)


def frequency_key(measure: Measure, where: pl.Expr | None) -> tuple[pl.Expr, pl.Expr]:
    """A frequency's value combination, and which rows count."""
    assert isinstance(measure.metric, Frequency)
    parts = [column_values(measure.column(name)).alias(str(i)) for i, name in enumerate(measure.metric.columns)]
    present = pl.any_horizontal(part.is_not_null() for part in parts)
    return parts[0] if len(parts) == 1 else pl.struct(parts), present if where is None else present & where
