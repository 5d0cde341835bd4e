"""Recognise a predicate that only keeps one numeric column between constants."""

import math
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from prismadv.predicates.comparisons import ORDERINGS, in_plain_form
from prismadv.predicates.tree import EXACT_INTEGERS, Call, Cast, Column, Literal, Node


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
