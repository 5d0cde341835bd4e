"""A measure's filter, columns and test of each row, as Polars expressions."""

from collections.abc import Callable
from functools import lru_cache

import polars as pl

from prismadv.predicates import as_condition, parse_predicate
from prismadv.predicates.compiler.expressions import Resolver, compile_predicate, compile_value
from prismadv.suites.constraints.metrics import Compliance, Length
from prismadv.validation.engines.base import BoundColumn, Measure

# A panic in Polars is no Exception.
QUERY_ERRORS = (Exception, pl.exceptions.PanicException)
Read = Callable[[BoundColumn], pl.Expr]


def column_values(column: BoundColumn) -> pl.Expr:
    return pl.col(column.name)


def resolver(columns: tuple[BoundColumn, ...], read: Read = column_values) -> Resolver:
    return {column.written: (read(column), column.dtype) for column in columns}.__getitem__


def row_filter(measure: Measure, read: Read = column_values) -> pl.Expr | None:
    return None if measure.where is None else _condition(measure.where, measure.columns, read)


def among(rows: pl.Expr | None, test: pl.Expr) -> pl.Expr:
    return test if rows is None else test & rows


def metric_columns(measure: Measure) -> list[pl.Expr]:
    """Named by their place, because a metric may name a column twice."""
    return [column_values(column).alias(str(place)) for place, column in enumerate(measure.operands)]


def magnitudes(measure: Measure) -> pl.Expr:
    """What a statistic sums up: its column's numbers, or the lengths of its texts."""
    values = column_values(measure.operands[0])
    return values.cast(pl.String).str.len_chars() if isinstance(measure.metric, Length) else values.cast(pl.Float64)


def row_test(measure: Measure, read: Read = column_values) -> tuple[pl.Expr | None, pl.Expr]:
    """Of a compliance, completeness or membership: which rows are measured unless all are, and which meet it."""
    where = row_filter(measure, read)
    if isinstance(measure.metric, Compliance):
        return where, _condition(measure.metric.predicate, measure.columns, read)
    if measure.lookup is None:
        return where, read(measure.operands[0]).is_not_null()
    keys = measure.lookup.keys
    parts = [
        compile_value(operand, resolver(measure.columns)).expr.alias(name)
        for operand, name in zip(measure.lookup.operands, keys.columns, strict=True)
    ]
    value, known = (parts[0], keys.to_series()) if len(parts) == 1 else (pl.struct(parts), keys.to_struct())
    present = pl.all_horizontal(column.is_not_null() for column in metric_columns(measure))
    return among(where, present), value.is_in(known.implode()).fill_null(False)


@lru_cache(maxsize=16_384)
def _condition(predicate: str, columns: tuple[BoundColumn, ...], read: Read) -> pl.Expr:
    """The predicate with a value for every row, even where it reads no column."""
    condition = compile_predicate(as_condition(parse_predicate(predicate)), resolver(columns, read))
    return condition if condition.meta.root_names() else pl.repeat(True, pl.len()) & condition
