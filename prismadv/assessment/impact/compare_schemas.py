"""What a proposed schema would do to one consumer."""

from collections.abc import Iterator
from itertools import islice

from prismadv.assessment.impact.allowed_values import Schema, fits
from prismadv.assessment.impact.breaches import Breach, breaches
from prismadv.assessment.impact.differences import likely_name, new_values, other_kind, quoted
from prismadv.assessment.impact.result import Effect, Finding, about
from prismadv.assessment.impact.suite_fields import Reader, is_on_each_record, path_of
from prismadv.assessment.impact.usual_values import Records, Usual
from prismadv.evidence.profile.tree import MAX_PATHS
from prismadv.predicates.paths import FieldPath
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import FieldCoverage


class SchemaComparison:
    def __init__(self, reader: Reader, schema: Schema, previous: Schema | None, sample: Records | None) -> None:
        self._reader, self._schema, self._previous, self._sample = reader, schema, previous, sample
        # All of today's fields, if they are known.
        self._today = _fields(previous) if previous else sample.fields if sample else None

    def findings(self) -> Iterator[Finding]:
        # No schema speaks of more than one record.
        checks = [check for check in self._reader.needs if is_on_each_record(check) and check.columns]
        checks = [check for check in checks if check.metric.kind not in ("uniqueness", "membership")]
        found = breaches(self._schema, checks)
        before = breaches(self._previous, [check for check in checks if found.get(check.id)]) if self._previous else {}
        yield from filter(None, (self._about_need(c, found.get(c.id, []), before.get(c.id)) for c in checks))
        today = {name: path_of(name) for name in self._today or ()}
        yield from self._reader.field_findings(today, self._usual, self._about_field).values()
        if self._previous is None and self._sample is None:
            yield from self._reader.record_losses("--previous")

    def _about_need(self, check: Constraint, found: list[Breach] | None, before: list[Breach] | None) -> Finding | None:
        blocks = check.severity == "error"
        if found is None and blocks:
            text = f"could not make the records that would try whether {check.label}"
            return self._reader.about_check(check, "unknown", check.subjects[0], text)
        old = {breach.key for breach in before or ()}
        new = [breach for breach in found or () if breach.key not in old]
        stated = next((breach for breach in new if self._is_stated(breach, check, before)), None)
        if (breach := stated or next(iter(new), None)) is None or not (blocks or stated):
            return None
        effect: Effect = ("breaks" if blocks else "changes") if stated else "not_guaranteed"
        text = f"{'needs' if blocks else 'expects'} that {check.label}, but {breach.in_words()}"
        name = str(breach.path)
        new_name = self._new_name(name) if breach.cause == "dropped" else None
        return self._reader.about_check(check, effect, name, text, renamed_to=new_name, witness=breach.witness)

    def _is_stated(self, breach: Breach, check: Constraint, before: list[Breach] | None) -> bool:
        """Whether the schema says that such a record comes, and does not merely fail to rule it out."""
        was_ruled_out = before is not None and self._previous is not None and bool(self._previous.at(breach.path))
        if breach.cause in ("pattern", "value", "open"):
            return was_ruled_out and not before and breach.cause != "pattern"
        if breach.cause != "gap" or was_ruled_out:
            return True
        # A task that has a way round a gap expects one.
        return check.severity == "error" and not self._cannot_rule_out(breach, check)

    def _cannot_rule_out(self, gap: Breach, check: Constraint) -> bool:
        path, schema = gap.path, self._schema
        if schema.language == "Protobuf" and any("object" in one.kinds or one.format for one in schema.at(path)):
            return True
        # One flat record for all types of event must leave the fields of each optional.
        others = [name for name in check.columns if name not in check.subjects]
        if path.scope.steps or all(path.is_within(path_of(name)) or path_of(name).is_within(path) for name in others):
            return False
        symbols = (one.enum or () for name in others for one in schema.at(path_of(name)))
        if len(schema.variants(schema.shape)) > 1 and 1 in map(len, symbols):
            return False
        is_in_every_record = not path.parent.steps or self._seen(str(path.parent)).share == 1
        return is_in_every_record and self._seen(str(path)).share != 1

    def _about_field(self, name: str, entry: FieldCoverage) -> Finding | None:
        path = FieldPath((name,)) if self._schema.at(FieldPath((name,))) else path_of(name)
        usual, previous = self._usual(name), self._previous
        if self._schema.leaves_open(path):
            is_new = previous is None or not previous.leaves_open(path)
            return about("unknown", name, "is not described by the schema", entry) if is_new else None
        now = _declared(self._schema, path)
        if not now.kinds:
            return self._about_missing(name, entry, usual)
        if previous and not previous.at(path):
            return None if previous.leaves_open(path) else about("note", name, "is new, and the task reads it", entry)
        if text := self._difference(name, path, usual, now):
            return about("changes", name, text, entry)
        if entry.status == "lost" and not usual.kinds:
            return about("unknown", name, "may have changed, which --previous would show", entry)
        return None

    def _difference(self, name: str, path: FieldPath, usual: Usual, now: Usual) -> str | None:
        if usual.kinds and now.kinds - usual.kinds:
            return other_kind(usual.kinds, now.kinds - usual.kinds)
        if name == self._reader.type_field and now.categories:
            if gone := sorted(self._reader.types.keys() & usual.categories - now.categories):
                return f"can no longer be {', '.join(map(quoted, gone))}"
            if self._reader.picks_types:
                return None
        if usual.categories and now.categories - usual.categories:
            return new_values(sorted(now.categories - usual.categories))
        if usual.is_whole and "number" in now.kinds and not now.is_whole and self._previous:
            return "may have a fraction, and so far it could not"
        if self._previous is None:
            return None
        if usual.categories and "text" in now.kinds and not now.categories:
            return "may be any text, and so far it could not"
        if usual.form and usual.form != now.form and "text" in now.kinds and not now.categories:
            return f"no longer has the form {usual.form}"
        if self._schema.may_lack(path) and not self._previous.may_lack(path):
            return "may be missing, and so far it could not"
        return None

    def _about_missing(self, name: str, entry: FieldCoverage, usual: Usual) -> Finding | None:
        if self._today is not None and name not in self._today and not usual.kinds:
            return None
        new_name = self._new_name(name)
        if new_name is not None and self._reader.falls_back(name, new_name):
            return about("note", name, f"is not in the schema, but the same line reads {new_name}", entry)
        new_name = None if new_name in self._reader.fields else new_name
        is_doubtful = not (new_name or usual.share or usual.kinds) and self._reader.would_remember(name)
        effect: Effect = "note" if is_doubtful else "changes"
        text = "is not in the schema" + ", and was rare or absent in the suite's sample" * is_doubtful
        return about(effect, name, text, entry, new_name)

    def _seen(self, name: str) -> Usual:
        return (self._sample.fields if self._sample else self._reader.remembered).get(name, Usual())

    def _usual(self, name: str) -> Usual:
        return _declared(self._previous, path_of(name)) if self._previous else self._seen(name)

    def _new_name(self, name: str) -> str | None:
        old = self._reader.known if self._today is None else self._today
        candidates = {new: _declared(self._schema, path_of(new)) for new in _fields(self._schema) if new not in old}
        return likely_name(name, self._usual(name), candidates, are_new=self._today is not None)


def _fields(schema: Schema) -> dict[str, None]:
    return dict.fromkeys(map(str, islice(schema.paths(), MAX_PATHS)))


def _declared(schema: Schema, path: FieldPath) -> Usual:
    shapes = [shape for shape in schema.at(path) if shape.kinds - {"null"}]
    kinds = {kind for shape in shapes for kind in shape.kinds} - {"null"}
    texts = [shape for shape in shapes if "text" in shape.kinds]
    symbols = [value for shape in texts for value in shape.enum or () if type(value) is str and fits(shape, value)]
    return Usual(
        kinds={"number" if kind in ("integer", "float") else kind for kind in kinds},
        is_whole="integer" in kinds and "float" not in kinds,
        categories=frozenset(symbols if all(shape.enum for shape in texts) else ()),
        form=next(filter(None, (shape.format or shape.pattern for shape in texts)), None),
    )
