"""What proposed records would do to one consumer."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from prismadv.assessment.impact.differences import difference, is_gone, new_values, quoted
from prismadv.assessment.impact.renames import likely_name
from prismadv.assessment.impact.result import Finding, about
from prismadv.assessment.impact.suite_fields import Reader, outermost_findings, path_of
from prismadv.assessment.impact.usual_values import Usual, present, remembered, usual_in, would_remember
from prismadv.assessment.impact.violations import violations
from prismadv.errors import InputError
from prismadv.evidence.profile.discriminators import discriminators
from prismadv.evidence.profile.tree import RecordTree
from prismadv.predicates.paths import FieldPath, Move
from prismadv.suites.suite import FieldCoverage, InputOptions
from prismadv.tables import Table, read_table, table_of_records
from prismadv.tables.json_values import parse_json
from prismadv.tables.records import MAX_MESSAGE_BYTES

# Where nothing says how common a field is, so many places without it show that it is gone.
_PLACES_FOR_GONE = 30
_RARE = 0.5
_MAX_NAMED = 5


class Records:
    """A file's records. One serves all consumers, which mostly ask about the same paths."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.tree = RecordTree(table.records())

    @cached_property
    def fields(self) -> dict[str, Usual]:
        """Those that have a value somewhere."""
        found = {name: usual_in(self.values(name)) for name in self.tree.paths}
        return {name: usual for name, usual in found.items() if usual.share}

    @cached_property
    def type_field(self) -> str | None:
        return next((str(found.path) for found in discriminators(self.tree)), None)

    def values(self, name: str, rows: Collection[int] | None = None) -> list[Any]:
        places = self.tree.places(self.tree.path_of(name))
        return [place.value for place in places if rows is None or place.row in rows]

    def rows_by(self, name: str | None) -> dict[str, set[int]]:
        rows: dict[str, set[int]] = {}
        for row, value in enumerate(self.values(name) if name else ()):
            if type(value) is str:
                rows.setdefault(value, set()).add(row)
        return rows


