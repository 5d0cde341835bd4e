"""A file measured a chunk at a time, with the readings and the offending rows that it would have as one table."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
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
from prismadv.validation.binding import needed_type
from prismadv.validation.engines.base import Failure, Measure, Reading
from prismadv.validation.judging import judge
from prismadv.validation.merging import MERGEABLE, Moments, may_offend, merged, moments_of
from prismadv.validation.offenders import MAX_OFFENDING_ROWS, find_offenders, offending_rows
from prismadv.validation.scopes import Answers, Offenders, Scope, answers_of

# A row that changes a type is kept with its neighbours, up to this share of its chunk, which shortens the search.
_SHARE_KEPT = 1 / 256


class _Shredded(NamedTuple):
    shredder: Shredder
    # One for each scope.
    tables: list[Table]
    typing: object


def measure_in_chunks(scopes: Sequence[Scope], file: ChunkedFile) -> tuple[Answers, int]:
    """With the number of rows. The file must have some."""
    shred = partial(_shred, scopes, file)
    examples = _Examples(lambda parts: shred(parts).typing)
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
    answers = {number: answer for tally in tallies for number, answer in tally.finish().items()}
    lead = sum(map(len, examples.parts))
    for number, chunk in _suspect_chunks(file, [search for tally in tallies for search in tally.searches.values()]):
        shredded = shred([*examples.parts, chunk])
        for tally, table in zip(tallies, shredded.tables, strict=True):
            tally.search(number, table, shredded.shredder, starts[number] - lead)
    return answers, rows


def _shred(scopes: Sequence[Scope], file: ChunkedFile, parts: list[Rows]) -> _Shredded:
    shredder = Shredder(file.table(parts))
    tables = [scope.table_of(shredder) for scope in scopes]
    return _Shredded(shredder, tables, list(map(_typing, scopes, tables)))


def _typing(scope: Scope, table: Table) -> object:
    """Whether a text that looks like a number counts as one depends on the rest of its column, too."""
    schema = dict(table.frame.schema)
    typed = (c.metric for c in scope.constraints if c.metric.kind == "type" or needed_type(c.metric) == "number")
    names = {resolve_name(name, schema) for metric in typed for name in metric.reads} - table.arrived_as.keys()
    looks = {name: uniform_look(table.frame[name]) for name in names if name and schema[name] == pl.String}
    return schema, set(table.arrived_as), looks


@dataclass
class _Examples:
    """The few rows that give a file's columns their types. Any chunk behind them reads as in the whole file."""

    # All that a table of these rows has in common with other tables that are measured alike.
    typing_of: Callable[[list[Rows]], object]
    parts: list[Rows] = field(default_factory=list)
    typing: object = None

    def learn(self, rows: Rows, typing: object) -> None:
        """Keep enough of the rows to have `typing`, which is that of the examples and the rows together."""
        few = max(int(len(rows) * _SHARE_KEPT), 1)
        if not self.parts:
            self._keep(rows[:few])
        while self.typing != typing:
            self._keep(self._telling(rows, few))

    def _telling(self, rows: Rows, few: int) -> Rows:
        """Of rows that change the typing, the first that do."""
        if len(rows) > few:
            for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
                if self.typing_of([*self.parts, half]) != self.typing:
                    return self._telling(half, few)
        return rows

    def _keep(self, rows: Rows) -> None:
        self.parts.append(rows)
        self.typing = self.typing_of(self.parts)


@dataclass
class _Search:
    """For the first offending rows of one violated constraint."""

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
        self._scope, self._examples = scope, examples
        checks, schema = dict.fromkeys(scope.constraints), examples.frame.schema
        self._plan = scope.plan_of([check for check in checks if check.metric.kind in MERGEABLE], schema)
        self._last_plan = scope.plan_of([check for check in checks if check.metric.kind not in MERGEABLE], schema)
        self._readings: dict[int, list[Reading | Failure]] = {}
        self._moments: dict[int, list[Moments]] = defaultdict(list)
        self._kept: dict[int, pl.DataFrame] = {}
        self._kept_names = {column.name for measure in self._last_plan.measures for column in measure.columns}
        self.searches: dict[Constraint, _Search] = {}

    def add(self, number: int, table: Table) -> None:
        frame = self._plan.frame_of(table).slice(self._examples.rows)
        [self._readings[number]] = self._plan.read([frame])
        for place, binding in enumerate(self._plan.bindings.values()):
            reading = self._readings[number][place]
            has_rows = isinstance(reading, Reading) and reading.rows
            if has_rows and isinstance(binding, Measure) and binding.metric.kind in SUMMED:
                self._moments[place].append(moments_of(binding, frame))
        if self._kept_names:
            frame = self._last_plan.frame_of(table).slice(self._examples.rows)
            self._kept[number] = pl.DataFrame([frame[name] for name in sorted(self._kept_names)])

    def finish(self) -> Answers:
        found = dict([*self._merged(), *self._measured_at_once()])
        readings = [found[check] for check in self._scope.constraints]
        return answers_of(self._scope.numbers, readings, lambda check, _: Offenders(self.searches[check].shown))

    def search(self, number: int, table: Table, shredder: Shredder, shift: int) -> None:
        frame, bindings = self._plan.frame_of(table), self._plan.bindings | self._last_plan.bindings
        for check, search in self.searches.items():
            if number in search.chunks:
                if (rows := search.chunks.pop(number)) is None:
                    rows = find_offenders(check, bindings[check], search.reading, table, frame)
                search.add(check, rows.filter(rows >= self._examples.rows), frame, shredder, shift)

    def _merged(self) -> Iterator[tuple[Constraint, Reading | Failure]]:
        for place, (check, binding) in enumerate(self._plan.bindings.items()):
            parts = {number: readings[place] for number, readings in self._readings.items()}
            reading = merged(check.metric.kind, binding, list(parts.values()), self._moments[place])
            if judge(check, reading)[0] == "violated":
                suspects = (number for number, part in parts.items() if may_offend(check, reading, part))
                self.searches[check] = _Search(reading, dict.fromkeys(suspects))
            yield check, reading

    def _measured_at_once(self) -> Iterator[tuple[Constraint, Reading | Failure]]:
        frame = pl.concat(self._kept.values(), rechunk=False) if self._kept else pl.DataFrame()
        [readings] = self._last_plan.read([frame])
        for (check, binding), reading in zip(self._last_plan.bindings.items(), readings, strict=True):
            if judge(check, reading)[0] == "violated":
                self.searches[check] = search = _Search(reading, {})
                if isinstance(reading, Reading):
                    search.chunks = dict(self._by_chunk(find_offenders(check, binding, reading, Table(frame), frame)))
                elif may_offend(check, reading, reading):
                    search.chunks = dict.fromkeys(self._readings)
            yield check, reading

    def _by_chunk(self, rows: pl.Series) -> Iterator[tuple[int, pl.Series]]:
        start = 0
        for number, kept in self._kept.items():
            first, last = rows.search_sorted(start), rows.search_sorted(start + kept.height)
            if last > first:
                yield number, rows[first:last] - start + self._examples.rows
            start += kept.height
