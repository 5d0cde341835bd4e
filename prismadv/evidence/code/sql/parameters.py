"""Find the column that each parameter of a statement goes into, and apply that column's needs to its value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from prismadv.evidence.code.operations.conditions import duplicate
from prismadv.evidence.code.sql.catalog import Table
from prismadv.evidence.code.sql.columns import Column, admit, bind, column_of
from prismadv.evidence.code.sql.database import Database
from prismadv.evidence.code.sql.engines import engine_for
from prismadv.evidence.code.symbolic.kinds import NUMBERS, TEXT, is_kind
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, Term, opaque
from prismadv.evidence.code.values import Cell, Frame, Value, as_cell
from prismadv.evidence.code.values.drivers import Driver

_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between)


@dataclass
class Execution:
    """One run of a statement."""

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
