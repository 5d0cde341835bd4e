"""Protobuf records, with message classes built from the schema's descriptors."""

from contextlib import suppress
from functools import cache
from typing import Any

from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass

from prismadv.tables.wire.binary import Cursor
from prismadv.tables.wire.protobuf_schema import parse_protobuf
from prismadv.tables.wire.schemas import Bundle
from prismadv.tables.wire.values import Budget, timestamp_text, to_decimal, to_text

_WITH_OWN_JSON = {f"google.protobuf.{name}" for name in ("Duration", "FieldMask", "ListValue", "Struct", "Value")}


class ProtobufReader:
    def __init__(self, bundle: Bundle) -> None:
        self._pool, self.file = parse_protobuf(bundle)
        self.class_at = cache(self._class_at)

    def __call__(self, payload: bytes) -> bytes:
        """The payload begins with the path to its message in the file. An empty path means the first."""
        cursor = Cursor(payload)
        path = tuple(cursor.size() for _ in range(cursor.size())) or (0,)
        return to_text(_message(self.class_at(path).FromString(cursor.rest()), Budget(), 0))

    def _class_at(self, path: tuple[int, ...]) -> Any:
        names, messages = [self.file.package], self.file.message_type
        for index in path:
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return GetMessageClass(self._pool.FindMessageTypeByName(".".join(filter(None, names))))


def _message(message: Any, budget: Budget, depth: int) -> object:
    """Protobuf's own JSON would leave out unset fields, and write 64-bit integers as text."""
    kind = message.DESCRIPTOR
    if kind.full_name == "google.protobuf.Timestamp":
        return timestamp_text(message.seconds * 10**9 + message.nanos // 1000 * 1000)
    if kind.full_name == "confluent.type.Decimal":
        return to_decimal(message.value, message.scale)
    if kind.file.name == "google/protobuf/wrappers.proto":
        return message.value
    if kind.full_name in _WITH_OWN_JSON:
        # Some values have no such form, as a NaN in a Struct. A consumer still reads their fields.
        with suppress(ValueError, json_format.Error):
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
