import json

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from prismadv.errors import BrokerError
from prismadv.stream.client import GatedConsumer
from prismadv.stream.kafka import Cluster
from prismadv_services.kafka.admin import create_topic
from tests.support.kafka import produce, read_all

pytestmark = pytest.mark.kafka


def records(name, *numbers, partition=0):
    """A batch with the headers spelled out, as a released gate wrote them; None is a tombstone."""
    return [
        {
            "value": None if number is None else json.dumps({"n": number}),
            "partition": partition,
            "headers": {"prismadv.batch": name, "prismadv.place": f"1 0 {at} {len(numbers)}"},
        }
        for at, number in enumerate(numbers)
    ]


class Scene:
    def __init__(self, broker, topics):
        self.broker, self.topics, self.cluster, self.gated = broker, topics, Cluster(broker), topics.gated("task")
        create_topic(self.cluster, self.gated, 2)
        create_topic(self.cluster, topics.outcomes("task"))

    def send(self, records):
        produce(self.broker, self.gated, records)

    def consumer(self, idle_timeout=60, **options):
        return GatedConsumer("task", self.broker, topic_prefix=self.topics.prefix, idle_timeout=idle_timeout, **options)

    def outcomes(self, *fields):
        events = [json.loads(message.value()) for message in read_all(self.broker, self.topics.outcomes("task"))]
        return [tuple(event.get(field) for field in ("batch", "outcome", *fields)) for event in events]

    def start_at(self, offset):
        consumer = Consumer(self.cluster.consumer_config(self.gated))
        consumer.commit(offsets=[TopicPartition(self.gated, 0, offset)], asynchronous=False)
        consumer.close()


@pytest.fixture
def scene(broker, topics):
    return Scene(broker, topics)


def numbers(batch):
    return [record["n"] for record in batch.records]


def test_leaving_the_block_reports_and_commits(scene):
    scene.send(records("a", 1, 2) + records("b", 0) + records("c", 3))
    with scene.consumer(code_version="v1") as consumer:
        with next(consumer) as batch:
            assert batch.to_pandas()["n"].tolist() == batch.to_polars()["n"].to_list() == [1, 2]
        with pytest.raises(ZeroDivisionError), next(consumer) as batch:
            1 / batch.records[0]["n"]
    assert scene.outcomes("code_version", "detail") == [
        ("a", "succeeded", "v1", None),
        ("b", "failed", "v1", "ZeroDivisionError: division by zero"),
    ]
    with scene.consumer() as consumer:
        assert next(consumer).id == "c"


def test_a_batch_comes_again_after_an_infrastructure_failure_or_an_interrupt(scene):
    scene.send(records("a", 1, 2) + records("b", 3) + records("c", 4))
    with scene.consumer() as consumer:
        for error in (ConnectionError, KeyboardInterrupt):
            with pytest.raises(error), next(consumer) as batch:
                raise error
        with next(consumer) as batch:
            assert numbers(batch) == [1, 2]
            batch.failed("wrong totals")
        assert [next(consumer).id, next(consumer).id] == ["b", "c"]
    assert scene.outcomes() == [("a", "infrastructure_failure"), ("a", "failed")]
    with scene.consumer() as consumer:
        assert next(consumer).id == "c"


def test_a_restart_in_mid_batch_yields_the_whole_batch(scene):
    cut = records("cut", 1, 2, 3)
    scene.send(cut[:2] + records("other", 9, partition=1))
    with scene.consumer() as consumer, next(consumer) as batch:
        assert batch.id == "other"
    with scene.consumer(idle_timeout=0.5) as consumer:
        assert list(consumer) == []
    scene.send(cut[2:])
    with scene.consumer() as consumer:
        assert numbers(next(consumer)) == [1, 2, 3]


def test_a_rebalance_in_mid_batch_yields_the_whole_batch_once(scene):
    cut = records("cut", 1, 2, 3)
    scene.send(cut[:2])
    quick = {"idle_timeout": 0.5, "kafka": {"heartbeat.interval.ms": 100}}
    with scene.consumer(**quick) as first:
        assert list(first) == []
        with scene.consumer(**quick):
            assert list(first) == []
        scene.send(cut[2:] + records("next", 4))
        seen = []
        while len(seen) < 2:
            seen += [numbers(batch) for batch in first]
    assert seen == [[1, 2, 3], [4]]


def test_a_start_in_mid_batch_goes_back_across_aborted_records(scene):
    cut = records("cut", 1, 2, 3, 4)
    scene.send(records("done", 7, 8) + cut[:1])
    zombie = Producer(scene.cluster.producer_config() | {"transactional.id": scene.gated})
    zombie.init_transactions(60)
    zombie.begin_transaction()
    for record in records("aborted", 5, 5):
        zombie.produce(scene.gated, **record)
    zombie.flush(30)
    zombie.abort_transaction(30)
    scene.send(cut[1:])
    scene.start_at(read_all(scene.broker, scene.gated)[-1].offset())
    with scene.consumer() as consumer:
        assert numbers(next(consumer)) == [1, 2, 3, 4]


def test_the_rest_of_an_expired_batch_and_foreign_records_are_skipped_with_a_warning(scene, caplog):
    scene.send([*records("expired", 1, 2, 3)[1:], "foreign", *records("whole", 4)])
    with scene.consumer() as consumer:
        assert next(consumer).id == "whole"
    assert "what is left of batch expired" in caplog.text
    assert "the gate did not write it" in caplog.text


def test_tombstones_come_on_request_and_earn_no_outcome(scene):
    scene.send(records("deletes", None) + records("mixed", None, 1))
    with scene.consumer() as consumer:
        batch = next(consumer)
        assert (batch.id, len(batch)) == ("mixed", 1)
    with scene.consumer(group="other", tombstones=True) as consumer:
        for size in (1, 2):
            with next(consumer) as batch:
                assert len(batch.messages) == size
    assert scene.outcomes() == [("mixed", "succeeded")]


def test_an_unknown_task_is_refused(broker):
    with pytest.raises(BrokerError, match=r"gated\.absent does not exist"):
        GatedConsumer("absent", broker)
