"""However an application gets a record to its handler, the handler's needs reach the suite."""

import textwrap

import pytest

from prismadv import Validator
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.suites.coverage import summarise
from prismadv.tables import table_of_records

SAMPLE = [
    {"type": "sold", "id": i, "body": {"qty": 1 + i, "shop": "a"}} if i % 2 else {"type": "seen", "id": i, "page": "/"}
    for i in range(30)
]
SOLD = SAMPLE[1]
NO_QTY = SOLD | {"body": {"qty": None, "shop": "a"}}
HARMLESS = [SOLD, SAMPLE[0], SOLD | {"body": {"qty": 2, "shop": None}}, {"type": "new", "id": 1}]

HANDLERS = """
def on_sold(event):
    print(event["id"], event["body"]["qty"] * 1.5, event["body"]["shop"])

def handle(event):
    if event["type"] == "sold":
        on_sold(event)
"""
BASE = """
import abc, json, logging
from confluent_kafka import Consumer

class Base(abc.ABC):
    def __init__(self, topic):
        self.topic, self.consumer, self.running = topic, None, False

    def connect(self):
        self.consumer = Consumer({})
        self.running = True

    def stop(self):
        self.running = False

    def messages(self):
        if not self.consumer or not self.running:
            raise RuntimeError("not connected")
        while self.running:
            raw = self.consumer.poll(1)
            if raw is None or raw.error():
                continue
            yield self.decode(raw)

    @staticmethod
    def decode(raw):
        try:
            return json.loads(raw.value().decode())
        except json.JSONDecodeError:
            return None

    def run(self):
        for event in self.messages():
            if event is not None:
                self.process(event)

    @abc.abstractmethod
    def process(self, event): ...
"""
KAFKA = "import json\nfrom kafka import KafkaConsumer\nfrom shop.handlers import handle, on_sold\n"
BUS = "import bus\nfrom shop.handlers import handle\n"
LOOP = "for message in KafkaConsumer('t', value_deserializer=json.loads):\n    "
STYLES = {
    "a base class": """
        from shop.base import Base
        from . import handlers
        class Sales(Base):
            def __init__(self):
                super().__init__("sales")
            def process(self, event):
                handlers.handle(event)
        if __name__ == "__main__":
            sales = Sales()
            sales.connect()
            sales.run()""",
    "a class that something else starts": """
        import shop.base, shop.handlers
        class Sales(shop.base.Base):
            def process(self, event):
                shop.handlers.handle(event)""",
    "a thread": KAFKA
    + f"""
import threading
def work(callback):
    {LOOP}    callback(message.value)
threading.Thread(target=work, args=(handle,)).start()""",
    "a thread's subclass": KAFKA
    + f"""
import threading
class Worker(threading.Thread):
    def run(self):
        {LOOP}        handle(message.value)
Worker().start()""",
    "an executor": KAFKA
    + "from concurrent.futures import ThreadPoolExecutor\n"
    + LOOP
    + "ThreadPoolExecutor().submit(handle, message.value)",
    "a queue that is read first": KAFKA
    + f"""
import queue, threading
inbox = queue.Queue()
def work():
    while True:
        handle(inbox.get())
def feed():
    {LOOP}    inbox.put(message.value)
for job in (work, feed):
    threading.Thread(target=job).start()""",
    "a buffer": KAFKA
    + f"""
class Buffer:
    def __init__(self):
        self.held, self.count = [], 0
    def add(self, event):
        self.held.append(event)
        self.count += 1
        if self.count >= 100:
            self.flush()
    def flush(self):
        for event in self.held:
            handle(event)
        self.held, self.count = [], 0
buffer = Buffer()
{LOOP}buffer.add(message.value)""",
    "lists of subscribers": KAFKA
    + f"""
import collections
class Bus:
    def __init__(self):
        self.subscribers = collections.defaultdict(list)
    def subscribe(self, kind, callback):
        self.subscribers[kind].append(callback)
    def publish(self, event):
        for callback in self.subscribers.get(event["type"], []):
            callback(event)
bus = Bus()
bus.subscribe("sold", on_sold)
{LOOP}bus.publish(message.value)""",
    "registered classes": KAFKA
    + f"""
REGISTRY = {{}}
def handles(kind):
    def register(class_):
        REGISTRY[kind] = class_
        return class_
    return register
@handles("sold")
class Sold:
    def __call__(self, event):
        on_sold(event)
{LOOP}if class_ := REGISTRY.get(message.value["type"]):
        class_()(message.value)""",
    "handlers that say what they take": KAFKA
    + f"""
class Sold:
    kind = "sold"
    def takes(self, event):
        return event.get("type") == self.kind
    def run(self, event):
        on_sold(event)
class Seen(Sold):
    kind = "seen"
    def run(self, event):
        print(event["page"].lower())
{LOOP}handler = next((h for h in [Seen(), Sold()] if h.takes(message.value)), None)
    if handler:
        handler.run(message.value)""",
    "handlers by topic": KAFKA
    + f"""
import os
def on_payment(event):
    print(event["amount"] + 1, event["id"] + 1, event["body"]["shop"].upper())
BY_TOPIC = {{os.environ["PAYMENTS"]: on_payment, os.environ["SALES"]: handle}}
{LOOP}BY_TOPIC[message.topic](message.value)""",
    "a branch for each topic": KAFKA
    + f"""
{LOOP}if message.topic == "payments":
        print(message.value["amount"], message.value["body"]["shop"].upper())
    elif message.topic == "sales":
        handle(message.value)""",
    "an injected service": KAFKA
    + f"""
import wiring
class Sales:
    def record_sale(self, event):
        handle(event)
{LOOP}wiring.container.sales().record_sale(message.value)""",
    "a declared service": KAFKA
    + f"""
import typing, wiring
class Sink(typing.Protocol):
    def save(self, event): ...
class Sales(Sink):
    def save(self, event):
        handle(event)
def consume(sink: Sink = wiring.Provide()):
    {LOOP}    sink.save(message.value)
consume()""",
    "a task started before its handlers": """
        import asyncio, contextlib, json, aiokafka, fastapi
        from shop.handlers import on_sold
        class Client:
            def __init__(self):
                self.handlers = {}
            async def __aenter__(self):
                self.task = asyncio.create_task(self.loop())
                return self
            async def loop(self):
                async for msg in aiokafka.AIOKafkaConsumer():
                    event = json.loads(msg.value)
                    if event["type"] in self.handlers:
                        await self.handlers[event["type"]](event)
        @contextlib.asynccontextmanager
        async def lifespan(app):
            async with Client() as client:
                client.handlers["sold"] = on_sold
                yield
        app = fastapi.FastAPI(lifespan=lifespan)""",
    "a global that is set later": KAFKA
    + f"""
callback = None
def set_up():
    global callback
    callback = handle
set_up()
{LOOP}callback(message.value)""",
    "a wrapper of the message": KAFKA
    + f"""
import dataclasses
@dataclasses.dataclass
class Envelope:
    topic: str
    value: dict
    @classmethod
    def of(cls, message):
        return cls(message.topic, message.value)
{LOOP}handle(Envelope.of(message).value)""",
    "a switch in the settings": KAFKA
    + "from config import settings\n"
    + LOOP
    + "if settings.DRY_RUN:\n        continue\n    handle(message.value)",
    "settings with the record's keys": KAFKA
    + "with open('settings.json') as file:\n    print(json.load(file)['page'].upper())\n"
    + LOOP
    + "handle(message.value)",
    "a last resort that logs": KAFKA
    + "import logging\n"
    + LOOP
    + "try:\n        handle(message.value)\n    except Exception:\n        logging.exception('lost')",
    "a handler around the loop": KAFKA + "try:\n    " + LOOP + "    handle(message.value)\nexcept TypeError:\n    pass",
    "an unknown decoder": KAFKA
    + "import codec\nfor message in KafkaConsumer('t'):\n    handle(codec.read(message.value))",
    "an unknown client": BUS + "for packet in bus.listen():\n    handle(packet.body)",
    "an unknown framework": BUS + "bus.App().listen('sales', on_message=handle)",
    "an unknown dispatcher": KAFKA + "import events\n" + LOOP + "events.dispatch(message.value)",
}


