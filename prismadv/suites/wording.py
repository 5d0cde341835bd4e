"""A check in words, for the terminal and for pages."""

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.verdict import Result


def with_table(check: Constraint | Result, first_table: str | None = None) -> str:
    """Its label, after its table's name if the task reads several."""
    return f"{first_table}: {check.label}" if first_table and not check.table else check.title


def describe_basis(check: Constraint | Result) -> str:
    """Such as `code`, or for a suspicion `sample: held in 58 of 60 records`."""
    return f"{check.basis}: {check.support}" if check.support else check.basis or "unknown"


def printable(text: str) -> str:
    """Control characters spelt out, so that data can neither move the cursor nor fake a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
