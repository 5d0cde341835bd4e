"""What a pydantic model asks of the values that it is built from. msgspec's structs are read as strict models."""

import ast
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from prismadv.evidence.code.operations.arguments import imported_name, own_method, spelt_entries
from prismadv.evidence.code.operations.conditions import is_none
from prismadv.evidence.code.operations.registry import FUNCTIONS, OBJECT_METHODS, Call, Operations
from prismadv.evidence.code.operations.structures import containers, dispatch, mappings, records, trees
from prismadv.evidence.code.operations.typed_records import model_settings as declared
from prismadv.evidence.code.operations.typed_records import scalar_types
from prismadv.evidence.code.operations.typed_records.model_settings import arguments, setting, validators
from prismadv.evidence.code.operations.typed_records.scalar_types import REASON, Mode, Options, Rule
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import among, compare, missing
from prismadv.evidence.code.symbolic.logic import beyond, both, either, negate
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, literal, opaque
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Instance, Items, Value
from prismadv.evidence.code.values.derive import as_cell, constant, holds_fields, is_tree, is_unknown, plain, unknown
from prismadv.evidence.code.values.handlers import Handler
from prismadv.evidence.code.values.merge import merge
from prismadv.evidence.code.values.state import State, replaced

MODEL_METHODS = Operations[Instance]()
_LAX = Mode()
_ANYTHING = ("Any", "object", "JsonValue")
_TEXT_SETTINGS = ("strip_whitespace", "to_lower", "to_upper", "min_length", "max_length")
_MAX_KEYS = 12


def is_model(class_: Value | None) -> bool:
    return isinstance(class_, Instance) and "BaseModel" in class_.lineage


def conform(call: Call[Any], type_: Value | None, value: Value, mode: Mode = _LAX) -> Value:
    """As a framework makes an argument of the type that its handler declares."""
    with _as_validation_error(call):
        return value if type_ is None else _conform(call.on(Instance()), type_, value, {}, mode)


def _as_validation_error(call: Call[Any]) -> AbstractContextManager[None]:
    handler = Handler(frozenset({"ValueError", "AssertionError"}), raises="ValidationError")
    return replaced(call.state, handlers=[*call.state.handlers, handler])


def construct(call: Call[Instance], by_keyword: Value) -> Value:
    """`Model(...)`. A dataclass and a root model take their fields by position too."""
    if isinstance(by_keyword, Entries):
        by_keyword.fixed |= dict(zip(call.receiver.fields, call.args, strict=False))
        if "RootModel" in call.receiver.lineage:
            by_keyword = by_keyword.fixed.get("root", by_keyword)
    return build(call, by_keyword)


def build(call: Call[Instance], given: Value, instance: Instance | None = None, around: Mode = _LAX) -> Value:
    """An object of the model that the call is on, from a mapping."""
    class_, state = call.receiver, call.state
    instance = instance or records.new_object(state, class_)
    mode = Mode(
        strict=bool(call.option(None, "strict") if "validate" in call.name else False)
        or bool(setting(class_, "strict") if is_model(class_) else around.strict),
        old=declared.is_old(class_, call.name, around.old),
        numbers_as_text=bool(setting(class_, "coerce_numbers_to_str")),
    )
    if isinstance(given, Frame):
        given = Entries({name: Cell(term, name=name) for name, term in given.columns.items()})
    with _as_validation_error(call):
        for check in validators(class_, None, "before"):
            given = call.invoke(check, [given])
        if any(validators(class_, None, "wrap")):
            return state.lose("a validator wraps its model", given)
        given = Entries({"root": given}) if "RootModel" in class_.lineage else given
        state.require_kind(given, kinds.OBJECT, "ValueError", REASON)
        if setting(class_, "extra") == "forbid" or setting(class_, "forbid_unknown_fields"):
            keys = [str(path[0]) for name in class_.fields for path in declared.keys(call, name, given)]
            state.crash(mappings.has_other_keys(state, given, keys), "ValueError", REASON)
        for name in class_.fields:
            instance.attributes[name] = _field(call, name, given, instance, mode)
        for check in validators(class_, None, "after"):
            on_self = [parameter.arg for parameter in check.node.args.args[:1]] == ["self"]
            values = instance if "model_validator" in str(check.decorators) else _dumped(call, instance)
            call.invoke(replace(check, receiver=instance), [] if on_self else [values])
        for name in ("model_post_init", "__post_init__"):
            if finisher := own_method(instance, name):
                call.invoke(finisher, [])
    return instance


