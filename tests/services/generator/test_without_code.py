"""A schema or a suite as the task, with a real generator and validator."""

import json
from contextlib import closing

import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, TopicPartition

from prismadv.cli.main import cli
from prismadv.stream.events import TaskRecord
from prismadv.suites.suite import load_suite
from prismadv_services.demo.processes import ServiceProcess
from tests.support.generator import prepare
from tests.support.kafka import eventually, produce, read_all

pytestmark = pytest.mark.kafka

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "number"}}}


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("without-code")
    site = prepare(broker, folder)
    site.folder, gating = folder, site.settings | {"engine": "embedded", "batch_seconds": 0.2}
    with (
        ServiceProcess("generator", site.settings, folder) as generator,
        ServiceProcess("validator", gating, folder) as validator,
    ):
        generator.wait_until_ready()
        validator.wait_until_ready()
        yield site


def run(site, *arguments):
    settings = {"BROKER": site.broker, "TOPIC_PREFIX": site.topics.prefix, "OWNERS": json.dumps({"red": [site.source]})}
    environment = {f"PRISMADV_{name}": value for name, value in settings.items()}
    result = CliRunner().invoke(cli, list(map(str, arguments)), env=environment, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def write(site, name, content):
    (site.folder / name).write_text(json.dumps(content, indent=1))
    return site.folder / name


def by_hand(task, predicate):
    return {
        "task": task,
        "constraints": [{"label": predicate, "metric": {"kind": "compliance", "predicate": predicate}}],
    }


def test_a_suite_goes_live_as_it_is_and_has_versions(site):
    register = ["register", site.folder / "suite.json", "--source", site.source]
    first = load_suite(write(site, "suite.json", by_hand("written", "n > 0")))
    assert f"version 1 ({first.version}) is published" in run(site, *register)
    assert "is already live" in run(site, *register)
    second = load_suite(write(site, "suite.json", by_hand("written", "n > 1")))
    assert f"version 2 ({second.version}) is published; constraints: 1" in run(site, *register)

    assert "n > 1" in run(site, "suites", "diff", "written", 1, 2)
    run(site, "suites", "regenerate", "written", "--yes")
    assert "written" in run(site, "status")
    run(site, "suites", "show", "written", "-o", site.folder / "live.json")
    assert load_suite(site.folder / "live.json") == second
    run(site, "report", site.folder / "live.json", "-o", site.folder / "page.html")
    assert "renamed: version 1" in run(site, *register, "--name", "renamed")


def test_a_schema_gates_a_topic_with_no_sample(site):
    schema = write(site, "typed.json", SCHEMA)
    run(site, "register", schema, "--source", site.source, "--quarantine", "rows", "--stall-seconds", 30)
    run(site, "suites", "regenerate", "typed", "--yes")
    record = TaskRecord.model_validate_json(site.written("typed")[0].value())
    assert "sample" not in record.registration.model_dump() and record.registration.policy["stall_seconds"] == 30

    def values(topic):
        return [json.loads(message.value()) for message in read_all(site.broker, topic)]

    def is_held():
        produce(site.broker, site.source, [b'{"n": 5}', b'{"n": "5"}'])
        return values(site.topics.quarantine("typed")) and values(site.topics.gated("typed"))

    eventually(is_held)
    assert {record["n"] for record in values(site.topics.gated("typed"))} == {5}


@pytest.mark.parametrize(("name", "content"), [("kept", by_hand("kept", "n IS NOT NULL")), ("shaped", SCHEMA)])
def test_adoption(site, name, content):
    produce(site.broker, site.source, [b'{"n": 5}'])
    with closing(Consumer({"bootstrap.servers": site.broker, "group.id": name})) as consumer:
        consumer.commit(offsets=[TopicPartition(site.source, number, 0) for number in (0, 1)], asynchronous=False)
    adopt = ["adopt", write(site, f"{name}.json", content), "--source", site.source, "--group", name]
    output = run(site, *adopt, "--infer-outcomes")
    assert f"{name}: version 1" in output and f"The group {name} is moved" in output
    assert "already" in run(site, *adopt)
