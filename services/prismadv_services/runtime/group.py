"""A member of a consumer group that takes one record at a time."""

from collections.abc import Sequence

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from prismadv.errors import BrokerError
from prismadv.stream.kafka import Cluster, broker_errors, describe
from prismadv_services.kafka.events import EventJoiner

log = structlog.get_logger(__name__)

_REFUSALS = (KafkaError.GROUP_AUTHORIZATION_FAILED, KafkaError.TOPIC_AUTHORIZATION_FAILED)
# One record may wait for a model, or for an outage to end. Heartbeats still show that the member lives.
_PATIENT = {"max.poll.interval.ms": 86_400_000}
# For so long, the parts of an unfinished event keep the group's offset from passing them.
_UNFINISHED_SECONDS = 600


class GroupReader:
    """Use it from one thread at a time. What was read but not committed comes again after a restart."""

    def __init__(self, cluster: Cluster, group: str, topics: Sequence[str]) -> None:
        self._group = group
        self._joiner = EventJoiner()
        with broker_errors("the Kafka client properties are not valid"):
            self._consumer = Consumer(cluster.consumer_config(group, {"session.timeout.ms": 15_000}) | _PATIENT)
        self._consumer.subscribe(list(topics))

    def read(self) -> Message | None:
        """The next committed event, if one arrives within a moment."""
        if (found := self._consumer.poll(0.1)) is None:
            return None
        if (error := found.error()) is None:
            return found if self._joiner.completes(found) else None
        if error.fatal() or error.code() in _REFUSALS:
            raise BrokerError(f"cannot read as the group {self._group}: {error.str()}")
        log.warning("cannot read", group=self._group, cause=error.str())
        return None

    def commit(self, message: Message) -> None:
        # An event may lie between another's parts, which a successor must still read.
        topic, partition, offset = message.topic() or "", message.partition() or 0, message.offset() or 0
        waiting = self._joiner.partitions[topic, partition].first_waiting(_UNFINISHED_SECONDS)
        position = TopicPartition(topic, partition, offset + 1 if waiting is None else min(waiting, offset + 1))
        try:
            self._consumer.commit(offsets=[position], asynchronous=False)
        except KafkaException as error:
            log.warning("a record may come again", topic=topic, offset=offset, cause=describe(error))

    def close(self) -> None:
        self._consumer.close()
