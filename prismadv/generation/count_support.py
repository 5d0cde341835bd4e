"""Count the sample's records that vouch for each suspicion."""

from collections.abc import Sequence
from dataclasses import replace

from prismadv.generation.candidates import Candidate
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Size
from prismadv.suites.suite import MAX_CONSTRAINTS, Suite
from prismadv.tables import Table
from prismadv.validation.validator import Validator


def as_suspicions(candidates: Sequence[Candidate], sample: Table) -> list[Candidate]:
    """Each row-by-row check that rests on the sample gets its support."""
    checks = [candidate.constraint for candidate in candidates if _is_suspicion(candidate.constraint)]
    sizes = {check.where: Constraint(label="rows", metric=Size(), where=check.where) for check in checks}
    measured = {check.id: check for check in (*sizes.values(), *checks)}
    suite = Suite(task="sample", constraints=tuple(measured.values())[:MAX_CONSTRAINTS])
    observed = {result.id: result.observed for result in Validator([suite]).validate(sample, rows_named=0)[0].results}

    def supported(candidate: Candidate) -> Candidate:
        check = candidate.constraint
        rows, share = observed.get(sizes[check.where].id), observed.get(check.id)
        support = Support(records=int(rows or 1), exceptions=round((rows or 0) * (1 - (1 if share is None else share))))
        return replace(candidate, constraint=check.revised(support=support))

    return [supported(candidate) if _is_suspicion(candidate.constraint) else candidate for candidate in candidates]


def _is_suspicion(constraint: Constraint) -> bool:
    return constraint.origin == "profile" and constraint.is_row_by_row
