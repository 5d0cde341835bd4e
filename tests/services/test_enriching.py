"""A consumer that enriches orders from a customers topic, registered from its code and run behind the gate."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from prismadv import load_suite
from prismadv.cli.main import cli
from prismadv.stream import headers
from prismadv.stream.kafka import Cluster
from prismadv.suites.constraints.metrics import Membership
from prismadv_services.adoption import sampling, tables
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_control_topics, create_topic
from prismadv_services.kafka.logs import open_logs
from prismadv_services.storage.location import StorageSettings
from tests.support.kafka import eventually, produce, read_all

pytestmark = pytest.mark.kafka

ENRICH = """\
import json
import os

from confluent_kafka import Consumer

CONFIG = {
    "bootstrap.servers": os.environ["BROKER"],
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
    "enable.partition.eof": True,
}


def load_customers():
    consumer = Consumer({**CONFIG, "group.id": os.environ["CUSTOMERS"]})
    consumer.subscribe([os.environ["CUSTOMERS"]])
    customers = {}
    while not (message := consumer.poll()).error():
        customer = json.loads(message.value())
        customers[customer["id"]] = customer
    consumer.close()
    return customers


def main():
    customers = load_customers()
    consumer = Consumer({**CONFIG, "group.id": os.environ["ORDERS"]})
    consumer.subscribe([os.environ["ORDERS"]])
    while not (message := consumer.poll()).error():
        order = json.loads(message.value())
        customer = customers[order["customer_id"]]
        print(order["number"], customer["country"].upper(), order["amount"] * 100)
    consumer.close()


main()
"""


def customer(number):
    return {"key": f"c{number}", "value": json.dumps({"id": f"c{number}", "country": ["de", "fr", "it"][number % 3]})}


def order(number, by):
    return json.dumps({"number": number, "customer_id": f"c{by}", "amount": 1 + number % 7})


def test_an_order_waits_for_a_late_customer_and_is_held_if_none_comes(broker, topics, tmp_path):
    cluster, orders, customers = Cluster(broker), f"{topics.prefix}orders", f"{topics.prefix}customers"
    create_topic(cluster, orders, 1)
    create_topic(cluster, customers, 1, {"cleanup.policy": "compact"})
    create_control_topics(cluster, topics, ["default"])
    produce(broker, customers, map(customer, range(30)))
    (task := tmp_path / "enrich.py").write_text(ENRICH)
    (sample := tmp_path / "orders.jsonl").write_text("\n".join(order(n, n % 30) for n in range(60)))
    settings = {"broker": broker, "topic_prefix": topics.prefix, "owners": {"default": [orders, customers]}}
    settings |= {"engine": "embedded", "batch_seconds": 0.2, "retry_seconds": 0.5}

    def prismadv(*arguments):
        given = [*map(str, arguments), "--broker", broker]
        return CliRunner().invoke(cli, given, env={"PRISMADV_TOPIC_PREFIX": topics.prefix})

    def enrich(topic):
        environment = os.environ | {"BROKER": broker, "ORDERS": topic, "CUSTOMERS": customers}
        return subprocess.run([sys.executable, task], env=environment, capture_output=True, text=True, timeout=120)

    def numbers(topic):
        return [json.loads(message.value())["number"] for message in read_all(broker, topic)]

    with ExitStack() as stack:
        _, validator = (
            stack.enter_context(ServiceProcess(name, settings, tmp_path)) for name in ("generator", "validator")
        )
        register = ["register", task, "--source", orders, "--sample", f"orders={sample}", "--quarantine", "rows"]
        foreign = prismadv(*register, "--sample", f"customers={sample}", "--reference", f"customers={topics.tasks}")
        assert f"may not name the reference topic {topics.tasks}" in foreign.output
        register += ["--reference", f"customers={customers}", "-o", tmp_path / "suite.json"]
        done = prismadv(*register, "--key-wait", 3600)
        assert "sampled 30 of the 30 rows" in done.output, done.output
        lookups = [c for c in load_suite(tmp_path / "suite.json").active if isinstance(c.metric, Membership)]
        assert [(c.metric.reference, c.severity) for c in lookups] == [("customers", "error")], done.output
        assert "is already live" in prismadv(*register).output

        produce(broker, orders, [order(1, by=1), order(2, by=30), order(3, by=2)])
        validator.wait_until_ready()
        eventually(lambda: any(validator.metric("prismadv_key_waits_total")))
        assert 2 not in numbers(topics.gated("enrich"))
        produce(broker, customers, [customer(30)])
        eventually(lambda: numbers(topics.gated("enrich")) == [1, 2, 3])

        assert "key wait seconds 2" in prismadv("mode", "enrich", "enforce", "--key-wait", 2).output
        produce(broker, orders, [order(4, by=99), order(5, by=3)])
        eventually(lambda: numbers(topics.gated("enrich")) == [1, 2, 3, 5])
        assert numbers(topics.quarantine("enrich")) == [4]
        assert validator.metric("prismadv_check_errors_total") == [0]

    assert enrich(topics.gated("enrich")).stdout.splitlines() == ["1 FR 200", "2 DE 300", "3 IT 400", "5 DE 600"]
    assert "KeyError: 'c99'" in enrich(orders).stderr
    assert f"customers from {customers}" in prismadv("status", "enrich").output

    [held] = read_all(broker, topics.quarantine("enrich"))
    release = ["quarantine", "release", "enrich", headers.place_of(held).batch]
    assert "still fails" in prismadv(*release).output
    produce(broker, customers, [customer(99)])
    assert (prismadv(*release).exit_code, numbers(topics.gated("enrich"))) == (0, [1, 2, 3, 5, 4])


def test_a_large_tables_sample_keeps_the_latest_rows_that_the_sources_sample_names(broker, topics, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_BYTES", 200)
    settings, topic = StorageSettings(broker=broker), f"{topics.prefix}customers"
    create_topic(settings.cluster, topic, 1)
    changes = [{"key": "c98"}, {"key": "c97", "value": '{"id": "c97"}'}, {"key": "c97", "value": "broken"}]
    produce(broker, topic, [*map(customer, range(100)), *changes])
    with open_logs(settings, "default") as logs:
        drawn = tables.sample_table(logs, topic, settings, {"c97", "c98", "c99"})
    rows = list(map(json.loads, drawn.content.splitlines()))
    assert rows[:3] == [{"id": "c97"}, {"id": "c99", "country": "de"}, {"id": "c0", "country": "de"}]
    assert len(drawn.content) <= 200 and drawn.report == [f"sampled {len(rows)} of the 99 rows of {topic}"]
