"""The gate's side of shared delivery."""

import pytest

from prismadv.stream import headers
from prismadv.stream.decisions import BatchDecision, Share
from prismadv.stream.events import LiveSuite, Policy
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_task_topics, grow_topics
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.validator.packing import decision_texts
from prismadv_services.validator.roster import Roster
from prismadv_services.validator.rulings import GatedTask, Judgement, Ruling
from tests.support.events import verdict
from tests.support.gate import rows, suite
from tests.support.kafka import eventually, produce, publish_suite, read_all


def shares(scene, task, count, partition=0):
    """The start, last offset and share of each decision that names the task."""

    def found():
        messages = read_all(scene.broker, scene.topics.decisions(scene.source))
        decisions = [BatchDecision.model_validate_json(m.value()) for m in messages if m.partition() == partition]
        named = [(d.start, d.last_offset, d.tasks[task]) for d in decisions if task in d.tasks]
        return named if len(named) >= count else None

    return eventually(found)


def test_a_decision_is_split_only_when_it_is_too_large():
    batch = SourceBatch("rides", 0, 0, [(b"{}", None, 5, [], offset) for offset in (7, 8, 12, 13, 20)], after=5)
    rulings = [
        Ruling(verdict(batch.id).model_copy(update={"task": task}), dict.fromkeys((4, 1, 2), "rejected"))
        for task in "abc"
    ]
    (whole,) = decision_texts(Judgement(batch), rulings, 1000)
    parts = [BatchDecision.model_validate_json(text) for text in decision_texts(Judgement(batch), rulings, 10)]
    assert [list(part.tasks) for part in parts] == [["a"], ["b"], ["c"]]
    decision = BatchDecision.model_validate_json(whole)
    assert (decision.start, decision.batch, decision.tasks["c"].withheld) == (5, batch.id, ((8, 12), (20, 20)))


@pytest.mark.kafka
def test_only_what_is_withheld_is_copied(scene, topics):
    scene.register("whole", "n > 0", delivery="shared", audit_share=1)
    scene.register("rows", "n > 0", delivery="shared", quarantine="rows")
    scene.register("shadow", "n > 0", delivery="shared", mode="shadow")
    scene.register("copied", "n > 0")
    values = [*rows(1, 2, 3, -4), None, b"broken", *rows(7, -8, 9)]
    scene.send([{"value": value, "partition": 1} for value in values])
    with scene.validator(evaluations=2):
        assert shares(scene, "whole", 3, partition=1) == [
            (0, 2, Share()),
            (3, 5, Share(withheld=((3, 3), (5, 5)), audited=True)),
            (6, 8, Share(withheld=((6, 8),), audited=True)),
        ]
        assert [share.withheld for *_, share in shares(scene, "rows", 3, 1)] == [(), ((3, 3), (5, 5)), ((7, 7),)]
        assert [share for *_, share in shares(scene, "shadow", 3, 1)] == [Share()] * 3
        grow_topics(scene.cluster, [scene.source], 3)
        scene.send([{"value": value, "partition": 2} for value in rows(1, 2, 3)])
        assert shares(scene, "rows", 1, partition=2) == [(0, 2, Share())]
    held = read_all(scene.broker, topics.quarantine("rows"))
    assert [(m.value(), headers.place_of(m).batch) for m in held[::2]] == [
        (values[3], f"{scene.source}:1:3-5"),
        (values[7], f"{scene.source}:1:6-8"),
    ]
    assert scene.values(topics.gated("rows")) == []
    counts = scene.cluster.partition_counts()
    assert [count for name, count in counts.items() if name.startswith(topics.prefix) and "rows" in name] == [1, 1, 1]


@pytest.mark.kafka
def test_waiting_tasks_catch_up_together_and_a_move_sends_each_batch_one_way(scene, topics):
    for task, delivery in (("first", "shared"), ("second", "shared"), ("moved", "copy")):
        create_task_topics(scene.cluster, topics, task, scene.source, delivery)
        live = LiveSuite(
            task=task, owner="team", source=scene.source, version="", number=0, policy={"delivery": delivery}
        )
        produce(scene.broker, topics.suites, [{"key": task, "value": live.model_dump_json()}])
    scene.register("sound", "n > 0", delivery="shared")
    scene.send(rows(1, 2, 3, -4, 5, 6))
    with scene.validator():
        shares(scene, "sound", 2)
    for task in ("first", "second", "moved"):
        publish_suite(scene.broker, topics, suite(task, "n > 0"), scene.source, delivery="shared")
    scene.send(rows(7, 8, 9))
    with scene.validator():
        expected = [(0, 2, Share()), (3, 5, Share(withheld=((3, 5),))), (6, 8, Share())]
        assert shares(scene, "first", 3) == shares(scene, "second", 3) == shares(scene, "sound", 3) == expected
        # What was parked before the move still goes by copy.
        assert shares(scene, "moved", 1) == expected[2:]
    assert scene.values(topics.gated("moved")) == rows(1, 2, 3)
    decisions = map(BatchDecision.model_validate_json, scene.values(topics.decisions(scene.source)))
    assert all(("first" in decision.tasks) == ("second" in decision.tasks) for decision in decisions)


@pytest.mark.kafka
def test_a_task_that_waits_for_a_suite_gets_its_records_once_it_asks_for_them_unchecked(scene, topics):
    def announce(**policy):
        policy["delivery"] = "shared"
        live = LiveSuite(task="bare", owner="team", source=scene.source, version="", number=0, policy=policy)
        produce(scene.broker, topics.suites, [{"key": "bare", "value": live.model_dump_json()}])

    create_task_topics(scene.cluster, topics, "bare", scene.source, "shared")
    announce()
    scene.register("sound", "n > 0", delivery="shared")
    scene.send(rows(1, 2, 3))
    with scene.validator():
        shares(scene, "sound", 1)
        announce(on_failure="deliver")
        assert shares(scene, "bare", 1) == [(0, 2, Share(unvalidated="the task has no suite"))]


def test_a_shared_task_whose_topics_are_missing_waits_and_is_not_passed_over():
    roster = Roster("rides", ValidatorSettings())
    roster.update([GatedTask("billing", Policy(delivery="shared"), suite("billing", "n > 0"))], {"decisions.rides": 1})
    assert list(roster.tasks) == ["billing"] and roster.servable("billing") is None
