"""A task that adds up fares, and its batches."""

import random
from datetime import UTC, datetime, timedelta

from prismadv.assessment.history.summarising import summarise
from prismadv.generation.keep_edits import stamped
from prismadv.stream.events import VerdictEvent
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from prismadv.tables import table_of_records

START = datetime(2026, 1, 5, tzinfo=UTC)
POSITIVE = stamped(
    Constraint(
        label="fare is positive",
        metric={"kind": "compliance", "predicate": "fare > 0"},
        origin="profile",
        support={"records": 100},
    )
)
SUITE = Suite(task="billing", constraints=[POSITIVE], coverage=[{"field": "city", "status": "read"}])


def rides(seed, factor=1, count=60, city="Oslo"):
    draw = random.Random(seed)
    return [{"fare": round(draw.uniform(8, 12) * factor, 2), "city": city} for _ in range(count)]


def judged(hour, records=None, **changes):
    """The gate's verdict on the one batch of an hour."""
    records = rides(hour) if records is None else records
    span = {"source": "rides", "partition": 0, "first_offset": 0, "last_offset": 0, "rows": len(records)}
    found = {"suite_version": SUITE.version, "decision": "pass", "checks": 1, "results": ()}
    found |= {"summary": summarise(table_of_records(records), SUITE), "batch": f"b{hour}"}
    return VerdictEvent(task="billing", time=START + timedelta(hours=hour), **span | found | changes)
