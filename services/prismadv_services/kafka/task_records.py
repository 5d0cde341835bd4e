"""What the `tasks` topic says: each task's owner, code and sample."""

from confluent_kafka import Message

from prismadv.events import TaskRecord
from prismadv.kafka import Cluster
from prismadv.topics import Topics
from prismadv_services.kafka.follower import Follower, TopicView
from prismadv_services.kafka.malformed import EventParser


class TaskRecords(TopicView):
    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser) -> None:
        self.records: dict[str, TaskRecord] = {}
        self._topic = topics.tasks
        self._parser = parser
        self._follower = Follower(cluster, self._topic, self._apply)
        parser.watch(self._topic)

    def _apply(self, message: Message) -> None:
        position = {"partition": message.partition(), "offset": message.offset()}
        if message.value() is None:
            self.records.pop((message.key() or b"").decode(errors="replace"), None)
        elif record := self._parser.parse(TaskRecord, message.value(), self._topic, **position):
            self.records[record.registration.task.name] = record
