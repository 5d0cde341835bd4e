"""A validator in a thread, on a source of two partitions."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from prismadv.stream.events import VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv.suites.suite import Suite
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_control_topics, create_task_topics, create_topic
from prismadv_services.runtime.process import Runtime
from prismadv_services.validator.service import run
from tests.support.kafka import eventually, produce, publish_suite, read_all


def suite(task, predicate):
    constraint = {"label": predicate, "metric": {"kind": "compliance", "predicate": predicate}}
    return Suite.model_validate({"task": task, "constraints": [constraint]})


def rows(*numbers):
    return [json.dumps({"n": number}).encode() for number in numbers]


class Scene:
    def __init__(self, broker, topics):
        self.broker, self.topics, self.cluster = broker, topics, Cluster(broker)
        self.source = f"{topics.prefix}source"
        create_control_topics(self.cluster, topics)
        create_topic(self.cluster, self.source, 2)

    def register(self, task, predicate, source=None, coverage=None, **policy):
        create_task_topics(self.cluster, self.topics, task, source or self.source, policy.get("delivery", "copy"))
        publish_suite(
            self.broker, self.topics, suite(task, predicate).revised(coverage=coverage), source or self.source, **policy
        )

    def send(self, records):
        produce(self.broker, self.source, records)

    def values(self, topic):
        return [message.value() for message in read_all(self.broker, topic)]

    def verdicts(self, count):
        eventually(lambda: len(self.values(self.topics.verdicts)) >= count)
        return [VerdictEvent.model_validate_json(value) for value in self.values(self.topics.verdicts)]

    def waits(self, runtime):
        return runtime.registry.get_sample_value("prismadv_source_waiting", {"source": self.source}) == 1

    @contextmanager
    def validator(self, **changes):
        quick = {"engine": "embedded", "batch_rows": 3, "batch_seconds": 60, "retry_seconds": 0.2}
        settings = ValidatorSettings(broker=self.broker, topic_prefix=self.topics.prefix, **quick | changes)
        runtime = Runtime()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(run, settings, runtime)
            try:
                eventually(lambda: runtime.ready.is_set() or running.done(), 300)  # A JVM may have to start.
                yield runtime
            finally:
                runtime.stopping.set()
                running.result()


@pytest.fixture
def scene(broker, topics):
    return Scene(broker, topics)
