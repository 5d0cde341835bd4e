"""The closed loop on real Kafka. The model is scripted: this tests logic, and says nothing of a model's quality."""

import json
from contextlib import ExitStack, closing

import pytest
from prometheus_client import CollectorRegistry

from prismadv.evidence.task import Task
from prismadv.model import default_prompts
from prismadv.stream.events import Outcome, Registration, VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv.suites.suite import InputOptions
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_control_topics, create_task_topics, create_topic
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.events import EventParser
from prismadv_services.storage.location import pack_sample
from prismadv_services.tasks.registration import request_suite
from tests.support.kafka import eventually, produce, read_all
from tests.support.model import ScriptedModel
from tests.support.sifta import CODE, demanding, script

pytestmark = pytest.mark.kafka


def rows(n=3, k=3):
    return [json.dumps({"n": a, "k": b}) for a, b in ((1, 1), (2, 2), (n, k))]


def test_outcomes_correct_a_false_alarm_catch_a_miss_and_change_the_prompts(broker, topics, tmp_path):
    """The task fails on negative numbers. Untuned, the model blocks `n` above 10 as well, and nothing on `k`."""
    cluster, source, sent = Cluster(broker), f"{topics.prefix}counts", []
    create_topic(cluster, source)
    create_control_topics(cluster, topics, ["team"])
    create_task_topics(cluster, topics, "task", source)
    (sample := tmp_path / "sample.jsonl").write_text("\n".join(rows()))

    def judge(*batches):
        produce(broker, source, [row for batch in batches for row in batch])
        sent.extend(batches)
        eventually(lambda: sum(validator.metric("prismadv_batches_total")) == len(sent))
        return [VerdictEvent.model_validate_json(m.value()) for m in read_all(broker, topics.verdicts)[-len(batches) :]]

    def decisions(verdicts):
        return [verdict.decision for verdict in verdicts]

    def report(verdicts, outcome):
        produce(
            broker,
            topics.outcomes("task"),
            [Outcome(batch=v.batch, outcome=outcome).model_dump_json() for v in verdicts],
        )

    def gates(condition):
        catalogue.poll()
        suite = catalogue.live_suite("task")
        return suite and condition(suite) and suite.version in validator.log.read_text()

    def runs(kind, result):
        return sum(optimizer.metric("prismadv_optimizer_runs_total", kind=kind, result=result))

    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel(script(None) | {"column_access": ["n"]}))
        proposer = stack.enter_context(ScriptedModel(script(demanding("n >= 0"))))
        settings = {"broker": broker, "topic_prefix": topics.prefix, "owners": {"team": [source]}}
        settings |= {"engine": "embedded", "batch_rows": 3, "batch_seconds": 600, "storage": str(tmp_path / "storage")}
        settings |= {"discovery_seconds": 0.2, "calibrate_seconds": 0.2, "retrain_outcomes": 15}
        settings |= {"model_name": "scripted", "model_api_base": model.api_base, "sifta": {"rounds": 1, "budget": 1}}
        settings |= {"model_pipeline": "full"}
        settings |= {"proposer_name": "scripted", "proposer_api_base": proposer.api_base}
        generator, validator, optimizer = (
            stack.enter_context(ServiceProcess(name, settings, tmp_path))
            for name in ("generator", "validator", "optimizer")
        )
        catalogue = stack.enter_context(closing(Catalogue(cluster, topics, EventParser(CollectorRegistry()))))
        task = Task(name="task", file="task.py", code=CODE)
        registration = Registration(task=task, source=source, sample=pack_sample(sample, InputOptions(), "team", None))
        assert request_suite(cluster, topics, "team", registration, 120).status == "published"
        for service in (validator, optimizer):
            service.wait_until_ready()
        eventually(lambda: gates(bool))

        verdicts = judge(*(rows(n=n) for n in (50, 60, 70, 80, 90, 95)), *(rows(k=k) for k in (-1, -2, -3)))
        assert decisions(verdicts) == ["reject"] * 6 + ["pass"] * 3
        report(verdicts[:6], "succeeded")
        report(verdicts[6:], "failed")
        eventually(lambda: gates(lambda suite: {"n", "k"} <= {c.columns[0] for c in suite.constraints if c.lesson}))
        assert decisions(judge(rows(n=55), rows(k=-4))) == ["pass", "reject"]
        assert optimizer.metric("prismadv_false_alarms_total", task="task") == [6]
        assert optimizer.metric("prismadv_misses_total", task="task") == [3]
        assert runs("calibration", "published") and not proposer.questions

        report(judge(*(rows(n=-n) for n in range(1, 7))), "failed")
        eventually(lambda: gates(lambda _: catalogue.live["task"].prompts not in (None, default_prompts().version)))
        assert any(
            "n >= 0" in c.metric.model_dump_json() and c.origin == "model" for c in catalogue.live_suite("task").active
        )
        assert decisions(judge(rows(n=65), rows(k=-5), rows(n=-7))) == ["pass", "reject", "reject"]
        assert runs("sifta", "published") == 1 and runs("backtest", "published")
        assert proposer.asked("other") and not model.asked("other")
        assert not any(optimizer.metric("prismadv_optimizer_runs_total", result="failed"))
        assert [service.stop() for service in (generator, validator, optimizer)] == [0, 0, 0]
