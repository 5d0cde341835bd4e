"""Weigh candidates against what the probes saw. Only the report is read, and it may come from anyone."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from prismadv.evidence.faults.shapes import OTHER_KINDS
from prismadv.evidence.probing.findings import changed_records
from prismadv.evidence.probing.kafka.sources import Sources
from prismadv.evidence.probing.report import Finding, KeyFinding, ProbeReport, brief
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.profile.tree import at_items, last_key
from prismadv.evidence.task import Task
from prismadv.generation.assemble_suite import holding_on
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence, Proposal
from prismadv.generation.from_probes.column_checks import checks_against
from prismadv.generation.from_probes.consumer_checks import consumer_checks
from prismadv.generation.from_probes.record_checks import RecordChecks
from prismadv.generation.from_probes.replay import Violations, violations_in_records, violations_in_table
from prismadv.generation.write_constraints import split_rows
from prismadv.predicates.paths import field_name, parse_path
from prismadv.suites.constraints.constraint import Constraint, Witness
from prismadv.suites.suite import CodeLine

_GRAVITY = ("crash", "damage", "warning", "none")
_PER_ROW = ("presence", "completeness", "type", "compliance", "uniqueness")
OUTCOMES = {
    "crash": "the task crashed",
    "damage": "the task's output was damaged",
    "warning": "the task may have suffered",
}
_SIGNS = {
    "exit": "the consumer exited",
    "stall": "the consumer stalled",
    "error": "the consumer logged an error",
    "dead_letter": "the consumer wrote a dead letter",
    "missing": "the consumer lost the record",
    "dropped": "the consumer dropped the record",
    "ignored": "the consumer passed the record by, perhaps on purpose,",
}
_CHANGES = {
    "null": "missing",
    "duplicate": "repeated",
    "absent_key": "absent",
    "as_text": "as text",
    "as_number": "as a number",
    "as_boolean": "as a boolean",
    "as_list": "as a list",
    "as_object": "as an object",
    "empty_list": "as an empty list",
}
_HANDLED = {
    "ignored": "its output did not change",
    "dropped": "its output was as if those rows were left out",
    "filled": "it filled the value in",
    "clipped": "it clipped the value",
}
_MAX_NAMED = 8
_MAX_VALUE, _MAX_RECORD = 60, 2_000


def weigh(candidates: Sequence[Candidate], evidence: Evidence) -> Proposal:
    """All candidates, with witnesses added and the refuted ones demoted, and new ones for what broke the task."""
    report = evidence.probes
    if report is None:
        return Proposal(candidates)
    if not evidence.task.has_version(report.code_version):
        return Proposal(candidates, ["The probes were run on another version of the code, and are ignored."])
    if report.failure is not None:
        return Proposal(candidates, [f"No probes were run: {brief(report.failure).rstrip('.')}."])
    tree = RecordTree(evidence.sample.records()) if report.on_records else None
    known = tree.paths if tree else [name for name, column in evidence.profile.items() if column.is_column]
    relevant = (finding for finding in report.findings if _is_about(finding, known) and _has_kind(finding, tree))
    distinct = {(f.column, f.fault, f.among, f.when, f.pattern): f for f in relevant}
    findings = sorted(distinct.values(), key=lambda finding: _GRAVITY.index(finding.effect))
    checks = [candidate.constraint for candidate in candidates]
    violated: Violations = {}
    # Row numbers mean nothing on another sample.
    if report.sample_rows == evidence.sample.rows and tree:
        violated = violations_in_records(checks, [f for f in findings if f.column and not f.implied], tree)
    elif report.sample_rows == evidence.sample.rows:
        violated = violations_in_table(checks, findings, evidence.sample)
    weighed = []
    for candidate in candidates:
        constraint = candidate.constraint
        against = [finding for finding in violated.get(constraint.id, []) if _speaks_to(finding, constraint)]
        if tree:
            # That the task needs an object says nothing of what it needs of a field in it.
            own = {str(tree.path_of(field_name(name))) for name in constraint.metric.reads}
            against = [finding for finding in against if finding.column in own] or against
            # A value of another kind breaks most checks, so it is the least telling witness.
            against.sort(key=lambda finding: (_GRAVITY.index(finding.effect), _is_mistyped(finding)))
        if constraint.severity == "error" and _is_cleared(constraint, against, report):
            constraint = constraint.revised(severity="warning")
            candidate = replace(candidate, assumption=_clearance(constraint, against, evidence))
        elif against and against[0].effect != "none":
            constraint = constraint.revised(witness=constraint.witness or _witness(against[0], evidence))
        elif constraint.severity == "error" and _is_refuted(candidate, against, evidence, report, tree):
            constraint = constraint.revised(severity="warning")
            sentence = f"{candidate.assumption} It only warns, because probes did not bear that out."
            candidate = replace(candidate, assumption=sentence)
        weighed.append(replace(candidate, constraint=constraint))
    # The code says more exactly what it needs, and of which rows. Text breaks many checks, but calls for one of type.
    explained = {
        finding
        for candidate in weighed
        if candidate.constraint.origin == "code" and _is_demand(candidate.constraint)
        for finding in violated.get(candidate.constraint.id, [])
        if not report.through_kafka or finding.fault in ("null", "absent_key")  # Its others stand for wider classes.
        if finding.fault != "text" or candidate.constraint.metric.kind == "type" or candidate.constraint.has_views
    }
    unexplained = [finding for finding in findings if finding.effect != "none" and finding not in explained]
    if tree is None:
        added = list(_propose(unexplained, evidence))
    elif report.through_kafka:
        added = list(_propose_for_consumer(unexplained, tree, evidence))
    else:
        added = list(_propose_views(unexplained, RecordChecks(tree, findings, unexplained), evidence))
    # A suspicion that probes confirmed is a demand now, and its support must not soften that.
    demands = {c.constraint.id: c for c in added if _is_demand(c.constraint)}
    weighed = [demands.get(c.constraint.id, c) if c.constraint.support else c for c in weighed]
    return Proposal([*weighed, *(c for c in added if c not in weighed)], list(_notes(report, known)))


def _is_about(finding: Finding, known: Collection[str]) -> bool:
    is_about_the_record = (finding.column, finding.fault) == ("", "new_key") and finding.sign is not None
    names = [finding.column] * (not is_about_the_record) + ([finding.when.field] if finding.when else [])
    names += [finding.joint.left, finding.joint.right] if finding.joint else []
    return all(name in known for name in names)


def _is_demand(constraint: Constraint) -> bool:
    return constraint.severity == "error" and constraint.support is None


def _is_suspicion(constraint: Constraint) -> bool:
    return constraint.support is not None or constraint.origin in ("profile", "comment")


def _is_cleared(constraint: Constraint, against: Sequence[Finding], report: ProbeReport) -> bool:
    """The task dealt with every change that breaks the check, and none is still to be tried."""
    is_finished = {*report.untried, *report.out_of_time}.isdisjoint(constraint.columns)
    by_row = [finding for finding in against if finding.rows]
    return _is_suspicion(constraint) and is_finished and bool(by_row) and all(finding.handled for finding in by_row)


def _clearance(constraint: Constraint, against: Sequence[Finding], evidence: Evidence) -> str:
    finding, how = next((finding, _HANDLED[finding.handled]) for finding in against if finding.handled)
    change = _change(finding, evidence)
    return f"{constraint.label} was suspected, but only warns: a probe ran the task with {change}, and {how}."


def _has_kind(finding: Finding, tree: RecordTree | None) -> bool:
    """Whether the sample has the field that tells the finding's kind of record, if it names one."""
    if finding.among is None:
        return True
    path = tree.paths.get(finding.among.field) if tree else None
    return path is not None and not path.scope.steps


