"""Quix Streams: streaming dataframes, their series, windows and state."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from prismadv.evidence.code.operations.arguments import own_method
from prismadv.evidence.code.operations.conditions import is_none
from prismadv.evidence.code.operations.frameworks.objects import (
    Facade,
    arriving,
    attribute_of,
    holds,
    item_of,
    message,
    not_ours,
    setting,
)
from prismadv.evidence.code.operations.frameworks.streams import Event, Stream, open_stream, remembered
from prismadv.evidence.code.operations.registry import FOREIGN_METHODS, FUNCTIONS, OBJECT_METHODS, Call, Operations
from prismadv.evidence.code.operations.structures import mappings
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.terms import NULL, TRUE
from prismadv.evidence.code.values import Cell, Entries, External, Function, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import constant, is_tree, plain, unknown

Reader = Callable[[Value], Value]
_AGGREGATIONS = "Sum Mean Min Max Count First Last Earliest Latest Collect Reduce"
_methods = partial(cast(Operations[Any], OBJECT_METHODS).named, of="Quix")


@dataclass(eq=False)
class Series(Stream):
    """A function of a stream's value. The result of `apply` is one, and is a stream too."""

    read: Reader = field(kw_only=True)


def _series(origin: Stream, read: Reader) -> Series:
    return Series(type_name="Series", call=origin.call, read=read)


def _value_of(operand: Value, value: Value) -> Value:
    return operand.read(value) if isinstance(operand, Series) else operand


def lift(operate: Callable[..., Value], *operands: Value) -> Series | None:
    """An operator of Python's, if one of its operands is a series."""
    origin = next((operand for operand in operands if isinstance(operand, Series)), None)
    if origin is None:
        return None
    _detach(*operands)
    return _series(origin, lambda value: operate(*(_value_of(operand, value) for operand in operands)))


def connect(conjunction: bool, left: Series, right: Value) -> Series:
    """`&` and `|` stop early, as `and` and `or` do."""
    _detach(left, right)

    def read(value: Value) -> Value:
        first = holds(left.call, left.read(value))
        with left.call.state.assuming(first if conjunction else negate(first)):
            return Cell((both if conjunction else either)(first, holds(left.call, _value_of(right, value))))

    return _series(left, read)


def get_item(stream: Stream, key: Value) -> Value:
    call = stream.call
    if isinstance(stream, Series) and stream.type_name == "Series":
        return _series(stream, lambda value: item_of(call, stream.read(value), key))
    if isinstance(key, Series):
        _detach(key)
        return stream.filter(key.read)
    if isinstance(key, Items):
        return stream.map(
            lambda value: Entries({plain(name): item_of(call, value, name) for name in key.fixed}, born=call.state.when)
        )
    return _series(stream, lambda value: item_of(call, value, key))


def set_item(stream: Stream, key: Value, given: Value) -> None:
    def assign(value: Value) -> None:
        stream.call.invoke(External("operator.setitem"), [value, key, _value_of(given, value)])

    _detach(given)
    stream.tap(assign, in_place=True)


def _detach(*operands: Value) -> None:
    """An `apply` that serves as a column or a mask is no branch of the stream."""
    for end in (end for operand in operands if isinstance(operand, Series) for end in operand.ends):
        end.step = lambda _: []


@FOREIGN_METHODS.named("dataframe")
def _dataframe(call: Call[None]) -> Value:
    topic, line = call.arg(0, "topic", "source"), call.state.line
    if not isinstance(topic, Facade) and "topic" not in call.kwargs:
        return not_ours(call)

    def read() -> Event:
        value: Value = arriving(call.state, line)
        if isinstance(decoder := setting(topic, "value_deserializer"), Instance) and decoder.lineage:
            value = call.invoke(decoder, [value, unknown()])
        extractor = setting(topic, "timestamp_extractor")
        return Event(value, time=extractor and call.invoke(extractor, [value, unknown(), unknown(), unknown()]))

    return open_stream(call, "Quix", read)


def _callback(call: Call[Stream]) -> Reader:
    store = call.receiver.call.kwargs.setdefault("<state>", Facade(type_name="QuixState"))
    extra: list[Value] = [unknown() for _ in range(3 if call.option(None, "metadata") else 0)]
    extra += [store] if call.option(None, "stateful") else []
    return lambda value: call.invoke(call.value(0, "func"), [value, *extra])


@_methods("apply")
def _apply(call: Call[Stream]) -> Value:
    stream, read = call.receiver, _callback(call)
    if call.option(None, "expand"):
        return stream.flat_map(read)
    return Series(type_name="Quix", call=stream.call, ends=stream.map(read).ends, read=read)


@_methods("filter")
def _filter(call: Call[Stream]) -> Value:
    return call.receiver.filter(_callback(call))


@_methods("update")
def _update(call: Call[Stream]) -> Value:
    return call.receiver.tap(_callback(call), in_place=True)


@_methods("drop")
def _drop(call: Call[Stream]) -> Value:
    default: list[Value] = [Cell(NULL)] if call.option(1, "errors") == "ignore" else []

    def drop(value: Value) -> None:
        for name in call.names(0, "columns"):
            call.invoke(Method(value, "pop"), [constant(name), *default])

    return call.receiver.tap(drop, in_place=True)


