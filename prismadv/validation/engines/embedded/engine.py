"""The engine that needs no Java: all row counts and plain aggregates become one Polars query.

On a small batch the simplest of them are run eagerly instead.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import polars as pl

from prismadv.predicates import TypeMismatch, as_condition, parse_predicate
from prismadv.predicates.compiler import compile_predicate
from prismadv.predicates.compiler.expressions import compile_value
from prismadv.suites.constraints.metrics import (
    Compliance,
    DistinctCount,
    GroupCompliance,
    Length,
    Membership,
    Size,
    Statistic,
)
from prismadv.validation.engines.base import BoundColumn, Failure, Measure, Reading, Scan, first_line, masked_share
from prismadv.validation.engines.embedded.distributions import Distribution, measure_distribution
from prismadv.validation.engines.embedded.eager import Program, Step, column_step
from prismadv.validation.engines.embedded.groups import GroupQuery
from prismadv.validation.engines.embedded.shortcuts import ShortcutScan
from prismadv.validation.engines.noise import summed_reading

# A panic in Polars is no Exception.
QUERY_ERRORS = (Exception, pl.exceptions.PanicException)
# Beyond this a query wins, since it uses every core.
_MAX_EAGER_ROWS = 50_000


def _share(count: int, rows: int) -> Reading:
    return Reading(count / rows if rows else 0, rows)


def _masked_share(fails: pl.Series, rows: int) -> Reading:
    return masked_share(fails.arg_true().to_list(), rows) if fails.any() else _share(rows, rows)


class _Query(NamedTuple):
    """Aggregates for the shared scan, and what makes a reading of them."""

    # None stands for the row count of the batch.
    aggregates: tuple[pl.Expr | None, ...]
    reading: Callable[..., Reading] = Reading
    # The first expression is then a column of bits, which costs less to return than their positions.
    is_masked: bool = False


class _OwnQuery(NamedTuple):
    reading: Callable[[pl.DataFrame], Reading]

    def run(self, frame: pl.DataFrame) -> Reading | Failure:
        try:
            return self.reading(frame)
        except QUERY_ERRORS as error:
            return Failure("error", first_line(error))


class EmbeddedEngine:
    def prepare(self, measures: Sequence[Measure]) -> Scan:
        return ShortcutScan(measures, _EagerFirstScan)


def full_scan(measures: Sequence[Measure]) -> Scan:
    return _EmbeddedScan([_compile(measure) for measure in measures])


class _EagerFirstScan:
    def __init__(self, measures: Sequence[Measure]) -> None:
        self._measures = measures

    def __call__(self, frame: pl.DataFrame) -> Sequence[Reading | Failure]:
        if frame.height > _MAX_EAGER_ROWS:
            return self._full_scan(frame)
        queries, program, other_scan = self._parts
        try:
            answers = iter(program(frame))
        except QUERY_ERRORS:
            return self._full_scan(frame)
        others = iter(other_scan(frame) if other_scan else ())
        # Each of these queries has a count or a mask, and then its rows.
        return [query.reading(next(answers), next(answers)) if query else next(others) for query in queries]

    @cached_property
    def _full_scan(self) -> Scan:
        return full_scan(self._measures)

    @cached_property
    def _parts(self) -> tuple[list[_Query | None], Program, Scan | None]:
        queries = list(map(_traced, self._measures))
        steps: list[Any] = [step for query in queries if query for step in query.aggregates]
        others = [measure for measure, query in zip(self._measures, queries, strict=True) if query is None]
        return queries, Program(steps), full_scan(others) if others else None


class _EmbeddedScan:
    def __init__(self, queries: Sequence[_Query | _OwnQuery | Failure]) -> None:
        self._queries = queries
        self._expressions = [pl.len().alias("0")]
        self._places = [
            list(map(self._add, query.aggregates)) if isinstance(query, _Query) else [] for query in queries
        ]
        self._masks = [
            at[0] for q, at in zip(queries, self._places, strict=True) if isinstance(q, _Query) and q.is_masked
        ]

    def __call__(self, frame: pl.DataFrame) -> list[Reading | Failure]:
        try:
            answers = frame.select(self._expressions)
        except QUERY_ERRORS as error:
            if len(self._queries) == 1:
                return [Failure("error", first_line(error))]
            # One query spoilt the shared scan: run each alone, so that only its own result suffers.
            return [_EmbeddedScan([query])(frame)[0] for query in self._queries]
        numbers = list(answers.row(0))
        for place in self._masks:
            numbers[place] = answers.to_series(place)
        readings: list[Reading | Failure] = []
        for query, places in zip(self._queries, self._places, strict=True):
            if isinstance(query, _Query):
                readings.append(query.reading(*map(numbers.__getitem__, places)))
            else:
                readings.append(query if isinstance(query, Failure) else query.run(frame))
        return readings

    def _add(self, expression: pl.Expr | None) -> int:
        if expression is None:
            return 0
        self._expressions.append(expression.alias(str(len(self._expressions))))
        return len(self._expressions) - 1


def column_values(column: BoundColumn) -> pl.Expr:
    return pl.col(column.name)


def _column_step(column: BoundColumn) -> Any:
    return column_step(column.name, column.dtype)


@lru_cache(maxsize=16_384)
def row_condition(
    predicate: str, columns: tuple[BoundColumn, ...], read: Callable[[BoundColumn], pl.Expr] = column_values
) -> pl.Expr:
    """The predicate with a value for every row, even where it reads no column."""
    bound = {column.written: (read(column), column.dtype) for column in columns}
    condition = compile_predicate(as_condition(parse_predicate(predicate)), bound.__getitem__)
    return condition if condition.meta.root_names() else pl.repeat(True, pl.len()) & condition


def metric_columns(measure: Measure) -> list[pl.Expr]:
    """Named by their place, because a metric may name a column twice."""
    return [column_values(measure.column(name)).alias(str(place)) for place, name in enumerate(measure.metric.reads)]


def lengths(column: BoundColumn) -> pl.Expr:
    return column_values(column).cast(pl.String).str.len_chars()


def membership(measure: Measure) -> tuple[pl.Expr, pl.Expr]:
    """Which rows count, and which are in the reference table."""
    assert measure.lookup is not None
    keys = measure.lookup.keys
    bound = {column.written: (column_values(column), column.dtype) for column in measure.columns}
    parts = [
        compile_value(operand, bound.__getitem__).expr.alias(name)
        for operand, name in zip(measure.lookup.operands, keys.columns, strict=True)
    ]
    value, known = (parts[0], keys.to_series()) if len(parts) == 1 else (pl.struct(parts), keys.to_struct())
    present = pl.all_horizontal(column.is_not_null() for column in metric_columns(measure))
    return present, value.is_in(known.implode()).fill_null(False)


@lru_cache(maxsize=16_384)
def _compile(measure: Measure) -> _Query | _OwnQuery | Failure:
    try:
        return _query(measure)
    except TypeMismatch as error:
        return Failure("mismatch", first_line(error))
    except QUERY_ERRORS as error:
        return Failure("error", first_line(error))


@lru_cache(maxsize=16_384)
def _traced(measure: Measure) -> _Query | None:
    """With steps in place of expressions, if they offer all that this share or count of rows needs."""
    if measure.metric.kind not in ("compliance", "completeness", "size"):
        return None
    try:
        query = _query(measure, _column_step)
    except QUERY_ERRORS:
        return None
    return query if isinstance(query, _Query) and all(isinstance(a, Step | None) for a in query.aggregates) else None


def _query(measure: Measure, read: Callable[[BoundColumn], pl.Expr] = column_values) -> _Query | _OwnQuery:
    where = None if measure.where is None else row_condition(measure.where, measure.columns, read)
    rows = None if where is None else where.sum()

    def filtered(values: pl.Expr) -> pl.Expr:
        return values if where is None else values.filter(where)

    def masked(fails: pl.Expr, measured: pl.Expr | None) -> _Query:
        """The mask takes the place of the count, so the condition is still evaluated once."""
        return _Query((fails if where is None else fails & where, measured), _masked_share, is_masked=True)

    match measure.metric:
        case Size():
            return _Query((rows, rows))
        case Compliance(predicate=predicate):
            holds = row_condition(predicate, measure.columns, read)
            if measure.masked:
                return masked(holds.ne_missing(True), rows)
            return _Query(((holds if where is None else holds & where).sum(), rows), _share)
        case Statistic(kind="completeness", column=name):
            if measure.masked:
                return masked(read(measure.column(name)).is_null(), rows)
            return _Query((filtered(read(measure.column(name))).count(), rows), _share)
        case Statistic(kind=kind, column=name):
            column = measure.column(name)
            values = filtered(column_values(column).cast(pl.Float64))
            if kind in ("minimum", "maximum"):
                return _Query((values.min() if kind == "minimum" else values.max(), values.count()))
            summary = {"sum": values.sum(), "mean": values.mean(), "deviation": values.std(ddof=0)}[kind]
            return _Query((summary, values.count(), values.abs().sum()), partial(summed_reading, kind, column.dtype))
        case Length(kind=kind, column=name):
            values = filtered(lengths(measure.column(name)))
            return _Query((values.min() if kind == "min_length" else values.max(), values.count()))
        case DistinctCount(column=name):
            return _Query((filtered(column_values(measure.column(name))).n_unique(), rows))
        case Membership():
            present, known = membership(measure)
            if measure.masked:
                return masked(present & ~known, filtered(present).sum())
            return _Query((filtered(present & known).sum(), filtered(present).sum()), _share)
        case GroupCompliance() as metric:
            return _OwnQuery(GroupQuery(metric, measure, where).reading)
    assert isinstance(measure.metric, Distribution)
    return _OwnQuery(partial(_distribution, measure.metric, metric_columns(measure), where))


def _distribution(metric: Distribution, columns: list[pl.Expr], where: pl.Expr | None, frame: pl.DataFrame) -> Reading:
    rows = frame.lazy() if where is None else frame.lazy().filter(where)
    return measure_distribution(metric, rows.select(columns).collect())
