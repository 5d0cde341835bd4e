"""Constraints tied to one schema: what the schema alone settles, and what an engine must measure."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import polars as pl

from prismadv.predicates import columns_in, quote_name
from prismadv.predicates.paths import field_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import SHARES, SUMMED, Compliance, Membership, Metric, Presence, TypeShare
from prismadv.tables import Table
from prismadv.tables.names import near_misses, resolve_name
from prismadv.validation.engines.base import NO_ROWS, BoundColumn, Engine, Failure, Measure, Reading, Scan, ScanEach
from prismadv.validation.engines.embedded.rows import QUERY_ERRORS, row_test
from prismadv.validation.references import References

Schema = Mapping[str, pl.DataType]

_NEEDED_TYPES = dict.fromkeys((*SUMMED, "minimum", "maximum", "approximate_quantile", "correlation"), "number")
_NEEDED_TYPES |= {"min_length": "text", "max_length": "text"}
_TYPE_NAMES: dict[type, str] = {
    pl.Int64: "number",
    pl.Float64: "number",
    pl.Boolean: "boolean",
    pl.String: "text",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.List: "list",
}


# "present" is for a presence check that the schema meets.
Binding = Measure | Failure | Literal["present"]


class Plan:
    """All constraints on one schema, with equal measures merged into one scan."""

    def __init__(
        self,
        constraints: Sequence[Constraint],
        schema: Schema,
        engine: Engine,
        references: References,
        masked: Collection[str] = (),
    ) -> None:
        """`masked` has the ids of the constraints whose readings, if they are shares, should come with a mask."""
        self._references, self._schema = references, schema
        # Whether a String column's cells have a type is worked out per batch, as a column of its own.
        self.type_columns: dict[str, tuple[str, str]] = {}
        self.copies: dict[str, str] = {}
        # So is whether a table that changes has a row's key, and whether a row has a partner in a joined table.
        self._look_ups: dict[tuple[str, Membership], tuple[str, Callable[[pl.DataFrame], pl.Series]]] = {}
        self.bindings = {constraint: self._bind(constraint) for constraint in constraints}
        distinct = dict.fromkeys(self.bindings.values())
        self.measures = [binding for binding in distinct if isinstance(binding, Measure)]
        self._settled = [binding for binding in distinct if isinstance(binding, Failure)]
        places = {binding: place for place, binding in enumerate([*self.measures, *self._settled, "present"])}
        self._places = [places[self.bindings[constraint]] for constraint in constraints]
        wanted = {self.bindings[c] for c in constraints if masked and c.id in masked and c.metric.kind in SHARES}
        measures = [replace(measure, masked=True) if measure in wanted else measure for measure in self.measures]
        scan: Scan = engine.prepare(measures) if measures else lambda _: ()
        self._scan_each: ScanEach = getattr(scan, "each", partial(map, scan))

    def frame_of(self, table: Table) -> pl.DataFrame:
        added = [table.has_type(*test).alias(name) for name, test in self.type_columns.items()]
        added += [table.frame.get_column(source).alias(name) for name, source in self.copies.items()]
        frame = table.frame.hstack(added) if added else table.frame
        for name, look_up in self._look_ups.values():
            frame = frame.hstack([look_up(frame).alias(name)])
        return frame

    def read(self, frames: Sequence[Any]) -> Iterator[list[Reading | Failure]]:
        """For each frame that `frame_of` gave, or batch that Spark reads in place, every constraint's reading."""
        scanned = iter(self._scan_each([frame for frame in frames if frame.height]))
        for frame in frames:
            measured = next(scanned) if frame.height else [NO_ROWS] * len(self.measures)
            answers = [*measured, *self._settled, Reading(1, frame.height)]
            yield [answers[place] for place in self._places]

    def _bind(self, constraint: Constraint) -> Binding:
        metric = constraint.metric
        wanted = constraint.reads
        if isinstance(metric, Presence):
            if metric.column in self._schema:
                return "present"
            if constraint.where is None:
                return self._missing([metric.column])
            # JSON has a column only if some record has its key, so only the filter's rows can lack it.
            metric, wanted = Compliance(predicate="false"), columns_in(constraint.where)
        columns = self._bound(wanted)
        if missing := [written for written in wanted if written not in columns]:
            return self._missing(missing)
        where = constraint.where
        for helper in filter(None, map(self._partner_column, constraint.joined)):
            where = _narrowed(where, _bind_helper(helper, columns))
        if test := self._test_of_values(metric, columns):
            present = " AND ".join(f"{quote_name(written)} IS NOT NULL" for written in metric.reads)
            return Measure(Compliance(predicate=test), _narrowed(where, present), tuple(columns.values()))
        read = [columns[written] for written in metric.reads]
        if needed := needed_type(metric):
            for _, name, dtype in read:
                if type_name(dtype) not in (needed, "null"):
                    found = f"column {field_name(name)!r} is of type {type_name(dtype)}"
                    return Failure("mismatch", f"{found}, so it has no {metric.kind.replace('_', ' ')}")
        dtypes = tuple(column.dtype for column in read)
        lookup = self._references.lookup(metric, dtypes) if isinstance(metric, Membership) else None
        if isinstance(lookup, Failure):
            return lookup
        return Measure(metric, where, tuple(columns.values()), lookup)

    def _bound(self, wanted: Sequence[str]) -> dict[str, BoundColumn]:
        """Those that the schema has."""
        found = {given: name for given in wanted if (name := resolve_name(given, self._schema)) is not None}
        return {given: BoundColumn(given, self._plain(name), self._schema[name]) for given, name in found.items()}

    def _partner_column(self, join: Membership) -> str | None:
        """None if the keys cannot be compared, or the other table is not at hand or may yet get the partner."""
        columns = self._bound(join.columns)
        if columns.keys() >= set(join.columns):
            keys = tuple(columns[written] for written in join.columns)
            lookup = self._references.lookup(join, tuple(key.dtype for key in keys))
            if not isinstance(lookup, Failure):
                with suppress(*QUERY_ERRORS):
                    _, is_found = row_test(Measure(join, None, keys, lookup))
                    return self._look_up_column("partner", join, partial(_for_each_row, is_found))
        return None

    def _test_of_values(self, metric: Metric, columns: dict[str, BoundColumn]) -> str | None:
        """A type share, or a membership in a table that changes, as a predicate on the present values.

        So no engine needs to know how a cell arrived, none is given that table, and a change to it compiles nothing.
        """
        if isinstance(metric, TypeShare):
            _, name, dtype = columns[metric.column]
            if dtype != pl.String:
                return "true" if type_name(dtype) == metric.type else "false"
            helper = self._unused(f"{name} is {metric.type}?")
            self.type_columns[helper] = (self.copies.get(name, name), metric.type)
            return _bind_helper(helper, columns)
        if isinstance(metric, Membership) and (keys := self._references.live(metric)):
            names = [columns[written].name for written in metric.columns]
            helper = self._look_up_column("key", metric, lambda frame: keys.has(metric, [frame[n] for n in names]))
            return _bind_helper(helper, columns)
        return None

    def _look_up_column(self, sought: str, metric: Membership, look_up: Callable[[pl.DataFrame], pl.Series]) -> str:
        name = self._unused(f"has {sought} {len(self._look_ups)}?")
        return self._look_ups.setdefault((sought, metric), (name, look_up))[0]

    def _plain(self, name: str) -> str:
        """Polars takes "*" and "^...$" for patterns, so such a column is measured under another name."""
        if name != "*" and not (name.startswith("^") and name.endswith("$")):
            return name
        copy = self._unused(f"({name})")
        self.copies[copy] = name
        return copy

    def _unused(self, name: str) -> str:
        while name in self._schema:
            name += "'"
        return name

    def _missing(self, names: list[str]) -> Failure:
        parts = []
        for name in names:
            near = " and ".join(map(repr, near_misses(name, self._schema)))
            parts.append(f"column {name!r} is missing" + (f" (the batch has {near})" if near else ""))
        return Failure("missing", "; ".join(parts))


def _bind_helper(name: str, columns: dict[str, BoundColumn]) -> str:
    """Adds a column of booleans that the plan works out, and gives its name in SQL."""
    columns[name] = BoundColumn(name, name, pl.Boolean())
    return quote_name(name)


def _for_each_row(test: pl.Expr, frame: pl.DataFrame) -> pl.Series:
    """A test of a column of nulls has one answer for all rows. One that fails leaves no row out."""
    try:
        answers = frame.select(test).to_series()
    except QUERY_ERRORS:
        answers = pl.Series([True])
    return answers if len(answers) == frame.height else answers.new_from_index(0, frame.height)


def _narrowed(where: str | None, condition: str) -> str:
    # The line break ends a comment at the end of the filter.
    return condition if where is None else f"CAST(({where}\n) AS BOOLEAN) AND {condition}"


def needed_type(metric: Metric) -> str | None:
    """The type that the metric's columns must have, if only one will do."""
    return _NEEDED_TYPES.get(metric.kind)


def type_name(dtype: pl.DataType) -> str:
    return _TYPE_NAMES.get(type(dtype), "null")
