"""Checks, lists and long texts in words, for the terminal and for pages."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.expectation import parse_expectation
from prismadv.suites.verdict import Result

_MISSING_TABLE = re.compile(r"table '[^']+' is missing")


def with_table(check: Constraint | Result, first_table: str | None = None) -> str:
    """Its label, after its table's name if the task reads several."""
    return f"{first_table}: {check.label}" if first_table and not check.table else check.title


def describe_basis(check: Constraint | Result) -> str:
    """Such as `code`, or for a suspicion `sample: held in 58 of 60 records`."""
    return f"{check.basis}: {check.support}" if check.support else check.basis or "unknown"


def telling_format(pairs: Collection[tuple[float, float]], form: str, digits: int) -> str:
    """`form`, such as `.{}f`, with the fewest digits that round no value onto its limit, nor off it."""
    for spec in (f"z{form.format(count)}" for count in range(digits, 18)):
        apart = all(format(value, spec) != format(limit, spec) for value, limit in pairs if value != limit)
        if apart and all(float(format(v, spec).replace(",", "")) == limit for v, limit in pairs if v == limit):
            return spec
    return ""


def measured(value: float, expected: str) -> str:
    """Free of the noise in the last digits, unless the check turns on them."""
    try:
        pairs = [(value, limit) for limit in parse_expectation(expected).limits]
    except ValueError:  # A verdict that had to shrink may hold only the start of its expectation.
        return repr(value)
    return format(value, telling_format(pairs, ".{}g", 12))


def percent(share: float) -> str:
    """Only all is 100%."""
    return f"{100 * share:{telling_format([(100 * share, 100)], '.{}g', 3)}}%"


def missing_tables(violations: Sequence[Result]) -> tuple[list[str], list[Result]]:
    """One sentence for each table that the batch lacks, however many checks need it; and the other violations."""
    lacking = [result for result in violations if _MISSING_TABLE.match(result.detail or "")]
    lines = []
    for detail, count in Counter(result.detail for result in lacking).items():
        severity = min(result.severity for result in lacking if result.detail == detail)
        lines.append(f"{severity}: {detail}, which violates {count:,} check{'s' * (count > 1)}")
    return lines, [result for result in violations if not _MISSING_TABLE.match(result.detail or "")]


def printable(text: str) -> str:
    """Control characters spelt out, so that data can neither move the cursor nor fake a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str, limit: int) -> str:
    """One printable line, for words of a model or a task that end up in terminals and pages."""
    return cut(" ".join("".join(mark if mark.isprintable() else " " for mark in text).split()), limit)


def first_few(names: Sequence[str], most: int) -> str:
    """Such as `a, b and 3 more`."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
