"""Which `except` clause takes an exception."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from prismadv.evidence.code.symbolic.terms import Term

_ERROR_REPORTS = {"error", "exception", "critical", "fatal", "print_exc", "capture_exception"}
_BASES: dict[str, Iterable[str]] = {
    "KeyError": {"LookupError"},
    "IndexError": {"LookupError"},
    "ZeroDivisionError": {"ArithmeticError", "DivisionByZero", "DecimalException"},
    # The operations do not tell the parsers' own errors from ValueError.
    "ValueError": {"InvalidOperation", "DecimalException", "ParserError"},
    "InvalidOperation": {"ArithmeticError", "DecimalException"},
    "OverflowError": {"ArithmeticError"},
    "ValidationError": {"ValueError"},
    "StatementError": {"SQLAlchemyError"},
    "StatisticsError": {"ValueError"},
    "JSONDecodeError": {"ValueError"},
    **dict.fromkeys(
        ("DataError", "IntegrityError", "OperationalError", "ProgrammingError"),
        frozenset({"Error", "DatabaseError", "PostgresError", "MySQLError", "SQLAlchemyError", "DBAPIError"}),
    ),
}


@dataclass
class Handler:
    """An `except` clause, and the conditions under which it is known to run."""

    exceptions: frozenset[str]
    block: object = None  # Shared by the clauses of one `try`.
    raises: str | None = None  # It ends by raising this, or if empty, the same exception.
    per_record: bool = True  # It stands inside the loop over rows.
    drops: bool = False  # It takes any error, reports it and gives the record up.
    reached: list[Term] = field(default_factory=list)
    skipped: list[Term] = field(default_factory=list)  # Those that take one row out of the `try`.


def recovering(handlers: Sequence[Handler], exception: str, own_bases: Mapping[str, frozenset[str]]) -> Handler | None:
    """The innermost handler that takes the exception and goes on; `own_bases` has those of the task's classes."""
    left = None
    for handler in reversed(handlers):
        names = {exception, *own_bases.get(exception, ()), "BaseException"}
        names = names.union(*(_BASES.get(name, ()) for name in names), ["Exception"] * (exception != "SystemExit"))
        if (left is None or handler.block is not left) and not handler.exceptions.isdisjoint(names):
            if handler.raises is None:
                return handler
            exception, left = handler.raises or exception, handler.block
    return None


def drops_record(clause: ast.ExceptHandler, guarded: Sequence[ast.stmt]) -> bool:
    """A last resort is no way round a fault. A clause that names the fault, is silent, or has a fallback, is."""
    if clause.type is not None and not re.search(r"\b(Base)?Exception\b", ast.unparse(clause.type)):
        return False
    nodes = [node for statement in clause.body for node in ast.walk(statement)]
    calls = [node.func for node in nodes if isinstance(node, ast.Call)]
    if any(getattr(callee, "attr", "") in _ERROR_REPORTS for callee in calls):
        return True
    gives_value = any(
        isinstance(node, ast.Return) and node.value is not None and ast.unparse(node.value) not in ("None", "False")
        for node in nodes
    )
    reports = any(isinstance(node, ast.Expr) and isinstance(node.value, ast.Call | ast.Await) for node in nodes)
    reports |= any(isinstance(node, ast.Name) and node.id == clause.name for node in nodes)
    return reports and not gives_value and _assigned(clause.body).isdisjoint(_assigned(guarded))


def _assigned(body: Sequence[ast.stmt]) -> set[str]:
    nodes = (node for statement in body for node in ast.walk(statement))
    return {ast.unparse(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)}
