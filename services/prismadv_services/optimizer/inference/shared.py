"""Which batches lie at which offsets of a source, for a task with shared delivery."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from confluent_kafka import Message

from prismadv.stream.headers import Place
from prismadv_services.kafka.decisions import Cover, Decisions
from prismadv_services.kafka.logs import Bounds, Logs
from prismadv_services.optimizer.inference.gated import UNDECIDED, Content, Delivered, Gated, Whole, content_of

_COVERS_A_READ = 200


class Shared(Gated):
    """The source, as if it held only the records that the task's decisions let through."""

    def __init__(self, logs: Logs, source: str, decisions: Decisions) -> None:
        super().__init__(logs, source)
        self._decisions = decisions
        self.is_diverted = False
        """The consumer has records to read on the gated topic, so a stall may be over one of those."""

    def refresh(self) -> None:
        self._decisions.refresh()

    def due(self, partition: int, bounds: Bounds) -> Bounds:
        reach = 0 if self.is_diverted else self._decisions.reach(partition)
        return bounds._replace(stable=min(bounds.stable, reach))

    def stated(self, letter: Message) -> Place | None:
        """A source's record may have the headers of another gate."""
        place = super().stated(letter)
        return place if place and place.batch.partition(":")[0] == self.topic else None

    def at(self, partition: int, offset: int) -> Place | None:
        if offset >= self._decisions.reach(partition):
            return UNDECIDED
        return next((_place(cover, offset) for cover in self._covers(partition, range(offset, offset + 1))), None)

    def first(self, partition: int, span: range) -> Delivered | None:
        return next(self._firsts(partition, span), None)

    def only_batch(self, partition: int, span: range) -> str | None:
        if span.stop > self._decisions.reach(partition) + 1:
            return None
        firsts = self._firsts(partition, span)
        first = next(firsts, None)
        return first.place.batch if first and next(firsts, None) is None else None

    def batches(self, partition: int, span: range, limit: int) -> tuple[list[Whole], int]:
        """A consumer that is ahead of the gate has its batches found by a later call."""
        covers = self._decisions.since(partition, span.start, limit)
        passed = [cover for cover in covers if cover.last < span.stop]
        # That the consumer got past what was withheld from it says nothing of the batch.
        found = [Whole(c.batch, c.first, c.last) for c in passed if c.first >= span.start and not c.withheld]
        if len(passed) < len(covers):
            return found, max(covers[len(passed)].first, span.start)
        return found, span.stop if len(covers) == limit else covers[-1].last + 1 if covers else span.start

    def find(self, contents: Collection[Content], spans: Mapping[int, range]) -> dict[Content, dict[str, Place]]:
        matches: defaultdict[int, dict[int, Content]] = defaultdict(dict)
        for message in self._logs.read(self.topic, spans):
            if (content := content_of(message)) in contents:
                matches[message.partition() or 0][message.offset() or 0] = content
        found: defaultdict[Content, dict[str, Place]] = defaultdict(dict)
        for partition, alike in matches.items():
            covers = self._covers(partition, range(min(alike), max(alike) + 1))
            cover = next(covers, None)
            for offset, content in alike.items():
                while cover and cover.last < offset:
                    cover = next(covers, None)
                if cover and cover.first <= offset:
                    found[content][cover.batch] = _place(cover, offset)
                elif offset >= self._decisions.reach(partition):
                    found[content][UNDECIDED.batch] = UNDECIDED
        return found

    def _firsts(self, partition: int, span: range) -> Iterator[Delivered]:
        """Of each batch, the first record in the span that the task may read."""
        for cover in self._covers(partition, span):
            for stretch in cover.given(span):
                if (offset := self._logs.first_offset(self.topic, partition, stretch)) is not None:
                    yield Delivered(offset, _place(cover, offset))
                    break

    def _covers(self, partition: int, span: range) -> Iterator[Cover]:
        offset, count = span.start, 1
        while offset < span.stop and (covers := self._decisions.since(partition, offset, count)):
            yield from (cover for cover in covers if cover.first < span.stop)
            offset, count = covers[-1].last + 1, _COVERS_A_READ


def _place(cover: Cover, offset: int) -> Place:
    """It counts offsets, of which some may hold no record."""
    position, size = (sum(map(len, cover.given(range(end)))) for end in (offset, cover.last + 1))
    return Place(cover.batch, offset, position, max(size, position + 1))
