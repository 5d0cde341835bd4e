"""The services and commands on a broker capped at 1 MiB, each principal with only the ACLs of docs/security.md."""

import base64
import json
import logging
import os
import random
import re
import struct
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import structlog
from click.testing import CliRunner
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import NewPartitions

from prismadv import GatedConsumer
from prismadv.cli.main import cli
from prismadv.errors import BrokerError
from prismadv.evidence.task import Task
from prismadv.stream.events import ChangeRequest, Outcome, Registration
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv.suites.suite import InputOptions
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.doctor.roles import GRANTS
from prismadv_services.kafka.admin import (
    as_wide_as_source,
    create_control_topics,
    create_task_topics,
    create_topic,
    grow_topics,
    topic_config,
)
from prismadv_services.kafka.events import EventWriter
from prismadv_services.kafka.follower import Follower
from prismadv_services.kafka.offsets import Offsets
from prismadv_services.runtime.group import GroupReader
from prismadv_services.runtime.logs import configure_logging
from prismadv_services.settings import ServiceSettings
from prismadv_services.storage.location import pack_sample
from prismadv_services.tasks.registration import request_suite
from tests.support.generator import CODE
from tests.support.kafka import eventually, produce, read_all
from tests.support.secure_kafka import CAP, SecureBroker, documented_acls, documented_rows, password, token
from tests.support.suites import holds, suite

pytestmark = pytest.mark.kafka

TOPICS = Topics("dv.")
SERVICES = ("generator", "validator", "optimizer")
TEAMS = {"red": {"source": "orders", "task": "billing"}, "blue": {"source": "payroll", "task": "wages"}}
# Each of these sources has a task of that name for one test, and belongs to red.
MORE = ("large", "grown", "adopted", "shared")
USERS = (*SERVICES, "operator", *TEAMS, *(f"{team}_consumer" for team in TEAMS))


class Site(SecureBroker):
    def cluster(self, user):
        return ServiceSettings(**self.settings(user)).cluster

    def environment(self, user, **more):
        settings = self.settings(user) | {"topic_prefix": TOPICS.prefix} | more
        return {f"PRISMADV_{k.upper()}": v if isinstance(v, str) else json.dumps(v) for k, v in settings.items()}

    def run(self, user, *arguments):
        return CliRunner().invoke(cli, list(map(str, arguments)), env=self.environment(user))

    def register(self, team, source, task):
        files = (self.folder / "task.py", "--sample", self.folder / "sample.csv")
        return self.run(team, "register", *files, "--owner", team, "--source", source, "--name", task, "--audit", 1)

    def consumer(self, user, task, **options):
        cluster = self.cluster(user)
        return GatedConsumer(
            task, cluster.broker, topic_prefix=TOPICS.prefix, kafka=cluster.properties, idle_timeout=60, **options
        )

    def service(self, name):
        settings = self.settings(name) | {"topic_prefix": TOPICS.prefix, "storage": str(self.folder / "storage")}
        settings |= {"owners": {"red": ["orders", *MORE], "blue": ["payroll"]}}
        settings |= {"engine": "embedded", "batch_rows": 2, "discovery_seconds": 0.5, "retry_seconds": 0.5}
        settings["kafka"]["debug"] = "security,conf"
        process = ServiceProcess(name, settings, self.folder)
        process._environment["PRISMADV_LOG_LEVEL"] = "debug"
        # Where the function that gives tokens is.
        process._environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
        return process


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("secure"), USERS)
    (site.folder / "task.py").write_text(CODE)
    (site.folder / "sample.csv").write_text("n\n1\n2\n")
    acls = set()
    for team, names in (*TEAMS.items(), *(("red", {"source": name, "task": name}) for name in MORE)):
        roles = {role: role for role in (*SERVICES, "operator")} | {"owner": team, "consumer": f"{team}_consumer"}
        is_shared = names["task"] == "shared"
        for role, user in roles.items():
            acls |= set(documented_acls(role, user, TOPICS.prefix, is_shared, owner=team, group="legacy", **names))
    with ExitStack() as stack:
        stack.callback(site.stop, kill=True)
        site.start()
        site.admit(acls)
        for team, names in TEAMS.items():
            create_topic(Cluster(site.address), names["source"])
            made = site.run("operator", "topics", "--owner", team, "--task", names["task"], "--source", names["source"])
            assert made.exit_code == 0, made.output
        site.services = {name: stack.enter_context(site.service(name)) for name in SERVICES}
        for service in site.services.values():
            stack.callback(service.ask_to_stop)
        site.services["generator"].wait_until_ready()
        for team, names in TEAMS.items():
            registered = site.register(team, **names)
            assert registered.exit_code == 0, registered.output
            assert "warning" not in registered.output
        for service in site.services.values():
            service.wait_until_ready()
        yield site


