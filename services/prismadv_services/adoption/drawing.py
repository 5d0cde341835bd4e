"""Reading part of a topic as JSON records: from all over it, or its recent past."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random
from typing import Any, NamedTuple

from confluent_kafka import Message

from prismadv.stream import headers
from prismadv.stream.decoding import RegistryDecoder
from prismadv.tables.json_values import MAX_RECORD_BYTES, TOO_LARGE, parse_json
from prismadv.tables.wire.errors import UnusableSchema
from prismadv_services.kafka.logs import Logs
from prismadv_services.settings import Properties

DEFAULT_SECONDS = 20
MAX_RECORDS, MAX_BYTES = 50_000, 32 * 2**20
TOMBSTONE, REFERENCE = "tombstones", "references to files"
# A partition is read in so many stretches that lie evenly in its offsets, and in as many that lie evenly in time.
_STRETCHES = 10


class Drawn(NamedTuple):
    time: int
    partition: int
    offset: int
    text: bytes
    content: dict[str, Any]


@dataclass
class Pool:
    records: list[Drawn] = field(default_factory=list)
    # The other records that were read, counted by cause.
    skipped: Counter[str] = field(default_factory=Counter)
    is_cut_short: bool = False


class Drawer:
    def __init__(self, logs: Logs, topic: str, registry: Properties, seconds: float = DEFAULT_SECONDS) -> None:
        self.topic = topic
        self._logs = logs
        self._decoder = RegistryDecoder(registry) if registry else None
        self._seconds = seconds

    def spread(self, before: Mapping[int, int] | None = None) -> Pool:
        """From all partitions and times; given `before`, only from below those offsets."""
        deadline = time.monotonic() + self._seconds
        spans = {
            number: at.span(stop=None if before is None else before.get(number, 0))
            for number, at in self._logs.bounds(self.topic).items()
        }
        return self._draw(self._rounds({number: span for number, span in spans.items() if span}, deadline), deadline)

    def recent(self, records: int) -> Pool:
        """The end of each partition, for a share of `records` that goes by its length."""
        deadline = time.monotonic() + self._seconds
        bounds = self._logs.bounds(self.topic)
        spans = {number: at.span() for number, at in bounds.items() if at.span()}
        total = sum(map(len, spans.values()))
        tails = {number: span[-(records * len(span) // total + 2) :] for number, span in spans.items()}
        # The newest first, since large records use up the budget early.
        rounds = [{number: _part(tail, at) for number, tail in tails.items()} for at in reversed(range(_STRETCHES))]
        return self._draw(rounds, deadline)

    def _rounds(self, spans: Mapping[int, range], deadline: float) -> list[dict[int, range]]:
        """Each has one stretch of every partition, so that those which there is time for are spread too."""
        if sum(map(len, spans.values())) <= 10 * _STRETCHES:
            return [dict(spans)]
        starts = {number: {_part(span, at).start for at in range(_STRETCHES)} for number, span in spans.items()}
        # A night holds few offsets, and other kinds of record than the day.
        oldest = (message.timestamp()[1] for message in self._logs.read(self.topic, spans, lambda _: True))
        now = int(time.time() * 1000)
        since = min((moment for moment in oldest if moment > 0), default=now)
        for step in range(1, _STRETCHES):
            if time.monotonic() > deadline - self._seconds / 2:
                break
            moment = since + (now - since) * step // _STRETCHES
            for number, offset in self._logs.at_time(self.topic, spans, moment).items():
                if offset in spans[number]:
                    starts[number].add(offset)
        rounds: list[dict[int, range]] = [{} for _ in range(max(map(len, starts.values())) + 1)]
        for number, span in spans.items():
            # The newest records are the likeliest to resemble the next ones.
            newest = max(span.stop - MAX_RECORDS // (len(spans) * len(rounds)) - 1, span.start)
            *older, latest = (range(*ends) for ends in pairwise([*sorted({*starts[number], newest}), span.stop]))
            Random(number).shuffle(older)
            for stretches, stretch in zip(rounds, [latest, *older], strict=False):
                stretches[number] = stretch
        return [stretches for stretches in rounds if stretches]

    def _draw(self, rounds: list[dict[int, range]], deadline: float) -> Pool:
        pool, left = Pool(), sum(map(len, rounds))
        records, size = MAX_RECORDS, MAX_BYTES
        for stretches in filter(None, rounds):
            for message in self._within(stretches, records / left, size / left):
                if isinstance(found := self._record(message), Drawn):
                    pool.records.append(found)
                else:
                    pool.skipped[found] += 1
                records, size = records - 1, size - len(message)
                pool.is_cut_short = time.monotonic() > deadline
                if pool.is_cut_short or size <= 0:
                    break
            left -= len(stretches)
            if pool.is_cut_short or size <= 0 or records <= 0:
                break
        pool.records.sort(key=lambda record: record[:3])
        return pool

    def _within(self, stretches: Mapping[int, range], records: float, size: float) -> Iterator[Message]:
        """Of each stretch, its first so many records or bytes."""
        counts, sizes = Counter[int | None](), Counter[int | None]()

        def is_enough(message: Message) -> bool:
            number = message.partition()
            counts[number] += 1
            sizes[number] += len(message)
            return counts[number] >= records or sizes[number] >= size

        return self._logs.read(self.topic, stretches, is_enough)

    def _record(self, message: Message) -> Drawn | str:
        """Or why it is none."""
        if (own := headers.read(message)) is None:
            return "a header's name is not UTF-8"
        if (text := message.value()) is None:
            return TOMBSTONE
        if any(name == headers.REFERENCE for name, _ in own):
            return REFERENCE
        if self._decoder is not None:
            try:
                [decoded] = self._decoder.to_json(self.topic, [text], [own])
            except UnusableSchema as error:
                return str(error)
            if isinstance(decoded, str):
                return decoded
            text = decoded
        elif text.startswith(b"\0"):
            return "they look like a registry's format, so set PRISMADV_SCHEMA_REGISTRY"
        if len(text) > MAX_RECORD_BYTES:
            return TOO_LARGE
        try:
            content = parse_json(text)
        except ValueError as error:
            return str(error).partition(":")[0]
        if type(content) is not dict:
            return "not a JSON object"
        return Drawn(message.timestamp()[1], message.partition() or 0, message.offset() or 0, text, content)


def _part(span: range, number: int) -> range:
    return span[len(span) * number // _STRETCHES : len(span) * (number + 1) // _STRETCHES]
