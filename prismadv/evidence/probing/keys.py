"""Probes between tables: a key that the other side lacks, and one that it has twice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from prismadv.errors import InputError
from prismadv.evidence.faults import Sheet, open_sheet
from prismadv.evidence.probing.damage import EFFECTS, Observation
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.links import Link
from prismadv.evidence.probing.outputs import read_outputs
from prismadv.evidence.probing.report import MAX_KEYS, KeyFinding
from prismadv.evidence.probing.runner import Run
from prismadv.evidence.probing.trials import OutOfTimeError, RunningTask
from prismadv.tables.grouping import grouped


class Confirmed(NamedTuple):
    link: Link
    rows: list[int]
    unmatched: Observation


class KeySearch:
    def __init__(self, task: RunningTask, samples: Sequence[NamedSample]) -> None:
        self._task, tables = task, {sample.name: sample.table for sample in samples}
        # Outputs are set against the table that looks up, since they would have a row for each of its own.
        self._baseline = cache(lambda name: task.baseline_on(tables[name]))
        self._sheets: dict[str, Sheet] = {}
        for sample in samples:
            with suppress(InputError):  # The table's own report says why.
                self._sheets[sample.name] = open_sheet(sample.path, sample.table)
        self.findings: dict[str, list[KeyFinding]] = defaultdict(list)  # By the table that looks up.
        self.confirmed: list[Link] = []
        self.untried: list[Link] = []

    def run(self, links: Sequence[Link]) -> None:
        editable = list(filter(self._can_edit, links))[:MAX_KEYS]
        by_tables = grouped(((link.sample.name, link.target.name), link) for link in editable)
        for (table, _), between in by_tables.items():
            found: list[Confirmed] = []
            for link in between:
                try:
                    if all(link.column != one.link.column for one in found) and (new := self._confirm(link)):
                        found.append(new)
                except OutOfTimeError:
                    self.untried.append(link)
            self.confirmed += [one.link for one in found]
            # Columns that each find several rows of the same table are taken for the parts of one key.
            parts = [one for one in found if not one.link.is_to_one]
            for group in filter(None, [*([one] for one in found if one.link.is_to_one), parts]):
                self.findings[table] += self._findings(group)

    def _can_edit(self, link: Link) -> bool:
        ends = ((link.sample.name, link.column), (link.target.name, link.key))
        return all(name in self._sheets and self._sheets[name].can_edit(column) for name, column in ends)

    def _confirm(self, link: Link) -> Confirmed | None:
        """A column is looked up if what a new value does to the task is undone by giving the other table that key."""
        new, own, other = link.unmatched(), link.sample.name, link.target.name
        changed = self._sheets[own].with_cells(link.column, new)
        lacking = self._run({own: changed})
        seen = self._baseline(own).compare(lacking, [link.column], len(new))
        if seen.effect == "none" and seen.influence != "computed":
            return None
        size, found = link.target.table.rows, link.rows_found_by(new)
        renamed = {link.values[row]: key for row, key in new.items()}
        added = {size + place: renamed[link.keys[row]] for place, row in enumerate(found)}
        extended = self._sheets[other].take([*range(size), *found]).with_cells(link.key, added)
        matched = self._run({own: changed, other: extended})
        mended = self._baseline(own).compare(matched, [link.column], len(new))
        if seen.effect != "none" or mended.effect != "none":
            is_looked_up = mended.effect == "none" or (seen.effect == "crash" and mended.effect == "warning")
        else:
            is_looked_up = read_outputs(matched) != read_outputs(lacking) and self._is_idle({other: extended})
        return Confirmed(link, list(new), seen) if is_looked_up else None

    def _findings(self, group: Sequence[Confirmed]) -> Iterator[KeyFinding]:
        """Of the columns that make one key."""
        link, rows, unmatched = max(group, key=lambda one: EFFECTS.index(one.unmatched.effect))
        columns, keys = tuple(one.link.column for one in group), tuple(one.link.key for one in group)
        between = {"columns": columns, "reference": link.target.name, "reference_columns": keys}
        yield KeyFinding.model_validate({"fault": "unmatched", **between, **unmatched.reported()})
        if link.target.table.frame.select(keys).drop_nulls().is_duplicated().any():
            return
        twice = self._sheets[link.target.name].take([*range(link.target.table.rows), *link.rows_found_by(rows)])
        try:
            seen = self._baseline(link.sample.name).compare(self._run({link.target.name: twice}), columns, len(rows))
        except OutOfTimeError:
            return
        if seen.effect == "none" and seen.influence == "computed":
            seen = Observation("warning", "its results changed")
        yield KeyFinding.model_validate({"fault": "repeated", **between, **seen.reported()})

    def _is_idle(self, changed: Mapping[str, Sheet]) -> bool:
        return read_outputs(self._run(changed)) == read_outputs(self._task.clean[1])

    def _run(self, changed: Mapping[str, Sheet]) -> Run:
        return self._task.run({name: sheet.to_bytes() for name, sheet in changed.items()})
