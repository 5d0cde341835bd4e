"""Tasks that begin elsewhere than the gate stands, and sources that gain partitions."""

from pathlib import Path

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from prismadv.errors import BrokerError
from prismadv.stream.events import LiveSuite, Policy, Start, SuiteVersion
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_task_topics, create_topic
from prismadv_services.kafka.cursors import MAX_CURSORS, Cursors
from prismadv_services.validator import gate
from prismadv_services.validator.roster import Roster
from prismadv_services.validator.rulings import GatedTask
from tests.support.gate import rows, suite
from tests.support.kafka import eventually, produce, publish_suite, read_all

FIXTURE = Path(__file__).parents[2] / "fixtures/formats/cursors.1.txt"


def starting(name, serial, offset):
    return GatedTask(name, Policy(), None, start=Start(serial=serial, offsets={0: offset}))


def surveyed(tasks, metadata=None):
    cursors = Cursors()
    cursors.configure({task.name: task.start for task in tasks})
    cursors.survey({0: metadata})
    cursors.take_starts()
    return cursors


def adopt(scene, task, serial, offsets, number=1):
    create_task_topics(scene.cluster, scene.topics, task, scene.source)
    checks, start = suite(task, "n > 0"), Start(serial=serial, offsets=offsets)
    version = checks.version if number else ""
    live = LiveSuite(task=task, owner="team", source=scene.source, version=version, number=number, start=start)
    stored = {"key": f"{task}/{checks.version}", "value": SuiteVersion(suite=checks).model_dump_json()}
    produce(scene.broker, scene.topics.suites, [stored, {"key": task, "value": live.model_dump_json()}])


def delivered(scene, task, count, partition=0):
    def values():
        return [m.value() for m in read_all(scene.broker, scene.topics.gated(task)) if m.partition() == partition]

    eventually(lambda: len(values()) >= count)
    return values()


def grow(scene, partitions):
    admin = scene.cluster.admin()
    admin.create_partitions([NewPartitions(scene.source, partitions)])[scene.source].result()
    eventually(lambda: scene.cluster.partition_counts()[scene.source] == partitions)


def test_the_stored_format_is_read_and_written():
    stored = FIXTURE.read_text().strip()
    cursors = surveyed([starting("early", 5, 0), starting("late", 7, 700)], stored)
    assert cursors.in_step("early", 0) and cursors.due({0: 900}) == [("late", 0, 800)]
    assert cursors.metadata(0) == stored


def test_a_later_format_stops_the_source_and_another_tools_metadata_does_not():
    with pytest.raises(BrokerError, match="upgrade"):
        surveyed([], "prismadv 2 anything")
    assert surveyed([starting("task", 1, 5)], "reset by hand").due({0: 9}) == [("task", 0, 5)]


def test_more_starts_than_the_metadata_holds_take_turns():
    tasks = [starting(f"task{n}", 2**42 + n, 2**62) for n in range(MAX_CURSORS + 1)]
    cursors = surveyed(tasks)
    assert len(cursors.metadata(0)) <= 4096
    assert not cursors.in_step(tasks[-1].name, 0) and len(cursors.due({0: 2**62})) == MAX_CURSORS
    cursors.move(["task0"], 0, None)
    cursors.take_starts()
    assert (tasks[-1].name, 0, 2**62) in cursors.due({0: 2**62})


@pytest.mark.kafka
def test_a_task_begins_at_its_start_behind_or_ahead_of_the_gate_and_only_once(scene):
    scene.register("first", "n > 0")
    scene.send(rows(*range(1, 10)))
    with scene.validator(batch_seconds=0.1):
        delivered(scene, "first", 9)
        adopt(scene, "behind", 1, {0: 4})
        adopt(scene, "ahead", 2, {0: 13})
        assert delivered(scene, "behind", 5) == rows(*range(5, 10))
        scene.send(rows(10, 11, 12))
        delivered(scene, "behind", 8)
    scene.send(rows(13, 14, 15))
    with scene.validator(batch_seconds=0.1):
        assert delivered(scene, "ahead", 2) == rows(14, 15)
        scene.send(rows(16))
        assert delivered(scene, "ahead", 3) == rows(14, 15, 16)
        assert delivered(scene, "behind", 12) == rows(*range(5, 17))
        assert delivered(scene, "first", 16) == rows(*range(1, 17))


