"""The tasks, their live suites and the sources' live prompts, of which the generator is the only writer."""

import threading
import time
from datetime import UTC, datetime
from typing import Any, TypeVar

from prismadv.model.prompts import Prompts, default_prompts
from prismadv.stream.events import (
    Cause,
    LivePrompts,
    LiveSuite,
    Policy,
    PromptsVersion,
    Registration,
    Removal,
    Start,
    SuiteDraft,
    SuiteVersion,
    TaskRecord,
)
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv.suites.suite import Suite
from prismadv_services.kafka.catalogue import Catalogue, Drafts, PromptCatalogue, TaskRecords
from prismadv_services.kafka.events import EventParser, EventWriter
from prismadv_services.kafka.versioned import history_key, name_in

Live = TypeVar("Live", bound=LiveSuite | LivePrompts)


class Registry:
    """Hold `lock` from `catch_up` until the last write that rests on it. A pointer is always written last."""

    def __init__(self, cluster: Cluster, topics: Topics, parser: EventParser, writer: EventWriter) -> None:
        self.lock = threading.Lock()
        records, drafts = TaskRecords(cluster, topics, parser), Drafts(cluster, topics, parser)
        self.tasks, self.removals, self.drafts = records.records, records.removals, drafts.latest
        self.catalogue = Catalogue(cluster, topics, parser)
        self.prompts = PromptCatalogue(cluster, topics, parser)
        self._topics = topics
        self._writer = writer
        self._readers = (records, self.catalogue, self.prompts, drafts)

    def catch_up(self) -> None:
        for reader in self._readers:
            reader.catch_up()

    def poll(self) -> None:
        for reader in self._readers:
            reader.poll()

    def close(self) -> None:
        for reader in self._readers:
            reader.close()

    def owner_of(self, task: str) -> str | None:
        known = self.tasks.get(task) or self.catalogue.live.get(task)
        return known.owner if known else None

    def is_registering(self, task: str) -> bool:
        """A crash interrupted a registration, which will come again and must find its number free."""
        record, live = self.tasks.get(task), self.catalogue.live.get(task)
        return record is not None and live is not None and record.number > live.number

    def published(self, task: str) -> LiveSuite | None:
        """The task's pointer, once it has had a suite."""
        live = self.catalogue.live.get(task)
        return None if live is None or live.awaits_suite else live

    def announce(self, owner: str, registration: Registration, policy: Policy) -> None:
        """A pointer with no suite, so that the validator misses none of a new task's records. It has no history."""
        task, source = registration.task.name, registration.source
        live = LiveSuite(
            task=task, owner=owner, source=source, version="", number=0, policy=policy, **self._placement(registration)
        )
        self._writer.write(self._topics.suites, task, live)

    def withdraw(self, owner: str, task: str) -> None:
        """Undo this owner's `announce`, if there was one."""
        self.catalogue.catch_up()
        live = self.catalogue.live.get(task)
        if live is not None and live.awaits_suite and live.owner == owner:
            self._writer.delete(self._topics.suites, task)

    def remove(self, removal: Removal) -> None:
        """Versions and history stay. After a crash before the pointer, the request comes again."""
        self.note_removal(removal)
        self._writer.delete(self._topics.tasks, removal.task)
        self._writer.delete(self._topics.suites, removal.task)

    def note_removal(self, removal: Removal) -> None:
        self._writer.write(self._topics.tasks, removal.key, removal)

    def register(
        self, owner: str, registration: Registration, suite: Suite, policy: Policy, prompts: str | None
    ) -> LiveSuite:
        """After a crash before the pointer, the registration comes again and the writes repeat."""
        previous, removal = self.published(suite.task), self.removals.get(suite.task)
        last = previous or removal
        live = LiveSuite(
            task=suite.task,
            owner=owner,
            source=registration.source,
            version=suite.version,
            number=last.number + 1 if last else 1,
            detail=f"anew, after its removal on {removal.time:%Y-%m-%d}" if removal and not previous else "",
            parent=previous.version if previous else None,
            since=datetime.now(UTC),
            pinned=previous.pinned if previous else False,
            requested=max(registration.time, (previous and previous.requested) or registration.time),
            policy=policy,
            prompts=prompts,
            references=registration.references,
            **self._placement(registration),
        )
        record = TaskRecord(owner=owner, registration=registration, number=live.number)
        self._writer.write(self._topics.tasks, suite.task, record)
        self.store_suite(suite)
        return self.point(live)

    def prompts_pointer(self, source: str) -> LivePrompts:
        """The defaults become a source's first version, so that it can be pinned and returned to."""
        if source not in self.prompts.live:
            self.store_prompts(source, default_prompts())
            version, now = default_prompts().version, datetime.now(UTC)
            self.point(LivePrompts(source=source, version=version, number=1, cause="default", since=now))
            self.prompts.catch_up()
        return self.prompts.live[source]

    def store_suite(self, suite: Suite) -> None:
        if (suite.task, suite.version) not in self.catalogue.versions:
            self._writer.write(self._topics.suites, f"{suite.task}/{suite.version}", SuiteVersion(suite=suite))

    def store_prompts(self, source: str, prompts: Prompts) -> None:
        if (source, prompts.version) not in self.prompts.versions:
            event = PromptsVersion(source=source, prompts=prompts)
            self._writer.write(self._topics.prompts, f"{source}/{prompts.version}", event)

    def advance(self, live: Live, version: str, cause: Cause, detail: str, **changes: object) -> Live:
        """Make a stored version live, under the next number."""
        succession = {"number": live.number + 1, "parent": live.version, "since": datetime.now(UTC)}
        return self.point(live, version=version, cause=cause, detail=detail, **succession, **changes)

    def point(self, live: Live, **changes: object) -> Live:
        changed = live.model_copy(update={"time": datetime.now(UTC), **changes})
        topic, name = self._topics.suites if isinstance(live, LiveSuite) else self._topics.prompts, name_in(changed)
        self._writer.write(topic, history_key(name, changed.number), changed)
        self._writer.write(topic, name, changed)
        return changed  # type: ignore[return-value]

    def submit(self, draft: SuiteDraft) -> None:
        self._writer.write(self._topics.candidates, draft.key, draft)
        self.drafts[draft.suite.task] = draft

    def _placement(self, registration: Registration) -> dict[str, Any]:
        """A task keeps its first start: a second one would repeat records or skip them."""
        self.catalogue.catch_up()
        known = self.catalogue.live.get(registration.task.name)
        if known is not None and known.source == registration.source:
            return {"group": registration.group or known.group, "start": known.start}
        if registration.start is None:
            return {"group": registration.group}
        # The clock covers the serials of removed tasks, and the catalogue a clock that was set back.
        serials = [live.start.serial + 1 for live in self.catalogue.live.values() if live.start]
        start = Start(serial=max([time.time_ns() // 10**6, *serials]), offsets=registration.start)
        return {"group": registration.group, "start": start}
