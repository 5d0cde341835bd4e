"""What `quarantine.<task>` holds, and what other topics say about it."""

import heapq
import re
import time
from base64 import b64encode
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

from confluent_kafka import OFFSET_BEGINNING, Message
from pydantic import ValidationError

from prismadv.errors import PrismaDVError, validation_errors
from prismadv.stream import headers
from prismadv.stream.events import Release, VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv_services.kafka.batching import Record, SourceBatch
from prismadv_services.kafka.scan import partitions_of, scan, scan_topic
from prismadv_services.kafka.set_aside import Original, Stub, fetch

MAX_LOADED_BYTES = 256 * 2**20
REJECTED = "rejected"

_BATCH_ID = re.compile(r"([A-Za-z0-9._-]+):([0-9]{1,9}):([0-9]{1,19})-([0-9]{1,19})")
_OF_QUARANTINE = (headers.SUITE, headers.CHECKS, headers.REASON)
# A verdict is written after its records were, unless their producer's clock ran ahead.
_CLOCK_SLACK_SECONDS = 86_400


class QuarantineError(PrismaDVError):
    """A batch is not in quarantine, or may not be released."""


@dataclass
class Held:
    """The quarantined records of one batch. `records` and their `reasons` are filled only by `load`."""

    batch: str
    # Of the source.
    partition: int
    # Of its first record, in seconds since 1970.
    time: float
    suite_version: str
    checks: list[str]
    # How many records were quarantined, and how many of them have not expired.
    size: int
    rows: int = 0
    kinds: set[str] = field(default_factory=set)
    records: list[Record] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    # Whether any is a stub. `load` puts the originals in their place, and fills the rest by source offset.
    has_stubs: bool = False
    stubs: dict[int, Stub] = field(default_factory=dict)
    originals: dict[int, Original] = field(default_factory=dict)

    @property
    def source_batch(self) -> SourceBatch:
        size = sum(len(record[0] or b"") for record in self.records)
        return SourceBatch(self.batch.partition(":")[0], self.partition, 0, self.records, size)

    @property
    def has_every_offset(self) -> bool:
        return self.rows == len(self.span)

    @property
    def span(self) -> range:
        first, _, last = self.batch.rpartition(":")[2].partition("-")
        return range(int(first), int(last) + 1)

    @property
    def offsets(self) -> list[int]:
        return [record[4] for record in self.records]

    def lacking(self, force: bool) -> dict[int, str]:
        """By source offset, why a loaded record cannot be delivered."""
        flawed = {at: original for at in self.offsets if (original := self.originals.get(at)) and original.flaw}
        return {
            offset: f"{original.flaw}" + "; `release --force` delivers it without its headers" * (not original.is_gone)
            for offset, original in flawed.items()
            if original.is_gone or not force
        }

    @property
    def rejected(self) -> list[int]:
        """The source offsets of the loaded records that a check held back."""
        return [offset for offset, reason in zip(self.offsets, self.reasons, strict=True) if reason == REJECTED]

    def only(self, offsets: Iterable[int]) -> "Held":
        """With the loaded records that have these offsets in the source."""
        wanted = set(offsets)
        places = [at for at, offset in enumerate(self.offsets) if offset in wanted]
        records, reasons = [self.records[at] for at in places], [self.reasons[at] for at in places]
        return replace(self, rows=len(places), records=records, reasons=reasons)

    def as_lines(self) -> Iterator[dict[str, object]]:
        """The loaded records for JSON Lines, from which every byte can be recovered."""
        for (value, key, timestamp, own, offset), reason in zip(self.records, self.reasons, strict=True):
            line: dict[str, object] = {
                "format": 1,
                "batch": self.batch,
                "offset": offset,
                "timestamp": timestamp,
                "reason": reason,
                "key": _exact(key),
                "value": _exact(value),
                "headers": [[name, _exact(content)] for name, content in own],
            }
            if stub := self.stubs.get(offset):
                line["set_aside"] = stub.cause
                if (original := self.originals[offset]).is_gone:
                    # A null value would pass for a tombstone.
                    del line["key"], line["value"]
                if original.flaw:
                    del line["headers"]
                    line["lacking"] = original.flaw
            yield line


