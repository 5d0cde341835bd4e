"""The comparison operators, and how they relate to each other."""

import operator
from collections.abc import Callable
from typing import Any

from prismadv.predicates.tree import Call, Literal, Node

ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
COMPARE = {**ORDERINGS, "=": operator.eq, "!=": operator.ne}
# The comparison that holds between two present values where this one does not.
OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
# The comparison that says the same once the two sides have changed places.
MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def in_plain_form(node: Node) -> Node:
    """BETWEEN as two comparisons, and a comparison with its literal on the right."""
    match node:
        case Call("between", (subject, low, high)):
            return Call("and", (Call(">=", (subject, low)), Call("<=", (subject, high))))
        case Call(name, (Literal() as value, subject)) if name in MIRRORED and not isinstance(subject, Literal):
            return Call(MIRRORED[name], (subject, value))
    return node
