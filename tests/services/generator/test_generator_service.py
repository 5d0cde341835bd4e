import random
import socket
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from prismadv.stream.events import LiveSuite, Policy, TaskRecord
from prismadv.stream.kafka import Cluster
from prismadv.suites.suite import load_suite
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.demo.stage import in_process_cluster
from prismadv_services.kafka.admin import create_control_topics
from prismadv_services.kafka.events import EventWriter
from tests.support.events import produce_aborted
from tests.support.generator import CHANGED, CODE, prepare
from tests.support.kafka import eventually, produce, read_all

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generator")
    site = prepare(broker, folder)
    with ServiceProcess("generator", site.settings, folder) as site.generator:
        site.generator.wait_until_ready()
        yield site


def test_changed_code_gives_the_next_number_and_nothing_else_does(site):
    first = site.registration("versions")
    one, two = site.ask(first), site.ask(site.registration("versions", CHANGED))
    assert [(answer.status, answer.number) for answer in (one, two)] == [("published", 1), ("published", 2)]
    written = site.written("versions")
    live = LiveSuite.model_validate_json(written[-1].value())
    assert (live.owner, live.version, live.parent) == ("red", two.suite.version, one.suite.version)

    repeated, replayed = site.ask(site.registration("versions", CHANGED)), site.ask(first)
    assert (repeated.status, repeated.number) == ("unchanged", 2)
    assert "a later registration" in replayed.reason
    assert len(site.written("versions")) == len(written)

    back = site.ask(site.registration("versions"))
    assert (back.number, back.suite.version) == (3, one.suite.version)


def test_an_owner_is_held_to_its_sources_and_its_tasks(site):
    assert "may not name the source" in site.ask(site.registration("peek", source=site.private)).reason
    assert not site.written("peek")
    assert site.ask(site.registration("taken"), owner="blue").status == "published"
    assert "belongs to another owner" in site.ask(site.registration("taken", CHANGED)).reason


def test_bad_registrations_stop_nothing(site):
    topic = site.topics.registrations("red")
    produce_aborted(site.broker, topic, site.registration("aborted"))
    produce(site.broker, topic, [b"\xff", None, b"{}", {"key": b"\xff", "value": b"[" * 5000}])
    assert site.ask(site.registration("broken", "def (")).status == "refused"
    assert "clock" in site.ask(site.registration("early", time=datetime.now(UTC) + timedelta(days=1))).reason
    assert site.generator.metric("prismadv_malformed_events_total", topic=topic) == [4]
    assert not site.written("aborted")


def test_the_code_is_never_run(site, tmp_path):
    trace = tmp_path / "ran"
    assert site.ask(site.registration("inert", f"open({str(trace)!r}, 'w')\n{CODE}")).status == "published"
    assert not trace.exists()


def test_a_restart_remembers_and_finishes_an_interrupted_publication(broker, tmp_path, monkeypatch):
    (workdir := tmp_path / "workdir").mkdir()
    monkeypatch.chdir(workdir)
    site = prepare(broker, tmp_path)
    create_control_topics(Cluster(broker), site.topics, ["red", "blue"])
    with ServiceProcess("generator", site.settings, tmp_path) as generator:
        assert site.ask(site.registration("kept")).number == 1
        assert generator.stop() == 0
    interrupted = site.registration("kept", CHANGED)
    record = TaskRecord(owner="red", registration=interrupted, number=2)
    EventWriter(Cluster(broker)).write(site.topics.tasks, "kept", record)
    with ServiceProcess("generator", site.settings, tmp_path):
        assert site.ask(site.registration("kept"), owner="blue").status == "refused"
        answer = site.ask(interrupted)
    assert (answer.status, answer.number) == ("published", 2)
    assert not list(workdir.iterdir())


def test_register_sends_a_large_sample_through_storage(site, tmp_path):
    noise = random.Random(0)
    (sample := tmp_path / "large.csv").write_text(
        "n,note\n" + "".join(f"{n + 1},x{noise.randbytes(100).hex()}\n" for n in range(8000))
    )
    (task := tmp_path / "large.py").write_text(CODE)
    output = tmp_path / "suite.json"
    result = site.register(task, "--source", site.source, "--sample", sample, "--owner", "red", "-o", output)
    assert result.exit_code == 0, result.output
    record, *_, pointer = (message.value() for message in site.written("large"))
    assert TaskRecord.model_validate_json(record).registration.sample.content is None
    assert load_suite(output).version == LiveSuite.model_validate_json(pointer).version
    assert Cluster(site.broker).partition_counts()[site.topics.gated("large")] == 2


@pytest.mark.parametrize(
    ("code", "rows", "arguments", "cause"),
    [
        ("def (", "n\n1\n", [], "line 1"),
        (CODE, "n\n", [], "has no rows"),
        (CODE, "n\n1\n", ["--broker", "{closed}"], "cannot reach Kafka"),
        (CODE, "n\n1\n", ["--owner", "green"], "PRISMADV_OWNERS"),
        (CODE, "n\n1\n", ["--owner", "red team"], "cannot name an owner"),
        (CODE, "n\n1\n", ["--source", "nowhere"], "does not exist"),
        (CODE, "n\n1\n", ["--source", "{private}"], "may not name the source"),
    ],
)
def test_register_gives_one_line_and_exits_2(site, tmp_path, closed_address, code, rows, arguments, cause):
    (task := tmp_path / "refused.py").write_text(code)
    (sample := tmp_path / "sample.csv").write_text(rows)
    arguments = [argument.format(closed=closed_address, private=site.private) for argument in arguments]
    result = site.register(task, "--source", site.source, "--sample", sample, "--owner", "red", *arguments)
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1), result.output
    assert cause in result.stderr


@pytest.fixture
def closed_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_sigterm_stops_the_generator_while_the_broker_is_down(tmp_path):
    with ExitStack() as stack:
        with in_process_cluster() as cluster:
            site = prepare(cluster.broker, tmp_path)
            generator = stack.enter_context(ServiceProcess("generator", site.settings, tmp_path))
            generator.wait_until_ready()
        eventually(lambda: "Connection refused" in generator.log.read_text())
        assert generator.stop() == 0


def test_edits_go_live_and_outlast_the_next_registration(site):
    suite = site.ask(site.registration("edited")).suite
    muted = suite.revised(constraints=tuple(c.revised(muted=c.metric.kind == "type") for c in suite.constraints))
    site.ask(site.registration("edited", edited=muted))
    later = site.ask(site.registration("edited", CHANGED))
    assert later.number == 3
    assert [c.muted for c in later.suite.constraints if c.metric.kind == "type"] == [True]


def test_a_new_task_is_announced_before_its_suite_and_withdrawn_if_it_gets_none(site, tmp_path):
    def pointers():
        values = [message.value() for message in read_all(site.broker, site.topics.suites) if message.key() == b"fresh"]
        return [value and LiveSuite.model_validate_json(value) for value in values]

    assert site.ask(site.registration("fresh", "def ("), owner="blue").status == "refused"
    (task := tmp_path / "fresh.py").write_text(CODE)
    policy = ["--on-failure", "deliver", "--quarantine", "rows"]
    assert (
        site.register(task, "--source", site.source, "--sample", site.sample, "--owner", "red", *policy).exit_code == 0
    )
    assert site.ask(site.registration("fresh", "def (")).status == "refused"
    refused, withdrawn, announced, live = pointers()
    assert (refused.awaits_suite, withdrawn, announced.awaits_suite) == (True, None, True)
    assert announced.policy == live.policy == Policy(on_failure="deliver", quarantine="rows")
    assert (live.number, live.parent) == (1, None)
