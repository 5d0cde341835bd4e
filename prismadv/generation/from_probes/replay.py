"""Find the checks that would have caught each probe's input, by validating that input again."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache

import polars as pl

from prismadv.evidence.probing.record_edits import changed_records
from prismadv.evidence.probing.report import Finding
from prismadv.evidence.profile import RecordTree
from prismadv.generation.check_on_sample import validator_of
from prismadv.predicates.paths import field_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import MAX_CONSTRAINTS
from prismadv.tables import Table, table_of_records
from prismadv.tables.grouping import grouped
from prismadv.validation.validator import Validator

_ROWS_REPLAYED = 600


def violations(
    checks: Sequence[Constraint], findings: Sequence[Finding], sample: Table, tree: RecordTree | None
) -> dict[str, list[Finding]]:
    """For each check's id, the probes whose input it would have caught, in the order given."""
    distinct = list({check.id: check for check in checks}.values())[:MAX_CONSTRAINTS]
    catching = _catching_in_records(distinct, tree) if tree else _catching_in_table(distinct, sample)
    return grouped((check_id, finding) for finding in findings for check_id in catching(finding))


def _catching_in_records(checks: Sequence[Constraint], tree: RecordTree) -> Callable[[Finding], Collection[str]]:
    """A change to one field can break the checks on any that shares its outermost key."""
    keys = {c.id: {step for name in c.columns for step in tree.path_of(name).steps[:1]} for c in checks}
    validator = cache(lambda key: validator_of(check for check in checks if key in keys[check.id]))

    def catching(finding: Finding) -> Collection[str]:
        path = tree.path_of(finding.column)
        if not finding.column or finding.implied or not (judge := validator(path.steps[0])).columns:
            return ()
        changed = changed_records(finding, tree)
        others = len(tree.records) if finding.fault == "duplicate" else min(len(tree.records), _ROWS_REPLAYED)
        rows = sorted({*range(others), *changed})
        found = _broken(judge, table_of_records([changed.get(row, tree.records[row]) for row in rows], judge.columns))
        if found and len(rows) < len(tree.records):
            # A check on the batch as a whole may fail on a part of the sample.
            found -= _broken(judge, table_of_records([tree.records[row] for row in rows], judge.columns))
        if finding.fault == "drop":
            # Whether a lost column breaks the other checks that read it is settled later, when the suite is assembled.
            within = (c for c in checks if c.metric.kind == "presence" and tree.path_of(c.columns[0]).is_within(path))
            found &= {c.id for c in within} | {c.id for c in checks if c.has_views}
        return found

    return catching


def _catching_in_table(checks: Sequence[Constraint], sample: Table) -> Callable[[Finding], Collection[str]]:
    validator = cache(lambda column: validator_of(check for check in checks if column in check.columns))

    def catching(finding: Finding) -> Collection[str]:
        name = finding.column
        if finding.fault != "drop":
            batch = _replay(finding, sample) if validator(name).columns else None
            return _broken(validator(name), batch) if batch else ()
        found = {c.id for c in checks if c.metric.kind == "presence" and c.metric.reads == (name,)}
        # A view is never a missing column, so a check on one says itself whether the field may be absent.
        on_views = [c for c in checks if name in map(field_name, c.metric.reads) and name not in c.reads]
        if on_views and sample.frame.width > 1:
            found |= _broken(validator_of(on_views), sample.frame.drop(name))
        return found

    return catching


def _broken(validator: Validator, batch: object) -> set[str]:
    return {result.id for result in validator.validate(batch, rows_named=0)[0].violations}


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
