"""The probes that a sample allows, and the copy of its file that each of them gives to the task."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import cycle, repeat
from typing import Any, NamedTuple

import polars as pl

from prismadv.evidence.faults import FAULTS, Cell, Sheet, inject, spread_rows
from prismadv.evidence.probing.report import MAX_ROWS, MAX_TEXT, Among, Finding
from prismadv.evidence.profile import ColumnProfile, RecordTree
from prismadv.evidence.profile.tree import Occurrence
from prismadv.tables import Table


class Probe(NamedTuple):
    column: str
    fault: str
    among: Among | None = None


class Neighbour(NamedTuple):
    """A field that lies beside a probe's changes."""

    profile: ColumnProfile
    values: Sequence[Any]  # One for each changed row.
    depth: int = 0  # The number of lists that it is in.


class Mutations(ABC):
    """Findings count rows in the whole sample, though the sheets hold only the `rows` that are used."""

    part: pl.DataFrame | RecordTree
    names: list[str]
    editable: list[str]
    read: list[str]  # Those that the code is known to name.
    _planned: Sequence[str] = ()  # Also those that it does not name, but that matter.

    def __init__(self, whole: Sheet, rows: list[int]) -> None:
        self.rows, self._sheet, self._rows_a_probe = rows, whole.take(rows), rows_a_probe(len(rows))
        self._places = {row: place for place, row in enumerate(rows)}
        self._groups: Mapping[Among | None, list[int]] = {None: rows}  # By kind of record.

    def draft(self, probe: Probe) -> Finding | None:
        """The change, as yet without an effect; None if the fault does not apply."""
        name, fault, among = probe
        if fault == "drop":
            return Finding(column=name, fault=fault, effect="none")
        cells = [(place, cell) for place, cell in self._cells(probe) if len(str(cell)) <= MAX_TEXT]
        if not cells:
            return None
        places = [] if fault == "constant" else [place for place, _ in cells]
        rows, items = [place.row for place in places], [place.items for place in places if place.items]
        values = [cell for _, cell in cells[: len(places) or 1]]
        fields = {"column": name, "fault": fault, "among": among, "rows": rows, "items": items, "values": values}
        return Finding.model_validate(fields | {"effect": "none"})

    def sheet(self, *findings: Finding) -> Sheet:
        if dropped := [finding.column for finding in findings if finding.fault == "drop"]:
            return self._sheet.without(dropped)
        by_place: dict[object, dict[int, Cell]] = {}
        for row, place, cell in (edit for finding in findings for edit in self._edits(finding)):
            if row in self._places:
                by_place.setdefault(place, {})[self._places[row]] = cell
        sheet = self._sheet
        for place, cells in by_place.items():
            sheet = sheet.with_cells(str(place), cells)
        return sheet

    def blanked(self, group: Sequence[str]) -> list[tuple[Sheet, int]]:
        """The part without these, and with gaps in them; each with the number of changed rows."""
        drafts = [d for name in group for among in self._groups if (d := self.draft(Probe(name, "null", among)))]
        emptied = {row for draft in drafts for row in draft.rows}
        return [(self._sheet.without(group), len(self.rows)), (self.sheet(*drafts), len(emptied) or 1)]

    def without_rows(self, rows: Collection[int]) -> Sheet:
        return self._sheet.take([place for row, place in self._places.items() if row not in rows])

    @abstractmethod
    def unread_groups(self) -> list[list[str]]:
        """The other editable ones, in groups that can be changed together."""

    @abstractmethod
    def plan(self, names: Sequence[str]) -> list[Probe]: ...

    @abstractmethod
    def neighbours(self, finding: Finding) -> dict[str, Neighbour]:
        """The changed field, and those that the task reads and that one check can name together with it."""

    @abstractmethod
    def profile(self, finding: Finding) -> ColumnProfile: ...

    @abstractmethod
    def _cells(self, probe: Probe) -> list[tuple[Occurrence, Cell]]: ...

    @abstractmethod
    def _edits(self, finding: Finding) -> Iterable[tuple[int, object, Cell]]:
        """Each changed row, the column or path in it, and its new cell."""


class ColumnMutations(Mutations):
    """For a table, whose rows all have the same columns."""

    def __init__(self, whole: Sheet, sample: Table, rows: list[int], reads: Sequence[str]) -> None:
        super().__init__(whole, rows)
        self.part = frame = sample.frame[rows]
        self._profile = {values.name: ColumnProfile(values) for values in sample.frame}
        self._part = {values.name: ColumnProfile(values) for values in frame}
        self.names = list(self._profile)
        self.editable = [name for name in self.names if whole.can_edit(name)]
        self.read = [name for name in reads if name in self.editable]
        among = range(0, len(rows), len(rows) // 2000 + 1)
        self._spread = spread_rows([self._part[n] for n in self.read or self.editable], among, self._rows_a_probe)

    def unread_groups(self) -> list[list[str]]:
        return [[name for name in self.editable if name not in self.read]]

    def plan(self, names: Sequence[str]) -> list[Probe]:
        self._planned = names
        plan = [Probe(name, fault) for fault in [*FAULTS, "drop"] for name in names]
        # A column that the analysis missed is not even known to be required.
        return sorted(plan, key=lambda probe: probe.fault != "drop" or probe.column in self.read)

    def neighbours(self, finding: Finding) -> dict[str, Neighbour]:
        profiles = {name: self._profile[name] for name in [finding.column, *self._planned]}
        return {name: Neighbour(p, [p.values[row] for row in finding.rows]) for name, p in profiles.items()}

    def profile(self, finding: Finding) -> ColumnProfile:
        return self._profile[finding.column]

    def _cells(self, probe: Probe) -> list[tuple[Occurrence, Cell]]:
        """Faults are made against the whole sample, so that an unseen value is not merely outside the part."""
        name, fault, _ = probe
        made = inject(fault, self._profile[name], [self.rows[place] for place in self._spread])
        cells = {row: made[row] for row in self.rows if row in made}
        if fault == "duplicate" and cells:
            cells = {self.rows[place]: cell for place, cell in inject(fault, self._part[name], self._spread).items()}
        return [(Occurrence(row, (), None), cell) for row, cell in cells.items()]

    def _edits(self, finding: Finding) -> Iterable[tuple[int, object, Cell]]:
        return zip(finding.rows or self.rows, repeat(finding.column), cycle(finding.values))


def rows_a_probe(rows: int) -> int:
    return max(1, min(MAX_ROWS, rows // 5))
