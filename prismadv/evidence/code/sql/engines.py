"""How SQL engines differ. To add one, add a row to `ENGINES`."""

from dataclasses import dataclass
from typing import Literal

from prismadv.evidence.code.dataflow import Role
from prismadv.evidence.code.symbolic.causes import mistyped
from prismadv.evidence.code.symbolic.terms import TRUE, Term
from prismadv.evidence.code.values import Cell
from prismadv.evidence.code.values.state import State

PARAMETER = "_parameter_"  # Stands in the text for a value that comes from outside it.
Fault = Literal["cast", "domain", "division", "integer division", "subquery", "type"]


@dataclass(frozen=True)
class Engine:
    dialect: str  # As sqlglot names it.
    packages: tuple[str, ...]  # Importing one of these says that the task uses the engine.
    raises: tuple[Fault, ...]  # On any other fault it goes on, with NULL, NaN or a made-up value.


_EVERY_FAULT: tuple[Fault, ...] = ("cast", "domain", "division", "integer division", "subquery", "type")
ENGINES = {
    "duckdb": Engine("duckdb", ("duckdb",), ("cast", "integer division", "subquery", "type")),
    "sqlite": Engine("sqlite", ("sqlite3", "aiosqlite"), ()),
    "postgres": Engine("postgres", ("psycopg", "psycopg2", "asyncpg"), _EVERY_FAULT),
    "mysql": Engine("mysql", ("pymysql", "mysql", "MySQLdb"), ("subquery",)),
    "spark": Engine("spark", ("pyspark",), ("subquery",)),
    "bigquery": Engine("bigquery", (), _EVERY_FAULT),
    "snowflake": Engine("snowflake", ("snowflake",), _EVERY_FAULT),
    "polars": Engine("duckdb", ("polars",), ("cast", "type")),
}


def engine_for(dialect: str) -> Engine:
    """That of a driver's dialect."""
    return ENGINES.get(dialect) or Engine(dialect if dialect == "tsql" else "postgres", (), ())


@dataclass(frozen=True)
class Site:
    """Where an expression is computed: by which engine, and on which rows."""

    state: State
    engine: Engine
    rows: Term = TRUE

    def fault(self, fault: Fault, failure: Term, reason: str, result: Term | None = None) -> None:
        if fault in self.engine.raises:
            self.state.crash(failure, "Error", reason, self.rows)
        else:
            self.state.need(failure, "damage", reason, self.rows, result)

    def require_numbers(self, *terms: Term, reason: str = "the task calculates with it") -> None:
        for term in terms:
            if term.kind == "number":
                self.fault("type", mistyped(term, "number"), reason)

    def use(self, role: Role, *terms: Term) -> None:
        self.state.use(role, *(Cell(term, self.rows) for term in terms))
