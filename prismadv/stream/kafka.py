"""The Kafka client plumbing that the consumer client and the services share."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata  # type: ignore[attr-defined]

from prismadv.errors import BrokerError
from prismadv.stream.tokens import SOURCES, token_source

ClientProperties = Mapping[str, str | int | float | bool | Callable[..., Any]]

DEFAULT_BROKER = "localhost:9092"
REACH_SECONDS = 4.0
REQUEST_SECONDS = 30.0


class _Probe:
    """The one client through which a `Cluster` asks for metadata, from any thread."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.client: AdminClient | None = None
        self.causes: deque[KafkaError] = deque(maxlen=100)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Probe, ()


@dataclass(frozen=True)
class Cluster:
    """How to reach Kafka. `properties` are librdkafka's, and may hold secrets."""

    broker: str = DEFAULT_BROKER
    properties: ClientProperties = field(default_factory=dict, repr=False)
    replication_factor: int | None = None
    """Of the topics that are created; the broker's default if None."""
    reach_seconds: float = REACH_SECONDS
    _probe: _Probe = field(default_factory=_Probe, init=False, repr=False, compare=False)

    def config(
        self, defaults: ClientProperties | None = None, fixed: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """The user's properties override `defaults`, but not `fixed`, on which guarantees rest."""
        return {
            "logger": logging.getLogger("librdkafka"),
            # One set of properties serves producers and consumers, and each would warn of the other's.
            "log_level": 3,
            **(defaults or {}),
            **self._with_token_source(),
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

    def metadata(self) -> ClusterMetadata:
        """Of every visible topic. Also the reachability check: it gives up after `reach_seconds`."""
        probe = self._probe
        with probe.lock, broker_errors("the Kafka client properties are not valid"):
            if probe.client is None:
                fixed = {"log_level": 0, "error_cb": probe.causes.append}
                probe.client = AdminClient(self.config({"reconnect.backoff.max.ms": 1000}, fixed))
            client = probe.client
        deadline = time.monotonic() + self.reach_seconds
        while True:
            client.poll(0)
            probe.causes.clear()
            try:
                # Asking for one topic by name could make the broker create it.
                return client.list_topics(timeout=max(deadline - time.monotonic(), 0.1))
            except KafkaException as error:
                # A connection that the broker has just closed fails at once, and the client opens another.
                if time.monotonic() + 0.2 < deadline and error.args[0].code() == KafkaError._TRANSPORT:
                    time.sleep(0.1)
                    continue
                client.poll(0)
                # The brokers that this client knows may be gone for good: the next starts from `broker` again.
                probe.client = None
                cause = next((cause.str() for cause in probe.causes.copy()), describe(error))
                raise BrokerError(f"cannot reach Kafka at {self.broker}: {cause}") from error

    def partition_counts(self) -> dict[str, int]:
        """Every visible topic's partition count."""
        return {name: len(topic.partitions) for name, topic in self.metadata().topics.items() if topic.partitions}

    def check(self) -> None:
        """Raise `BrokerError` unless a broker answers."""
        self.metadata()

    def _with_token_source(self) -> Mapping[str, Any]:
        """The properties, with a callback in place of the one that names a source of tokens."""
        if not (named := [name for name in self.properties if name in SOURCES]):
            return self.properties
        if len(named) > 1 or "oauth_cb" in self.properties:
            raise BrokerError(f"give only one of oauth_cb, {', '.join(SOURCES)}")
        others = {name: value for name, value in self.properties.items() if name not in SOURCES}
        mechanism = others.get("sasl.mechanism", others.get("sasl.mechanisms", "OAUTHBEARER"))
        if mechanism != "OAUTHBEARER" or not str(others.get("security.protocol")).lower().startswith("sasl"):
            raise BrokerError(f"{named[0]} needs security.protocol sasl_ssl and sasl.mechanism OAUTHBEARER")
        config = others.get("sasl.oauthbearer.config")
        source = token_source(named[0], str(self.properties[named[0]]), None if config is None else str(config))
        source.check()
        return {"sasl.mechanism": mechanism, **others, "oauth_cb": source}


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
