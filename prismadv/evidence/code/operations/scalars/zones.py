"""Naive and aware times, which Python neither orders nor subtracts from one another."""

from dataclasses import dataclass

from prismadv.evidence.code.symbolic import forms
from prismadv.evidence.code.symbolic.algebra import case, each_case, missing
from prismadv.evidence.code.symbolic.kinds import NUMBERS, alternatives, is_kind
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, Term, derived, literal, make, opaque
from prismadv.evidence.code.values import Cell, Value
from prismadv.evidence.code.values.derive import as_cell, combine
from prismadv.evidence.code.values.state import State

# What a parsed time says of its parser, where that took no format.
WITH_EPOCHS, DAY_ONLY = "with epochs", "day only"


@dataclass(frozen=True, eq=False)
class _Made:
    """The detail of a time that the code makes, or with None, of a duration."""

    aware: Term | None


def moment(aware: Term | None, *sources: Cell) -> Cell:
    terms = [cell.term for cell in sources if cell.term.columns]
    op = Op.DERIVED if any(term.places for term in terms) else Op.OPAQUE
    is_date = op is Op.DERIVED and aware is not None
    return combine(make(op, *terms, value=_Made(aware), kind="date" if is_date else "unknown"), *sources)


def is_time(cell: Cell) -> bool:
    """One of Python's own, which a record gave or the code made."""
    options = alternatives(cell.term)
    return cell.library == "python" and not cell.vector and any(_aware(term) is not None for _, term in options)


def is_given(zone: Value | None) -> Term:
    term = NULL if zone is None else as_cell(zone).term
    return either(*(both(rows, literal(value is not NULL)) for rows, value in alternatives(term)))


def zone_of(term: Term) -> Term:
    """`.tzinfo`"""

    def zone(time: Term) -> Term:
        aware = _aware(time)
        return opaque(time) if aware is None else case(aware, derived("zone", time, kind="date"), NULL)

    return each_case(term, zone)


def kept(cell: Cell, *sources: Cell) -> Cell:
    """Another time in the same zone."""
    return cell.with_term(each_case(cell.term, lambda time: moment(_aware(time), Cell(time), *sources).term))


def calculate(state: State, op: str, left: Cell, right: Cell) -> Cell | None:
    """None unless a time is added to or subtracted from."""
    time, other = (left, right) if is_time(left) else (right, left)
    if op not in ("+", "-") or not is_time(time) or other.vector:
        return None
    reason = "the task calculates with it and a time"
    state.crash(either(*(missing(cell.term) for cell in (time, other) if _may_be_none(cell))), "TypeError", reason)
    state.require_kind(other, frozenset(), "TypeError", reason)
    if op == "+" or (isinstance(other.term.value, _Made) and other.term.value.aware is None):
        return kept(time, other)
    require_alike(state, left, right)
    return moment(None, left, right) if is_time(other) else combine(opaque(left.term, right.term), left, right)


def require_alike(state: State, left: Cell, right: Cell) -> None:
    if not (is_time(left) and is_time(right)):
        return
    for one, other in ((left, right), (right, left)):
        clash = both(_where(one.term, aware=True), _where(other.term, aware=False))
        if clash.places:
            state.crash(clash, "TypeError", "a time with an offset cannot be set against one without")


def _may_be_none(cell: Cell) -> bool:
    return bool(cell.term.places) and any(value is NULL for _, value in alternatives(cell.term))


def _where(term: Term, aware: bool) -> Term:
    known = ((rows, test) for rows, time in alternatives(term) if (test := _aware(time)) is not None)
    return either(*(both(rows, test if aware else negate(test)) for rows, test in known))


def _aware(time: Term) -> Term | None:
    if isinstance(time.value, _Made):
        return time.value.aware
    if time.op is not Op.DATE or not time.places or time.value == DAY_ONLY:
        return None
    if time.value not in (None, WITH_EPOCHS):
        return TRUE if "%z" in time.value else FALSE
    return either(forms.reads_as(time.args[0], forms.ZONED), is_kind(time.args[0], NUMBERS) if time.value else FALSE)
