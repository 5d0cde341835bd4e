"""The conditions on which many operations fail."""

from prismadv.evidence.code.symbolic.algebra import compare, missing
from prismadv.evidence.code.symbolic.logic import either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import Term, literal, make
from prismadv.evidence.code.values import Cell, Value
from prismadv.evidence.code.values.derive import presence


def duplicate(*keys: Term) -> Term:
    return make(Op.DUPLICATE, *keys, kind="boolean")


def fractional(number: Term) -> Term:
    return make(Op.FRACTIONAL, number, kind="boolean")


def out_of_range(number: Term, low: float, high: float) -> Term:
    return either(compare("<", number, literal(low)), compare(">", number, literal(high)))


def too_short(size: Term, index: int) -> Term:
    """A sequence of this size has nothing at the index, which may count from the end."""
    return compare("<", size, literal(max(index + 1, -index)))


def is_none(value: Value) -> Term:
    return missing(value.term) if isinstance(value, Cell) else negate(presence(value))


def is_present(term: Term) -> Term:
    return negate(missing(term))
