"""How a model is declared: its settings, its validators, and its fields' options and aliases."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeGuard

from pydantic import alias_generators

from prismadv.evidence.code.operations.arguments import as_tuple, imported_name, spelt_entries
from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.operations.structures import mappings
from prismadv.evidence.code.symbolic.terms import ELLIPSIS
from prismadv.evidence.code.values import Entries, External, Function, Instance, Value
from prismadv.evidence.code.values.derive import constant, generic, plain, unknown

_MODULES = "pydantic pydantic.v1"
_KEY = "__settings__"
_OLD_SETTINGS = {"orm_mode", "allow_population_by_field_name", "anystr_strip_whitespace", "schema_extra"}
_BY_NAME = ("populate_by_name", "validate_by_name", "allow_population_by_field_name")
_GENERATORS = {name: getattr(alias_generators, name) for name in ("to_camel", "to_pascal", "to_snake")}
HOOKS = ("BeforeValidator", "AfterValidator", "WrapValidator", "PlainValidator")


def adopt(class_: Instance, bases: list[Value], evaluate: Callable[[ast.expr], Value]) -> None:
    """Gather the settings of a class that has just been defined, if it is a model."""
    assert class_.definition is not None
    keywords = list(class_.definition.keywords)
    for decorator in class_.definition.decorator_list:
        function = getattr(decorator, "func", decorator)
        name = getattr(evaluate(function), "name", "") if "dataclass" in ast.unparse(function) else ""
        if name.startswith("pydantic."):
            class_.lineage |= {"BaseModel"}
            keywords += getattr(decorator, "keywords", [])
    for root in (argument for base in bases for argument in arguments(base, "RootModel")):
        class_.fields["root"] = root
        class_.lineage |= {"RootModel"}
    class_.lineage |= {"BaseModel"} if "RootModel" in class_.lineage else set()
    if class_.lineage.isdisjoint({"BaseModel", "Struct"}):
        return
    found = {name: value for base in class_.bases for name, value in settings(base).items()}
    found |= {str(keyword.arg): evaluate(keyword.value) for keyword in keywords}
    for given in (class_.attributes.get("Config"), class_.attributes.get("model_config"), found.get("config")):
        found |= given.attributes if isinstance(given, Instance) else spelt_entries(given)
    if any(isinstance(base, External) and base.name.startswith("pydantic.v1.") for base in bases):
        found["v1"] = constant(True)
    class_.attributes[_KEY] = Entries(dict(found.items()))
    class_.fields = {name: type_ for name, type_ in class_.fields.items() if not name.startswith(("_", "model_config"))}


def settings(class_: Instance) -> dict[str, Value]:
    return spelt_entries(class_.find(_KEY))


def setting(class_: Instance, *names: str) -> Any:
    """The first that is set, as a constant. `Extra.forbid` reads as "forbid"."""
    value = next((found for name in names if (found := settings(class_).get(name))), None)
    return imported_name(value) or plain(value)


def is_old(class_: Instance, called: str, around: bool) -> bool:
    """The code is evidently written for pydantic 1."""
    used = {name for name, _, _ in _decorated(class_)}
    is_new = used & {"field_validator", "model_validator"} or class_.find("model_config") or "validate" in called
    signs = around or used & {"validator", "root_validator"} or _OLD_SETTINGS & settings(class_).keys()
    return bool(setting(class_, "v1") or ((signs or called.startswith("parse_")) and not is_new))


def validators(class_: Instance, field: str | None, *modes: str) -> Iterator[Function]:
    """Those of a field, or with None, of the whole model."""
    names = ("field_validator", "validator") if field else ("model_validator", "root_validator")
    for name, decorator, method in _decorated(class_):
        options = {keyword.arg: getattr(keyword.value, "value", None) for keyword in getattr(decorator, "keywords", ())}
        fields = {getattr(argument, "value", None) for argument in getattr(decorator, "args", ())}
        mode = "each" if options.get("each_item") else "before" if options.get("pre") else options.get("mode", "after")
        if name in names and mode in modes and (field is None or fields & {field, "*"}):
            yield replace(method, receiver=class_)


def _decorated(class_: Instance) -> Iterator[tuple[str, ast.expr, Function]]:
    for base in class_.bases:
        yield from _decorated(base)
    for method in (value for value in class_.attributes.values() if isinstance(value, Function)):
        for decorator in getattr(method.node, "decorator_list", ()):
            yield ast.unparse(getattr(decorator, "func", decorator)).rpartition(".")[2], decorator, method


def keys(call: Call[Instance], name: str, given: Value) -> list[tuple[str | int, ...]]:
    """The paths at which the model looks for a field, in order."""
    class_, own = call.receiver, field_options(call.receiver, name)
    alias = own.get("validation_alias") or own.get("alias") or own.get("name") or generated_alias(call, name)
    if alias is None:
        return [(name,)]
    paths = [plain(choice) for choice in arguments(alias, "AliasChoices") or [alias]]
    if None in paths:
        # An alias that is computed is the sample's key with the same letters.
        letters, known = name.replace("_", "").lower(), mappings.known_keys(call.state, given)
        paths = [key for key in known if "".join(filter(str.isalnum, key)).lower() == letters]
    paths += [name] * bool(setting(class_, *_BY_NAME) or not paths)
    return list(dict.fromkeys(map(as_tuple, paths)))


def generated_alias(call: Call[Instance], name: str) -> Value | None:
    generator = settings(call.receiver).get("alias_generator") or settings(call.receiver).get("rename")
    if isinstance(generator, External) and generator.name.startswith("pydantic."):
        known = _GENERATORS.get(imported_name(generator))
        return constant(known(name)) if known else unknown()
    return generator and (call.invoke(generator, [constant(name)]) if isinstance(generator, Function) else unknown())


def is_note(value: Value | None, *type_names: str) -> TypeGuard[Instance]:
    return isinstance(value, Instance) and value.definition is None and value.type_name in type_names


def arguments(type_: Value | None, *generics: str) -> list[Value]:
    return list(type_.attributes.values()) if is_note(type_, *generics) else []


def options(*notes: Value | None) -> dict[str, Value]:
    return {name: value for note in notes if is_note(note, "Field") for name, value in note.attributes.items()}


def field_options(class_: Instance, name: str) -> dict[str, Value]:
    declared = class_.find(name)
    found = options(*arguments(class_.fields[name], "Annotated"), declared)
    return found if declared is None or is_note(declared, "Field") else found | {"default": declared}


@FUNCTIONS.named("Field fields.Field StringConstraints", of=_MODULES)
@FUNCTIONS.named("Field msgspec.field msgspec.Meta")
def _declare(call: Call[None]) -> Value:
    default = unknown() if "default_factory" in call.kwargs else call.arg(0, "default")
    return Instance(call.kwargs | ({"default": default} if default else {}), type_name="Field")


def is_ellipsis(value: Value) -> bool:
    return getattr(value, "term", None) is ELLIPSIS


@FUNCTIONS.named("ConfigDict config.ConfigDict", of=_MODULES)
def _configure(call: Call[None]) -> Value:
    return Entries(dict(call.kwargs.items()))


@FUNCTIONS.named("conint confloat condecimal constr conbytes condate conlist conset", of=_MODULES)
def _constrained(call: Call[None]) -> Value:
    name, item = call.short_name.removeprefix("con").replace("decimal", "Decimal"), call.arg(0, "item_type")
    type_ = generic(name, item) if item else External(name)
    return generic("Annotated", type_, Instance(call.kwargs, type_name="Field"))


@FUNCTIONS.named("Strict", of=_MODULES)
@FUNCTIONS.named("Gt Ge Lt Le MinLen MaxLen", of="annotated_types")
def _limit(call: Call[None]) -> Value:
    name = call.short_name.lower().replace("len", "_length")
    return Instance({name: call.arg(0) or constant(True)}, type_name="Field")


@FUNCTIONS.named(*HOOKS, *(f"functional_validators.{hook}" for hook in HOOKS), "AliasChoices", of=_MODULES)
def _note(call: Call[None]) -> Value:
    return generic(call.short_name, *call.arguments)


@FUNCTIONS.named("AliasPath", of=_MODULES)
def _alias_path(call: Call[None]) -> Value:
    return constant([plain(step) for step in call.args])