def _is_mistyped(finding: Finding) -> bool:
    return finding.fault == "text" or finding.fault in OTHER_KINDS


def _speaks_to(finding: Finding, constraint: Constraint) -> bool:
    """Text among numbers breaks a range too, and says nothing of where it should end."""
    return not _is_mistyped(finding) or constraint.metric.kind == "type" or constraint.origin == "code"


def _propose(findings: Sequence[Finding], evidence: Evidence) -> Iterator[Candidate]:
    options = [
        [_candidate(check, finding, evidence) for check in checks_against(finding, evidence.profile[finding.column])]
        for finding in findings
    ]
    holding = {c.constraint.id for c in holding_on(evidence.sample, (c for group in options for c in group))}
    for group in options:
        yield from [candidate for candidate in group if candidate.constraint.id in holding][:1]


def _propose_views(findings: Sequence[Finding], checks: RecordChecks, evidence: Evidence) -> Iterator[Candidate]:
    """Kinds of record that need the same of each record share one check."""
    options = {
        finding: [(check, Candidate(checks.limited(check, [finding]), "", ())) for check in checks.against(finding)]
        for finding in findings
    }
    holding = {c.constraint.id for c in holding_on(evidence.sample, (c for own in options.values() for _, c in own))}
    shared: dict[tuple[str, str, object], tuple[Constraint, list[Finding]]] = {}
    for finding, own in options.items():
        for check in [check for check, limited in own if limited.constraint.id in holding][:1]:
            apart = None if check.metric.kind == "compliance" else finding.among
            shared.setdefault((check.id, check.severity, apart), (check, []))[1].append(finding)
    for check, causes in shared.values():
        yield _candidate(checks.limited(check, causes), causes[0], evidence)


def _propose_for_consumer(findings: Sequence[Finding], tree: RecordTree, evidence: Evidence) -> Iterator[Candidate]:
    """With no stack trace to go by, the line that first names the field is cited."""
    sources = Sources.of(evidence.task)
    for check, finding in consumer_checks(findings, tree):
        candidate = _candidate(check, finding, evidence)
        mention = sources.first_mention(last_key(tree.path_of(finding.column)))
        yield candidate if candidate.lines or mention is None else replace(candidate, lines=(mention,))


def line_of(finding: Finding | KeyFinding, task: Task) -> list[CodeLine]:
    """Where the task suffered, if that is known."""
    file = finding.module or task.path
    code = ({module.file: module.code for module in task.modules} | {task.path: task.code}).get(file)
    if code is not None and finding.line is not None and 0 < finding.line <= len(texts := code.split("\n")):
        return [CodeLine(file=file, line=finding.line, code=texts[finding.line - 1].strip())]
    return []


