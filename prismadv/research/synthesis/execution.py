"""Run a task to verify it and to label batches, under the probes' limits."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from prismadv.evidence.probing.runner import Limits, TaskRunner
from prismadv.evidence.task import Task
from prismadv.research.bench.eid_cases import ASSERTION_BLOCK, BATCH_FILE, stripped, write_task
from prismadv.research.bench.environment import without_secrets

MAX_BLOCKS = 30
_MARKER = re.compile(r"^[ \t]*# ASSERTION_(START|END)", re.MULTILINE)
_ASSERT = re.compile(r"^[ \t]*assert\b", re.MULTILINE)
_MAX_DETAIL_LENGTH = 500


@dataclass(frozen=True)
class Failure:
    problem: str
    detail: str = ""  # The task's own words, which may quote the data.

    def __str__(self) -> str:
        return f"{self.problem}: {self.detail}" if self.detail else self.problem


@dataclass(frozen=True)
class Executor:
    command: str
    sample: Path
    clean_batch: Path
    limits: Limits
    is_model_written: bool

    def verify(self, task: Task) -> Failure | None:
        """With all blocks, none and each alone; and on the clean batch, or no label would be the fault's doing."""
        blocks = len(ASSERTION_BLOCK.findall(task.code))
        if problem := self._form_problem(task, blocks):
            return Failure(problem)
        trials = [("with all assertion blocks", task, self.sample)]
        if stripped(task).code_version != task.code_version:
            trials.append(("with no assertion block", _keeping(task, None), self.sample))
        if blocks > 1:
            trials += [(f"with only assertion block {n + 1}", _keeping(task, n), self.sample) for n in range(blocks)]
        trials.append(("on other clean rows of the table", task, self.clean_batch))
        with self._runner(task) as (runner, folder):
            for mode, variant, batch in trials:
                write_task(variant, folder)
                if (run := runner.run(batch)).status != "succeeded":
                    place = f" at line {run.line}" if run.line else ""
                    detail = run.exception.replace(f"{folder}/", "")[:_MAX_DETAIL_LENGTH]
                    return Failure(f"it {run.status.replace('_', ' ')}{place} {mode}", detail)
        return None

    def run_on(self, task: Task, batches: Sequence[Path]) -> list[str]:
        """The status of each run."""
        with self._runner(task) as (runner, _):
            return list(runner.pool.map(lambda batch: runner.run(batch).status, batches))

    def _form_problem(self, task: Task, blocks: int) -> str | None:
        if _MARKER.findall(task.code) != ["START", "END"] * blocks:
            return "each # ASSERTION_START needs its # ASSERTION_END, on lines of their own and not nested"
        if self.is_model_written and not 1 <= blocks <= MAX_BLOCKS:
            return f"it has {blocks} assertion blocks, and must have 1 to {MAX_BLOCKS}"
        if self.is_model_written and _ASSERT.search(stripped(task).code):
            return "an assert stands outside the assertion blocks, and gives an assumption away"
        return None

    @contextmanager
    def _runner(self, task: Task) -> Iterator[tuple[TaskRunner, Path]]:
        environment = without_secrets if self.is_model_written else nullcontext
        with TemporaryDirectory(prefix="prismadv-task-", ignore_cleanup_errors=True) as folder, environment():
            # A user's task may use a library that does not survive a fork.
            file = write_task(task, Path(folder))
            with TaskRunner(self.command, file, BATCH_FILE, self.limits, warm=self.is_model_written) as runner:
                yield runner, Path(folder)


def _keeping(task: Task, kept: int | None) -> Task:
    """The other blocks become blank lines, so that a failure names the line of the whole script."""
    numbers = iter(range(len(task.code)))
    code = ASSERTION_BLOCK.sub(
        lambda block: block[0] if next(numbers) == kept else "\n" * block[0].count("\n"), task.code
    )
    return Task.model_validate(stripped(task).model_dump() | {"code": code})
