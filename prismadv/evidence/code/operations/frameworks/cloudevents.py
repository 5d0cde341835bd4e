"""CloudEvents. An event stands as the record that it was read from, with the attributes that the library adds."""

from prismadv.evidence.code.operations.common_shapes import gives_argument
from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.operations.structures import dispatch, mappings
from prismadv.evidence.code.symbolic.terms import NULL
from prismadv.evidence.code.values import Cell, External, Instance, Value
from prismadv.evidence.code.values.derive import constant, is_record, is_tree, unknown

_MODULES = "cloudevents cloudevents.v1"
_REASON = "the task reads the record as a CloudEvent"


FUNCTIONS.named("kafka.KafkaMessage kafka.conversion.KafkaMessage", of=_MODULES)(gives_argument(2, "value"))


@FUNCTIONS.named("kafka.from_binary kafka.conversion.from_binary", of=_MODULES)
def _from_binary(call: Call[None]) -> Value:
    """The attributes are in the message's headers."""
    return Instance({"data": call.args[0]}) if is_record(call.args[0]) else unknown()


@FUNCTIONS.named("http.from_json conversion.from_json pydantic.from_json", of=_MODULES)
@FUNCTIONS.named("http.from_dict conversion.from_dict pydantic.from_dict", of=_MODULES)
@FUNCTIONS.named("kafka.from_structured kafka.conversion.from_structured", of=_MODULES)
def _from_structured(call: Call[None]) -> Value:
    state, given = call.state, call.arguments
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
