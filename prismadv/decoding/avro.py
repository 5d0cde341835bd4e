"""Avro records."""

import io
from typing import Any, cast

from confluent_kafka.schema_registry.avro import AvroDeserializer
from fastavro import parse_schema

from prismadv.decoding.registry import Bundle, without_rules
from prismadv.decoding.values import Budget, check_decimal, to_text

_WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}


class AvroReader:
    def __init__(self, bundle: Bundle) -> None:
        self._deserializer = AvroDeserializer(cast(Any, bundle), **without_rules())
        self._named: dict[str, Any] = {}
        self._schema = parse_schema(self._deserializer._get_parsed_schema(bundle.root), self._named)

    def __call__(self, value: bytes) -> bytes:
        _Survey(value[5:], self._named).skip(self._schema, 0)
        return to_text(self._deserializer(value))


class _Survey:
    """Measures a record first. fastavro has no limits: deep nesting overflows its C stack, and ten bytes can be an
    array of 2**60 nulls."""

    def __init__(self, payload: bytes, named: dict[str, Any]) -> None:
        self._stream, self._named, self._budget = io.BytesIO(payload), named, Budget()

    def skip(self, schema: Any, depth: int) -> None:
        if type(schema) is list:
            schema = schema[self._size()]
        if type(schema) is str:
            schema = self._named.get(schema, schema)
        kind = schema if type(schema) is str else schema["type"]
        self._budget.spend(1, depth)
        if kind in ("int", "long"):
            self._long()
        elif kind in _WIDTHS:
            self._stream.read(_WIDTHS[kind])
        elif kind in ("string", "bytes", "fixed"):
            size = schema["size"] if kind == "fixed" else self._size()
            if type(schema) is dict and schema.get("logicalType") == "decimal":
                check_decimal(size)
            self._stream.read(size)
        elif kind == "enum":
            self._budget.spend(len(schema["symbols"][self._size()]), depth)
        elif kind in ("array", "map"):
            self._skip_blocks(schema["items"] if kind == "array" else schema["values"], kind == "map", depth + 1)
        else:
            for field in schema["fields"]:
                self._budget.spend(len(field["name"]), depth)
                self.skip(field["type"], depth + 1)

    def _skip_blocks(self, schema: Any, has_keys: bool, depth: int) -> None:
        while count := self._long():
            if count < 0:
                self._long()  # The block's size in bytes.
            for _ in range(abs(count)):
                if has_keys:
                    self._stream.read(self._size())
                self.skip(schema, depth)

    def _size(self) -> int:
        if (size := self._long()) < 0:
            raise ValueError("a negative size or index")
        return size

    def _long(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            if not (byte := self._stream.read(1)):
                raise EOFError
            number |= (byte[0] & 0x7F) << shift
            if byte[0] < 0x80 and number < 2**64:
                return (number >> 1) ^ -(number & 1)
        raise ValueError("a number of more than 64 bits")
