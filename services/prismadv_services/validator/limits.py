"""What the topics refuse, as learned from the broker. A writer may lack the right to read their settings.

The client does not say for which records a batch was refused, so they are tried alone.
"""

import math
import time
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import KafkaError

from prismadv_services.kafka.batching import Record

# A topic's settings may be mended at any time, but learning them again should take only a small share of the time.
_LEAST_SECONDS, _MOST_SECONDS, _LEARNING_SHARE = 10, 120, 0.1
# Kafka's mark for a record without a timestamp, and the client's for the present.
_NOT_A_TIME = (-1, 0)
_LZ4_BLOCK = 2**16


@dataclass
class _Lessons:
    # By partition and source offset.
    records: dict[tuple[int, int], str] = field(default_factory=dict)
    # Plain and compressed sizes. Both count, because a broker may compress a record anew.
    sizes: list[tuple[int, int]] = field(default_factory=list)
    too_early: float = -math.inf
    too_late: float = math.inf
    needs_key: bool = False


class Limits:
    """One refusal also tells of the records that are worse in the same way, which spares a transaction each."""

    def __init__(self) -> None:
        self._topics: dict[str, _Lessons] = defaultdict(_Lessons)
        self._compressed: dict[tuple[bytes | None, bytes | None, int, str], int] = {}
        self._learning_since: float | None = None
        self._until = 0.0

    @property
    def knows_any(self) -> bool:
        return bool(self._topics)

    def settle(self) -> None:
        """A transaction has committed, so whatever had to be learned for it is known."""
        if self._learning_since is not None:
            now = time.monotonic()
            seconds = (now - self._learning_since) / _LEARNING_SHARE
            self._until, self._learning_since = now + min(max(seconds, _LEAST_SECONDS), _MOST_SECONDS), None

    def age(self) -> None:
        """Not between the tries of one transaction, which could then go on for ever."""
        self._compressed.clear()
        if time.monotonic() > self._until:
            self._topics.clear()

    def refused(self, topic: str, partition: int, record: Record, error: KafkaError) -> None:
        """For a reason that says nothing of other records."""
        self._of(topic).records[partition, record[4]] = f"{topic} refuses it: {error.str()[:200]}"

    def untimely(self, topic: str, timestamp: int, is_ahead: bool) -> None:
        lessons = self._of(topic)
        if is_ahead:
            lessons.too_late = min(lessons.too_late, timestamp)
        else:
            lessons.too_early = max(lessons.too_early, timestamp)

    def needs_key(self, topic: str) -> None:
        self._of(topic).needs_key = True

    def too_large(self, topic: str, record: Record, codec: str) -> None:
        """The record was refused although it travelled alone."""
        self._of(topic).sizes.append((size_of(record), self._compressed_size(record, codec)))

    def best_codec(self, codecs: Sequence[str], records: Iterable[Record]) -> str:
        """The first of those with which the fewest records are known to be too large."""
        limits = [lessons.sizes for lessons in self._topics.values() if lessons.sizes]
        if not limits:
            return codecs[0]
        least = min(plain for sizes in limits for plain, _ in sizes)
        large = [record for record in records if size_of(record) >= least]
        return min(codecs, key=lambda codec: sum(self._exceeds(s, record, codec) for s in limits for record in large))

    def obstacles(self, topic: str, partition: int, records: Iterable[Record], codec: str) -> dict[int, str]:
        """By source offset, why the topic would refuse a record."""
        if (lessons := self._topics.get(topic)) is None:
            return {}
        # The broker's limit moves with its clock, and the present is never too late.
        found, too_late = {}, max(lessons.too_late, time.time() * 1000)
        for record in records:
            _, key, timestamp, _, offset = record
            if cause := lessons.records.get((partition, offset)):
                found[offset] = cause
            elif not lessons.too_early < timestamp < too_late and timestamp not in _NOT_A_TIME:
                found[offset] = f"{topic} refuses its timestamp, {timestamp}"
            elif key is None and lessons.needs_key:
                found[offset] = f"{topic} refuses a record without a key"
            elif lessons.sizes and self._exceeds(lessons.sizes, record, codec):
                found[offset] = f"with {size_of(record):,} bytes it is too large for {topic}"
        return found

    def _of(self, topic: str) -> _Lessons:
        if not self._topics:
            self._learning_since = time.monotonic()
        return self._topics[topic]

    def _exceeds(self, sizes: Sequence[tuple[int, int]], record: Record, codec: str) -> bool:
        size = size_of(record)
        return any(size >= plain and self._compressed_size(record, codec) >= packed for plain, packed in sizes)

    def _compressed_size(self, record: Record, codec: str) -> int:
        if (key := (record[0], record[1], record[4], codec)) not in self._compressed:
            own = (part for name, value in record[3] for part in (name.encode(), value or b""))
            content = b"".join((record[1] or b"", record[0] or b"", *own))
            # The client sends plain what compression does not shrink.
            self._compressed[key] = min(_compressed_size(content, codec), len(content))
        return self._compressed[key]


