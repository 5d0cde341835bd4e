"""Reading subscripts and attributes."""

from dataclasses import replace
from itertools import compress
from typing import TypeGuard

from prismadv.evidence.code.lookups import keys as lookups
from prismadv.evidence.code.operations.arguments import one_or_many
from prismadv.evidence.code.operations.conditions import duplicate, fractional, too_short
from prismadv.evidence.code.operations.dataframes import joins
from prismadv.evidence.code.operations.dataframes.expressions import fields_of, member_of
from prismadv.evidence.code.operations.dataframes.frames import keep_rows
from prismadv.evidence.code.operations.frameworks import quix
from prismadv.evidence.code.operations.frameworks.streams import Stream
from prismadv.evidence.code.operations.scalars import conversions, text
from prismadv.evidence.code.operations.structures import aggregates, containers, dispatch, mappings, records, trees
from prismadv.evidence.code.operations.structures.dispatch import lookup
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import compare, missing
from prismadv.evidence.code.symbolic.causes import is_missing
from prismadv.evidence.code.symbolic.groups import groupings_of
from prismadv.evidence.code.symbolic.logic import both, exists, is_about_items, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.partners import other_columns
from prismadv.evidence.code.symbolic.terms import TRUE, ZERO, Term, aggregate, literal, opaque
from prismadv.evidence.code.values import (
    Cell,
    Entries,
    External,
    Frame,
    Function,
    Groups,
    Instance,
    Items,
    Method,
    Value,
)
from prismadv.evidence.code.values.derive import as_cell, constant, generic, is_tree, plain, union, unknown
from prismadv.evidence.code.values.inputs import Message
from prismadv.evidence.code.values.state import State

_CONSTANTS = {"nan": None, "NA": None, "NaT": None, "NaN": None, "inf": float("inf"), "pi": 3.141592653589793}
_GENERICS = {
    "Annotated",
    "Dict",
    "List",
    "Literal",
    "Mapped",
    "Optional",
    "Union",
    "dict",
    "list",
    "set",
    "tuple",
    "Set",
    "Tuple",
    "Sequence",
    "Series",
    "Mapping",
    "Stream",
    "StreamT",
    "FrozenSet",
    "frozenset",
    "RootModel",
}
INDEXERS = {"loc", "iloc", "at", "iat"}


def external_member(owner: External, name: str) -> Value:
    if owner.name == "datetime.datetime" and name in ("datetime", "date", "timedelta"):
        # A fragment may mean the module or its class by `datetime`.
        return External(f"datetime.{name}")
    return constant(_CONSTANTS[name]) if name in _CONSTANTS else External(f"{owner.name}.{name}")


def get_attribute(state: State, owner: Value, name: str) -> Value:
    match owner:
        case External():
            return external_member(owner, name)
        case Instance() if (found := owner.find(name)) is not None:
            if not isinstance(found, Function):
                return found
            if "classmethod" in found.decorators:
                return replace(found, receiver=owner if owner.definition or not owner.bases else owner.bases[0])
            is_method = owner.definition is None and name not in owner.attributes and found.receiver is None
            return replace(found, receiver=owner) if is_method and "staticmethod" not in found.decorators else found
        case Instance() if name == "__dict__":
            return Entries(dict(owner.attributes.items()), born=state.when)
        case Instance(definition=None, bases=[class_]) if name == "__class__":
            return class_
        case Instance() if name == "__name__" and owner.definition:
            return constant(owner.type_name)
        case Frame():
            return _frame_attribute(state, owner, name)
        case Groups() if name in owner.frame.columns:
            return get_item(state, owner, constant(name))
        case Items(fixed=[Cell(), Frame(shape="row") as row]) if name in row.columns or name == "get":
            return get_attribute(state, row, name)
        case Items() if name in ("str", "values") and plain(owner):
            # The names of a table's columns.
            return owner
        case Cell():
            return _cell_attribute(state, owner, name)
    return Method(owner, name)


