"""Tells the store which tasks were removed, and which were registered again."""

from confluent_kafka import Message

from prismadv.stream.events import Removal
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv_services.kafka.follower import Follower, TopicView
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.kafka.task_records import REMOVAL_KEY_PREFIX
from prismadv_services.optimizer.store import Store


class Removals(TopicView):
    """Of a task's record it reads only the key, so it holds no code or sample."""

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser, store: Store) -> None:
        self._topics = topics
        self._parser = parser
        self._store = store
        self._follower = Follower(cluster, topics.tasks, self._apply)

    def _apply(self, message: Message) -> None:
        key, value = (message.key() or b"").decode(errors="replace"), message.value()
        if value is None:
            return
        if not key.startswith(REMOVAL_KEY_PREFIX):
            self._store.readmit(key)
        elif removal := self._parser.parse(Removal, value, self._topics.tasks, offset=message.offset()):
            self._store.remove(removal.task, removal.time, self._topics.outcomes(removal.task))
