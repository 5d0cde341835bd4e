"""Find the checks that would have caught each probe's input, by validating that input again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import polars as pl

from prismadv.evidence.probing.findings import changed_records
from prismadv.evidence.probing.report import Finding
from prismadv.evidence.profile import RecordTree
from prismadv.predicates.paths import field_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import MAX_CONSTRAINTS, Suite
from prismadv.tables import Table, table_of_records
from prismadv.validation.validator import Validator

# For each constraint's id, the probes whose input it would have caught, in the order given.
Violations = dict[str, list[Finding]]

_ROWS_REPLAYED = 600


def violations_in_records(checks: Sequence[Constraint], findings: Sequence[Finding], tree: RecordTree) -> Violations:
    """A change to one field can break the checks on any that shares its outermost key."""
    constraints = list({constraint.id: constraint for constraint in checks}.values())[:MAX_CONSTRAINTS]
    keys = {c.id: {step for name in c.columns for step in tree.path_of(name).steps[:1]} for c in constraints}

    @cache
    def validator(key: object) -> Validator:
        return Validator([Suite(task="probe", constraints=tuple(c for c in constraints if key in keys[c.id]))])

    def caught(judge: Validator, records: list[dict[str, object]]) -> set[str]:
        [verdict] = judge.validate(table_of_records(records, judge.columns), rows_named=0)
        return {result.id for result in verdict.violations}

    violated: Violations = {}
    for finding in findings:
        if not (judge := validator(tree.path_of(finding.column).steps[0])).columns:
            continue
        changed = changed_records(finding, tree)
        others = len(tree.records) if finding.fault == "duplicate" else min(len(tree.records), _ROWS_REPLAYED)
        rows = sorted({*range(others), *changed})
        found = caught(judge, [changed.get(row, tree.records[row]) for row in rows])
        if found and len(rows) < len(tree.records):
            # A check on the batch as a whole may fail on a part of the sample.
            found -= caught(judge, [tree.records[row] for row in rows])
        if finding.fault == "drop":
            # Whether a lost column breaks the other checks that read it is settled later, when the suite is assembled.
            found &= {c.id for c in constraints if c.has_views or _asks_for(c, finding.column, tree)}
        for constraint_id in found:
            violated.setdefault(constraint_id, []).append(finding)
    return violated


def _asks_for(constraint: Constraint, field: str, tree: RecordTree) -> bool:
    return constraint.metric.kind == "presence" and tree.path_of(constraint.columns[0]).is_within(tree.path_of(field))


def violations_in_table(checks: Sequence[Constraint], findings: Sequence[Finding], sample: Table) -> Violations:
    constraints = list({constraint.id: constraint for constraint in checks}.values())[:MAX_CONSTRAINTS]
    validators: dict[str, Validator | None] = {}
    violated: Violations = {}
    for finding in findings:
        if finding.column not in validators:
            own = tuple(constraint for constraint in constraints if finding.column in constraint.columns)
            validators[finding.column] = Validator([Suite(task="probe", constraints=own)]) if own else None
        caught = []
        if finding.fault == "drop":
            caught = [c.id for c in constraints if c.metric.kind == "presence" and c.metric.reads == (finding.column,)]
            caught += _views_without(finding.column, constraints, sample)
        elif (validator := validators[finding.column]) and (batch := _replay(finding, sample)):
            caught = [result.id for result in validator.validate(batch)[0].violations]
        for constraint_id in caught:
            violated.setdefault(constraint_id, []).append(finding)
    return violated


def _views_without(column: str, constraints: Sequence[Constraint], sample: Table) -> list[str]:
    """A view is never a missing column, so a check on one says itself whether the field may be absent."""
    own = tuple(c for c in constraints if column in map(field_name, c.metric.reads) and column not in c.reads)
    if not own or sample.frame.width < 2:
        return []
    [verdict] = Validator([Suite(task="probe", constraints=own)]).validate(sample.frame.drop(column), rows_named=0)
    return [result.id for result in verdict.violations]


def _replay(finding: Finding, sample: Table) -> Table | None:
    """The sample as the probe changed it."""
    if len(finding.values) != max(1, len(finding.rows)) or max(finding.rows, default=0) >= sample.rows:
        return None
    old = sample.frame[finding.column]
    try:
        new = pl.Series(old.name, finding.values, strict=False)
        both = pl.concat([old.to_frame(), new.to_frame()], how="vertical_relaxed").to_series()
        places = pl.int_range(len(old), eager=True) if finding.rows else pl.repeat(len(old), len(old), eager=True)
        if finding.rows:
            places = places.scatter(finding.rows, list(range(len(old), len(both))))
        frame = sample.frame.with_columns(both.gather(places))
    except (pl.exceptions.PolarsError, TypeError, ValueError):
        return None
    return replace(sample, frame=frame, arrived_as={k: v for k, v in sample.arrived_as.items() if k != old.name})
