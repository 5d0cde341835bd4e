"""What the control topics say: the suites, the prompts, the tasks, their deliveries and the drafts."""

from collections.abc import Collection
from contextlib import closing, suppress

from confluent_kafka import Message

from prismadv.errors import BrokerError
from prismadv.model import Prompts
from prismadv.model.prompts import default_prompts
from prismadv.stream.events import (
    Delivery,
    LivePrompts,
    LiveSuite,
    PromptsVersion,
    Removal,
    SuiteDraft,
    SuiteVersion,
    TaskRecord,
    candidate_type,
)
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv.suites.suite import Suite
from prismadv_services.kafka.events import EventParser
from prismadv_services.kafka.follower import TopicView
from prismadv_services.kafka.versioned import VersionedTopic

REMOVAL_KEY_PREFIX = "removed/"


class Catalogue(VersionedTopic[LiveSuite, Suite]):
    """Every version of each task's suite, and which is live."""

    _pointer, _version = LiveSuite, SuiteVersion

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser | None = None) -> None:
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


class PromptCatalogue(VersionedTopic[LivePrompts, Prompts]):
    """Every version of each source's prompts, and which is live."""

    _pointer, _version = LivePrompts, PromptsVersion

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser | None = None) -> None:
        super().__init__(cluster, topics.prompts, parser)

    def live_prompts(self, source: str) -> Prompts:
        """The defaults if the source has none, or if its live version is missing or malformed."""
        pointer = self.live.get(source)
        return self.versions.get((source, pointer.version), default_prompts()) if pointer else default_prompts()


class TaskRecords(TopicView):
    """Each task's owner, code and sample, and which tasks were removed."""

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser) -> None:
        super().__init__(cluster, topics.tasks, parser)
        self.records: dict[str, TaskRecord] = {}
        self.removals: dict[str, Removal] = {}

    def _take(self, key: str, message: Message) -> None:
        if key.startswith(REMOVAL_KEY_PREFIX):
            if message.value() is None:
                self.removals.pop(key.removeprefix(REMOVAL_KEY_PREFIX), None)
            elif removal := self._parser.parse(Removal, message):
                self.removals[removal.task] = removal
        elif message.value() is None:
            self.records.pop(key, None)
        elif record := self._parser.parse(TaskRecord, message):
            self.records[record.registration.task.name] = record


class Drafts(TopicView):
    """The last suite that the generator has drafted for each task."""

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser) -> None:
        super().__init__(cluster, topics.candidates, parser)
        self.latest: dict[str, SuiteDraft] = {}

    def _take(self, key: str, message: Message) -> None:
        if candidate_type(message.key()) is SuiteDraft and (draft := self._parser.parse(SuiteDraft, message)):
            self.latest[draft.suite.task] = draft


def live_tasks(cluster: Cluster, topics: Topics) -> dict[str, LiveSuite]:
    with closing(Catalogue(cluster, topics)) as catalogue:
        catalogue.catch_up()
        return catalogue.live


def present_delivery(cluster: Cluster, topics: Topics, task: str) -> Delivery:
    """What it keeps if it is registered again. An owner may not read `suites`, and goes by the task's topics."""
    if topics.gated(task) not in (existing := cluster.partition_counts()):
        return "copy"
    with suppress(BrokerError):
        live = live_tasks(cluster, topics).get(task)
        return live.policy.delivery if live else "copy"
    return "shared" if was_never_copied(existing, topics, task) else "copy"


def was_never_copied(existing: Collection[str], topics: Topics, task: str) -> bool:
    return topics.gated(task) in existing and topics.pending(task) not in existing
