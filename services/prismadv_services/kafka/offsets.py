"""Where partitions begin and end."""

from collections.abc import Collection
from concurrent.futures import Future

import structlog
from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from prismadv.errors import BrokerError
from prismadv.stream.kafka import REACH_SECONDS, REQUEST_SECONDS, Cluster, describe

log = structlog.get_logger(__name__)

Partition = tuple[str, int]


class Offsets:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._admin = cluster.admin()

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._list(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Past open transactions too: a committed one may lie behind one that a dead validator left open."""
        return self._list(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def stable_ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """As far as a reader of committed records can come now."""
        return self._list(partitions, OffsetSpec.latest(), IsolationLevel.READ_COMMITTED)  # type: ignore[no-untyped-call]

    def delete_before(self, partition: Partition, offset: int) -> None:
        """Does not wait for the answer."""

        def report(answer: Future[object]) -> None:
            if error := answer.exception():
                log.warning("cannot delete drained records", topic=partition[0], cause=str(error))

        request = [TopicPartition(*partition, offset)]
        for answer in self._admin.delete_records(request, request_timeout=REQUEST_SECONDS).values():
            answer.add_done_callback(report)

    def _list(
        self,
        partitions: Collection[Partition],
        which: object,
        isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED,
    ) -> dict[Partition, int]:
        if not partitions:
            return {}
        try:
            answers = self._admin.list_offsets(
                {TopicPartition(*partition): which for partition in partitions},  # type: ignore[misc]
                isolation_level=isolation,
                request_timeout=REACH_SECONDS,
            )
            return {(asked.topic, asked.partition): answer.result().offset for asked, answer in answers.items()}
        except KafkaException as error:
            # After a change of leader the client would keep asking with what it knew before.
            self._admin = self._cluster.admin()
            raise BrokerError(f"cannot list offsets: {describe(error)}") from error
