"""The validator's Prometheus metrics."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from prismadv.stream.events import VerdictEvent
from prismadv.suites.coverage import summarise
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.validator.rulings import GatedTask, Judgement

_DECISIONS = ("pass", "reject", "shadow_reject", "unvalidated", "off")
_STATUSES = ("checked", "read", "lost")
_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 7.5, 10, 30, 60, 120, 300)


class ValidatorMetrics:
    """Each source may have a thread of its own: the client's metrics lock themselves, and our state is by source."""

    def __init__(self, registry: CollectorRegistry) -> None:
        counter, gauge = partial(Counter, registry=registry), partial(Gauge, registry=registry)
        histogram = partial(Histogram, labelnames=["source"], buckets=_SECONDS, registry=registry)
        self._batches = counter("prismadv_batches", f"Verdicts: {', '.join(_DECISIONS)}.", ["task", "decision"])
        self._rows = counter("prismadv_rows", "Rows of the judged batches.", ["task", "decision"])
        self._violations = counter("prismadv_violations", "Violated checks.", ["task", "severity"])
        self.check_errors = counter("prismadv_check_errors", "Checks and evaluations that could not run.", ["task"])
        self._undecodable = counter("prismadv_undecodable_records", "Records that could not be decoded.", ["source"])
        self._set_aside = counter("prismadv_set_aside_records", "Records quarantined by reference.", ["task"])
        self.failed_commits = counter("prismadv_failed_commits", "Transactions that are tried again.", ["source"])
        self.evaluation = histogram("prismadv_evaluation_seconds", "Time to decode and judge a batch.")
        self._latency = histogram("prismadv_added_latency_seconds", "From a batch's first record to its commit.")
        self.waiting = gauge("prismadv_source_waiting", "1 while no task of the source can be served.", ["source"])
        self._lag = gauge("prismadv_lag_records", "Offsets not yet passed on, on our partitions.", ["source"])
        self._oldest = gauge("prismadv_oldest_waiting_seconds", "The age of the oldest lagging record.", ["source"])
        self._held = gauge("prismadv_held_seconds", "How long the task has had parked records.", ["task"])
        self._missing = gauge("prismadv_suite_missing", "1 while the task has no usable suite.", ["task"])
        self.suite_age = gauge("prismadv_suite_age_seconds", "Time since the live suite was published.", ["task"])
        self._fields = gauge("prismadv_suite_fields", "Fields that the task's code names.", ["task", "status"])
        self._blind = gauge("prismadv_suite_blind", "1 while the live suite is empty or mostly lost.", ["task"])
        self._key_waits = counter("prismadv_key_waits", "Judgements put off for a reference topic.", ["task"])
        self._reference_bytes = gauge("prismadv_reference_bytes", "What counts against reference_bytes.", ["topic"])
        self._skipped = counter("prismadv_undecodable_references", "Reference records that were skipped.", ["topic"])
        self._reference_topics: set[str] = set()
        # A task may move from one source to another, and its gauges with it.
        self._watching = Lock()
        self._tasks: dict[str, set[str]] = defaultdict(set)
        self._waiting_since: dict[str, dict[int, float]] = defaultdict(dict)
        self._last_passed: dict[tuple[str, int], float] = {}

    def watch(self, source: str, tasks: Sequence[GatedTask]) -> None:
        """Start the counts at zero, so that the first rejection shows as an increase."""
        with self._watching:
            for family in (self._undecodable, self.failed_commits, self.waiting, self.evaluation, self._latency):
                family.labels(source)
            for task in tasks:
                self._missing.labels(task.name).set(task.suite is None)
                self._cover(task)
                for counter in (self.check_errors, self._set_aside, self._key_waits):
                    counter.labels(task.name)
                for severity in ("error", "warning"):
                    self._violations.labels(task.name, severity)
                for decision in _DECISIONS:
                    self._batches.labels(task.name, decision)
                    self._rows.labels(task.name, decision)
            before, self._tasks[source] = self._tasks[source], {task.name for task in tasks}
            for gone in before.difference(*self._tasks.values()):
                for gauge in (self._held, self._missing, self.suite_age, self._blind):
                    with suppress(KeyError):
                        gauge.remove(gone)
                self._forget_fields(gone)

    def _cover(self, task: GatedTask) -> None:
        coverage = summarise(task.suite) if task.suite else None
        # Nobody relies on the suite of a task that is switched off.
        self._blind.labels(task.name).set(coverage is not None and coverage.is_blind and task.policy.mode != "off")
        if coverage is None:
            self._forget_fields(task.name)
            return
        for status, count in zip(_STATUSES, (coverage.checked, coverage.read, len(coverage.lost)), strict=True):
            self._fields.labels(task.name, status).set(count)

    def _forget_fields(self, task: str) -> None:
        for status in _STATUSES:
            with suppress(KeyError):
                self._fields.remove(task, status)

    def forget(self, source: str) -> None:
        self.watch(source, [])
        for gauge in (self.waiting, self._lag, self._oldest):
            gauge.labels(source).set(0)

    def count(self, judgement: Judgement) -> None:
        self._undecodable.labels(judgement.batch.source).inc(len(judgement.undecodable))
        for verdict in (ruling.verdict for ruling in judgement.rulings):
            self._batches.labels(verdict.task, _decision(verdict)).inc()
            self._rows.labels(verdict.task, _decision(verdict)).inc(verdict.rows)
            if verdict.set_aside:
                self._set_aside.labels(verdict.task).inc(verdict.set_aside)
            for result in verdict.results:
                if result.status == "error":
                    self.check_errors.labels(verdict.task).inc()
                else:
                    self._violations.labels(verdict.task, result.severity).inc()

    def count_waits(self, judgement: Judgement) -> None:
        for task in judgement.waits:
            self._key_waits.labels(task).inc()

    def skip_references(self, topic: str, count: int) -> None:
        self._skipped.labels(topic).inc(count)

    def measure_references(self, sizes: Mapping[str, int]) -> None:
        for topic in self._reference_topics - sizes.keys():
            self._reference_bytes.remove(topic)
        for topic, size in sizes.items():
            self._reference_bytes.labels(topic).set(size)
            self._skipped.labels(topic)
        self._reference_topics = set(sizes)

    def advance(self, source: str, batches: Sequence[SourceBatch]) -> None:
        for batch in batches:
            self._latency.labels(source).observe(time.monotonic() - batch.opened)
            self._last_passed[source, batch.partition] = batch.records[-1][2] / 1000

    def measure(self, source: str, lags: Mapping[int, int], held_since: Mapping[str, float]) -> None:
        """The oldest waiting record came after the last one that was passed on, and after the lag was last zero."""
        now, before = time.time(), self._waiting_since[source]
        since = self._waiting_since[source] = {n: before.get(n, now) if lag else now for n, lag in lags.items()}
        ages = [now - max(at, self._last_passed.get((source, n), 0)) for n, at in since.items()]
        self._lag.labels(source).set(sum(lags.values()))
        self._oldest.labels(source).set(max([0, *ages]))
        for task, at in held_since.items():
            self._held.labels(task).set(round(now - at, 1))


def _decision(verdict: VerdictEvent) -> str:
    if verdict.unvalidated is not None:
        return "unvalidated"
    if verdict.mode == "off":
        return "off"
    return "shadow_reject" if verdict.mode == "shadow" and verdict.decision == "reject" else verdict.decision
