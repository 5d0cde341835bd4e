"""Run SQL statements symbolically, keeping the tables that they make."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from prismadv.evidence.code.operations.conditions import duplicate
from prismadv.evidence.code.sql import functions
from prismadv.evidence.code.sql.application import Application
from prismadv.evidence.code.sql.catalog import Catalog
from prismadv.evidence.code.sql.engines import PARAMETER, Engine, Site
from prismadv.evidence.code.sql.parsing import UnreadableError, parse
from prismadv.evidence.code.sql.queries import Query
from prismadv.evidence.code.symbolic.causes import is_missing
from prismadv.evidence.code.symbolic.logic import both, negate
from prismadv.evidence.code.symbolic.terms import NULL, TRUE, Term, opaque
from prismadv.evidence.code.values import Cell, Frame
from prismadv.evidence.code.values.state import State
from prismadv.suites.suite import CodeLine


@dataclass
class Database:
    state: State
    find_variable: Callable[[str], Frame | None] = lambda name: None
    at: Callable[[int], None] = lambda line: None
    tables: dict[str, Frame] = field(default_factory=dict)
    schemas: dict[str, exp.Schema] = field(default_factory=dict)
    latest: Frame | None = None  # What a cursor would fetch.
    application: Application = field(default_factory=lambda: Application({}, {}))
    consulted: set[str] = field(default_factory=set)  # The tables that a record's values were looked for in.
    homes: dict[str, str] = field(default_factory=dict)  # The database of each table, where the code spells it out.
    unread: dict[str, CodeLine] = field(default_factory=dict)  # Lasting tables that were filled, and not read since.

    @property
    def catalog(self) -> Catalog:
        return self.application.catalog

    def run(self, text: str, engine: Engine, parameters: Mapping[str, Term] | None = None) -> Frame:
        result = Frame({})
        self.catalog.read(text)
        for statement in self._read(text, engine):
            result = self.execute(statement, self.query(engine, parameters))
        self.latest = result
        return result

    def compute(self, text: str, engine: Engine, frame: Frame) -> dict[str, Term]:
        """Expressions over one table, as `selectExpr` and string filters take them."""
        query = self.query(engine).over("self", frame)
        found = [tree for tree in self._read(f"SELECT {text}", engine) if isinstance(tree, exp.Select)]
        return query.project(found[0].expressions) if found else {"_0": opaque()}

    def query(self, engine: Engine, parameters: Mapping[str, Term] | None = None) -> Query:
        return Query(self.state, engine, self.find, parameters or {}, self.at)

    def find(self, name: str) -> Frame | None:
        """`raw.loans` is not the `clean.loans` that the code made of it."""
        home, name = _parts(name)
        if home and self.homes.get(name.lower()) not in (None, "", home):
            return None
        self.unread.pop(name.lower(), None)
        return self.tables.get(name.lower()) or self.find_variable(name)

    def settle(self) -> None:
        """A table that the task leaves in the warehouse is a result."""
        for name, line in self.unread.items():
            self.state.line = line
            self.state.use("output", self.tables.get(name, Frame({})))

    def place(self, name: str) -> str:
        """A table is made under this name. Gives the name without its database."""
        home, name = _parts(name)
        self.homes[name.lower()] = home
        return name

    def execute(self, node: exp.Expr, query: Query) -> Frame:
        target = node.find(exp.Table)
        name = "" if target is None else target.name.lower()
        match node:
            case exp.Query():
                return query.run(node)
            case exp.Create() | exp.Insert():
                made = node.this.this if isinstance(node.this, exp.Schema) else node.this
                name = made.name.lower()
                if isinstance(node, exp.Insert):
                    self._insert(name, node, query)
                elif node.expression is not None:
                    self.tables[name] = query.run(node.expression)
                elif isinstance(node.this, exp.Schema):
                    self.schemas[name] = node.this
                elif isinstance(node.this, exp.Index) and node.args.get("unique") and target is not None:
                    self._require_unique(query.run(target), [column.name for column in node.this.find_all(exp.Column)])
                if node.expression is not None:
                    self.place(f"{made.text('db')}.{name}")
                    if query.engine.dialect == "spark" and not node.find(exp.TemporaryProperty):
                        self.unread[name] = self.state.line
            case exp.Copy() if isinstance(node.this, exp.Query):
                self.state.use("output", query.run(node.this))
            case exp.Copy() if node.args.get("kind"):
                self.store(name, self.state.batch("spark", origin=name), query.engine)
            case exp.Copy() | exp.Delete() | exp.Update() if target is not None:
                self._change(node, name, query.run(target).copy(), query)
        return Frame({})

    def store(self, name: str, frame: Frame, engine: Engine, on_conflict: str = "") -> None:
        """Rows go into a table, which must take them."""
        self.tables[name.lower()] = frame = frame.copy(shape="table")
        schema = self.schemas.get(name.lower())
        if schema is None:
            return
        query, site = self.query(engine).over(name.lower(), frame), Site(self.state, engine, frame.rows)
        spelling = {column.lower(): column for column in frame.columns}
        for item in schema.expressions:
            own = [item.name] if isinstance(item, exp.ColumnDef) else []
            if own and item.name.lower() not in spelling:
                continue
            if own and item.args.get("kind") and "cast" in engine.raises:
                column = spelling[item.name.lower()]
                term = self.state.pick(frame, column).term
                frame.columns[column] = functions.cast(site, term, item.args["kind"].sql())
            for rule in item.walk() if on_conflict != "IGNORE" else ():
                names = [part.name for part in rule.find_all(exp.Identifier)] or own
                columns = [spelling.get(column.lower(), column) for column in names]
                primary = isinstance(rule, exp.PrimaryKey | exp.PrimaryKeyColumnConstraint)
                if (primary or isinstance(rule, exp.UniqueColumnConstraint)) and not on_conflict:
                    self._require_unique(frame, columns)
                not_null = isinstance(rule, exp.NotNullColumnConstraint) and not rule.args.get("allow_null")
                # SQLite lets NULL into a primary key.
                for column in columns if not_null or (primary and engine.dialect != "sqlite") else ():
                    self._refuse(is_missing(self.state.pick(frame, column).term), "takes no NULL there", frame.rows)
                if isinstance(rule, exp.CheckColumnConstraint | exp.Check):
                    self._refuse(query.expressions.test(rule.this)[1], "checks it", frame.rows)

    def _read(self, text: str, engine: Engine) -> list[exp.Expr]:
        try:
            return parse(text, engine)[0]
        except UnreadableError as error:
            self.state.flow.note(f"The SQL at {self.state.line.file}:{self.state.line.line} was left out: {error}.")
            return []

    def _insert(self, name: str, node: exp.Insert, query: Query) -> None:
        if isinstance(node.expression, exp.Values):
            values = [list(map(query.expressions.value, row.expressions)) for row in node.expression.expressions]
            frame = Frame({f"_{position}": term for position, term in enumerate(values[0])}, origin=name)
        else:
            values, frame = [], query.run(node.expression) if node.expression else Frame({})
        layout = node.this if isinstance(node.this, exp.Schema) else self.schemas.get(name, exp.Schema())
        names = [item.name for item in layout.expressions if isinstance(item, exp.ColumnDef | exp.Identifier)]
        if names and not node.args.get("by_name"):
            frame = frame.copy(columns=dict(zip(names, frame.columns.values(), strict=False)))
        if any(term.columns for term in frame.columns.values()):
            upsert = "UPDATE" if node.args.get("conflict") else ""
            self.store(name, frame, query.engine, node.text("alternative").upper() or upsert)
        else:
            spelt_out = name in self.schemas and name not in self.tables and len(values) > 1
            columns = zip(names, zip(*values, strict=False), strict=False) if spelt_out else ()
            self.tables.setdefault(name, Frame({})).listed = {k: [Cell(term) for term in terms] for k, terms in columns}

    def _change(self, node: exp.Expr, name: str, frame: Frame, query: Query) -> None:
        query, where = query.over(name, frame), node.args.get("where")
        chosen = query.expressions.test(where.this)[0] if where else TRUE
        if isinstance(node, exp.Copy):
            self.state.use("output", frame)
        elif isinstance(node, exp.Delete):
            frame.rows = both(frame.rows, negate(chosen))
        for change in node.expressions if isinstance(node, exp.Update) else ():
            term = query.expressions.where(chosen).value(change.expression)
            frame.columns.setdefault(change.this.name, NULL)
            self.state.assign(frame, change.this.name, term, chosen)
        self.tables[name] = frame

    def _require_unique(self, frame: Frame, names: list[str]) -> None:
        if names:
            keys = [self.state.pick(frame, name).term for name in names]
            self._refuse(duplicate(*keys), "takes each key once", frame.rows)

    def _refuse(self, failure: Term, what: str, rows: Term) -> None:
        self.state.crash(failure, "IntegrityError", f"the table that it goes into {what}", rows)


def _parts(name: str) -> tuple[str, str]:
    """A table's database, which is empty if it is not known, and its own name."""
    home, own = f".{name}".replace("`", "").split(".")[-2:]
    return home.lower() if home.isidentifier() and PARAMETER not in home else "", own
