"""Delivering quarantined records after all: once, to one task, in one transaction with the audit events."""

import time
import weakref
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from confluent_kafka import KafkaError, KafkaException

from prismadv.errors import BrokerError
from prismadv.stream import headers
from prismadv.stream.events import Policy, Release
from prismadv.stream.kafka import REQUEST_SECONDS, describe
from prismadv.suites.suite import Suite
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import topic_config
from prismadv_services.kafka.batching import Record
from prismadv_services.kafka.scan import partitions_of
from prismadv_services.kafka.versioned import history_key
from prismadv_services.quarantine.reading import REJECTED, Held, Quarantine, QuarantineError, release_key
from prismadv_services.quarantine.teaching import advice
from prismadv_services.validator.evaluation import Evaluator
from prismadv_services.validator.findings import blocking_in
from prismadv_services.validator.judging import Judge
from prismadv_services.validator.reference_topics import ReferenceTopics
from prismadv_services.validator.rulings import GatedTask, Ruling
from prismadv_services.validator.sending import Parcel, Sender

_REFERENCE_SECONDS = 600
_UNCHECKED = "nothing was released; --force releases without a check"


@dataclass(frozen=True)
class Planned:
    # The records to deliver.
    held: Held
    event: Release
    # With their own timestamps, the records could expire in the gated topic before they are read.
    is_redated: bool
    # By source offset, why a record that was to go cannot be delivered.
    kept: Mapping[int, str] = field(default_factory=dict)

    @property
    def dated(self) -> list[Record]:
        """The client takes the timestamp 0 for the present."""
        return [
            (value, key, 0 if self.is_redated else when, own, at) for value, key, when, own, at in self.held.records
        ]

    def without(self, causes: Mapping[int, str]) -> "Planned":
        """The records at these source offsets stay in quarantine."""
        if not causes:
            return self
        held, event = self.held.only(set(self.held.offsets).difference(causes)), self.event
        changes = {"format": 2, "records": held.rows, "held": tuple(sorted({*event.held, *causes}))}
        event = event.model_copy(update=changes | {"delivered_as": headers.released_part_id(event.batch, event.part)})
        return Planned(held, event, self.is_redated, {**self.kept, **causes})


def still_held(held: Held, earlier: Release | None) -> Held:
    return held if earlier is None else held.only(earlier.held)


