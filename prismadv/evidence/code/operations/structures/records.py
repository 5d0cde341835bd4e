"""A table's row as a dict, and the task's own objects: dataclasses, attrs classes and named tuples."""

import ast

from prismadv.evidence.code.operations.arguments import spelt_entries
from prismadv.evidence.code.operations.registry import FRAME_METHODS, FUNCTIONS, Call, Operations
from prismadv.evidence.code.values import Cell, Entries, Frame, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import as_cell, constant, unknown
from prismadv.evidence.code.values.state import State, source_of

DECLARED_FIELD = "field"  # What `dataclasses.field` and `attrs.field` give.
ROW_METHODS = Operations[Frame]()  # These come before those of tables.


def is_row(frame: Frame) -> bool:
    return (frame.shape, frame.library) == ("row", "python")


@ROW_METHODS.named("get pop setdefault")
def _get(call: Call[Frame]) -> Value:
    row, name, default = call.receiver, call.option(0), call.arg(1)
    if call.name == "pop" and default is None:
        return call.invoke(Method(row, "__getitem__"), call.args)
    return FRAME_METHODS["get"](call) if name in row.columns or not isinstance(name, str) else default or constant(None)


@ROW_METHODS.named("update")
def _update(call: Call[Frame]) -> None:
    for name, value in (spelt_entries(call.arg(0)) | call.kwargs).items():
        call.state.assign(call.receiver, name, as_cell(value).term)


def claim(state: State, value: Value, required: bool = True) -> Value:
    """A column that came along with its whole row, as in `f(**row)`, is asked for only when it gets a name."""
    if not isinstance(value, Cell) or value.vector or (source := source_of(value.term)) is None:
        return value
    if source.value not in state.flow.reads:
        state.pick(Frame({"field": source}), "field", required)
    return value


def new_object(state: State, class_: Instance) -> Instance:
    return Instance(bases=[class_], type_name=class_.type_name, lineage=class_.lineage, born=state.when)


@FUNCTIONS.named("dataclasses.asdict attrs.asdict attr.asdict vars")
def as_dict(call: Call[None]) -> Value:
    if not isinstance(given := call.arg(0), Instance):
        return call.unknown()
    return Entries(dict(given.attributes.items()), born=call.state.when)


@FUNCTIONS.named("dataclasses.fields attrs.fields")
def _fields(call: Call[None]) -> Value:
    if not isinstance(given := call.arg(0), Instance):
        return unknown()
    class_ = given if given.definition or not given.bases else given.bases[0]
    return Items([Instance({"name": constant(name)}) for name in class_.fields])


@FUNCTIONS.named("dataclasses.replace attrs.evolve")
def _replace(call: Call[None]) -> Value:
    if not isinstance(given := call.arg(0), Instance):
        return call.unknown()
    return Instance(given.attributes | call.kwargs, given.bases, given.type_name, lineage=given.lineage)


@FUNCTIONS.named("collections.namedtuple")
def _named_tuple(call: Call[None]) -> Value:
    names = " ".join(call.names(1, "field_names")).replace(",", " ").split()
    name = str(call.option(0))
    definition = ast.ClassDef(name, [], [], [], [])
    return Instance({}, [], name, definition, frozenset({name, "NamedTuple"}), dict.fromkeys(names, unknown()))


@FUNCTIONS.named("dataclasses.field attrs.field attr.field attr.ib attr.attrib")
def _declare_field(call: Call[None]) -> Value:
    options = {"default": given} if (given := call.arg(0, "default")) else {}
    if factory := call.arg(None, "default_factory", "factory"):
        options["default"] = call.invoke(factory, [])
    hooks = {name: call.kwargs[name] for name in ("converter", "validator") if name in call.kwargs}
    return Instance(options | hooks, type_name=DECLARED_FIELD)
