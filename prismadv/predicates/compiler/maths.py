"""Rounding and real functions. A logarithm outside its domain is null; the others give NaN."""

import math
from collections.abc import Callable
from functools import partial

import polars as pl

from prismadv.predicates.compiler import decimals
from prismadv.predicates.compiler.casts import cast, wrapped
from prismadv.predicates.compiler.coercion import as_number, in_python, typed
from prismadv.predicates.compiler.types import BIGINT, DOUBLE, INT, MAX_PRECISION, decimal_type
from prismadv.predicates.compiler.values import Function, Value, constant, quotient


def _to_whole(is_up: bool, value: Value) -> Value:
    number = as_number(value)
    if number.type.is_integer:
        return cast(number, BIGINT)
    if number.type.is_floating:
        return cast(Value(number.expr.ceil() if is_up else number.expr.floor(), DOUBLE), BIGINT)
    precision, scale = number.type.precision, number.type.scale
    unit = decimals.power_of_ten(scale)
    whole = (number.expr + unit - 1 if is_up else number.expr) // unit
    return Value(whole, decimal_type(precision - scale + bool(scale), 0))


def _round(to_even: bool, value: Value, places: Value | None = None) -> Value:
    number, digits = as_number(value), places.constant if places else 0
    of = number.type
    if of.is_floating:
        return cast(Value(_round_double(number.expr, digits, to_even), DOUBLE), of)
    if digits >= of.scale:
        return number
    rounded = decimals.drop_digits(number.expr.cast(pl.Int128), of.scale - digits, to_even)
    rounded *= decimals.power_of_ten(max(-digits, 0))
    if of.is_integer:
        return Value(wrapped(rounded.cast(pl.Int64, wrap_numerical=True), of), of)
    scale = max(digits, 0)
    return Value(rounded, decimal_type(min(max(of.precision - of.scale + scale, -digits) + 1, MAX_PRECISION), scale))


def _round_double(number: pl.Expr, digits: int, to_even: bool) -> pl.Expr:
    """Spark rounds the number as it is printed, so 1.005 is a tie although its double lies below it."""
    if not digits:
        return number.round(0, "half_to_even" if to_even else "half_away_from_zero") + 0.0
    unit = pl.lit(10.0 ** abs(digits))

    def unscaled(count: pl.Expr) -> pl.Expr:
        return quotient(count, unit) if digits > 0 else count * unit

    size = number.abs()
    below = (size * 10.0**digits).floor()
    middle = unscaled(below + 0.5)
    is_up = (size > middle) | ((size == middle) & (below % 2 == 1)) if to_even else size >= middle
    return (
        pl.when(below < 2.0**52).then(unscaled(below + is_up.cast(pl.Float64)) * number.sign() + 0.0).otherwise(number)
    )


def _ln(number: pl.Expr) -> pl.Expr:
    return pl.when(number > 0).then(number.log())


def _log(first: pl.Expr, second: pl.Expr | None = None) -> pl.Expr:
    return _ln(first) if second is None else quotient(_ln(second), _ln(first))


def _log10(number: pl.Expr) -> pl.Expr:
    # Polars divides two natural logarithms, which puts log10(1000) below 3.
    rough = _ln(number) / math.log(10)
    return pl.when(pl.lit(10.0).pow(rough.round()) == number).then(rough.round()).otherwise(rough)


def _unsigned_zero(number: pl.Expr) -> pl.Expr:
    return pl.when(number == 0).then(0.0).otherwise(number)


def _power(base: pl.Expr, exponent: pl.Expr) -> pl.Expr:
    return (
        pl.when((base.abs() == 1) & ~exponent.is_finite())
        .then(math.nan)
        .otherwise(base.pow(exponent + base.is_null().cast(pl.Float64)))
    )


_REAL: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    **{
        name: getattr(pl.Expr, name)
        for name in (
            "sign",
            "sqrt",
            "cbrt",
            "exp",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
            "cot",
            "degrees",
            "radians",
        )
    },
    "asin": pl.Expr.arcsin,
    "acos": pl.Expr.arccos,
    "atan": pl.Expr.arctan,
    "rint": lambda number: number.round(0, "half_to_even"),
    "expm1": lambda number: pl.when(number.abs() < 1e-8).then(number).otherwise(number.exp() - 1),
    "ln": _ln,
    "log10": _log10,
    "log2": lambda number: quotient(_ln(number), pl.lit(math.log(2))),
    "log1p": lambda number: pl.when(number > -1).then(number.log1p()),
}

FUNCTIONS: dict[str, Function] = {
    **{name: typed([DOUBLE], DOUBLE, body) for name, body in _REAL.items()},
    "log": typed([DOUBLE, DOUBLE], DOUBLE, _log),
    "pow": typed([DOUBLE, DOUBLE], DOUBLE, _power),
    "atan2": typed([DOUBLE, DOUBLE], DOUBLE, lambda rise, run: pl.arctan2(_unsigned_zero(rise), _unsigned_zero(run))),
    "hypot": in_python([DOUBLE, DOUBLE], DOUBLE, math.hypot),
    "nanvl": typed(
        [DOUBLE, DOUBLE], DOUBLE, lambda number, other: pl.when(number.is_nan()).then(other).otherwise(number)
    ),
    "factorial": in_python([INT], BIGINT, lambda number: math.factorial(number) if 0 <= number <= 20 else None),
    "floor": partial(_to_whole, False),
    "ceil": partial(_to_whole, True),
    "round": partial(_round, False),
    "bround": partial(_round, True),
    "e": lambda: constant(math.e, DOUBLE),
    "pi": lambda: constant(math.pi, DOUBLE),
}
