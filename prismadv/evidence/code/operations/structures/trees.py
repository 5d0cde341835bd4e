"""What Python does with a value from a record, which may be of any JSON kind."""

import re
from dataclasses import replace

from prismadv.evidence.code.operations.conditions import too_short
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, LIST_METHODS, TEXT_METHODS, Call
from prismadv.evidence.code.operations.scalars import text
from prismadv.evidence.code.operations.structures import mappings
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import by_case, case, compare, each_case
from prismadv.evidence.code.symbolic.forms import Form, matches
from prismadv.evidence.code.symbolic.logic import both, conjuncts, either, is_about_items
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, ZERO, Term, field, literal, make, of_content, opaque
from prismadv.evidence.code.values import Cell, Instance, Items, Value
from prismadv.evidence.code.values.derive import computed, is_record, plain, unknown
from prismadv.evidence.code.values.state import State
from prismadv.predicates.paths import Move
from prismadv.tables.json_values import json_text

DOCUMENT = "document"  # The accessor of a file's JSON, which may be one record or a list of them.


def items_of(state: State, cell: Cell) -> Items:
    """What a loop over the value sees."""
    if cell.accessor == DOCUMENT:
        return Items(repeated=[(replace(cell, accessor=None), TRUE)])
    state.require_kind(cell, kinds.SIZED, "TypeError", "the task loops over it")
    if cell.term.kind == "text":
        return Items(repeated=[(unknown(cell, kind="text"), opaque(cell.term, kind="boolean"))])
    if mappings.keyed(cell) is not None and cell.term.kind == "object":
        return replace(mappings.view_of(state, cell), keys_of=cell)
    other = both(compare(">", size_of(cell.term), ZERO), kinds.is_kind(cell.term, kinds.TEXT | kinds.OBJECT))
    state.crash(other, "TypeError", "the task loops over it as a list")
    result = Items(born=state.when, depth=state.row_depth)
    for condition, value in state.alternatives(cell.term):
        if value.op is Op.FIELD:
            item = field(value.value / Move.EACH)
            result.repeated.append((Cell(item), both(condition, make(Op.EACH, item, kind="boolean"))))
        elif value.op is Op.ARRAY:
            result.repeated += [(Cell(item), condition) for item in value.args]
    return result


def size_of(term: Term) -> Term:
    def size(value: Term) -> Term:
        if value.op in (Op.OBJECT, Op.ARRAY) or value.is_literal:
            return literal(len(value.value) if isinstance(value.value, str) else len(value.args))
        return make(Op.SIZE if value.op is Op.FIELD or value.kind == "list" else Op.LENGTH, value, kind="number")

    return each_case(term, size)


def count_of(rows: Term) -> Term:
    """How many of a record's items meet the condition."""
    on_items = [part for part in conjuncts(rows) if is_about_items(part)]
    if [part.op for part in on_items] != [Op.EACH]:
        return of_content(rows, kind="number")
    whole = field(on_items[0].args[0].value.parent)
    return case(both(*(part for part in conjuncts(rows) if part not in on_items)), size_of(whole), ZERO)


def some_of(rows: Term) -> Term:
    """Of these items, those that a slice keeps or a search gets to. Which they are cannot be stated."""
    items = [part.args[0] for part in conjuncts(rows) if part.op is Op.EACH]
    return both(rows, opaque(items[-1], kind="boolean")) if items else rows


