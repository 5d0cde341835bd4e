"""What the `tasks` topic says: each task's owner, code and sample, and which tasks were removed."""

from confluent_kafka import Message

from prismadv.stream.events import Removal, TaskRecord
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv_services.kafka.follower import Follower, TopicView
from prismadv_services.kafka.malformed import EventParser

REMOVAL_KEY_PREFIX = "removed/"


class TaskRecords(TopicView):
    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser) -> None:
        self.records: dict[str, TaskRecord] = {}
        self.removals: dict[str, Removal] = {}
        self._topic = topics.tasks
        self._parser = parser
        self._follower = Follower(cluster, self._topic, self._apply)
        parser.watch(self._topic)

    def _apply(self, message: Message) -> None:
        position = {"partition": message.partition(), "offset": message.offset()}
        key = (message.key() or b"").decode(errors="replace")
        if key.startswith(REMOVAL_KEY_PREFIX):
            if message.value() is None:
                self.removals.pop(key.removeprefix(REMOVAL_KEY_PREFIX), None)
            elif removal := self._parser.parse(Removal, message.value(), self._topic, **position):
                self.removals[removal.task] = removal
        elif message.value() is None:
            self.records.pop(key, None)
        elif record := self._parser.parse(TaskRecord, message.value(), self._topic, **position):
            self.records[record.registration.task.name] = record
