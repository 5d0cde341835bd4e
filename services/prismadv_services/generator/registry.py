"""The tasks and their live suites, of which the generator is the only writer."""

from confluent_kafka import Message

from prismadv.events import LiveSuite, Registration, SuiteVersion, TaskRecord
from prismadv.kafka import Cluster
from prismadv.suite import Suite
from prismadv.topics import Topics
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.follower import Follower
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.registration import EventWriter


class Registry:
    """Use it from one thread at a time."""

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser, writer: EventWriter) -> None:
        self.tasks: dict[str, TaskRecord] = {}
        self.catalogue = Catalogue(cluster, topics, parser)
        self._topics = topics
        self._parser = parser
        self._writer = writer
        self._follower = Follower(cluster, topics.tasks, self._apply)
        parser.watch(topics.tasks)

    def catch_up(self) -> None:
        self._follower.catch_up()
        self.catalogue.catch_up()

    def owner_of(self, task: str) -> str | None:
        known = self.tasks.get(task) or self.catalogue.live.get(task)
        return known.owner if known else None

    def publish(self, owner: str, registration: Registration, suite: Suite) -> LiveSuite:
        """The pointer goes last: after a crash before it, the registration comes again and the writes repeat."""
        task, previous = suite.task, self.catalogue.live.get(suite.task)
        live = LiveSuite(
            task=task,
            owner=owner,
            source=registration.source,
            version=suite.version,
            number=previous.number + 1 if previous else 1,
            parent=previous.version if previous else None,
        )
        self._writer.write(
            self._topics.tasks, task, TaskRecord(owner=owner, registration=registration, number=live.number)
        )
        if (task, suite.version) not in self.catalogue.versions:
            self._writer.write(self._topics.suites, f"{task}/{suite.version}", SuiteVersion(suite=suite))
        self._writer.write(self._topics.suites, task, live)
        return live

    def close(self) -> None:
        self._follower.close()
        self.catalogue.close()

    def _apply(self, message: Message) -> None:
        position = {"partition": message.partition(), "offset": message.offset()}
        if message.value() is None:
            self.tasks.pop((message.key() or b"").decode(errors="replace"), None)
        elif record := self._parser.parse(TaskRecord, message.value(), self._topics.tasks, **position):
            self.tasks[record.registration.task.name] = record
