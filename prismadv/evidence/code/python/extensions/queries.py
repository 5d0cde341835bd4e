"""The SQL in a Python task: how its text is put together, and the calls that run it."""

import ast
import re
from functools import reduce
from itertools import product

from prismadv.evidence.code.operations.arguments import one_or_many
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.operations.scalars import text as texts
from prismadv.evidence.code.operations.structures import mappings
from prismadv.evidence.code.python.walk import Evaluate, Follow, Walk
from prismadv.evidence.code.sql import cursors
from prismadv.evidence.code.sql.application import Application
from prismadv.evidence.code.sql.calls import SQL_CALLS
from prismadv.evidence.code.sql.database import Database
from prismadv.evidence.code.sql.engines import ENGINES, Engine
from prismadv.evidence.code.sql.orms.declarations import LIBRARIES
from prismadv.evidence.code.sql.parsing import STATEMENT
from prismadv.evidence.code.sql.pasting import fill_template, pasted, query_text
from prismadv.evidence.code.symbolic.algebra import concatenate
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Items, Method, Value
from prismadv.evidence.code.values.derive import as_cell, constant, plain

_FILE_READER = re.compile(r"(?!duckdb\.).+\.(read_(csv|parquet|json)|from_(df|arrow))")  # Not DuckDB's, that is.
_TABLE_NAME = re.compile(r"f'(?:\w|\{[\w.]+\})+(?:\.(?:\w|\{[\w.]+\})+){1,2}'")


class Queries:
    def __init__(self, walk: Walk) -> None:
        self._walk, self._state = walk, walk.state
        self._files = {file: code for file, code in walk.task.sources.items() if file.endswith(".sql")}
        self.database = Database(walk.state, self._table_variable, application=Application(walk.sources, self._files))
        if not walk.packages.isdisjoint({*LIBRARIES, "flask_sqlalchemy"}):
            walk.state.orm_driver = self.database.application.orm_driver()

    def follow(self, proceed: Follow, callee: Value, call: Call[None]) -> Value:
        return (isinstance(callee, External | Method) and self._call_sql(callee, call)) or proceed(callee, call)

    def _call_sql(self, callee: External | Method, call: Call[None]) -> Value | None:
        name, receiver = call.short_name, getattr(callee, "receiver", None)
        if isinstance(receiver, Cell) and receiver.term.kind == "text" and STATEMENT.match(query_text(receiver.term)):
            if name in ("format", "format_map") and receiver.term.is_literal:
                named = call.arg(0) if name == "format_map" else call.kwargs.get(mappings.SPREAD)
                named = named or Entries(dict(call.kwargs.items()))
                return fill_template(self._state, receiver.term.value, "format", call.args, named)
            if name in ("bindparams", "bind"):
                return cursors.with_parameters(call, receiver)
            if name == "read" or (name == "strip" and not receiver.term.is_literal):
                return receiver
            call = call.on(None, args=[receiver, *call.args]) if name in cursors.EXECUTIONS else call  # It is prepared.
        if name in cursors.EXECUTIONS and (result := cursors.execute(call.on(None, name), self.database)):
            return result
        if name not in SQL_CALLS or _FILE_READER.fullmatch(call.name):
            return None
        frame = receiver if isinstance(receiver, Frame) else None
        return SQL_CALLS[name](call.on(frame, name), self.database, self._engine(callee))

    def evaluate(self, proceed: Evaluate, node: ast.expr) -> Value:
        """A query that is read from a file, or put together by an f-string or `%`; or a table's name."""
        match node:
            case ast.JoinedStr(values=[ast.Constant(value=str(start)), *_]) if STATEMENT.match(start):
                return Cell(reduce(concatenate, (pasted(self._piece(piece)) for piece in node.values)))
            case ast.JoinedStr() if "pyspark" in self._walk.packages and _TABLE_NAME.fullmatch(ast.unparse(node)):
                # A table keeps its name when its database is a setting.
                parts = [as_cell(self._piece(piece)).term for piece in node.values]
                if not any(part.columns or part.places for part in parts):
                    return Cell(reduce(concatenate, parts))
            case ast.BinOp(op=ast.Mod(), left=ast.Constant() | ast.Name() | ast.Attribute(value=ast.Name())):
                if STATEMENT.match(text := str(plain(self._walk.evaluate(node.left)))):
                    given = self._walk.evaluate(node.right)
                    texts.fill_percents(self._state, text, given)
                    return fill_template(self._state, text, "%", one_or_many(given), given)
            case ast.Call(func=ast.Name(id="open") | ast.Attribute(attr="read_text")) if self._files:
                names = (str(n.value).removeprefix("./") for n in ast.walk(node) if isinstance(n, ast.Constant))
                files = (file for name in names for file in self._files if f"/{file}".endswith(f"/{name}"))
                if file := next(files, None):
                    return constant(self._files[file])
        return proceed(node)

    def _piece(self, node: ast.expr) -> Value:
        value = self._walk.evaluate(node)
        if isinstance(node, ast.FormattedValue) and node.conversion == ord("r"):
            return constant(repr(plain(value))) if plain(value) else as_cell(Items([value]))  # It brings its quotes.
        return value

    def _engine(self, callee: External | Method) -> Engine:
        library = getattr(getattr(callee, "receiver", None), "library", "")
        named = {callee.name.partition(".")[0], library}
        named |= {"pyspark"} if "spark" in named else set()
        tried = product((named, self._walk.packages), ENGINES.values())
        return next((engine for used, engine in tried if not used.isdisjoint(engine.packages)), ENGINES["duckdb"])

    def _table_variable(self, name: str) -> Frame | None:
        """DuckDB and Polars let a query name a Python variable."""
        value = self._walk.scope.find(name)
        return value if isinstance(value, Frame) else None
