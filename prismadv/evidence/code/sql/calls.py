"""The calls through which Python code runs SQL."""

import re
from collections.abc import Callable

from prismadv.evidence.code.operations.arguments import spelt_entries
from prismadv.evidence.code.operations.registry import Call, Registry
from prismadv.evidence.code.operations.structures import containers
from prismadv.evidence.code.sql.cursors import spelt_out
from prismadv.evidence.code.sql.database import Database
from prismadv.evidence.code.sql.engines import ENGINES, PARAMETER, Engine
from prismadv.evidence.code.sql.parsing import STATEMENT
from prismadv.evidence.code.sql.pasting import query_text
from prismadv.evidence.code.symbolic.algebra import truth
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.terms import TRUE
from prismadv.evidence.code.values import Cell, Frame, Items, Value
from prismadv.evidence.code.values.derive import as_cell, plain, unknown

# The call's receiver is the table, if it is a method of one. None leaves the call to the other tables.
SqlCall = Callable[[Call[Frame | None], Database, Engine], Value | None]
SQL_CALLS = Registry[SqlCall]()  # By the last part of the name, whatever it is called on.


@SQL_CALLS.named(
    "sql query execute executemany executescript exec_driver_sql read_sql read_sql_query read_database sqldf"
)
def _run(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    text = query_text(call.cell(0, "query", "sql", "sqlQuery").term)
    if not STATEMENT.match(text):
        return None
    tables = {name: value for name, value in call.kwargs.items() if isinstance(value, Frame)}
    database.tables |= tables | ({"self": call.receiver} if call.receiver else {})
    text = re.sub(r"\{(\w+)\}", lambda found: found[1] if found[1] in tables else found[0], text)
    given = call.arg(None if call.name.startswith("read") else 1, "params", "parameters", "args") or Items()
    result = Frame({})
    for values, rows in containers.elements(given) if call.name == "executemany" else [(given, None)]:
        with call.state.assuming(rows or TRUE, per_row=rows is not None):
            parameters = {PARAMETER + name: as_cell(value).term for name, value in spelt_out(values).items()}
            result = database.run(text, engine, parameters)
    if call.name in ("read_sql", "read_sql_query", "sqldf"):
        return result.copy(library="pandas")
    if engine is ENGINES["polars"] or call.name == "read_database":
        return result.copy(library="polars")
    if engine is ENGINES["spark"]:
        return result.copy(library="spark")
    return result.copy(library="python", shape="records")


@SQL_CALLS.named("text dedent cleandoc SQL prepare SimpleStatement")
def _wrap_text(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    return call.args[0] if call.args and STATEMENT.match(query_text(call.cell(0).term)) else None


@SQL_CALLS.named("Json Jsonb")
def _wrap_json(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    """psycopg's wrappers take any JSON."""
    call.state.use("output", *call.args)
    return unknown()


@SQL_CALLS.named(
    "fetchall fetchmany fetchone fetchdf fetch_df df pl arrow fetch_arrow_table fetchnumpy scalar scalar_one"
)
def _fetch(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    frame = call.receiver or database.latest
    if frame is None:
        return None
    if call.name.startswith("scalar"):
        return Cell(next(iter(frame.columns.values())), frame.rows) if frame.columns else unknown()
    if call.name in ("fetchall", "fetchmany", "fetchone"):
        return frame.copy(library="python", shape="row" if call.name == "fetchone" else "records")
    return frame.copy(library="polars" if call.name == "pl" else "pandas", shape="table")


@SQL_CALLS.named("register SQLContext")
def _register(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    first = call.arg(0, "frames")
    given = {str(plain(first)): call.arg(1), **call.kwargs, **spelt_entries(first)}
    database.tables |= {name.lower(): frame for name, frame in given.items() if isinstance(frame, Frame)}
    return unknown() if any(isinstance(frame, Frame) for frame in given.values()) else None


@SQL_CALLS.named(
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


@SQL_CALLS.named("saveAsTable")
def _save(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    if call.receiver is None:
        return None
    call.state.use("output", call.receiver)
    if PARAMETER not in (name := database.place(query_text(call.cell(0, "name").term))):
        database.store(name, call.receiver, engine)
    return unknown()


@SQL_CALLS.named("read_csv read_parquet read_json from_df from_arrow")
def _relation(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    if engine is not ENGINES["duckdb"]:
        return None
    given = call.arg(0)
    frame = given if isinstance(given, Frame) else call.state.batch(origin=call.state.line)
    return frame.copy(library="python", shape="records")


@SQL_CALLS.named("filter where select project selectExpr aggregate")
def _with_expressions(call: Call[Frame | None], database: Database, engine: Engine) -> Value | None:
    """Methods of Spark's tables and DuckDB's relations that take SQL as text."""
    frame, parts = call.receiver, [as_cell(item).term for arg in call.args for item in getattr(arg, "fixed", [arg])]
    if frame is None or not parts or any(text.kind != "text" or text.columns for text in parts):
        return None
    if frame.library not in (("python",) if call.name == "select" else ("python", "spark")):
        return None
    if call.name == "aggregate":
        database.tables["self"] = frame
        grouping = f" GROUP BY {query_text(parts[1])}" if parts[1:] else ""
        result = database.run(f"SELECT {query_text(parts[0])} FROM self{grouping}", engine)
        return result.copy(library=frame.library, shape=frame.shape)
    columns = database.compute(", ".join(map(query_text, parts)), engine, frame)
    if call.name in ("filter", "where"):
        return frame.copy(rows=both(frame.rows, *map(truth, columns.values())))
    return frame.copy(columns=columns)
