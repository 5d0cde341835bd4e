"""The probes of records: each fault at each path, in each kind of record that has the path."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from random import Random

import polars as pl

from prismadv.evidence.faults import FAULTS, Cell, Sheet, inject, spread_rows
from prismadv.evidence.faults.shapes import OTHER_KINDS, SHAPE_FAULTS, Reshape
from prismadv.evidence.probing.findings import edits_of, field_among, usual_values
from prismadv.evidence.probing.mutations import Neighbour, Probe, rows_a_probe
from prismadv.evidence.probing.report import MAX_TEXT, Among, Finding
from prismadv.evidence.profile import ColumnProfile, Discriminator, FieldProfile, RecordTree
from prismadv.evidence.profile.tree import Occurrence, last_key
from prismadv.predicates.paths import FieldPath

# Those that most often tell something come first.
_ORDER = tuple(
    dict.fromkeys(["absent_key", "null", "as_text", "as_number", "empty_list", *FAULTS, *SHAPE_FAULTS, "drop"])
)
_MAX_SPREAD_COLUMNS = 30


class RecordMutations:
    """`code` is the text of all the task's files. The analysis may lose a record, but a key's name is still there."""

    def __init__(
        self,
        sheet: Sheet,
        tree: RecordTree,
        rows: list[int],
        kinds: Discriminator | None,
        reads: Sequence[str],
        code: str,
    ) -> None:
        self._sheet, self._tree, self._kinds = sheet, tree, kinds
        self._places = {row: place for place, row in enumerate(rows)}
        self.part: pl.DataFrame | RecordTree = RecordTree([tree.records[row] for row in rows])
        self._field = cache(partial(field_among, tree))
        self._usual = cache(partial(usual_values, tree))
        self.names = self.editable = list(tree.paths)
        known, words = tree.leading_to(reads), set(re.findall(r"\w+", code))
        named = [name for name, path in tree.paths.items() if words.issuperset(re.findall(r"\w+", last_key(path)))]
        guessed = tree.leading_to([*named, *([str(kinds.path)] if kinds else [])])
        self.read = [name for name, path in tree.paths.items() if path in known or path in guessed]
        self.read.sort(key=lambda name: tree.paths[name] not in known)
        self._planned: Sequence[str] = self.read  # With those that the code does not name, once they are known.
        self._groups: Mapping[Among | None, list[int]] = {None: rows}
        if kinds is not None:
            self._groups = {
                Among(field=str(kinds.path), value=kind): [row for row in members if row in self._places]
                for kind, members in kinds.rows.items()
            }
        self._ranks = {among: self._ranked(members) for among, members in self._groups.items()}

    def unread_groups(self) -> list[list[str]]:
        """By depth: with its object gone, a field's own change would not be seen."""
        groups: dict[int, list[str]] = {}
        for name, path in self._tree.paths.items():
            if name not in self.read:
                groups.setdefault(len(path.steps), []).append(name)
        return list(groups.values())

    def blanked(self, group: Sequence[str]) -> list[tuple[Sheet, int]]:
        drafts = [d for name in group for among in self._groups if (d := self.draft(Probe(name, "null", among)))]
        emptied = self._edited(edit for draft in drafts for edit in edits_of(draft, self._tree))
        return [
            (self._sheet.without(group), len(self._places)),
            (emptied, len({r for d in drafts for r in d.rows}) or 1),
        ]

    def touched(self, names: Collection[str]) -> Collection[str]:
        return self._tree.within(names)

    def plan(self, names: Sequence[str]) -> list[Probe]:
        self._planned = names
        return [probe for fault in _ORDER for name in names for probe in self._probes(name, fault)]

    def draft(self, probe: Probe) -> Finding | None:
        name, fault, among = probe
        if fault == "drop":
            return Finding(column=name, fault=fault, effect="none")
        cells = [(place, cell) for place, cell in self._cells(probe) if len(str(cell)) <= MAX_TEXT]
        if not cells:
            return None
        places = [] if fault == "constant" else [place for place, _ in cells]
        fields = {
            "rows": [place.row for place in places],
            "items": [place.items for place in places if place.items],
            "values": [cell for _, cell in cells[: len(places) or 1]],
        }
        return Finding.model_validate({"column": name, "fault": fault, "among": among, "effect": "none", **fields})

    def sheet(self, *findings: Finding) -> Sheet:
        return self._edited(edit for finding in findings for edit in edits_of(finding, self._tree))

    def without_rows(self, rows: Collection[int]) -> Sheet:
        return self._sheet.take([place for row, place in self._places.items() if row not in rows])

    def neighbours(self, finding: Finding) -> dict[str, Neighbour]:
        own, found = self._tree.paths[finding.column], {}
        places = list(zip(finding.rows, finding.items or [()] * len(finding.rows), strict=True))
        for name in dict.fromkeys([finding.column, *self._planned]):
            path = self._tree.paths[name]
            if name != finding.column and (not own.scope.is_within(path.scope) or path.is_within(own)):
                continue
            profile = self._usual(name, "set", finding.among)
            if name == finding.column or (profile.places and profile.places[0].kind not in ("list", "object")):
                values = {(place.row, place.items): place.value for place in profile.places}
                depth = len(next(iter(profile.places or self._field(name, finding.among).places)).items)
                found[name] = Neighbour(profile, [values.get((row, items[:depth])) for row, items in places], depth)
        return found

    def profile(self, finding: Finding) -> ColumnProfile:
        return self._usual(finding.column, finding.fault, finding.among)

    def _probes(self, name: str, fault: str) -> Iterator[Probe]:
        path = self._tree.paths[name]
        if fault in ("absent_key", "drop") and not isinstance(path.steps[-1], str):
            return
        if fault == "drop":
            yield Probe(name, fault)
        # A batch may well hold only one kind of record.
        elif not (fault == "constant" and self._kinds and self._kinds.path == path):
            yield from (Probe(name, fault, among) for among in self._groups if self._may_apply(name, fault, among))

    def _may_apply(self, name: str, fault: str, among: Among | None) -> bool:
        kinds = self._field(name, among).json_kinds.keys()
        if fault == "absent_key":
            return bool(kinds)
        if fault in OTHER_KINDS and not kinds.isdisjoint(OTHER_KINDS[fault]):
            return False
        if fault in OTHER_KINDS or fault == "null":
            return bool(kinds - {"null"})
        return "list" in kinds if fault in SHAPE_FAULTS else bool(kinds - {"null", "list", "object"})

    def _cells(self, probe: Probe) -> list[tuple[Occurrence, Cell]]:
        name, fault, among = probe
        if fault == "null" or fault in SHAPE_FAULTS:
            field = self._field(name, among)
            length = {"empty_list": 0, "shorter_list": 1}.get(fault)
            shape = Reshape(fault, length or 0)
            places = [p for p in field.places if (p.value is not None if fault == "null" else shape.changes(p.value))]
            return [(places[at], length) for at in self._chosen(places, among)]
        usual = usual_values(self._tree, name, fault, among)
        if fault == "duplicate":
            usual = usual.where(lambda place: place.row in self._places) if usual.is_key else usual
        # Objects, and integers too long for a column, are held as text.
        if not usual.places or (usual.kind == "text") != (usual.places[0].kind == "text") or usual.kind == "list":
            return []
        return [
            (usual.places[at], cell) for at, cell in inject(fault, usual, self._chosen(usual.places, among)).items()
        ]

    def _chosen(self, places: Sequence[Occurrence], among: Among | None) -> list[int]:
        """One place in each of a few records; of a list, any item."""
        ranks = self._ranks[among]
        by_row: dict[int, list[int]] = {}
        for at, place in enumerate(places):
            if place.row in ranks:
                by_row.setdefault(place.row, []).append(at)
        rows = sorted(by_row, key=lambda row: (places[by_row[row][0]].value is None, ranks[row]))
        count = min(rows_a_probe(len(self._places)), max(1, len(rows) // 2))
        # The first and the last item are those that code picks out.
        return [by_row[row][-(turn % 2)] for turn, row in enumerate(rows[:count])]

    def _ranked(self, rows: list[int]) -> dict[int, int]:
        """The order in which rows are changed: first those that between them show the most categories."""
        paths = [path for name in self.read if not (path := self._tree.paths[name]).scope.steps]
        fields = [FieldProfile(str(path), path, partial(self._tree.places, path)) for path in paths]
        first = spread_rows(
            fields[:_MAX_SPREAD_COLUMNS], rows[:: len(rows) // 2000 + 1], rows_a_probe(len(self._places))
        )
        return {row: rank for rank, row in enumerate(dict.fromkeys([*first, *Random(0).sample(rows, len(rows))]))}

    def _edited(self, edits: Iterable[tuple[int, FieldPath, Cell]]) -> Sheet:
        by_path: dict[FieldPath, dict[int, Cell]] = {}
        for row, path, cell in edits:
            if row in self._places:
                by_path.setdefault(path, {})[self._places[row]] = cell
        sheet = self._sheet
        for path, cells in by_path.items():
            sheet = sheet.with_cells(str(path), cells)
        return sheet
