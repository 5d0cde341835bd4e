"""The geometry of a chart of a constraint's observed values against its bounds."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import product
from typing import NamedTuple

from prismadv.assessment.report.history import Batch
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.verdict import Result
from prismadv.suites.wording import telling_format

# In the units of the template's viewBox.
LEFT, RIGHT, _TOP, _BOTTOM = 76, 388, 12, 88
_LABEL_HEIGHT = 13


class Point(NamedTuple):
    x: float
    y: float
    batch: Batch
    result: Result
    is_excused: bool  # It passed, though it is beyond a bound.


class Level(NamedTuple):
    y: float
    label: str


class Chart(NamedTuple):
    points: list[Point]
    bounds: list[float]
    labels: list[Level]
    number: Callable[[float], str]


def number_format(values: Collection[float], limits: Iterable[tuple[float, float]]) -> Callable[[float], str]:
    """One for all numbers of a chart: four digits, or as many as keep each value on its side of its limit."""
    pairs, largest = [*limits, (min(values), max(values))], max(map(abs, values))
    if largest >= 1e15 or 0 < largest < 1e-4:
        spec = telling_format(pairs, ".{}e", 3)
    else:
        decimals = 3 - math.floor(math.log10(largest or 1))
        needed = next((n for n in range(decimals) if all(round(value, n) == value for value in values)), decimals)
        spec = telling_format(pairs, ",.{}f", max(needed, 0))
    return lambda value: format(value, spec)


def scale(values: Sequence[float]) -> Callable[[float], float]:
    """From a value to its height, on an axis that holds all these."""
    # Halves, since the distance between two finite numbers can overflow.
    low, high = min(values) / 2, max(values) / 2
    return lambda v: round(_BOTTOM - (_BOTTOM - _TOP) * ((v / 2 - low) / (high - low) if high > low else 0.5), 1)


def legible(wanted: Iterable[Level]) -> list[Level]:
    """Those that do not overlap an earlier one."""
    labels: list[Level] = []
    for level in wanted:
        if all(abs(level.y - other.y) >= _LABEL_HEIGHT for other in labels):
            labels.append(level)
    return labels


def plot(constraint: Constraint, batches: Sequence[Batch]) -> Chart | None:
    """Every batch has its place along the axis, so that one with no value leaves a gap."""
    seen = [
        (place, batch, result, result.observed)
        for place, batch in enumerate(batches)
        if (result := batch.results.get(constraint.id)) and result.observed is not None
    ]
    if not seen:
        return None
    expectation = constraint.expectation
    bounds = [bound for bounds in expectation.alternatives for bound in bounds]
    values, limits = [value for *_, value in seen], [bound.limit for bound in bounds]
    height, number = scale(values + limits), number_format(values + limits, product(values, limits))
    step = (RIGHT - LEFT) / max(len(batches) - 1, 1)
    points = [
        Point(round(LEFT + place * step, 1), height(v), batch, r, r.status == "passed" and not expectation.admits(v))
        for place, batch, r, v in seen
    ]
    wanted = [Level(height(bound.limit), f"{bound.operator} {number(bound.limit)}") for bound in bounds]
    wanted += [Level(height(value), number(value)) for value in (min(values), max(values))]
    return Chart(points, list(map(height, limits)), legible(wanted), number)
