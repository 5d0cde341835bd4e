"""From a line of text to a constraint."""

import ast
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import ValidationError

from prismadv.constraints.constraint import Constraint
from prismadv.errors import SuiteError, first_problem
from prismadv.interchange.pydeequ_import.checks import bind, read_check
from prismadv.interchange.pydeequ_import.syntax import UnsupportedCall, text
from prismadv.sql import PredicateError, parse_predicate
from prismadv.suite import MAX_CONSTRAINTS

MAX_LINE_LENGTH = 100_000

_Call = tuple[str, ast.Call]


class Refusal(NamedTuple):
    number: int
    line: str
    reason: str


def import_line(line: str) -> Constraint:
    """One call such as `.isComplete('id')`, with its `.where` if any. Raises UnsupportedCall, which says why not."""
    label = line.strip()
    if len(label) > MAX_LINE_LENGTH:
        raise UnsupportedCall(f"it is longer than {MAX_LINE_LENGTH:,} characters")
    try:
        (method, call), *rest = _calls(label)
        metric, scope, expect = read_check(method, call)
        where = _filter(rest)
        if where and scope:
            # The line break ends a comment at the end of the filter.
            where = f"CAST(({where}\n) AS BOOLEAN) AND {scope}"
        constraint = Constraint(label=label, metric=metric, where=where or scope, expect=expect, origin="import")
        constraint.model_dump_json()  # A lone surrogate, written as an escape, cannot be stored.
    except ValidationError as error:
        raise UnsupportedCall(first_problem(error)) from None
    except PredicateError as error:
        raise UnsupportedCall(str(error)) from None
    except (RecursionError, MemoryError):
        raise UnsupportedCall("it is nested too deeply") from None
    except ValueError:
        raise UnsupportedCall("it holds text that is not valid Unicode, or a number that is too long") from None
    return constraint


def import_lines(lines: Iterable[str]) -> tuple[list[Constraint], list[Refusal]]:
    """A constraint or a refusal for each distinct line that is neither blank nor a comment."""
    numbers: dict[str, int] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            numbers.setdefault(line, number)
    constraints, refusals = [], []
    for line, number in numbers.items():
        try:
            constraints.append(import_line(line))
        except UnsupportedCall as error:
            refusals.append(Refusal(number, line, str(error)))
        if len(constraints) > MAX_CONSTRAINTS:
            raise SuiteError(f"a suite holds at most {MAX_CONSTRAINTS:,} constraints: split the file at line {number}")
    return constraints, refusals


def _calls(line: str) -> list[_Call]:
    source = line.removesuffix("\\").rstrip().removesuffix(",")
    try:
        # Patterns are often written without the r prefix, which Python warns about.
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse("check" + source if source.startswith(".") else source, mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise UnsupportedCall(f"it is not valid Python: {error.args[0]}") from None
    calls: list[_Call] = []
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        calls.append((node.func.attr, node))
        node = node.func.value
    match node:
        case ast.Call(ast.Name(name)) if name != "Check":
            calls.append((name, node))
        case ast.Name() | ast.Call(ast.Name("Check")) if calls:
            pass
        case _:
            raise UnsupportedCall("it is not a call such as .isComplete('id')")
    return calls[::-1]


def _filter(calls: list[_Call]) -> str | None:
    match calls:
        case []:
            return None
        case [("where", call)]:
            condition = text(bind("where", "filter", call)["filter"])
            parse_predicate(condition)
            return condition
    raise UnsupportedCall("a line holds one check, and at most one .where after it")
