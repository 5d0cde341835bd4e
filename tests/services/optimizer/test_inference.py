"""The rules of inference, on topics in memory and with a clock that the test turns."""

import struct
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from prismadv.stream import headers
from prismadv.stream.events import LiveSuite, Outcome, Policy
from prismadv_services.commands.status import _inferred
from prismadv_services.kafka.groups import Standing
from prismadv_services.kafka.logs import Bounds, Logs
from prismadv_services.optimizer.inference.consumer import WatchedConsumer
from prismadv_services.optimizer.inference.gated import Gated
from prismadv_services.optimizer.inference.progress import Look
from prismadv_services.optimizer.inference.watcher import Watcher
from prismadv_services.optimizer.outcomes import Position
from prismadv_services.optimizer.report import precision_report
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.optimizer.store import Snapshot, Store
from prismadv_services.tasks.inferring import Inference
from tests.support.events import verdict

GATED, LETTERS = "gated.billing", "billing.dlt"


class MemoryLogs(Logs):
    """None stands for a transaction's marker."""

    def __init__(self, partitions):
        self.topics = {GATED: [[] for _ in range(partitions)], LETTERS: [[]]}
        self.first, self.records_read = defaultdict(int), 0

    def append(self, topic, partition, value, stamps=()):
        log = self.topics[topic][partition]
        parts = {"topic": topic, "partition": partition, "offset": len(log)}
        parts |= {"key": None, "value": value, "headers": list(stamps)}
        log.append(SimpleNamespace(**{name: lambda part=part: part for name, part in parts.items()}))
        return log[-1]

    def partitions(self, topic):
        return len(self.topics[topic])

    def bounds(self, topic):
        return {n: Bounds(self.first[topic], len(log), len(log)) for n, log in enumerate(self.topics[topic])}

    def read(self, topic, spans, is_enough=lambda _: False):
        for number, span in spans.items():
            for message in filter(None, self.topics[topic][number][span.start : span.stop]):
                self.records_read += 1
                yield message
                if is_enough(message):
                    break


