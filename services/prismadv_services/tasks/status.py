"""How each task is doing, from Kafka, and for its drift from the storage location."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from operator import not_
from typing import Literal

from pydantic import Field, ValidationError

from prismadv.assessment.history import Drift
from prismadv.documents import Document
from prismadv.stream.client.discovery import FOLLOWS
from prismadv.stream.events import LiveSuite, Policy, VerdictEvent
from prismadv.stream.topics import Topics
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import Suite
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.cursors import first_needed
from prismadv_services.kafka.follower import key_of
from prismadv_services.kafka.groups import Groups, Lag, Reader, find_groups, lags
from prismadv_services.kafka.scan import scan_topic
from prismadv_services.storage.location import StorageError
from prismadv_services.storage.task_files import HistoryFiles
from prismadv_services.tasks.inferring import Inference, InferenceFiles, group_of


class ConsumerGroup(Document):
    group: str
    # Whether it has members now on the gated topic, or with shared delivery on the source.
    active: bool
    # None until it has committed there.
    lag: Lag | None


class Rates(Document):
    window_seconds: float
    batches: int
    rows: int
    rejected: int
    unvalidated: int
    batches_per_minute: float
    rejected_share: float | None


class Fields(Document):
    checked: int
    read: int
    lost: int
    summary: str
    # Why the suite is blind, and what to try.
    blind: str | None


class Drifts(Document):
    # Why there is nothing to tell.
    unknown: str | None = None
    windows: int = 0
    # The start of the window that was finished last.
    at: datetime | None = None
    found: tuple[Drift, ...] = ()


class TaskStatus(Document):
    format: Literal[1] = 1
    task: str
    owner: str
    source: str
    policy: Policy
    references: dict[str, str] = Field(default_factory=dict, exclude_if=not_)
    suite_version: str | None
    suite_number: int | None
    suite_age_seconds: float | None
    pinned: bool
    rates: Rates
    validator_lag: Lag | None
    parked: Lag | None
    # The records that the gate has passed in the source, and has yet to judge for this task.
    waiting: Lag | None = None
    consumer_lag: Lag | None
    # The first is the one of `consumer_lag`.
    consumers: tuple[ConsumerGroup, ...] = ()
    remarks: tuple[str, ...] = ()
    coverage: Fields | None = None
    drift: Drifts = Drifts()
    # For a task whose outcomes are inferred: what the optimizer last saw, or why that is not known.
    inferred: Inference | str | None = Field(None, exclude_if=not_)


def statuses(
    settings: ValidatorSettings, catalogue: Catalogue, tasks: Sequence[LiveSuite], window_seconds: float
) -> Iterator[TaskStatus]:
    topics = settings.topics
    rates = _rates(settings, {live.task for live in tasks}, window_seconds)
    named = {group for live in tasks for group in (group_of(live, topics), settings.group_of(live.source))}
    groups = find_groups(settings.cluster, named, {topics.gated(live.task) for live in tasks})
    readers: set[Reader] = set()
    for live in tasks:
        validators, (topic, names) = settings.group_of(live.source), readers_of(live, topics, groups)
        if validators not in groups.hidden:
            readers |= {(validators, live.source), (validators, topics.pending(live.task))}
            starts = [other.start for other in catalogue.live.values() if other.source == live.source]
            for number in live.start.offsets if live.start else ():
                # The gate commits nothing on a partition until a record comes.
                groups.offsets[validators].setdefault((live.source, number), first_needed(starts, number) or 0)
        readers |= {(group, topic) for group in names if groups.has_offsets(group, topic)}
    behind = lags(settings.cluster, readers, groups)
    for live in tasks:
        validators, consumers = settings.group_of(live.source), _consumers(live, topics, groups, behind)
        age = (datetime.now(UTC) - (live.since or live.time)).total_seconds()
        yield TaskStatus(
            **live.model_dump(include={"task", "owner", "source", "policy", "references", "pinned"}),
            suite_version=live.version or None,
            suite_number=live.number or None,
            suite_age_seconds=None if live.awaits_suite else round(age),
            rates=rates[live.task],
            validator_lag=behind.get((validators, live.source)),
            parked=behind.get((validators, topics.pending(live.task))),
            waiting=None if validators in groups.hidden else groups.waiting(validators, live),
            consumer_lag=consumers[0].lag if consumers else None,
            consumers=consumers,
            remarks=tuple(_remarks(settings, live, groups)),
            coverage=_fields(catalogue.live_suite(live.task)),
            drift=_drifts(settings, live.task),
            inferred=_inferred(settings, live.task) if live.policy.infer_outcomes else None,
        )


def readers_of(live: LiveSuite, topics: Topics, groups: Groups) -> tuple[str, list[str]]:
    """The topic that the task's consumers subscribe to, and their groups. A source has other tasks' groups too."""
    gated = topics.gated(live.task)
    if live.policy.delivery == "copy":
        return gated, groups.of(gated)
    return live.source, sorted({group_of(live, topics), *groups.of(gated)}.intersection(groups.of(live.source)))


def _consumers(
    live: LiveSuite, topics: Topics, groups: Groups, behind: Mapping[Reader, Lag]
) -> tuple[ConsumerGroup, ...]:
    """The task's own group first, then the active ones, and among them those furthest behind."""
    own, (topic, names) = group_of(live, topics), readers_of(live, topics, groups)
    found = [
        ConsumerGroup(group=group, active=groups.is_reading(group, topic), lag=behind.get((group, topic)))
        for group in names
    ]
    return tuple(sorted(found, key=lambda c: (c.group != own, not c.active, -c.lag.records if c.lag else 0)))


