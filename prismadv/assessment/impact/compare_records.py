"""What proposed records would do to one consumer."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from prismadv.assessment.impact.differences import difference, is_gone, likely_name, new_values, quoted
from prismadv.assessment.impact.result import Effect, Finding, about
from prismadv.assessment.impact.suite_fields import Reader, is_on_each_record, is_suspicion, path_of
from prismadv.assessment.impact.usual_values import Records, Usual, present, usual_in
from prismadv.evidence.profile.regularities import FIRM_ROWS, MIN_ROWS
from prismadv.predicates import quote_name, quote_value
from prismadv.predicates.paths import FieldPath, Move
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Size
from prismadv.suites.suite import FieldCoverage
from prismadv.suites.verdict import Result
from prismadv.validation.validator import Validator

# Where nothing says how common a field is, so many places without it show that it is gone.
_PLACES_FOR_GONE = 30
_RARE = 0.5
_MAX_NAMED = 5


class Comparison:
    def __init__(self, reader: Reader, proposed: Records, sample: Records | None) -> None:
        self._reader, self._proposed, self._sample = reader, proposed, sample
        self._type_field = reader.type_field or (sample.type_field if sample else None)
        self._shown = proposed.rows_by(self._type_field)
        self._today = sample.rows_by(self._type_field) if sample else {}
        types_today = self._today.keys() or self._usual(self._type_field or "").categories
        # The types that the task handles and that occur today, as far as is known, but not in the proposal.
        self._unshown = sorted(reader.types.keys() & (types_today or reader.types.keys()) - self._shown.keys())
        self._ignored = self._skipped_types(types_today)
        self._heeded = set(range(proposed.table.rows)) - _rows(self._shown, self._ignored)

    def findings(self) -> Iterator[Finding]:
        yield from self._violations()
        today = self._sample.tree.paths if self._sample else {}
        reported = self._reader.field_findings(today, self._usual, self._about)
        yield from reported.values()
        if self._unshown:
            names = " or ".join(map(quoted, self._unshown))
            text = f"no proposed record has {self._type_field} = {names}, for which the task has needs of their own"
            line = self._reader.suite.line_of(self._reader.types[self._unshown[0]])
            yield Finding(effect="unknown", field=self._type_field, text=text, line=line)
        if self._ignored:
            text = f"{self._type_field} {new_values(self._ignored)}, and the task needs nothing of such records"
            yield Finding(effect="note", field=self._type_field, text=text)
        yield from self._blind_spots(reported)

    def _violations(self) -> Iterator[Finding]:
        """Runs the suite's checks, but for the warnings that are left to the comparison of values."""
        reader, proposed = self._reader, self._proposed.table
        wanted = [c for c in reader.suite.active if c.severity == "error" or c.id not in reader.absorbed]
        checks = [_where_read(check, reader) for check in wanted]
        validator = Validator([reader.suite.revised(constraints=tuple(checks))])
        [verdict] = validator.validate(proposed, rows_named=1)
        today = validator.validate(self._sample.table, rows_named=0)[0].violations if self._sample else ()
        already = {result.id for result in today if not result.by_chance}
        for original, check, result in zip(wanted, checks, verdict.results, strict=True):
            if result.status == "error" and check.severity == "error":
                yield self._violation(original, "unknown", f"could not check that {check.label}: {result.detail}")
            elif result.status == "violated" and (effect := _effect(check, result, proposed.rows)):
                if result.id in already and (effect != "breaks" or is_suspicion(check)):
                    continue
                row = next(iter(result.offending_rows), None)
                text = f"{'needs' if effect == 'breaks' else 'expects'} that {check.label}, but {result.detail}"
                text += f" ({row.in_words()})" if row and row.values else ""
                text += "; the sample violates this too" * (result.id in already)
                text += ", too few to judge by" * (effect == "note")
                yield self._violation(original, effect, text, record=row.row if row else None)

    def _violation(self, check: Constraint, effect: Effect, text: str, record: int | None = None) -> Finding:
        field = next(iter(check.subjects), None)
        new_name = self._new_name(field) if field and not present(self._proposed.values(field)) else None
        return self._reader.about_check(check, effect, field, text, record=record, renamed_to=new_name)

    def _about(self, name: str, entry: FieldCoverage) -> Finding | None:
        types = self._reader.types_reading(name)
        values = self._proposed.values(name, _rows(self._shown, types) if types else self._heeded)
        usual = self._usual(name, types)
        if present(values):
            text = difference(usual, values) or self._difference_in_one_type(name, types)
            return about("changes", name, text, entry) if text else None
        if self._sample and not usual.share:
            return None
        if values:
            return self._without_values(name, entry, usual, values)
        path, is_type_shown = path_of(name), not types or types & self._shown.keys()
        if is_type_shown and path.steps[-1] is Move.EACH and present(self._proposed.values(str(path.parent))):
            return about("unknown", name, "is in no proposed record, since their lists are empty", entry)
        return None

    def _usual(self, name: str, types: Collection[str] = ()) -> Usual:
        """In those of these types, or of all, that the proposal shows."""
        if self._sample is None:
            usual = self._reader.remembered.get(name, Usual())
            every = self._reader.remembered.get(self._type_field or "", Usual()).categories
            if types and usual.share and usual.share < _RARE and len(every) > len(types):
                # Its share is of all records, and it is commoner in those that need it.
                return replace(usual, share=min(usual.share * len(every) / len(types), _RARE))
            return usual
        wanted = [kind for kind in types or self._today if kind in self._shown and kind in self._today]
        if name == self._type_field or not wanted:
            return usual_in(self._sample.values(name))
        return usual_in(self._sample.values(name, _rows(self._today, wanted)))

    def _difference_in_one_type(self, name: str, types: Collection[str]) -> str | None:
        if self._sample is None or name == self._type_field:
            return None
        for kind in sorted(self._today.keys() & self._shown.keys() & set(types or self._today)):
            # A few records of one type show too little of a field's categories and forms.
            usual = replace(self._usual(name, [kind]), categories=frozenset(), form=None)
            values = self._proposed.values(name, self._shown[kind])
            is_lacking = values and not present(values) and is_gone(usual, len(values))
            if text := "is gone" if is_lacking else difference(usual, values):
                return f"{text}, where {self._type_field} is {quoted(kind)}"
        return None

    def _without_values(self, name: str, entry: FieldCoverage, usual: Usual, values: list[Any]) -> Finding | None:
        is_null = any(value is None for value in values)
        new_name = self._new_name(name)
        if new_name is not None and self._reader.falls_back(name, new_name):
            return about("note", name, f"is gone, but the same line reads {new_name}", entry)
        new_name = None if new_name in self._reader.fields else new_name
        if new_name is None and not usual.share and self._reader.would_remember(name):
            text = "is in no proposed record, and was rare or absent in the suite's sample; --sample would tell"
            return about("note", name, text, entry)
        # Without a sample, the field may belong to a type of record that is not shown.
        is_complete = bool(self._sample or usual.share == 1 or not self._unshown)
        is_evident = is_gone(usual, len(values)) if usual.share else len(values) >= _PLACES_FOR_GONE
        if new_name is None and not (is_evident and is_complete):
            return about("unknown", name, "has a value in no proposed record; add one that has it", entry)
        text = "is always null" if is_null else "is gone" if usual.share else "is in no proposed record"
        return about("changes", name, text, entry, new_name)

    def _new_name(self, name: str) -> str | None:
        old = self._sample.fields if self._sample else self._reader.known
        candidates = {other: usual for other, usual in self._proposed.fields.items() if other not in old}
        return likely_name(name, self._usual(name), candidates, are_new=self._sample is not None)

    def _skipped_types(self, today: Collection[str]) -> list[str]:
        """New types that a task skips because it picks out its own. One shaped like those may have been split off."""
        if not today or self._unshown or not self._reader.picks_types:
            return []
        records = self._proposed.tree.records
        shapes = {kind: {frozenset(records[row]) for row in rows} for kind, rows in self._shown.items()}
        handled = {shape for kind in self._reader.types for shape in shapes.get(kind, ())}
        return [kind for kind in self._shown if kind not in today and handled.isdisjoint(shapes[kind])]

    def _blind_spots(self, reported: Collection[FieldPath]) -> Iterator[Finding]:
        """Without a sample, what the suite cannot tell about."""
        if self._sample is not None or self._reader.coverage is None:
            return
        yield from self._reader.record_losses("--sample")
        undescribed = []
        for name, entry in self._reader.fields.items():
            kinds = self._proposed.fields.get(name, Usual()).kinds
            if not kinds or any(map(path_of(name).is_within, reported)) or self._usual(name).kinds:
                continue
            if entry.status == "lost":
                yield about("unknown", name, "may have changed, which --sample would show", entry)
            elif kinds - {"list", "object"}:
                undescribed.append(name)
        if undescribed:
            names = ", ".join(undescribed[:_MAX_NAMED]) + " and others" * (len(undescribed) > _MAX_NAMED)
            yield Finding(effect="note", text=f"a new unit or category in {names} would show only with --sample")


