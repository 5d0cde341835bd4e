import json
import time
from threading import Timer
from types import SimpleNamespace
from uuid import uuid4

import pytest
from click.testing import CliRunner
from confluent_kafka import Producer

from prismadv.cli.main import cli
from prismadv.errors import BrokerError
from prismadv.stream import headers
from prismadv.stream.client import GatedConsumer
from prismadv.stream.events import LiveSuite, Release
from prismadv.stream.topics import Topics
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_task_topics
from prismadv_services.quarantine.reading import QuarantineError
from prismadv_services.quarantine.releasing import Releaser
from tests.support.gate import Scene, rows, suite
from tests.support.kafka import produce, publish_suite, read_all

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def site(broker):
    """Partition 1 has a batch with a bad row, an old one with a tombstone, and one with an undecodable record."""
    scene = Scene(broker, Topics(f"q{uuid4().hex[:8]}."))
    for task, policy in {"whole": {}, "raced": {}, "part": {"quarantine": "rows"}}.items():
        scene.register(task, "n > 0", **policy)
    create_task_topics(scene.cluster, scene.topics, "new", scene.source)
    waiting = LiveSuite(task="new", owner="team", source=scene.source, version="", number=0)
    produce(broker, scene.topics.suites, [{"key": "new", "value": waiting.model_dump_json()}])
    values = [*rows(1, -2, 3), *rows(-4), None, *rows(6), *rows(7, 8), b"\x1b[2J\xff"]
    own = [("trace", b"\xfe"), ("trace", None)]
    records = [{"value": value, "key": b"k%d" % at, "headers": own, "partition": 1} for at, value in enumerate(values)]
    records[3]["timestamp"] = int(time.time() - 6 * 86_400) * 1000
    scene.send(records)
    with scene.validator():
        scene.verdicts(9)

    def run(*arguments, status=0):
        environment = {"PRISMADV_TOPIC_PREFIX": scene.topics.prefix, "PRISMADV_BROKER": broker}
        result = CliRunner().invoke(cli, list(map(str, arguments)), env=environment)
        assert result.exit_code == status, result.output
        return result.output

    def released(task):
        return [m for m in read_all(broker, scene.topics.gated(task)) if headers.RELEASED in dict(m.headers())]

    batches = [f"{scene.source}:1:{first}-{first + 2}" for first in (0, 3, 6)]
    return SimpleNamespace(scene=scene, run=run, released=released, batches=batches)


def test_list_and_show_name_the_checks_and_keep_every_byte(site, tmp_path):
    first, _, odd = site.batches
    (line,) = [line for line in site.run("quarantine", "list", "part").splitlines() if line.startswith(first)]
    assert line.split(maxsplit=5)[2:] == ["1", "held", "rejected", "n > 0"]
    assert "newest 1 of 3" in site.run("quarantine", "list", "part", "--limit", 1)
    assert "expected n > 0" in site.run("quarantine", "show", "part", first)
    assert r"key k8: \x1b[2J\xff" in site.run("quarantine", "show", "part", odd)
    site.run("quarantine", "show", "part", odd, "-o", tmp_path / "records.jsonl")
    saved = json.loads((tmp_path / "records.jsonl").read_text())
    assert (saved["offset"], saved["key"], saved["value"]) == (8, "k8", {"base64": "G1sySv8="})
    assert saved["headers"] == [["trace", {"base64": "/g=="}], ["trace", None]]
    assert "holds no batch" in site.run("quarantine", "show", "part", "other:7:0-1", status=2)
    assert "not a batch's id" in site.run("quarantine", "show", "part", "7", status=2)
    assert "registered?" in site.run("quarantine", "list", "nobody", status=2)


