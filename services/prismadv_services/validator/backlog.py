"""The records parked in `pending.<task>` for the tasks of one source.

Whoever owns a partition of the source owns the same partition of these topics. How far they have been drained is an
offset of the source's consumer group, so the same transactions and the same fencing protect it.
"""

import time
from collections.abc import Callable, Collection, Mapping

from confluent_kafka import Consumer, Message, TopicPartition

from prismadv.errors import BrokerError
from prismadv.stream import headers
from prismadv.stream.kafka import REACH_SECONDS, broker_errors
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.kafka.offsets import Offsets, Partition
from prismadv_services.kafka.scan import is_end, open_reader
from prismadv_services.kafka.set_aside import Stub, fetch

# Long enough for the markers of our own last transaction to be written.
_SETTLE_SECONDS = 0.5


class Backlog:
    def __init__(self, source: str, settings: ValidatorSettings, offsets: Offsets) -> None:
        # The partitions that may hold parked records, each with the time since when we know.
        self.since: dict[Partition, float] = {}
        self._next: dict[Partition, int] = {}
        self._offsets = offsets
        self._settings, self._group = settings, settings.group_of(source)
        self._consumer: Consumer | None = None
        self._reading: tuple[Partition, int] | None = None

    def survey(self, committed: Mapping[Partition, int]) -> None:
        """Start over from the committed offsets of the partitions that are ours now."""
        ends = self._offsets.ends(committed)
        starts = self._offsets.starts([partition for partition, end in ends.items() if end > 0])
        self._next = {partition: max(at, starts.get(partition, 0)) for partition, at in committed.items()}
        self.since = {p: self.since.get(p, time.time()) for p, at in self._next.items() if at < ends[p]}
        self._reading = None

    def park(self, partitions: Collection[Partition]) -> None:
        for partition in partitions:
            self.since.setdefault(partition, time.time())

    def read(
        self, partition: Partition, is_enough: Callable[[list[SourceBatch]], bool]
    ) -> list[tuple[SourceBatch, int]]:
        """The next whole batches, each with the offset after it. Finding that there are none ends the backlog."""
        consumer = self._consumer = self._consumer or open_reader(self._settings.cluster, self._group)
        found: list[tuple[SourceBatch, int]] = []
        batch: SourceBatch | None = None
        stubs: list[Stub] = []
        with broker_errors(f"cannot read {partition[0]}"):
            if self._reading != (partition, self._next[partition]):
                consumer.assign([TopicPartition(*partition, self._next[partition])])
            self._reading, patience = None, REACH_SECONDS
            while (message := consumer.poll(patience)) is not None:
                if not is_end(message):
                    batch, is_whole = _extended(batch, message)
                    if headers.is_stub(message):
                        stubs.append(Stub.read(message))
                    if is_whole:
                        self._restore(batch, stubs)
                        found.append((batch, (message.offset() or 0) + 1))
                        batch, stubs = None, []
                        if is_enough([whole for whole, _ in found]):
                            self._reading = (partition, found[-1][1])
                            break
                elif found or self._ends_at(partition, message.offset() or 0, batch):
                    break
                else:
                    patience = _SETTLE_SECONDS
            if self._reading is None:
                consumer.unassign()
        return found

    def drained(self, partition: Partition, offset: int) -> None:
        self._next[partition] = offset
        # Kafka forgets a group's offsets on topics that it does not subscribe to, and they must not be drained twice.
        self._offsets.delete_before(partition, offset)

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()

    def _restore(self, batch: SourceBatch, stubs: list[Stub]) -> None:
        """Put the originals in the place of their stubs, to be judged with their neighbours."""
        if not stubs:
            return
        originals = fetch(stubs, self._settings.storage, self._settings.cluster, self._group)
        for at, (stub, *_, offset) in enumerate(batch.records):
            if original := originals.get(offset):
                batch.records[at] = original.record
                batch.size += len(original.record[0] or b"")
                if original.flaw:
                    batch.flaws[offset] = original.flaw
                if original.is_gone:
                    batch.gone[offset] = stub or b""

    def _ends_at(self, partition: Partition, offset: int, unfinished: SourceBatch | None) -> bool:
        if unfinished is not None or offset < self._offsets.ends([partition])[partition]:
            return False
        self.drained(partition, offset)
        del self.since[partition]
        return True


def _extended(batch: SourceBatch | None, message: Message) -> tuple[SourceBatch, bool]:
    """The batch with the record as the source had it, and whether that was its last."""
    place = headers.place_of(message)
    if place is None or place.position != (len(batch.records) if batch else 0):
        raise BrokerError(f"offset {message.offset()} of {message.topic()} is not a record that a validator parked")
    batch = batch or SourceBatch(place.batch.partition(":")[0], message.partition() or 0, time.monotonic())
    own = (headers.read(message) or [])[: -headers.STAMPED]
    batch.records.append((message.value(), message.key(), message.timestamp()[1], own, place.offset))
    batch.size += len(message)
    return batch, place.position + 1 == place.size
