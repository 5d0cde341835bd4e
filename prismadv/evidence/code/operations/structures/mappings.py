"""Keys of a record's objects, and of the dicts that the task makes from them. A key may be absent."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeGuard

from prismadv.evidence.code.operations.registry import DICT_METHODS, Call, Operations
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import case, compare, sum_of
from prismadv.evidence.code.symbolic.logic import beyond, both, conjuncts, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.simplify import simplified
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, ONE, TRUE, ZERO, Term, field, make
from prismadv.evidence.code.values import Cell, Entries, Items, Value
from prismadv.evidence.code.values.derive import as_cell, constant, is_tree, presence, unknown
from prismadv.evidence.code.values.merge import first_of, merge
from prismadv.evidence.code.values.state import State

MAPPING_METHODS = Operations[Cell | Entries]()
SPREAD = "**"  # The keyword under which a call gets a mapping whose keys depend on the record.
_MAX_KEYS = 120


class Slot(NamedTuple):
    value: Value | None  # None if the key is never there.
    absent: Term


_EMPTY = Slot(None, TRUE)


def is_mapping(value: Value | None) -> TypeGuard[Cell | Entries]:
    """Its keys depend on the record."""
    return is_tree(value) or (isinstance(value, Entries) and (value.rest is not None or bool(value.lacking)))


def keyed(value: Value) -> Value | None:
    """The mapping whose keys a loop over this value would give."""
    if isinstance(value, Items):
        return value.keys_of
    is_sequence = isinstance(value, Cell) and value.term.kind in ("text", "list")
    return value if is_mapping(value) and not is_sequence else None


def source_record(owner: Value) -> Cell | None:
    """The record's object that a mapping is, or is a copy of."""
    source = owner.rest if isinstance(owner, Entries) else owner
    return source if is_tree(source) else None


def slot(state: State, owner: Value, key: str | int, named: bool = True) -> Slot:
    """What stands under a key or an index, wherever the owner can have one."""
    if isinstance(owner, Entries):
        below = _EMPTY
        lacking = owner.lacking.get(key, FALSE) if key in owner.fixed else TRUE
        if lacking is not FALSE and owner.rest is not None:
            below = slot(state, owner.rest, key, named)
        if named and is_tree(held := owner.fixed.get(key)):
            state.name_all(held.term)
        return _over(simplified(negate(lacking), state.when), Slot(owner.fixed.get(key), FALSE), below)
    if not is_tree(owner):
        state.shapes.ask(owner, key)
        return Slot(unknown(owner), FALSE)
    found = [
        (condition, _slot_of(state, term, key, owner, named))
        for condition, term in state.alternatives(owner.term)
        if not term.is_literal
    ]
    value = first_of((condition, own.value) for condition, own in found if own.value is not None)
    absent = found[0][1].absent if len(found) == 1 else either(*(both(c, own.absent) for c, own in found))
    return Slot(value, simplified(absent))


def item(state: State, owner: Value, key: str, exception: str = "KeyError", reason: str = "the task reads it") -> Value:
    """`owner[key]`"""
    require_object(state, owner, "TypeError")
    value, absent = slot(state, owner, key)
    state.crash(absent, exception, reason)
    return value or unknown()


def or_default(found: Slot, default: Value | None) -> Value:
    value, absent = found
    default = default or Cell(NULL)
    # An absent field is None already.
    if presence(default) is FALSE and isinstance(value, Cell) and kinds.is_kind(value.term, kinds.ABSENT) is absent:
        return value
    return value if absent is FALSE and value else default if absent is TRUE else merge(absent, default, value)


def has(state: State, owner: Value, key: str) -> Term:
    return negate(slot(state, owner, key).absent)


def require_object(state: State, owner: Value, exception: str) -> None:
    state.require_kind(owner, kinds.OBJECT, exception, "the task reads a field inside it")