def _remarks(settings: ValidatorSettings, live: LiveSuite, groups: Groups) -> Iterator[str]:
    gated, source = settings.topics.gated(live.task), live.source
    for group in sorted(groups.hidden & {live.group or gated, settings.group_of(source)}):
        yield f"the ACLs do not let you describe the group {group}, so its lag is unknown"
    if live.policy.delivery == "shared":
        yield from _remarks_on_sharing(settings, live, groups)
        return
    readers = groups.of(gated)
    for group in dict.fromkeys([live.group, *readers] if live.group else readers):
        # Offsets on the source outlast a move, so by themselves they tell only of a group that never moved.
        if any(mark == FOLLOWS for (name, at), mark in groups.metadata.items() if (name, at[0]) == (group, source)):
            continue
        if groups.is_reading(group, source):
            yield f"the group {group} still reads {source}, past the gate unless it uses `prismadv.Consumer`"
        elif group not in readers and groups.has_offsets(group, source):
            yield f"the group {group} has offsets on {source} and none on {gated}, so the gate does not protect it yet"
    if not readers:
        yield f"no group that you may describe reads {gated}"


def _remarks_on_sharing(settings: ValidatorSettings, live: LiveSuite, groups: Groups) -> Iterator[str]:
    gated, (source, readers) = settings.topics.gated(live.task), readers_of(live, settings.topics, groups)
    for group in groups.of(gated):
        if groups.is_reading(group, gated):
            yield f"the group {group} still reads {gated}, which gets only released records"
    if not readers:
        yield f"no group that is known to be the task's reads {source}: name it with `prismadv register --group`"
    validators = settings.group_of(source)
    if live.policy.mode == "enforce" and readers and validators not in groups.hidden:
        # Asked again, so that it is no older than the readers' offsets.
        gate = find_groups(settings.cluster, {validators}, (), listed=False).offsets.get(validators, {})
        begins = live.start.offsets if live.start else {}
        gate = {at: max(offset, begins.get(at[1], 0)) for at, offset in gate.items()}
        for group in readers:
            # A transaction's marker may follow the gate's last record, and a task may begin beyond it.
            if any(
                at[0] == source and offset > gate.get(at, offset) + 1 for at, offset in groups.offsets[group].items()
            ):
                yield f"the group {group} is ahead of the gate in {source}, so it may not follow the decisions"


def _fields(suite: Suite | None) -> Fields | None:
    if suite is None or (found := summarise(suite)) is None:
        return None
    return Fields(checked=found.checked, read=found.read, lost=len(found.lost), summary=found.line, blind=found.warning)


def _drifts(settings: ValidatorSettings, task: str) -> Drifts:
    if settings.storage is None:
        return Drifts(unknown="PRISMADV_STORAGE is not set")
    try:
        history = HistoryFiles(settings.storage, settings.topic_prefix).load(task)
    except StorageError as error:
        return Drifts(unknown=str(error))
    if history is None or not history.times:
        return Drifts(unknown="the optimizer has finished no window yet")
    return Drifts(windows=len(history.times), at=datetime.fromtimestamp(history.times[-1], UTC), found=history.latest)


def _inferred(settings: ValidatorSettings, task: str) -> Inference | str:
    if settings.storage is None:
        return "PRISMADV_STORAGE is not set"
    try:
        return InferenceFiles(settings.storage, settings.topic_prefix).load(task) or "the optimizer has not looked yet"
    except StorageError as error:
        return str(error)


def _rates(settings: ValidatorSettings, tasks: Collection[str], window_seconds: float) -> dict[str, Rates]:
    tallies = {task: Counter(batches=0, rows=0, rejected=0, unvalidated=0) for task in tasks}
    since = time.time() - window_seconds
    for message in scan_topic(settings.cluster, settings.topics.verdicts, since):
        tally = tallies.get(key_of(message))
        if tally is not None and message.timestamp()[1] >= since * 1000:
            with suppress(ValidationError):
                verdict = VerdictEvent.model_validate_json(message.value() or b"")
                tally.update(batches=1, rows=verdict.rows)
                tally.update(rejected=verdict.decision == "reject", unvalidated=verdict.unvalidated is not None)
    return {
        task: Rates(
            **tally,
            window_seconds=window_seconds,
            batches_per_minute=60 * tally["batches"] / window_seconds,
            rejected_share=tally["rejected"] / tally["batches"] if tally["batches"] else None,
        )
        for task, tally in tallies.items()
    }
