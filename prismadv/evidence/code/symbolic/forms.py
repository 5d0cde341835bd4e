"""The texts that well-known parsers take. Where a pattern is not exact, it takes more than its parser does."""

import re
from contextlib import suppress
from typing import Self

import polars as pl

from prismadv.evidence.code.symbolic.algebra import by_case
from prismadv.evidence.code.symbolic.ops import CHOICES, Op
from prismadv.evidence.code.symbolic.terms import FALSE, Term, literal, make

_MAX_BACKTRACKED = 8


class Form(str):
    """A pattern with a name for labels. What `dropped` finds is taken out of the text first.

    Dropping stands in for a repeated group, on which Java's matcher would run out of stack in a long text.
    """

    noun: str
    dropped: tuple[str, ...]
    is_part: bool  # The noun names something that the text contains.

    def __new__(cls, noun: str, pattern: str, dropped: tuple[str, ...] = (), is_part: bool = False) -> Self:
        form = super().__new__(cls, pattern)
        form.noun, form.dropped, form.is_part = noun, dropped, is_part
        return form

    def fits(self, text: str) -> bool:
        for pattern in self.dropped:
            text = re.sub(pattern, "", text)
        return re.search(self, text) is not None


def reads_as(term: Term, form: str) -> Term:
    """It is text, in this form."""
    return _on_text(Op.MATCHES, term, form)


def misreads(term: Term, form: str) -> Term:
    """It is text, in another form."""
    return _on_text(Op.MISMATCHES, term, form)


def matches(term: Term, pattern: str, op: Op = Op.MATCHES) -> Term:
    """Of a value that the code takes for text, whatever is known of it."""
    if term.op in CHOICES and term.places:
        return by_case(term, lambda choice: matches(choice, pattern, op))
    if term.is_literal and not isinstance(term.value, str):
        return FALSE
    if term.is_literal and (found := _finds(pattern, term.value)) is not None:
        return literal(found == (op is Op.MATCHES))
    return make(op, term, value=pattern, kind="boolean")


def _on_text(op: Op, term: Term, form: str) -> Term:
    if term.op in CHOICES:
        return by_case(term, lambda choice: _on_text(op, choice, form))
    return matches(term, form, op) if term.op is Op.FIELD or term.kind == "text" else FALSE


def _finds(pattern: str, text: str) -> bool | None:
    """A task's own pattern may backtrack for ever in Python's matcher, but not in that of Polars."""
    if isinstance(pattern, Form):
        return pattern.fits(text)
    with suppress(pl.exceptions.PolarsError, UnicodeError):
        return bool(pl.Series([text]).str.contains(pattern)[0])
    with suppress(re.error):
        return re.search(pattern, text) is not None if len(text) <= _MAX_BACKTRACKED else None
    return None


_YEAR = r"(\d{3}[1-9]|\d\d[1-9]0|\d[1-9]00|[1-9]000)"
_LEAP_YEAR = r"(\d\d(0[48]|[2468][048]|[13579][26])|([2468][048]|0[48]|[13579][26])00)"
_HOUR, _SIXTY = r"([01]\d|2[0-3])", r"[0-5]\d"
_WEEK = r"W(0[1-9]|[1-4]\d|5[0-3])"


def _day(dash: str) -> str:
    days = rf"(0[1-9]|1[0-2]){dash}(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2]){dash}(29|30)|(0[13578]|1[02]){dash}31"
    return f"({_YEAR}{dash}({days})|{_LEAP_YEAR}{dash}02{dash}29)"