def suite_of(tmp_path, code, entries=(), **others):
    files = {"__init__": "", "main": textwrap.dedent(code), "base": BASE, "handlers": HANDLERS, **others}
    (tmp_path / "src/shop").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / f"src/shop/{name}.py").write_text(text)
    return generate_suite(load_task(tmp_path / "src/shop/main.py", entries=entries), table_of_records(SAMPLE))


def decisions(suite, *records):
    return [Validator([suite]).validate(table_of_records([record]))[0].decision for record in records]


@pytest.mark.parametrize("style", STYLES)
def test_the_record_is_followed_to_its_handler(style, tmp_path):
    suite = suite_of(tmp_path, STYLES[style])
    assert decisions(suite, NO_QTY, *HARMLESS) == ["reject"] + ["pass"] * len(HARMLESS)
    [verdict] = Validator([suite]).validate(table_of_records([NO_QTY]))
    assert verdict.violations[0].lines[0].file == "shop/handlers.py"
    assert not summarise(suite).is_blind


@pytest.mark.parametrize(
    "clause", ["except TypeError:\n        print('skipped')", "except Exception:\n        continue"]
)
def test_a_fault_that_the_task_expects_only_warns(clause, tmp_path):
    suite = suite_of(tmp_path, KAFKA + LOOP + f"try:\n        handle(message.value)\n    {clause}")
    [verdict] = Validator([suite]).validate(table_of_records([NO_QTY]))
    assert (verdict.decision, bool(verdict.violations)) == ("pass", True)


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ("shop.jobs:take", "def take(event):\n    return event['body']['qty'] + 1"),
        ("shop.jobs:take", "def take(message):\n    return message.value['body']['qty'] + 1"),
        ("shop.jobs:take", "def take(body):\n    return body['qty'] + 1, body['shop']"),
        ("shop/jobs.py:Job.take", "class Job:\n    def take(self, e):\n        return e['body']['qty'] + 1"),
    ],
)
def test_an_entry_holds_for_the_kinds_of_record_that_it_can_take(entry, code, tmp_path):
    suite = suite_of(tmp_path, "import bus\nbus.serve()", [entry], jobs=code)
    assert decisions(suite, NO_QTY, *HARMLESS) == ["reject"] + ["pass"] * len(HARMLESS)


