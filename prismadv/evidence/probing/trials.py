"""Start a task on its sample, and run it on changed ones. A run that is out of time never counts as harm."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from prismadv.errors import TaskError
from prismadv.evidence.faults import Sheet
from prismadv.evidence.probing.damage import Baseline
from prismadv.evidence.probing.mutations import Mutations
from prismadv.evidence.probing.report import Finding, Influence, brief
from prismadv.evidence.probing.runner import Batch, Run, TaskRunner
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.task import Task
from prismadv.tables import Table

_LEAST_PATIENCE = 5
_Part = TypeVar("_Part")


class SampleError(TaskError):
    """The task does not get through its unchanged sample."""


class OutOfTimeError(Exception):
    """The budget is spent, or a run took too long. On a busy machine neither says anything of the task."""


@dataclass
class RunningTask:
    """A task that got through its unchanged sample twice, and the time that is left for more runs."""

    runner: TaskRunner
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


@contextmanager
def started(
    runner: TaskRunner,
    task: Task,
    parts: Sequence[_Part],
    batch_of: Callable[[_Part], Batch],
    deadline: float = math.inf,
    trace: bool = False,
) -> Iterator[tuple[RunningTask, _Part]]:
    """The task, and the first of these parts of its sample that it gets through. If there is none, `SampleError`."""
    causes: dict[int, str] = {}
    # Some libraries do not survive a fork, so a task that fails warm is tried cold.
    for is_warm in dict.fromkeys([runner.is_warm, False]):
        runner.is_warm = is_warm
        with runner:
            for number, part in enumerate(parts):
                budget = max(deadline - time.monotonic(), 1) if deadline < math.inf else None
                first, second = runner.pool.map(partial(runner.run, batch_of(part), budget), (trace, False))
                if first.status == second.status == "succeeded":
                    yield RunningTask(runner, (first, second), deadline), part
                    return
                failed = first if second.status == "succeeded" else second
                if failed.status == "timed_out" and budget:
                    raise SampleError("the time budget ran out before the task finished on the unchanged sample")
                if causes.get(number) == failed.exception:
                    break
                causes[number] = failed.exception
    raise SampleError(failure_on_sample(failed, task.path))


def failure_on_sample(run: Run, task_file: str) -> str:
    file, line = run.module_line or (task_file, run.line)
    return brief(f"the task fails on the unchanged sample{f' at {file}:{line}' if line else ''}: {run.exception}")


class Trials:
    def __init__(self, task: RunningTask, mutations: Mutations) -> None:
        self.task, self.mutations = task, mutations
        self.baseline = Baseline(*task.clean, mutations.part)
        task.patience = max(_LEAST_PATIENCE, 10 * task.clean[1].seconds)

    def run(self, sheet: Sheet) -> Run:
        return self.task.run(sheet.to_bytes())

    def attempt(self, change: Finding, *beside: Finding) -> tuple[Finding, Influence, Run]:
        """The change with what it did, when the others are made as well."""
        run = self.run(self.mutations.sheet(change, *beside))
        columns = [one.column for one in (change, *beside)]
        seen = self.baseline.compare(run, columns, len(change.rows) or len(self.mutations.rows))
        finding = change.model_copy(update=seen.reported() | {"noticed": seen.influence == "computed"})
        return finding, seen.influence, run

    def harms(self, *changes: Finding) -> bool:
        return self.attempt(*changes)[0].is_harmful
