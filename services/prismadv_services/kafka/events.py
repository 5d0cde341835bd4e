"""Writing and reading control events, of any size, in records of under a mebibyte."""

from collections import defaultdict
from typing import TypeVar

import structlog
from confluent_kafka import KafkaError, KafkaException, Message, Producer, murmur2
from prometheus_client import CollectorRegistry, Counter
from pydantic import BaseModel, ValidationError

from prismadv.errors import PrismaDVError, first_problem
from prismadv.stream.events import Event
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv.stream.parts import Joiner, PartsError, is_part_key, split

log = structlog.get_logger(__name__)

Model = TypeVar("Model", bound=BaseModel)
_BY_KEY = -1


class EventWriter:
    """Writes one event at a time and returns once the broker has it, so events on different topics keep their order."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        with broker_errors("the Kafka client properties are not valid"):
            self._producer = Producer(cluster.producer_config({"message.timeout.ms": int(REQUEST_SECONDS * 1000)}))

    def write(self, topic: str, key: str, event: Event) -> Message:
        """Returns the record that has this key."""
        *parts, last = split(key.encode(), event.model_dump_json().encode())
        # The parts go where the key would, so that readers meet them first.
        partition = murmur2(key.encode(), self._cluster.partition_counts().get(topic, 1)) if parts else _BY_KEY
        for part in parts:
            self.send(topic, *part, partition)
        return self.send(topic, *last, partition)

    def delete(self, topic: str, key: str) -> Message:
        """Write a tombstone: readers forget the key's event, and the generator's `Sweeper` deletes its parts."""
        return self.send(topic, key.encode(), None)

    def send(self, topic: str, key: bytes, value: bytes | None, partition: int = _BY_KEY) -> Message:
        """One record, as it is."""
        reports: list[tuple[KafkaError | None, Message]] = []
        with broker_errors(f"cannot write to {topic}"):
            self._producer.produce(topic, value, key, partition, on_delivery=lambda *report: reports.append(report))
            while not reports:
                self._producer.poll(0.1)
            error, message = reports[0]
            if error is not None:
                raise KafkaException(error)
        return message


class EventJoiner:
    """Give it every record of the control topics that one consumer reads."""

    def __init__(self) -> None:
        self.partitions: defaultdict[tuple[str, int], Joiner] = defaultdict(Joiner)

    def completes(self, message: Message) -> bool:
        """False for a part of an event still to come. Otherwise the message now holds its whole event.

        If that cannot be put together the value is empty, which every reader takes for a malformed event.
        """
        topic, partition, offset = message.topic() or "", message.partition() or 0, message.offset() or 0
        joiner, key, value = self.partitions[topic, partition], message.key(), message.value()
        if key is not None and is_part_key(key):
            joiner.keep(key, value, offset)
            return False
        try:
            whole = joiner.whole(value)
        except PartsError as error:
            log.warning("cannot join an event", topic=topic, partition=partition, offset=offset, cause=str(error))
            whole = b""
        if whole is not None and whole is not value:
            message.set_value(whole)
        return True


class EventParser:
    """Logs, counts and skips a malformed event, which never stops a service. Each has one, as it owns a metric."""

    def __init__(self, registry: CollectorRegistry | None = None) -> None:
        self._malformed = Counter(
            "prismadv_malformed_events", "Control events that were skipped.", ["topic"], registry=registry
        )

    def watch(self, topic: str) -> None:
        """Start the topic's count at zero, so that the first malformed event shows as an increase."""
        self._malformed.labels(topic)

    def parse(self, model: type[Model], message: Message) -> Model | None:
        """The event, or None once it has been reported."""
        try:
            return model.model_validate_json(message.value() or b"")
        except ValidationError as error:
            self.skip(first_problem(error), message)
        except Exception as error:
            # pydantic lets through whatever else a model's own checks raise, and a restart would meet the event again.
            self.skip(str(error) if isinstance(error, PrismaDVError | RecursionError) else repr(error), message)
        return None

    def skip(self, cause: str, message: Message) -> None:
        self._malformed.labels(message.topic()).inc()
        position = {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}
        log.warning("skipped a malformed event", cause=cause[:500], **position)
