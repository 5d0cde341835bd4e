"""Recognises the predicates on one column that can be proved without a scan: a range of numbers, or a test of text."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial, reduce
from typing import NamedTuple

from prismadv.predicates.comparisons import ORDERINGS, in_plain_form
from prismadv.predicates.java_regex import JavaRegex, translate_regex
from prismadv.predicates.tree import EXACT_INTEGERS, Call, Cast, Column, Literal, Node

# A search that backtracks for longer confirms nothing.
_TIMEOUT_SECONDS = 0.002


class Range(NamedTuple):
    """The predicate is true for every number from `low` to `high`, both included."""

    low: float
    high: float
    admits_null: bool = False

    def __and__(self, other: "Range") -> "Range":
        return Range(max(self.low, other.low), min(self.high, other.high), self.admits_null and other.admits_null)


def range_of(node: Node) -> Range | None:
    """For a predicate that reads a single column."""
    match in_plain_form(node):
        case Call("and", parts):
            ranges = [found for part in parts if (found := range_of(part))]
            return reduce(Range.__and__, ranges) if len(ranges) == len(parts) else None
        case Call("coalesce", (test, Literal(True, "boolean"))) | Call("or", (Call("isnull", (Column(),)), test)):
            found = range_of(test)
            # Only a null makes a range's test NULL, and `IS NOT NULL` is not among those tests.
            return found and found._replace(admits_null=True)
        case Call(op, (Column() | Cast(Column(), "double"), Literal(value, "int" | "bigint" | "decimal" | "double"))):
            return _side(op, value) if op in ORDERINGS and isinstance(value, int | float | Decimal) else None
    return None


def _side(op: str, limit: float | Decimal) -> Range | None:
    end = float(limit)
    # A decimal with more digits than a double has could round onto an integer.
    if not abs(end) < EXACT_INTEGERS or (end.is_integer() and end != limit):
        return None
    if op[0] == ">":
        return Range(end if op == ">=" else math.nextafter(end, math.inf), math.inf)
    return Range(-math.inf, end if op == "<=" else math.nextafter(end, -math.inf))


class TextTest(NamedTuple):
    """The predicate is true for every text that `confirms` says so of. On a few texts, Python is faster than a scan."""

    confirms: Callable[[str], bool]
    admits_null: bool = False


def text_test_of(node: Node) -> TextTest | None:
    match node:
        case Call("coalesce", (test, Literal(True, "boolean"))) | Call("or", (Call("isnull", (Column(),)), test)):
            found = text_test_of(test)
            return found and found._replace(admits_null=True)
        case Call("in" | "=", (Column(), *options)):
            texts = [option.value for option in options if isinstance(option, Literal) and option.type == "string"]
            return TextTest(frozenset(texts).__contains__) if len(texts) == len(options) else None
        case Call("rlike", (Column(), Literal(str(pattern), "string"))):
            return TextTest(partial(_finds, translate_regex(pattern)))
    return None


def _finds(pattern: JavaRegex, text: str) -> bool:
    try:
        return pattern.compiled.search(text, timeout=_TIMEOUT_SECONDS) is not None
    except TimeoutError:
        return False
