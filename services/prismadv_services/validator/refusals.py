"""Finding the records for which a broker refused a batch. The client does not say, so they are tried alone."""

import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

from confluent_kafka import KafkaError

from prismadv_services.kafka.batching import Record
from prismadv_services.validator.limits import NOT_A_TIME, Limits, size_of


class Item(NamedTuple):
    topic: str
    partition: int
    record: Record
    # What the source held, if the record may be set aside instead.
    original: Record | None


# Sends these in a transaction that is then aborted, and gives the broker's refusal.
Trial = Callable[[Sequence[Item]], KafkaError | None]


def find_rules(items: Sequence[Item], trial: Trial, limits: Limits) -> bool:
    """Whether the topic of these items refuses some of their timestamps, or a missing key. A few trials tell of all."""

    def answers(item: Item, code: int) -> bool:
        return (error := trial([item])) is not None and error.code() == code

    is_wiser, now = False, time.time() * 1000
    # The smallest record of each timestamp, so that no other refusal comes first.
    by_size = sorted(items, key=lambda item: size_of(item.record), reverse=True)
    timed = {item.record[2]: item for item in by_size if item.record[2] not in NOT_A_TIME}
    for side in (sorted(t for t in timed if t > now), sorted((t for t in timed if t <= now), reverse=True)):
        if side and answers(timed[side[-1]], KafkaError.INVALID_TIMESTAMP):
            first = bisect_left(
                side, True, hi=len(side) - 1, key=lambda t: answers(timed[t], KafkaError.INVALID_TIMESTAMP)
            )
            limits.untimely(items[0].topic, side[first], is_ahead=side[first] > now)
            is_wiser = True
    keyless = next((item for item in reversed(by_size) if item.record[1] is None), None)
    if keyless and answers(keyless, KafkaError.INVALID_RECORD):
        value, _, timestamp, own, offset = keyless.record
        if trial([keyless._replace(record=(value, b"prismadv.trial", timestamp, own, offset))]) is None:
            limits.needs_key(keyless.topic)
            is_wiser = True
    return is_wiser


def find_one(items: Sequence[Item], trial: Trial) -> tuple[Item, KafkaError] | None:
    """A record that is refused by itself, whatever the rule."""
    while len(items) > 1:
        half = items[: len(items) // 2]
        items = half if trial(half) else items[len(half) :]
    return (items[0], error) if (error := trial(items)) else None
