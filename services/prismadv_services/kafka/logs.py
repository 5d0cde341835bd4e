"""Looking into topics at many places, with one client that joins no group and commits nothing."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from typing import NamedTuple, TypeVar

from confluent_kafka import KafkaError, KafkaException, Message

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv_services.kafka.offsets import Offsets
from prismadv_services.kafka.scan import open_reader, read_spans
from prismadv_services.settings import ServiceSettings

Found = TypeVar("Found")

# Most reads are short, and what was fetched ahead is thrown away.
_DEFAULTS = {
    "queued.max.messages.kbytes": 4_096,
    "queued.min.messages": 5_000,
    "max.partition.fetch.bytes": 256 * 2**10,
    "fetch.wait.max.ms": 10,
    "fetch.queue.backoff.ms": 5,
}
_FIRST_STEP, _LONGEST_STEP = 16, 2**16


class Bounds(NamedTuple):
    first: int
    # Where a reader of committed records has to stop.
    stable: int
    # Taken before `stable`, so if it is no greater, all that was written by then has been settled.
    end: int

    def span(self, start: int = 0, stop: int | None = None) -> range:
        """What can be read now of these offsets."""
        return range(max(start, self.first), self.stable if stop is None else min(stop, self.stable))


class Logs:
    """Only committed records are read. One reading must be finished or dropped before the next begins."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        """The client needs the name of a `group` that it may describe."""
        cluster.check()
        self._offsets = Offsets(cluster, REQUEST_SECONDS)
        self._consumer = open_reader(cluster, group, _DEFAULTS)

    def partitions(self, topic: str) -> int:
        """0 if there is no such topic."""
        with broker_errors(f"cannot look up {topic}"):
            # A consumer's question creates no topic, and it keeps its own view of the leaders fresh.
            found = self._consumer.list_topics(topic, REQUEST_SECONDS).topics[topic]
            if found.error is not None and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(found.error)
        return len(found.partitions)

    def bounds(self, topic: str) -> dict[int, Bounds]:
        """For each partition."""
        if not (partitions := [(topic, number) for number in range(self.partitions(topic))]):
            raise BrokerError(f"the topic {topic} does not exist")
        ends = self._offsets.ends(partitions)
        stable, first = self._offsets.stable_ends(partitions), self._offsets.starts(partitions)
        return {at[1]: Bounds(first[at], stable[at], ends[at]) for at in partitions}

    def at_time(self, topic: str, partitions: Iterable[int], milliseconds: int) -> dict[int, int]:
        found = self._offsets.at_time([(topic, number) for number in partitions], milliseconds)
        return {number: offset for (_, number), offset in found.items()}

    def read(
        self, topic: str, spans: Mapping[int, range], is_enough: Callable[[Message], bool] = lambda _: False
    ) -> Iterator[Message]:
        """Each partition's records within its span, up to the one that `is_enough`."""
        return read_spans(self._consumer, {(topic, number): span for number, span in spans.items()}, is_enough)

    def first_offset(self, topic: str, partition: int, span: range) -> int | None:
        """The offset of the span's first record. Markers and aborted records take offsets too, so it may have none."""
        found = list(self.read(topic, {partition: span}, lambda _: True))
        return found[0].offset() if found else None

    def last(self, topic: str, partition: int, span: range, take: Callable[[Message], Found | None]) -> Found | None:
        """What `take` makes of the last record that it takes. Markers and aborted records may fill any stretch."""
        end, step = span.stop, _FIRST_STEP
        while end > span.start:
            start, latest = max(end - step, span.start), None
            for message in self.read(topic, {partition: range(start, end)}):
                latest = latest if (found := take(message)) is None else found
            if latest is not None:
                return latest
            end, step = start, min(4 * step, _LONGEST_STEP)
        return None

    def close(self) -> None:
        self._consumer.close()


def open_logs(settings: ServiceSettings, owner: str) -> AbstractContextManager[Logs]:
    """Under the group's name that the owner's commands use already."""
    return closing(Logs(settings.cluster, f"{settings.topics.registrations(owner)}.answers"))
