"""Say what a probe changed, and how the task suffered from it."""

import json

from prismadv.evidence.faults.shapes import KIND_NOUNS
from prismadv.evidence.probing.record_edits import changed_records
from prismadv.evidence.probing.report import Finding, KeyFinding, brief
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.profile.tree import at_items
from prismadv.evidence.task import Task
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence
from prismadv.predicates.paths import parse_path
from prismadv.suites.constraints.constraint import Constraint, Witness
from prismadv.suites.suite import CodeLine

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
_CHANGES = {"null": "missing", "duplicate": "repeated", "absent_key": "absent", "empty_list": "as an empty list"}
_CHANGES |= {fault: f"as {noun}" for fault, noun in KIND_NOUNS.items()}
_MAX_VALUE, _MAX_RECORD = 60, 2_000


def line_of(finding: Finding | KeyFinding, task: Task) -> list[CodeLine]:
    """Where the task suffered, if that is known."""
    file = finding.module or task.path
    code = task.sources.get(file)
    if code is not None and finding.line is not None and 0 < finding.line <= len(texts := code.split("\n")):
        return [CodeLine(file=file, line=finding.line, code=texts[finding.line - 1].strip())]
    return []


def witnessed(check: Constraint, finding: Finding, evidence: Evidence) -> Candidate:
    task, witness = evidence.task, witness_of(finding, evidence)
    file, lines = finding.module or task.path, line_of(finding, task)
    read = evidence.flow.reads.get(finding.column)
    lines += [read] if read is not None and (read.file, read.line) != (file, finding.line) else []
    outcome = _SIGNS.get(finding.sign or "", OUTCOMES[finding.effect])
    sentence = f"{check.label}, because {outcome} with {witness.change} ({witness.detail})."
    sentence += f" It only warns, because {brief(finding.doubt)}." * bool(finding.doubt)
    return Candidate(check.revised(witness=witness), sentence, tuple(lines))


def witness_of(finding: Finding, evidence: Evidence) -> Witness:
    value, change = finding.values[0] if finding.values else None, change_in_words(finding, evidence)
    changed = changed_records(finding, RecordTree(evidence.sample.records())) if finding.sign else {}
    record = "".join(json.dumps(r, ensure_ascii=False, separators=(",", ":"), default=str) for r in changed.values())
    facts = {"effect": finding.effect, "change": change, "value": value, "detail": brief(finding.detail)}
    return Witness.model_validate(facts | {"record": record * (len(record) <= _MAX_RECORD)})


def change_in_words(finding: Finding, evidence: Evidence) -> str:
    value = finding.values[0] if finding.values else None
    if finding.sign is not None and finding.rows:
        path = parse_path(finding.column)
        place = at_items(path, finding.items[0]) if path and finding.items else finding.column or "the record"
        return brief(f"{place} {_new_value(finding)} in record {finding.rows[0] + 1} of the sample")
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


def _new_value(finding: Finding) -> str:
    if finding.fault in ("shorter_list", "longer_list") and finding.values:
        return f"of length {finding.values[0]}"
    if finding.fault == "new_key":
        return "with a new key"
    if not finding.written:
        return "absent" if finding.fault == "absent_key" else "changed"
    return f"set to {finding.written[:_MAX_VALUE]}{'…' * (len(finding.written) > _MAX_VALUE)}"
