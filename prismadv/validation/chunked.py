"""A file measured a chunk at a time, with the readings and the offending rows that it would have as one table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import polars as pl

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import SUMMED
from prismadv.suites.verdict import OffendingRow
from prismadv.tables.chunks import ChunkedFile, Rows, read_ahead
from prismadv.tables.names import resolve_name
from prismadv.tables.table import Table
from prismadv.tables.text import uniform_look
from prismadv.tables.views import RECORD, Shredder
from prismadv.validation.binding import Binding, needed_type
from prismadv.validation.engines.base import Failure, Measure, Reading
from prismadv.validation.judging import judge
from prismadv.validation.merging import MERGEABLE, Moments, may_offend, merged, moments_of
from prismadv.validation.offenders import MAX_OFFENDING_ROWS, find_offenders, offending_rows
from prismadv.validation.scopes import Measured, Offenders, Scope
from prismadv.validation.type_examples import Examples


class _Shredded(NamedTuple):
    shredder: Shredder
    # One for each scope.
    tables: list[Table]
    typing: object


def measure_in_chunks(scopes: Sequence[Scope], file: ChunkedFile) -> tuple[list[Measured], int]:
    """With the number of rows. The file must have some."""
    shred = partial(_shred, scopes, file)
    examples = Examples(lambda parts: shred(parts).typing)
    while True:
        tallies: list[_Tally] = []
        starts, rows, is_stale = {}, 0, False
        for number, chunk in read_ahead(file.chunks()):
            if not len(chunk):
                continue
            shredded = shred([*examples.parts, chunk])
            if shredded.typing != examples.typing:
                examples.learn(chunk, shredded.typing)
                file.examples = file.table(examples.parts)
                # Earlier chunks were measured with other types: learn the rest of them, and begin again.
                is_stale = rows > 0
                shredded = shredded if is_stale else shred([*examples.parts, chunk])
            if not is_stale:
                tallies = tallies or list(map(_Tally, scopes, shred(examples.parts).tables))
                for tally, table in zip(tallies, shredded.tables, strict=True):
                    tally.add(number, table)
            starts[number], rows = rows, rows + len(chunk)
        if not is_stale:
            break
    measured = [tally.finish() for tally in tallies]
    lead = sum(map(len, examples.parts))
    for number, chunk in _suspect_chunks(file, [search for tally in tallies for search in tally.searches.values()]):
        shredded = shred([*examples.parts, chunk])
        for tally, table in zip(tallies, shredded.tables, strict=True):
            tally.search(number, table, shredded.shredder, starts[number] - lead)
    return measured, rows


def _shred(scopes: Sequence[Scope], file: ChunkedFile, parts: list[Rows]) -> _Shredded:
    batch = file.table(parts)
    shredder = Shredder(batch)
    tables = [shredder.table(scope.path, scope.reads) if scope.has_views else batch for scope in scopes]
    return _Shredded(shredder, tables, list(map(_typing, scopes, tables)))


def _typing(scope: Scope, table: Table) -> object:
    """Whether a text that looks like a number counts as one depends on the rest of its column, too."""
    schema = dict(table.frame.schema)
    typed = (c.metric for c in scope.constraints if c.metric.kind == "type" or needed_type(c.metric) == "number")
    names = {resolve_name(name, schema) for metric in typed for name in metric.reads} - table.arrived_as.keys()
    looks = {name: uniform_look(table.frame[name]) for name in names if name and schema[name] == pl.String}
    return schema, set(table.arrived_as), looks


@dataclass
class _Search:
    """For the first offending rows of one violated constraint."""

    binding: Binding
    reading: Reading | Failure
    # The chunks that are yet to be searched, each with its offenders' places if those are known.
    chunks: dict[int, pl.Series | None]
    found: int = 0
    first: list[OffendingRow] = field(default_factory=list)
    one_a_record: list[OffendingRow] = field(default_factory=list)

    @property
    def shown(self) -> tuple[OffendingRow, ...]:
        return tuple((self.one_a_record if self.found > MAX_OFFENDING_ROWS else self.first)[:MAX_OFFENDING_ROWS])

    def add(self, constraint: Constraint, rows: pl.Series, frame: pl.DataFrame, shredder: Shredder, shift: int) -> None:
        self.found += len(rows)
        apart = rows.filter(shredder.enclosing_rows(constraint.scope, RECORD, rows).is_first_distinct())
        for kept, places in ((self.first, rows), (self.one_a_record, apart)):
            named = offending_rows(constraint, places.head(MAX_OFFENDING_ROWS), frame, shredder, MAX_OFFENDING_ROWS)
            kept += [row.model_copy(update={"row": row.row + shift}) for row in named]
        if len(self.one_a_record) >= MAX_OFFENDING_ROWS:
            self.chunks.clear()


def _suspect_chunks(file: ChunkedFile, searches: list[_Search]) -> Iterator[tuple[int, Rows]]:
    """No more is read than the searches still want."""
    chunks = file.chunks(lambda number: any(number in search.chunks for search in searches))
    while any(search.chunks for search in searches) and (chunk := next(chunks, None)):
        yield chunk
    chunks.close()


class _Tally:
    """What the chunks so far say of one scope's constraints. Each table begins with the rows of `examples`."""

    def __init__(self, scope: Scope, examples: Table) -> None:
        self._constraints, self._examples = scope.constraints, examples
        self._mergeable = [check for check in scope.constraints if check.metric.kind in MERGEABLE]
        self._others = [check for check in scope.constraints if check.metric.kind not in MERGEABLE]
        self._plan = scope.plan_of(self._mergeable, examples.frame.schema)
        self._last_plan = scope.plan_of(self._others, examples.frame.schema)
        self._readings: dict[int, list[Reading | Failure]] = {}
        self._moments: dict[int, list[Moments]] = defaultdict(list)
        self._kept: dict[int, pl.DataFrame] = {}
        self._kept_names = {c.name for m in self._last_plan.bindings if isinstance(m, Measure) for c in m.columns}
        self.searches: dict[Constraint, _Search] = {}

    def add(self, number: int, table: Table) -> None:
        frame = self._plan.frame_of(table).slice(self._examples.rows)
        self._readings[number] = readings = self._plan.read(frame)
        for place, (binding, reading) in enumerate(zip(self._plan.bindings, readings, strict=True)):
            has_rows = isinstance(reading, Reading) and reading.rows
            if has_rows and isinstance(binding, Measure) and binding.metric.kind in SUMMED:
                self._moments[place].append(moments_of(binding, frame))
        if self._kept_names:
            frame = self._last_plan.frame_of(table).slice(self._examples.rows)
            self._kept[number] = pl.DataFrame([frame[name] for name in sorted(self._kept_names)])

    def finish(self) -> Measured:
        answers = {**dict(self._merged()), **dict(self._measured_at_once())}
        bindings, readings = zip(*(answers[check] for check in self._constraints), strict=True)
        return Measured(bindings, readings, lambda check, *_: Offenders(self.searches[check].shown))

    def search(self, number: int, table: Table, shredder: Shredder, shift: int) -> None:
        frame = self._plan.frame_of(table)
        for check, search in self.searches.items():
            if number in search.chunks:
                if (rows := search.chunks.pop(number)) is None:
                    rows = find_offenders(check, search.binding, search.reading, table, frame)
                search.add(check, rows.filter(rows >= self._examples.rows), frame, shredder, shift)

    def _merged(self) -> Iterator[tuple[Constraint, tuple[Binding, Reading | Failure]]]:
        for place, (check, binding) in enumerate(zip(self._mergeable, self._plan.bindings, strict=True)):
            parts = {number: readings[place] for number, readings in self._readings.items()}
            reading = merged(check.metric.kind, binding, list(parts.values()), self._moments[place])
            if judge(check, reading)[0] == "violated":
                suspects = (number for number, part in parts.items() if may_offend(check, reading, part))
                self.searches[check] = _Search(binding, reading, dict.fromkeys(suspects))
            yield check, (binding, reading)

    def _measured_at_once(self) -> Iterator[tuple[Constraint, tuple[Binding, Reading | Failure]]]:
        frame = pl.concat(self._kept.values(), rechunk=False) if self._kept else pl.DataFrame()
        plan = self._last_plan
        for check, binding, reading in zip(self._others, plan.bindings, plan.read(frame), strict=True):
            if judge(check, reading)[0] == "violated":
                self.searches[check] = search = _Search(binding, reading, {})
                if isinstance(reading, Reading):
                    search.chunks = dict(self._by_chunk(find_offenders(check, binding, reading, Table(frame), frame)))
                elif may_offend(check, reading, reading):
                    search.chunks = dict.fromkeys(self._readings)
            yield check, (binding, reading)

    def _by_chunk(self, rows: pl.Series) -> Iterator[tuple[int, pl.Series]]:
        start = 0
        for number, kept in self._kept.items():
            first, last = rows.search_sorted(start), rows.search_sorted(start + kept.height)
            if last > first:
                yield number, rows[first:last] - start + self._examples.rows
            start += kept.height
