from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import CollectorRegistry

from prismadv.assessment.history import History
from prismadv.stream.events import Outcome, Removal
from prismadv.stream.kafka import Cluster
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_control_topics, create_topic
from prismadv_services.kafka.events import EventParser
from prismadv_services.optimizer.feed import Removals
from prismadv_services.optimizer.outcomes import Position
from prismadv_services.optimizer.store import Store
from prismadv_services.storage.task_files import HistoryFiles
from tests.support.events import verdict
from tests.support.kafka import eventually, produce

pytestmark = pytest.mark.kafka


def remove(broker, topics):
    removal = Removal(task="billing", owner="team", source="rides", number=1, requested=datetime.now(UTC))
    produce(broker, topics.tasks, [{"key": removal.key, "value": removal.model_dump_json()}])
    return removal.time


def test_a_successor_keeps_what_it_learned_and_inherits_nothing(broker, topics):
    create_control_topics(Cluster(broker), topics)

    def started(snapshot):
        store = Store(10, snapshot=snapshot)
        with closing(Removals(Cluster(broker), topics, EventParser(CollectorRegistry()), store)) as removals:
            removals.catch_up()
        return store

    old, store = verdict("old").model_copy(update={"time": datetime.now(UTC)}), Store(10)
    store.add_verdict(old)
    store.advance(topics.outcomes("billing"), 0, 7)
    before, removed = store.snapshot(), remove(broker, topics)
    new = verdict("new").model_copy(update={"time": removed + timedelta(seconds=1)})
    store = started(before)
    store.add_verdict(new)
    store.expect("billing")
    assert (store.summaries(), store.offsets()) == ({}, {})

    produce(broker, topics.tasks, [{"key": "billing", "value": "{}"}])
    store = started(before)
    store.add_verdict(old)
    store.add_outcome("billing", Outcome(batch="old", outcome="failed"), Position(0, 0, 1))
    store.add_verdict(new)
    assert list(started(store.snapshot()).snapshot().tasks["billing"].batches) == ["new"]


def test_a_removed_task_leaves_the_metrics_and_the_storage(broker, topics, tmp_path):
    storage = str(tmp_path / "storage")
    histories = HistoryFiles(storage, topics.prefix)
    histories.save("billing", History())
    create_topic(Cluster(broker), topics.outcomes("billing"))
    settings = {"broker": broker, "topic_prefix": topics.prefix, "storage": storage, "calibrate_seconds": 0.2}
    with ServiceProcess("optimizer", settings, tmp_path) as optimizer:
        optimizer.wait_until_ready()
        produce(broker, topics.verdicts, [verdict("b1").model_dump_json()])
        eventually(lambda: sum(optimizer.metric("prismadv_observed_batches", task="billing")))
        remove(broker, topics)
        eventually(lambda: histories.load("billing") is None)
        assert "billing" not in optimizer.get("/metrics")[1] + optimizer.get("/precision")[1]