def known_keys(state: State, owner: Value) -> list[str]:
    """Those that the sample has there, and those that the code adds."""
    if isinstance(owner, Entries):
        inherited = known_keys(state, owner.rest) if owner.rest else []
        return list(dict.fromkeys([*inherited, *(key for key in owner.fixed if isinstance(key, str))]))
    keys: list[str] = []
    for _, value in state.alternatives(as_cell(owner).term):
        if value.op is Op.FIELD:
            keys += [*value.value.keys, *(str(p.path.steps[-1]) for p in state.edits if p.parent is value.value)]
        elif value.op is Op.OBJECT:
            keys += value.value
    return list(dict.fromkeys(keys))[:_MAX_KEYS]


def shown(view: str, key: Value, value: Value) -> Value:
    """What the view "keys", "values" or "items" has for an entry."""
    return key if view == "keys" else value if view == "values" else Items([key, value])


def view_of(state: State, owner: Value, view: str = "keys") -> Items:
    """What a loop over the entries sees, each on the records that have its key."""
    result = Items(born=state.when, depth=state.row_depth)
    for key in known_keys(state, owner):
        value, absent = slot(state, owner, key, named=False)
        if value is not None:
            result.repeated.append((shown(view, constant(key), value), negate(absent)))
    return result


def write(state: State, owner: Cell, key: str, value: Value | None) -> None:
    """None removes the key."""
    when = both(*(part for part in conjuncts(state.when) if part.per_row and part.op is not Op.EACH))
    for condition, target in state.alternatives(owner.term):
        if target.op is Op.FIELD:
            state.edits.setdefault(target.value / key, []).append((both(when, condition), value))


def put(state: State, entries: Entries, key: Hashable, value: Value, rows: Term = TRUE) -> None:
    """Write under a constant key, on the rows that the path since the dict's creation and `rows` select."""
    path = both(*(part for part in conjuncts(beyond(state.when, entries.born)) if part.per_row), rows)
    lacking = entries.lacking.pop(key, FALSE if key in entries.fixed else TRUE)
    entries.fixed[key] = value if path is TRUE else merge(path, value, entries.fixed.get(key))
    if (lacking := both(lacking, negate(path))).places:
        entries.lacking[key] = lacking


def spread(state: State, entries: Entries, other: Value) -> None:
    """`{**entries, **other}`, in place."""
    state.require_kind(other, kinds.OBJECT, "TypeError", "the task unpacks it")
    source = source_record(other)
    takes_over = source is not None and entries.rest is None
    own = [*entries.fixed, *(other.fixed if isinstance(other, Entries) else ())]
    for key in dict.fromkeys(own) if takes_over or isinstance(other, Entries) else known_keys(state, other):
        if isinstance(key, str | int):
            value, absent = slot(state, other, key, named=False)
            if value is not None:
                put(state, entries, key, value, negate(absent))
        elif isinstance(other, Entries) and key in other.fixed:
            entries.fixed[key] = other.fixed[key]
    if takes_over:
        entries.rest = source


def keywords(state: State, owner: Value, wanted: Mapping[str, Value | None], closed: bool) -> dict[str, Value]:
    """`f(**owner)`, where `wanted` has each parameter's default. A `closed` function takes no other keys."""
    state.require_kind(owner, kinds.OBJECT, "TypeError", "the task unpacks it")
    found = {name: slot(state, owner, name) for name in wanted}
    for name, default in wanted.items():
        if default is None:
            state.crash(found[name].absent, "TypeError", "the task takes it as an argument with no default")
    if closed:
        state.crash(has_other_keys(state, owner, list(wanted)), "TypeError", "the task takes no other argument")
    return {
        name: (own.value or unknown()) if wanted[name] is None else or_default(own, wanted[name])
        for name, own in found.items()
    }


def has_other_keys(state: State, owner: Value, allowed: list[str]) -> Term:
    if (source := source_record(owner)) is None:
        return FALSE
    removed = [key for key in known_keys(state, source) if slot(state, owner, key, named=False).absent is TRUE]

    def exceeds(term: Term) -> Term:
        present = (negate(kinds.is_kind(field(term.value / key), kinds.ABSENT)) for key in {*allowed, *removed})
        ones = sorted((case(test, ONE, ZERO) for test in present), key=lambda one: sorted(one.columns))
        return make(Op.OTHER_KEYS, term, compare(">", make(Op.SIZE, term, kind="number"), sum_of(ones)), kind="boolean")

    options = state.alternatives(source.term)
    return either(*(both(condition, exceeds(value)) for condition, value in options if value.op is Op.FIELD))


