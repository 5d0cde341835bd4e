"""Functions on dates and timestamps, in UTC."""

import re
import time
from functools import partial

import polars as pl

from prismadv.predicates.compiler.casts import cast, date_from_days, timestamp_from_micros
from prismadv.predicates.compiler.coercion import exactly, implicit, typed, unified
from prismadv.predicates.compiler.strings import literal_text
from prismadv.predicates.compiler.types import (
    BIGINT,
    BOOLEAN,
    DATE,
    DAYS,
    DOUBLE,
    INT,
    MICROS,
    MONTHS,
    STRING,
    TIMESTAMP,
    VOID,
)
from prismadv.predicates.compiler.values import Function, Value, constant, per_value, quotient
from prismadv.predicates.date_patterns import MICROS_PER_DAY, WEEKDAYS, read_date_pattern
from prismadv.predicates.errors import TypeMismatch

_INTERVALS = {
    "year": (MONTHS, 12), "month": (MONTHS, 1), "week": (DAYS, 7), "day": (DAYS, 1),
    "hour": (MICROS, 3600 * 10**6), "minute": (MICROS, 60 * 10**6), "second": (MICROS, 10**6),
}  # fmt: skip
_DATE_UNITS = {"year": "1y", "quarter": "1q", "month": "1mo", "week": "1w"}
_TIME_UNITS = {"day": "1d", "hour": "1h", "minute": "1m", "second": "1s", "millisecond": "1ms", "microsecond": "1us"}
_UNIT_SYNONYMS = {"yyyy": "year", "yy": "year", "mon": "month", "mm": "month", "dd": "day"}
_WEEKDAYS = {name[:size]: number for number, name in enumerate(WEEKDAYS, 1) for size in (2, 3, None)}
_MAX_MONTHS = 60_000
_USUAL_PATTERN = constant("yyyy-MM-dd HH:mm:ss", STRING)


def shifted(left: Value, right: Value, sign: int) -> Value | None:
    """A sum or difference of dates, timestamps, intervals or days; None for other operands."""
    if sign < 0 and left.type == right.type == DATE:
        return Value(_days(left.expr) - _days(right.expr), DAYS)
    if sign < 0 and {left.type, right.type} in ({TIMESTAMP}, {TIMESTAMP, DATE}):
        end, start = (cast(moment, TIMESTAMP).expr.to_physical() for moment in (left, right))
        return Value(end - start, MICROS)
    if {left.type, right.type} <= {MONTHS, DAYS, MICROS}:
        (first, second), common = unified((left, right))
        return Value(first + sign * second, common)
    if sign > 0 and (left.type in (MONTHS, DAYS, MICROS) or right.type == DATE):
        left, right = right, left
    if left.type == DATE and (right.type == DAYS or (right.type.is_integer and right.type != BIGINT)):
        return Value(date_from_days(_days(left.expr) + sign * right.expr), DATE)
    if right.type == MONTHS:
        moment = left if left.type == DATE else implicit(left, TIMESTAMP)
        result = Value(_add_months(moment.expr, sign * right.expr), moment.type)
    elif right.type in (DAYS, MICROS):
        step = cast(right, MICROS).expr * sign
        result = Value(timestamp_from_micros(implicit(left, TIMESTAMP).expr.to_physical() + step), TIMESTAMP)
    else:
        return None
    return cast(result, STRING) if left.type == STRING else result


def _days(day: pl.Expr) -> pl.Expr:
    return day.to_physical().cast(pl.Int64)


def _add_months(moment: pl.Expr, months: pl.Expr) -> pl.Expr:
    # Polars raises on a result outside its calendar.
    safe = pl.when(moment.dt.year().abs() <= 250_000).then(moment)
    return safe.dt.offset_by(pl.when(months.abs() <= _MAX_MONTHS).then(months).cast(pl.String) + "mo")


def _date_add(day: Value, count: Value, sign: int) -> Value:
    is_number_text = count.type == STRING and count.is_constant
    if count.type == BIGINT or not (count.type.is_integer or count.type == VOID or is_number_text):
        raise TypeMismatch(f"a number of days must be an int, not {count.type}; use CAST(... AS INT)")
    return Value(date_from_days(_days(implicit(day, DATE).expr) + sign * cast(count, INT).expr), DATE)


def _interval(amount: Value, unit: Value) -> Value:
    of, factor = _INTERVALS[unit.constant]
    return constant(amount.constant * factor, of)


def _to_timestamp(value: Value, source: Value | None = None) -> Value:
    if source is None or value.type in (DATE, TIMESTAMP):
        return cast(value, TIMESTAMP)
    pattern = read_date_pattern(literal_text(source))

    def plain(text: pl.Expr) -> pl.Expr:
        # Polars is more lenient than Java, so its reading counts only where it writes the same text back.
        moment = text.str.to_datetime(pattern.strftime, time_unit="us", strict=False)
        is_exact = (moment.dt.to_string(pattern.strftime) == text) & moment.dt.year().is_between(0, 9999)
        return pl.when(is_exact).then(moment.to_physical())

    codes = sorted(re.findall("%(.)", pattern.strftime))
    is_plain = codes in (sorted("Ymd"), sorted("YmdHM"), sorted("YmdHMS")) and "+0000" not in pattern.strftime
    micros = per_value(implicit(value, STRING).expr, pattern.parse, pl.Int64(), plain if is_plain else None)
    return Value(micros.cast(TIMESTAMP.dtype), TIMESTAMP)


