"""Run the task once on a changed sample. A run that is out of time has no result, and never counts as harm."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from prismadv.evidence.faults import Sheet
from prismadv.evidence.probing.damage import Baseline, Observation
from prismadv.evidence.probing.mutations import Mutations
from prismadv.evidence.probing.report import Finding
from prismadv.evidence.probing.runner import Batch, Run, TaskRunner
from prismadv.evidence.profile import RecordTree
from prismadv.tables import Table

_LEAST_PATIENCE = 5


class OutOfTimeError(Exception):
    """The budget is spent, or a run took too long. On a busy machine neither says anything of the task."""


@dataclass
class RunningTask:
    """A task that got through its unchanged sample twice, and the time that is left for more runs."""

    runner: TaskRunner
    pool: ThreadPoolExecutor
    clean: tuple[Run, Run]
    deadline: float
    patience: float = math.inf  # The most seconds for one run.
    seconds: list[float] = field(default_factory=list)  # Those of each further run.

    def run(self, batch: Batch) -> Run:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTimeError
        run = self.runner.run(batch, min(left, self.patience))
        self.seconds.append(run.seconds)
        if run.status == "timed_out":
            raise OutOfTimeError
        return run

    def baseline_on(self, sample: Table) -> Baseline:
        return Baseline(*self.clean, RecordTree(sample.records()) if sample.format == "jsonl" else sample.frame)


class Trials:
    def __init__(self, task: RunningTask, mutations: Mutations) -> None:
        self.task, self.mutations = task, mutations
        self.baseline = Baseline(*task.clean, mutations.part)
        task.patience = max(_LEAST_PATIENCE, 10 * task.clean[1].seconds)

    def run(self, sheet: Sheet) -> Run:
        return self.task.run(sheet.to_bytes())

    def observe(self, run: Run, changes: Sequence[Finding]) -> Observation:
        columns = self.mutations.touched([change.column for change in changes])
        return self.baseline.compare(run, columns, len(changes[0].rows) or len(self.mutations.rows))

    def outcome(self, change: Finding, *beside: Finding) -> Finding:
        """The change with what it did, when the others are made as well."""
        changes = [change, *beside]
        return with_outcome(change, self.observe(self.run(self.mutations.sheet(*changes)), changes))


def with_outcome(change: Finding, seen: Observation) -> Finding:
    return change.model_copy(update=seen.reported() | {"noticed": seen.influence == "computed"})