def get_item(state: State, owner: Value, key: Value) -> Value:
    if (looked_up := lookups.get_item(state, owner, key)) is not None:
        return looked_up
    name = plain(key, ...)
    match owner:
        case Stream():
            return quix.get_item(owner, key)
        case Cell() if is_tree(owner):
            return trees.get_item(state, owner, key)
        case Entries() if isinstance(name, str) and (mappings.is_mapping(owner) or owner.present.places):
            return mappings.item(state, owner, name)
        case Instance() if owner.variants:
            return dispatch.on_each(state, owner, lambda variant: get_item(state, variant, key))
        case Instance() if owner.definition and not owner.is_enum:
            return owner  # A generic class.
        case Method(receiver=Frame() as frame) if owner.name in INDEXERS:
            rows, columns = rows_and_columns(key)
            by_labels = None if owner.name.startswith("i") else joins.by_labels(state, frame, rows)
            picked = by_labels or keep_rows(frame, row_mask(rows))
            if owner.name.startswith("i"):
                _require_a_row(state, frame.rows, plain(rows))
            if isinstance(rows, Cell) and not rows.vector and rows.term.kind != "boolean":
                picked = picked.copy(shape="row")
            if isinstance(columns, Instance):
                return _column_range(picked, columns)
            return picked if columns is None else get_item(state, picked, columns)
        case Frame():
            return _frame_item(state, owner, key)
        case Groups() if isinstance(name, str):
            state.pick(owner.frame, name)
            return replace(owner, selected=name)
        case Groups():
            chosen = _frame_item(state, owner.frame, key)
            return replace(owner, frame=chosen) if isinstance(chosen, Frame) else owner
        case Entries() if name is not ...:
            if owner.factory and name not in owner.fixed and not state.row_depth:
                owner.fixed[name] = containers.made_by_factory(owner)
            return records.claim(state, owner.fixed.get(name) or containers.unlisted(owner, key))
        case External() if (type_name := owner.name.rpartition(".")[2]) in _GENERICS:
            return union(*one_or_many(key)) if type_name == "Union" else generic(type_name, *one_or_many(key))
        case Instance() if owner.is_enum:
            return get_item(state, Entries(owner.members()), key)
        case Instance() if "NamedTuple" in owner.lineage:
            return get_item(state, Items([item for item, _ in containers.elements(owner)]), key)
        case Entries() if owner.row_keys and isinstance(key, Cell):
            containers.require_among(state, key, [*owner.row_keys, *map(literal, owner.fixed)], "KeyError")
            return containers.consult(owner, key)
        case Entries() if owner.repeated or owner.has_default or not owner.fixed:
            containers.require_hashable(state, key)
            return containers.consult(owner, key)
        case Entries():
            cell = as_cell(key)
            containers.require_hashable(state, key)
            if cell.term.places:
                dispatch.require_key(state, cell, owner.fixed, "KeyError", "the task looks it up in a table")
            else:
                found = cell.with_term(lookup(cell.term, owner.fixed))
                state.require_present(found, "KeyError", "the task looks it up in a table")
            return containers.entry(cell, owner)
        case Items(fixed=[Cell(), Frame(shape="row") as row]) if isinstance(name, str):
            # A pair from `iterrows` that the code takes for the row itself.
            return get_item(state, row, key)
        case Items():
            return _list_item(state, owner, key)
    state.shapes.ask(owner, name)
    return _cell_item(state, owner, key) if isinstance(owner, Cell) else unknown(owner, key)


def _frame_attribute(state: State, frame: Frame, name: str) -> Value:
    if name in frame.columns and name not in ("count", "filter", "values", "index"):
        return state.pick(frame, name)
    match name:
        case "columns":
            return constant(list(frame.columns)) if frame.columns else unknown()
        case "empty":
            return Cell(negate(exists(frame.rows)))
        case "shape":
            return Items([Cell(aggregate("count", rows=frame.rows)), constant(len(frame.columns))])
        case "height":
            return Cell(aggregate("count", rows=frame.rows))
        case "index":
            is_known = state.tables is not None and len(frame.index) == 1
            return Cell(frame.index[0] if is_known else opaque(), frame.rows, True, frame.library)
    is_itself = name in ("T", "write", "writeStream", "na") or (name == "values" and frame.shape == "table")
    return frame if is_itself else Method(frame, name)