class World:
    def __init__(self, partitions=1, **policy):
        self.logs, self.store, self.now, self.code = MemoryLogs(partitions), Store(1000), 0, "old"
        self.policy = Policy(infer_outcomes=True, stall_seconds=100, settle_seconds=50, **policy)
        self.offsets, self.member, self.records = [0] * partitions, "m", {}
        self.restart()

    def restart(self):
        self.store = Store(1000, snapshot=Snapshot.model_validate_json(self.store.snapshot().model_dump_json()))
        self.store.expect("billing")
        self.consumer = WatchedConsumer("billing", self.view(), self.logs, self.store)
        self.wait(20)

    def view(self):
        return Gated(self.logs, GATED)

    def deliver(self, batch, size=3, partition=0, value=None):
        self.store.add_verdict(verdict(batch).model_copy(update={"kept": batch, "code_version": self.code}))
        self.records[batch] = [
            self.logs.append(
                GATED,
                partition,
                value or f"{batch} {at}".encode(),
                [(headers.BATCH, batch.encode()), (headers.PLACE, headers.PLACE_TEMPLATE % (at, at, size))],
            )
            for at in range(size)
        ]
        self.logs.topics[GATED][partition].append(None)

    def commit(self, batch, position=-1, partition=0):
        self.offsets[partition] = self.records[batch][position].offset() + 1
        self.wait(10)

    def consume(self, batch, partition=0, **options):
        self.deliver(batch, partition=partition, **options)
        self.commit(batch, partition=partition)

    def letter(self, value, stamps=()):
        self.logs.append(LETTERS, 0, value, stamps)

    def wait(self, seconds):
        for _ in range(seconds // 10):
            self.now += 10
            standings = {n: Standing(offset, self.member) for n, offset in enumerate(self.offsets)}
            self.consumer.see(standings, self.logs.bounds(GATED), Look(self.now, self.policy, self.code))

    def become(self, *members):
        for self.member in members:
            self.wait(30)

    def crash_loop(self):
        self.become("a", None, "b", None, "c", None)

    @property
    def signs(self):
        return self.store.snapshot().tasks["billing"].inferred

    @property
    def state(self):
        return self.consumer.state(Look(self.now, self.policy, self.code))[0]

    @property
    def lessons(self):
        return {example.batch: example.failed for example in self.store.examples("billing", self.code, 1000)}


def test_a_batch_succeeds_once_it_is_wholly_committed_and_has_settled():
    world = World()
    world.consume("a")
    world.deliver("b")
    world.commit("b", 1)
    assert world.signs == {}
    world.commit("b")
    world.wait(30)
    assert world.signs == {"a": "commit"}
    world.wait(500)
    assert (world.lessons, world.state) == ({"a": False, "b": False}, "reading")


def test_the_middle_of_a_large_batch_is_not_read_and_a_backlog_is_sampled():
    world = World()
    for name in "abc":
        world.deliver(name, 5000)
    world.commit("b", 2000)
    world.commit("c")
    assert world.logs.records_read < 10
    for number in range(150):
        world.deliver(f"small {number}", 1)
    world.commit("small 149")
    world.wait(50)
    assert len(world.lessons) == 103 and {"a", "b", "c"} <= world.lessons.keys()


def test_a_stopped_consumer_fails_nothing_and_a_reset_is_no_success():
    world = World()
    world.become(None)
    world.deliver("a")
    world.wait(1000)
    assert world.state == "stopped"
    world.commit("a")
    world.become("n")
    world.consume("b")
    world.wait(100)
    assert world.signs == {"b": "commit"}


@pytest.mark.parametrize("looks", [0, 20])
def test_a_new_member_s_first_commit_may_be_a_jump(looks):
    world = World()
    world.deliver("a")
    world.member = "n"
    world.wait(looks)
    world.commit("a")
    world.wait(100)
    assert world.signs == {}


def test_a_jump_past_expired_records_is_no_success():
    world = World()
    world.deliver("a")
    world.deliver("b")
    world.logs.first[GATED] = 4
    world.commit("b")
    world.wait(100)
    assert world.signs == {}


def test_a_commit_ahead_of_a_crash_or_a_hang_is_no_success():
    world = World()
    world.consume("crashed")
    world.become(None, "n")
    world.consume("hung")
    world.deliver("next")
    world.wait(500)
    assert (world.signs, world.state) == ({}, "stalled")
    world.commit("next")
    world.wait(100)
    assert world.signs == {}


def stuck_beside_another_partition():
    world = World(2)
    world.deliver("bad")
    for number in range(12):
        world.consume(f"other {number}", 1)
    assert (world.signs["bad"], world.state) == ("stall", "stuck") and "bad" not in world.lessons
    return world


def test_a_stall_that_ends_by_itself_was_an_outage():
    world = stuck_beside_another_partition()
    world.commit("bad")
    world.wait(100)
    assert world.signs["bad"] == "doubt" and "bad" not in world.lessons


def test_a_stall_that_new_code_ends_was_a_failure_of_the_old_code():
    world = stuck_beside_another_partition()
    world.code, world.member = "new", "n"
    world.commit("bad")
    assert world.signs["bad"] == "new_code" and "bad" not in world.lessons
    world.code = "old"
    assert world.lessons["bad"] is True


def test_a_restart_withdraws_a_stall_and_keeps_what_had_settled():
    world = stuck_beside_another_partition()
    settled = world.lessons
    world.restart()
    world.wait(60)
    assert settled and world.lessons == settled and world.signs["bad"] == "doubt"


@pytest.mark.parametrize("trouble", [World.crash_loop, lambda world: world.wait(500)])
def test_when_every_partition_stalls_no_batch_is_blamed(trouble):
    world = World(2)
    world.deliver("a")
    world.deliver("b", partition=1)
    trouble(world)
    world.become("z")
    assert world.state == "stalled"
    world.commit("a")
    world.commit("b", partition=1)
    world.wait(100)
    assert world.signs == {}


def test_a_crash_loop_is_a_failure_that_is_learned_from_once_the_record_is_skipped():
    world = World()
    world.deliver("bad")
    world.crash_loop()
    assert (world.signs, world.lessons) == ({"bad": "stall"}, {})
    world.commit("bad", 1)
    assert world.lessons == {}
    world.become("z")
    world.commit("bad")
    assert (world.signs, world.lessons) == ({"bad": "skip"}, {"bad": True})


def test_only_the_skip_that_helps_names_the_batch():
    world = World()
    for name in ("good", "bad", "next"):
        world.deliver(name)
    for skipped in ("good", "bad"):
        world.crash_loop()
        world.commit(skipped)
    world.become("z")
    world.commit("next")
    assert world.signs == {"bad": "skip"}


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_reset_past_several_batches_blames_none(partitions):
    world = World(partitions)
    world.deliver("a")
    world.deliver("b", partition=partitions - 1)
    world.crash_loop()
    world.offsets = [len(log) for log in world.logs.topics[GATED]]
    world.become(None, "z")
    world.consume("c")
    assert True not in world.lessons.values()


def spring(offset, topic=GATED):
    parts = {"topic": topic.encode(), "partition": struct.pack(">i", 0), "offset": struct.pack(">q", offset)}
    return [(f"kafka_dlt-original-{name}", value) for name, value in parts.items()]


def connect(offset):
    parts = {"topic": GATED, "partition": 0, "offset": offset}
    return [(f"__connect.errors.{name}", str(value).encode()) for name, value in parts.items()]


LETTER_OF = {
    "our headers": lambda record: (b"wrapped", record.headers()),
    "another's origin, from the source": lambda record: (b"wrapped", spring(0, "earlier") + record.headers()),
    "Spring": lambda record: (b"wrapped", spring(record.offset())),
    "Spring, after retries": lambda record: (b"wrapped", spring(record.offset()) + spring(0, "retry")),
    "Connect": lambda record: (b"wrapped", connect(record.offset())),
    "value": lambda record: (record.value(), []),
    "value and damaged headers": lambda record: (record.value(), [(headers.PLACE, b"9"), *connect(10**30)]),
}


@pytest.mark.parametrize("after_commit", [False, True])
@pytest.mark.parametrize("style", LETTER_OF)
def test_a_dead_letter_fails_its_batch_and_no_other(style, after_commit):
    world = World(dead_letters=LETTERS)
    for name in ("before", "bad", "after"):
        world.deliver(name)
    if after_commit:
        world.commit("after")
    world.letter(*LETTER_OF[style](world.records["bad"][1]))
    world.wait(10)
    world.commit("after")
    world.wait(60)
    assert world.lessons == {"before": False, "bad": True, "after": False}


def test_a_letter_is_found_by_its_value_in_a_batch_that_could_not_have_succeeded():
    world = World(dead_letters=LETTERS)
    world.member = "new"
    world.consume("bad")
    world.letter(b"bad 1")
    world.wait(70)
    assert world.lessons == {"bad": True}


def test_a_late_letter_corrects_a_success_even_across_a_restart():
    world = World(dead_letters=LETTERS)
    world.consume("a")
    world.wait(60)
    assert world.lessons == {"a": False}
    world.letter(b"", spring(1))
    world.restart()
    assert world.lessons == {}
    world.wait(60)
    assert world.lessons == {"a": True}


def test_letters_that_are_ambiguous_foreign_or_untraceable_fail_nothing():
    world = World(dead_letters=LETTERS)
    world.consume("twin 1", value=b"same")
    world.consume("twin 2", value=b"same")
    world.consume("good")
    world.letter(b"same")
    world.letter(b"good 0", world.records["good"][0].headers() + spring(8, "gated.other"))
    world.wait(60)
    assert world.lessons == {"good": False}
    world.consume("committed")
    world.deliver("waiting")
    world.letter(b"an envelope")
    world.wait(10)
    world.commit("waiting")
    world.consume("later")
    world.wait(60)
    assert (world.lessons, world.consumer.untraced) == ({"good": False, "later": False}, 1)


def test_dead_letters_of_whole_batches_in_a_row_may_be_an_outage():
    world = World(dead_letters=LETTERS)
    for name, lost in (("first", 1), ("a", 3), ("b", 3), ("c", 3), ("last", 1)):
        world.consume(name)
        for record in world.records[name][:lost]:
            world.letter(b"", record.headers())
    world.wait(200)
    assert world.lessons == {}


@pytest.mark.parametrize("reported_first", [False, True])
def test_a_reported_outcome_wins_and_only_the_inferred_are_marked(reported_first):
    world = World()
    world.consume("a")
    world.consume("b")
    world.wait(0 if reported_first else 60)
    world.store.add_outcome("billing", Outcome(batch="a", outcome="failed"), Position(0, 0, 0))
    world.wait(60)
    assert (world.lessons, world.signs) == ({"a": True, "b": False}, {"b": "commit"})
    report = precision_report(world.store)["tasks"]["billing"]
    assert report["inferred"]["reject"] == report["constraints"][0]["inferred"]
    assert report["inferred"]["reject"] == {"failed": 0, "succeeded": 1, "unknown": 0}


def test_marks_leave_with_their_batches_and_a_batch_without_a_verdict_gets_none():
    store = Store(2)
    for name in "abc":
        store.add_verdict(verdict(name))
        store.infer("billing", name, "commit")
    assert not store.infer("billing", "a/released", "commit")
    assert store.snapshot().tasks["billing"].inferred.keys() == {"b", "c"}


@pytest.mark.parametrize(("topic", "cause"), [("private", "may not name private"), ("rides", "the task's source")])
def test_the_optimizer_itself_refuses_a_topic_that_is_not_the_owner_s(topic, cause, monkeypatch):
    monkeypatch.setattr(OptimizerSettings, "cluster", property(lambda _: pytest.fail("Kafka was asked")))
    watcher = Watcher(OptimizerSettings(owners={"team": ["rides"], "other": ["private"]}), Store(10))
    policy = Policy(infer_outcomes=True, dead_letters=topic)
    live = LiveSuite(task="billing", owner="team", source="rides", version="v", number=1, policy=policy)
    watcher.look(SimpleNamespace(live={"billing": live}, live_suite=lambda _: None))
    assert watcher._found["billing"].state == "failing" and cause in watcher._found["billing"].detail


def test_status_reads_format_1():
    stored = (Path(__file__).parents[2] / "fixtures/formats/inference.1.json").read_text()
    assert [line.strip() for line in _inferred(Inference.model_validate_json(stored))] == [
        "inferred 12 succeeded, 1 failed, as of 2026-01-06 06:00 UTC",
        "the group billing is stuck: on rides:0:30-32, at offset 41 of partition 0",
        "2 dead letters matched no record, and left batches unknown",
    ]
