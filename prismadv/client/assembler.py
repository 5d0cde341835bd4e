"""Putting one partition's records together into whole batches."""

import logging
from collections.abc import Callable

from confluent_kafka import Message

from prismadv.headers import Place, place_of

log = logging.getLogger("prismadv.client")


class Assembler:
    """`seek` moves the partition's reader to an offset, and `earliest` gives the first offset that it still holds."""

    def __init__(self, seek: Callable[[int], None], earliest: Callable[[], int]) -> None:
        self._seek = seek
        self._earliest = earliest
        self._records: list[Message] = []
        self._batch: str | None = None
        self._sought: tuple[str, int] | None = None
        self._abandoned: str | None = None

    def add(self, message: Message) -> tuple[str, list[Message]] | None:
        """The batch's id and records, if this record completes it."""
        place = place_of(message)
        if place is None:
            log.warning("skipped offset %s of %s: the gate did not write it", message.offset(), message.topic())
            return None
        if place.batch == self._abandoned or (self._sought and place.batch != self._sought[0]):
            return None
        if place.position == 0:
            self._batch, self._records = place.batch, []
        elif (place.batch, place.position) != (self._batch, len(self._records)):
            self._go_back(place, message.offset() or 0)
            return None
        self._records.append(message)
        if len(self._records) < place.size:
            return None
        whole, self._records, self._batch, self._sought = self._records, [], None, None
        return place.batch, whole

    def _go_back(self, place: Place, offset: int) -> None:
        """Reading began in mid-batch. Aborted records may lie within it, so one step back may not be enough."""
        tried = self._sought[1] if self._sought else offset
        earliest = self._earliest()
        if tried <= earliest or place.batch == self._batch:
            log.warning("skipped what is left of batch %s: Kafka no longer holds all of its records", place.batch)
            self._abandoned, self._sought = place.batch, None
        else:
            self._sought = place.batch, max(tried - place.position, earliest)
            self._seek(self._sought[1])
        self._batch, self._records = None, []
