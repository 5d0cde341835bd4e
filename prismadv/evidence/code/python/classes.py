"""Make objects of the task's own classes, also to stand in for those that it gets from outside."""

import ast
from dataclasses import replace

from prismadv.evidence.code.operations.arguments import own_method
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.operations.structures import dispatch, mappings, records
from prismadv.evidence.code.operations.typed_records import pydantic
from prismadv.evidence.code.python.walk import Walk
from prismadv.evidence.code.sql.orms import declarations
from prismadv.evidence.code.values import Cell, Function, Instance, Method, Value
from prismadv.evidence.code.values.derive import constant, plain, unknown


def instantiate(call: Call[Instance]) -> Value:
    class_ = call.receiver
    if class_.is_enum and call.args:
        return _member(call)
    state, kwargs = call.state, dict(call.kwargs)
    instance = records.new_object(state, class_)
    if initialiser := own_method(instance, "__init__"):
        call.invoke(initialiser, call.args, kwargs)
        return instance
    if pydantic.is_model(class_):
        return pydantic.construct(call, mappings.given_by_keyword(call))
    spread = kwargs.pop(mappings.SPREAD, None)
    instance.attributes = dict(zip(class_.fields, call.args, strict=False)) | kwargs
    for name in kwargs.keys() & class_.fields.keys():
        instance.attributes[name] = records.claim(state, kwargs[name], class_.find(name) is None)
    if spread is not None and "TypedDict" in class_.lineage:
        return mappings.given_by_keyword(call)
    if spread is not None and class_.fields:
        wanted = {name: class_.find(name) for name in class_.fields if name not in instance.attributes}
        instance.attributes |= mappings.keywords(state, spread, wanted, closed=True)
    elif spread is not None:
        state.lose(f"the fields of {class_.type_name} are not known", spread)
    for name, value in list(instance.attributes.items()):
        hooks = getattr(class_.find(f"<{name}>"), "attributes", {})
        if "converter" in hooks:
            value = instance.attributes[name] = call.invoke(hooks["converter"], [value])
        for check in getattr(hooks["validator"], "fixed", [hooks["validator"]]) if "validator" in hooks else ():
            call.invoke(check, [instance, unknown(), value])
    if "TypedDict" in class_.lineage:
        return records.as_dict(call.on(None, args=[instance]))
    if finisher := own_method(instance, "__post_init__"):
        call.invoke(finisher, [])
    return instance


def parent_view(class_: Instance, instance: Value) -> Instance:
    """What `super()` gives: the methods of the class's bases, bound to the object."""
    inherited = dispatch.methods_of(Instance(bases=class_.bases))
    methods = {name: replace(method, receiver=instance) for name, method in inherited.items()}
    foreign = (
        ["__init__", "save", "asave"] if declarations.model_of(class_) else ["__init__"] * pydantic.is_model(class_)
    )
    return Instance({**{name: Method(instance, name) for name in foreign}, **methods})


def object_of(walk: Walk, type_: Value) -> Value | None:
    """One of the class, or of the only class that completes it. A class that only holds data has none."""
    if isinstance(type_, Instance) and type_.type_name in ("Annotated", "Optional"):
        type_ = type_.attributes["<0>"]
    if not isinstance(type_, Instance) or type_.definition is None or type_.is_enum or pydantic.is_model(type_):
        return None
    kin = [own for own in walk.classes if type_.type_name in own.lineage]
    complete = [own for own in kin if not any(map(_is_stub, dispatch.methods_of(own).values()))]
    chosen = type_ if type_ in complete else complete[0] if len(complete) == 1 else None
    return _stand_in(walk, chosen) if chosen and dispatch.methods_of(chosen) and not chosen.fields else None


def only_method(walk: Walk, name: str) -> Value | None:
    """That of the one class which has a method of this name."""
    owners = [c for c in walk.classes if isinstance(m := c.attributes.get(name), Function) and not _is_stub(m)]
    if len(owners) != 1 or pydantic.is_model(owners[0]) or (instance := _stand_in(walk, owners[0])) is None:
        return None
    return walk.call(Method(instance, "__getattr__"), [constant(name)])


def _stand_in(walk: Walk, class_: Instance) -> Value | None:
    if class_ not in walk.stand_ins:
        walk.stand_ins[class_] = None  # Two classes may need each other.
        walk.stand_ins[class_] = walk.call(class_, [])
    return walk.stand_ins[class_]


def _is_stub(method: Function) -> bool:
    if any(name.endswith("abstractmethod") for name in method.decorators):
        return True
    last = ast.unparse(method.node.body[-1]) if isinstance(method.node.body, list) else ""
    return last == "..." or last.startswith("raise NotImplementedError")


def _member(call: Call[Instance]) -> Value:
    """A member of an enum is taken for its value."""
    values, given = [plain(member) for member in call.receiver.members().values()], call.args[0]
    if not isinstance(given, Cell) or None in values or call.receiver.find("_missing_"):
        return unknown(given)
    dispatch.require_key(call.state, given, values, "ValueError", "the task makes it a member of an enum")
    return given