def test_a_batch_and_its_outcome_go_round_and_no_log_holds_a_secret(site):
    produce(site.address, "orders", ['{"n": 0}', '{"n": 1}', '{"n": 1}', '{"n": 2}'])
    with site.consumer("red_consumer", "billing") as consumer, next(consumer) as batch:
        assert batch.records == [{"n": 1}, {"n": 2}]
    with site.consumer("red_consumer", "billing", audit=True) as consumer:
        assert next(consumer).records == [{"n": 0}, {"n": 1}]
    succeeded = {"task": "billing", "decision": "pass", "outcome": "succeeded"}
    eventually(lambda: site.services["optimizer"].metric("prismadv_observed_batches", **succeeded) == [1])
    for command, expected in {
        "suites list billing": "live",
        "status billing": "1 rejected",
        "quarantine list billing": "orders:0:0-1",
        "quarantine release billing orders:0:0-1 --force": "orders:0:0-1",
        "quarantine dismiss billing orders:0:0-1 --override-demands": "version 2",
    }.items():
        result = site.run("operator", *command.split())
        assert result.exit_code == 0, result.output
        assert expected in result.output
    assert len(read_all(site.address, TOPICS.gated("billing"))) == 4

    key_line = (site.folder / "client.key").read_text().splitlines()[1]
    for name, service in site.services.items():
        log = service.log.read_text()
        assert "SASL" in log
        assert "authorization failed" not in log.lower()
        for secret in ("hush-of", key_line, base64.b64encode(f"\0{name}\0{password(name)}".encode()).decode()):
            assert secret not in log


def test_the_validator_may_park_drain_and_delete(site):
    live = [message.value() for message in read_all(site.address, TOPICS.suites) if message.key() == b"wages"][-1]
    unknown = json.dumps(json.loads(live) | {"version": "0" * 12})
    produce(site.address, TOPICS.suites, [{"key": "wages", "value": unknown}])
    sent, pending = [], TOPICS.pending("wages")

    def is_parked():
        produce(site.address, "payroll", ['{"n": 1}'] * 2)
        sent.append(2)
        return read_all(site.address, pending)

    eventually(is_parked)
    produce(site.address, TOPICS.suites, [{"key": "wages", "value": live}])
    eventually(lambda: len(read_all(site.address, TOPICS.gated("wages"))) == sum(sent))
    offsets = Offsets(Cluster(site.address))
    eventually(lambda: offsets.starts([(pending, 0)])[pending, 0] > 0)


def prepare(site, name):
    create_topic(Cluster(site.address), name)
    made = site.run("operator", "topics", "--task", name, "--source", name)
    assert made.exit_code == 0, made.output


def records(site, topic):
    """As they are stored, with parts not joined."""
    messages = []
    follower = Follower(Cluster(site.address), topic, messages.append, joined=False)
    follower.catch_up()
    follower.close()
    return messages


def test_the_cap_is_real(site):
    with pytest.raises(BrokerError, match="limited to 1 MiB"):
        create_topic(Cluster(site.address), "roomy", 1, {"max.message.bytes": str(CAP + 1)})
    cluster = Cluster(site.address)
    assert {topic_config(cluster, name)["max.message.bytes"] for name in (TOPICS.suites, TOPICS.gated("wages"))} == {
        str(CAP)
    }


