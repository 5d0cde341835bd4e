"""How database drivers bind Python values. To add one, add a row to `DRIVERS`."""

from collections.abc import Container
from dataclasses import dataclass

from prismadv.evidence.code.symbolic.kinds import LIST, OBJECT, Kinds


@dataclass(frozen=True)
class Driver:
    dialect: str  # As sqlglot names it; empty if the code does not say which server it talks to.
    unbindable: Kinds = frozenset()
    exception: str = "ProgrammingError"  # What it raises for those.
    is_typed: bool = False  # It encodes a value as its column's type, and leaves no cast to the server.
    marks: str = "%"  # What its placeholders start with.
    adapts: bool = False  # The code has taught it further types.


# By the package that is imported. Of two that a task imports, the first counts.
DRIVERS = {
    "duckdb": Driver("duckdb", marks="?$"),
    "psycopg2": Driver("postgres", OBJECT),
    "psycopg": Driver("postgres", OBJECT),
    "aiopg": Driver("postgres", OBJECT),
    "pg8000": Driver("postgres"),
    "asyncpg": Driver("postgres", OBJECT, "DataError", is_typed=True, marks="$"),
    "pymysql": Driver("mysql", OBJECT, "TypeError"),
    "aiomysql": Driver("mysql", OBJECT, "TypeError"),
    "asyncmy": Driver("mysql"),
    "MySQLdb": Driver("mysql"),
    "mysql": Driver("mysql", OBJECT | LIST),
    "mariadb": Driver("mysql", OBJECT | LIST, marks="?%"),
    "pyodbc": Driver("tsql", OBJECT | LIST, marks="?"),
    "pymssql": Driver("tsql", OBJECT, "ValueError"),
    "cassandra": Driver("cassandra", marks="?%"),
    "sqlite3": Driver("sqlite", OBJECT | LIST, marks="?$"),
    "aiosqlite": Driver("sqlite", OBJECT | LIST, marks="?$"),
}
# What the usual drivers of PostgreSQL, MySQL, SQL Server and SQLite all refuse.
ANY_DRIVER = Driver("", OBJECT)

# How SQLAlchemy's URLs and Django's backends name them.
_ALIASES = {
    "postgres": "psycopg2", "postgresql": "psycopg2", "postgresql_psycopg2": "psycopg2", "postgis": "psycopg2",
    "mysql": "pymysql", "mariadb": "pymysql", "mysqldb": "MySQLdb", "mysqlconnector": "mysql", "sqlite": "sqlite3",
    "pysqlite": "sqlite3", "mssql": "pyodbc",
}  # fmt: skip


def imported_drivers(packages: Container[str]) -> list[Driver]:
    return [driver for package, driver in DRIVERS.items() if package in packages]


def named_driver(text: str) -> Driver | None:
    """That of a URL such as `postgresql+asyncpg://…`, or of a backend such as `django.db.backends.mysql`."""
    if "://" not in text and ".backends." not in text:
        return None
    name = text.partition("://")[0].rpartition("+")[2].rpartition(".")[2]
    return DRIVERS.get(_ALIASES.get(name, name))
