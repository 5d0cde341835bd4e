"""What the `prompts` topic says: every version of each source's prompts, and which is live."""

from typing import Any

from prismadv.model.prompts import Prompts, default_prompts
from prismadv.stream.events import LivePrompts, PromptsVersion
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.kafka.versioned import VersionedTopic


class PromptCatalogue(VersionedTopic[LivePrompts, Prompts]):
    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser) -> None:
        super().__init__(cluster, topics.prompts, parser)

    def live_prompts(self, source: str) -> Prompts:
        """The defaults if the source has none, or if its live version is missing or malformed."""
        pointer = self.live.get(source)
        return self.versions.get((source, pointer.version), default_prompts()) if pointer else default_prompts()

    def _read_pointer(self, value: bytes, position: dict[str, Any]) -> tuple[str, LivePrompts] | None:
        event = self._parser.parse(LivePrompts, value, self.topic, **position)
        return (event.source, event) if event else None

    def _read_version(self, value: bytes, position: dict[str, Any]) -> tuple[str, Prompts] | None:
        event = self._parser.parse(PromptsVersion, value, self.topic, **position)
        return (event.source, event.prompts) if event else None
