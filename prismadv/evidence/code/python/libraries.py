"""The interpreter, extended by the libraries that have a language of their own: SQL, Polars and Spark."""

import ast
import builtins
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, reduce

from prismadv.evidence.code.dataflow import Loss
from prismadv.evidence.code.operations import mappings, models, polars, spark_records, spark_schemas
from prismadv.evidence.code.operations import text as texts
from prismadv.evidence.code.operations.expressions import without_nulls
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.python.entries import TaskInterpreter
from prismadv.evidence.code.several_tables import Words
from prismadv.evidence.code.sql import cursors, spark
from prismadv.evidence.code.sql.application import Application
from prismadv.evidence.code.sql.calls import SQL_CALLS, fill_template, pasted
from prismadv.evidence.code.sql.database import Database
from prismadv.evidence.code.sql.engines import ENGINES, PARAMETER, Engine
from prismadv.evidence.code.sql.orms.declarations import LIBRARIES, driver_of
from prismadv.evidence.code.sql.parsing import STATEMENT
from prismadv.evidence.code.sql.pasting import query_text
from prismadv.evidence.code.symbolic.algebra import concatenate
from prismadv.evidence.code.symbolic.terms import Term
from prismadv.evidence.code.syntax.notebook_cells import RUN
from prismadv.evidence.code.syntax.source import Source
from prismadv.evidence.code.values import (
    Cell,
    Entries,
    External,
    Frame,
    Function,
    Groups,
    Instance,
    Items,
    Method,
    Scope,
    Value,
    as_cell,
    constant,
    holds_fields,
    plain,
)
from prismadv.evidence.code.values.state import State
from prismadv.evidence.task import Task

_LANGUAGES = {language.library: language for language in (polars.POLARS, spark.SPARK)}
_FILE_READER = re.compile(r"(?!duckdb\.).+\.(read_(csv|parquet|json)|from_(df|arrow))")  # Not DuckDB's, that is.
_SHADOWED_BY_SPARK = {"abs", "filter", "hash", "max", "min", "pow", "round", "slice", "sum"}
_TABLE_NAME = re.compile(r"f'(?:\w|\{[\w.]+\})+(?:\.(?:\w|\{[\w.]+\})+){1,2}'")
_UDF_DECORATOR = re.compile(r"(?:\w+\.)*((?:pandas_)?udf)\b")


