"""What a lookup needs of the key, and what it gives."""

from collections.abc import Hashable
from dataclasses import replace

from prismadv.evidence.code.lookups.files import Listed, as_constants, give_up, keys_of, listed
from prismadv.evidence.code.operations.structures.containers import require_hashable
from prismadv.evidence.code.operations.structures.dispatch import lookup
from prismadv.evidence.code.several_tables import Filled, key_name
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import among, case, missing, outside
from prismadv.evidence.code.symbolic.causes import is_missing
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, Found, Term, make, opaque
from prismadv.evidence.code.values import Cell, Entries, Frame, Items, Method, Value
from prismadv.evidence.code.values.derive import as_cell, plain, unknown
from prismadv.evidence.code.values.state import State

MAX_KEYS = 2_000
_MAX_CHARACTERS = 50_000  # A predicate may have to list them more than once.
_ENTRY = make(Op.OPAQUE, value=Found())


def constants(state: State, keys: Listed | None, key: Term) -> list[Hashable] | None:
    """None where no check can list them."""
    if keys is None or not key.per_row:
        return None
    found = as_constants(keys, key.kind)
    if len(found) > MAX_KEYS or len(repr(found)) > _MAX_CHARACTERS:
        give_up(state, keys.file, f"has too many keys to list ({len(found):,})")
        return None
    state.flow.listed_in[frozenset(found) - {None}] = keys.file
    return found or None


def contains(state: State, collection: Value, key: Value) -> Cell | None:
    """None, here and below, if this is no lookup in a file or in another table."""
    if not isinstance(key, Cell) or not state.has_lookups:
        return None
    if (source := _other_table(state, collection, key)) is not None:
        return key.with_term(negate(_lacking(key.term, source)))
    keys = keys_of(collection)
    if keys is None or (known := constants(state, keys, key.term)) is None:
        return None
    found = among(key.term, known)
    return key.with_term(found if keys.is_exact else both(found, opaque(kind="boolean")))


def get_item(state: State, owner: Value, key: Value) -> Value | None:
    if not state.has_lookups:
        return None
    if isinstance(owner, Method) and owner.name in ("loc", "at"):
        return _row(state, owner.receiver, key)
    given, owner = owner, found_for_sure(state, owner, "TypeError")
    own, name = listed(owner), plain(key, ...)
    if own is not None and isinstance(owner, Cell) and owner.vector:
        return _row(state, owner, key)
    if own is not None and name is not ...:
        return own.under(name).cell()
    if not isinstance(key, Cell) or not key.term.per_row:
        return None if owner is given else unknown()
    reason = "the task looks it up"
    if (source := _other_table(state, owner, key)) is not None and isinstance(owner, Entries):
        state.require_kind(key, kinds.HASHABLE, "TypeError", reason)
        state.crash(_lacking(key.term, source), "KeyError", reason, key.rows)
        return Cell(_ENTRY)
    if is_dict(owner) and (known := constants(state, keys_of(owner), key.term)):
        _require(state, key, known)
        return _entry(owner)
    return None if owner is given else unknown()


def get(state: State, owner: Value, key: Value, default: Value | None) -> Value | None:
    """`owner.get(key, default)`"""
    own, name, fallback = listed(owner), plain(key, ...), as_cell(default or Cell(NULL)).term
    if own is not None and name is not ...:
        is_everywhere = all(isinstance(value, dict) and name in value for value in own.values)
        return own.under(name).cell() if is_everywhere else unknown()
    if not isinstance(key, Cell):
        return None
    if (source := _other_table(state, owner, key)) is not None:
        require_hashable(state, key)
        return Cell(case(_lacking(key.term, source), fallback, _ENTRY))
    if not is_dict(owner) or not (known := constants(state, keys_of(owner), key.term)):
        return None
    require_hashable(state, key)
    entry = as_cell(_entry(owner))
    if fallback is NULL and not key.term.places:
        return Cell(lookup(key.term, dict.fromkeys(known, entry)), key.rows)
    return Cell(case(among(key.term, known), entry.term, fallback), key.rows)


def found_for_sure(state: State, value: Value, exception: str) -> Value:
    """The code uses the result of `get` in a way that fails on None."""
    if not isinstance(value, Cell) or value.vector:
        return value
    reason = "the task uses what it finds for it"
    if value.term.op is Op.LOOKUP and listed(entry := value.term.args[-1]):
        state.require_present(value, exception, reason)
        return Cell(entry)
    options = {term: rows for rows, term in kinds.alternatives(value.term)}
    found = [term for term in options if term is not NULL]
    if NULL not in options or len(found) != 1 or not (found[0] is _ENTRY or listed(found[0])):
        return value
    state.crash(options[NULL], exception, reason, value.rows)
    return Cell(found[0])


def mapped(state: State, column: Cell, table: Value) -> Cell | None:
    """`column.map(table)`"""
    own = listed(table)
    keys = own.index if own and isinstance(table, Cell) and table.vector else keys_of(table)
    known = constants(state, keys, column.term)
    return column.with_term(lookup(column.term, dict.fromkeys(known, unknown()))) if known else None


def _row(state: State, table: Value, key: Value) -> Value | None:
    """By the index of a frame, or of one of its columns."""
    terms = table.columns.values() if isinstance(table, Frame) else [as_cell(table).term]
    index = next((own.index for term in terms if (own := listed(term))), None)
    label = key.fixed[0] if isinstance(key, Items) and len(key.fixed) == 2 else key
    if not isinstance(label, Cell) or label.term.kind == "boolean":
        return None
    if not (known := constants(state, index, label.term)):
        return None
    _require(state, label, known)
    return unknown()


def _require(state: State, key: Cell, known: list[Hashable]) -> None:
    absent = negate(among(key.term, known)) if key.term.places else outside(key.term, known)
    if not key.term.places and None not in known:
        absent = either(is_missing(key.term), absent)
    state.crash(absent, "KeyError", "the task looks it up", key.rows)


def is_dict(owner: Value) -> bool:
    own = listed(owner)
    return all(isinstance(value, dict) for value in own.values) if own else isinstance(owner, Entries)


def _entry(owner: Value) -> Value:
    if (own := listed(owner)) is not None:
        return replace(own.then(dict.values), is_exact=False).cell()
    held = [listed(value) for _, value in owner.repeated] if isinstance(owner, Entries) and not owner.fixed else []
    return replace(held[0], is_exact=False).cell() if len(held) == 1 and held[0] else Cell(_ENTRY)


def _other_table(state: State, collection: Value, key: Cell) -> Filled | None:
    if state.tables is None or not isinstance(collection, Entries | Items) or not key.term.per_row:
        return None
    if collection.fixed or getattr(collection, "has_default", False):
        return None
    source = state.tables.source_of(state.sites.get(collection), key_name(key.term))
    return source if source and source.table != state.tables.own else None


def _lacking(key: Term, source: Filled) -> Term:
    return either(missing(key), make(Op.OPAQUE, key, value=source, kind="boolean"))
