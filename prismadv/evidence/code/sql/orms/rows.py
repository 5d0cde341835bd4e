"""A model's objects: making them, changing them, and writing them now or at the next flush."""

from dataclasses import replace
from typing import Literal

from prismadv.evidence.code.operations.structures import mappings
from prismadv.evidence.code.operations.structures.records import new_object
from prismadv.evidence.code.sql.orms import preparation
from prismadv.evidence.code.sql.orms.declarations import Model, model_of
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.logic import beyond, both, conjuncts, either
from prismadv.evidence.code.symbolic.simplify import possible
from prismadv.evidence.code.symbolic.terms import NULL, TRUE, Term, opaque
from prismadv.evidence.code.values import Cell, Entries, Instance, Items, Value
from prismadv.evidence.code.values.derive import is_tree, unknown
from prismadv.evidence.code.values.merge import merge
from prismadv.evidence.code.values.state import State, Unflushed, replaced

# An object's None gives way to a default in SQLAlchemy and mongoengine; a statement's never does.
Write = Literal["object", "statement", "lookup"]
_TRACKED, _LOADED = "<tracked>", "<loaded>"


def values_for(state: State, owner: Instance, given: Value, inserts: bool, is_closed: bool = True) -> dict[str, Value]:
    """What a mapping has for each column of a class or a table."""
    model = model_of(owner)
    assert model is not None
    if not (isinstance(given, Entries) or is_tree(given)):
        state.lose(f"what is written to {owner.type_name} is not known", given)
        return {}
    state.require_kind(given, kinds.OBJECT, "TypeError", "the task unpacks it")
    found: dict[str, Value] = {}
    for name, attribute in model.columns.items():
        slot = mappings.slot(state, given, name, named=name in mappings.known_keys(state, given))
        if slot.value is not None:
            found[name] = mappings.or_default(slot, Cell(NULL) if inserts and not attribute.has_default else unknown())
    if is_closed and not model.is_open:
        allowed = [*model.columns, *_names(owner), *["pk"] * (model.library != "sqlalchemy")]
        other = mappings.has_other_keys(state, given, list(dict.fromkeys(allowed)))
        state.crash(other, "TypeError", "the task's model takes no other key")
    return found


def fill(state: State, row: Instance, given: Value) -> Instance:
    if isinstance(given, Entries):
        row.attributes |= {key: value for key, value in given.fixed.items() if isinstance(key, str)}
    row.attributes |= values_for(state, row.bases[0], given, _LOADED not in row.attributes)
    return row


def loaded(state: State, class_: Instance, may_be_none: bool = False) -> Instance:
    row = replace(new_object(state, class_), present=opaque(kind="boolean") if may_be_none else TRUE)
    row.attributes |= {_TRACKED: Cell(TRUE), _LOADED: Cell(TRUE)}
    return row


def assign(state: State, row: Instance, name: str, value: Value) -> bool:
    """Set a column on the records that get here. False if the name is no column."""
    model = model_of(row)
    if model is None or row.definition is not None or name not in model.columns:
        return False
    path = both(*(part for part in conjuncts(beyond(state.when, row.born)) if part.places))
    row.attributes[name] = value if path is TRUE else merge(path, value, row.attributes.get(name) or unknown())
    if model.library == "sqlalchemy" and _TRACKED in row.attributes:
        track(state, row)
    return True


def write(state: State, model: Model, values: dict[str, Value], how: Write) -> None:
    for name, value in values.items():
        if (attribute := model.columns.get(name)) is None:
            continue
        is_alchemy = model.library == "sqlalchemy"
        takes_default = how == "object" and attribute.has_default and (is_alchemy or model.library == "mongoengine")
        if takes_default or (is_alchemy and attribute.column.family == "json"):  # There None is JSON's null.
            attribute = replace(attribute, column=replace(attribute.column, nullable=True))
        with state.surviving():
            preparation.store(state, model.library, attribute, value, how == "lookup")


def save(state: State, row: Value, only: tuple[object, ...] = (), depth: int = 3) -> None:
    """Write an object, and those that it holds if its library does."""
    if isinstance(row, Items) or (isinstance(row, Instance) and row.variants):
        for item, rows in row.each() if isinstance(row, Items) else [(v, rows) for rows, v in row.variants]:
            with state.surviving(), state.assuming(rows):
                save(state, item, only, depth)
    elif isinstance(row, Instance) and row.definition is None and (model := model_of(row)) and depth:
        values = {name: value for name, value in row.attributes.items() if not only or name in only}
        is_update = _LOADED in row.attributes and model.library == "sqlalchemy"
        with state.surviving(), state.assuming(row.present if row.present.places else TRUE):
            write(state, model, values, "statement" if is_update else "object")
            for value in values.values() if model.library in ("sqlalchemy", "mongoengine") else ():
                save(state, value, depth=depth - 1)


def track(state: State, row: Instance) -> None:
    """A session holds the object. A flush may be out of sight, so its needs stand as of here until one is seen."""
    row.attributes[_TRACKED] = Cell(TRUE)
    when = either(_withdraw(state, row), state.when) if row in state.unflushed else state.when
    count = len(state.flow.needs)
    with replaced(state, when=when, handlers=[replace(own, reached=[], skipped=[]) for own in state.handlers]):
        save(state, row)
    state.unflushed[row] = Unflushed(when, state.line, state.flow.needs[count:])


def flush(state: State) -> None:
    """The errors come here, to the handlers that stand here."""
    for row, waiting in list(state.unflushed.items()):
        if possible(both(state.when, waiting.when)):
            _withdraw(state, row)
            with replaced(state, line=waiting.line), state.surviving(), state.assuming(waiting.when):
                save(state, row)


def _withdraw(state: State, row: Instance) -> Term:
    """Take back the needs of a change that waits for a flush. Gives the records on which it was made."""
    waiting = state.unflushed.pop(row)
    stale = set(map(id, waiting.needs))
    state.flow.needs[:] = [need for need in state.flow.needs if id(need) not in stale]
    return waiting.when


def _names(class_: Instance) -> list[str]:
    """Relations and properties can be given as keywords too."""
    own = [name for name in class_.attributes if not name.startswith(("_", "<")) and name != "Meta"]
    return [*own, *(name for base in class_.bases for name in _names(base))]
