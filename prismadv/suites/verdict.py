"""What a suite says of one batch."""

import json
from operator import not_
from typing import Literal

from pydantic import Field, JsonValue

from prismadv.documents import Document
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.constraint import Basis, Severity
from prismadv.suites.suite import CodeLine

Status = Literal["passed", "violated", "not_applicable", "error"]
Decision = Literal["pass", "reject"]

# Stands among an offending row's values for a field that the record lacks, which differs from null.
ABSENT_MARK = "<absent>"


class OffendingRow(Document):
    row: int = Field(description="The row's position in the batch, from 1.")
    values: dict[str, JsonValue]

    def in_words(self) -> str:
        return ", ".join(
            f"{name} is absent" if value == ABSENT_MARK else f"{name} = {json.dumps(value, ensure_ascii=False)}"
            for name, value in self.values.items()
        )


class Result(Document):
    id: str
    label: str
    table: str | None = Field(None, exclude_if=not_, description="Which of the suite's tables, if not the first.")
    severity: Severity = Field(description="A suspicion whose break chance can explain has `warning` here.")
    basis: Basis | None = Field(None, description="What the check rests on. Older verdicts do not say.")
    support: Support | None = Field(
        None, exclude_if=not_, description="For a suspicion, the records that vouch for it."
    )
    by_chance: bool = Field(False, exclude_if=not_, description="A suspicion was broken, but chance could explain it.")
    status: Status
    observed: float | None = Field(None, description="The metric's value, where it has one.")
    expected: str
    detail: str | None = Field(None, description="What was seen, in words, unless the check passed.")
    offending_rows: tuple[OffendingRow, ...] = ()
    assumption: str | None = Field(None, description="For a violation, what the task takes for granted.")
    lines: tuple[CodeLine, ...] = Field((), description="For a violation, the code that would suffer.")

    @property
    def title(self) -> str:
        """Its label, after the name of its table unless that is the first."""
        return f"{self.table}: {self.label}" if self.table else self.label


class Verdict(Document):
    task: str
    suite_version: str
    decision: Decision
    rows: int = Field(description="Of a batch of several tables, those of the first.")
    results: tuple[Result, ...]

    @property
    def violations(self) -> tuple[Result, ...]:
        return tuple(result for result in self.results if result.status == "violated")
