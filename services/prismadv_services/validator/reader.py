"""Reading one source topic in batches. Each source has its own consumer group, so none disturbs another."""

import time
from collections.abc import Collection, Sequence

import structlog
from confluent_kafka import OFFSET_INVALID, Consumer, KafkaError, KafkaException, TopicPartition

from prismadv.kafka import broker_errors
from prismadv_services.validator.batching import Batcher, SourceBatch
from prismadv_services.validator.offsets import Partition
from prismadv_services.validator.settings import ValidatorSettings

log = structlog.get_logger(__name__)

_RECORDS_A_CALL = 2_000
_STABLE_SECONDS = 1.0
_DEFAULTS = {"queued.max.messages.kbytes": 16_384, "fetch.max.bytes": 16 * 2**20, "fetch.queue.backoff.ms": 10}
# With this protocol every new generation of the group begins with `_on_assign`.
_EAGER = {"group.protocol": "classic", "partition.assignment.strategy": "range"}


class SourceReader:
    """What it has read but not committed may be dropped at any time: Kafka still holds it."""

    def __init__(self, source: str, settings: ValidatorSettings) -> None:
        self.membership: object = None
        self.batcher = Batcher(source, settings)
        # For each owned partition, where to read on; OFFSET_INVALID asks the broker for the committed offset.
        self.positions: dict[int, int] = {}
        self._source = source
        self._reading = False
        with broker_errors("the Kafka client properties are not valid"):
            self._consumer = Consumer(settings.cluster.consumer_config(settings.group_of(source), _DEFAULTS) | _EAGER)
        self._consumer.subscribe([source], on_assign=self._on_assign, on_revoke=self._on_revoke)

    def read(self) -> list[SourceBatch]:
        """The batches that are full or overdue, without waiting. A rebalance stops the reading."""
        if not self._reading and self.membership is not None:
            self._consumer.assign([TopicPartition(self._source, *position) for position in self.positions.items()])
            self._reading = True
        batches: list[SourceBatch] = []
        while not batches:
            messages = self._consumer.consume(_RECORDS_A_CALL, 0)
            records = [message for message in messages if message.error() is None]
            if len(records) < len(messages):
                self._report_errors([message.error() for message in messages])
            if not self._reading:
                return []
            batches = self.batcher.add(records, time.monotonic())
            if len(messages) < _RECORDS_A_CALL:
                break
        return batches + self.batcher.overdue(time.monotonic())

    def idle(self) -> None:
        """Stay in the group without reading. The next `read` starts again from `positions`."""
        self.batcher.clear()
        if self._reading:
            self._reading = False
            self._consumer.assign([])
        self._report_errors([message.error() for message in self._consumer.consume(_RECORDS_A_CALL, 0)])

    def committed(self, topics: Collection[str]) -> dict[Partition, int]:
        """The group's offsets on our partitions of these topics, once no open transaction can change the source's."""
        wanted = [TopicPartition(topic, number) for topic in (self._source, *topics) for number in self.positions]
        with broker_errors("cannot read the committed offsets"):
            answers = self._consumer.committed(wanted, _STABLE_SECONDS) if wanted else []
            for error in (answer.error for answer in answers if answer.error is not None):
                raise KafkaException(error)
        offsets = {(answer.topic, answer.partition): answer.offset for answer in answers}
        self.positions = {number: offsets.pop((self._source, number)) for number in self.positions}
        return offsets

    def progress(self) -> dict[int, int]:
        """For each partition, the first offset that still waits, if it is known."""
        fetched = self._consumer.position([TopicPartition(self._source, number) for number in self.positions])
        # Only the consumer knows of the transaction markers that it has skipped.
        reached = {at.partition: at.offset for at in fetched if self._reading and at.offset >= 0}
        unfinished = {n: batch.first_offset for n in self.positions if (batch := self.batcher.unfinished(n))}
        return self.positions | reached | unfinished

    def close(self) -> None:
        self._consumer.close()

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
