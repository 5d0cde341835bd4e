"""An Avro schema as a tree of types.

Only what shapes the bytes is looked at. Python's parsers also refuse a schema for its defaults, names and logical
types, where Java's deserializer reads on.
"""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from prismadv.tables.wire.schemas import Bundle

_PRIMITIVES = {"null", "boolean", "int", "long", "float", "double", "bytes", "string"}
_UNITS = ("millis", "micros", "nanos")
_LOGICAL = {
    ("int", "date"),
    ("int", "time-millis"),
    ("long", "time-micros"),
    *(("long", f"{local}timestamp-{unit}") for local in ("", "local-") for unit in _UNITS),
}


@dataclass(eq=False)
class AvroType:
    kind: str
    # The schema's own JSON object, with such as `size`, `symbols` and `scale`.
    source: dict[str, Any] = field(default_factory=dict)
    # A union's branches, the types of a record's fields, or the one type inside an array or a map.
    parts: list["AvroType"] = field(default_factory=list)
    field_names: list[str] = field(default_factory=list)
    logical: str | None = None


def parse_avro(bundle: Bundle) -> AvroType:
    parser = _Parser()
    for text in bundle.named.values():
        parser.parse(json.loads(text), "")
    root = parser.parse(json.loads(bundle.root), "")
    parser.link()
    return root


class _Parser:
    def __init__(self) -> None:
        self._named: dict[str, AvroType] = {}
        self._mentions: list[tuple[AvroType, str, str]] = []

    def parse(self, schema: Any, namespace: str) -> AvroType:
        if isinstance(schema, list):
            return AvroType("union", parts=[self.parse(branch, namespace) for branch in schema])
        source = schema if isinstance(schema, dict) else {"type": schema}
        kind = source["type"]
        if not isinstance(kind, str):
            return self.parse(kind, namespace)
        found = AvroType("record" if kind == "error" else kind, source)
        if kind in ("array", "map"):
            found.parts = [self.parse(source["items" if kind == "array" else "values"], namespace)]
        elif found.kind in ("record", "enum", "fixed") and "name" in source:
            self._define(found, namespace)
        elif kind not in _PRIMITIVES:
            self._mentions.append((found, kind, namespace))
        found.logical = _logical_type(kind, source)
        return found

    def link(self) -> None:
        """A name may be mentioned before its definition, or in another text."""
        for mention, name, namespace in self._mentions:
            vars(mention).update(vars(self._named.get(_full_name(name, namespace)) or self._named[name]))

    def _define(self, found: AvroType, outer: str) -> None:
        source = found.source
        name = _full_name(source["name"], outer if source.get("namespace") is None else source["namespace"])
        self._named[name] = found
        if found.kind == "record":
            found.field_names = [str(each["name"]) for each in source["fields"]]
            found.parts = [self.parse(each["type"], name.rpartition(".")[0]) for each in source["fields"]]
        elif found.kind == "enum":
            source["symbols"] = list(map(str, source["symbols"]))
        elif type(source["size"]) is not int or source["size"] < 0:
            raise ValueError("a fixed type needs a size")


def _full_name(name: str, namespace: str) -> str:
    return (name if "." in name else f"{namespace}.{name}").lstrip(".")


def _logical_type(kind: str, source: dict[str, Any]) -> str | None:
    """Avro's specification has a reader ignore one that is unknown or invalid."""
    name = str(source.get("logicalType"))
    if name == "decimal" and kind in ("bytes", "fixed"):
        precision, scale = source.get("precision"), source.get("scale", 0)
        digits = math.log10(2) * (8 * source["size"] - 1) if kind == "fixed" else math.inf
        is_valid = type(precision) is int and type(scale) is int and 0 <= scale <= precision and 0 < precision <= digits
    elif kind == "fixed":
        is_valid = (name, source.get("size")) in (("uuid", 16), ("duration", 12))
    else:
        is_valid = (kind, name) in _LOGICAL
    return name if is_valid else None
