"""The whole loop on real Kafka with Spark and Deequ, each service in a process of its own."""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import islice

import pytest

from prismadv import GatedConsumer, load_suite
from prismadv.stream.events import VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv_services.demo.consumers import EXAMPLES, TASKS
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_control_topics, create_topic
from tests.support.kafka import eventually, produce, read_all

pytestmark = [pytest.mark.kafka, pytest.mark.spark]

RIDES = (EXAMPLES / "stream.jsonl").read_bytes().splitlines()
CLEAN, IN_POUNDS, NO_MINUTES = RIDES[:20], RIDES[20:40], RIDES[40:60]
UNDECODABLE = b"\xff not JSON"


def test_two_tasks_get_different_batches_and_their_outcomes_reach_the_optimizer(broker, topics, tmp_path):
    source, sent = f"{topics.prefix}rides", []
    create_topic(Cluster(broker), source, partitions=2)
    create_control_topics(Cluster(broker), topics, ["default"])
    settings = {"broker": broker, "topic_prefix": topics.prefix, "owners": {"default": [source]}}
    settings |= {"engine": "spark", "batch_rows": 20, "batch_seconds": 600, "discovery_seconds": 0.5}

    def register(file):
        command = [sys.executable, "-m", "prismadv", "register", file, "--source", source, "--broker", broker]
        command += ["--sample", EXAMPLES / "sample.jsonl", "-o", tmp_path / "suite.json"]
        subprocess.run(command, env=os.environ | {"PRISMADV_TOPIC_PREFIX": topics.prefix}, check=True)
        version = load_suite(tmp_path / "suite.json").version
        eventually(lambda: version in validator.log.read_text(), 180)
        return version

    def send(partition, values):
        records = [
            {"partition": partition, "key": f"{len(sent)}/{at}".encode(), "value": value}
            for at, value in enumerate(values)
        ]
        produce(broker, source, records)
        sent.append([(record["partition"], record["key"], record["value"]) for record in records])
        eventually(lambda: sum(validator.metric("prismadv_batches_total")) == 2 * len(sent))

    def records_on(topic):
        return sorted((message.partition(), message.key(), message.value()) for message in read_all(broker, topic))

    with ExitStack() as stack:
        generator, validator, optimizer = (
            stack.enter_context(ServiceProcess(name, settings, tmp_path))
            for name in ("generator", "validator", "optimizer")
        )
        first_version = register(EXAMPLES / "billing.py")
        register(EXAMPLES / "speed_watch.py")
        validator.wait_until_ready()
        optimizer.wait_until_ready()
        send(0, CLEAN)
        send(1, IN_POUNDS)
        send(0, NO_MINUTES)
        send(1, [UNDECODABLE, *CLEAN[1:]])

        (changed := tmp_path / "billing.py").write_text(
            (EXAMPLES / "billing.py").read_text().replace('"EUR": 1.0,', '"EUR": 1.0, "GBP": 1.17,')
        )
        second_version = register(changed)
        send(0, IN_POUNDS)

        verdicts = [VerdictEvent.model_validate_json(message.value()) for message in read_all(broker, topics.verdicts)]
        billing, speed_watch = ([v for v in verdicts if v.task == task] for task in ("billing", "speed_watch"))
        assert [verdict.decision for verdict in billing] == ["pass", "reject", "pass", "pass", "pass"]
        assert [verdict.decision for verdict in speed_watch] == ["pass", "pass", "reject", "pass", "pass"]
        assert [verdict.suite_version for verdict in billing] == [first_version] * 4 + [second_version]
        (violation,) = billing[1].results
        assert "EUROS_PER_UNIT[" in violation.lines[0].code

        everything = [record for batch in sent for record in batch]
        for task, rejected in (("billing", sent[1]), ("speed_watch", sent[2])):
            held = [*rejected, sent[3][0]]
            assert records_on(topics.quarantine(task)) == sorted(held)
            assert records_on(topics.gated(task)) == sorted(set(everything) - set(held))

        # The billing consumer still runs the old code, so the batch in pounds that version 2 let through breaks it.
        for task in ("billing", "speed_watch"):
            with GatedConsumer(task, broker, topic_prefix=topics.prefix, idle_timeout=60) as consumer:
                for batch in islice(consumer, 4):
                    with suppress(KeyError), batch:
                        TASKS[task](batch.records)
        # Any client can report, here on the batch that billing never received.
        produce(broker, topics.outcomes("billing"), [f'{{"batch": "{billing[1].batch}", "outcome": "failed"}}'])

        def observed(task, decision, outcome):
            return sum(optimizer.metric("prismadv_observed_batches", task=task, decision=decision, outcome=outcome))

        eventually(lambda: observed("billing", "pass", "succeeded") == 3 and observed("billing", "pass", "failed") == 1)
        eventually(lambda: observed("speed_watch", "pass", "succeeded") == 4)
        eventually(lambda: optimizer.metric("prismadv_failure_precision", constraint=violation.id) == [1])
        assert observed("speed_watch", "reject", "unknown") == 1
        assert optimizer.metric("prismadv_failure_precision", task="speed_watch") == []
        assert [service.stop() for service in (generator, validator, optimizer)] == [0, 0, 0]
