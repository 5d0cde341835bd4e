"""Inference for a task with shared delivery, whose group's offsets are the source's."""

import random

import pytest

from prismadv.stream.decisions import BatchDecision, Share
from prismadv_services.kafka.decisions import Decisions
from prismadv_services.optimizer.inference.shared import Shared
from tests.services.optimizer.test_inference import GATED as SOURCE
from tests.services.optimizer.test_inference import LETTERS, MemoryLogs, World
from tests.support.events import verdict

DECISIONS = "decisions"


def decide(logs, start, first, last, **tasks):
    found = BatchDecision(source=SOURCE, partition=0, start=start, first_offset=first, last_offset=last, tasks=tasks)
    logs.append(DECISIONS, 0, found.model_dump_json().encode())
    logs.topics[DECISIONS][0].append(None)
    return found.batch


class SharedWorld(World):
    decided = 0

    def view(self):
        self.logs.topics.setdefault(DECISIONS, [[]])
        return Shared(self.logs, SOURCE, Decisions(self.logs, DECISIONS, "billing"))

    def send(self, name):
        self.records[name] = [self.logs.append(SOURCE, 0, f"{name} {at}".encode()) for at in range(3)]

    def decide(self, name, withheld=()):
        first, last = self.records[name][0].offset(), self.records[name][-1].offset()
        share = Share(withheld=[(first + at, first + at) for at in withheld])
        batch = decide(self.logs, self.decided, first, last, billing=share)
        # Another task catches up.
        decide(self.logs, 0, 0, 1, other=Share())
        self.store.add_verdict(verdict(batch).model_copy(update={"kept": batch, "code_version": self.code}))
        self.decided = last + 1
        return batch

    def deliver(self, name, withheld=()):
        self.send(name)
        return self.decide(name, withheld)


def test_a_consumer_that_waits_for_a_decision_or_skips_a_batch_is_not_stalled_and_teaches_nothing():
    world = SharedWorld()
    good = world.deliver("a")
    world.commit("a")
    world.deliver("b", withheld=(0, 1, 2))
    world.send("c")
    world.wait(500)
    assert (world.state, world.signs) == ("reading", {good: "commit"})
    later = world.decide("c")
    world.commit("c")
    world.wait(60)
    assert world.signs == {good: "commit", later: "commit"}


@pytest.mark.parametrize("is_diverted", [False, True])
def test_a_crash_loop_blames_the_first_batch_that_is_not_withheld_unless_released_records_wait(is_diverted):
    world = SharedWorld()
    world.deliver("a", withheld=(0, 1, 2))
    fatal = world.deliver("b", withheld=(0,))
    world.consumer.gated.is_diverted = is_diverted
    world.crash_loop()
    assert world.signs == ({} if is_diverted else {fatal: "stall"})


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("has_origin", [False, True])
def test_a_consumer_ahead_of_the_gate_has_its_commits_and_dead_letters_judged_later(has_origin, restarts):
    world = SharedWorld(dead_letters=LETTERS)
    for name in "ab":
        world.send(name)
    origin = {"topic": SOURCE, "partition": 0, "offset": 4}
    world.letter(b"b 1", [(f"__connect.errors.{k}", str(v).encode()) for k, v in origin.items()] * has_origin)
    world.commit("a")
    assert (world.signs, world.consumer.untraced) == ({}, 0)
    if restarts:
        world.restart()
    good, bad = world.decide("a"), world.decide("b")
    world.send("c")
    world.commit("c")
    world.wait(100)
    assert world.signs == {bad: "dead_letter"} | ({} if restarts else {good: "commit"})


def test_what_a_member_committed_ahead_of_the_gate_before_it_died_is_no_success():
    world = SharedWorld()
    world.send("a")
    world.commit("a")
    world.become("successor")
    world.decide("a")
    good = world.deliver("b")
    world.commit("b")
    world.wait(100)
    assert world.signs == {good: "commit"}


def test_any_offset_finds_its_decisions_among_those_of_other_tasks():
    chance, logs, own, start = random.Random(0), MemoryLogs(1), [], 50
    logs.topics[DECISIONS] = [[]]
    for _ in range(150):
        first = start + chance.randrange(3)
        last = first + chance.randrange(9)
        own.append((last, decide(logs, start, first, last, billing=Share())))
        start = last + 1
        for _ in range(chance.choice([0, 0, 1, 70]) * (chance.random() < 0.3)):
            decide(logs, older := chance.randrange(start), older, older, other=Share())
    decisions = Decisions(logs, DECISIONS, "billing")
    decisions.refresh()
    for offset in (0, start - 1, start, *chance.sample(range(start), 40)):
        expected = [batch for last, batch in own if last >= offset][:3]
        assert [cover.batch for cover in decisions.since(0, offset, 3)] == expected
