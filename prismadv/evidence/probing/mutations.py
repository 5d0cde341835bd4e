"""What the search needs to know of a sample: the probes that it has, and the file with one of them in it."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol

import polars as pl

from prismadv.evidence.faults import FAULTS, Sheet, inject, spread_rows
from prismadv.evidence.probing.report import MAX_ROWS, MAX_TEXT, Among, Finding
from prismadv.evidence.profile import ColumnProfile, RecordTree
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


class Mutations(Protocol):
    """Findings count rows in the whole sample, though the sheets hold only the part that is used."""

    part: pl.DataFrame | RecordTree
    names: list[str]
    editable: list[str]
    read: list[str]  # Those that the code is known to name.

    def unread_groups(self) -> list[list[str]]:
        """The other editable ones, in groups that can be changed together."""

    def blanked(self, group: Sequence[str]) -> list[tuple[Sheet, int]]:
        """The part without these, and with gaps in them; each with the number of changed rows."""

    def touched(self, names: Collection[str]) -> Collection[str]:
        """Those that change when these do."""

    def plan(self, names: Sequence[str]) -> list[Probe]: ...

    def draft(self, probe: Probe) -> Finding | None:
        """The change, as yet without an effect; None if the fault does not apply."""

    def sheet(self, *findings: Finding) -> Sheet: ...

    def without_rows(self, rows: Collection[int]) -> Sheet: ...

    def neighbours(self, finding: Finding) -> dict[str, Neighbour]:
        """The changed field, and those that the task reads and that one check can name together with it."""

    def profile(self, finding: Finding) -> ColumnProfile: ...


class ColumnMutations:
    """For a table, whose rows all have the same columns."""

    def __init__(self, sheet: Sheet, sample: Table, rows: list[int], reads: Sequence[str]) -> None:
        self._sheet, self._rows, frame = sheet, rows, sample.frame[rows]
        self.part: pl.DataFrame | RecordTree = frame
        self._places = {row: place for place, row in enumerate(rows)}
        self._profile = {values.name: ColumnProfile(values) for values in sample.frame}
        self._part = {values.name: ColumnProfile(values) for values in frame}
        self.names = list(self._profile)
        self.editable = [name for name in self.names if sheet.can_edit(name)]
        self.read = [name for name in reads if name in self.editable]
        self._planned: Sequence[str] = self.read  # With those that the analysis missed, once they are known.
        among = range(0, len(rows), len(rows) // 2000 + 1)
        self._spread = spread_rows([self._part[n] for n in self.read or self.editable], among, rows_a_probe(len(rows)))

    def unread_groups(self) -> list[list[str]]:
        return [[name for name in self.editable if name not in self.read]]

    def blanked(self, group: Sequence[str]) -> list[tuple[Sheet, int]]:
        emptied = self._sheet
        for name in group:
            emptied = emptied.with_cells(name, dict.fromkeys(self._spread))
        return [(self._sheet.without(group), len(self._rows)), (emptied, len(self._spread))]

    def touched(self, names: Collection[str]) -> Collection[str]:
        return names

    def plan(self, names: Sequence[str]) -> list[Probe]:
        self._planned = names
        plan = [Probe(name, fault) for fault in [*FAULTS, "drop"] for name in names]
        # A column that the analysis missed is not even known to be required.
        return sorted(plan, key=lambda probe: probe.fault != "drop" or probe.column in self.read)

    def draft(self, probe: Probe) -> Finding | None:
        """Faults are made against the whole sample, so that an unseen value is not merely outside the part."""
        name, fault, _ = probe
        if fault == "drop":
            return Finding(column=name, fault=fault, effect="none")
        made = inject(fault, self._profile[name], [self._rows[place] for place in self._spread])
        cells = {row: made[row] for row in self._rows if row in made}
        if fault == "duplicate" and cells:
            cells = {self._rows[place]: cell for place, cell in inject(fault, self._part[name], self._spread).items()}
        cells = {row: cell for row, cell in cells.items() if len(str(cell)) <= MAX_TEXT}
        rows, values = ((), tuple(cells.values())[:1]) if fault == "constant" else (tuple(cells), tuple(cells.values()))
        fields = {"column": name, "fault": fault, "rows": rows, "values": values, "effect": "none"}
        return Finding.model_validate(fields) if cells else None

    def sheet(self, *findings: Finding) -> Sheet:
        sheet = self._sheet
        for finding in findings:
            if finding.fault == "drop":
                sheet = sheet.without([finding.column])
                continue
            rows = finding.rows or self._rows
            values = finding.values if finding.rows else finding.values * len(rows)
            sheet = sheet.with_cells(
                finding.column, dict(zip(map(self._places.__getitem__, rows), values, strict=True))
            )
        return sheet

    def without_rows(self, rows: Collection[int]) -> Sheet:
        return self._sheet.take([place for row, place in self._places.items() if row not in rows])

    def neighbours(self, finding: Finding) -> dict[str, Neighbour]:
        profiles = {name: self._profile[name] for name in [finding.column, *self._planned]}
        return {name: Neighbour(p, [p.values[row] for row in finding.rows]) for name, p in profiles.items()}

    def profile(self, finding: Finding) -> ColumnProfile:
        return self._profile[finding.column]


def rows_a_probe(rows: int) -> int:
    return max(1, min(MAX_ROWS, rows // 5))
