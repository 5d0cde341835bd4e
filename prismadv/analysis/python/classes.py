"""The task's own classes: their fields, and making their objects."""

import ast
from collections.abc import Callable
from dataclasses import replace

from prismadv.analysis.operations import pydantic, records
from prismadv.analysis.operations.registry import Call
from prismadv.analysis.python.values import Cell, External, Function, Instance, Value, constant, plain, unknown
from prismadv.analysis.symbolic.algebra import outside


def define(
    node: ast.ClassDef, bases: list[Value], members: dict[str, Value], evaluate: Callable[[ast.expr], Value]
) -> Instance:
    own = [base for base in bases if isinstance(base, Instance)]
    foreign = {base.name.rpartition(".")[2] for base in bases if isinstance(base, External)}
    lineage = frozenset({node.name}).union(foreign, *(base.lineage for base in own))
    class_ = Instance(members, own, node.name, node, lineage)
    for base in reversed(own):
        class_.fields |= base.fields
    number = 0
    for statement in node.body:
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name), annotation=type_) if "ClassVar" not in ast.unparse(type_):
                class_.fields[name] = evaluate(type_) if pydantic.is_model(class_) else unknown()
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if class_.is_enum:
                if ast.unparse(value).endswith("auto()"):
                    members[name] = constant(name.lower() if "StrEnum" in lineage else number + 1)
                number = last if isinstance(last := plain(members.get(name)), int) else number
    return class_


def instantiate(call: Call[Instance]) -> Value:
    class_ = call.receiver
    if class_.is_enum and call.args:
        return _member(call)
    instance = Instance(bases=[class_], type_name=class_.type_name, lineage=class_.lineage)
    if isinstance(initialiser := class_.find("__init__"), Function):
        call.invoke(replace(initialiser, receiver=instance), call.args, call.kwargs)
        return instance
    if pydantic.is_model(class_):
        return pydantic.build(call, dict(call.kwargs))
    instance.attributes = dict(zip(class_.fields, call.args, strict=False)) | call.kwargs
    for name in call.kwargs.keys() & class_.fields.keys():
        instance.attributes[name] = records.claim(call.state, call.kwargs[name], class_.find(name) is None)
    if "TypedDict" in class_.lineage:
        return records.as_dict(call.on(None, args=[instance]))
    if isinstance(finisher := class_.find("__post_init__"), Function):
        call.invoke(replace(finisher, receiver=instance), [])
    return instance


def _member(call: Call[Instance]) -> Value:
    """A member of an enum is taken for its value."""
    values, given = [plain(member) for member in call.receiver.members().values()], call.args[0]
    if not isinstance(given, Cell) or None in values or call.receiver.find("_missing_"):
        return unknown(given)
    reason = "the task makes it a member of an enum"
    call.state.require_present(given, "ValueError", reason)
    call.state.crash(outside(given.term, values), "ValueError", reason)
    return given
