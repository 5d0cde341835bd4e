"""The value of a variable that several branches have set."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from prismadv.evidence.code.symbolic.algebra import case
from prismadv.evidence.code.symbolic.logic import both, conjuncts, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, Term, bounded, make
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Function, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import as_cell, combine, is_tree, presence, unknown


def merge(condition: Term, then: Value | None, otherwise: Value | None, depth: int = 3) -> Value:
    """The value of a variable where two branches meet."""
    if then is None or otherwise is None or then is otherwise:
        return then or otherwise or Cell(NULL)
    if is_tree(then) or is_tree(otherwise):
        then, otherwise = _as_tree(then), _as_tree(otherwise)
    condition = both(*map(bounded, conjuncts(condition)))
    merged = _merge(condition, then, otherwise, depth)
    present = either(both(condition, presence(then)), both(negate(condition), presence(otherwise)))
    return present_on(merged, bounded(present))


def first_of(options: Iterable[tuple[Term, Value]]) -> Value | None:
    """The first value whose condition holds, or else the last."""
    result = None
    for condition, value in reversed(list(options)):
        result = merge(condition, value, result)
    return result


def present_on(value: Value, rows: Term) -> Value:
    """The same object, which is None on the other rows."""
    if not rows.per_row or (isinstance(value, Frame) and value.shape != "row"):
        return value
    if isinstance(value, Function):
        return Instance(variants=[(rows, value)], present=rows)
    return replace(value, present=rows) if isinstance(value, Items | Entries | Instance | Frame) else value


def _as_tree(value: Value) -> Value:
    """A dict or a list that stands in for a record's, as a default does."""
    if isinstance(value, Entries):
        parts = [as_cell(_as_tree(part)).term for part in value.fixed.values()]
        return value.rest or Cell(make(Op.OBJECT, *parts, value=tuple(value.fixed), kind="object"))
    if isinstance(value, Items) and not value.repeated:
        return Cell(make(Op.ARRAY, *(as_cell(_as_tree(part)).term for part in value.fixed), kind="list"))
    return unknown() if isinstance(value, Method | External) else value


def _is_own(value: Value) -> bool:
    return not isinstance(value, Instance) or bool(value.lineage or value.variants)


def _merge(condition: Term, then: Value, otherwise: Value, depth: int) -> Value:
    sides: list[tuple[Term, Any]] = [(condition, then), (negate(condition), otherwise)]
    match then, otherwise:
        case Cell(), Cell():
            merged = combine(case(condition, then.term, otherwise.term), then, otherwise)
            rows, maker = either(then.rows, otherwise.rows), then.maker or otherwise.maker
            return replace(merged, rows=rows, origin=then.origin or otherwise.origin, maker=maker)
        case Items(), Items() if depth and len(then.fixed) == len(otherwise.fixed):
            fixed = [merge(condition, *pair, depth - 1) for pair in zip(then.fixed, otherwise.fixed, strict=True)]
            return Items(fixed, then.repeated + otherwise.repeated, then.born, depth=min(then.depth, otherwise.depth))
        case Items(), Items() if condition.places and (then.repeated or otherwise.repeated):
            each = [(item, both(taken, rows)) for taken, side in sides for item, rows in side.each()]
            return Items([], each, then.born, depth=min(then.depth, otherwise.depth))
        case Items(), Items():
            return max(then, otherwise, key=lambda items: len(items.fixed) + len(items.repeated))
        case Entries(), Entries() if depth:
            keys = then.fixed | otherwise.fixed
            entries = {key: merge(condition, then.fixed.get(key), otherwise.fixed.get(key), depth - 1) for key in keys}
            lacking = {key: either(*(both(taken, side.lacks(key)) for taken, side in sides)) for key in keys}
            on_records = {key: term for key, term in lacking.items() if term.places}
            return replace(then, fixed=entries, lacking=on_records, rest=then.rest or otherwise.rest)
        case Instance(definition=None), Instance() if depth and then.bases and then.bases == otherwise.bases:
            ours, theirs = then.attributes, otherwise.attributes
            held = {key: merge(condition, ours.get(key), theirs.get(key), depth - 1) for key in ours | theirs}
            return replace(then, attributes=held)
        case Function() | Instance(), Function() | Instance() if _is_own(then) and _is_own(otherwise):
            if not condition.is_literal:
                return Instance(variants=sides)
        case Frame(), Frame() if len(otherwise.columns) > len(then.columns):
            return otherwise
    return otherwise if isinstance(then, Cell) else then
