"""Consumers that fill a dict from one table and look the other's keys up in it, judged by running them."""

import json
import sys
import textwrap
from types import SimpleNamespace

import pytest

from prismadv import Validator
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.suites.constraints.metrics import Membership
from prismadv.tables import read_table

CUSTOMERS = [{"id": f"c{n}", "tier": "gold", "profile": {"number": 100 + n}} for n in range(12)]
ORDERS = [
    {
        "id": f"o{n}",
        "type": "refund" if n % 3 else "sale",
        "customer_id": f"c{n % 12}",
        "buyer": {"number": 100 + n % 12},
        "gifts": [{"to": f"c{n % 5}"}],
        "total": n + 0.5,
    }
    for n in range(30)
]
STRANGERS = [
    {"customer_id": "new"},
    {"customer_id": "new", "type": "refund"},
    {"customer_id": None},
    {"buyer": {"number": 7}},
    {"gifts": [{"to": "new"}]},
    {},
]
ONE_CONSUMER = """
import json, os
from confluent_kafka import Consumer
{topics}
customers = {{}}
consumer = Consumer({{}})
consumer.subscribe([FIRST, SECOND])
def handle(order):
{use}
while True:
    msg = consumer.poll(1)
    if msg is None:
        break
    value = json.loads(msg.value())
    if msg.topic() == SECOND:
        value["tier"].upper()
        {fill}
    else:
        print(value["total"] + 1)
        handle(value)
"""
NAMED = 'FIRST, SECOND = "shop.orders.v1", "shop.customers.v1"'
BY_ID = 'customers[value["id"]] = value'
LOOK_UP = 'print(customers[order["customer_id"]])'
GET = 'customer = customers.get(order["customer_id"])\n'


def one_consumer(use=LOOK_UP, fill=BY_ID, topics=NAMED):
    return ONE_CONSUMER.format(use=textwrap.indent(use, "    "), fill=fill, topics=topics)


