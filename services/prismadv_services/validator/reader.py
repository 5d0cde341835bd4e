"""Reading one source topic in batches. Each source has its own consumer group, so none disturbs another."""

import time
from collections.abc import Sequence

import structlog
from confluent_kafka import OFFSET_INVALID, Consumer, KafkaError, KafkaException, TopicPartition

from prismadv.kafka import broker_errors
from prismadv_services.validator.batching import Batcher, SourceBatch
from prismadv_services.validator.settings import ValidatorSettings

log = structlog.get_logger(__name__)

_RECORDS_A_CALL = 2_000
_DEFAULTS = {"queued.max.messages.kbytes": 16_384, "fetch.max.bytes": 16 * 2**20, "fetch.queue.backoff.ms": 10}
# With this protocol every new generation of the group begins with `_on_assign`.
_EAGER = {"group.protocol": "classic", "partition.assignment.strategy": "range"}


class SourceReader:
    """Starts paused. What it has read but not committed may be dropped at any time: Kafka still holds it."""

    def __init__(self, source: str, settings: ValidatorSettings) -> None:
        self.membership: object = None
        self._source = source
        self._batcher = Batcher(source, settings)
        self._paused = True
        self._rebalanced = False
        # For each owned partition, where to read on; OFFSET_INVALID asks the broker for the committed offset.
        self._positions: dict[int, int] = {}
        group = f"{settings.topic_prefix}{settings.group}.{source}"
        with broker_errors("the Kafka client properties are not valid"):
            self._consumer = Consumer(settings.cluster.consumer_config(group, _DEFAULTS) | _EAGER)
        self._consumer.subscribe([source], on_assign=self._on_assign, on_revoke=self._on_revoke)

    def read(self) -> list[SourceBatch]:
        """The batches that are full or overdue, without waiting. Call it while paused too, to stay in the group."""
        batches: list[SourceBatch] = []
        while not batches:
            self._rebalanced = False
            messages = self._consumer.consume(_RECORDS_A_CALL, 0)
            if self._rebalanced and messages:
                # They may be from before the rebalance or from after it.
                self._restart()
                return []
            records = [message for message in messages if message.error() is None]
            if len(records) < len(messages):
                self._report_errors([message.error() for message in messages])
            batches = self._batcher.add(records, time.monotonic())
            if len(messages) < _RECORDS_A_CALL:
                break
        return batches + self._batcher.overdue(time.monotonic())

    def committed(self, offsets: Sequence[TopicPartition]) -> None:
        self._positions |= {position.partition: position.offset for position in offsets}

    def forget_positions(self) -> None:
        """After a failed commit only the broker knows whether it took effect."""
        self._positions = dict.fromkeys(self._positions, OFFSET_INVALID)
        self._restart()

    def set_paused(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            self._restart()

    def close(self) -> None:
        self._consumer.close()

    def _restart(self) -> None:
        self._batcher.clear()
        if self.membership is not None:
            positions = {} if self._paused else self._positions
            self._consumer.assign([TopicPartition(self._source, *position) for position in positions.items()])

    def _report_errors(self, errors: Sequence[KafkaError | None]) -> None:
        for error in errors:
            if error is not None and error.fatal():
                raise KafkaException(error)
            if error is not None:
                log.warning("cannot read", source=self._source, cause=error.str())

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Taken now and not at the commit: by then an evicted consumer may hold no member id, and the broker accepts
        # offsets that come without one.
        self.membership = consumer.consumer_group_metadata()
        self._positions = {assigned.partition: OFFSET_INVALID for assigned in partitions}
        self._rebalanced = True
        self._restart()
        log.info("partitions assigned", source=self._source, partitions=sorted(self._positions))

    def _on_revoke(self, _consumer: Consumer, _partitions: list[TopicPartition]) -> None:
        self.membership = None
        self._positions = {}
        self._rebalanced = True
        self._batcher.clear()
