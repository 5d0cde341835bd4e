"""Re-grade one task's constraints from its outcomes, with no model."""

from collections.abc import Sequence

from prismadv.assessment.scores import Counts
from prismadv.suites.suite import Suite
from sifta.calibration.revision import calibrate, describe
from sifta.calibration.track_records import records_of
from sifta.observed import Observed

__all__ = ["backtest", "calibrate", "calibrate_checked", "describe", "is_no_worse"]

_FOLDS = 4


def rejected_by(suite: Suite, observed: Sequence[Observed]) -> set[str]:
    return {name for record in records_of(suite.blocking, observed) for name in record.fired}


def backtest(suite: Suite, observed: Sequence[Observed]) -> Counts:
    rejected = rejected_by(suite, observed)
    return Counts.of((batch.name in rejected, batch.failed) for batch in observed)


def is_no_worse(candidate: Suite, live: Suite, observed: Sequence[Observed]) -> bool:
    return backtest(candidate, observed).macro_f1 >= backtest(live, observed).macro_f1


def calibrate_checked(suite: Suite, observed: Sequence[Observed], spare_edits: bool = False) -> Suite:
    """The suite as it is, unless calibrating does better on outcomes that it was not fitted to."""
    candidate = calibrate(suite, observed, spare_edits)
    if candidate.version == suite.version:
        return suite
    rejected = rejected_by(suite, observed)
    # Dealt out in this order, alike errors land in different folds, so each can speak for the other.
    dealt = sorted(observed, key=lambda batch: (batch.name in rejected, batch.failed))
    held_out = Counts()
    for fold in range(_FOLDS):
        rest = [batch for place, batch in enumerate(dealt) if place % _FOLDS != fold]
        held_out += backtest(calibrate(suite, rest, spare_edits), dealt[fold::_FOLDS])
    is_better = held_out.errors < backtest(suite, observed).errors
    return candidate if is_better and is_no_worse(candidate, suite, observed) else suite
