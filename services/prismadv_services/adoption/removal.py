"""The owner's side of removing a task. Every step can be repeated, so a second run finishes an interrupted one."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from confluent_kafka import KafkaError, TopicPartition

from prismadv.errors import BrokerError, PrismaDVError
from prismadv.stream.events import ChangeAnswer, ChangeRequest, LiveSuite, Removal
from prismadv.stream.kafka import REQUEST_SECONDS, broker_errors
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import ignoring
from prismadv_services.kafka.catalogue import live_tasks, was_never_copied
from prismadv_services.kafka.decisions import Decisions
from prismadv_services.kafka.groups import Groups, Lag, find_groups, lags
from prismadv_services.kafka.logs import open_logs
from prismadv_services.kafka.offsets import Offsets, Partition
from prismadv_services.quarantine.reading import Quarantine
from prismadv_services.storage.location import delete_stored, sample_name
from prismadv_services.tasks.registration import request_change
from prismadv_services.tasks.status import readers_of
from prismadv_services.timing import ticks

Parked = Literal["drain", "keep", "discard"]

# A validator learns of a removal between two turns, each of about a second.
_QUIET_SECONDS = 2.0


class RemovalError(PrismaDVError):
    """The task was not removed, or something of it is left."""


class Removed(NamedTuple):
    """What was done, and what the owner should know, in sentences."""

    done: list[str]
    warnings: list[str]


def remove_task(
    settings: ValidatorSettings,
    owner: str,
    task: str,
    *,
    parked: Parked | None = None,
    delete_topics: bool = False,
    delete_sample: bool = False,
    force: bool = False,
    seconds: float = 120,
) -> Removed:
    """Without `parked`, parked records refuse the removal. `force` turns the other refusals into warnings."""
    if delete_topics and parked == "keep":
        raise RemovalError("--delete-topics would delete the parked records that are to be kept")
    remover = _Remover(settings, owner, task, seconds)
    before = remover.ask(removal="look")
    known = before.live if isinstance(before.live, LiveSuite) else before.removal
    if known is None:
        raise RemovalError(f"the generator's answer says nothing of {task}")
    was_live, is_shared = before.live is not None, _is_shared(known)
    end = "it gets no more decisions on" if is_shared else f"{settings.topics.gated(task)} gets no more records of"
    done = [f"{task} {'is removed' if was_live else 'was removed already'}; {end} {known.source}"]
    objections, warnings = remover.concerns(known, before.tasks, delete_topics)
    if objections and not force:
        raise RemovalError(f"{'; '.join(objections)}. Nothing was changed; --force removes {task} all the same")
    warnings += objections

    def drain(what: str, drained: str, kept: str) -> None:
        remover.drain(known)
        done.append(f"drained {what}")
        # Those records are new to the gated topic, or to the quarantine.
        if delete_topics and not force and (objections := remover.concerns(known, before.tasks, True)[0]):
            raise RemovalError(f"{drained} is drained, but {'; '.join(objections)}. {kept} is not removed")

    if isinstance(known, LiveSuite) and is_shared and (waiting := remover.behind(known)):
        if parked is None and not force:
            raise RemovalError(
                f"{task} has yet to get {waiting} of {known.source}. "
                "Nothing was changed; choose --parked drain, keep or discard"
            )
        if parked != "drain":
            warnings.append(f"no decision covers {waiting} of {known.source}, which only the source keeps")
        else:
            drain(f"{waiting} of {known.source}", task, "It")
    if waiting := remover.parked(known.source):
        if parked is None and (was_live or delete_topics):
            raise RemovalError(
                f"{remover.pending} holds {waiting}. Nothing was changed; choose --parked drain, keep or discard"
            )
        if parked == "drain":
            drain(f"{waiting} from {remover.pending}", remover.pending, task)
    answer = remover.ask(removal="remove")
    remover.await_quiet()
    if waiting := remover.parked(known.source):
        if parked == "discard":
            remover.discard()
            done.append(f"discarded {waiting} from {remover.pending}")
        elif delete_topics:
            raise RemovalError(f"{task} is removed, but no topic is deleted: {remover.pending} now holds {waiting}")
        else:
            warnings.append(f"{remover.pending} keeps {waiting}; registering {task} again delivers them")
    if not waiting or parked == "discard":
        remover.delete_drained(known.source)
        answer = remover.ask(removal="cleared")
    if answer.removal is None:
        raise RemovalError(f"{task} has been registered again")
    if delete_topics:
        done += [f"deleted the topic {name}" for name in remover.delete_topics(known)]
    if delete_sample:
        removal = answer.removal
        stored = {sample: sample in answer.shared_samples for sample in removal.other_samples}
        stored |= {removal.sample: answer.sample_is_shared} if removal.sample else {}
        deleted = [_delete_sample(settings.storage, removal, *sample) for sample in stored.items()]
        done += deleted or ["no sample of it is in the storage"]
    return Removed(done, warnings)


class _Remover:
    def __init__(self, settings: ValidatorSettings, owner: str, task: str, seconds: float) -> None:
        self.pending = settings.topics.pending(task)
        self._settings = settings
        self._cluster = settings.cluster
        self._owner = owner
        self._task = task
        self._seconds = seconds
        self._gated, self._quarantine = settings.topics.gated(task), settings.topics.quarantine(task)

    def ask(self, **fields: Any) -> ChangeAnswer:
        request = ChangeRequest(task=self._task, **fields)
        answer = request_change(self._cluster, self._settings.topics, self._owner, request, self._seconds)
        if answer.status == "refused":
            raise RemovalError(f"the generator refused: {answer.reason}")
        return answer

    def concerns(self, known: LiveSuite | Removal, fed: tuple[str, ...], deletes: bool) -> tuple[list[str], list[str]]:
        """What speaks against the removal, and what is only worth a warning."""
        gated, objections, losses = self._gated, [], []
        groups = find_groups(self._cluster, {gated, known.group or gated}, {gated})
        readers = {(group, gated) for group in groups.of(gated)}
        if isinstance(known, LiveSuite) and _is_shared(known):
            source, following = readers_of(known, self._settings.topics, groups)
            readers |= {(group, topic) for group in following for topic in (source, gated)}
            objections += [
                f"the group {group} is still reading {source}, and would stop for good if it follows the decisions"
                for group in following
                if groups.is_reading(group, source)
            ]
        if isinstance(known, LiveSuite) or deletes:
            objections += [f"the task {name} has {gated} as its source" for name in fed]
            reading = (group for group in groups.of(gated) if groups.is_reading(group, gated))
            objections += [f"the group {group} is still reading {gated}" for group in reading]
        for (group, topic), lag in sorted(lags(self._cluster, readers, groups).items()):
            if behind := _records(lag):
                losses.append(f"the group {group} has not read {behind} of {topic}")
        if isinstance(known, LiveSuite) and not _is_shared(known) and (behind := self.behind(known)):
            objections.append(f"{self._task} has yet to get {behind} that the gate has passed in {known.source}")
        if held := self._quarantined():
            losses.append(f"{self._quarantine} holds {held}")
        if (known.group or gated) in groups.hidden:
            losses.append(f"you may not describe the group {known.group or gated}, which may still read {gated}")
        return ([*objections, *losses], []) if deletes else (objections, losses)

    def parked(self, source: str) -> str | None:
        return _records(self._lag(self._settings.group_of(source), self.pending, self._validators(source)))

    def behind(self, live: LiveSuite) -> str | None:
        return _records(self._validators(live.source).waiting(self._settings.group_of(live.source), live))

    def drain(self, known: LiveSuite | Removal) -> None:
        """The validator does it, so that the records keep their order and come once."""
        if not isinstance(known, LiveSuite):
            raise RemovalError(f"{self._task} is removed already: register it again to have {self.pending} drained")
        self.ask(policy={"on_failure": "deliver"})
        where = f"the backlog in {known.source}" if _is_shared(known) else self.pending
        try:
            for _ in ticks(self._seconds, 0.5):
                if not (waiting := self.parked(known.source) or (_is_shared(known) and self.behind(known))):
                    return
            raise RemovalError(
                f"{where} still holds {waiting} after {self._seconds:g} s, so {self._task} is not "
                "removed: see the validator's log, or give a longer --wait"
            )
        finally:
            # The removal may yet be refused, and the task must not stay open to unvalidated records.
            self.ask(policy={"on_failure": known.policy.on_failure})

    def await_quiet(self, *others: str) -> None:
        """Until the validator has stopped writing for the task."""
        deadline, before = time.monotonic() + self._seconds, None
        while (ends := self._ends(self._gated, self._quarantine, self.pending, *others)) != before:
            if before is not None and time.monotonic() > deadline:
                raise RemovalError(f"{self._task} is removed, but its topics are still being written: run this again")
            before = ends
            time.sleep(_QUIET_SECONDS if ends else 0)

    def discard(self) -> None:
        self._delete_before(self._ends(self.pending))

    def delete_drained(self, source: str) -> None:
        """A validator that died before it deleted them left records that a later task would take for parked."""
        committed = self._validators(source).offsets.get(self._settings.group_of(source), {})
        starts = Offsets(self._cluster).starts(self._ends(self.pending))
        self._delete_before({at: committed[at] for at, start in starts.items() if committed.get(at, 0) > start})

    def delete_topics(self, known: LiveSuite | Removal) -> list[str]:
        topics, counts, admin = self._settings.topics, self._cluster.partition_counts(), self._cluster.admin()
        own = (self._gated, self._quarantine, self.pending, topics.audit(self._task), topics.outcomes(self._task))
        names = [name for name in own if name in counts]
        if (decisions := topics.decisions(known.source)) in counts and self._is_last_to_share(known):
            self.await_quiet(decisions)
            # First, since the other topics tell a second run that the task was shared.
            names.insert(0, decisions)
        for name in names:
            problem = f"{self._task} is removed, but cannot delete {name}"
            with broker_errors(problem), ignoring(KafkaError.UNKNOWN_TOPIC_OR_PART):
                admin.delete_topics([name], request_timeout=REQUEST_SECONDS)[name].result()
        # Brokers forget a topic a moment after the controller has answered.
        for _ in ticks(REQUEST_SECONDS, 0.05):
            if not self._cluster.partition_counts().keys() & names:
                break
        return names

    def _delete_before(self, offsets: Mapping[Partition, int]) -> None:
        if wanted := [TopicPartition(*at, offset) for at, offset in offsets.items() if offset]:
            admin = self._cluster.admin()
            with broker_errors(f"{self._task} is removed, but cannot delete the records of {self.pending}"):
                for answer in admin.delete_records(wanted, request_timeout=REQUEST_SECONDS).values():
                    answer.result()

    def _validators(self, source: str) -> Groups:
        return find_groups(self._cluster, {self._settings.group_of(source)}, (), listed=False)

    def _is_last_to_share(self, known: LiveSuite | Removal) -> bool:
        """The consumer of a task that has moved to copying may not have finished its decisions."""
        topics = self._settings.topics
        others = [live for live in live_tasks(self._cluster, topics).values() if live.source == known.source]
        if any(map(_is_shared, others)):
            return False
        with open_logs(self._settings, self._owner) as logs:

            def is_named(task: str) -> bool:
                decisions = Decisions(logs, topics.decisions(known.source), task)
                decisions.refresh()
                return decisions.names_the_task

            was_shared = _is_shared(known) or was_never_copied(self._cluster.partition_counts(), topics, self._task)
            return (was_shared or is_named(self._task)) and not any(is_named(live.task) for live in others)

    def _quarantined(self) -> str | None:
        """Released records stay on the topic, and do not count."""
        lag = self._lag("", self._quarantine, Groups())
        if (count := lag.records) and lag.exact:
            quarantine = Quarantine(self._cluster, self._settings.topics, self._task)
            with suppress(BrokerError):
                batches = {held.batch: held.rows for held in quarantine.latest(count)[0]}
                releases = quarantine.releases(batches)
                count -= sum(batches[batch] - len(release.held) for batch, release in releases.items())
        return _records(Lag(records=count, exact=lag.exact))

    def _lag(self, group: str, topic: str, groups: Groups) -> Lag:
        return lags(self._cluster, [(group, topic)], groups).get((group, topic), Lag(records=0, exact=True))

    def _ends(self, *topics: str) -> dict[Partition, int]:
        counts = self._cluster.partition_counts()
        return Offsets(self._cluster).ends([(name, at) for name in topics for at in range(counts.get(name, 0))])


def _is_shared(known: LiveSuite | Removal) -> bool:
    return isinstance(known, LiveSuite) and known.policy.delivery == "shared"


def _records(lag: Lag) -> str | None:
    count = lag.records
    return f"{'' if lag.exact else 'up to '}{count:,} record{'s' * (count != 1)}" if count > 0 else None


def _delete_sample(storage: str | None, removal: Removal, sample: str, is_shared: bool) -> str:
    name = sample_name(removal.owner, sample)
    if is_shared:
        return f"kept {name}, which another task uses"
    if storage is None:
        raise RemovalError(f"{removal.task} is removed, but deleting its sample needs PRISMADV_STORAGE")
    return f"deleted {name}" if delete_stored(storage, name) else f"{name} is not in the storage"
