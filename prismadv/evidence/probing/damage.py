"""Tell what a fault did to a task, by comparing its run with those on the unchanged sample."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from prismadv.evidence.probing.outputs import GAP, INFINITY, Fields, as_cell, read_outputs
from prismadv.evidence.probing.report import Effect, Influence, brief
from prismadv.evidence.probing.runner import Run
from prismadv.evidence.profile import FieldProfile, RecordTree
from prismadv.evidence.profile.tree import last_key

EFFECTS: tuple[Effect, ...] = ("none", "warning", "damage", "crash")
# These are about the code and its libraries, whatever the data.
_NOT_ABOUT_DATA = re.compile(r"(Future|Deprecation|PendingDeprecation|Resource|Performance|SettingWithCopy)Warning")
_TELLING_VALUES = 8


class Observation(NamedTuple):
    effect: Effect
    detail: str = ""
    line: int | None = None
    influence: Influence = "computed"
    module_line: tuple[str, int] | None = None

    def reported(self) -> dict[str, object]:
        """As the fields of a finding."""
        module, line = self.module_line or (None, self.line)
        return {"effect": self.effect, "detail": brief(self.detail), "line": line, "module": module}


class Baseline:
    """Two runs on the sample: what differs between them is noise."""

    def __init__(self, first: Run, second: Run, sample: pl.DataFrame | RecordTree) -> None:
        shown: Iterable[pl.Series]
        if isinstance(sample, RecordTree):
            self._rows, paths = len(sample.records), sample.paths
            shown = (FieldProfile(name, path, partial(sample.places, path)).values for name, path in paths.items())
        else:
            self._rows, paths, shown = sample.height, {}, sample
        self._within = sample.within if isinstance(sample, RecordTree) else list
        self._keys = {name: last_key(path) for name, path in paths.items()}
        self._outputs, self._again = read_outputs(first), read_outputs(second)
        self._steady = {
            file: {name for name, cells in fields.items() if cells == self._again.get(file, {}).get(name)}
            for file, fields in self._outputs.items()
        }
        self._warnings = {_gist(warning.text) for warning in first.warnings + second.warnings}
        self._columns = {values.name: Counter(map(as_cell, values)) for values in shown}
        self._sources = {
            (file, name): self._copied_from(name, cells)
            for file, fields in self._outputs.items()
            for name, cells in fields.items()
        }
        self.is_steady = all(self._steady[file] == fields.keys() for file, fields in self._outputs.items())
        # Only then does an unchanged output show that a column has no influence.
        self.is_telling = self.is_steady and any(fields.keys() - {"", "words"} for fields in self._outputs.values())

    def gains(self, run: Run, cells: Collection[str]) -> bool:
        """Whether the run's output has more of these than the sample's."""
        before, after = (
            sum(cell in cells for fields in outputs.values() for values in fields.values() for cell in values)
            for outputs in (self._outputs, read_outputs(run))
        )
        return after > before

    def compare(self, run: Run, columns: Collection[str], changed_rows: int) -> Observation:
        """`columns` are those that were changed, and with them all fields that they hold."""
        if run.status != "succeeded":
            effect: Effect = "crash" if run.status == "crashed" else "warning"
            return Observation(effect, run.exception, run.line, module_line=run.module_line)
        outputs, columns = read_outputs(run), {*columns, *self._within(columns)}
        signs = [sign for file, fields in outputs.items() for sign in self._signs(file, fields, columns, changed_rows)]
        if len(outputs) < min(len(self._outputs), len(self._again)):
            signs.append(Observation("warning", f"{min(self._outputs.keys() - outputs.keys())} is not written"))
        warned = [w for w in run.warnings if _gist(w.text) not in self._warnings and not _NOT_ABOUT_DATA.match(w.text)]
        signs += [Observation("warning", *warning) for warning in warned]
        if signs:
            worst = max(signs, key=lambda sign: EFFECTS.index(sign.effect))
            return worst._replace(line=next((warning.line for warning in warned if warning.line), None))
        return Observation("none", influence=self._influence(outputs, columns))

    def _signs(self, file: str, fields: Fields, columns: Collection[str], changed_rows: int) -> Iterator[Observation]:
        before, again = self._outputs.get(file), self._again.get(file)
        if before is None or again is None:
            return
        computed = {name: cells for name, cells in fields.items() if not self._is_copy(file, name, columns)}
        for name, cells in computed.items():
            place = file if name in ("", "words") else f"{name} in {file}"
            for mark, noun in ((INFINITY, "infinite"), (GAP, "missing")):
                usual = max(before.get(name, []).count(mark), again.get(name, []).count(mark))
                gained = cells.count(mark) - usual
                # Where gaps are usual, a few rows more or less with one is no sign.
                if gained >= (changed_rows if usual else 1):
                    # Gaps where the task leaves some anyway, or passes the sample's own on, may be meant.
                    is_new = not usual and not self._columns.get(name, Counter())[mark]
                    # A new value makes a new group, which may be too small for a statistic.
                    is_new &= mark == INFINITY or name == "words" or gained > len(cells) - len(before.get(name, ()))
                    detail = f"{place} gains {gained} {noun} value{'s' * (gained > 1)}"
                    yield Observation("damage" if is_new else "warning", detail)
        per_row = [name for name in fields if len(before.get(name, ())) == len(again.get(name, ())) == self._rows]
        per_row = [name for name in per_row if name not in ("", "words")]
        if not per_row or changed_rows >= self._rows:
            return
        rows = max(len(fields[name]) for name in per_row)
        if rows != self._rows:
            yield Observation("damage" if rows > self._rows else "warning", f"{file} has {rows} rows for {self._rows}")
            return
        for name in per_row:
            if name in computed and name in self._steady[file]:
                others = (Counter(before[name]) - Counter(fields[name])).total() - changed_rows
                if others > max(changed_rows, self._rows // 4) and _shift(before[name], fields[name]):
                    yield Observation("warning", f"{name} in {file} changes for {others} other rows")

    def _influence(self, outputs: dict[str, Fields], columns: Collection[str]) -> Influence:
        changed = [
            (file, name)
            for file, names in self._steady.items()
            for name in names | (outputs.get(file, {}).keys() - self._outputs[file].keys())
            if outputs.get(file, {}).get(name) != self._outputs[file].get(name)
        ]
        if outputs.keys() != self._outputs.keys() or not all(self._is_copy(*field, columns) for field in changed):
            return "computed"
        return "unknown" if not self.is_telling else "copied" if changed else "none"

    def _is_copy(self, file: str, name: str, columns: Collection[str]) -> bool:
        if (file, name) in self._sources or not self._keys:
            return not self._sources.get((file, name), {name}).isdisjoint(columns)
        # A copy of another shape has other fields: one in place of an object's, or one inside a scalar's.
        kin = [old for old in self._outputs.get(file, ()) if old.startswith(f"{name}.") or name.startswith(f"{old}.")]
        if kin:
            return all(self._is_copy(file, old, columns) for old in kin)
        return any(self._keys.get(column) == name.rpartition(".")[2] for column in columns)

    def _copied_from(self, name: str, cells: list[str]) -> set[str]:
        """The sample's columns whose values a field merely repeats."""
        counts = Counter(cells)
        within = {column for column, values in self._columns.items() if counts.keys() - {GAP} <= values.keys()}
        if named := {column for column in within if column == name or name.endswith(f".{column}")}:
            return named
        if named := {column for column in within if self._keys.get(column) == name.rpartition(".")[2]}:
            return named
        return {column for column in within if len(counts) >= _TELLING_VALUES or counts == self._columns[column]}


def _shift(before: list[str], after: list[str]) -> bool:
    """Whether the middle values moved by more than a few rows would move a mean."""
    try:
        old, new = (sorted(map(float, cells)) for cells in (before, after))
    except ValueError:
        return True
    quartiles = [len(old) * part // 4 for part in (1, 2, 3)]
    spread = old[quartiles[2]] - old[quartiles[0]] or abs(old[quartiles[1]])
    return any(abs(old[place] - new[place]) > spread / 4 for place in quartiles)


def _gist(warning: str) -> str:
    return re.sub(r"[0-9]+", "", warning)
