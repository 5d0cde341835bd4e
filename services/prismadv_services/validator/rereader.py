"""Reading again what the gate has passed, for a task that is behind it."""

import time
from collections.abc import Generator

from confluent_kafka import Consumer, TopicPartition

from prismadv.stream.kafka import REACH_SECONDS, broker_errors
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.batching import Batcher, SourceBatch
from prismadv_services.kafka.scan import is_end, open_reader

_RECORDS_A_CALL = 2_000


class Rereader:
    """It never joins the group, and holds a connection only while some task is behind."""

    def __init__(self, source: str, settings: ValidatorSettings) -> None:
        self._source = source
        self._settings = settings
        self._consumer: Consumer | None = None

    def read(self, partition: int, start: int, end: int, tasks: int) -> Generator[SourceBatch | None]:
        """The batches from `start` to just before `end`, and then None if that was all. It gives up on silence."""
        cluster, group = self._settings.cluster, self._settings.group_of(self._source)
        batcher, heard = Batcher(self._source, self._settings), time.monotonic()
        # Which of them are shared is not known here, so the limits allow for both kinds.
        batcher.serve(tasks, shared=1)
        with broker_errors(f"cannot read {self._source} again"):
            consumer = self._consumer = self._consumer or open_reader(cluster, group, rewinds=True)
            consumer.assign([TopicPartition(self._source, partition, start)])
            try:
                while time.monotonic() < heard + REACH_SECONDS:
                    messages = consumer.consume(_RECORDS_A_CALL, 0.02)
                    records = [m for m in messages if not is_end(m) and (m.offset() or 0) < end]
                    yield from batcher.add(records, time.monotonic())
                    if messages and (messages[-1].offset() or 0) >= end:
                        yield from filter(None, [batcher.unfinished(partition)])
                        yield None
                        return
                    heard = time.monotonic() if records else heard
            finally:
                consumer.unassign()

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
            self._consumer = None
