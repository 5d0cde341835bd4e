"""Python's operators, on any pair of values."""

import ast
from collections.abc import Callable
from functools import partial

from prismadv.evidence.code.lookups import keys as lookups
from prismadv.evidence.code.lookups.files import file_of
from prismadv.evidence.code.operations.conditions import duplicate
from prismadv.evidence.code.operations.dataframes import columns, joins
from prismadv.evidence.code.operations.frameworks import quix
from prismadv.evidence.code.operations.scalars import numbers, text
from prismadv.evidence.code.operations.structures import containers, dispatch, mappings, trees
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import among, compare, truth
from prismadv.evidence.code.symbolic.logic import both, either, exists, is_about_items, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, ZERO, Term, bounded, literal, opaque
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import (
    as_cell,
    cells_in,
    combine,
    computed,
    constant,
    is_tree,
    plain,
    presence,
    union,
    unknown,
)
from prismadv.evidence.code.values.state import State

_ARITHMETIC: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "pow",
}  # fmt: skip
_COMPARISONS: dict[type, str] = {
    ast.Eq: "=", ast.NotEq: "!=", ast.Is: "=", ast.IsNot: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip


def condition(value: Value) -> Term:
    """When `if value:` is taken."""
    return bounded(both(presence(value), _truth(value)))


def _truth(value: Value) -> Term:
    match value:
        case Cell(vector=True):
            return exists(value.rows)
        case Cell():
            return truth(value.term)
        case Items():
            filled = either(*(rows for _, rows in value.repeated))
            if is_about_items(filled) and not value.fixed and (count := trees.count_of(filled)).op is not Op.OPAQUE:
                return compare(">", count, ZERO)
            return TRUE if value.fixed else filled if value.depth else exists(filled)
        case Entries() if (value.rest or value.lacking) and not value.repeated:
            own = (negate(value.lacking.get(key, FALSE)) for key in value.fixed)
            return either(*own, truth(value.rest.term) if value.rest else FALSE)
        case Method() | External():
            return opaque(kind="boolean")
        case Entries():
            return TRUE if value.fixed else opaque(kind="boolean") if value.repeated or value.has_default else FALSE
        case Frame() if terms := _verdicts(value):
            # As in `df.isna().values.any()`, which is taken column by column here.
            return either(*terms) if all(term.op is not Op.NOT for term in terms) else both(*terms)
        case Frame(shape="records"):
            return exists(value.rows)
    return TRUE


def binary(state: State, op: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(op, ast.Div | ast.Add) and (file := file_of(state, right)):
        return file.cell()
    if isinstance(left, quix.Series) and isinstance(op, ast.BitAnd | ast.BitOr):
        return quix.connect(isinstance(op, ast.BitAnd), left, right)
    if series := quix.lift(partial(binary, state, op), left, right):
        return series
    if isinstance(op, ast.BitOr) and any(isinstance(side, External | Instance) for side in (left, right)):
        return union(left, right)
    has_mapping = isinstance(op, ast.BitOr) and any(map(mappings.is_mapping, (left, right)))
    if has_mapping and as_cell(left).term.kind != "number":
        merged = Entries(born=state.when)
        for side in (left, right):
            mappings.spread(state, merged, side)
        return merged
    if isinstance(op, ast.Add) and any(isinstance(side, Items) for side in (left, right)):
        for side in (left, right):
            state.require_kind(side, kinds.LIST, "TypeError", "the task joins it to another list")
        left, right = (trees.items_of(state, side) if is_tree(side) else side for side in (left, right))
    if isinstance(op, ast.Mod) and isinstance(template := plain(left), str):
        text.fill_percents(state, template, right)
    if isinstance(op, ast.Mult) and isinstance(plain(left), str):
        state.require_kind(right, kinds.INTEGERS, "TypeError", "the task repeats a text that often")
    if any(map(is_tree, (left, right))):
        left, right = (unknown() if isinstance(side, Method | External) else side for side in (left, right))
    if isinstance(left, Frame) or isinstance(right, Frame):
        return _columnwise(left, right, partial(binary, state, op))
    if isinstance(left, Items) and isinstance(right, Items) and isinstance(op, ast.Add | ast.BitOr):
        return Items((left.fixed + right.fixed)[:10_000], (left.repeated + right.repeated)[:1000], state.when)
    if isinstance(left, Entries) and isinstance(right, Entries):
        return Entries(left.fixed | right.fixed, born=state.when)
    if isinstance(left, Items) and isinstance(op, ast.Mult) and isinstance(times := plain(right), int):
        return Items(left.fixed * min(times, containers.MAX_UNROLLED), born=state.when)
    if isinstance(left, Items) and isinstance(op, ast.Sub) and not isinstance(right, Cell):
        return containers.difference(state, left, right)
    if isinstance(op, ast.Sub) and joins.are_key_sets(left, right):
        return Items(repeated=[(left, joins.strays(as_cell(left), as_cell(right)))])
    if isinstance(left, Cell) and left.accessor == "unique" and isinstance(op, ast.Sub) and isinstance(right, Items):
        return Items(repeated=[(left, both(left.rows, negate(columns.member(left, right).term)))])
    if not (isinstance(left, Cell) and isinstance(right, Cell)) or (
        left.term.kind == "text" and not isinstance(op, ast.Add) and not is_tree(left)
    ):
        return computed(left, right)
    if isinstance(op, ast.BitAnd | ast.BitOr):
        join = both if isinstance(op, ast.BitAnd) else either
        return combine(join(truth(left.term), truth(right.term)), left, right)
    symbol = _ARITHMETIC.get(type(op))
    return numbers.calculate(state, symbol, left, right) if symbol else unknown(left, right)


def comparison(state: State, op: ast.cmpop, left: Value, right: Value) -> Value:
    if series := quix.lift(partial(comparison, state, op), left, right):
        return series
    if isinstance(op, ast.In | ast.NotIn):
        found = _contains(state, right, left)
        return found if isinstance(op, ast.In) else found.with_term(negate(found.term))
    symbol = _COMPARISONS[type(op)]
    if not (isinstance(left, External) and isinstance(right, External)):  # Two of those are types.
        # An attribute of a library's object, or a setting from an import that was not resolved.
        left, right = (unknown(side) if isinstance(side, Method | External) else side for side in (left, right))
    if isinstance(op, ast.Is | ast.IsNot) and is_tree(left) and isinstance(plain(right), bool):
        same = both(kinds.is_kind(left.term, ["boolean"]), compare("=", left.term, as_cell(right).term))
        return Cell(same if symbol == "=" else negate(same))
    if symbol in ("=", "!=") and is_tree(left) and isinstance(right, Items | Entries) and condition(right) is FALSE:
        wanted = kinds.LIST if isinstance(right, Items) else kinds.OBJECT
        same = both(kinds.is_kind(left.term, wanted), compare("=", trees.size_of(left.term), ZERO))
        return Cell(same if symbol == "=" else negate(same))
    if symbol in ("<=", ">=") and joins.are_key_sets(left, right):
        return Cell(negate(exists(joins.strays(*map(as_cell, (left, right) if symbol == "<=" else (right, left))))))
    if isinstance(left, Cell) and isinstance(right, Cell):
        return numbers.order(state, symbol, left, right)
    few, held = (left, right) if symbol == "<=" else (right, left)
    if symbol in ("<=", ">=") and isinstance(few, Items) and isinstance(held, Items) and held.keys_of:
        return containers.difference(state, few, held, as_test=True)
    if symbol in ("=", "!=") and any(isinstance(side, Cell) and side.term is NULL for side in (left, right)):
        present = presence(right if isinstance(left, Cell) else left)
        return Cell(present if symbol == "!=" else negate(present))
    if isinstance(left, Items) and plain(right) in state.kinds and plain(right) in plain(left, ()):
        # As in `df.columns != "label"`.
        return Items([comparison(state, op, name, right) for name in left.fixed])
    if isinstance(left, Frame):
        return _columnwise(left, right, partial(comparison, state, op))
    if isinstance(left, Cell) and left.accessor == "unique" and symbol in ("<=", "=") and isinstance(right, Items):
        listed = plain(right, ()) if symbol == "=" else ()
        all_occur = (exists(both(left.rows, among(left.term, [value]))) for value in listed)
        return Cell(both(negate(exists(both(left.rows, negate(columns.member(left, right).term)))), *all_occur))
    is_opaque = any(isinstance(side, Cell) and side.term.op is Op.OPAQUE for side in (left, right))
    if symbol in ("=", "!=") and not is_opaque and not unknown(left, right).term.columns:
        return constant((plain(left, left) == plain(right, right)) == (symbol == "="))
    return computed(left, right, kind="boolean")


def _verdicts(frame: Frame) -> list[Term]:
    terms = list(frame.columns.values())
    return terms if frame.shape == "table" and all(t.kind == "boolean" and not t.per_row for t in terms) else []


def _contains(state: State, collection: Value, item: Value) -> Cell:
    name, cell = plain(item), as_cell(item)
    names = tuple(collection.columns) if isinstance(collection, Frame) else plain(collection)
    if is_tree(collection):
        return trees.contains(state, collection, cell)
    if isinstance(collection, Entries) or getattr(collection, "is_set", False):
        containers.require_hashable(state, item)
    if (looked_up := lookups.contains(state, collection, item)) is not None:
        return looked_up
    if (mapping := mappings.keyed(collection)) is not None and isinstance(name, str):
        return Cell(mappings.has(state, mapping, name))
    state.shapes.ask(collection, name)
    if isinstance(collection, Instance) and collection.is_enum:
        return _contains(state, Items(list(collection.members().values())), item)
    is_asked = name in state.kinds and isinstance(names, tuple)
    if is_asked and (isinstance(collection, Frame) or set(state.kinds) <= set(names)):
        state.tested.append(name)
    if isinstance(collection, Frame):
        is_known = cell.term.is_literal and collection.columns
        return Cell(among(cell.term, collection.columns) if is_known else opaque(kind="boolean"))
    if state.row_depth and cell.term.per_row and _holds_earlier_rows(collection):
        keys = [part.term for part in cells_in(item)]
        if isinstance(collection, Entries):
            collection.consulted.update(keys)
        return Cell(duplicate(*keys))
    if isinstance(collection, Cell) and collection.vector and not cell.term.per_row:
        return Cell(exists(both(collection.rows, compare("=", collection.term, cell.term))))
    if isinstance(collection, Cell) and collection.term.kind == "text" and isinstance(name, str):
        if collection.term.is_literal:
            return Cell(literal(name in collection.term.value))
        text.require_text(state, collection, "the task searches it")
        return collection.with_term(text.contains(collection.term, name))
    if isinstance(collection, Items) and names is None and collection.fixed and isinstance(item, Cell):
        return combine(either(*(compare("=", cell.term, as_cell(other).term) for other in collection.fixed)), cell)
    return columns.member(cell, collection)


def _holds_earlier_rows(collection: Value) -> bool:
    """As does one that starts empty, and is tested row by row."""
    match collection:
        case Items(fixed=[]):
            return not is_about_items(either(*(rows for _, rows in collection.repeated)))
        case Entries() if not collection.fixed:
            return not dispatch.holds_code(value for _, value in collection.repeated)
    return False


def _columnwise(left: Value, right: Value, operate: Callable[[Value, Value], Value]) -> Value:
    def side(value: Value, name: str | None) -> Value:
        if isinstance(value, Frame) and name in value.columns:
            return value.cell(name)
        return value if isinstance(value, Cell) else unknown()

    frame = next(value for value in (left, right) if isinstance(value, Frame))
    if frame.series in frame.columns:
        results = {frame.series: operate(*(side(value, getattr(value, "series", None)) for value in (left, right)))}
    else:
        results = {name: operate(side(left, name), side(right, name)) for name in frame.columns}
    return frame.copy(columns=frame.columns | {name: as_cell(result).term for name, result in results.items()})
