"""The gate on one source: read, judge, commit; or wait, and say why."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice

import structlog
from confluent_kafka import KafkaException, TopicPartition

from prismadv.errors import BrokerError, PrismaDVError
from prismadv.tables.grouping import grouped
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import as_wide_as_source, grow_topics
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.kafka.cursors import Cursors
from prismadv_services.kafka.offsets import Offsets, Partition
from prismadv_services.validator.backlog import Backlog
from prismadv_services.validator.metrics import ValidatorMetrics
from prismadv_services.validator.packing import prepare
from prismadv_services.validator.panel import Panel
from prismadv_services.validator.reader import Rereader, SourceReader
from prismadv_services.validator.roster import Roster
from prismadv_services.validator.rulings import Case, GatedTask, Judgement
from prismadv_services.validator.waiting import cut_by_time
from prismadv_services.validator.writer import CommitError, Writer

log = structlog.get_logger(__name__)

# How long the parked records, the tasks that are behind and the source are worked on, each in its turn.
_TURN_SECONDS = 1.0
_UNREADABLE_RETRIES = 4
# Of a backlog, so many transactions' batches share a Spark job.
_GROUPS_A_JOB = 8


@dataclass(frozen=True)
class Parts:
    """What a gate works with."""

    settings: ValidatorSettings
    panel: Panel
    writer: Writer
    offsets: Offsets
    metrics: ValidatorMetrics
    # Whether a task has come or gone since `configure`, as may happen during a long evaluation.
    is_outdated: Callable[[], bool]
    # Whether there is anything to `configure`.
    has_news: Callable[[], bool]


class Gate:
    """The tasks of a source share its offsets, so one that has to wait is parked or falls behind."""

    def __init__(self, source: str, parts: Parts) -> None:
        self._source = source
        self._parts = parts
        self._roster = Roster(source, parts.settings)
        self._backlog = Backlog(source, parts.settings, parts.offsets)
        self._reader = SourceReader(source, parts.settings)
        self._rereader = Rereader(source, parts.settings)
        self._cursors = Cursors()
        self._counts: dict[str, int] = {}
        self._stunted: set[tuple[str, ...]] = set()
        self._unreadable_until: dict[Partition, float] = {}
        # The membership for which the reader and the backlog know the committed offsets.
        self._surveyed: object = None
        self._unusable: str | None = None
        self._cause: str | None = None
        self._retry_at = 0.0

    @property
    def membership(self) -> object:
        """Another object after each assignment of partitions."""
        return self._reader.membership

    def configure(self, tasks: Sequence[GatedTask], counts: Mapping[str, int]) -> None:
        """Serve these tasks from the next batch on."""
        missing = [name for name in (self._source, self._parts.settings.topics.verdicts) if name not in counts]
        self._unusable = f"the topic {missing[0]} does not exist" if missing else None
        if not missing:
            room, counts = self._roster.room, self._grown(tasks, counts)
            self._roster.update(tasks, counts)
            self._cursors.configure({task.name: task.start for task in tasks})
            shared = sum(task.is_shared for task in tasks)
            self._reader.batcher.serve(len(tasks) - shared, shared)
            if self._roster.room != room:
                self._surveyed = None
        self._parts.metrics.watch(self._source, tasks)

    def step(self) -> bool:
        """Pass on what is ready; true if there was anything."""
        if time.monotonic() < self._retry_at:
            self._reader.idle()
            return False
        try:
            if self._unusable or not self._roster.tasks:
                raise BrokerError(self._unusable or "no task has its topics yet")
            if self._reader.membership is None:
                self._reader.idle()
                return False
            if not self._is_current():
                self._survey()
                return True
            self._cursors.take_starts()
            return self._drain() | self._catch_up() | self._pass_on()
        except KafkaException:
            raise
        except Exception as error:
            self._wait(error)
            return False

    def keep_alive(self) -> None:
        self._reader.keep_alive()

    def measure(self) -> None:
        progress = {(self._source, number): offset for number, offset in self._reader.progress().items()}
        starts, ends = self._parts.offsets.starts(progress), self._parts.offsets.ends(progress)
        lags = {at[1]: max(ends[at] - max(offset, starts[at]), 0) for at, offset in progress.items()}
        held = {name: self._cursors.since.get(name, time.time()) for name in self._roster.tasks}
        for (topic, _), since in self._backlog.since.items():
            if task := self._roster.parking.get(topic):
                held[task] = min(held[task], since)
        held = {name: min(max(since, self._roster.waiting_since(name)), time.time()) for name, since in held.items()}
        self._parts.metrics.measure(self._source, lags, held)
        if self._surveyed is not None and not any(lags.values()):
            self._flow()

    def close(self) -> None:
        self._parts.metrics.forget(self._source)
        self._backlog.close()
        self._rereader.close()
        self._reader.close()

    def _grown(self, tasks: Sequence[GatedTask], counts: Mapping[str, int]) -> Mapping[str, int]:
        """The counts, once the tasks' topics have followed the source's."""
        cluster, topics, wanted = self._parts.settings.cluster, self._parts.settings.topics, counts[self._source]
        # A set, since all shared tasks have the same topic, which is then grown once.
        following = {as_wide_as_source(topics, task.name, self._source, task.policy.delivery) for task in tasks}
        # A task that has become shared may still have parked records, and gets copies of those.
        copied = (name for task in tasks for name in as_wide_as_source(topics, task.name, self._source, "copy"))
        own = {name: counts[name] for name in chain(copied, *following) if name in counts}
        narrow = {names for names in following if any(own.get(name, wanted) < wanted for name in names)}
        self._stunted &= narrow
        for names in narrow:
            try:
                own |= dict.fromkeys(grow_topics(cluster, names, wanted), wanted)
            except BrokerError as error:
                if names not in self._stunted:
                    log.warning("tasks wait in the added partitions", topics=names, cause=str(error))
                self._stunted.add(names)
        if any(count != self._counts.get(name, count) for name, count in own.items()):
            # A client believes for minutes in the partition counts that it has seen.
            self._parts.writer.close()
            self._backlog.close()
            self._rereader.close()
            self._backlog, self._surveyed = Backlog(self._source, self._parts.settings, self._parts.offsets), None
        self._counts = own
        return {**counts, **own}

    def _survey(self) -> None:
        """After a rebalance or a failed commit, only the broker knows what took effect."""
        self._reader.idle()
        self._parts.writer.open()
        membership = self._reader.membership
        self._backlog.survey(self._reader.committed(self._roster.room))
        self._cursors.survey(self._reader.metadata)
        self._roster.waits.clear()
        for partition, position in self._reader.positions.items():
            if position < 0 and (first := self._cursors.first_needed(partition)) is not None:
                self._reader.positions[partition] = first
        self._surveyed = membership

    def _drain(self) -> bool:
        deadline, busy = time.monotonic() + _TURN_SECONDS, False
        for partition in list(self._backlog.since):
            while time.monotonic() < deadline and self._is_current():
                if not self._drain_some(partition, deadline):
                    break
                busy = True
            if partition in self._backlog.since and time.monotonic() >= deadline:
                # To the back of the queue, so that no backlog starves the others.
                self._backlog.since[partition] = self._backlog.since.pop(partition)
                break
        return busy

    def _drain_some(self, partition: Partition, deadline: float) -> bool:
        name = self._roster.parking[partition[0]]
        task = self._roster.servable(name, partition[1])
        if task is None or time.monotonic() < self._unreadable_until.get(partition, 0):
            return False
        try:
            parked = self._backlog.read(partition, self._reader.batcher.fills_a_transaction)
        except PrismaDVError as error:
            log.warning("task cannot be served", task=name, partition=partition[1], cause=str(error))
            pause = _UNREADABLE_RETRIES * self._parts.settings.retry_seconds
            self._unreadable_until[partition] = time.monotonic() + pause
            return False
        judgements, offset = [], 0
        for batch, end in parked:
            # Whatever its delivery is by now, it gets a copy: the source may no longer have these records.
            judgement = self._judge(Case(batch, [task]))
            self._roster.note_waits(judgement, [name])
            if judgement.parked:
                break
            judgements.append(judgement)
            offset = end
            if time.monotonic() >= deadline:
                break
        if not judgements or not self._is_current():
            return False
        with self._committing(judgements, [TopicPartition(*partition, offset)]):
            pass
        self._backlog.drained(partition, offset)
        return True

    def _catch_up(self) -> bool:
        if not self._is_current():
            return False
        due, deadline, busy = self._cursors.due(self._reader.positions), time.monotonic() + _TURN_SECONDS, False
        if not due:
            self._rereader.close()
        # Tasks that fell behind together catch up in one reading.
        # In any order, so that no task starves the others.
        together = grouped(((partition, cursor), name) for name, partition, cursor in random.sample(due, len(due)))
        for (partition, cursor), behind in together.items():
            names = [name for name in behind if self._can_take(name, partition)]
            if names and time.monotonic() < deadline and self._is_current():
                busy |= self._catch_up_some(names, partition, cursor, deadline)
        return busy

    def _can_take(self, name: str, partition: int) -> bool:
        """A task that is behind misses nothing by waiting for its first suite. A shared one heeds its policy."""
        task = self._roster.tasks.get(name)
        if task is None or (task.suite is None and task.policy.mode != "off" and (task.start or not task.is_shared)):
            return False
        is_queued = (self._parts.settings.topics.pending(name), partition) in self._backlog.since
        return self._roster.can_park(name, partition) or not (
            is_queued or self._roster.servable(name, partition) is None
        )

    def _catch_up_some(self, names: list[str], partition: int, cursor: int, deadline: float) -> bool:
        position, busy = self._reader.positions[partition], False
        if cursor == position:
            self._cursors.move(names, partition, None)
            return True
        at = (self._source, partition)
        if 0 < cursor < (earliest := self._parts.offsets.starts([at])[at]):
            for name in names:
                log.error(
                    "records expired before the task got them", task=name, partition=partition, count=earliest - cursor
                )
                self._parts.metrics.check_errors.labels(name).inc()
        wait = max(self._roster.tasks[name].key_wait_seconds for name in names)
        with closing(self._rereader.read(partition, cursor, position, len(names))) as batches:
            for batch in cut_by_time(batches, wait, self._parts.settings.batch_seconds):
                if not self._is_current():
                    break
                # The next commit of the partition, whichever it is, makes this last.
                self._cursors.move(names, partition, None if batch is None else batch.last_offset + 1)
                if batch is None:
                    return True
                batch.after, cursor = cursor, batch.last_offset + 1
                judgement = self._routed(self._judge(self._case(batch, names)), names)
                names = [*judgement.parked, *(ruling.verdict.task for ruling in judgement.rulings)]
                if not names or not self._is_current():
                    break
                with self._committing([judgement], [self._at(partition, position)]):
                    busy = True
                if time.monotonic() >= deadline and cursor < position:
                    break
        return busy

    def _at(self, partition: int, offset: int) -> TopicPartition:
        return TopicPartition(self._source, partition, offset, self._cursors.metadata(partition))

    def _pass_on(self) -> bool:
        """While the broker ends one transaction, the next is prepared, and the batches after it are read and judged."""
        ready = self._judged_groups()
        following = first = next(ready, None)
        while (judgements := following) and self._is_current():
            reached = {judgement.batch.partition: judgement.batch.last_offset + 1 for judgement in judgements}
            with self._committing(judgements, [self._at(*at) for at in reached.items()]):
                following = next(ready, None)
                for judgement in following or ():
                    prepare(judgement)
            self._parts.metrics.advance(self._source, [judgement.batch for judgement in judgements])
        return first is not None

    def _judged_groups(self) -> Iterator[list[Judgement]]:
        """A group is routed only when its turn comes, since the commit before must not carry its cursors."""
        panel, deadline = self._parts.panel, time.monotonic() + _TURN_SECONDS
        judging = deque[tuple[list[list[SourceBatch]], Future[list[Judgement]]]]()
        while self._is_current():
            is_wanted = self._parts.has_news() or self._backlog.since or self._cursors.since
            fresh = [] if is_wanted and time.monotonic() >= deadline else self._read()
            if not fresh and not judging:
                return
            groups, judged = list[list[SourceBatch]](), list[Judgement]()
            if judging and (not fresh or len(judging) >= panel.size):
                groups, future = judging.popleft()
                judged = self._judged(future)
            if not self._is_current():
                return
            if fresh:
                cases = [self._case(batch, self._in_step(batch)) for group in fresh for batch in group]
                judging.append((fresh, panel.submit(cases)))
            each = iter(judged)
            for group in groups:
                if self._is_current():
                    yield [self._routed(one, self._in_step(one.batch)) for one in islice(each, len(group))]

    def _read(self) -> list[list[SourceBatch]]:
        settings, groups, size = self._parts.settings, list[list[SourceBatch]](), 0
        most = _GROUPS_A_JOB if settings.engine == "spark" else 1
        while len(groups) < most and size < settings.buffer_bytes and self._is_current():
            if not (batches := self._reader.read()):
                break
            groups.append(batches)
            size += sum(batch.size for batch in batches)
        return groups

    def _in_step(self, batch: SourceBatch) -> list[str]:
        return [name for name in self._roster.tasks if self._cursors.in_step(name, batch.partition)]

    def _unqueued(self, batch: SourceBatch, names: Sequence[str]) -> Sequence[str]:
        """A task with parked records on this partition gets its later ones queued behind them."""
        pending, queues = self._parts.settings.topics.pending, self._backlog.since
        return [name for name in names if (pending(name), batch.partition) not in queues] if queues else names

    def _case(self, batch: SourceBatch, names: Sequence[str]) -> Case:
        servable = (self._roster.servable(name, batch.partition) for name in self._unqueued(batch, names))
        return Case(batch, [task for task in servable if task])

    def _routed(self, judgement: Judgement, names: Sequence[str]) -> Judgement:
        """Each of these tasks gets a ruling, is parked or falls behind. An earlier batch may have held it meanwhile."""
        batch, pending = judgement.batch, self._parts.settings.topics.pending
        free = set(self._unqueued(batch, names))
        self._roster.note_waits(judgement, free)
        judgement.rulings = [ruling for ruling in judgement.rulings if ruling.verdict.task in free]
        judgement.shared = self._roster.shared(batch.partition)
        waiting = set(names) - {ruling.verdict.task for ruling in judgement.rulings}
        judgement.parked = sorted(name for name in waiting if self._roster.can_park(name, batch.partition))
        behind = waiting.difference(judgement.parked)
        for name in behind - judgement.shared.keys():
            log.warning("task falls behind, as its pending topic cannot take the batch", task=name, batch=batch.id)
        self._cursors.move(behind, batch.partition, batch.start)
        self._backlog.park([(pending(name), batch.partition) for name in judgement.parked])
        return judgement

    def _judge(self, case: Case) -> Judgement:
        return self._judged(self._parts.panel.submit([case]))[0]

    def _judged(self, judging: Future[list[Judgement]]) -> list[Judgement]:
        judgements = self._parts.panel.result(judging)
        for name, cause in (failure for judgement in judgements for failure in judgement.failures.items()):
            self._roster.failed(name, cause)
            self._parts.metrics.check_errors.labels(name).inc()
        for judgement in judgements:
            self._parts.metrics.count_waits(judgement)
        return judgements

    def _is_current(self) -> bool:
        """False once the partitions or the tasks have changed, which may happen during any read or evaluation."""
        if self._parts.is_outdated():
            self._surveyed = None
        return self._surveyed is not None and self._surveyed is self._reader.membership

    @contextmanager
    def _committing(self, judgements: Sequence[Judgement], offsets: list[TopicPartition]) -> Iterator[None]:
        """The transaction has ended when the block does."""
        try:
            ending = self._parts.writer.commit(self._source, judgements, offsets, self._surveyed)
            try:
                yield
            finally:
                ending.result()
                self._flow()
                for judgement in judgements:
                    self._record(judgement)
        except CommitError:
            self._parts.metrics.failed_commits.labels(self._source).inc()
            if self._roster.refused(self._parts.writer.refusals):
                # That task is held now, so the others need not sit out a pause.
                self._cause = None
            raise

    def _record(self, judgement: Judgement) -> None:
        self._parts.metrics.count(judgement)
        for verdict in (ruling.verdict for ruling in judgement.rulings):
            if verdict.unvalidated is None:
                self._roster.served(verdict.task)
            if verdict.decision == "reject":
                checks = [result.label for result in verdict.results if result.severity == "error"][:10]
                log.info("batch rejected", task=verdict.task, batch=verdict.batch, mode=verdict.mode, checks=checks)

    def _flow(self) -> None:
        if self._cause is not None:
            log.info("source flows again", source=self._source)
        self._cause = None
        self._parts.metrics.waiting.labels(self._source).set(0)

    def _wait(self, error: Exception) -> None:
        expected = isinstance(error, PrismaDVError)
        cause = str(error) if expected else repr(error)
        if cause != self._cause:
            log.warning("source waits", source=self._source, cause=cause, exc_info=None if expected else error)
        # A first failed commit mostly comes from a rebalance, or from one task's topic, and the next try goes well.
        is_hopeful = isinstance(error, CommitError) and (self._cause is None or error.retry_now)
        self._retry_at = 0 if is_hopeful else time.monotonic() + self._parts.settings.retry_seconds
        self._cause, self._surveyed = cause, None
        self._parts.metrics.waiting.labels(self._source).set(1)
        self._reader.idle()
