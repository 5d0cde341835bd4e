"""Faust: agents, their streams, tables, and the records that a topic's values are made into."""

import ast
from dataclasses import replace
from functools import partial
from typing import Any

from prismadv.evidence.code.operations.arguments import imported_name, own_method
from prismadv.evidence.code.operations.conditions import is_none
from prismadv.evidence.code.operations.frameworks.objects import (
    Deferred,
    Native,
    arriving,
    attribute_of,
    holds,
    message,
    not_ours,
    setting,
    subscribe,
)
from prismadv.evidence.code.operations.frameworks.streams import is_given
from prismadv.evidence.code.operations.registry import DICT_METHODS, FOREIGN_METHODS, LIST_METHODS, Call, Operations
from prismadv.evidence.code.operations.structures import containers, mappings
from prismadv.evidence.code.operations.structures.records import new_object
from prismadv.evidence.code.operations.typed_records.model_settings import arguments
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.terms import NULL, TRUE
from prismadv.evidence.code.values import Cell, Entries, External, Function, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import holds_fields, is_tree, unknown
from prismadv.evidence.code.values.merge import merge, present_on

RECORD_METHODS = Operations[Instance]()
_MAX_NESTING = 6
# The function that a field of each type goes through, and the option that asks for it beside `coerce`.
_COERCIONS = {
    "int": ("int", ""), "float": ("float", ""), "str": ("str", ""), "bool": ("bool", ""),
    "Decimal": ("decimal.Decimal", "decimals"), "datetime": ("dateutil.parser.parse", "isodates"),
}  # fmt: skip


def is_record_class(value: Value | None) -> bool:
    return isinstance(value, Instance) and "Record" in value.lineage and value.type_name != "Record"


@FOREIGN_METHODS.named("agent")
def _agent(subscription: Call[None]) -> Value:
    if holds_fields(*subscription.arguments):
        return not_ours(subscription)
    state, line = subscription.state, subscription.state.line
    channel = subscription.arg(0, "channel")
    subscribe(state, line, filter(None, [setting(channel, "names") or channel]))

    def run(call: Call[None]) -> Value:
        function, state.line = call.args[0], line
        type_ = setting(channel, "value_type") or subscription.arg(None, "value_type")
        if type_ is None and "__faust" in state.root.keys and isinstance(function, Function):
            # The record names its own class. The stream's annotation says which that is.
            declared = next(iter(state.declared(function).values()), None)
            type_ = declared.attributes.get("<0>") if isinstance(declared, Instance) else None
        value: Value = arriving(state, line)
        if isinstance(type_, Instance) and is_record_class(type_):
            with state.assuming(TRUE, per_row=True):
                value = _build(call, type_, value)
        return call.invoke(function, [Items(repeated=[(value, TRUE)])])

    def attach(call: Call[None]) -> Value:
        state.callbacks.append((Native(run=run), call.args, {}))
        return call.args[0]

    return Native(run=attach)


def _option(class_: Instance, name: str) -> bool:
    for keyword in class_.definition.keywords if class_.definition else ():
        if keyword.arg == name:
            return not isinstance(keyword.value, ast.Constant) or bool(keyword.value.value)
    return any(_option(base, name) for base in class_.bases)


def _build(call: Call[Any], class_: Instance, data: Value, depth: int = 0) -> Value:
    """Keys that the class does not declare are kept, and types are not checked unless it says so."""
    state = call.state
    if not mappings.is_mapping(data) or depth > _MAX_NESTING:
        return data
    mappings.require_object(state, data, "TypeError")
    record = new_object(state, class_)
    for name, type_ in class_.fields.items():
        default, found = class_.find(name), mappings.slot(state, data, name)
        if optional := arguments(type_, "Optional"):
            type_, default = optional[0], default or Cell(NULL)
        if default is None:
            state.crash(found.absent, "TypeError", f"{class_.type_name} has no default for it")
        value = mappings.or_default(found, None)
        if _holds_records(type_) and not _option(class_, "validation"):
            # Faust makes a nested record only when the task asks for it.
            make = partial(_nested, type_=type_, value=value, depth=depth)
            record.attributes[name] = Deferred({"<data>": value}, run=make)
            continue
        with state.assuming(TRUE if default is None else is_given(value)):
            made = _nested(call, type_, value, depth) if _holds_records(type_) else _coerced(call, class_, type_, value)
        keeps_null = default is None or (made is value and isinstance(default, Cell) and default.term is NULL)
        record.attributes[name] = made if keeps_null else merge(is_given(value), made, default)
    if finisher := own_method(record, "__post_init__"):
        call.invoke(finisher, [])
    return record


