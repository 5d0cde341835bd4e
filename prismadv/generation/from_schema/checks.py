"""The checks of a task that is a schema: what a reader with that schema needs of a record."""

from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from prismadv.errors import PrismaDVError
from prismadv.evidence.schemas import read_shape
from prismadv.evidence.schemas.files import SchemaFiles
from prismadv.evidence.task import Task
from prismadv.generation.candidates import Candidate
from prismadv.generation.check_on_sample import validator_of
from prismadv.generation.from_schema.predicates import Remark, Rule, rules_for
from prismadv.predicates.paths import field_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance
from prismadv.suites.suite import MAX_CONSTRAINTS, CodeLine, FieldCoverage
from prismadv.tables import Table

_BREAKS_NAMED = 10
# What a record's JSON cannot show.
_UNSEEN = {
    "Avro": "The checks see values, not the writer's schema: they miss a renamed record type and a long that is read "
    "as an int, and they take NaN for null.",
    "Protobuf": "The checks find a field by its name, where a reader goes by its number: they miss a renumbered field, "
    "and do not check a renamed one.",
    "JSON Schema": "The keyword `format` only describes a value, and is not checked.",
}


def checks_of_schema(task: Task, sample: Table | None) -> tuple[list[Candidate], tuple[FieldCoverage, ...], list[str]]:
    """With their coverage and notes. The schema is the authority, so a sample that breaks it takes no check away."""
    files = SchemaFiles(task.path, task.sources.get, lambda: sorted(task.sources))
    entry = task.entries[0].rpartition(":")[2] if task.entries else None
    found = list(dict.fromkeys(rules_for(read_shape(files, entry, reader=True))))
    rules, remarks = [each for each in found if isinstance(each, Rule)], [r for r in found if isinstance(r, Remark)]
    if len(rules) > MAX_CONSTRAINTS:
        rules.sort(key=lambda rule: len(rule.path.steps))
        remarks += [_lost(rule, f"a suite may hold {MAX_CONSTRAINTS:,} checks") for rule in rules[MAX_CONSTRAINTS:]]
    candidates = []
    for rule in rules[:MAX_CONSTRAINTS]:
        try:
            metric, where = Compliance(predicate=rule.predicate), " AND ".join(rule.where) or None
            check, line = Constraint(label=rule.label, metric=metric, where=where, origin="code"), rule.line
            candidates.append(Candidate(check, f"{line.file}:{line.line} asks that {rule.label}.", (line,)))
        except (PrismaDVError, ValidationError):
            remarks.append(_lost(rule, "the check is past the limits of a predicate"))
    has_caveat = task.language != "JSON Schema" or any('"format"' in text for text in files.texts.values())
    notes = [*[_UNSEEN[task.language]] * has_caveat, *(() if sample is None else _breaks(candidates, sample))]
    return candidates, tuple(_coverage(candidates, remarks)), notes


def _lost(rule: Rule, reason: str) -> Remark:
    return Remark(str(rule.path) or "*", rule.line, reason)


def _coverage(candidates: Sequence[Candidate], remarks: Sequence[Remark]) -> Iterator[FieldCoverage]:
    """A field that is checked in part is listed as checked, and once more as lost."""
    checked = {field_name(view): c.lines[0] for c in reversed(candidates) for view in c.constraint.metric.reads}
    declared = {remark.field: remark.line for remark in reversed(remarks) if remark.loss is None}
    lost: dict[str, dict[str, CodeLine]] = {}
    for name, line, loss in remarks:
        if loss is not None:
            lost.setdefault(name, {}).setdefault(loss, line)
    for name, line in sorted((checked | declared).items()):
        if name and (name in checked or name not in lost):
            yield FieldCoverage(field=name, status="checked" if name in checked else "read", line=line)
    for name, losses in lost.items():
        yield FieldCoverage(field=name, status="lost", line=next(iter(losses.values())), reason="; ".join(losses))


def _breaks(candidates: Sequence[Candidate], sample: Table) -> Iterator[str]:
    by_id = {candidate.constraint.id: candidate for candidate in candidates}
    [verdict] = validator_of(candidate.constraint for candidate in candidates).validate(sample, rows_named=1)
    for result in verdict.violations[:_BREAKS_NAMED]:
        line = by_id[result.id].lines[0]
        row = f", first in record {result.offending_rows[0].row}" if result.offending_rows else ""
        yield f"The sample breaks the schema{row}, and the check stays: {result.label} ({line.file}:{line.line})."
    if (more := len(verdict.violations) - _BREAKS_NAMED) > 0:
        yield f"The sample breaks {more} more of the schema's checks."
