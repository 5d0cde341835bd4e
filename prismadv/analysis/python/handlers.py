"""Which `except` clause takes an exception."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from prismadv.analysis.symbolic.terms import Term

_BASES = {
    "KeyError": {"LookupError"},
    "IndexError": {"LookupError"},
    "ZeroDivisionError": {"ArithmeticError", "DivisionByZero", "DecimalException"},
    # The operations do not tell the parsers' own errors from ValueError.
    "ValueError": {"InvalidOperation", "DecimalException", "ParserError"},
    "ValidationError": {"ValueError"},
}


@dataclass
class Handler:
    """An `except` clause, and the conditions under which it is known to run."""

    exceptions: frozenset[str]
    block: object = None  # Shared by the clauses of one `try`.
    raises: str | None = None  # It ends by raising this, or if empty, the same exception.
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
