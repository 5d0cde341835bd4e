import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from threading import Event
from urllib.request import urlopen

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer

from prismadv.stream import headers
from prismadv.stream.client import GatedConsumer
from prismadv_services.kafka.admin import create_topic
from prismadv_services.storage.kept_batches import load_batch
from prismadv_services.validator import sending
from prismadv_services.validator.panel import Panel
from tests.support.gate import Scene, rows
from tests.support.kafka import eventually, produce, read_all

pytestmark = pytest.mark.kafka

HEADERS = Path(__file__).parents[2] / "fixtures/formats/headers.1.json"


def test_each_task_gets_its_own_decision_and_records_stay_unchanged(scene, topics):
    scene.register("strict", "n > 0")
    scene.register("lenient", "n > -10")
    values = rows(1, 2, 3, 4, -5, 6)
    own = [("trace", b"\xff"), ("trace", None)]
    # Kafka deletes records by their own timestamps, so a fixed date would expire in mid-test.
    minute_ago = int(time.time() - 60) * 1000
    scene.send(
        {"value": value, "key": b"k%d" % at, "partition": 1, "timestamp": minute_ago + at, "headers": own}
        for at, value in enumerate(values)
    )
    with scene.validator():
        verdicts = scene.verdicts(4)

    assert [(verdict.task, verdict.first_offset, verdict.decision) for verdict in verdicts] == [
        ("lenient", 0, "pass"),
        ("strict", 0, "pass"),
        ("lenient", 3, "pass"),
        ("strict", 3, "reject"),
    ]
    assert [result.label for result in verdicts[-1].results] == ["n > 0"]
    assert scene.values(topics.gated("strict")) == values[:3]
    assert scene.values(topics.quarantine("strict")) == values[3:]
    assert scene.values(topics.quarantine("lenient")) == []
    delivered = read_all(scene.broker, topics.gated("lenient"))
    assert [(m.key(), m.value(), m.partition(), m.timestamp()[1], m.headers()[:2]) for m in delivered] == [
        (b"k%d" % at, value, 1, minute_ago + at, own) for at, value in enumerate(values)
    ]
    stored = HEADERS.read_text().replace("orders", scene.source).replace("3f9c1a07be42", verdicts[-1].suite_version)
    stored = stored.replace("c-5be1d0a47c92", verdicts[-1].results[0].id)
    written = {"gated": delivered[4], "quarantine": read_all(scene.broker, topics.quarantine("strict"))[1]}
    for topic, expected in json.loads(stored).items():
        assert [(name, value.decode()) for name, value in written[topic].headers()[2:]] == list(expected.items())


def test_undecodable_records_are_quarantined_and_tombstones_pass(scene, topics):
    scene.register("task", "n > 0")
    tombstone = {"key": b"gone", "value": None}
    scene.send([tombstone, b"\xff{", *rows(1), *rows(-1), tombstone, b"[]", tombstone, tombstone, tombstone])
    with scene.validator():
        verdicts = scene.verdicts(3)

    assert [(v.decision, v.rows, v.undecodable) for v in verdicts] == [("pass", 1, 1), ("reject", 1, 1), ("pass", 0, 0)]
    assert scene.values(topics.gated("task")) == [None, *rows(1), None, None, None, None]
    held = read_all(scene.broker, topics.quarantine("task"))
    assert [(m.value(), dict(m.headers())[headers.REASON].split(b":")[0]) for m in held] == [
        (b"\xff{", b"undecodable"),
        (*rows(-1), b"rejected"),
        (b"[]", b"undecodable"),
    ]


def test_new_versions_tasks_and_sources_are_taken_up_while_running(scene, topics):
    scene.register("task", "n > 0")
    with scene.validator(batch_rows=100, batch_seconds=0.05) as runtime:
        scene.send(rows(-1))
        scene.verdicts(1)
        produce(scene.broker, topics.suites, [{"key": "task", "value": "{"}])
        scene.register("task", "n < 0")
        scene.register("second", "n > 0")
        other = f"{topics.prefix}other"
        create_topic(scene.cluster, other)
        scene.register("third", "n > 0", other)
        produce(scene.broker, other, rows(7))
        scene.verdicts(2)
        scene.send(rows(-2))
        verdicts = scene.verdicts(4)

    assert [(verdict.task, verdict.decision) for verdict in verdicts] == [
        ("task", "reject"),
        ("third", "pass"),
        ("second", "reject"),
        ("task", "pass"),
    ]
    assert runtime.registry.get_sample_value("prismadv_malformed_events_total", {"topic": topics.suites}) == 1


def test_breaking_each_step_of_the_commit_loses_and_doubles_nothing(scene, topics, monkeypatch):
    steps = ["begin", topics.gated("task"), topics.quarantine("task"), topics.verdicts, "offsets", "commit"]
    faults = [(step, when) for step in steps for when in ("before", "after")]
    fault_count = len(faults)

    class Faulty(Producer):
        def attempt(self, step, action, *arguments, **options):
            self.strike(step, "before")
            action(*arguments, **options)
            self.strike(step, "after")

        def strike(self, *moment):
            if faults and faults[0] == moment:
                faults.pop(0)
                self.flush(10)  # What was written so far reaches the log.
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

        def begin_transaction(self):
            self.attempt("begin", super().begin_transaction)

        def produce(self, topic, *arguments, **options):
            self.attempt(topic, super().produce, topic, *arguments, **options)

        def send_offsets_to_transaction(self, *arguments):
            self.attempt("offsets", super().send_offsets_to_transaction, *arguments)

        def commit_transaction(self, *arguments):
            self.attempt("commit", super().commit_transaction, *arguments)

    monkeypatch.setattr(sending, "Producer", Faulty)
    scene.register("task", "n > 0")
    scene.send([*rows(1, 2), b"broken"])
    with scene.validator(retry_seconds=0.01) as runtime:
        eventually(lambda: not faults)
        scene.send(rows(4, -5, 6))
        scene.verdicts(2)
    scene.send(rows(7, 8, 9))
    with scene.validator():
        verdicts = scene.verdicts(3)

    assert runtime.registry.get_sample_value("prismadv_failed_commits_total", {"source": scene.source}) == fault_count
    assert [verdict.first_offset for verdict in verdicts] == [0, 3, 6]
    assert scene.values(topics.gated("task")) == rows(1, 2, 7, 8, 9)
    assert scene.values(topics.quarantine("task")) == [b"broken", *rows(4, -5, 6)]


