"""Delivering quarantined records after all: once, to one task, in one transaction with the audit events."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from confluent_kafka import KafkaError, KafkaException, Producer

from prismadv import headers
from prismadv.errors import BrokerError
from prismadv.events import Policy, Release
from prismadv.kafka import REQUEST_SECONDS, broker_errors, describe
from prismadv.suite import Suite
from prismadv_services.kafka.admin import MAX_EVENT_BYTES, topic_config
from prismadv_services.quarantine.reading import REJECTED, Held, Quarantine, QuarantineError, release_key
from prismadv_services.validator.evaluation import Evaluator
from prismadv_services.validator.judging import GatedTask, Judge
from prismadv_services.validator.settings import ValidatorSettings

_DEFAULTS: dict[str, str | int] = {
    "compression.type": "lz4",
    "message.max.bytes": 4 * MAX_EVENT_BYTES,
    # If the command dies, the task's consumer waits this long.
    "transaction.timeout.ms": int(2 * REQUEST_SECONDS * 1000),
}


@dataclass(frozen=True)
class Planned:
    held: Held
    event: Release
    # With their own timestamps, the records could expire in the gated topic before they are read.
    is_redated: bool


class Releaser:
    def __init__(self, settings: ValidatorSettings, task: str) -> None:
        self._settings = settings.model_copy(update={"engine": "embedded", "storage": None})
        self._task, self._gated = task, settings.topics.gated(task)
        self._quarantine = Quarantine(settings.cluster, settings.topics, task)

    def plan(self, batches: Collection[str], suite: Suite | None, by: str, force: bool) -> list[Planned]:
        """Writes nothing. Raises unless every batch may be released."""
        loaded = self._quarantine.load(batches)
        self._refuse_repeats(batches, settled=False)
        if not force:
            self._validate(loaded, suite)
        whole = self._whole(loaded)
        retention = int(topic_config(self._settings.cluster, self._gated)["retention.ms"])
        plan = []
        for held in loaded:
            event = Release(
                task=self._task,
                batch=held.batch,
                delivered_as=held.batch if held.batch in whole else headers.released_part_id(held.batch),
                records=held.rows,
                by=by[:200],
                forced=force,
                suite_version=suite.version if suite else None,
            )
            age = time.time() * 1000 - min(record[2] for record in held.records)
            plan.append(Planned(held, event, 0 <= retention < 2 * age))
        return plan

    def release(self, plan: Sequence[Planned]) -> None:
        name = f"{self._settings.topic_prefix}release.{self._task}"
        with broker_errors("cannot start a transaction"):
            producer = Producer(self._settings.cluster.producer_config(_DEFAULTS) | {"transactional.id": name})
            producer.init_transactions(REQUEST_SECONDS)
        # Any other release for this task has now either committed, and is seen here, or can commit no more.
        self._refuse_repeats([planned.held.batch for planned in plan], settled=True)
        try:
            producer.begin_transaction()
            for planned in plan:
                self._write(producer, planned)
            producer.commit_transaction(2 * REQUEST_SECONDS)
        except BaseException as error:
            with suppress(KafkaException):
                producer.abort_transaction(REQUEST_SECONDS)
            if not isinstance(error, KafkaException):
                raise
            is_fenced = error.args[0].code() == KafkaError._FENCED
            cause = f"another release for {self._task} took over" if is_fenced else describe(error)
            raise BrokerError(f"the release was not confirmed: {cause}; it is safe to try again") from error

    def _refuse_repeats(self, batches: Collection[str], settled: bool) -> None:
        for batch, earlier in self._quarantine.releases(batches, settled).items():
            raise QuarantineError(f"{batch} was already released by {earlier.by!r} at {earlier.time:%Y-%m-%d %H:%M%z}")

    def _validate(self, loaded: Sequence[Held], suite: Suite | None) -> None:
        advice = "nothing was released; --force releases without a check"
        if suite is None:
            raise QuarantineError(f"{self._task} has no live suite: {advice}")
        judge = Judge(self._settings, Evaluator(self._settings, lambda: None))
        for held in loaded:
            judgement = judge.judge(held.source_batch, [GatedTask(self._task, Policy(), suite)])
            if not judgement.rulings:
                raise QuarantineError(f"cannot validate {held.batch}: {judgement.failures[self._task]}; {advice}")
            if judgement.undecodable:
                cause = next(iter(judgement.undecodable.values()))
                raise QuarantineError(f"{held.batch} has records that cannot be decoded ({cause}): {advice}")
            if (verdict := judgement.rulings[0].verdict).decision == "reject":
                failed = "; ".join(r.label for r in verdict.results if (r.status, r.severity) == ("violated", "error"))
                raise QuarantineError(f"{held.batch} still fails the suite {suite.version} ({failed}): {advice}")

    def _whole(self, loaded: Sequence[Held]) -> set[str]:
        """The batches whose records are just those that were judged. In doubt, an outcome had better teach nothing."""
        rejected = [held for held in loaded if held.kinds == {REJECTED} and held.rows == held.size]
        # Tombstones and transaction markers leave gaps too, so then only the verdict can tell.
        verdicts = self._quarantine.verdicts([held for held in rejected if not held.has_every_offset])
        whole = {batch for batch, verdict in verdicts.items() if verdict.is_of_whole_batch}
        return whole | {held.batch for held in rejected if held.has_every_offset}

    def _write(self, producer: Producer, planned: Planned) -> None:
        held, event = planned.held, planned.event
        for index, (value, key, timestamp, own, offset) in enumerate(held.records):
            stamped = [
                *own,
                (headers.RELEASED, event.time.isoformat(timespec="seconds")),
                (headers.BATCH, event.delivered_as),
                (headers.PLACE, headers.PLACE_TEMPLATE % (offset, index, held.rows)),
            ]
            # Keeps the client's queue from filling.
            if index % 10_000 == 0:
                producer.flush(REQUEST_SECONDS)
            when = 0 if planned.is_redated else timestamp
            producer.produce(self._gated, value, key, held.partition, timestamp=when, headers=stamped)
        producer.produce(self._settings.topics.releases, event.model_dump_json(), release_key(self._task, held.batch))
