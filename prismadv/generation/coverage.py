"""What the analysis made of each field that the code names."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from prismadv.evidence.probing.kafka.sources import Sources
from prismadv.evidence.probing.report import ProbeReport
from prismadv.evidence.profile.tree import last_key
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence
from prismadv.predicates.paths import FieldPath, parse_path
from prismadv.suites.coverage import NOT_PROBED, OUT_OF_TIME
from prismadv.suites.suite import CodeLine, FieldCoverage

# Patterns rather than the syntax tree, since this is about code that the analysis did not get to.
_KEY_READ = re.compile(r"""(?:[\w)\]]\[|\.get\(|\.pop\()\s*(["'])([^"'\n]+)\1(?!\s*\]\s*=[^=])""")
_MAX_RECORD_LOSSES = 5


def coverage_of(evidence: Evidence, candidates: Sequence[Candidate]) -> tuple[FieldCoverage, ...]:
    flow = evidence.flow
    blocking = [candidate for candidate in candidates if candidate.constraint.severity == "error"]
    from_code = [candidate for candidate in candidates if candidate.constraint.origin == "code"]
    checked = {name for candidate in (*blocking, *from_code) for name in candidate.constraint.subjects}
    # That a key is there says nothing of what unknown code needs of its value.
    understood = {name for c in blocking if not c.only_presence for name in c.constraint.subjects}
    losses = {name: loss for loss in reversed(flow.losses) for name in loss.columns}
    entries = []
    for name, line in flow.reads.items():
        if name in losses and name not in understood:
            entries.append(FieldCoverage(field=name, status="lost", line=losses[name].line, reason=losses[name].reason))
        else:
            entries.append(FieldCoverage(field=name, status="checked" if name in checked else "read", line=line))
    whole = {loss.line: loss.reason for loss in flow.losses if "" in loss.columns}
    for line, reason in islice(whole.items(), _MAX_RECORD_LOSSES):
        entries.append(FieldCoverage(field="", status="lost", line=line, reason=reason))
    entries += _unreached(evidence) if whole or not flow.reads else ()
    report = evidence.probes
    if report is not None and report.through_kafka and evidence.task.has_version(report.code_version):
        return tuple(_with_probes(entries, report, understood, Sources(evidence.task)))
    if report is not None and report.failure and evidence.task.language and not entries:
        return (FieldCoverage(field="", status="lost", reason=NOT_PROBED),)
    return tuple(entries)


def _with_probes(
    entries: Sequence[FieldCoverage], report: ProbeReport, checked: set[str], sources: Sources
) -> Iterator[FieldCoverage]:
    """Probes through Kafka try every path, so only what their time did not reach is lost."""
    known = {entry.field: entry for entry in entries if entry.field or report.out_of_time}
    suffering = {finding.column for finding in report.findings if finding.blocks}
    checked = checked | {re.sub(r"\[-?\d+\]", "[*]", name) for name in checked} & suffering
    for name in dict.fromkeys([*known, *report.influence, *report.out_of_time]):
        entry = known.get(name)
        line = entry.line if entry else sources.first_mention(last_key(parse_path(name) or FieldPath()))
        if (name and name in checked) or (entry and entry.status == "checked"):
            yield FieldCoverage(field=name, status="checked", line=line)
        elif name in report.out_of_time:
            yield FieldCoverage(field=name, status="lost", line=line, reason=OUT_OF_TIME)
        elif entry and name not in report.influence:
            yield entry
        else:
            yield FieldCoverage(field=name, status="read", line=line)


def _unreached(evidence: Evidence) -> Iterator[FieldCoverage]:
    """The sample's keys that the code reads from something, on lines to which the record was not followed."""
    reached = {name.rpartition(".")[2] for name in evidence.flow.reads}
    waiting = {name.rpartition(".")[2]: name for name in reversed(evidence.sample.frame.columns)}
    task = evidence.task
    for file, code in task.sources.items():
        for number, text in enumerate(code.split("\n") if file.endswith(".py") else (), 1):
            for _, key in _KEY_READ.findall(text):
                if key not in reached and (name := waiting.pop(key, None)) is not None:
                    line = CodeLine(file=file, line=number, code=text.strip()[:300])
                    yield FieldCoverage(field=name, status="lost", line=line, reason="the record was not followed here")
