"""The gate on one source: read, judge, commit; or wait, and say why."""

import time
from collections.abc import Mapping
from dataclasses import replace

import structlog

from prismadv.engines.base import Engine
from prismadv.errors import BrokerError, PrismaDVError, SuiteError
from prismadv.events import Policy
from prismadv.suite import Suite
from prismadv_services.kafka.admin import partition_mismatch
from prismadv_services.kept import keep_batch
from prismadv_services.storage import StorageError
from prismadv_services.validator.batching import SourceBatch
from prismadv_services.validator.judging import Judge, Judgement, is_drawn
from prismadv_services.validator.metrics import ValidatorMetrics
from prismadv_services.validator.reader import SourceReader
from prismadv_services.validator.settings import ValidatorSettings
from prismadv_services.validator.writer import Writer

log = structlog.get_logger(__name__)


class Gate:
    """The tasks of a source share its offsets, so all of them wait while one cannot be served."""

    def __init__(
        self, source: str, settings: ValidatorSettings, engine: Engine, writer: Writer, metrics: ValidatorMetrics
    ) -> None:
        self._source = source
        self._settings = settings
        self._engine = engine
        self._writer = writer
        self._metrics = metrics
        self._reader: SourceReader | None = None
        self._judge: Judge | None = None
        self._cause: str | None = None
        self._failing = False

    def configure(
        self, suites: Mapping[str, Suite | None], policies: Mapping[str, Policy], partition_counts: Mapping[str, int]
    ) -> None:
        """Serve these tasks from the next batch on. This also ends a wait, if its cause may be gone."""
        for task in suites:
            self._metrics.watch(self._source, task)
        try:
            self._check_topics(policies, partition_counts)
            self._take_up(suites, policies)
            self._reader = self._reader or SourceReader(self._source, self._settings)
        except Exception as error:
            self._wait(error)
            return
        self._reader.set_paused(False)
        if not self._failing:
            self._flow()

    def step(self) -> bool:
        """Pass on the batches that are ready; true if there were any."""
        if self._reader is None or self._judge is None or not (batches := self._reader.read()):
            return False
        try:
            judgements = [self._evaluate(self._judge, batch) for batch in batches]
        except Exception as error:
            self._failing = True
            self._wait(error)
            return False
        try:
            self._reader.committed(self._writer.commit(judgements, self._reader.membership))
        except BrokerError as error:
            self._metrics.failed_commits.labels(self._source).inc()
            self._wait(error)
            self._reader.forget_positions()
            return False
        self._failing = False
        self._flow()
        for judgement in judgements:
            self._record(judgement)
        return True

    def close(self) -> None:
        self._metrics.waiting.labels(self._source).set(0)
        if self._reader is not None:
            self._reader.close()

    def _check_topics(self, tasks: Mapping[str, Policy], counts: Mapping[str, int]) -> None:
        topics = self._settings.topics
        outputs = [name for task in tasks for name in (topics.gated(task), topics.quarantine(task))]
        outputs += [topics.audit(task) for task, policy in tasks.items() if policy.audit_share]
        if self._source in outputs:
            raise BrokerError(f"{self._source} is both the source and an output of a task")
        for name in (self._source, topics.verdicts, *outputs):
            if name not in counts:
                raise BrokerError(f"the topic {name} does not exist")
        if problem := partition_mismatch(counts, self._source, outputs):
            raise BrokerError(problem)

    def _take_up(self, suites: Mapping[str, Suite | None], policies: Mapping[str, Policy]) -> None:
        wanted = []
        for task, suite in sorted(suites.items()):
            if suite is None:
                raise SuiteError(f"the live suite of {task} is missing or malformed")
            wanted.append(suite)
        if self._judge is None or (self._judge.suites, self._judge.policies) != (tuple(wanted), policies):
            self._judge = Judge(wanted, self._engine, policies)
            log.info("suites taken up", source=self._source, versions={suite.task: suite.version for suite in wanted})

    def _evaluate(self, judge: Judge, batch: SourceBatch) -> Judgement:
        started = time.perf_counter()
        judgement = judge.judge(batch)
        self._metrics.evaluation.labels(self._source).observe(time.perf_counter() - started)
        return self._kept(judgement)

    def _kept(self, judgement: Judgement) -> Judgement:
        """Learning is worth less than the stream, so a batch that cannot be kept flows all the same."""
        batch, storage = judgement.batch, self._settings.storage
        checked = [verdict for verdict in judgement.verdicts if verdict.mode != "off" and verdict.rows]
        wanted = any(verdict.results for verdict in checked) or is_drawn(batch.id, self._settings.keep_share)
        if storage is None or not checked or not wanted:
            return judgement
        records = [batch.messages[at].value() or b"" for at in judgement.judged]
        try:
            name = keep_batch(storage, batch.source, batch.partition, (batch.first_offset, batch.last_offset), records)
        except StorageError as error:
            log.warning("batch not kept", batch=batch.id, cause=str(error))
            return judgement
        return replace(judgement, verdicts=[v.model_copy(update={"kept": name}) for v in judgement.verdicts])

    def _record(self, judgement: Judgement) -> None:
        self._metrics.count(judgement)
        for verdict in judgement.verdicts:
            if verdict.decision == "reject":
                checks = [result.label for result in verdict.results[:10]]
                log.info("batch rejected", task=verdict.task, batch=verdict.batch, checks=checks)
            if errors := [result.label for result in verdict.results if result.status == "error"]:
                log.warning("checks could not run", task=verdict.task, batch=verdict.batch, checks=errors[:10])

    def _wait(self, error: Exception) -> None:
        expected = isinstance(error, PrismaDVError)
        cause = str(error) if expected else repr(error)
        if cause != self._cause:
            log.warning("source waits", source=self._source, cause=cause, exc_info=None if expected else error)
        self._cause = cause
        self._metrics.waiting.labels(self._source).set(1)
        if self._reader is not None:
            self._reader.set_paused(True)

    def _flow(self) -> None:
        if self._cause is not None:
            log.info("source flows again", source=self._source)
        self._cause = None
        self._metrics.waiting.labels(self._source).set(0)