def _candidate(check: Constraint, finding: Finding, evidence: Evidence) -> Candidate:
    task, witness = evidence.task, _witness(finding, evidence)
    file, lines = finding.module or task.path, line_of(finding, task)
    read = evidence.flow.reads.get(finding.column)
    lines += [read] if read is not None and (read.file, read.line) != (file, finding.line) else []
    outcome = _SIGNS.get(finding.sign or "", OUTCOMES[finding.effect])
    sentence = f"{check.label}, because {outcome} with {witness.change} ({witness.detail})."
    sentence += f" It only warns, because {brief(finding.doubt)}." * bool(finding.doubt)
    return Candidate(check.revised(witness=witness), sentence, tuple(lines))


def _witness(finding: Finding, evidence: Evidence) -> Witness:
    value, change = finding.values[0] if finding.values else None, _change(finding, evidence)
    changed = changed_records(finding, RecordTree(evidence.sample.records())) if finding.sign else {}
    record = "".join(json.dumps(r, ensure_ascii=False, separators=(",", ":"), default=str) for r in changed.values())
    facts = {"effect": finding.effect, "change": change, "value": value, "detail": brief(finding.detail)}
    return Witness.model_validate(facts | {"record": record * (len(record) <= _MAX_RECORD)})


def _change(finding: Finding, evidence: Evidence) -> str:
    value = finding.values[0] if finding.values else None
    if finding.sign is not None and finding.rows:
        return brief(f"{_place(finding)} {_new_value(finding)} in record {finding.rows[0] + 1} of the sample")
    is_record = evidence.probes is not None and evidence.probes.on_records
    noun = "record" if is_record else "row"
    rows = {0: f"every {noun}", 1: f"one {noun}"}.get(len(finding.rows), f"{len(finding.rows)} {noun}s")
    what = _CHANGES.get(finding.fault, f"set to {value!r}")
    if finding.fault == "shorter_list":
        what = f"cut to {value} item{'s' * (value != 1)}"
    elif finding.fault == "null" and is_record:
        what = "null"
    change = f"{finding.column} {what} in {rows}"
    if finding.fault == "drop":
        change = f"{finding.column} absent in {rows}" if is_record else f"no column {finding.column}"
    elif finding.among is not None and finding.among.value is not None:
        verb = "was" if finding.among.field == finding.column else "is"
        change += f" whose {finding.among.field} {verb} {finding.among.value!r}"
    if finding.when is not None:
        change += f" with {finding.when.field} {finding.when.values[0]!r}"
    return brief(change)


def _place(finding: Finding) -> str:
    path = parse_path(finding.column)
    return str(at_items(path, finding.items[0])) if path and finding.items else finding.column or "the record"


def _new_value(finding: Finding) -> str:
    if finding.fault in ("shorter_list", "longer_list") and finding.values:
        return f"of length {finding.values[0]}"
    if finding.fault == "new_key":
        return "with a new key"
    if not finding.written:
        return "absent" if finding.fault == "absent_key" else "changed"
    return f"set to {finding.written[:_MAX_VALUE]}{'…' * (len(finding.written) > _MAX_VALUE)}"


def _is_refuted(
    candidate: Candidate, against: Sequence[Finding], evidence: Evidence, report: ProbeReport, tree: RecordTree | None
) -> bool:
    """To finish is not to be unharmed: a wrong result mostly looks like any other."""
    constraint = candidate.constraint
    if constraint.origin in ("profile", "comment", "model"):
        names = [str(tree.path_of(name)) if tree else name for name in constraint.columns]
        is_idle = all(report.influence.get(name) == "none" for name in names)
        return is_idle and bool(constraint.columns) and (constraint.metric.kind != "presence" or bool(against))
    if constraint.origin != "code" or constraint.metric.kind not in _PER_ROW or constraint.expect != "== 1":
        return False
    # So only a crash that was foretold can be refuted, and only if the changed rows came by that line.
    needs = [
        need
        for need in evidence.flow.needs
        if (need.line,) == candidate.lines[:1]
        and set(map(field_name, need.failure.columns | need.when.columns)) & set(constraint.columns)
    ]
    return (
        bool(needs)
        and all(need.harm == "crash" and not split_rows(need.when)[1] for need in needs)
        and needs[0].line.line in (report.reached_in | {evidence.task.path: report.reached}).get(needs[0].line.file, ())
        and any(finding.noticed or finding.fault == "drop" for finding in against)
    )


def _notes(report: ProbeReport, names: Collection[str]) -> Iterator[str]:
    yield from map(brief, report.remarks)
    if late := [name for name in names if name in report.out_of_time]:
        yield f"The time budget cut the probes short for {_some(late)}, so another run may give another suite."
    if untried := [name for name in names if name in report.untried and name not in late]:
        yield f"Some probes were not reached for {_some(untried)}."


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MAX_NAMED]) + f" and {len(names) - _MAX_NAMED} more" * (len(names) > _MAX_NAMED)
