"""Reading one source topic in batches. Each source has its own consumer group, so none disturbs another."""

import time
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from itertools import repeat
from operator import is_not

import structlog
from confluent_kafka import OFFSET_INVALID, Consumer, KafkaError, KafkaException, Message, TopicPartition

from prismadv.stream.kafka import REACH_SECONDS, broker_errors
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.batching import Batcher, SourceBatch
from prismadv_services.kafka.offsets import Partition
from prismadv_services.kafka.scan import is_end, open_reader

log = structlog.get_logger(__name__)

_RECORDS_A_CALL = 2_000
# Each poll to stay in the group may bring a record, and they must not pile up.
_MAX_POLLS_UNREAD = 100
_STABLE_SECONDS = 1.0
_DEFAULTS = {"queued.max.messages.kbytes": 16_384, "fetch.max.bytes": 16 * 2**20, "fetch.queue.backoff.ms": 10}
# So that added partitions are dealt out within seconds. The age would otherwise follow the interval down.
_DEFAULTS |= {"topic.metadata.refresh.interval.ms": 3_000, "metadata.max.age.ms": 900_000}
# With this protocol every new generation of the group begins with `_on_assign`.
_EAGER = {"group.protocol": "classic", "partition.assignment.strategy": "range"}


class SourceReader:
    """What it has read but not committed may be dropped at any time: Kafka still holds it."""

    def __init__(self, source: str, settings: ValidatorSettings) -> None:
        self.membership: object = None
        self.batcher = Batcher(source, settings)
        # For each owned partition, where to read on; OFFSET_INVALID asks the broker for the committed offset.
        self.positions: dict[int, int] = {}
        # What was committed beside each of those offsets.
        self.metadata: dict[int, str | None] = {}
        self._source = source
        self._reading = False
        # The batches that are cut but not yet handed out, grouped by transaction.
        self._ready: deque[list[SourceBatch]] = deque()
        self._polls_unread = 0
        with broker_errors("the Kafka client properties are not valid"):
            self._consumer = Consumer(settings.cluster.consumer_config(settings.group_of(source), _DEFAULTS) | _EAGER)
        self._consumer.subscribe([source], on_assign=self._on_assign, on_revoke=self._on_revoke)

    def read(self) -> list[SourceBatch]:
        """Full or overdue batches for one transaction, without waiting. A rebalance stops the reading."""
        if not self._reading and self.membership is not None:
            self._consumer.assign([TopicPartition(self._source, *position) for position in self.positions.items()])
            self._reading = True
        if not self._ready:
            self._polls_unread = 0
            while self._take(_RECORDS_A_CALL) == _RECORDS_A_CALL and not self._ready:
                pass
            self._queue(self.batcher.overdue(time.monotonic()))
        batches = self._ready.popleft() if self._ready else []
        for batch in batches:
            # If it is not committed after all, `committed` sets the position back.
            batch.after, self.positions[batch.partition] = self.positions[batch.partition], batch.last_offset + 1
        return batches

    def keep_alive(self) -> None:
        """Stay in the group and keep what was read, or a source beside a slow one would never finish a batch."""
        self._polls_unread += 1
        if self._reading and self._polls_unread <= _MAX_POLLS_UNREAD:
            self._take(1)
        else:
            self.idle()

    def idle(self) -> None:
        """Stay in the group without reading. The next `read` starts again from `positions`."""
        self.batcher.clear()
        self._ready.clear()
        if self._reading:
            self._reading = False
            self._consumer.assign([])
        self._report_errors([message.error() for message in self._consumer.consume(_RECORDS_A_CALL, 0)])

    def committed(self, counts: Mapping[str, int]) -> dict[Partition, int]:
        """The group's offsets on our partitions of these topics, once no open transaction can change the source's."""
        wanted = [TopicPartition(self._source, number) for number in self.positions]
        wanted += [TopicPartition(topic, n) for topic, count in counts.items() for n in self.positions if n < count]
        with broker_errors("cannot read the committed offsets"):
            answers = self._consumer.committed(wanted, _STABLE_SECONDS) if wanted else []
            for error in (answer.error for answer in answers if answer.error is not None):
                raise KafkaException(error)
        offsets = {(answer.topic, answer.partition): answer.offset for answer in answers}
        self.metadata = {answer.partition: answer.metadata for answer in answers if answer.topic == self._source}
        self.positions = {number: offsets.pop((self._source, number)) for number in self.positions}
        return offsets

    def progress(self) -> dict[int, int]:
        """For each partition, the first offset that still waits, if it is known."""
        fetched = self._consumer.position([TopicPartition(self._source, number) for number in self.positions])
        # Only the consumer knows of the transaction markers that it has skipped.
        reached = {at.partition: at.offset for at in fetched if self._reading and at.offset >= 0}
        unfinished = {n: batch.first_offset for n in self.positions if (batch := self.batcher.unfinished(n))}
        ready = {batch.partition: batch.first_offset for group in reversed(self._ready) for batch in reversed(group)}
        return self.positions | reached | unfinished | ready

    def close(self) -> None:
        self._consumer.close()

    def _take(self, most: int) -> int:
        records = messages = self._consumer.consume(most, 0)
        errors = list(map(Message.error, messages))
        # By identity: the client's errors raise when they are compared with None.
        if any(map(is_not, errors, repeat(None))):
            records = [message for message in messages if message.error() is None]
            self._report_errors(errors)
        if not self._reading:
            return 0
        self._queue(self.batcher.add(records, time.monotonic()))
        return len(messages)

    def _queue(self, batches: list[SourceBatch]) -> None:
        self._ready.extend(self.batcher.transactions(batches))

    def _report_errors(self, errors: Sequence[KafkaError | None]) -> None:
        for error in errors:
            if error is not None and error.fatal():
                raise KafkaException(error)
            if error is not None:
                log.warning("cannot read", source=self._source, cause=error.str())

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._on_revoke(consumer, partitions)
        # Taken now and not at the commit: by then an evicted consumer may hold no member id, and the broker accepts
        # offsets that come without one.
        self.membership = consumer.consumer_group_metadata()
        self.positions = {assigned.partition: OFFSET_INVALID for assigned in partitions}
        consumer.assign([])
        log.info("partitions assigned", source=self._source, partitions=sorted(self.positions))

    def _on_revoke(self, _consumer: Consumer, _partitions: list[TopicPartition]) -> None:
        self.membership = None
        self.positions = {}
        self._reading = False
        self.batcher.clear()
        self._ready.clear()


