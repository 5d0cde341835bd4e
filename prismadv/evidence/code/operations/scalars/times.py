"""Times: their parsers, their epochs and their methods."""

from collections.abc import Mapping

from prismadv.evidence.code.operations.arguments import spelt_entries
from prismadv.evidence.code.operations.common_shapes import gives_term
from prismadv.evidence.code.operations.conditions import fractional, out_of_range
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FUNCTIONS, TEXT_METHODS, Call, Operations
from prismadv.evidence.code.operations.scalars import zones
from prismadv.evidence.code.operations.scalars.conversions import to_date
from prismadv.evidence.code.symbolic import forms, kinds
from prismadv.evidence.code.symbolic.algebra import compare, each_case
from prismadv.evidence.code.symbolic.intervals import linear
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, ZERO, Term, aggregate, derived, literal, make
from prismadv.evidence.code.values import Cell, Frame, Value
from prismadv.evidence.code.values.derive import as_cell, unknown
from prismadv.evidence.code.values.state import State

TIME_METHODS = Operations[Cell]()
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # Of the years 1 and 9999.
_EARLY_1970 = 10_000_000  # Today's seconds, read as milliseconds, come to less.
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MAX_DAYS = 999_999_999
_CALENDAR = {"year": (1, 9999), "month": (1, 12), "day": (1, 31), "hour": (0, 23), "minute": (0, 59), "second": (0, 59)}
_PER_DAY = {"days": 1, "seconds": 86_400, "microseconds": 86_400 * 10**6, "milliseconds": 86_400_000, "minutes": 1440,
            "hours": 24, "weeks": 1 / 7}  # fmt: skip
_PARSERS = {
    "datetime.datetime.fromisoformat": forms.ISO_DATETIME,
    "datetime.date.fromisoformat": forms.ISO_DATE,
    "datetime.time.fromisoformat": forms.ISO_TIME,
    "dateutil.parser.parse": forms.SOME_DATE,
    "dateutil.parser.isoparse": forms.Form("an ISO time", r"^\d{4}($|[-W\d])"),
}


@FUNCTIONS.named("datetime.datetime.strptime time.strptime", *_PARSERS)
def _parse(call: Call[None]) -> Value:
    state, cell, reason = call.state, call.cell(0, "timestr"), "the task parses it as a date"
    format_ = None if call.name in _PARSERS else call.option(1, "format")
    state.require_present(cell, "TypeError", reason)
    state.require_kind(cell, kinds.TEXT, "TypeError", reason)
    if not cell.term.places:
        return to_date(state, cell, format_)
    form = forms.strptime(format_) if isinstance(format_, str) else _PARSERS.get(call.name)
    if form is None:
        return call.lost("the format of its date is not understood")
    text = each_case(cell.term, _with_z)
    state.crash(forms.misreads(text, form), "ValueError", reason, cell.rows)
    if call.name.startswith("dateutil"):
        state.crash(forms.reads_as(text, forms.NO_SUCH_DATE), "ValueError", reason, cell.rows)
    if form is forms.ISO_TIME or call.name == "time.strptime" or "ignoretz" in call.kwargs:
        return call.unknown()
    return cell.with_term(make(Op.DATE, text, value=zones.DAY_ONLY if form is forms.ISO_DATE else format_, kind="date"))


def _with_z(text: Term) -> Term:
    """Code spells out the offset for the sake of older Pythons, which changes nothing that a parser takes."""
    is_spelt_out = text.op is Op.REPLACE and text.args[1:] == (literal("Z"), literal("+00:00"))
    return text.args[0] if is_spelt_out and text.args[0].op is Op.FIELD else text


@TEXT_METHODS.named("to_date to_datetime strptime")
def _parse_method(call: Call[Cell]) -> Value:
    pattern = call.option(1 if call.name == "strptime" else 0, "format")
    return to_date(call.state, call.receiver, pattern, call.option(None, "strict", default=True))


@FUNCTIONS.named("pandas.to_datetime pandas.Timestamp")
def _to_datetime(call: Call[None]) -> Value:
    state, cell, parts = call.state, call.cell(0, "arg"), call.arg(0, "arg")
    strict, format_ = call.option(1, "errors", default="raise") == "raise", call.option(None, "format")
    fields = {name: parts.cell(name) for name in parts.columns} if isinstance(parts, Frame) else spelt_entries(parts)
    if strict and len(fields) >= 3:
        return _assemble_date(state, fields)
    if (unit := _PER_SECOND.get(call.option(None, "unit"))) and "origin" not in call.kwargs:
        if strict:
            state.need(_beyond_the_calendar(cell.term, unit), "damage", "no such year can be meant", cell.rows)
        _require_right_unit(state, cell, unit)
    takes_offsets = not isinstance(format_, str) or "%" not in format_ or "%z" in format_
    in_own_zone = call.option(None, "utc", default="utc" in call.kwargs) is False
    is_text_column = cell.vector and cell.term.op is Op.COLUMN and cell.term.kind == "text"
    if strict and takes_offsets and in_own_zone and is_text_column:
        for form in (forms.ZONED, forms.USUAL_OFFSET):
            present = both(cell.rows, negate(make(Op.MISSING, cell.term, kind="boolean")))
            mixed = aggregate("mixed", forms.reads_as(cell.term, form), rows=present, kind="boolean")
            state.crash(mixed, "ValueError", "pandas takes one offset for a column, unless it gets utc=True")
    return to_date(state, cell, format_, strict)


