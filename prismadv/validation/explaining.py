"""What was seen, in words and in a few rows. Rows are looked for only after a violation."""

import math
from contextlib import suppress
from datetime import date

import polars as pl
from pydantic import JsonValue

from prismadv.constraints.constraint import Constraint
from prismadv.constraints.expectation import parse_expectation
from prismadv.constraints.metrics import (
    ApproximateDistinctCount,
    Association,
    Compliance,
    Dependency,
    DistinctCount,
    Entropy,
    Frequency,
    Length,
    Membership,
    Presence,
    Quantile,
    Size,
    Statistic,
    TypeShare,
)
from prismadv.engines.base import Failure, Measure, Reading
from prismadv.engines.embedded import QUERY_ERRORS, column_values, lengths, membership, metric_columns, row_condition
from prismadv.tables import Table
from prismadv.tables.names import resolve_name
from prismadv.tables.text import has_type
from prismadv.validation.binding import Binding, needed_type
from prismadv.verdict import OffendingRow, Status

MAX_OFFENDING_ROWS = 5
_MAX_COLUMNS = 10
_MAX_CHARACTERS = 200
_MAX_ITEMS = 10
_TYPE_WORDS = {"number": "numbers", "boolean": "booleans", "text": "text"}


def describe(constraint: Constraint, status: Status, reading: Reading | Failure) -> str:
    if isinstance(reading, Failure):
        return reading.detail
    value, rows, _ = reading
    if value is None or status == "not_applicable":
        return f"{rows:,} rows to measure, of the {constraint.min_rows:,} needed" if rows else "no rows to measure"
    names = _listed(constraint.metric.reads)
    match constraint.metric:
        case Size():
            return f"the row count is {rows:,}"
        case Presence(column=column):
            return f"column {column!r} is " + ("present" if value else f"missing, and {rows:,} rows need it")
        case Compliance():
            condition = f"the condition on {names}" if names else "the condition"
            if _is_too_high(constraint, value):
                return f"{round(value * rows):,} of {rows:,} rows meet {condition}"
            return f"{_shortfall(value, rows)} rows fail {condition}"
        case TypeShare(column=column, type=wanted):
            return f"{_shortfall(value, rows)} values of {column!r} are not {_TYPE_WORDS[wanted]}"
        case Statistic(kind="completeness", column=column):
            return f"{_shortfall(value, rows)} values of {column!r} are missing"
        case Statistic(kind=kind) | Entropy(kind=kind):
            return f"the {kind} of {names} is {value:.12g}"
        case Length(kind=kind):
            return f"the {'shortest' if kind == 'min_length' else 'longest'} value of {names} has length {value:,.0f}"
        case Quantile(quantile=quantile):
            return f"the {quantile:g} quantile of {names} is about {value:.12g}"
        case Frequency(kind="unique_value_ratio"):
            return f"{_percent(1 - value)} of the different values of {names} occur more than once"
        case Frequency(kind=kind):
            verb = "share their" if kind == "uniqueness" else "repeat an earlier row in"
            return f"{_shortfall(value, rows)} rows {verb} {names}"
        case DistinctCount():
            return f"the number of different values in {names} is {value:,.0f}"
        case ApproximateDistinctCount():
            return f"the number of different values in {names} is about {value:,.0f}"
        case Association(kind=kind, columns=columns):
            subject = f"the {kind.replace('_', ' ')} of {columns[0]!r} and {columns[1]!r}"
            if math.isnan(value):
                return f"{subject} is undefined, because one of them is constant or not finite"
            return f"{subject} is {value:.12g}"
        case Dependency(determinant=determinant, dependent=dependent):
            return f"{_percent(1 - value)} of the values of {_listed(determinant)} go with more than one {dependent!r}"
        case Membership(reference=reference):
            return f"{_shortfall(value, rows)} values of {names} are not in the reference table {reference!r}"


def offending_rows(
    constraint: Constraint, binding: Binding, reading: Reading | Failure, table: Table, frame: pl.DataFrame, limit: int
) -> tuple[OffendingRow, ...]:
    """`frame` is the table's frame as the engine saw it."""
    if not limit:
        return ()
    names = [resolve_name(name, table.frame.columns) for name in constraint.columns]
    shown = [name for name in dict.fromkeys(names) if name is not None][:_MAX_COLUMNS]
    positions: list[int] = []
    # The rows only illustrate: a violation that another engine measured stands without them.
    with suppress(*QUERY_ERRORS):
        mask: pl.Expr | None = None
        if isinstance(binding, Measure) and isinstance(reading, Reading):
            mask = _offends(constraint, binding, reading)
        elif needed_type(constraint.metric) == "number" and None not in names:
            texts = [name for name in names[: len(constraint.metric.reads)] if name and frame[name].dtype == pl.String]
            mask = pl.any_horizontal(~has_type(table, name, "number") for name in texts) if texts else None
        if mask is not None:
            positions = frame.select(mask).to_series().arg_true().head(limit).to_list()
    return tuple(
        OffendingRow(row=position + 1, values={name: _shown(frame[name][position]) for name in shown})
        for position in positions
    )


def _offends(constraint: Constraint, measure: Measure, reading: Reading) -> pl.Expr | None:
    where = pl.lit(True) if measure.where is None else row_condition(measure.where, measure.columns).fill_null(False)
    expectation = parse_expectation(constraint.expect)
    too_high = _is_too_high(constraint, reading.value or 0)
    columns = metric_columns(measure) if not isinstance(measure.metric, Compliance) else []
    match measure.metric:
        case Compliance(predicate=predicate):
            return where & (row_condition(predicate, measure.columns).fill_null(False) == too_high)
        case Statistic(kind="completeness", column=name):
            return where & (column_values(measure.column(name)).is_not_null() == too_high)
        case Statistic(kind="minimum" | "maximum" as kind, column=name) | Length(kind=kind, column=name):
            values = lengths(measure.column(name)) if "length" in kind else columns[0].cast(pl.Float64)
            limits = [bound.limit for bounds in expectation.alternatives for bound in bounds]
            beyond = values < min(limits) if kind.startswith("min") else values > max(limits)
            return where & ((values == reading.value) | beyond)
        case Frequency() if not too_high:
            counted = where & pl.any_horizontal(column.is_not_null() for column in columns)
            return counted & pl.struct(*columns, counted.alias("counted")).is_duplicated()
        case Dependency() if not too_high:
            *determinant, dependent = columns
            counted = where & pl.any_horizontal(column.is_not_null() for column in determinant)
            group = [*determinant, counted.alias("counted")]
            # The first row of each dependent value, so that the few rows shown disagree with each other.
            is_first = pl.struct(*group, dependent).is_first_distinct()
            return counted & is_first & (dependent.n_unique().over(group) > 1)
        case Membership():
            present, known = membership(measure)
            return where & present & (known == too_high)
        case Size() if measure.where is not None and expectation.admits(0):
            return where
    return None


def _is_too_high(constraint: Constraint, share: float) -> bool:
    """Where a share is too high, the rows that meet the condition are the ones to blame."""
    expectation = parse_expectation(constraint.expect)
    limits = (bound.limit for bounds in expectation.alternatives for bound in bounds)
    return not expectation.admits(1) and max(limits) <= share


def _listed(names: tuple[str, ...]) -> str:
    return _shortened(", ".join(map(repr, dict.fromkeys(names))))


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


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
