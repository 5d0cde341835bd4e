"""A compacted topic of immutable versions, with a live pointer and a history for each name."""

from collections.abc import Sequence
from typing import Generic, TypeVar, cast

import structlog
from confluent_kafka import Message

from prismadv.errors import PrismaDVError
from prismadv.stream.events import Event, LivePrompts, LiveSuite, Pointer, PromptsVersion, SuiteVersion
from prismadv.stream.kafka import Cluster
from prismadv_services.kafka.events import EventParser
from prismadv_services.kafka.follower import TopicView

PREVIOUS = "previous"

Live = TypeVar("Live", bound=Pointer)
Content = TypeVar("Content")
Named = TypeVar("Named", bound=Event)

log = structlog.get_logger(__name__)


class VersionError(PrismaDVError):
    """There is no such version."""


def history_key(name: str, number: int) -> str:
    return f"{name}/#{number}"


def name_in(event: Event) -> str:
    """The task or the source that a pointer or a version is of."""
    if isinstance(event, LivePrompts | PromptsVersion):
        return event.source
    return event.suite.task if isinstance(event, SuiteVersion) else cast(LiveSuite, event).task


class VersionedTopic(TopicView, Generic[Live, Content]):
    _pointer: type[Live]
    _version: type[SuiteVersion | PromptsVersion]

    def __init__(self, cluster: Cluster, topic: str, parser: EventParser | None) -> None:
        super().__init__(cluster, topic, parser)
        self.live: dict[str, Live] = {}
        self.versions: dict[tuple[str, str], Content] = {}
        self._history: dict[str, dict[str, Live]] = {}
        self._last_copy: dict[str, Live] = {}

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

    def _take(self, key: str, message: Message) -> None:
        name, _, part = key.partition("/")
        if message.value() is None:
            self._forget(name, part)
        elif part.startswith("#"):
            if entry := self._event(self._pointer, name, message):
                self._history.setdefault(name, {})[part] = self._last_copy[name] = entry
        elif part:
            if event := self._event(self._version, name, message):
                content = event.suite if isinstance(event, SuiteVersion) else event.prompts
                self.versions[name, part] = cast(Content, content)
        elif pointer := self._event(self._pointer, name, message):
            self.live[name] = pointer
        elif name not in self.live:
            # Compaction may have left only the malformed event under this key.
            if recovered := name in self._last_copy:
                self.live[name] = self._last_copy[name]
            log.error("the live pointer is malformed", topic=self.topic, name=name[:250], taken_from_history=recovered)

    def _event(self, kind: type[Named], name: str, message: Message) -> Named | None:
        if (event := self._parser.parse(kind, message)) and name_in(event) != name:
            self._parser.skip("the key gives another name than the event", message)
            return None
        return event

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
