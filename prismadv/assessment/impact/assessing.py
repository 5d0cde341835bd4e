"""From a proposal and the consumers to a verdict for each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from prismadv.assessment import Consumer
from prismadv.assessment.impact.allowed_values import Schema
from prismadv.assessment.impact.compare_records import Comparison
from prismadv.assessment.impact.compare_schemas import SchemaComparison
from prismadv.assessment.impact.result import EFFECTS, VERDICTS, ConsumerImpact, Finding, Impact
from prismadv.assessment.impact.suite_fields import Reader, path_of
from prismadv.assessment.impact.usual_values import Records, read_records, remembered
from prismadv.errors import InputError
from prismadv.evidence.schemas import load_shape
from prismadv.evidence.schemas.files import schema_language
from prismadv.predicates.paths import FieldPath
from prismadv.suites.constraints.metrics import Membership
from prismadv.suites.suite import InputOptions, Suite


def assess(
    file: str,
    consumers: Sequence[Consumer],
    *,
    source: str | None = None,
    sample: str | None = None,
    previous: str | None = None,
    entry: str | None = None,
    options: Callable[[InputOptions], InputOptions] = lambda own: own,
) -> Impact:
    """`options` turns a suite's own way to read delimited text into the one to use."""
    suites = [consumer.on_the_source for consumer in consumers]
    known = {name for suite in suites if suite for name in remembered(suite)[0]}
    read = cache(read_records)

    def records(path: str, own: InputOptions) -> Records:
        plain = read(path, options(InputOptions(separator=own.separator, encoding=own.encoding)))
        return read(path, options(own)) if plain.table.format == "csv" else plain

    def find(reader: Reader) -> Iterable[Finding]:
        today = records(sample, reader.suite.input) if sample else None
        if schema:
            return SchemaComparison(reader, schema, before, today).findings()
        return Comparison(reader, records(file, reader.suite.input), today).findings()

    schema = _read_schema(file, entry) if schema_language(Path(file)) else None
    before = _read_schema(previous, entry) if schema and previous else None
    judged = tuple(_judge(consumer, known, find) for consumer in consumers)
    if not schema and not any(suites):
        # A file that cannot be read is an error even where nobody would read it.
        records(file, InputOptions())
    if not schema and (previous or entry):
        raise InputError(f"--previous and --entry go with a schema, and {file} holds records; give --sample instead")
    return Impact(file=file, proposal="schema" if schema else "records", source=source, consumers=judged)


def _read_schema(file: str, entry: str | None) -> Schema:
    return Schema(load_shape(file, entry), schema_language(Path(file)))


def _judge(consumer: Consumer, known: set[str], find: Callable[[Reader], Iterable[Finding]]) -> ConsumerImpact:
    if consumer.suite is None:
        findings = [Finding(effect="unknown", text="it has no suite yet, or one that this version cannot read")]
    else:
        reader = Reader(_without_other_tables(consumer.suite), known)
        findings = [Finding(effect="unknown", text=reader.doubt)] if reader.doubt else []
        findings += (_graded(finding, reader) for finding in find(reader))
        findings += [Finding(effect="note", text=consumer.left_out)] if consumer.left_out else []
    findings = list(_without_echoes(findings))
    effects = {finding.effect for finding in findings}
    return ConsumerImpact(
        task=consumer.task,
        owner=consumer.owner,
        verdict=next((verdict for verdict in VERDICTS if verdict in effects), "safe"),
        mode=consumer.mode,
        suite_version=consumer.suite.version if consumer.suite else None,
        findings=tuple(findings),
    )


def _without_other_tables(suite: Suite) -> Suite:
    """They are not at hand, so keys cannot be looked up in them either."""
    own, tables = suite.of_table(), {table.name for table in suite.tables}
    alone = (c for c in own.constraints if not (isinstance(c.metric, Membership) and c.metric.reference in tables))
    return own.revised(constraints=tuple(alone)) if tables else own


def _graded(finding: Finding, reader: Reader) -> Finding:
    """Where the analysis lost a field, a change to it may as well be a break, or nothing."""
    if finding.effect != "changes" or finding.field is None or reader.coverage is None:
        return finding
    path, is_named = path_of(finding.field), finding.field in reader.fields
    for entry in (*reader.coverage.lost, *reader.coverage.record_lost):
        if entry.field == finding.field or (not is_named and path.is_within(path_of(entry.field))):
            text = f"{finding.text}, and it was not followed beyond this line ({entry.reason})"
            return finding.model_copy(update={"effect": "unknown", "text": text, "line": entry.line})
    return finding


def _without_echoes(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The gravest first. One change violates many checks, so a field and all within it are named once."""
    said: list[FieldPath] = []
    for finding in sorted(findings, key=_rank):
        path, is_minor = path_of(finding.field or ""), finding.effect in ("not_guaranteed", "note")
        if not (path in said if is_minor else any(map(path.is_within, said))):
            said += [path] if finding.field and not is_minor else []
            yield finding


def _rank(finding: Finding) -> tuple[int, int, bool]:
    # A comparison of values says more plainly what a violated warning says too.
    return EFFECTS.index(finding.effect), len(path_of(finding.field or "").steps), finding.check is not None
