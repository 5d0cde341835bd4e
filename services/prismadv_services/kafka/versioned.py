"""A compacted topic of immutable versions, with a live pointer and a history for each name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import structlog
from confluent_kafka import Message

from prismadv.errors import PrismaDVError
from prismadv.stream.events import Pointer
from prismadv.stream.kafka import Cluster
from prismadv_services.kafka.follower import Follower, TopicView
from prismadv_services.kafka.malformed import EventParser

PREVIOUS = "previous"

Live = TypeVar("Live", bound=Pointer)
Content = TypeVar("Content")
Read = TypeVar("Read")

log = structlog.get_logger(__name__)


class VersionError(PrismaDVError):
    """There is no such version."""


def history_key(name: str, number: int) -> str:
    return f"{name}/#{number}"


class VersionedTopic(TopicView, ABC, Generic[Live, Content]):
    def __init__(self, cluster: Cluster, topic: str, parser: EventParser) -> None:
        self.topic = topic
        self.live: dict[str, Live] = {}
        self.versions: dict[tuple[str, str], Content] = {}
        self._history: dict[str, dict[str, Live]] = {}
        self._last_copy: dict[str, Live] = {}
        self._parser = parser
        self._follower = Follower(cluster, topic, self._apply)
        parser.watch(topic)

    def history(self, name: str) -> list[Live]:
        """Oldest first, ending with the live pointer. An entry beyond it is from a publication that never finished."""
        if (live := self.live.get(name)) is None:
            return []
        earlier = (entry for entry in self._history.get(name, {}).values() if entry.number < live.number)
        return [*sorted(earlier, key=lambda entry: entry.number), live]

    def find(self, name: str, wanted: str) -> tuple[Live, Content]:
        """`wanted` is a number, a version or `previous`."""
        history = self.history(name)
        version = _previous(history) if wanted == PREVIOUS else wanted
        entry = next((entry for entry in reversed(history) if version in (entry.version, str(entry.number))), None)
        if entry is None:
            raise VersionError(f"{name} has no " + ("earlier version" if wanted == PREVIOUS else f"version {wanted}"))
        if (name, entry.version) not in self.versions:
            raise VersionError(f"version {entry.number} of {name} is missing from {self.topic}, or malformed")
        return entry, self.versions[name, entry.version]

    @abstractmethod
    def _read_pointer(self, value: bytes, position: dict[str, Any]) -> tuple[str, Live] | None:
        """The name that the event gives, and the pointer; None if it is malformed."""

    @abstractmethod
    def _read_version(self, value: bytes, position: dict[str, Any]) -> tuple[str, Content] | None:
        """The same for a version."""

    def _apply(self, message: Message) -> None:
        name, _, part = (message.key() or b"").decode(errors="replace").partition("/")
        position = {"partition": message.partition(), "offset": message.offset()}
        if (value := message.value()) is None:
            self._forget(name, part)
        elif part.startswith("#"):
            if entry := self._about(name, self._read_pointer(value, position), position):
                self._history.setdefault(name, {})[part] = self._last_copy[name] = entry
        elif part:
            if (content := self._about(name, self._read_version(value, position), position)) is not None:
                self.versions[name, part] = content
        elif pointer := self._about(name, self._read_pointer(value, position), position):
            self.live[name] = pointer
        elif name not in self.live:
            # Compaction may have left only the malformed event under this key.
            if name in self._last_copy:
                self.live[name] = self._last_copy[name]
            recovered = name in self.live
            log.error("the live pointer is malformed", topic=self.topic, name=name[:250], taken_from_history=recovered)

    def _about(self, name: str, read: tuple[str, Read] | None, position: dict[str, Any]) -> Read | None:
        if read is not None and read[0] != name:
            self._parser.skip("the key gives another name than the event", self.topic, **position)
            return None
        return None if read is None else read[1]

    def _forget(self, name: str, part: str) -> None:
        if part:
            self.versions.pop((name, part), None)
            self._history.get(name, {}).pop(part, None)
        else:
            self.live.pop(name, None)
            self._last_copy.pop(name, None)


def _previous(history: Sequence[Pointer]) -> str | None:
    """What the live version replaced when it was published, so that a second rollback goes further back."""
    published = (entry for entry in reversed(history) if entry.cause != "rollback")
    return next((e.parent for e in published if e.version == history[-1].version and e.parent != e.version), None)