def _find(call: Call[Instance], name: str, given: Value) -> mappings.Slot:
    value: Value | None = None
    absent = TRUE
    for path in declared.keys(call, name, given):
        found = mappings.Slot(given, FALSE)
        for step in path:
            found = mappings.slot(call.state, found.value, step) if found.value else found
        value, absent = merge(absent, found.value, value) if value else found.value, both(absent, found.absent)
    return mappings.Slot(value, absent)


def _default(class_: Instance, name: str, mode: Mode) -> Value | None:
    type_, default = class_.fields[name], declared.field_options(class_, name).get("default")
    if default is not None:
        return None if declared.is_ellipsis(default) else default
    return Cell(NULL) if mode.old and (arguments(type_, "Optional") or _name(type_) in _ANYTHING) else None


def _field(call: Call[Instance], name: str, given: Value, instance: Instance, mode: Mode) -> Value:
    class_, state = call.receiver, call.state
    default, (value, absent) = _default(class_, name, mode), _find(call, name, given)
    instance.unset[name] = absent
    if value is None:
        return default or unknown()
    value = records.claim(state, value, required=default is None)
    null_is_absent = mode.old and default == Cell(NULL)
    if default is None:
        state.crash(absent, "ValueError", REASON)
        absent = FALSE
    elif isinstance(value, Cell) and value.term.columns and (not value.term.places or null_is_absent):
        absent = missing(value.term)  # An empty cell of a table gets the default, and so does a null in pydantic 1.
    earlier = Entries(dict(instance.attributes.items()))
    with state.surviving(), state.assuming(negate(absent)):
        for check in validators(class_, name, "before", "plain"):
            value = call.invoke(check, [value, Instance({"data": earlier})], {"values": earlier})
        if any(validators(class_, name, "wrap")):
            value = state.lose("a validator wraps its type", value)
        elif not any(validators(class_, name, "plain")):
            value = _conform(call, class_.fields[name], value, declared.field_options(class_, name), mode)
        for check in validators(class_, name, "after"):
            value = call.invoke(check, [value, Instance({"data": earlier})], {"values": earlier})
    return value if absent is FALSE else merge(absent, default, value)


def _name(type_: Value) -> str:
    return imported_name(type_) or getattr(type_, "type_name", "")


def _has_fields(type_: Value) -> bool:
    """It is validated field by field."""
    if not isinstance(type_, Instance) or type_.definition is None:
        return False
    is_dataclass = any("dataclass" in ast.unparse(decorator) for decorator in type_.definition.decorator_list)
    return is_dataclass or not type_.lineage.isdisjoint({"BaseModel", "Struct"})


