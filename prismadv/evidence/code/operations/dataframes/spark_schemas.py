"""Spark's types, as the code declares them: with the classes of `pyspark.sql.types`, or as DDL text."""

import re
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError

from prismadv.evidence.code.operations.common_shapes import gives_object
from prismadv.evidence.code.operations.registry import OBJECT_METHODS, Call
from prismadv.evidence.code.values import Instance, Items, Value
from prismadv.evidence.code.values.derive import constant, plain, unknown

_SPELLINGS = {
    "byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint", "text": "string", "varchar": "string",
    "char": "string", "timestamptz": "timestamp", "timestampltz": "timestamp",
}  # fmt: skip
_PARAMETERS = {
    "StructField": ("name", "dataType"), "ArrayType": ("elementType",), "MapType": ("keyType", "valueType"),
}  # fmt: skip


@dataclass(frozen=True)
class Type:
    name: str  # As DDL spells it.
    fields: tuple[tuple[str, "Type"], ...] = ()  # A struct's.
    item: "Type | None" = None  # An array's items, or a map's values.
    digits: tuple[int, ...] = ()  # A decimal's precision and scale.


UNKNOWN = Type("unknown")


def construct(call: Call[None]) -> Value:
    """A simple type is its name, as `cast` takes it too."""
    if call.name == "StructType":
        given = call.arg(0, "fields") or Items()
        fields = Items(list(given.fixed)) if isinstance(given, Items) else unknown()
        return Instance({"fields": fields}, type_name=call.name)
    if call.name in _PARAMETERS:
        return gives_object(call.name, *_PARAMETERS[call.name])(call)
    if call.name == "DecimalType":
        return constant(f"decimal({call.option(0, 'precision', default=10)},{call.option(1, 'scale', default=0)})")
    return constant(call.name)


@OBJECT_METHODS.named("StructType.add")
def _add(call: Call[Instance]) -> Value:
    field, type_ = call.value(0, "field"), call.arg(1, "data_type")
    if type_ is not None:
        field = Instance({"name": field, "dataType": type_}, type_name="StructField")
    if isinstance(fields := call.receiver.attributes["fields"], Items):
        fields.fixed.append(field)
    return call.receiver


OBJECT_METHODS["StructType.fieldNames"] = lambda call: constant([name for name, _ in type_of(call.receiver).fields])


def type_of(value: Value | None) -> Type:
    match value:
        case Instance(type_name="StructType", attributes={"fields": Items() as fields}):
            parts = (field.attributes for field in fields.fixed if isinstance(field, Instance))
            named = ((plain(part.get("name")), type_of(part.get("dataType"))) for part in parts)
            return Type("struct", tuple((name, type_) for name, type_ in named if isinstance(name, str)))
        case Instance(type_name="ArrayType"):
            return Type("array", item=type_of(value.attributes["elementType"]))
        case Instance(type_name="MapType"):
            return Type("map", item=type_of(value.attributes["valueType"]))
    return parse(text) if isinstance(text := plain(value), str) else UNKNOWN


def parse(text: str) -> Type:
    """One type, or a list of fields."""
    if class_name := re.fullmatch(r"([A-Z]\w+)Type", text):
        return Type(_SPELLINGS.get(name := class_name[1].lower(), name))
    for candidate in (f"struct<{text}>", text):
        with suppress(SqlglotError, ValueError):
            node = exp.DataType.build(candidate, dialect="spark")
            if candidate is text or all(isinstance(field, exp.ColumnDef) for field in node.expressions):
                return _from_tree(node)
    return UNKNOWN


def _from_tree(node: exp.Expr | None) -> Type:
    if not isinstance(node, exp.DataType):
        return UNKNOWN
    name, parts = node.this.name.lower(), node.expressions
    if name == "struct":
        return Type(name, tuple((part.name, _from_tree(part.args.get("kind"))) for part in parts))
    if name in ("array", "map"):
        return Type(name, item=_from_tree(parts[-1] if parts else None))
    return Type(_SPELLINGS.get(name, name), digits=tuple(int(part.name) for part in parts if name == "decimal"))
