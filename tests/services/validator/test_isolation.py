"""One task's or one source's trouble stays its own."""

from functools import partial
from threading import Event
from unittest.mock import patch

import pytest
from confluent_kafka import Producer

from prismadv.stream.events import Policy
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_topic
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.validator import service
from prismadv_services.validator.gate import Gate
from prismadv_services.validator.reader import SourceReader
from prismadv_services.validator.roster import Roster
from prismadv_services.validator.rulings import GatedTask
from prismadv_services.validator.writer import Writer
from tests.support.gate import rows, suite
from tests.support.kafka import eventually, produce, publish_suite
from tests.support.trouble import hard_rows, slow_suite


def roster(task, **counts):
    settings = ValidatorSettings()
    topics, tasks = settings.topics, Roster("source", settings)
    names = ["source", topics.gated("task"), topics.quarantine("task"), topics.audit("task")]
    tasks.update([task], dict.fromkeys(names, 2) | {topics.pending("task"): counts.get("pending", 2)})
    return tasks, topics


def test_a_refusal_holds_a_task_that_is_already_delivered_unvalidated():
    tasks, topics = roster(GatedTask("task", Policy(on_failure="deliver"), suite("task", "n > 0")))
    tasks.failed("task", "out of order")
    assert tasks.servable("task").trouble == "out of order"
    tasks.refused({topics.gated("task"): "too large"})
    assert tasks.servable("task") is None


def test_a_pending_topic_that_its_source_outgrew_is_still_drained():
    tasks, topics = roster(GatedTask("task", Policy(), suite("task", "n > 0")), pending=1)
    assert (tasks.parking, tasks.room) == ({topics.pending("task"): "task"}, {topics.pending("task"): 1})


@pytest.mark.kafka
def test_staying_in_the_group_keeps_an_unfinished_batch(scene, topics):
    scene.send(rows(1, 2))
    settings = ValidatorSettings(broker=scene.broker, topic_prefix=topics.prefix, batch_rows=3, batch_seconds=600)
    reader = SourceReader(scene.source, settings)
    try:
        eventually(lambda: reader.read() or reader.batcher.unfinished(0))
        scene.send(rows(3))
        eventually(lambda: reader.keep_alive() or not reader.batcher.unfinished(0))
        assert reader.progress()[0] == 0
        assert [batch.id for batch in reader.read()] == [f"{scene.source}:0:0-2"]
    finally:
        reader.close()


def other_source(scene):
    create_topic(scene.cluster, other := f"{scene.topics.prefix}other")
    scene.register("neighbour", "n > 0", other)
    return other


@pytest.mark.kafka
def test_a_stalled_commit_leaves_other_sources_flowing_and_shows_in_the_health(scene, topics, monkeypatch):
    stalled, freed, commit = Event(), Event(), Writer.commit

    def stall(self, source, *arguments, **options):
        if source == scene.source:
            stalled.set()
            freed.wait()
        return commit(self, source, *arguments, **options)

    monkeypatch.setattr(Writer, "commit", stall)
    scene.register("task", "n > 0")
    other = other_source(scene)
    scene.send(rows(1, 2, 3))
    with scene.validator() as runtime:
        try:
            eventually(stalled.is_set)
            produce(scene.broker, other, rows(4, 5, 6))
            assert [verdict.task for verdict in scene.verdicts(1)] == ["neighbour"]
            monkeypatch.setattr(service, "_STUCK_SECONDS", 1)
            eventually(lambda: not runtime.is_healthy())
        finally:
            freed.set()
        scene.verdicts(2)
        eventually(runtime.is_healthy)


@pytest.mark.kafka
def test_a_slow_evaluation_delays_neither_other_sources_nor_the_stop(scene, topics):
    scene.register("task", "n > 0")
    publish_suite(scene.broker, topics, slow_suite("task"), scene.source)
    other = other_source(scene)
    scene.send(hard_rows(3))
    with scene.validator(evaluation_seconds=3600, kafka={"max.poll.interval.ms": 6000, "session.timeout.ms": 6000}):
        for count in (1, 2):
            produce(scene.broker, other, rows(4, 5, 6))
            scene.verdicts(count)
    assert [verdict.task for verdict in scene.verdicts(2)] == ["neighbour"] * 2


@pytest.mark.kafka
def test_the_catalogue_is_read_again_after_an_assignment(scene, topics, monkeypatch):
    """A task is published just after the first reading, and nothing but another reading tells of it."""
    catch_up, poll, readings = Catalogue.catch_up, Catalogue.poll, []

    def read(self):
        with patch.object(self, "poll", partial(poll, self)):
            catch_up(self)
        if not readings:
            scene.register("newer", "n > 0")
        readings.append(self)

    monkeypatch.setattr(Catalogue, "catch_up", read)
    monkeypatch.setattr(Catalogue, "poll", lambda _, seconds: Event().wait(seconds))
    scene.register("task", "n > 0")
    scene.send(rows(1, 2, 3))
    with scene.validator():
        scene.verdicts(2)
    assert scene.values(topics.gated("newer")) == rows(1, 2, 3)


@pytest.mark.kafka
def test_a_fatal_error_in_one_gate_ends_the_validator(scene, monkeypatch):
    monkeypatch.setattr(Gate, "step", lambda _: 1 / 0)
    scene.register("task", "n > 0")
    settings = ValidatorSettings(broker=scene.broker, topic_prefix=scene.topics.prefix, engine="embedded")
    with pytest.raises(ZeroDivisionError):
        service.run(settings, service.Runtime())


@pytest.mark.kafka
def test_a_stable_instance_ends_what_its_predecessors_left_open(scene, topics):
    scene.register("task", "n > 0")
    # The first is the id of the release that had one for all sources. Neither would time out during this test.
    names = [f"{topics.prefix}validator.pod", f"{topics.prefix}validator.pod.{scene.source}"]
    crashed = [
        Producer(scene.cluster.config({"transactional.id": n, "transaction.timeout.ms": 600_000})) for n in names
    ]
    for producer in crashed:
        producer.init_transactions(30)
        producer.begin_transaction()
        producer.produce(topics.verdicts, b"never committed")
        producer.flush(30)
    scene.send(rows(1, 2, 3))
    with scene.validator(instance="pod"):
        assert [verdict.task for verdict in scene.verdicts(1)] == ["task"]
