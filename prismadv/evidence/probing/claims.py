"""Run the task on the example that a model gives for each of its claims."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from prismadv.errors import InputError, or_none
from prismadv.evidence.faults import Sheet, open_sheet
from prismadv.evidence.probing.damage import Baseline, Observation
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.mutations import rows_a_probe
from prismadv.evidence.probing.report import brief
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.evidence.probing.trials import OutOfTimeError, RunningTask, SampleError, started
from prismadv.evidence.task import Task
from prismadv.suites.constraints.constraint import Constraint, Witness
from prismadv.suites.suite import Suite
from prismadv.tables import Table
from prismadv.tables.files import BatchReader
from prismadv.validation.validator import Validator

Example = Mapping[str, bool | int | float | str | None]

_PART_ROWS = 600


@dataclass(frozen=True)
class Tried:
    witness: Witness | None = None
    is_harmless: bool = False


def try_examples(
    claims: Sequence[tuple[Constraint, Example]],
    task_file: Path,
    task: Task,
    own: NamedSample,
    tables: Sequence[NamedSample],
    command: str,
    seconds: float,
) -> list[Tried | None]:
    """This runs the task's code, on changes to `own`. `tables` is empty unless the task reads several.

    None stands for an example that does not break its check, or that was not run.
    """
    deadline, sample = time.monotonic() + seconds, own.table
    whole = open_sheet(own.path, sample)
    parts = dict.fromkeys(range(0, sample.rows, step) for step in (1 if tables else 1 + sample.rows // _PART_ROWS, 1))
    runner = TaskRunner(command, task_file, own.file, task=task, tables=tables)
    try:
        with started(runner, task, list(parts), lambda rows: whole.take(rows).to_bytes(), deadline) as (running, rows):
            part = sample.take(rows)
            examples = _Examples(running, whole.take(rows), part, own.file, running.baseline_on(part))
            return [examples.attempt(*claim) for claim in claims]
    except SampleError:
        return [None] * len(claims)


@dataclass(frozen=True)
class _Examples:
    task: RunningTask
    sheet: Sheet
    part: Table
    file_name: str
    baseline: Baseline

    def attempt(self, check: Constraint, example: Example) -> Tried | None:
        if not example or not all(map(self.sheet.can_edit, example)):
            return None
        everywhere, few = range(self.part.rows), max(2, rows_a_probe(self.part.rows))
        # A check on the batch as a whole may only break when all rows change.
        for rows in (everywhere[:: max(1, len(everywhere) // few)][:few], everywhere):
            if time.monotonic() < self.task.deadline and (batch := self._breaking(check, example, rows)):
                if (run := or_none(OutOfTimeError, self.task.run, batch)) is None:
                    return None
                change = " and ".join(f"{name} set to {value!r}" for name, value in example.items())
                return _tried(self.baseline.compare(run, example, len(rows)), f"{change} in {len(rows)} rows")
        return None

    def _breaking(self, check: Constraint, example: Example, rows: Sequence[int]) -> bytes | None:
        """The changed part, if it breaks the check."""
        validator = Validator([Suite(task="claim", constraints=(check.revised(support=None, min_rows=0),))])
        sheet = self.sheet
        with TemporaryDirectory(prefix="prismadv-") as folder:
            try:
                for name, value in example.items():
                    sheet = sheet.with_cells(name, dict.fromkeys(rows, value))
                (file := Path(folder, self.file_name)).write_bytes(batch := sheet.to_bytes())
                [verdict] = validator.validate(BatchReader(self.part.options, validator.columns).read(file))
            except (InputError, ValueError, OverflowError):
                return None
        return batch if verdict.violations else None


def _tried(seen: Observation, change: str) -> Tried:
    if seen.effect in ("crash", "damage"):
        return Tried(Witness(effect=seen.effect, change=brief(change), detail=brief(seen.detail)))
    # A wrong result mostly looks like any other, so only an unchanged one clears the task.
    return Tried(is_harmless=seen.effect == "none" and seen.influence == "none")
