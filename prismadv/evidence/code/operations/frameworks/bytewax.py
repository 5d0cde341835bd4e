"""Bytewax: its operators, and the methods of `Dataflow` that came before them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from prismadv.evidence.code.operations.arguments import own_method
from prismadv.evidence.code.operations.frameworks.objects import Facade, arriving, attribute_of, holds, item_of, message
from prismadv.evidence.code.operations.frameworks.streams import Event, Stream, is_given, open_stream, remembered
from prismadv.evidence.code.operations.registry import FUNCTIONS, OBJECT_METHODS, Call, Operation, Operations
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.logic import negate
from prismadv.evidence.code.symbolic.terms import TRUE
from prismadv.evidence.code.values import Cell, Function, Instance, Items, Value
from prismadv.evidence.code.values.derive import constant, unknown

_KAFKA = "bytewax.connectors.kafka"
_WINDOWING = "bytewax.operators.windowing bytewax.operators.window bytewax.window"
# Each takes a call on the stream, whose arguments are those that follow the stream.
_OPERATORS = Operations[Stream]()


def _operators(names: str) -> Callable[[Operation[Stream]], Operation[Stream]]:
    FUNCTIONS.named(names, of=f"bytewax.operators {_WINDOWING}")(_as_function)
    OBJECT_METHODS.named(names, of="Dataflow")(_as_method)
    return _OPERATORS.named(names)


def _as_function(call: Call[None]) -> Value:
    stream, name = call.arg(1, "up"), call.short_name
    stream = stream if isinstance(stream, Stream) else _open(call, None)
    return _OPERATORS[name](replace(call.on(stream, name, call.args[2:]), kwargs=call.keywords("up", "step_id")))


def _as_method(call: Call[Instance]) -> None:
    """A step's name was optional, and each step went on from the last."""
    flow, name = call.receiver, call.short_name
    args = call.args[1:] if call.args and isinstance(call.args[0], Cell) else call.args
    if isinstance(stream := flow.attributes.get("<stream>"), Stream):
        result = _OPERATORS[name](replace(call.on(stream, name, args), kwargs=call.keywords("step_id")))
        flow.attributes["<stream>"] = result


def _functions(call: Call[Stream]) -> list[Value]:
    """The callbacks among an operator's arguments."""
    given = [*call.args, *(call.kwargs[key] for key in sorted(call.kwargs))]  # A builder comes before a folder.
    return [value for value in given if not isinstance(value, Cell | Facade)] or [unknown()]


def _apply(call: Call[Stream]) -> Callable[[Value], Value]:
    return lambda value: call.invoke(_functions(call)[0], [value])


def _pair(call: Call[Any], value: Value) -> tuple[Value, Value]:
    return item_of(call, value, constant(0)), item_of(call, value, constant(1))


def _require_key(call: Call[Stream], key: Value) -> None:
    call.state.require_kind(key, kinds.TEXT, "TypeError", "the task keys a stream by it")
    call.state.use("group", key)


@FUNCTIONS.named("bytewax.dataflow.Dataflow bytewax.Dataflow")
@FUNCTIONS.named(f"{_KAFKA}.KafkaSource {_KAFKA}.KafkaInput bytewax.inputs.KafkaInputConfig")
def _object(call: Call[None]) -> Value:
    return Facade(type_name=call.short_name)


def _open(call: Call[Any], source: Value | None) -> Stream:
    names, line = {source.type_name, *source.lineage} if isinstance(source, Instance) else set(), call.state.line

    def read() -> Event:
        if "KafkaSource" in names:
            return Event(message(arriving(call.state, line)))
        is_pair = not names.isdisjoint({"KafkaInput", "KafkaInputConfig"})
        return Event(Items([unknown(), arriving(call.state, line)]) if is_pair else unknown())

    return open_stream(call, "Bytewax", read)


@FUNCTIONS.named("bytewax.operators.input")
def _input(call: Call[None]) -> Value:
    return _open(call, call.arg(2, "source"))


@OBJECT_METHODS.named("Dataflow.input")
def _flow_input(call: Call[Instance]) -> None:
    call.receiver.attributes["<stream>"] = _open(call, call.arg(1, "input", "input_config"))


@FUNCTIONS.named(f"{_KAFKA}.operators.input")
def _kafka_input(call: Call[None]) -> Value:
    return Facade({"oks": _open(call, Facade(type_name="KafkaSource"))})


@FUNCTIONS.named(f"{_KAFKA}.operators.deserialize {_KAFKA}.operators.deserialize_value")
def _deserialize(call: Call[None]) -> Value:
    return Facade({"oks": call.value(1, "up")})


@OBJECT_METHODS.named("Bytewax.then")
def _then(call: Call[Instance]) -> Value:
    return call.invoke(call.args[0], [call.value(1), call.receiver, *call.args[2:]], call.kwargs)