def _conform(call: Call[Instance], type_: Value, value: Value, options: Options, mode: Mode) -> Value:
    """The value as the type makes it."""
    state = call.state
    mode = replace(mode, strict=plain(options.get("strict"), mode.strict))
    if annotated := arguments(type_, "Annotated"):
        for hook in (f for note in reversed(annotated) for f in arguments(note, "BeforeValidator")[:1]):
            value = call.invoke(hook, [value])
        if any(declared.is_note(note, "WrapValidator", "PlainValidator") for note in annotated):
            return state.lose("a validator wraps its type", value)
        value = _conform(call, annotated[0], value, {**options, **declared.options(*annotated)}, mode)
        for hook in (f for note in annotated for f in arguments(note, "AfterValidator")):
            value = call.invoke(hook, [value])
        return value
    if optional := arguments(type_, "Optional"):
        absent = is_none(value)
        with state.surviving(), state.assuming(negate(absent)):
            return merge(absent, Cell(NULL), _conform(call, optional[0], value, options, mode))
    members = arguments(type_, "Union") or [type_]
    is_mapping = isinstance(value, Frame | Entries) or is_tree(value) or is_unknown(value)
    if is_mapping and all(map(_has_fields, members)):
        models = [member for member in members if isinstance(member, Instance)]
        if len(models) == 1:
            return build(call.on(models[0]), value, around=mode)
        state.require_kind(value, kinds.OBJECT, "ValueError", REASON)
        return _choose(call, models, value, "discriminator" in options, mode)
    if (listed := arguments(type_, *scalar_types.LISTS)) and (isinstance(value, Frame | Items) or is_tree(value)):
        return _conform_items(call, _name(type_).lower(), listed, value, options, mode)
    if not isinstance(value, Cell) or not value.term.columns or not set(map(_name, members)).isdisjoint(_ANYTHING):
        return value
    if (choices := _choices(members)) is not None:
        return _conform_choice(state, type_, choices, value)
    rules = [rule for member in members if (rule := _rule(member, mode))]
    if len(rules) < len(members):
        reason = f"its type, {_name(type_) or 'a computed one'}, is not known"
        return state.lose(reason, value) if value.term.places else value
    limits = {**options, **(rules[0][1] if len(rules) == 1 else {})}
    for name in _TEXT_SETTINGS if _name(type_) == "str" else ():
        if name not in limits and (own := setting(call.receiver, f"str_{name}", f"anystr_{name}")):
            limits[name] = constant(own)
    cell = scalar_types.conform(state, [rule for rule, _ in rules], value, limits)
    pair = arguments(type_, "dict", "Dict", "Mapping")
    return _conform_values(call, pair[-1], cell, mode) if pair and is_tree(cell) else cell


def _rule(type_: Value, mode: Mode) -> tuple[Rule, Options] | None:
    """Within a union, a member is read by its outermost type alone."""
    if annotated := arguments(type_, "Annotated"):
        return None if any(declared.is_note(note, *declared.HOOKS) for note in annotated) else _rule(annotated[0], mode)
    if _has_fields(type_) and "RootModel" not in getattr(type_, "lineage", ()):
        return Rule(kinds.OBJECT, "other"), {}
    if _choices([type_]) is not None:
        return Rule(kinds.HASHABLE - kinds.NOTHING, "other"), {}
    return None if getattr(type_, "definition", None) else scalar_types.rule_for(_name(type_), mode)


def _choices(types: list[Value]) -> list[Any] | None:
    found: list[Any] = []
    for type_ in types:
        listed = arguments(type_, "Literal")
        if isinstance(type_, Instance) and type_.is_enum and not type_.find("_missing_"):
            listed = list(type_.members().values())
        found += [plain(choice, ...) for choice in listed] or [...]
    return None if ... in found else found


def _conform_choice(state: State, type_: Value, choices: list[Any], cell: Cell) -> Cell:
    if not getattr(type_, "lineage", frozenset()).isdisjoint({"IntEnum", "int"}) and cell.term.places:
        cell = scalar_types.conform(state, [scalar_types.RULES["int"]], cell, {})
    if None in choices and not cell.term.places:
        state.crash(negate(among(cell.term, choices)), "ValueError", REASON)
    elif beyond(among(cell.term, choices), state.when) is not TRUE:
        dispatch.require_key(state, cell, choices, "ValueError", REASON)
    return cell


def _conform_items(
    call: Call[Instance], name: str, types: list[Value], value: Value, options: Options, mode: Mode
) -> Value:
    state = call.state
    result = Items(born=state.when, depth=state.row_depth, is_set=name.endswith("set"))
    if is_tree(value):
        # A set is measured once its repeats are gone.
        limits = {key: limit for key, limit in options.items() if not (result.is_set and key.startswith("max"))}
        scalar_types.conform(state, [scalar_types.RULES["list"]], value, limits)
    if name == "tuple" and not declared.is_ellipsis(types[-1]):
        if not is_tree(value):
            return value
        state.crash(negate(compare("=", trees.size_of(value.term), literal(len(types)))), "ValueError", REASON)
        for position, type_ in enumerate(types):
            item = mappings.slot(state, value, position).value
            result.fixed.append(_conform(call, type_, item or unknown(), {}, mode))
        return result
    for item in containers.each(state, containers.iterate(state, value)):
        containers.add_item(state, result, _conform(call, types[0], item, {}, mode))
    return result


