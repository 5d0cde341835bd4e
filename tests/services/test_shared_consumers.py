"""The consumers of a shared task behind the real gate."""

import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import pytest

from prismadv.stream.client import consumer as gated_consumer
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.quarantine.releasing import Releaser
from tests.support.gate import rows
from tests.support.kafka import eventually, read_all
from tests.support.shared import Shared, take

pytestmark = pytest.mark.kafka


class Flow(Shared):
    """Each round is one batch in each partition. The middle record of every third is bad."""

    def __init__(self, broker, topics):
        super().__init__(broker, topics)
        self.good, self._rounds = [], count()

    def move(self, delivery):
        self.register("task", "n >= 0", delivery=delivery, quarantine="rows")

    def round(self):
        first = 3 * next(self._rounds)
        numbers = [first, -1 if first % 9 == 0 else first + 1, first + 2]
        self.send([{"value": value, "partition": at} for at in (0, 1) for value in rows(*numbers)])
        self.good += [number for number in numbers if number >= 0]

    def flow_until(self, topic):
        """Until the gate has written more to this topic, in both partitions."""

        def written():
            partitions = [message.partition() for message in read_all(self.broker, topic)]
            return partitions.count(0), partitions.count(1)

        before = written()
        eventually(lambda: self.round() or all(now > then for now, then in zip(written(), before, strict=True)))
        self.round()


@pytest.fixture
def flow(broker, topics):
    return Flow(broker, topics)


def test_consumers_run_on_through_moves_and_a_rebalance(flow, monkeypatch):
    monkeypatch.setattr(gated_consumer, "_LOOK_SECONDS", 0.2)
    seen = {"batches": defaultdict(list), "loop": defaultdict(list)}
    stopping, members = Event(), set()

    def in_batches(consumer):
        for batch in consumer:
            with batch:
                seen["batches"][int(batch.id.split(":")[1])] += [record["n"] for record in batch.records]

    def in_a_loop(name):
        with flow.loop(on_assign=lambda _, partitions: partitions and members.add(name)) as consumer:
            while not stopping.is_set():
                if (message := consumer.poll(0.1)) is not None:
                    assert json.loads(message.value())["n"] == message.offset()
                    seen["loop"][message.partition()].append(message.offset())

    flow.move("copy")
    with (
        flow.validator(),
        flow.batches(idle_timeout=None) as batches,
        ThreadPoolExecutor() as pool,
    ):
        runs = [pool.submit(in_batches, batches), pool.submit(in_a_loop, "first")]
        try:
            flow.flow_until(flow.topics.gated("task"))
            flow.move("shared")
            flow.flow_until(flow.decisions)
            runs.append(pool.submit(in_a_loop, "second"))
            eventually(lambda: flow.round() or "second" in members)
            flow.move("copy")
            flow.flow_until(flow.topics.gated("task"))
            flow.move("shared")
            flow.flow_until(flow.decisions)
            last = flow.good[-1]
            eventually(
                lambda: (
                    any(run.done() for run in runs) or all(last in one[at] for one in seen.values() for at in (0, 1))
                )
            )
        finally:
            stopping.set()
            batches.stop()
        for run in runs:
            run.result()
    assert seen["batches"] == seen["loop"] == {0: flow.good, 1: flow.good}
    # A group that starts only now takes both routes in turn too.
    with flow.loop({"group.id": "late"}) as late:
        messages = take(late, 2 * len(flow.good))
    assert [message.offset() for message in messages if message.partition() == 1] == flow.good


def test_a_release_reaches_both_consumers_once(flow):
    flow.register("task", "n >= 0", delivery="shared")
    flow.send([{"value": value, "partition": 1} for value in rows(0, -1, 2, 3, 4, 5)])
    with flow.validator():
        flow.verdicts(2)
    rejected = f"{flow.source}:1:0-2"
    with flow.batches() as batches, flow.loop({"enable.auto.commit": False}) as loop:
        assert next(batches).id == f"{flow.source}:1:3-5"
        loop.commit(take(loop, 3)[-1], asynchronous=False)
        releaser = Releaser(ValidatorSettings(broker=flow.broker, topic_prefix=flow.topics.prefix), "task")
        releaser.release(releaser.plan([rejected], None, "me", force=True))
        with next(batches) as batch:
            assert (batch.id, batch.released, batch.records[1]) == (rejected, True, {"n": -1})
        messages = take(loop, 3)
        assert [(m.topic(), m.partition(), m.offset()) for m in messages] == [(flow.source, 1, at) for at in range(3)]
        loop.commit(messages[-1], asynchronous=False)
    assert flow.outcomes() == [("1:0-2", "succeeded")]
    with flow.batches(idle_timeout=0.3) as batches:
        assert list(batches) == []
    flow.send([{"value": value, "partition": 1} for value in rows(6, 7, 8)])
    with flow.validator(), flow.loop() as loop:
        assert [message.offset() for message in take(loop, 3)] == [6, 7, 8]
        assert loop.poll(0.3) is None
