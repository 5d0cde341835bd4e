"""The interpreter, extended by the libraries that have a language of their own."""

import ast
from collections.abc import Mapping

from prismadv.analysis.operations.registry import Call
from prismadv.analysis.operations.sql import SQL_CALLS
from prismadv.analysis.python.interpreter import Interpreter
from prismadv.analysis.python.state import State
from prismadv.analysis.python.values import External, Frame, Method, Value
from prismadv.analysis.source import Source
from prismadv.analysis.sql.database import Database
from prismadv.analysis.sql.engines import ENGINES, Engine


class LibraryInterpreter(Interpreter):
    def __init__(self, state: State, sources: Mapping[str, Source]) -> None:
        super().__init__(state, sources)
        self._database = Database(state, self._table_variable)
        self._packages = {name for source in sources.values() for name in source.imports}
        self._packages |= {"pyspark" for n in ast.walk(sources["__main__"].tree) if getattr(n, "id", "") == "spark"}

    def call(self, callee: Value, args: list[Value], kwargs: dict[str, Value] | None = None) -> Value:
        if isinstance(callee, External | Method):
            receiver = callee.receiver if isinstance(callee, Method) else None
            frame = receiver if isinstance(receiver, Frame) else None
            call = Call(self.state, self.call, callee.name.rpartition(".")[2], frame, args, kwargs or {})
            if call.name in SQL_CALLS and (result := SQL_CALLS[call.name](call, self._database, self._engine(callee))):
                return result
        return super().call(callee, args, kwargs)

    def _engine(self, callee: External | Method) -> Engine:
        named = {callee.name.partition(".")[0], getattr(getattr(callee, "receiver", None), "library", "")}
        for packages in (named, self._packages):
            for engine in ENGINES.values():
                if not packages.isdisjoint(engine.packages):
                    return engine
        return ENGINES["duckdb"]

    def _table_variable(self, name: str) -> Frame | None:
        """DuckDB and Polars let a query name a Python variable."""
        value = self.scope.find(name)
        return value if isinstance(value, Frame) else None
