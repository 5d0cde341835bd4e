"""What becomes of a task that cannot be served, and of the others meanwhile."""

import json

import polars as pl
import pytest

from prismadv.stream import headers
from prismadv.stream.events import LiveSuite
from prismadv.stream.reference import BatchReference
from prismadv_services.kafka.admin import create_task_topics, create_topic
from tests.support.gate import rows, suite
from tests.support.kafka import eventually, produce, publish_suite, read_all
from tests.support.suites import check, holds
from tests.support.suites import suite as suite_of
from tests.support.trouble import faulty_suite, hard_rows, slow_suite

pytestmark = pytest.mark.kafka


def announce(scene, task, **policy):
    """A task whose suite has not arrived."""
    create_task_topics(scene.cluster, scene.topics, task, scene.source)
    live = LiveSuite(task=task, owner="team", source=scene.source, version="0" * 12, number=1, policy=policy)
    produce(scene.broker, scene.topics.suites, [{"key": task, "value": live.model_dump_json()}])


def test_parked_records_outlast_a_restart_and_arrive_first_as_they_were(scene, topics):
    scene.register("ready", "n > 0")
    announce(scene, "late")
    announce(scene, "eager", on_failure="deliver")
    values = rows(1, 2, 3, 4, -5, 6, 7, 8, 9)
    records = [{"value": value, "key": b"k", "headers": [("trace", b"t")]} for value in values]
    scene.send(records[:6])
    with scene.validator() as runtime:
        scene.verdicts(4)
        eventually(lambda: runtime.registry.get_sample_value("prismadv_held_seconds", {"task": "late"}))
        assert runtime.registry.get_sample_value("prismadv_suite_missing", {"task": "late"}) == 1
    assert scene.values(topics.gated("late")) == []
    marked = [dict(message.headers())[headers.UNVALIDATED] for message in read_all(scene.broker, topics.gated("eager"))]
    assert marked == [b"the task has no suite"] * 6

    publish_suite(scene.broker, topics, suite("late", "n > 0"), scene.source)
    scene.send(records[6:])
    with scene.validator():
        scene.verdicts(9)
    with scene.validator():
        scene.send(rows(10, 11, 12))
        scene.verdicts(12)

    def received(topic):
        return [
            (m.value(), m.key(), m.timestamp(), m.headers()[:1], m.headers()[-2:])
            for m in read_all(scene.broker, topic)
        ]

    assert received(topics.gated("late")) == received(topics.gated("ready"))
    assert scene.values(topics.gated("late")) == values[:3] + rows(7, 8, 9, 10, 11, 12)
    assert scene.values(topics.quarantine("late")) == values[3:6]
    assert scene.values(topics.pending("late")) == []


@pytest.mark.parametrize("trouble", ["error", "timeout"])
def test_one_tasks_trouble_holds_that_task_alone(scene, topics, trouble):
    for task in ("broken", "sound"):
        scene.register(task, "n > 0")
    publish_suite(scene.broker, topics, (slow_suite if trouble == "timeout" else faulty_suite)("broken"), scene.source)
    values = hard_rows(6)
    scene.send(values)
    with scene.validator(evaluation_seconds=1):
        assert {verdict.task for verdict in scene.verdicts(2)} == {"sound"}
        scene.register("broken", "n > 0")
        scene.verdicts(4)
    assert scene.values(topics.gated("broken")) == values


def test_a_topic_that_refuses_a_record_or_lacks_partitions_holds_its_task_alone(scene, topics):
    create_topic(scene.cluster, topics.gated("small"), 2, {"max.message.bytes": "100"})
    create_topic(scene.cluster, topics.gated("narrow"), 1)
    create_topic(scene.cluster, topics.pending("narrow"), 2)
    for task in ("narrow", "topicless"):
        publish_suite(scene.broker, topics, suite(task, "n > 0"), scene.source)
    for task in ("small", "sound"):
        scene.register(task, "n > 0")
    scene.send(rows(1, 2, 3))
    with scene.validator():
        assert [verdict.task for verdict in scene.verdicts(1)] == ["sound"]
    assert scene.values(topics.pending("small")) == scene.values(topics.pending("narrow")) == rows(1, 2, 3)


