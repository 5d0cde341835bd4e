"""Reference tables that are compacted topics, and the wait for a late key."""

import json
import random
import time

import pytest
from confluent_kafka import Producer

from prismadv import Validator
from prismadv.stream.events import LiveSuite, SuiteVersion
from prismadv.tables import decode_records
from prismadv.validation.references import LiveKeys, LiveTable
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_task_topics, create_topic
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.quarantine.reading import QuarantineError
from prismadv_services.quarantine.releasing import Releaser
from prismadv_services.validator import reference_rows
from prismadv_services.validator.reference_rows import Rows, rows_of
from prismadv_services.validator.waiting import cut_by_time, wait_for_keys
from tests.support.gate import rows
from tests.support.kafka import eventually, produce
from tests.support.suites import check, suite

KNOWN = suite(check("membership", columns=["n"], reference="customers", reference_columns=["id"]))
HOUR = 3600


def register(scene, task, topic, **policy):
    create_task_topics(scene.cluster, scene.topics, task, scene.source, policy.get("delivery", "copy"))
    own = KNOWN.revised(task=task)
    place = {"task": task, "owner": "team", "source": scene.source, "references": {"customers": topic}}
    live = LiveSuite(version=own.version, number=1, policy=policy, **place)
    version = {"key": f"{task}/{own.version}", "value": SuiteVersion(suite=own).model_dump_json()}
    produce(scene.broker, scene.topics.suites, [version, {"key": task, "value": live.model_dump_json()}])


def customer(number, **more):
    return {"key": str(number), "value": json.dumps({"id": number, "name": "x"}), **more}


def aged(values, seconds):
    return [{"value": value, "timestamp": int((time.time() - seconds) * 1000)} for value in values]


def batch_at(*times):
    return SourceBatch("s", 0, 0, [(b"{}", None, int(at * 1000), [], offset) for offset, at in enumerate(times)])


def outcome(validator, texts):
    [verdict] = validator.validate(decode_records(texts)[0])
    return [(result.status, result.observed, result.offending_rows) for result in verdict.results]


@pytest.mark.parametrize(
    ("values", "compared"),
    [
        ([1, 2, 3, 4], {}),
        (["1", "2", "a", "b"], {}),
        ([1, 2.5, 3, "3", "x", None], {}),
        ([" A", "X ", "2"], {"expressions": ["upper(n)"], "reference_expressions": ["trim(id)"]}),
    ],
)
def test_a_copy_that_follows_the_changes_judges_as_the_whole_table_does(values, compared, monkeypatch):
    known = suite(check("membership", columns=["n"], reference="customers", reference_columns=["id"], **compared))
    monkeypatch.setattr(reference_rows, "_MIN_CHANGES_KEPT", 1)
    chance, latest, kept, serial, wholes = random.Random(0), {}, Rows(("id",)), None, 0
    for _ in range(25):
        for _ in range(chance.choice([1, 1, 6])):
            key, text = b"%d" % chance.randrange(4), json.dumps({"id": chance.choice(values)}).encode()
            latest[key] = text if chance.random() < 0.8 else None
            kept.apply([(key, latest[key] and rows_of([text], ("id",))[0])])
        delta = kept.since(serial)
        if delta.is_whole:
            keys, wholes = LiveKeys(1), wholes + 1
            live = Validator([known], references={"customers": LiveTable({("id",): keys})})
        keys.change(delta.added, delta.removed)
        serial = delta.serial
        table, _ = decode_records([b'{"id": null}', *filter(None, latest.values())])
        batch = [json.dumps({"n": value}).encode() for value in chance.choice([[1, 2, 3, None], ["1", "a", "x"]])]
        assert outcome(live, batch) == outcome(Validator([known], references={"customers": table}), batch)
    assert 1 < wholes < 20


def test_the_wait_goes_by_the_records_own_time():
    now = time.time()
    assert wait_for_keys(batch_at(now - 100, now - 20), 60, (), now).latest == pytest.approx(now + 40, abs=0.01)
    assert wait_for_keys(batch_at(now - 20, now + HOUR), 60, (), now).latest == pytest.approx(now + 40, abs=0.01)
    for times in ([now - 61], [now + HOUR], [-0.001]):
        assert wait_for_keys(batch_at(*times), 60, (), now) is None
    parts = cut_by_time([batch_at(now - 900, now - 61, now - 50, now - 48, now - 3)], 60, 5)
    assert [(part.first_offset, part.last_offset) for part in parts] == [(0, 1), (2, 3), (4, 4)]


