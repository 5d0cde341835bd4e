"""A plain consumer is adopted and moved back, with a real generator and validator."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import click
import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, Producer

from prismadv.cli.main import cli
from prismadv.stream.kafka import Cluster
from prismadv_services.adoption.groups import Group
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_task_topics, create_topic
from prismadv_services.kafka.logs import Logs
from tests.support.generator import CODE, prepare
from tests.support.kafka import eventually, produce, read_all

pytestmark = pytest.mark.kafka

TOTAL = 100_000


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adopt")
    site = prepare(broker, folder)
    site.folder, site.cluster = folder, Cluster(broker)
    gating = site.settings | {"engine": "embedded", "batch_rows": 700, "batch_seconds": 0.2}
    with ServiceProcess("generator", site.settings, folder) as generator:
        generator.wait_until_ready()
        with ServiceProcess("validator", gating, folder) as validator:
            validator.wait_until_ready()
            yield site


def run(site, *arguments):
    """`CliRunner` swaps the streams, so one runs at a time."""
    arguments = [*map(str, arguments), "--broker", site.broker, "--owner", "blue"]
    return CliRunner().invoke(cli, arguments, env={"PRISMADV_TOPIC_PREFIX": site.topics.prefix}, catch_exceptions=False)


def script(site, name, code=CODE):
    (file := site.folder / f"{name}.py").write_text(code)
    return file


@contextmanager
def consuming(site, group, topic, seen, limit):
    """An ordinary consumer, which stays in its group and takes records until it has seen `limit` in all."""
    stopping = threading.Event()

    def consume():
        # As `adopt` asks: with its defaults, librdkafka's `close` may commit a marker's offset beyond unread records.
        config = {"group.id": group, "auto.offset.reset": "earliest", "enable.auto.commit": False}
        with closing(Consumer({"bootstrap.servers": site.broker, "isolation.level": "read_committed"} | config)) as it:
            it.subscribe([topic])
            while not stopping.is_set():
                if (room := limit - len(seen)) == 0:
                    stopping.wait(0.05)
                elif messages := it.consume(min(room, 999), 0.05):
                    it.commit(asynchronous=False)
                    seen.extend(json.loads(message.value())["n"] for message in messages)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(consume)
        try:
            yield stopping
        finally:
            stopping.set()
            running.result()


class Writers:
    """Each record goes out once. Half go in transactions, beside others that are aborted."""

    def __init__(self, site):
        self.source, self.sent, self.allowed = site.source, 0, 0
        self.plain = Producer(site.cluster.producer_config())
        self.transactional = Producer(site.cluster.producer_config({"transactional.id": site.source}))
        self.transactional.init_transactions()
        self.stopping = threading.Event()

    def run(self):
        """Quickly up to `allowed`, and in a trickle beyond it."""
        while self.sent < TOTAL and not self.stopping.is_set():
            step = min(2_000 if self.sent < self.allowed else 10, (TOTAL - self.sent) // 2)
            self.transactional.begin_transaction()
            for n in range(self.sent + 1, self.sent + 2 * step + 1):
                (self.plain if n % 2 else self.transactional).produce(self.source, json.dumps({"n": n}), str(n))
            self.plain.flush()
            self.transactional.commit_transaction()
            self.transactional.begin_transaction()
            for partition in (0, 1):
                self.transactional.produce(self.source, b'{"n": -1}', partition=partition)
            self.transactional.flush()
            self.transactional.abort_transaction()
            self.sent += 2 * step
            self.stopping.wait(0.1)


def test_a_running_consumer_is_adopted_and_moved_back_with_nothing_lost_or_repeated(site, monkeypatch):
    name, gated, seen, writers = "plain", site.topics.gated("plain"), [], Writers(site)
    adopt = ["adopt", script(site, name), "--source", site.source, "--group", "billing"]
    # The consumer may reach its limit within one partition.
    adopt += ["--uncommitted", "earliest"]
    group, earlier = Group(site.cluster, "billing"), site.topics.gated("earlier")
    asked_to_stop, echo = threading.Event(), click.echo

    def watch(line="", **options):
        if line.startswith("Stop the consumers"):
            asked_to_stop.set()
        echo(line, **options)

    monkeypatch.setattr(click, "echo", watch)
    create_topic(site.cluster, other := f"{site.topics.prefix}other")
    group.commit(other, {0: 7}, "theirs")
    create_task_topics(site.cluster, site.topics, "earlier", site.source)
    assert site.ask(site.registration("earlier"), "blue").status == "published"

    with ThreadPoolExecutor(2) as pool:
        writing = pool.submit(writers.run)
        try:
            writers.allowed = 40_000
            with consuming(site, "billing", site.source, seen, 25_001) as stopping:
                eventually(lambda: len(seen) == 25_001)
                # The gate is ahead of the group.
                with closing(Logs(site.cluster, "nobody")) as logs:
                    eventually(lambda: sum(at.stable for at in logs.bounds(earlier).values()) >= 40_000)
                first = run(site, *adopt, "--move-wait", 0)
                assert (first.exit_code, "Run this command again" in first.output) == (1, True), first.output
                assert "mode shadow" in first.output and "quarantine rows" in first.output
                assert "enforcing would have held 0" in first.output
                assert "check that it sets enable.auto.commit=false" in first.output
                assert not group.offsets(gated, (0, 1))
                waiting = pool.submit(run, site, *adopt)
                eventually(lambda: asked_to_stop.is_set() or waiting.done())
                assert asked_to_stop.is_set() and not group.offsets(gated, (0, 1))
                stopping.set()
                second = waiting.result()
            assert (second.exit_code, "is already live" in second.output) == (0, True), second.output

            writers.allowed = 70_000
            with consuming(site, "billing", gated, seen, 50_003):
                eventually(lambda: len(seen) == 50_003)
                assert "already" in run(site, *adopt).output
                assert run(site, "adopt", name, "--back", "--move-wait", 0).exit_code == 1
            assert "0 quarantined" in run(site, "adopt", name, "--back").output
            with consuming(site, "billing", site.source, seen, 68_005):
                eventually(lambda: len(seen) == 68_005)
            assert "already" in run(site, "adopt", name, "--back").output

            assert run(site, *adopt).exit_code == 0
            writers.allowed = TOTAL
            with consuming(site, "billing", gated, seen, 90_007):
                eventually(lambda: len(seen) == 90_007)
            assert run(site, "adopt", name, "--back").exit_code == 0
            writing.result()
            produce(site.broker, site.source, [{"value": b'{"n": -2}', "partition": number} for number in (0, 1)])
            with consuming(site, "billing", site.source, seen, 2 * TOTAL):
                eventually(lambda: seen.count(-2) == 2)
        finally:
            writers.stopping.set()

    assert Counter(seen) == Counter([*range(1, TOTAL + 1), -2, -2])
    assert group.committed(other, [0]) == {0: (7, "theirs")}


def test_a_dry_run_and_a_refusal_change_nothing(site):
    values = [json.dumps({"n": n}) for n in range(1, 61)]
    produce(site.broker, site.private, [*values, '{"n": 0}', "not JSON"])
    Group(site.cluster, "careful").commit(site.private, {0: 60}, "")

    def state():
        written = read_all(site.broker, site.topics.registrations("blue"))
        topics = [topic for topic in site.cluster.partition_counts() if topic.startswith(site.topics.prefix)]
        return len(written), sorted(topics), Group(site.cluster, "careful").committed(site.private, (0, 1))

    def adopt(code, *options, group="careful"):
        return run(site, "adopt", script(site, "careful", code), "--source", site.private, "--group", group, *options)

    before = state()
    dry = adopt(CODE, "--dry-run")
    assert dry.exit_code == 0
    # The record that would break the task lies where the group stands, and so is not in the sample.
    assert "sampled 60 of 60" in dry.output and "fields: 1 checked" in dry.output
    assert "replayed 62 recent records: enforcing would have held 2" in dry.output
    assert "from the offsets 0:60 1:0" in dry.output
    blind = adopt("print('hello')\n")
    assert (blind.exit_code, "is blind" in blind.output) == (2, True)
    misspelt = adopt(CODE, group="carefull")
    assert (misspelt.exit_code, "check its name" in misspelt.output) == (2, True)
    assert state() == before

    registered = run(site, "register", script(site, "drawn"), "--source", site.private, "--group", "careful")
    assert registered.exit_code == 0
    assert "sampled 60 of 60" in registered.output and "fields: 1 checked" in registered.output


def test_a_held_record_is_left_out_of_the_sample_so_its_unmended_fault_keeps_its_check(broker, tmp_path):
    site = prepare(broker, tmp_path)
    site.folder, gating = tmp_path, site.settings | {"engine": "embedded", "batch_seconds": 0.2}
    code = "def process(rows):\n    return [(1 / row['n'], 1 / row['m']) for row in rows]\n"
    register = ["register", script(site, "twice", code), "--source", site.source, "--quarantine", "rows"]

    def quarantine(*arguments):
        environment = {"PRISMADV_TOPIC_PREFIX": site.topics.prefix, "PRISMADV_BROKER": broker}
        return CliRunner().invoke(cli, ["quarantine", *arguments], env=environment).output

    site.sample.write_text("n,m\n1,1\n2,2\n")
    with ServiceProcess("generator", site.settings, tmp_path) as generator:
        generator.wait_until_ready()
        assert run(site, *register, "--sample", site.sample).exit_code == 0
        produce(broker, site.source, [{"value": '{"n": 0, "m": 0}', "partition": 1}])
        with ServiceProcess("validator", gating, tmp_path):
            eventually(lambda: read_all(broker, site.topics.quarantine("twice")))
        dry = ["adopt", *register[1:4], "--group", "twice", "--uncommitted", "earliest", "--dry-run"]
        script(site, "twice", code.replace("1 / row['n']", "row['n']"))
        assert "the quarantine holds every record" in run(site, *dry).output

        # One of these has the held record's offset, in the other partition.
        produce(broker, site.source, [{"value": json.dumps({"n": n, "m": n}), "partition": n % 2} for n in range(1, 9)])
        said = run(site, *register).output
        assert "sampled 8 of 9" in said and "left out as held in quarantine: 1" in said
        release = ("release", "twice", f"{site.source}:1:0-0")
        assert "(twice.py:2): mend it" in quarantine(*release)
        assert "1 record, forced" in quarantine(*release, "--force")
        assert "sampled 9 of 9" in run(site, *register).output
