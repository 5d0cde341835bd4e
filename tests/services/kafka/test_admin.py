import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from confluent_kafka.admin import AdminClient, ConfigResource

from prismadv.cli.main import cli
from prismadv.stream.kafka import Cluster
from prismadv_services.kafka.admin import as_wide_as_source, create_task_topics, create_topic, grow_topics, topic_config
from prismadv_services.settings import ServiceSettings
from tests.support.kafka import produce, read_all

DAY = 86_400_000


def command(broker, topics, *arguments):
    return CliRunner().invoke(cli, ["topics", "--broker", broker, "--topic-prefix", topics.prefix, *arguments])


@pytest.mark.kafka
def test_topics_are_created_once_with_the_partitions_of_the_source(broker, topics):
    cluster, source = Cluster(broker), f"{topics.prefix}source"
    create_topic(cluster, source, 3)
    arguments = ["--owner", "ml", "--task", "churn", "--source", source]
    assert command(broker, topics, *arguments).exit_code == 0
    counts = cluster.partition_counts()
    assert counts[topics.registrations("ml")] == counts[topics.tasks] == counts[topics.verdicts] == 1
    assert counts[topics.gated("churn")] == counts[topics.quarantine("churn")] == counts[topics.outcomes("churn")] == 3
    assert (counts[topics.audit("churn")], counts[topics.candidates], counts[topics.prompts]) == (3, 1, 1)
    admin, suites = cluster.admin(), ConfigResource("topic", topics.suites)
    config = admin.describe_configs([suites])[suites].result()
    assert (config["cleanup.policy"].value, int(config["max.message.bytes"].value)) == ("compact", 2**20)
    assert command(broker, topics, *arguments).output == "all topics exist\n"

    create_topic(cluster, f"{source}2", 1)
    for other, cause in ((f"{source}2", "has 3 partitions but its source"), ("absent", "absent does not exist")):
        result = command(broker, topics, "--task", "churn", "--source", other)
        assert result.exit_code == 2
        assert cause in result.output


def test_an_unreachable_broker_is_one_line():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        run = subprocess.run(
            [sys.executable, "-m", "prismadv", "topics", "--broker", address], capture_output=True, text=True
        )
    assert run.returncode == 2
    (line,) = run.stderr.splitlines()
    assert line.startswith(f"prismadv: cannot reach Kafka at {address}")


@pytest.mark.kafka
@pytest.mark.parametrize(
    ("config", "delivered", "quarantined"),
    [
        ({"retention.ms": "1000"}, 7 * DAY, 30 * DAY),
        ({"retention.ms": str(90 * DAY)}, 90 * DAY, 90 * DAY),
        ({"cleanup.policy": "compact"}, -1, -1),
    ],
)
def test_outputs_keep_records_at_least_as_long_as_the_source(broker, topics, config, delivered, quarantined):
    cluster, source = Cluster(broker), f"{topics.prefix}source"
    create_topic(cluster, source, 1, config)
    create_task_topics(cluster, topics, "churn", source)
    names = (topics.gated("churn"), topics.audit("churn"), topics.quarantine("churn"))
    assert [int(topic_config(cluster, name)["retention.ms"]) for name in names] == [delivered, delivered, quarantined]


@pytest.mark.kafka
def test_rivals_grow_each_output_once_and_creation_grows_too(broker, topics):
    cluster, source = Cluster(broker), f"{topics.prefix}source"
    outputs = [topics.audit("churn"), topics.gated("churn"), topics.pending("churn"), topics.quarantine("churn")]
    create_topic(cluster, source, 1)
    create_task_topics(cluster, topics, "churn", source)
    churn, absent = (as_wide_as_source(topics, task, "", "copy") for task in ("churn", "absent"))
    with ThreadPoolExecutor(4) as rivals:
        grown = list(rivals.map(lambda _: grow_topics(cluster, churn, 3), range(4)))
    assert sorted(name for names in grown for name in names) == outputs
    assert grow_topics(cluster, churn, 2) == grow_topics(cluster, absent, 2) == []
    create_topic(cluster, f"{source}2", 5)
    assert create_task_topics(cluster, topics, "churn", f"{source}2") == []
    assert [cluster.partition_counts()[name] for name in outputs] == [5] * 4


@pytest.mark.kafka
def test_outputs_take_the_timestamps_that_the_source_takes(broker, topics):
    cluster, source, now = Cluster(broker), f"{topics.prefix}source", int(time.time() * 1000)
    limits = {"message.timestamp.after.max.ms": str(DAY), "message.timestamp.before.max.ms": str(DAY)}
    create_topic(cluster, source, 1, limits)
    create_task_topics(cluster, topics, "churn", source)
    for name in (topics.gated("churn"), topics.pending("churn")):
        # The second is as old as a record that waited.
        stamps = [now + DAY // 2, now - 2 * DAY]
        produce(broker, name, [{"value": "{}", "timestamp": stamp} for stamp in stamps])
        assert [message.timestamp()[1] for message in read_all(broker, name)] == stamps


@pytest.mark.kafka
def test_the_replication_factor_reaches_the_broker(broker, topics):
    refused = command(broker, topics, "--replication-factor", "3")
    assert (refused.exit_code, "replication factor of 3" in refused.output) == (2, True)
    assert command(broker, topics, "--replication-factor", "1").exit_code == 0


@pytest.mark.kafka
def test_all_threads_probe_through_one_client_and_see_new_topics(broker, topics, monkeypatch):
    made, settings = [], ServiceSettings(broker=broker)
    monkeypatch.setattr("prismadv.stream.kafka.AdminClient", lambda config: made.append(config) or AdminClient(config))
    with ThreadPoolExecutor(4) as threads:
        assert not any(threads.map(lambda _: topics.tasks in settings.cluster.partition_counts(), range(40)))
    assert len(made) == 1
    create_topic(Cluster(broker), topics.tasks, 2)
    assert settings.cluster.partition_counts()[topics.tasks] == 2
    assert settings.model_copy(update={"reach_seconds": 9}).cluster.reach_seconds == 9
