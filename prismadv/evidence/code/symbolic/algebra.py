"""Constructors that simplify as they build, so that a guarded operation leaves no need behind."""

import math
import operator
from collections.abc import Callable, Hashable, Iterable
from functools import partial, reduce
from typing import Any

from prismadv.evidence.code.symbolic.intervals import interval, linear
from prismadv.evidence.code.symbolic.kinds import NOTHING, alternatives, is_kind
from prismadv.evidence.code.symbolic.logic import both, either, exists, negate
from prismadv.evidence.code.symbolic.ops import CHOICES, Op
from prismadv.evidence.code.symbolic.terms import (
    FALSE,
    NULL,
    TRUE,
    ZERO,
    Found,
    Kind,
    Term,
    aggregate,
    derived,
    literal,
    make,
    opaque,
)
from prismadv.predicates.comparisons import COMPARE, MIRRORED
from prismadv.predicates.tree import EXACT_INTEGERS

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "pow": math.pow,
    "greatest": max,
    "least": min,
}
# Past this size a term is no longer rewritten case by case, which could double it at each level.
_MAX_REWRITE = 60


def arithmetic(op: str, left: Term, right: Term) -> Term:
    if left.number is not None and right.number is not None:
        try:
            return literal(_ARITHMETIC[op](left.value, right.value))
        except (ArithmeticError, ValueError):
            return opaque(kind="number")
    if op == "+" and "text" in (left.kind, right.kind):
        return concatenate(left, right)
    if "date" in (left.kind, right.kind):
        return derived(op, left, right, kind="unknown")
    if op == "+" and (left is ZERO or right is ZERO):
        return right if left is ZERO else left
    if op == "+" and _is_count(left) and _is_count(right) and TRUE not in (left.args[0], right.args[0]):
        # Code adds counts of rows when it takes them to be different rows.
        return aggregate("count", rows=either(left.args[0], right.args[0]))
    if op == "/" and _is_count(left) and right is aggregate("count"):
        return aggregate("mean", left.args[0])
    return make(Op(op), left, right, kind="number")


def sum_of(terms: Iterable[Term]) -> Term:
    return reduce(partial(arithmetic, "+"), terms, ZERO)


def concatenate(left: Term, right: Term) -> Term:
    if left.is_literal and right.is_literal:
        text = f"{left.value}{right.value}"
        return literal(text) if len(text) < 100_000 else opaque(kind="text")
    return make(Op.CONCAT, left, right, kind="text")