def test_a_client_that_never_returns_from_adding_offsets_is_replaced(scene, topics, monkeypatch):
    ended, calls = Event(), []

    class Hanging(Producer):
        def send_offsets_to_transaction(self, *arguments):
            calls.append(self)
            if len(calls) == 1:
                ended.wait()
            else:
                super().send_offsets_to_transaction(*arguments)

    monkeypatch.setattr(sending, "Producer", Hanging)
    monkeypatch.setattr(sending, "_OFFSETS_SECONDS", 2)
    scene.register("task", "n > 0")
    scene.send(rows(1, 2, 3))
    with scene.validator():
        scene.verdicts(1)
    ended.set()
    assert calls[0] is not calls[-1] and scene.values(topics.gated("task")) == rows(1, 2, 3)


def test_a_validator_that_was_evicted_while_evaluating_cannot_commit(scene, topics, monkeypatch):
    scene.register("task", "n > 0")
    scene.send(rows(1, 2, 3))
    result, stalled = Panel.result, []

    def stall_once(self, judging):
        # Stalls after the evaluation's last poll, so that only the broker can tell of the eviction.
        judgements = result(self, judging)
        if not stalled:
            stalled.append(judging)
            scene.verdicts(1)
        return judgements

    monkeypatch.setattr(Panel, "result", stall_once)
    impatient = {"max.poll.interval.ms": 2000, "session.timeout.ms": 2000, "heartbeat.interval.ms": 200}
    with scene.validator(kafka=impatient) as slow:
        eventually(lambda: stalled)
        with scene.validator(kafka=impatient):
            failed = ("prismadv_failed_commits_total", {"source": scene.source})
            eventually(lambda: slow.registry.get_sample_value(*failed))
            scene.send(rows(4, 5, 6))
            scene.verdicts(2)
    assert scene.values(topics.gated("task")) == rows(1, 2, 3, 4, 5, 6)


def test_the_gate_and_the_client_run_on_the_in_process_cluster(topics):
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (node,) = host.list_topics(timeout=10).brokers.values()
    scene = Scene(f"{node.host}:{node.port}", topics)
    scene.register("task", "n > 0")
    scene.send(rows(-1, 2, 3, 4, 5, 6))
    with (
        scene.validator(),
        GatedConsumer("task", scene.broker, topic_prefix=topics.prefix, idle_timeout=60) as consumer,
    ):
        with next(consumer) as batch:
            assert batch.records == [{"n": 4}, {"n": 5}, {"n": 6}]
        assert [verdict.decision for verdict in scene.verdicts(2)] == ["reject", "pass"]


def test_the_command_serves_metrics_and_health_and_stops_on_sigterm(scene, topics, tmp_path):
    scene.register("task", "n > 0")
    scene.send(rows(-1))
    config = tmp_path / "validator.yaml"
    settings = {"broker": scene.broker, "topic_prefix": topics.prefix, "http_port": 0, "engine": "embedded"}
    config.write_text(json.dumps(settings | {"batch_rows": 1}))
    command = [sys.executable, "-m", "prismadv", "serve", "validator", "--config", config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = f"http://127.0.0.1:{json.loads(process.stderr.readline())['http_port']}"
            rejected = b'prismadv_batches_total{decision="reject",task="task"} 1.0'
            eventually(lambda: rejected in urlopen(f"{address}/metrics").read())
            assert urlopen(f"{address}/healthz").status == urlopen(f"{address}/readyz").status == 200
            process.send_signal(signal.SIGTERM)
            events = [json.loads(line)["event"] for line in process.stderr]
            assert process.wait() == 0
        finally:
            process.kill()
    assert events[-2:] == ["batch rejected", "stopped"]


def test_modes_decide_what_is_delivered_audited_and_kept(scene, topics, tmp_path):
    scene.register("off", "n > 0", mode="off")
    scene.register("shadow", "n > 0", mode="shadow", audit_share=1)
    scene.register("enforce", "n > 0", audit_share=1)
    values = rows(1, 2, 3, 4, -5, 6)
    scene.send(values)
    with scene.validator(storage=str(tmp_path), keep_share=0):
        verdicts = scene.verdicts(6)
    assert [(v.task, v.mode, v.decision, v.checks, v.audited) for v in verdicts[3:]] == [
        ("enforce", "enforce", "reject", 1, True),
        ("off", "off", "pass", 0, False),
        ("shadow", "shadow", "reject", 1, False),
    ]
    assert scene.values(topics.gated("off")) == scene.values(topics.gated("shadow")) == values
    assert scene.values(topics.audit("enforce")) == scene.values(topics.quarantine("enforce")) == values[3:]
    assert scene.values(topics.audit("shadow")) == scene.values(topics.quarantine("shadow")) == []
    assert verdicts[0].kept is None
    assert load_batch(str(tmp_path), verdicts[3].kept).frame["n"].to_list() == [4, -5, 6]
