"""The constants that a call may hold, read from its syntax tree."""

import ast
import math
import operator
import sys
from collections.abc import Callable

from prismadv.errors import SuiteError

ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: math.pow,
}  # fmt: skip
FUNCTIONS: dict[str, Callable[..., float]] = {
    "abs": abs, "fabs": abs, "float": float, "int": int, "min": min, "max": max, "sqrt": math.sqrt, "exp": math.exp,
    "log": math.log, "log2": math.log2, "log10": math.log10, "floor": math.floor, "ceil": math.ceil,
    "round": lambda value, digits=0: round(value, int(digits)),
}  # fmt: skip
_NAMED = {"inf": math.inf, "pi": math.pi, "e": math.e}
_MODULES = ("math.", "numpy.", "np.")


class UnsupportedCall(SuiteError):
    """A line cannot become a constraint; the message names the part at fault."""


def unsupported(node: ast.AST, reason: str) -> UnsupportedCall:
    return UnsupportedCall(f"{ast.unparse(node)[:60]!r} {reason}")


def function_name(node: ast.Call) -> str:
    """What a call calls, less the name of a maths module."""
    name = ast.unparse(node.func)
    return name.partition(".")[2] if name.startswith(_MODULES) else name


def constant_number(node: ast.expr) -> float | None:
    """The value of arithmetic on literals; None for anything else. Floats keep `9 ** 9 ** 9` from taking hours."""
    try:
        value = _fold(node)
    except (ArithmeticError, ValueError, TypeError):
        raise unsupported(node, "has no value") from None
    if value is not None and math.isnan(value):
        raise unsupported(node, "is not a number")
    return value


def _fold(node: ast.expr) -> float | None:
    function: Callable[..., float]
    match node:
        case ast.Constant(int() | float() as value):
            return float(value)
        case ast.Attribute(ast.Name(module), name) if f"{module}." in _MODULES:
            return _NAMED.get(name)
        case ast.Attribute(ast.Attribute(ast.Name("sys"), "float_info"), "epsilon" | "max" as name):
            return float(getattr(sys.float_info, name))
        case ast.Call(ast.Name("float"), [ast.Constant(str() as spelling)], []):
            return float(spelling)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            function, operands = operator.neg if isinstance(sign, ast.USub) else operator.pos, [operand]
        case ast.BinOp(left, sign, right) if type(sign) in ARITHMETIC:
            function, operands = ARITHMETIC[type(sign)], [left, right]
        case ast.Call(_, operands, []) if (called := function_name(node)) in FUNCTIONS:
            function = FUNCTIONS[called]
        case _:
            return None
    values = [found for operand in operands if (found := _fold(operand)) is not None]
    return None if len(values) < len(operands) else float(function(*values))


def number(node: ast.expr) -> float:
    if (value := constant_number(node)) is None:
        raise unsupported(node, "is not a constant number")
    return value


def text(node: ast.expr) -> str:
    match node:
        case ast.Constant(str() as value):
            return value
        case ast.JoinedStr(parts) if all(isinstance(part, ast.Constant) for part in parts):
            return "".join(map(text, parts))
        case ast.BinOp(left, ast.Add(), right):
            return text(left) + text(right)
    raise unsupported(node, "is not a string literal")


def items(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return node.elts
    raise unsupported(node, "is not a list that is written out")


def is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
