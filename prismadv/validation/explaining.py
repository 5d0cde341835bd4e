"""What was seen, in words and in a few rows. Rows are looked for only after a violation."""

import math
from contextlib import suppress
from datetime import date

import polars as pl
from pydantic import JsonValue

from prismadv.constraints.constraint import Constraint
from prismadv.constraints.expectation import parse_expectation
from prismadv.constraints.metrics import Compliance, DistinctCount, Frequency, Presence, Size, Statistic, TypeShare
from prismadv.engines.base import Failure, Measure, Reading
from prismadv.engines.embedded import QUERY_ERRORS, column_values, frequency_key, row_condition
from prismadv.tables import Table
from prismadv.tables.names import resolve_name
from prismadv.tables.text import has_type
from prismadv.validation.binding import Binding
from prismadv.verdict import OffendingRow, Status

MAX_OFFENDING_ROWS = 5
_MAX_COLUMNS = 10
_MAX_CHARACTERS = 200
_MAX_ITEMS = 10
_TYPE_WORDS = {"number": "numbers", "boolean": "booleans", "text": "text"}


def describe(constraint: Constraint, status: Status, reading: Reading | Failure) -> str:
    if isinstance(reading, Failure):
        return reading.detail
    value, rows = reading
    if value is None or status == "not_applicable":
        return f"{rows:,} rows to measure, of the {constraint.min_rows:,} needed" if rows else "no rows to measure"
    match constraint.metric:
        case Size():
            return f"the row count is {rows:,}"
        case Presence(column=column):
            return f"column {column!r} is present"
        case Compliance(predicate=predicate):
            return f"{_shortfall(value, rows)} rows do not satisfy {_shortened(predicate)}"
        case TypeShare(column=column, type=wanted):
            return f"{_shortfall(value, rows)} values of {column!r} are not {_TYPE_WORDS[wanted]}"
        case Statistic(kind="completeness", column=column):
            return f"{_shortfall(value, rows)} values of {column!r} are missing"
        case Statistic(kind=kind, column=column):
            return f"the {kind} of {column!r} is {value:.12g}"
        case Frequency(kind=kind, columns=columns):
            verb = "share" if kind == "uniqueness" else "repeat an earlier row in"
            whose = " their" if kind == "uniqueness" else ""
            return f"{_shortfall(value, rows)} rows {verb}{whose} {', '.join(map(repr, columns))}"
        case DistinctCount(column=column):
            return f"the number of different values in {column!r} is {value:,.0f}"


def offending_rows(
    constraint: Constraint, binding: Binding, reading: Reading | Failure, table: Table, frame: pl.DataFrame
) -> tuple[OffendingRow, ...]:
    """`frame` is the table's frame as the engine saw it."""
    names = [resolve_name(name, table.frame.columns) for name in constraint.columns]
    shown = [name for name in dict.fromkeys(names) if name is not None][:_MAX_COLUMNS]
    positions: list[int] = []
    # The rows only illustrate: a violation that another engine measured stands without them.
    with suppress(*QUERY_ERRORS):
        mask: pl.Expr | pl.Series | None = None
        if isinstance(binding, Measure) and isinstance(reading, Reading):
            mask = _offends(constraint, binding, reading)
        elif isinstance(constraint.metric, Statistic) and names[0] and frame[names[0]].dtype == pl.String:
            mask = ~has_type(table, names[0], "number") if None not in names else None
        if mask is not None:
            positions = frame.select(mask).to_series().arg_true().head(MAX_OFFENDING_ROWS).to_list()
    return tuple(
        OffendingRow(row=position + 1, values={name: _shown(frame[name][position]) for name in shown})
        for position in positions
    )


def _offends(constraint: Constraint, measure: Measure, reading: Reading) -> pl.Expr | None:
    where = pl.lit(True) if measure.where is None else row_condition(measure.where, measure.columns).fill_null(False)
    expectation = parse_expectation(constraint.expect)
    # Where a share is too high, the rows that meet the predicate are the ones to blame.
    too_high = not expectation.admits(1) and all(
        bound.limit <= (reading.value or 0) for bounds in expectation.alternatives for bound in bounds
    )
    match measure.metric:
        case Compliance(predicate=predicate):
            return where & (row_condition(predicate, measure.columns).fill_null(False) == too_high)
        case Statistic(kind="completeness", column=name):
            return where & (column_values(measure.column(name)).is_not_null() == too_high)
        case Statistic(kind="minimum" | "maximum" as kind, column=name):
            values = column_values(measure.column(name)).cast(pl.Float64)
            limits = [bound.limit for bounds in expectation.alternatives for bound in bounds]
            extreme = values == reading.value
            beyond = values < min(limits) if kind == "minimum" else values > max(limits)
            return where & (extreme | beyond)
        case Frequency() if not too_high:
            key, counted = frequency_key(measure, where)
            return counted & pl.struct(key.alias("key"), counted.alias("counted")).is_duplicated()
        case Size() if measure.where is not None and expectation.admits(0):
            return where
    return None


def _shortfall(share: float, rows: int) -> str:
    return f"{rows - round(share * rows):,} of {rows:,}"


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}..."


def _shown(cell: object) -> JsonValue:
    if isinstance(cell, pl.Series):
        return [_shown(item) for item in cell.head(_MAX_ITEMS)]
    if isinstance(cell, date):
        return cell.isoformat()
    if cell is None or isinstance(cell, int) or (isinstance(cell, float) and math.isfinite(cell)):
        return cell
    return _shortened(str(cell))
