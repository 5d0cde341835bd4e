"""The tables that an application defines, in its code or in its schema files."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce

from sqlglot import exp

from prismadv.evidence.code.sql.columns import Column, column_of
from prismadv.evidence.code.sql.engines import engine_for
from prismadv.evidence.code.sql.parsing import UnreadableError, parse
from prismadv.evidence.loading.table_definitions import DEFINITION, UNDOING_PART

_COMMENT = re.compile(r"(?s)('[^']*')|--[^\n]*|/\*.*?\*/")
_INT = re.compile(r"""(?i)('[^']*')|(?<=[\w"`\]])\s+(?:int\d*\b|integer(?=\s*\(|[^,]*\bkey\s+desc\b))""")
_STATEMENT_REST = re.compile(r"(?:'[^']*'|[^;])*")
_KEEPS_COLUMNS = re.compile(r"(?i)\s*[\"`\]]?\s*(add|owner|enable|disable|set|replica|attach|cluster)\b")


@dataclass
class Table:
    columns: dict[str, Column] = field(default_factory=dict)  # By their names in lower case.
    keys: list[tuple[str, ...]] = field(default_factory=list)
    checks: list[exp.Expr] = field(default_factory=list)
    defaults: set[str] = field(default_factory=set)  # The columns that have one.


@dataclass
class Catalog:
    # By kind and name: each statement's verb, and what follows the name.
    _statements: dict[tuple[str, str], dict[tuple[str, str], None]] = field(default_factory=dict)
    _tables: dict[tuple[str, str], Table] = field(default_factory=dict)

    def read(self, text: str) -> None:
        if not DEFINITION.search(text):
            return
        text = _COMMENT.sub(lambda found: found[1] or " ", UNDOING_PART.sub("", text))
        for found in DEFINITION.finditer(text):
            verb, kind, name = map(str.lower, found.groups())
            rest = _STATEMENT_REST.match(text, found.end())
            self._statements.setdefault((kind, name), {})[verb, rest[0].lstrip('"`]') if rest else ""] = None
        self._tables.clear()

    def table(self, name: str, dialect: str) -> Table:
        """One with no columns, if it is not defined. Of several definitions, only what all of them ask is kept."""
        key = (name.lower(), dialect)
        if key not in self._tables:
            statements = self._statements.get(("table", key[0]), {})
            tables = [self._created(rest, dialect) for verb, rest in statements if verb == "create"]
            table = reduce(_lenient_table, tables) if tables else Table()
            for rest in (rest for verb, rest in statements if verb == "alter"):
                self._alter(table, rest, dialect)
            self._tables[key] = table
        return self._tables[key]

    def _created(self, rest: str, dialect: str) -> Table:
        table, end = Table(), _end_of_brackets(rest)
        # In SQLite only a plain INTEGER key is the row's id, and the parser takes other spellings for the same.
        items = _INT.sub(lambda found: found[1] or " BIGINT", rest[:end]) if dialect == "sqlite" else rest[:end]
        options = set(re.findall(r"\bstrict\b|\browid\b", rest[end:].lower()))
        created = _parsed(f"CREATE TABLE t {items}", dialect)
        if isinstance(created, exp.Create) and isinstance(created.this, exp.Schema):
            for item in created.this.expressions:
                self._add(table, item, dialect, options)
        if "strict" in options:
            table.columns = {name: replace(column, is_strict=True) for name, column in table.columns.items()}
        return table

    def _add(self, table: Table, item: exp.Expr, dialect: str, options: Collection[str] = ()) -> None:
        own = [item.name.lower()] if isinstance(item, exp.ColumnDef | exp.Identifier) else []
        if own:
            table.columns[own[0]] = self._column(item.name, item.args.get("kind"), dialect)
            table.defaults.update(own if item.find(exp.DefaultColumnConstraint) else ())
        # The server fills these in where it is given NULL, or deals with the fault itself.
        mends = re.search(r"(?i)auto_?increment|on conflict", item.sql()) or (
            dialect == "mysql" and re.search(r"(?i)\b(timestamp\w*|serial)\b", item.sql()[len(item.name) :])
        )
        # SQLite lets NULL into the key of a table without options. For the row's id, it makes one up.
        has_row_id = dialect == "sqlite" and "rowid" not in options
        key_takes_null = dialect == "sqlite" and not options
        for rule in item.walk():
            names = tuple(part.name.lower() for part in rule.find_all(exp.Identifier) if not own) or tuple(own)
            primary = isinstance(rule, exp.PrimaryKey | exp.PrimaryKeyColumnConstraint)
            required = isinstance(rule, exp.NotNullColumnConstraint) and not rule.args.get("allow_null")
            if primary or isinstance(rule, exp.UniqueColumnConstraint):
                table.keys.append(names)
            if isinstance(rule, exp.CheckColumnConstraint | exp.Check):
                table.checks.append(rule.this)
            for name in (name for name in names if name in table.columns):
                column = table.columns[name]
                if primary and has_row_id and len(names) == 1 and (column.family, column.bits) == ("integer", 32):
                    table.columns[name] = replace(column, is_strict=True, nullable=True)
                elif (required or (primary and not key_takes_null)) and not mends and not column.is_strict:
                    table.columns[name] = replace(column, nullable=False)

    def _column(self, name: str, kind: exp.DataType | None, dialect: str) -> Column:
        if kind is None:
            return Column(name)
        statements = self._statements.get(("type", kind.sql().rpartition(".")[2].strip('"').lower()), {})
        if any(re.match(r"(?i)\s*as\s+enum", rest) for _, rest in statements):
            labels = (label for _, rest in statements for label in re.findall(r"'((?:[^']|'')*)'", rest))
            return Column(name, "text", allowed=tuple(dict.fromkeys(label.replace("''", "'") for label in labels)))
        return column_of(name, kind, dialect)

    def _alter(self, table: Table, rest: str, dialect: str) -> None:
        altered = _parsed(f"ALTER TABLE t {rest}", dialect)
        actions: list[exp.Expr | None] = altered.args["actions"] if isinstance(altered, exp.Alter) else [None]
        for action in actions:
            name = action.name.lower() if action is not None else ""
            if isinstance(action, exp.ColumnDef | exp.AddConstraint):
                self._add(table, action, dialect)
            elif isinstance(action, exp.AlterColumn) and (column := table.columns.get(name)):
                if kind := action.args.get("dtype"):
                    nullable = column.nullable or dialect == "tsql"
                    column = replace(self._column(column.name, kind, dialect), nullable=nullable)
                allowed = action.args.get("allow_null")
                table.columns[name] = column if allowed is None else replace(column, nullable=allowed)
            elif isinstance(action, exp.RenameColumn):
                new = action.args["to"].name
                renamed = [replace(own, name=new) if key == name else own for key, own in table.columns.items()]
                table.columns = {own.name.lower(): own for own in renamed}
            elif isinstance(action, exp.ModifyColumn) and not action.args.get("rename_from"):
                self._add(table, action.this, dialect)
            elif action is not None or not _KEEPS_COLUMNS.match(rest) or re.search(r"(?i),\s*(drop|alter|mod)", rest):
                _forget(table, action.sql() if action is not None else rest)