def test_a_task_of_several_mebibytes_goes_round_and_is_removed_without_a_trace(site):
    prepare(site, "large")
    noise = random.Random(0)
    code = CODE + "".join(f"# {noise.randbytes(500).hex()}\n" for _ in range(1500))
    # The generator adds four of its own, which makes the most that a suite may hold.
    edited = suite(*(holds(f"n > {-at}") | {"label": noise.randbytes(150).hex()} for at in range(4996)), task="large")
    sample = pack_sample(site.folder / "sample.csv", InputOptions(), "red", None)
    task = Task(name="large", file="task.py", code=code)
    request = Registration(task=task, source="large", sample=sample, edited=edited)
    answer = request_suite(site.cluster("red"), TOPICS, "red", request, 200)
    assert answer.status == "published", answer.reason
    assert len(answer.suite.constraints) == 5000
    for topic in (TOPICS.registrations("red"), TOPICS.tasks, TOPICS.suites):
        assert any(message.key().startswith(b"~part/") for message in records(site, topic))

    produce(site.address, "large", ['{"n": 1}', '{"n": 2}', '{"n": -9999}', '{"n": -9999}'])
    eventually(lambda: read_all(site.address, TOPICS.quarantine("large")))
    assert len(read_all(site.address, TOPICS.gated("large"))) == 2
    rejected = {"task": "large", "decision": "reject"}
    eventually(lambda: any(site.services["optimizer"].metric("prismadv_observed_batches", **rejected)))
    for service in site.services.values():
        assert service.metric("prismadv_malformed_events_total", topic=TOPICS.suites) == [0]
    removed = site.run("red", "remove", "large", "--owner", "red")
    assert removed.exit_code == 0, removed.output

    def stored_parts():
        latest = {message.key(): message.value() for message in records(site, TOPICS.tasks)}
        return [key for key, value in latest.items() if key.startswith(b"~part/") and value]

    eventually(lambda: not stored_parts())
    deletion = ("remove", "large", "--owner", "red", "--delete-topics", "--force")
    assert "uthorization failed" in site.run("red", *deletion).output
    assert "deleted the topic dv.gated.large" in site.run("operator", *deletion).output


def test_an_owner_samples_and_the_operator_adopts_a_group_and_moves_it_back(site, tmp_path):
    prepare(site, "adopted")
    produce(site.address, "adopted", [json.dumps({"n": n}) for n in range(1, 7)])
    admin, stood = Cluster(site.address).admin(), [TopicPartition("adopted", 0, 2)]
    admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions("legacy", stood)])["legacy"].result()
    adoption = ("adopt", site.folder / "task.py", "--name", "adopted", "--source", "adopted", "--group", "legacy")
    for user, command, expected in (
        ("red", ("sample", "adopted", "-o", tmp_path / "sample.jsonl"), ""),
        ("operator", adoption, "of dv.gated.adopted"),
        ("operator", ("adopt", "adopted", "--back"), "is moved to the offsets 0:2 of adopted"),
    ):
        result = site.run(user, *command, "--owner", "red")
        assert (result.exit_code, expected in result.output) == (0, True), result.output
    assert len((tmp_path / "sample.jsonl").read_text().splitlines()) == 6


def test_a_shared_task_goes_round_with_each_principals_own_rights(site):
    def run(user, *arguments, status=0):
        result = site.run(user, *arguments)
        assert result.exit_code == status, result.output
        return result.output

    create_topic(Cluster(site.address), "shared", 2)
    named, own = ("--task", "shared", "--source", "shared", "--delivery", "shared"), ("--owner", "red")
    run("operator", "topics", *named)
    register = ("register", site.folder / "task.py", "--sample", site.folder / "sample.csv", *own, "--name", "shared")
    assert "warning" not in run("red", *register, *named[2:], "--group", "legacy", "--audit", 1, "--infer-outcomes")
    assert "warning" not in run("red", *register, "--source", "shared")
    assert "ask an operator" in run("red", "mode", "shared", "--delivery", "copy", *own, status=2)
    values = ('{"n": 0}', '{"n": 1}', '{"n": 1}', '{"n": 2}')
    produce(site.address, "shared", [{"value": value, "partition": 1} for value in values])
    with site.consumer("red_consumer", "shared", source="shared") as consumer:
        with next(consumer) as batch:
            assert batch.records == [{"n": 1}, {"n": 2}]
        run("operator", "quarantine", "release", "shared", "shared:1:0-1", "--force")
        with next(consumer) as batch:
            assert (batch.released, len(batch)) == (True, 2)
    audit = ("audit", "shared", "--source", "shared", "--run", "test -s {batch}", "--idle", 1)
    assert "shared:1:0-1: succeeded" in run("red_consumer", *audit)
    assert "waiting 0, consumer 0" in run("operator", "status", "shared")
    eventually(lambda: site.services["optimizer"].metric("prismadv_inference_state", task="shared"))
    assert "cannot infer outcomes" not in site.services["optimizer"].log.read_text()
    assert "0 failed, 0 warning" in run("red_consumer", "doctor", "--role", "consumer", *named)
    lacking = run("blue_consumer", "doctor", "--role", "consumer", *named, status=1)
    assert "mend: allow Read on the Topic dv.decisions.shared" in lacking
    assert "deleted the topic dv.decisions.shared" in run(
        "operator", "remove", "shared", *own, "--delete-topics", "--force"
    )