@_operators("map flat_map filter filter_map flatten flat_map_batch key_rm merge redistribute")
def _stateless(call: Call[Stream]) -> Stream:
    stream, function = call.receiver, _apply(call)
    match call.name:
        case "map" | "flat_map" | "filter":
            return {"map": stream.map, "flat_map": stream.flat_map, "filter": stream.filter}[call.name](function)
        case "filter_map":
            return stream.map(function).filter(lambda value: Cell(is_given(value)))
        case "flatten":
            return stream.flat_map(lambda value: value)
        case "flat_map_batch":
            return stream.flat_map(lambda value: function(_many(call, value)))
        case "key_rm":
            return stream.map(lambda value: _pair(call, value)[1])
    return stream.joined(*call.args)


@_operators("map_value filter_map_value flat_map_value filter_value")
def _on_values(call: Call[Stream]) -> Value:
    stream = call.receiver.map(lambda value: _pair(call, value)[1])
    result = _OPERATORS[call.name.removesuffix("_value")](call.on(stream, call.name.removesuffix("_value")))
    return result.map(lambda value: Items([unknown(kind="text"), value])) if isinstance(result, Stream) else result


@_operators("key_on count_final")
def _key_on(call: Call[Stream]) -> Value:
    def keyed(value: Value) -> Value:
        _require_key(call, key := _apply(call)(value))
        return Items([key, value if call.name == "key_on" else unknown(kind="number")])

    return call.receiver.map(keyed)


@_operators("branch")
def _branch(call: Call[Stream]) -> Value:
    falses = call.receiver.filter(lambda value: Cell(negate(holds(call, _apply(call)(value)))))
    return Facade({"trues": call.receiver.filter(_apply(call)), "falses": falses})


@_operators("inspect")
def _inspect(call: Call[Stream]) -> Value:
    if not isinstance(inspector := _functions(call)[0], Function):
        return call.receiver.tap(lambda value: call.state.use("output", value))
    takes_name = len(inspector.node.args.args) - (inspector.receiver is not None) > 1
    return call.receiver.tap(lambda value: call.invoke(inspector, [*[unknown()] * takes_name, value]))


@_operators("output capture inspect_debug")
def _output(call: Call[Stream]) -> Value:
    def write(value: Value) -> None:
        sink = call.arg(0, "sink", "output")
        if isinstance(sink, Instance) and sink.lineage:
            builder = next((name for name in ("build", "build_part") if sink.find(name)), "")
            partition = call.invoke(attribute_of(call, sink, builder), [])
            takes_one = own_method(partition, "write") and not own_method(partition, "write_batch")
            writer = attribute_of(call, partition, "write" if takes_one else "write_batch")
            item = _pair(call, value)[1] if builder == "build_part" else value
            call.invoke(writer, [item if takes_one else _many(call, item)])
        call.state.use("output", value)

    return call.receiver.tap(write)


FUNCTIONS[f"{_KAFKA}.operators.output"] = _as_function


@_operators("stateful_map stateful_flat_map")
def _stateful_map(call: Call[Stream]) -> Value:
    *builder, mapper = _functions(call)

    def advance(value: Value) -> Value:
        key, held = _pair(call, value)
        _require_key(call, key)
        earlier = remembered(call.invoke(builder[0], [])) if builder else unknown()
        return _pair(call, call.invoke(mapper, [earlier, held]))[1]

    stream = call.receiver.flat_map(advance) if "flat" in call.name else call.receiver.map(advance)
    return stream.map(lambda value: Items([unknown(kind="text"), value]))


@FUNCTIONS.named("EventClock EventClockConfig", of=_WINDOWING)
def _clock(call: Call[None]) -> Value:
    return Facade({"<time>": call.value(0, "ts_getter", "dt_getter")})


@_operators("collect reduce reduce_final fold_final collect_window reduce_window fold_window count_window")
def _fold(call: Call[Stream]) -> Value:
    name, functions = call.name.partition("_")[0], _functions(call)
    clocks = [v.attributes["<time>"] for v in call.arguments if isinstance(v, Facade) and v.attributes]
    # The operators put a window's id beside its result; the methods of `Dataflow` did not.
    has_window_id = call.name.endswith("window") and not call.receiver.call.name.startswith("Dataflow")

    def fold(value: Value) -> Value:
        key, held = (call.invoke(functions[0], [value]), value) if name == "count" else _pair(call, value)
        _require_key(call, key)
        for clock in clocks:
            time = call.invoke(clock, [held])
            call.state.require_kind(time, frozenset(), "TypeError", "the task takes it for a datetime")
        result: Value = _many(call, held) if name == "collect" else unknown(kind="number")
        if name == "reduce":
            result = call.invoke(functions[0], [remembered(held), held])
        elif name == "fold":
            result = call.invoke(functions[1], [remembered(call.invoke(functions[0], [])), held])
        return Items([key, Items([unknown(), result]) if has_window_id else result])

    stream = call.receiver.map(fold)
    stream.attributes["down"] = stream
    return stream


def _many(call: Call[Stream], value: Value) -> Items:
    return Items(repeated=[(value, TRUE)], born=call.state.when, depth=call.state.row_depth)


@_operators("stateful stateful_batch join join_named join_window enrich_cached max_window min_window")
def _unfollowed(call: Call[Stream]) -> Value:
    return call.receiver.joined(*call.args).lose(call.name)
