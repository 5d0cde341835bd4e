"""From a line of text to a constraint."""

import ast
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import ValidationError

from prismadv.errors import SuiteError, first_problem
from prismadv.interchange.pydeequ_import.checks import Check, bind, read_check
from prismadv.interchange.pydeequ_import.syntax import UnsupportedCall, text
from prismadv.predicates import PredicateError, as_condition, parse_predicate, quote_name, render
from prismadv.predicates.tree import Call
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance, Statistic
from prismadv.suites.suite import MAX_CONSTRAINTS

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
        checks = _checks(_calls(label))
        metric, where, expect = checks[0] if len(checks) == 1 else _all_of(checks)
        constraint = Constraint(label=label, metric=metric, where=where, expect=expect, origin="import")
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


def _checks(calls: list[_Call]) -> list[Check]:
    checks: list[Check] = []
    previous = "where"
    for method, call in calls:
        if method != "where":
            checks.append(read_check(method, call))
        elif previous == "where":
            raise UnsupportedCall(".where must follow a check on the same line")
        else:
            conditions = [text(bind(method, "filter", call)["filter"]), checks[-1].where]
            checks[-1] = checks[-1]._replace(where=_conjunction([part for part in conditions if part is not None]))
        previous = method
    return checks


def _all_of(checks: list[Check]) -> Check:
    """Checks that each want every row to pass are one check on all their conditions."""
    conditions = []
    for metric, where, expect in checks:
        if expect in ("== 1", ">= 1") and where == checks[0].where:
            if isinstance(metric, Compliance):
                conditions.append(metric.predicate)
            elif isinstance(metric, Statistic) and metric.kind == "completeness":
                conditions.append(f"{quote_name(metric.column)} IS NOT NULL")
    if len(conditions) < len(checks):
        raise UnsupportedCall("these checks have no single result: give each a line of its own")
    return Check(Compliance(predicate=_conjunction(conditions)), checks[0].where, "== 1")


def _conjunction(conditions: list[str]) -> str:
    """Written from the trees, so that a bracket or comment in one condition cannot reach into the next."""
    if len(conditions) == 1:
        return conditions[0]
    return render(Call("and", tuple(as_condition(parse_predicate(part)) for part in conditions)), quote_name)
