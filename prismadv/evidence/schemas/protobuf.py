"""A Protobuf message as a shape. A reader takes any field as unset, and skips those that it does not know."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from prismadv.errors import TaskError
from prismadv.evidence.schemas.files import SchemaFiles
from prismadv.evidence.schemas.tree import ANY_KIND, NUMBER, Field, Kinds, Shape, either, integer, or_null, text
from prismadv.evidence.schemas.unrolling import Trail, unrolled
from prismadv.suites.suite import CodeLine
from prismadv.tables.wire.errors import UnusableSchema
from prismadv.tables.wire.schemas import Bundle

_TOKEN = re.compile(
    r"""(?s)//[^\n]*|/\*.*?(?:\*/|\Z)|\bimport\s+(?:public\s+|weak\s+)?["'](?P<imported>[^"'\n]*)["']"""
    r"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\b(?P<block>message|enum|oneof)\s+(?P<name>\w+)\s*\{"""
    r"|\bpackage\s+(?P<package>[\w.]+)\s*;|\b(?P<field>\w+)\s*=\s*\d|(?P<brace>[{}])"
)
_BUNDLED = ("google/protobuf/", "google/type/", "confluent/")
_OWN_JSON: dict[str, Kinds] = {
    "google.protobuf.Duration": frozenset({"text"}),
    "google.protobuf.FieldMask": frozenset({"text"}),
    "google.protobuf.ListValue": frozenset({"list"}),
    "google.protobuf.Struct": frozenset({"object"}),
    "google.protobuf.Value": ANY_KIND,
    "confluent.type.Decimal": NUMBER,
}


def read_protobuf(files: SchemaFiles, entry: str | None, reader: bool) -> Shape:
    try:
        from prismadv.tables.wire.protobuf_schema import parse_protobuf

        pool, root = parse_protobuf(Bundle("PROTOBUF", files.texts[files.main], _imports(files)))
    except ImportError as error:
        raise TaskError("a .proto file needs an extra: pip install 'prismadv[registry]'") from error
    except UnusableSchema as error:
        raise TaskError(f"{files.main} {error}") from error
    message = _chosen(files.main, list(pool.FindFileByName(root.name).message_types_by_name.values()), entry)
    lines = {name: files.line(file, at) for file, code in files.texts.items() for name, at in _declared(code)}
    line = lines.get(message.full_name) or files.line(files.main, 1)
    return unrolled(files.main, lambda trail: _Protobuf(lines, reader).message(message, line, trail))


def _imports(files: SchemaFiles) -> dict[str, str]:
    named: dict[str, str] = {}
    waiting = [files.main]
    for importer in waiting:
        for path in filter(None, (token["imported"] for token in _TOKEN.finditer(files.texts[importer]))):
            if path in named or path.startswith(_BUNDLED):
                continue
            if (file := files.locate(path, importer)) is None:
                raise TaskError(f"{importer} imports {path}, which is not beside it: give their folder with --root")
            named[path] = files.texts[file]
            waiting.append(file)
    return named


def _declared(code: str) -> Iterator[tuple[str, int]]:
    """The full name and the line of each message and field, which the descriptors do not keep."""
    scope, line, counted = [""], 1, 0
    for token in _TOKEN.finditer(code):
        line, counted = line + code.count("\n", counted, token.start()), token.start()
        if name := token["name"] or token["field"]:
            yield ".".join(filter(None, [*scope, name])), line
        if token["package"]:
            scope[0] = token["package"]
        elif token["block"] or token["brace"] == "{":
            scope.append(token["name"] if token["block"] in ("message", "enum") else "")
        elif token["brace"] and len(scope) > 1:
            scope.pop()


def _chosen(file: str, top: list[Any], entry: str | None) -> Any:
    """Without an entry, the one message that no other holds."""
    every = list(_with_nested(top))
    if entry is None:
        held = {f.message_type for one in every for f in one.fields if f.message_type not in _enclosing(one)}
        found = [message for message in top if message not in held]
    else:
        found = [message for message in every if f".{message.full_name}".endswith(f".{entry.lstrip('.')}")]
        found = [message for message in found if message in top] or found
    if len(found) == 1:
        return found[0]
    if not top:
        raise TaskError(f"{file} defines no message")
    problem = "has several messages" if entry is None else f"has no one message named {entry}"
    raise TaskError(f"{file} {problem}: name the record's with --entry, out of {', '.join(m.name for m in top[:20])}")


def _with_nested(messages: Iterable[Any]) -> Iterator[Any]:
    for message in messages:
        yield message
        yield from _with_nested(message.nested_types)


def _enclosing(message: Any) -> list[Any]:
    return [] if message is None else [message, *_enclosing(message.containing_type)]


class _Protobuf:
    def __init__(self, lines: dict[str, CodeLine], reader: bool) -> None:
        self._lines, self._reader = lines, reader

    def message(self, message: Any, line: CodeLine, trail: Trail) -> Shape:
        if message.full_name == "google.protobuf.Timestamp":
            return text(line, "date-time")
        if message.full_name in _OWN_JSON:
            return Shape(line, _OWN_JSON[message.full_name])
        if message.file.name == "google/protobuf/wrappers.proto":
            return self._value(message.fields[0], line, trail)
        trail = trail.into(message.full_name)
        if end := trail.end(line):
            return replace(end, kinds=frozenset({"object"}))
        fields = {f.name: self._field(f, self._lines.get(f.full_name, line), trail.down()) for f in message.fields}
        return Shape(line, frozenset({"object"}), fields=fields, closed=not self._reader)

    def _field(self, field: Any, line: CodeLine, trail: Trail) -> Field:
        if field.message_type and field.message_type.GetOptions().map_entry:
            values = self._value(field.message_type.fields_by_name["value"], line, trail.down())
            shape = Shape(line, frozenset({"object"}), values=values)
        elif field.is_repeated:
            item = self._value(field, line, trail.down())
            shape = Shape(line, frozenset({"list"}), items=item)
            if self._reader and "list" not in item.kinds:
                # A single value is read as a list of one.
                shape = either(line, [shape, Shape(line, item.kinds) if item.fields else item])
        else:
            shape = self._value(field, line, trail)
        may_be_unset = self._reader or (field.has_presence and not field.has_default_value)
        oneof = field.containing_oneof
        shape = or_null(shape) if may_be_unset and not field.is_required else shape
        group = oneof.name if oneof and len(oneof.fields) > 1 else None
        return Field(shape, line, required=field.is_required or not self._reader, group=group)

    def _value(self, field: Any, line: CodeLine, trail: Trail) -> Shape:
        if field.message_type:
            return self.message(field.message_type, line, trail)
        if end := trail.end(line):
            return end
        match field.cpp_type:
            case field.CPPTYPE_ENUM if self._reader:
                return Shape(line, frozenset({"text", "integer"}))
            case field.CPPTYPE_ENUM:
                return replace(text(line), enum=tuple(value.name for value in field.enum_type.values))
            case field.CPPTYPE_STRING:
                return text(line, "base64" if field.type == field.TYPE_BYTES else None)
            case field.CPPTYPE_BOOL:
                return Shape(line, frozenset({"boolean"}))
            case field.CPPTYPE_DOUBLE | field.CPPTYPE_FLOAT:
                # NaN is seen as null, and a reader takes it in a list too.
                return Shape(line, NUMBER | {"null"} if self._reader else frozenset({"float"}))
        bits = 32 if field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_UINT32) else 64
        return integer(line, bits, signed=field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_INT64))
