"""What the gate wrote about one source partition: its decisions, and the records that it copied or released."""

import logging
import re
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from pydantic import ValidationError

from prismadv.errors import InputError, first_problem
from prismadv.stream import headers
from prismadv.stream.client.assembler import Assembler
from prismadv.stream.client.tap import Tap
from prismadv.stream.decisions import BatchDecision, Ranges
from prismadv.stream.kafka import REACH_SECONDS

log = logging.getLogger("prismadv.client")

_FIRST_STEP = 64
_MAX_DECISIONS = 1000
# What a message takes in memory beside its value, roughly.
MESSAGE_BYTES = 300
_BATCH = re.compile(r"([^:]+):(\d+):(\d+)-(\d+)(?:/.*)?")

Item = TypeVar("Item")


def weight(messages: Sequence[Message]) -> int:
    return sum(map(len, messages)) + MESSAGE_BYTES * len(messages)


class Side:
    """The clients that are in no group. The second sees open transactions too, and so a partition's true end."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.reader = Consumer(config)
        self.asker = Consumer(config | {"isolation.level": "read_uncommitted"})
        self.counts: dict[str, int] = {}

    def count(self, topic: str) -> int:
        """How many partitions it has now; 0 if it does not exist."""
        self.asker.poll(0)
        found = self.asker.list_topics(topic, REACH_SECONDS).topics[topic]
        if found.error and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(KafkaError(found.error.code(), f"{topic}: {found.error.str()}"))
        if len(found.partitions) > self.counts.get(topic, len(found.partitions)):
            # The reader would go on believing in the count that it has seen.
            self.reader.list_topics(topic, REACH_SECONDS)
        self.counts[topic] = len(found.partitions)
        return self.counts[topic]

    def ends(self, topic: str, partition: int) -> tuple[int, int]:
        return self.asker.get_watermark_offsets(TopicPartition(topic, partition), REACH_SECONDS)

    def close(self) -> None:
        self.reader.close()
        self.asker.close()


class Trail(Generic[Item]):
    """A partition that may not exist yet, and a queue of what was read from it."""

    def __init__(self, side: Side, tap: Tap) -> None:
        self.tap = tap
        self.queue = deque[Item]()
        self.exists = False
        self._side = side
        # The partition's ends, and when we asked for them.
        self._low = self._high = self._asked = 0
        # While stepping back, the offsets that are being looked through.
        self._window: range | None = None

    @property
    def is_read(self) -> bool:
        """To the end that was last asked for."""
        return self._window is None and self.tap.next >= self._high

    def has_all_before(self, moment: int) -> bool:
        """Whether everything has been read that was written before this `time.monotonic_ns()`."""
        if self._asked <= moment:
            now = time.monotonic_ns()
            if self.exists:
                self._high = self._side.ends(self.tap.topic, self.tap.partition)[1]
            else:
                self._side.count(self.tap.topic)
                self.attach()
            self._asked = now
        return self.is_read

    def attach(self) -> None:
        """Begin to read, once the partition exists."""
        topic, partition = self.tap.topic, self.tap.partition
        if not self.exists and partition < self._side.counts.get(topic, 0):
            self._low, self._high = self._side.ends(topic, partition)
            self._begin()
            self._side.reader.incremental_assign([TopicPartition(topic, partition, self.tap.next)])
            self.exists = True

    def detach(self) -> None:
        if self.exists:
            self._side.reader.incremental_unassign([TopicPartition(self.tap.topic, self.tap.partition)])
            self.exists = False

    def add(self, message: Message) -> None:
        """A record, or the client's word that the partition ends here."""
        offset, is_end = message.offset() or 0, message.error() is not None
        self.tap.next = offset if is_end else offset + 1
        if self._window is not None and offset >= self._window.stop:
            self._step_back(self._window.start, 2 * len(self._window))
        elif not is_end:
            self._take(message)

    def _step_back(self, end: int, step: int = _FIRST_STEP) -> None:
        self.queue.clear()
        self.tap.move(start := max(end - step, self._low))
        self._window = range(start, end) if start > self._low else None

    def _note(self, is_early_enough: bool) -> bool:
        """The first item of a window ends the search, or sends it further back. False if the item is to be dropped."""
        if self._window is not None and not is_early_enough:
            self._step_back(self._window.start, 2 * len(self._window))
            return False
        self._window = None
        return True

    def _begin(self) -> None:
        raise NotImplementedError

    def _take(self, message: Message) -> None:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Ruling:
    """A decision, as far as it concerns one reader."""

    batch: str
    start: int
    first: int
    last: int
    skipped: Ranges
    unvalidated: str | None
    seen: int = field(default_factory=time.monotonic_ns)