def get_item(state: State, cell: Cell, key: Value) -> Value:
    name, reason = plain(key, ...), "the task takes a part of it"
    if isinstance(name, str):
        return mappings.item(state, cell, name)
    if is_record(cell) and not (isinstance(key, Cell) and key.term.kind != "number"):
        return replace(cell, accessor=None)  # One of a file's records, or the bytes after a header.
    if isinstance(key, Instance) and key.type_name == "slice":
        state.require_kind(cell, kinds.TEXT | kinds.LIST, "TypeError", reason)
        if cell.term.kind == "text":
            return text.substring(cell, plain(key.attributes["start"], ...), plain(key.attributes["stop"], ...))
        return Items(repeated=[(item, some_of(rows)) for item, rows in items_of(state, cell).repeated])
    if not isinstance(name, int):
        wanted = kinds.OBJECT if cell.term.kind == "object" else kinds.SIZED
        state.require_kind(cell, wanted, "TypeError", reason)
        return state.lose("its key is not a constant", cell, key)
    state.require_kind(cell, kinds.SIZED, "TypeError", reason)
    state.crash(kinds.is_kind(cell.term, kinds.OBJECT), "KeyError", reason)
    state.crash(too_short(size_of(cell.term), name), "IndexError", reason)
    if cell.term.kind == "text":
        return cell.with_term(make(Op.SUBSTRING, cell.term, literal(name + (name >= 0)), literal(1), kind="text"))
    return mappings.slot(state, cell, name).value or unknown()


def contains(state: State, collection: Cell, item: Cell) -> Cell:
    state.require_kind(collection, kinds.SIZED, "TypeError", "the task searches it")
    name = plain(item)
    if collection.term.kind == "text" and isinstance(name, str):
        return Cell(text.contains(collection.term, name))
    if collection.term.kind != "list" and isinstance(name, str):
        return Cell(mappings.has(state, collection, name))
    if isinstance(name, str):
        return Cell(by_case(collection.term, lambda listed: _lists(listed, name)))
    return computed(collection, item, kind="boolean")


def _lists(listed: Term, name: str) -> Term:
    """`name in listed`, found in the list's JSON. A text or an object in its place answers as it does in Python."""
    if listed.op is Op.ARRAY:
        return either(*(compare("=", item, literal(name)) for item in listed.args))
    if listed.op is not Op.FIELD:
        return text.contains(listed, name) if listed.is_literal else computed(Cell(listed), kind="boolean").term
    quoted = re.escape(json_text(name))
    pattern = rf"(?s)^\[(.*,)?{quoted}[,\]]|^\{{(.*,)?{quoted}:|^([^\[\{{].*)?{re.escape(name)}"
    return matches(make(Op.TEXT, listed, kind="text"), Form(repr(name), pattern, is_part=True))


def call_method(call: Call[Cell]) -> Value:
    state, cell, name = call.state, call.receiver, call.name
    reason = f"the task calls .{name}() on it"
    if name in mappings.MAPPING_METHODS and cell.term.kind != "list":
        mappings.require_object(state, cell, "AttributeError")
        return mappings.MAPPING_METHODS[name](call.on(cell))
    if is_record(cell) and (hasattr(str, name) or name in ("decode", "tobytes")):
        return cell  # The bytes, on their way to being decoded.
    if hasattr(list, name) and (cell.term.kind == "list" or not hasattr(str, name)):
        state.require_kind(cell, kinds.LIST, "AttributeError", reason)
        if name == "sort":
            return LIST_METHODS["sort"](call.on(items_of(state, cell)))
        return cell if name == "copy" else call.computed()
    if hasattr(str, name):
        state.require_kind(cell, kinds.TEXT, "AttributeError", reason)
        return TEXT_METHODS[name](call) if name in TEXT_METHODS else call.computed()
    return COLUMN_METHODS[name](call) if name in COLUMN_METHODS else call.lost()


def parsed_json(state: State, cell: Cell) -> Cell:
    """A field whose text holds more JSON."""
    reason = "the task parses it as JSON"
    state.require_kind(cell, kinds.TEXT, "TypeError", reason)
    inner = each_case(cell.term, lambda v: field(v.value / Move.PARSE) if v.op is Op.FIELD else opaque(v))
    state.crash(kinds.is_kind(inner, kinds.ABSENT), "JSONDecodeError", reason)
    return Cell(inner)
