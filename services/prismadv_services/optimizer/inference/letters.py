"""A consumer's dead letters: which record each was, and which batches they show to have failed."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from confluent_kafka import Message

from prismadv.stream import headers
from prismadv.stream.headers import Place
from prismadv_services.kafka.logs import Bounds
from prismadv_services.optimizer.inference.gated import Gated, content_of
from prismadv_services.optimizer.outcomes import Sign

# Spring Kafka's are `kafka_dlt-original-offset` and so on, and Kafka Connect's `__connect.errors.offset`.
_ORIGIN = re.compile(r"(.*original[-_.]|__connect\.errors\.)(topic|partition|offset)")
_LOOKUPS_A_LOOK = 100
_OPEN_BATCHES = 1_000
# When so many batches at once lose most of their records, what the consumer depends on may be down.
_OUTAGE_BATCHES = 3


class Origin(NamedTuple):
    topic: str
    partition: int
    offset: int


@dataclass
class _Tally:
    size: int
    letters: int = 0
    latest: float = 0
    in_outage: bool = False


class Ledger:
    """A batch is in doubt from its first dead letter, and has failed once no more have come for a while."""

    def __init__(self, conclude: Callable[[str, Sign], None]) -> None:
        self._conclude = conclude
        self._open: dict[str, _Tally] = {}

    def add(self, place: Place, now: float) -> None:
        if place.batch not in self._open:
            self._conclude(place.batch, "doubt")
            if len(self._open) == _OPEN_BATCHES:
                return
        tally = self._open.setdefault(place.batch, _Tally(place.size))
        tally.letters, tally.latest = tally.letters + 1, now

    def settle(self, before: float, is_flooded: bool) -> None:
        is_outage = is_flooded or sum(2 * t.letters > t.size for t in self._open.values()) >= _OUTAGE_BATCHES
        for batch, tally in list(self._open.items()):
            tally.in_outage |= is_outage
            if tally.latest <= before and not self._open.pop(batch).in_outage:
                self._conclude(batch, "dead_letter")


def trace(
    letters: Sequence[Message], gated: Gated, bounds: Mapping[int, Bounds], searched: Mapping[int, range]
) -> Iterator[tuple[Message, list[Place]]]:
    """For each letter, the records that it may have been. One that names another topic as its origin is left out."""
    anonymous: list[Message] = []
    lookups = 0
    for letter in letters:
        origins = list(_origins(letter))
        ours = next((origin for origin in origins if origin.topic == gated.topic), None)
        if origins and ours is None:
            continue
        place = gated.stated(letter)
        if place is None and ours and lookups < _LOOKUPS_A_LOOK and (held := bounds.get(ours.partition)):
            lookups += 1
            if held.first <= ours.offset < held.stable:
                place = gated.at(ours.partition, ours.offset)
        if place:
            yield letter, [place]
        else:
            anonymous.append(letter)
    alike = gated.find(set(map(content_of, anonymous)), searched) if anonymous else {}
    yield from ((letter, list(alike.get(content_of(letter), {}).values())) for letter in anonymous)


def _origins(letter: Message) -> Iterator[Origin]:
    """One for each topic that the record failed on. Headers before the gate's own came with it from its source."""
    found = headers.read(letter) or []
    start = max((at for at, (name, _) in enumerate(found) if name == headers.PLACE), default=0)
    families: dict[str, dict[str, bytes]] = {}
    for name, value in found[start:]:
        if (named := _ORIGIN.fullmatch(name)) and value:
            parts = families.setdefault(named[1], {})
            parts[named[2]] = value
            if len(parts) == len(Origin._fields):
                del families[named[1]]
                topic = parts["topic"].decode(errors="replace")
                yield Origin(topic, _number(parts["partition"]), _number(parts["offset"]))


def _number(value: bytes) -> int:
    """Connect writes digits, and Spring a big-endian integer."""
    return int(value[:20]) if value.isdigit() else int.from_bytes(value[:20], "big")