def test_a_value_that_is_little_like_the_record_only_warns(tmp_path):
    code = "import bus\nfor packet in bus.listen():\n    print(packet['id'] + 1, packet.get('hops'))"
    [verdict] = Validator([suite_of(tmp_path, code)]).validate(table_of_records([SOLD | {"id": None}]))
    assert (verdict.decision, bool(verdict.violations)) == ("pass", True)


def test_what_an_unknown_validator_may_have_ruled_out_only_warns(tmp_path):
    body = "try:\n        rules.load(message.value)\n    except rules.ValidationError:\n        continue\n"
    suite = suite_of(tmp_path, KAFKA + "import rules\n" + LOOP + body + "    handle(message.value)")
    [verdict] = Validator([suite]).validate(table_of_records([NO_QTY]))
    assert (verdict.decision, bool(verdict.violations)) == ("pass", True)


def test_a_folder_that_the_code_puts_on_its_path_is_searched(tmp_path):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/sales.py").write_text(HANDLERS)
    path = "import json, sys\nsys.path.append(str(HERE.parent / '../common'))\nimport kafka, sales\n"
    suite = suite_of(tmp_path, path + LOOP.replace("Kafka", "kafka.Kafka") + "sales.handle(message.value)")
    assert decisions(suite, NO_QTY, SOLD) == ["reject", "pass"]


def test_coverage_says_what_became_of_each_field(tmp_path):
    body = "e = message.value\n    print(e['id'] + 1, e.get('page'))\n    scoring.rank(e['type'])"
    suite = suite_of(tmp_path, "import json, scoring\nfrom kafka import KafkaConsumer\n" + LOOP + body)
    assert {entry.field: entry.status for entry in suite.coverage} == {"id": "checked", "page": "read", "type": "lost"}
    assert summarise(suite).losses == ["type is lost at main.py:6 (an unresolved import, scoring.rank)"]


def test_a_record_that_goes_into_unknown_code_leaves_the_suite_blind(tmp_path):
    suite = suite_of(
        tmp_path, "import json, scoring\nfrom kafka import KafkaConsumer\n" + LOOP + "scoring.rank(message.value)"
    )
    assert "the record is lost at main.py:4" in summarise(suite).warning


def test_an_unknown_method_of_a_table_is_a_loss(tmp_path):
    suite = suite_of(tmp_path, "import pandas as pd\nprint(pd.read_json('x').frobnicate()['id'].polish())")
    assert {entry.reason for entry in suite.coverage} == {f"an unknown method, {m}" for m in ("frobnicate", "polish")}
