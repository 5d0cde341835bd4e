"""Looking into topics at many places, with one client that joins no group and commits nothing."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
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
_FIXED = {"enable.partition.eof": True, "allow.auto.create.topics": False}
_FIRST_STEP, _LONGEST_STEP = 16, 2**16


class Bounds(NamedTuple):
    first: int
    # Where a reader of committed records has to stop.
    stable: int
    # Taken before `stable`, so if it is no greater, all that was written by then has been settled.
    end: int


class Logs:
    """Only committed records are read. One reading must be finished or dropped before the next begins."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        """The client needs the name of a `group` that it may describe."""
        self._counts = cluster.partition_counts()
        self._admin = cluster.admin()
        with broker_errors("the Kafka client properties are not valid"):
            self._consumer = Consumer(cluster.consumer_config(group, _DEFAULTS) | _FIXED)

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
        self._counts[topic] = self.partitions(topic)
        if not self._counts[topic]:
            raise BrokerError(f"the topic {topic} does not exist")
        spec: Any = OffsetSpec
        ends = self._offsets(topic, spec.latest(), IsolationLevel.READ_UNCOMMITTED)
        stable, first = self._offsets(topic, spec.latest()), self._offsets(topic, spec.earliest())
        return {number: Bounds(first[number], stable[number], ends[number]) for number in sorted(ends)}

    def at_time(self, topic: str, milliseconds: int) -> dict[int, int]:
        """The first offset of that time or later, in the partitions that have one."""
        found = self._offsets(topic, OffsetSpec.for_timestamp(max(milliseconds, 0)))
        return {number: offset for number, offset in found.items() if offset >= 0}

    def read(
        self, topic: str, spans: Mapping[int, range], is_enough: Callable[[Message], bool] = lambda _: False
    ) -> Iterator[Message]:
        """Each partition's records within its span, up to the one that `is_enough`."""
        ends = {number: span.stop for number, span in spans.items() if span}
        if not ends:
            return
        with broker_errors(f"cannot read {topic}"):
            self._consumer.assign([TopicPartition(topic, number, spans[number].start) for number in ends])
            deadline = time.monotonic() + REQUEST_SECONDS
            while ends:
                if (message := self._consumer.poll(0.1)) is None:
                    if time.monotonic() > deadline:
                        raise BrokerError(f"cannot read {topic}: nothing came for {REQUEST_SECONDS:.0f} s")
                    continue
                if (error := message.error()) is not None and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                if (number := message.partition() or 0) not in ends:
                    continue
                offset = message.offset() or 0
                if is_wanted := error is None and offset < ends[number]:
                    yield message
                if not is_wanted or is_enough(message) or offset + 1 == ends[number]:
                    del ends[number]
                    self._consumer.incremental_unassign([TopicPartition(topic, number)])
                deadline = time.monotonic() + REQUEST_SECONDS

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

    def _offsets(
        self, topic: str, which: Any, isolation: IsolationLevel = IsolationLevel.READ_COMMITTED
    ) -> dict[int, int]:
        asked = {TopicPartition(topic, number): which for number in range(self._counts[topic])}
        with broker_errors(f"cannot list the offsets of {topic}"):
            answers = self._admin.list_offsets(asked, isolation_level=isolation, request_timeout=REQUEST_SECONDS)
            return {at.partition: answer.result().offset for at, answer in answers.items()}


def open_logs(settings: ServiceSettings, owner: str) -> Logs:
    """Under the group's name that the owner's commands use already."""
    return Logs(settings.cluster, f"{settings.topics.registrations(owner)}.answers")
