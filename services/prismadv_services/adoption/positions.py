"""Where a reader of a task's source stands in its gated topic, and the other way round."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from prismadv.stream.events import LiveSuite
from prismadv.stream.topics import Topics
from prismadv_services.adoption.copies import Copies, Copy
from prismadv_services.adoption.groups import NotYet
from prismadv_services.kafka.logs import Bounds, Logs

_CHUNK = 10_000


@dataclass
class Position:
    offset: int
    # What a move to there would lose or repeat, and how to avoid that.
    harms: list[str] = field(default_factory=list)
    # How many records of its batch lie before it.
    into_batch: int = 0


class Survey:
    """A task's topics at one moment."""

    def __init__(self, logs: Logs, topics: Topics, task: str, source: str) -> None:
        self.source, self.gated = source, topics.gated(task)
        self.quarantine, self.pending = topics.quarantine(task), topics.pending(task)
        self._logs, self._topics, self._task = logs, topics, task
        # In the order in which records travel, so that none is missed on its way.
        self.bounds = {topic: logs.bounds(topic) for topic in (source, self.pending, self.quarantine, self.gated)}

    def copies(self, topic: str, partition: int) -> Copies:
        bounds = self.bounds[topic].get(partition, Bounds(0, 0, 0))
        return Copies(self._logs, topic, partition, bounds, self.source)

    def taken(self, partition: int, parked: bool = True) -> int:
        """The source offset after the last record that the task's topics hold."""
        topics = [self.gated, self.quarantine, *[self.pending] * parked]
        lasts = (self.copies(topic, partition).last() for topic in topics)
        return max((last.origin + 1 for last in lasts if last), default=0)

    def in_gated(self, live: LiveSuite, partition: int, offset: int, gate: Mapping[int, int]) -> Position:
        """For a group that has read the source up to `offset`. `gate` is where the validator stood before now."""
        source, gated = self.bounds[self.source][partition], self.copies(self.gated, partition)
        where = f"partition {partition} of {self.source}"
        if partition not in self.bounds[self.gated]:
            raise NotYet(f"{self.gated} has no partition {partition}")
        if offset > source.stable:
            cause = "its end" if offset > source.end else "a transaction that is still open"
            raise NotYet(f"the group's offset {offset} in {where} lies beyond {cause}")
        before, after = gated.around(offset)
        start = live.start.offsets.get(partition, 0) if live.start else 0
        held = None if after else self.copies(self.quarantine, partition).last()
        if after is None and gated.bounds.stable < gated.bounds.end:
            raise NotYet(f"a transaction is open in partition {partition} of {self.gated}")
        gaps = [range(offset, after.origin if after else max(start, held.origin if held else 0))]
        if start > offset and after and after.origin < start:
            # The topic has records from before the task was removed and registered again.
            earlier, later = gated.around(start)
            gaps.append(range(earlier.origin + 1 if earlier else offset, later.origin if later else start))
        harms = [
            f"{self.gated} lacks records that the group has not read: in {where}, "
            f"from offset {missing} to {gap.stop - 1}. The task began after them, or they have expired. "
            "Let the consumer read the source past them, or adopt it under a new --name"
            for gap in gaps
            if (missing := self._first_missing(partition, gap)) is not None
        ]
        if after is None and not harms:
            # With no start, the task has had all that it will ever get from below the validator's own offset.
            self._await_gate(partition, offset, start if live.start else gate.get(partition, 0), [before, held])
        # Only released records lie between the two.
        between = gated.read(before.offset + 1 if before else 0, after.offset if after else None)
        first = next((copy for copy in between if copy.origin >= offset), after)
        if first is None:
            return Position(gated.bounds.stable, harms)
        if repeated := self._released(partition, first.offset, offset):
            harms.append(
                f"{repeated:,} released records lie ahead in partition {partition} of {self.gated}, and the group "
                "has read them from the source. Let the consumer read on in the source, and try again"
            )
        return Position(first.offset, harms, first.place.position)

    def in_source(self, live: LiveSuite, partition: int, offset: int, left_at: int | None) -> Position:
        """For a group that has read the gated topic up to `offset`, and before that the source up to `left_at`."""
        source, gated = self.bounds[self.source][partition], self.copies(self.gated, partition)
        before, after = gated.last(offset), next(gated.in_order(offset), None)
        # A released record that it has read may come from beyond the last unreleased one.
        read = max((copy.origin + 1 for copy in gated.read(before.offset if before else 0, offset)), default=0)
        position = max(read, left_at or 0)
        if before is None and after and (left_at is None or 0 < gated.bounds.first <= offset):
            position = max(position, after.origin)
        elif before is None and left_at is None and live.start:
            position = max(position, live.start.offsets.get(partition, 0))
        harms = []
        if after and position <= after.origin < source.first:
            harms.append(
                f"partition {partition} of {self.source} no longer holds offset {after.origin}, which the group "
                f"has not read. Let the consumer read {self.gated} to its end"
            )
        if unread := self._released(partition, offset, max(position, source.first)):
            harms.append(
                f"the group has not read {unread:,} released records in partition {partition} of {self.gated}, "
                f"and would not get them from the source. Let the consumer read {self.gated} to its end"
            )
        return Position(max(position, source.first), harms)

    def _await_gate(self, partition: int, offset: int, passed: int, lasts: list[Copy | None]) -> None:
        """With nothing from `offset` on in the gated topic, its end will do only if nothing earlier can come."""
        settled = max((last.origin + 1 for last in lasts if last), default=0)
        if (parked := self.copies(self.pending, partition).last()) and parked.origin >= settled:
            raise NotYet(f"records of partition {partition} are parked in {self.pending}: `prismadv status` has more")
        # An unread record has to arrive too, since nothing else shows that the task did not begin after it.
        due = range(max(settled, min(passed, offset)), self.bounds[self.source][partition].stable)
        if (missing := next(self._offsets(partition, due), None)) is not None:
            advice = (
                "the task began after it, so let the consumer read on, or adopt it under a new --name"
                if missing < passed
                else "is a validator running?"
            )
            raise NotYet(f"offset {missing} in partition {partition} of {self.source} is not in {self.gated}: {advice}")

    def _first_missing(self, partition: int, gap: range) -> int | None:
        """The first record of the source in this stretch that is not in quarantine."""
        while gap and (offsets := list(islice(self._later._offsets(partition, gap), _CHUNK))):
            quarantine, missing = self._later.copies(self.quarantine, partition), set(offsets)
            for copy in quarantine.since(offsets[0]):
                missing.discard(copy.origin)
                if copy.origin >= offsets[-1]:
                    break
            if missing and quarantine.bounds.stable < quarantine.bounds.end:
                raise NotYet(f"a transaction is open in partition {partition} of {self.quarantine}")
            if missing:
                return min(missing)
            gap = range(offsets[-1] + 1, gap.stop)
        return None

    @cached_property
    def _later(self) -> "Survey":
        """It has all that the source and the quarantine held by the time that this one saw the gated topic."""
        return Survey(self._logs, self._topics, self._task, self.source)

    def _offsets(self, partition: int, span: range) -> Iterator[int]:
        there = self.bounds[self.source][partition].span(span.start, span.stop)
        return (message.offset() or 0 for message in self._logs.read(self.source, {partition: there}))

    def _released(self, partition: int, start: int, below: int) -> int:
        """How many released records from below this source offset lie in the gated topic from `start` on."""
        if not self.copies(self.quarantine, partition).bounds.end:
            return 0
        ahead = self.copies(self.gated, partition).read(start)
        return sum(copy.is_released and copy.origin < below for copy in ahead)