class Releaser:
    def __init__(self, settings: ValidatorSettings, task: str, references: Mapping[str, str] | None = None) -> None:
        """`references` has the topic of each of the task's reference tables."""
        self._references = references or {}
        self._settings = settings.model_copy(update={"engine": "embedded", "storage": None, "mask_values": False})
        self._task, self._gated = task, settings.topics.gated(task)
        self.quarantine = Quarantine(settings.cluster, settings.topics, task, settings.storage)

    def plan(
        self, batches: Collection[str], suite: Suite | None, by: str, force: bool, passing: bool = False
    ) -> list[Planned]:
        """Writes nothing. Raises unless every batch may be released or, with `passing`, some record of any."""
        loaded, earlier = self.quarantine.load(batches), self.quarantine.releases(batches)
        if suite is None and not force:
            raise QuarantineError(f"{self._task} has no live suite: {_UNCHECKED}")
        whole, plan = self._whole(loaded), []
        for held in loaded:
            before = earlier.get(held.batch)
            freed = still_held(held, before)
            if before and not freed.records:
                raise _repeated(before)
            if suite and passing:
                freed = self._passing(held, freed, suite)
            elif suite and not force:
                self._validate(held, freed, suite)
            if freed.records:
                is_whole = held.batch in whole and freed.rows == held.rows
                plan.append(self.planned(held, freed, before, suite, by, force, is_whole).without(freed.lacking(force)))
        if not plan:
            raise QuarantineError(
                "nothing was released: no held record passes, or the batch fails a check that blames no single record"
            )
        _check_some_are_left(plan)
        return plan

    def planned(
        self,
        held: Held,
        freed: Held,
        earlier: Release | None,
        suite: Suite | None,
        by: str,
        forced: bool,
        is_whole: bool,
    ) -> Planned:
        """The release of `freed`, which is some or all of what `earlier` left of `held`."""
        part = earlier.part + 1 if earlier else 1
        rest = tuple(sorted(set(still_held(held, earlier).offsets).difference(freed.offsets)))
        event = Release(
            # A reader of format 1 would take a part for the whole batch.
            format=2 if rest or earlier else 1,
            task=self._task,
            batch=held.batch,
            delivered_as=held.batch if is_whole else headers.released_part_id(held.batch, part),
            records=freed.rows,
            by=by[:200],
            forced=forced,
            suite_version=suite.version if suite else None,
            part=part,
            held=rest,
        )
        age = time.time() * 1000 - min(record[2] for record in freed.records)
        return Planned(freed, event, 0 <= self._retention < 2 * age)

    def rule(self, held: Held, suite: Suite, policy: Policy | None = None) -> Ruling:
        """What the gate would do with these records now, without waiting for a key."""
        policy = (policy or Policy()).changed({"key_wait_seconds": 0})
        task = GatedTask(self._task, policy, suite, references=self._references)
        judgement = self._judge.judge(held.source_batch, [task])
        if not judgement.rulings:
            cause = judgement.failures.get(self._task, "a reference topic was not read to its end in time")
            raise QuarantineError(f"cannot validate {held.batch}: {cause}; {_UNCHECKED}")
        return judgement.rulings[0]

    def release(self, plan: Sequence[Planned]) -> list[Planned]:
        """The plan as it was carried out: a record that the gated topic refuses stays, and the others go."""
        name = f"{self._settings.topic_prefix}release.{self._task}"
        # If the command dies, the task's consumer waits this long.
        sender = Sender(self._settings.cluster, name, 2 * REQUEST_SECONDS)
        sender.is_careful = True
        while True:
            sender.prepare(record for planned in plan for record in planned.held.records)
            producer = sender.open()
            possible = [p.without(sender.obstacles(self._gated, self._partition(p.held), p.dated)) for p in plan]
            _check_some_are_left(possible)
            # Any other release for this task has now either committed, and is seen here, or can commit no more.
            parts = {planned.event.batch: planned.event.part for planned in plan}
            for batch, earlier in self.quarantine.releases(parts, settled=True).items():
                if earlier.part >= parts[batch]:
                    raise _repeated(earlier)
            try:
                producer.begin_transaction()
                for planned in (planned for planned in possible if planned.held.records):
                    self._write(sender, planned)
                sender.flush()
                sender.commit(2 * REQUEST_SECONDS)
                return possible
            except BaseException as error:
                if sender.recover(error):
                    continue
                with suppress(KafkaException):
                    producer.abort_transaction(REQUEST_SECONDS)
                if not isinstance(error, KafkaException):
                    raise
                is_fenced = error.args[0].code() == KafkaError._FENCED
                cause = f"another release for {self._task} took over" if is_fenced else describe(error)
                raise BrokerError(f"the release was not confirmed: {cause}; it is safe to try again") from error

    @cached_property
    def _judge(self) -> Judge:
        references = ReferenceTopics(self._settings, _REFERENCE_SECONDS)
        weakref.finalize(self, references.close)
        return Judge(self._settings, Evaluator(self._settings, lambda: None), references)

    @cached_property
    def _retention(self) -> int:
        return int(topic_config(self._settings.cluster, self._gated)["retention.ms"])

    @cached_property
    def _width(self) -> int:
        return len(partitions_of(self._settings.cluster, self._gated))

    def _partition(self, held: Held) -> int:
        """A shared task's gated topic is narrower than its source."""
        return held.partition % self._width

    def _passing(self, held: Held, remaining: Held, suite: Suite) -> Held:
        def passed(records: Held) -> list[int]:
            stay = self.rule(records, suite, Policy(quarantine="rows")).quarantined
            return [offset for at, offset in enumerate(records.offsets) if at not in stay]

        # Among the records that were released before, since alone the bad ones may be too few for a check to apply.
        freed = remaining.only(good := passed(held))
        return freed.only(passed(freed)) if 0 < freed.rows < len(good) else freed

    def _validate(self, held: Held, remaining: Held, suite: Suite) -> None:
        if not (ruling := self.rule(remaining, suite)).quarantined:
            return
        has_good = bool(self._passing(held, remaining, suite).records)
        if reason := next((reason for reason in ruling.quarantined.values() if reason != REJECTED), None):
            raise QuarantineError(
                f"{held.batch} has records that cannot be decoded ({reason.partition(': ')[2]}): {_UNCHECKED}"
                + ", and --passing only the good records" * has_good
            )
        failed = {result.id: result.label for result in blocking_in(ruling.verdict.results)}
        raise QuarantineError(
            f"nothing was released, as {held.batch} still fails the suite {suite.version} "
            f"({'; '.join(failed.values())}); "
            + advice(self._task, held.batch, suite, failed, ruling.verdict.results, has_good)
        )

    def _whole(self, loaded: Sequence[Held]) -> set[str]:
        """The batches whose records are just those that were judged. In doubt, an outcome had better teach nothing."""
        rejected = [held for held in loaded if held.kinds == {REJECTED} and held.rows == held.size]
        # Tombstones and transaction markers leave gaps too, so then only the verdict can tell.
        verdicts = self.quarantine.verdicts([held for held in rejected if not held.has_every_offset])
        whole = {batch for batch, verdict in verdicts.items() if verdict.is_of_whole_batch}
        return whole | {held.batch for held in rejected if held.has_every_offset}

    def _write(self, sender: Sender, planned: Planned) -> None:
        held, event, originals = planned.held, planned.event, planned.dated
        marks = [(headers.RELEASED, event.time.isoformat(timespec="seconds")), (headers.BATCH, event.delivered_as)]
        records: list[Record] = [
            (value, key, when, [*own, *marks, (headers.PLACE, headers.PLACE_TEMPLATE % (at, index, held.rows))], at)
            for index, (value, key, when, own, at) in enumerate(originals)
        ]
        sender.send(Parcel(self._gated, self._partition(held), records, originals))
        latest = release_key(self._task, held.batch)
        # The next part takes the batch's key, so a copy keeps this one through compaction.
        names = [latest, history_key(latest, event.part)] if event.held else [latest]
        events: list[Record] = [(event.model_dump_json().encode(), name.encode(), 0, [], 0) for name in names]
        sender.send(Parcel(self._settings.topics.releases, -1, events))


def _check_some_are_left(plan: Sequence[Planned]) -> None:
    if not any(planned.held.records for planned in plan):
        offset, cause = min(plan[0].kept.items())
        raise QuarantineError(
            f"nothing was released: offset {offset} of {plan[0].event.batch} cannot be delivered: {cause}"
        )


def _repeated(earlier: Release) -> QuarantineError:
    what = f"part of {earlier.batch}" if earlier.held else earlier.batch
    return QuarantineError(f"{what} was already released by {earlier.by!r} at {earlier.time:%Y-%m-%d %H:%M%z}")
