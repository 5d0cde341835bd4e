"""Statements that a database driver runs with parameters from a record, and the columns that these go into."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from prismadv.evidence.code.operations.arguments import spelt_entries
from prismadv.evidence.code.operations.conditions import duplicate
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.operations.structures import containers, mappings
from prismadv.evidence.code.sql.catalog import Table
from prismadv.evidence.code.sql.columns import Column, admit, bind, column_of
from prismadv.evidence.code.sql.database import Database
from prismadv.evidence.code.sql.engines import PARAMETER, engine_for
from prismadv.evidence.code.sql.parsing import STATEMENT, UnreadableError, parse, placeholders
from prismadv.evidence.code.sql.pasting import paste, query_text
from prismadv.evidence.code.symbolic.kinds import NUMBERS, TEXT, is_kind
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, Term, opaque
from prismadv.evidence.code.values import Cell, Entries, Frame, Instance, Items, Value
from prismadv.evidence.code.values.derive import as_cell, constant, holds_fields, is_tree, plain, unknown
from prismadv.evidence.code.values.drivers import Driver
from prismadv.evidence.code.values.state import State

_MANY = {"executemany", "execute_many", "fetchmany", "execute_values", "execute_batch", "copy_records_to_table"}
_AFTER_CURSOR = {"execute_values", "execute_batch"}
_KEYWORDS = ("params", "parameters", "args", "vars", "values", "argslist", "vars_list", "seq_of_parameters", "records")
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between)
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
    _Execution(database, driver, bound, pasted).run(statements)


def _bound(state: State, driver: Driver, given: Value, names: list[str]) -> dict[str, Value]:
    values: dict[str, Value] = {}
    if mappings.is_mapping(given) and not (isinstance(given, Cell) and all(map(str.isdecimal, names))):
        exception = "ProgrammingError" if driver.dialect == "sqlite" else "KeyError"
        values = {name: mappings.item(state, given, name, exception, "the statement names it") for name in names}
    elif isinstance(given, Entries) or (is_tree(given) and given.term.kind == "list"):
        keys = {name: name if isinstance(given, Entries) else int(name) - 1 for name in names}
        values = {name: mappings.slot(state, given, key).value or unknown() for name, key in keys.items()}
    elif isinstance(given, Frame):
        values = {name: value for name, value in spelt_out(given).items() if name in names}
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


@dataclass
class _Execution:
    """One run of a statement. Each parameter gets the needs of the column that it goes into."""

    database: Database
    driver: Driver
    bound: Mapping[str, Value]  # By the name that stands for each in the text.
    pasted: Mapping[str, Term]
    placed: set[str] = field(default_factory=set)

    def run(self, statements: list[exp.Expr]) -> None:
        for statement in statements:
            for insert in statement.find_all(exp.Insert):
                self._insert(insert)
            for node in statement.find_all(exp.Column):
                if node.name not in self.placed:
                    self._elsewhere(node)
            self.database.consulted |= {
                table.name.lower() for table in statement.find_all(exp.Table) if not _is_inserted_into(table)
            }
        for name in (name for name in self.bound if name not in self.placed):
            bind(self.database.state, self.bound[name], self.driver)

    def _insert(self, node: exp.Insert) -> None:
        named = isinstance(node.this, exp.Schema)
        name = (node.this.this if named else node.this).name.lower()
        table = self.database.catalog.table(name, self.driver.dialect)
        names = [part.name.lower() for part in node.this.expressions] if named else list(table.columns)
        source, way = node.expression, node.text("alternative").upper()
        if isinstance(source, exp.Values):
            rows = [row.expressions for row in source.expressions]
        else:
            rows = [source.expressions] if isinstance(source, exp.Select) else []
        # MySQL then stores what it can of a bad value, and SQLite skips the row.
        forgives = bool(node.args.get("ignore")) or way == "IGNORE"
        for row in (row for row in rows if len(row) == len(names) and "" not in names):
            terms = {}
            for own, item in zip(names, row, strict=True):
                column = Column(own) if forgives else table.columns.get(own, Column(own))
                mended = way == "REPLACE" and self.driver.dialect == "sqlite" and own in table.defaults
                terms[own] = self._put(item.unalias(), replace(column, nullable=True) if mended else column)
            self.database.tables[name] = frame = Frame(terms, origin=name)
            if not forgives:
                self._check(table, frame)
            if isinstance(source, exp.Values) and not (forgives or way or node.args.get("conflict")):
                self._require_unique(name, table, terms)

    def _put(self, node: exp.Expr, column: Column) -> Term:
        node = node.unnest()
        if isinstance(node, exp.Coalesce):
            self._put(node.this, replace(column, nullable=True))
        elif isinstance(node, exp.Cast) and (value := self._value(node.this)):
            admit(self.database.state, value, self.driver, Column(column.name, nullable=column.nullable))
        elif value := self._value(node):
            self.placed.add(node.name)
            if node.name in self.bound:
                bind(self.database.state, value, self.driver, column)
            admit(self.database.state, value, self.driver, column)
            return as_cell(value).term
        return opaque()

    def _value(self, node: exp.Expr) -> Value | None:
        if not isinstance(node, exp.Column):
            return None
        return Cell(self.pasted[node.name]) if node.name in self.pasted else self.bound.get(node.name)

    def _elsewhere(self, node: exp.Column) -> None:
        """In a cast, after SET, or in a comparison."""
        parent, value = node.parent, self._value(node)
        if value is None or parent is None:
            return
        if type(parent) is exp.Cast and self.driver.dialect in ("postgres", "duckdb"):
            # An explicit cast takes more kinds than a column does, and cuts long text.
            column = replace(column_of("", parent.to, self.driver.dialect), length=None)
            if self.driver.is_typed:
                self._put(node, column)
            else:
                with self.database.state.assuming(is_kind(as_cell(value).term, TEXT)):
                    admit(self.database.state, value, self.driver, column)
        elif isinstance(parent, _COMPARISONS) and isinstance(parent.this, exp.Column) and parent.this is not node:
            column = self._column(parent.this)
            if isinstance(parent.parent, exp.Update | exp.OnConflict) and parent.arg_key == "expressions":
                self._put(node, column)
            elif self.driver.dialect in ("postgres", "duckdb") and node.arg_key != "field":
                bits = column.bits if self.driver.is_typed else None
                self._put(node, Column(column.name, column.family, bits=bits))

    def _column(self, node: exp.Column) -> Column:
        statement = node.find_ancestor(exp.Select, exp.Update, exp.Delete, exp.Insert) or node
        tables = [table for table in statement.find_all(exp.Table) if node.table in ("", table.alias_or_name)]
        found = (self.database.catalog.table(table.name, self.driver.dialect).columns for table in tables)
        return next(filter(None, (columns.get(node.name.lower()) for columns in found)), Column(node.name))

    def _check(self, table: Table, frame: Frame) -> None:
        state, query = self.database.state, self.database.query(engine_for(self.driver.dialect)).over("", frame)
        for check in table.checks:
            names = {column.name.lower() for column in check.find_all(exp.Column)}
            if names <= frame.columns.keys() & table.columns.keys():
                # A value of another kind is cast before it is checked.
                uncast = (
                    is_kind(term, TEXT if table.columns[name].family == "text" else NUMBERS)
                    if (term := frame.columns[name]).op is Op.FIELD
                    else TRUE
                    for name in sorted(names)
                )
                with state.surviving(), state.assuming(both(*uncast)):
                    state.crash(query.expressions.test(check)[1], "IntegrityError", "its table checks it")

    def _require_unique(self, name: str, table: Table, terms: Mapping[str, Term]) -> None:
        """Code that has looked in the table, or cleared a place in it, has seen to its keys."""
        if name in self.database.consulted or self.driver.dialect == "cassandra":
            return
        for key in table.keys:
            if key and all(own in terms and terms[own].places and terms[own].op is not Op.OPAQUE for own in key):
                repeated = duplicate(*(terms[own] for own in key))
                self.database.state.crash(repeated, "IntegrityError", "the table that it goes into takes each key once")


def _is_inserted_into(table: exp.Table) -> bool:
    return isinstance(table.parent.parent if isinstance(table.parent, exp.Schema) else table.parent, exp.Insert)
