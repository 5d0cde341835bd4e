"""The comparison that a metric must meet, such as `>= 0.95`, `> 0 and <= 10` or `<= -0.5 or >= 0.5`."""

import re
from dataclasses import dataclass
from functools import lru_cache

from prismadv.predicates.comparisons import COMPARE

_OPERATORS = {**COMPARE, "==": COMPARE["="]}
_BOUND = re.compile(r"\s*(==|!=|>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


@dataclass(frozen=True)
class Bound:
    operator: str
    limit: float

    def admits(self, value: float, slack: float = 0.0) -> bool:
        if _OPERATORS[self.operator](value, self.limit):
            return True
        return slack > 0 and self.operator != "!=" and abs(value - self.limit) <= slack

    def __str__(self) -> str:
        return f"{self.operator} {repr(float(self.limit)).removesuffix('.0')}"


@dataclass(frozen=True)
class Expectation:
    """Met when all the bounds of any one alternative hold."""

    alternatives: tuple[tuple[Bound, ...], ...]

    @property
    def bounds(self) -> list[Bound]:
        return [bound for bounds in self.alternatives for bound in bounds]

    @property
    def limits(self) -> list[float]:
        return [bound.limit for bound in self.bounds]

    def admits(self, value: float, slack: float = 0.0) -> bool:
        return any(all(bound.admits(value, slack) for bound in bounds) for bounds in self.alternatives)

    def settled(self, value: float, noise: float) -> float:
        """The limit that the value is within `noise` of, else the value."""
        nearest = min(self.limits, key=lambda limit: abs(value - limit))
        return nearest if abs(value - nearest) <= noise else value

    def __str__(self) -> str:
        return " or ".join(" and ".join(map(str, bounds)) for bounds in self.alternatives)


@lru_cache(maxsize=4096)
def parse_expectation(text: str) -> Expectation:
    return Expectation(tuple(tuple(map(_parse_bound, part.split(" and "))) for part in text.split(" or ")))


def _parse_bound(text: str) -> Bound:
    match = _BOUND.fullmatch(text)
    if match is None or abs(float(match[2])) == float("inf"):
        raise ValueError(f"{text.strip()!r} is not a comparison such as '>= 0.95'")
    return Bound(match[1], float(match[2]))
