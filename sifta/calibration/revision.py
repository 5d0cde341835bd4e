"""Write what the outcomes teach into a suite."""

from collections.abc import Iterator, Mapping, Sequence

from prismadv.documents import content_hash
from prismadv.generation.keep_edits import is_edited_by_person
from prismadv.suites.constraints.constraint import Constraint, Lesson
from prismadv.suites.constraints.metrics import Membership, Presence
from prismadv.suites.suite import MAX_CONSTRAINTS, Assumption, Suite
from sifta.calibration.grading import choose_blocking
from sifta.calibration.proposals import additions, loosened
from sifta.calibration.track_records import TrackRecord, records_of
from sifta.observed import Observed

_BATCHES_NAMED = 10

_Subject = tuple[str | None, tuple[str, ...]]  # A table and columns of it.


def calibrate(suite: Suite, observed: Sequence[Observed], spare_edits: bool = False) -> Suite:
    """With `spare_edits`, what a person wrote or changed keeps its grade."""
    records = records_of(suite.active, observed)
    fixed = {record for record in records if spare_edits and is_edited_by_person(record.constraint)}
    revised: dict[str, Constraint] = {}
    for place, record in enumerate(records):
        if record in fixed or record.constraint.severity != "error" or (looser := loosened(record)) is None:
            _recall(record, observed)
        else:
            [records[place]] = records_of([_taught(looser, "loosened", record)], observed)
            revised[record.constraint.id] = records[place].constraint
            fixed.add(records[place])
    demands = _as_demands([record for record in records if record not in fixed], observed)
    # Failures on breaks that chance could explain may show that a suspicion holds for every record.
    records += [demand for own, demand in demands.items() if set(demand.batches(failed=True)) - own.fired.keys()]
    blocking = choose_blocking(records, fixed)
    for record, cause in _regraded(records, blocking, fixed):
        change, severity = ("promoted", "error") if record in blocking else ("demoted", "warning")
        if record in blocking or record.constraint.id not in {other.constraint.id for other in blocking}:
            revised[record.constraint.id] = _taught(record.constraint.revised(severity=severity), change, cause)
    for suspicion, proof in _proved(demands, blocking, _keys(suite)):
        revised[suspicion.id] = _taught(suspicion.revised(support=None, severity="error"), "promoted", proof)
    constraints = {(new := revised.get(c.id, c)).id: new for c in suite.constraints}
    assumptions = {assumption.id: assumption for assumption in suite.assumptions}
    caught = {name for record in blocking for name in record.fired}
    for table in dict.fromkeys(constraint.table for constraint in suite.active):
        columns = list(dict.fromkeys(name for c in suite.active if c.table == table for name in c.columns))
        for record in additions(columns, [batch.of_table(table) for batch in observed], caught):
            caught |= record.fired.keys()
            found = record.constraint.revised(table=table)
            if found.id not in constraints and len(constraints) < MAX_CONSTRAINTS:
                assumption = _assumption(found, suite)
                assumptions[assumption.id] = assumption
                added = found.revised(origin="outcomes", assumptions=(assumption.id,))
                constraints[added.id] = _taught(added, "added", record)
    return suite.revised(constraints=tuple(constraints.values()), assumptions=tuple(assumptions.values()))


def describe(old: Suite, new: Suite) -> list[str]:
    """Each change, with the outcomes that caused it."""
    lines, before = [], set(old.constraints)
    for constraint in new.constraints:
        if constraint.lesson is not None and constraint not in before:
            lesson = constraint.lesson
            outcomes = {"failed": lesson.failed, "succeeded": lesson.succeeded}
            causes = "; ".join(f"{outcome} on {', '.join(names)}" for outcome, names in outcomes.items() if names)
            causes += f"; {len(lesson.inferred)} of these inferred" * bool(lesson.inferred)
            lines.append(f"{lesson.change}: {constraint.title} (the task {causes})")
    return lines


def _as_demands(records: Sequence[TrackRecord], observed: Sequence[Observed]) -> dict[TrackRecord, TrackRecord]:
    """Each suspicion, with how it would have fared had one record been enough to fire it."""
    suspicions = [r for r in records if r.constraint.support is not None and not r.constraint.support.exceptions]
    strict = [r.constraint.revised(support=None, severity="warning", lesson=None) for r in suspicions]
    return dict(zip(suspicions, records_of(strict, observed), strict=True))


