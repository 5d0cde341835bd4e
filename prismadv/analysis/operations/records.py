"""One record's way into the task's own objects and out of them."""

import ast

from prismadv.analysis.operations.expressions import fields_of
from prismadv.analysis.operations.registry import FUNCTIONS, Call
from prismadv.analysis.python.state import State, source_of
from prismadv.analysis.python.values import Cell, Entries, Frame, Instance, Items, Value, constant, unknown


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
