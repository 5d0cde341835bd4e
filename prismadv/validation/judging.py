"""The one place where a reading becomes a status, whichever engine took it."""

import math

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Presence, Size
from prismadv.suites.verdict import Status
from prismadv.validation.engines.base import Failure, Reading

OUTSIDE_THE_BATCH = Failure("missing", "its table is a reference, and no part of the batch")


def judge(constraint: Constraint, reading: Reading | Failure) -> tuple[Status, float | None]:
    """The status, and the observed value if there is a finite one."""
    if isinstance(reading, Failure):
        if reading is OUTSIDE_THE_BATCH:
            return "not_applicable", None
        if reading.kind != "missing":
            return "error" if reading.kind == "error" else "violated", None
        if not isinstance(constraint.metric, Presence):
            return constraint.if_missing, None
        # A presence of 0 is a reading like any other: a suite may expect a column to be absent.
        return "passed" if constraint.expectation.admits(0) else constraint.if_missing, 0.0
    value, rows, noise = reading
    needs_rows = not (isinstance(constraint.metric, Size) or (isinstance(constraint.metric, Presence) and value))
    if value is None or (rows == 0 and needs_rows):
        return "not_applicable", None
    expectation = constraint.expectation
    if noise:
        value = expectation.settled(value, noise)
    observed = float(value) if math.isfinite(value) else None
    if rows < constraint.min_rows:
        return "not_applicable", observed
    slack = constraint.tolerance / math.sqrt(max(rows, 1))
    holds = not math.isnan(value) and expectation.admits(value, slack)
    if not holds and constraint.support is not None and constraint.support.exceptions:
        # Exceptions were always to be expected here, so some are not worth a warning.
        holds = is_by_chance(constraint, reading)
    return "passed" if holds else "violated", observed


def is_too_high(constraint: Constraint, share: Reading) -> bool:
    """Where a share is too high, the rows that meet the condition are the ones to blame."""
    return not constraint.expectation.admits(1) and max(constraint.expectation.limits) <= (share.value or 0)


def is_by_chance(constraint: Constraint, reading: Reading | Failure) -> bool:
    """Of a violation. A suspicion only warns while chance can explain how many rows break it."""
    if constraint.support is None or isinstance(reading, Failure) or reading.value is None:
        return False
    exceptions = reading.rows - round(reading.value * reading.rows)
    return constraint.support.explains(exceptions, reading.rows)