def test_the_validator_may_follow_a_source_that_grows(site):
    prepare(site, "grown")
    assert site.register("red", "grown", "grown").exit_code == 0
    with pytest.raises(BrokerError, match="needs Alter on the topic"):
        grow_topics(site.cluster("red"), as_wide_as_source(TOPICS, "grown", "", "copy"), 2)
    admin = Cluster(site.address).admin()
    admin.create_partitions([NewPartitions("grown", 2)])["grown"].result()
    eventually(lambda: Cluster(site.address).partition_counts()[TOPICS.gated("grown")] == 2)
    produce(site.address, "grown", [{"value": '{"n": 1}', "partition": 1}] * 2)
    assert eventually(lambda: read_all(site.address, TOPICS.gated("grown")))[0].partition() == 1


def test_a_forbidden_setting_is_left_out_with_a_warning_unless_data_would_be_lost(site, caplog):
    cluster, topics = Cluster(site.address), Topics("forbid-message.timestamp.before.max.ms.")
    create_topic(cluster, "ahead", 1, {"message.timestamp.after.max.ms": str(10**9)})
    assert len(create_task_topics(cluster, topics, "t", "ahead")) == 5
    assert "gated.t has the default because the broker forbids message.timestamp.before.max.ms" in caplog.text
    assert f"gated.t has {CAP} because the broker forbids max.message.bytes" in caplog.text
    assert topic_config(cluster, topics.pending("t"))["retention.ms"] == "-1"
    produce(site.address, topics.gated("t"), [{"value": "{}", "timestamp": int(time.time() * 1000) + 10**9}])
    with pytest.raises(BrokerError, match=r"forbids cleanup\.policy=compact .* would expire"):
        create_control_topics(cluster, Topics("forbid-cleanup.policy."))
    with pytest.raises(BrokerError, match="parked records would expire"):
        create_task_topics(cluster, Topics("forbid-retention.ms."), "t", "ahead")
    assert not {"forbid-cleanup.policy.tasks", "forbid-retention.ms.pending.t"} & cluster.partition_counts().keys()