def _cell_attribute(state: State, cell: Cell, name: str) -> Value:
    if is_tree(cell):
        # Some frameworks and fragments read a record's keys as attributes.
        if not hasattr(dict, name) and name in mappings.known_keys(state, cell):
            return mappings.item(state, cell, name, "AttributeError")
        return cell if name == "value" else Method(cell, name)
    if cell.term.places and cell.library == "python":
        state.require_present(cell, "AttributeError", f"the task reads its {name}")
        if cell.term.op is Op.OPAQUE and name != "value":
            return Method(cell, name)
    if name in ("str", "dt", "cat"):
        return replace(cell, accessor=name)
    if cell.vector and cell.term.op is not Op.AGGREGATE and name in ("size", "shape"):
        size = aggregates.summarise(state, "nunique" if cell.accessor == "unique" else "size", cell)
        return size if name == "size" else Items([size])
    if name in ("values", "T", "list", "struct") or name in INDEXERS:
        return cell
    if cell.term.columns and (part := conversions.attribute(cell, name)) is not None:
        return part
    if name == "hasnans" and cell.library == "pandas":
        return Cell(exists(both(cell.rows, missing(cell.term))))
    if name in ("is_unique", "empty") and cell.library == "pandas":
        unwanted = TRUE if name == "empty" else duplicate(cell.term)
        return Cell(negate(exists(both(cell.rows, unwanted))))
    if cell.library == "spark" and name in fields_of(state, cell.term):
        return _cell_item(state, cell, constant(name))
    if name == "value" and not cell.vector and cell.term.op is not Op.OPAQUE:
        return cell  # A member of an enum.
    if name == "records" and not cell.term.columns:
        return Items(repeated=[(state.record(Message("records", 0)), TRUE)])
    return Method(cell, name)


def _frame_item(state: State, frame: Frame, key: Value) -> Value:
    name = plain(key, ...)
    if isinstance(name, str):
        return state.pick(frame, name)
    if isinstance(name, tuple) and name and all(isinstance(kept, bool) for kept in name):
        return frame.copy(columns=dict(compress(frame.columns.items(), name)))
    if isinstance(name, tuple):
        return frame.copy(columns={str(item): state.pick(frame, str(item)).term for item in name}, born=state.when)
    if isinstance(name, int) and frame.shape == "records":
        return frame.copy(shape="row")
    if isinstance(name, int) and -len(frame.columns) <= name < len(frame.columns):
        return state.pick(frame, str(name) if str(name) in frame.columns else list(frame.columns)[name])
    if isinstance(key, Cell) and not key.vector:
        return unknown(key)
    if isinstance(key, Method | External):
        # A setting names some column; taking it for all of them would put that one's needs on each.
        return unknown()
    if isinstance(key, Items) and len(key.fixed) == 2 and _is_slice(key.fixed[0]):
        return get_item(state, Method(frame, "iloc"), key)
    return keep_rows(frame, row_mask(key))


def _cell_item(state: State, cell: Cell, key: Value) -> Value:
    term, index = cell.term, plain(key, ...)
    if term.op is Op.AGGREGATE and term.value in ("counts", "shares") and index is not ...:
        share = aggregates.frequency(term, literal(index))
        state.crash(compare("=", share, ZERO), "KeyError", "the task reads this value's count")
        return Cell(share)
    if cell.vector and (inner := member_of(cell, index)):
        return inner
    if isinstance(index, str) and index in (fields := fields_of(state, term)):
        return state.pick(Frame(fields, cell.rows, cell.library, "table" if cell.vector else "row"), index)
    if term.op is Op.AGGREGATE and term.value == "counts" and (mask := row_mask(key)).grouped:
        return replace(cell, rows=both(cell.rows, mask))
    if term.op is Op.AGGREGATE:
        # A query's one row holds its summaries as they are.
        itself = term.value == "corr" or (index == 0 and term.value not in ("fit", "mode", "fold"))
        return replace(cell, vector=False) if itself else unknown(cell, kind="number")
    if cell.vector and cell.accessor != "str":
        single = isinstance(key, Cell) and not key.vector
        _require_a_row(state, cell.rows, index)
        return replace(cell, rows=both(cell.rows, row_mask(key)), vector=not single)
    if _is_slice(key) and term.kind == "text":
        text.require_text(state, cell, "the task takes a part of it")
        return text.substring(cell, plain(key.attributes["start"], ...), plain(key.attributes["stop"], ...))
    if isinstance(index, int) and (term.kind in ("text", "list") or term.op is Op.MATCH):
        return text.part(state, cell, index)
    return unknown(cell, key)


