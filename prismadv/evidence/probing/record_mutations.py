"""The probes of records: each fault at each path, in each kind of record that has the path."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from random import Random

from prismadv.evidence.faults import FAULTS, Cell, Sheet, inject, spread_rows
from prismadv.evidence.faults.shapes import OTHER_KINDS, SHAPE_FAULTS, Reshape
from prismadv.evidence.probing.mutations import Mutations, Neighbour, Probe
from prismadv.evidence.probing.record_edits import edits_of, field_among, usual_values
from prismadv.evidence.probing.report import Among, Finding
from prismadv.evidence.profile import ColumnProfile, Discriminator, FieldProfile, RecordTree
from prismadv.evidence.profile.tree import Occurrence, last_key
from prismadv.tables.grouping import grouped

# Those that most often tell something come first.
_ORDER = dict.fromkeys(["absent_key", "null", "as_text", "as_number", "empty_list", *FAULTS, *SHAPE_FAULTS, "drop"])
_MAX_SPREAD_COLUMNS = 30


class RecordMutations(Mutations):
    """`code` is the text of all the task's files. The analysis may lose a record, but a key's name is still there."""

    def __init__(
        self,
        whole: Sheet,
        tree: RecordTree,
        rows: list[int],
        kinds: Discriminator | None,
        reads: Sequence[str],
        code: str,
    ) -> None:
        super().__init__(whole, rows)
        self._tree, self._kinds = tree, kinds
        self.part = RecordTree([tree.records[row] for row in rows])
        self._field = cache(partial(field_among, tree))
        self._usual = cache(partial(usual_values, tree))
        self.names = self.editable = list(tree.paths)
        known, words = tree.leading_to(reads), set(re.findall(r"\w+", code))
        named = [name for name, path in tree.paths.items() if words.issuperset(re.findall(r"\w+", last_key(path)))]
        guessed = tree.leading_to([*named, *([str(kinds.path)] if kinds else [])])
        self.read = [name for name, path in tree.paths.items() if path in known or path in guessed]
        self.read.sort(key=lambda name: tree.paths[name] not in known)
        if kinds is not None:
            self._groups = {
                Among(field=str(kinds.path), value=kind): [row for row in members if row in self._places]
                for kind, members in kinds.rows.items()
            }
        self._ranks = {among: self._ranked(members) for among, members in self._groups.items()}

    def unread_groups(self) -> list[list[str]]:
        """By depth: with its object gone, a field's own change would not be seen."""
        groups = grouped((len(path.steps), name) for name, path in self._tree.paths.items() if name not in self.read)
        return list(groups.values())

    def plan(self, names: Sequence[str]) -> list[Probe]:
        self._planned = names
        return [probe for fault in _ORDER for name in names for probe in self._probes(name, fault)]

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
        if fault == "duplicate" and usual.is_key:
            usual = usual.where(lambda place: place.row in self._places)
        # Objects, and integers too long for a column, are held as text.
        if not usual.places or (usual.kind == "text") != (usual.places[0].kind == "text") or usual.kind == "list":
            return []
        cells = inject(fault, usual, self._chosen(usual.places, among))
        return [(usual.places[at], cell) for at, cell in cells.items()]

    def _chosen(self, places: Sequence[Occurrence], among: Among | None) -> list[int]:
        """One place in each of a few records; of a list, any item."""
        ranks = self._ranks[among]
        by_row = grouped((place.row, at) for at, place in enumerate(places) if place.row in ranks)
        rows = sorted(by_row, key=lambda row: (places[by_row[row][0]].value is None, ranks[row]))
        count = min(self._rows_a_probe, max(1, len(rows) // 2))
        # The first and the last item are those that code picks out.
        return [by_row[row][-(turn % 2)] for turn, row in enumerate(rows[:count])]

    def _ranked(self, rows: list[int]) -> dict[int, int]:
        """The order in which rows are changed: first those that between them show the most categories."""
        paths = [path for name in self.read if not (path := self._tree.paths[name]).scope.steps]
        fields = [FieldProfile(str(path), path, partial(self._tree.places, path)) for path in paths]
        first = spread_rows(fields[:_MAX_SPREAD_COLUMNS], rows[:: len(rows) // 2000 + 1], self._rows_a_probe)
        return {row: rank for rank, row in enumerate(dict.fromkeys([*first, *Random(0).sample(rows, len(rows))]))}

    def _edits(self, finding: Finding) -> Iterable[tuple[int, object, Cell]]:
        return edits_of(finding, self._tree)
