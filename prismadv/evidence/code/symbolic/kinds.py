"""The JSON kind of a value that comes from a record."""

from collections.abc import Iterable
from functools import lru_cache

from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import CHOICES, Op
from prismadv.evidence.code.symbolic.places import Kind
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, field_is, literal, make, opaque
from prismadv.predicates.paths import JSON_KINDS, JsonKind, kind_of

Kinds = frozenset[JsonKind]

ABSENT: Kinds = frozenset({"absent"})
# Once a read has let an absent key through, the code holds None for it.
NOTHING: Kinds = frozenset({"absent", "null"})
INTEGERS: Kinds = frozenset({"integer", "boolean"})  # To Python, True is 1.
NUMBERS: Kinds = INTEGERS | {"float"}
TEXT: Kinds = frozenset({"text"})
LIST: Kinds = frozenset({"list"})
OBJECT: Kinds = frozenset({"object"})
SIZED: Kinds = TEXT | LIST | OBJECT
HASHABLE: Kinds = JSON_KINDS - LIST - OBJECT

OF_TERMS: dict[Kind, Kinds] = {
    "number": frozenset({"integer", "float"}), "boolean": frozenset({"boolean"}), "text": TEXT, "list": LIST,
    "object": OBJECT, "date": frozenset(),
}  # fmt: skip
_MAX_ALTERNATIVES = 24


@lru_cache(maxsize=16384)
def alternatives(term: Term) -> tuple[tuple[Term, Term], ...]:
    """The values that a choice can come to, each with its condition. Past a limit the rest is one unknown value."""
    if term.op not in CHOICES:
        return ((TRUE, term),)
    then, otherwise = term.args[-2:]
    test = term.args[0] if term.op is Op.CASE else negate(make(Op.MISSING, then, kind="boolean"))
    found: dict[Term, Term] = {}
    for branch, taken in ((then, test), (otherwise, negate(test))):
        for condition, value in alternatives(branch):
            found[value] = either(found.get(value, FALSE), both(taken, condition))
    pairs = [(condition, value) for value, condition in found.items() if condition is not FALSE]
    return tuple(pairs) if len(pairs) <= _MAX_ALTERNATIVES else ((TRUE, opaque(term, kind=term.kind)),)


def is_kind(term: Term, kinds: Iterable[JsonKind]) -> Term:
    """Where the value is known to have one of these kinds. What is computed from a field is never known to."""
    wanted = frozenset(kinds)
    return either(*(both(condition, _leaf_is(value, wanted)) for condition, value in alternatives(term)))


def is_not(term: Term, kinds: Iterable[JsonKind]) -> Term:
    return is_kind(term, JSON_KINDS.difference(kinds))


def tested_kind(term: Term, kinds: Kinds) -> Term:
    """What the code finds when it asks, which for a computed value may be unknown."""

    def test(value: Term) -> Term:
        if value.op in (Op.FIELD, Op.LITERAL):
            return _leaf_is(value, kinds)
        own = OF_TERMS.get(value.kind, JSON_KINDS - NOTHING)
        return FALSE if own.isdisjoint(kinds) else TRUE if own <= kinds else opaque(value, kind="boolean")

    return either(*(both(condition, test(value)) for condition, value in alternatives(term)))


def _leaf_is(value: Term, kinds: Kinds) -> Term:
    match value.op:
        case Op.FIELD:
            return field_is(value, kinds)
        case Op.LITERAL:
            return literal(kind_of(value.value) in kinds)
        case Op.OBJECT | Op.ARRAY:
            return literal(not OF_TERMS[value.kind].isdisjoint(kinds))
    return FALSE
