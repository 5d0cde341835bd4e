"""Putting one partition's records together into whole batches.

The validator and a release from quarantine may write at the same time, so batches can interleave. Each is handed over
at its last record. A reader that commits past that record and restarts there goes back for the beginning of whichever
batch was still open, and passes over all else on the way: so neither is lost, and neither comes twice.
"""

import logging
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from confluent_kafka import Message

from prismadv.errors import InputError
from prismadv.stream.headers import RELEASED, Place, mark, place_of

log = logging.getLogger("prismadv.client")

# Only two writers share a partition. A batch that is pushed out is sought again at its next record.
_MAX_OPEN = 4


class _Key(NamedTuple):
    """A released batch shares its id with the tombstones that passed when it was rejected."""

    batch: str
    size: int
    is_released: bool


class _Search(NamedTuple):
    """For the beginning of a batch, of which a later record was seen."""

    key: _Key
    seen_at: int
    start: int


class Assembler:
    """`seek` moves the partition's reader to an offset, and `earliest` gives the first offset that it still holds.

    To get the last batch again, move the reader to its first record.
    """

    def __init__(self, seek: Callable[[int], None], earliest: Callable[[], int]) -> None:
        self._seek = seek
        self._earliest = earliest
        self._open: dict[_Key, list[Message]] = {}
        self._abandoned: deque[_Key] = deque(maxlen=_MAX_OPEN)
        self._sought: _Search | None = None
        # The only batch that counts among records which were read before.
        self._reread: _Key | None = None
        self._previous = self._furthest = -1

    def add(self, message: Message) -> tuple[str, list[Message]] | None:
        """The batch's id and records, if this record completes it."""
        offset = message.offset() or 0
        try:
            place = place_of(message)
        except InputError:
            # A caller that asks again must not get past the record, and commit beyond it.
            self._seek(offset)
            raise
        if place is None:
            log.warning("skipped offset %s of %s: the gate did not write it", offset, message.topic())
            return None
        key = _Key(place.batch, place.size, mark(message, RELEASED) is not None)
        if not self._counts(key, place, offset):
            return None
        if place.position == 0:
            self._open[key] = []
            if len(self._open) > _MAX_OPEN:
                del self._open[next(iter(self._open))]
        if (records := self._open.get(key)) is None:
            self._go_back(key, place, offset)
            return None
        if place.position != len(records):
            self._abandon(key)
            return None
        records.append(message)
        if self._sought and offset == self._sought.seen_at:
            self._sought = None
        if len(records) < place.size:
            return None
        self._reread, self._sought = key, None
        return place.batch, self._open.pop(key)

    def _counts(self, key: _Key, place: Place, offset: int) -> bool:
        """Notes how far the reader has come; false for a record that was dealt with, or whose batch is lost."""
        if offset <= self._previous and not self._sought and (key, place.position) != (self._reread, 0):
            # Something else moved the reader, as when the topic was made anew.
            self._open, self._furthest = {}, -1
        if self._sought and offset > self._sought.seen_at:
            # It expired while the reader went back.
            self._abandon(self._sought.key)
        is_new = offset > self._furthest
        self._previous, self._furthest = offset, max(offset, self._furthest)
        return (is_new or key == self._reread) and key not in self._abandoned

    def _go_back(self, key: _Key, place: Place, offset: int) -> None:
        """Reading began in mid-batch. Other records may lie within it, so each further step back is longer."""
        search = self._sought or _Search(key, offset, offset)
        earliest = self._earliest()
        if search.start <= earliest:
            self._abandon(key)
            return
        start = max(search.start - max(place.position, search.seen_at - search.start), earliest)
        self._sought, self._reread = search._replace(start=start), key
        self._seek(start)

    def _abandon(self, key: _Key) -> None:
        log.warning("skipped what is left of batch %s: Kafka no longer holds all of its records", key.batch)
        self._abandoned.append(key)
        self._open.pop(key, None)
        self._sought = None
