"""Polars and Spark, whose expressions name the columns of whichever table they are used on."""

import ast
import re
from dataclasses import replace

from prismadv.evidence.code.operations.dataframes import polars, spark_records, spark_schemas
from prismadv.evidence.code.operations.dataframes.expressions import without_nulls
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.python.walk import Evaluate, Execute, Follow, Walk
from prismadv.evidence.code.sql import spark
from prismadv.evidence.code.sql.database import Database
from prismadv.evidence.code.sql.engines import PARAMETER
from prismadv.evidence.code.sql.pasting import query_text
from prismadv.evidence.code.values import Cell, External, Frame, Function, Groups, Instance, Items, Method, Scope, Value
from prismadv.evidence.code.values.derive import holds_fields, plain

_LANGUAGES = {language.library: language for language in (polars.POLARS, spark.SPARK)}
_UDF_DECORATOR = re.compile(r"(?:\w+\.)*((?:pandas_)?udf)\b")


class DataFrames:
    def __init__(self, walk: Walk, database: Database) -> None:
        self._walk, self._state, self._database = walk, walk.state, database
        self._depth = 0  # How many expressions enclose the current one.
        # An expression such as `col("x") + 1` that is built away from any table is evaluated again where it is used.
        self._unbound_uses = 0
        self._unbound: dict[int, tuple[Value, ast.expr, Scope]] = {}

    def execute(self, proceed: Execute, node: ast.stmt) -> None:
        if not self._depth:
            self._state.current_frame = None
        proceed(node)

    def evaluate(self, proceed: Evaluate, node: ast.expr) -> Value:
        frame, uses = self._state.current_frame, self._unbound_uses
        self._depth += 1
        try:
            value = proceed(node)
        finally:
            self._depth -= 1
            self._state.current_frame = frame
        if isinstance(value, Cell) and value.library == "spark" and value.vector:
            term = spark_records.nullable(value.term)
            value = value if term is value.term else replace(value, term=term)
        if isinstance(node, ast.Name | ast.Subscript) and self._unbound:
            value = self._bound(value)
        elif isinstance(value, Cell) and self._unbound_uses > uses:
            self._unbound[id(value)] = (value, node, replace(self._walk.scope, names=dict(self._walk.scope.names)))
        inverted = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert) and id(value) not in self._unbound
        return without_nulls(value) if inverted and isinstance(value, Cell) and value.library in _LANGUAGES else value

    def follow(self, proceed: Follow, callee: Value, call: Call[None]) -> Value:
        match callee:
            case External() | Method() if result := self._call_language(callee, call):
                return result
            case Instance(type_name="udf" | "pandas_udf", definition=None):
                return spark.call_udf(call.on(callee.attributes["f"]), callee.type_name != "udf")
            case Function() if kinds := [found[1] for d in callee.decorators if (found := _UDF_DECORATOR.match(d))]:
                return spark.call_udf(call.on(replace(callee, decorators=frozenset())), kinds != ["udf"])
        return proceed(callee, call)

    def _call_language(self, callee: External | Method, call: Call[None]) -> Value | None:
        receiver, name = getattr(callee, "receiver", None), call.short_name
        if isinstance(receiver, Cell | Frame) and (own := _LANGUAGES.get(receiver.library)):
            if isinstance(receiver, Frame):
                return own.frame_methods[name](call.on(receiver)) if name in own.frame_methods else None
            if name in own.column_methods and (receiver.vector or not receiver.term.per_row):
                return own.column_methods[name](call.on(receiver))
        if isinstance(receiver, Groups) and receiver.frame.library == "spark" and name in spark.SUMMARIES and call.args:
            return spark.summarise_groups(call.on(receiver))
        for language in _LANGUAGES.values():
            inner = call.name.removeprefix(f"{language.module}.")
            operation = language.functions.get(inner, spark.call_function if language is spark.SPARK else None)
            if inner != call.name and operation is not None:
                self._unbound_uses += self._state.current_frame is None
                return operation(call.on(None, inner))
        if call.name.startswith("pyspark.sql.types."):
            return spark_schemas.construct(call.on(None, name))
        if not isinstance(receiver, Frame) and plain(receiver) is None and "kafka" in _source_formats(name, call):
            return spark.messages()
        if "pyspark" not in self._walk.packages or isinstance(receiver, Frame):
            return None
        if name in spark.READERS and (receiver is not None or call.name.startswith("spark.")):
            table = query_text(call.cell(0).term)
            is_named = name == "table" and PARAMETER not in table.rpartition(".")[2]
            known = self._database.find(table) if is_named else None
            return known.copy(library="spark") if known else self._state.batch("spark", origin=self._state.line)
        if name == "createDataFrame":
            frame = given if isinstance(given := call.arg(0, "data"), Frame) else Frame({})
            return frame.copy(library="spark", shape="table")
        return None

    def _bound(self, value: Value, depth: int = 2) -> Value:
        if isinstance(value, Items) and depth:
            items = [self._bound(item, depth - 1) for item in value.fixed]
            return value if all(a is b for a, b in zip(items, value.fixed, strict=True)) else Items(items)
        if id(value) not in self._unbound:
            return value
        if self._state.current_frame is None:
            self._unbound_uses += 1
            return value
        _, node, scope = self._unbound[id(value)]
        with self._walk.visiting(scope):
            self._walk.at(node.lineno)
            return self._walk.evaluate(node)


def tidy_spark(proceed: Follow, callee: Value, call: Call[None]) -> Value:
    result = proceed(callee, call)
    if isinstance(result, Frame) and result.library == "spark" and holds_fields(result):
        return spark.tidied(result)
    return result


def _source_formats(method: str, call: Call[None]) -> list[object]:
    """A format that comes from a setting is told by the options that only Kafka has."""
    if method in ("format", "load"):
        return [call.option(0 if method == "format" else 1, "source", "format")]
    names = [call.option(0)] if method == "option" else list(call.kwargs) if method == "options" else []
    return ["kafka" for name in names if name in ("kafka.bootstrap.servers", "subscribe", "subscribePattern")]