def table(folder, name, records):
    (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return read_table(folder / f"{name}.jsonl")


def suite_of(code, folder, customers=CUSTOMERS):
    samples = {"orders": table(folder, "orders", ORDERS), "customers": table(folder, "customers", customers)}
    return generate_suite(Task(name="enrich", file="enrich.py", code=textwrap.dedent(code)), samples)


def memberships(suite):
    return [check for check in suite.constraints if isinstance(check.metric, Membership)]


def blocked_fields(suite, name):
    checks = (check for check in suite.of_table(name).constraints if check.severity == "error" and not check.support)
    return {column.partition(".")[0] for check in checks for column in check.columns}


def crashes(code, order, monkeypatch):
    class Consumer:
        def __init__(self, settings):
            self.waiting = []

        def subscribe(self, topics):
            self.waiting = [*((topics[1], customer) for customer in CUSTOMERS), (topics[0], order)]

        def poll(self, seconds):
            if not self.waiting:
                return None
            topic, record = self.waiting.pop(0)
            return SimpleNamespace(topic=lambda: topic, value=lambda: json.dumps(record), key=record["id"].encode)

    monkeypatch.setitem(sys.modules, "confluent_kafka", SimpleNamespace(Consumer=Consumer))
    try:
        exec(code, {})  # noqa: S102
    except (KeyError, TypeError, AttributeError, ValueError):
        return True
    return False


TWINS = {
    "brackets": (one_consumer(), "id"),
    "get, then brackets": (one_consumer(GET + 'print(customer["tier"])'), "id"),
    "get, then a method": (one_consumer(GET + 'print(customer.get("tier"))'), "id"),
    "get, then raise": (one_consumer(GET + "if not customer:\n    raise ValueError"), "id"),
    "get, then unpacked": (one_consumer(GET + "print({**order, **customer})"), "id"),
    "behind the gate": (one_consumer(topics='FIRST, SECOND = "gated.add_customers", "customers"'), "id"),
    "for one kind": (one_consumer(f'if order["type"] == "sale":\n    {LOOK_UP}'), "id"),
    "for each item": (one_consumer('for gift in order["gifts"]:\n    print(customers[gift["to"]])'), "id"),
    "nested": (
        one_consumer('print(customers[order["buyer"]["number"]])', 'customers[value["profile"]["number"]] = value'),
        "profile.number",
    ),
    "by the message's key": (one_consumer(fill="customers[msg.key().decode()] = value"), "id"),
    "topics from settings": (
        one_consumer(topics='FIRST, SECOND = os.getenv("A", "a"), os.getenv("B", "b")').replace("SECOND", "CUSTOMERS"),
        "id",
    ),
    "topics with other names": (one_consumer(topics='FIRST, SECOND = "purchases", "clients"'), "id"),
    "get, then a test": (one_consumer(GET + 'if customer is not None:\n    print(customer["tier"])'), None),
    "get, then return": (one_consumer(GET + 'if not customer:\n    return\nprint(customer["tier"])'), None),
    "get with a default": (one_consumer('print(customers.get(order["customer_id"], {}).get("tier"))'), None),
    "get, or else": (one_consumer('print((customers.get(order["customer_id"]) or {}).get("tier"))'), None),
    "tested first": (one_consumer(f'if order["customer_id"] in customers:\n    {LOOK_UP}'), None),
    "filled on a miss": (one_consumer(f'customers.setdefault(order["customer_id"], {{}})\n{LOOK_UP}'), None),
}


@pytest.mark.parametrize(("code", "key"), TWINS.values(), ids=TWINS)
def test_an_order_is_held_back_exactly_if_the_consumer_fails_on_it(code, key, tmp_path, monkeypatch):
    suite = suite_of(code, tmp_path)
    expected = {("customers", (key,), None)} if key else set()
    assert {(c.metric.reference, c.metric.keys, c.table) for c in memberships(suite)} == expected
    assert "total" in blocked_fields(suite, "orders") - blocked_fields(suite, "customers")
    assert "tier" in blocked_fields(suite, "customers") - blocked_fields(suite, "orders")
    for change in STRANGERS:
        order = ORDERS[0] | change
        batch = {"orders": table(tmp_path, "o", [order]), "customers": table(tmp_path, "c", CUSTOMERS)}
        [verdict] = Validator([suite]).validate(batch)
        assert (verdict.decision == "reject") == crashes(code, order, monkeypatch), change


SHAPES = {
    "a thread": """
        import json, threading
        from kafka import KafkaConsumer
        class Enricher:
            def __init__(self):
                self.known = {}
                threading.Thread(target=self.follow).start()
            def follow(self):
                for message in KafkaConsumer("clients", value_deserializer=json.loads):
                    self.known[message.value["id"]] = message.value["tier"].upper()
            def run(self):
                for message in KafkaConsumer("purchases", value_deserializer=json.loads):
                    print(message.value["id"], self.known[message.value["customer_id"]], message.value["total"] + 1)
        Enricher().run()
    """,
    "a table of handlers": """
        import json
        from kafka import KafkaConsumer
        known = set()
        def on_customer(customer):
            known.add(customer["id"])
            customer["tier"].upper()
        def on_order(order):
            assert order["customer_id"] in known
            print(order["total"] + 1)
        HANDLERS = {"orders": on_order, "customers": on_customer}
        for message in KafkaConsumer(*HANDLERS):
            HANDLERS[message.topic](json.loads(message.value))
    """,
    "consumers from one helper": """
        import json
        from confluent_kafka import Consumer
        def connect(topic):
            consumer = Consumer({})
            consumer.subscribe([topic])
            return consumer
        one, other, known = connect("customers"), connect("orders"), {}
        while True:
            customer = json.loads(one.poll().value())
            known[customer["id"]] = customer["tier"].upper()
            order = json.loads(other.poll().value())
            print(known[order["customer_id"]], order["total"] + 1)
    """,
    "faust": """
        import faust
        app = faust.App("enrich")
        known = app.Table("known")
        @app.agent(app.topic("orders"))
        async def enrich(stream):
            async for order in stream:
                print(known[order["customer_id"]], order["total"] + 1)
        @app.agent(app.topic("customers"))
        async def follow(stream):
            async for customer in stream:
                known[customer["id"]] = customer["tier"].upper()
    """,
    "a file": """
        import json
        from kafka import KafkaConsumer
        with open("customers.jsonl") as lines:
            known = {c["id"]: c["tier"].upper() for c in map(json.loads, lines)}
        for message in KafkaConsumer("purchases", value_deserializer=json.loads):
            print(known[message.value["customer_id"]], message.value["total"] + 1)
    """,
}


@pytest.mark.parametrize("code", SHAPES.values(), ids=SHAPES)
def test_each_handler_is_matched_with_its_table(code, tmp_path):
    suite = suite_of(code, tmp_path)
    [check] = memberships(suite)
    assert (check.label, check.severity, check.table) == ("customer_id is in customers.id", "error", None)
    assert "customer_id" in suite.assumptions_of(check)[0].lines[0].code
    assert blocked_fields(suite, "customers") == {"id", "tier"}
    assert blocked_fields(suite, "orders") - {"id"} == {"customer_id", "total"}


def test_what_a_miss_needs_is_not_asked_of_an_order_whose_customer_is_known(tmp_path):
    suite = suite_of(one_consumer(GET + 'if customer is None:\n    print(order["buyer"]["number"] + 1)'), tmp_path)
    batch = {
        "orders": table(tmp_path, "o", [ORDERS[0] | {"buyer": None}]),
        "customers": table(tmp_path, "c", CUSTOMERS),
    }
    assert Validator([suite]).validate(batch)[0].decision == "pass"


def test_a_caught_miss_only_warns(tmp_path):
    suite = suite_of(one_consumer(f"try:\n    {LOOK_UP}\nexcept KeyError:\n    pass"), tmp_path)
    assert [check.severity for check in memberships(suite)] == ["warning"]


def test_a_message_key_that_no_field_repeats_is_said_to_be_lost(tmp_path):
    code = one_consumer(fill="customers[msg.key().decode()] = value")
    suite = suite_of(code, tmp_path, [{"tier": customer["tier"]} for customer in CUSTOMERS])
    assert not memberships(suite)
    assert any("enrich.py:9 looks up in customers was lost" in note for note in suite.notes)
