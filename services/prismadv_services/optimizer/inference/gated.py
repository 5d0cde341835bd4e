"""Which batches lie at which offsets of a gated topic."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from confluent_kafka import Message

from prismadv.errors import InputError, or_none
from prismadv.stream.headers import Place, place_of
from prismadv_services.kafka.logs import Bounds, Logs

# Up to so many records, reading on is cheaper than a new fetch.
_WORTH_A_SEEK = 500

UNDECIDED = Place("", 0, 0, 0)
"""Of a record that the gate has not reached. In shadow mode a plain consumer of the source may be ahead of it."""

Content = tuple[object, object]
"""A record's key and value."""


class Delivered(NamedTuple):
    offset: int
    place: Place


class Whole(NamedTuple):
    """A batch, and the offsets of its first and last record."""

    batch: str
    first: int
    last: int


def content_of(message: Message) -> Content:
    return message.key(), message.value()


class Gated:
    def __init__(self, logs: Logs, topic: str) -> None:
        self.topic = topic
        self._logs = logs

    def refresh(self) -> None:
        """Before each look."""

    def due(self, partition: int, bounds: Bounds) -> Bounds:
        """The bounds of what the consumer should have read, unless it is stalled."""
        return bounds

    def stated(self, letter: Message) -> Place | None:
        """By the gate's headers, if a dead letter has kept them."""
        return or_none(InputError, place_of, letter)

    def at(self, partition: int, offset: int) -> Place | None:
        found = self.first(partition, range(offset, offset + 1))
        return found.place if found else None

    def first(self, partition: int, span: range) -> Delivered | None:
        """Markers and aborted records take offsets too, so a span may hold no record."""
        found = list(self._logs.read(self.topic, {partition: span}, lambda message: place_of(message) is not None))
        return _delivered(found[-1]) if found else None

    def only_batch(self, partition: int, span: range) -> str | None:
        """The batch that all the span's records belong to."""
        if (first := self.first(partition, span)) is None:
            return None
        last = self._logs.last(self.topic, partition, span, place_of)
        return last.batch if last and last.batch == first.place.batch else None

    def batches(self, partition: int, span: range, limit: int) -> tuple[list[Whole], int]:
        """Up to `limit` batches that lie wholly in the span, and where the next call should begin.

        The middle of a large batch is not read. A release may interleave with the gate, and then a batch is missed.
        """
        found: list[Whole] = []
        opened: Delivered | None = None
        start = span.start
        while start < span.stop and len(found) < limit:
            stretch, start = range(start, span.stop), span.stop
            for offset, place in filter(None, map(_delivered, self._logs.read(self.topic, {partition: stretch}))):
                if place.position == 0:
                    opened = Delivered(offset, place)
                if not (ahead := place.size - 1 - place.position):
                    if opened and opened.place.batch == place.batch:
                        found.append(Whole(place.batch, opened.offset, offset))
                    opened = None
                if ahead > _WORTH_A_SEEK or len(found) == limit:
                    start = offset + ahead
                    break
        return found, opened.offset if opened else span.stop

    def find(self, contents: Collection[Content], spans: Mapping[int, range]) -> dict[Content, dict[str, Place]]:
        """For each content, a record that has it in each batch."""
        found: defaultdict[Content, dict[str, Place]] = defaultdict(dict)
        for message in self._logs.read(self.topic, spans):
            if (content := content_of(message)) in contents and (place := place_of(message)):
                found[content][place.batch] = place
        return found


def _delivered(message: Message) -> Delivered | None:
    place = place_of(message)
    return Delivered(message.offset() or 0, place) if place else None
