"""Which records of a rejected batch to hold back, so that the others pass as a batch of their own."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from prismadv.predicates.paths import parse_view
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import GREATEST, LEAST, SHARES
from prismadv.suites.verdict import Result, Verdict
from prismadv.tables import Table, table_of_records
from prismadv.tables.names import resolve_name
from prismadv.validation.engines.base import Failure, Reading
from prismadv.validation.judging import is_too_high

# For each extreme, the comparisons that hold of all values if they hold of it.
_EXTREMES = dict.fromkeys(LEAST, (">", ">=")) | dict.fromkeys(GREATEST, ("<", "<="))
_KEYS = frozenset({"uniqueness", "distinctness", "unique_value_ratio", "functional_dependency"})


class SplitVerdict(Verdict):
    """A rejection that the records at these positions, counted from 0, account for."""

    held: tuple[int, ...]


class Finding(NamedTuple):
    constraint: Constraint
    result: Result
    reading: Reading | Failure
    # The records that offend, if the result blocks.
    records: Sequence[int]


def split(
    verdict: Verdict, findings: Sequence[Finding], batch: Table, passes: Callable[[list[Constraint], Table], bool]
) -> Verdict:
    """`passes` measures the checks, if there are any, that the masks cannot settle for the remaining records."""
    blocking = [
        finding for finding in findings if finding.result.status == "violated" and finding.result.severity == "error"
    ]
    if not all(f.records and f.constraint.metric.kind in SHARES | _EXTREMES.keys() for f in blocking):
        return verdict
    held = {record for finding in blocking for record in finding.records}
    if not (rest := [record for record in range(batch.rows) if record not in held]):
        return verdict
    is_retyped = cache(lambda name: _is_retyped(name, batch, rest))
    unsettled = [
        finding.constraint
        for finding in findings
        if finding.constraint.severity == "error"
        and (not _is_settled(finding, len(rest)) or any(map(is_retyped, finding.constraint.reads)))
    ]
    if unsettled:
        remainder = batch.take(rest)
        if batch.format == "jsonl":
            remainder = table_of_records(remainder.records(), {name for check in unsettled for name in check.reads})
        if not passes(unsettled, remainder):
            return verdict
    return SplitVerdict(**dict(verdict), held=tuple(sorted(held)))


def _is_settled(finding: Finding, remaining: int) -> bool:
    """Whether the check is sure to let through what remains once the offenders of all blocking checks are out."""
    constraint, result, reading, records = finding
    kind, expectation = constraint.metric.kind, constraint.expectation
    if result.status == "not_applicable" or (kind == "presence" and result.status == "passed"):
        return True
    if isinstance(reading, Failure):
        return False
    if kind in SHARES and records:
        return expectation.admits(0 if is_too_high(constraint, reading) else 1)
    if kind in SHARES | _KEYS:
        return result.status == "passed" and (reading.value == 1 or (reading.value == 0 and kind in SHARES))
    if kind in _EXTREMES:
        [first, *others] = expectation.alternatives
        return not others and all(bound.operator in _EXTREMES[kind] for bound in first)
    return kind == "size" and constraint.where is None and expectation.admits(remaining)


def _is_retyped(written: str, batch: Table, rest: list[int]) -> bool:
    """A column's type, and in JSON its very presence, may be owed to the records that are held. A view's is not."""
    if parse_view(written) or (name := resolve_name(written, batch.frame.columns)) is None:
        return False
    values = batch.frame[name]
    is_mixed = name in batch.arrived_as or values.dtype == pl.List(pl.String)
    return is_mixed or (values.null_count() >= len(rest) and values.gather(rest).null_count() == len(rest))
