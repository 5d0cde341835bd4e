"""Exact decimal arithmetic on digits held in an Int128."""

from decimal import ROUND_HALF_UP, Context, Decimal

import polars as pl

from prismadv.predicates.compiler.types import MAX_PRECISION, Type, decimal_type
from prismadv.predicates.compiler.values import Value

_INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}


def as_decimal_type(of: Type) -> Type:
    return of if of.is_decimal else decimal_type(_INTEGER_DIGITS[of.name], 0)


def wider_decimal(left: Type, right: Type) -> Type:
    left, right = as_decimal_type(left), as_decimal_type(right)
    scale = max(left.scale, right.scale)
    whole = max(left.precision - left.scale, right.precision - right.scale)
    return decimal_type(min(whole + scale, MAX_PRECISION), scale)


def power_of_ten(exponent: int) -> pl.Expr:
    return pl.lit(10**exponent, pl.Int128)


def signed_like(digits: pl.Expr, magnitude: pl.Expr) -> pl.Expr:
    return magnitude * (1 - 2 * (digits < 0).cast(pl.Int128))


def divided(dividend: pl.Expr, divisor: pl.Expr) -> pl.Expr:
    """By a positive divisor, towards zero as in Java. Polars rounds down."""
    return signed_like(dividend, dividend.abs() // divisor)


def drop_digits(digits: pl.Expr, count: int, to_even: bool = False) -> pl.Expr:
    """Rounds away the last digits; a half goes away from zero, or to the even neighbour."""
    unit = power_of_ten(min(count, MAX_PRECISION))
    raised = digits.abs() + unit // 2
    if to_even:
        raised = raised - 1 + digits.abs() // unit % 2
    return signed_like(digits, raised // unit)


def rescale(value: Value, target: Type) -> pl.Expr:
    """An integer or decimal as another decimal; null where it does not fit."""
    source, digits = as_decimal_type(value.type), value.expr.cast(pl.Int128)
    shift = target.scale - source.scale
    if shift < 0:
        digits, shift = drop_digits(digits, -shift), 0
    if source.precision + shift > target.precision:
        digits = pl.when(digits.abs() < power_of_ten(target.precision - shift)).then(digits)
    return digits * power_of_ten(shift) if shift else digits


def parse_digits(text: str, target: Type) -> int | None:
    if "_" in text:
        return None
    try:
        context = Context(prec=target.precision, rounding=ROUND_HALF_UP)
        number = Decimal(text).quantize(Decimal(1).scaleb(-target.scale), context=context)
        return int(number.scaleb(target.scale, context))
    except (ArithmeticError, ValueError):
        return None


def decimal_text(value: Value) -> pl.Expr:
    scale = value.type.scale
    if not scale:
        return value.expr.cast(pl.String)
    digits = value.expr.abs().cast(pl.String).str.zfill(scale + 1)
    sign = pl.when(value.expr < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return sign + digits.str.replace(f"([0-9]{{{scale}}})$", ".${1}")
