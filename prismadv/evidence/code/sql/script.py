"""A task that is a `.sql` file."""

import re

from sqlglot import exp

from prismadv.errors import TaskError
from prismadv.evidence.code.sql.database import Database
from prismadv.evidence.code.sql.engines import ENGINES, PARAMETER, Engine
from prismadv.evidence.code.sql.parsing import UnreadableError, parse
from prismadv.evidence.code.values.state import State
from prismadv.suites.suite import CodeLine

_DIALECT = re.compile(r"(?im)^\s*--\s*dialect:\s*(\w+)")
_TEMPLATE = re.compile(r"\{\{(.*?)\}\}|\$\{\w+\}|\{#.*?#\}", re.DOTALL)


def parse_script(file: str, code: str) -> tuple[list[exp.Expr], Engine]:
    named = _DIALECT.search(code)
    name = named[1].lower() if named else "duckdb"
    if name not in ENGINES:
        raise TaskError(f"{file} names the dialect {name}: use one of {', '.join(ENGINES)}")
    try:
        statements, engine = parse(_TEMPLATE.sub(_filled, code), ENGINES[name])
    except UnreadableError as error:
        raise TaskError(f"{file} does not parse: {error}") from error
    if any(isinstance(statement, exp.Alias | exp.Condition) for statement in statements):
        raise TaskError(f"{file} does not parse: it holds something that is not a statement")
    return statements, ENGINES[name] if named else engine


def run_script(state: State, file: str, code: str) -> None:
    lines = code.split("\n")

    def at(line: int) -> None:
        state.line = CodeLine(file=file, line=line, code=lines[min(line, len(lines)) - 1].strip()[:300])

    statements, engine = parse_script(file, code)
    database, read = Database(state, at=at), set[str]()
    for statement in statements:
        at(min((name.meta.get("line", 1) for name in statement.find_all(exp.Identifier)), default=1))
        state.use("output", database.execute(statement, database.query(engine)))
        read |= {table.name.lower() for table in statement.find_all(exp.Table) if table.parent_select}
    # A table that no statement reads is a result.
    state.use("output", *(frame for name, frame in database.tables.items() if name not in read))


def _filled(found: re.Match[str]) -> str:
    """dbt's `ref` and `source` name a table, and any other template stands for a setting."""
    inside = (found[1] or "").strip()
    names = re.findall(r"['\"](\w+)['\"]", inside) if inside.startswith(("ref", "source")) else []
    silent = inside.startswith("config") or found[0].startswith("{#")
    return ("" if silent else names[-1] if names else PARAMETER) + "\n" * found[0].count("\n")
