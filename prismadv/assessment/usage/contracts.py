"""The demands of all consumers as one contract."""

from collections.abc import Sequence

from prismadv.assessment import Consumer
from prismadv.assessment.usage.result import Usage
from prismadv.assessment.usage.wording import describe_conflict, describe_need
from prismadv.errors import InputError
from prismadv.interchange.export import Export
from prismadv.interchange.export.json_schema import json_schema_of
from prismadv.interchange.export.odcs import export_odcs
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import MAX_CONSTRAINTS, Suite

_UNNAMED = "records"


def demands_of(consumers: Sequence[Consumer]) -> list[Constraint]:
    """Each once, however many consumers have it. One on all rows takes the place of its twin on joined rows."""
    suites = (consumer.on_the_source for consumer in consumers)
    demands = (c for suite in suites if suite for c in suite.active if c.is_demand)
    joined_first = sorted(demands, key=lambda c: not c.joined)
    return list({(c.id, c.if_missing): c.revised(assumptions=()) for c in joined_first}.values())


def as_json_schema(demands: Sequence[Constraint], usage: Usage) -> Export:
    return json_schema_of(demands, usage.source or _UNNAMED, _purpose(usage))


def as_odcs(demands: Sequence[Constraint], usage: Usage) -> Export:
    if len(demands) > MAX_CONSTRAINTS:
        raise InputError(
            f"{len(demands):,} demands are more than the limit of {MAX_CONSTRAINTS:,} for an ODCS contract"
        )
    titles = {consumer.name: consumer.title for consumer in usage.consumers}
    needs = {
        field.path: {titles[r.consumer]: list(map(describe_need, r.needs)) for r in field.readers if r.needs}
        for field in usage.fields
        if any(reading.needs for reading in field.readers)
    }
    union = Suite(task=_UNNAMED, constraints=tuple(demands))
    return export_odcs(union, usage.source, _purpose(usage), {"needs": needs})


def _purpose(usage: Usage) -> str:
    lines = [f"The demands of {', '.join(consumer.title for consumer in usage.consumers)}."]
    lines += [f"{consumer.name} may need more: {consumer.doubt}." for consumer in usage.consumers if consumer.doubt]
    return " ".join([*lines, *(f"Conflict on {describe_conflict(conflict)}." for conflict in usage.conflicts)])
