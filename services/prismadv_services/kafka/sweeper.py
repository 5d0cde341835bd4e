"""Deleting the parts that no event needs, which compaction would keep for ever since each has a key of its own."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from threading import Event

import structlog
from confluent_kafka import Message

from prismadv.errors import BrokerError
from prismadv.stream.kafka import Cluster
from prismadv.stream.parts import PartsError, is_part_key, part_in, part_key
from prismadv_services.kafka.events import EventWriter
from prismadv_services.kafka.follower import Follower

log = structlog.get_logger(__name__)

# Far longer than any write takes, so that no writer can still be about to finish the event.
ABANDONED_SECONDS = 3600
_PAUSE_SECONDS = 2


class Sweeper(Follower):
    """Follows one compacted topic. It goes by the topic alone, so it also mends what a crash left."""

    def __init__(self, cluster: Cluster, topic: str, writer: EventWriter) -> None:
        super().__init__(cluster, topic, self._note, joined=False)
        self._writer = writer
        # For each part that no event needs now: its partition, and from when it may go.
        self._spare: dict[bytes, tuple[int, float]] = {}
        self._needed: dict[tuple[int, bytes | None], list[bytes]] = {}

    def sweep(self) -> int:
        """Returns the number of parts that it deleted."""
        self.poll()
        if not any(due <= time.time() for _, due in self._spare.values()):
            return 0
        # The event that needs an old part may not have been read yet.
        self.catch_up()
        due = [(key, partition) for key, (partition, due) in self._spare.items() if due <= time.time()]
        for key, partition in due:
            self._writer.send(self.topic, key, None, partition)
            del self._spare[key]
        return len(due)

    def _note(self, message: Message) -> None:
        key, value, partition = message.key(), message.value(), message.partition() or 0
        if key is not None and is_part_key(key):
            if value is None:
                self._spare.pop(key, None)
            else:
                self._spare[key] = partition, message.timestamp()[1] / 1000 + ABANDONED_SECONDS
            return
        self._spare |= dict.fromkeys(self._needed.pop((partition, key), ()), (partition, 0.0))
        try:
            last = part_in(value)
        except PartsError:
            # A later release may have written it, so the parts before it are not ours to judge.
            self._spare = {name: spare for name, spare in self._spare.items() if spare[0] != partition or not spare[1]}
            return
        if last is not None:
            names = (part_key(last.part_of, index) for index in range(last.count - 1))
            self._needed[partition, key] = [name for name in names if self._spare.pop(name, None)]


def sweep_until(stopping: Event, cluster: Cluster, topics: Sequence[str]) -> None:
    """An outage only puts the work off."""
    while not stopping.wait(_PAUSE_SECONDS):
        try:
            with ExitStack() as stack:
                writer = EventWriter(cluster)
                sweepers = [stack.enter_context(closing(Sweeper(cluster, topic, writer))) for topic in topics]
                while not stopping.wait(_PAUSE_SECONDS):
                    for sweeper in sweepers:
                        sweeper.sweep()
        except BrokerError as error:
            log.warning("cannot delete the parts of replaced events", cause=str(error))
