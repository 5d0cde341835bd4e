"""The casts that Spark inserts by itself."""

from collections.abc import Callable, Sequence

import polars as pl

from prismadv.predicates.compiler.casts import cast
from prismadv.predicates.compiler.decimals import wider_decimal
from prismadv.predicates.compiler.types import (
    BOOLEAN,
    DATE,
    DAYS,
    DOUBLE,
    INTEGER_BITS,
    MICROS,
    STRING,
    TIMESTAMP,
    VOID,
    Type,
    array_type,
)
from prismadv.predicates.compiler.values import Function, Value, per_row, per_value
from prismadv.predicates.errors import TypeMismatch

_NUMERIC_ORDER = [*INTEGER_BITS, "float", "double"]


def implicit(value: Value, target: Type) -> Value:
    """An argument as the type that its function expects."""
    source = value.type
    if (
        source in (target, VOID)
        or (target == STRING and not source.element)
        or (source == STRING and target != BOOLEAN)
        or (source.is_numeric and target.is_numeric)
        or {source, target} == {DATE, TIMESTAMP}
    ):
        return cast(value, target)
    raise TypeMismatch(f"expected {target}, not {source}")


def exactly(value: Value, wanted: Type) -> Value:
    """An argument that Spark does not cast."""
    if value.type not in (wanted, VOID):
        raise TypeMismatch(f"expected {wanted}, not {value.type}")
    return cast(value, wanted)


def typed(parameters: Sequence[Type], result: Type, body: Callable[..., pl.Expr]) -> Function:
    """A function with fixed types, from its Polars expression."""

    def function(*args: Value) -> Value:
        exprs = (implicit(arg, parameter).expr for arg, parameter in zip(args, parameters, strict=False))
        return Value(body(*exprs).cast(result.dtype), result)

    return function


def in_python(parameters: Sequence[Type], result: Type, body: Callable[..., object]) -> Function:
    """A function with fixed types that Polars lacks. It is null where an argument is."""

    def expression(*exprs: pl.Expr) -> pl.Expr:
        return per_value(exprs[0], body, result.dtype) if len(exprs) == 1 else per_row(exprs, body, result.dtype)

    return typed(parameters, result, expression)


def as_number(value: Value) -> Value:
    return value if value.type.is_numeric else implicit(value, DOUBLE)


def wider(left: Type, right: Type, to_string: bool) -> Type:
    if left == right or right == VOID:
        return left
    if left == VOID:
        return right
    if left.is_numeric and right.is_numeric:
        if not (left.is_decimal or right.is_decimal):
            return max(left, right, key=lambda of: _NUMERIC_ORDER.index(of.name))
        return DOUBLE if left.is_floating or right.is_floating else wider_decimal(left, right)
    if {left, right} == {DATE, TIMESTAMP}:
        return TIMESTAMP
    if {left, right} == {DAYS, MICROS}:
        return MICROS
    if left.element and right.element:
        return array_type(wider(left.element, right.element, to_string))
    if to_string and STRING in (left, right) and BOOLEAN not in (left, right) and not (left.element or right.element):
        return STRING
    raise TypeMismatch(f"{left} and {right} have no common type")


def common_type(values: Sequence[Value], to_string: bool = True) -> Type:
    common = VOID
    for of in sorted(dict.fromkeys(value.type for value in values), key=lambda of: of != STRING):
        common = wider(common, of, to_string)
    return common


def unified(values: Sequence[Value], to_string: bool = True) -> tuple[list[pl.Expr], Type]:
    """The branches of a CASE, or the like, in one type. Text wins over numbers and dates."""
    common = common_type(values, to_string)
    return [cast(value, common).expr for value in values], common


def comparison_type(left: Type, right: Type, is_equality: bool) -> Type:
    """In a comparison it is text that gives way: '-0.5' >= 0 compares integers, and is true."""
    for one, other in ((left, right), (right, left)):
        if one == STRING and other != VOID and not other.element:
            return DOUBLE if other.is_decimal else other
        if is_equality and one == BOOLEAN and other.is_numeric:
            return other
    return wider(left, right, to_string=False) if left != VOID or right != VOID else BOOLEAN