def _proved(
    demands: Mapping[TrackRecord, TrackRecord], blocking: set[TrackRecord], keys: set[_Subject]
) -> Iterator[tuple[Constraint, TrackRecord]]:
    """Once a column's faults have failed the task, its suspicions that no success has broken become demands."""
    failing = sorted((r for r in blocking if r.fired and all(r.fired.values())), key=lambda r: r.constraint.id)
    # A column that was missing says nothing about its values.
    measured = (
        r for r in failing if not isinstance(r.constraint.metric, Presence) and set(r.values.values()) != {None}
    )
    proofs = {_subject(record): record for record in measured if _subject(record) not in keys}
    for own, demand in demands.items():
        if own in blocking and all(demand.fired.values()) and (proof := proofs.get(_subject(own))):
            yield own.constraint, demand if demand.fired else proof


def _recall(record: TrackRecord, observed: Sequence[Observed]) -> None:
    """An earlier lesson's batches still count when they are no longer at hand."""
    lesson, at_hand = record.constraint.lesson, {batch.name for batch in observed}
    if lesson is not None and lesson.change != "loosened":
        earlier = dict.fromkeys(lesson.failed, True) | dict.fromkeys(lesson.succeeded, False)
        record.fired = {name: failed for name, failed in earlier.items() if name not in at_hand} | record.fired
        record.inferred |= set(lesson.inferred) - at_hand


def _regraded(
    records: Sequence[TrackRecord], blocking: set[TrackRecord], fixed: set[TrackRecord]
) -> Iterator[tuple[TrackRecord, TrackRecord]]:
    """The records whose grade changes, each with the one whose outcomes are the cause. Updates `blocking`."""
    changed = [r for r in records if (r in blocking) != (r.constraint.severity == "error")]
    yield from ((record, record) for record in changed)
    # If the task shrugged off one oddity in a column and no check on it has proved right, the sample misled us there.
    tolerated = {_subject(r): r for r in changed if r not in blocking and len(r.constraint.columns) == 1}
    proved = {_subject(record) for record in blocking if record.fired}
    for record in [r for r in records if r in blocking and r not in fixed]:
        constraint = record.constraint
        is_guess = constraint.origin == "profile" and constraint.witness is None and constraint.lesson is None
        if is_guess and _subject(record) in tolerated.keys() - proved:
            blocking.remove(record)
            yield record, tolerated[_subject(record)]


def _subject(record: TrackRecord) -> _Subject:
    return record.constraint.table, record.constraint.columns


def _keys(suite: Suite) -> set[_Subject]:
    """Any fault in a key makes it one that is not found, and so proves nothing about its values."""
    own = {table.name: None if table.name == suite.first_table else table.name for table in suite.tables}
    keys: set[_Subject] = set()
    for check in suite.active:
        if isinstance(metric := check.metric, Membership) and metric.reference in own:
            keys |= {(check.table, (name,)) for name in check.columns[: len(metric.columns)]}
            keys |= {(own[metric.reference], (name,)) for name in metric.keys}
    return keys


def _taught(constraint: Constraint, change: str, cause: TrackRecord) -> Constraint:
    failed, succeeded = (cause.batches(outcome)[-_BATCHES_NAMED:] for outcome in (True, False))
    inferred = [name for name in (*failed, *succeeded) if name in cause.inferred]
    lesson = {"change": change, "failed": failed, "succeeded": succeeded, "inferred": inferred}
    return constraint.revised(lesson=Lesson.model_validate(lesson))


def _assumption(constraint: Constraint, suite: Suite) -> Assumption:
    text = f"{constraint.title}: that held wherever the task succeeded, and not where it failed."
    elsewhere = {name for c in suite.constraints if c.table != constraint.table for name in c.assumptions}
    about = (a for a in suite.assumptions if a.id not in elsewhere)
    lines = (a.lines[0] for a in about if a.lines and set(a.columns) & set(constraint.columns))
    return Assumption(
        id=f"a-{content_hash(text)}", text=text, columns=constraint.columns, lines=tuple(dict.fromkeys(lines))[:3]
    )