def _slot_of(state: State, term: Term, key: str | int, owner: Cell, named: bool) -> Slot:
    if term.op is Op.OBJECT:
        return Slot(Cell(term.args[term.value.index(key)]), FALSE) if key in term.value else _EMPTY
    if term.op is Op.ARRAY:
        return Slot(Cell(term.args[key]), FALSE) if isinstance(key, int) and term.args[key:][:1] else _EMPTY
    if term.op is not Op.FIELD:
        return Slot(unknown(Cell(term)), FALSE)
    place: Place = term.value / key
    if named:
        state.name(place, owner.origin)
    found = Slot(Cell(field(place)), kinds.is_kind(field(place), kinds.ABSENT))
    for when, value in state.edits.get(place, ()):
        found = _over(simplified(beyond(when, state.when), state.when), Slot(value, FALSE) if value else _EMPTY, found)
    return found


def _over(condition: Term, top: Slot, below: Slot) -> Slot:
    if condition.is_literal:
        return top if condition is TRUE else below
    value = merge(condition, top.value, below.value) if top.value or below.value else None
    return Slot(value, either(both(condition, top.absent), both(negate(condition), below.absent)))


def store(state: State, owner: Cell | Entries, key: str, value: Value, rows: Term = TRUE) -> None:
    if isinstance(owner, Entries):
        return put(state, owner, key, value, rows)
    with state.assuming(rows):
        return write(state, owner, key, value)


def remove(state: State, owner: Cell | Entries, key: str) -> None:
    if isinstance(owner, Entries):
        owner.fixed.pop(key, None)
    # A copy's loss is put down to the record that it was made from.
    if (record := source_record(owner)) is not None:
        write(state, record, key, None)


@MAPPING_METHODS.named("get pop setdefault")
def _get(call: Call[Cell | Entries]) -> Value:
    state, owner, key, default = call.state, call.receiver, call.option(0), call.arg(1, "default")
    if not isinstance(key, str):
        return call.lost("its key is not a constant")
    found = slot(state, owner, key)
    if call.name == "pop":
        if default is None:
            state.crash(found.absent, "KeyError", "the task reads it")
        remove(state, owner, key)
    elif call.name == "setdefault":
        store(state, owner, key, default or Cell(NULL), found.absent)
    return or_default(found, default)


@MAPPING_METHODS.named("keys values items")
def _view(call: Call[Cell | Entries]) -> Value:
    view = view_of(call.state, call.receiver, call.name)
    return replace(view, keys_of=call.receiver) if call.name == "keys" else view


@DICT_METHODS.named("update")
@MAPPING_METHODS.named("update")
def _update(call: Call[Cell | Entries]) -> None:
    for given in (*call.args[:1], Entries(dict(call.kwargs.items()))):
        if isinstance(call.receiver, Entries):
            spread(call.state, call.receiver, given)
            continue
        for key in known_keys(call.state, given):
            value, absent = slot(call.state, given, key, named=False)
            store(call.state, call.receiver, key, value or unknown(), negate(absent))


def copy(state: State, owner: Value) -> Entries:
    entries = Entries(born=state.when)
    spread(state, entries, owner)
    return entries


def given_by_keyword(call: Call[Any], *own: str) -> Value:
    """The keyword arguments, but for the operation's own, as one mapping. One that is not followed stays as it is."""
    named = Entries(dict(call.keywords(SPREAD, *own).items()), born=call.state.when)
    if not is_mapping(unpacked := call.kwargs.get(SPREAD)):
        return unpacked or named
    whole = copy(call.state, unpacked)
    spread(call.state, whole, named)
    return whole


MAPPING_METHODS["copy"] = lambda call: copy(call.state, call.receiver)
