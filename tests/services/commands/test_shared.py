"""The commands on tasks with shared delivery, with a real generator and gate."""

import json
from contextlib import closing

import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer
from confluent_kafka.admin import NewPartitions

from prismadv.cli.main import cli
from prismadv.stream import headers
from prismadv.stream.decisions import BatchDecision
from prismadv.suites.suite import save_suite
from prismadv_services.adoption.groups import Group
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_task_topics, create_topic
from tests.support.gate import Scene, rows
from tests.support.generator import CODE, prepare
from tests.support.kafka import eventually, produce, read_all
from tests.support.suites import check, suite

pytestmark = pytest.mark.kafka

SOURCES = ("moved", "adopted", "waiting", "grown", "decisions.{prefix}moved")


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    site = prepare(broker, folder)
    prefix = site.topics.prefix
    site.cluster, site.task = (scene := Scene(broker, site.topics)).cluster, folder / "task.py"
    site.task.write_text(CODE)
    site.sample.write_text("n,note\n1,a\n2,b\n")
    sources = [prefix + name.format(prefix=prefix) for name in SOURCES]
    for source in sources[:-1]:
        create_topic(site.cluster, source, 2)
    site.settings["owners"] = {"red": [*sources, site.topics.gated("moved")]}
    with ServiceProcess("generator", site.settings, folder) as generator:
        generator.wait_until_ready()
        with scene.validator():
            yield site


@pytest.fixture(autouse=True)
def _short_quiet(monkeypatch):
    monkeypatch.setattr("prismadv_services.adoption.removal._QUIET_SECONDS", 0.3)


def run(site, *arguments, status=0):
    environment = {"PRISMADV_TOPIC_PREFIX": site.topics.prefix, "PRISMADV_BROKER": site.broker}
    result = CliRunner().invoke(cli, list(map(str, arguments)), env=environment | {"PRISMADV_OWNERS": '{"red": []}'})
    assert result.exit_code == status, (result.output, result.exception)
    return result.output


def register(site, name, source, *options, status=0):
    files = (site.task, "--sample", site.sample)
    return run(site, "register", *files, "--name", name, "--source", source, *options, status=status)


def widths(site, task):
    kinds, counts = ("gated", "quarantine", "audit", "pending", "outcomes"), site.cluster.partition_counts()
    return {kind: counts[name] for kind in kinds if (name := getattr(site.topics, kind)(task)) in counts}


def decided(site, source, task):
    found = (BatchDecision.model_validate_json(m.value()) for m in read_all(site.broker, site.topics.decisions(source)))
    return sorted((d.partition, d.first_offset, d.last_offset) for d in found if task in d.tasks)


def send(site, source, partition, *numbers):
    produce(site.broker, source, [{"value": value, "partition": partition} for value in rows(*numbers)])


def test_a_task_keeps_its_delivery_and_its_quarantine_through_a_move(site, tmp_path):
    source, gated = f"{site.topics.prefix}moved", site.topics.gated("moved")
    assert "prismadv.Consumer" in register(site, "moved", source, "--delivery", "shared")
    assert "delivery shared" in register(site, "moved", source)
    assert "all topics exist" in run(site, "topics", "--task", "moved", "--source", source)
    assert widths(site, "moved") == {"gated": 1, "quarantine": 1, "outcomes": 1}
    assert "0 failed, 0 warning" in run(site, "doctor", "--source", source)
    assert "cannot be a source" in register(site, "peek", site.topics.decisions(source), status=2)
    assert "only released records" in register(site, "chained", gated, status=2)

    send(site, source, 0, 0, 1, 2)
    send(site, source, 1, 0, 3, 4, 0, 5, 6)
    eventually(lambda: len(decided(site, source, "moved")) == 3)
    batches = [f"{source}:{span}" for span in ("0:0-2", "1:0-2", "1:3-5", "1:6-8")]
    run(site, "quarantine", "release", "moved", batches[1], "--force")

    assert "may take over" in run(site, "mode", "moved", "--delivery", "copy", "--audit", 0.5)
    assert set(widths(site, "moved").values()) == {1, 2}
    # The gate takes up a policy a moment after the answer.
    eventually(lambda: send(site, source, 0, 7, 8, 9) or len(read_all(site.broker, gated)) > 3)
    send(site, source, 1, 0, 10, 11)
    eventually(lambda: all(batch in run(site, "quarantine", "list", "moved") for batch in batches))
    run(site, "quarantine", "show", "moved", batches[2], "-o", tmp_path / "held.jsonl")
    assert [json.loads(line)["offset"] for line in (tmp_path / "held.jsonl").open()] == [3, 4, 5]
    run(site, "quarantine", "release", "moved", batches[3], batches[2], "--force")
    assert "is live" in run(site, "quarantine", "dismiss", "moved", batches[0], "--override-demands")
    released = [m for m in read_all(site.broker, gated) if headers.mark(m, headers.RELEASED)]
    places = [[headers.place_of(m).batch for m in released if m.partition() == number][::3] for number in (0, 1)]
    assert places == [[batches[1], batches[0]], batches[2:]]

    register(site, "chained", gated)
    assert "as its source" in run(site, "mode", "moved", "--delivery", "shared", status=2)
    assert "give off, shadow or enforce" in run(site, "mode", "moved", status=2)


