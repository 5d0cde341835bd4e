"""A backtest's trials, put to another version of the suite. The task is not run: what it did is on record."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from prismadv.assessment.backtest.files import BATCHES
from prismadv.assessment.backtest.result import Backtest, Grade, Trial, require_checked
from prismadv.errors import InputError, SuiteError
from prismadv.evidence.task import Task
from prismadv.suites.suite import InputOptions, Suite
from prismadv.tables.files import read_quietly, read_table
from prismadv.tables.folders import FolderReader
from prismadv.validation.validator import Validator


class Judged(NamedTuple):
    shown: Backtest
    before: Backtest | None = None  # As it was stored, if it was judged again.
    obstacle: str = ""  # Why `shown` is still that of another version.

    def regraded(self) -> dict[str, Grade]:
        """The former grade of each trial that has another now."""
        pairs = zip((self.before or self.shown).trials, self.shown.trials, strict=True)
        return {old.name: old.grade for old, new in pairs if old.grade != new.grade}

    def doubts(self, suite: Suite, task: Task | None) -> Iterator[str]:
        shown, before, obstacle = self
        if obstacle:
            credit = f"The backtest's counts belong to version {shown.suite_version} of the suite, and not to this one."
            yield f"{credit} Its trials could not be judged again: {obstacle}."
        elif shown.trials and shown.trials[0].grade == "blocked needlessly":
            advice = " If the backtest had --reference, --separator, --encoding or --null, repeat them." * bool(before)
            yield f"The suite rejects the unchanged sample, so what it catches proves little.{advice}"
        versions = {shown.code_version, suite.code_version or shown.code_version}
        if len(versions) > 1 and not (task and all(map(task.has_version, versions))):
            yield "The backtest ran other code than the suite was derived from, so other faults may be harmful now."


def judge_for(
    suite: Suite,
    stored: Backtest,
    folder: Path,
    references: Mapping[str, str],
    stated: Callable[[InputOptions], InputOptions],
) -> Judged:
    """`folder` is where the backtest was saved. `stated` changes how the suite would read a batch."""
    if stored.suite_version == suite.version:
        return Judged(stored)
    validator = Validator([suite], references={name: read_table(file) for name, file in references.items()})
    folders = FolderReader(suite, stated)

    def again(trial: Trial) -> Trial:
        path = folder / BATCHES / Path(trial.name).name
        batch = folders.read(path, remarks=False) if folders.takes(path) else read_quietly(path, stated(suite.input))
        [verdict] = validator.validate(batch, rows_named=0)
        if trial is stored.trials[0]:
            require_checked(verdict)
        violated = tuple(result.id for result in verdict.violations)
        return trial.model_copy(update={"decision": verdict.decision, "violated": violated})

    try:
        trials = tuple(map(again, stored.trials))
    except (InputError, SuiteError) as error:
        return Judged(stored, obstacle=str(error))
    return Judged(stored.model_copy(update={"suite_version": suite.version, "trials": trials}), stored)