def size_of(record: Record) -> int:
    own = sum(len(name) + len(value or b"") + 2 for name, value in record[3])
    return len(record[0] or b"") + len(record[1] or b"") + own


def _compressed_size(content: bytes, codec: str) -> int:
    """Within a few bytes of what the client makes of it."""
    import pyarrow

    match codec:
        case "gzip":
            return len(zlib.compress(content))
        case "zstd":
            return len(pyarrow.Codec("zstd", 3).compress(content))
        case "lz4" | "snappy":
            coder = pyarrow.Codec("lz4_raw" if codec == "lz4" else codec)
            return sum(len(coder.compress(content[at : at + _LZ4_BLOCK])) for at in range(0, len(content), _LZ4_BLOCK))
    return len(content)


class Item(NamedTuple):
    topic: str
    partition: int
    record: Record
    # What the source held, if the record may be set aside instead.
    original: Record | None


# Sends these in a transaction that is then aborted, and gives the broker's refusal.
Trial = Callable[[Sequence[Item]], KafkaError | None]


def find_rules(items: Sequence[Item], trial: Trial, limits: Limits) -> bool:
    """Whether the topic of these items refuses some of their timestamps, or a missing key. A few trials tell of all."""

    def answers(item: Item, code: int) -> bool:
        return (error := trial([item])) is not None and error.code() == code

    is_wiser, now = False, time.time() * 1000
    # The smallest record of each timestamp, so that no other refusal comes first.
    by_size = sorted(items, key=lambda item: size_of(item.record), reverse=True)
    timed = {item.record[2]: item for item in by_size if item.record[2] not in _NOT_A_TIME}
    for side in (sorted(t for t in timed if t > now), sorted((t for t in timed if t <= now), reverse=True)):
        if side and answers(timed[side[-1]], KafkaError.INVALID_TIMESTAMP):
            first = bisect_left(
                side, True, hi=len(side) - 1, key=lambda t: answers(timed[t], KafkaError.INVALID_TIMESTAMP)
            )
            limits.untimely(items[0].topic, side[first], is_ahead=side[first] > now)
            is_wiser = True
    keyless = next((item for item in reversed(by_size) if item.record[1] is None), None)
    if keyless and answers(keyless, KafkaError.INVALID_RECORD):
        value, _, timestamp, own, offset = keyless.record
        if trial([keyless._replace(record=(value, b"prismadv.trial", timestamp, own, offset))]) is None:
            limits.needs_key(keyless.topic)
            is_wiser = True
    return is_wiser


def find_one(items: Sequence[Item], trial: Trial) -> tuple[Item, KafkaError] | None:
    """A record that is refused by itself, whatever the rule."""
    while len(items) > 1:
        half = items[: len(items) // 2]
        items = half if trial(half) else items[len(half) :]
    return (items[0], error) if (error := trial(items)) else None
