"""Use the sample to tell which kinds of record reach a line, where the analysis could not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import among
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.terms import Term, field
from prismadv.evidence.profile.discriminators import discriminators
from prismadv.evidence.profile.tree import RecordTree
from prismadv.generation.check_on_sample import verdict_on
from prismadv.generation.from_code.records import Demand
from prismadv.generation.write_constraints import forbid
from prismadv.predicates.paths import FieldPath
from prismadv.tables import Table


def fitted_to_kinds(demands: Sequence[Demand], sample: Table) -> Iterator[Demand]:
    """A demand under an unknown condition holds for the kinds of record that can take that way through the code."""
    if not demands:
        return
    telling = discriminators(RecordTree(sample.records()))[:1] if any(demand.unknowns for demand in demands) else []
    path, groups = (telling[0].path, telling[0].rows) if telling else (None, {})
    parts = {kind: sample.take(rows) for kind, rows in groups.items()} or {None: sample}
    shares = {kind: _shares_met(demands, part) for kind, part in parts.items()}
    barred = {kind: _ways_not_taken(demands, met) for kind, met in shares.items()}
    taken = [[kind for kind in shares if not any(way <= d.unknowns for way in barred[kind])] for d in demands]
    if not any(taken):
        taken = [list(shares)] * len(demands)
    for position, demand in enumerate(demands):
        meeting = [kind for kind in taken[position] if shares[kind][position] == 1]
        # An unknown test of the kind may well leave out a new one.
        picks = any(str(path) in test.columns - demand.failure.columns for test in demand.unknowns)
        if len(meeting) == len(shares) and not picks:
            yield demand
        elif meeting and demand.unknowns and path is not None:
            yield replace(demand, rows=both(among(_field_at(path, demand.failure), meeting), demand.rows))


def _shares_met(demands: Sequence[Demand], records: Table) -> list[float]:
    checks = [forbid(demand.failure, demand.rows) for demand in demands]
    broken = {result.id: result.observed or 0 for result in verdict_on(records, filter(None, checks)).violations}
    return [broken.get(check.id, 1) if check else 1 for check in checks]


def _ways_not_taken(demands: Sequence[Demand], shares: Sequence[float]) -> set[frozenset[Term]]:
    """Those on which the code would ask every record for a key that none has, as the handler of another topic does."""
    everywhere = frozenset.intersection(*(demand.unknowns for demand in demands))
    return {
        demand.unknowns
        for demand, share in zip(demands, shares, strict=True)
        if share == 0
        and demand.unknowns > everywhere
        and demand.failure.op is Op.KIND
        and demand.failure.value >= kinds.ABSENT
    }


def _field_at(path: FieldPath, neighbour: Term) -> Term:
    place: Place = next(iter(neighbour.places))
    while place.parent is not None:
        place = place.parent
    for step in path.steps:
        place /= step
    return field(place)
