"""Reading a stretch of some partitions once, in bounded memory and without joining a group."""

import time
from collections.abc import Generator, Mapping
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv_services.kafka.offsets import Offsets, Partition

_DEFAULTS = {"queued.max.messages.kbytes": 16_384, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}
# Longer than a dead writer's transaction stays open.
_PATIENCE_SECONDS = 3 * REQUEST_SECONDS


def partitions_of(cluster: Cluster, topic: str) -> list[Partition]:
    if (count := cluster.partition_counts().get(topic)) is None:
        raise BrokerError(f"the topic {topic} does not exist: create it with `prismadv topics`")
    return [(topic, number) for number in range(count)]


def scan_topic(
    cluster: Cluster, topic: str, since: float | None = None, settled: bool = False
) -> Generator[Message, None, None]:
    """All partitions, from their beginning or from `since`, in seconds since 1970."""
    starts = dict.fromkeys(partitions_of(cluster, topic), OFFSET_BEGINNING)
    if since is not None:
        with closing(_consumer(cluster, topic)) as consumer, broker_errors(f"cannot read {topic}"):
            times = [TopicPartition(*partition, max(int(since * 1000), 0)) for partition in starts]
            found = consumer.offsets_for_times(times, REQUEST_SECONDS)
        starts = {(topic, start.partition): start.offset for start in found if start.offset >= 0}
    return scan(cluster, starts, settled)


def scan(cluster: Cluster, starts: Mapping[Partition, int], settled: bool = False) -> Generator[Message, None, None]:
    """The committed records up to the present end.

    An open transaction hides what was committed after it. With `settled`, the scan waits for such transactions.
    """
    ends = {
        partition: end for partition, end in Offsets(cluster).ends(starts).items() if end > max(starts[partition], 0)
    }
    if not ends:
        return
    topic = next(iter(ends))[0]
    with closing(_consumer(cluster, topic)) as consumer:
        consumer.assign([TopicPartition(*partition, starts[partition]) for partition in ends])
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while ends:
            if (message := consumer.poll(0.1)) is None:
                if time.monotonic() > deadline:
                    raise BrokerError(f"cannot read {topic} to its end: nothing came for {_PATIENCE_SECONDS:.0f} s")
                continue
            partition, offset = (message.topic() or topic, message.partition() or 0), message.offset() or 0
            if (error := message.error()) is not None and error.code() != KafkaError._PARTITION_EOF:
                raise BrokerError(f"cannot read {partition[0]}: {error.str()}") from KafkaException(error)
            if partition not in ends:
                continue
            if error is None and offset < ends[partition]:
                yield message
            if offset + (error is None) >= ends[partition] or (error is not None and not settled):
                del ends[partition]
                consumer.pause([TopicPartition(*partition)])
            deadline = time.monotonic() + _PATIENCE_SECONDS


def _consumer(cluster: Cluster, topic: str) -> Consumer:
    return Consumer(cluster.consumer_config(f"{topic}.follower", _DEFAULTS) | {"enable.partition.eof": True})
