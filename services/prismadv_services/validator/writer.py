"""The transaction: records, verdicts and source offsets take effect together or not at all."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaException, Producer, TopicPartition

from prismadv import headers
from prismadv.errors import BrokerError
from prismadv.kafka import REQUEST_SECONDS, broker_errors, describe
from prismadv_services.kafka.admin import MAX_EVENT_BYTES
from prismadv_services.validator.judging import Judgement
from prismadv_services.validator.settings import ValidatorSettings

_DEFAULTS: dict[str, str | int] = {
    "compression.type": "lz4",
    "message.max.bytes": 4 * MAX_EVENT_BYTES,
    "queue.buffering.max.kbytes": 128 * 2**10,
    "transaction.timeout.ms": int(REQUEST_SECONDS * 1000),
}

_Header = tuple[str, Any]
# Value, key, timestamp and headers.
_Record = tuple[bytes | None, bytes | None, int, list[_Header]]


class CommitError(BrokerError):
    """A transaction failed at the named step. It may have taken effect or not, but never in part."""


class Writer:
    def __init__(self, settings: ValidatorSettings) -> None:
        name = f"{settings.topic_prefix}{settings.group}.{settings.instance or uuid.uuid4().hex}"
        self._config = settings.cluster.producer_config(_DEFAULTS) | {"transactional.id": name}
        self._topics = settings.topics
        self._producer: Producer | None = None

    def open(self) -> Producer:
        """A new producer first settles whatever transaction its predecessor left open."""
        if self._producer is None:
            with broker_errors("cannot start transactions"):
                producer = Producer(self._config)
                producer.init_transactions(REQUEST_SECONDS)
            self._producer = producer
        return self._producer

    def commit(self, judgements: Sequence[Judgement], membership: object) -> list[TopicPartition]:
        """Returns the committed offsets. The broker refuses them if `membership` no longer owns the partitions."""
        last = {judgement.batch.partition: judgement.batch for judgement in judgements}
        offsets = [TopicPartition(batch.source, batch.partition, batch.last_offset + 1) for batch in last.values()]
        producer = self.open()
        with self._step("begin the transaction"):
            producer.begin_transaction()
        with self._step("write the records"):
            for judgement in judgements:
                self._write_records(producer, judgement)
        with self._step("write the verdicts"):
            for judgement in judgements:
                for verdict in judgement.verdicts:
                    event = (verdict.model_dump_json().encode(), verdict.task.encode(), 0, list[_Header]())
                    _send(producer, self._topics.verdicts, -1, [event])
        with self._step("add the offsets"):
            producer.send_offsets_to_transaction(offsets, membership, REQUEST_SECONDS)
        with self._step("commit the transaction"):
            producer.commit_transaction(REQUEST_SECONDS)
        return offsets

    def close(self) -> None:
        if self._producer is not None:
            self._producer.purge()
            self._producer = None

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A new producer recovers from abortable, fatal and undecided errors alike.
            self.close()
            cause = describe(error) if isinstance(error, KafkaException) else repr(error)
            raise CommitError(f"cannot {name}: {cause}") from error

    def _write_records(self, producer: Producer, judgement: Judgement) -> None:
        batch = judgement.batch
        shared = [(headers.FORMAT, headers.CURRENT_FORMAT), (headers.BATCH, batch.id.encode())]
        records: list[_Record] = [
            (m.value(), m.key(), m.timestamp()[1], [*(m.headers() or ()), *shared, (headers.OFFSET, str(m.offset()))])
            for m in batch.messages
        ]
        # Tasks with the same decision receive the same records, so those are prepared once.
        delivered: dict[int, list[_Record]] = {}
        for verdict in judgement.verdicts:
            reasons = judgement.quarantined(verdict)
            if len(reasons) not in delivered:
                kept = [record for at, record in enumerate(records) if at not in reasons] if reasons else records
                delivered[len(reasons)] = _numbered(kept)
            _send(producer, self._topics.gated(verdict.task), batch.partition, delivered[len(reasons)])
            suite = (headers.SUITE, verdict.suite_version)
            held = [
                (*records[at][:3], [*records[at][3], suite, (headers.REASON, reasons[at])]) for at in sorted(reasons)
            ]
            _send(producer, self._topics.quarantine(verdict.task), batch.partition, _numbered(held))
            if verdict.audited:
                audited = _numbered([records[at] for at in judgement.judged])
                _send(producer, self._topics.audit(verdict.task), batch.partition, audited)


def _numbered(records: Sequence[_Record]) -> list[_Record]:
    count = (headers.COUNT, b"%d" % len(records))
    return [
        (value, key, timestamp, [*others, (headers.INDEX, b"%d" % index), count])
        for index, (value, key, timestamp, others) in enumerate(records)
    ]


def _send(producer: Producer, topic: str, partition: int, records: Iterable[_Record]) -> None:
    produce = producer.produce
    for value, key, timestamp, record_headers in records:
        try:
            produce(topic, value, key, partition, timestamp=timestamp, headers=record_headers)
        except BufferError:
            producer.flush(REQUEST_SECONDS)
            produce(topic, value, key, partition, timestamp=timestamp, headers=record_headers)
