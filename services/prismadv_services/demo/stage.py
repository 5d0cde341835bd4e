"""What the demo runs on: a broker, topics of its own and the three services."""

from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from confluent_kafka import Producer

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REACH_SECONDS, REQUEST_SECONDS, Cluster
from prismadv.stream.topics import Topics
from prismadv_services.demo.processes import DemoError, ServiceProcess
from prismadv_services.kafka.admin import create_control_topics, create_topic
from prismadv_services.settings import ServiceSettings
from prismadv_services.timing import ticks

OWNER = "demo"
BATCH_ROWS = 20
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Stage:
    cluster: Cluster
    topics: Topics
    rides: str
    fleet: str
    services: dict[str, ServiceProcess]

    def wait_for(self, what: str, condition: Callable[[], object]) -> None:
        for _ in ticks(PATIENCE_SECONDS, 0.1):
            for service in self.services.values():
                service.check()
            if condition():
                return
        raise DemoError(f"waited {PATIENCE_SECONDS} s in vain for {what}")


@contextmanager
def set_stage(broker: str | None, engine: str) -> Iterator[Stage]:
    """The services are started but not yet ready. Afterwards neither they nor the topics remain."""
    with ExitStack() as stack:
        # A prefix of its own keeps each run apart from earlier ones and from a real installation.
        topics = Topics(f"demo-{uuid4().hex[:8]}.")
        rides, fleet = f"{topics.prefix}rides", f"{topics.prefix}fleet"
        if broker is None:
            cluster = stack.enter_context(in_process_cluster())
        else:
            cluster = ServiceSettings.load(broker=broker).cluster
            cluster.check()
            stack.callback(_delete_topics, cluster, topics)
        create_control_topics(cluster, topics, [OWNER])
        for source in (rides, fleet):
            create_topic(cluster, source)
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="prismadv-demo-")))
        settings = {
            "broker": cluster.broker,
            "kafka": dict(cluster.properties),
            "topic_prefix": topics.prefix,
            "owners": {OWNER: [rides, fleet]},
            "engine": engine,
            "batch_rows": BATCH_ROWS,
            "batch_seconds": PATIENCE_SECONDS,
            "discovery_seconds": 0.5,
            "storage": str(folder / "storage"),
            "keep_share": 1,
            "calibrate_seconds": 0.5,
            "model_name": "",
        }
        names = ("generator", "validator", "optimizer")
        services = {name: stack.enter_context(ServiceProcess(name, settings, folder)) for name in names}
        for service in services.values():
            stack.callback(service.ask_to_stop)
        yield Stage(cluster, topics, rides, fleet, services)


@contextmanager
def in_process_cluster() -> Iterator[Cluster]:
    """librdkafka's mock cluster lives as long as the client that asked for it."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (node,) = host.list_topics(timeout=REQUEST_SECONDS).brokers.values()
    yield Cluster(f"{node.host}:{node.port}")


def _delete_topics(cluster: Cluster, topics: Topics) -> None:
    with suppress(BrokerError):
        if names := [name for name in cluster.partition_counts() if name.startswith(topics.prefix)]:
            admin = cluster.admin()
            wait(admin.delete_topics(names).values(), REACH_SECONDS)
