"""A Polars expression that carries its Spark type, and what Polars leaves to Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import polars as pl

from prismadv.predicates.compiler.types import DATE, TIMESTAMP, Type, decimal_type


@dataclass(frozen=True, eq=False)
class Value:
    expr: pl.Expr
    type: Type
    is_constant: bool = False
    # A constant as Polars stores it: a decimal's digits, a date's days, a timestamp's microseconds.
    constant: Any = None


Function = Callable[..., Value]


def constant(value: Any, of: Type) -> Value:
    if value is not None and of in (DATE, TIMESTAMP):
        return Value(pl.lit(value, pl.Int64).cast(of.dtype), of, True, value)
    return Value(pl.lit(value, of.dtype), of, True, value)


def decimal_constant(number: Decimal) -> Value:
    whole, _, fraction = f"{number:f}".partition(".")
    digits = int(whole + fraction)
    return constant(digits, decimal_type(max(len(str(abs(digits))), len(fraction)), len(fraction)))


def folded(value: Value) -> Value:
    """A value that reads no column, worked out once."""
    if value.is_constant or value.type.element:
        return Value(value.expr, value.type, True, value.constant)
    return constant(pl.select(value.expr.to_physical()).item(), value.type)


def map_distinct(values: pl.Series, function: Callable[[Any], object], dtype: pl.DataType) -> pl.Series:
    distinct = values.drop_nulls().unique().sort()
    answers = pl.Series([function(value) for value in distinct], dtype=dtype)
    return answers.gather(values.rank("dense") - 1)


def per_value(
    expr: pl.Expr,
    function: Callable[[Any], object],
    dtype: pl.DataType,
    shortcut: Callable[[pl.Expr], pl.Expr] | None = None,
) -> pl.Expr:
    """Calls Python once for each distinct value that `shortcut` leaves null."""

    def apply(values: pl.Series) -> pl.Series:
        if shortcut is None:
            return map_distinct(values, function, dtype)
        results = values.to_frame("value").select(shortcut(pl.col("value"))).to_series()
        if results.null_count() == values.null_count():
            return results
        return results.fill_null(map_distinct(values.set(results.is_not_null(), None), function, dtype))

    return expr.map_batches(apply, return_dtype=dtype, is_elementwise=True)


def per_row(exprs: Sequence[pl.Expr], function: Callable[..., object], dtype: pl.DataType) -> pl.Expr:
    """Calls Python on each row's operands, unless one of them is null."""

    def apply(rows: pl.Series) -> pl.Series:
        answers = [None if None in row else function(*row) for row in rows.struct.unnest().iter_rows()]
        return pl.Series(answers, dtype=dtype)

    operands = pl.struct(expr.alias(str(place)) for place, expr in enumerate(exprs))
    return operands.map_batches(apply, return_dtype=dtype, is_elementwise=True)


def quotient(dividend: pl.Expr, divisor: pl.Expr) -> pl.Expr:
    """Correctly rounded division. Polars multiplies by a constant's reciprocal, which makes 3 / 10 more than 0.3."""
    return dividend / (dividend.is_null().cast(pl.Float64) + divisor)
