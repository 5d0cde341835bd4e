"""The two ways in which whole batches reach a `GatedConsumer`."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from prismadv.stream.client.assembler import Assembler
from prismadv.stream.client.discovery import FOLLOWS
from prismadv.stream.client.follower import REFUSALS, Follower
from prismadv.stream.client.lane import Run
from prismadv.stream.client.trails import Ruling
from prismadv.stream.kafka import REQUEST_SECONDS, broker_errors

log = logging.getLogger("prismadv.client")


@dataclass(frozen=True)
class Delivery:
    batch: str
    messages: list[Message]
    commit: Callable[[], object]
    repeat: Callable[[], None] = lambda: None
    # None if the records are copies.
    ruling: Ruling | None = None
    has_lost_records: bool = False


class CopyReader:
    """Subscribes to a topic that the gate fills. `active_at` is the time of the last record or assignment."""

    def __init__(self, config: dict[str, Any], topic: str) -> None:
        self.topic, self.active_at = topic, time.monotonic()
        self.is_busy, self.was_assigned = True, False
        self._assemblers: dict[int, Assembler] = {}
        self._consumer = Consumer(config)
        self._consumer.subscribe([topic], on_assign=self._assigned, on_revoke=self._revoked)

    def poll(self, timeout: float) -> Delivery | None:
        if (message := self._consumer.poll(timeout)) is None:
            return None
        if error := message.error():
            if error.fatal() or error.code() in REFUSALS:
                raise KafkaException(error)
            log.warning("reading %s: %s", self.topic, error.str())
            return None
        self.active_at, partition = time.monotonic(), message.partition() or 0
        if partition not in self._assemblers:
            self._assemblers[partition] = Assembler(partial(self._seek, partition), partial(self._earliest, partition))
        if (whole := self._assemblers[partition].add(message)) is None:
            return None
        name, messages = whole
        after = TopicPartition(self.topic, partition, (message.offset() or 0) + 1)
        commit = partial(self._consumer.commit, offsets=[after], asynchronous=False)
        return Delivery(name, messages, commit, partial(self._seek, partition, messages[0].offset() or 0))

    def close(self) -> None:
        self._consumer.close()

    def _seek(self, partition: int, offset: int) -> None:
        with broker_errors(f"cannot go back in {self.topic}"):
            self._consumer.seek(TopicPartition(self.topic, partition, offset))

    def _earliest(self, partition: int) -> int:
        return self._consumer.get_watermark_offsets(TopicPartition(self.topic, partition), REQUEST_SECONDS)[0]

    def _assigned(self, _consumer: Consumer, _partitions: list[TopicPartition]) -> None:
        self.is_busy, self.was_assigned, self.active_at = False, True, time.monotonic()

    def _revoked(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.is_busy = True
        for revoked in partitions:
            self._assemblers.pop(revoked.partition, None)


class SourceReader:
    """Subscribes to the source, and follows the decisions. `follower` must give whole batches."""

    def __init__(self, follower: Follower, source: str) -> None:
        self.topic, self.active_at = source, time.monotonic()
        self._follower = follower
        self._follower.subscribe(source, self._assigned)

    @property
    def is_busy(self) -> bool:
        return self._follower.is_busy

    def poll(self, timeout: float) -> Delivery | None:
        if (run := self._follower.poll(timeout)) is None:
            return None
        if run.messages or self.is_busy:
            self.active_at = time.monotonic()
        commit = partial(self._commit, run)
        return Delivery(run.batch, list(run.messages), commit, ruling=run.ruling, has_lost_records=run.has_lost_records)

    def close(self) -> None:
        self._follower.close()

    def _assigned(self, _partitions: list[TopicPartition]) -> None:
        self.active_at = time.monotonic()

    def _commit(self, run: Run) -> None:
        lane = run.lane
        lane.hand_over(run, len(run.messages))
        position = TopicPartition(self.topic, lane.partition, lane.position, FOLLOWS)
        self._follower.commit([position], {lane.partition: lane.copies.taken}, asynchronous=False)