def _conform_values(call: Call[Instance], type_: Value, cell: Cell, mode: Mode) -> Value:
    """A check names a key, so only the values under the sample's keys are checked."""
    state, keys = call.state, mappings.known_keys(call.state, cell)
    if _name(type_) in _ANYTHING:
        return cell
    if not 0 < len(keys) <= _MAX_KEYS:
        return state.lose("its keys are not known", cell)
    result = mappings.copy(state, cell)
    for key in keys:
        value, absent = mappings.slot(state, cell, key, named=False)
        with state.surviving(), state.assuming(negate(absent)):
            result.fixed[key], result.lacking[key] = _conform(call, type_, value or unknown(), {}, mode), absent
    return result


def _choose(call: Call[Instance], models: list[Instance], given: Value, is_tagged: bool, mode: Mode) -> Value:
    """A model of a union is followed on the records that its tag, or else its required keys, leave to it alone."""
    state, calls = call.state, [call.on(model) for model in models]
    fits = [
        both(*(negate(_find(c, n, given).absent) for n in c.receiver.fields if not _default(c.receiver, n, mode)))
        for c in calls
    ]
    for name in models[0].fields:
        tags = [_choices([model.fields.get(name) or Cell(NULL)]) or [] for model in models]
        known = [tag for own in tags for tag in own]
        if all(tags) and len(set(known)) == len(known):
            value, absent = _find(calls[0], name, given)
            key = as_cell(records.claim(state, value or unknown()))
            untagged = FALSE if is_tagged or not any(_default(model, name, mode) for model in models) else absent
            with state.surviving(), state.assuming(negate(untagged)):
                dispatch.require_key(state, key, known, "ValueError", REASON)
            alone = [among(key.term, own) for own in tags]
            break
    else:
        if not holds_fields(given) or any(check for model in models for check in validators(model, None, "before")):
            return state.lose("a union of models that no field tells apart", given)
        state.crash(negate(either(*fits)), "ValueError", REASON)
        alone = [both(own, *(negate(other) for other in [*fits[:at], *fits[at + 1 :]])) for at, own in enumerate(fits)]
        if FALSE in alone:
            state.lose("a union of models that no field tells apart", given)
    chosen = Instance()
    for rows, own_call in zip(alone, calls, strict=True):
        with state.surviving(), state.assuming(rows):
            chosen.variants.append((rows, build(own_call, given, around=mode)))
    return chosen


@FUNCTIONS.named("pydantic.TypeAdapter msgspec.json.Decoder")
def _adapter(call: Call[None]) -> Value:
    type_name = "Decoder" if "msgspec" in call.name else "TypeAdapter"
    return Instance({**call.kwargs, "type": call.arg(0, "type") or External("Any")}, type_name=type_name)


@MODEL_METHODS.named("model_validate model_validate_json parse_obj parse_raw validate")
@OBJECT_METHODS.named("TypeAdapter.validate_python TypeAdapter.validate_json")
def _validate(call: Call[Instance]) -> Value:
    given = call.value(0, "obj", "json_data")
    if call.name.endswith(("json", "raw")):
        given = call.invoke(External("json.loads"), [given])
    type_ = call.receiver if is_model(call.receiver) else call.receiver.attributes["type"]
    return conform(call, type_, given, Mode(strict=call.option(None, "strict") is True))


@FUNCTIONS.named("pydantic.parse_obj_as pydantic.v1.parse_obj_as")
def _parse_as(call: Call[None]) -> Value:
    return conform(call, call.arg(0), call.value(1), Mode(old=True))