@pytest.mark.kafka
def test_a_new_source_is_read_from_its_start_past_aborted_records_once_there_is_a_suite(scene):
    scene.send(rows(1, 2, 3))
    producer = Producer(scene.cluster.producer_config({"transactional.id": scene.source}))
    producer.init_transactions()
    for values, end in ((rows(4), producer.commit_transaction), (rows(5), producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(scene.source, values[0], partition=0)
        producer.flush()
        end()
    scene.send([*rows(6), {"value": rows(7)[0], "partition": 1}])
    adopt(scene, "task", 1, {0: 2}, number=0)
    with scene.validator(batch_seconds=0.1) as runtime:
        eventually(lambda: runtime.registry.get_sample_value("prismadv_held_seconds", {"task": "task"}))
        assert scene.values(scene.topics.pending("task")) == []
        adopt(scene, "task", 1, {0: 2})
        assert delivered(scene, "task", 3) == rows(3, 4, 6)
        assert delivered(scene, "task", 1, partition=1) == rows(7)


@pytest.mark.kafka
def test_added_partitions_are_read_and_a_task_whose_topics_cannot_grow_waits_there_alone(scene, monkeypatch):
    forbidden, grow_topics = {scene.topics.gated("stunted")}, gate.grow_topics

    def grow_if_allowed(cluster, names, partitions):
        if forbidden.intersection(names):
            raise BrokerError("not permitted")
        return grow_topics(cluster, names, partitions)

    monkeypatch.setattr(gate, "grow_topics", grow_if_allowed)
    for task in ("sound", "stunted"):
        scene.register(task, "n > 0")
    scene.send(rows(1))
    with scene.validator(batch_seconds=0.1):
        delivered(scene, "sound", 1)
        grow(scene, 3)
        scene.send([{"value": value, "partition": 2} for value in rows(2, 3, 4, 5)] + rows(6))
        assert delivered(scene, "sound", 4, partition=2) == rows(2, 3, 4, 5)
        assert delivered(scene, "stunted", 2) == rows(1, 6)
    forbidden.clear()
    with scene.validator(batch_seconds=0.1):
        assert delivered(scene, "stunted", 4, partition=2) == rows(2, 3, 4, 5)
    assert delivered(scene, "sound", 4, partition=2) == rows(2, 3, 4, 5)


@pytest.mark.kafka
def test_a_task_that_has_to_wait_without_a_pending_topic_stops_no_other(scene, topics):
    for name in (topics.gated("bare"), topics.quarantine("bare")):
        create_topic(scene.cluster, name, 2)
    live = LiveSuite(task="bare", owner="team", source=scene.source, version="", number=0)
    produce(scene.broker, topics.suites, [{"key": "bare", "value": live.model_dump_json()}])
    scene.register("sound", "n > 0")
    scene.send(rows(1, 2, 3, 4, 5, 6))
    with scene.validator():
        delivered(scene, "sound", 6)
        publish_suite(scene.broker, topics, suite("bare", "n > 0"), scene.source)
        assert delivered(scene, "bare", 6) == rows(1, 2, 3, 4, 5, 6)


@pytest.mark.kafka
def test_records_that_expired_before_a_task_caught_up_are_counted(scene):
    scene.register("first", "n > 0")
    scene.send(rows(1, 2, 3, 4, 5, 6))
    with scene.validator() as runtime:
        delivered(scene, "first", 6)
        admin = scene.cluster.admin()
        for answer in admin.delete_records([TopicPartition(scene.source, 0, 4)]).values():
            answer.result()
        adopt(scene, "late", 1, {0: 2})
        assert delivered(scene, "late", 2) == rows(5, 6)
        assert runtime.registry.get_sample_value("prismadv_check_errors_total", {"task": "late"}) == 1


def test_a_pending_topic_that_refuses_writes_leaves_its_task_to_a_cursor():
    settings = ValidatorSettings()
    roster, topics = Roster("source", settings), settings.topics
    names = ["source", topics.gated("task"), topics.quarantine("task"), topics.pending("task")]
    roster.update([GatedTask("task", Policy(), None)], dict.fromkeys(names, 1))
    assert roster.can_park("task", 0)
    assert roster.refused({topics.pending("task"): "not authorised"}) and not roster.can_park("task", 0)
