"""Reads dates and times from text as Spark does: in a cast, or by a pattern (timeParserPolicy=CORRECTED)."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from prismadv.predicates.errors import PredicateError
from prismadv.predicates.java_regex import escape

BLANKS = "".join(map(chr, range(33))) + "\x7f"
MAX_YEAR = 250_000
MICROS_PER_DAY = 86_400_000_000

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_OFFSET = "[+-][0-9]{2}"

# Pattern letters: the field, what it matches, and the strftime code that writes it.
_FIELDS = {
    "yyyy": ("year", "[0-9]{4}", "%Y"), "y": ("year", "[+-]?[0-9]{1,6}", "%-Y"),
    "yy": ("short_year", "[0-9]{2}", "%y"),
    "MMM": ("month_name", "|".join(name[:3] for name in _MONTHS), "%b"),
    "MMMM": ("month_name", "|".join(_MONTHS), "%B"),
    **{letters: ("weekday", "|".join(name[:3] for name in WEEKDAYS), "%a") for letters in ("E", "EE", "EEE")},
    "EEEE": ("weekday", "|".join(WEEKDAYS), "%A"), "a": ("half", "am|pm", "%p"),
    **{"S" * size: ("fraction", f"[0-9]{{1,{size}}}", f"%{size}f") for size in range(1, 10)},
    "X": ("zone", f"Z|{_OFFSET}(?:[0-9]{{2}})?", "Z"), "XX": ("zone", f"Z|{_OFFSET}[0-9]{{2}}", "Z"),
    "XXX": ("zone", f"Z|{_OFFSET}:[0-9]{{2}}", "Z"), "Z": ("zone", f"{_OFFSET}[0-9]{{2}}", "+0000"),
}  # fmt: skip
_TWO_DIGITS = {
    "M": ("month", "m"),
    "d": ("day", "d"),
    "H": ("hour", "H"),
    "h": ("clock", "I"),
    "m": ("minute", "M"),
    "s": ("second", "S"),
}
_FIELDS |= {letter: (field, "[0-9]{1,2}", f"%-{code}") for letter, (field, code) in _TWO_DIGITS.items()}
_FIELDS |= {letter * 2: (field, "[0-9]{2}", f"%{code}") for letter, (field, code) in _TWO_DIGITS.items()}

_CAST_DATE = re.compile(r"([+-]?[0-9]{4,7})(?:-([0-9]{1,2})(?:-([0-9]{1,2})(?:[ T].*)?)?)?", re.DOTALL)
_CAST_TIMESTAMP = re.compile(
    r"(?P<year>[+-]?[0-9]{4,6})(?:-(?P<month>[0-9]{1,2})(?:-(?P<day>[0-9]{1,2})(?:[ T](?P<hour>[0-9]{1,2})"
    r"(?::(?P<minute>[0-9]{1,2})(?::(?P<second>[0-9]{1,2})(?:\.(?P<fraction>[0-9]*))?(?P<zone>[^0-9.].*)?)?)?)?)?)?"
)


@dataclass(frozen=True)
class DatePattern:
    matcher: re.Pattern[str]
    strftime: str

    def parse(self, text: str) -> int | None:
        """Microseconds since 1970, UTC."""
        found = self.matcher.fullmatch(text)
        return _micros(found.groupdict()) if found else None


@lru_cache(maxsize=256)
def read_date_pattern(pattern: str) -> DatePattern:
    matcher, strftime, seen = "", "", set()
    for piece in re.finditer(r"([A-Za-z])\1*|'((?:[^']|'')*)'|.", pattern, re.DOTALL):
        if piece[0] in _FIELDS:
            field, accepted, code = _FIELDS[piece[0]]
            matcher += f"(?:{accepted})" if field in seen else f"(?P<{field}>{accepted})"
            strftime += code
            seen.add(field)
        elif piece[1] or piece[0] in "'[]{}#":
            raise PredicateError(f"{piece[0][:20]!r} is not supported in the date pattern {pattern[:60]!r}")
        else:
            text = piece[0] if piece[2] is None else piece[2].replace("''", "'") or "'"
            matcher += "".join(map(escape, text))
            strftime += text.replace("%", "%%")
    return DatePattern(re.compile(matcher, re.IGNORECASE | re.ASCII), strftime)


def cast_to_days(text: str) -> int | None:
    found = _CAST_DATE.fullmatch(text.strip(BLANKS))
    return _days(*(int(part or 1) for part in found.groups())) if found else None


def cast_to_micros(text: str) -> int | None:
    found = _CAST_TIMESTAMP.fullmatch(text.strip(BLANKS))
    return _micros(found.groupdict()) if found else None


def _days(year: int, month: int, day: int) -> int | None:
    # The calendar repeats every 400 years, which reaches the years that Python's dates do not.
    cycles, rest = divmod(year - 2000, 400)
    try:
        days = (date(2000 + rest, month, day) - date(1970, 1, 1)).days
    except ValueError:
        return None
    return days + cycles * 146_097 if abs(year) <= MAX_YEAR else None


def _micros(fields: dict[str, str]) -> int | None:
    def number(name: str, default: int = 0) -> int:
        return int(fields.get(name) or default)

    year = 2000 + number("short_year") if "short_year" in fields else number("year", 1970)
    month, hour = number("month", 1), number("hour")
    if "month_name" in fields:
        month = 1 + [name[:3] for name in _MONTHS].index(fields["month_name"][:3].casefold())
    is_afternoon = fields.get("half", "").lower() == "pm"
    if "clock" in fields:
        hour = number("clock") % 12 + 12 * is_afternoon if 1 <= number("clock") <= 12 else 24
    elif "half" in fields and is_afternoon != (hour >= 12):
        return None
    days = _days(year, month, number("day", 1))
    if days is None or hour > 23 or number("minute") > 59 or number("second") > 59:
        return None
    seconds = ((days * 24 + hour) * 60 + number("minute")) * 60 + number("second")
    offset = _offset((fields.get("zone") or "Z").strip(), seconds)
    fraction = int((fields.get("fraction") or "")[:6].ljust(6, "0"))
    return None if offset is None else (seconds - offset) * 1_000_000 + fraction


def _offset(zone: str, local_seconds: int) -> int | None:
    if zone in ("Z", "UTC", "GMT", "UT"):
        return 0
    if found := re.fullmatch(r"(?:UTC|GMT|UT)?([+-])([0-9]{1,2})(?::?([0-5][0-9]))?(?::?([0-5][0-9]))?", zone):
        seconds = int(found[2]) * 3600 + int(found[3] or 0) * 60 + int(found[4] or 0)
        return int(f"{found[1]}{seconds}") if seconds <= 18 * 3600 else None
    try:
        offset = ZoneInfo(zone).utcoffset(datetime(1970, 1, 1) + timedelta(seconds=local_seconds))
    except (KeyError, ValueError, OSError, OverflowError):
        return None
    return int(offset.total_seconds()) if offset else 0
