"""Recognises a suspicion that bounds a field's numbers, and widens its bounds."""

import math
import re
from typing import NamedTuple

from prismadv.predicates import quote_value
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance

_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?D?"
_RANGE = re.compile(
    rf"COALESCE\((?P<value>CAST\((?:(?:`[^`]*`)+|\w+) AS DOUBLE\)|`[^`]*`|\w+) "
    rf"(?:BETWEEN (?P<low>{_NUMBER}) AND|<=) (?P<high>{_NUMBER}), TRUE\)"
)
# Of the new span. A trend then needs a new version only now and then.
_MARGIN = 0.5


class Range(NamedTuple):
    value: str
    low: float | None
    high: float

    def is_near(self, value: float) -> bool:
        low = self.low or 0
        return abs(value - (low + self.high) / 2) <= (0.5 + _MARGIN) * abs(self.high - low)


def range_of(constraint: Constraint) -> Range | None:
    metric = constraint.metric
    found = _RANGE.fullmatch(metric.predicate) if isinstance(metric, Compliance) and not constraint.where else None
    if found is None:
        return None
    low = float(found["low"].rstrip("D")) if found["low"] else None
    return Range(found["value"], low, float(found["high"].rstrip("D")))


def moved_out(constraint: Constraint, old: Range, least: float, greatest: float) -> Constraint:
    low, high = old.low, old.high
    span = max(high, greatest) - min(least, 0 if low is None else low)
    if span <= 0:
        return constraint
    step = 10.0 ** math.floor(math.log10(span / 10))
    if greatest > high:
        high = float(f"{math.ceil((greatest + _MARGIN * span) / step) * step:.12g}")
    if low is not None and least < low:
        low = float(f"{math.floor((least - _MARGIN * span) / step) * step:.12g}")
    if (low, high) == (old.low, old.high):
        return constraint
    if low is None:
        words, test = f"at most {high:.12g}", f"<= {quote_value(high)}"
    else:
        words, test = f"between {low:.12g} and {high:.12g}", f"BETWEEN {quote_value(low)} AND {quote_value(high)}"
    return constraint.revised(
        label=f"{constraint.columns[0]} is {words}", metric=Compliance(predicate=f"COALESCE({old.value} {test}, TRUE)")
    )
