"""The arithmetic operators. Text counts as a double, integers wrap around, and dividing by zero gives null."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial

import polars as pl

from prismadv.predicates.compiler import dates, decimals
from prismadv.predicates.compiler.casts import cast, wrapped
from prismadv.predicates.compiler.coercion import as_number, unified
from prismadv.predicates.compiler.types import BIGINT, DOUBLE, FLOAT, MAX_PRECISION, VOID, Type, decimal_type
from prismadv.predicates.compiler.values import Function, Value, decimal_constant, quotient
from prismadv.predicates.errors import TypeMismatch

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def _arithmetic(name: str, left: Value, right: Value) -> Value:
    if name in "+-" and (shifted := dates.shifted(left, right, 1 if name == "+" else -1)):
        return shifted
    left, right = _operands(left, right)
    if _is_exact_decimal(left, right):
        left, right = _as_decimal(left), _as_decimal(right)
        common = decimals.wider_decimal(left.type, right.type)
        if name == "*":
            result = decimal_type(left.type.precision + right.type.precision + 1, left.type.scale + right.type.scale)
        else:
            result = decimal_type(common.precision + 1, common.scale)
            left, right = cast(left, common), cast(right, common)
        if result.precision <= MAX_PRECISION:
            return Value(_OPERATORS[name](left.expr, right.expr), result)
        left = cast(left, DOUBLE)
    exprs, common = unified((left, right))
    return _narrowed(_OPERATORS[name](*exprs), common)


def _divide(left: Value, right: Value) -> Value:
    left, right = _operands(left, right)
    if _is_exact_decimal(left, right):
        left, right = _as_decimal(left), _as_decimal(right)
        scale = max(6, left.type.scale + right.type.precision + 1)
        precision = left.type.precision - left.type.scale + right.type.scale + scale
        if precision < MAX_PRECISION:
            dividend = left.expr * decimals.power_of_ten(scale + right.type.scale - left.type.scale)
            divisor = _nonzero(right.expr).abs()
            magnitude = (dividend.abs() + divisor // 2) // divisor
            return Value(
                decimals.signed_like(right.expr, decimals.signed_like(left.expr, magnitude)),
                decimal_type(precision, scale),
            )
    return Value(quotient(cast(left, DOUBLE).expr, _nonzero(cast(right, DOUBLE).expr)), DOUBLE)


def _remainder(left: Value, right: Value) -> Value:
    """Java's remainder has the dividend's sign; Polars' has the divisor's."""
    left, right = _operands(left, right)
    (dividend, divisor), common = unified((left, right))
    if common.is_decimal:
        whole = min(of.precision - of.scale for of in (_as_decimal(left).type, _as_decimal(right).type))
        common = decimal_type(min(whole + common.scale, MAX_PRECISION), common.scale)
    if common.is_floating:
        pair = pl.struct(dividend=dividend, divisor=_nonzero(divisor))
        return Value(pair.map_batches(_float_remainders, pl.Float64, is_elementwise=True), common)
    dividend, divisor = dividend.cast(pl.Int128), divisor.cast(pl.Int128)
    return Value(decimals.signed_like(dividend, dividend.abs() % _nonzero(divisor).abs()).cast(common.dtype), common)


def _float_remainders(pairs: pl.Series) -> pl.Series:
    # Polars computes a - b * floor(a / b), which is exact only for whole numbers of moderate size.
    dividend, divisor = pairs.struct.unnest()
    quick = dividend.cast(pl.Int64, strict=False).abs() % divisor.cast(pl.Int64, strict=False).abs() * dividend.sign()
    is_whole = (dividend == dividend.floor()) & (divisor == divisor.floor()) & quick.is_not_null()
    rest = (~is_whole & dividend.is_not_null() & divisor.is_not_null()).arg_true()
    exact = [
        math.fmod(a, b) if math.isfinite(a) else math.nan for a, b in zip(dividend[rest], divisor[rest], strict=True)
    ]
    return quick.scatter(rest, exact) if exact else quick


def _positive_remainder(left: Value, right: Value) -> Value:
    rest = _remainder(left, right)
    again = _remainder(_arithmetic("+", rest, right), right)
    return Value(pl.when(rest.expr < 0).then(cast(again, rest.type).expr).otherwise(rest.expr), rest.type)


def _integer_divide(left: Value, right: Value) -> Value:
    exprs, common = unified(_operands(left, right))
    if common.is_floating:
        raise TypeMismatch(f"DIV takes integers or decimals, not {left.type} and {right.type}")
    dividend, divisor = (expr.cast(pl.Int128) for expr in exprs)
    whole = decimals.signed_like(divisor, decimals.divided(dividend, _nonzero(divisor).abs()))
    return Value(whole.cast(pl.Int64, wrap_numerical=True), BIGINT)


def _with_sign(change: Callable[[pl.Expr], pl.Expr], value: Value) -> Value:
    number = as_number(value)
    return _narrowed(change(number.expr), number.type)


def _operands(left: Value, right: Value) -> tuple[Value, Value]:
    if VOID in (left.type, right.type) and (left.type.is_numeric or right.type.is_numeric):
        common = right.type if left.type == VOID else left.type
        return cast(left, common), cast(right, common)
    return as_number(left), as_number(right)


def _is_exact_decimal(left: Value, right: Value) -> bool:
    return (left.type.is_decimal or right.type.is_decimal) and not (left.type.is_floating or right.type.is_floating)


def _as_decimal(value: Value) -> Value:
    if value.type.is_integer and value.constant is not None:
        return decimal_constant(Decimal(value.constant))
    return cast(value, decimals.as_decimal_type(value.type))


def _bits_in_common(left: Value, right: Value) -> Value:
    left, right = _operands(left, right)
    if not (left.type.is_integer and right.type.is_integer):
        raise TypeMismatch(f"expected integers, not {left.type} and {right.type}")
    return Value(left.expr & right.expr, max(left.type, right.type, key=lambda of: of.bits))


def _nonzero(divisor: pl.Expr) -> pl.Expr:
    return pl.when(divisor != 0).then(divisor)


def _narrowed(expr: pl.Expr, of: Type) -> Value:
    if of == FLOAT:
        return cast(Value(expr, DOUBLE), FLOAT)
    return Value(wrapped(expr, of) if of.is_integer else expr, of)


FUNCTIONS: dict[str, Function] = {
    **{name: partial(_arithmetic, name) for name in _OPERATORS},
    "/": _divide,
    "%": _remainder,
    "div": _integer_divide,
    "pmod": _positive_remainder,
    "negate": partial(_with_sign, lambda number: number * -1),
    "abs": partial(_with_sign, pl.Expr.abs),
    "&": _bits_in_common,
}
