import random
import time
from contextlib import closing

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from prismadv.stream.events import ChangeAnswer
from prismadv.stream.kafka import Cluster
from prismadv.stream.parts import split
from prismadv_services.kafka.admin import create_topic
from prismadv_services.kafka.events import EventWriter
from prismadv_services.kafka.follower import Follower
from prismadv_services.kafka.sweeper import ABANDONED_SECONDS, Sweeper
from prismadv_services.runtime.group import GroupReader
from tests.support.kafka import eventually, produce, read_all

pytestmark = pytest.mark.kafka


def event(seed, size=1_500_000):
    return ChangeAnswer(request="r", status="refused", reason=random.Random(seed).randbytes(size).hex())


def encoded(event):
    return event.model_dump_json().encode()


def raw(cluster, topic):
    messages = []
    with closing(Follower(cluster, topic, messages.append, joined=False)) as follower:
        follower.catch_up()
    return messages


def test_events_survive_compaction_and_leave_no_parts_behind(broker, topics):
    cluster, topic = Cluster(broker), topics.tasks
    eager = {"segment.bytes": "1048576", "min.cleanable.dirty.ratio": "0", "max.message.bytes": "1048576"}
    create_topic(cluster, topic, 3, eager)
    writer, kept = EventWriter(cluster), {"large": event(0), "small": event(1, 10), "untouched": event(2)}
    for key in ("large", "small", "deleted"):
        writer.write(topic, key, event(3))
    for key, value in kept.items():
        writer.write(topic, key, value)
    writer.delete(topic, "deleted")
    # Two writes that never got to their last part: one long ago, and one that may still be going on.
    abandoned, running = (split(b"untouched", encoded(event(4)))[0] for _ in range(2))
    long_ago = int(time.time() - ABANDONED_SECONDS - 1) * 1000
    produce(broker, topic, [{"key": abandoned[0], "value": abandoned[1], "timestamp": long_ago}])
    writer.send(topic, *running, 0)
    with closing(Sweeper(cluster, topic, writer)) as sweeper:
        eventually(sweeper.sweep)
        assert sweeper.sweep() == 0
    # Not before: parts whose event was compacted away unseen would look like a write that is still going on.
    compact = ConfigEntry("cleanup.policy", "compact", incremental_operation=AlterConfigOpType.SET)
    admin, change = cluster.admin(), ConfigResource("topic", topic, incremental_configs=[compact])
    admin.incremental_alter_configs([change])[change].result()
    for partition in (0, 1, 2) * 2:
        writer.send(topic, b"filler", bytes(900_000), partition)

    def parts():
        return [message.key() for message in raw(cluster, topic) if message.key()[:1] == b"~" and message.value()]

    eventually(lambda: len(parts()) == 2 + 2 + 1)
    assert running[0] in parts()
    read = {message.key().decode(): message.value() for message in read_all(broker, topic)}
    assert {key: value for key, value in read.items() if value and key != "filler"} == {
        key: encoded(value) for key, value in kept.items()
    }


def next_event(reader):
    """A message with an empty value is false, so it is wrapped while it is awaited."""
    return eventually(lambda: [message] if (message := reader.read()) is not None else [])[0]


def test_a_successor_finds_the_parts_around_a_committed_event(broker, topics):
    cluster, topic, large = Cluster(broker), topics.candidates, encoded(event(0))
    create_topic(cluster, topic)
    first, *rest = split(b"large", large)
    records = [first, (b"between", b"{}"), *rest, split(b"broken", large)[-1]]
    produce(broker, topic, [{"key": key, "value": value} for key, value in records])
    with closing(GroupReader(cluster, topic, [topic])) as reader:
        reader.commit(next_event(reader))
    with closing(GroupReader(cluster, topic, [topic])) as reader:
        assert [next_event(reader).value() for _ in range(3)] == [b"{}", large, b""]
