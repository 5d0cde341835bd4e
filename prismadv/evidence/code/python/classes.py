"""The task's own classes: their fields, and making their objects."""

import ast
from collections.abc import Callable
from dataclasses import replace

from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.operations.structures import dispatch, mappings, records
from prismadv.evidence.code.operations.typed_records import model_settings, pydantic
from prismadv.evidence.code.sql.orms import declarations
from prismadv.evidence.code.values import (
    Cell,
    External,
    Function,
    Instance,
    Method,
    Value,
    constant,
    plain,
    unknown,
)


def define(
    node: ast.ClassDef, bases: list[Value], members: dict[str, Value], evaluate: Callable[[ast.expr], Value]
) -> Instance:
    own = [base for base in bases if isinstance(base, Instance) and base.definition]
    foreign = {base.name.rpartition(".")[2] for base in bases if isinstance(base, External)}
    foreign |= {"BaseModel"} if "SQLModel" in foreign else set()
    lineage = frozenset({node.name}).union(foreign, *(base.lineage for base in own))
    class_ = Instance(members, own, node.name, node, lineage)
    if "BaseSettings" in lineage:
        # The environment overrides these defaults. A text may still name a field.
        class_.attributes = {k: v for k, v in members.items() if isinstance(v, Function) or isinstance(plain(v), str)}
    for base in reversed(own):
        class_.fields |= base.fields
    number = 0
    for statement in node.body:
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name), annotation=type_) if "ClassVar" not in ast.unparse(type_):
                class_.fields[name] = evaluate(type_)
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if class_.is_enum:
                if ast.unparse(value).endswith("auto()"):
                    members[name] = constant(name.lower() if "StrEnum" in lineage else number + 1)
                number = last if isinstance(last := plain(members.get(name)), int) else number
    for name, declared in list(class_.attributes.items()):
        if isinstance(declared, Instance) and declared.type_name == records.DECLARED_FIELD:
            class_.fields.setdefault(name, unknown())
            class_.attributes[f"<{name}>"] = class_.attributes.pop(name)
            if "default" in declared.attributes:
                class_.attributes[name] = declared.attributes["default"]
    declarations.declare(class_, bases)
    model_settings.adopt(class_, bases, evaluate)
    return class_


def instantiate(call: Call[Instance]) -> Value:
    class_ = call.receiver
    if class_.is_enum and call.args:
        return _member(call)
    state, kwargs = call.state, dict(call.kwargs)
    instance = Instance(bases=[class_], type_name=class_.type_name, lineage=class_.lineage, born=state.when)
    if isinstance(initialiser := class_.find("__init__"), Function):
        call.invoke(replace(initialiser, receiver=instance), call.args, kwargs)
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
    if isinstance(finisher := class_.find("__post_init__"), Function):
        call.invoke(replace(finisher, receiver=instance), [])
    return instance


def parent_view(class_: Instance, instance: Value) -> Instance:
    """What `super()` gives: the methods of the class's bases, bound to the object."""
    inherited = Instance(bases=class_.bases)
    methods = {name: replace(method, receiver=instance) for name, method in dispatch.methods_of(inherited).items()}
    if declarations.model_of(class_):
        return Instance({**{name: Method(instance, name) for name in ("__init__", "save", "asave")}, **methods})
    if pydantic.is_model(class_) and "__init__" not in methods:
        return Instance({**methods, "__init__": Method(instance, "__init__")})
    return Instance(dict(methods.items()))


class Classes:
    """Those that the task has defined, to stand in for objects that it gets from outside."""

    def __init__(self, invoke: Callable[[Value, list[Value]], Value]) -> None:
        self._invoke = invoke
        self.defined: list[Instance] = []
        self._objects: dict[Instance, Value | None] = {}

    def object_of(self, type_: Value) -> Value | None:
        """One of the class, or of the only class that completes it. A class that only holds data has none."""
        if isinstance(type_, Instance) and type_.type_name in ("Annotated", "Optional"):
            type_ = type_.attributes["<0>"]
        if not isinstance(type_, Instance) or type_.definition is None or type_.is_enum or pydantic.is_model(type_):
            return None
        kin = [own for own in self.defined if type_.type_name in own.lineage and _is_complete(own)]
        chosen = type_ if type_ in kin else kin[0] if len(kin) == 1 else None
        return self._object(chosen) if chosen and dispatch.methods_of(chosen) and not chosen.fields else None

    def method(self, name: str) -> Value | None:
        owners = [c for c in self.defined if isinstance(m := c.attributes.get(name), Function) and not _is_stub(m)]
        if len(owners) != 1 or pydantic.is_model(owners[0]) or (instance := self._object(owners[0])) is None:
            return None
        return self._invoke(Method(instance, "__getattr__"), [constant(name)])

    def _object(self, class_: Instance) -> Value | None:
        if class_ not in self._objects:
            self._objects[class_] = None  # Two classes may need each other.
            self._objects[class_] = self._invoke(class_, [])
        return self._objects[class_]


def _is_complete(class_: Instance) -> bool:
    return not any(map(_is_stub, dispatch.methods_of(class_).values()))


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
    reason = "the task makes it a member of an enum"
    dispatch.require_key(call.state, given, values, "ValueError", reason)
    return given
