"""What a backtest found: for each batch, what it did to the task and what the suite said of it."""

from operator import not_
from os import PathLike
from pathlib import Path
from typing import Literal

from pydantic import Field

from prismadv.assessment.scores import Counts
from prismadv.documents import Document, Name, load_document
from prismadv.errors import SuiteError
from prismadv.evidence.probing.report import Influence
from prismadv.suites.verdict import Decision, Verdict

RESULT_FILE = "backtest.json"

Truth = Literal["harmful", "safe", "unknown"]
Grade = Literal["caught", "missed", "blocked needlessly", "passed", "unknown"]


class Trial(Document):
    name: str = Field(description="The name of the batch's file, or of its folder.")
    fault: str = Field(description="What was done to the sample, in words.")
    table: str | None = Field(None, exclude_if=not_, description="Which was changed, if not the first.")
    columns: tuple[str, ...] = ()
    truth: Truth = Field(description="Safe means that no harm was seen; unknown, that there was a doubtful sign.")
    detail: str = Field("", description="The crash, the damage or the doubtful sign.")
    line: int | None = Field(None, description="Where the task crashed or warned.")
    influence: Influence = Field("unknown", description="What the changed values did to the task's output.")
    decision: Decision
    violated: tuple[str, ...] = Field((), description="The ids of the violated constraints, warnings included.")

    @property
    def grade(self) -> Grade:
        if self.truth == "unknown":
            return "unknown"
        if self.truth == "harmful":
            return "caught" if self.decision == "reject" else "missed"
        return "blocked needlessly" if self.decision == "reject" else "passed"

    @property
    def is_surely_safe(self) -> bool:
        """The task computed what it does on the sample, so no result can be wrong."""
        return self.truth == "safe" and self.influence in ("none", "copied")


class Backtest(Document):
    format: Literal[1] = 1
    task: Name
    suite_version: str
    code_version: str = Field(description="The hash of the code that was run.")
    seed: int = 0
    task_asserts: bool = Field(False, description="The task fails on wrong results, so a clean run is a success.")
    trials: tuple[Trial, ...]

    def outcome_of(self, trial: Trial) -> str:
        """Empty where results changed unchecked: a success would demote the checks against wrong results."""
        if trial.truth == "harmful":
            return "failed"
        return "succeeded" if trial.is_surely_safe or (self.task_asserts and trial.truth == "safe") else ""

    @property
    def counts(self) -> Counts:
        """Trials whose truth is unknown are left out."""
        known = [trial for trial in self.trials if trial.truth != "unknown"]
        return Counts.of((trial.decision == "reject", trial.truth == "harmful") for trial in known)

    def failing_grades(self, max_misses: int = 0, max_false_alarms: int | None = None) -> set[Grade]:
        """The kinds of error that exceed their tolerance."""
        failing: set[Grade] = {"missed"} if self.counts.missed > max_misses else set()
        if max_false_alarms is not None and self.counts.false_alarms > max_false_alarms:
            failing.add("blocked needlessly")
        return failing


def require_checked(verdict: Verdict) -> None:
    """A blocking check that cannot be evaluated on the sample would pass for one that catches nothing."""
    for result in verdict.results:
        if result.status == "error" and result.severity == "error":
            raise SuiteError(f"cannot check {result.title!r} on the sample: {result.detail}")


def load_backtest(path: str | PathLike[str]) -> Backtest:
    """From `backtest.json`, or the folder that holds it."""
    file = Path(path) / RESULT_FILE if Path(path).is_dir() else Path(path)
    return load_document(Backtest, file, "backtest")
