"""Writes a tree, a name or a value as Spark SQL."""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal

from prismadv.predicates.dialect import KEYWORDS
from prismadv.predicates.errors import PredicateError
from prismadv.predicates.tree import Call, Cast, Column, Element, Lambda, Literal, Node, columns_of
from prismadv.predicates.vocabulary import INFIX

_OTHER_OPERATORS = {"not", "negate", "in", "between"}
_SUFFIXES = {"bigint": "L", "double": "D", "decimal": "BD"}
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def quote_name(name: str) -> str:
    """A column's name, in back quotes only where it needs them."""
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.upper() not in KEYWORDS
    return name if is_plain else _back_quote(name)


def quote_value(value: object) -> str:
    """A Python value as a literal."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int():
            return str(value)
        case float() if not math.isfinite(value):
            return f"CAST('{value}' AS DOUBLE)"
        case float():
            return repr(float(value))
        case Decimal():
            return f"{value:f}"
        case str():
            # Spark substitutes ${name} in the text of a query, even inside a literal.
            unsafe = r"[\\'\x00-\x1f\x7f]|(?<=\$)\{"
            return "'" + re.sub(unsafe, lambda found: _ESCAPES.get(found[0], f"\\u{ord(found[0]):04x}"), value) + "'"
        case datetime():
            return f"TIMESTAMP '{value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value}'"
        case date():
            return f"DATE '{value}'"
    raise PredicateError(f"a value of type {type(value).__name__} cannot be written in a predicate")


def render(node: Node, alias: Callable[[str], str] | None = None) -> str:
    """Spark 3.5 SQL with the tree's meaning. What `alias` returns for a column's name is written as it is."""
    names = {(alias or str)(name).strip("`").lower() for name in columns_of(node)}
    parameter = "item"
    while parameter in names:
        parameter += "_"

    def write(node: Node) -> str:
        match node:
            case Column(name):
                return (alias or _back_quote)(name)
            case Literal(constant, of):
                text = quote_value(constant)
                return text if of == "decimal" and "." in text else text + _SUFFIXES.get(of, "")
            case Element():
                return parameter
            case Lambda(body):
                return f"{parameter} -> {write(body)}"
            case Cast(value, target, strict):
                return f"{'TRY_CAST' if strict else 'CAST'}({write(value)} AS {target.upper()})"
            case Call(name, args) if name in INFIX:
                return f" {name.upper()} ".join(map(operand, args))
            case Call("not", (value,)):
                return f"NOT {operand(value)}"
            case Call("negate", (value,)):
                return f"- {operand(value)}"
            case Call("in", (value, *options)):
                return f"{operand(value)} IN ({', '.join(map(write, options))})"
            case Call("between", (value, low, high)):
                return f"{operand(value)} BETWEEN {operand(low)} AND {operand(high)}"
            case Call("index", (value, position)):
                return f"{operand(value)}[{write(position)}]"
            case Call("interval", (Literal(amount), Literal(str(unit)))):
                return f"INTERVAL '{amount}' {unit.upper()}"
            case Call("timestampdiff", (Literal(str(unit)), start, end)):
                return f"timestampdiff({unit.upper()}, {write(start)}, {write(end)})"
            case Call("case", (*branches, default)):
                pairs = zip(branches[::2], branches[1::2], strict=True)
                whens = " ".join(f"WHEN {write(test)} THEN {write(result)}" for test, result in pairs)
                return f"CASE {whens} ELSE {write(default)} END"
        return f"{node.name}({', '.join(map(write, node.args))})"

    def operand(node: Node) -> str:
        is_operator = isinstance(node, Call) and (node.name in INFIX or node.name in _OTHER_OPERATORS)
        return f"({write(node)})" if is_operator else write(node)

    return write(node)


def _back_quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
