"""The tasks of one source, and which of them cannot be served at the moment."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import structlog

from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.validator.rulings import GatedTask, Judgement
from prismadv_services.validator.waiting import Wait

log = structlog.get_logger(__name__)

# A retry may take the whole time limit from the other tasks, so retries grow rare.
_MAX_BACKOFF = 64


@dataclass(frozen=True)
class _Setback:
    cause: str
    backoff: int
    until: float
    # Its topics take no records, so even a task that wants unvalidated ones has to wait.
    is_blocked: bool


class Roster:
    def __init__(self, source: str, settings: ValidatorSettings) -> None:
        self.tasks: dict[str, GatedTask] = {}
        # For each pending topic that exists, its task and its partition count. A source may have outgrown it, and
        # what is parked there must still come first.
        self.parking: dict[str, str] = {}
        self.room: dict[str, int] = {}
        self._source = source
        self._settings = settings
        self._unwritable: dict[str, str] = {}
        # For each task, in how many of the source's partitions it can be served.
        self._widths: dict[str, int] = {}
        self._quarantine_widths: dict[str, int] = {}
        self._parking_refused_until: dict[str, float] = {}
        self._unknown: set[str] = set()
        self._setbacks: dict[str, _Setback] = {}
        # By task and partition, for the first batch that has no ruling.
        self.waits: dict[tuple[str, int], Wait] = {}

    def update(self, tasks: Sequence[GatedTask], counts: Mapping[str, int]) -> None:
        topics = self._settings.topics
        unknown = {t.name for t in tasks if topics.gated(t.name) not in counts and topics.pending(t.name) not in counts}
        # One that has been served must wait for its topics, or it would miss records. A shared one needs none to wait.
        unknown -= self.tasks.keys() | {task.name for task in tasks if task.is_shared}
        for name in unknown - self._unknown:
            log.warning("task starts once its topics exist", task=name, source=self._source)
        served = {task.name: task for task in sorted(tasks, key=lambda task: task.name) if task.name not in unknown}
        changed = {name: task for name, task in served.items() if self.tasks.get(name) != task}
        if changed:
            versions = {name: task.suite and task.suite.version for name, task in changed.items()}
            log.info("suites taken up", source=self._source, versions=versions)
        self._setbacks = {name: self._setbacks[name] for name in self._setbacks.keys() & served.keys() - changed.keys()}
        self.waits = {at: wait for at, wait in self.waits.items() if at[0] in served and at[0] not in changed}
        unwritable = {name: cause for name, task in served.items() if (cause := self._problem(task, counts))}
        for name, cause in unwritable.items() - self._unwritable.items():
            log.warning("task cannot be served", task=name, cause=cause)
        self._unwritable = unwritable
        self._widths = {name: min(counts.get(o, 0) for o in self._following(task)) for name, task in served.items()}
        self._quarantine_widths = {name: counts.get(topics.quarantine(name), 1) for name in served}
        pending = {topics.pending(name): name for name in served}
        self.parking = {topic: name for topic, name in pending.items() if topic in counts}
        self.room = {topic: counts[topic] for topic in self.parking}
        self.tasks, self._unknown = served, unknown

    def servable(self, name: str, partition: int = 0) -> GatedTask | None:
        """None if the task's records have to wait."""
        if partition >= self._widths[name] or ((wait := self.waits.get((name, partition))) and not wait.is_over()):
            return None
        task, setback = self.tasks[name], self._setbacks.get(name)
        if setback is not None and time.monotonic() < setback.until:
            return None if setback.is_blocked or task.waits_for_a_verdict else replace(task, trouble=setback.cause)
        return None if name in self._unwritable or (task.suite is None and task.waits_for_a_verdict) else task

    def can_park(self, name: str, partition: int) -> bool:
        """A shared task waits in the source."""
        is_refused = self.tasks[name].is_shared or time.monotonic() < self._parking_refused_until.get(name, 0)
        return not is_refused and partition < self.room.get(self._settings.topics.pending(name), 0)

    def shared(self, partition: int) -> dict[str, int]:
        """The shared tasks, each with the partition of its quarantine that takes this one's records."""
        return {name: partition % self._quarantine_widths[name] for name, task in self.tasks.items() if task.is_shared}

    def note_waits(self, judgement: Judgement, names: Collection[str]) -> None:
        """For these tasks the batch is the first that had no ruling."""
        partition = judgement.batch.partition
        for name in [*judgement.failures, *(ruling.verdict.task for ruling in judgement.rulings)] if self.waits else ():
            if name in names:
                self.waits.pop((name, partition), None)
        self.waits |= {(name, partition): wait for name, wait in judgement.waits.items() if name in names}

    def waiting_since(self, name: str) -> float:
        """The time of its oldest batch that waits for a key, or 0. Its backlog may be far older, and yet move."""
        times = [wait.since for (task, _), wait in self.waits.items() if task == name]
        return 0 if name in self._setbacks or name in self._unwritable else min(times, default=0)

    def failed(self, name: str, cause: str, is_blocked: bool = False) -> None:
        before = self._setbacks.get(name)
        if before is None or before.cause != cause:
            log.warning("task cannot be served", task=name, cause=cause)
        if before is None or time.monotonic() >= before.until or (is_blocked and not before.is_blocked):
            backoff = min(2 * before.backoff, _MAX_BACKOFF) if before else 1
            until = time.monotonic() + backoff * self._settings.retry_seconds
            self._setbacks[name] = _Setback(cause, backoff, until, is_blocked)

    def refused(self, refusals: Mapping[str, str]) -> bool:
        """True if one of these topics is a task's own."""
        parking = [self.parking[topic] for topic in refusals.keys() & self.parking.keys()]
        until = time.monotonic() + _MAX_BACKOFF * self._settings.retry_seconds
        self._parking_refused_until |= dict.fromkeys(parking, until)
        blocked = {task.name: topic for task in self.tasks.values() for topic in refusals.keys() & self._outputs(task)}
        for name, topic in blocked.items():
            self.failed(name, f"{topic} refuses a record: {refusals[topic]}", is_blocked=True)
        return bool(blocked or parking)

    def served(self, name: str) -> None:
        # A setback that is still running came after the batch that went well.
        if (setback := self._setbacks.get(name)) and time.monotonic() >= setback.until:
            del self._setbacks[name]
            log.info("task is served again", task=name)

    def _outputs(self, task: GatedTask) -> list[str]:
        topics = self._settings.topics
        audit = [topics.audit(task.name)] if task.policy.audit_share else []
        others = [topics.decisions(self._source)] if task.is_shared else audit
        return [topics.gated(task.name), topics.quarantine(task.name), *others]

    def _following(self, task: GatedTask) -> list[str]:
        """The outputs that need as many partitions as the source has."""
        return [self._settings.topics.decisions(self._source)] if task.is_shared else self._outputs(task)

    def _problem(self, task: GatedTask, counts: Mapping[str, int]) -> str | None:
        outputs = self._outputs(task)
        if self._source in outputs:
            return f"{self._source} is both the source and an output of the task"
        return next((f"the topic {name} does not exist" for name in outputs if name not in counts), None)