# Python 3.11's `fromisoformat`, which also lets a stray character stand before the offset.
_ISO_DAY = f"({_day('-')}|{_day('')}|{_YEAR}(-{_WEEK}(-[1-7])?|{_WEEK}[1-7]?))"
_ISO_ZONE = rf"(Z|[+-]{_HOUR}(:\d\d(:\d\d)?|\d\d(\d\d)?)?([.,:]?\d+)?)"
_ISO_TIME = (
    rf"{_HOUR}(:{_SIXTY}(:{_SIXTY}(:\d+)?)?|{_SIXTY}({_SIXTY}\d*)?)?"
    rf"([.,]\d+|([^Z+-]?|[.,]\d+|[.,:]?\d{{6}}[^Z+-]*){_ISO_ZONE})?"
)
ISO_DATE = Form("an ISO date", f"^{_ISO_DAY}$")
ISO_TIME = Form("an ISO time of day", f"^T?{_ISO_TIME}$")
ISO_DATETIME = Form("an ISO time", f"(?s)^{_ISO_DAY}(.{_ISO_TIME})?$")

# dateutil makes a date of nearly anything that has a digit, a month or a weekday in it.
SOME_DATE = Form(
    "a date", r"(?i)[\d\x80-\uffff]|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
)
_PAST_31 = r"(3[2-9]|[4-9]\d)"
NO_SUCH_DATE = Form(
    "a day or an hour that does not exist",
    rf"^[1-9]\d{{3}}-((\d\d-{_PAST_31}|{_PAST_31}-\d\d|02-3\d|(0[469]|11)-31)([T ]|$)|\d\d-\d\d[T ](2[5-9]|[3-9]\d):)",
)
ZONED = Form(
    "a time with an offset",
    r"(?i)(\d[T_:]|\d{4}-\d\d-\d\d )\d\d[\d:.,]*\s*([ap]m\s*)?(z|utc|gmt|[+-]\d)|^\d{9,}(\.\d*)?$",
)
# The sample says which: see `generation.fitting`.
USUAL_OFFSET = Form("a time with the usual offset", r"\d:\d\d[\d:.]* ?(Z|[+-]\d\d:?\d\d)$")

# pydantic 2's.
_CLOCK = rf"{_HOUR}:{_SIXTY}(:{_SIXTY}([.,]\d+)?)?"
_OFFSET = rf"([Zz]|[-+\u2212]{_HOUR}:?{_SIXTY})"
_EPOCH = r"[+-]?(\d{1,15}|(\d+\.\d*|\.\d+)([eE][+-]?\d+)?)"
LAX_DATETIME = Form("a time", f"^({_day('-')}([Tt _]{_CLOCK}{_OFFSET}?)?|{_EPOCH})$")
AWARE_DATETIME = Form("a time with an offset", f"^({_day('-')}[Tt _]{_CLOCK}{_OFFSET}|{_EPOCH})$")
NAIVE_DATETIME = Form("a time with no offset", f"^{_day('-')}([Tt _]{_CLOCK})?$")
LAX_DATE = Form("a date", rf"^({_day('-')}([Tt _]00:00(:00([.,]0+)?)?{_OFFSET}?)?|[+-]?(\d*0)?0(\.0*)?)$")
LAX_TIME = Form("a time of day", f"^{_CLOCK}{_OFFSET}?$")
DURATION = Form("a duration", r"^[+-]?(P[\d.,YMWDTHS]*[YMWDHS]T?$|\d+ ?[dD]|\d+:\d\d[\d:.,]*$)")
WHOLE_NUMBER = Form("a whole number", r"^\s*[+-]?\d+(_\d+)*(\.0+)?\s*$")
_DECIMAL = r"_*(\d[\d_]*\.?[\d_]*|\._*\d[\d_]*)([eE][+-]?[\d_]+)?"
FINITE_NUMBER = Form("a finite number", rf"^\s*[+-]?{_DECIMAL}\s*$")
NUMBER = Form("a number", rf"(?i)^\s*[+-]?({_DECIMAL}|inf|infinity|s?nan\d*)\s*$")
YES = Form("true", "(?i)^(1|on|t|true|y|yes)$")
BOOLEAN = Form("a boolean", "(?i)^(1|on|t|true|y|yes|0|off|f|false|n|no)$")
EMAIL = Form("an email address", r"[^@\s]@[^@\s]+[.\u3002][^@\s]")
URL = Form("a URL", r"^\s*[A-Za-z][A-Za-z0-9+.-]*:")
HTTP_URL = Form("an HTTP URL", r"(?i)^\s*https?:/*[^/\s]")

