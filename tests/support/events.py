"""Events for the tests of the generator and the optimizer."""

from confluent_kafka import Producer

from prismadv.stream.events import VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv.suites.verdict import Result


def verdict(batch, task="billing", status="violated"):
    result = Result(id="c-1", label="known", severity="error", status=status, expected="== 1")
    span = {"source": "rides", "partition": 0, "first_offset": 0, "last_offset": 0, "rows": 1}
    return VerdictEvent(
        task=task, batch=batch, suite_version="v", decision="reject", checks=1, results=[result], **span
    )


def produce_aborted(broker, topic, event):
    producer = Producer(Cluster(broker).producer_config({"transactional.id": f"{topic}.aborted"}))
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, event.model_dump_json())
    assert producer.flush(30) == 0
    producer.abort_transaction(30)
