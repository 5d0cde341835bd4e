"""An Avro schema as a shape. A reader's follows the specification's rules of resolution, as far as JSON shows them."""

import json
import math
import re
from dataclasses import replace
from typing import Any

from prismadv.errors import TaskError
from prismadv.evidence.schemas.files import Located, SchemaFiles
from prismadv.evidence.schemas.tree import LIST, NUMBER, OBJECT, Field, Shape, either, integer, or_null, text
from prismadv.evidence.schemas.unrolling import Trail, unrolled
from prismadv.suites.suite import CodeLine
from prismadv.tables.wire.avro_schema import AvroType, parse_avro
from prismadv.tables.wire.schemas import Bundle

# The parser keeps each type's own JSON object, so a line travels through it under this key.
_LINE = "prismadv.line"


def read_avro(files: SchemaFiles, entry: str | None, reader: bool) -> Shape:
    root = _parse(files)
    if entry is not None:
        records = [part for part in root.parts if part.kind == "record"] if root.kind == "union" else [root]
        names = {str(part.source.get("name")).rpartition(".")[2]: part for part in records}
        if entry.rpartition(".")[2] not in names:
            raise TaskError(f"{files.main} has no record {entry}: its records are {', '.join(names)}")
        root = names[entry.rpartition(".")[2]]
    avro = _Avro(files, reader)
    line = avro.line(root.source) or files.line(files.main, 1)
    return unrolled(files.main, lambda trail: avro.shape(root, line, trail))


def _parse(files: SchemaFiles) -> AvroType:
    """A type that the schema only names is looked for in the `.avsc` files beside it."""
    root, named = json.dumps(_with_lines(files.json(files.main))), dict[str, str]()
    while True:
        try:
            return parse_avro(Bundle("AVRO", root, named))
        except KeyError as error:
            name = str(error.args[0])
        except (TypeError, ValueError, AttributeError) as error:
            raise TaskError(f"{files.main} is not a valid Avro schema: {error}") from error
        if name in ("type", "name", "fields", "items", "values", "symbols", "size"):
            raise TaskError(f"{files.main} is not a valid Avro schema: a type or a field lacks its {name!r}")
        defines = re.compile(rf'"name"\s*:\s*"([\w.]+\.)?{re.escape(name.rpartition(".")[2])}"')
        others = (file for file in files.beside() if file.endswith(".avsc") and file not in files.texts)
        found = [file for file in others if defines.search(files.peek(file) or "")]
        if not found:
            raise TaskError(f"{files.main} names the type {name}, which neither it nor an .avsc file beside it defines")
        # A file of that name comes before another schema's copy of the type.
        file = min(found, key=lambda file: not file.lower().endswith(f"{name.rpartition('.')[2]}.avsc".lower()))
        files.read(file)
        named[file] = json.dumps(_with_lines(files.json(file)))


def _with_lines(content: Any) -> Any:
    if isinstance(content, list):
        return list(map(_with_lines, content))
    if not isinstance(content, Located):
        return content
    line = content.lines.get("name") or content.lines.get("type")
    return {key: _with_lines(value) for key, value in content.items()} | {_LINE: line and (line.file, line.line)}


class _Avro:
    def __init__(self, files: SchemaFiles, reader: bool) -> None:
        self._files, self._reader = files, reader

    def line(self, source: dict[str, Any]) -> CodeLine | None:
        return self._files.line(*source[_LINE]) if source.get(_LINE) else None

    def shape(self, schema: AvroType, line: CodeLine, trail: Trail) -> Shape:
        if schema.kind == "record":
            trail = trail.into(id(schema.source))
        if end := trail.end(line):
            return replace(end, kinds=OBJECT) if schema.kind == "record" else end
        if schema.logical:
            return self._logical(schema.logical, schema, line)
        match schema.kind:
            case "union":
                parts = [self.shape(part, line, trail) for part in schema.parts if part.kind != "null"]
                shape = parts[0] if len(parts) == 1 else either(line, parts)
                return or_null(shape) if len(parts) < len(schema.parts) else shape
            case "record":
                pairs = zip(schema.source["fields"], schema.parts, strict=True)
                fields = {str(source["name"]): self._field(source, part, line, trail) for source, part in pairs}
                return Shape(line, OBJECT, fields=fields, closed=not self._reader)
            case "array":
                return Shape(line, LIST, items=self.shape(schema.parts[0], line, trail.down()))
            case "map":
                return Shape(line, OBJECT, values=self.shape(schema.parts[0], line, trail.down()))
            case "enum" if not (self._reader and "default" in schema.source):
                lines = {"enum": self.line(schema.source) or line}
                return replace(text(line), enum=tuple(schema.source["symbols"]), lines=lines)
            case "fixed":
                size = schema.source["size"]
                pattern = f"^[A-Za-z0-9+/]{{{math.ceil(size * 4 / 3)}}}{'=' * (-size % 3)}$"
                return replace(text(line, "base64"), pattern=pattern)
        return self._plain(schema, line)

    def _plain(self, schema: AvroType, line: CodeLine) -> Shape:
        match schema.kind:
            case "null":
                return Shape(line, frozenset({"null"}))
            case "boolean":
                return Shape(line, frozenset({"boolean"}))
            case "int":
                return integer(line, 32)
            case "long":
                # No writer's integer is longer.
                return Shape(line, frozenset({"integer"})) if self._reader else integer(line, 64)
            case "float" | "double":
                return Shape(line, NUMBER if self._reader else frozenset({"float"}))
            case "bytes":
                return text(line, "base64")
        return text(line, "uuid" if schema.source.get("logicalType") == "uuid" else None)

    def _field(self, source: dict[str, Any], schema: AvroType, outer: CodeLine, trail: Trail) -> Field:
        line = self.line(source) or outer
        shape = self.shape(schema, line, trail.down())
        if not self._reader:
            return Field(shape, line, required=True)
        aliases = source.get("aliases")
        others = [str(name) for name in aliases if name != source["name"]] if isinstance(aliases, list) else []
        return Field(shape, line, "default" not in source, tuple(others))

    def _logical(self, name: str, schema: AvroType, line: CodeLine) -> Shape:
        if name == "decimal":
            whole = not (self._reader or schema.source.get("scale"))
            return Shape(line, frozenset({"integer"}) if whole else NUMBER)
        if name == "duration":
            part = Field(integer(line, 32, signed=False), line, required=True)
            return Shape(line, OBJECT, fields=dict.fromkeys(("months", "days", "milliseconds"), part))
        written = text(line, "date-time" if "timestamp" in name else name.partition("-")[0])
        if name == "uuid" or not self._reader:
            return written
        # A writer that names no logical type sends the bare number, which resolves too.
        bare = self._plain(schema, line)
        return replace(written, kinds=frozenset({"integer", "text"}), minimum=bare.minimum, maximum=bare.maximum)
