from concurrent.futures import ThreadPoolExecutor

import pytest

from prismadv.stream.events import VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_control_topics, create_task_topics, create_topic
from prismadv_services.runtime.process import Runtime
from prismadv_services.validator.service import run
from tests.support.kafka import eventually, produce, publish_suite, read_all
from tests.support.suites import check, suite

pytestmark = pytest.mark.kafka


def test_the_gate_looks_values_up_in_a_configured_table(broker, topics, tmp_path):
    cluster, source = Cluster(broker), f"{topics.prefix}source"
    create_control_topics(cluster, topics)
    create_topic(cluster, source, 1)
    create_task_topics(cluster, topics, "task", source)
    publish_suite(broker, topics, suite(check("membership", columns=["id"], reference="shops")), source)
    (tmp_path / "shops.csv").write_text("id\n1\n")
    chosen = {"engine": "embedded", "batch_rows": 1, "references": {"shops": tmp_path / "shops.csv"}}
    runtime = Runtime()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, ValidatorSettings(broker=broker, topic_prefix=topics.prefix, **chosen), runtime)
        try:
            eventually(lambda: runtime.ready.is_set() or running.done())
            produce(broker, source, [{"value": b'{"id":1}'}, {"value": b'{"id":2}'}])
            eventually(lambda: len(read_all(broker, topics.verdicts)) == 2)
        finally:
            runtime.stopping.set()
            running.result()
    verdicts = [VerdictEvent.model_validate_json(message.value()) for message in read_all(broker, topics.verdicts)]
    assert [(verdict.decision, len(verdict.results)) for verdict in verdicts] == [("pass", 0), ("reject", 1)]
