"""An application's tables and database driver, found in all its files, also those that the task never runs."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from prismadv.evidence.code.sql.catalog import Catalog
from prismadv.evidence.code.syntax.source import Source
from prismadv.evidence.code.values.drivers import ANY_DRIVER, DRIVERS, Driver, imported_drivers, named_driver

_CONNECTS = re.compile(r"(?i)\b\w*(connect|connection|pool|cluster)\(")
_ADAPTS = re.compile(r"\b(register_(adapter|dumper|hstore)|set_(builtin_)?type_codec)\(")
_PEEWEE = {"SqliteDatabase": "sqlite3", "PostgresqlDatabase": "psycopg2", "MySQLDatabase": "pymysql"}


@dataclass
class Application:
    _sources: Mapping[str, Source]
    _sql_files: Mapping[str, str]

    @cached_property
    def catalog(self) -> Catalog:
        catalog = Catalog()
        for file in sorted(self._sql_files, key=_by_numbers):
            catalog.read(self._sql_files[file])
        for text in self._texts("(?i)(create|alter)\\s"):
            catalog.read(text)
        return catalog

    def driver(self, file: str, marks: str = "") -> Driver:
        """The one that runs a statement in this file, whose placeholders start with `marks`."""
        own = [source for source in self._sources.values() if source.file == file.partition(":cell ")[0]]
        found: list[Driver] = []
        for drivers in (_imported(own), *self._drivers):
            found = found or [driver for driver in drivers if not marks or ":" in marks or marks[0] in driver.marks]
        driver = found[0] if found else ANY_DRIVER
        if len({(other.dialect, other.is_typed) for other in found}) > 1:
            driver = Driver("", frozenset.intersection(*(other.unbindable for other in found)))
        return replace(driver, unbindable=frozenset(), adapts=True) if self._adapts else driver

    def orm_driver(self) -> Driver | None:
        """The one that the code names, in a URL or by peewee's class. SQLite beside a server is there for tests."""
        _, named, imported = self._drivers
        words = {getattr(n, "id", getattr(n, "attr", "")) for source in self._sources.values() for n in source.nodes}
        found = [*named, *(DRIVERS[package] for word, package in _PEEWEE.items() if word in words)] or imported[:1]
        servers = [driver for driver in found if driver.dialect != "sqlite"]
        if len({driver.dialect for driver in servers}) > 1:
            return None
        return min(servers or found, key=lambda driver: driver.is_typed, default=None)

    @cached_property
    def _drivers(self) -> list[list[Driver]]:
        """From the surest sign to the weakest."""
        connecting = [source for source in self._sources.values() if any(map(_CONNECTS.search, source.lines))]
        named = list(filter(None, map(named_driver, self._texts(r"://|\.backends\."))))
        return [_imported(connecting), named, _imported(list(self._sources.values()))]

    @cached_property
    def _adapts(self) -> bool:
        return any(_ADAPTS.search(line) for source in self._sources.values() for line in source.lines)

    def _texts(self, sign: str) -> list[str]:
        """The constants in the files that show the sign, their docstrings aside."""
        sources = [source for source in self._sources.values() if re.search(sign, "\n".join(source.lines))]
        nodes = [node for source in sources for node in source.nodes]
        docs = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        constants = (node for node in nodes if isinstance(node, ast.Constant) and id(node) not in docs)
        return [n.value for n in sorted(constants, key=lambda node: node.lineno) if isinstance(n.value, str)]


def _imported(sources: list[Source]) -> list[Driver]:
    return imported_drivers({package for source in sources for package in source.imports})


def _by_numbers(file: str) -> list[str]:
    """Migration 10 comes after migration 9."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", file)]
