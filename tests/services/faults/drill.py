"""Disturb validators, consumers, source and tasks while records flow, then account for every record: `make faults`."""

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from prismadv.evidence.task import Task
from prismadv.stream import headers
from prismadv.stream.decisions import BatchDecision
from prismadv.stream.events import LiveSuite, Registration, VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv.suites.suite import InputOptions
from prismadv_services.adoption.removal import remove_task
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_control_topics, create_task_topics, create_topic
from prismadv_services.kafka.follower import Follower
from prismadv_services.local_broker import LocalBroker
from prismadv_services.storage.location import pack_sample
from prismadv_services.tasks.registration import request_suite
from tests.services.faults import readers
from tests.services.faults.readers import KAFKA_WAS_DOWN, READERS, SOURCE, Journal
from tests.support.gate import suite
from tests.support.kafka import eventually, produce, publish_suite, read_all

PARTITIONS, TOPICS = 4, Topics()
LEAST = {"strict": 0, "lenient": -5, "fickle": 0, "shared": -5, "hesitant": 0, "mover": 0}
# `mover` changes its delivery every other round.
SHARED = ("shared", "hesitant", "mover")
# These lose their suites now and then, so that their records wait and catch up among the faults.
FICKLE = ("fickle", "hesitant", "mover")
FAULTS = ["adopt", "kill", "grow", "pause", "scale", "restart_broker", "remove"]
MAX_PARTITIONS = 32
GUEST = 'import pandas\nprint(pandas.read_json("batch.jsonl", lines=True)["n"] + 1)\n'
SESSION_SECONDS = 3
KAFKA = {
    "session.timeout.ms": SESSION_SECONDS * 1000,
    "heartbeat.interval.ms": 500,
    "max.poll.interval.ms": (SESSION_SECONDS + 1) * 1000,
    "transaction.timeout.ms": 10_000,
    "reconnect.backoff.max.ms": 500,
}


