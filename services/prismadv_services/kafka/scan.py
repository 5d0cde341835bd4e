"""Reading a stretch of some partitions once, in bounded memory and without joining a group."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REQUEST_SECONDS, ClientProperties, Cluster, broker_errors
from prismadv_services.kafka.offsets import Offsets, Partition

# For a reader that starts often, and should hold little.
QUICK = {"queued.max.messages.kbytes": 16_384, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}
# Longer than a dead writer's transaction stays open.
_PATIENCE_SECONDS = 3 * REQUEST_SECONDS


def open_reader(cluster: Cluster, group: str, defaults: ClientProperties = QUICK, *, rewinds: bool = False) -> Consumer:
    """A client that never joins the group, and tells where a partition ends.

    If it `rewinds`, an offset that is gone stands for the earliest, whatever the user's properties say.
    """
    fixed = {"enable.partition.eof": True, "allow.auto.create.topics": False}
    with broker_errors("the Kafka client properties are not valid"):
        config = cluster.consumer_config(group, defaults) | fixed
        return Consumer(config | {"auto.offset.reset": "earliest"} if rewinds else config)


def is_end(message: Message) -> bool:
    """Whether it marks a partition's end, and is no record. Raises if it is an error."""
    if (error := message.error()) is not None and error.code() != KafkaError._PARTITION_EOF:
        raise KafkaException(error)
    return error is not None


def read_spans(
    reader: Consumer,
    spans: Mapping[Partition, range],
    is_enough: Callable[[Message], bool] = lambda _: False,
    patience: float = REQUEST_SECONDS,
    settled: bool = False,
) -> Iterator[Message]:
    """Each partition's committed records within its span, up to the one that `is_enough`.

    An open transaction hides what was committed after it. With `settled`, the reading waits for such transactions.
    """
    if not (ends := {partition: span.stop for partition, span in spans.items() if span}):
        return
    topic = next(iter(ends))[0]
    with broker_errors(f"cannot read {topic}"):
        reader.assign([TopicPartition(*partition, spans[partition].start) for partition in ends])
        deadline = time.monotonic() + patience
        while ends:
            if (message := reader.poll(0.1)) is None:
                if time.monotonic() > deadline:
                    raise BrokerError(f"cannot read {topic}: nothing came for {patience:.0f} s")
                continue
            partition, offset = (message.topic() or topic, message.partition() or 0), message.offset() or 0
            is_record = not is_end(message)
            if partition not in ends:
                continue
            if is_wanted := is_record and offset < ends[partition]:
                yield message
            if (
                (is_wanted and is_enough(message))
                or offset + is_record >= ends[partition]
                or not (is_record or settled)
            ):
                del ends[partition]
                reader.incremental_unassign([TopicPartition(*partition)])
            deadline = time.monotonic() + patience


def partitions_of(cluster: Cluster, topic: str) -> list[Partition]:
    if (count := cluster.partition_counts().get(topic)) is None:
        raise BrokerError(f"the topic {topic} does not exist: create it with `prismadv topics`")
    return [(topic, number) for number in range(count)]


def scan_topic(cluster: Cluster, topic: str, since: float | None = None, settled: bool = False) -> Generator[Message]:
    """All partitions, from their beginning or from `since`, in seconds since 1970."""
    starts = dict.fromkeys(partitions_of(cluster, topic), OFFSET_BEGINNING)
    if since is not None:
        starts = Offsets(cluster, REQUEST_SECONDS).at_time(starts, int(since * 1000))
    return scan(cluster, starts, settled)


def scan(cluster: Cluster, starts: Mapping[Partition, int], settled: bool = False) -> Generator[Message]:
    """The committed records up to the present end."""
    ends = Offsets(cluster).ends(starts)
    if spans := {at: range(start, ends[at]) for at, start in starts.items() if ends[at] > max(start, 0)}:
        with closing(open_reader(cluster, f"{next(iter(spans))[0]}.follower")) as reader:
            yield from read_spans(reader, spans, patience=_PATIENCE_SECONDS, settled=settled)
