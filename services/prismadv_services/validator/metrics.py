"""The validator's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from prismadv_services.validator.judging import Judgement


class ValidatorMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._batches = Counter("prismadv_batches", "Committed verdicts.", ["task", "decision"], registry=registry)
        self._rows = Counter("prismadv_rows", "Rows that were judged.", ["task", "decision"], registry=registry)
        self._undecodable = Counter(
            "prismadv_undecodable_records", "Records that could not be decoded.", ["source"], registry=registry
        )
        self.failed_commits = Counter(
            "prismadv_failed_commits", "Transactions that failed and are tried again.", ["source"], registry=registry
        )
        self.waiting = Gauge(
            "prismadv_source_waiting", "1 while a task of the source cannot be served.", ["source"], registry=registry
        )
        self.evaluation = Histogram(
            "prismadv_evaluation_seconds", "Time to decode and judge a batch.", ["source"], registry=registry
        )

    def watch(self, source: str, task: str) -> None:
        """Start the counts at zero, so that the first rejection shows as an increase."""
        self._undecodable.labels(source)
        self.failed_commits.labels(source)
        for decision in ("pass", "reject"):
            self._batches.labels(task, decision)
            self._rows.labels(task, decision)

    def count(self, judgement: Judgement) -> None:
        self._undecodable.labels(judgement.batch.source).inc(len(judgement.undecodable))
        for verdict in judgement.verdicts:
            self._batches.labels(verdict.task, verdict.decision).inc()
            self._rows.labels(verdict.task, verdict.decision).inc(verdict.rows)
