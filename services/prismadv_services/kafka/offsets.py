"""Where partitions begin and end."""

from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

import structlog
from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REACH_SECONDS, REQUEST_SECONDS, Cluster, describe

log = structlog.get_logger(__name__)

Partition = tuple[str, int]

# The client has no annotations for it.
_SPEC: Any = OffsetSpec


class Offsets:
    def __init__(self, cluster: Cluster, patience: float = REACH_SECONDS) -> None:
        self._cluster, self._patience = cluster, patience
        self._admin = cluster.admin()

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._list(partitions, _SPEC.earliest())

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Past open transactions too: a committed one may lie behind one that a dead validator left open."""
        return self._list(partitions, _SPEC.latest())

    def stable_ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """As far as a reader of committed records can come now."""
        return self._list(partitions, _SPEC.latest(), is_committed=True)

    def at_time(self, partitions: Collection[Partition], milliseconds: int) -> dict[Partition, int]:
        """The first offset of that time or later, in the partitions that have one."""
        found = self._list(partitions, _SPEC.for_timestamp(max(milliseconds, 0)), is_committed=True)
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def delete_before(self, partition: Partition, offset: int) -> None:
        """Does not wait for the answer."""

        def report(answer: Future[object]) -> None:
            if error := answer.exception():
                log.warning("cannot delete drained records", topic=partition[0], cause=str(error))

        request = [TopicPartition(*partition, offset)]
        for answer in self._admin.delete_records(request, request_timeout=REQUEST_SECONDS).values():
            answer.add_done_callback(report)

    def _list(self, partitions: Collection[Partition], which: Any, is_committed: bool = False) -> dict[Partition, int]:
        if not partitions:
            return {}
        request = {TopicPartition(*partition): which for partition in partitions}
        isolation = IsolationLevel.READ_COMMITTED if is_committed else IsolationLevel.READ_UNCOMMITTED
        try:
            answers = self._admin.list_offsets(request, isolation_level=isolation, request_timeout=self._patience)
            return {(asked.topic, asked.partition): answer.result().offset for asked, answer in answers.items()}
        except KafkaException as error:
            # After a change of leader the client would keep asking with what it knew before.
            self._admin = self._cluster.admin()
            names = ", ".join(sorted({topic for topic, _ in partitions})[:3])
            raise BrokerError(f"cannot list the offsets of {names}: {describe(error)}") from error
