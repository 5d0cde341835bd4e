"""Stands for the finance team's own system, to which billing's rides go on. The generator never sees this code."""

from typing import Any


def book(rides: list[dict[str, Any]]) -> None:
    if any(ride["fare"] < 0 for ride in rides):
        raise ValueError("the ledger takes no refunds")
