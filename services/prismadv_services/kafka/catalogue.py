"""What the `suites` topic says: every version of each task's suite, and which is live."""

from typing import Any

from prismadv.stream.events import LiveSuite, SuiteVersion
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv.suites.suite import Suite
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.kafka.versioned import VersionedTopic


class Catalogue(VersionedTopic[LiveSuite, Suite]):
    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser) -> None:
        super().__init__(cluster, topics.suites, parser)

    def live_suite(self, task: str) -> Suite | None:
        """None if the task is unknown or awaits its first suite, or if its live version is missing or malformed."""
        pointer = self.live.get(task)
        return self.versions.get((task, pointer.version)) if pointer else None

    def references(self, task: str) -> dict[str, str]:
        """The topic of each of its reference tables."""
        return self.live[task].references if task in self.live else {}

    def history(self, name: str) -> list[LiveSuite]:
        """An owner who takes over a removed task's name does not inherit its versions."""
        entries = super().history(name)
        return [entry for entry in entries if not entry.awaits_suite and entry.owner == entries[-1].owner]

    def _read_pointer(self, value: bytes, position: dict[str, Any]) -> tuple[str, LiveSuite] | None:
        event = self._parser.parse(LiveSuite, value, self.topic, **position)
        return (event.task, event) if event else None

    def _read_version(self, value: bytes, position: dict[str, Any]) -> tuple[str, Suite] | None:
        event = self._parser.parse(SuiteVersion, value, self.topic, **position)
        return (event.suite.task, event.suite) if event else None
