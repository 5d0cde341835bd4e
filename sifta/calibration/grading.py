"""Which constraints should block. Each has odds from its origin, and every outcome on which it fired moves them.

The weights are log-likelihood ratios for outcomes of which about one in ten is wrong.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from prismadv.suites.constraints.constraint import Constraint
from sifta.calibration.track_records import TrackRecord

_SUCCESS, _FAILURE = -2.0, 1.8
# A failure that another blocking check explains says less for this one.
_EXPLAINED = 0.4
_WARNING, _INFERRED, _READ, _WITNESSED = -1.0, 1.0, 2.5, 6.5
_SWEEPS = 3
# A consumer that swallows its errors, or whose output is silently spoiled, commits like one that succeeds. So against
# a blocking check an inferred success counts for little, and for nothing where the harm was seen.
_INFERRED_SUCCESS = {_INFERRED: -0.75, _READ: -0.25}


def prior_odds(constraint: Constraint) -> float:
    """Before any outcome, earlier lessons included: those are counted again with their batches."""
    was_blocking = constraint.severity == "error"
    if constraint.lesson is not None and constraint.lesson.change != "loosened":
        # A dismissal is no outcome that is counted again: it replaces the odds.
        was_blocking = constraint.lesson.change == "demoted" and not constraint.lesson.dismissed
    if not was_blocking:
        return _WARNING
    if constraint.witness is not None and constraint.witness.effect == "crash":
        return _WITNESSED
    return _READ if constraint.origin in ("code", "probe", "person") else _INFERRED


def is_overturned_by_successes(record: TrackRecord) -> bool:
    return prior_odds(record.constraint) + _successes(record) <= 0


def choose_blocking(records: Sequence[TrackRecord], fixed: Collection[TrackRecord]) -> set[TrackRecord]:
    """Those that have never fired, and the fixed ones, keep their grade."""
    blocking = {record for record in records if record.constraint.severity == "error"}
    caught = Counter(name for record in blocking for name in record.fired)
    open_to_change = [record for record in records if record.fired and record not in fixed]
    for _ in range(_SWEEPS):
        for record in sorted(open_to_change, key=lambda record: -evidence_for(record, ())):
            if record in blocking:
                blocking.remove(record)
                caught.subtract(record.fired.keys())
            if prior_odds(record.constraint) + evidence_for(record, +caught) > 0:
                blocking.add(record)
                caught.update(record.fired.keys())
    return blocking


def evidence_for(record: TrackRecord, explained: Collection[str], share: float = _EXPLAINED) -> float:
    return _successes(record) + sum(share if name in explained else _FAILURE for name in record.batches(failed=True))


def _successes(record: TrackRecord) -> float:
    weight, odds = _SUCCESS, prior_odds(record.constraint)
    # What the outcomes are only now proposing has no standing to defend.
    if odds > 0 and not record.is_proposal:
        weight = 0 if record.constraint.witness else _INFERRED_SUCCESS[odds]
    return sum(weight if name in record.inferred else _SUCCESS for name in record.batches(failed=False))
