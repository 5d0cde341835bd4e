"""The validator on real Kafka, beside a bare transactional loop that copies to the same three topics.

python benchmarks/stream.py                  every part below
python benchmarks/stream.py copying nested   rows a second with three tasks, on flat or nested records
python benchmarks/stream.py shared           fifty tasks with shared delivery, beside one, and beside fifty copies
python benchmarks/stream.py latency          added latency at a steady rate
python benchmarks/stream.py --soak 15        the validator's memory over so many minutes
"""

import argparse
import os
import random
import statistics
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count, cycle, islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from threading import Thread

import orjson
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from shop.orders import orders

from prismadv import Suite
from prismadv.stream.events import LiveSuite, SuiteVersion
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_control_topics, create_task_topics, create_topic
from prismadv_services.kafka.events import EventWriter
from prismadv_services.local_broker import LocalBroker

BATCH_ROWS, ROUNDS = 10_000, 3
NUMBERS = [f"measure_{place}" for place in range(12)]
RUNS = count()
# The client's default `linger.ms`, and the gate's.
LINGERS = {"bare loop": 5, "bare loop, tuned": 100}


def records():
    """About 300 bytes each."""
    chance = random.Random(1)
    numbers = ({name: round(chance.uniform(0, 1000), 2) for name in NUMBERS} for _ in range(1000))
    return cycle([orjson.dumps(row | {"state": chance.choice(["open", "paid"]), "note": "x" * 30}) for row in numbers])


def suite(place, task):
    predicates = [f"{name} BETWEEN {-place} AND 1000" for name in NUMBERS]
    predicates += [f"state IN ('open', 'paid', '{task}')", f"state RLIKE '^[a-z]{{1,{9 + place}}}$'"]
    metrics = [{"kind": "completeness", "column": name} for name in NUMBERS]
    metrics += [{"kind": "compliance", "predicate": predicate} for predicate in predicates]
    return Suite(task=task, constraints=[{"label": str(metric), "metric": metric} for metric in metrics])


def nested_records():
    """Orders of three kinds, of about 600 bytes."""
    return cycle([orjson.dumps(order) for order in orders(1000, seed=1)])


def nested_suite(place, task):
    """Fourteen checks, some of them on a list's items or on one kind of order."""
    kinds = {"order_id": "text", "customer.id": "integer", "address.city": "text", "items": "list"}
    checks = [(f"`{path}.kind()` = '{kind}'", None) for path, kind in kinds.items()]
    checks += [(f"`{path}.number()` > {-place}", None) for path in ("total_cents", "items[*].quantity", "customer.id")]
    checks += [
        ("`items[*].unit_price_cents.kind()` = 'integer'", None),
        ("`items.size()` > 0", None),
        (f"`currency.text()` IN ('EUR', 'USD', 'GBP', '{task}')", None),
        ("`customer.tier.kind()` <> 'null'", None),
        ("`shipment.parcels.number()` > 0", "`type.text()` = 'order_shipped'"),
        ("`refund.amount_cents.number()` <= `total_cents.number()`", "`type.text()` = 'order_refunded'"),
        ("`coupon.percent.number()` < 100", "`coupon.kind()` = 'object'"),
    ]
    constraints = [
        {"label": p, "metric": {"kind": "compliance", "predicate": p}, "where": where} for p, where in checks
    ]
    return Suite(task=task, constraints=constraints)


