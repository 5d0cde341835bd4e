"""Files, producers, caches and metrics that refuse some kinds of value."""

from collections.abc import Iterator
from dataclasses import replace

from prismadv.evidence.code.operations.common_shapes import gives_object
from prismadv.evidence.code.operations.registry import FUNCTIONS, OBJECT_METHODS, Call
from prismadv.evidence.code.operations.scalars import conversions
from prismadv.evidence.code.operations.structures import containers, mappings
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import compare
from prismadv.evidence.code.symbolic.terms import ZERO
from prismadv.evidence.code.values import Cell, Entries, Instance, Value
from prismadv.evidence.code.values.derive import holds_fields, is_record, is_tree, plain, unknown

# How many of a command's first arguments are sent as they are. Those of the others all are.
_REDIS_COMMANDS = {
    **dict.fromkeys(["get", "incr", "incrby", "decr", "expire", "hgetall", "smembers", "zadd", "xadd", "hmset"], 1),
    **dict.fromkeys(["set", "setnx", "getset", "append", "publish", "hget", "hexists", "sismember"], 2),
    **dict.fromkeys(["hset", "hsetnx", "hincrby", "hincrbyfloat", "zincrby", "setex", "incrbyfloat"], 3),
    **dict.fromkeys(["lpush", "rpush", "sadd", "srem", "zrem", "hdel", "pfadd", "delete", "exists"], None),
}
_REDIS_CLIENTS = "Redis StrictRedis Valkey from_url Redis.from_url StrictRedis.from_url"
_SENT_TO_REDIS = kinds.TEXT | kinds.OF_TERMS["number"]


def _require(call: Call[Instance], value: Value | None, taken: kinds.Kinds, exception: str, reason: str) -> None:
    if value is not None:
        call.state.use("output", value)
        if not is_record(value):  # A whole record may still be the message's bytes.
            call.state.require_kind(value, taken, exception, reason)


@FUNCTIONS.named("csv.DictWriter")
def _dict_writer(call: Call[None]) -> Value:
    names, action = call.arg(1, "fieldnames"), call.arg(3, "extrasaction")
    # Names that come from a record's own keys are not constants.
    is_closed = isinstance(plain(names), tuple) and (action is None or plain(action) == "raise")
    return Instance({"names": names} if is_closed and names else {}, type_name="csv.DictWriter")


@OBJECT_METHODS.named("csv.DictWriter.writerow csv.DictWriter.writerows")
def _write_rows(call: Call[Instance]) -> None:
    state, given = call.state, call.value(0)
    state.use("output", given)
    names = plain(call.receiver.attributes.get("names"))
    if not holds_fields(given):
        return
    for row in containers.each(state, containers.iterate(state, given) if call.name.endswith("s") else [(given, None)]):
        state.require_kind(row, kinds.OBJECT, "AttributeError", "the task writes it as a row")
        if names is not None:
            other = mappings.has_other_keys(state, row, list(map(str, names)))
            state.crash(other, "ValueError", "the task's CSV writer takes no other key")


@FUNCTIONS.named("open io.open aiofiles.open")
def _open(call: Call[None]) -> Value:
    mode = call.option(1, "mode")
    is_for_text = isinstance(mode, str) and "b" not in mode and "r" not in mode
    return Instance(type_name="io.TextFile") if is_for_text else replace(call.unknown(), maker="open")


@OBJECT_METHODS.named("io.TextFile.write")
def _write_text(call: Call[Instance]) -> Value:
    _require(call, call.arg(0), kinds.TEXT, "TypeError", "the task writes it to a text file")
    return unknown()


FUNCTIONS["confluent_kafka.Producer"] = gives_object("confluent_kafka.Producer")


@OBJECT_METHODS.named("confluent_kafka.Producer.produce")
def _produce(call: Call[Instance]) -> None:
    for position, name in enumerate(("value", "key"), 1):
        reason = f"the task produces it as a message's {name}"
        _require(call, call.arg(position, name), kinds.TEXT | kinds.NOTHING, "TypeError", reason)


FUNCTIONS.named(_REDIS_CLIENTS, of="redis redis.asyncio valkey")(gives_object("redis.Redis"))
FUNCTIONS["prometheus_client.Counter"] = gives_object("prometheus.Counter")
FUNCTIONS.named("Gauge Histogram Summary", of="prometheus_client")(gives_object("prometheus.Gauge"))


@OBJECT_METHODS.named("redis.Redis.pipeline prometheus.Counter.labels prometheus.Gauge.labels")
def _itself(call: Call[Instance]) -> Value:
    call.state.use("output", *call.arguments)
    return call.receiver


@OBJECT_METHODS.named(*_REDIS_COMMANDS, of="redis.Redis")
def _command(call: Call[Instance]) -> Value:
    name, reason = call.short_name, "the task sends it to Redis"
    sent = [*call.args[: _REDIS_COMMANDS[name]], *filter(None, map(call.kwargs.get, ("name", "value", "message")))]
    for value in sent:
        _require(call, value, _SENT_TO_REDIS, "DataError", reason)
    if mapping := call.arg(1 if name in ("hmset", "xadd", "zadd") else None, "mapping", "fields"):
        for value in _values(call, mapping):
            _require(call, value, _SENT_TO_REDIS, "DataError", reason)
    return call.state.hand_on(*call.arguments)


def _values(call: Call[Instance], mapping: Value) -> Iterator[Value]:
    if isinstance(mapping, Entries) or is_tree(mapping):
        for value, present in mappings.view_of(call.state, mapping, "values").each():
            with call.state.surviving(), call.state.assuming(present):
                yield value
        yield from (key for key, _ in getattr(mapping, "repeated", ()))


@OBJECT_METHODS.named("Counter.inc Gauge.inc Gauge.dec Gauge.set Gauge.observe", of="prometheus")
def _measure(call: Call[Instance]) -> Value:
    amount = call.arg(0, "amount", "value")
    if isinstance(amount, Cell) and amount.term.places:
        if call.name.endswith("set"):
            conversions.to_number(call.state, amount)
        else:
            call.state.require_kind(amount, kinds.NUMBERS, "TypeError", "the task adds it to a metric")
        if call.name == "prometheus.Counter.inc":
            call.state.crash(compare("<", amount.term, ZERO), "ValueError", "a counter only goes up")
    return call.state.hand_on(*call.arguments)
