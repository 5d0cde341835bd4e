"""What arithmetic alone says of a term's value, whatever the data."""

import math
from functools import lru_cache

from prismadv.evidence.code.symbolic.ops import BASIC_ARITHMETIC, Op
from prismadv.evidence.code.symbolic.terms import Term

_ANY = (-math.inf, math.inf)
_NOT_NEGATIVE = {Op.ABS, Op.SQRT, Op.LENGTH, Op.SIZE}
_NOT_NEGATIVE_AGGREGATES = {"count", "nunique", "std", "var"}


@lru_cache(maxsize=4096)
def interval(term: Term) -> tuple[float, float]:
    if term.number is not None:
        return term.number, term.number
    if term.kind == "boolean":
        return 0, 1
    if term.op is Op.LENGTH and term.args[0].op is Op.SUBSTRING and len(term.args[0].args) == 3:
        return 0, max(0, interval(term.args[0].args[2])[1])
    if term.op in _NOT_NEGATIVE or (term.op is Op.AGGREGATE and term.value in _NOT_NEGATIVE_AGGREGATES):
        return 0, math.inf
    if term.op is Op.EXP:
        return math.ulp(0), math.inf
    if term.op is Op.POW and term.args[1].number is not None and term.args[1].number % 2 == 0:
        return 0, math.inf
    if term.op in (Op.NUMBER, Op.TRUNCATE):
        return interval(term.args[0])
    if term.op is Op.AGGREGATE and term.value in ("mean", "min", "max", "median"):
        return interval(term.args[1])
    if term.op in (Op.CASE, Op.COALESCE, Op.LOOKUP):
        choices = term.args if term.op is Op.COALESCE else term.args[1:]
        spans = [interval(choice) for choice in choices if not (choice.is_literal and choice.value is None)] or [_ANY]
        return min(low for low, _ in spans), max(high for _, high in spans)
    if term.op not in (*BASIC_ARITHMETIC, Op.GREATEST, Op.LEAST):
        return _ANY
    (low, high), (other_low, other_high) = map(interval, term.args)
    match term.op:
        case Op.ADD:
            ends = [low + other_low, high + other_high]
        case Op.SUBTRACT:
            ends = [low - other_high, high - other_low]
        case Op.MULTIPLY:
            ends = [a * b if a and b else 0 for a in (low, high) for b in (other_low, other_high)]
        case Op.DIVIDE if other_low == other_high != 0:
            ends = [low / other_low, high / other_low]
        case Op.GREATEST:
            ends = [max(low, other_low), max(high, other_high)]
        case Op.LEAST:
            ends = [min(low, other_low), min(high, other_high)]
        case _:
            return (0, math.inf) if min(low, other_low) >= 0 else _ANY
    return _ANY if any(map(math.isnan, ends)) else (min(ends), max(ends))


def linear(term: Term) -> tuple[Term, float, float]:
    """`(base, slope, offset)` such that the term is `slope * base + offset`."""
    if term.op in BASIC_ARITHMETIC:
        left, right = term.args
        constant = right.number if right.number is not None else left.number
        if constant is not None and math.isfinite(constant):
            base, slope, offset = linear(left if right.number is not None else right)
            match term.op:
                case Op.ADD:
                    return base, slope, offset + constant
                case Op.SUBTRACT if right.number is not None:
                    return base, slope, offset - constant
                case Op.SUBTRACT:
                    return base, -slope, constant - offset
                case Op.MULTIPLY if slope * constant:
                    return base, slope * constant, offset * constant
                case Op.DIVIDE if right.number and slope / constant:
                    return base, slope / constant, offset / constant
    return term, 1.0, 0.0