class Decisions(Trail[Ruling | InputError]):
    """From the one that covers the source offset `origin`. One that cannot be read keeps its place in the queue."""

    def __init__(self, side: Side, tap: Tap, task: str, audit: bool, origin: int) -> None:
        super().__init__(side, tap)
        self._task, self._audit, self._origin = task, audit, origin

    @property
    def has_room(self) -> bool:
        """Half of a full queue is used up first, as each opening of the tap costs a fetch."""
        return len(self.queue) < (_MAX_DECISIONS if self.tap.is_open else _MAX_DECISIONS // 2)

    def head(self, position: int) -> Ruling | None:
        while self.queue:
            if isinstance(first := self.queue[0], InputError):
                # Until then, a later decision may show that it lies before the origin.
                if len(self.queue) > 1 or self.is_read:
                    raise first.with_traceback(None)
                return None
            if first.last >= max(position, self._origin):
                return first
            self.queue.popleft()
        return None

    def _begin(self) -> None:
        self._step_back(self._high)

    def _take(self, message: Message) -> None:
        try:
            decision = self._parsed(message)
        except InputError as error:
            if not self.queue or isinstance(self.queue[-1], Ruling):
                self.queue.append(error)
            return
        if (share := decision.tasks.get(self._task)) is None or not self._note(decision.start < self._origin):
            return
        if decision.start < self._origin:
            self.queue.clear()
        first, last, skipped = decision.first_offset, decision.last_offset, share.withheld
        if self._audit:
            skipped = decision.undecodable if share.audited else ((first, last),)
        self.queue.append(Ruling(decision.batch, decision.start, first, last, skipped, share.unvalidated))

    def _parsed(self, message: Message) -> BatchDecision:
        where = f"offset {message.offset()} in partition {self.tap.partition} of {self.tap.topic}"
        try:
            decision = BatchDecision.model_validate_json(message.value() or b"")
        except ValidationError as error:
            if any(problem["loc"] == ("format",) for problem in error.errors()):
                raise InputError(f"{where} is in a format that this release cannot read: upgrade prismadv") from None
            raise InputError(f"{where} is not a decision: {first_problem(error)}") from None
        if decision.partition != self.tap.partition or not self.tap.topic.endswith(f"decisions.{decision.source}"):
            raise InputError(f"{where} is a decision on another partition, {decision.batch}")
        return decision


@dataclass(frozen=True, slots=True)
class Copy:
    """A whole batch of the gated topic, or one record."""

    batch: str
    messages: list[Message]
    is_released: bool
    # In the source: its partition, and its last record's offset.
    partition: int
    offset: int
    # A reader that has come to `after` in the source has no decision below it left. It then stands at `end`.
    after: int
    end: int
    # In the gated topic, its last record's offset.
    at: int
    seen: int = field(default_factory=time.monotonic_ns)


class Copies(Trail[Copy | InputError]):
    """From the offset `taken`. With `origin`, also the copies below it that have this source offset or a later one.

    One that `resumes` first looks for the last copy below `taken`, to learn how far that is in the source.
    """

    def __init__(
        self, side: Side, tap: Tap, source: str, whole: bool, taken: int, origin: int | None, resumes: bool
    ) -> None:
        super().__init__(side, tap)
        # The offset to commit: everything below it was handed out, or had been by the other route.
        self.taken = taken
        self.is_resuming, self.resumed_at = resumes, 0
        self._weight = 0
        self._source, self._origin, self._first_new = source, origin, taken
        self._assembler = Assembler(self.tap.move, lambda: self._low) if whole else None

    def is_full(self, room: int) -> bool:
        return bool(self.queue) and (self._weight >= room or isinstance(self.queue[-1], InputError))

    def head(self, position: int) -> Copy | None:
        while self.queue:
            if isinstance(first := self.queue[0], InputError):
                raise first.with_traceback(None)
            if first.is_released or first.offset >= position:
                return first
            self.pop()
        if self._window is None and self.tap.next >= self._first_new:
            # The copies that were sought again are through, and the releases among them must not come twice.
            self.taken = max(self.taken, self._first_new)
        return None

    def add(self, message: Message) -> None:
        if self._window is None and (message.offset() or 0) >= self._first_new:
            self.is_resuming = False
        super().add(message)

    def pop(self) -> None:
        if isinstance(copy := self.queue.popleft(), Copy):
            self._weight -= weight(copy.messages)
            self.taken = copy.at + 1

    def _begin(self) -> None:
        if self.taken > self._high:
            self.taken = self._first_new = self._low
        if self._origin is None and not self.is_resuming:
            self.tap.move(max(self.taken, self._low))
        else:
            self._step_back(self.taken)

    def _take(self, message: Message) -> None:
        try:
            copy = self._copy(message)
        except InputError as error:
            self._window, self.is_resuming = None, False
            self.queue.append(error)
            self.tap.move(message.offset() or 0)
            return
        if copy is None or (copy.is_released and copy.at < self._first_new):
            return
        if self.is_resuming:
            self._window, self.resumed_at = None, copy.end
        elif self._note(copy.offset <= (self._origin or 0)):
            self.queue.append(copy)
            self._weight += weight(copy.messages)

    def _copy(self, message: Message) -> Copy | None:
        whole = None
        if self._assembler and not self.is_resuming and (whole := self._assembler.add(message)) is None:
            return None
        if (place := headers.place_of(message)) is None:
            log.warning("skipped offset %s of %s: the gate did not write it", message.offset(), message.topic())
            return None
        if not (named := _BATCH.fullmatch(place.batch)) or named[1] != self._source:
            raise InputError(f"{self.tap.topic} holds the batch {place.batch[:300]}, which is not of {self._source}")
        partition, first, last = map(int, named.groups()[1:])
        is_released = headers.mark(message, headers.RELEASED) is not None
        return Copy(
            place.batch,
            whole[1] if whole else [_as_in_source(message, self._source, partition, place.offset, is_released)],
            is_released,
            partition,
            place.offset,
            after=place.offset + 1 if is_released else first,
            end=(last if place.position == place.size - 1 else place.offset) + 1,
            at=message.offset() or 0,
        )


def _as_in_source(copy: Message, source: str, partition: int, offset: int, is_released: bool) -> Message:
    """Of the gate's headers only `RELEASED` stays, by which a loop can tell why an old offset comes late."""
    own: list[Any] = (headers.read(copy) or [])[: -headers.STAMPED]
    marks = [own.pop()] if is_released or headers.mark(copy, headers.UNVALIDATED) is not None else []
    kind, timestamp = copy.timestamp()
    if timestamp == 1 and own[-1:] == [(headers.TIMESTAMP, b"0")]:
        own, timestamp = own[:-1], 0
    if own[-1:] == [(headers.OWN_END, b"")]:
        own.pop()
    shown = own + marks if is_released else own
    return Message(source, partition, offset, copy.key(), copy.value(), shown or None, timestamp=(kind, timestamp))
