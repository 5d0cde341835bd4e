"""An impact for a terminal, a pull request and a CI server. What users wrote stays text in each."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

from prismadv.assessment.impact.result import VERDICTS, ConsumerImpact, Finding, Impact
from prismadv.suites.wording import printable

_MAX_FINDINGS = 10
_MAX_WITNESS = 600


def summary(impact: Impact) -> str:
    if not impact.consumers:
        return f"No consumer of {impact.source} is registered, so nothing was checked."
    counts = Counter(consumer.verdict for consumer in impact.consumers)
    words = {"breaks": "would break", "changes": "would change silently", "unknown": "unknown", "safe": "safe"}
    tally = ", ".join(f"{counts[verdict]} {words[verdict]}" for verdict in VERDICTS if counts[verdict])
    return f"{len(impact.consumers)} consumer{'s' * (len(impact.consumers) > 1)}: {tally}."


def as_text(impact: Impact) -> list[str]:
    lines = []
    for consumer in _gravest_first(impact):
        facts = [f"owned by {consumer.owner}"] * bool(consumer.owner)
        facts += [f"mode {consumer.mode}"] * (consumer.mode not in (None, "enforce"))
        lines.append(", ".join([f"{consumer.verdict.upper():<8} {consumer.task}", *facts]))
        lines += [f"  {line}" for line in _details(consumer)]
    return [*lines, printable(summary(impact))]


def as_markdown(impact: Impact) -> str:
    lines = [f"### Impact of {_code(impact.file)}", ""]
    if not impact.consumers:
        return "\n".join([*lines, f"No consumer of {_code(impact.source or '')} is registered.", ""])
    lines += [summary(impact), "", "| Consumer | Owner | Verdict | Fields |", "|---|---|---|---|"]
    for consumer in _gravest_first(impact):
        fields = [found.field for found in consumer.findings if found.field and found.effect == consumer.verdict]
        verdict = "**breaks**" if consumer.verdict == "breaks" else consumer.verdict
        cells = [_code(consumer.task), _code(consumer.owner or ""), verdict, ", ".join(map(_code, fields[:5]))]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    for consumer in _gravest_first(impact):
        if details := _details(consumer):
            fence = _fence("".join(details), 3)
            lines += ["", f"#### {_code(consumer.task)}: {consumer.verdict}", "", f"{fence}text", *details, fence]
    return "\n".join([*lines, ""])


def as_junit(impact: Impact, strict: bool) -> bytes:
    """A test for each consumer. One that is neither safe nor a failure is skipped, so that it does not look passed."""
    name = printable(f"impact.{impact.source}" if impact.source else "impact")
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=name, tests=str(len(impact.consumers)), errors="0")
    for consumer in impact.consumers:
        title = consumer.task + (f" ({consumer.owner})" if consumer.owner else "")
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(title))
        details = _details(consumer)
        if consumer.verdict != "safe":
            tag = "failure" if consumer.fails(strict) else "skipped"
            ElementTree.SubElement(case, tag, message=details[0]).text = "\n".join(details)
        elif details:
            ElementTree.SubElement(case, "system-out").text = "\n".join(details)
    suite.set("failures", str(len(suite.findall("testcase/failure"))))
    suite.set("skipped", str(len(suite.findall("testcase/skipped"))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _gravest_first(impact: Impact) -> list[ConsumerImpact]:
    return sorted(impact.consumers, key=lambda consumer: VERDICTS.index(consumer.verdict))


def _details(consumer: ConsumerImpact) -> list[str]:
    lines = [line for finding in consumer.findings[:_MAX_FINDINGS] for line in _describe(finding)]
    if (more := len(consumer.findings) - _MAX_FINDINGS) > 0:
        lines.append(f"and {more:,} more, which --json lists")
    return list(map(printable, lines))


def _describe(finding: Finding) -> list[str]:
    lines = [f"{finding.effect.replace('_', ' ')}: {finding.text}"]
    if finding.renamed_to:
        lines.append(f"  probably renamed to {finding.renamed_to}")
    if finding.record:
        lines.append(f"  first in record {finding.record:,}")
    if finding.witness is not None and finding.effect != "not_guaranteed":
        witness = json.dumps(finding.witness, ensure_ascii=False)
        lines.append(f"  witness: {witness[:_MAX_WITNESS]}{'…' * (len(witness) > _MAX_WITNESS)}")
    if finding.line:
        lines.append(f"  {finding.line.file}:{finding.line.line}: {finding.line.code.strip()}")
    return lines


def _code(text: str) -> str:
    """In a code span nothing is a link, a mention or a tag."""
    fence, pad = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{printable(text)}{pad}{fence}" if text else ""


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