@pytest.mark.kafka
def test_only_the_tasks_that_lack_a_key_wait_and_in_order(scene, topics):
    customers = f"{topics.prefix}customers"
    create_topic(scene.cluster, customers, 2)
    produce(scene.broker, customers, [customer(1), customer(2, partition=1), customer(9), {"key": "9"}])
    produce(scene.broker, customers, [{"key": "1", "value": b"\xff"}])
    writer = Producer(scene.cluster.config({"transactional.id": customers}))
    writer.init_transactions(30)
    writer.begin_transaction()
    writer.produce(customers, **customer(8))
    writer.flush(30)
    writer.abort_transaction(30)
    register(scene, "copied", customers, key_wait_seconds=HOUR, quarantine="rows")
    register(scene, "shared", customers, key_wait_seconds=HOUR, delivery="shared", on_failure="deliver")
    register(scene, "brief", customers, key_wait_seconds=2)
    register(scene, "shadow", customers, key_wait_seconds=HOUR, mode="shadow")
    scene.register("other", "n > 0")

    def verdicts(task, count):
        eventually(lambda: sum(verdict.task == task for verdict in scene.verdicts(0)) >= count)
        return [verdict for verdict in scene.verdicts(0) if verdict.task == task]

    def decisions(task, count):
        return [verdict.decision for verdict in verdicts(task, count)]

    with scene.validator(evaluations=2) as runtime:
        value = runtime.registry.get_sample_value
        eventually(lambda: value("prismadv_reference_bytes", {"topic": customers}))
        # Their time is up: one customer was deleted, and one never committed.
        scene.send(aged(rows(1, 9, 2, 8, 1, 2), 2 * HOUR))
        assert decisions("shared", 2) == decisions("shadow", 2) == ["reject", "reject"]
        scene.send(aged(rows(1, 3, 2, 2, 2, 1), 0))
        assert decisions("other", 4) == ["pass"] * 4
        assert decisions("brief", 4)[2:] == ["reject", "pass"]
        doubted = verdicts("shadow", 4)[2]
        assert (doubted.decision, [result.severity for result in doubted.results]) == ("pass", ["warning"])
        assert len(verdicts("copied", 2)) == len(verdicts("shared", 2)) == 2
        assert value("prismadv_key_waits_total", {"task": "copied"}) >= 1
        assert [value("prismadv_check_errors_total", {"task": task}) for task in ("copied", "shared")] == [0, 0]
        assert value("prismadv_undecodable_references_total", {"topic": customers}) == 1

    releaser = Releaser(
        ValidatorSettings(broker=scene.broker, topic_prefix=topics.prefix), "brief", {"customers": customers}
    )
    held = [verdicts("brief", 4)[2].batch]
    with pytest.raises(QuarantineError, match="still fails"):
        releaser.plan(held, KNOWN.revised(task="brief"), "me", force=False)
    with scene.validator() as runtime:
        eventually(lambda: runtime.registry.get_sample_value("prismadv_key_waits_total", {"task": "shared"}))
        produce(scene.broker, customers, [customer(3)])
        assert decisions("copied", 4)[2:] == decisions("shared", 4)[2:] == ["pass", "pass"]
    assert scene.values(topics.gated("copied")) == rows(1, 2, 1, 2, 1, 3, 2, 2, 2, 1)
    assert scene.values(topics.quarantine("copied")) == rows(9, 8)
    assert [plan.event.records for plan in releaser.plan(held, KNOWN.revised(task="brief"), "me", force=False)] == [3]


@pytest.mark.kafka
def test_a_table_that_cannot_be_had_is_a_failure_with_its_cause(scene, topics):
    large, late, odd = (f"{topics.prefix}{name}" for name in ("large", "late", "odd"))
    for topic, records in ((large, map(customer, range(10))), (odd, [{"key": "1", "value": '{"code": 1}'}])):
        create_topic(scene.cluster, topic, 1)
        produce(scene.broker, topic, records)
    for task, topic in (("large", large), ("absent", late), ("odd", odd)):
        register(scene, task, topic, on_failure="deliver")
    register(scene, "held", late)
    scene.send(rows(1, 1, 1))
    with scene.validator(reference_bytes=1000):
        causes = {verdict.task: verdict.unvalidated for verdict in scene.verdicts(3)}
        assert causes.keys() == {"large", "absent", "odd"}
        assert "larger than the limit of 1,000 bytes" in causes["large"]
        assert "does not exist" in causes["absent"]
        assert "none of its records has 'id'" in causes["odd"]
        create_topic(scene.cluster, late, 1)
        produce(scene.broker, late, [customer(1)])
        eventually(lambda: scene.values(topics.gated("held")) == rows(1, 1, 1))


@pytest.mark.spark
def test_spark_judges_against_a_table_that_changes():
    keys = LiveKeys(1)
    validator = Validator([KNOWN], "spark", {"customers": LiveTable({("id",): keys})}, splitting=[KNOWN.task])
    batch, _ = decode_records(rows(1, 2, None))
    keys.change([b"[1]"], [])
    assert validator.validate(batch)[0].held == (1,)
    keys.change([b"[2]"], [])
    assert validator.validate(batch)[0].decision == "pass"
