"""No record stops the gate: one that cannot be copied is set aside, and its neighbours flow."""

import json
import random
import time
from types import SimpleNamespace
from uuid import uuid4

import pytest
from click.testing import CliRunner
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from prismadv.cli.main import cli
from prismadv.stream import headers
from prismadv.stream.client import GatedConsumer
from prismadv.stream.events import LiveSuite
from prismadv.stream.topics import Topics
from prismadv_services.kafka.admin import create_task_topics, create_topic, topic_config
from prismadv_services.kafka.set_aside import Stub
from prismadv_services.validator import sending
from tests.support.gate import Scene, rows, suite
from tests.support.kafka import eventually, produce, publish_suite, read_all
from tests.support.wire import produce_raw

pytestmark = pytest.mark.kafka

NOW, HOUR = int(time.time() * 1000), 3_600_000
CAFE = [(b"caf\xe9", b"x")]
STRICT = {"max.message.bytes": str(2**20), "message.timestamp.after.max.ms": str(HOUR)}


def padded(n, size):
    """Halves with gzip, and stays as it is with lz4."""
    return json.dumps({"n": n, "pad": random.Random(n).randbytes(size // 2).hex()}).encode()


def plain(n):
    return (rows(n)[0], b"k", NOW, [])


def configure(scene, topic, settings):
    entries = [ConfigEntry(k, v, incremental_operation=AlterConfigOpType.SET) for k, v in settings.items()]
    admin, resource = scene.cluster.admin(), ConfigResource("topic", topic, incremental_configs=entries)
    admin.incremental_alter_configs([resource])[resource].result()
    eventually(lambda: settings.items() <= topic_config(scene.cluster, topic).items())


def lenient_source(scene):
    configure(scene, scene.source, {"max.message.bytes": str(2**23), "message.timestamp.after.max.ms": str(2**62)})


def strict_task(scene, task, gated=None):
    """With topics from before they followed their source, on a broker that is capped at 1 MiB."""
    create_topic(scene.cluster, scene.topics.gated(task), 2, STRICT | (gated or {}))
    for name in (scene.topics.quarantine(task), scene.topics.pending(task), scene.topics.audit(task)):
        create_topic(scene.cluster, name, 2, STRICT)


def without_a_suite(scene, task):
    create_task_topics(scene.cluster, scene.topics, task, scene.source)
    waiting = LiveSuite(task=task, owner="team", source=scene.source, version="", number=0)
    produce(scene.broker, scene.topics.suites, [{"key": task, "value": waiting.model_dump_json()}])


def expire(scene, offset):
    admin = scene.cluster.admin()
    for answer in admin.delete_records([TopicPartition(scene.source, 0, offset)]).values():
        answer.result()


def places(scene, topic):
    return [tuple(headers.place_of(message)[1:]) for message in read_all(scene.broker, topic)]


def stubs(scene, topic):
    return {(stub := Stub.read(m)).offset: stub for m in read_all(scene.broker, topic) if headers.is_stub(m)}


def command(scene, *arguments, status=0, storage=None):
    environment = {"PRISMADV_TOPIC_PREFIX": scene.topics.prefix, "PRISMADV_BROKER": scene.broker}
    environment |= {"PRISMADV_STORAGE": storage}
    result = CliRunner().invoke(cli, ["quarantine", *map(str, arguments)], env=environment)
    assert result.exit_code == status, result.output
    return result


ODD = [
    plain(1),
    (rows(2)[0], b"k", NOW, CAFE),
    (padded(3, 1_400_000), b"k", NOW, []),
    (padded(4, 2_400_000), b"k", NOW, [(b"trace", None)]),
    (rows(5)[0], b"k", NOW + 2 * HOUR, []),
    (rows(6)[0], b"k", 0, []),
    (rows(7)[0], b"k", NOW, [(b"prismadv.place", b"1s 0 0 1"), (b"prismadv.released", b"by a producer")]),
    plain(8),
]


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    """One odd batch for a task with strict topics, one whose topics follow the source, and one that had to wait."""
    scene, storage = Scene(broker, Topics(f"a{uuid4().hex[:8]}.")), str(tmp_path_factory.mktemp("storage"))
    lenient_source(scene)
    for task in ("strict", "parked"):
        strict_task(scene, task)
    for task in ("strict", "roomy"):
        scene.register(task, "n > 0")
    without_a_suite(scene, "parked")
    produce_raw(broker, scene.source, ODD, codec="gzip")
    with scene.validator(batch_rows=len(ODD), storage=storage) as runtime:
        scene.verdicts(2)
        parked = stubs(scene, scene.topics.pending("parked"))
        expire(scene, len(ODD))
        publish_suite(broker, scene.topics, suite("parked", "n > 0"), scene.source)
        verdicts = {verdict.task: verdict for verdict in scene.verdicts(3)}
    counted = runtime.registry.get_sample_value
    return SimpleNamespace(scene=scene, storage=storage, parked=parked, verdicts=verdicts, counted=counted)


@pytest.mark.parametrize("task", ["strict", "parked"])
def test_what_cannot_be_copied_is_set_aside_and_the_rest_is_a_whole_batch(site, task):
    scene, topics = site.scene, site.scene.topics
    assert places(scene, topics.gated(task)) == [(offset, at, 5) for at, offset in enumerate((0, 2, 5, 6, 7))]
    assert places(scene, topics.quarantine(task)) == [(1, 0, 3), (3, 1, 3), (4, 2, 3)]
    causes = [stub.cause for stub in stubs(scene, topics.quarantine(task)).values()]
    assert all(word in cause for word, cause in zip(("UTF-8", "too large", "timestamp"), causes, strict=True))
    assert (site.verdicts[task].set_aside, site.verdicts[task].is_of_whole_batch) == (3, False)
    assert site.counted("prismadv_set_aside_records_total", {"task": task}) == 3
    assert site.parked.keys() == {1, 3, 4}
    with GatedConsumer(task, scene.broker, topic_prefix=topics.prefix) as consumer:
        batch = next(consumer)
        assert ([record["n"] for record in batch.records], batch.released) == ([1, 3, 6, 7, 8], False)


def test_a_topic_that_takes_a_large_record_gets_it(site):
    delivered = {headers.place_of(m).offset: m for m in read_all(site.scene.broker, site.scene.topics.gated("roomy"))}
    assert [delivered[offset].value() for offset in (2, 3)] == [ODD[2][0], ODD[3][0]]


def test_the_timestamp_zero_does_not_become_the_present(site):
    message = read_all(site.scene.broker, site.scene.topics.gated("strict"))[2]
    assert (message.timestamp()[1], headers.read(message)[0]) == (1, (headers.TIMESTAMP, b"0"))


def test_the_commands_find_the_originals_in_the_storage_or_say_that_they_are_gone(site):
    scene, batch = site.scene, site.verdicts["parked"].batch
    assert "set aside" in command(scene, "list", "parked").output
    assert '{"n": 4, "pad"' in command(scene, "show", "parked", batch, storage=site.storage).output
    exported = command(scene, "show", "parked", batch, "--raw", storage=site.storage)
    lines = list(map(json.loads, exported.stdout.splitlines()))
    assert [line["value"].encode() for line in lines] == [ODD[offset][0] for offset in (1, 3, 4)]
    assert [line.get("headers") for line in lines] == [None, [["trace", None]], []]
    assert "offset 1 is incomplete" in exported.stderr

    assert f"gone from {scene.source}" in command(scene, "show", "parked", batch).output
    assert "value" not in json.loads(command(scene, "show", "parked", batch, "--raw").stdout.splitlines()[0])
    assert "needs PRISMADV_STORAGE" in command(scene, "release", "parked", batch, "--force", status=2).output


def test_a_release_delivers_what_it_can_and_says_why_the_rest_stays(site):
    scene, batch, gated = site.scene, site.verdicts["strict"].batch, site.scene.topics.gated("strict")

    def release(*options, status=0):
        return command(scene, "release", "strict", batch, *options, status=status, storage=site.storage).output

    assert "nothing was released: offset 1" in release(status=2)
    forced = release("--force")
    assert all(words in forced for words in ("kept offset 3", "too large", "kept offset 4", "left off 1", "2 still"))
    configure(scene, gated, {"max.message.bytes": str(2**23), "message.timestamp.after.max.ms": str(2**62)})
    assert "2 records" in release()
    released = [m for m in read_all(scene.broker, gated) if headers.mark(m, headers.RELEASED)]
    assert [(m.value(), m.timestamp()[1]) for m in released] == [(ODD[at][0], ODD[at][2]) for at in (1, 3, 4)]


def test_without_storage_a_parked_stub_is_read_from_the_source_while_that_has_it(scene, topics):
    without_a_suite(scene, "task")
    produce_raw(scene.broker, scene.source, [(value, b"k", NOW, CAFE) for value in rows(1, -2)] + [plain(3)])
    with scene.validator():
        eventually(lambda: len(scene.values(topics.pending("task"))) == 3)
        expire(scene, 1)
        publish_suite(scene.broker, topics, suite("task", "n > 0"), scene.source, quarantine="rows")
        (verdict,) = scene.verdicts(1)
    assert (verdict.rows, verdict.set_aside, scene.values(topics.gated("task"))) == (2, 2, rows(3))
    gone, rejected = map(json.loads, command(scene, "show", "task", verdict.batch, "--raw").stdout.splitlines())
    assert "no copy was saved" in gone["lacking"]
    assert (rejected["reason"], rejected["value"]) == ("rejected", '{"n": -2}')


def test_a_low_limit_and_a_missing_key_cost_only_the_records_at_fault(scene, topics):
    strict_task(scene, "task", {"max.message.bytes": "20000", "cleanup.policy": "compact"})
    scene.register("task", "n > 0")
    records = [
        (padded(n, 60_000 if n == 50 else 2_000), None if n % 40 == 0 else b"%d" % n, NOW, []) for n in range(1, 101)
    ]
    produce_raw(scene.broker, scene.source, records)
    with scene.validator(batch_rows=100):
        scene.verdicts(1)
    assert stubs(scene, topics.quarantine("task")).keys() == {39, 49, 79}
    assert len(scene.values(topics.gated("task"))) == 97


@pytest.mark.parametrize("name", ["compression.type", "compression.codec"])
def test_the_users_codec_is_the_only_one(scene, topics, monkeypatch, name):
    codecs = set()
    monkeypatch.setattr(sending, "Producer", lambda config: codecs.add(config["compression.type"]) or Producer(config))
    strict_task(scene, "task")
    scene.register("task", "n > 0")
    produce_raw(scene.broker, scene.source, [plain(1), ODD[2], plain(3)], codec="gzip")
    with scene.validator(kafka={name: "snappy"}):
        scene.verdicts(1)
    assert (codecs, scene.values(topics.gated("task"))) == ({"snappy"}, rows(1, 3))


def test_unreadable_headers_stay_harmless_however_often_they_are_read(scene, topics):
    create_task_topics(scene.cluster, topics, "task", scene.source)
    stamp = [(b"prismadv.batch", b"s:0:0-0"), (b"prismadv.place", b"1 0 0 1")]
    for name in (topics.gated("task"), topics.quarantine("task")):
        # Enough for the interpreter to specialise the call.
        produce_raw(scene.broker, name, [(b"{}", None, NOW, CAFE * 2 + stamp)] * 200 + [(b"{}", None, NOW, stamp)])
    messages = read_all(scene.broker, topics.gated("task"))[:200]
    assert {headers.read(message) for message in messages * 2} == {None}
    assert "holds no batch" in command(scene, "list", "task").output
    with GatedConsumer("task", scene.broker, topic_prefix=topics.prefix) as consumer:
        assert next(consumer).messages[0].offset() == 200
