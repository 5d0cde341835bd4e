"""Functions on dates and timestamps, in UTC."""

import re
from collections.abc import Callable

import polars as pl

from prismadv.predicates.compiler.casts import cast, date_from_days, timestamp_from_micros
from prismadv.predicates.compiler.coercion import implicit, typed, unified
from prismadv.predicates.compiler.strings import literal_text
from prismadv.predicates.compiler.types import BIGINT, DATE, DAYS, INT, MICROS, MONTHS, STRING, TIMESTAMP, VOID
from prismadv.predicates.compiler.values import Function, Value, constant, per_value
from prismadv.predicates.date_patterns import read_date_pattern
from prismadv.predicates.errors import TypeMismatch

INTERVALS = {
    "year": (MONTHS, 12), "month": (MONTHS, 1), "week": (DAYS, 7), "day": (DAYS, 1),
    "hour": (MICROS, 3600 * 10**6), "minute": (MICROS, 60 * 10**6), "second": (MICROS, 10**6),
}  # fmt: skip
_DATE_UNITS = {
    "year": "1y",
    "yyyy": "1y",
    "yy": "1y",
    "quarter": "1q",
    "month": "1mo",
    "mon": "1mo",
    "mm": "1mo",
    "week": "1w",
}
_TIME_UNITS = _DATE_UNITS | {
    "day": "1d",
    "dd": "1d",
    "hour": "1h",
    "minute": "1m",
    "second": "1s",
    "millisecond": "1ms",
    "microsecond": "1us",
}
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
    of, factor = INTERVALS[unit.constant]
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


def _unix_timestamp(value: Value, source: Value = _USUAL_PATTERN) -> Value:
    return cast(_to_timestamp(value, source), BIGINT)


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


def _truncate(moment: Value, unit: Value, units: dict[str, str]) -> Value:
    every = units.get(literal_text(unit).lower())
    return Value(moment.expr.dt.truncate(every), moment.type) if every else constant(None, moment.type)


def _make_date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    parts = [year.cast(pl.String).str.zfill(4), month.cast(pl.String), day.cast(pl.String)]
    return cast(Value(pl.concat_str(parts, separator="-"), STRING), DATE).expr


_DATE_FIELDS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "year": lambda day: day.dt.year(),
    "quarter": lambda day: day.dt.quarter(),
    "month": lambda day: day.dt.month(),
    "day": lambda day: day.dt.day(),
    "dayofweek": lambda day: day.dt.weekday() % 7 + 1,
    "weekday": lambda day: day.dt.weekday() - 1,
    "dayofyear": lambda day: day.dt.ordinal_day(),
    "weekofyear": lambda day: day.dt.week(),
}

FUNCTIONS: dict[str, Function] = {
    **{name: typed([DATE], INT, body) for name, body in _DATE_FIELDS.items()},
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
    "unix_timestamp": _unix_timestamp,
    "date_format": _date_format,
    "from_unixtime": _from_unix_time,
    "date_trunc": lambda unit, value: _truncate(implicit(value, TIMESTAMP), unit, _TIME_UNITS),
    "trunc": lambda value, unit: _truncate(implicit(value, DATE), unit, _DATE_UNITS),
}