@FUNCTIONS.named("datetime.datetime datetime.date datetime.datetime.datetime datetime.datetime.date")
def _date(call: Call[None]) -> Value:
    return _assemble_date(call.state, call.by_parameter(_CALENDAR))


def _assemble_date(state: State, fields: Mapping[str, Value]) -> Cell:
    reason = "the task builds a date from it"
    parts = {name.lower().removesuffix("s"): as_cell(value) for name, value in fields.items()}
    for name, cell in parts.items():
        if (limits := _CALENDAR.get(name)) is not None:
            state.require_number(cell, reason)
            state.require_present(cell, "ValueError", reason)
            state.crash(out_of_range(cell.term, *limits), "ValueError", reason, cell.rows)
            if name in ("year", "month", "day") and cell.term.op is Op.COLUMN:
                state.crash(fractional(cell.term), "ValueError", reason, cell.rows)
    if parts.keys() >= {"year", "month", "day"} and (day := parts["day"]).term.columns:
        last = make(Op.MONTH_LENGTH, parts["year"].term, parts["month"].term, kind="number")
        state.crash(compare(">", day.term, last), "ValueError", reason, day.rows)
    return unknown(*fields.values(), kind="date")


@FUNCTIONS.named("datetime.datetime.fromtimestamp datetime.datetime.utcfromtimestamp datetime.date.fromtimestamp")
def _from_epoch(call: Call[None]) -> Value:
    state, cell = call.state, call.cell(0, "timestamp")
    state.require_number(cell, "the task makes a time of it")
    state.crash(_beyond_the_calendar(cell.term, 1), "ValueError", "its year would be out of range", cell.rows)
    _require_right_unit(state, cell, 1)
    return call.unknown() if ".date." in call.name else zones.moment(zones.is_given(call.arg(1, "tz")), cell)


def _unrounded(term: Term) -> list[tuple[Term, Term]]:
    if term.op in (Op.FLOOR, Op.TRUNCATE, Op.ROUND):
        return _unrounded(term.args[0])
    return [(rows, value) for rows, value in kinds.alternatives(term) if value.columns]


def _beyond_the_calendar(term: Term, unit: int) -> Term:
    limits = ((">", float(_LAST_SECOND * unit)), ("<", float(_FIRST_SECOND * unit)))
    tests = ((rows, compare(op, value, literal(limit))) for rows, value in _unrounded(term) for op, limit in limits)
    return either(*(both(*test) for test in tests)) if unit <= _PER_SECOND["ms"] else FALSE


def _require_right_unit(state: State, cell: Cell, unit: int) -> None:
    """Where the sample's own numbers are this small, they break the need, and it is dropped."""
    for rows, value in _unrounded(cell.term):
        if linear(value)[1] / unit <= 1 / _PER_SECOND["ms"]:
            early = both(rows, compare(">", value, ZERO), compare("<", value, literal(_EARLY_1970 * unit)))
            state.need(early, "damage", "a time in a coarser unit lands in 1970", cell.rows)


@FUNCTIONS.named("datetime.datetime.now datetime.datetime.utcnow datetime.datetime.today")
def _now(call: Call[None]) -> Value:
    return zones.moment(zones.is_given(call.arg(0, "tz")))


@FUNCTIONS.named("datetime.timedelta")
def _duration(call: Call[None]) -> Value:
    given = {name: as_cell(value) for name, value in call.by_parameter(_PER_DAY).items()}
    for name, cell in given.items():
        call.state.require_number(cell, "the task makes a time of it")
        if cell.term.places and name in _PER_DAY and (most := (_MAX_DAYS + 1) * _PER_DAY[name]) < 2**53:
            call.state.crash(compare(">=", cell.term, literal(most)), "OverflowError", "no duration is that long")
    return zones.moment(None, *given.values())


@TIME_METHODS.named("replace astimezone")
def _rezone(call: Call[Cell]) -> Value:
    zone = call.arg(None, "tzinfo")
    if call.name == "replace" and zone is None:
        return zones.kept(call.receiver)
    return zones.moment(TRUE if call.name == "astimezone" else zones.is_given(zone), call.receiver)


TIME_METHODS.named("utcoffset tzname")(gives_term(zones.zone_of))
TIME_METHODS.named("time timetz timetuple utctimetuple toordinal isoweekday isocalendar ctime dst")(Call.unknown)


@COLUMN_METHODS.named("strftime isoformat date to_period day_name month_name normalize weekday total_seconds timestamp")
def _date_method(call: Call[Cell]) -> Value:
    cell = call.receiver
    if not cell.vector and call.name == "strftime":
        call.state.require_present(cell, "ValueError", "the task formats it as a date")
    numeric = call.name in ("weekday", "total_seconds", "timestamp")
    return cell.with_term(derived(call.name, cell.term, kind="number" if numeric else "unknown"))