def test_a_whole_batch_is_released_once_it_passes_and_keeps_its_id(site):
    scene, (first, gapped, odd), release = site.scene, site.batches, ("quarantine", "release", "whole")
    assert "still fails" in site.run(*release, first, status=2)
    publish_suite(scene.broker, scene.topics, lenient := suite("whole", "n > -9"), scene.source, 2)
    assert "cannot be decoded" in site.run(*release, first, odd, status=2)
    assert "would release" in site.run(*release, first, "--dry-run")
    assert not site.released("whole")

    assert "arrive after newer ones" in site.run(*release, gapped, first, first, "--by", "on-call")
    released, source = site.released("whole"), read_all(scene.broker, scene.source)
    assert [(m.key(), m.value(), m.partition(), m.headers()[: -headers.STAMPED - 1]) for m in released] == [
        (m.key(), m.value(), 1, m.headers()) for m in source[:6] if m.value()
    ]
    assert released[0].timestamp() == source[0].timestamp()
    assert released[3].timestamp() > source[5].timestamp()
    events = [Release.model_validate_json(value) for value in scene.values(scene.topics.releases)]
    assert [(e.batch, e.by, e.forced, e.suite_version) for e in events if e.task == "whole"] == [
        (batch, "on-call", False, lenient.version) for batch in (first, gapped)
    ]
    assert "already released by 'on-call'" in site.run(*release, first, "--force", status=2)
    assert site.run("quarantine", "list", "whole").count(" released ") == 2

    with GatedConsumer("whole", scene.broker, topic_prefix=scene.topics.prefix) as consumer:
        assert [next(consumer).id for _ in range(3)] == [odd, first, gapped]
    assert json.loads(site.run("status", "whole", "--json"))["consumer_lag"] == {"records": 2, "exact": True}


def test_part_of_a_batch_gets_an_id_of_its_own(site):
    first, _, odd = site.batches
    site.run("quarantine", "release", "part", first, odd, "--force")
    assert [headers.place_of(m)._replace(offset=None) for m in site.released("part")] == [
        (f"{b}/released", None, 0, 1) for b in (first, odd)
    ]


def test_of_two_operators_who_race_only_one_releases(site, monkeypatch):
    scene, (first, gapped, _) = site.scene, site.batches
    settings = ValidatorSettings(broker=scene.broker, topic_prefix=scene.topics.prefix)
    slow, quick = Releaser(settings, "raced"), Releaser(settings, "raced")
    plan, write = slow.plan([first], None, "slow", force=True), slow._write

    def overtaken(producer, planned):
        write(producer, planned)
        producer.flush()
        quick.release(plan)

    monkeypatch.setattr(slow, "_write", overtaken)
    with pytest.raises(BrokerError, match="not confirmed"):
        slow.release(plan)
    assert len(site.released("raced")) == 3

    # Another task's open transaction hides a release from readers until it ends.
    plan = quick.plan([gapped], None, "quick", force=True)
    other = Producer(scene.cluster.producer_config({"transactional.id": f"{scene.source}.other"}))
    other.init_transactions(30)
    other.begin_transaction()
    other.produce(scene.topics.releases, b"{}", b"other/batch")
    other.flush()
    quick.quarantine.releases, releases = (lambda *_, **__: {}), quick.quarantine.releases
    quick.release(plan)
    quick.quarantine.releases = releases
    (ending := Timer(1, other.abort_transaction, [30])).start()
    with pytest.raises(QuarantineError, match="already released"):
        quick.release(plan)
    ending.join()


def test_status_counts_records_and_not_transaction_markers(site):
    producer = Producer(site.scene.cluster.producer_config({"transactional.id": f"{site.scene.source}.writer"}))
    producer.init_transactions(30)
    for value in rows(1, 2):
        producer.begin_transaction()
        producer.produce(site.scene.source, value, partition=0)
        producer.commit_transaction(30)
    found = {line["task"]: line for line in map(json.loads, site.run("status", "--json").splitlines())}
    part, new = found["part"], found["new"]
    assert (part["policy"]["quarantine"], part["suite_number"], part["consumer_lag"]) == ("rows", 1, None)
    assert (part["rates"]["batches"], part["rates"]["rejected"]) == (3, 2)
    assert (part["validator_lag"]["records"], part["parked"]["records"]) == (2, 0)
    assert (new["suite_version"], new["parked"]["records"], new["rates"]["rejected_share"]) == (None, 9, None)
    assert "validator 2, parked 9, consumer unknown" in site.run("status", "new")
    assert "no task nobody" in site.run("status", "nobody", status=2)
