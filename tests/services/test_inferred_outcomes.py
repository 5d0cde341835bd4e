"""A consumer with no client of ours teaches its suite, on real Kafka and with only the documented ACLs."""

import json
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, Producer
from prometheus_client import CollectorRegistry

from prismadv.cli.main import cli
from prismadv.evidence.task import Task
from prismadv.stream import headers
from prismadv.stream.events import Registration, VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv.suites.suite import InputOptions
from prismadv_services.adoption.groups import Group
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_control_topics, create_task_topics, create_topic
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.events import EventParser
from prismadv_services.kafka.logs import Logs
from prismadv_services.optimizer.inference.gated import Gated
from prismadv_services.storage.location import pack_sample
from prismadv_services.tasks.inferring import InferenceFiles
from prismadv_services.tasks.registration import request_suite
from tests.support.kafka import eventually, produce, read_all
from tests.support.secure_kafka import SecureBroker, documented_acls

pytestmark = pytest.mark.kafka

CODE = "def process(rows):\n    return [row['k'] / row['n'] for row in rows]\n"
TOPICS, SOURCE, LETTERS, GROUP = Topics("dv."), "counts", "counts.dlt", "plain"
GATED = TOPICS.gated("task")


def rows(n=3, k=3):
    return [json.dumps({"n": a, "k": b}) for a, b in ((1, 1), (2, 2), (n, k))]


