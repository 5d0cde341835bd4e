"""Flags bikes whose motor may have been tuned past the legal limit."""

from typing import Any

LIMIT_KMH = 25


def process(rides: list[dict[str, Any]]) -> set[str]:
    suspects = set()
    for ride in rides:
        speed = 60 * ride["distance_km"] / ride["minutes"]
        if speed > LIMIT_KMH:
            suspects.add(ride["bike"])
    return suspects
