"""Limits on two numbers together, fitted to the values that did harm and those that did none."""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from prismadv.evidence.probing.report import Joint

Operation = Literal["-", "+", "/", "*"]
_WAYS: list[tuple[Operation, bool]] = [("-", False), ("+", False), ("*", False), ("/", False), ("/", True)]
_APPLY = {"-": operator.sub, "+": operator.add, "/": operator.truediv, "*": operator.mul}


class Point(NamedTuple):
    value: float
    other: float
    harms: bool


class Form(NamedTuple):
    """One way to combine the probed column with another."""

    column: str
    other: str
    operation: Operation
    is_left: bool

    def at(self, value: float, other: float) -> float | None:
        """A ratio turns round where its divisor passes 0, so nothing is claimed there."""
        left, right = (value, other) if self.is_left else (other, value)
        return None if self.operation == "/" and right <= 0 else float(_APPLY[self.operation](left, right))

    def around(self, limit: float, other: float, is_whole: bool) -> list[float]:
        """The column's values on both sides of the limit, and on it if there is one."""
        try:
            edge = {
                "-": lambda: other + limit if self.is_left else other - limit,
                "+": lambda: limit - other,
                "/": lambda: limit * other if self.is_left else other / limit,
                "*": lambda: limit / other,
            }[self.operation]()
        except ZeroDivisionError:
            return []
        if not abs(edge) < 2**62:
            return []
        if is_whole:
            return list(range(math.ceil(edge) - 1, math.floor(edge) + 2))
        step = max(abs(edge) * 1e-6, 1e-6)
        return [float(f"{value:.12g}") for value in (edge - step, edge, edge + step)]

    def fit(self, points: Iterable[Point]) -> Joint | None:
        """The roundest limit that parts the harmless points from the harmful ones."""
        results = [(result, p.harms) for p in points if (result := self.at(p.value, p.other)) is not None]
        safe, harmful = ([result for result, harms in results if harms == side] for side in (False, True))
        if len(safe) < 2 or len(harmful) < 2:
            return None
        is_ceiling = max(safe) < min(harmful)
        if not is_ceiling and min(safe) <= max(harmful):
            return None
        last, first = (max(safe), min(harmful)) if is_ceiling else (min(safe), max(harmful))
        limit = _roundest(last, first)
        left, right = (self.column, self.other) if self.is_left else (self.other, self.column)
        holds = ("<" if is_ceiling else ">") + "=" * (limit != first)
        fields = {"left": left, "operation": self.operation, "right": right, "holds": holds, "limit": limit}
        return Joint.model_validate(fields)


def roundest_fits(column: str, points: Mapping[str, list[Point]]) -> list[tuple[Form, Joint]]:
    """The forms that part the points of each other column, those with the roundest limit first."""
    # Names are in order where it makes no difference, so that both columns' probes come to the same check.
    forms = (Form(column, other, way, (column < other) != is_turned) for other in points for way, is_turned in _WAYS)
    fits = [(form, joint) for form in forms if (joint := form.fit(points[form.other]))]
    return sorted(fits, key=lambda fit: _digits(fit[1].limit))


def _digits(number: float) -> int:
    return len(f"{abs(number):.12e}".partition("e")[0].replace(".", "").strip("0"))


def _roundest(safe: float, harmful: float) -> float:
    low, high = sorted((safe, harmful))
    middles = [float(f"{(low + high) / 2:.{places}e}") for places in range(12)]
    return min((value for value in (safe, harmful, 0.0, *middles) if low <= value <= high), key=_digits)
