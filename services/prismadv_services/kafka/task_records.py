"""What the `tasks` topic says: each task's owner, code and sample."""

from confluent_kafka import Message

from prismadv.events import TaskRecord
from prismadv.kafka import Cluster
from prismadv.topics import Topics
from prismadv_services.kafka.follower import Follower
from prismadv_services.kafka.malformed import EventParser


class TaskRecords:
    """Empty until `catch_up` or `poll` is called. Use it from one thread at a time."""

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser) -> None:
        self.records: dict[str, TaskRecord] = {}
        self._topic = topics.tasks
        self._parser = parser
        self._follower = Follower(cluster, self._topic, self._apply)
        parser.watch(self._topic)

    def catch_up(self) -> None:
        """Take in everything that was published before this call."""
        self._follower.catch_up()

    def poll(self, timeout: float = 0) -> bool:
        """Take in what has arrived; true if there was anything."""
        return self._follower.poll(timeout) > 0

    def close(self) -> None:
        self._follower.close()

    def _apply(self, message: Message) -> None:
        position = {"partition": message.partition(), "offset": message.offset()}
        if message.value() is None:
            self.records.pop((message.key() or b"").decode(errors="replace"), None)
        elif record := self._parser.parse(TaskRecord, message.value(), self._topic, **position):
            self.records[record.registration.task.name] = record
