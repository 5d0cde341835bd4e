"""History and drift through the three services, on real Kafka."""

import json
from contextlib import ExitStack, closing

import pytest
from click.testing import CliRunner
from prometheus_client import CollectorRegistry

from prismadv.cli.main import cli
from prismadv.stream.events import VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_control_topics, create_task_topics, create_topic
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.events import EventParser
from tests.support.history import SUITE, rides
from tests.support.kafka import eventually, produce, publish_suite, read_all

pytestmark = pytest.mark.kafka


def test_history_hardens_a_suite_and_drift_warns_until_the_owner_asks_for_more(broker, topics, tmp_path):
    cluster, source, sent = Cluster(broker), f"{topics.prefix}rides", []
    create_topic(cluster, source)
    create_control_topics(cluster, topics, ["team"])
    create_task_topics(cluster, topics, "billing", source)
    publish_suite(broker, topics, SUITE, source)
    produce(broker, topics.suites, [{"key": "billing/#1", "value": read_all(broker, topics.suites)[-1].value()}])
    shared = {"broker": broker, "topic_prefix": topics.prefix, "storage": str(tmp_path / "storage")}

    def judge(*batches):
        """One at a time, as a stream that leaves the gate time for every summary."""
        for batch in batches:
            produce(broker, source, map(json.dumps, batch))
            sent.append(batch)
            eventually(lambda: sum(validator.metric("prismadv_batches_total")) == len(sent))
        return VerdictEvent.model_validate_json(read_all(broker, topics.verdicts)[-1].value())

    def run(*arguments):
        environment = {f"PRISMADV_{name.upper()}": value for name, value in shared.items()}
        result = CliRunner().invoke(cli, arguments, env=environment | {"PRISMADV_OWNERS": '{"team": []}'})
        assert result.exit_code == 0, result.output
        return result.stdout

    def gates(condition):
        catalogue.poll()
        suite = catalogue.live_suite("billing")
        taken_up = [line for line in validator.log.read_text().splitlines() if "suites taken up" in line]
        return condition(suite) and suite.version in taken_up[-1]

    def drifts(**labels):
        return optimizer.metric("prismadv_drifts_total", task="billing", **labels)

    with ExitStack() as stack:
        settings = shared | {"owners": {"team": [source]}, "engine": "embedded", "batch_rows": 60, "batch_seconds": 600}
        settings |= {"summary_share": 1, "drift_window_seconds": 0, "discovery_seconds": 0.2, "calibrate_seconds": 0.2}
        generator, validator, optimizer = (
            stack.enter_context(ServiceProcess(name, settings, tmp_path))
            for name in ("generator", "validator", "optimizer")
        )
        catalogue = stack.enter_context(closing(Catalogue(cluster, topics, EventParser(CollectorRegistry()))))
        for service in (generator, validator, optimizer):
            service.wait_until_ready()
        assert drifts(kind="unit") == [0]

        judge(*map(rides, range(30)))
        eventually(lambda: gates(lambda suite: suite.constraints[0].support.records >= 400))
        assert "from the history of" in run("suites", "list", "billing")
        assert "support held in all 100 records -> held in all" in run("suites", "diff", "billing", "1", "2")

        assert judge(rides(30, factor=100)).decision == "pass"
        eventually(lambda: drifts(kind="unit") == [1])
        assert sum(drifts()) == 1 and "data drifted" in optimizer.log.read_text()
        eventually(lambda: "unit: the typical size of fare" in run("status", "billing"))
        assert len(read_all(broker, topics.gated("billing"))) == 31 * 60

        run("mode", "billing", "enforce", "--on-drift", "reject")
        eventually(lambda: gates(lambda suite: len(suite.constraints) > 1))
        assert judge(rides(31)).decision == "pass"
        rejected = judge(rides(32, factor=100))
        assert (rejected.decision, {result.basis for result in rejected.results}) == ("reject", {"history"})
        run("mode", "billing", "enforce", "--on-drift", "warn")
        eventually(lambda: gates(lambda suite: len(suite.constraints) == 1))

        assert catalogue.live["billing"].version != SUITE.version
        run("suites", "rollback", "billing", "1")
        eventually(lambda: gates(lambda suite: suite.version == SUITE.version))
        assert judge(rides(33)).suite_version == SUITE.version
        eventually(lambda: "the latest of 34" in run("status", "billing"))
        assert gates(lambda suite: suite.version == SUITE.version)
        assert not any(optimizer.metric("prismadv_optimizer_runs_total", result="failed"))
        assert [service.stop() for service in (generator, validator, optimizer)] == [0, 0, 0]
