"""Reading a whole compacted topic, and then keeping up with it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

import structlog
from confluent_kafka import KafkaError, Message, TopicPartition

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv_services.kafka.events import EventJoiner, EventParser
from prismadv_services.kafka.scan import open_reader, partitions_of

log = structlog.get_logger(__name__)


class Follower:
    """Hands each committed record to `apply`. Every follower reads all partitions; use it from one thread at a time.

    An event that came in parts is handed over as one record, unless `joined` is false.
    """

    def __init__(self, cluster: Cluster, topic: str, apply: Callable[[Message], None], joined: bool = True) -> None:
        self.topic = topic
        self._apply = apply
        self._joiner = EventJoiner() if joined else None
        self._reached = {number: 0 for _, number in partitions_of(cluster, topic)}
        self._consumer = open_reader(cluster, f"{topic}.follower", {})
        with broker_errors(f"cannot read {topic}"):
            # Asking for "the beginning" would cost half a second more.
            self._consumer.assign([TopicPartition(topic, number, self._ends(number)[0]) for number in self._reached])

    def catch_up(self) -> None:
        """Apply everything that was committed before this call."""
        with broker_errors(f"cannot read {self.topic}"):
            ends = {number: self._ends(number)[1] for number in self._reached}
        deadline = time.monotonic() + REQUEST_SECONDS
        while any(self._reached[number] < end for number, end in ends.items()):
            if self.poll(0.02):
                deadline = time.monotonic() + REQUEST_SECONDS
            elif time.monotonic() > deadline:
                raise BrokerError(f"cannot read {self.topic} to its end: nothing came for {REQUEST_SECONDS:.0f} s")

    def poll(self, timeout: float = 0) -> bool:
        """Apply what has arrived; true if there was anything."""
        applied = False
        while (message := self._consumer.poll(0 if applied else timeout)) is not None:
            error, partition, offset = message.error(), message.partition() or 0, message.offset() or 0
            if error is None:
                if self._joiner is None or self._joiner.completes(message):
                    self._apply(message)
                self._reached[partition] = offset + 1
                applied = True
            elif error.code() == KafkaError._PARTITION_EOF:
                # Transaction markers and compaction leave offsets that no record has.
                self._reached[partition] = offset
            else:
                log.warning("cannot read", topic=self.topic, cause=error.str())
                break
        return applied

    def close(self) -> None:
        self._consumer.close()

    def _ends(self, partition: int) -> tuple[int, int]:
        return self._consumer.get_watermark_offsets(TopicPartition(self.topic, partition), REQUEST_SECONDS)


class TopicView(Follower, ABC):
    """What a topic of keyed events says: empty until `catch_up` or `poll` is called."""

    def __init__(self, cluster: Cluster, topic: str, parser: EventParser | None) -> None:
        super().__init__(cluster, topic, lambda message: self._take(key_of(message), message))
        self._parser = parser or EventParser()
        self._parser.watch(topic)

    @abstractmethod
    def _take(self, key: str, message: Message) -> None: ...


def key_of(message: Message) -> str:
    return (message.key() or b"").decode(errors="replace")
