"""A task's consumer: whole batches in, outcomes out."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from confluent_kafka import KafkaError, KafkaException, Producer

from prismadv.errors import BrokerError
from prismadv.stream.client.batch import Batch, Ending, Reported
from prismadv.stream.client.discovery import Discovery
from prismadv.stream.client.follower import Follower
from prismadv.stream.client.readers import CopyReader, Delivery, SourceReader
from prismadv.stream.decoding import RegistryDecoder
from prismadv.stream.events import Outcome
from prismadv.stream.kafka import DEFAULT_BROKER, REQUEST_SECONDS, ClientProperties, Cluster, broker_errors, describe
from prismadv.stream.topics import Topics

log = logging.getLogger("prismadv.client")

# Joining a group may have to wait out the session of a member that died.
_JOIN_SECONDS = 90
# So that added partitions are read within seconds. The age would otherwise follow the interval down.
_DEFAULTS = {"topic.metadata.refresh.interval.ms": 10_000, "metadata.max.age.ms": 900_000}
# How often an idle consumer of a gated topic looks whether its task has moved to shared delivery.
_LOOK_SECONDS = 10


class GatedConsumer:
    """Yields the batches that passed the task's suite: each one whole, and at least once.

    with GatedConsumer("churn", broker="localhost:9092") as consumer:
        for batch in consumer:
            with batch:
                process(batch.to_pandas())

    With `audit=True` it yields the audited share of rejected batches, for a copy of the task without side effects.
    With `source` it follows the gate's decisions on that topic, and need not find out whether the task is shared.
    """

    def __init__(
        self,
        task: str,
        broker: str = DEFAULT_BROKER,
        *,
        source: str | None = None,
        group: str | None = None,
        topic_prefix: str = "",
        code_version: str | None = None,
        idle_timeout: float | None = None,
        tombstones: bool = False,
        audit: bool = False,
        infrastructure_errors: tuple[type[BaseException], ...] = (ConnectionError, TimeoutError, MemoryError),
        kafka: ClientProperties | None = None,
        schema_registry: Mapping[str, str | int | float | bool] | None = None,
        locations: Sequence[str] = (),
    ) -> None:
        self._decoder = RegistryDecoder(schema_registry) if schema_registry else None
        # One text would otherwise be a list of its letters, the first of which is the root folder.
        self._locations = (locations,) if isinstance(locations, str) else tuple(map(str, locations))
        cluster, topics = self._cluster, self._topics = Cluster(broker, kafka or {}), Topics(topic_prefix)
        self._task, self._outcomes, self._audit = task, topics.outcomes(task), audit
        copies = topics.audit(task) if audit else topics.gated(task)
        self._config = cluster.consumer_config(group or copies, _DEFAULTS)
        self._discovery = Discovery(cluster, topics, task, group or copies)
        existing = cluster.partition_counts()
        source = source or self._discovery.shared_source(existing)
        for name in (source or copies, self._outcomes):
            if name not in existing:
                raise BrokerError(f"the topic {name} does not exist: is the task {task} registered?")
        self._code_version = code_version
        self._idle_timeout = idle_timeout
        self._tombstones = tombstones
        self._infrastructure_errors = infrastructure_errors
        self._unsettled: Delivery | None = None
        self._looked = time.monotonic()
        self._stopping = self._closed = False
        with broker_errors("the Kafka client properties are not valid"):
            self._producer = Producer(cluster.producer_config({"message.timeout.ms": int(REQUEST_SECONDS * 1000)}))
            self._reader: CopyReader | SourceReader = (
                self._follow(source) if source else CopyReader(self._config, copies)
            )

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        # Moving on without a report leaves the outcome unknown.
        self._commit()
        self._reader.active_at = time.monotonic()
        with broker_errors(f"cannot read {self._reader.topic}"):
            while not self._stopping:
                if isinstance(self._reader, CopyReader) and self._reader.was_assigned:
                    # Another member may have left to follow the source, and would read the gated topic beside this one.
                    self._reader.was_assigned = False
                    self._has_moved()
                started = time.monotonic()
                if (delivery := self._reader.poll(0.1)) is not None:
                    if (batch := self._take(delivery)) is not None:
                        return batch
                elif self._reader.active_at < started:
                    is_over = self._is_idle()
                    is_due = is_over or started > self._looked + _LOOK_SECONDS
                    if not (is_due and self._has_moved()) and is_over:
                        break
        raise StopIteration

    def stop(self) -> None:
        """End the iteration after the current batch. Safe from another thread or a signal handler."""
        self._stopping = True

    def close(self) -> None:
        """Leave the group. A batch that is still open will be delivered again."""
        if not self._closed:
            self._stopping = self._closed = True
            self._unsettled = None
            self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _is_idle(self) -> bool:
        if self._idle_timeout is None:
            return False
        overdue = time.monotonic() - self._reader.active_at - self._idle_timeout
        if self._reader.is_busy and overdue > _JOIN_SECONDS:
            raise BrokerError(f"cannot join the consumer group of {self._reader.topic}, or cannot read what is there")
        return not self._reader.is_busy and overdue > 0

    def _follow(self, source: str) -> SourceReader:
        return SourceReader(Follower(self._config, self._topics, self._task, whole=True, audit=self._audit), source)

    def _has_moved(self) -> bool:
        """Begins to follow the source, if the task has become shared."""
        source, self._looked = None, time.monotonic()
        if isinstance(self._reader, CopyReader):
            with suppress(BrokerError):
                source = self._discovery.shared_source(self._cluster.partition_counts())
        if source:
            log.info("%s has moved to shared delivery, and now follows %s", self._task, source)
            self._reader.close()
            self._reader = self._follow(source)
        return bool(source)

    def _take(self, delivery: Delivery) -> Batch | None:
        self._unsettled = delivery
        values = [message for message in delivery.messages if message.value() is not None]
        if not (shown := delivery.messages if self._tombstones else values):
            self._commit()
            return None
        # Tombstones pass even from a rejected batch, so success on them alone would look like a false alarm.
        # So would success on what Kafka has left of a batch.
        settle = partial(self._settle, delivery, bool(values) and not delivery.has_lost_records)
        errors = self._infrastructure_errors
        return Batch(delivery.batch, shown, settle, errors, self._decoder, self._locations, delivery.ruling)

    def _settle(self, delivery: Delivery, is_telling: bool, ending: Ending, detail: str | None) -> None:
        """The outcome goes first: a crash in between repeats the batch, and never loses its outcome."""
        finished = False
        try:
            if ending != "interrupted" and is_telling:
                self._report(delivery.batch, ending, detail)
            finished = ending in ("succeeded", "failed")
        finally:
            if delivery is self._unsettled and finished:
                self._commit()
            elif delivery is self._unsettled:
                self._unsettled = None
                delivery.repeat()

    def _report(self, batch: str, ending: Reported, detail: str | None) -> None:
        outcome = Outcome(batch=batch, outcome=ending, task=self._task, code_version=self._code_version, detail=detail)
        results: list[KafkaError | None] = []
        with broker_errors(f"cannot report to {self._outcomes}"):
            value = outcome.model_dump_json(exclude_none=True)
            self._producer.produce(self._outcomes, value, batch, on_delivery=lambda e, _: results.append(e))
            self._producer.flush(REQUEST_SECONDS + 5)
            if results != [None]:
                raise KafkaException(results[0] if results else "no answer")

    def _commit(self) -> None:
        delivery, self._unsettled = self._unsettled, None
        if delivery is None:
            return
        try:
            delivery.commit()
        except KafkaException as error:
            log.warning("batch %s may be delivered again, as its commit failed: %s", delivery.batch, describe(error))
