"""One record as a dict, and its way into the task's own objects and out of them."""

import ast

from prismadv.analysis.operations.expressions import fields_of
from prismadv.analysis.operations.registry import FRAME_METHODS, FUNCTIONS, Call, Operations
from prismadv.analysis.python.state import State, source_of
from prismadv.analysis.python.values import (
    Cell,
    Entries,
    Frame,
    Instance,
    Items,
    Method,
    Value,
    as_cell,
    constant,
    present_on,
    unknown,
)
from prismadv.analysis.symbolic.algebra import coalesce, missing
from prismadv.analysis.symbolic.logic import negate
from prismadv.analysis.symbolic.terms import TRUE, Term

RECORD_METHODS = Operations[Frame]()  # These come before those of tables.


def is_record(frame: Frame) -> bool:
    return (frame.shape, frame.library) == ("row", "python")


def keyed(value: Value) -> Frame | None:
    """The record whose keys a loop over this value would give."""
    if isinstance(value, Frame):
        return value if is_record(value) else None
    return value.keys_of if isinstance(value, Items) else None


def has(state: State, record: Frame, name: str) -> Term:
    """A batch does not tell an absent key from a null."""
    return negate(missing(state.pick(record, name, required=False).term)) if name in record.columns else TRUE


@RECORD_METHODS.named("keys")
def keys(call: Call[Frame]) -> Value:
    return Items([constant(name) for name in call.receiver.columns], keys_of=call.receiver)


@RECORD_METHODS.named("get pop setdefault")
def _get(call: Call[Frame]) -> Value:
    record, name, default = call.receiver, call.option(0), call.arg(1)
    if call.name == "pop" and default is None:
        return call.invoke(Method(record, "__getitem__"), call.args)
    if isinstance(name, str) and not any(f"{own}.".startswith(f"{name}.") for own in record.columns):
        return default or constant(None)
    found = FRAME_METHODS["get"](call)
    if isinstance(found, Frame) and default is None:
        return present_on(found, has(call.state, record, name))
    if call.name == "setdefault" and isinstance(found, Cell) and name in record.columns:
        call.state.assign(record, name, coalesce(record.columns[name], call.cell(1).term))
    return found


@RECORD_METHODS.named("update")
def _update(call: Call[Frame]) -> Value:
    given = call.arg(0)
    for name, value in [*(given.fixed.items() if isinstance(given, Entries) else ()), *call.kwargs.items()]:
        call.state.assign(call.receiver, str(name), as_cell(value).term)
    return constant(None)


def claim(state: State, value: Value, required: bool = True) -> Value:
    """A field that came along with its whole record, as in `f(**record)`, is asked for only when it gets a name."""
    if not isinstance(value, Cell) or value.vector or (source := source_of(value.term)) is None:
        return value
    if source.value not in state.flow.reads:
        state.pick(Frame({"field": source}), "field", required)
    if source is not value.term:
        return value
    inner = fields_of(state, source)
    return Frame(inner, library="python", shape="row") if inner else value


@FUNCTIONS.named("dataclasses.asdict attrs.asdict attr.asdict vars")
def as_dict(call: Call[None]) -> Value:
    given = call.arg(0)
    return Entries(dict(given.attributes.items()), born=call.state.when) if isinstance(given, Instance) else unknown()


@FUNCTIONS.named("dataclasses.fields attrs.fields")
def _fields(call: Call[None]) -> Value:
    given = call.arg(0)
    if not isinstance(given, Instance):
        return unknown()
    class_ = given if given.definition or not given.bases else given.bases[0]
    return Items([Instance({"name": constant(name)}) for name in class_.fields])


@FUNCTIONS.named("dataclasses.replace attrs.evolve")
def _replace(call: Call[None]) -> Value:
    given = call.arg(0)
    if not isinstance(given, Instance):
        return call.unknown()
    return Instance(given.attributes | call.kwargs, given.bases, given.type_name, lineage=given.lineage)


@FUNCTIONS.named("collections.namedtuple")
def _named_tuple(call: Call[None]) -> Value:
    names = " ".join(call.names(1, "field_names")).replace(",", " ").split()
    name = str(call.option(0))
    definition = ast.ClassDef(name, [], [], [], [])
    return Instance({}, [], name, definition, frozenset({name, "NamedTuple"}), dict.fromkeys(names, unknown()))
