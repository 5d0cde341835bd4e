"""A schema's file and those that it refers to. Nothing outside its folder is read, and nothing is fetched."""

import json
import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, Self

from prismadv.documents import read_text
from prismadv.errors import TaskError
from prismadv.evidence.loading.disk import MAX_CODE_BYTES, MAX_PATH_LENGTH, SOURCE_FILE
from prismadv.suites.suite import CodeLine

SchemaLanguage = Literal["Avro", "JSON Schema", "Protobuf"]

_BY_ENDING: dict[str, SchemaLanguage] = {".avsc": "Avro", ".proto": "Protobuf"}
_JSON_ENDINGS = (".json", ".jsonschema", ".schema")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"(\s*:)?')
_CITED_CHARACTERS = 300


class Located(dict[str, Any]):
    """A JSON object that knows where its keys are."""

    lines: dict[str, CodeLine]


class SchemaFiles:
    """`texts` has the files that were used, by their path from the folder."""

    def __init__(self, main: str, find: Callable[[str], str | None], list_beside: Callable[[], Iterable[str]]) -> None:
        self.main, self._find, self.beside = main, find, list_beside
        self.texts: dict[str, str] = {}
        self._lines: dict[str, list[str]] = {}
        if self.read(main) is None:
            raise TaskError(f"cannot read {main}: there is no such file, or its name is hidden or holds ':'")

    @classmethod
    def on_disk(cls, file: Path, root: Path | None = None) -> Self:
        folder = file.parent.resolve()
        top = folder if root is None else root
        main = (folder / file.name).relative_to(top).as_posix()

        def find(name: str) -> str | None:
            is_inside = name == main or (top / name).resolve().is_relative_to(top)
            return _read(top / name) if is_inside and (top / name).is_file() else None

        return cls(main, find, lambda: sorted(path.relative_to(top).as_posix() for path in folder.iterdir()))

    def peek(self, name: str) -> str | None:
        """Its text, without counting it as used."""
        is_nameable = len(name) <= MAX_PATH_LENGTH and re.fullmatch(SOURCE_FILE, name)
        return self._find(name) if is_nameable else None

    def read(self, name: str) -> str | None:
        if name not in self.texts and (text := self.peek(name)) is not None:
            self.texts[name] = text
            if sum(len(text.encode()) for text in self.texts.values()) > MAX_CODE_BYTES:
                raise TaskError(f"{self.main} and its imports are over the limit of {MAX_CODE_BYTES // 2**20} MiB")
        return self.texts.get(name)

    def locate(self, path: str, importer: str) -> str | None:
        """Beside the importer or from the top; else without the leading folders, as for a path from a higher root."""
        parts = path.split("/")
        tails = [path] if ".." in parts else ["/".join(parts[start:]) for start in range(len(parts))]
        folders = dict.fromkeys([posixpath.dirname(importer), "", posixpath.dirname(self.main)])
        names = (posixpath.normpath(posixpath.join(folder, tail)) for tail in tails for folder in folders)
        # Another folder's file of the same name is not the importer itself.
        meant = (name for name in names if name != importer or len(parts) == 1)
        return next((name for name in meant if self.read(name) is not None), None)

    def line(self, file: str, number: int) -> CodeLine:
        if file not in self._lines:
            self._lines[file] = [line.strip()[:_CITED_CHARACTERS] for line in self.texts[file].split("\n")]
        return CodeLine(file=file, line=number, code=self._lines[file][number - 1])

    def json(self, file: str) -> Any:
        """Its content, in which every object is `Located`."""
        text = self.texts[file]
        try:
            content = json.loads(text, object_pairs_hook=tuple)
        except ValueError as error:
            raise TaskError(f"{file} is not valid JSON: {error}") from error
        breaks = [found.start() for found in re.finditer("\n", text)]
        keys = (found.start() for found in _STRING.finditer(text) if found[1])
        return _located(content, (self.line(file, bisect_left(breaks, key) + 1) for key in keys))


def schema_language(path: Path) -> SchemaLanguage | None:
    """None for a file that is no schema, such as a record."""
    if not path.is_file() or path.suffix.lower() not in (*_BY_ENDING, *_JSON_ENDINGS):
        return None
    try:
        return _BY_ENDING.get(path.suffix.lower()) or language_in(path.name, _read(path))
    except TaskError:
        return None


def language_in(name: str, text: str) -> SchemaLanguage | None:
    if language := _BY_ENDING.get(posixpath.splitext(name)[1].lower()):
        return language
    named: SchemaLanguage | None = "JSON Schema" if re.search(r"(?i)[._-](json)?schema(\.json)?$", name) else None
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        return named or ("JSON Schema" if re.match(r'\s*\{\s*"\$schema"', text) else None)
    objects = [part for part in (content if isinstance(content, list) else [content]) if isinstance(part, dict)]
    if any(part.get("type") == "record" and {"name", "fields"} <= part.keys() for part in objects):
        return "Avro"
    if not isinstance(content, dict) or {"task", "constraints"} <= content.keys():
        return None
    is_schema = (
        "json-schema.org" in str(content.get("$schema"))
        or content.keys() & {"$ref", "$defs", "oneOf", "anyOf", "allOf"}
        or (content.get("type") == "object" and content.keys() & {"properties", "required", "additionalProperties"})
        or ("properties" in content and content.keys() <= {"properties", "required", "title", "description", "$id"})
    )
    return "JSON Schema" if is_schema else named


def _read(file: Path) -> str:
    return read_text(file, "schema", MAX_CODE_BYTES, TaskError)


def _located(content: Any, lines: Iterator[CodeLine]) -> Any:
    """`lines` has one line for each key, in the order of the text."""
    if isinstance(content, list):
        return [_located(item, lines) for item in content]
    if not isinstance(content, tuple):
        return content
    found = Located()
    found.lines = {}
    for key, value in content:
        found.lines[key] = next(lines)
        found[key] = _located(value, lines)
    return found
