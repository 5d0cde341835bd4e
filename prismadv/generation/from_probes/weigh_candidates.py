"""Weigh candidates against what the probes saw. Only the report is read, and it may come from anyone."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from prismadv.evidence.faults.shapes import OTHER_KINDS
from prismadv.evidence.probing.kafka.sources import Sources
from prismadv.evidence.probing.report import Finding, ProbeReport, brief
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.profile.tree import last_key
from prismadv.generation.candidates import Candidate
from prismadv.generation.check_on_sample import holding_on
from prismadv.generation.evidence import Evidence, Proposal
from prismadv.generation.from_probes.column_checks import checks_against
from prismadv.generation.from_probes.consumer_checks import consumer_checks
from prismadv.generation.from_probes.record_checks import RecordChecks
from prismadv.generation.from_probes.replay import violations
from prismadv.generation.from_probes.witnesses import change_in_words, witness_of, witnessed
from prismadv.generation.write_constraints import split_rows
from prismadv.predicates.paths import field_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.wording import first_few

_GRAVITY = ("crash", "damage", "warning", "none")
_PER_ROW = ("presence", "completeness", "type", "compliance", "uniqueness")
_HANDLED = {
    "ignored": "its output did not change",
    "dropped": "its output was as if those rows were left out",
    "filled": "it filled the value in",
    "clipped": "it clipped the value",
}
_MAX_NAMED = 8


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
    # Row numbers mean nothing on another sample.
    violated = violations(checks, findings, evidence.sample, tree) if report.sample_rows == evidence.sample.rows else {}
    weighed = []
    for candidate in candidates:
        constraint = candidate.constraint
        # Text among numbers breaks a range too, and says nothing of where it should end.
        is_about_kinds = constraint.metric.kind == "type" or constraint.origin == "code"
        against = [f for f in violated.get(constraint.id, []) if is_about_kinds or not _is_mistyped(f)]
        if tree:
            # That the task needs an object says nothing of what it needs of a field in it.
            own = {str(tree.path_of(field_name(name))) for name in constraint.metric.reads}
            against = [finding for finding in against if finding.column in own] or against
            # A value of another kind breaks most checks, so it is the least telling witness.
            against.sort(key=lambda finding: (_GRAVITY.index(finding.effect), _is_mistyped(finding)))
        if constraint.severity == "error" and _is_cleared(constraint, against, report):
            candidate = candidate.revised(_clearance(constraint, against, evidence), severity="warning")
        elif against and against[0].effect != "none":
            candidate = candidate.revised(witness=constraint.witness or witness_of(against[0], evidence))
        elif constraint.severity == "error" and _is_refuted(candidate, against, evidence, report, tree):
            sentence = f"{candidate.assumption} It only warns, because probes did not bear that out."
            candidate = candidate.revised(sentence, severity="warning")
        weighed.append(candidate)
    # The code says more exactly what it needs, and of which rows. Text breaks many checks, but calls for one of type.
    explained = {
        finding
        for candidate in weighed
        if candidate.constraint.origin == "code" and candidate.constraint.is_demand
        for finding in violated.get(candidate.constraint.id, [])
        if not report.through_kafka or finding.fault in ("null", "absent_key")  # Its others stand for wider classes.
        if finding.fault != "text" or candidate.constraint.metric.kind == "type" or candidate.constraint.has_views
    }
    unexplained = [finding for finding in findings if finding.effect != "none" and finding not in explained]
    if tree and report.through_kafka:
        added = list(_propose_for_consumer(unexplained, tree, evidence))
    else:
        added = list(_propose(unexplained, RecordChecks(tree, findings, unexplained) if tree else None, evidence))
    # A suspicion that probes confirmed is a demand now, and its support must not soften that.
    demands = {c.constraint.id: c for c in added if c.constraint.is_demand}
    weighed = [demands.get(c.constraint.id, c) if c.constraint.support else c for c in weighed]
    return Proposal([*weighed, *(c for c in added if c not in weighed)], list(_notes(report, known)))


def _is_about(finding: Finding, known: Collection[str]) -> bool:
    is_about_the_record = (finding.column, finding.fault) == ("", "new_key") and finding.sign is not None
    names = [finding.column] * (not is_about_the_record) + ([finding.when.field] if finding.when else [])
    names += [finding.joint.left, finding.joint.right] if finding.joint else []
    return all(name in known for name in names)


def _is_cleared(constraint: Constraint, against: Sequence[Finding], report: ProbeReport) -> bool:
    """The task dealt with every change that breaks the check, and none is still to be tried."""
    is_finished = {*report.untried, *report.out_of_time}.isdisjoint(constraint.columns)
    by_row = [finding for finding in against if finding.rows]
    is_suspicion = constraint.support is not None or constraint.origin in ("profile", "comment")
    return is_suspicion and is_finished and bool(by_row) and all(finding.handled for finding in by_row)


def _clearance(constraint: Constraint, against: Sequence[Finding], evidence: Evidence) -> str:
    finding, how = next((finding, _HANDLED[finding.handled]) for finding in against if finding.handled)
    change = change_in_words(finding, evidence)
    return f"{constraint.label} was suspected, but only warns: a probe ran the task with {change}, and {how}."


def _has_kind(finding: Finding, tree: RecordTree | None) -> bool:
    """Whether the sample has the field that tells the finding's kind of record, if it names one."""
    if finding.among is None:
        return True
    path = tree.paths.get(finding.among.field) if tree else None
    return path is not None and not path.scope.steps


def _is_mistyped(finding: Finding) -> bool:
    return finding.fault == "text" or finding.fault in OTHER_KINDS


def _propose(findings: Sequence[Finding], records: RecordChecks | None, evidence: Evidence) -> Iterator[Candidate]:
    """The best check for each that the sample meets. Kinds of record that need the same of each record share one."""

    def limited(check: Constraint, causes: Sequence[Finding]) -> Constraint:
        return records.limited(check, causes) if records else check

    against = records.against if records else lambda f: checks_against(f, evidence.profile[f.column])
    options = {f: [(check, Candidate(limited(check, [f]), "", ())) for check in against(f)] for f in findings}
    holding = {c.constraint.id for c in holding_on(evidence.sample, (c for own in options.values() for _, c in own))}
    shared: dict[tuple[str, str, object], tuple[Constraint, list[Finding]]] = {}
    for finding, own in options.items():
        for check in [check for check, alone in own if alone.constraint.id in holding][:1]:
            apart = None if check.metric.kind == "compliance" else finding.among
            shared.setdefault((check.id, check.severity, apart), (check, []))[1].append(finding)
    for check, causes in shared.values():
        yield witnessed(limited(check, causes), causes[0], evidence)


def _propose_for_consumer(findings: Sequence[Finding], tree: RecordTree, evidence: Evidence) -> Iterator[Candidate]:
    """With no stack trace to go by, the line that first names the field is cited."""
    sources = Sources(evidence.task)
    for check, finding in consumer_checks(findings, tree):
        candidate = witnessed(check, finding, evidence)
        mention = sources.first_mention(last_key(tree.path_of(finding.column)))
        yield candidate if candidate.lines or mention is None else replace(candidate, lines=(mention,))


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
        named = first_few(late, _MAX_NAMED)
        yield f"The time budget cut the probes short for {named}, so another run may give another suite."
    if untried := [name for name in names if name in report.untried and name not in late]:
        yield f"Some probes were not reached for {first_few(untried, _MAX_NAMED)}."
