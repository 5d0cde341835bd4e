"""The geometry of the charts of drift: each measure's values in the band that was expected of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from prismadv.assessment.history import History, Point, Series
from prismadv.assessment.report.chart import LEFT, RIGHT, Level, legible, number_format, scale
from prismadv.assessment.report.history import Batch

MAX_DRIFT_CHARTS = 24
# Every window is forecast from those before it, which takes time.
MAX_REPLAYED_WINDOWS = 200


class Mark(NamedTuple):
    x: float
    y: float
    point: Point
    band: tuple[float, float] | None  # Its top and its height.


class DriftChart(NamedTuple):
    series: Series
    marks: list[Mark]
    labels: list[Level]
    step: float
    number: Callable[[float], str]


class DriftCharts(NamedTuple):
    charts: list[DriftChart]
    left_out: int
    windows: int
    flagged: int
    unit: str


def replay(batches: Sequence[Batch], window_seconds: int | None) -> History | None:
    """The history of the gate's verdicts, if any of them was summarised."""
    events = {batch.name: (batch.event, batch.failed) for batch in batches if batch.event}
    timed = sorted(events.values(), key=lambda entry: entry[0].time)
    if not any(event.summary and event.summary.fields for event, _ in timed):
        return None
    start = timed[-1][0].time.timestamp() - MAX_REPLAYED_WINDOWS * (window_seconds or 0)
    recent = [e for e in timed if e[0].time.timestamp() > start] if window_seconds else timed[-MAX_REPLAYED_WINDOWS:]
    history = History(window_seconds=window_seconds)
    for event, failed in recent:
        history = history.add(event.batch_summary(), failed)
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
    limits = [(p.value, limit) for p in series.points if p.flagged for limit in (p.low, p.high) if limit is not None]
    number = number_format([round(v) for v in values] if series.measure == "rows" else values, limits)
    labels = legible(Level(height(v), number(v)) for v in (min(values), max(values), series.points[0].value))
    return DriftChart(series, marks, labels, round(step, 2), number)
