"""The geometry of the charts of drift: each measure's values in the band that was expected of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from prismadv.assessment.history import History, Point, Series
from prismadv.assessment.report.chart import LEFT, RIGHT, Level, legible, scale
from prismadv.assessment.report.history import Batch

MAX_DRIFT_CHARTS = 24
# Every window is forecast from those before it, which takes time.
MAX_REPLAYED_WINDOWS = 200


class Mark(NamedTuple):
    x: float
    y: float
    point: Point
    band: tuple[float, float] | None
    """Its top and its height."""


class DriftChart(NamedTuple):
    title: str
    marks: list[Mark]
    labels: list[Level]
    step: float

    @property
    def flagged(self) -> list[Point]:
        return [mark.point for mark in self.marks if mark.point.flagged]


@dataclass(frozen=True)
class DriftCharts:
    charts: list[DriftChart]
    left_out: int
    windows: int
    flagged: int
    unit: str


def rounded(value: float) -> str:
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e7 else f"{value:.4g}"


def replay(batches: Sequence[Batch], window_seconds: int | None) -> History | None:
    """The history of the gate's verdicts, if any of them was summarised."""
    timed = sorted((b.time.timestamp(), at, b.summary) for at, b in enumerate(batches) if b.time and b.summary)
    if not any(summary.fields for *_, summary in timed):
        return None
    if window_seconds is None:
        timed = timed[-MAX_REPLAYED_WINDOWS:]
    else:
        timed = [entry for entry in timed if entry[0] > timed[-1][0] - MAX_REPLAYED_WINDOWS * window_seconds]
    history = History(window_seconds=window_seconds)
    for _, at, summary in timed:
        history = history.add(summary, batches[at].failed)
    return history


def plot_drift(history: History) -> DriftCharts:
    """Those with flagged windows come first. A measure that never moved has no chart."""
    measured = [series for series in history.series() if series.points]
    points = [point for series in measured for point in series.points]
    moving = [
        series for series in measured if series.measure == "rows" or len({point.value for point in series.points}) > 1
    ]
    moving.sort(key=lambda series: not any(point.flagged for point in series.points))
    return DriftCharts(
        charts=[_chart(series) for series in moving[:MAX_DRIFT_CHARTS]],
        left_out=len(measured) - len(moving[:MAX_DRIFT_CHARTS]),
        windows=len({point.at for point in points}),
        flagged=len({point.at for point in points if point.flagged}),
        unit="batches" if history.window_seconds is None else "windows",
    )


def _chart(series: Series) -> DriftChart:
    values = [value for p in series.points for value in (p.value, p.low, p.high) if value is not None]
    height, step = scale(values), (RIGHT - LEFT) / len(series.points)
    marks = []
    for place, point in enumerate(series.points):
        band = None
        if point.low is not None and point.high is not None:
            band = height(point.high), max(round(height(point.low) - height(point.high), 1), 1)
        marks.append(Mark(round(LEFT + (place + 0.5) * step, 1), height(point.value), point, band))
    labels = legible(
        Level(height(value), rounded(value)) for value in (min(values), max(values), series.points[0].value)
    )
    return DriftChart(series.title, marks, labels, round(step, 2))
