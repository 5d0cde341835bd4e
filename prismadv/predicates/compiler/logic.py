"""Comparisons, three-valued logic and conditionals."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from prismadv.predicates.comparisons import COMPARE, ORDERINGS
from prismadv.predicates.compiler.casts import cast
from prismadv.predicates.compiler.coercion import common_type, comparison_type, implicit, typed, unified
from prismadv.predicates.compiler.types import BIGINT, BOOLEAN, DOUBLE, STRING, VOID, Type
from prismadv.predicates.compiler.values import Function, Value, constant
from prismadv.predicates.errors import TypeMismatch

_COMPARISONS = {**COMPARE, "<=>": pl.Expr.eq_missing}
_EQUALITIES = _COMPARISONS.keys() - ORDERINGS.keys()


def compare(name: str, left: Value, right: Value) -> Value:
    if left.type.is_integer:
        right = _as_integer_bound(name, right)
    common = comparison_type(left.type, right.type, name in _EQUALITIES)
    if common.element and name not in _EQUALITIES:
        raise TypeMismatch("arrays can be compared only for equality")
    return Value(_COMPARISONS[name](cast(left, common).expr, cast(right, common).expr), BOOLEAN)


def _as_integer_bound(name: str, bound: Value) -> Value:
    """For an integer x, `x > 0.5` is `x > 0`, which needs no decimal arithmetic."""
    if not bound.type.is_decimal or bound.constant is None:
        return bound
    whole, rest = divmod(bound.constant, 10**bound.type.scale)
    if abs(whole) >= 2**62 or (rest and name in _EQUALITIES):
        return bound
    return constant(whole + bool(rest and name in ("<", ">=")), BIGINT)


def _between(value: Value, low: Value, high: Value) -> Value:
    if value.type in (BIGINT, DOUBLE) and all(end.type.is_numeric and end.constant is not None for end in (low, high)):
        if value.type == BIGINT:
            low, high = _as_integer_bound(">=", low), _as_integer_bound("<=", high)
        if common_type((value, low, high)) == value.type:
            return Value(value.expr.is_between(cast(low, value.type).expr, cast(high, value.type).expr), BOOLEAN)
    return Value(compare(">=", value, low).expr & compare("<=", value, high).expr, BOOLEAN)


def _is_in(value: Value, *options: Value) -> Value:
    common = common_type((value, *options))
    if common == VOID:
        return constant(None, BOOLEAN)
    subject = cast(value, common).expr
    listed: dict[Type, list[object]] = {}
    tests = []
    for option in options:
        if option.constant is None:
            tests.append(subject == cast(option, common).expr)
        else:
            listed.setdefault(option.type, []).append(option.constant)
    for of, constants in listed.items():
        members = pl.Series(constants, dtype=of.dtype)
        if members.dtype != common.dtype or of.scale != common.scale:
            members = pl.select(cast(Value(pl.lit(members), of), common).expr).to_series()
        # Polars broadcasts a constant subject only against a list that it knows to be a scalar.
        tests.append(subject.is_in(members.implode() if subject.meta.root_names() else pl.lit(members).implode()))
    return Value(_joined(operator.or_, tests), BOOLEAN)


def _joined(join: Callable[[pl.Expr, pl.Expr], pl.Expr], tests: list[pl.Expr]) -> pl.Expr:
    """A balanced tree, so that a chain of thousands does not exhaust Polars' stack."""
    half = len(tests) // 2
    return join(_joined(join, tests[:half]), _joined(join, tests[half:])) if half else tests[0]


def _connective(join: Callable[[pl.Expr, pl.Expr], pl.Expr], *operands: Value) -> Value:
    return Value(_joined(join, [implicit(operand, BOOLEAN).expr for operand in operands]), BOOLEAN)


def _case(*args: Value) -> Value:
    tests = [implicit(test, BOOLEAN).expr for test in args[:-1:2]]
    (*results, default), common = unified((*args[1::2], args[-1]))
    chain: Any = pl
    for test, result in zip(tests, results, strict=True):
        chain = chain.when(test).then(result)
    return Value(chain.otherwise(default), common)


def _coalesce(*args: Value) -> Value:
    exprs, common = unified(args)
    if len(exprs) > 2:
        return Value(pl.coalesce(exprs), common)
    return Value(exprs[0].fill_null(exprs[1]) if exprs[1:] else exprs[0], common)


def _extreme(is_greatest: bool, *args: Value) -> Value:
    exprs, common = unified(args, to_string=False)
    if common == VOID:
        return args[0]
    if common.element:
        raise TypeMismatch("arrays can be compared only for equality")
    extreme = pl.max_horizontal(exprs) if is_greatest else pl.min_horizontal(exprs)
    if is_greatest and common.is_floating:
        extreme = pl.when(pl.any_horizontal(expr.is_nan() for expr in exprs)).then(float("nan")).otherwise(extreme)
    return Value(extreme, common)


FUNCTIONS: dict[str, Function] = {
    **{name: partial(compare, name) for name in _COMPARISONS},
    "and": partial(_connective, operator.and_),
    "or": partial(_connective, operator.or_),
    "not": lambda value: Value(~implicit(value, BOOLEAN).expr, BOOLEAN),
    "between": _between,
    "in": _is_in,
    "isnull": lambda value: Value(value.expr.is_null(), BOOLEAN),
    "isnotnull": lambda value: Value(value.expr.is_not_null(), BOOLEAN),
    "isnan": typed([DOUBLE], BOOLEAN, lambda number: number.is_nan().fill_null(False)),
    "typeof": lambda value: constant(str(value.type), STRING),
    "case": _case,
    "if": _case,
    "coalesce": _coalesce,
    "nullif": lambda value, other: _case(compare("=", value, other), constant(None, VOID), value),
    "nvl2": lambda value, present, absent: _case(Value(value.expr.is_null(), BOOLEAN), absent, present),
    "least": partial(_extreme, False),
    "greatest": partial(_extreme, True),
}
