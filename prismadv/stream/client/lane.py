"""One source partition: its records by the decisions, merged in order with what came by copy."""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from confluent_kafka import Message

from prismadv.errors import BrokerError
from prismadv.stream.client.tap import Tap
from prismadv.stream.client.trails import Copies, Copy, Decisions, Ruling, weight

log = logging.getLogger("prismadv.client")

_MAX_COPIES_A_RUN = 500


@dataclass
class Run:
    """Records of one batch that may be handed out. There are none if all were withheld."""

    lane: "Lane"
    batch: str
    messages: list[Message]
    # Either the decision by which they come from the source, or their copies.
    ruling: Ruling | None = None
    copies: Sequence[Copy] = ()
    has_lost_records: bool = False


class Lane:
    def __init__(
        self, source: Tap, decisions: Decisions, copies: Copies, position: int, earliest: int, whole: bool, audit: bool
    ) -> None:
        self.source, self.decisions, self.copies = source, decisions, copies
        self.partition = source.partition
        # The offset to commit: every record below it was handed out, withheld or lost.
        self.position = position
        self._earliest, self._whole, self._audit = earliest, whole, audit
        self._records: list[Message] = []
        self._weight = 0
        self._run: Run | None = None
        # The decision whose records are being read.
        self._reading: Ruling | None = None
        # Reading before the decision comes saves a round trip, unless most records will not be wanted.
        self._reads_ahead = not audit
        source.move(max(position, earliest))

    @property
    def is_busy(self) -> bool:
        """Whether the broker is known to hold more that concerns this lane."""
        return self._reading is not None or not (self.decisions.is_read and self.copies.is_read)

    @property
    def awaits_records(self) -> bool:
        return self._reading is not None

    def add(self, records: list[Message]) -> None:
        if (records[0].offset() or 0) < self.source.next:
            self.source.move(self.source.next)
            raise BrokerError(
                f"partition {self.partition} of {self.source.topic} has gone back to offset {records[0].offset()}: "
                f"if the topic was made anew, delete {self.decisions.tap.topic} too"
            )
        self._records += records
        self._weight += weight(records)
        self.source.next = (records[-1].offset() or 0) + 1

    def regulate(self, room: int, is_paused: bool) -> None:
        """A batch is read whole, whatever its size. Beyond that, each route gets `room` bytes."""
        is_needed = self._reading is not None and not is_paused
        is_wanted = is_needed or (self._reads_ahead and self._weight < room)
        if self.source.next < self.position and (is_needed or not self.source.is_open):
            self._cut(self.source.next)
            self.source.move(self.position)
        self.source.regulate(is_wanted)
        if self.decisions.exists:
            self.decisions.tap.regulate(self.decisions.has_room)
        if self.copies.exists:
            self.copies.tap.regulate(not self.copies.is_full(room))

    def next_run(self, others: Mapping[int, "Lane"], paused: set[int], room: int) -> Run | None:
        """The same records again, until they are handed over."""
        if self._run is not None:
            return self._run
        if self.copies.is_resuming:
            return None
        self.position = max(self.position, self.copies.resumed_at)
        self.copies.resumed_at = 0
        ruling, copy = self.decisions.head(self.position), self.copies.head(self.position)
        if copy is not None:
            # A released record may be of another partition. If that is ours too, its older records go first.
            owner = others.get(copy.partition)
            is_due = owner is None or not (owner.partition in paused or owner._comes_before(copy))
            if is_due or (owner is not self and self.copies.is_full(room)):
                return self._copied(copy)
        elif self.copies.exists and not self.copies.is_read:
            # Or the faster fetch would decide, and a seek to a released record might give a later one first.
            return None
        if ruling is None or (ruling.start > self.position and not self._cross_gap(ruling)):
            return None
        self._run = self._decided(ruling)
        return self._run

    def hand_over(self, run: Run, count: int) -> None:
        """The run's first `count` records have been dealt with."""
        if run.ruling is None:
            for copy in run.copies[:count]:
                self.copies.pop()
                if not copy.is_released:
                    self.position, self._reads_ahead = copy.end, False
            self._cut(self.position)
        elif count < len(run.messages):
            self.position = (run.messages[count - 1].offset() or 0) + 1 if count else self.position
            run.messages = run.messages[count:]
        else:
            self.position, self._run = run.ruling.last + 1, None

    def attach(self) -> None:
        self.decisions.attach()
        self.copies.attach()

    def close(self) -> None:
        self.decisions.detach()
        self.copies.detach()

    def _comes_before(self, copy: Copy) -> bool:
        """Whether a decision below the copy is still to be followed, or may be."""
        if ruling := self.decisions.head(self.position):
            return ruling.start <= copy.offset
        return copy.after > self.position and not self.decisions.has_all_before(copy.seen)

    def _copied(self, first: Copy) -> Run:
        queued = (copy for copy in islice(self.copies.queue, _MAX_COPIES_A_RUN) if isinstance(copy, Copy))
        alike = takewhile(lambda copy: (copy.batch, copy.is_released) == (first.batch, first.is_released), queued)
        copies = [first] if self._whole else list(alike)
        return Run(self, first.batch, [message for copy in copies for message in copy.messages], copies=copies)

    def _cross_gap(self, ruling: Ruling) -> bool:
        """The records in the gap may have gone by copy. If so, they were written before this decision."""
        own = (c for c in self.copies.queue if isinstance(c, Copy) and c.partition == self.partition)
        if (copy := next(own, None)) is None:
            if not self.copies.has_all_before(ruling.seen):
                return False
        elif copy.offset < ruling.start:
            return False
        if (first := max(self.position, self._earliest)) < ruling.start and not self._audit:
            log.warning(
                "passed over offsets %d-%d in partition %d of %s, which no decision covers: the task began after "
                "them, they were withheld while it was copied, or their decisions have expired",
                *(first, ruling.start - 1, self.partition, self.source.topic),
            )
        self.position = ruling.start
        return True

    def _decided(self, ruling: Ruling) -> Run | None:
        if ruling.skipped == ((ruling.first, ruling.last),):
            self._cut(ruling.last + 1)
            return Run(self, ruling.batch, [], ruling)
        if self._whole and self.position > ruling.first:
            self._cut(self.source.next)
            self.position = ruling.start
            self.source.move(ruling.first)
        self._reads_ahead = not self._audit
        if self.source.next <= ruling.last:
            self._reading = ruling
            return None
        self._reading = None
        self._cut(max(self.position, ruling.first))
        records = self._cut(ruling.last + 1)
        ends = (records[0].offset(), records[-1].offset()) if records else None
        if has_lost := self.position <= ruling.first and ends != (ruling.first, ruling.last):
            log.warning("Kafka no longer holds all records of batch %s: it has expired or compacted some", ruling.batch)
        passed, at = list[Message](), 0
        for low, high in ruling.skipped:
            passed += records[at : bisect_left(records, low, at, key=_offset)]
            at = bisect_right(records, high, at, key=_offset)
        return Run(self, ruling.batch, passed + records[at:], ruling, has_lost_records=has_lost)

    def _cut(self, end: int) -> list[Message]:
        """Remove the records below this offset."""
        count = bisect_left(self._records, end, key=_offset)
        records = self._records[:count]
        del self._records[:count]
        self._weight -= weight(records)
        return records


def _offset(message: Message) -> int:
    return message.offset() or 0
