import json
import time
from contextlib import ExitStack, closing

import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, TopicPartition

from prismadv.cli.main import cli
from prismadv.stream.events import LiveSuite, Start
from prismadv.stream.kafka import Cluster
from prismadv_services.adoption.removal import remove_task
from prismadv_services.adoption.sampling import held_records
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_topic
from tests.services.test_security import TOPICS, Site
from tests.support.gate import rows
from tests.support.generator import CODE
from tests.support.kafka import eventually, produce, read_all
from tests.support.secure_kafka import documented_acls
from tests.support.wire import produce_raw

pytestmark = pytest.mark.kafka


def state_group(broker, topics, task, group, **fields):
    pointer = [message.value() for message in read_all(broker, topics.suites) if message.key() == task.encode()][-1]
    live = LiveSuite.model_validate_json(pointer).model_copy(update={"group": group} | fields)
    produce(broker, topics.suites, [{"key": task, "value": live.model_dump_json()}])


def commit(cluster, group, topic, offset):
    with closing(Consumer(cluster.consumer_config(group))) as consumer:
        consumer.commit(offsets=[TopicPartition(topic, 0, offset)], asynchronous=False)


def status(scene, *options):
    environment = {"PRISMADV_BROKER": scene.broker, "PRISMADV_TOPIC_PREFIX": scene.topics.prefix}
    result = CliRunner().invoke(cli, ["status", *options], env=environment)
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout) if options else result.stdout


def test_status_finds_any_group_and_says_when_it_still_reads_the_source(scene):
    gated, own, other = scene.topics.gated("task"), f"{scene.topics.prefix}app", f"{scene.topics.prefix}copy"
    scene.register("task", "n > 0")
    state_group(scene.broker, scene.topics, "task", own)
    produce(scene.broker, gated, rows(1, 2, 3))
    scene.send(rows(1))
    with closing(Consumer(scene.cluster.consumer_config(own))) as consumer:
        consumer.subscribe([scene.source])
        consumer.commit(eventually(lambda: consumer.poll(0.1)), asynchronous=False)
        assert f"the group {own} still reads {scene.source}" in status(scene)

    commit(scene.cluster, other, gated, 1)
    found = status(scene, "--json")
    assert found["consumers"] == [{"group": other, "active": False, "lag": {"records": 2, "exact": True}}]
    assert found["consumer_lag"]["records"] == 2
    assert ["does not protect it yet" in remark for remark in found["remarks"]] == [True]

    commit(scene.cluster, own, gated, 2)
    found = status(scene, "--json")
    assert [consumer["group"] for consumer in found["consumers"]] == [own, other]
    assert (found["consumer_lag"]["records"], found["remarks"]) == (1, [])


def test_where_the_gate_has_committed_nothing_its_lag_counts_from_where_it_will_begin(scene):
    scene.register("task", "n > 0")
    scene.send([{"value": value, "partition": 1} for value in rows(1, 2, 3, 4)])
    state_group(scene.broker, scene.topics, "task", None, start=Start(serial=1, offsets={1: 3}))
    assert status(scene, "task", "--json")["validator_lag"]["records"] == 1
    scene.register("wants_all", "n > 0")
    assert status(scene, "task", "--json")["validator_lag"]["records"] == 4


def test_with_the_documented_acls_a_hidden_group_is_named_and_an_owner_removes_the_task(tmp_path):
    roles = {"generator": "generator", "operator": "operator", "owner": "red"}
    site, names = Site(tmp_path, tuple(roles.values())), {"owner": "red", "source": "orders", "task": "billing"}
    (tmp_path / "task.py").write_text(CODE)
    (tmp_path / "sample.csv").write_text("n\n1\n2\n")
    with ExitStack() as stack:
        stack.callback(site.stop, kill=True)
        site.start()
        site.admit({acl for role, user in roles.items() for acl in documented_acls(role, user, TOPICS.prefix, **names)})
        create_topic(Cluster(site.address), "orders")
        for owner in ("red", "blue"):
            made = site.run("operator", "topics", "--owner", owner, "--task", "billing", "--source", "orders")
            assert made.exit_code == 0, made.output
        stack.enter_context(site.service("generator")).wait_until_ready()
        assert site.register("red", "orders", "billing").exit_code == 0
        state_group(site.address, TOPICS, "billing", "private")
        commit(Cluster(site.address), "private", TOPICS.gated("billing"), 0)
        assert "do not let you describe the group private" in site.run("operator", "status").output
        assert "up to date" in site.run("red", "suites", "regenerate", "--all", "--owner", "red").output

        produce(site.address, TOPICS.pending("billing"), rows(1, 2))
        settings = ValidatorSettings(topic_prefix=TOPICS.prefix, **site.settings("red"))
        assert held_records(settings, "red", "billing", "orders") == (set(), "")
        produce(site.address, TOPICS.quarantine("billing"), rows(1))
        assert "may have held records: cannot read" in held_records(settings, "red", "billing", "orders")[1]
        _, hidden, kept = remove_task(settings, "red", "billing", parked="keep").warnings
        assert "may not describe the group private" in hidden
        assert "keeps up to 2 records" in kept
        assert "no task is registered" in site.run("operator", "status").output


def test_status_counts_records_whose_header_names_cannot_be_read(scene):
    scene.register("task", "n > 0")
    commit(scene.cluster, scene.topics.gated("task"), scene.topics.gated("task"), 0)
    for topic in (scene.source, scene.topics.pending("task"), scene.topics.gated("task"), scene.topics.verdicts):
        produce_raw(scene.broker, topic, [(b"{}", b"task", int(time.time() * 1000), [(b"caf\xe9", b"1")])] * 2)
    found = status(scene, "--json")
    assert [found[name]["records"] for name in ("validator_lag", "parked", "consumer_lag")] == [2, 2, 2]
