"""Avro records, read as Java reads them.

fastavro refuses values that Python's types cannot hold, and has no limits: deep nesting overflows its C stack, and ten
bytes can be an array of 2**60 nulls.
"""

import struct
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from prismadv.tables.wire.avro_schema import AvroType, parse_avro
from prismadv.tables.wire.binary import Cursor
from prismadv.tables.wire.schemas import Bundle
from prismadv.tables.wire.values import NANOS_A_DAY, Budget, date_text, time_text, timestamp_text, to_decimal, to_text

NANOS = {"millis": 10**6, "micros": 10**3, "nanos": 1}


class AvroReader:
    def __init__(self, bundle: Bundle) -> None:
        self.schema = parse_avro(bundle)

    def __call__(self, payload: bytes) -> bytes:
        return to_text(_Record(payload).read(self.schema, 0))


class _Record(Cursor):
    def __init__(self, payload: bytes) -> None:
        super().__init__(payload)
        self._budget = Budget()

    def read(self, schema: AvroType, depth: int) -> object:
        while schema.kind == "union":
            schema = schema.parts[self.size()]
        self._budget.spend(1, depth)
        value = self._underlying(schema, depth)
        return _logical(schema.logical, schema, value) if schema.logical else value

    def _underlying(self, schema: AvroType, depth: int) -> object:
        match schema.kind:
            case "string":
                return self._string()
            case "int" | "long":
                return self.long()
            case "null":
                return None
            case "double":
                return struct.unpack("<d", self.take(8))[0]
            case "float":
                return struct.unpack("<f", self.take(4))[0]
            case "boolean":
                return self.take(1) == b"\1"
            case "bytes":
                return self.take(self.size())
            case "fixed":
                return self.take(schema.source["size"])
            case "enum":
                symbol = schema.source["symbols"][self.size()]
                self._budget.spend(len(symbol), depth)
                return symbol
            case "array":
                return [self.read(schema.parts[0], depth + 1) for _ in self._items()]
            case "map":
                return {self._string(): self.read(schema.parts[0], depth + 1) for _ in self._items()}
        self._budget.spend(sum(map(len, schema.field_names)), depth)
        return {name: self.read(part, depth + 1) for name, part in zip(schema.field_names, schema.parts, strict=True)}

    def _string(self) -> str:
        """A Java consumer too sees U+FFFD for what is not UTF-8."""
        return self.take(self.size()).decode(errors="replace")

    def _items(self) -> Iterator[int]:
        while count := self.long():
            if count < 0:
                self.long()  # The block's size in bytes.
            yield from range(abs(count))


def _logical(name: str, schema: AvroType, value: Any) -> object:
    match name:
        case "decimal":
            return to_decimal(value, schema.source.get("scale", 0))
        case "date":
            return date_text(value)
        case "uuid":
            return str(UUID(bytes=value))
        case "duration":
            return dict(zip(("months", "days", "milliseconds"), struct.unpack("<III", value), strict=True))
    kind, _, unit = name.rpartition("-")
    nanos = value * NANOS[unit]
    if kind == "time":
        return time_text(nanos) if 0 <= nanos < NANOS_A_DAY else value
    return timestamp_text(nanos) if kind == "timestamp" else timestamp_text(nanos, zone="")
