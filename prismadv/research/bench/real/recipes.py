"""The benchmark holds no batches, only recipes. They are remade here, from each recipe's name and parameters."""

import re
from collections.abc import Callable
from itertools import cycle
from random import Random
from typing import Any, Literal

from pydantic import BaseModel, Field

from prismadv.evidence.faults import OPERATORS, Sheet, rewrites
from prismadv.evidence.faults.rewrites import Cells, NotApplicableError, Rewrite, Target
from prismadv.evidence.profile import ColumnProfile
from prismadv.tables import Table

_ROW_NUMBER = re.compile(r"\{row_number(?::0([0-9])d)?\}")
_Value = bool | int | float | str | None


class Parameters(BaseModel):
    severity: float = Field(gt=0, le=1, description="The share of rows.")
    random_state: int = 0
    strategy: str = ""
    mode: str = ""
    factor: float | None = None
    truncation_length: int | None = None
    min_value: float | None = None
    max_value: float | None = None
    replacement_values: list[_Value] | dict[str, list[_Value]] = []
    template: str = ""
    dependent_columns: list[str] = []


class Corruption(BaseModel):
    kind: str = Field(alias="class")
    columns: list[str] = Field(min_length=1)
    params: Parameters


class Recipe(BaseModel):
    table: str
    corruption: Corruption
    expected_current_outcome: Literal["safe", "unsafe"]

    @property
    def is_harmful(self) -> bool:
        return self.expected_current_outcome == "unsafe"


def remake(corruption: Corruption, sheet: Sheet, table: Table) -> Sheet:
    """Raises `NotApplicableError` for a recipe that is unknown, does not fit the table, or changes nothing."""
    given = corruption.params
    variant = given.strategy or given.mode
    if (known := _REWRITES.get((corruption.kind, variant))) is None:
        raise NotApplicableError(f"there is no operator for {corruption.kind} {variant}".strip())
    kinds, rewrite = known
    factor = given.factor or (100 if corruption.kind == "Scaling" else 10)
    options = given.model_dump() | {"length": given.truncation_length, "deviations": 1, "factor": factor}
    changed = False
    for name in given.dependent_columns or corruption.columns:
        if name not in table.frame.columns or not sheet.can_edit(name):
            raise NotApplicableError("its table lacks a column that it names")
        column = ColumnProfile(table.frame[name])
        if kinds and column.kind not in kinds:
            raise NotApplicableError(f"it needs a column of the kind {' or '.join(kinds)}")
        # One seed for all columns, so that they change in the same rows.
        random = Random(given.random_state)
        present = column.values.is_not_null().arg_true().to_list()
        rows = random.sample(present, min(len(present), max(1, round(given.severity * table.rows))))
        target = Target(column, rows, options, random)
        cells = rewrite(target)
        changed |= any(new != target.cells[row] for row, new in cells.items())
        sheet = sheet.with_cells(name, cells)
    if not changed:
        raise NotApplicableError("it changes nothing")
    return sheet


def _cycled(target: Target) -> Cells:
    values = target.options["replacement_values"]
    if isinstance(values, dict):
        values = values.get(target.column.name, [])
    return dict(zip(target.rows, cycle(values), strict=False))


def _templated(target: Target) -> Cells:
    def filled(row: int) -> str:
        numbered = _ROW_NUMBER.sub(lambda found: str(row).zfill(int(found[1] or 0)), target.options["template"])
        return numbered.replace("{column}", target.column.name)

    return {row: filled(row) for row in target.rows}


def _copied(target: Target) -> Cells:
    """Unlike `duplicate_keys`, this also takes a column that is no key."""
    others = sorted(set(target.column.values.is_not_null().arg_true()) - set(target.rows))
    return {row: target.column.values[target.random.choice(others)] for row in target.rows if others}


def _another(target: Target) -> Cells:
    """Unlike `dependency`, this does not ask that the dependency held."""
    values = target.column.present.unique(maintain_order=True).head(50).to_list()
    choices = {row: [value for value in values if value != old] for row, old in target.cells.items()}
    return {row: target.random.choice(others) for row, others in choices.items() if others}


def _majority(target: Target) -> Cells:
    return dict.fromkeys(target.rows, target.column.present.mode().sort()[0])


def _extreme(target: Target) -> Cells:
    peak = max(target.column.ends or (0,), key=abs)
    return rewrites.numbers(target, lambda _: peak * target.options["factor"])


def _outside(*sides: int) -> Rewrite:
    """By up to the range's width, on one of these sides."""

    def rewrite(target: Target) -> Cells:
        least, most = target.column.ends or (0, 0)
        least = least if target.options["min_value"] is None else target.options["min_value"]
        most = most if target.options["max_value"] is None else target.options["max_value"]
        draw: Callable[[Any, Any], float] = target.random.randint if target.column.is_whole else target.random.uniform

        def beyond(_: float) -> float:
            step = draw(1, max(1, int(most - least)))
            return float(most + step if target.random.choice(sides) > 0 else least - step)

        return rewrites.numbers(target, beyond)

    return rewrite


def _ours(name: str) -> tuple[tuple[str, ...], Rewrite]:
    operator = OPERATORS[name]
    assert operator.rewrite is not None
    return operator.kinds, operator.rewrite


# By class, and strategy or mode: the kinds of column that it takes (none: any), and what it does.
_REWRITES: dict[tuple[str, str], tuple[tuple[str, ...], Rewrite]] = {
    ("MaskValues", ""): _ours("nulls"),
    ("StringNoise", "case"): _ours("case"),
    ("StringTruncation", ""): _ours("truncation"),
    ("DataTypeViolation", "strings_in_numeric"): _ours("type"),
    ("GaussianNoise", ""): _ours("noise"),
    ("DateFormatCorruption", "format_mixing"): _ours("date_format"),
    ("ForeignKeyViolation", "invalid_values"): _ours("foreign_keys"),
    ("Scaling", ""): _ours("scale"),
    ("OutlierInjection", "extreme_values"): (("number",), _extreme),
    ("RangeViolation", "above_max"): (("number",), _outside(1)),
    ("RangeViolation", "random"): (("number",), _outside(-1, 1)),
    ("ValueReplacement", "cycle"): ((), _cycled),
    ("ValueReplacement", "unique_template"): ((), _templated),
    ("UniqueConstraintViolation", "exact_duplicates"): ((), _copied),
    ("FunctionalDependencyViolation", ""): ((), _another),
    ("ImbalancedCategories", "majority_only"): ((), _majority),
}