def case(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition.is_literal or then is otherwise:
        return then if condition.value else otherwise
    if then.kind == otherwise.kind == "boolean" and then.is_literal:
        return either(condition, otherwise) if then is TRUE else both(negate(condition), otherwise)
    if then.kind == otherwise.kind == "boolean" and otherwise.is_literal:
        return either(negate(condition), then) if otherwise is TRUE else both(condition, then)
    on_columns = not (then.places or otherwise.places)
    if on_columns and condition is missing(otherwise):
        return coalesce(otherwise, then)
    if on_columns and condition is negate(missing(then)):
        return coalesce(then, otherwise)
    return make(Op.CASE, condition, then, otherwise, kind=_kind_of_either(then, otherwise))


def coalesce(first: Term, fallback: Term) -> Term:
    if first is NULL or fallback is NULL or missing(first) is FALSE:
        return fallback if first is NULL else first
    if first.places:
        return case(missing(first), fallback, first)
    return make(Op.COALESCE, first, fallback, kind=_kind_of_either(first, fallback))


def _kind_of_either(one: Term, other: Term) -> Kind:
    if (one.places or other.places) and (one.kind == "boolean") != (other.kind == "boolean"):
        return "unknown"
    if other.places and not one.places and other.kind != "unknown":
        return other.kind
    return one.kind if one.kind != "unknown" else other.kind


def missing(term: Term) -> Term:
    if isinstance(term.value, Found) and term.value.is_truthy:
        return FALSE
    if term.places and (term.op in CHOICES or term.op is Op.FIELD):
        return by_case(term, missing) if term.op in CHOICES else is_kind(term, NOTHING)
    if term.op is Op.LOOKUP and term.places:
        return negate(among(term.args[0], (k for k, v in zip(term.value, term.args[1:], strict=True) if v is not NULL)))
    if term.op is Op.MATCH and term.places:
        return negate(truth(term))
    if term.op in (Op.OBJECT, Op.ARRAY) or (term.places and term.op is not Op.OPAQUE):
        return FALSE  # Python raises on None, where a table's operation would pass it on.
    if term.is_literal:
        return literal(term is NULL)
    if term.op is Op.COALESCE:
        return both(missing(term.args[0]), missing(term.args[1]))
    if term.op is Op.TEXT:
        return missing(term.args[0])
    if term.kind == "boolean" and term.op is not Op.COLUMN:
        return FALSE
    return make(Op.MISSING, term, kind="boolean")


def convert(op: Op, term: Term, kind: Kind, how: Hashable = None) -> Term:
    """A conversion that gives a missing value where it fails."""
    if term.places and term.op in CHOICES:
        return each_case(term, lambda choice: convert(op, choice, kind, how))
    if term.kind == kind and term.op not in (Op.COLUMN, Op.FIELD, *CHOICES):
        return term
    return make(op, term, value=how, kind=kind)


def compare(op: str, left: Term, right: Term) -> Term:
    if left is NULL or right is NULL:
        return FALSE
    if left.is_literal and right.is_literal:
        are_comparable = op == "=" or (left.kind == "text") == (right.kind == "text")
        return literal(are_comparable and COMPARE[op](left.value, right.value))
    if any(side.op is Op.FIELD and side.value.parent is None for side in (left, right)):
        return opaque(kind="boolean")  # The record, or the bytes that it comes from.
    if left.is_literal:
        return compare(MIRRORED[op], right, left)
    if right.is_literal:
        return _compare_with_constant(op, left, right)
    if op == "=" and (tally := _compare_counts(left, right) or _compare_counts(right, left)):
        return tally
    whole, share, offset = linear(right)
    if _is_count(left) and whole is aggregate("count") and whole is not right and offset == 0:
        return compare(op, aggregate("mean", left.args[0]), literal(share))
    return make(Op(op), left, right, kind="boolean")


def among(term: Term, values: Iterable[object]) -> Term:
    choices = tuple(dict.fromkeys(values))
    if term.is_literal:
        return literal(term.value in choices)
    if term.places and term.op in CHOICES:
        return by_case(term, lambda choice: among(choice, choices))
    texts = [choice for choice in choices if isinstance(choice, str)]
    if term.op is Op.FIELD and 0 < len(texts) < len(choices):
        return either(among(term, texts), among(term, [choice for choice in choices if choice not in texts]))
    if term.op is Op.COALESCE and term.args[1].is_literal:
        return either(among(term.args[0], choices), both(missing(term.args[0]), among(term.args[1], choices)))
    present = tuple(choice for choice in choices if choice is not None)
    found = make(Op.IN, term, value=present, kind="boolean") if present else FALSE
    return either(found, missing(term)) if None in choices else found


def outside(term: Term, values: Iterable[object]) -> Term:
    """Present, and none of the values."""
    choices = tuple(value for value in dict.fromkeys(values) if value is not None)
    if term.is_literal:
        return literal(term is not NULL and term.value not in choices)
    if term.places:
        return both(negate(missing(term)), negate(among(term, choices)))
    if _is_rewritten(term):
        return by_case(term, lambda choice: outside(choice, choices))
    if term.op is Op.LOOKUP and all(result.is_literal for result in term.args[1:]):
        results = zip(term.value, term.args[1:], strict=True)
        return among(term.args[0], (key for key, result in results if outside(result, choices) is TRUE))
    return make(Op.OUTSIDE, term, value=choices, kind="boolean") if choices else negate(missing(term))


def truth(term: Term) -> Term:
    """Whether Python takes the value as true."""
    if term.is_literal:
        return literal(bool(term.value))
    if term.kind == "boolean":
        return term
    if isinstance(term.value, Found) and term.value.is_truthy:
        return TRUE
    if _is_rewritten(term):
        return by_case(term, truth)
    if term.op is Op.FIELD:
        return TRUE if term.value.parent is None else both(negate(missing(term)), make(Op.TRUTH, term, kind="boolean"))
    if term.op in (Op.OBJECT, Op.ARRAY):
        return literal(bool(term.args))
    if term.op is Op.LOOKUP and term.places and all(result.is_literal for result in term.args[1:]):
        return among(term.args[0], (key for key, result in zip(term.value, term.args[1:], strict=True) if result.value))
    if term.kind in ("number", "text"):
        return both(negate(missing(term)), negate(compare("=", term, ZERO if term.kind == "number" else literal(""))))
    if term.op is Op.MATCH:
        return make(Op.MATCHES, term.args[0], value=term.value, kind="boolean")
    if term.op is Op.COLUMN or term.kind == "date":
        return negate(missing(term))
    return make(Op.TRUTH, term, kind="boolean")


def by_case(term: Term, test: Callable[[Term], Term]) -> Term:
    """Apply a test to each alternative of a `case` or `coalesce`."""
    if term.places:
        return either(*(both(condition, test(value)) for condition, value in alternatives(term)))
    if term.op is Op.COALESCE:
        return either(test(term.args[0]), both(missing(term.args[0]), test(term.args[1])))
    condition, then, otherwise = term.args
    return either(both(condition, test(then)), both(negate(condition), test(otherwise)))


def each_case(term: Term, change: Callable[[Term], Term]) -> Term:
    """The same choice, among the changed values."""
    *others, (_, last) = alternatives(term)
    result = change(last)
    for condition, value in reversed(others):
        result = case(condition, change(value), result)
    return result


def _is_rewritten(term: Term) -> bool:
    return term.op in CHOICES and (term.size < _MAX_REWRITE or bool(term.places))


def _compare_with_constant(op: str, term: Term, constant: Term) -> Term:
    if _is_rewritten(term):
        return by_case(term, lambda choice: compare(op, choice, constant))
    if term.op in (Op.OBJECT, Op.ARRAY):
        return FALSE
    limit = constant.number
    if limit is None or (abs(limit) > EXACT_INTEGERS and math.isfinite(limit)):
        return make(Op(op), term, constant, kind="boolean")
    if term.kind == "boolean" and term.op is not Op.COLUMN:
        holds = COMPARE[op]
        return either(term if holds(1, limit) else FALSE, negate(term) if holds(0, limit) else FALSE)
    low, high = interval(term)
    if not (low <= limit <= high if op == "=" else COMPARE[op](low if op[0] == "<" else high, limit)):
        return FALSE
    if term.op is Op.LENGTH and term.places and op[0] == "<" and COMPARE[op](high, limit):
        return TRUE
    if _is_count(term) and (op, limit) in ((">", 0), (">=", 1)):
        return exists(term.args[0])
    if _is_count(term) and (op, limit) in (("=", 0), ("<=", 0), ("<", 1)):
        return negate(exists(term.args[0]))
    base, slope, offset = linear(term)
    if base is not term:
        bound = round((limit - offset) / slope, 12) + 0.0
        return compare(op if slope > 0 else MIRRORED[op], base, literal(bound))
    if term.op is Op.SUBTRACT and limit == 0:
        return compare(op, *term.args)
    return make(Op(op), term, literal(int(limit)) if limit.is_integer() else constant, kind="boolean")


def _is_count(term: Term) -> bool:
    return term.op is Op.AGGREGATE and term.value == "count"


def _compare_counts(part: Term, whole: Term) -> Term | None:
    if not _is_count(whole) or part.op is not Op.AGGREGATE:
        return None
    if _is_count(part) and whole.args[0] is TRUE:
        return negate(exists(negate(part.args[0])))
    if part.value == "nunique" and part.args[0] is whole.args[0]:
        return negate(exists(both(whole.args[0], make(Op.DUPLICATE, *part.args[1:], kind="boolean"))))
    return None
