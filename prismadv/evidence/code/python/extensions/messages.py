"""How records reach a Kafka consumer: as the value of a message, whichever client or framework delivers it."""

import ast

from prismadv.evidence.code.operations.external import foreign
from prismadv.evidence.code.operations.frameworks import clients, faust
from prismadv.evidence.code.operations.frameworks.objects import Facade, Native
from prismadv.evidence.code.operations.frameworks.streams import Stream
from prismadv.evidence.code.operations.registry import OBJECT_METHODS, Call
from prismadv.evidence.code.python.expressions import attribute
from prismadv.evidence.code.python.statements import GATED_BATCH
from prismadv.evidence.code.python.walk import Evaluate, Follow, Walk
from prismadv.evidence.code.values import Cell, External, Function, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import is_record, is_unknown, unknown
from prismadv.evidence.code.values.inputs import Guess, Message

_DECODERS = {
    "msgpack.unpackb", "msgpack.loads", "str", "bytes", "ast.literal_eval", "gzip.decompress", "io.BytesIO",
    "base64.b64decode",
}  # fmt: skip
_DECODED = ("json_value", "decoded_value", "json_body")  # What Lambda's Powertools call a message's value.
_ENQUEUES = ("delay", "apply_async", "apply", "s", "si")


class Messages:
    def __init__(self, walk: Walk) -> None:
        self._walk, self._state = walk, walk.state
        self._deserializer: Value | None = None  # The last one seen, for a message whose consumer is not known.

    def evaluate(self, proceed: Evaluate, node: ast.expr) -> Value:
        match node:
            case ast.Attribute(value=holder, attr=name) if name == "value" or name in _DECODED:
                return self._value_of(holder, name)
            case ast.Call(func=ast.Name(id="getattr"), args=[holder, ast.Constant(value="value"), *_]):
                return self._value_of(holder, "value")
        return proceed(node)

    def _value_of(self, holder: ast.expr, read: str) -> Value:
        owner, name = self._walk.evaluate(holder), ast.unparse(holder)
        if is_record(owner):
            return owner
        if is_unknown(owner) or owner == External(name) or (read in _DECODED and foreign.is_foreign(owner)):
            is_likely = self._walk.reads_kafka and not isinstance(owner, Method)
            record = self._state.record((Message if is_likely else Guess)(self._walk.scope.file, name))
            if is_record(record):
                return clients.decoded(self._walk.no_call, self._deserializer, record)
        return attribute(self._walk, owner, read)

    def follow(self, proceed: Follow, callee: Value, call: Call[None]) -> Value:
        args, kwargs = call.args, call.kwargs
        if isinstance(deserializer := kwargs.get("value_deserializer"), Function | Method | External):
            self._deserializer = deserializer
        match callee:
            case Native():
                return callee.run(call)
            case Cell() if is_record(callee) and not args:
                return callee  # `value` is a method in some clients.
            case Method(receiver=Stream() | Facade() as own, name=name) if (
                not name.startswith("__get") and f"{own.type_name}.{name}" not in OBJECT_METHODS
            ):
                return own.lose(name) if isinstance(own, Stream) else call.invoke(Method(unknown(), name), args, kwargs)
            case Method(Instance() as own, name) if name in faust.RECORD_METHODS and faust.is_record_class(own):
                return faust.RECORD_METHODS[name](call.on(own))
            case Method(receiver=Function() as task, name=name) if name in _ENQUEUES:
                return clients.enqueue(call.on(task))
            case Method(name="send_task") if named := self._task_named(str(call.option(0, "name"))):
                return clients.enqueue(call.on(named, args=args[1:]))
            case External(name=name) if name in _DECODERS and args and is_record(args[0]):
                return args[0]
            case External(name=name) if name.endswith(("AvroDeserializer", "JSONDeserializer", "ProtobufDeserializer")):
                return clients.deserializer(call)
            case External(name=name) if name.rpartition(".")[2] == "GatedConsumer":
                return Items([GATED_BATCH])
        return proceed(callee, call)

    def _task_named(self, name: str) -> Function | None:
        """A task goes by the name that its decorator gives it, or else by its dotted path."""
        for file, source in self._walk.sources.items():
            for node in (node for node in source.tree.body if isinstance(node, ast.FunctionDef)):
                written = " ".join(map(ast.unparse, node.decorator_list))
                if "task" in written and (repr(name) in written or name.rpartition(".")[2] == node.name):
                    found = self._walk.modules.load(file).attributes.get(node.name)
                    return found if isinstance(found, Function) else None
        return None
