"""Drop the parts of a condition that follow from the others, and find the conditions that no row can meet."""

import math
from collections.abc import Sequence
from functools import lru_cache

from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import among
from prismadv.evidence.code.symbolic.logic import both, conjuncts, either, negate
from prismadv.evidence.code.symbolic.ops import ORDERS, Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, literal, make
from prismadv.predicates.comparisons import COMPARE
from prismadv.predicates.paths import JSON_KINDS, Move

_FALSE_ON_MISSING = (*ORDERS, Op.EQUAL, Op.IN, Op.OUTSIDE, Op.MATCHES, Op.MISMATCHES, Op.UNPARSABLE, Op.FRACTIONAL)
_MAX_SIZE = 3000
_MAX_STEPS = 200


@lru_cache(maxsize=4096)
def simplified(condition: Term, known: Term = TRUE) -> Term:
    """The same on the rows that meet `known`. Conjuncts keep their order."""
    if condition.size > _MAX_SIZE:
        return condition
    return _under(condition, [part for part in conjuncts(known) if part.op is not Op.OR])


@lru_cache(maxsize=4096)
def possible(condition: Term) -> bool:
    """False only if no row can meet it."""
    waiting = [condition]
    for _ in range(_MAX_STEPS):
        if not waiting:
            return False
        if (current := simplified(waiting.pop())) is FALSE:
            continue
        choices = [part for part in conjuncts(current) if part.op is Op.OR]
        if not choices or current.size > _MAX_SIZE:
            return True
        choice = min(choices, key=lambda part: part.size)
        rest = both(*(part for part in conjuncts(current) if part is not choice))
        waiting += [both(rest, option) for option in choice.args]
    return True


@lru_cache(maxsize=65536)
def implies(one: Term, other: Term) -> bool:
    """Of two tests, or their negations."""
    return one is other or _forces(one, other) or _forces(negate(other), negate(one))


def _under(condition: Term, facts: Sequence[Term]) -> Term:
    if condition.op is Op.OR:
        options = either(*(_under(option, facts) for option in condition.args))
        # One option may be the rest of another: "a, or not a and b" is "a or b".
        return negate(_conjunction(negate(options), facts)) if options.op is Op.OR else options
    if condition.op is Op.AND:
        return _conjunction(condition, facts)
    related = [fact for fact in facts if fact.places or fact.columns & condition.columns or fact is condition]
    if condition.op is not Op.EACH and any(implies(fact, condition) for fact in related):
        return TRUE
    opposite = negate(condition)
    return FALSE if opposite in facts or any(implies(fact, opposite) for fact in related) else condition


def _conjunction(condition: Term, facts: Sequence[Term]) -> Term:
    parts = [_narrowed(part, conjuncts(condition)) for part in conjuncts(condition)]
    for position, part in enumerate(parts):
        others = [test for other in parts if other is not part for test in conjuncts(other) if test.op is not Op.OR]
        options = part.args if part.op is Op.OR else [part]
        parts[position] = either(*(_under(option, [*facts, *others]) for option in options))
        if parts[position] is FALSE:
            return FALSE
    result = both(*parts)
    return _conjunction(result, facts) if result.op is Op.AND and result.size < condition.size else result


def _forces(one: Term, other: Term) -> bool:
    if other.op is Op.KIND:
        return _kinds_under(one, other.args[0].value).issubset(other.value)
    denied = other.op is Op.NOT
    one, test = _closed(one), _closed(other.args[0] if denied else other)
    if test.op is Op.TRUTH and denied and _values(one) == [0] and one.args[0].op is Op.SIZE:
        return one.args[0].args == test.args
    if not one.args or not test.args or one.args[0] is not test.args[0]:
        return False
    if test.op is Op.MISSING:
        return denied and one.op in _FALSE_ON_MISSING
    if (values := _values(one)) is not None:
        return all(_holds(test, value) is (not denied) for value in values)
    if one.op not in ORDERS or test.op not in ORDERS:
        return False
    limit, other_limit = one.args[1].number, test.args[1].number
    if limit is None or other_limit is None or (one.op.value[0] == test.op.value[0]) == denied:
        return False
    if limit != other_limit:
        return (limit < other_limit) == (one.op.value[0] == "<")
    return "=" not in one.op.value or ("=" in test.op.value) != denied


def _closed(test: Term) -> Term:
    """A length is whole and not negative, so "< 3" is "<= 2", and "< 1" is "= 0"."""
    if test.op not in ORDERS or test.args[0].op not in (Op.SIZE, Op.LENGTH):
        return test
    if (limit := test.args[1].number) is None or not math.isfinite(limit):
        return test
    if test.op in (Op.GREATER, Op.AT_LEAST):
        op, limit = Op.AT_LEAST, math.floor(limit) + 1 if test.op is Op.GREATER else math.ceil(limit)
    else:
        limit = math.ceil(limit) - 1 if test.op is Op.LESS else math.floor(limit)
        op = Op.AT_MOST if limit else Op.EQUAL
    return make(op, test.args[0], literal(limit), kind="boolean")


def _narrowed(test: Term, others: Sequence[Term]) -> Term:
    """A field's set of values, without those that the other tests deny."""
    if test.op is not Op.IN or not test.places:
        return test
    denials = [other.args[0] for other in others if other.op is Op.NOT and other.args[0].args[:1] == test.args]
    kept = [value for value in test.value if not any(_holds(denial, value) for denial in denials)]
    return test if len(kept) == len(test.value) else among(test.args[0], kept)


def _values(test: Term) -> Sequence[object] | None:
    if test.op is Op.EQUAL and test.args[1].is_literal:
        return [test.args[1].value]
    return test.value if test.op is Op.IN else None


def _holds(test: Term, value: object) -> bool | None:
    if (values := _values(test)) is not None:
        return value in values
    if test.op in ORDERS and test.args[1].number is not None and isinstance(value, int | float):
        return bool(COMPARE[test.op.value](value, test.args[1].value))
    if test.op is Op.OUTSIDE:
        return value not in test.value
    return bool(value) if test.op is Op.TRUTH else None


def _kinds_under(test: Term, place: Place) -> kinds.Kinds:
    """Those that a place can have where the test holds."""
    if test.op is Op.GREATER and test.args[0].op is Op.SIZE and test.args[0].args[0].value is place:
        return kinds.SIZED
    allowed, own = JSON_KINDS, _own_kinds(test)
    for subject in (arg.value for arg in test.args if arg.op is Op.FIELD):
        if subject is place:
            allowed &= own
        for ancestor, step in subject.ancestors() if "absent" not in own else ():
            if ancestor is place:
                allowed &= kinds.OBJECT if isinstance(step, str) else kinds.TEXT if step is Move.PARSE else kinds.LIST
    return allowed


def _own_kinds(test: Term) -> kinds.Kinds:
    if test.op is Op.KIND:
        return kinds.Kinds(test.value)
    if test.op is Op.EACH:
        return JSON_KINDS - kinds.ABSENT
    if (values := _values(test)) is not None:
        return kinds.TEXT if isinstance(values[0], str) else kinds.NUMBERS
    if test.op in (Op.MATCHES, Op.MISMATCHES):
        return kinds.TEXT
    if test.op in ORDERS and test.args[1].number is not None:
        return kinds.NUMBERS
    return JSON_KINDS - kinds.NOTHING if test.op in (Op.TRUTH, Op.MISFIT, *_FALSE_ON_MISSING) else JSON_KINDS
