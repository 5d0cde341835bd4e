"""Functions that take one record as the type that they declare: FastStream's, FastKafka's, and named entries."""

import ast
import re
from dataclasses import replace

from prismadv.evidence.code.operations.frameworks.objects import Native, arriving, holds, message
from prismadv.evidence.code.operations.registry import FOREIGN_METHODS, Call
from prismadv.evidence.code.operations.structures import mappings
from prismadv.evidence.code.operations.typed_records import pydantic
from prismadv.evidence.code.operations.typed_records.model_settings import arguments
from prismadv.evidence.code.symbolic.terms import TRUE, field
from prismadv.evidence.code.values import Cell, External, Function, Instance, Value
from prismadv.evidence.code.values.derive import constant, for_each, unknown
from prismadv.evidence.code.values.record_by_shape import best_fit

_INJECTION = re.compile(r"\b(Context|Depends|Header|Path)\(")
_FRAMEWORKS = ("faststream.", "fastkafka.", "dishka.", "logging.")


def deliver(call: Call[Function]) -> Value:
    """Call a handler with one record. The call's keywords are the options of its subscription."""
    state, function = call.state, call.receiver
    state.line = state.line_of(function.inner)
    record, types, signature = arriving(state, state.line), state.declared(function.inner), function.inner.node.args
    parameters = [*signature.args[function.receiver is not None :], *signature.kwonlyargs]
    defaults = dict(zip(reversed(signature.args), reversed(signature.defaults), strict=False))
    defaults |= {p: node for p, node in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if node}
    own = [p for p in parameters if not _is_injected(types.get(p.arg), p.annotation, defaults.get(p))]
    envelope = message(record, "body", "decoded_body")
    envelope.attributes |= {"decode": Native(run=lambda _: record), "raw_message": message(record)}
    with state.assuming(TRUE, per_row=True):
        with state.assuming(TRUE):
            chosen = holds(call, call.invoke(call.kwargs["filter"], [envelope])) if "filter" in call.kwargs else TRUE
        with state.assuming(chosen):
            given = _arguments(call, record, {p.arg: defaults.get(p) for p in own}, types)
            given |= {name: envelope for name, type_ in types.items() if _is_message(type_)}
            args = {p.arg: given.get(p.arg) or unknown() for p in parameters}
            named = {p.arg: args.pop(p.arg) for p in signature.kwonlyargs}
            return call.invoke(function, list(args.values()), named)


def _arguments(
    call: Call[Function], record: Cell, defaults: dict[str, ast.expr | None], types: dict[str, Value]
) -> dict[str, Value]:
    """One parameter takes the whole record, and several take its keys."""
    state, spread = call.state, [name for name in defaults if name in call.state.root.keys]
    if len(defaults) > 1 and len(spread) > (call.name != "subscriber"):
        wanted = {name: None if defaults[name] is None else Cell(TRUE) for name in spread}
        mappings.keywords(state, record, wanted, closed=False)
        given = {}
        for name in spread:
            value, absent = mappings.slot(state, record, name)
            with state.assuming(TRUE if defaults[name] is None else mappings.has(state, record, name)):
                made = pydantic.conform(call, types.get(name), value or unknown())
            node = defaults[name]
            default = constant(node.value) if isinstance(node, ast.Constant) else unknown()
            given[name] = made if node is None else mappings.or_default(mappings.Slot(made, absent), default)
        return given
    body = next((name for name in defaults if pydantic.is_model(types.get(name))), next(iter(defaults), None))
    if body is None:
        return {}
    type_ = types.get(body)
    if listed := arguments(type_, "list", "List", "Sequence"):
        return {body: for_each(pydantic.conform(call, listed[0], record))}
    if call.option(None, "batch") or type_ == External("list"):
        return {body: for_each(record)}
    if type_ in (External("str"), External("bytes")):
        return {body: record}  # The task decodes it itself.
    return {body: pydantic.conform(call, type_, _part_for(call, type_, record))}


def _is_injected(type_: Value | None, *written: ast.expr | None) -> bool:
    is_theirs = isinstance(type_, External) and type_.name.startswith(_FRAMEWORKS)
    return is_theirs or any(_INJECTION.search(ast.unparse(node)) for node in written if node is not None)


def _is_message(type_: Value) -> bool:
    return isinstance(type_, External) and type_.name.startswith(_FRAMEWORKS) and type_.name.endswith("Message")


def _part_for(call: Call[Function], type_: Value | None, record: Cell) -> Value:
    """A handler that is named outright may take an object inside the record."""
    if call.name != "entry" or not isinstance(type_, Instance) or not type_.fields:
        return record
    place = best_fit(call.state.root, set(type_.fields)).place
    return record if place.parent is None else Cell(field(place))


@FOREIGN_METHODS.named("subscriber consumes")
def _subscribe(subscription: Call[None]) -> Value:
    def attach(call: Call[None]) -> Value:
        if not call.args:
            return _subscribe(replace(subscription, kwargs=subscription.kwargs | call.kwargs))
        if isinstance(function := call.args[0], Function):
            call.state.callbacks.append((Native(run=lambda _: deliver(subscription.on(function))), [], {}))
        return function

    return Native(run=attach)
