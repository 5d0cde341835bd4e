"""Weigh candidates against what the probes saw. Only the report is read, and it may come from anyone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from prismadv.constraints.constraint import Constraint, Witness
from prismadv.generation.assembly import holding_on
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence, Proposal
from prismadv.generation.lowering import split_rows
from prismadv.generation.probe_checks import checks_against
from prismadv.probing.report import Finding, ProbeReport, brief
from prismadv.suite import MAX_CONSTRAINTS, CodeLine, Suite
from prismadv.tables import Table
from prismadv.validator import Validator

_GRAVITY = ("crash", "damage", "warning", "none")
_PER_ROW = ("presence", "completeness", "type", "compliance", "uniqueness")
_OUTCOMES = {
    "crash": "the task crashed",
    "damage": "the task's output was damaged",
    "warning": "the task may have suffered",
}
_MAX_NAMED = 8


def weigh(candidates: Sequence[Candidate], evidence: Evidence) -> Proposal:
    """All candidates, with witnesses added and the refuted ones demoted, and new ones for what broke the task."""
    report = evidence.probes
    if report is None:
        return Proposal(candidates)
    if report.code_version != evidence.task.code_version:
        return Proposal(candidates, ["The probes were run on another version of the code, and are ignored."])
    if report.failure is not None:
        return Proposal(candidates, [f"No probes were run: {brief(report.failure).rstrip('.')}."])
    distinct = {(f.column, f.fault): f for f in report.findings if f.column in evidence.profile}
    findings = sorted(distinct.values(), key=lambda finding: _GRAVITY.index(finding.effect))
    # Row numbers mean nothing on another sample.
    violated = _violations(candidates, findings, evidence.sample) if report.sample_rows == evidence.sample.rows else {}
    weighed = []
    for candidate in candidates:
        constraint = candidate.constraint
        against = [finding for finding in violated.get(constraint.id, []) if _speaks_to(finding, constraint)]
        if against and against[0].effect != "none":
            constraint = constraint.revised(witness=constraint.witness or _witness(against[0]))
        elif constraint.severity == "error" and _is_refuted(candidate, against, evidence, report):
            constraint = constraint.revised(severity="warning")
        weighed.append(replace(candidate, constraint=constraint))
    # The code says more exactly what it needs, and of which rows. Text breaks many checks, but calls for one of type.
    explained = {
        finding
        for candidate in candidates
        if candidate.constraint.origin == "code" and candidate.constraint.severity == "error"
        for finding in violated.get(candidate.constraint.id, [])
        if finding.fault != "text" or candidate.constraint.metric.kind == "type"
    }
    unexplained = [finding for finding in findings if finding.effect != "none" and finding not in explained]
    return Proposal([*weighed, *_propose(unexplained, evidence)], list(_notes(report, evidence)))


def _speaks_to(finding: Finding, constraint: Constraint) -> bool:
    """Text among numbers breaks a range too, and says nothing of where it should end."""
    return finding.fault != "text" or constraint.metric.kind == "type" or constraint.origin == "code"


def _propose(findings: Sequence[Finding], evidence: Evidence) -> Iterator[Candidate]:
    options = [
        [_candidate(check, finding, evidence) for check in checks_against(finding, evidence.profile[finding.column])]
        for finding in findings
    ]
    holding = {c.constraint.id for c in holding_on(evidence.sample, (c for group in options for c in group))}
    for group in options:
        yield from [candidate for candidate in group if candidate.constraint.id in holding][:1]


def _candidate(check: Constraint, finding: Finding, evidence: Evidence) -> Candidate:
    witness, code = _witness(finding), evidence.task.code.split("\n")
    lines = []
    if finding.line is not None and 0 < finding.line <= len(code):
        lines.append(CodeLine(file=evidence.task.file, line=finding.line, code=code[finding.line - 1].strip()))
    read = evidence.flow.reads.get(finding.column)
    lines += [read] if read is not None and read.line != finding.line else []
    sentence = f"{check.label}, because {_OUTCOMES[finding.effect]} with {witness.change} ({witness.detail})."
    return Candidate(check.revised(witness=witness), sentence, tuple(lines))


def _witness(finding: Finding) -> Witness:
    value = finding.values[0] if finding.values else None
    rows = {0: "every row", 1: "one row"}.get(len(finding.rows), f"{len(finding.rows)} rows")
    what = {"null": "missing", "duplicate": "repeated"}.get(finding.fault, f"set to {value!r}")
    change = f"no column {finding.column}" if finding.fault == "drop" else f"{finding.column} {what} in {rows}"
    return Witness.model_validate(
        {"effect": finding.effect, "change": brief(change), "value": value, "detail": brief(finding.detail)}
    )


def _is_refuted(candidate: Candidate, against: Sequence[Finding], evidence: Evidence, report: ProbeReport) -> bool:
    """To finish is not to be unharmed: a wrong result mostly looks like any other."""
    constraint = candidate.constraint
    if constraint.origin in ("profile", "model"):
        is_idle = all(report.influence.get(name) == "none" for name in constraint.columns)
        return is_idle and bool(constraint.columns) and (constraint.metric.kind != "presence" or bool(against))
    if constraint.origin != "code" or constraint.metric.kind not in _PER_ROW or constraint.expect != "== 1":
        return False
    # So only a crash that was foretold can be refuted, and only if the changed rows came by that line.
    needs = [
        need
        for need in evidence.flow.needs
        if (need.line,) == candidate.lines[:1] and (need.failure.columns | need.when.columns) & set(constraint.columns)
    ]
    return (
        bool(needs)
        and all(need.harm == "crash" and not split_rows(need.when)[1] for need in needs)
        and needs[0].line.file == evidence.task.file
        and needs[0].line.line in report.reached
        and any(finding.noticed or finding.fault == "drop" for finding in against)
    )


def _violations(
    candidates: Sequence[Candidate], findings: Sequence[Finding], sample: Table
) -> dict[str, list[Finding]]:
    """For each constraint, the probes whose input it would have caught, in the order given."""
    constraints = list({c.constraint.id: c.constraint for c in candidates}.values())[:MAX_CONSTRAINTS]
    validators: dict[str, Validator | None] = {}
    violated: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.column not in validators:
            own = tuple(constraint for constraint in constraints if finding.column in constraint.columns)
            validators[finding.column] = Validator([Suite(task="probe", constraints=own)]) if own else None
        caught = []
        if finding.fault == "drop":
            caught = [c.id for c in constraints if c.metric.kind == "presence" and c.metric.reads == (finding.column,)]
        elif (validator := validators[finding.column]) and (batch := _replay(finding, sample)):
            caught = [result.id for result in validator.validate(batch)[0].violations]
        for constraint_id in caught:
            violated.setdefault(constraint_id, []).append(finding)
    return violated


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


def _notes(report: ProbeReport, evidence: Evidence) -> Iterator[str]:
    if untried := [name for name in evidence.profile if name in report.untried]:
        more = f" and {len(untried) - _MAX_NAMED} more" if len(untried) > _MAX_NAMED else ""
        yield f"Some probes were not reached for {', '.join(untried[:_MAX_NAMED])}{more}."
