"""Tells the store which tasks were removed, and which were registered again."""

from confluent_kafka import Message

from prismadv.stream.events import Removal
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv_services.kafka.catalogue import REMOVAL_KEY_PREFIX
from prismadv_services.kafka.follower import TopicView
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.optimizer.store import Store


class Removals(TopicView):
    """Of a task's record it reads only the key, so it holds no code or sample."""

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