def _forget(table: Table, change: str) -> None:
    """Nothing is known any more of what a change names."""
    words = set(re.findall(r"\w+", change.lower()))
    named = words & table.columns.keys()
    if "drop" in words and "column" in words:
        table.columns = {name: column for name, column in table.columns.items() if name not in named}
    else:
        table.columns |= {name: Column(name) for name in (table.columns if "rename" in words else named)}
    table.keys, table.checks = [], []


def _parsed(text: str, dialect: str) -> exp.Expr | None:
    with suppress(UnreadableError):
        return next(iter(parse(text, engine_for(dialect))[0]), None)
    return None


def _end_of_brackets(text: str) -> int:
    """What follows a table's columns differs the most between servers, and says nothing of them."""
    depth = 0
    for bracket in (found for found in re.finditer(r"'[^']*'|([()])", text) if found[1]):
        depth += 1 if bracket[1] == "(" else -1
        if depth == 0:
            return bracket.end()
    return len(text)


def _lenient_table(one: Table, other: Table) -> Table:
    # A statement that names no columns goes by their order, which two layouts leave open.
    columns = {name: _lenient_column(column, other.columns.get(name)) for name, column in one.columns.items()}
    if list(one.columns) != list(other.columns):
        columns = {"": Column(), **columns}
    keys, checks = [key for key in one.keys if key in other.keys], [c for c in one.checks if c in other.checks]
    return Table(columns, keys, checks, one.defaults | other.defaults)


def _lenient_column(one: Column, other: Column | None) -> Column:
    if other is None or (one.family, one.unsigned, one.scale) != (other.family, other.unsigned, other.scale):
        return Column(one.name, nullable=other is None or one.nullable or other.nullable)
    return replace(
        one,
        length=one.length and other.length and max(one.length, other.length),
        bits=one.bits and other.bits and max(one.bits, other.bits),
        precision=one.precision and other.precision and max(one.precision, other.precision),
        nullable=one.nullable or other.nullable,
        allowed=one.allowed and other.allowed and tuple(dict.fromkeys(one.allowed + other.allowed)),
        is_strict=one.is_strict and other.is_strict,
    )
