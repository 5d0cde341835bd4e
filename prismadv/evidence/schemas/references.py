"""Where a JSON Schema's `$ref` leads."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from prismadv.errors import TaskError
from prismadv.evidence.schemas.files import Located, SchemaFiles
from prismadv.suites.suite import CodeLine

_DATA_KEYWORDS = ("enum", "const", "default", "examples")
_BY_NAME = ("properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas")


class References:
    def __init__(self, files: SchemaFiles) -> None:
        self._files = files
        self._documents: dict[str, Any] = {}
        self._named: dict[str, Any] = {}  # By address, with or without an anchor.
        self._bases: dict[int, str] = {}
        self.root = self._document(files.main)

    def follow(self, schema: Located) -> Any:
        """None for an address that no file beside the schema stands for."""
        reference, line = schema["$ref"], schema.lines["$ref"]
        path, fragment = urldefrag(reference)
        base = self._bases.get(id(schema), line.file)
        address = urljoin(base, path) if path else base
        if address not in self._named:
            file = self._files.locate(unquote(urlsplit(path).path).lstrip("/"), line.file)
            if file is None and urlsplit(path).scheme:
                return None
            if file is None:
                raise _unresolved(reference, line, "no file beside the schema: give their folder with --root")
            self._document(file)
            address = self._bases.get(id(self._documents[file]), file)
        try:
            if fragment and not fragment.startswith("/"):
                return self._named[f"{address}#{fragment}"]
            target = self._named[address]
            for step in unquote(fragment).split("/")[1:]:
                target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, ValueError, TypeError):
            target = None
        if target is None:
            raise _unresolved(reference, line, "nothing")
        return target

    def _document(self, file: str) -> Any:
        if file not in self._documents:
            self._documents[file] = self._named[file] = self._files.json(file)
            self._index(self._documents[file], file)
        return self._documents[file]

    def _index(self, schema: Any, base: str) -> None:
        if isinstance(schema, Located):
            if isinstance(name := schema.get("$id", schema.get("id")), str):
                with suppress(ValueError):
                    path, anchor = urldefrag(name)
                    base = urljoin(base, path) if path else base
                    self._named.setdefault(f"{base}#{anchor}" if anchor else base, schema)
            if isinstance(name := schema.get("$anchor"), str):
                self._named[f"{base}#{name}"] = schema
            self._bases[id(schema)] = base
        for child in _children(schema):
            self._index(child, base)


def _children(schema: Any) -> Iterator[Any]:
    if isinstance(schema, list):
        yield from schema
    for key, value in schema.items() if isinstance(schema, Located) else ():
        if key in _BY_NAME and isinstance(value, dict):
            yield from value.values()
        elif key not in _DATA_KEYWORDS:
            yield value


def _unresolved(reference: str, line: CodeLine, end: str) -> TaskError:
    return TaskError(f"{line.file}:{line.line}: the $ref {reference[:200]!r} leads to {end}")
