"""The clock, counts since 1970, and the distance between two moments."""

import time
from functools import partial

import polars as pl

from prismadv.predicates.compiler.casts import cast, date_from_days, timestamp_from_micros
from prismadv.predicates.compiler.coercion import implicit, typed
from prismadv.predicates.compiler.dates import INTERVALS
from prismadv.predicates.compiler.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DAYS,
    DOUBLE,
    INT,
    MONTHS,
    STRING,
    TIMESTAMP,
    VOID,
    Type,
)
from prismadv.predicates.compiler.values import Function, Value, quotient
from prismadv.predicates.date_patterns import MICROS_PER_DAY, WEEKDAYS
from prismadv.predicates.errors import TypeMismatch

_WEEKDAYS = {name[:size]: number for number, name in enumerate(WEEKDAYS, 1) for size in (2, 3, None)}


def _now() -> Value:
    """Read at each scan: a compiled predicate outlives many days."""

    def read(rows: pl.Series) -> pl.Series:
        return pl.repeat(time.time_ns() // 1000, len(rows), dtype=pl.Int64, eager=True)

    return Value(pl.int_range(pl.len()).map_batches(read, pl.Int64).cast(TIMESTAMP.dtype), TIMESTAMP)


def _exactly(wanted: Type, value: Value) -> pl.Expr:
    if value.type not in (wanted, VOID):
        raise TypeMismatch(f"expected {wanted}, not {value.type}")
    return cast(value, wanted).expr.to_physical().cast(pl.Int64)


def _from_count(micros: int, count: Value) -> Value:
    if not (count.type.is_integer or count.type == VOID or (count.type.is_numeric and micros == 10**6)):
        raise TypeMismatch(f"expected an integer, not {count.type}")
    if micros == 10**6:
        return cast(count, TIMESTAMP)
    return Value(timestamp_from_micros(count.expr.cast(pl.Int128) * micros), TIMESTAMP)


def _months(moment: pl.Expr) -> pl.Expr:
    return moment.dt.year().cast(pl.Int64) * 12 + moment.dt.month()


def _micros_into_month(moment: pl.Expr) -> pl.Expr:
    return moment.dt.day().cast(pl.Int64) * MICROS_PER_DAY + moment.to_physical() % MICROS_PER_DAY


def _months_between(end: pl.Expr, start: pl.Expr, rounds: pl.Expr | None = None) -> pl.Expr:
    whole = (_months(end) - _months(start)).cast(pl.Float64)
    are_last_days = (end.dt.day() == end.dt.days_in_month()) & (start.dt.day() == start.dt.days_in_month())
    seconds = _micros_into_month(end) // 10**6 - _micros_into_month(start) // 10**6
    exact = whole + quotient(seconds.cast(pl.Float64), pl.lit(31 * 86_400.0))
    rounded = quotient((exact * 1e8 + 0.5).floor(), pl.lit(1e8))
    partial_months = rounded if rounds is None else pl.when(rounds).then(rounded).otherwise(exact)
    return pl.when((end.dt.day() == start.dt.day()) | are_last_days).then(whole).otherwise(partial_months)


def _whole_units(unit: Value, first: Value, second: Value) -> Value:
    start, end = (implicit(moment, TIMESTAMP).expr for moment in (first, second))
    of, count = INTERVALS[unit.constant]
    span, size = end.to_physical() - start.to_physical(), count * (MICROS_PER_DAY if of == DAYS else 1)
    if of == MONTHS:
        # Java drops an incomplete day first. With 32 days to a month, one is whole once its day comes round again.
        days = _truncated(span, MICROS_PER_DAY)
        last = date_from_days(start.dt.date().to_physical() + days)
        span = (_months(last) - _months(start)) * 32 + last.dt.day() - start.dt.day()
        size = 32 * count
    return Value(_truncated(span, size), BIGINT)


def _truncated(span: pl.Expr, size: int) -> pl.Expr:
    return span.abs() // size * span.sign()


def _next_day(day: pl.Expr, name: pl.Expr) -> pl.Expr:
    wanted = name.str.to_lowercase().replace_strict(_WEEKDAYS, default=None, return_dtype=pl.Int64)
    return date_from_days(day.to_physical().cast(pl.Int64) + (wanted - day.dt.weekday() - 1) % 7 + 1)


FUNCTIONS: dict[str, Function] = {
    "current_timestamp": _now,
    "current_date": lambda: cast(_now(), DATE),
    "timestamp_seconds": partial(_from_count, 10**6),
    "timestamp_millis": partial(_from_count, 1000),
    "timestamp_micros": partial(_from_count, 1),
    "unix_seconds": lambda moment: Value(_exactly(TIMESTAMP, moment) // 10**6, BIGINT),
    "unix_millis": lambda moment: Value(_exactly(TIMESTAMP, moment) // 1000, BIGINT),
    "unix_micros": lambda moment: Value(_exactly(TIMESTAMP, moment), BIGINT),
    "unix_date": lambda day: Value(_exactly(DATE, day), INT),
    "date_from_unix_date": typed([INT], DATE, date_from_days),
    "months_between": typed([TIMESTAMP, TIMESTAMP, BOOLEAN], DOUBLE, _months_between),
    "timestampdiff": _whole_units,
    "next_day": typed([DATE, STRING], DATE, _next_day),
}
