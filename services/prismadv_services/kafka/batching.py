"""Cutting each partition of a source into micro-batches, by rows, bytes and time."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, groupby
from operator import add, itemgetter, length_hint
from typing import Any

from confluent_kafka import Message

from prismadv.stream.headers import OWN_END, REFERENCE, RELEASED, TIMESTAMP, UNVALIDATED, batch_id, read, read_each
from prismadv_services.gate_settings import ValidatorSettings

Header = tuple[str, Any]
# Value, key, timestamp, headers and source offset. A plain tuple, because one is made for every record.
Record = tuple[bytes | None, bytes | None, int, list[Header], int]

# Each record is written once for each task, and a transaction must end well within its time limit.
_MAX_WRITES, _MAX_WRITTEN_BYTES = 250_000, 256 * 2**20
# Kafka's C client reads no more than 100,000 headers, and the gate adds its own.
_MAX_HEADERS = 99_990
# So that one task's withheld offsets always fit a record of 1 MiB.
_MAX_DECIDED_ROWS = 25_000
_NO_HEADERS: list[Header] = []


@dataclass
class SourceBatch:
    source: str
    partition: int
    opened: float
    records: list[Record] = field(default_factory=list)
    size: int = 0
    # By source offset: why no topic can be given a faithful copy of a record.
    flaws: dict[int, str] = field(default_factory=dict)
    # Of those, the stubs that were parked and whose records no longer exist.
    gone: dict[int, bytes] = field(default_factory=dict)
    # The offset after the batch before it, if that is known. Markers and compaction leave gaps.
    after: int = -1

    @property
    def start(self) -> int:
        return self.after if 0 <= self.after < self.first_offset else self.first_offset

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

    def serve(self, copied: int, shared: int = 0) -> None:
        """For so many tasks. A shared one counts half: it has a copy written only of what it rejects."""
        copies = max(copied + (shared + 1) // 2, 1)
        self._max_rows = min(self._settings.batch_rows, _MAX_WRITES // copies + 1)
        self._max_bytes = min(self._settings.batch_bytes, _MAX_WRITTEN_BYTES // copies)
        if shared:
            self._max_rows = min(self._max_rows, _MAX_DECIDED_ROWS)

    def add(self, messages: Iterable[Message], now: float) -> list[SourceBatch]:
        """The batches that these records fill. The record that reaches a limit is the last of its batch."""
        full: list[SourceBatch] = []
        partition_of: Any = Message.partition
        for partition, group in groupby(sorted(messages, key=partition_of), partition_of):
            run = list(group)
            if plain := _plain_records(run):
                full += self._extend(partition, *plain, now)
                continue
            for record, flaw in map(as_record, run):
                stands_alone = _is_reference(record[3])
                if stands_alone and partition in self._open:
                    full.append(self._open.pop(partition))
                size = length_hint(record[0]) + length_hint(record[1]) + _size_of_headers(record[3])
                filled = list(self._extend(partition, [record], [size], now))
                if flaw:
                    (filled[0] if filled else self._open[partition]).flaws[record[4]] = flaw
                full += [self._open.pop(partition)] if stands_alone and not filled else filled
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

    def _extend(self, partition: int, records: list[Record], sizes: Iterable[int], now: float) -> Iterator[SourceBatch]:
        before, start = list(accumulate(sizes, initial=0)), 0
        while start < len(records):
            batch = self._open.setdefault(partition, SourceBatch(self._source, partition, now))
            by_bytes = bisect_left(before, before[start] + self._max_bytes - batch.size)
            end = max(min(by_bytes, start + self._max_rows - len(batch.records), len(records)), start + 1)
            batch.records += records[start:end]
            batch.size, start = batch.size + before[end] - before[start], end
            if len(batch.records) >= self._max_rows or batch.size >= self._max_bytes:
                yield self._open.pop(partition)


def _plain_records(messages: Sequence[Message]) -> tuple[list[Record], Iterable[int]] | None:
    """The records and their sizes, with no Python run for each. None if some may need `as_record`'s care."""
    own, timestamps = read_each(messages), list(map(itemgetter(1), map(Message.timestamp, messages)))
    if own is None or not all(timestamps):
        return None
    keys = list(map(Message.key, messages))
    sizes = map(add, map(len, messages), map(length_hint, keys)) if any(keys) else map(len, messages)
    if any(own):
        own = own if all(own) else [found or _NO_HEADERS for found in own]
        names = set(map(itemgetter(0), chain.from_iterable(own)))
        if max(map(len, own)) > _MAX_HEADERS or not names.isdisjoint((REFERENCE, RELEASED, UNVALIDATED)):
            return None
        sizes = map(add, sizes, map(_size_of_headers, own))
    else:
        own = [_NO_HEADERS] * len(messages)
    offsets: Any = map(Message.offset, messages)
    return list(zip(map(Message.value, messages), keys, timestamps, own, offsets, strict=True)), sizes


def _size_of_headers(headers: list[Header]) -> int:
    return sum(map(length_hint, chain.from_iterable(headers)))


def as_record(message: Message) -> tuple[Record, str | None]:
    """A source's record as it is passed on, and why it cannot be, if so."""
    own, timestamp, flaw = read(message), message.timestamp()[1], None
    if own is None:
        own, flaw = [], "the name of one of its headers is not UTF-8"
    elif own:
        if len(own) > _MAX_HEADERS:
            own, flaw = [], f"it has over {_MAX_HEADERS:,} headers"
        elif own[-1][0] in (RELEASED, UNVALIDATED):
            own = [*own, (OWN_END, b"")]
    if not timestamp:
        own, timestamp = [*own, (TIMESTAMP, b"0")], 1
    return (message.value(), message.key(), timestamp, own, message.offset() or 0), flaw


def _is_reference(headers: list[Header]) -> bool:
    return any(name == REFERENCE for name, _ in headers)
