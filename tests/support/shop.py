"""A made-up shop's orders, day by day."""

from datetime import UTC, datetime, timedelta
from random import Random

from prismadv import Suite
from prismadv.generation.keep_edits import stamped
from prismadv.suites.constraints.constraint import Constraint

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
AT_MOST_100 = "COALESCE(CAST(`amount` AS DOUBLE) <= 100, TRUE)"
NOT_NEGATIVE = "COALESCE(CAST(`amount` AS DOUBLE) >= 0, TRUE)"


def day(number):
    return MONDAY + timedelta(days=number)


def orders(at, rows=200):
    random = Random(str(at))
    return [
        {
            "amount": round(random.uniform(5, 60), 2),
            "country": random.choice(["DE", "DE", "FR", "NL"]),
            "placed": (at - timedelta(seconds=random.uniform(60, 600))).isoformat(),
            "items": [{"grams": random.lognormvariate(5, 1)} for _ in range(random.randint(1, 2))],
        }
        | ({"coupon": "SPRING"} if random.random() < 0.2 else {})
        for _ in range(rows)
    ]


def generated(predicate, **settings):
    fields = {"label": predicate, "metric": {"kind": "compliance", "predicate": predicate}, "origin": "profile"}
    return stamped(Constraint.model_validate(fields | {"support": {"records": 200}} | settings))


def shop(*constraints, fields=("amount", "country", "placed", "items[*].grams", "coupon")):
    coverage = [{"field": field, "status": "read"} for field in fields]
    return Suite.model_validate({"task": "shop", "constraints": constraints, "coverage": coverage})
