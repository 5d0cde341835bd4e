"""Totals the day's rides in euros for the finance team."""

from typing import Any

EUROS_PER_UNIT = {"EUR": 1.0, "CHF": 1.06, "DKK": 0.134}


def process(rides: list[dict[str, Any]]) -> dict[str, float]:
    revenue = 0.0
    for ride in rides:
        rate = EUROS_PER_UNIT[ride["currency"]]
        revenue += ride["fare"] * rate
    return {"rides": len(rides), "revenue_eur": round(revenue, 2)}
