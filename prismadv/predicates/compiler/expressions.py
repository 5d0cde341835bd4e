"""Walks the tree, giving each node a Spark type and a Polars expression."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from prismadv.predicates.compiler import (
    arithmetic,
    arrays,
    codes,
    dates,
    logic,
    maths,
    moments,
    patterns,
    sets,
    strings,
)
from prismadv.predicates.compiler.casts import cast
from prismadv.predicates.compiler.types import BOOLEAN, Type, decimal_type, type_of
from prismadv.predicates.compiler.values import Function, Value, constant, decimal_constant, folded
from prismadv.predicates.errors import TypeMismatch
from prismadv.predicates.tree import Call, Cast, Column, Element, Lambda, Literal, Node, walk
from prismadv.predicates.vocabulary import CLOCK

Resolver = Callable[[str], tuple[pl.Expr, pl.DataType]]

# Some functions use an operand several times, so nesting them multiplies the size of the expression.
MAX_COLUMN_READS = 50_000

FUNCTIONS: dict[str, Function] = {
    name: function
    for family in (logic, arithmetic, maths, strings, codes, patterns, dates, moments, arrays, sets)
    for name, function in family.FUNCTIONS.items()
}


def compile_predicate(node: Node, resolve: Resolver) -> pl.Expr:
    """A nullable Boolean for each row. `resolve` gives a column's expression and dtype. Raises TypeMismatch."""
    expr = cast(compile_value(node, resolve), BOOLEAN).expr
    if expr.meta.root_names() or _reads_clock(node):
        return expr
    return pl.repeat(pl.select(expr).item(), pl.len(), dtype=pl.Boolean)


def compile_value(node: Node, resolve: Resolver) -> Value:
    return _Compiler(resolve).compile(node)


@dataclass(frozen=True)
class _Compiler:
    resolve: Resolver
    element: Value | None = None

    def compile(self, node: Node) -> Value:
        match node:
            case Column(name):
                expr, dtype = self.resolve(name)
                return Value(expr, type_of(dtype))
            case Literal(Decimal() as number):
                return decimal_constant(number)
            case Literal(value, name):
                return constant(value, Type(name))
            case Element() if self.element:
                return self.element
            case Cast(operand, target, strict):
                return _bounded(cast(self.compile(operand), _named_type(target), strict))
            case Call("not", (Call("isnull", args),)):
                return self.compile(Call("isnotnull", args))
            case Call(name, (array, Lambda(body))):
                subject = self.compile(array)
                result = FUNCTIONS[name](subject, self._each(subject, body))
                is_varying = _reads_clock(body) or any(isinstance(part, Column) for part in walk(body))
                return folded(result) if subject.is_constant and not is_varying else _bounded(result)
            case Call(name, args):
                return self._call(name, [self.compile(arg) for arg in args])
        raise TypeMismatch("a lambda is not a value")

    def _each(self, array: Value, body: Node) -> Value:
        """The array of a lambda's results. It sees a table with a row for each element, beside that row's columns."""
        names = list(dict.fromkeys(part.name for part in walk(body) if isinstance(part, Column)))
        columns = {name: self.resolve(name) for name in names}

        def beside(name: str) -> tuple[pl.Expr, pl.DataType]:
            return pl.col(str(names.index(name))), columns[name][1]

        result = _Compiler(beside, Value(pl.col("item"), arrays.element_type(array))).compile(body)
        return arrays.mapped(array, [expr for expr, _ in columns.values()], result)

    def _call(self, name: str, args: list[Value]) -> Value:
        try:
            result = FUNCTIONS[name](*args)
        except TypeMismatch as error:
            raise TypeMismatch(f"{name.upper()}: {error}") from None
        return folded(result) if name not in CLOCK and all(arg.is_constant for arg in args) else _bounded(result)


def _reads_clock(node: Node) -> bool:
    return any(isinstance(part, Call) and part.name in CLOCK for part in walk(node))


def _bounded(value: Value) -> Value:
    if len(value.expr.meta.root_names()) > MAX_COLUMN_READS:
        raise TypeMismatch("the predicate nests too many functions for the embedded engine")
    return value


def _named_type(name: str) -> Type:
    if name.startswith("decimal"):
        return decimal_type(*map(int, name.removeprefix("decimal(").removesuffix(")").split(",")))
    return Type(name)
