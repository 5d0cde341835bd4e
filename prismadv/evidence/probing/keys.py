"""Probes between tables: a key that the other side lacks, and one that it has twice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from prismadv.evidence.faults import Sheet
from prismadv.evidence.probing.damage import EFFECTS, Baseline, Observation
from prismadv.evidence.probing.links import Link
from prismadv.evidence.probing.outputs import read_outputs
from prismadv.evidence.probing.report import KeyFinding
from prismadv.evidence.probing.runner import Run
from prismadv.evidence.probing.trials import OutOfTimeError, RunningTask


class Confirmed(NamedTuple):
    link: Link
    rows: list[int]
    unmatched: Observation


class KeySearch:
    def __init__(self, task: RunningTask, sheets: Mapping[str, Sheet]) -> None:
        self._task, self._sheets = task, sheets
        self._baselines: dict[str, Baseline] = {}

    def confirm(self, link: Link) -> Confirmed | None:
        """A column is looked up if what a new value does to the task is undone by giving the other table that key."""
        new, own, other = link.unmatched(), link.sample.name, link.target.name
        changed = self._sheets[own].with_cells(link.column, new)
        lacking = self._run({own: changed})
        seen = self._baseline(link).compare(lacking, [link.column], len(new))
        if seen.effect == "none" and seen.influence != "computed":
            return None
        size, found = link.target.table.rows, link.rows_found_by(new)
        renamed = {link.values[row]: key for row, key in new.items()}
        added = {size + place: renamed[link.keys[row]] for place, row in enumerate(found)}
        extended = self._sheets[other].take([*range(size), *found]).with_cells(link.key, added)
        matched = self._run({own: changed, other: extended})
        mended = self._baseline(link).compare(matched, [link.column], len(new))
        if seen.effect != "none" or mended.effect != "none":
            is_looked_up = mended.effect == "none" or (seen.effect == "crash" and mended.effect == "warning")
        else:
            is_looked_up = read_outputs(matched) != read_outputs(lacking) and self._is_idle({other: extended})
        return Confirmed(link, list(new), seen) if is_looked_up else None

    def findings(self, group: Sequence[Confirmed]) -> Iterator[KeyFinding]:
        """Of the columns that make one key."""
        link, rows, unmatched = max(group, key=lambda one: EFFECTS.index(one.unmatched.effect))
        columns, keys = tuple(one.link.column for one in group), tuple(one.link.key for one in group)
        between = {"columns": columns, "reference": link.target.name, "reference_columns": keys}
        yield KeyFinding.model_validate({"fault": "unmatched", **between, **unmatched.reported()})
        if link.target.table.frame.select(keys).drop_nulls().is_duplicated().any():
            return
        twice = self._sheets[link.target.name].take([*range(link.target.table.rows), *link.rows_found_by(rows)])
        try:
            seen = self._baseline(link).compare(self._run({link.target.name: twice}), columns, len(rows))
        except OutOfTimeError:
            return
        if seen.effect == "none" and seen.influence == "computed":
            seen = Observation("warning", "its results changed")
        yield KeyFinding.model_validate({"fault": "repeated", **between, **seen.reported()})

    def _is_idle(self, changed: Mapping[str, Sheet]) -> bool:
        return read_outputs(self._run(changed)) == read_outputs(self._task.clean[1])

    def _baseline(self, link: Link) -> Baseline:
        """Outputs are set against the table that looks up, since they would have a row for each of its own."""
        if link.sample.name not in self._baselines:
            self._baselines[link.sample.name] = self._task.baseline_on(link.sample.table)
        return self._baselines[link.sample.name]

    def _run(self, changed: Mapping[str, Sheet]) -> Run:
        return self._task.run({name: sheet.to_bytes() for name, sheet in changed.items()})


def by_key(confirmed: Sequence[Confirmed]) -> list[list[Confirmed]]:
    """Columns that each find several rows of the same table are taken for the parts of one key."""
    parts: dict[tuple[str, str], list[Confirmed]] = defaultdict(list)
    for one in confirmed:
        if not one.link.is_to_one:
            parts[one.link.sample.name, one.link.target.name].append(one)
    return [*([one] for one in confirmed if one.link.is_to_one), *parts.values()]
