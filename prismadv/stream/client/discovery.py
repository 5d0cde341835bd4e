"""Finding out whether a task's records must be read from its source."""

import logging
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from prismadv.errors import BrokerError
from prismadv.stream.events import LiveSuite
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv.stream.topics import Topics

log = logging.getLogger("prismadv.client")

# The metadata of the source offsets that a `GatedConsumer` commits.
FOLLOWS = "prismadv follows 1"


class Discovery:
    """A task that has left shared delivery still counts, since its consumer may not have caught up."""

    def __init__(self, cluster: Cluster, topics: Topics, task: str, group: str) -> None:
        self._cluster, self._topics, self._task, self._group = cluster, topics, task, group
        self._read: dict[int, int] = {}
        self._source: str | None = None
        self._was_shared = self._has_asked_group = self._has_warned = False

    def shared_source(self, counts: dict[str, int]) -> str | None:
        """Given the visible topics. While none holds decisions, it asks the broker nothing."""
        if not any(name.startswith(self._topics.decisions("")) for name in counts):
            return None
        config = self._cluster.consumer_config(self._group) | {"enable.partition.eof": True}
        try:
            with broker_errors(f"cannot read {self._topics.suites}"), closing(Consumer(config)) as consumer:
                self._catch_up(consumer, counts)
                if self._source and not self._was_shared and self._topics.decisions(self._source) in counts:
                    self._ask_group(consumer, self._source, counts.get(self._source, 0))
        except BrokerError as error:
            if not self._has_warned:
                log.warning("reading %s as a copied task; if it is shared, pass `source`: %s", self._task, error)
            self._has_warned = True
        return self._source if self._was_shared else None

    def _catch_up(self, consumer: Consumer, counts: dict[str, int]) -> None:
        if (suites := self._topics.suites) not in counts:
            raise BrokerError(f"the topic {suites} is not visible")
        unread = set(range(counts[suites]))
        consumer.assign([TopicPartition(suites, number, self._read.get(number, 0)) for number in unread])
        while unread:
            if (message := consumer.poll(REQUEST_SECONDS)) is None:
                raise KafkaException("no answer")
            if (error := message.error()) is None:
                self._take(message)
                self._read[message.partition() or 0] = (message.offset() or 0) + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition() or 0)
            else:
                raise KafkaException(error)

    def _take(self, message: Message) -> None:
        if message.key() != self._task.encode():
            return
        try:
            live = LiveSuite.model_validate_json(value) if (value := message.value()) else None
        except ValueError:
            log.warning("skipped offset %s of %s, which is no live pointer", message.offset(), message.topic())
            return
        source = live.source if live else None
        is_shared = live is not None and live.policy.delivery == "shared"
        self._source, self._was_shared = source, is_shared or (self._was_shared and source == self._source)

    def _ask_group(self, consumer: Consumer, source: str, count: int) -> None:
        """Compaction may have removed the pointers from the time when the task was shared."""
        if count and not self._has_asked_group:
            offsets = consumer.committed([TopicPartition(source, number) for number in range(count)], REQUEST_SECONDS)
            self._was_shared, self._has_asked_group = any(at.metadata == FOLLOWS for at in offsets), True