@pytest.mark.parametrize("source", ["callback", "file", "command"])
def test_a_consumer_logs_in_with_a_token(site, tmp_path, source):
    (file := tmp_path / "token").write_text(token("blue_consumer")[0] + "\n")
    cluster = site.cluster("blue_consumer")
    kafka = {name: value for name, value in cluster.properties.items() if name.startswith(("ssl.", "security."))}
    kafka |= {
        "callback": {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": lambda _: token("blue_consumer")},
        "file": {"prismadv.token.file": str(file)},
        "command": {"prismadv.token.command": f"cat '{file}'"},
    }[source]
    produce(site.address, "payroll", ['{"n": 1}'] * 2)
    consumer = GatedConsumer("wages", cluster.broker, topic_prefix="dv.", kafka=kafka, idle_timeout=60)
    with consumer, next(consumer) as batch:
        assert batch.records[0] == {"n": 1}


def test_nothing_but_gzip_was_written(site):
    produce(site.address, "orders", [json.dumps({"n": 1, "text": "a" * 1000})] * 2)
    eventually(lambda: any(b"aaa" in message.value() for message in read_all(site.address, TOPICS.gated("billing"))))
    codecs = set()
    for segment in (site.folder / "data").glob("dv.*/*.log"):
        content, at = segment.read_bytes(), 0
        while at + 23 <= len(content):
            length, attributes = struct.unpack_from(">8xi9xh", content, at)
            codecs.add(attributes & 7)
            at += 12 + length
    assert codecs == {0, 1}


def test_the_doctor_knows_the_manuals_table():
    for role, grants in GRANTS.items():
        assert documented_rows(role) == grants


@pytest.mark.parametrize("role", GRANTS)
def test_the_doctor_is_content_with_each_role_and_disturbs_nothing(site, role):
    user = {"owner": "red", "consumer": "red_consumer"}.get(role, role)
    named = ("--owner", "red", "--task", "billing", "--source", "orders") if user != role else ()
    admin, group = Cluster(site.address).admin(), "dv.validator.orders"

    def state():
        members = admin.describe_consumer_groups([group])[group].result().members
        written = [(name, 0) for name in (TOPICS.gated("billing"), TOPICS.registrations("red"), TOPICS.tasks)]
        cluster = Cluster(site.address)
        return [member.member_id for member in members], Offsets(cluster).ends(written), cluster.partition_counts()

    before = state()
    environment = site.environment(user, engine="embedded", storage=str(site.folder))
    result = CliRunner().invoke(cli, ["doctor", "--role", role, *named], env=environment)
    assert (result.exit_code, "0 failed, 0 warning" in result.output) == (0, True), result.output
    assert re.search(r"^ok +acls", result.output, re.MULTILINE)
    assert state() == before


def test_the_doctor_names_the_acls_that_are_missing(site):
    arguments = ["doctor", "--role", "validator", "--task", "billing", "--source", "orders"]
    result = CliRunner().invoke(cli, arguments, env=site.environment("red_consumer", engine="embedded"))
    assert result.exit_code == 1
    for lack in (
        "Read on the Topic orders",
        "Write, Alter on the Topic dv.gated.billing",
        "Read on the Group dv.validator.orders",
        "Write on the TransactionalId dv.validator.*",
    ):
        assert f"mend: allow {lack}\n" in result.output


def test_an_owner_cannot_register_on_anothers_source(site):
    assert site.register("red", "payroll", "peek").exit_code == 2
    # The command stops because it cannot see the topic. Another client does not, and meets the generator's refusal.
    sample = pack_sample(site.folder / "sample.csv", InputOptions(), "red", None)
    registration = Registration(task=Task(name="peek", file="task.py", code=CODE), source="payroll", sample=sample)
    answer = request_suite(site.cluster("red"), TOPICS, "red", registration, 90)
    assert "red may not name the source payroll" in answer.reason
    assert not any(message.key().startswith(b"peek") for message in read_all(site.address, TOPICS.suites))


def test_an_owner_changes_only_its_own_tasks(site):
    refused = site.run("red", "mode", "wages", "off", "--owner", "red")
    assert refused.exit_code == 2
    assert "belongs to another owner" in refused.output
    assert "mode shadow" in site.run("blue", "mode", "wages", "shadow", "--owner", "blue").output


@pytest.mark.parametrize(
    ("user", "topic"),
    [
        ("red", TOPICS.registrations("blue")),
        ("red", TOPICS.suites),
        ("red", TOPICS.outcomes("wages")),
        ("red_consumer", TOPICS.outcomes("wages")),
        ("red_consumer", TOPICS.gated("billing")),
        ("optimizer", TOPICS.suites),
    ],
)
def test_the_broker_refuses_a_write_in_anothers_name(site, user, topic):
    with pytest.raises(BrokerError, match=r"(?i)authorization failed"):
        EventWriter(site.cluster(user)).write(topic, "change/1", ChangeRequest(task="wages", policy={"mode": "off"}))


def test_a_consumer_can_neither_read_nor_report_for_anothers_task(site):
    with pytest.raises(BrokerError, match=r"gated\.wages"):
        site.consumer("red_consumer", "wages")
    topic, optimizer = TOPICS.outcomes("billing"), site.services["optimizer"]
    EventWriter(site.cluster("red_consumer")).write(
        topic, "k", Outcome(batch="payroll:0:0-1", outcome="failed", task="wages")
    )
    eventually(lambda: "names another task than its topic" in optimizer.log.read_text())
    assert not any(optimizer.metric("prismadv_outcomes_total", outcome="failed"))


def test_a_group_that_is_not_allowed_is_an_error_and_not_silence(site):
    reader = GroupReader(site.cluster("generator"), "another", [TOPICS.candidates])
    with pytest.raises(BrokerError, match="Group authorization failed"):
        eventually(reader.read)
    reader.close()


def test_a_wrong_password_gives_one_line_without_it(site):
    files = site.settings("blue")["kafka_files"]
    refused = CliRunner().invoke(cli, ["topics"], env=site.environment("operator", kafka_files=files))
    assert refused.exit_code == 2
    assert "Authentication failed" in refused.output
    assert len(refused.output.splitlines()) == 1
    assert "hush" not in refused.output


@pytest.mark.parametrize("log_format", ["json", "console"])
def test_a_secret_that_a_library_logs_is_redacted(capsys, monkeypatch, request, log_format):
    secret, before, level = 'hush"\\\nhush', structlog.get_config(), logging.root.level
    request.addfinalizer(
        lambda: (structlog.configure(**before), logging.root.setLevel(level), logging.captureWarnings(False))
    )
    monkeypatch.setattr(logging.root, "handlers", [])
    registry = {"url": "https://me:hush-url@registry.invalid", "basic.auth.user.info": "me:hush-info"}
    settings = ServiceSettings(kafka={"sasl.password": secret}, schema_registry=registry, log_format=log_format)
    configure_logging(settings, "validator")
    logging.getLogger("librdkafka").warning("%s in %r at %s", secret, {"p": secret}, registry["url"])
    structlog.get_logger().error("failed", exc_info=ValueError("hush-info"), given=[secret])
    log = capsys.readouterr().err
    assert "hush" not in log
    assert log.count("[redacted]") == 5
