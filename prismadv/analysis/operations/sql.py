"""The calls through which Python code runs SQL."""

import re
from collections.abc import Callable

from prismadv.analysis.operations import containers
from prismadv.analysis.operations.registry import Call
from prismadv.analysis.python.values import Cell, Entries, Frame, Items, Value, as_cell, plain, unknown
from prismadv.analysis.sql.database import PARAMETER, Database
from prismadv.analysis.sql.engines import ENGINES, Engine
from prismadv.analysis.symbolic.terms import TRUE, Term

STATEMENT = re.compile(
    r"(?is)\s*(--[^\n]*\n\s*|/\*.*?\*/\s*|\(\s*)*+(select|with|from|create|insert|update|delete|copy)\s"
)
# The call's receiver is the table, if it is a method of one. None leaves the call to the other tables.
SqlCall = Callable[[Call[Frame | None], Database, Engine], Value | None]
SQL_CALLS: dict[str, SqlCall] = {}  # By the last part of the name, whatever it is called on.


def _named(names: str) -> Callable[[SqlCall], SqlCall]:
    def register(operation: SqlCall) -> SqlCall:
        SQL_CALLS.update(dict.fromkeys(names.split(), operation))
        return operation

    return register


@_named("sql query execute executemany executescript exec_driver_sql read_sql read_sql_query read_database sqldf")
def _run(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    text = call.option(0, "query", "sql", "sqlQuery")
    if not isinstance(text, str) or not STATEMENT.match(text):
        return None
    tables = {name: value for name, value in call.kwargs.items() if isinstance(value, Frame)}
    database.tables |= tables | ({"self": call.receiver} if call.receiver else {})
    text = re.sub(r"\{(\w+)\}", lambda found: found[1] if found[1] in tables else found[0], text)
    given = call.arg(None if call.name.startswith("read") else 1, "params", "parameters", "args") or Items()
    result = Frame({})
    for values, rows in containers.elements(given) if call.name == "executemany" else [(given, None)]:
        with call.state.assuming(rows or TRUE, per_row=rows is not None):
            result = database.run(text, engine, _parameters(values))
    if call.name in ("read_sql", "read_sql_query", "sqldf"):
        return result.copy(library="pandas")
    if engine is ENGINES["polars"] or call.name == "read_database":
        return result.copy(library="polars")
    return (
        result.copy(library="spark") if engine is ENGINES["spark"] else result.copy(library="python", shape="records")
    )


def _parameters(given: Value) -> dict[str, Term]:
    values: dict[object, Value] = {}
    if isinstance(given, Frame):
        cells = {name: given.cell(name) for name in given.columns}
        values = {**dict(enumerate(cells.values(), 1)), **cells}  # type: ignore[dict-item]
    elif isinstance(given, Entries):
        values = {name: value for name, value in given.fixed.items()}
    elif isinstance(given, Items):
        values = dict(enumerate(given.fixed, 1))
    return {f"{PARAMETER}{name}": as_cell(value).term for name, value in values.items()}


@_named("text dedent cleandoc SQL")
def _wrap_text(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    return call.args[0] if STATEMENT.match(str(call.option(0))) else None


@_named("fetchall fetchmany fetchone fetchdf fetch_df df pl arrow fetch_arrow_table fetchnumpy scalar scalar_one")
def _fetch(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    frame = call.receiver or database.latest
    if frame is None:
        return None
    if call.name.startswith("scalar"):
        return Cell(next(iter(frame.columns.values())), frame.rows) if frame.columns else unknown()
    if call.name in ("fetchall", "fetchmany", "fetchone"):
        return frame.copy(library="python", shape="row" if call.name == "fetchone" else "records")
    return frame.copy(library="polars" if call.name == "pl" else "pandas", shape="table")


@_named("register SQLContext")
def _register(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    first = call.arg(0, "frames")
    given = {str(plain(first)): call.arg(1), **call.kwargs, **(first.fixed if isinstance(first, Entries) else {})}
    database.tables |= {str(name).lower(): frame for name, frame in given.items() if isinstance(frame, Frame)}
    return unknown() if any(isinstance(frame, Frame) for frame in given.values()) else None


@_named(
    "to_sql write_database createOrReplaceTempView createTempView createOrReplaceGlobalTempView create_view to_view"
)
def _store(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    frame, name = call.receiver, call.option(0, "name", "table_name")
    if frame is None or not isinstance(name, str):
        return None
    if call.option(None, "if_exists", "if_table_exists") != "append":
        database.schemas.pop(name.lower(), None)
    if call.name in ("to_sql", "write_database"):
        call.state.use("output", frame)
    database.store(name, frame, engine)
    return unknown()