def _holds_records(type_: Value) -> bool:
    return any(map(is_record_class, arguments(type_, "List", "list", "Sequence") or [type_]))


def _nested(call: Call[Any], type_: Value, value: Value, depth: int) -> Value:
    state, given = call.state, is_given(value)
    if not is_tree(value) or not isinstance(type_, Instance):
        return value
    with state.assuming(given):
        if is_record_class(type_):
            return present_on(_build(call, type_, value, depth + 1), given)
        items = Items(born=state.when, depth=state.row_depth)
        for item, rows in containers.iterate(state, value):
            with state.assuming(rows or TRUE):
                items.repeated.append((_nested(call, type_.attributes["<0>"], item, depth), rows or TRUE))
    return present_on(items, given)


def _coerced(call: Call[Any], class_: Instance, type_: Value, value: Value) -> Value:
    name = imported_name(type_)
    function, option = _COERCIONS.get(name, ("", ""))
    if not function or not any(_option(class_, asked) for asked in ("coerce", "validation", option)):
        return value
    if name != "datetime":
        return call.invoke(External(function), [value])
    if _option(class_, "date_parser"):
        return call.state.lose("the record class has a date parser of its own", value)
    with call.state.assuming(is_given(value)):
        call.state.require_kind(value, kinds.TEXT, "TypeError", "the task parses it as a date")
        return merge(is_none(value), Cell(NULL), call.invoke(External(function), [value]))


@RECORD_METHODS.named("from_data loads")
def _from_data(call: Call[Instance]) -> Value:
    return _build(call, call.receiver, call.args[0])


@RECORD_METHODS.named("asdict to_representation dumps")
def _as_dict(call: Call[Instance]) -> Value:
    held = {k: v.attributes["<data>"] if isinstance(v, Deferred) else v for k, v in call.receiver.attributes.items()}
    entries = Entries(dict(held.items()), born=call.state.when)
    return call.invoke(External("json.dumps"), [entries]) if call.name == "dumps" else entries


@RECORD_METHODS.named("derive")
def _derive(call: Call[Instance]) -> Value:
    return replace(call.receiver, attributes=call.receiver.attributes | call.kwargs)


@LIST_METHODS.named("items enumerate events noack_take take take_events take_with_timestamp noack through echo")
def _stream_view(call: Call[Items]) -> Value:
    """An agent's stream stands as a list, which has none of these methods itself."""

    def shown(value: Value) -> Value:
        if call.name.endswith("events"):
            return message(value)
        return Items([unknown(), value]) if call.name in ("items", "enumerate") else value

    stream = Items(repeated=[(shown(value), rows) for value, rows in call.receiver.each()])
    return Items([stream]) if "take" in call.name else stream


@LIST_METHODS.named("filter group_by")
def _stream_step(call: Call[Items]) -> Value:
    function, kept = call.value(0, "fun", "key"), []
    for value, rows in call.receiver.each():
        with call.state.assuming(rows, per_row=True):
            if isinstance(function, Method) and is_record_class(function.receiver):
                result = attribute_of(call, value, function.name)
            else:
                result = call.invoke(function, [value]) if isinstance(function, Function) else unknown()
            if call.name == "group_by":
                call.state.use("group", result)
            kept.append((value, both(rows, holds(call, result)) if call.name == "filter" else rows))
    return Items(repeated=kept)


@FOREIGN_METHODS.named("GlobalTable Table")
def _table(call: Call[None]) -> Value:
    factory = call.arg(None, "default")
    return Entries(has_default=True, factory=factory) if factory else not_ours(call)


DICT_METHODS.named("tumbling hopping relative_to_now relative_to_stream relative_to_field")(lambda call: call.receiver)
