"""A real broker for the whole test run, and helpers that talk to it."""

import time
import uuid

import pytest
from confluent_kafka import Producer

from prismadv.stream.events import LiveSuite, SuiteVersion
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv_services.kafka.follower import Follower


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The bootstrap address of a one-node Apache Kafka that creates no topic by itself."""
    from prismadv_services.local_broker import LocalBroker

    local = LocalBroker(tmp_path_factory.mktemp("kafka"))
    local.start()
    yield local.address
    local.stop(kill=True)


@pytest.fixture
def topics():
    return Topics(f"t{uuid.uuid4().hex[:8]}.")


def produce(broker, topic, records):
    """Each record is a value, or a dict of `Producer.produce`'s arguments; the partition defaults to 0."""
    failures = []
    producer = Producer(Cluster(broker).config({"max.in.flight": 1}))  # Idempotence takes half a second to start.
    for record in records:
        arguments = record if isinstance(record, dict) else {"value": record}
        producer.produce(topic, **{"partition": 0, **arguments}, on_delivery=lambda error, _: failures.append(error))
    assert producer.flush(30) == 0
    assert not any(failures)


def read_all(broker, topic):
    """Every committed message, in order within each partition."""
    messages = []
    follower = Follower(Cluster(broker), topic, messages.append)
    try:
        follower.catch_up()
    finally:
        follower.close()
    return messages


def publish_suite(broker, topics, suite, source, number=1, **policy):
    live = LiveSuite(task=suite.task, owner="team", source=source, version=suite.version, number=number, policy=policy)
    version = {"key": f"{suite.task}/{suite.version}", "value": SuiteVersion(suite=suite).model_dump_json()}
    produce(broker, topics.suites, [version, {"key": suite.task, "value": live.model_dump_json()}])


def eventually(condition, seconds=90):
    """The condition's first true value. The limit only ends a test that would otherwise hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value
