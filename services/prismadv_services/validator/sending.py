"""A transactional producer that learns from the broker's refusals, for the gate and for releases."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import repeat
from threading import Thread
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from prismadv.stream.kafka import REACH_SECONDS, REQUEST_SECONDS, Cluster, broker_errors
from prismadv_services.kafka.batching import Record
from prismadv_services.validator.limits import Item, Limits, find_one, find_rules, size_of

_DEFAULTS: dict[str, str | int] = {
    # Small enough that the broker stores one part of a batch while the next is being written.
    "batch.num.messages": 2_000,
    # Full parts cost the client and the broker least. It adds no latency, since each transaction ends with a flush.
    "linger.ms": 100,
    # Before compression, so that a batch of several records always fits a broker that is capped at 1 MiB.
    "batch.size": 1_000_000,
    # Also before compression. Whether a record is too large is for the broker to say.
    "message.max.bytes": 96 * 2**20,
    "queue.buffering.max.kbytes": 128 * 2**10,
    # The wait after the broker answers that the previous transaction is still being closed.
    "retry.backoff.ms": 10,
}
# The fastest first. The others serve only where a record does not fit otherwise.
_CODECS = ("lz4", "gzip", "zstd")
_CODEC_PROPERTIES = ("compression.type", "compression.codec")
# A topic that refuses so few bytes is at fault itself.
_ORDINARY_BYTES = 1024
_LOOK_SECONDS = 0.1
_ASKING_SECONDS = 5
_OFFSETS_SECONDS = 10.0
_OF_A_RECORD = {KafkaError.INVALID_RECORD, KafkaError.INVALID_TIMESTAMP, KafkaError.MSG_SIZE_TOO_LARGE}
_OF_A_CODEC = {KafkaError.UNSUPPORTED_COMPRESSION_TYPE, KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT}
# How a refusal shows in the step that it ends.
_HINTS = {*_OF_A_RECORD, *_OF_A_CODEC, KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError._STATE}


class Parcel(NamedTuple):
    topic: str
    partition: int
    records: Sequence[Record]
    # For each record that may be set aside instead, what the source held.
    originals: Sequence[Record | None] = ()


class Sender:
    def __init__(self, cluster: Cluster, name: str, timeout: float) -> None:
        # The topics that refused what cannot be set aside, and why.
        self.refusals: dict[str, str] = {}
        # A report on each record costs throughput, so they are asked for only after a failure.
        self.is_careful = False
        defaults = _DEFAULTS | {"transaction.timeout.ms": int(timeout * 1000)}
        fixed: Mapping[str, Any] = {"transactional.id": name, "delivery.report.only.error": True}
        self._config = {**cluster.producer_config(defaults), **fixed}
        chosen = [str(self._config.pop(name)).lower() for name in _CODEC_PROPERTIES if name in self._config]
        self._codecs = chosen[-1:] or list(_CODECS)
        self._codec, self._batch_bytes = self._codecs[0], int(self._config["batch.size"])
        self._limits = Limits()
        self._producer: Producer | None = None
        self._parcels: list[Parcel] = []
        self._failures: list[tuple[Item, KafkaError]] = []
        self._has_committed = False

    def open(self) -> Producer:
        """A new producer first settles whatever transaction its predecessor left open."""
        if self._producer is None:
            with broker_errors("cannot start transactions"):
                producer = Producer(self._config | {"compression.type": self._codec, "batch.size": self._batch_bytes})
                producer.init_transactions(REQUEST_SECONDS)
            self._producer = producer
        return self._producer

    def prepare(self, records: Iterable[Record]) -> None:
        """Take the codec that lets most of these records through. Call this first in each try."""
        if self._has_committed:
            self._limits.age()
            self._has_committed, self.is_careful = False, self._limits.knows_any
        self.refusals, self._parcels, self._failures = {}, [], []
        if (codec := self._limits.best_codec(self._codecs, records)) != self._codec:
            self.close()
            self._codec = codec

    def obstacles(self, topic: str, partition: int, records: Iterable[Record]) -> dict[int, str]:
        return self._limits.obstacles(topic, partition, records, self._codec)

    def send(self, *parcels: Parcel) -> None:
        self._parcels += parcels
        producer = self.open()
        for parcel in parcels:
            if self.is_careful:
                self._send_carefully(_items(parcel), self._failures)
                continue
            produce, (topic, partition, records, _) = producer.produce, parcel
            for value, key, timestamp, own, _ in records:
                try:
                    # By position, because keywords make this call half as slow again.
                    produce(topic, value, key, partition, None, None, timestamp, own)
                except BufferError:
                    self._wait()
                    produce(topic, value, key, partition, None, None, timestamp, own)

    def flush(self) -> None:
        """Raises as soon as a record is refused. The client's next step would wait out its time limit."""
        self._wait()
        if self._failures:
            raise KafkaException(self._failures[0][1])

    def add_offsets(self, offsets: list[TopicPartition], membership: object) -> None:
        """The client waits for ever, whatever its time limit, if it once finds no group coordinator.

        Such a call is left behind in its thread. The next producer fences it, so it can commit nothing.
        """
        producer, answer = self.open(), Future[None]()

        def call() -> None:
            try:
                producer.send_offsets_to_transaction(offsets, membership, _OFFSETS_SECONDS)
                answer.set_result(None)
            except Exception as error:
                answer.set_exception(error)

        Thread(target=call, daemon=True).start()
        try:
            answer.result(_OFFSETS_SECONDS + 1)
        except TimeoutError:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None

    def commit(self, timeout: float) -> None:
        self.open().commit_transaction(timeout)
        self._has_committed, self._parcels = True, []
        self._limits.settle()

    def recover(self, error: BaseException) -> bool:
        """After a failure before the commit. True if another try would go differently."""
        was_careful, self.is_careful = self.is_careful, True
        cause = error.args[0] if isinstance(error, KafkaException) else None
        is_wiser = False
        if isinstance(cause, KafkaError) and (cause.code() in _HINTS or self._failures):
            with suppress(KafkaException):
                self._abandon()
                is_wiser = not was_careful or self._learn()
        # A new producer recovers from abortable, fatal and undecided errors alike.
        self.close()
        return is_wiser

    def close(self) -> None:
        if self._producer is not None:
            with suppress(KafkaException):
                self._producer.poll(0)
            self._producer.purge()
            self._producer = None

    def _abandon(self) -> None:
        """A refusal leaves a gap in the producer's sequence numbers, at which its next transaction would fail."""
        with suppress(KafkaException):
            self.open().abort_transaction(REACH_SECONDS)
        self.close()

    def _wait(self) -> None:
        producer, deadline = self.open(), time.monotonic() + REQUEST_SECONDS
        while producer.flush(_LOOK_SECONDS):
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            try:
                # A failed transaction never sends what is queued. Only this call, which must fail, tells the state.
                producer.begin_transaction()
            except KafkaException as error:
                if error.args[0].txn_requires_abort() or error.args[0].fatal():
                    raise

    def _send_carefully(self, items: Iterable[Item], failures: list[tuple[Item, KafkaError]]) -> None:
        def note(item: Item, error: KafkaError | None, _: Message) -> None:
            if error is not None:
                failures.append((item, error))

        producer = self.open()
        for item in items:
            value, key, timestamp, own, _ = item.record
            produce = partial(producer.produce, item.topic, value, key, item.partition, partial(note, item), None)
            try:
                produce(timestamp, own)
            except BufferError:
                self._wait()
                produce(timestamp, own)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.MSG_SIZE_TOO_LARGE and item.original:
                    # The client's own limit, which no codec gets round.
                    self._limits.refused(item.topic, item.partition, item.original, error.args[0])
                failures.append((item, error.args[0]))
                raise

    def _trial(self, items: Sequence[Item]) -> KafkaError | None:
        producer, failures = self.open(), list[tuple[Item, KafkaError]]()
        producer.begin_transaction()
        try:
            self._send_carefully(items, failures)
            self._wait()
        except KafkaException:
            self._abandon()
            if not failures:
                raise
        else:
            if failures:
                self._abandon()
            else:
                producer.abort_transaction(REACH_SECONDS)
        return min((error for _, error in failures), key=lambda error: error.code() not in _OF_A_RECORD, default=None)

    def _learn(self) -> bool:
        is_wiser, oversized, invalid = False, defaultdict(list), defaultdict(list)
        for item, error in self._failures:
            if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                oversized[item.topic, item.partition].append((item, error))
            elif error.code() in _OF_A_RECORD:
                invalid[item.topic].append(item)
            elif error.code() in _OF_A_CODEC and self._codec in self._codecs and len(self._codecs) > 1:
                self._codecs.remove(self._codec)
                is_wiser = True
            elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                self.refusals[item.topic] = error.str()
        if self.refusals:
            return False
        by_topic: dict[str, list[Item]] = defaultdict(list)
        for item in (item for parcel in self._parcels for item in _items(parcel) if item.original):
            by_topic[item.topic].append(item)
        batch_bytes = self._batch_bytes
        blamed = [item for together in oversized.values() for item in self._weigh(together, batch_bytes)]
        for topic, items in invalid.items():
            is_wiser |= find_rules(by_topic[topic], self._trial, self._limits) or self._single_out(items)
        # The first refusal ends a transaction, so the other topics are asked now, and not by writing all again.
        deadline = time.monotonic() + _ASKING_SECONDS
        for topic, items in by_topic.items():
            if self.refusals or time.monotonic() > deadline:
                break
            if invalid and topic not in invalid:
                find_rules(items, self._trial, self._limits)
            if blamed and topic != blamed[0].topic:
                self._weigh_again(blamed[0], items)
        return (is_wiser or bool(oversized)) and not self.refusals

    def _weigh_again(self, large: Item, others: Sequence[Item]) -> None:
        for item in others:
            if item.original is not None and item.original is large.original:
                refusal = self._trial([item])
                if refusal is not None and refusal.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                    self._limits.too_large(item.topic, item.original, self._codec)

    def _single_out(self, items: Sequence[Item]) -> bool:
        if (found := find_one(items, self._trial)) is None:
            return False
        item, error = found
        if item.original is None or error.code() not in _OF_A_RECORD:
            self.refusals[item.topic] = error.str()
        else:
            self._limits.refused(item.topic, item.partition, item.original, error)
        return True

    def _weigh(self, failures: Sequence[tuple[Item, KafkaError]], batch_bytes: int) -> Iterator[Item]:
        """The broker refuses a batch for its size as a whole, so only a record that travelled alone is to blame."""
        items, error = [item for item, _ in failures], failures[0][1]
        alone = [item for item in items if size_of(item.record) >= batch_bytes]
        shared = [item for item in items if size_of(item.record) < batch_bytes]
        if len(shared) == 1:
            alone += shared
        elif shared:
            smaller = min(sum(size_of(item.record) for item in shared), batch_bytes) // 2
            self._batch_bytes = min(self._batch_bytes, smaller)
        is_at_fault = self._batch_bytes < _ORDINARY_BYTES // 2
        for item in alone:
            if item.original is None or size_of(item.record) < _ORDINARY_BYTES:
                is_at_fault = True
            else:
                self._limits.too_large(item.topic, item.original, self._codec)
                yield item
        if is_at_fault:
            self.refusals[items[0].topic] = error.str()
            # The other topics should not be slowed for this one's sake.
            self._batch_bytes = int(self._config["batch.size"])


def _items(parcel: Parcel) -> Iterator[Item]:
    pairs = zip(parcel.records, parcel.originals or repeat(None), strict=False)
    return (Item(parcel.topic, parcel.partition, record, original) for record, original in pairs)
