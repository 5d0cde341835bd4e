"""Score a generator on a benchmark in ICDBench's layout: each case has one batch to pass and one to reject."""

import ast
import math
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from prismadv.assessment.scores import Counts
from prismadv.errors import InputError, TaskError, or_none
from prismadv.evidence.task import Task
from prismadv.research.bench.literals import Reader
from prismadv.suites.suite import Suite
from prismadv.tables import Table, as_table
from prismadv.validation.validator import Validator

Generate = Callable[[Task, Table], Suite]
CASES = Path("benchmarks", "ICDBench")
WHOLE_SUITE, TARGET_ONLY = "whole suite", "target column only"
_UNREADABLE = (
    ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, InputError,
    pl.exceptions.PolarsError,
)  # fmt: skip


class Content(NamedTuple):
    task: Task
    sample: Table
    target: str
    to_pass: Table
    to_reject: Table


class Case(NamedTuple):
    name: str
    content: Content | None
    problem: str = ""  # Why there is no content.


def read_cases(root: Path) -> list[Case]:
    """`root` is a clone of the benchmark's repository. Its files are parsed, and never run."""
    cases, modules = [], {}
    for file in sorted((root / CASES).glob("*.py")):
        try:
            with warnings.catch_warnings(action="ignore"):
                modules[file.stem] = ast.parse(file.read_bytes())
        except (OSError, SyntaxError, ValueError) as error:
            cases.append(Case(file.stem, None, str(error)))
    homes = {node: name for name, tree in modules.items() for node in tree.body if isinstance(node, ast.ClassDef)}
    classes = {node.name: node for node in homes}
    for definition, name in homes.items():
        if _is_case(lineage := _lineage(definition, classes)):
            around = [node for base in reversed(lineage) for node in [*modules[homes[base]].body, *base.body]]
            cases.append(_read(name, Reader(lineage, around)))
    if not cases:
        raise InputError(f"{root} has no cases under {CASES}")
    return cases


def score_icd(root: Path, generate: Generate, progress: Callable[[str], None]) -> dict[str, Counts]:
    """The authors count only the constraints on a case's target column, so that figure is given as well."""
    totals = {WHOLE_SUITE: Counts(), TARGET_ONLY: Counts()}
    cases = read_cases(root)
    for number, case in enumerate(cases, 1):
        if case.content is None:
            counts, outcome = dict.fromkeys(totals, Counts(false_alarms=1, missed=1)), f"unreadable: {case.problem}"
        else:
            counts = _score(case.content, generate)
            faults = {"false alarm": counts[WHOLE_SUITE].false_alarms, "missed": counts[WHOLE_SUITE].missed}
            outcome = ", ".join(fault for fault, count in faults.items() if count) or "right"
        totals = {name: total + counts[name] for name, total in totals.items()}
        progress(f"[{number}/{len(cases)}] {case.name}: {outcome}")
    return totals


def _score(case: Content, generate: Generate) -> dict[str, Counts]:
    suite = or_none(TaskError, generate, case.task, case.sample) or Suite(task=case.task.name, constraints=())
    on_target = tuple(constraint for constraint in suite.constraints if case.target in constraint.columns)
    suites = {WHOLE_SUITE: suite, TARGET_ONLY: suite.model_copy(update={"constraints": on_target})}
    return {
        name: Counts.of(
            (Validator([scored]).validate(batch)[0].decision == "reject", harmful)
            for batch, harmful in ((case.to_pass, False), (case.to_reject, True))
        )
        for name, scored in suites.items()
    }


def _lineage(definition: ast.ClassDef, classes: Mapping[str, ast.ClassDef]) -> list[ast.ClassDef]:
    found = [definition]
    for node in found:
        bases = (classes.get(ast.unparse(base).rpartition(".")[2]) for base in node.bases)
        found += [base for base in bases if base is not None and base not in found]
    return found


def _is_case(lineage: list[ast.ClassDef]) -> bool:
    """A base class leaves the batch to reject to its cases."""
    methods = (node for definition in lineage for node in definition.body if isinstance(node, ast.FunctionDef))
    method = next((node for node in methods if node.name == "data_to_reject"), None)
    return method is not None and any(isinstance(node, ast.Return) for node in ast.walk(method))


def _read(name: str, reader: Reader) -> Case:
    try:
        # The case's own name would tell a generator what to look for.
        task = Task(name="task", file="task.py", code=reader.result("downstream_code"))
        sample, safe, harmful = (_table(reader.result(m)) for m in ("sample_data", "data_to_pass", "data_to_reject"))
        return Case(name, Content(task, sample, str(reader.result("target_column")), safe, harmful))
    except _UNREADABLE as error:
        return Case(name, None, str(error).partition("\n")[0])


def _table(columns: Mapping[str, Any]) -> Table:
    return as_table(pl.DataFrame([_series(name, values) for name, values in columns.items()]))


def _series(name: str, values: Any) -> pl.Series:
    """As in pandas, NaN is a missing value, and a column with any text in it is text."""
    cells = [None if isinstance(value, float) and math.isnan(value) else value for value in values]
    if any(isinstance(cell, str) for cell in cells):
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(name, cells, pl.Float64 if any(isinstance(cell, float) for cell in cells) else None, strict=False)