@FUNCTIONS.named("msgspec.json.decode msgspec.convert")
@OBJECT_METHODS.named("Decoder.decode")
def _decode(call: Call[Any]) -> Value:
    given, options = call.value(0), {**getattr(call.receiver, "attributes", {}), **call.kwargs}
    if call.name.endswith("decode"):
        given = call.invoke(External("json.loads"), [given])
    if "dec_hook" in options or plain(options.get("strict")) is False:
        return call.state.lose("its decoder has rules of its own", given)
    return conform(call, call.arg(1) or options.get("type"), given, Mode(strict=True))


@MODEL_METHODS.named("model_construct construct")
def _construct_unchecked(call: Call[Instance]) -> Value:
    class_, spread = call.receiver, call.kwargs.get(mappings.SPREAD)
    instance = records.new_object(call.state, class_)
    for name in class_.fields:
        found = _find(call, name, spread) if spread else mappings.Slot(None, TRUE)
        instance.attributes[name] = call.kwargs.get(name) or mappings.or_default(found, _default(class_, name, _LAX))
    return instance


@MODEL_METHODS.named("model_copy copy")
def _copy(call: Call[Instance]) -> Value:
    update = call.arg(None, "update") or Entries()
    if not isinstance(update, Entries) or mappings.is_mapping(update):
        return call.state.lose("the fields that its copy changes are not known", call.receiver, update)
    changed = spelt_entries(update)
    unset = {name: rows for name, rows in call.receiver.unset.items() if name not in changed}
    return replace(call.receiver, attributes=call.receiver.attributes | changed, unset=unset)


@MODEL_METHODS.named("model_dump dict model_dump_json json")
def _dump(call: Call[Instance]) -> Value:
    dumped = _dumped(call, call.receiver, call.option(None, "mode") == "json" or call.name.endswith("json"))
    for option, keeps in (("include", True), ("exclude", False)):
        if isinstance(dumped, Entries) and (given := call.arg(None, option)):
            nested = given.fixed if isinstance(given, Entries) else {}
            names = plain(given) or [key for key, whole in nested.items() if keeps or plain(whole)]
            keys = {_dumped_key(call, call.receiver, str(name)) for name in names}
            dumped.fixed = {key: value for key, value in dumped.fixed.items() if (key in keys) == keeps}
    return dumped


def _dumped(call: Call[Instance], value: Value, as_json: bool = False) -> Value:
    if isinstance(value, Items):
        repeated = [(_dumped(call, item, as_json), rows) for item, rows in value.repeated]
        return replace(value, fixed=[_dumped(call, item, as_json) for item in value.fixed], repeated=repeated)
    if isinstance(value, Cell) and as_json and value.term.kind == "date":
        return value.with_term(opaque(value.term, kind="text"))
    if not isinstance(value, Instance) or not is_model(value) or value.definition:
        return value
    if "RootModel" in value.lineage:
        return _dumped(call, value.attributes["root"], as_json)
    result = Entries(born=call.state.when, present=value.present)
    for name, held in value.attributes.items():
        key, gone = _dumped_key(call, value, name), FALSE
        if call.option(None, "exclude_none"):
            gone = is_none(held)
        if call.option(None, "exclude_unset") or call.option(None, "exclude_defaults"):
            gone = either(gone, value.unset.get(name, FALSE))
        if gone is not TRUE:
            result.fixed[key] = _dumped(call, held, as_json)
            result.lacking |= {key: gone} if gone.places else {}
    return result


def _dumped_key(call: Call[Instance], instance: Instance, name: str) -> str:
    class_ = instance.bases[0]
    if not call.option(None, "by_alias") or name not in class_.fields:
        return name
    options = declared.field_options(class_, name)
    alias = options.get("serialization_alias") or options.get("alias")
    return str(plain(alias or declared.generated_alias(call.on(class_), name), name))


@MODEL_METHODS.named("__init__")
def _initialise(call: Call[Instance]) -> Value:
    """What a model's own `__init__` hands up to pydantic's."""
    given = call.kwargs.get(mappings.SPREAD) or Entries(dict(call.kwargs.items()))
    return build(call.on(call.receiver.bases[0]), given, call.receiver)
