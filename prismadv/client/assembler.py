"""Putting one partition's records together into whole batches."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from confluent_kafka import Message

from prismadv.errors import InputError
from prismadv.headers import Place, place_of

log = logging.getLogger("prismadv.client")


class _Search(NamedTuple):
    """For the beginning of a batch, of which a later record was seen."""

    batch: str
    seen_at: int
    start: int


class Assembler:
    """`seek` moves the partition's reader to an offset, and `earliest` gives the first offset that it still holds."""

    def __init__(self, seek: Callable[[int], None], earliest: Callable[[], int]) -> None:
        self._seek = seek
        self._earliest = earliest
        self._records: list[Message] = []
        self._batch: str | None = None
        self._sought: _Search | None = None
        self._abandoned: str | None = None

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
        if self._sought and place.batch != self._sought.batch and offset > self._sought.seen_at:
            # It expired while the reader went back.
            self._abandon(self._sought.batch)
        if place.batch == self._abandoned or (self._sought and place.batch != self._sought.batch):
            return None
        if place.position == 0:
            self._batch, self._records = place.batch, []
        elif (place.batch, place.position) != (self._batch, len(self._records)):
            self._go_back(place, offset)
            return None
        self._records.append(message)
        if len(self._records) < place.size:
            return None
        whole, self._records, self._batch, self._sought = self._records, [], None, None
        return place.batch, whole

    def _go_back(self, place: Place, offset: int) -> None:
        """Reading began in mid-batch. Aborted records may lie within it, so one step back may not be enough."""
        tried = self._sought.start if self._sought else offset
        earliest = self._earliest()
        if tried <= earliest or place.batch == self._batch:
            self._abandon(place.batch)
        else:
            self._sought = _Search(place.batch, offset, max(tried - place.position, earliest))
            self._seek(self._sought.start)
        self._batch, self._records = None, []

    def _abandon(self, batch: str) -> None:
        log.warning("skipped what is left of batch %s: Kafka no longer holds all of its records", batch)
        self._abandoned, self._sought = batch, None
