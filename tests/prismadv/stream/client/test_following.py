"""Shared delivery's consumers on Kafka, with decisions that the test writes: each case is then exactly as stated."""

import json

import pytest
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Producer, TopicPartition

import prismadv
from prismadv.errors import BrokerError, InputError, PrismaDVError
from prismadv.stream.client import follower
from prismadv.stream.decisions import BatchDecision
from prismadv_services.kafka.admin import grow_topics
from tests.support.gate import rows
from tests.support.kafka import eventually, produce
from tests.support.shared import Shared, offsets, take

pytestmark = pytest.mark.kafka


class ByHand(Shared):
    def decide(self, first, last, partition=0, start=None, task="task", undecodable=(), **share):
        start = first if start is None else start
        covered = {"start": start, "first_offset": first, "last_offset": last, "undecodable": undecodable}
        decision = BatchDecision(source=self.source, partition=partition, tasks={task: share}, **covered)
        return {"value": decision.model_dump_json(), "partition": partition}

    def publish(self, *decisions):
        produce(self.broker, self.decisions, decisions)

    def fill(self, count, partition=0):
        self.send([{"value": value, "partition": partition} for value in rows(*range(count))])

    def copy(self, first, last, *kept, partition=0, released=False):
        marks = [("own", b"x")] + [("prismadv.released", b"now")] * released
        marks.append(("prismadv.batch", f"{self.source}:{partition}:{first}-{last}"))
        places = [("prismadv.place", f"1 {offset} {at} {len(kept)}") for at, offset in enumerate(kept)]
        return [{"value": value, "headers": [*marks, place]} for value, place in zip(rows(*kept), places, strict=True)]

    def deliver(self, records):
        produce(self.broker, self.topics.gated("task"), records)


@pytest.fixture
def shared(broker, topics):
    scene = ByHand(broker, topics)
    scene.register("task", "n >= 0", delivery="shared")
    return scene


def numbers(batch):
    return [record["n"] for record in batch.records]


def test_batches_keep_their_meaning(shared, caplog):
    forged = [("prismadv.released", b"x"), ("a", b""), ("b", b"")]
    shared.send([*rows(0, 1), {"value": rows(2)[0], "headers": forged}, *rows(3), None, *rows(5, 6, 7), None, *rows(9)])
    shared.publish(
        shared.decide(2, 5, withheld=[(3, 3)]),
        *[shared.decide(0, 1, task="other")] * 200,
        shared.decide(6, 8, withheld=[(6, 7)], audited=True, undecodable=[(6, 6)]),
    )
    with shared.batches() as consumer:
        with pytest.raises(ConnectionError), next(consumer):
            raise ConnectionError
        with next(consumer) as batch:
            assert (batch.id, numbers(batch)) == (f"{shared.source}:0:2-5", [2, 5])
            assert (batch.released, batch.unvalidated) == (False, None)
        assert "passed over offsets 0-1" in caplog.text
    with shared.batches(idle_timeout=0.3, tombstones=True) as consumer:
        assert [offsets(batch.messages) for batch in consumer] == [[8]]
    assert shared.outcomes() == [("0:2-5", "infrastructure_failure"), ("0:2-5", "succeeded")]
    with shared.batches(idle_timeout=0.3, audit=True) as consumer:
        assert [numbers(batch) for batch in consumer] == [[7]]

    # From the middle of a batch that lies far back; two releases interleave, and one is of another partition.
    shared.publish(shared.decide(9, 9, unvalidated="no suite"))
    first, second = shared.copy(6, 8, 6, 7, released=True), shared.copy(0, 1, 0, 1, partition=1, released=True)
    shared.deliver([first[0], second[0], first[1], second[1]])
    shared.set_offset("gated", 4)
    with shared.batches(idle_timeout=0.3) as consumer:
        seen = [(numbers(batch), batch.released, batch.unvalidated) for batch in consumer]
    assert seen[:2] == [([2, 5], False, None), ([6, 7], True, None)]
    assert sorted(seen[2:]) == [([0, 1], True, None), ([9], False, "no suite")]


def test_markers_expiry_and_a_header_name_that_is_not_text(shared, caplog):
    writer = Producer(shared.cluster.producer_config() | {"transactional.id": shared.source})
    writer.init_transactions(60)
    for values, end in [((0, 1, 2), writer.commit_transaction), ((4,), writer.abort_transaction)]:
        writer.begin_transaction()
        for value in rows(*values):
            writer.produce(shared.source, value, partition=0)
        writer.flush(30)
        end(30)
    eventually(lambda: shared.end(shared.source) == 6)
    shared.send([{"value": rows(6)[0], "headers": [(b"\xff", b"")]}])
    writer.begin_transaction()
    writer.produce(shared.source, rows(7)[0], partition=0)
    writer.commit_transaction(30)
    admin = shared.cluster.admin()
    for answer in admin.delete_records([TopicPartition(shared.source, 0, 1)]).values():
        answer.result()
    # The last names an offset that holds no record, as after compaction.
    shared.publish(shared.decide(0, 2), shared.decide(6, 6, start=3), shared.decide(7, 8))
    seen = []
    with shared.batches(idle_timeout=0.3) as consumer:
        for batch in consumer:
            with batch:
                seen.append(numbers(batch))
    assert seen == [[1, 2], [6], [7]]
    assert shared.outcomes() == [("0:6-6", "succeeded")]
    assert caplog.text.count("no longer holds") == 2 and "passed over" not in caplog.text


