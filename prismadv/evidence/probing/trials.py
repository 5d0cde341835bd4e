"""Single runs of the task on a changed sample. Time can leave one without a result, but never changes a result."""

import time
from collections.abc import Sequence

from prismadv.evidence.faults import Sheet
from prismadv.evidence.probing.damage import Baseline, Observation
from prismadv.evidence.probing.mutations import Mutations
from prismadv.evidence.probing.report import Finding, brief
from prismadv.evidence.probing.runner import Run, TaskRunner

_LEAST_PATIENCE = 5


class OutOfTimeError(Exception):
    """The budget is spent, or a run took too long. On a busy machine neither says anything of the task."""


class Trials:
    def __init__(
        self, runner: TaskRunner, mutations: Mutations, rows: int, baseline: tuple[Run, Run], deadline: float
    ) -> None:
        """`rows` is the size of the part of the sample that is used."""
        self._runner, self._rows = runner, rows
        self.mutations, self.deadline = mutations, deadline
        self.baseline = Baseline(*baseline, mutations.part)
        self.patience = max(_LEAST_PATIENCE, 10 * baseline[1].seconds)
        self.seconds = [run.seconds for run in baseline]

    def run(self, sheet: Sheet) -> Run:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise OutOfTimeError
        run = self._runner.run(sheet.to_bytes(), min(left, self.patience))
        self.seconds.append(run.seconds)
        if run.status == "timed_out":
            raise OutOfTimeError
        return run

    def observe(self, run: Run, changes: Sequence[Finding]) -> Observation:
        columns = self.mutations.touched([change.column for change in changes])
        return self.baseline.compare(run, columns, len(changes[0].rows) or self._rows)

    def outcome(self, change: Finding, *beside: Finding) -> Finding:
        """The change with what it did, when the others are made as well."""
        changes = [change, *beside]
        return with_outcome(change, self.observe(self.run(self.mutations.sheet(*changes)), changes))


def with_outcome(change: Finding, seen: Observation) -> Finding:
    module, line = seen.module_line or (None, seen.line)
    outcome = {"effect": seen.effect, "noticed": seen.influence == "computed", "detail": brief(seen.detail)}
    return change.model_copy(update=outcome | {"line": line, "module": module})
