"""Waiting for a key that has not reached its reference topic yet.

The wait is counted from the records' own timestamps, so neither a restart nor a backlog prolongs it.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import length_hint

from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.validator.reference_rows import Rows

_MIN_PAUSE_SECONDS = 0.5
# However busy the table is, judging a batch again takes a tenth of the time at most.
_REST = 9


@dataclass(frozen=True)
class Wait:
    """Why a task's batch in one partition is not to be judged again yet. Times are in seconds since 1970."""

    since: float
    earliest: float
    latest: float
    # Each with its serial before the batch was judged.
    tables: Sequence[tuple[Rows, int]] = ()

    def is_over(self) -> bool:
        now = time.time()
        return now >= self.latest or (now >= self.earliest and any(rows.serial != at for rows, at in self.tables))


def wait_for_table() -> Wait:
    """For a table that is being read to its end, which may take any time."""
    until = time.time() + _MIN_PAUSE_SECONDS
    return Wait(0, until, until)


def wait_for_keys(batch: SourceBatch, seconds: int, tables: Sequence[tuple[Rows, int]], began: float) -> Wait | None:
    """None if the time is up. `began` is when the batch's evaluation did."""
    now, times = time.time(), [record[2] / 1000 for record in batch.records]
    # A timestamp far ahead says nothing of when the record came, and would hold the task until then.
    newest = max(times) if max(times) < now + seconds else min(times)
    if not seconds or not began - seconds < newest < now + seconds:
        return None
    return Wait(newest, now + max(_MIN_PAUSE_SECONDS, _REST * (now - began)), newest + seconds, tables)


def cut_by_time(batches: Iterable[SourceBatch | None], wait: int, span: float) -> Iterator[SourceBatch | None]:
    """A batch that is read again takes in all that has come since, so that its wait would never end."""
    for batch in batches:
        if batch is None or not wait:
            yield batch
            continue
        records, start, ripe = batch.records, 0, (time.time() - wait) * 1000
        for end in range(1, len(records) + 1):
            if end == len(records) or records[end][2] > max(records[start][2] + span * 1000, ripe):
                part, start = records[start:end], end
                size = sum(length_hint(record[0]) for record in part)
                flaws = {at: flaw for at, flaw in batch.flaws.items() if part[0][4] <= at <= part[-1][4]}
                yield replace(batch, records=part, size=size, flaws=flaws)