class Comparison:
    def __init__(self, reader: Reader, proposed: Records, sample: Records | None, known: Collection[str]) -> None:
        """`known` are the fields that any consumer's suite has seen in its sample."""
        self._reader, self._proposed, self._sample, self._known = reader, proposed, sample, known
        self._remembered, self._absorbed = remembered(reader.suite)
        self._type_field = reader.type_field or (sample.type_field if sample else None)
        self._shown = proposed.rows_by(self._type_field)
        self._today = sample.rows_by(self._type_field) if sample else {}

    def findings(self) -> Iterator[Finding]:
        sample = self._sample.table if self._sample else None
        for finding in violations(self._reader, self._proposed.table, sample, self._absorbed):
            is_missing = finding.field and not present(self._proposed.values(finding.field))
            new_name = self._new_name(finding.field) if finding.field and is_missing else None
            yield finding.model_copy(update={"renamed_to": new_name})
        today = self._sample.tree.paths if self._sample else {}
        watched = self._reader.fields_among(today, lambda name: self._usual(name).kinds)
        reported = outermost_findings(watched, self._about)
        yield from reported.values()
        yield from self._types_not_shown()
        if self._ignored:
            text = f"{self._type_field} {new_values(self._ignored)}, and the task needs nothing of such records"
            yield Finding(effect="note", field=self._type_field, text=text)
        yield from self._blind_spots(reported)

    def _about(self, name: str, entry: FieldCoverage) -> Finding | None:
        types = self._reader.types_reading(name)
        values = self._proposed.values(name, _rows(self._shown, types) if types else self._heeded)
        usual = self._usual(name, types)
        if not values:
            if not types or types & self._shown.keys():
                return self._without_items(name, entry, usual)
            return None
        if not present(values):
            return self._without_values(name, entry, usual, values)
        text = difference(usual, values) or self._difference_in_one_type(name, types)
        return about("changes", name, text, entry) if text else None

    def _usual(self, name: str, types: Collection[str] = ()) -> Usual:
        """In those of these types, or of all, that the proposal shows."""
        if self._sample is None:
            usual = self._remembered.get(name, Usual())
            every = self._remembered.get(self._type_field or "", Usual()).categories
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

    def _without_items(self, name: str, entry: FieldCoverage, usual: Usual) -> Finding | None:
        if path_of(name).steps[-1] is not Move.EACH or (self._sample and not usual.share):
            return None
        if not present(self._proposed.values(str(path_of(name).parent))):
            return None
        return about("unknown", name, "is in no proposed record, since their lists are empty", entry)

    def _without_values(self, name: str, entry: FieldCoverage, usual: Usual, values: list[Any]) -> Finding | None:
        if self._sample and not usual.share:
            return None
        is_null = any(value is None for value in values)
        new_name = self._new_name(name)
        if new_name is not None and self._reader.falls_back(name, new_name):
            return about("note", name, f"is gone, but the same line reads {new_name}", entry)
        new_name = None if new_name in self._reader.fields else new_name
        if new_name is None and not usual.share and would_remember(self._reader, name, self._known):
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
        old = self._sample.fields if self._sample else self._known
        candidates = {other: usual for other, usual in self._proposed.fields.items() if other not in old}
        return likely_name(name, self._usual(name), candidates, are_new=self._sample is not None)

    @cached_property
    def _ignored(self) -> list[str]:
        """New types that a task skips because it picks out its own. One shaped like those may have been split off."""
        today = self._today.keys() or self._usual(self._type_field or "").categories
        if not today or self._unshown or not self._reader.picks_types:
            return []
        records = self._proposed.tree.records
        shapes = {kind: {frozenset(records[row]) for row in rows} for kind, rows in self._shown.items()}
        handled = {shape for kind in self._reader.types for shape in shapes.get(kind, ())}
        return [kind for kind in self._shown if kind not in today and handled.isdisjoint(shapes[kind])]

    @cached_property
    def _heeded(self) -> set[int]:
        return set(range(self._proposed.table.rows)) - _rows(self._shown, self._ignored)

    @cached_property
    def _unshown(self) -> list[str]:
        """The types that the task handles and that occur today, as far as is known, but not in the proposal."""
        today = self._today.keys() or self._usual(self._type_field or "").categories or self._reader.types.keys()
        return sorted(self._reader.types.keys() & today - self._shown.keys())

    def _types_not_shown(self) -> Iterator[Finding]:
        if self._unshown:
            names = " or ".join(map(quoted, self._unshown))
            text = f"no proposed record has {self._type_field} = {names}, for which the task has needs of their own"
            line = self._reader.line_of(self._reader.types[self._unshown[0]])
            yield Finding(effect="unknown", field=self._type_field, text=text, line=line)

    def _blind_spots(self, reported: Collection[FieldPath]) -> Iterator[Finding]:
        """Without a sample, what the suite cannot tell about."""
        if self._sample is not None or self._reader.coverage is None:
            return
        yield from self._reader.record_losses("--sample")
        undescribed = []
        for name, entry in self._reader.fields.items():
            kinds = self._proposed.fields.get(name, Usual()).kinds
            if not kinds or any(map(path_of(name).is_within, reported)) or self._remembered.get(name, Usual()).kinds:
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


def read_records(file: str, options: InputOptions) -> Records:
    """In any format of a batch, or a `.json` file that is one value, as a fixture usually is."""
    path, document = Path(file), None
    with suppress(OSError, ValueError):  # Reading it as a batch reports the cause.
        if path.suffix.lower() == ".json" and path.is_file() and path.stat().st_size <= MAX_MESSAGE_BYTES:
            document = parse_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    records = [document] if type(document) is dict else document
    if type(records) is list and all(type(record) is dict for record in records):
        table = table_of_records(records)
    else:
        table = read_table(file, options)
    if not table.rows:
        raise InputError(f"{file} holds no records")
    return Records(table)
