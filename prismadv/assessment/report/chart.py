"""The geometry of a chart of a constraint's observed values against its bounds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from prismadv.assessment.report.history import Batch
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.expectation import parse_expectation
from prismadv.suites.verdict import Result

# In the units of the template's viewBox.
LEFT, RIGHT, _TOP, _BOTTOM = 76, 388, 12, 88
_LABEL_HEIGHT = 13


class Point(NamedTuple):
    x: float
    y: float
    batch: Batch
    result: Result


class Level(NamedTuple):
    y: float
    label: str


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    bounds: list[float]
    labels: list[Level]
    """The bounds, then the extremes, as far as they do not overlap."""
    summary: str


def number(value: float) -> str:
    """Short, but a share that is nearly whole never reads as 1."""
    short = f"{value:.4g}"
    return f"{value:.9g}" if float(short).is_integer() and float(short) != value else short


def scale(values: Sequence[float]) -> Callable[[float], float]:
    """From a value to its height, on an axis that holds all these."""
    # Halves, since the distance between two finite numbers can overflow.
    low, high = min(values) / 2, max(values) / 2

    def height(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * ((value / 2 - low) / (high - low) if high > low else 0.5), 1)

    return height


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
    values = [value for *_, value in seen]
    bounds = [bound for bounds in parse_expectation(constraint.expect).alternatives for bound in bounds]
    height = scale(values + [bound.limit for bound in bounds])
    step = (RIGHT - LEFT) / max(len(batches) - 1, 1)
    points = [Point(round(LEFT + place * step, 1), height(v), batch, result) for place, batch, result, v in seen]
    wanted = [Level(height(bound.limit), f"{bound.operator} {number(bound.limit)}") for bound in bounds]
    wanted += [Level(height(value), number(value)) for value in (min(values), max(values))]
    violated = sum(point.result.status == "violated" for point in points)
    span = " to ".join(dict.fromkeys(map(number, (min(values), max(values)))))
    summary = f"Observed {span}; must be {constraint.expect}. Violated by {violated} of the {len(points)} shown."
    return Chart(points, [height(bound.limit) for bound in bounds], legible(wanted), summary)
