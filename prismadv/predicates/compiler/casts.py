"""CAST and TRY_CAST with ANSI mode off: what cannot be converted is null, and integers wrap around."""

import math
from decimal import Decimal

import polars as pl

from prismadv.predicates.compiler import decimals
from prismadv.predicates.compiler.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DAYS,
    DOUBLE,
    FLOAT,
    MICROS,
    STRING,
    TIMESTAMP,
    VOID,
    Type,
)
from prismadv.predicates.compiler.values import Value, constant, folded, per_value, quotient
from prismadv.predicates.date_patterns import BLANKS, MAX_YEAR, MICROS_PER_DAY, cast_to_days, cast_to_micros
from prismadv.predicates.errors import TypeMismatch

_INTEGER_DTYPES = {8: pl.Int8, 16: pl.Int16, 32: pl.Int32, 64: pl.Int64}
_TRUTH = dict.fromkeys(("t", "true", "y", "yes", "1"), True) | dict.fromkeys(("f", "false", "n", "no", "0"), False)
_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
MAX_DAYS = MAX_YEAR * 366


def cast(value: Value, target: Type, strict: bool = False) -> Value:
    source = value.type
    if source == target:
        return value
    if source == VOID:
        return constant(None, target)
    if source.is_integer and target.is_integer and source.bits < target.bits:
        return Value(value.expr, target, value.is_constant, value.constant)
    if value.constant is not None and target == DOUBLE and (source.is_integer or source.is_decimal):
        return constant(value.constant / 10**source.scale, DOUBLE)
    expr = _convert(value, target, strict)
    if expr is None:
        raise TypeMismatch(f"cannot cast {source} to {target}")
    return folded(Value(expr, target)) if value.is_constant else Value(expr, target)


def wrapped(expr: pl.Expr, target: Type) -> pl.Expr:
    """An Int64 after the overflow of a narrower integer type."""
    if target == BIGINT:
        return expr
    return expr.cast(_INTEGER_DTYPES[target.bits], wrap_numerical=True).cast(pl.Int64)


def date_from_days(days: pl.Expr) -> pl.Expr:
    return pl.when(days.is_between(-MAX_DAYS, MAX_DAYS)).then(days).cast(pl.Int32, strict=False).cast(pl.Date)


def timestamp_from_micros(micros: pl.Expr) -> pl.Expr:
    limit = MAX_DAYS * MICROS_PER_DAY
    return pl.when(micros.is_between(-limit, limit)).then(micros).cast(pl.Int64, strict=False).cast(TIMESTAMP.dtype)


