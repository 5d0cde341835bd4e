"""The verdicts and every task's outcomes, from the start of their topics.

A consumer group would resume where it left off and rebalance at each new task, and Faust cannot subscribe to a pattern.
So this reader assigns itself the partitions, and the app's agents read what it puts on their channels.
"""

import re
import time

import structlog
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from prismadv.documents import NAME_PATTERN
from prismadv.kafka import REACH_SECONDS, Cluster, describe
from prismadv.topics import Topics

log = structlog.get_logger(__name__)


class Feed:
    """Use it from one thread at a time."""

    def __init__(self, cluster: Cluster, topics: Topics, discovery_seconds: float) -> None:
        self._topics = topics
        self._discovery_seconds = discovery_seconds
        self._next_discovery = 0.0
        self._reached_end: dict[tuple[str, int], bool] = {}
        config = cluster.consumer_config(f"{topics.prefix}prismadv-optimizer")
        self._consumer = Consumer(config | {"enable.partition.eof": True})

    @property
    def caught_up(self) -> bool:
        """Whether each partition has been read to its end once."""
        return bool(self._reached_end) and all(self._reached_end.values())

    def task_of(self, topic: str) -> str | None:
        """The task whose outcomes the topic holds."""
        task = topic.removeprefix(self._topics.outcomes(""))
        return task if task != topic and re.fullmatch(NAME_PATTERN, task) else None

    def read(self) -> list[Message]:
        """The committed records that arrive within a moment."""
        if time.monotonic() >= self._next_discovery:
            self._discover()
            self._next_discovery = time.monotonic() + self._discovery_seconds
        records = []
        for message in self._consumer.consume(500, 0.1):
            if (error := message.error()) is None:
                records.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._reached_end[message.topic() or "", message.partition() or 0] = True
            else:
                log.warning("cannot read", topic=message.topic(), cause=error.str())
        return records

    def close(self) -> None:
        self._consumer.close()

    def _discover(self) -> None:
        try:
            listed = self._consumer.list_topics(timeout=REACH_SECONDS).topics
        except KafkaException as error:
            log.warning("cannot list the topics", cause=describe(error))
            return
        wanted = {
            (name, number)
            for name, topic in listed.items()
            if name == self._topics.verdicts or self.task_of(name)
            for number in topic.partitions
        }
        if gone := [key for key in self._reached_end if key[0] not in listed]:
            self._consumer.incremental_unassign([TopicPartition(*key) for key in gone])
        if new := wanted - self._reached_end.keys():
            self._consumer.incremental_assign([TopicPartition(*key, OFFSET_BEGINNING) for key in new])
        kept = {key: reached for key, reached in self._reached_end.items() if key not in gone}
        self._reached_end = kept | dict.fromkeys(new, False)
