"""Counts departures by station, so that the vans know where to bring bikes."""

from collections import Counter
from typing import Any


def process(rides: list[dict[str, Any]]) -> list[tuple[str, int]]:
    departures: Counter[str] = Counter()
    for ride in rides:
        station = ride["station"].strip().title()
        departures[station] += 1
    return departures.most_common(3)
