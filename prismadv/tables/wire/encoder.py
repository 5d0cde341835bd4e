"""Records as a registry's serializer would write them: the reverse of the readers, for probes."""

import base64
import json
import math
import struct
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from google.protobuf import json_format

from prismadv.tables.wire.avro import NANOS, AvroReader
from prismadv.tables.wire.avro_schema import AvroType
from prismadv.tables.wire.errors import Undecodable
from prismadv.tables.wire.json_schema import ValidatingReader
from prismadv.tables.wire.protobuf import ProtobufReader
from prismadv.tables.wire.schemas import Bundle
from prismadv.tables.wire.values import varint

_READERS: dict[str, Any] = {"AVRO": AvroReader, "JSON": ValidatingReader, "PROTOBUF": ProtobufReader}
_MISFITS = (ValueError, TypeError, KeyError, ArithmeticError, struct.error, Undecodable, json_format.Error)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Codec:
    """For the payloads of one schema. Of a Protobuf file, the first message is written."""

    def __init__(self, bundle: Bundle) -> None:
        reader: Callable[[bytes], bytes] = _READERS[bundle.kind](bundle)
        self.bundle, self.read = bundle, reader
        self.descriptor = ""  # A Protobuf file in the form that some clients ask for.
        self._write: Callable[[Any], bytes] = lambda record: json.dumps(record, allow_nan=False).encode()
        if isinstance(reader, AvroReader):
            self._write = lambda record: _avro(reader.schema, record)
        elif isinstance(reader, ProtobufReader):
            message = reader.class_at((0,))
            self._write = lambda record: b"\0" + json_format.ParseDict(record, message()).SerializeToString()
            self.descriptor = base64.b64encode(reader.file.SerializeToString()).decode()

    def as_read(self, record: Any) -> Any:
        """As the gate would see it, with the schema's defaults. Raises `ValueError` if it does not fit."""
        return self._both_ways(record)[1]

    def write(self, record: Any) -> bytes:
        """Raises `ValueError` unless the format carries the record just as it is."""
        payload, seen = self._both_ways(record)
        if not _is_same(record, seen):
            raise ValueError("it would be read as another record")
        return payload

    def _both_ways(self, record: Any) -> tuple[bytes, Any]:
        try:
            payload = self._write(record)
            return payload, json.loads(self.read(payload))
        except _MISFITS as error:
            raise ValueError(str(error)) from error


def _is_same(given: Any, seen: Any) -> bool:
    if isinstance(given, dict):
        is_alike = isinstance(seen, dict) and given.keys() == seen.keys()
        return is_alike and all(_is_same(value, seen[key]) for key, value in given.items())
    if isinstance(given, list):
        return isinstance(seen, list) and len(given) == len(seen) and all(map(_is_same, given, seen))
    if type(seen) is float:
        return type(given) in (int, float) and math.isclose(given, seen, rel_tol=1e-6)
    return type(given) is type(seen) and given == seen


def _avro(schema: AvroType, value: Any) -> bytes:
    if schema.kind == "union":
        for index, branch in enumerate(schema.parts):
            with suppress(*_MISFITS):
                return _long(index) + _avro(branch, value)
        raise ValueError("no branch of a union takes its value")
    if schema.logical:
        value = _underlying(schema.logical, schema, value)
    elif schema.kind in ("bytes", "fixed"):
        value = base64.b64decode(value, validate=True)
    match schema.kind, value:
        case "null", None:
            return b""
        case "boolean", bool():
            return bytes([value])
        case "int" | "long", int() if type(value) is int:
            struct.pack(">i" if schema.kind == "int" else ">q", value)  # Raises if it is too wide.
            return _long(value)
        case "float" | "double", int() | float() if type(value) is not bool:
            return struct.pack("<f" if schema.kind == "float" else "<d", value)
        case "string", str():
            return _long(len(value.encode())) + value.encode()
        case "bytes", bytes():
            return _long(len(value)) + value
        case "fixed", bytes() if len(value) == schema.source["size"]:
            return value
        case "enum", str():
            return _long(schema.source["symbols"].index(value))
        case "array", list():
            return _block([_avro(schema.parts[0], item) for item in value])
        case "map", dict():
            return _block([_avro(AvroType("string"), k) + _avro(schema.parts[0], v) for k, v in value.items()])
        case "record", dict() if value.keys() <= set(schema.field_names):
            fields = zip(schema.source["fields"], schema.parts, strict=True)
            return b"".join(_field(field, part, value) for field, part in fields)
    raise ValueError(f"its value is no {schema.source.get('name', schema.kind)}")


def _field(field: dict[str, Any], schema: AvroType, record: dict[str, Any]) -> bytes:
    try:
        return _avro(schema, record.get(field["name"], field.get("default")))
    except _MISFITS as error:
        raise ValueError(f"{field['name']}: {error}") from error


def _underlying(name: str, schema: AvroType, value: Any) -> object:
    if name == "decimal":
        unscaled = int(Decimal(str(value)).scaleb(schema.source.get("scale", 0)))
        if len(str(abs(unscaled))) > schema.source["precision"]:
            raise ValueError("it has too many digits")
        return unscaled.to_bytes(schema.source.get("size", unscaled.bit_length() // 8 + 1), signed=True)
    if name == "duration":
        return struct.pack("<III", value["months"], value["days"], value["milliseconds"])
    if not isinstance(value, str):
        return value
    if name == "uuid":
        return UUID(value).bytes
    if name == "date":
        return (date.fromisoformat(value) - _EPOCH.date()).days
    kind, _, unit = name.rpartition("-")
    moment = datetime.combine(_EPOCH, time.fromisoformat(value)) if kind == "time" else datetime.fromisoformat(value)
    micros = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    return micros * 1000 // NANOS[unit]


def _block(items: list[bytes]) -> bytes:
    return (_long(len(items)) + b"".join(items) if items else b"") + b"\0"


def _long(number: int) -> bytes:
    return varint(number << 1 ^ number >> 63)