def _convert(value: Value, target: Type, strict: bool) -> pl.Expr | None:
    source, expr = value.type, value.expr
    if target == STRING:
        return _to_string(value)
    if source.element and target.element:
        return _each_cast(value, target.element)
    if source == STRING:
        return _from_string(expr, target, strict)
    if (source, target) in ((DATE, TIMESTAMP), (TIMESTAMP, DATE)):
        return expr.cast(target.dtype, strict=False)
    if source == DATE and not strict and (target.is_numeric or target == BOOLEAN):
        return pl.lit(None, target.dtype)
    if source == TIMESTAMP and target.is_integer:
        return cast(Value(expr.to_physical() // 1_000_000, BIGINT), target, strict=True).expr
    if source == TIMESTAMP and (target.is_numeric or (target == BOOLEAN and not strict)):
        return cast(Value(quotient(expr.to_physical().cast(pl.Float64), pl.lit(1e6)), DOUBLE), target).expr
    if (source, target) == (DAYS, MICROS):
        return expr * MICROS_PER_DAY
    if source == DAYS and target.is_integer:
        return cast(Value(expr, BIGINT), target, strict=True).expr
    if source == BOOLEAN and target.is_numeric:
        return cast(Value(expr.cast(pl.Int64), Type("tinyint")), target).expr
    return _from_number(value, target, strict) if source.is_numeric else None


def _each_cast(array: Value, target: Type) -> pl.Expr:
    if (source := array.type.element or VOID) == VOID:
        return array.expr.cast(pl.List(target.dtype))
    return array.expr.list.eval(cast(Value(pl.element(), source), target).expr)


def _from_number(value: Value, target: Type, strict: bool) -> pl.Expr | None:
    source, expr = value.type, value.expr
    if target == BOOLEAN:
        return expr != 0
    if target.is_floating:
        if source.scale:
            expr = expr.cast(pl.String) + f"e-{source.scale}"
        return (expr.cast(pl.Float32) if target == FLOAT else expr).cast(pl.Float64)
    if target.is_decimal and source.is_floating:
        return _from_string(expr.cast(pl.String), target, strict)
    if target.is_decimal:
        return decimals.rescale(value, target)
    if target == TIMESTAMP:
        return timestamp_from_micros(
            expr.cast(pl.Int128) * 1_000_000 if source.is_integer else cast(value, DOUBLE).expr * 1e6
        )
    if not target.is_integer:
        return None
    bits = target.bits
    if source.is_decimal:
        expr = decimals.divided(expr, decimals.power_of_ten(source.scale))
    if strict:
        return expr.cast(_INTEGER_DTYPES[bits], strict=False).cast(pl.Int64)
    if source.is_floating:
        # Java saturates at the limits of int or long and turns NaN to 0, as Rust does.
        expr = expr.cast(_INTEGER_DTYPES[max(bits, 32)], wrap_numerical=True)
    return expr.cast(_INTEGER_DTYPES[bits], wrap_numerical=True).cast(pl.Int64)


def _from_string(text: pl.Expr, target: Type, strict: bool) -> pl.Expr | None:
    trimmed = text.str.strip_chars(BLANKS)
    if target.is_integer:
        if not strict:
            trimmed = trimmed.str.replace(r"^([+-]?)([0-9]*)\.[0-9]*$", "${1}0${2}")
        return trimmed.cast(_INTEGER_DTYPES[target.bits], strict=False).cast(pl.Int64)
    if target.is_floating:
        number = trimmed.str.replace(r"([0-9.])[dDfF]$", "${1}")
        return number.cast(pl.Float32 if target == FLOAT else pl.Float64, strict=False).cast(pl.Float64)
    if target.is_decimal:
        return per_value(trimmed, lambda number: decimals.parse_digits(number, target), target.dtype)
    if target == BOOLEAN:
        return trimmed.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    if target == DATE:
        return per_value(text, cast_to_days, pl.Int32(), _iso_days).cast(pl.Date)
    if target == TIMESTAMP:
        return per_value(text, cast_to_micros, pl.Int64(), _iso_micros).cast(target.dtype)
    return None


def _iso_days(text: pl.Expr) -> pl.Expr:
    return text.str.extract(f"^({_ISO_DATE})(?:$|[ T])").str.to_date("%Y-%m-%d", strict=False).to_physical()


def _iso_micros(text: pl.Expr) -> pl.Expr:
    iso = text.str.extract(rf"^({_ISO_DATE}[ T][0-9]{{2}}:[0-9]{{2}}:[0-5][0-9](?:\.[0-9]{{1,6}})?)(?:Z|\+00:00)?$")
    spaced = iso.str.replace("T", " ", literal=True)
    return spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False).to_physical()


def _to_string(value: Value) -> pl.Expr | None:
    source, expr = value.type, value.expr
    if source.is_floating:
        held = expr.cast(pl.Float32).cast(pl.String).cast(pl.Float64) if source == FLOAT else expr
        return per_value(held, _java_double, pl.String(), _plain_double)
    if source.is_decimal:
        return decimals.decimal_text(value)
    if source == TIMESTAMP:
        return expr.dt.to_string("%Y-%m-%d %H:%M:%S%.6f").str.strip_chars_end("0").str.strip_suffix(".")
    if source.element:
        texts = _each_cast(value, STRING)
        return "[" + texts.list.eval(pl.element().fill_null("null")).list.join(", ") + "]"
    return expr.cast(pl.String) if source.is_integer or source in (BOOLEAN, DATE) else None


def _plain_double(number: pl.Expr) -> pl.Expr:
    return pl.when(number.abs().is_between(1e-3, 1e7, closed="left") | (number == 0)).then(number.cast(pl.String))


def _java_double(number: float) -> str:
    exact = Decimal(repr(number))
    if not math.isfinite(number):
        return str(exact)
    sign, (first, *rest), _ = exact.normalize().as_tuple()
    return f"{'-' * sign}{first}.{''.join(map(str, rest)) or 0}E{exact.adjusted()}"
