"""Restate a term on fields as one on the views that engines scan. What takes a field decides which view it gets."""

from functools import lru_cache
from typing import get_args

from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import COMPARISONS, Op
from prismadv.evidence.code.symbolic.places import Kind
from prismadv.evidence.code.symbolic.terms import ZERO, Term, literal, make
from prismadv.predicates.paths import JSON_KINDS, Fact, JsonKind

_KINDS: dict[Fact, Kind] = {"number": "number", "size": "number"}
_ON_TEXT = frozenset({Op.MATCHES, Op.MISMATCHES, Op.UNPARSABLE, Op.SPLIT, Op.EXTRACT, Op.DATE, Op.CONCAT, Op.LENGTH})


@lru_cache(maxsize=16384)
def on_views(term: Term, fact: Fact | None = None) -> Term:
    if not term.places:
        return term
    first = term.args[0] if term.args else term
    match term.op:
        case Op.FIELD:
            fact = fact or _fact_for(term.kind) or "value"
            return make(Op.VIEW, value=term.value.path.view(fact), kind=_KINDS.get(fact, "text"))
        case Op.KIND | Op.EACH:
            kinds = term.value or JSON_KINDS - {"absent"}
            op = Op.IN if 2 * len(kinds) <= len(JSON_KINDS) else Op.OUTSIDE
            listed = tuple(kind for kind in get_args(JsonKind) if (kind in kinds) == (op is Op.IN))
            return make(Op.KIND, on_views(first, "kind"), value=(op, listed), kind="boolean")
        case Op.TRUTH if first.op is Op.FIELD:
            size, magnitude = on_views(first, "size"), make(Op.ABS, on_views(first, "number"), kind="number")
            return either(*(make(Op.GREATER, view, ZERO, kind="boolean") for view in (size, magnitude)))
        case Op.SIZE | Op.LENGTH if first.op is Op.FIELD:
            return on_views(first, "size")
        case Op.NUMBER if first.op is Op.FIELD:
            parsed = make(Op.NUMBER, on_views(first, "text"), kind="number")
            return make(Op.COALESCE, on_views(first, "number"), parsed, kind="number")
        case Op.OTHER_KEYS | Op.MISFIT:
            return on_views(term.args[1])
        case Op.STR:
            return make(Op.COALESCE, on_views(first, "value"), literal("None"), kind="text")
        case Op.AND | Op.OR:
            return (both if term.op is Op.AND else either)(*map(on_views, term.args))
        case Op.NOT:
            return negate(on_views(first))
        case Op.CASE | Op.COALESCE:
            skipped = term.op is Op.CASE
            fact = fact or _fact_for(term.kind)
            args = [*map(on_views, term.args[:skipped]), *(on_views(arg, fact) for arg in term.args[skipped:])]
            return make(term.op, *args, kind=_KINDS.get(fact, "text") if fact else term.kind)
    return make(term.op, *(on_views(arg, _taken_by(term)) for arg in term.args), value=term.value, kind=term.kind)


def _taken_by(term: Term) -> Fact | None:
    if term.op in COMPARISONS:
        sides = sorted(term.args, key=lambda side: side.op is Op.FIELD)
        return next(filter(None, (_fact_for(side.kind) for side in sides)), "value")
    if term.op in (Op.IN, Op.OUTSIDE, Op.LOOKUP):
        return "text" if any(isinstance(value, str) for value in term.value) else "number"
    if term.op in (Op.DUPLICATE, Op.TEXT, Op.MISSING):
        return "value"
    if term.op is Op.SUBSTRING or (term.op is Op.NUMBER and term.args[0].kind != "number"):
        return None if term.args[0].op is not Op.FIELD else "text"
    if term.op is Op.FRACTIONAL:
        return "number"
    return "text" if term.op in _ON_TEXT else _fact_for(term.kind) if term.op is not Op.AGGREGATE else None


def _fact_for(kind: Kind) -> Fact | None:
    return "number" if kind in ("number", "boolean") else "text" if kind == "text" else None