def _rows(by_type: dict[str, set[int]], types: Collection[str]) -> set[int]:
    return {row for kind in types for row in by_type.get(kind, ())}


def _effect(check: Constraint, result: Result, rows: int) -> Effect | None:
    """Allows for the proposed records being few, and picked by hand."""
    blocks = result.severity == "error"
    if isinstance(check.metric, Size) and not is_on_each_record(check):
        return None
    # With no reading, a column is missing or of another type, however many records there are.
    if not is_on_each_record(check) and result.observed is not None and rows < FIRM_ROWS:
        return "note" if blocks and rows >= MIN_ROWS else None
    if not is_suspicion(check):
        return "breaks" if blocks else "changes"
    if blocks and rows >= MIN_ROWS:
        return "breaks"
    # Examples are often copies of one record.
    if check.metric.kind == "uniqueness":
        return None
    return "changes" if not result.by_chance or (result.observed or 0) <= 0.5 else None


def _where_read(check: Constraint, reader: Reader) -> Constraint:
    """A warning about the sample covers all records, also those of types in which the task never reads the field."""
    types = reader.types_reading(check.subjects[0]) if check.support and check.subjects else None
    if not types or check.severity == "error" or check.where or reader.type_field is None:
        return check
    view = quote_name(path_of(reader.type_field).view("text"))
    return check.revised(where=f"{view} IN ({', '.join(map(quote_value, sorted(types)))})")
