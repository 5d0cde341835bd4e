"""Walks the tree, giving each node a Spark type and a Polars expression."""

from collections.abc import Callable
from decimal import Decimal

import polars as pl

from prismadv.predicates.compiler import arithmetic, arrays, codes, dates, logic, maths, patterns, strings
from prismadv.predicates.compiler.casts import cast
from prismadv.predicates.compiler.types import BOOLEAN, Type, decimal_type, type_of
from prismadv.predicates.compiler.values import Function, Value, constant, decimal_constant, folded
from prismadv.predicates.errors import TypeMismatch
from prismadv.predicates.tree import Call, Cast, Column, Element, Lambda, Literal, Node, columns_of, walk
from prismadv.predicates.vocabulary import CLOCK

Resolver = Callable[[str], tuple[pl.Expr, pl.DataType]]

# Some functions use an operand several times, so nesting them multiplies the size of the expression.
MAX_COLUMN_READS = 50_000

FUNCTIONS: dict[str, Function] = {
    name: function
    for family in (logic, arithmetic, maths, strings, codes, patterns, dates, arrays)
    for name, function in family.FUNCTIONS.items()
}


def compile_predicate(node: Node, resolve: Resolver) -> pl.Expr:
    """A nullable Boolean for each row. `resolve` gives a column's expression and dtype. Raises TypeMismatch."""
    expr = cast(compile_value(node, resolve), BOOLEAN).expr
    if expr.meta.root_names() or _reads_clock(node):
        return expr
    return pl.repeat(pl.select(expr).item(), pl.len(), dtype=pl.Boolean)


def compile_value(node: Node, resolve: Resolver, element: Value | None = None) -> Value:
    """`element` is what the parameter of the enclosing lambda stands for."""
    match node:
        case Column(name):
            expr, dtype = resolve(name)
            return Value(expr, type_of(dtype))
        case Literal(Decimal() as number):
            return decimal_constant(number)
        case Literal(value, name):
            return constant(value, Type(name))
        case Element() if element:
            return element
        case Cast(operand, target, strict):
            return _bounded(cast(compile_value(operand, resolve, element), _named_type(target), strict))
        case Call("not", (Call("isnull", args),)):
            return compile_value(Call("isnotnull", args), resolve, element)
        case Call(name, (array, Lambda(body))):
            subject = compile_value(array, resolve, element)
            result = FUNCTIONS[name](subject, _each(subject, body, resolve))
            is_varying = _reads_clock(body) or columns_of(body)
            return folded(result) if subject.is_constant and not is_varying else _bounded(result)
        case Call(name, args):
            return _call(name, [compile_value(arg, resolve, element) for arg in args])
    raise TypeMismatch("a lambda is not a value")


def _each(array: Value, body: Node, resolve: Resolver) -> Value:
    """The array of a lambda's results. It sees a table with a row for each element, beside that row's columns."""
    columns = {name: resolve(name) for name in columns_of(body)}
    beside = {name: (pl.col(str(place)), dtype) for place, (name, (_, dtype)) in enumerate(columns.items())}
    result = compile_value(body, beside.__getitem__, Value(pl.col("item"), arrays.element_type(array)))
    return arrays.mapped(array, [expr for expr, _ in columns.values()], result)


def _call(name: str, args: list[Value]) -> Value:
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