def _to_date(value: Value, source: Value | None = None) -> Value:
    if value.type in (DATE, TIMESTAMP):
        return cast(value, DATE)
    return cast(_to_timestamp(value, source) if source else implicit(value, STRING), DATE)


def _date_format(value: Value, source: Value) -> Value:
    moment = implicit(value, TIMESTAMP).expr
    # Polars writes fractions of 3, 6 or 9 digits only.
    pieces = [
        moment.dt.to_string("%9f").str.head(int(piece[1]))
        if re.fullmatch("%[1-9]f", piece)
        else moment.dt.to_string(piece)
        for piece in re.split("(%[1-9]f)", read_date_pattern(literal_text(source)).strftime)
        if piece
    ]
    return Value(pl.concat_str(pieces) if pieces else moment.cast(pl.String).str.head(0), STRING)


def _from_unix_time(seconds: Value, source: Value = _USUAL_PATTERN) -> Value:
    return _date_format(cast(implicit(seconds, BIGINT), TIMESTAMP), source)


def _truncate(moment: Value, unit: Value) -> Value:
    units, name = _DATE_UNITS if moment.type == DATE else _DATE_UNITS | _TIME_UNITS, literal_text(unit).lower()
    every = units.get(_UNIT_SYNONYMS.get(name, name))
    return Value(moment.expr.dt.truncate(every), moment.type) if every else constant(None, moment.type)


def _make_date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    parts = [year.cast(pl.String).str.zfill(4), month.cast(pl.String), day.cast(pl.String)]
    return cast(Value(pl.concat_str(parts, separator="-"), STRING), DATE).expr


def _now() -> Value:
    """Read at each scan: a compiled predicate outlives many days."""

    def read(rows: pl.Series) -> pl.Series:
        return pl.repeat(time.time_ns() // 1000, len(rows), dtype=pl.Int64, eager=True)

    return Value(pl.int_range(pl.len()).map_batches(read, pl.Int64).cast(TIMESTAMP.dtype), TIMESTAMP)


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
    of, count = _INTERVALS[unit.constant]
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
    return date_from_days(_days(day) + (wanted - day.dt.weekday() - 1) % 7 + 1)


FUNCTIONS: dict[str, Function] = {
    "year": typed([DATE], INT, lambda day: day.dt.year()),
    "quarter": typed([DATE], INT, lambda day: day.dt.quarter()),
    "month": typed([DATE], INT, lambda day: day.dt.month()),
    "day": typed([DATE], INT, lambda day: day.dt.day()),
    "dayofweek": typed([DATE], INT, lambda day: day.dt.weekday() % 7 + 1),
    "weekday": typed([DATE], INT, lambda day: day.dt.weekday() - 1),
    "dayofyear": typed([DATE], INT, lambda day: day.dt.ordinal_day()),
    "weekofyear": typed([DATE], INT, lambda day: day.dt.week()),
    "hour": typed([TIMESTAMP], INT, lambda moment: moment.dt.hour()),
    "minute": typed([TIMESTAMP], INT, lambda moment: moment.dt.minute()),
    "second": typed([TIMESTAMP], INT, lambda moment: moment.dt.second()),
    "last_day": typed([DATE], DATE, lambda day: day.dt.month_end()),
    "datediff": typed([DATE, DATE], INT, lambda end, start: _days(end) - _days(start)),
    "add_months": typed([DATE, INT], DATE, _add_months),
    "make_date": typed([INT, INT, INT], DATE, _make_date),
    "date_add": lambda day, count: _date_add(day, count, 1),
    "date_sub": lambda day, count: _date_add(day, count, -1),
    "interval": _interval,
    "to_date": _to_date,
    "to_timestamp": _to_timestamp,
    "try_to_timestamp": _to_timestamp,
    "unix_timestamp": lambda value, source=_USUAL_PATTERN: cast(_to_timestamp(value, source), BIGINT),
    "date_format": _date_format,
    "from_unixtime": _from_unix_time,
    "date_trunc": lambda unit, value: _truncate(implicit(value, TIMESTAMP), unit),
    "trunc": lambda value, unit: _truncate(implicit(value, DATE), unit),
    "current_timestamp": _now,
    "current_date": lambda: cast(_now(), DATE),
    "timestamp_seconds": partial(_from_count, 10**6),
    "timestamp_millis": partial(_from_count, 1000),
    "timestamp_micros": partial(_from_count, 1),
    "unix_seconds": lambda moment: Value(exactly(moment, TIMESTAMP).expr.to_physical() // 10**6, BIGINT),
    "unix_millis": lambda moment: Value(exactly(moment, TIMESTAMP).expr.to_physical() // 1000, BIGINT),
    "unix_micros": lambda moment: Value(exactly(moment, TIMESTAMP).expr.to_physical(), BIGINT),
    "unix_date": lambda day: Value(_days(exactly(day, DATE).expr), INT),
    "date_from_unix_date": typed([INT], DATE, date_from_days),
    "months_between": typed([TIMESTAMP, TIMESTAMP, BOOLEAN], DOUBLE, _months_between),
    "timestampdiff": _whole_units,
    "next_day": typed([DATE, STRING], DATE, _next_day),
}