class Rereader:
    """Reads again for the tasks that are behind. It never joins the group, and holds a connection only meanwhile."""

    def __init__(self, source: str, settings: ValidatorSettings) -> None:
        self._source = source
        self._settings = settings
        self._consumer: Consumer | None = None

    def read(self, partition: int, start: int, end: int, tasks: int) -> Generator[SourceBatch | None]:
        """The batches from `start` to just before `end`, and then None if that was all. It gives up on silence."""
        cluster, group = self._settings.cluster, self._settings.group_of(self._source)
        batcher, heard = Batcher(self._source, self._settings), time.monotonic()
        # Which of them are shared is not known here, so the limits allow for both kinds.
        batcher.serve(tasks, shared=1)
        with broker_errors(f"cannot read {self._source} again"):
            consumer = self._consumer = self._consumer or open_reader(cluster, group, rewinds=True)
            consumer.assign([TopicPartition(self._source, partition, start)])
            try:
                while time.monotonic() < heard + REACH_SECONDS:
                    messages = consumer.consume(_RECORDS_A_CALL, 0.02)
                    records = [m for m in messages if not is_end(m) and (m.offset() or 0) < end]
                    yield from batcher.add(records, time.monotonic())
                    if messages and (messages[-1].offset() or 0) >= end:
                        yield from filter(None, [batcher.unfinished(partition)])
                        yield None
                        return
                    heard = time.monotonic() if records else heard
            finally:
                consumer.unassign()

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
            self._consumer = None
