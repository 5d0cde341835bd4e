"""The rows that are to blame for a violation. They are looked for only after one."""

import math
from contextlib import suppress
from datetime import date

import polars as pl
from pydantic import JsonValue

from prismadv.predicates.paths import parse_view
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import GREATEST, LEAST, SHARES, Dependency, Frequency, GroupCompliance
from prismadv.suites.verdict import ABSENT_MARK, OffendingRow
from prismadv.tables import Table
from prismadv.tables.json_values import json_text
from prismadv.tables.names import resolve_name
from prismadv.tables.record_steps import ABSENT
from prismadv.tables.views import RECORD, Shredder
from prismadv.validation.binding import Binding, needed_type
from prismadv.validation.engines.base import Failure, MaskedReading, Measure, Reading
from prismadv.validation.engines.embedded.groups import GroupQuery
from prismadv.validation.engines.embedded.rows import (
    QUERY_ERRORS,
    among,
    magnitudes,
    metric_columns,
    row_filter,
    row_test,
)
from prismadv.validation.explaining import shortened
from prismadv.validation.judging import is_too_high

MAX_OFFENDING_ROWS = 5
_MAX_COLUMNS = 10
_MAX_ITEMS = 10


def find_offenders(
    constraint: Constraint, binding: Binding, reading: Reading | Failure, table: Table, frame: pl.DataFrame
) -> pl.Series:
    """Their positions in `table`, which has the rows of the constraint's scope. `frame` is it as the engine saw it."""
    if isinstance(reading, MaskedReading) and not is_too_high(constraint, reading):
        return pl.Series(reading.failing, dtype=pl.UInt32)
    names = [resolve_name(name, table.frame.columns) for name in constraint.reads]
    # A violation that another engine measured stands without its rows.
    with suppress(*QUERY_ERRORS):
        mask: pl.Expr | None = None
        if isinstance(binding, Measure) and isinstance(reading, Reading):
            if isinstance(binding.metric, GroupCompliance):
                return GroupQuery(binding.metric, binding).first_rows(frame, holding=is_too_high(constraint, reading))
            mask = _offends(constraint, binding, reading)
        elif needed_type(constraint.metric) == "number" and None not in names:
            texts = [name for name in names[: len(constraint.metric.reads)] if name and frame[name].dtype == pl.String]
            mask = pl.any_horizontal(~table.has_type(name, "number") for name in texts) if texts else None
        if mask is not None:
            return frame.select(mask.arg_true()).to_series()
    return pl.Series(dtype=pl.UInt32)


def offending_rows(
    constraint: Constraint, rows: pl.Series, frame: pl.DataFrame, shredder: Shredder, limit: int
) -> tuple[OffendingRow, ...]:
    """The first few of these rows, with their values."""
    names = [resolve_name(name, frame.columns) for name in constraint.reads]
    scope = constraint.scope
    records = shredder.enclosing_rows(scope, RECORD, rows)
    if scope != RECORD and len(rows) > limit:
        # One item a record, so that as many records as possible are named.
        firsts = records.is_first_distinct()
        rows, records = rows.filter(firsts), records.filter(firsts)
    shown = list(dict.fromkeys(view[0] if (view := parse_view(name)) else name for name in names if name is not None))

    def values(row: int) -> dict[str, JsonValue]:
        pairs = (
            (field, frame[field][row]) if isinstance(field, str) else shredder.value(field, scope, row)
            for field in shown[:_MAX_COLUMNS]
        )
        return {str(field): _shown(value) for field, value in pairs}

    return tuple(
        OffendingRow(row=record + 1, values=values(row))
        for row, record in zip(rows.head(limit), records.head(limit), strict=True)
    )


def _offends(constraint: Constraint, measure: Measure, reading: Reading) -> pl.Expr | None:
    kind, expectation, too_high = measure.metric.kind, constraint.expectation, is_too_high(constraint, reading)
    if kind in SHARES:
        measured, holds = row_test(measure)
        return among(measured, holds.fill_null(False) == too_high)
    where, columns = row_filter(measure), metric_columns(measure)
    if kind in LEAST | GREATEST:
        values, limit = magnitudes(measure), (min if kind in LEAST else max)(expectation.limits)
        beyond = values < limit if kind in LEAST else values > limit
        if not expectation.admits(limit):
            beyond |= values == limit
        return among(where, (values == reading.value) | beyond)
    if isinstance(measure.metric, Frequency | Dependency) and not too_high:
        keys = columns[:-1] if isinstance(measure.metric, Dependency) else columns
        counted = among(where, pl.any_horizontal(key.is_not_null() for key in keys)).fill_null(False)
        group = [*keys, counted.alias("counted")]
        if isinstance(measure.metric, Frequency):
            return counted & pl.struct(group).is_duplicated()
        # The first row of each dependent value, so that the few rows shown disagree with each other.
        is_first = pl.struct(*group, columns[-1]).is_first_distinct()
        return counted & is_first & (columns[-1].n_unique().over(group) > 1)
    return where if kind == "size" and expectation.admits(0) else None


def _shown(cell: object) -> JsonValue:
    if cell is ABSENT:
        return ABSENT_MARK
    if isinstance(cell, pl.Series | list):
        cell = list(cell[:_MAX_ITEMS])
        if not any(isinstance(item, dict | list) for item in cell):
            return [_shown(item) for item in cell]
    if isinstance(cell, dict | list):
        # A large tree is shown as the start of its text, so that a verdict still fits in a Kafka message.
        if (short := shortened(text := json_text(cell))) != text:
            return short
        return list(map(_shown, cell)) if isinstance(cell, list) else {key: _shown(cell[key]) for key in cell}
    if isinstance(cell, date):
        return cell.isoformat()
    # A longer integer is shown as text, since JSON writers refuse it.
    if isinstance(cell, int) and -(2**63) <= cell < 2**64:
        return cell
    if cell is None or (isinstance(cell, float) and math.isfinite(cell)):
        return cell
    return shortened(str(cell))
