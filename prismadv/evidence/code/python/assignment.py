"""Writing to names, subscripts and attributes, and unpacking."""

import ast

from prismadv.evidence.code.dataflow import Need
from prismadv.evidence.code.operations.arguments import as_column
from prismadv.evidence.code.operations.conditions import out_of_range
from prismadv.evidence.code.operations.frameworks import quix
from prismadv.evidence.code.operations.frameworks.streams import Stream
from prismadv.evidence.code.operations.scalars import conversions
from prismadv.evidence.code.operations.scalars.numbers import require_classes
from prismadv.evidence.code.operations.scalars.text import piece
from prismadv.evidence.code.operations.structures import containers, dispatch, mappings, trees
from prismadv.evidence.code.python.access import INDEXERS, row_mask, rows_and_columns
from prismadv.evidence.code.python.walk import Walk
from prismadv.evidence.code.sql.orms import rows as orm_rows
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import case, compare
from prismadv.evidence.code.symbolic.logic import beyond, both, conjuncts, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, TRUE, Term, literal, make, opaque
from prismadv.evidence.code.values import Cell, Entries, Frame, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import as_cell, holds_fields, is_record, is_tree, plain, unknown
from prismadv.evidence.code.values.merge import merge
from prismadv.evidence.code.values.state import State


def bind(walk: Walk, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name():
            if plain(value) is False:
                _note_objection(walk, target.id)
            walk.scope.bind(target.id, value)
        case ast.Tuple() | ast.List():
            for part, item in zip(target.elts, unpack(walk.state, value, len(target.elts)), strict=True):
                bind(walk, part, item)
        case ast.Subscript(ast.Attribute(owner, "loc" | "iloc")) | ast.Subscript(owner):
            if changed := set_item(walk.state, walk.evaluate(target.value), walk.evaluate(target.slice), value):
                bind(walk, owner, changed)
        case ast.Attribute():
            set_attribute(walk.state, walk.evaluate(target.value), target.attr, value)
        case ast.Starred():
            bind(walk, target.value, value)


def _note_objection(walk: Walk, name: str) -> None:
    """A row clears a variable that was set before the loop over rows began."""
    state, held = walk.state, walk.scope.names.get(name)
    for flag in (part for part in held.term.walk() if part.op is Op.CARRIED) if isinstance(held, Cell) else ():
        need = Need(TRUE, state.when, "damage", "the task declares the data invalid otherwise", state.line)
        state.objections.setdefault(flag, []).append(need)


def set_item(state: State, owner: Value, key: Value, value: Value) -> Value | None:
    """Write through a subscript; returns the owner's replacement if it is a column, which is immutable here."""
    match owner:
        case Method(receiver=Frame() as frame) if owner.name in INDEXERS:
            rows, columns = rows_and_columns(key)
            _write_columns(state, frame, columns, value, row_mask(rows))
        case Frame():
            _write_columns(state, owner, key, value, TRUE)
        case Stream():
            quix.set_item(owner, key, value)
        case Entries():
            containers.store(state, owner, key, value)
        case Cell() if is_tree(owner) and isinstance(name := plain(key), str):
            mappings.require_object(state, owner, "TypeError")
            mappings.write(state, owner, name, value)
        case Cell(vector=True):
            chosen = row_mask(key)
            chosen = opaque(kind="boolean") if chosen is TRUE else chosen
            return owner.with_term(case(chosen, as_cell(value).term, owner.term))
    return None


def delete_item(state: State, owner: Value, key: Value) -> None:
    if (is_tree(owner) or isinstance(owner, Entries)) and isinstance(name := plain(key), str):
        if mappings.is_mapping(owner):
            mappings.item(state, owner, name)
        mappings.remove(state, owner, name)


def set_attribute(state: State, owner: Value, name: str, value: Value) -> None:
    if isinstance(owner, Instance) and orm_rows.assign(state, owner, name, value):
        return
    if isinstance(owner, Instance):
        path = both(*(part for part in conjuncts(beyond(state.when, owner.born)) if part.places))
        earlier = owner.attributes.get(name)
        # An object that outlives the record keeps what the last one left in it.
        is_merged = path is not TRUE and earlier is not None and holds_fields(earlier)
        owner.attributes[name] = merge(path, value, earlier) if is_merged else value
    elif isinstance(owner, Frame) and name in owner.columns:
        state.assign(owner, name, as_column(value).term)
    elif isinstance(owner, Frame) and name == "columns" and isinstance(names := plain(value), tuple):
        owner.columns = dict(zip(map(str, names), owner.columns.values(), strict=False))


def unpack(state: State, value: Value, count: int) -> list[Value]:
    if isinstance(value, Instance) and value.variants:
        each = dispatch.on_each(state, value, lambda variant: Items(unpack(state, variant, count)))
        return unpack(state, each, count) if isinstance(each, Items) else [unknown() for _ in range(count)]
    if is_record(value):
        return [value] * count  # As in `for key, value in stream.items()`.
    if is_tree(value):
        reason = f"the task unpacks it into {count} parts"
        state.require_kind(value, kinds.SIZED, "TypeError", reason)
        state.crash(negate(compare("=", trees.size_of(value.term), literal(count))), "ValueError", reason)
        return [mappings.slot(state, value, position).value or unknown() for position in range(count)]
    state.require_kind(value, kinds.SIZED, "TypeError", "the task unpacks it")
    if isinstance(value, Instance) and "NamedTuple" in value.lineage:
        value = Items([item for item, _ in containers.elements(value)])
    if isinstance(value, Items) and len(value.fixed) == count:
        return list(value.fixed)
    if isinstance(value, Frame) and value.shape == "row":
        # `for index, row in …` over records that the analysis took for bare rows, or a row of a query.
        return [value.cell(name) for name in value.columns] if len(value.columns) == count else [value] * count
    if isinstance(value, Cell) and value.term.op is Op.SPLIT:
        wrong = out_of_range(make(Op.SIZE, value.term, kind="number"), count, count)
        state.crash(wrong, "ValueError", f"the task unpacks it into {count} parts", value.rows)
        parts = [value.with_term(piece(value.term, i)) for i in range(count)]
        convert = {"int": conversions.to_integer, "float": conversions.to_number}.get(value.accessor or "")
        return [convert(state, part) if convert else part for part in parts]
    if isinstance(value, Cell):
        require_classes(state, value, count, f"the task unpacks {count} of them")
    return [unknown(value) for _ in range(count)]


def _write_columns(state: State, frame: Frame, key: Value | None, value: Value, rows: Term) -> None:
    names = plain(key, ...)
    if isinstance(names, str):
        names, value = (names,), as_column(value)
    if not isinstance(names, tuple):
        return
    terms = list(value.columns.values()) if isinstance(value, Frame) else [as_cell(value).term] * len(names)
    for name, term in zip(map(str, names), terms, strict=False):
        if rows is not TRUE:
            frame.columns.setdefault(name, NULL)
        state.assign(frame, name, term, rows)