def test_batches_that_interleave_in_the_quarantine_are_whole(site):
    create_task_topics(site.cluster, site.topics, "mixed", site.source, "shared")
    marks = [(headers.SUITE, "v"), (headers.CHECKS, ""), (headers.REASON, "rejected")]
    records = [
        {
            "value": f"{partition}.{at}",
            "headers": [*marks, (headers.BATCH, f"s:{partition}:0-1"), (headers.PLACE, f"1 {at} {at} 2")],
        }
        for at in range(2)
        for partition in (3, 4)
    ]
    produce(site.broker, site.topics.quarantine("mixed"), records)
    shown = run(site, "quarantine", "show", "mixed", "s:3:0-1", "--raw")
    assert [json.loads(line)["value"] for line in shown.splitlines()] == ["3.0", "3.1"]


def test_a_running_group_is_adopted_where_it_stands_and_the_decisions_go_with_the_last_task(site):
    source, name = f"{site.topics.prefix}adopted", f"{site.topics.prefix}app"
    group, decisions = Group(site.cluster, name), site.topics.decisions(source)
    for partition in (0, 1):
        send(site, source, partition, *range(1, 7))
    register(site, "first", source, "--delivery", "shared")
    eventually(lambda: len(decided(site, source, "first")) == 4)
    group.commit(source, {0: 3, 1: 6}, "")
    adopt = ("adopt", site.task, "--sample", site.sample, "--source", source, "--group", name, "--name")

    with closing(Consumer(site.cluster.consumer_config(name))) as consumer:
        consumer.subscribe([source])
        eventually(lambda: consumer.poll(0.1))
        assert "need not stop" in run(site, *adopt, "second", "--delivery", "shared")
        assert "is already live" in run(site, *adopt, "second")
        assert eventually(lambda: decided(site, source, "second")) == [(0, 3, 5)]
        found = json.loads(run(site, "status", "second", "--json"))
        assert found["consumers"] == [{"group": name, "active": True, "lag": {"records": 3, "exact": True}}]
        assert (found["policy"]["delivery"], found["remarks"]) == ("shared", [])
        assert "still reading" in run(site, "remove", "second", status=2)
    assert "goes on from its offsets" in run(site, "adopt", "second", "--back")
    assert "prismadv mode" in run(site, *adopt, "second", "--delivery", "copy", status=2)
    assert group.offsets(source, (0, 1)) == {0: 3, 1: 6}

    register(site, "third", source, "--delivery", "shared", "--group", name)
    assert eventually(lambda: decided(site, source, "third")) == [(0, 3, 5)]
    group.commit(source, {0: 1}, "")
    assert "no decision covers the offsets 1 to 2" in run(site, *adopt, "third", status=2)
    send(site, source, 1, 1, 2)
    group.commit(source, {1: 8}, "")
    assert "ahead of the gate" in run(site, "status", "third")
    produce(site.broker, site.topics.gated("third"), rows(1))
    assert "to its end" in run(site, "adopt", "third", "--back", status=2)

    assert "has not read 5 records" in run(site, "remove", "second", "--delete-topics", status=2)
    for task in ("second", "third"):
        assert decisions not in run(site, "remove", task, "--delete-topics", "--force")
    run(site, "remove", "first")
    assert f"deleted the topic {decisions}" in run(site, "remove", "first", "--delete-topics")


def test_waiting_records_are_counted_and_can_be_drained(site, tmp_path):
    source = f"{site.topics.prefix}waiting"
    # The gate has no such table, so the check cannot run.
    needy = suite(check("membership", columns=["n"], reference="shops"), task="waiting")
    save_suite(needy, file := tmp_path / "suite.json")
    run(site, "register", file, "--source", source, "--delivery", "shared")
    send(site, source, 0, 1, 2, 3)
    eventually(lambda: "waiting up to 3" in run(site, "status", "waiting"))
    assert "has yet to get up to 3 records" in run(site, "remove", "waiting", status=2)
    assert "drained up to 3 records" in run(site, "remove", "waiting", "--parked", "drain")
    assert decided(site, source, "waiting") == [(0, 0, 2)]


def test_a_task_that_was_copied_does_not_follow_its_source_once_it_is_shared(site):
    source = f"{site.topics.prefix}grown"
    register(site, "grown", source)
    assert "gets only released records" in run(site, "mode", "grown", "shadow", "--delivery", "shared")
    eventually(lambda: send(site, source, 0, 1, 2, 3) or decided(site, source, "grown"))
    admin = site.cluster.admin()
    admin.create_partitions([NewPartitions(source, 3)])[source].result()
    eventually(lambda: site.cluster.partition_counts()[source] == 3)
    register(site, "grown", source)
    assert site.cluster.partition_counts()[site.topics.decisions(source)] == 3
    assert max(widths(site, "grown").values()) == 2
    assert "withheld records too" in run(site, "mode", "grown", "enforce")
