import json

import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from prismadv.stream.events import Outcome
from prismadv.stream.kafka import Cluster
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_topic
from tests.support.events import produce_aborted, verdict
from tests.support.kafka import eventually, produce

pytestmark = pytest.mark.kafka


def outcome(batch, result, **fields):
    return Outcome(batch=batch, outcome=result, **fields).model_dump_json()


def counters(optimizer):
    outcomes = [optimizer.metric("prismadv_outcomes_total", outcome=name) for name in ("succeeded", "failed")]
    return [*outcomes, optimizer.metric("prismadv_misses_total"), optimizer.metric("prismadv_false_alarms_total")]


def test_precision_follows_the_topics_and_outlives_their_retention(broker, topics, tmp_path, monkeypatch):
    (workdir := tmp_path / "workdir").mkdir()
    monkeypatch.chdir(workdir)
    settings = {"broker": broker, "topic_prefix": topics.prefix, "discovery_seconds": 0.2}
    outcomes = topics.outcomes("billing")

    def figures(optimizer):
        return (
            optimizer.metric("prismadv_failure_precision", task="billing", constraint="c-1"),
            optimizer.metric("prismadv_constraint_firings", task="billing", outcome="unknown"),
            sum(optimizer.metric("prismadv_malformed_events_total")),
        )

    with ServiceProcess("optimizer", settings, tmp_path) as optimizer:
        optimizer.wait_until_ready()
        create_topic(Cluster(broker), outcomes)
        malformed = [b"\xff", None, b"[" * 5000, outcome("b1", "failed", task="other")]
        produce(broker, outcomes, [outcome("b1", "succeeded"), *malformed, outcome("b2", "succeeded")])
        eventually(lambda: optimizer.metric("prismadv_unmatched_outcomes", task="billing") == [2])

        produce_aborted(broker, topics.verdicts, verdict("aborted"))
        produce(broker, topics.verdicts, [b"{}", *(verdict(batch).model_dump_json() for batch in ("b1", "b2", "b3"))])
        eventually(lambda: figures(optimizer) == ([0], [1], 5))

        produce(broker, outcomes, [outcome("b2", "failed")] * 2)
        eventually(lambda: figures(optimizer) == ([0.5], [1], 5))
        status, body = optimizer.get("/precision")
        report = json.loads(body)
        (constraint,) = report["tasks"]["billing"]["constraints"]
        assert (status, report["format"], constraint["id"], constraint["failure_precision"]) == (200, 1, "c-1", 0.5)
        assert constraint["fired"] == {"failed": 1, "succeeded": 1, "unknown": 1}
        assert counters(optimizer) == [[2], [1], [0], [2]]
        assert json.loads(optimizer.get("/learning")[1])["calibration"].startswith("off: PRISMADV_STORAGE")
        assert optimizer.metric("prismadv_learning_active") == [0, 0]
        assert optimizer.stop() == 0

    settings["storage"] = str(tmp_path / "storage")
    with ServiceProcess("optimizer", settings, tmp_path) as optimizer:
        optimizer.wait_until_ready()
        assert figures(optimizer) == ([0.5], [1], 5)
        assert counters(optimizer) == [[0]] * 4
        assert optimizer.metric("prismadv_optimizer_runs_total") == [0] * 12
        assert json.loads(optimizer.get("/learning")[1])["sifta"].startswith("idle")
        assert optimizer.metric("prismadv_learning_active") == [1, 0]
        assert "SIFTA is idle" in optimizer.log.read_text()
        (last,) = optimizer.metric("prismadv_last_outcome_timestamp_seconds")
        assert optimizer.stop() == 0

    # As retention would.
    admin = Cluster(broker).admin()
    for deletion in admin.delete_records(
        [TopicPartition(t, 0, OFFSET_END) for t in (topics.verdicts, outcomes)]
    ).values():
        deletion.result()

    with ServiceProcess("optimizer", settings, tmp_path) as optimizer:
        optimizer.wait_until_ready()
        assert figures(optimizer) == ([0.5], [1], 0)
        assert optimizer.metric("prismadv_last_outcome_timestamp_seconds") == [last] != [0]
        produce(broker, outcomes, [outcome("b3", "succeeded")])
        eventually(lambda: counters(optimizer) == [[1], [0], [0], [1]])
    assert not list(workdir.iterdir())
