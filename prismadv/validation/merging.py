"""The reading of a whole file from the readings of its chunks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import GREATEST, LEAST, SHARES, SUMMED
from prismadv.validation.binding import Binding, needed_type
from prismadv.validation.engines.base import Failure, Measure, Reading, summed_reading
from prismadv.validation.engines.embedded.rows import magnitudes, row_filter
from prismadv.validation.judging import is_too_high

_SHARES = SHARES | {"presence"}
# Any other metric needs all values of its columns at once.
MERGEABLE = frozenset({"size", *_SHARES, *LEAST, *GREATEST, *SUMMED})


class Moments(NamedTuple):
    rows: int
    total: float
    magnitude: float
    mean: float
    variance: float


def moments_of(measure: Measure, frame: pl.DataFrame) -> Moments:
    where = row_filter(measure)
    values = magnitudes(measure) if where is None else magnitudes(measure).filter(where)
    parts = (values.count(), values.sum(), values.abs().sum(), values.mean(), values.var(ddof=0))
    return Moments(*frame.select(**dict(zip(Moments._fields, parts, strict=True))).row(0))


def merged(
    kind: str, binding: Binding, readings: Sequence[Reading | Failure], moments: Sequence[Moments]
) -> Reading | Failure:
    """`moments` are those of the chunks that have rows to measure, for a metric that is summed."""
    if failure := next((reading for reading in readings if isinstance(reading, Failure)), None):
        return failure
    parts = [(part.value, part.rows) for part in readings if isinstance(part, Reading) and part.value is not None]
    parts, rows = [part for part in parts if part[1]], sum(count for _, count in parts)
    if binding == "present":
        return Reading(1, rows)
    if kind == "size" or not rows:
        return Reading(rows, rows)
    if kind in _SHARES:
        return Reading(sum(round(share * count) for share, count in parts) / rows, rows)
    if kind in SUMMED:
        assert isinstance(binding, Measure)
        dtype = binding.operands[0].dtype
        return summed_reading(kind, dtype, _summary(kind, moments, rows), rows, sum(m.magnitude for m in moments))
    return Reading((min if kind in LEAST else max)(value for value, _ in parts), rows)


def _summary(kind: str, moments: Sequence[Moments], rows: int) -> float:
    total = sum(part.total for part in moments)
    if kind != "deviation":
        return total if kind == "sum" else total / rows
    # Measured from one of the means, so that a constant has no deviation.
    shifts = [part.mean - moments[0].mean for part in moments]
    centre = sum(shift * part.rows for shift, part in zip(shifts, moments, strict=True)) / rows
    gaps = [shift - centre for shift in shifts]
    return math.sqrt(sum((m.variance + gap * gap) * m.rows for gap, m in zip(gaps, moments, strict=True)) / rows)


def may_offend(constraint: Constraint, whole: Reading | Failure, chunk: Reading | Failure) -> bool:
    """Whether a chunk with this reading can have rows that are to blame for the whole file's."""
    if isinstance(whole, Failure) or isinstance(chunk, Failure):
        return isinstance(whole, Failure) and whole.kind == "mismatch" and needed_type(constraint.metric) == "number"
    kind = constraint.metric.kind
    if not chunk.rows or chunk.value is None or kind in SUMMED:
        return False
    if kind == "size":
        return constraint.where is not None
    if kind in _SHARES:
        return chunk.value != (0 if is_too_high(constraint, whole) else 1)
    limits = constraint.expectation.limits
    return chunk.value == whole.value or (chunk.value <= min(limits) if kind in LEAST else chunk.value >= max(limits))
