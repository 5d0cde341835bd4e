"""The verdicts and every task's outcomes, from where the store's snapshot ends, and the tasks' removals.

A consumer group would resume where it left off and rebalance at each new task, and Faust cannot subscribe to a pattern.
So `Feed` assigns itself the partitions, and the app's agents read what it puts on their channels.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import structlog
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from prismadv.documents import NAME_PATTERN
from prismadv.stream.events import Removal
from prismadv.stream.kafka import Cluster, describe
from prismadv.stream.topics import Topics
from prismadv_services.kafka.catalogue import REMOVAL_KEY_PREFIX
from prismadv_services.kafka.events import EventParser
from prismadv_services.kafka.follower import TopicView
from prismadv_services.kafka.scan import open_reader
from prismadv_services.optimizer.store import Store
from prismadv_services.timing import Every

log = structlog.get_logger(__name__)


class Record(NamedTuple):
    message: Message
    is_new: bool
    """False for what the topic held when the service started."""


class Feed:
    """Use it from one thread at a time."""

    def __init__(
        self, cluster: Cluster, topics: Topics, discovery_seconds: float, starts: Mapping[tuple[str, int], int]
    ) -> None:
        self._starts = dict(starts)
        self._replaying: set[tuple[str, int]] | None = None
        self._topics = topics
        self._reach_seconds = cluster.reach_seconds
        self._discover_if_due = Every(discovery_seconds, self._discover)
        self._reached_end: dict[tuple[str, int], bool] = {}
        self._consumer = open_reader(cluster, f"{topics.prefix}prismadv-optimizer", {}, rewinds=True)

    @property
    def caught_up(self) -> bool:
        """Whether each partition has been read to its end once."""
        return bool(self._reached_end) and all(self._reached_end.values())

    @property
    def tasks(self) -> set[str]:
        """Those that have a topic for outcomes."""
        return {task for topic, number in self._reached_end if number == 0 and (task := self.task_of(topic))}

    def task_of(self, topic: str) -> str | None:
        """The task whose outcomes the topic holds."""
        task = topic.removeprefix(self._topics.outcomes(""))
        return task if task != topic and re.fullmatch(NAME_PATTERN, task) else None

    def read(self) -> list[Record]:
        """The committed records that arrive within a moment."""
        self._discover_if_due()
        records = []
        for message in self._consumer.consume(500, 0.1):
            key, replaying = (message.topic() or "", message.partition() or 0), self._replaying or set()
            if (error := message.error()) is None:
                records.append(Record(message, key not in replaying))
            elif error.code() == KafkaError._PARTITION_EOF:
                self._reached_end[key] = True
                replaying.discard(key)
            else:
                log.warning("cannot read", topic=message.topic(), cause=error.str())
        return records

    def close(self) -> None:
        self._consumer.close()

    def _discover(self) -> None:
        try:
            listed = self._consumer.list_topics(timeout=self._reach_seconds).topics
        except KafkaException as error:
            log.warning("cannot list the topics", cause=describe(error))
            return
        wanted = {
            (name, number)
            for name, topic in listed.items()
            if name == self._topics.verdicts or self.task_of(name)
            for number in topic.partitions
        }
        if self._replaying is None:
            self._replaying = set(wanted)
        if gone := [key for key in self._reached_end if key[0] not in listed]:
            self._consumer.incremental_unassign([TopicPartition(*key) for key in gone])
        if new := wanted - self._reached_end.keys():
            starts = [TopicPartition(*key, self._starts.pop(key, OFFSET_BEGINNING)) for key in new]
            self._consumer.incremental_assign(starts)
        kept = {key: reached for key, reached in self._reached_end.items() if key not in gone}
        self._reached_end = kept | dict.fromkeys(new, False)


class Removals(TopicView):
    """Tells the store of tasks that are removed or come back. It reads only a record's key, so it holds no code."""

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser, store: Store) -> None:
        super().__init__(cluster, topics.tasks, parser)
        self._topics, self._store = topics, store

    def _take(self, key: str, message: Message) -> None:
        if message.value() is None:
            return
        if not key.startswith(REMOVAL_KEY_PREFIX):
            self._store.readmit(key)
        elif removal := self._parser.parse(Removal, message):
            self._store.remove(removal.task, removal.time, self._topics.outcomes(removal.task))