_HEX = "[0-9a-fA-F]"
_OCTETS = r"((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)"
UUID = Form("a UUID", rf"^(urn:)?(uuid:)?[{{}}]*(-*{_HEX}){{32}}-*[{{}}]*$")
IPV4_ADDRESS = Form("an IPv4 address", f"^{_OCTETS}$")
IP_ADDRESS = Form("an IP address", f"^({_OCTETS}|.*:.*:.*)$")
HEXADECIMAL = Form("hexadecimal bytes", r"^\s*$", (f"{_HEX}{{2}}",))


def lax_uuid(version: str = "") -> Form:
    dashed = "#{8}-#{4}-" + (f"{version}#{{3}}-[89abAB]#{{3}}" if version else "#{4}-#{4}") + "-#{12}"
    pattern = rf"^({dashed.replace('-', '')}|(urn:uuid:)?{dashed}|\{{{dashed}\}})$".replace("#", _HEX)
    return Form(f"a UUID of version {version}" if version else "a UUID", pattern)


def base64(extra: str = "", validated: bool = False) -> Form:
    """Unless it validates, Python skips foreign ASCII characters and stops at the first full padding."""
    digit = f"[A-Za-z0-9+/{extra}]"
    if validated:
        return Form("base64", f"^({digit}{{2}}==|{digit}{{3}}=|=*)$", (f"{digit}{{4}}",))
    foreign = rf"[^=\x80-\uffff{digit[1:]}"
    return Form("base64", f"^(=*$|=*{digit}{{2}}==|=*{digit}{{3}}=)|={digit}", (foreign, f"{digit}{{4}}"))


_MONTHS = (
    "jan(uary)? feb(ruary)? mar(ch)? apr(il)? may june? july? aug(ust)? sep(tember)? oct(ober)? nov(ember)? dec(ember)?"
)
_DIRECTIVES = {
    "Y": _YEAR, "y": r"\d\d", "m": "1[0-2]|0?[1-9]", "d": r"3[01]|[12]\d|[0 ]?[1-9]", "H": r"2[0-3]|[01]?\d",
    "I": "1[0-2]|0?[1-9]", "M": r"[0-5]?\d", "S": r"[0-5]?\d", "f": r"\d{1,6}", "j": r"\d{1,3}", "p": "am|pm",
    "z": rf"(?-i:Z)|[+-]{_HOUR}:?{_SIXTY}(:?{_SIXTY}(\.\d{{1,6}})?)?", "Z": r"[a-z\d+-]+", "%": "%",
    "b": re.sub(r"\(\w+\)\?|\w\?", "", _MONTHS).replace(" ", "|"), "B": re.sub(r"[()?]", "", _MONTHS).replace(" ", "|"),
    "a": "mon|tue|wed|thu|fri|sat|sun", "A": "(mon|tues|wednes|thurs|fri|satur|sun)day",
}  # fmt: skip
_CALENDAR = (
    {"d": r"2[0-8]|1\d|[0 ]?[1-9]"}, {"m": "1[0-2]|0?[13-9]", "d": "29|30"}, {"m": "1[02]|0?[13578]", "d": "31"},
    {"Y": _LEAP_YEAR, "m": "0?2", "d": "29"},
)  # fmt: skip


def strptime(format_: str) -> Form | None:
    """None for a directive that is not known here."""
    pieces = re.findall(r"%.?|\s+|.", format_)
    if any(piece[0] == "%" and piece[1:] not in _DIRECTIVES for piece in pieces):
        return None

    def written(fields: dict[str, str]) -> str:
        return "".join(f"({fields[p[1]]})" if p[0] == "%" else r"\s+" if p.isspace() else re.escape(p) for p in pieces)

    ways = [written(_DIRECTIVES | days) for days in (_CALENDAR if {"%m", "%d"} <= set(pieces) else ({},))]
    return Form(f"a time in the form {format_}", f"(?i)^({'|'.join(ways)})$")
