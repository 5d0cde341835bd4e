"""New and looser constraints that tell a task's failures from its successes."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import combinations

import polars as pl

from prismadv.evidence.profile import ColumnProfile
from prismadv.evidence.profile.regularities import FIRM_ROWS, as_number, holds, regularities_of, unless_null
from prismadv.evidence.profile.relations import relations_of
from prismadv.predicates import quote_value
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.expectation import Bound
from sifta.calibration.grading import evidence_for, is_overturned_by_successes
from sifta.calibration.track_records import TrackRecord, records_of
from sifta.observed import Observed

# One failure is enough for a plain regularity. A batch may hold the extreme value by chance, so a bound needs two.
_PLAIN, _DOUBTFUL = -1.2, -2.5
_PLAIN_ASPECTS = {"present", "type", "flag", "sign", "scale", "range", "categories", "format", "date", "whole", "key"}
_MAX_PAIRS, _MAX_ROWS = 100, 50_000


def loosened(record: TrackRecord) -> Constraint | None:
    """The same check with its bound moved between the batches that the task survived and those that it did not."""
    constraint, (bounds, *others) = record.constraint, record.constraint.expectation.alternatives
    survived, fatal = ([record.values.get(name) for name in record.batches(failed)] for failed in (False, True))
    if others or len(survived) < 2 or not fatal or None in survived + fatal or not is_overturned_by_successes(record):
        return None
    moved = []
    for bound in bounds:
        operator = ">=" if bound == Bound("==", 1) else bound.operator
        side = {"<": 1, "<=": 1, ">": -1, ">=": -1}.get(operator)
        good, bad = ([v for v in values if v is not None and not bound.admits(v)] for values in (survived, fatal))
        if not good:
            moved.append(bound)
        elif side is None or not bad or max(side * v for v in good) >= min(side * v for v in bad):
            return None
        else:
            middle = side * (max(side * v for v in good) + min(side * v for v in bad)) / 2
            moved.append(Bound(operator, float(f"{middle:.6g}")))
    expect = " and ".join(map(str, moved))
    label = constraint.label.partition(" (loosened")[0]
    return constraint.revised(
        expect=expect, tolerance=0, support=None, severity="error", label=f"{label} (loosened to {expect})"
    )


def additions(columns: Sequence[str], observed: Sequence[Observed], caught: Collection[str]) -> Iterator[TrackRecord]:
    """For the failures that nothing catches: as few checks as will, made from the batches that succeeded."""
    explained = set(caught)
    missed = [batch for batch in observed if batch.failed and batch.name not in explained]
    if not missed:
        return
    pooled = list(_pooled(columns, [batch for batch in observed if not batch.failed]))
    found = [regularity for column in pooled for regularity in regularities_of(column)]
    found += [regularity for pair in list(combinations(pooled, 2))[:_MAX_PAIRS] for regularity in relations_of(*pair)]
    odds = {r.constraint: _PLAIN if r.aspect in _PLAIN_ASPECTS or r.firm else _DOUBTFUL for r in found}
    odds |= {bound: _DOUBTFUL for column in pooled for bound in _bounds(column, missed)}
    promising = [record.constraint for record in records_of(list(odds), missed) if record.fired]
    scores = {record: odds[record.constraint] for record in records_of(promising, observed)}
    for record in scores:
        record.is_proposal = True
    while scores:
        best = max(scores, key=lambda record: scores[record] + evidence_for(record, explained, 0))
        if scores.pop(best) + evidence_for(best, explained, 0) <= 0:
            return
        explained |= best.fired.keys()
        yield best


def _pooled(columns: Sequence[str], good: Sequence[Observed]) -> Iterator[ColumnProfile]:
    """Each column over all the batches, in the type that most of them give it."""
    frames = [batch.table.frame.head(_MAX_ROWS // len(good) + 1) for batch in good]
    for name in columns:
        if frames and all(name in frame.columns for frame in frames):
            parts = [frame[name] for frame in frames]
            [(dtype, _)] = Counter(pl.Float64 if p.dtype.is_numeric() else p.dtype for p in parts).most_common(1)
            with suppress(pl.exceptions.PolarsError):
                yield ColumnProfile(pl.concat([part.cast(dtype, strict=False) for part in parts]))


def _bounds(column: ColumnProfile, missed: Sequence[Observed]) -> Iterator[Constraint]:
    """Halfway from the values that did no harm to the nearest extreme of a batch that did."""
    if column.ends is None or (column.is_key and len(column.present) >= FIRM_ROWS):
        return
    tables = [batch.table.frame for batch in missed if column.name in batch.table.frame.columns]
    ends = [end for frame in tables for end in ColumnProfile(frame[column.name]).ends or ()]
    for words, operator, own, beyond in (
        ("at least", ">=", column.ends[0], max((end for end in ends if end < column.ends[0]), default=None)),
        ("at most", "<=", column.ends[1], min((end for end in ends if end > column.ends[1]), default=None)),
    ):
        if beyond is not None:
            limit = float(f"{(own + beyond) / 2:.6g}")
            test = unless_null(f"{as_number(column.name)} {operator} {quote_value(limit)}")
            yield holds("range", f"{column.name} is {words} {limit:g}", test, firm=False).constraint
