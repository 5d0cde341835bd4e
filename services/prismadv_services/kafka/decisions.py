"""Finding one task's decisions among those of its source."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from confluent_kafka import Message

from prismadv.errors import validation_errors
from prismadv.stream.decisions import BatchDecision, Ranges
from prismadv_services.kafka.logs import Bounds, Logs

# A task that none of so many recent offsets names is taken to have no decision.
_LOOK_BACK = 50_000
_FIRST_STEP = 64


class Cover(NamedTuple):
    """What a decision says to the task."""

    # The decision's own offset.
    at: int
    batch: str
    start: int
    first: int
    last: int
    withheld: Ranges

    def given(self, span: range) -> Iterator[range]:
        """The stretches of the span that the task may read of this batch."""
        low = self.first
        for first, last in (*self.withheld, (self.last + 1, self.last)):
            if stretch := range(max(low, span.start), min(first, span.stop)):
                yield stretch
            low = last + 1


class Decisions:
    """As the topic was at the last `refresh`."""

    def __init__(self, logs: Logs, topic: str, task: str) -> None:
        self._logs = logs
        self._topic = topic
        self._task = task
        self._bounds: dict[int, Bounds] = {}
        self._latest: dict[int, Cover] = {}
        # Where the last search ended, near which the next one will.
        self._found: dict[int, Cover] = {}

    def refresh(self) -> None:
        before = self._bounds
        self._bounds = self._logs.bounds(self._topic) if self._logs.partitions(self._topic) else {}
        for number, held in self._bounds.items():
            start = max(held.first, held.stable - _LOOK_BACK, before[number].stable if number in before else 0)
            if latest := self._logs.last(self._topic, number, range(start, held.stable), self._cover):
                self._latest[number] = latest

    @property
    def names_the_task(self) -> bool:
        return bool(self._latest)

    def reach(self, partition: int) -> int:
        """The source offset after the task's last decision."""
        return self._latest[partition].last + 1 if partition in self._latest else 0

    def since(self, partition: int, offset: int, count: int) -> list[Cover]:
        """Up to `count`, from the first that does not end before this source offset."""
        if offset >= self.reach(partition) or count < 1:
            return []
        found = self._read(partition, self._before(partition, offset), self._latest[partition].at + 1)
        if covers := list(islice((cover for cover in found if cover.last >= offset), count)):
            self._found[partition] = covers[0]
        return covers

    def _before(self, partition: int, offset: int) -> int:
        """A place in the topic before which no decision reaches the offset."""
        first, latest = self._bounds[partition].first, self._latest[partition]
        near = latest if latest.start <= offset else self._found.get(partition, latest)
        at, start, step = near.at, near.start, _FIRST_STEP
        while start > offset and at > first:
            at, end, step = max(at - step, first), at, 2 * step
            start = next((cover.start for cover in self._read(partition, at, end)), start)
        return max(at, first)

    def _read(self, partition: int, start: int, end: int) -> Iterator[Cover]:
        return filter(None, map(self._cover, self._logs.read(self._topic, {partition: range(start, end)})))

    def _cover(self, message: Message) -> Cover | None:
        if f'"{self._task}"'.encode() not in (value := message.value() or b""):
            return None
        at = message.offset() or 0
        with validation_errors(f"offset {at} of {self._topic} is not a decision that this release can read"):
            found = BatchDecision.model_validate_json(value)
        if (share := found.tasks.get(self._task)) is None:
            return None
        return Cover(at, found.batch, found.start, found.first_offset, found.last_offset, share.withheld)
