"""Solves an assertion's lambda for its parameter: the set of values on which it is true."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

from prismadv.interchange.pydeequ_import.number_sets import EVERYTHING, NOTHING, NumberSet
from prismadv.interchange.pydeequ_import.syntax import (
    ARITHMETIC,
    FUNCTIONS,
    constant_number,
    function_name,
    is_none,
    items,
    number,
    unsupported,
)

MAX_NODES = 400

_ZERO = NumberSet.between(0, 0)
_INFINITE = NumberSet.between(math.inf, math.inf) | NumberSet.between(-math.inf, -math.inf)
_TESTS = {"isnan": NOTHING, "isinf": _INFINITE, "isfinite": ~_INFINITE}
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}
_RISING = ("float", "int", "round", "floor", "ceil", "min", "max")


def read_lambda(node: ast.expr) -> tuple[str, ast.expr]:
    """The parameter and the body."""
    match node:
        case ast.Lambda(ast.arguments(posonlyargs=[], args=[parameter], kwonlyargs=[]), body):
            if sum(isinstance(part, ast.expr) for part in ast.walk(body)) > MAX_NODES:
                raise unsupported(node, f"has more than {MAX_NODES} terms")
            return parameter.arg, body
    raise unsupported(node, "is not a lambda with one parameter")


def read_assertion(node: ast.expr | None) -> str:
    """The expectation that a lambda stands for. Without one, the metric must be 1."""
    if node is None or (isinstance(node, ast.Name) and node.id == "is_one"):
        return "== 1"
    parameter, body = read_lambda(node)
    return solve(body, lambda part: isinstance(part, ast.Name) and part.id == parameter)


def solve(body: ast.expr, is_metric: Callable[[ast.expr], bool]) -> str:
    return str(_Solver(is_metric).true(body).as_expectation())


@dataclass(frozen=True)
class _Solver:
    is_metric: Callable[[ast.expr], bool]

    def true(self, node: ast.expr) -> NumberSet:
        match node:
            case ast.BoolOp(ast.And(), operands):
                return reduce(NumberSet.__and__, map(self.true, operands))
            case ast.BoolOp(ast.Or(), operands):
                return reduce(NumberSet.__or__, map(self.true, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.true(operand)
            case ast.IfExp(test, then, otherwise):
                return _choice(self.true(test), self.true(then), self.true(otherwise))
            case ast.Compare(first, signs, rest):
                return reduce(NumberSet.__and__, map(self._compared, [first, *rest], signs, rest))
            case ast.Constant(None):
                return NOTHING
            case ast.Call(ast.Name("bool"), [operand], []):
                return self.true(operand)
            case ast.Call(_, [operand], []) if (name := function_name(node)) in _TESTS:
                return self._within(operand, _TESTS[name])
            case ast.Call(_, [_, _]) if ast.unparse(node.func) in ("math.isclose", "isclose"):
                return self._close(node)
        return self._within(node, ~_ZERO)

    def _compared(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> NumberSet:
        kind: type = type(sign)
        if kind in (ast.In, ast.NotIn):
            listed = [number(item) for item in items(right) if not is_none(item)]
            members = reduce(NumberSet.__or__, (NumberSet.between(item, item) for item in listed), NOTHING)
            return self._within(left, members if kind is ast.In else ~members)
        # A metric with no value, or NaN, is judged before its expectation is: these guards always hold.
        is_guard = self.is_metric(left) and (is_none(right) or self.is_metric(right))
        if is_guard and kind in (ast.Is, ast.Eq, ast.IsNot, ast.NotEq):
            return NOTHING if is_none(right) == (kind in (ast.Is, ast.Eq)) else EVERYTHING
        if constant_number(right) is None and constant_number(left) is not None:
            left, right, kind = right, left, _MIRRORED.get(kind, kind)
        limit = number(right)
        above, below = NumberSet.between(limit, math.inf), NumberSet.between(-math.inf, limit)
        wanted: dict[type, NumberSet] = {
            ast.GtE: above, ast.Lt: ~above, ast.LtE: below, ast.Gt: ~below,
            ast.Eq: above & below, ast.NotEq: ~(above & below),
        }  # fmt: skip
        if kind not in wanted:
            raise unsupported(ast.Compare(left, [sign], [right]), "compares identity, not value")
        return self._within(left, wanted[kind])

    def _within(self, node: ast.expr, wanted: NumberSet) -> NumberSet:
        """The metric's values for which a term lies in the wanted set."""
        if self.is_metric(node):
            return wanted
        if (value := constant_number(node)) is not None:
            return EVERYTHING if value in wanted else NOTHING
        match node:
            case ast.UnaryOp(ast.USub(), operand):
                return self._within(operand, -wanted)
            case ast.BinOp(_, ast.Add() | ast.Sub() | ast.Mult() | ast.Div()):
                return self._arithmetic(node, wanted)
            case ast.IfExp(test, then, otherwise):
                return _choice(self.true(test), self._within(then, wanted), self._within(otherwise, wanted))
            case ast.BoolOp(ast.Or(), [first, second]) if self.is_metric(first):
                return _choice(~_ZERO, wanted, self._within(second, wanted))
            case ast.Call(_, [operand], []) if function_name(node) in ("abs", "fabs"):
                sizes = wanted & NumberSet.between(0, math.inf)
                return self._within(operand, sizes | -sizes)
            case ast.Call(_, [operand, *rest], []) if (name := function_name(node)) in _RISING:
                if name in ("min", "max") and len(rest) == 1 and constant_number(operand) is not None:
                    operand, rest = rest[0], [operand]
                return self._within(operand, wanted.before(partial(_rising, node, name, list(map(number, rest)))))
        raise unsupported(node, "is not supported in an assertion")

    def _arithmetic(self, node: ast.BinOp, wanted: NumberSet) -> NumberSet:
        apply, scales = ARITHMETIC[type(node.op)], isinstance(node.op, ast.Mult | ast.Div)
        is_left = constant_number(node.left) is None
        term, amount = (node.left, constant_number(node.right)) if is_left else (node.right, number(node.left))
        if amount is None or math.isinf(amount) or (scales and not amount) or (isinstance(node.op, ast.Div) > is_left):
            raise unsupported(node, "is not a shift or a multiple of the metric")

        def result(value: float) -> float:
            return apply(value, amount) if is_left else apply(amount, value)

        if result(math.inf) > 0:
            return self._within(term, wanted.before(result))
        return self._within(term, (-wanted).before(lambda value: -result(value)))

    def _close(self, node: ast.Call) -> NumberSet:
        term, other = node.args if constant_number(node.args[0]) is None else node.args[::-1]
        centre, tolerances = number(other), {str(word.arg): number(word.value) for word in node.keywords}
        limits = {"rel_tol": 1.0, "abs_tol": math.inf}
        if not all(0 <= size < limits.get(name, 0) for name, size in tolerances.items()):
            raise unsupported(node, "takes only rel_tol, below 1, and abs_tol, and neither may be negative")

        def is_close(value: float) -> bool:
            return math.isclose(value, centre, **tolerances)

        reached = NumberSet.starting_where(lambda value: value >= centre or is_close(value))
        passed = NumberSet.starting_where(lambda value: value > centre and not is_close(value))
        return self._within(term, reached & ~passed)


def _rising(node: ast.expr, name: str, others: list[float], value: float) -> float:
    try:
        return float(FUNCTIONS[name](value, *others))
    except OverflowError:
        return value
    except TypeError:
        raise unsupported(node, "has the wrong number of arguments") from None


def _choice(test: NumberSet, then: NumberSet, otherwise: NumberSet) -> NumberSet:
    return (test & then) | (~test & otherwise)
