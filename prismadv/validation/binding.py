"""Constraints tied to one schema: what the schema alone settles, and what an engine must measure."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from prismadv.predicates import TypeMismatch, columns_in, quote_name
from prismadv.predicates.paths import field_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import SUMMED, Compliance, Membership, Metric, Presence, TypeShare
from prismadv.tables import Table
from prismadv.tables.names import near_misses, resolve_name
from prismadv.validation.engines.base import NO_ROWS, BoundColumn, Engine, Failure, Measure, Reading, ScanEach
from prismadv.validation.engines.embedded.rows import QUERY_ERRORS, row_test
from prismadv.validation.live_keys import LiveKeys
from prismadv.validation.references import References

if TYPE_CHECKING:
    from prismadv.validation.engines.spark.parquet import ParquetBatch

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


@dataclass(frozen=True)
class Present:
    """A presence check that the schema meets."""


Binding = Measure | Failure | Present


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
        """`masked` has the ids of the shares whose readings should come with a mask."""
        self._references = references
        self._schema = schema
        # Whether a String column's cells have a type is worked out per batch, as a column of its own.
        self._type_columns: dict[str, tuple[str, str]] = {}
        self._copies: dict[str, str] = {}
        # So is whether a table that changes has a row's key.
        self._key_columns: dict[tuple[LiveKeys, Membership, tuple[str, ...]], str] = {}
        # And whether a row has a partner in a table that it is joined to.
        self._partner_columns: dict[Membership, tuple[str, pl.Expr] | None] = {}
        self.bindings = [self._bind(constraint) for constraint in constraints]
        measures = list(dict.fromkeys(binding for binding in self.bindings if isinstance(binding, Measure)))
        settled = list(dict.fromkeys(binding for binding in self.bindings if isinstance(binding, Failure)))
        places = {binding: place for place, binding in enumerate([*measures, *settled, Present()])}
        self._places = [places[binding] for binding in self.bindings]
        self._settled = settled
        self._measure_count = len(measures)
        wanted = {
            binding for check, binding in zip(constraints, self.bindings, strict=True) if masked and check.id in masked
        }
        measures = [replace(measure, masked=True) if measure in wanted else measure for measure in measures]
        self._scan = engine.prepare(measures) if measures else None
        self.scan_each: ScanEach | None = getattr(self._scan, "each", None)

    def frame_of(self, table: Table) -> pl.DataFrame:
        added = [table.has_type(*test).alias(name) for name, test in self._type_columns.items()]
        added += [table.frame.get_column(source).alias(name) for name, source in self._copies.items()]
        for (keys, metric, names), helper in self._key_columns.items():
            added.append(keys.has(metric, list(map(table.frame.get_column, names))).alias(helper))
        frame = table.frame.hstack(added) if added else table.frame
        for helper, is_found in filter(None, self._partner_columns.values()):
            frame = frame.hstack([_for_each_row(is_found, frame).alias(helper)])
        return frame

    def in_place(self, batch: "ParquetBatch") -> "ParquetBatch":
        return batch.extended(self._type_columns, self._copies)

    def read(
        self, frame: Any, *, is_blank: bool = False, measured: Sequence[Reading | Failure] | None = None
    ) -> list[Reading | Failure]:
        """One answer for each constraint, in order, on what `frame_of` or `in_place` gave.

        Without rows JSON has no columns either, and in such a blank batch none can be said to be missing.
        """
        rows = frame.height
        if measured is None:
            measured = self._scan(frame) if self._scan and rows else [NO_ROWS] * self._measure_count
        settled = [NO_ROWS] * len(self._settled) if is_blank else self._settled
        answers = [*measured, *settled, Reading(1, rows)]
        return [answers[place] for place in self._places]

    def _bind(self, constraint: Constraint) -> Binding:
        metric = constraint.metric
        wanted = constraint.reads
        if isinstance(metric, Presence):
            if metric.column in self._schema:
                return Present()
            if constraint.where is None:
                return self._missing([metric.column])
            # JSON has a column only if some record has its key, so only the filter's rows can lack it.
            metric, wanted = Compliance(predicate="false"), columns_in(constraint.where)
        columns = self._bound(wanted)
        if missing := [written for written in wanted if written not in columns]:
            return self._missing(missing)
        where = constraint.where
        for helper, _ in filter(None, map(self._partner_column, constraint.joined)):
            columns[helper] = BoundColumn(helper, helper, pl.Boolean())
            where = _narrowed(where, quote_name(helper))
        if isinstance(metric, TypeShare):
            return self._type_share(metric, where, columns)
        if isinstance(metric, Membership) and (keys := self._references.live(metric)):
            return self._live_membership(metric, keys, where, columns)
        read = [columns[written] for written in metric.reads]
        if needed := needed_type(metric):
            for _, name, dtype in read:
                if type_name(dtype) not in (needed, "null"):
                    measured = metric.kind.replace("_", " ")
                    return Failure(
                        "mismatch",
                        f"column {field_name(name)!r} is of type {type_name(dtype)}, so it has no {measured}",
                    )
        dtypes = tuple(column.dtype for column in read)
        lookup = self._references.lookup(metric, dtypes) if isinstance(metric, Membership) else None
        if isinstance(lookup, Failure):
            return lookup
        return Measure(metric, where, tuple(columns.values()), lookup)

    def _bound(self, wanted: Sequence[str]) -> dict[str, BoundColumn]:
        """Those that the schema has."""
        found = ((given, resolve_name(given, self._schema)) for given in wanted)
        return {
            given: BoundColumn(given, self._plain(name), self._schema[name])
            for given, name in found
            if name is not None
        }

    def _partner_column(self, join: Membership) -> tuple[str, pl.Expr] | None:
        """None if the keys cannot be compared, or the other table is not at hand or may yet get the partner."""
        if join in self._partner_columns:
            return self._partner_columns[join]
        self._partner_columns[join] = None
        columns = self._bound(join.columns)
        if columns.keys() >= set(join.columns):
            keys = tuple(columns[written] for written in join.columns)
            lookup = self._references.lookup(join, tuple(key.dtype for key in keys))
            if not isinstance(lookup, Failure):
                with suppress(TypeMismatch, *QUERY_ERRORS):
                    _, is_found = row_test(Measure(join, None, keys, lookup))
                    self._partner_columns[join] = self._unused(f"has partner {len(self._partner_columns)}?"), is_found
        return self._partner_columns[join]

    def _type_share(self, metric: TypeShare, where: str | None, columns: dict[str, BoundColumn]) -> Measure:
        """As the compliance of the present values, so that no engine needs to know how a cell arrived."""
        _, name, dtype = columns[metric.column]
        if dtype == pl.String:
            helper = self._unused(f"{name} is {metric.type}?")
            self._type_columns[helper] = (self._copies.get(name, name), metric.type)
            columns[helper] = BoundColumn(helper, helper, pl.Boolean())
            predicate = quote_name(helper)
        else:
            predicate = "true" if type_name(dtype) == metric.type else "false"
        present = f"{quote_name(metric.column)} IS NOT NULL"
        return Measure(Compliance(predicate=predicate), _narrowed(where, present), tuple(columns.values()))

    def _live_membership(
        self, metric: Membership, keys: LiveKeys, where: str | None, columns: dict[str, BoundColumn]
    ) -> Measure:
        """As a compliance too, so that no engine is given the table, and a change to it compiles nothing."""
        names = tuple(self._copies.get(columns[written].name, columns[written].name) for written in metric.columns)
        helper = self._key_columns.setdefault((keys, metric, names), self._unused(f"has key {len(self._key_columns)}?"))
        present = " AND ".join(f"{quote_name(written)} IS NOT NULL" for written in metric.columns)
        bound = (*columns.values(), BoundColumn(helper, helper, pl.Boolean()))
        return Measure(Compliance(predicate=quote_name(helper)), _narrowed(where, present), bound)

    def _plain(self, name: str) -> str:
        """Polars takes "*" and "^...$" for patterns, so such a column is measured under another name."""
        if name != "*" and not (name.startswith("^") and name.endswith("$")):
            return name
        copy = self._unused(f"({name})")
        self._copies[copy] = name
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