class Plain:
    """It swallows a division by zero, gives up on a negative `k`, and never gets past an `n` of 13."""

    def __init__(self, broker):
        self.producer, self.is_stuck = Producer({"bootstrap.servers": broker}), False
        config = {"group.id": GROUP, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
        self.consumer = Consumer({"bootstrap.servers": broker, **config})
        self.consumer.subscribe([GATED])

    def work(self):
        while not self.is_stuck and (message := self.consumer.poll(0.05)):
            row = json.loads(message.value())
            if row["k"] < 0:
                origin = {"topic": GATED, "partition": message.partition(), "offset": message.offset()}
                named = [(f"__connect.errors.{name}", str(value)) for name, value in origin.items()]
                self.producer.produce(LETTERS, message.value(), headers=(message.headers(), named, [])[row["k"] % 3])
                self.producer.flush(30)
            self.is_stuck = row["n"] == 13
            if not self.is_stuck:
                self.consumer.commit(message, asynchronous=False)


def test_outcomes_inferred_from_a_plain_consumer_calibrate_its_suite(tmp_path):
    site, sent = SecureBroker(tmp_path, ["optimizer"]), []
    (sample := tmp_path / "sample.jsonl").write_text("\n".join(rows()))

    def run(*arguments):
        environment = {f"PRISMADV_{name.upper()}": settings[name] for name in ("broker", "topic_prefix", "storage")}
        return CliRunner().invoke(cli, arguments, env=environment)

    def judge(*batches):
        produce(broker, SOURCE, [row for batch in batches for row in batch])
        sent.extend(batches)
        eventually(lambda: sum(validator.metric("prismadv_batches_total")) == len(sent))
        return [VerdictEvent.model_validate_json(m.value()) for m in read_all(broker, TOPICS.verdicts)[-len(batches) :]]

    def decisions(*batches):
        return [verdict.decision for verdict in judge(*batches)]

    def inferred(sign):
        plain.work()
        return sum(optimizer.metric("prismadv_inferred_outcomes_total", sign=sign))

    def is_seen(state):
        return optimizer.metric("prismadv_inference_state", state=state) == [1]

    def await_look():
        files, now = InferenceFiles(settings["storage"], TOPICS.prefix), datetime.now(UTC)
        eventually(lambda: files.load("task").time > now)

    def gates(condition):
        catalogue.poll()
        suite = catalogue.live_suite("task")
        return suite and condition(suite) and suite.version in validator.log.read_text()

    with ExitStack() as stack:
        stack.callback(site.stop, kill=True)
        site.start()
        site.admit(set(documented_acls("optimizer", "optimizer", TOPICS.prefix, group=GROUP, letters=LETTERS)))
        broker, cluster = site.address, Cluster(site.address)
        for topic in (SOURCE, LETTERS):
            create_topic(cluster, topic)
        create_control_topics(cluster, TOPICS, ["team", "other"])
        create_task_topics(cluster, TOPICS, "task", SOURCE)
        settings = {"broker": broker, "topic_prefix": TOPICS.prefix, "storage": str(tmp_path / "storage")}
        settings |= {"owners": {"team": [SOURCE, LETTERS], "other": ["private"]}}
        settings |= {"engine": "embedded", "batch_rows": 3, "batch_seconds": 600}
        settings |= {"discovery_seconds": 0.2, "calibrate_seconds": 0.2}
        generator, validator, optimizer = (
            stack.enter_context(ServiceProcess(name, settings | own, tmp_path))
            for name, own in (("generator", {}), ("validator", {}), ("optimizer", site.settings("optimizer")))
        )
        catalogue = stack.enter_context(closing(Catalogue(cluster, TOPICS, EventParser(CollectorRegistry()))))
        task, packed = Task(name="task", file="task.py", code=CODE), pack_sample(sample, InputOptions(), "team", None)
        request = {"task": task, "source": SOURCE, "sample": packed, "group": GROUP}
        prying = Registration(**request, policy={"dead_letters": "private"})
        assert "may not name private" in request_suite(cluster, TOPICS, "team", prying, 120).reason
        assert request_suite(cluster, TOPICS, "team", Registration(**request), 120).status == "published"
        asking = ("mode", "task", "shadow", "--owner", "team", "--infer-outcomes", "--settle-seconds", "2")
        assert "may not name private" in run(*asking, "--dead-letters", "private").output
        assert run(*asking, "--dead-letters", LETTERS).exit_code == 0
        for service in (validator, optimizer):
            service.wait_until_ready()
        eventually(lambda: gates(bool) and is_seen("stopped"))

        # What a new member commits first proves nothing.
        plain = Plain(broker)
        stack.callback(lambda: plain.consumer.close())
        eventually(lambda: judge(rows()) and inferred("commit"))
        assert decisions(*[rows(n=0)] * 4, *(rows(k=k) for k in (-1, -2, -3))) == ["reject"] * 4 + ["pass"] * 3
        eventually(lambda: inferred("dead_letter") == 3)
        eventually(lambda: optimizer.metric("prismadv_false_alarms_total") == [4])
        eventually(lambda: gates(lambda suite: any(c.lesson for c in suite.constraints)))
        assert decisions(rows(k=-4), rows(n=0), rows()) == ["reject", "reject", "pass"]
        assert all(c.lesson.inferred for c in catalogue.live_suite("task").constraints if c.lesson)
        assert "of them inferred" in catalogue.live["task"].detail

        assert run(*asking, "--stall-seconds", "2").exit_code == 0
        eventually(lambda: inferred("dead_letter") == 4)
        [poisoned] = judge(rows(n=13))
        eventually(lambda: plain.work() or (plain.is_stuck and is_seen("stalled")))
        plain.consumer.close()
        eventually(lambda: is_seen("stopped"))
        group = Group(cluster, GROUP)
        group.commit(GATED, {0: group.offsets(GATED, [0])[0] + 1}, "")
        for _ in range(2):
            await_look()
        judge(rows())
        plain = Plain(broker)
        eventually(lambda: inferred("skip"))
        assert any(poisoned.batch in line and '"skip"' in line for line in optimizer.log.read_text().splitlines())
        await_look()
        assert " succeeded, 5 failed" in run("status", "task").output
        assert not any(optimizer.metric("prismadv_outcomes_total"))
        assert "cannot infer" not in optimizer.log.read_text()
        assert [service.stop() for service in (generator, validator, optimizer)] == [0, 0, 0]


def test_batches_are_found_among_markers_and_aborted_records(broker, topics):
    cluster, topic = Cluster(broker), topics.gated("task")
    create_topic(cluster, topic)
    producer = Producer(cluster.producer_config({"transactional.id": topic}))
    producer.init_transactions(30)
    for batch, size in (("a", 2000), ("aborted", 700), ("b", 1), ("c", 2000)):
        producer.begin_transaction()
        for at in range(size):
            stamps = {headers.BATCH: batch, headers.PLACE: headers.PLACE_TEMPLATE % (at, at, size)}
            producer.produce(topic, b"{}", headers=stamps)
        assert producer.flush(30) == 0
        (producer.abort_transaction if batch == "aborted" else producer.commit_transaction)(30)
    with closing(Logs(cluster, topic)) as logs:
        gated = Gated(logs, topic)
        eventually(lambda: logs.bounds(topic)[0].stable == 4705)
        assert gated.batches(0, range(3000), 10) == ([("a", 0, 1999), ("b", 2702, 2702)], 2704)
        assert gated.batches(0, range(2704, 4704), 10) == ([("c", 2704, 4703)], 4704)
        assert gated.first(0, range(2000, 2702)) is None
        assert [gated.only_batch(0, range(start, 2704)) for start in (1999, 2000)] == [None, "b"]
