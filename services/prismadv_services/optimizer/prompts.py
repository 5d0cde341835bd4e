"""Retraining a source's prompts with SIFTA, one source at a time and in a thread of its own."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from prismadv.generation.evidence import gather
from prismadv.model import Prompts
from prismadv.stream.events import PromptsCandidate, TaskRecord
from prismadv.suites.suite import Suite
from prismadv.tables import read_sample
from prismadv_services.optimizer.examples import Examples
from prismadv_services.optimizer.runs import MAX_CAUSE_LENGTH, Ending, Runs
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.optimizer.store import Store
from prismadv_services.runtime.model import Models
from prismadv_services.storage.location import unpack_sample
from sifta.prompts import Case, retrain

Tasks = Sequence[tuple[TaskRecord, Suite]]


@dataclass
class PromptLearner:
    _settings: OptimizerSettings
    _store: Store
    _examples: Examples
    _runs: Runs
    _models: Models
    _send: Callable[[PromptsCandidate], None]
    _thread: Thread | None = field(default=None, init=False)
    _ended: dict[str, float] = field(default_factory=dict, init=False)

    def start_if_due(self, source: str, prompts: Prompts, tasks: Tasks) -> None:
        if self._thread and self._thread.is_alive():
            return
        rested = time.monotonic() - self._ended.get(source, -math.inf) >= self._settings.retrain_seconds
        if rested and sum(self._new_outcomes(suite) for _, suite in tasks) >= self._settings.retrain_outcomes:
            # A daemon, as a run may take an hour and leaves nothing half done.
            self._thread = Thread(target=self._run, args=(source, prompts, tasks), name="sifta", daemon=True)
            self._thread.start()

    def _new_outcomes(self, suite: Suite) -> int:
        since = self._store.reported_revision(suite.task) - int(self._store.mark(suite.task, "sifta") or 0)
        return sum(not example.inferred for example in self._store.examples(suite.task, suite.code_version, since))

    def _run(self, source: str, prompts: Prompts, tasks: Tasks) -> None:
        revisions = {suite.task: self._store.reported_revision(suite.task) for _, suite in tasks}
        if self._runs.attempt("sifta", source, partial(self._retrain, source, prompts, tasks)):
            for task, revision in revisions.items():
                self._store.set_mark(task, "sifta", str(revision))
        self._ended[source] = time.monotonic()

    def _retrain(self, source: str, prompts: Prompts, tasks: Tasks) -> Ending:
        cases = [case for record, suite in tasks if (case := self._case(record, suite))]
        proposer = self._models.proposer.renewed() if self._models.proposer else None
        retrained = retrain(cases, self._models.for_run(prompts), proposer, self._settings.sifta)
        if not retrained.improved:
            return Ending("unchanged", retrained.summary)
        cause = retrained.summary[:MAX_CAUSE_LENGTH]
        self._send(PromptsCandidate(source=source, prompts=retrained.prompts, parent=prompts.version, cause=cause))
        return Ending("published", cause)

    def _case(self, record: TaskRecord, suite: Suite) -> Case | None:
        registration = record.registration
        # After a rollback the live suite may be of other code than was last registered.
        if not registration.task.has_version(suite.code_version) or not registration.task.needs_sample:
            return None
        if registration.other_samples:
            return None  # A kept batch comes without the other tables.
        # Prompts serve all of a source's tasks, so one consumer that swallows its errors must not shape them.
        if not (observed := [batch for batch in self._examples.load(suite) if not batch.inferred]):
            return None
        with TemporaryDirectory(prefix="prismadv-sample-") as folder:
            file = Path(folder, registration.sample.file)
            file.write_bytes(unpack_sample(registration.sample, record.owner, self._settings.storage))
            sample = read_sample(file, registration.sample.input)
            return Case(gather(registration.task, sample, registration.probes), observed)
