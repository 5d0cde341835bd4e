"""Protobuf records, with message classes built from the registry's descriptors."""

import base64
import io
from datetime import UTC
from decimal import Decimal
from typing import Any

from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.common.serde import SchemaId
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from google.protobuf import descriptor_pool, json_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from prismadv.decoding.registry import Bundle, without_rules
from prismadv.decoding.values import Budget, check_decimal, to_text

# Enough for the id and for the path to any message.
_HEAD_BYTES = 128
_WITH_OWN_JSON = {f"google.protobuf.{name}" for name in ("Duration", "FieldMask", "ListValue", "Struct", "Value")}


class ProtobufReader:
    def __init__(self, bundle: Bundle) -> None:
        self._named = bundle.named
        self._pool = descriptor_pool.DescriptorPool()
        self._added: set[str] = set()
        self._file = self._add("<root>", bundle.root)
        self._deserializers: dict[tuple[int, ...], ProtobufDeserializer] = {}

    def __call__(self, value: bytes) -> bytes:
        frame = SchemaId("PROTOBUF")
        frame.from_bytes(io.BytesIO(value[:_HEAD_BYTES]))
        path = tuple(frame.message_indexes or ())
        if path not in self._deserializers:
            self._deserializers[path] = ProtobufDeserializer(self._class_at(path), **without_rules())
        return to_text(_message(self._deserializers[path](value), Budget(), 0))

    def _add(self, name: str, schema: Schema | None) -> Any:
        """Producers do not register Google's and Confluent's own files, which the deserializer's module loads."""
        self._added.add(name)
        if schema is None:
            file = FileDescriptorProto.FromString(descriptor_pool.Default().FindFileByName(name).serialized_pb)
        else:
            file = FileDescriptorProto.FromString(base64.b64decode(schema.schema_str or "", validate=True))
        file.name = name
        for dependency in file.dependency:
            if dependency not in self._added:
                self._add(dependency, self._named.get(dependency))
        self._pool.Add(file)
        return file

    def _class_at(self, path: tuple[int, ...]) -> Any:
        names, messages = [self._file.package], self._file.message_type
        for index in path:
            if index < 0:
                raise IndexError(index)
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return GetMessageClass(self._pool.FindMessageTypeByName(".".join(filter(None, names))))


def _message(message: Any, budget: Budget, depth: int) -> object:
    """Protobuf's own JSON would leave out unset fields, and write 64-bit integers as text."""
    kind = message.DESCRIPTOR
    if kind.full_name == "google.protobuf.Timestamp":
        return message.ToDatetime(UTC)
    if kind.full_name == "confluent.type.Decimal":
        check_decimal(len(message.value))
        return Decimal(f"{int.from_bytes(message.value, signed=True)}E{-message.scale}")
    if kind.file.name == "google/protobuf/wrappers.proto":
        return message.value
    if kind.full_name in _WITH_OWN_JSON:
        return json_format.MessageToDict(message)
    record = {}
    for field in kind.fields:
        budget.spend(len(field.name), depth)
        record[field.name] = _field(message, field, budget, depth + 1)
    return record


def _field(message: Any, field: Any, budget: Budget, depth: int) -> object:
    if field.has_presence and not field.has_default_value and not message.HasField(field.name):
        return None
    value = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        entry = field.message_type.fields_by_name["value"]
        return {_key(key): _value(value[key], entry, budget, depth + 1) for key in sorted(value)}
    if field.is_repeated:
        return [_value(item, field, budget, depth + 1) for item in value]
    return _value(value, field, budget, depth)


def _key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _value(value: Any, field: Any, budget: Budget, depth: int) -> object:
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        value = known.name if known else str(value)
    budget.spend(1 + len(value) if isinstance(value, str | bytes) else 1, depth)
    return _message(value, budget, depth) if field.message_type else value