class Run:
    """A source of one partition, and tasks on it."""

    def __init__(self, cluster, folder, tasks=3, delivery="copy", is_nested=False):
        self.cluster, self.folder, self.topics = cluster, folder, Topics(f"run{next(RUNS)}.")
        self.source, self.records = f"{self.topics.prefix}source", nested_records() if is_nested else records()
        self.tasks = [f"task{place}" for place in range(tasks)]
        self.producer = Producer(cluster.producer_config({"compression.type": "lz4"}))
        create_control_topics(cluster, self.topics)
        create_topic(cluster, self.source)
        writer, policy = EventWriter(cluster), {"delivery": delivery}
        for place, task in enumerate(self.tasks):
            create_task_topics(cluster, self.topics, task, self.source, delivery)
            version = SuiteVersion(suite=(nested_suite if is_nested else suite)(place, task))
            name = version.suite.version
            live = LiveSuite(task=task, owner="team", source=self.source, version=name, number=1, policy=policy)
            writer.write(self.topics.suites, f"{task}/{name}", version)
            writer.write(self.topics.suites, task, live)

    def send(self, rows):
        for start in range(0, rows, 50_000):
            for value in islice(self.records, min(50_000, rows - start)):
                self.producer.produce(self.source, value)
            self.producer.flush()

    def send_steadily(self, rate, seconds):
        start = time.monotonic()
        for tick in range(1, int(seconds * 20) + 1):
            self.send(rate // 20)
            time.sleep(max(start + tick / 20 - time.monotonic(), 0))

    @contextmanager
    def validator(self, engine, **settings):
        settings |= {"broker": self.cluster.broker, "topic_prefix": self.topics.prefix, "engine": engine}
        with ServiceProcess("validator", settings, Path(mkdtemp(dir=self.folder))) as process:
            process.wait_until_ready()
            yield process

    def stored_bytes(self, pattern="*"):
        return sum(file.stat().st_size for file in Path(self.folder, "kafka").rglob(f"{pattern}/*.log"))

    def rate_of_commits(self, rows):
        """From the source's committed offset. The first fifth warms up."""
        config = self.cluster.consumer_config(f"{self.topics.prefix}validator.{self.source}")
        # A reader of committed records would wait for a moment when no transaction is open.
        with closing(Consumer(config | {"isolation.level": "read_uncommitted"})) as group:

            def reach(offset):
                while True:
                    # A new broker has no coordinator at first.
                    with suppress(KafkaException):
                        if (at := group.committed([TopicPartition(self.source, 0)], 60)[0].offset) >= offset:
                            return at, time.monotonic()
                    time.sleep(0.05)

            (first, start), (last, end) = reach(rows // 5), reach(rows)
        return (last - first) / (end - start)


def usage(pid):
    """The processor seconds and resident bytes of a process and all that it has started, on Linux."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    parts = [(seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE"))]
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(file.read_text().rpartition(")")[2].split()[1]) == pid:
                parts.append(usage(int(file.parent.name)))
    return tuple(map(sum, zip(*parts, strict=True)))


def copy_bare(cluster, topics, source, tasks, rows, linger_ms):
    consumer = Consumer(cluster.consumer_config(f"{topics.prefix}validator.{source}", {"fetch.queue.backoff.ms": 10}))
    tuned = {"transactional.id": topics.prefix, "compression.type": "lz4", "retry.backoff.ms": 10}
    tuned |= {"batch.num.messages": 2_000, "linger.ms": linger_ms}
    producer = Producer(cluster.producer_config(tuned))
    producer.init_transactions()
    consumer.subscribe([source])
    while rows > 0:
        if messages := consumer.consume(BATCH_ROWS, 1):
            producer.begin_transaction()
            for topic in map(topics.gated, tasks):
                for message in messages:
                    producer.produce(topic, message.value(), message.key(), 0)
            offsets = [TopicPartition(source, 0, messages[-1].offset() + 1)]
            producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
            producer.commit_transaction()
            rows -= len(messages)


def throughput(run, contender, rows):
    """Rows a second, and what the broker stores besides, as a share of the source's bytes."""
    run.send(rows)
    before = run.stored_bytes()
    if contender in LINGERS:
        arguments = (run.cluster, run.topics, run.source, run.tasks, rows, LINGERS[contender])
        get_context("spawn").Process(target=copy_bare, args=arguments, daemon=True).start()
        rate = run.rate_of_commits(rows)
    else:
        with run.validator(contender, batch_rows=BATCH_ROWS) as validator:
            rate = run.rate_of_commits(rows)
            time.sleep(0.2)
            passed = [sum(validator.metric("prismadv_rows_total", task=t, decision="pass")) for t in run.tasks[::7]]
            assert set(passed) == {rows}, f"{contender} passed {passed} of {rows} rows"
    return rate, (run.stored_bytes() - before) / run.stored_bytes(f"{run.source}-0")


def compare(title, contenders, rounds):
    """They take turns. Each is set beside the first in the same round, since a machine's speed drifts."""
    results = {name: [] for name in contenders}
    for name, measure in list(contenders.items()) * rounds:
        results[name].append(measure())
    print(title)
    firsts = [rate for rate, _ in next(iter(results.values()))]
    for name, runs in results.items():
        rates, added = zip(*runs, strict=True)
        shares = [rate / first for rate, first in zip(rates, firsts, strict=True)]
        share = f"{statistics.median(shares):>7.1%} ({min(shares):.1%} to {max(shares):.1%})"
        print(f"  {name:<22}{statistics.median(rates):>9,.0f} rows/s{share}, adds {max(added):.2%}", flush=True)


def latency(run, engine, rate=2_000, seconds=20):
    """From a record's creation until a consumer of the gated topic has it, with batches cut after one second."""
    with run.validator(engine, batch_seconds=1), closing(Consumer(run.cluster.consumer_config("latency"))) as consumer:
        consumer.assign([TopicPartition(run.topics.gated(run.tasks[0]), 0, 0)])
        for length in (seconds // 4, seconds):
            Thread(target=run.send_steadily, args=(rate, length)).start()
            delays = []
            while len(delays) < rate * length:
                delays += [time.time() - message.timestamp()[1] / 1000 for message in consumer.consume(5000, 0.01)]
    return statistics.quantiles(delays, n=100)[-1]


def soak(run, minutes, rate=5_000):
    with run.validator("embedded") as validator:
        for minute in range(1, minutes + 1):
            run.send_steadily(rate, 60)
            _, memory = usage(validator.pid)
            rows = sum(validator.metric("prismadv_rows_total", task=run.tasks[0]))
            print(f"minute {minute:>3}{rows:>14,.0f} rows{memory / 2**20:>8,.0f} MiB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["copying", "nested", "shared", "latency"])
    parser.add_argument("--soak", type=int, metavar="MINUTES")
    parser.add_argument("--engine", action="append", choices=["embedded", "spark"])
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    engines = options.engine or ["embedded", "spark"]
    with TemporaryDirectory() as folder, LocalBroker(Path(folder, "kafka")) as broker:
        new_run = partial(Run, Cluster(broker.address), folder)

        def contender(name, rows, **setup):
            return lambda: throughput(new_run(**setup), name, rows)

        if options.soak:
            return soak(new_run(), options.soak)
        if "copying" in options.parts:
            contenders = {name: contender(name, 600_000) for name in (*LINGERS, *engines)}
            compare("Copying flat records for three tasks", contenders, options.rounds)
        if "nested" in options.parts:
            contenders = {name: contender(name, 300_000, is_nested=True) for name in (*LINGERS, "embedded")}
            contenders["embedded, shared"] = contender("embedded", 300_000, is_nested=True, delivery="shared")
            compare("Nested records for three tasks", contenders, options.rounds)
        if "shared" in options.parts:
            contenders = {
                "1 task, shared": contender("embedded", 1_000_000, tasks=1, delivery="shared"),
                "50 tasks, shared": contender("embedded", 1_000_000, tasks=50, delivery="shared"),
                "50 tasks, copied": contender("embedded", 75_000, tasks=50),
            }
            compare("Flat records on the embedded engine", contenders, options.rounds)
        for engine in engines if "latency" in options.parts else ():
            print(f"{engine}: p99 added latency {latency(new_run(), engine):.2f} s", flush=True)
    return None


if __name__ == "__main__":
    main()