class LibraryInterpreter(TaskInterpreter):
    def __init__(self, state: State, task: Task, sources: Mapping[str, Source]) -> None:
        super().__init__(state, task, sources)
        self._queries = {module.file: module.code for module in task.modules if module.file.endswith(".sql")}
        self._database = Database(state, self._table_variable, application=Application(sources, self._queries))
        self._packages = {name for source in sources.values() for name in source.imports}
        self._packages |= {"pyspark" for n in ast.walk(self._main.tree) if getattr(n, "id", "") == "spark"}
        self._running = {self._main.file}
        if not self._packages.isdisjoint({*LIBRARIES, "flask_sqlalchemy"}):
            state.orm_driver = driver_of((source.tree for source in sources.values()), self._packages)
        self._depth = 0
        self._words: dict[Term, Words] = {}
        state.texts_in = self._texts_in
        # An expression such as `col("x") + 1` that is built away from any table is evaluated again where it is used.
        self._unbound_uses = 0
        self._unbound: dict[int, tuple[Value, ast.expr, Scope]] = {}

    def run_task(self) -> None:
        super().run_task()
        self._database.settle()
        spark_records.settle(self.state)
        models.apply_stored(Call(self.state, self.call, "", None))

    def free_name(self, name: str) -> Value:
        """It may have come with a star from Spark."""
        starred, called = _starred_and_called(self._sources.get(self.scope.file, self._main).tree)
        module = "pyspark.sql.types" if name.endswith(("Type", "StructField")) else spark.SPARK.module
        is_own = name in _SHADOWED_BY_SPARK if hasattr(builtins, name) else name[0].islower() or "types" in module
        if module in starred and name in called and is_own:
            return External(f"{module}.{name}")
        return super().free_name(name)

    def execute(self, node: ast.stmt) -> None:
        if not self._depth:
            self.state.current_frame = None
        words, self.state.words = self.state.words, Words()
        try:
            match node:
                case ast.Expr(ast.Call(ast.Name(name), [ast.Constant(str(path))])) if name == RUN:
                    self.at(node.lineno)
                    self._run_notebook(path)
                case _:
                    super().execute(node)
        finally:
            self.state.words = words

    def _run_notebook(self, path: str) -> None:
        """`%run` shares its names with the caller."""
        file = posixpath.normpath(posixpath.join(posixpath.dirname(self.scope.file), f"{path.removesuffix('.py')}.py"))
        flow, line = self.state.flow, self.state.line
        if file not in self._sources:
            flow.notes.append(f"{line.file}:{line.line} runs {path}, which was not followed.")
            flow.losses.append(Loss(frozenset({""}), "it runs code that was not followed", line))
        elif file not in self._running:
            self._running.add(file)
            self._packages |= {"pyspark" for n in self._sources[file].nodes if getattr(n, "id", "") == "spark"}
            shared = Scope(file, self.scope.names)
            self._run_module(shared, self._sources[file].tree.body)
            self.scope.names |= shared.names
            self._running.remove(file)

    def evaluate(self, node: ast.expr | None) -> Value:
        if node is None:
            return super().evaluate(node)
        frame, uses = self.state.current_frame, self._unbound_uses
        self._depth += 1
        words, self.state.words = self.state.words, Words()
        try:
            value = self._query_text(node) or super().evaluate(node)
            if self.state.tables is not None or "pandas" in self._packages:
                words |= self._words_of(value, node)
        finally:
            self._depth -= 1
            self.state.current_frame, self.state.words = frame, words
        if isinstance(value, Cell) and value.library == "spark" and value.vector:
            term = spark_records.nullable(value.term)
            value = value if term is value.term else replace(value, term=term)
        if isinstance(node, ast.Name | ast.Subscript) and self._unbound:
            value = self._bound(value)
        elif isinstance(value, Cell) and self._unbound_uses > uses:
            self._unbound[id(value)] = (value, node, replace(self.scope, names=dict(self.scope.names)))
        inverted = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert) and id(value) not in self._unbound
        return without_nulls(value) if inverted and isinstance(value, Cell) and value.library in _LANGUAGES else value

    def _texts_in(self, path: Value) -> frozenset[str]:
        if isinstance(text := plain(path), str):
            return frozenset([text])
        return self._words.get(path.term, Words()).texts if isinstance(path, Cell) else frozenset()

    def _words_of(self, value: Value, node: ast.expr) -> Words:
        """A path that is put together from unknown parts still tells which table is read."""
        name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(value, "name", None) or ""
        named = Words(names=frozenset([name]))
        if isinstance(value, Cell) and isinstance(value.term.value, str) and value.term.is_literal:
            return named | Words(frozenset([value.term.value]))
        if isinstance(value, Cell) and not value.term.columns and not value.term.is_literal:
            return named | self._words.setdefault(value.term, self.state.words)
        if isinstance(value, Method) and isinstance(value.receiver, Cell):
            return named | self._words.get(value.receiver.term, Words())
        return named | self.state.words if isinstance(value, Method | External | Items) else Words()

    def call(self, callee: Value, args: list[Value], kwargs: dict[str, Value] | None = None) -> Value:
        call = Call(self.state, self.call, getattr(callee, "name", None) or "", None, args, kwargs or {})
        result = None
        match callee:
            case External() | Method():
                result = self._call_sql(callee, call) or self._call_language(callee, call)
            case Instance(type_name="udf" | "pandas_udf", definition=None):
                result = spark.call_udf(call.on(callee.attributes["function"]), callee.type_name != "udf")
            case Function() if kinds := [found[1] for d in callee.decorators if (found := _UDF_DECORATOR.match(d))]:
                result = spark.call_udf(call.on(replace(callee, decorators=frozenset())), kinds != ["udf"])
        result = result or super().call(callee, args, kwargs)
        if isinstance(result, Frame) and result.library == "spark" and holds_fields(result):
            return spark.tidied(result)
        return result

    def _call_sql(self, callee: External | Method, call: Call[None]) -> Value | None:
        name, receiver = call.name.rpartition(".")[2], getattr(callee, "receiver", None)
        if isinstance(receiver, Cell) and receiver.term.kind == "text" and STATEMENT.match(query_text(receiver.term)):
            if name in ("format", "format_map") and receiver.term.is_literal:
                named = call.arg(0) if name == "format_map" else call.kwargs.get(mappings.SPREAD)
                named = named or Entries(dict(call.kwargs.items()))
                return fill_template(self.state, receiver.term.value, "format", call.args, named)
            if name in ("bindparams", "bind"):
                return cursors.with_parameters(call, receiver)
            if name == "read" or (name == "strip" and not receiver.term.is_literal):
                return receiver
            call = call.on(None, args=[receiver, *call.args]) if name in cursors.EXECUTIONS else call  # It is prepared.
        if name in cursors.EXECUTIONS and (result := cursors.execute(call.on(None, name), self._database)):
            return result
        if name not in SQL_CALLS or _FILE_READER.fullmatch(call.name):
            return None
        frame = receiver if isinstance(receiver, Frame) else None
        return SQL_CALLS[name](call.on(frame, name), self._database, self._engine(callee))

    def _call_language(self, callee: External | Method, call: Call[None]) -> Value | None:
        receiver, name = getattr(callee, "receiver", None), call.name.rpartition(".")[2]
        if isinstance(receiver, Cell | Frame) and (own := _LANGUAGES.get(receiver.library)):
            if isinstance(receiver, Frame):
                return own.frame_methods[name](call.on(receiver)) if name in own.frame_methods else None
            if name in own.column_methods and (receiver.vector or not receiver.term.per_row):
                return own.column_methods[name](call.on(receiver))
        if isinstance(receiver, Groups) and receiver.frame.library == "spark" and name in spark.SUMMARIES and call.args:
            return spark.summarise_groups(call.on(receiver))
        if isinstance(receiver, Instance) and (receiver.type_name, name) == ("When", "then"):
            return polars.then(call.on(receiver))
        for language in _LANGUAGES.values():
            inner = call.name.removeprefix(f"{language.module}.")
            operation = language.functions.get(inner, spark.call_function if language is spark.SPARK else None)
            if inner != call.name and operation is not None:
                self._unbound_uses += self.state.current_frame is None
                return operation(call.on(None, inner))
        if call.name.startswith("pyspark.sql.types."):
            return spark_schemas.construct(call.on(None, name))
        if not isinstance(receiver, Frame) and plain(receiver) is None and "kafka" in _source_formats(name, call):
            return spark.messages()
        if "pyspark" not in self._packages or isinstance(receiver, Frame):
            return None
        if name in spark.READERS and (receiver is not None or call.name.startswith("spark.")):
            table = query_text(call.cell(0).term)
            is_named = name == "table" and PARAMETER not in table.rpartition(".")[2]
            known = self._database.find(table) if is_named else None
            return known.copy(library="spark") if known else self.state.batch("spark", origin=self.state.line)
        if name == "createDataFrame":
            given = call.arg(0, "data")
            return (
                given.copy(library="spark", shape="table") if isinstance(given, Frame) else Frame({}, library="spark")
            )
        return None

    def _query_text(self, node: ast.expr) -> Value | None:
        """A query that is read from a file, or put together by an f-string or `%`; or a table's name."""
        match node:
            case ast.JoinedStr(values=[ast.Constant(value=str(start)), *_]) if STATEMENT.match(start):
                return Cell(reduce(concatenate, (pasted(self._piece(piece)) for piece in node.values)))
            case ast.JoinedStr() if "pyspark" in self._packages and _TABLE_NAME.fullmatch(ast.unparse(node)):
                # A table keeps its name when its database is a setting.
                parts = [as_cell(self._piece(piece)).term for piece in node.values]
                if not any(part.columns or part.places for part in parts):
                    return Cell(reduce(concatenate, parts))
            case ast.BinOp(op=ast.Mod(), left=ast.Constant() | ast.Name() | ast.Attribute(value=ast.Name())):
                if STATEMENT.match(text := str(plain(self.evaluate(node.left)))):
                    given = self.evaluate(node.right)
                    texts.fill_percents(self.state, text, given)
                    return fill_template(
                        self.state, text, "%", given.fixed if isinstance(given, Items) else [given], given
                    )
            case ast.Call(func=ast.Name(id="open") | ast.Attribute(attr="read_text")) if self._queries:
                names = (
                    str(part.value).removeprefix("./") for part in ast.walk(node) if isinstance(part, ast.Constant)
                )
                files = (file for name in names for file in self._queries if f"/{file}".endswith(f"/{name}"))
                return next((constant(self._queries[file]) for file in files), None)
        return None

    def _piece(self, node: ast.expr) -> Value:
        if not isinstance(node, ast.FormattedValue):
            return self.evaluate(node)
        value = self.evaluate(node.value)
        if node.conversion == ord("r"):
            return constant(repr(plain(value))) if plain(value) else as_cell(Items([value]))  # It brings its quotes.
        texts.require_format(self.state, as_cell(value), str(plain(self.evaluate(node.format_spec)) or ""))
        return value

    def _bound(self, value: Value, depth: int = 2) -> Value:
        if isinstance(value, Items) and depth:
            items = [self._bound(item, depth - 1) for item in value.fixed]
            return value if all(a is b for a, b in zip(items, value.fixed, strict=True)) else Items(items)
        if id(value) not in self._unbound:
            return value
        if self.state.current_frame is None:
            self._unbound_uses += 1
            return value
        caller = self.scope, self.state.line
        _, node, self.scope = self._unbound[id(value)]
        try:
            self.at(node.lineno)
            return self.evaluate(node)
        finally:
            self.scope, self.state.line = caller

    def _engine(self, callee: External | Method) -> Engine:
        library = getattr(getattr(callee, "receiver", None), "library", "")
        named = {callee.name.partition(".")[0], library}
        named |= {"pyspark"} if "spark" in named else set()
        for packages in (named, self._packages):
            for engine in ENGINES.values():
                if not packages.isdisjoint(engine.packages):
                    return engine
        return ENGINES["duckdb"]

    def _table_variable(self, name: str) -> Frame | None:
        """DuckDB and Polars let a query name a Python variable."""
        value = self.scope.find(name)
        return value if isinstance(value, Frame) else None


def _source_formats(method: str, call: Call[None]) -> list[object]:
    """A format that comes from a setting is told by the options that only Kafka has."""
    if method in ("format", "load"):
        return [call.option(0 if method == "format" else 1, "source", "format")]
    names = [call.option(0)] if method == "option" else list(call.kwargs) if method == "options" else []
    return ["kafka" for name in names if name in ("kafka.bootstrap.servers", "subscribe", "subscribePattern")]


@lru_cache(maxsize=256)
def _starred_and_called(tree: ast.Module) -> tuple[set[str | None], set[str]]:
    nodes = list(ast.walk(tree))
    starred = {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"}
    return starred, {node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
