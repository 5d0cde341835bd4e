"""Cutting each partition of a source into micro-batches, by rows, bytes and time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import Message

from prismadv.headers import REFERENCE, batch_id
from prismadv_services.validator.settings import ValidatorSettings

Header = tuple[str, Any]
# Value, key, timestamp, headers and source offset. A plain tuple, because one is made for every record.
Record = tuple[bytes | None, bytes | None, int, list[Header], int]

# Each record is written once for each task, and a transaction must end well within its time limit.
_MAX_WRITES, _MAX_WRITTEN_BYTES = 250_000, 256 * 2**20


@dataclass
class SourceBatch:
    source: str
    partition: int
    opened: float
    records: list[Record] = field(default_factory=list)
    size: int = 0

    @property
    def first_offset(self) -> int:
        return self.records[0][4]

    @property
    def last_offset(self) -> int:
        return self.records[-1][4]

    @property
    def id(self) -> str:
        return batch_id(self.source, self.partition, self.first_offset, self.last_offset)

    @property
    def is_reference(self) -> bool:
        return len(self.records) == 1 and _is_reference(self.records[0][3])


class Batcher:
    def __init__(self, source: str, settings: ValidatorSettings) -> None:
        self._source = source
        self._settings = settings
        self._open: dict[int, SourceBatch] = {}
        self.serve(1)

    def serve(self, tasks: int) -> None:
        self._max_rows = min(self._settings.batch_rows, _MAX_WRITES // max(tasks, 1) + 1)
        self._max_bytes = min(self._settings.batch_bytes, _MAX_WRITTEN_BYTES // max(tasks, 1))

    def add(self, messages: Iterable[Message], now: float) -> list[SourceBatch]:
        """The batches that these records fill. The record that reaches a limit is the last of its batch."""
        full = []
        max_rows, max_bytes = self._max_rows, self._max_bytes
        for message in messages:
            partition, key = message.partition() or 0, message.key()
            headers: Any = message.headers() or []
            stands_alone = bool(headers) and _is_reference(headers)
            if stands_alone and partition in self._open:
                full.append(self._open.pop(partition))
            batch = self._open.get(partition)
            if batch is None:
                batch = self._open[partition] = SourceBatch(self._source, partition, now)
            batch.records.append((message.value(), key, message.timestamp()[1], headers, message.offset() or 0))
            batch.size += len(message) + len(key or b"")
            if headers:
                batch.size += sum(len(value or b"") for _, value in headers)
            if len(batch.records) >= max_rows or batch.size >= max_bytes or stands_alone:
                full.append(self._open.pop(partition))
        while sum(batch.size for batch in self._open.values()) > self._settings.buffer_bytes:
            full.append(self._open.pop(max(self._open, key=lambda partition: self._open[partition].size)))
        return full

    def overdue(self, now: float) -> list[SourceBatch]:
        cutoff = now - self._settings.batch_seconds
        return [self._open.pop(batch.partition) for batch in list(self._open.values()) if batch.opened <= cutoff]

    def unfinished(self, partition: int) -> SourceBatch | None:
        return self._open.get(partition)

    def transactions(self, batches: Iterable[SourceBatch]) -> list[list[SourceBatch]]:
        """The batches in order, in groups that one transaction can take."""
        groups: list[list[SourceBatch]] = []
        for batch in batches:
            if groups and not self.fills_a_transaction(groups[-1]):
                groups[-1].append(batch)
            else:
                groups.append([batch])
        return groups

    def fills_a_transaction(self, batches: list[SourceBatch]) -> bool:
        rows, size = sum(len(batch.records) for batch in batches), sum(batch.size for batch in batches)
        return rows >= self._max_rows or size >= self._max_bytes or batches[-1].is_reference

    def clear(self) -> None:
        self._open.clear()


def _is_reference(headers: list[Header]) -> bool:
    return any(name == REFERENCE for name, _ in headers)