class Quarantine:
    def __init__(self, cluster: Cluster, topics: Topics, task: str, storage: str | None = None) -> None:
        self.task, self.topic = task, topics.quarantine(task)
        self._cluster = cluster
        self._topics = topics
        self._storage = storage

    def latest(self, limit: int) -> tuple[list[Held], int]:
        """The newest batches, oldest first, and how many there are in all."""
        newest: list[tuple[float, int, Held]] = []
        total = 0
        for total, held in enumerate(self._batches(scan_topic(self._cluster, self.topic)), 1):
            (heapq.heappush if len(newest) < limit else heapq.heappushpop)(newest, (held.time, total, held))
        return [held for *_, held in sorted(newest)], total

    def load(self, batches: Collection[str]) -> list[Held]:
        """With their records, in the order of the source."""
        found: list[Held] = []
        missing = set(batches)
        with closing(self._where(set(map(_partition_of, batches)))) as messages:
            for held in self._batches(messages, frozenset(batches)):
                if held.batch in missing:
                    found.append(held)
                    missing.remove(held.batch)
                if not missing:
                    return [self._restored(held) for held in sorted(found, key=lambda h: (h.partition, h.offsets[0]))]
        raise QuarantineError(f"{self.topic} holds no batch {min(missing)}")

    def releases(self, batches: Collection[str], settled: bool = False) -> dict[str, Release]:
        """The last of each batch, which says what is still held."""
        keys = {release_key(self.task, batch).encode(): batch for batch in batches}
        found = {}
        for message in scan_topic(self._cluster, self._topics.releases, settled=settled):
            if (batch := keys.get(message.key() or b"")) is not None:
                with validation_errors(f"cannot read the release of {batch}", QuarantineError):
                    found[batch] = Release.model_validate_json(message.value() or b"")
        return found

    def unreleased(self, offsets: Mapping[str, set[int]]) -> dict[str, set[int]]:
        """Of these source offsets of each batch, those that no release has delivered."""
        released = self.releases(offsets) if offsets else {}
        return {**offsets, **{batch: offsets[batch].intersection(event.held) for batch, event in released.items()}}

    def verdicts(self, batches: Collection[Held]) -> dict[str, VerdictEvent]:
        """Those that have not expired."""
        found: dict[str, VerdictEvent] = {}
        if not batches:
            return found
        names, since = {held.batch for held in batches}, min(held.time for held in batches) - _CLOCK_SLACK_SECONDS
        # A record from the future says nothing of when it was judged.
        since = since if max(held.time for held in batches) < time.time() else 0
        with closing(scan_topic(self._cluster, self._topics.verdicts, since)) as messages:
            for message in messages:
                if message.key() == self.task.encode():
                    with suppress(ValidationError):
                        if (verdict := VerdictEvent.model_validate_json(message.value() or b"")).batch in names:
                            found[verdict.batch] = verdict
                if len(found) == len(names):
                    break
        return found

    def _where(self, of_source: Collection[int]) -> Generator[Message, None, None]:
        """The partitions that take these of the source now, and then those that did while the topic was narrower."""
        count = len(partitions_of(self._cluster, self.topic))
        present = {number % count for number in of_source}
        earlier = {number % width for number in of_source for width in range(1, count)}
        for numbers in (present, earlier - present):
            yield from scan(self._cluster, {(self.topic, number): OFFSET_BEGINNING for number in numbers})

    def _restored(self, held: Held) -> Held:
        if not held.stubs:
            return held
        group = f"{held.source_batch.source}.follower"
        originals = fetch(list(held.stubs.values()), self._storage, self._cluster, group)
        records = [originals[record[4]].record if record[4] in originals else record for record in held.records]
        return replace(held, records=records, originals=originals)

    def _batches(self, messages: Iterator[Message], loaded: Collection[str] = ()) -> Iterator[Held]:
        """Only the validator writes here, so only the batches of different source partitions can interleave."""
        unfinished: dict[tuple[int | None, int], Held] = {}
        room = MAX_LOADED_BYTES
        for message in messages:
            if (place := headers.place_of(message)) is None or (read := _unstamped(message, place)) is None:
                continue
            (record, marks), partition = read, _partition_of(place.batch)
            if (held := unfinished.get(lane := (message.partition(), partition))) is None or held.batch != place.batch:
                checks = [check for check in marks[headers.CHECKS].split(",") if check]
                held = Held(place.batch, partition, record[2] / 1000, marks[headers.SUITE], checks, place.size)
                unfinished[lane] = held
            held.rows += 1
            held.kinds.add(marks[headers.REASON].partition(":")[0])
            held.has_stubs |= (is_stub := headers.is_stub(message))
            if held.batch in loaded:
                if is_stub:
                    held.stubs[place.offset] = Stub.read(message)
                if (room := room - (held.stubs[place.offset].size if is_stub else len(message))) < 0:
                    raise QuarantineError(
                        f"these batches hold over {MAX_LOADED_BYTES // 2**20} MiB: name fewer at once"
                    )
                held.records.append(record)
                held.reasons.append(marks[headers.REASON])
            if place.position + 1 == place.size:
                yield unfinished.pop(lane)


def release_key(task: str, batch: str) -> str:
    return f"{task}/{batch}"


def _exact(content: bytes | None) -> str | dict[str, str] | None:
    try:
        return None if content is None else content.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(content or b"").decode()}


def _partition_of(batch: str) -> int:
    if (match := _BATCH_ID.fullmatch(batch)) is None:
        raise QuarantineError(f"{batch[:300]!r} is not a batch's id, which looks like rides:0:20-39")
    return int(match[2])


def _unstamped(message: Message, place: headers.Place) -> tuple[Record, dict[str, str]] | None:
    """The record as the source had it, and the headers that the validator added; None if it wrote no such record."""
    stamped = headers.read(message) or []
    own = len(stamped) - headers.STAMPED - len(_OF_QUARANTINE)
    marks = {name: (value or b"").decode(errors="replace") for name, value in stamped[max(own, 0) :]}
    if not marks.keys() >= {*_OF_QUARANTINE}:
        return None
    record = (message.value(), message.key(), message.timestamp()[1], stamped[:own], place.offset)
    return (record, marks) if _BATCH_ID.fullmatch(place.batch) else None
