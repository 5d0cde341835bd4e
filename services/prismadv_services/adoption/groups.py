"""A consumer group's members and offsets, seen from outside it."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition

from prismadv.errors import PrismaDVError
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv_services.kafka.admin import ignoring

# A move leaves these as the metadata of the offsets on the topic that the group left, and on the one that it came to.
# The group's next commit replaces them. The digit is the format; they are valid base64, which Kafka Streams expects.
LEFT, CAME = "prismadv1Out", "prismadv1New"

_HAS_MEMBERS = (KafkaError.UNKNOWN_MEMBER_ID, KafkaError.ILLEGAL_GENERATION, KafkaError.REBALANCE_IN_PROGRESS)
_PASSING = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
)


class AdoptionError(PrismaDVError):
    """A task cannot be adopted, or its group cannot be moved."""


class NotYet(AdoptionError):
    """Waiting may mend it."""


class Committed(NamedTuple):
    offset: int
    mark: str | None


class Group:
    def __init__(self, cluster: Cluster, name: str) -> None:
        if not name:
            raise AdoptionError("a group's name cannot be empty")
        self.name = name
        self._admin = cluster.admin()

    def members(self) -> int:
        with broker_errors(f"cannot describe the group {self.name}"), ignoring(KafkaError.GROUP_ID_NOT_FOUND):
            return len(self._ask(self._admin.describe_consumer_groups, self.name).members)
        return 0

    def committed(self, topic: str, partitions: Collection[int]) -> dict[int, Committed]:
        """Waits for a transaction that holds offsets of the group."""
        if not partitions:
            return {}
        asked = ConsumerGroupTopicPartitions(self.name, [TopicPartition(topic, number) for number in partitions])
        with broker_errors(f"cannot read the offsets of the group {self.name}"):
            found = self._ask(self._admin.list_consumer_group_offsets, asked, require_stable=True).topic_partitions
        return {at.partition: Committed(at.offset, at.metadata) for at in found if at.offset >= 0}

    def offsets(self, topic: str, partitions: Collection[int]) -> dict[int, int]:
        return {number: at.offset for number, at in self.committed(topic, partitions).items()}

    def commit(self, topic: str, offsets: Mapping[int, int], mark: str) -> None:
        """The broker refuses this while the group has members."""
        if not offsets:
            return
        given = [TopicPartition(topic, number, offset, mark) for number, offset in offsets.items()]
        with broker_errors(f"cannot set the offsets of the group {self.name} on {topic}"), ignoring(*_HAS_MEMBERS):
            self._ask(self._admin.alter_consumer_group_offsets, ConsumerGroupTopicPartitions(self.name, given))
            return
        raise NotYet(f"a consumer has joined the group {self.name}")

    def _ask(self, method: Callable[..., Any], request: object, **options: bool) -> Any:
        """The admin client does not wait for a coordinator that is changing."""
        deadline = time.monotonic() + REQUEST_SECONDS
        while True:
            with ignoring(*(_PASSING if time.monotonic() < deadline else ())):
                answer = method([request], request_timeout=REQUEST_SECONDS, **options)[self.name].result()
                for fault in (at.error for at in getattr(answer, "topic_partitions", ()) if at.error is not None):
                    raise KafkaException(fault)
                return answer
            time.sleep(0.2)
