"""Drafts a new suite for each task whose source has other prompts than its live suite was made with.

What is due follows from the topics alone, so a restart takes up whatever a crash interrupted.
"""

import time
from typing import NamedTuple

import structlog

from prismadv.errors import PrismaDVError
from prismadv.model import Prompts, default_prompts
from prismadv.stream.events import SuiteDraft, TaskRecord
from prismadv.suites.suite import Suite
from prismadv_services.generator.generating import regenerate
from prismadv_services.generator.registry import Registry
from prismadv_services.runtime.model import Models
from prismadv_services.runtime.process import Runtime, counter
from prismadv_services.storage.location import StorageSettings

_LOOK_SECONDS = 0.5
_FIRST_RETRY_SECONDS = 2.0
_LAST_RETRY_SECONDS = 3600.0

log = structlog.get_logger(__name__)


class _Job(NamedTuple):
    record: TaskRecord
    live: Suite
    prompts: Prompts


class _Setback(NamedTuple):
    prompts: str
    pause: float
    until: float


class Regenerator:
    def __init__(self, settings: StorageSettings, registry: Registry, models: Models, runtime: Runtime) -> None:
        self._storage = settings.storage
        self._registry = registry
        self._models = models
        self._stopping = runtime.stopping
        self._setbacks: dict[str, _Setback] = {}
        results = ("drafted", "unchanged", "outdated", "failed")
        self._results = counter(
            runtime.registry, "prismadv_regenerations", "Regenerations with new prompts.", result=results
        )

    def run(self) -> None:
        while not self._stopping.wait(_LOOK_SECONDS):
            with self._registry.lock:
                if self._stopping.is_set():
                    return
                self._registry.poll()
                jobs = [job for task in self._registry.tasks if (job := self._due(task))]
            for job in jobs:
                if not self._stopping.is_set():
                    self._attempt(job)

    def _due(self, task: str) -> _Job | None:
        registry = self._registry
        record, pointer = registry.tasks.get(task), registry.catalogue.live.get(task)
        suite = registry.catalogue.live_suite(task)
        if not (record and pointer and suite) or pointer.pinned or registry.is_registering(task):
            return None
        if not record.registration.task.needs_sample:
            return None  # No model works on a schema or a suite.
        prompts, draft = registry.prompts.live_prompts(pointer.source), registry.drafts.get(task)
        version, setback = prompts.version, self._setbacks.get(task)
        if version == (pointer.prompts or default_prompts().version):
            return None
        if draft and (draft.prompts, draft.parent) == (version, pointer.version):
            return None
        if setback and setback.prompts == version and time.monotonic() < setback.until:
            return None
        return _Job(record, suite, prompts)

    def _attempt(self, job: _Job) -> None:
        task = job.live.task
        try:
            # Without the lock, so that a slow model holds up no rollback.
            result = self._hand_in(job, regenerate(job.record, job.live, self._models, job.prompts, self._storage))
        except Exception as error:
            # One task's trouble must not end the thread that serves all.
            earlier = self._setbacks.get(task)
            pause = min(earlier.pause * 2, _LAST_RETRY_SECONDS) if earlier else _FIRST_RETRY_SECONDS
            self._setbacks[task] = _Setback(job.prompts.version, pause, time.monotonic() + pause)
            unexpected = not isinstance(error, PrismaDVError)
            log.warning("will regenerate later", task=task, seconds=pause, cause=str(error), exc_info=unexpected)
            result = "failed"
        else:
            self._setbacks.pop(task, None)
            log.info("regenerated", task=task, prompts=job.prompts.version, result=result)
        self._results.labels(result).inc()

    def _hand_in(self, job: _Job, suite: Suite) -> str:
        version = job.prompts.version
        with self._registry.lock:
            if self._stopping.is_set():
                return "outdated"
            self._registry.catch_up()
            if self._due(suite.task) != job:
                return "outdated"
            if set(suite.constraints) == set(job.live.constraints):
                self._registry.point(self._registry.catalogue.live[suite.task], prompts=version)
                self._registry.catch_up()
                return "unchanged"
            cause = f"regenerated with the prompts {version}"
            self._registry.submit(SuiteDraft(suite=suite, parent=job.live.version, cause=cause, prompts=version))
            return "drafted"
