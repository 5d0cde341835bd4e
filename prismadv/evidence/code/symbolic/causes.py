"""Trace a fault in a computed value back to the columns that can cause it."""

from functools import lru_cache
from typing import Literal

from prismadv.errors import raises
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import by_case, compare, missing, outside
from prismadv.evidence.code.symbolic.logic import both, clauses, conjuncts, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, Term, literal, make

_NEVER_MISSING = {Op.LITERAL, Op.OPAQUE, Op.AGGREGATE, Op.WINDOW, Op.CARRIED}
_MAX_CAUSES = 80


@lru_cache(maxsize=4096)
def why_missing(term: Term) -> tuple[Term, ...]:
    """Conditions on the source data, each of which makes the term missing."""
    if term.op is Op.COLUMN:
        return (missing(term),)
    if term.op is Op.PARTNER:
        return term.args
    if term.places:
        causes = filter(conjuncts, clauses(missing(term)))
        return tuple(cause for cause in causes if conjuncts(cause)[-1].op is not Op.MISSING)
    if term.op in _NEVER_MISSING or term.kind == "boolean":
        return ()
    first = term.args[0]
    if term.op is Op.CASE:
        # A branch that gives NULL outright is the author's choice, not an accident of the data.
        then, otherwise = why_missing(term.args[1]), why_missing(term.args[2])
        found = [cause for cause in then if cause in otherwise]
        found += [both(first, cause) for cause in then if cause not in otherwise]
        found += [both(negate(first), cause) for cause in otherwise if cause not in then]
    elif term.op is Op.COALESCE:
        found = [both(missing(first), cause) for cause in why_missing(term.args[1])]
    else:
        inputs = term.args[:1] if term.op is Op.LOOKUP else term.args
        found = [cause for arg in inputs for cause in why_missing(arg)] + clauses(_own_cause(term))
    return tuple(cause for cause in dict.fromkeys(found) if cause is not FALSE)[:_MAX_CAUSES]


def is_missing(term: Term) -> Term:
    """Like `missing`, but spelt out cause by cause."""
    return TRUE if term is NULL else either(*why_missing(term))


def unparsable(term: Term, target: str, how: str | None = None) -> Term:
    """Present, and not the text of a "number", an "integer" or a "date" in the format `how`."""
    if term.is_literal:
        return literal(target != "date" and isinstance(term.value, str) and raises(ValueError, float, term.value))
    if term.op in (Op.CASE, Op.COALESCE) and (term.size < 200 or term.places):
        return by_case(term, lambda choice: unparsable(choice, target, how))
    if term.op in (Op.TEXT, Op.TRIM) and target != "date":
        return unparsable(term.args[0], target, how)
    if not term.per_row or term.kind == "date" or (term.op not in (Op.COLUMN, Op.FIELD) and term.kind != "text"):
        return FALSE
    return make(Op.UNPARSABLE, term, value=(target, how), kind="boolean")


def mistyped(term: Term, wanted: Literal["number", "text"]) -> Term:
    """A column that reaches this term unconverted holds another type."""
    if term.places and any(part.op is Op.MISFIT for part in term.walk()):
        return FALSE  # A schema has made null of it.
    if term.places:
        return kinds.is_not(term, kinds.NOTHING | (kinds.NUMBERS if wanted == "number" else kinds.TEXT))
    return either(*(make(Op.MISTYPED, source, value=wanted, kind="boolean") for source in _unconverted(term)))


@lru_cache(maxsize=4096)
def _unconverted(term: Term) -> tuple[Term, ...]:
    if term.op is Op.COLUMN:
        return (term,)
    choices = term.args[1:] if term.op is Op.CASE else term.args if term.op is Op.COALESCE else ()
    return tuple(dict.fromkeys(source for choice in choices for source in _unconverted(choice)))


def _own_cause(term: Term) -> Term:
    source = term.args[0]
    match term.op:
        case Op.NUMBER | Op.DATE:
            return unparsable(source, term.op.name.lower(), term.value)
        case Op.LOOKUP:
            return outside(source, term.value)
        case Op.BIN:
            (low_op, low), (high_op, high) = term.value
            return either(compare(low_op, source, literal(low)), compare(high_op, source, literal(high)))
        case Op.EXTRACT:
            return make(Op.MISMATCHES, source, value=term.value[0], kind="boolean")
        case Op.ELEMENT if source.op is Op.SPLIT and term.value not in (0, -1):
            return compare("<", make(Op.SIZE, source, kind="number"), literal(max(term.value + 1, -term.value)))
    return FALSE
