"""Statements that a database driver runs with parameters from a record."""

import re
from typing import Any

from prismadv.evidence.code.operations.arguments import spelt_entries
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.operations.structures import containers, mappings
from prismadv.evidence.code.sql.columns import bind
from prismadv.evidence.code.sql.database import Database
from prismadv.evidence.code.sql.engines import PARAMETER, engine_for
from prismadv.evidence.code.sql.parameters import Execution
from prismadv.evidence.code.sql.parsing import STATEMENT, UnreadableError, parse, placeholders
from prismadv.evidence.code.sql.pasting import paste, query_text
from prismadv.evidence.code.symbolic.terms import Term
from prismadv.evidence.code.values import (
    Cell,
    Entries,
    Frame,
    Instance,
    Items,
    Value,
    as_cell,
    constant,
    holds_fields,
    is_tree,
    plain,
    unknown,
)
from prismadv.evidence.code.values.drivers import Driver
from prismadv.evidence.code.values.state import State

_MANY = {"executemany", "execute_many", "fetchmany", "execute_values", "execute_batch", "copy_records_to_table"}
_AFTER_CURSOR = {"execute_values", "execute_batch"}
_KEYWORDS = ("params", "parameters", "args", "vars", "values", "argslist", "vars_list", "seq_of_parameters", "records")
_SPELLINGS = re.compile(r"(?is)^\s*(?:replace|upsert)(?=\s+into\b)")
EXECUTIONS = _MANY | {
    "execute", "executescript", "execute_async", "exec_driver_sql", "execute_insert", "execute_fetchall", "sql",
    "query", "fetch", "fetchrow", "fetchval", "fetch_one", "fetch_all", "fetch_val", "mogrify",
}  # fmt: skip


def with_parameters(call: Call[Any], statement: Value) -> Value:
    """SQLAlchemy's `bindparams` and Cassandra's `bind`."""
    given = call.arg(0) or call.kwargs.get(mappings.SPREAD) or Entries(dict(call.kwargs.items()))
    return Instance({"text": statement, "parameters": given}, type_name="BoundStatement")


def spelt_out(given: Value) -> dict[str, Value]:
    """The parameters that a row, a dict or a sequence holds, by their names and their positions from 1."""
    if isinstance(given, Frame):
        return {key: given.cell(name) for place, name in enumerate(given.columns, 1) for key in (name, str(place))}
    if isinstance(given, Items | Instance):
        items = (item for item, rows in containers.elements(given) if rows is None)
        return {str(place): item for place, item in enumerate(items, 1)}
    return spelt_entries(given)


def execute(call: Call[Any], database: Database) -> Value | None:
    """None if the call runs no SQL, or nothing of a record goes into it."""
    state = call.state
    if not holds_fields(*call.arguments):
        return None
    call = call.on(None, args=call.args[call.name in _AFTER_CURSOR :])
    query = call.arg(0, "query", "sql", "statement", "operation", "table_name")
    if isinstance(query, Instance) and query.type_name == "BoundStatement":
        call = call.on(None, args=list(query.attributes.values()))
        query = call.args[0]
    if call.name == "copy_records_to_table":
        query = _copy_statement(call, database)
    if not isinstance(query, Cell):
        return None
    texts = [(case, term, query_text(term)) for case, term in state.alternatives(query.term)]
    if not any(STATEMENT.match(text) for _, _, text in texts):
        return None
    for case, term, text in texts:
        with state.surviving(), state.assuming(case):
            marks = placeholders(text)
            driver = database.application.driver(state.line.file, "".join(mark for mark, _ in marks))
            for given in containers.each(state, _parameter_sets(call, driver, marks)):
                _run(call, database, driver, term, given)
    state.use("output", *call.arguments)
    database.latest = None
    return unknown()


def _copy_statement(call: Call[Any], database: Database) -> Value:
    table = str(call.option(0, "table_name", default=PARAMETER))
    names = call.names(None, "columns")
    count = len(names) if "columns" in call.kwargs else len(database.catalog.table(table, "postgres").columns)
    listed, marks = ", ".join(f'"{name}"' for name in names), ", ".join(f"${n + 1}" for n in range(count or 1))
    return constant(f'INSERT INTO "{table}" {f"({listed})" * bool(names)} VALUES ({marks})')


def _parameter_sets(call: Call[Any], driver: Driver, marks: list[tuple[str, str]]) -> list[tuple[Value, Term | None]]:
    given = call.arg(1, *_KEYWORDS)
    by_name = any(not name.isdecimal() for _, name in marks)
    if given is None:
        return [(call.kwargs.get(mappings.SPREAD) or Entries(dict(call.kwargs.items())), None)]
    is_list = isinstance(given, Items) or (is_tree(given) and given.term.kind == "list")
    holds_rows = is_list and all(not isinstance(item, Cell) or is_tree(item) for item, _ in containers.elements(given))
    if call.name in _MANY or (by_name and holds_rows):
        return containers.iterate(call.state, given)
    one_by_one = (driver.is_typed and not by_name) or (driver.dialect == "tsql" and not is_list and not by_name)
    return [(Items(call.args[1:]) if one_by_one and call.args[1:] else given, None)]


def _run(call: Call[Any], database: Database, driver: Driver, query: Term, given: Value) -> None:
    state = call.state
    text, pasted = paste(state, query)
    if call.name == "execute_values":
        row = f"({', '.join(['%s'] * max(1, len(list(containers.elements(given)))))})"
        template = call.option(2, "template", default=...) if call.arg(2, "template") else None
        text = text.replace("%s", template if isinstance(template, str) else PARAMETER if template else row, 1)
    bound = _bound(state, driver, given, [name for _, name in placeholders(text)])
    try:
        statements = parse(_SPELLINGS.sub("INSERT OR REPLACE", text), engine_for(driver.dialect))[0]
    except UnreadableError:
        statements = []
        state.lose("the SQL that it goes into could not be read", *bound.values(), *map(Cell, pasted.values()))
    Execution(database, driver, bound, pasted).run(statements)


def _bound(state: State, driver: Driver, given: Value, names: list[str]) -> dict[str, Value]:
    values: dict[str, Value] = {}
    if mappings.is_mapping(given) and not (isinstance(given, Cell) and all(map(str.isdecimal, names))):
        exception = "ProgrammingError" if driver.dialect == "sqlite" else "KeyError"
        values = {name: mappings.item(state, given, name, exception, "the statement names it") for name in names}
    elif isinstance(given, Entries):
        values = {name: mappings.slot(state, given, name).value or unknown() for name in names}
    elif isinstance(given, Frame):
        known = spelt_out(given)
        values = {name: known[name] for name in names if name in known}
    elif is_tree(given) and given.term.kind == "list":
        values = {name: mappings.slot(state, given, int(name) - 1).value or unknown() for name in names}
    elif isinstance(given, Items | Instance):
        values = spelt_out(given)
        for item, rows in containers.elements(given):
            if rows is not None:
                # Where it stands among the parameters depends on the record.
                with state.assuming(rows):
                    bind(state, item, driver)
    elif names and plain(given, ...) is ...:
        state.lose("the statement's parameters are not spelt out", as_cell(given))
    return {f"{PARAMETER}{name}": value for name, value in values.items()}
