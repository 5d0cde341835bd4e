"""Kafka's plain clients, each with its own deserializer, and the task queues that a consumer passes records to."""

from dataclasses import dataclass, field
from typing import Any

from prismadv.evidence.code.operations.arguments import spelt_entries, spelt_items
from prismadv.evidence.code.operations.frameworks.objects import Deferred, Facade, Native, arriving, subscribe, topic_of
from prismadv.evidence.code.operations.registry import FUNCTIONS, OBJECT_METHODS, Call
from prismadv.evidence.code.operations.structures import mappings
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE
from prismadv.evidence.code.values import Cell, Entries, External, Function, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import constant, is_record, is_tree, presence, unknown
from prismadv.evidence.code.values.state import State, replaced
from prismadv.suites.suite import CodeLine


@dataclass(eq=False)
class Consumer(Facade):
    source: CodeLine = field(kw_only=True)
    deserializer: Value | None = None
    is_confluent: bool = False

    def receive(self, call: Call[Any]) -> Value:
        """The deserializer runs here, and not where the task reads the value."""
        with call.state.assuming(TRUE, per_row=True):
            record = arriving(call.state, self.source)
            value = decoded(call, self.deserializer, record, *[unknown()] * self.is_confluent)
        # A message of confluent-kafka has methods where the others have attributes.
        member = Native if self.is_confluent else Deferred
        received = Facade({"value": member(run=lambda _: value)}, type_name="Message")
        if (name := topic_of(call.state, self.source)) is not None:
            topic = constant(name)
            received.attributes["topic"] = Native(run=lambda _: topic) if self.is_confluent else topic
        return received


def _made_at(state: State) -> CodeLine:
    """One line of a helper may make the consumers of several tables."""
    return state.line.model_copy(update={"file": f"{state.line.file}{state.within}"}) if state.tables else state.line


def decoded(call: Call[Any], deserializer: Value | None, record: Cell, *context: Value) -> Value:
    """The bytes and what they decode to are both taken for the record."""
    if deserializer is None or presence(deserializer) is FALSE:
        return record
    result = call.invoke(deserializer, [record, *context])
    return record if isinstance(result, Cell | Method) and not is_tree(result) else result


@FUNCTIONS.named("kafka.KafkaConsumer kafka.consumer.KafkaConsumer aiokafka.AIOKafkaConsumer")
def _consumer(call: Call[None]) -> Value:
    source = _made_at(call.state)
    subscribe(call.state, source, call.args)
    return Consumer(type_name="Consumer", source=source, deserializer=call.arg(None, "value_deserializer"))


@FUNCTIONS.named("confluent_kafka.Consumer confluent_kafka.DeserializingConsumer confluent_kafka.avro.AvroConsumer")
def _confluent_consumer(call: Call[None]) -> Value:
    given = spelt_entries(call.arg(0, "conf", "config")).get("value.deserializer")
    own = None if isinstance(given, Cell) else given  # One of the library's gives the record as it is.
    return Consumer(type_name="Consumer", source=_made_at(call.state), deserializer=own, is_confluent=True)


@OBJECT_METHODS.named("poll getone __next__ consume getmany", of="Consumer")
def _fetch(call: Call[Instance]) -> Value:
    consumer, name = call.receiver, call.short_name
    assert isinstance(consumer, Consumer)
    one = consumer.receive(call)
    if name in ("getone", "__next__") or (name == "poll" and consumer.is_confluent):
        return one
    batch = Items(repeated=[(one, TRUE)])
    return batch if name == "consume" else Entries(repeated=[(unknown(), batch)])


def deserializer(call: Call[None]) -> Value:
    """One of the schema registry's."""
    from_dict = call.arg(1 if "JSON" in call.name else 2, "from_dict")

    def run(use: Call[None]) -> Value:
        given = use.arg(0, "data")
        record = given if is_record(given) else use.invoke(External("json.loads"), [given or unknown()])
        return decoded(use, from_dict, record, unknown()) if is_record(record) else record

    return Native(run=run)


def enqueue(call: Call[Function]) -> Value:
    """Celery's `delay`, `apply_async` and the like: a worker runs the task, so its errors are not the caller's."""
    args, kwargs = call.args, call.kwargs
    if call.name in ("apply_async", "apply", "send_task"):
        args, named = spelt_items(call.arg(0, "args")), call.arg(1, "kwargs")
        kwargs = {mappings.SPREAD: named} if mappings.is_mapping(named) else spelt_entries(named)
    is_bound = any("bind=True" in decorator for decorator in call.receiver.decorators)
    with replaced(call.state, handlers=[]):
        call.invoke(call.receiver, [*[unknown()] * is_bound, *args], kwargs)
    return unknown()
