"""What the `suites` topic says: every version of each task's suite, and which is live."""

from confluent_kafka import Message

from prismadv.events import LiveSuite, SuiteVersion
from prismadv.kafka import Cluster
from prismadv.suite import Suite
from prismadv.topics import Topics
from prismadv_services.kafka.follower import Follower
from prismadv_services.kafka.malformed import EventParser


class Catalogue:
    """Empty until `catch_up` or `poll` is called. Use it from one thread at a time."""

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser) -> None:
        self.live: dict[str, LiveSuite] = {}
        self.versions: dict[tuple[str, str], Suite] = {}
        self._topic = topics.suites
        self._parser = parser
        self._follower = Follower(cluster, self._topic, self._apply)
        parser.watch(self._topic)

    def catch_up(self) -> None:
        """Take in everything that was published before this call."""
        self._follower.catch_up()

    def poll(self, timeout: float = 0) -> bool:
        """Take in what has arrived; true if there was anything."""
        return self._follower.poll(timeout) > 0

    def live_suite(self, task: str) -> Suite | None:
        """None if the task is unknown, or if its live version is missing or malformed."""
        pointer = self.live.get(task)
        return self.versions.get((task, pointer.version)) if pointer else None

    def close(self) -> None:
        self._follower.close()

    def _apply(self, message: Message) -> None:
        task, _, version = (message.key() or b"").decode(errors="replace").partition("/")
        value = message.value()
        position = {"partition": message.partition(), "offset": message.offset()}
        if value is None and version:
            self.versions.pop((task, version), None)
        elif value is None:
            self.live.pop(task, None)
        elif version and (event := self._parser.parse(SuiteVersion, value, self._topic, **position)):
            if event.suite.task == task:
                self.versions[task, version] = event.suite
            else:
                self._parser.skip("the key names another task than the suite", self._topic, **position)
        elif not version and (pointer := self._parser.parse(LiveSuite, value, self._topic, **position)):
            if pointer.task == task:
                self.live[task] = pointer
            else:
                self._parser.skip("the key names another task than the event", self._topic, **position)