def _list_item(state: State, items: Items, key: Value) -> Value:
    index = plain(key, ...)
    if _is_slice(key):
        limits = [plain(limit, ...) for limit in key.attributes.values()]
        usable = all(limit is None or isinstance(limit, int) for limit in limits) and limits[2] != 0
        return Items(items.fixed[slice(*limits)] if usable else list(items.fixed), list(items.repeated))
    if isinstance(index, tuple) and index and all(isinstance(kept, bool) for kept in index):
        return Items(list(compress(items.fixed, index)))
    if isinstance(index, int) and -len(items.fixed) <= index < len(items.fixed):
        return items.fixed[index]
    if items.repeated and is_about_items(items.repeated[0][1]):
        if isinstance(index, int) and not items.fixed:
            too_few = too_short(trees.count_of(items.repeated[0][1]), index)
            state.crash(too_few, "IndexError", "the task takes an item of it")
        return unknown(items)
    if items.repeated:
        return items.repeated[0][0]
    if not isinstance(key, Cell) or not items.fixed or not key.term.per_row:
        return unknown(items)
    reason = "the task uses it as a position in a list"
    if key.term.places:
        state.require_kind(key, kinds.INTEGERS, "TypeError", reason)
        state.crash(compare("<", key.term, literal(-len(items.fixed))), "IndexError", reason)
    state.require_number(key, reason)
    state.crash(is_missing(key.term), "TypeError", reason, key.rows)
    state.crash(compare(">", key.term, literal(len(items.fixed) - 1)), "IndexError", reason, key.rows)
    state.need(compare("<", key.term, ZERO), "damage", f"{reason}, where a negative one counts from the end", key.rows)
    if key.term.op is Op.COLUMN:
        state.crash(fractional(key.term), "TypeError", reason, key.rows)
    return key.with_term(opaque(key.term, kind=as_cell(items.fixed[0]).term.kind))


def _column_range(frame: Frame, limits: Instance) -> Frame:
    """A slice of columns by position, or by name, which includes its end."""
    names = list(frame.columns)
    start, stop = (plain(limits.attributes.get(end)) for end in ("start", "stop"))
    first = names.index(start) if start in names else start if isinstance(start, int) else None
    last = names.index(stop) + 1 if stop in names else stop if isinstance(stop, int) else None
    return frame.copy(columns={name: frame.columns[name] for name in names[first:last]})


def _require_a_row(state: State, rows: Term, position: object) -> None:
    if state.row_depth or not isinstance(position, int):
        return
    if position in (0, -1):
        state.crash(negate(exists(rows)), "IndexError", "the task takes one such row")
    elif groupings_of(rows):
        too_few = too_short(aggregate("count", rows=rows), position)
        state.crash(too_few, "IndexError", f"the task takes the row at position {position} of each group")


def rows_and_columns(key: Value) -> tuple[Value, Value | None]:
    return (key.fixed[0], key.fixed[1]) if isinstance(key, Items) and len(key.fixed) == 2 else (key, None)


def row_mask(key: Value) -> Term:
    if isinstance(key, Frame) and key.series in key.columns:
        key = key.cell(key.series)
    if not isinstance(key, Cell) or key.term.kind != "boolean":
        return TRUE
    return key.term if key.term.per_row or key.term.grouped or (key.vector and other_columns(key.term)) else TRUE


def _is_slice(value: Value) -> TypeGuard[Instance]:
    return isinstance(value, Instance) and value.type_name == "slice"
