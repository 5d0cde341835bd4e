"""The Kafka client plumbing that the consumer client and the services share."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from prismadv.errors import BrokerError

ClientProperties = Mapping[str, str | int | float | bool]

DEFAULT_BROKER = "localhost:9092"
REACH_SECONDS = 4.0
REQUEST_SECONDS = 30.0


@dataclass(frozen=True)
class Cluster:
    """How to reach Kafka. `properties` are librdkafka's, and may hold secrets."""

    broker: str = DEFAULT_BROKER
    properties: ClientProperties = field(default_factory=dict, repr=False)

    def config(
        self, defaults: ClientProperties | None = None, fixed: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """The user's properties override `defaults`, but not `fixed`, on which guarantees rest."""
        return {
            "logger": logging.getLogger("librdkafka"),
            # One set of properties serves producers and consumers, and each would warn of the other's.
            "log_level": 3,
            **(defaults or {}),
            **self.properties,
            "bootstrap.servers": self.broker,
            **(fixed or {}),
        }

    def consumer_config(self, group: str, defaults: ClientProperties | None = None) -> dict[str, Any]:
        return self.config(
            {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 100, **(defaults or {})},
            {"group.id": group, "isolation.level": "read_committed", "enable.auto.commit": False},
        )

    def producer_config(self, defaults: ClientProperties | None = None) -> dict[str, Any]:
        # Keys are hashed as the Java client hashes them.
        return self.config({"partitioner": "murmur2_random", **(defaults or {})}, {"enable.idempotence": True})

    def admin(self) -> AdminClient:
        with broker_errors("the Kafka client properties are not valid"):
            return AdminClient(self.config(fixed={"log_level": 0}))

    def partition_counts(self) -> dict[str, int]:
        """Every visible topic's partition count. Also the reachability check: it gives up within seconds."""
        causes: list[KafkaError] = []
        with broker_errors("the Kafka client properties are not valid"):
            admin = AdminClient(self.config(fixed={"log_level": 0, "error_cb": causes.append}))
        try:
            # Asking for one topic by name could make the broker create it.
            topics = admin.list_topics(timeout=REACH_SECONDS).topics
        except KafkaException as error:
            admin.poll(0)
            cause = causes[0].str() if causes else describe(error)
            raise BrokerError(f"cannot reach Kafka at {self.broker}: {cause}") from error
        return {name: len(topic.partitions) for name, topic in topics.items() if topic.partitions}

    def check(self) -> None:
        """Raise `BrokerError` unless a broker answers."""
        self.partition_counts()


def describe(error: KafkaException) -> str:
    cause = error.args[0]
    return cause.str() if isinstance(cause, KafkaError) else str(cause)


@contextmanager
def broker_errors(problem: str) -> Iterator[None]:
    """Turn the client's exceptions into a `BrokerError` that begins with `problem`."""
    try:
        yield
    except KafkaException as error:
        raise BrokerError(f"{problem}: {describe(error)}") from error