def test_an_evaluation_may_outlast_the_poll_interval(scene, topics):
    scene.register("task", "n > 0", on_failure="deliver")
    publish_suite(scene.broker, topics, slow_suite("task"), scene.source, on_failure="deliver")
    scene.send(hard_rows(3))
    impatient = {"max.poll.interval.ms": 2000, "session.timeout.ms": 2000, "heartbeat.interval.ms": 200}
    with scene.validator(kafka=impatient, evaluation_seconds=3) as runtime:
        [verdict] = scene.verdicts(1)
    assert verdict.unvalidated == "the evaluation took longer than 3 s"
    assert runtime.registry.get_sample_value("prismadv_failed_commits_total", {"source": scene.source}) == 0
    assert scene.values(topics.gated("task")) == hard_rows(3)


def test_only_offending_rows_are_held_where_the_checks_are_row_level(scene, topics):
    checks = [holds("n > 0"), check("mean", "< 10", column="n")]
    create_task_topics(scene.cluster, topics, "task", scene.source)
    publish_suite(scene.broker, topics, suite_of(*checks), scene.source, quarantine="rows")
    # The last batch's mean is too high only without its offending row.
    scene.send(rows(1, -2, 3, 50, 60, 70, 11, 12, -9))
    with scene.validator(mask_values=True):
        verdicts = scene.verdicts(3)
    assert [(verdict.decision, verdict.partial) for verdict in verdicts] == [("reject", True), *[("reject", False)] * 2]
    assert scene.values(topics.gated("task")) == rows(1, 3)
    assert scene.values(topics.quarantine("task")) == rows(-2, 50, 60, 70, 11, 12, -9)
    [result] = verdicts[0].results
    assert (result.observed, result.detail, [(r.row, r.values) for r in result.offending_rows]) == (
        None,
        None,
        [(2, {})],
    )


def test_the_records_whose_fields_or_items_offend_are_held(scene, topics):
    checks = [holds("`id.kind()` != 'absent'"), holds("`items[*].n.number()` > 0", where="`type.text()` = 'created'")]
    create_task_topics(scene.cluster, topics, "task", scene.source)
    publish_suite(scene.broker, topics, suite_of(*checks), scene.source, quarantine="rows")
    orders = [
        {"id": 1, "type": "created", "items": [{"n": 0}, {"n": -1}, {"n": "2"}, {}]},
        {"id": None, "type": "created", "items": []},
        {"id": 3, "type": "created", "items": [{"n": 1}, {"n": None}]},
        {"id": 4, "type": "refunded", "items": [{"n": -1}]},
        {"type": "created", "items": [{"n": 1}]},
        {"id": 6, "type": "created", "items": [{"n": 1}, {"n": 2.5}]},
    ]
    texts = [json.dumps(order).encode() for order in orders]
    scene.send(texts)
    with scene.validator():
        verdicts = scene.verdicts(2)
    assert scene.values(topics.gated("task")) == texts[1::2]
    assert scene.values(topics.quarantine("task")) == texts[::2]
    assert [(row.row, row.in_words()) for row in verdicts[1].results[0].offending_rows] == [(2, "id is absent")]


@pytest.mark.spark
def test_a_reference_is_its_own_batch_and_must_be_allowed_and_intact(scene, topics, tmp_path):
    def reference(name, values):
        pl.DataFrame({"n": values}).write_parquet(tmp_path / name)
        return {
            "value": BatchReference.to(str(tmp_path / name)).model_dump_json(),
            "headers": [(headers.REFERENCE, b"1")],
        }

    (tmp_path / "lake").mkdir()
    small, large = reference("lake/small.parquet", [-1, 2]), reference("lake/large.parquet", range(-1, 5000))
    good, outside = reference("lake/good.parquet", [1, 2]), reference("lake/../outside.parquet", [1])
    changed = reference("lake/changed.parquet", [1])
    reference("lake/changed.parquet", [2])
    (tmp_path / "lake/link.parquet").symlink_to(tmp_path / "outside.parquet")
    scene.register("task", "n > 0")
    scene.send([*rows(1), good, small, large, outside, changed, reference("lake/link.parquet", [1])])
    with scene.validator(engine="auto", spark_bytes=2000, locations={scene.source: [str(tmp_path / "lake")]}):
        verdicts = scene.verdicts(7)
    assert [verdict.rows for verdict in verdicts] == [1, 2, 2, 5001, 0, 0, 0]
    # Spark reads in place, and so names no rows.
    assert [len(verdict.results[0].offending_rows) for verdict in verdicts[2:4]] == [1, 0]
    assert scene.values(topics.gated("task")) == [*rows(1), good["value"].encode()]
    reasons = [dict(m.headers())[headers.REASON].decode() for m in read_all(scene.broker, topics.quarantine("task"))]
    assert [word in reason for word, reason in zip(["is outside", "checksum", "a link"], reasons[2:], strict=True)] == [
        True
    ] * 3