@pytest.mark.parametrize(("text", "problem"), [('{"format": 2}', "upgrade prismadv"), ("{", "is not a decision")])
def test_an_unreadable_decision_stops_the_reader_where_it_stands(shared, text, problem):
    shared.fill(4)
    shared.publish(shared.decide(0, 1), text, shared.decide(2, 3))
    for expected in ([0, 1], []):
        with shared.loop() as consumer:
            assert offsets(take(consumer, len(expected))) == expected
            for _ in range(2):
                with pytest.raises(InputError, match=problem):
                    consumer.poll(60)
        assert shared.committed() == 2


def test_a_waiting_partition_is_bounded_and_delays_no_other(shared, monkeypatch):
    monkeypatch.setattr(follower, "_ROOM_BYTES", 20_000)
    monkeypatch.setattr(follower, "_CHUNK", 50)
    monkeypatch.setattr(follower, "_LOOK_SECONDS", 0.2)
    shared.fill(3000)
    shared.fill(2, partition=1)
    shared.publish(shared.decide(0, 1, partition=1))
    with shared.loop({"topic.metadata.refresh.interval.ms": 200}) as consumer:
        assert [message.partition() for message in take(consumer, 2)] == [1, 1]
        assert consumer.poll(0.5) is None
        assert 0 < len(consumer._follower.lanes[0]._records) < 100
        shared.publish(*(shared.decide(at, at + 1, withheld=[(at, at)]) for at in range(0, 3000, 2)))
        assert offsets(take(consumer, 1500)) == list(range(1, 3000, 2))
        grow_topics(shared.cluster, [shared.source], 3)
        shared.fill(1, partition=2)
        eventually(lambda: consumer.poll(0.05) or len(consumer.assignment()) == 3)
        assert consumer.poll(0.3) is None
        grow_topics(shared.cluster, [shared.decisions], 3)
        shared.publish(shared.decide(0, 0, partition=2))
        assert [message.partition() for message in take(consumer, 1)] == [2]


def test_commits_stop_at_what_was_handed_out(shared):
    shared.fill(10)
    shared.publish(shared.decide(0, 5, withheld=[(2, 2), (4, 5)]), shared.decide(6, 7, withheld=[(6, 7)]))
    here, answers = TopicPartition(shared.source, 0), []
    manual = {"enable.auto.commit": False, "on_commit": lambda error, done: answers.append((error, done))}
    with shared.loop(manual) as consumer:
        first, _ = take(consumer, 2)
        assert consumer.position([here])[0].offset == 2
        assert [at.offset for at in consumer.commit(first, asynchronous=False) if at.partition == 0] == [1]
        consumer.commit(offsets=[TopicPartition(shared.source, 0, 10, "mine")], asynchronous=False)
        assert [(at.offset, at.metadata) for at in consumer.committed([here])] == [(2, "mine")]
        consumer.pause([here])
        assert consumer.poll(0.2) is None
        consumer.resume([here])
        (last,) = take(consumer, 1)
        assert (last.offset(), consumer.poll(0.2)) == (3, None)
        consumer.commit(last)
        eventually(lambda: consumer.poll(0) or shared.committed() == 8)
        consumer.seek(TopicPartition(shared.source, 0, 1))
        assert offsets(take(consumer, 2)) == [1, 3]
        assert answers and all(not error and {at.topic for at in done} == {shared.source} for error, done in answers)
    assert shared.committed() == 8

    def from_the_beginning(consumer, partitions):
        consumer.assign([TopicPartition(at.topic, at.partition, OFFSET_BEGINNING) for at in partitions])

    with shared.loop({"enable.auto.offset.store": "false", "group.id": "other"}, from_the_beginning) as consumer:
        consumer.store_offsets(take(consumer, 3)[0])
    assert shared.committed("other") == 1
    with shared.loop({"auto.offset.reset": "latest", "group.id": "late"}) as consumer:
        eventually(lambda: consumer.poll(0.05) or consumer.position([here])[0].offset == 10)
        shared.fill(1)
        shared.publish(shared.decide(8, 10))
        assert offsets(take(consumer, 1)) == [10]


