import json
from contextlib import closing

import pytest
from click.testing import CliRunner
from prometheus_client import CollectorRegistry

from prismadv.cli.main import cli
from prismadv.stream.events import SuiteCandidate
from prismadv.stream.kafka import Cluster
from prismadv.suites.suite import load_suite, save_suite
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.generator import registrar
from prismadv_services.generator.registry import Registry
from prismadv_services.kafka.admin import create_control_topics
from prismadv_services.kafka.events import EventParser, EventWriter
from prismadv_services.storage.location import StorageSettings
from tests.support.gate import Scene, suite
from tests.support.generator import CHANGED, CODE, prepare
from tests.support.kafka import eventually, publish_suite

pytestmark = pytest.mark.kafka

MOSTLY_LOST = [{"field": "n", "status": "checked"}, {"field": "a", "status": "lost"}, {"field": "b", "status": "lost"}]


def test_strict_publishes_nothing_and_leaves_the_live_suite(broker, tmp_path, monkeypatch):
    site, cluster = prepare(broker, tmp_path), Cluster(broker)
    create_control_topics(cluster, site.topics, ["red"])

    def generate(owner, registration, *_):
        return suite("t", "n > 0").revised(coverage=MOSTLY_LOST[: 1 if registration.task.code == CODE else 3])

    monkeypatch.setattr(registrar, "generate", generate)
    with closing(Registry(cluster, site.topics, EventParser(CollectorRegistry()), EventWriter(cluster))) as registry:

        def decide(code, strict):
            deciding = registrar.Registrar(StorageSettings(**site.settings), registry)
            answer = deciding.decide("red", site.registration("t", code, strict=strict))
            registry.catch_up()
            return answer.status, {task: live.number for task, live in registry.catalogue.live.items()}

        assert decide(CHANGED, True) == ("refused", {})
        assert decide(CODE, True) == ("published", {"t": 1})
        assert decide(CODE, False) == ("unchanged", {"t": 1})
        assert decide(CHANGED, True) == ("refused", {"t": 1})
        assert decide(CHANGED, False) == ("published", {"t": 2})


def test_a_large_application_is_registered_and_the_commands_tell_when_its_suite_is_blind(broker, tmp_path):
    site, saved = prepare(broker, tmp_path), tmp_path / "live.json"
    (tmp_path / "app").mkdir()
    (tmp_path / "app/shop.py").write_text("".join(f"import app.m{n}\n" for n in range(250)) + CODE)
    for n in range(250):
        (tmp_path / f"app/m{n}.py").write_text("#" * 7_000)
    arguments = [tmp_path / "app/shop.py", "--source", site.source, "--sample", site.sample, "--owner", "red"]
    arguments += ["--entry", "shop:process"]

    def run(*words):
        environment = {"PRISMADV_TOPIC_PREFIX": site.topics.prefix, "PRISMADV_BROKER": broker}
        return CliRunner().invoke(cli, words, env=environment).stdout

    with ServiceProcess("generator", site.settings, tmp_path) as generator:
        generator.wait_until_ready()
        first = site.register(*arguments, "-o", saved)
        assert first.exit_code == 0, first.output
        assert "sending app/shop.py with app/m0.py" in first.stderr
        live = load_suite(saved)
        blind = live.revised(format=2, coverage=MOSTLY_LOST)
        candidate = SuiteCandidate(suite=blind, parent=live.version, cause="")
        EventWriter(Cluster(broker)).write(site.topics.candidates, "shop", candidate)
        eventually(lambda: "BLIND" in run("status"))
        lenient, strict = site.register(*arguments), site.register(*arguments, "--strict", "--mode", "off")
    for result, status in ((lenient, 0), (strict, 1)):
        assert result.exit_code == status
        assert "fields: 1 checked, 2 lost" in result.stdout
        assert "WARNING: the suite for shop is blind" in result.stderr
    found = json.loads(run("status", "--json"))
    assert (found["coverage"]["lost"], found["policy"]["mode"]) == (2, "enforce")
    assert "-> fields: 1 checked, 2 lost" in run("suites", "diff", "shop", "1", "2")


def test_a_registration_that_the_generator_would_skip_is_not_sent(broker, tmp_path):
    site, edited = prepare(broker, tmp_path), tmp_path / "edited.json"
    (tmp_path / "t.py").write_text(CODE)
    save_suite(suite("t", "n > 0").revised(notes=["x" * 2**23]), edited)
    result = site.register(tmp_path / "t.py", "--source", site.source, "--sample", site.sample, "--edited", edited)
    assert result.exit_code == 2
    assert "over the limit of 8 MiB" in result.stderr


def test_the_validators_gauges_follow_the_live_suite(broker, topics):
    scene = Scene(broker, topics)
    scene.register("t", "n > 0", coverage=MOSTLY_LOST)
    with scene.validator() as validator:

        def gauges():
            value = validator.registry.get_sample_value
            lost = value("prismadv_suite_fields", {"task": "t", "status": "lost"})
            return value("prismadv_suite_blind", {"task": "t"}), lost

        eventually(lambda: gauges() == (1, 2))
        publish_suite(broker, topics, suite("t", "n > 0").revised(coverage=MOSTLY_LOST), scene.source, mode="off")
        eventually(lambda: gauges() == (0, 2))
        publish_suite(broker, topics, suite("t", "n > 0"), scene.source, number=2)
        eventually(lambda: gauges() == (0, None))
