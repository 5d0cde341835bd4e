"""CloudEvents. An event stands as the record that it was read from, with the attributes that the library adds."""

from prismadv.evidence.code.operations import dispatch, mappings
from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.symbolic.terms import NULL
from prismadv.evidence.code.values import Cell, External, Instance, Value, constant, is_record, is_tree, unknown

_REASON = "the task reads the record as a CloudEvent"


def _names(*functions: str) -> str:
    return " ".join(f"cloudevents.{version}{name}" for name in functions for version in ("", "v1."))


@FUNCTIONS.named(_names("kafka.KafkaMessage", "kafka.conversion.KafkaMessage"))
def _message(call: Call[None]) -> Value:
    return call.arg(2, "value") or unknown()


@FUNCTIONS.named(_names("kafka.from_binary", "kafka.conversion.from_binary"))
def _from_binary(call: Call[None]) -> Value:
    """The attributes are in the message's headers."""
    return Instance({"data": call.args[0]}) if is_record(call.args[0]) else unknown()


@FUNCTIONS.named(
    _names(
        *(f"{module}.from_{form}" for module in ("http", "conversion", "pydantic") for form in ("json", "dict")),
        "kafka.from_structured",
        "kafka.conversion.from_structured",
    )
)
def _from_structured(call: Call[None]) -> Value:
    state, given = call.state, [*call.args, *call.kwargs.values()]
    event: Value | None = next(filter(is_tree, given), None)
    if not is_tree(event):
        return call.lost("an unknown call, " + call.name)
    is_json = call.name.endswith("from_json")
    if is_json and not is_record(event):
        event = call.invoke(External("json.loads"), [event])
    if not isinstance(event, Cell):
        return event
    for name in ("source", "type", *(("id", "specversion") if is_json else ())):
        mappings.item(state, event, name, "MissingRequiredFields", _REASON)
    version = mappings.or_default(mappings.slot(state, event, "specversion"), constant("1.0"))
    if isinstance(version, Cell):
        dispatch.require_key(state, version, ("1.0", "0.3"), "InvalidRequiredFields", _REASON)
    for name, default in {"id": unknown(kind="text"), "time": unknown(kind="text"), "data": Cell(NULL)}.items():
        mappings.store(state, event, name, default, mappings.slot(state, event, name, named=False).absent)
    return event
