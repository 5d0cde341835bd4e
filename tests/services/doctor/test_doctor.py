import json
import re
import socket
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.stream.kafka import Cluster
from prismadv_services.doctor.surroundings import check_spark
from prismadv_services.kafka.admin import create_control_topics, create_task_topics, create_topic
from tests.support.kafka import publish_suite
from tests.support.registry import serve_registry
from tests.support.suites import holds, suite


def doctor(*arguments, **settings):
    environment = {f"PRISMADV_{k.upper()}": v if isinstance(v, str) else json.dumps(v) for k, v in settings.items()}
    return CliRunner().invoke(cli, ["doctor", *arguments], env=environment)


def said(result, status, check):
    return "\n".join(re.findall(rf"^{status} +{check} +(.*(?:\n +mend: .*)?)", result.output, re.MULTILINE))


@pytest.fixture
def offline():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        yield {"broker": f"127.0.0.1:{silent.getsockname()[1]}", "reach_seconds": 0.2, "engine": "embedded"}


@pytest.mark.kafka
def test_it_finds_the_registered_tasks_and_what_is_amiss_with_their_topics(broker, topics):
    cluster, source = Cluster(broker), f"{topics.prefix}source"
    settings = {"broker": broker, "topic_prefix": topics.prefix}
    before = doctor(**settings)
    assert (before.exit_code, "mend: run `prismadv topics`" in said(before, "failed", "partitions")) == (1, True)
    create_topic(cluster, source, 2, {"message.timestamp.after.max.ms": "99999999"})
    create_control_topics(cluster, topics, ["team"])
    create_task_topics(cluster, topics, "sound", source)
    publish_suite(broker, topics, suite(holds("n > 0"), task="sound"), source)
    sound = doctor(**settings)
    assert (sound.exit_code, "0 failed, 0 warning" in sound.output) == (0, True), sound.output
    assert all(said(sound, "ok", check) for check in ("connection", "acls", "transactions", "partitions", "limits"))

    publish_suite(broker, topics, suite(holds("n > 0"), task="odd"), source)
    create_topic(cluster, topics.gated("odd"), 1, {"cleanup.policy": "compact"})
    create_topic(cluster, topics.pending("odd"), 3)
    odd = doctor(**settings, replication_factor=3)
    assert odd.exit_code == 1
    for status, check, text in (
        ("failed", "partitions", f"mend: run `prismadv topics --task odd --source {source}`"),
        ("failed", "partitions", "pending.odd has 3 partitions"),
        ("warning", "partitions", "gated.odd has 1 partitions"),
        ("warning", "partitions", "replication_factor is 3"),
        ("failed", "limits", f"mend: set retention.ms=-1 on {topics.pending('odd')}"),
        ("failed", "limits", "gated.odd has cleanup.policy=compact"),
        ("warning", "limits", "gated.odd has message.timestamp.after.max.ms=3600000"),
    ):
        assert text in said(odd, status, check), odd.output


def test_the_other_checks_go_on_without_kafka(offline, tmp_path):
    with contextmanager(serve_registry)() as registry:
        settings = offline | {"schema_registry": {"url": registry.url}, "storage": str(tmp_path)}
        result = doctor("--role", "validator", **settings)
        assert (result.exit_code, "cannot reach Kafka" in said(result, "failed", "connection")) == (1, True)
        assert said(result, "ok", "registry") and said(result, "ok", "storage") and not list(tmp_path.iterdir())
        registry.failure = 401
        (tmp_path / "batches").touch()
        result = doctor("--role", "validator", **settings)
    assert "check the credentials" in said(result, "failed", "registry")
    assert "Not a directory" in said(result, "failed", "storage")


def test_spark_without_java_is_a_failure(offline, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    assert "Java" in said(doctor("--role", "validator", **offline | {"engine": "spark"}), "failed", "spark")


@pytest.mark.spark
def test_spark_is_found_and_run(spark):
    assert [finding.status for start in (False, True) for finding in check_spark(True, start)] == ["ok", "ok"]


def test_wrong_settings_or_arguments_exit_2(offline):
    assert doctor(**offline | {"reach_seconds": 0}).exit_code == doctor("--role", "owner", **offline).exit_code == 2