class Drill:
    def __init__(self, folder, stack, seed):
        self.folder, self.stack, self.chance = folder, stack, random.Random(seed)
        self.broker = LocalBroker(
            folder, properties={"transaction.abort.timed.out.transaction.cleanup.interval.ms": "500"}
        )
        self.broker.start()
        stack.callback(self.broker.stop, kill=True)
        self.cluster = Cluster(self.broker.address, {"reconnect.backoff.max.ms": 500, "log_level": 0})
        create_control_topics(self.cluster, TOPICS, ["team"])
        create_topic(self.cluster, SOURCE, PARTITIONS)
        self.deliveries, self.withdrawn = {task: "shared" if task in SHARED else "copy" for task in LEAST}, ()
        for task in LEAST:
            create_task_topics(self.cluster, TOPICS, task, SOURCE, self.deliveries[task])
            self.publish(task)
        self.producer = Producer(self.cluster.producer_config())
        self.sent, self.launches, self.verdicts = 0, count(), []
        self.sizes, self.guest, self.guests = [0] * PARTITIONS, None, 0
        settings = {"broker": self.broker.address, "owners": {"team": [SOURCE]}, "kafka": KAFKA}
        self.generator = stack.enter_context(ServiceProcess("generator", settings, folder))
        self.follower = stack.enter_context(closing(Follower(self.cluster, TOPICS.verdicts, self.take_verdict)))
        self.validators = {name: self.launch(name) for name in "ab"}
        self.journal, self.exits, self.dooms = Journal(folder), Counter(), cycle(READERS)
        stack.callback(self.journal.db.close)
        self.journal.create()
        self.consumers = {name: self.launch_consumer(name) for name in "ab"}

    def publish(self, task):
        delivery = self.deliveries[task]
        if task not in self.withdrawn:
            publish_suite(self.broker.address, TOPICS, suite(task, f"n >= {LEAST[task]}"), SOURCE, delivery=delivery)
            return
        live = LiveSuite(
            task=task, owner="team", source=SOURCE, version="0" * 12, number=1, policy={"delivery": delivery}
        )
        produce(self.broker.address, TOPICS.suites, [{"key": task, "value": live.model_dump_json()}])

    def withdraw(self, tasks):
        """The other fickle ones get their suites back."""
        self.withdrawn = tasks
        for task in FICKLE:
            self.publish(task)

    def move(self):
        delivery = self.deliveries["mover"] = "copy" if self.deliveries["mover"] == "shared" else "shared"
        create_task_topics(self.cluster, TOPICS, "mover", SOURCE, delivery)
        self.publish("mover")

    def launch_consumer(self, name):
        command = [
            sys.executable,
            "-P",
            readers.__file__,
            self.broker.address,
            self.folder,
            self.folder / f"doom-{name}",
        ]
        with (self.folder / f"consumer-{name}.log").open("ab") as log:
            process = self.stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        self.stack.callback(process.kill)
        return process

    def doom(self, name):
        """The consumer is killed between the next records of one of its readers and their commit."""
        if not (file := self.folder / f"doom-{name}").exists():
            file.write_text(next(self.dooms))

    def supervise(self):
        for service in (*self.validators.values(), self.generator):
            service.check()
        for name, process in self.consumers.items():
            if (status := process.poll()) is not None:
                last_words = (self.folder / f"consumer-{name}.log").read_text()[-3000:]
                assert status in (-signal.SIGKILL, KAFKA_WAS_DOWN), last_words
                self.exits[status] += 1
                self.consumers[name] = self.launch_consumer(name)

    def launch(self, name, engine="embedded"):
        settings = {"broker": self.broker.address, "engine": engine, "kafka": KAFKA}
        settings |= {"batch_rows": 150, "batch_seconds": 0.2, "retry_seconds": 0.5}
        # `b` has no stable name, so nobody ends the transactions that it leaves open.
        settings |= {} if name == "b" else {"instance": name}
        (folder := self.folder / f"{next(self.launches)}-{name}").mkdir()
        return self.stack.enter_context(ServiceProcess("validator", settings, folder))

    def take_verdict(self, message):
        self.verdicts.append(VerdictEvent.model_validate_json(message.value()))

    def judged(self, task):
        self.supervise()
        self.follower.poll(0.01)
        return sum(verdict.rows for verdict in self.verdicts if verdict.task == task)

    def send(self, records):
        for number in range(self.sent, self.sent + records):
            n = self.chance.choices([1, -1, -9], [1000, 1, 1])[0]
            partition = number % len(self.sizes)
            self.producer.produce(SOURCE, orjson.dumps({"id": number, "n": n}), b"%d" % number, partition)
            self.sizes[partition] += 1
        assert self.producer.flush(120) == 0
        self.sent += records

    def round(self, fault, records):
        before = self.judged("strict")
        self.send(records)
        eventually(lambda: self.judged("strict") > before, 180)
        time.sleep(self.chance.random() / 5)
        getattr(self, fault)(self.chance.choice("ab"))

    def kill(self, name):
        os.kill(self.validators[name].pid, signal.SIGKILL)
        self.validators[name] = self.launch(name)
        self.consumers[name].kill()

    def pause(self, name):
        os.kill(self.validators[name].pid, signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + 2)
        os.kill(self.validators[name].pid, signal.SIGCONT)

    def scale(self, _):
        if "c" in self.validators:
            leaving = self.validators.pop("c")
            leaving.wait_until_ready()
            assert leaving.stop() == 0
        else:
            self.validators["c"] = self.launch("c")

    def restart_broker(self, name):
        # One that starts while Kafka is down exits, for its supervisor to try again.
        for service in (*self.validators.values(), self.generator):
            service.wait_until_ready()
        self.broker.stop(kill=name == "a")
        self.broker.start()

    def grow(self, _):
        if len(self.sizes) < MAX_PARTITIONS:
            self.sizes.append(0)
            admin = self.cluster.admin()
            admin.create_partitions([NewPartitions(SOURCE, len(self.sizes))])[SOURCE].result()
            eventually(lambda: self.cluster.partition_counts()[SOURCE] == len(self.sizes))
            self.producer = Producer(self.cluster.producer_config())

    def adopt(self, _):
        """A guest begins behind the gate in some partitions, and at the source's end in others."""
        self.guests += 1
        task = Task(name=f"guest{self.guests}", file="guest.py", code=GUEST)
        start = {n: max(size - self.chance.choice([0, 100, 1000]), 0) for n, size in enumerate(self.sizes)}
        (file := self.folder / "sample.jsonl").write_text('{"id": 1, "n": 1}\n' * 20)
        sample = pack_sample(file, InputOptions(), "team", None)
        policy = {"mode": "shadow", "delivery": "copy" if self.guests % 2 else "shared"}
        create_task_topics(self.cluster, TOPICS, task.name, SOURCE, policy["delivery"])
        request = Registration(task=task, source=SOURCE, sample=sample, start=start, policy=policy)
        assert request_suite(self.cluster, TOPICS, "team", request, 180).status == "published"
        self.guest = (task.name, start)

    def remove(self, _):
        """The guest has every record from its start to where the gate stood, and its topics go while the rest flows."""
        (task, start), sizes = self.guest, list(self.sizes)
        eventually(lambda: self.judged(task) >= sum(sizes) - sum(start.values()), 300)
        self.send(200)
        settings = ValidatorSettings(broker=self.broker.address, kafka={"log_level": 0})
        remove_task(settings, "team", task, parked="keep")
        delivered = [*self.copied(TOPICS.gated(task)), *self.decided(task)]
        for partition, size in enumerate(sizes):
            offsets = [offset for _, number, offset in delivered if number == partition]
            first = start.get(partition, 0)
            assert offsets == list(range(first, max(size, first + len(offsets)))), f"{task} lost or doubled records"
        remove_task(settings, "team", task, parked="discard", delete_topics=True, force=True)

    def spark(self, _):
        """Its worker is paused, so that an evaluation takes longer than a consumer may go without polling."""
        spark = self.validators["spark"] = self.launch("spark", "spark")
        spark.wait_until_ready()

        def evaluations(bound):
            return sum(spark.metric("prismadv_evaluation_seconds_bucket", le=bound))

        def outlasts_the_poll_interval():
            threads = Path(f"/proc/{spark.pid}/task").glob("*/children")
            children = [int(pid) for thread in threads for pid in thread.read_text().split()]
            for child in children:
                os.kill(child, signal.SIGSTOP)
            self.send(len(self.sizes) * 10)
            time.sleep(SESSION_SECONDS + 4)
            for child in children:
                os.kill(child, signal.SIGCONT)
            time.sleep(2)
            return evaluations("+Inf") > evaluations("5.0")

        eventually(outlasts_the_poll_interval, 180)
        eventually(lambda: sum(spark.metric("prismadv_batches_total")) or self.send(len(self.sizes)))
        os.kill(self.validators.pop("spark").pid, signal.SIGKILL)

    def copied(self, topic, source=None):
        """The batch, partition and offset of each source record that the topic holds."""
        last = {}
        for message in read_all(self.broker.address, topic):
            batch, offset, *_ = headers.place_of(message)
            partition = int(batch.split(":")[1])
            # While the task is shared, its quarantine may be narrower than the source.
            assert message.partition() == partition or topic in map(TOPICS.quarantine, SHARED)
            lane = (message.partition(), partition)
            assert offset > last.get(lane, -1), f"{topic} is out of order at {partition}:{offset}"
            assert source is None or (message.key(), message.value()) == source[partition, offset]
            last[lane] = offset
            yield batch, partition, offset

    def decided(self, task):
        """The same of each record that a decision lets the task read."""
        reached = {}
        for message in read_all(self.broker.address, TOPICS.decisions(SOURCE)):
            if task in (decision := BatchDecision.model_validate_json(message.value())).tasks:
                partition, end = message.partition(), reached.get(message.partition(), decision.start)
                assert partition == decision.partition
                assert decision.start == end or (task == "mover" and decision.start > end), f"{task}: {decision.batch}"
                reached[partition] = decision.last_offset + 1
                for offset in range(decision.first_offset, reached[partition]):
                    if not any(first <= offset <= last for first, last in decision.tasks[task].withheld):
                        yield decision.batch, partition, offset

    def account(self):
        """Each record goes to a task by one route, once, in order, and as its batch's verdict says."""
        eventually(lambda: all(self.judged(task) >= self.sent for task in LEAST), 300)
        source = {(m.partition(), m.offset()): (m.key(), m.value()) for m in read_all(self.broker.address, SOURCE)}
        assert len(source) == self.sent
        passed = {}
        for task, least in LEAST.items():
            verdicts = [verdict for verdict in self.verdicts if verdict.task == task]
            decisions = {verdict.batch: verdict.decision for verdict in verdicts}
            copied, decided = list(self.copied(TOPICS.gated(task), source)), list(self.decided(task))
            held = list(self.copied(TOPICS.quarantine(task), source))
            assert (bool(copied), bool(decided)) == (task == "mover" or task not in SHARED, task in SHARED)
            seen, sizes, faulty = Counter(), Counter(), set()
            for records, decision in ((copied + decided, "pass"), (held, "reject")):
                for batch, partition, offset in records:
                    assert decisions[batch] == decision
                    seen[partition, offset] += 1
                    sizes[batch] += 1
                    faulty |= {batch} if orjson.loads(source[partition, offset][1])["n"] < least else set()
            assert seen == Counter(source.keys()), f"{task} lost or doubled records"
            assert sorted(sizes.items()) == sorted((verdict.batch, verdict.rows) for verdict in verdicts)
            assert faulty == {batch for batch, decision in decisions.items() if decision == "reject"} != set()
            print(f"{task}: {self.sent:,} records exactly once, in {len(verdicts):,} batches, {len(faulty)} rejected")
            passed[task] = [(at[0], int(source[at][0])) for at in sorted(record[1:] for record in copied + decided)]
        for reader, (task, _) in READERS.items():
            self.account_for_reader(reader, passed[task])
        kills = self.exits[-signal.SIGKILL]
        assert kills
        print(f"consumers were killed {kills} times, and gave up {self.exits[KAFKA_WAS_DOWN]} times for lack of Kafka")

    def account_for_reader(self, reader, expected):
        """It gets what passed and nothing else, in order. A record comes again only if its commit was not confirmed."""

        def has_all():
            self.supervise()
            got = {(partition, n) for partition, ids, _ in self.journal.steps(reader) for n in ids}
            return got.issuperset(expected) or time.sleep(0.2)

        with suppress(AssertionError):
            eventually(has_all, 300)
        self.supervise()
        steps = self.journal.steps(reader)
        got = [(partition, n) for partition, ids, _ in steps for n in ids]
        firsts = sorted(dict.fromkeys(got), key=lambda record: record[0])
        missing, extra = sorted({*expected} - {*got})[:5], sorted({*got} - {*expected})[:5]
        assert firsts == expected, f"{reader} lacks {missing}, has {extra} too many, or is out of order"
        done = Counter(n for _, ids, is_done in steps if is_done for n in ids)
        assert done.most_common(1)[0][1] == 1, f"{reader} got committed records again: {done.most_common(5)}"
        repeats, unsure = len(got) - len(firsts), sum(not is_done for *_, is_done in steps)
        print(f"{reader}: {len(firsts):,} records, and {repeats:,} repeats of {unsure} unconfirmed steps")


def run_drill(folder, faults, records, seed=0):
    with ExitStack() as stack:
        drill = Drill(folder, stack, seed)
        for number, fault in enumerate(faults):
            if number % 5 in (1, 3):
                drill.withdraw(FICKLE if number % 5 == 1 else ())
            if number % 2 == 0 and number:
                drill.move()
            if number % 2:
                drill.doom(drill.chance.choice("ab"))
            drill.round(fault, -(-records // len(faults)))
            print(f"round {number + 1} of {len(faults)}: {fault}", flush=True)
        drill.withdraw(())
        drill.account()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="an empty folder in which the logs stay")
    options = parser.parse_args()
    plan = list(islice(cycle([*FAULTS * 3, "spark"]), options.rounds))
    with TemporaryDirectory(prefix="prismadv-faults-") as scratch:
        run_drill(options.keep or Path(scratch), plan, options.records, options.seed)
