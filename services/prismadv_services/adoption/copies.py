"""Finding a source's records in a partition that the gate wrote."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

from confluent_kafka import Message

from prismadv.stream import headers
from prismadv_services.kafka.logs import Bounds, Logs

_WINDOW = 200


class Copy(NamedTuple):
    offset: int
    # Its offset in the source. A record from a source that the task had earlier has -1, and so comes before all.
    origin: int
    place: headers.Place
    is_released: bool


@dataclass(frozen=True)
class Copies:
    """As the partition was when `bounds` were taken. But for released records, it is in the source's order."""

    logs: Logs
    topic: str
    partition: int
    bounds: Bounds
    source: str

    def read(self, start: int = 0, end: int | None = None) -> Iterator[Copy]:
        messages = self.logs.read(self.topic, {self.partition: self.bounds.span(start, end)})
        return filter(None, map(self._copy, messages))

    def in_order(self, start: int = 0, end: int | None = None) -> Iterator[Copy]:
        return (copy for copy in self.read(start, end) if not copy.is_released)

    def last(self, end: int | None = None) -> Copy | None:
        """The last before `end` that was not released."""

        def unreleased(message: Message) -> Copy | None:
            return copy if (copy := self._copy(message)) and not copy.is_released else None

        return self.logs.last(self.topic, self.partition, self.bounds.span(0, end), unreleased)

    def around(self, origin: int) -> tuple[Copy | None, Copy | None]:
        """Of the unreleased records, the last from below this source offset, and the first from there on."""
        before = after = None
        low, high = self.bounds.first, self.bounds.stable
        guess = high - _WINDOW
        for turn in count(1):
            if low >= high:
                break
            # Offsets advance at nearly the source's pace. Where they do not, halving bounds the search.
            start = (low + high) // 2 if turn % 3 == 0 else min(max(guess, low), high - 1)
            window = list(islice(self.in_order(start, high), _WINDOW))
            below = [copy for copy in window if copy.origin < origin]
            if below:
                before, low = below[-1], below[-1].offset + 1
            if len(below) < len(window):
                after = window[len(below)]
            if not below:
                high = start
            elif len(below) < _WINDOW:
                break
            guess = (window[0].offset + origin - window[0].origin if window else start) - _WINDOW // 2
        return before, after

    def since(self, origin: int) -> Iterator[Copy]:
        """From this source offset on."""
        after = self.around(origin)[1]
        return self.read(after.offset) if after else iter(())

    def _copy(self, message: Message) -> Copy | None:
        if (place := headers.place_of(message)) is None:
            return None
        own = (headers.read(message) or [])[: -headers.STAMPED]
        source, _, rest = place.batch.partition(":")
        if source == self.source and rest.partition(":")[0] != str(self.partition):
            # Under shared delivery, one partition took the records of all.
            return None
        origin = place.offset if source == self.source else -1
        return Copy(message.offset() or 0, origin, place, bool(own) and own[-1][0] == headers.RELEASED)