def test_offsets_given_in_on_assign_need_no_answer_from_the_broker(shared, monkeypatch):
    shared.fill(4)
    shared.publish(shared.decide(0, 3))

    def unreachable(*_):
        raise KafkaException(KafkaError(KafkaError._TRANSPORT))

    def from_its_own_store(consumer, partitions):
        with monkeypatch.context() as outage:
            outage.setattr(follower.Side, "count", unreachable)
            consumer.assign([TopicPartition(at.topic, at.partition, 0 if at.partition else 2) for at in partitions])

    # The group has no offsets, which is no error when the loop brings its own.
    with shared.loop({"auto.offset.reset": "error"}, from_its_own_store) as consumer:
        assert offsets(take(consumer, 2)) == [2, 3]


def test_copies_and_releases_look_like_the_source_and_commit_rightly(shared):
    shared.fill(10)
    shared.publish(shared.decide(0, 2, withheld=[(0, 1)]), shared.decide(7, 9))
    shared.deliver(shared.copy(3, 6, 3, 5) + shared.copy(0, 2, 0, 1, released=True))
    manual = {"enable.auto.commit": False}
    with shared.loop(manual) as consumer:
        messages = take(consumer, 8)
        assert offsets(messages) == [json.loads(m.value())["n"] for m in messages] == [2, 3, 5, 0, 1, 7, 8, 9]
        assert {(message.topic(), message.partition()) for message in messages} == {(shared.source, 0)}
        assert [messages[1].headers(), messages[3].headers()[1]] == [[("own", b"x")], ("prismadv.released", b"now")]
        consumer.commit(messages[1], asynchronous=False)
    with shared.loop(manual) as consumer:
        messages = take(consumer, 3)
        assert offsets(messages) == [5, 0, 1]
        consumer.commit(messages[1], asynchronous=False)
        consumer.commit(offsets=[TopicPartition(shared.source, 0, 1)], asynchronous=False)
        assert shared.committed() == 7
        consumer.seek(TopicPartition(shared.source, 0, 1))
        assert offsets(take(consumer, 2)) == [1, 7]
    with shared.loop(manual) as consumer:
        assert offsets(take(consumer, 4)) == [1, 7, 8, 9]
        consumer.commit(asynchronous=False)
        consumer.seek(TopicPartition(shared.source, 0, 2))
        assert offsets(take(consumer, 6)) == [2, 3, 5, 7, 8, 9]


def test_a_group_that_comes_from_the_gated_topic_goes_on_from_there(shared, caplog):
    shared.fill(206)
    shared.publish(shared.decide(0, 1), shared.decide(204, 205))
    shared.deliver(shared.copy(2, 201, *range(2, 202)) + shared.copy(202, 203, 202, 203))
    for group, taken in [("loop", 200), ("gated", 202)]:
        shared.set_offset(group, taken, shared.topics.gated("task"))
    with shared.loop({"auto.offset.reset": "latest"}) as consumer:
        assert offsets(take(consumer, 4)) == [202, 203, 204, 205]
    with shared.batches() as consumer:
        assert numbers(next(consumer)) == [204, 205]
    assert "passed over" not in caplog.text


def test_a_task_that_has_left_is_still_followed_and_a_copied_one_is_not(shared, caplog):
    shared.fill(4)
    shared.publish(shared.decide(0, 1), shared.decide(2, 3))
    with shared.batches() as consumer, next(consumer):
        pass
    # As compaction would, the tombstone hides that the task was shared.
    produce(shared.broker, shared.topics.suites, [{"key": "task"}])
    shared.register("task", "n >= 0")
    with shared.batches() as consumer:
        assert numbers(next(consumer)) == [2, 3]
    shared.deliver(shared.copy(4, 4, 4))
    with shared.batches(group=shared.group("new")) as consumer:
        assert next(consumer).messages[0].topic() == shared.topics.gated("task")
    admin = shared.cluster.admin()
    admin.delete_topics([shared.topics.suites])[shared.topics.suites].result()
    eventually(lambda: shared.topics.suites not in shared.cluster.partition_counts())
    with shared.batches() as consumer:
        assert numbers(next(consumer)) == [4]
    assert caplog.text.count("if it is shared, pass `source`") == 1


def test_what_would_bypass_the_gate_is_refused(shared):
    with pytest.raises(PrismaDVError, match=r"enable\.partition\.eof"):
        shared.loop({"enable.partition.eof": True})
    with shared.loop() as consumer:
        here = TopicPartition(shared.source, 0, 0)
        for attempt in (
            lambda: consumer.assign([here]),
            lambda: consumer.subscribe([shared.source, "other"]),
            lambda: consumer.subscribe(["^.*"]),
            consumer.consumer_group_metadata,
        ):
            with pytest.raises(PrismaDVError, match="does not support"):
                attempt()
        with pytest.raises(KafkaException, match="not assigned"):
            consumer.commit(offsets=[TopicPartition("other", 0, 1)])
    with prismadv.Consumer({"bootstrap.servers": shared.broker, "group.id": shared.source}, task="nobody") as consumer:
        consumer.subscribe([shared.source])
        with pytest.raises(BrokerError, match="is the task nobody registered"):
            consumer.poll(60)
