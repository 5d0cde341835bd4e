"""Reading a whole compacted topic, and then keeping up with it."""

import time
from collections.abc import Callable

import structlog
from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv_services.kafka.events import EventJoiner

log = structlog.get_logger(__name__)


class Follower:
    """Hands each committed record to `apply`. Every follower reads all partitions; use it from one thread at a time.

    An event that came in parts is handed over as one record, unless `joined` is false.
    """

    def __init__(self, cluster: Cluster, topic: str, apply: Callable[[Message], None], joined: bool = True) -> None:
        partitions = cluster.partition_counts().get(topic)
        if partitions is None:
            raise BrokerError(f"the topic {topic} does not exist: create it with `prismadv topics`")
        self._topic = topic
        self._apply = apply
        self._joiner = EventJoiner() if joined else None
        self._reached = dict.fromkeys(range(partitions), 0)
        # The group is never joined, and nothing is committed for it.
        config = cluster.consumer_config(f"{topic}.follower") | {"enable.partition.eof": True}
        with broker_errors(f"cannot read {topic}"):
            self._consumer = Consumer(config)
            # Asking for "the beginning" would cost half a second more.
            self._consumer.assign([TopicPartition(topic, number, self._ends(number)[0]) for number in self._reached])

    def catch_up(self) -> None:
        """Apply everything that was committed before this call."""
        with broker_errors(f"cannot read {self._topic}"):
            ends = {number: self._ends(number)[1] for number in self._reached}
        deadline = time.monotonic() + REQUEST_SECONDS
        while any(self._reached[number] < end for number, end in ends.items()):
            if self.poll(0.02):
                deadline = time.monotonic() + REQUEST_SECONDS
            elif time.monotonic() > deadline:
                raise BrokerError(f"cannot read {self._topic} to its end: nothing came for {REQUEST_SECONDS:.0f} s")

    def poll(self, timeout: float = 0) -> int:
        """Apply what has arrived; returns the number of records."""
        applied = 0
        while (message := self._consumer.poll(0 if applied else timeout)) is not None:
            error, partition, offset = message.error(), message.partition() or 0, message.offset() or 0
            if error is None:
                if self._joiner is None or self._joiner.completes(message):
                    self._apply(message)
                self._reached[partition] = offset + 1
                applied += 1
            elif error.code() == KafkaError._PARTITION_EOF:
                # Transaction markers and compaction leave offsets that no record has.
                self._reached[partition] = offset
            else:
                log.warning("cannot read", topic=self._topic, cause=error.str())
                break
        return applied

    def close(self) -> None:
        self._consumer.close()

    def _ends(self, partition: int) -> tuple[int, int]:
        return self._consumer.get_watermark_offsets(TopicPartition(self._topic, partition), REQUEST_SECONDS)


class TopicView:
    """What a followed topic says: empty until `catch_up` or `poll` is called. Use it from one thread at a time."""

    _follower: Follower

    def catch_up(self) -> None:
        """Take in everything that was published before this call."""
        self._follower.catch_up()

    def poll(self, timeout: float = 0) -> bool:
        """Take in what has arrived; true if there was anything."""
        return self._follower.poll(timeout) > 0

    def close(self) -> None:
        self._follower.close()
