"""Cutting each partition of a source into micro-batches, by rows, bytes and time."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from confluent_kafka import Message

from prismadv.headers import batch_id
from prismadv_services.validator.settings import ValidatorSettings


@dataclass
class SourceBatch:
    source: str
    partition: int
    opened: float
    messages: list[Message] = field(default_factory=list)
    size: int = 0

    @property
    def first_offset(self) -> int:
        return self.messages[0].offset() or 0

    @property
    def last_offset(self) -> int:
        return self.messages[-1].offset() or 0

    @property
    def id(self) -> str:
        return batch_id(self.source, self.partition, self.first_offset, self.last_offset)


class Batcher:
    def __init__(self, source: str, settings: ValidatorSettings) -> None:
        self._source = source
        self._settings = settings
        self._open: dict[int, SourceBatch] = {}

    def add(self, messages: Iterable[Message], now: float) -> list[SourceBatch]:
        """The batches that these records fill. The record that reaches a limit is the last of its batch."""
        full = []
        max_rows, max_bytes = self._settings.batch_rows, self._settings.batch_bytes
        for message in messages:
            partition = message.partition() or 0
            batch = self._open.get(partition)
            if batch is None:
                batch = self._open[partition] = SourceBatch(self._source, partition, now)
            batch.messages.append(message)
            batch.size += len(message) + len(message.key() or b"")
            if len(batch.messages) >= max_rows or batch.size >= max_bytes:
                full.append(self._open.pop(partition))
        while sum(batch.size for batch in self._open.values()) > self._settings.buffer_bytes:
            full.append(self._open.pop(max(self._open, key=lambda partition: self._open[partition].size)))
        return full

    def overdue(self, now: float) -> list[SourceBatch]:
        cutoff = now - self._settings.batch_seconds
        return [self._open.pop(batch.partition) for batch in list(self._open.values()) if batch.opened <= cutoff]

    def clear(self) -> None:
        self._open.clear()
