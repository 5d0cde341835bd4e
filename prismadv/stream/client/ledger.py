"""What a poll loop's commits mean on both routes.

The loop speaks of source offsets only. A released record has an old one, which must not move the group back, and
every copy also has an offset in the gated topic, which may be committed only once the loop is done with it.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from confluent_kafka import OFFSET_END

from prismadv.stream.client.lane import Lane, Run

# A loop that never commits must not fill the memory.
_MAX_OPEN = 50_000


class _Open(NamedTuple):
    """A copy that was handed out, and is not committed."""

    serial: int
    # Its partition and offset in the gated topic, and then in the source.
    lane: int
    at: int
    partition: int
    offset: int
    is_released: bool
    # The commit that covers what was handed out before it in its partition. None if that is another member's.
    before: int | None


@dataclass
class Claim:
    """By source partition, how far the loop says that it is done: with source offsets, and with copies by serial."""

    offsets: dict[int, int] = field(default_factory=dict)
    serials: dict[int, int] = field(default_factory=dict)

    def covers(self, copy: _Open) -> bool:
        if copy.serial <= self.serials.get(copy.partition, -1):
            return True
        return copy.before is not None and self.offsets.get(copy.partition, -1) > copy.before

    def update(self, other: "Claim") -> None:
        self.offsets |= other.offsets
        self.serials |= other.serials


class Ledger:
    def __init__(self, lanes: Mapping[int, Lane]) -> None:
        self.handed, self.stored, self._committed = Claim(), Claim(), Claim()
        self._lanes = lanes
        self._serials = count()
        # By partition of the gated topic.
        self._open = defaultdict[int, deque[_Open]](deque)
        # The open releases by source partition and offset; and by partition the latest that a commit named, which
        # the loop may name again.
        self._releases: dict[tuple[int, int], _Open] = {}
        self._named: dict[int, _Open] = {}

    def hand_over(self, run: Run, count: int) -> None:
        lane, waiting = run.lane, self._open[run.lane.partition]
        if run.ruling and count:
            self.handed.offsets[lane.partition] = (run.messages[count - 1].offset() or 0) + 1
        for copy in run.copies[:count]:
            before = self._reached(copy.partition) if copy.is_released else copy.offset
            place = lane.partition, copy.at, copy.partition, copy.offset
            handed = _Open(next(self._serials), *place, copy.is_released, before)
            if len(waiting) >= _MAX_OPEN and waiting[0].partition == waiting[1].partition:
                first = waiting.popleft()
                self._releases.pop((first.partition, first.offset), None)
                waiting[0] = waiting[0]._replace(at=first.at)
            waiting.append(handed)
            self.handed.serials[copy.partition] = handed.serial
            if copy.is_released:
                self._releases[copy.partition, copy.offset] = handed
            else:
                self.handed.offsets[copy.partition] = copy.offset + 1
        lane.hand_over(run, count)

    def claim(self, partition: int, offset: int, is_message: bool, may_be_released: bool = True) -> Claim | None:
        """For a commit of this offset. None if it is of no record or partition that this member has."""
        reached = self._reached(partition)
        release = self._releases.get((partition, offset - 1), self._named.get(partition))
        if may_be_released and release and release.offset == offset - 1:
            self._named[partition] = release
            # A bare offset may instead mean that the next record of the source is still being worked on.
            covered = release.before if is_message else reached if reached is not None and offset >= reached else None
            return Claim({} if covered is None else {partition: covered}, {partition: release.serial})
        return None if reached is None else Claim({partition: min(offset, reached)})

    def settle(self, claim: Claim, passive: bool) -> tuple[dict[int, int], dict[int, int]]:
        """The offsets to commit in the source and in the gated topic.

        With `passive`, also for the partitions from which nothing was handed out, as all may have been withheld.
        """
        self._committed.update(claim)
        source, copies = {}, {}
        for number, lane in self._lanes.items():
            offset, handed = claim.offsets.get(number), self.handed.offsets.get(number)
            if offset is not None:
                source[number] = lane.position if handed is not None and offset >= handed else offset
            elif passive and handed is None:
                source[number] = lane.position
            waiting = self._open[number]
            while waiting and self._committed.covers(waiting[0]):
                done = waiting.popleft()
                self._releases.pop((done.partition, done.offset), None)
            copies[number] = waiting[0].at if waiting else lane.copies.taken
        return source, copies

    def rewind(self, partition: int, offset: int) -> tuple[int, int, int | None]:
        """For a seek: the lane to restart, its source offset, and its offset in the gated topic if that goes back."""
        if release := self._releases.get((partition, offset)):
            self._take_back(release.lane, release.serial)
            return release.lane, self._lanes[release.lane].position, release.at
        if offset == OFFSET_END:
            return partition, offset, None
        for claim in (self.handed, self.stored, self._committed):
            if partition in claim.offsets:
                claim.offsets[partition] = min(claim.offsets[partition], max(offset, 0))
        own = (copy for copy in self._open[partition] if copy.partition == partition)
        if first := next((copy for copy in own if (copy.before or 0) >= offset + copy.is_released), None):
            self._take_back(partition, first.serial)
        return partition, offset, first.at if first else None

    def forget(self, partition: int) -> None:
        for claim in (self.handed, self.stored, self._committed):
            claim.offsets.pop(partition, None)
        self._take_back(partition, 0)

    def _take_back(self, lane: int, serial: int) -> None:
        waiting = self._open[lane]
        while waiting and waiting[-1].serial >= serial:
            copy = waiting.pop()
            self._releases.pop((copy.partition, copy.offset), None)

    def _reached(self, partition: int) -> int | None:
        lane = self._lanes.get(partition)
        return None if lane is None else self.handed.offsets.get(partition, lane.position)