@_methods("fill")
def _fill(call: Call[Stream]) -> Value:
    def fill(value: Value) -> None:
        for name, filler in ({str(plain(arg)): Cell(NULL) for arg in call.args} | call.kwargs).items():
            if is_tree(value) or isinstance(value, Entries):
                held = mappings.or_default(mappings.slot(call.state, value, name), None)
                mappings.store(call.state, value, name, filler, is_none(held))

    return call.receiver.tap(fill, in_place=True)


@_methods("contains")
def _has_columns(call: Call[Stream]) -> Value:
    names = call.names(0, "keys", "key")
    return _series(call.receiver, lambda value: Cell(both(*(mappings.has(call.state, value, name) for name in names))))


@_methods("group_by")
def _group_by(call: Call[Stream]) -> Value:
    key = call.value(0, "key")
    read: Reader = partial(item_of, call, key=key) if isinstance(key, Cell) else lambda value: call.invoke(key, [value])
    return call.receiver.tap(lambda value: call.state.use("group", read(value)))


@_methods("set_timestamp set_headers")
def _set_metadata(call: Call[Stream]) -> Value:
    def step(event: Event) -> list[Event]:
        result = call.invoke(call.value(0, "func"), [event.value, unknown(), unknown(), unknown()])
        return [event._replace(time=result) if call.name.endswith("timestamp") else event]

    return call.receiver.then(step)


@_methods("to_topic print print_table sink")
def _write(call: Call[Stream]) -> Value:
    def write(value: Value) -> None:
        if call.name.endswith("to_topic") and isinstance(key := call.arg(1, "key"), Function):
            call.invoke(key, [value])
        if own := own_method(call.arg(0, "sink"), "write"):
            call.invoke(own, [Items(repeated=[(message(value), TRUE)])])
        call.state.use("output", value)

    return call.receiver.tap(write, in_place=True)


@_methods("concat final current")
def _continue(call: Call[Stream]) -> Value:
    return call.receiver.joined(*call.args)


@_methods(*(f"{kind}_{unit}window" for kind in ("tumbling", "hopping", "sliding") for unit in ("", "count_")))
def _window(call: Call[Stream]) -> Value:
    def place(event: Event) -> list[Event]:
        if event.time is not None and "count" not in call.name:
            call.state.require_kind(event.time, kinds.NUMBERS, "TypeError", "the task windows the records by it")
        return [event]

    return call.receiver.then(place)


@FUNCTIONS.named(_AGGREGATIONS, of="quixstreams.dataframe.windows quixstreams.dataframe.windows.aggregations")
def _aggregation(call: Call[None]) -> Value:
    name = call.short_name.lower()
    given = {"function": call.arg(0, "reducer", "column"), "initializer": call.arg(1, "initializer")}
    return Instance({key: value for key, value in given.items() if value is not None}, type_name=name)


@_methods("agg", _AGGREGATIONS.lower())
def _aggregate(call: Call[Stream]) -> Value:
    wanted = call.kwargs if call.name.endswith(".agg") else {"value": _aggregation(call.on(None))}

    def summarise(value: Value) -> Value:
        window = Entries({"start": unknown(kind="number"), "end": unknown(kind="number")}, born=call.state.when)
        window.fixed.update((name, _summary(call, aggregation, value)) for name, aggregation in wanted.items())
        return window

    return call.receiver.map(summarise)


def _summary(call: Call[Any], aggregation: Value, value: Value) -> Value:
    state = call.state
    if not isinstance(aggregation, Instance):
        return state.lose("an unknown aggregation", value)
    if aggregation.lineage:
        start = call.invoke(attribute_of(call, aggregation, "initialize"), [])
        step = attribute_of(call, aggregation, "agg")
        return remembered(call.invoke(step, [remembered(start), value, unknown()]), depth=0)
    name, given = aggregation.type_name, aggregation.attributes.get("function")
    if name == "reduce":
        # Any record may be the first of its window, or a later one.
        first = call.invoke(aggregation.attributes["initializer"], [value])
        return call.invoke(given or unknown(), [remembered(first), value])
    if given is not None:
        value = call.invoke(Method(value, "get"), [given])
    if name in ("sum", "mean") or (name in ("min", "max") and isinstance(value, Cell) and value.term.kind == "number"):
        state.require_kind(value, kinds.NUMBERS | kinds.NOTHING, "TypeError", f"the task takes its {name} in a window")
    if name == "collect":
        return Items(repeated=[(value, TRUE)], depth=state.row_depth)
    return value if name in ("first", "last", "earliest", "latest") else unknown(kind="number")


@_methods("apply isin contains is_ isnot isnull notnull abs", of="Series")
def _series_method(call: Call[Series]) -> Value:
    name = call.short_name

    def operate(own: Value, other: Value) -> Value:
        match name:
            case "apply":
                return call.invoke(other, [own])
            case "abs":
                return call.invoke(External("abs"), [own])
            case "isin" | "contains":
                return call.invoke(External("operator.contains"), [other, own] if name == "isin" else [own, other])
        return call.invoke(External("operator.is_" if name in ("is_", "isnull") else "operator.is_not"), [own, other])

    return lift(operate, call.receiver, call.arg(0, "func", "other") or Cell(NULL)) or unknown()


@_methods("get", of="QuixState")
def _recall(call: Call[Instance]) -> Value:
    held = call.receiver.attributes.get(f"<{call.option(0, 'key')}>")
    return held if isinstance(held, Items) else remembered(call.value(1, "default"))


@_methods("set", of="QuixState")
def _store(call: Call[Instance]) -> None:
    value = call.receiver.attributes[f"<{call.option(0, 'key')}>"] = call.value(1, "value")
    call.state.use("output", value)
