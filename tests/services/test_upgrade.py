"""The first release's own code writes a cluster, and today's services take it over while records flow."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from unittest.mock import patch

import pytest
from click.testing import CliRunner
from confluent_kafka import Producer

from prismadv.cli.main import cli
from prismadv.stream import headers
from prismadv.stream.kafka import Cluster
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_topic
from tests.support.first_release import exported
from tests.support.generator import CODE
from tests.support.kafka import eventually, produce, read_all

# Six services start, which takes minutes on a busy machine.
pytestmark = [pytest.mark.kafka, pytest.mark.timeout(900)]


def record(number):
    """One in 499 makes the task divide by zero."""
    return {"n": 0 if number % 499 == 50 else 1 + number % 7}


@contextmanager
def flowing(broker, source):
    stopping = threading.Event()

    def send():
        producer = Producer(Cluster(broker).producer_config())
        for number in count():
            if stopping.wait(0.04):
                break
            producer.produce(source, json.dumps(record(number)), str(number), partition=number % 2)
        assert producer.flush(30) == 0

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            yield
        finally:
            stopping.set()
            sending.result()


class Installation:
    def __init__(self, broker, topics, folder, stack):
        self.broker, self.topics, self.source = broker, topics, f"{topics.prefix}source"
        self.storage = folder / "storage"
        self._folder, self._stack, self._serials = folder, stack, count()
        self._first = exported(folder / "first")
        self._settings = {
            "broker": broker,
            "topic_prefix": topics.prefix,
            "owners": {"team": [self.source]},
            "storage": str(self.storage),
        }
        self._variables = {
            f"PRISMADV_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
            for name, value in self._settings.items()
        }

    def start(self, name, old=False, **settings):
        if name == "validator":
            quick = {"engine": "embedded", "batch_rows": 100, "batch_seconds": 0.5, "retry_seconds": 0.5}
            settings |= quick | {"kafka": {"session.timeout.ms": 6000, "heartbeat.interval.ms": 500}}
        elif name == "optimizer":
            settings |= {"discovery_seconds": 0.5, "calibrate_seconds": 0.5}
        (logs := self._folder / f"logs-{next(self._serials)}").mkdir()
        with patch.dict(os.environ, self._first if old else {}):
            return self._stack.enter_context(ServiceProcess(name, self._settings | settings, logs))

    def run_old(self, *arguments):
        command = [sys.executable, "-P", "-m", "prismadv", *map(str, arguments)]
        environment = os.environ | self._first | self._variables
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def run(self, *arguments, status=0):
        result = CliRunner().invoke(cli, arguments, env=self._variables)
        assert result.exit_code == status, (result.output, result.exception)
        return result.output

    def read(self, kind, task):
        return read_all(self.broker, getattr(self.topics, kind)(task))

    def await_flow(self):
        """Until both partitions have got further."""
        before = Counter(message.partition() for message in self.read("gated", "flowing"))
        eventually(lambda: len(Counter(m.partition() for m in self.read("gated", "flowing")) - before) == 2, 180)


def content(message):
    return message.partition(), message.key(), message.value(), message.timestamp()[1]


def test_a_cluster_of_the_first_release_is_upgraded_mid_stream_with_nothing_lost(broker, topics, tmp_path):
    (task_file := tmp_path / "task.py").write_text(CODE)
    (sample := tmp_path / "sample.jsonl").write_text("".join(f'{{"n": {1 + n % 7}}}\n' for n in range(200)))
    with ExitStack() as stack:
        site = Installation(broker, topics, tmp_path, stack)
        create_topic(Cluster(broker), site.source, 2)
        generator, optimizer = site.start("generator", old=True), site.start("optimizer", old=True)
        generator.wait_until_ready()
        for task in ("flowing", "waiting"):
            site.run_old("register", task_file, "--name", task, "--source", site.source, "--sample", sample)
        # Without one of its topics, a task has its records parked.
        admin = Cluster(broker).admin()
        admin.delete_topics([topics.quarantine("waiting")])[topics.quarantine("waiting")].result()
        validator = site.start("validator", old=True, instance="one")
        optimizer.wait_until_ready()

        with flowing(broker, site.source):
            old_batch = headers.place_of(eventually(lambda: site.read("quarantine", "flowing"), 180)[0]).batch
            passed = headers.place_of(eventually(lambda: site.read("gated", "flowing"))[0]).batch
            assert site.read("pending", "waiting")
            produce(broker, topics.outcomes("flowing"), [json.dumps({"batch": passed, "outcome": "succeeded"})])
            known = {"task": "flowing", "decision": "pass", "outcome": "succeeded"}
            eventually(lambda: optimizer.metric("prismadv_observed_batches", **known) == [1])

            # The order of docs/deploy.md. For a while, the two releases share the source.
            assert optimizer.stop() == 0
            assert list((site.storage / "optimizer").glob("*store.json.gz"))
            successor = site.start("validator", instance="two")
            eventually(lambda: "suites taken up" in successor.log.read_text(), 180)
            successor.wait_until_ready()
            eventually(lambda: sum(successor.metric("prismadv_batches_total", task="flowing")), 180)
            os.kill(validator.pid, signal.SIGKILL)
            assert validator.stop() == -signal.SIGKILL
            assert generator.stop() == 0
            generator = site.start("generator")
            site.await_flow()
            generator.wait_until_ready()
            optimizer = site.start("optimizer")

            assert not site.read("gated", "waiting")
            site.run("topics", "--task", "waiting", "--source", site.source)
            assert "still fails" in site.run("quarantine", "release", "flowing", old_batch, status=2)
            site.run("quarantine", "release", "flowing", old_batch, "--force")
            assert "flowing: version 2" in site.run("suites", "regenerate", "flowing", "--yes")
            site.await_flow()

        sent = {(message.partition(), message.offset()): content(message) for message in read_all(broker, site.source)}

        def outputs(task):
            delivered = site.read("gated", task)
            released = [message for message in delivered if headers.RELEASED in dict(headers.read(message))]
            return [m for m in delivered if m not in released], site.read("quarantine", task), released

        for task in ("flowing", "waiting"):
            eventually(lambda task=task: sum(map(len, outputs(task)[:2])) >= len(sent), 180)
            delivered, held, released = outputs(task)
            places = [(message.partition(), headers.place_of(message).offset) for message in delivered + held]
            assert sorted(places) == sorted(sent)
            assert [content(message) for message in delivered + held] == [sent[place] for place in places]
            in_order = places[: len(delivered)]
            assert sorted(in_order, key=lambda place: place[0]) == sorted(in_order)
            assert all(json.loads(message.value())["n"] for message in delivered)
            faulty = {headers.place_of(message).batch for message in held if not json.loads(message.value())["n"]}
            assert faulty == {headers.place_of(message).batch for message in held}
            owed = [m for m in held if task == "flowing" and headers.place_of(m).batch == old_batch]
            assert [content(message)[:3] for message in released] == [content(message)[:3] for message in owed]

        optimizer.wait_until_ready()
        assert optimizer.metric("prismadv_observed_batches", **known) == [1]
        for service in (generator, successor, optimizer):
            assert not any(service.metric("prismadv_malformed_events_total"))
        assert json.loads(site.run("status", "waiting", "--json"))["parked"] == {"records": 0, "exact": True}
