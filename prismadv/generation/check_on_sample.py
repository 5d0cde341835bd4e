"""Check candidates on the sample: drop the demands that it breaks, and count the support of suspicions."""

from collections.abc import Iterable, Mapping, Sequence

from prismadv.generation.candidates import Candidate
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Size
from prismadv.suites.suite import MAX_CONSTRAINTS, Suite
from prismadv.suites.verdict import Verdict
from prismadv.tables import Table
from prismadv.validation.validator import Validator


def validator_of(checks: Iterable[Constraint], tables: Mapping[str, Table] | None = None) -> Validator:
    """Of as many distinct checks as a suite may hold. `tables` are those in which they look keys up."""
    distinct = tuple({check.id: check for check in checks}.values())
    return Validator([Suite(task="sample", constraints=distinct[:MAX_CONSTRAINTS])], references=tables)


def verdict_on(sample: object, checks: Iterable[Constraint], tables: Mapping[str, Table] | None = None) -> Verdict:
    return validator_of(checks, tables).validate(sample, rows_named=0)[0]


def holding_on(
    sample: Table, candidates: Iterable[Candidate], tables: Mapping[str, Table] | None = None
) -> list[Candidate]:
    """The task is taken to work on its sample, so what the sample breaks is no demand."""
    proposed = list(candidates)
    demands = [c.constraint for c in proposed if c.constraint.support is None]
    holding = set()
    for joined in {check.joined for check in demands}:
        verdict = verdict_on(sample, (check for check in demands if check.joined == joined), tables if joined else None)
        holding |= {(result.id, joined) for result in verdict.results if result.status in ("passed", "not_applicable")}
    return [c for c in proposed if (c.constraint.id, c.constraint.joined) in holding or c.constraint.support]


def as_suspicions(candidates: Sequence[Candidate], sample: Table) -> list[Candidate]:
    """Each row-by-row check that rests on the sample gets its support."""
    checks = [candidate.constraint for candidate in candidates if _is_suspicion(candidate.constraint)]
    sizes = {check.where: Constraint(label="rows", metric=Size(), where=check.where) for check in checks}
    observed = {result.id: result.observed for result in verdict_on(sample, [*sizes.values(), *checks]).results}

    def supported(candidate: Candidate) -> Candidate:
        check = candidate.constraint
        rows, share = observed.get(sizes[check.where].id), observed.get(check.id)
        support = Support(records=int(rows or 1), exceptions=round((rows or 0) * (1 - (1 if share is None else share))))
        return candidate.revised(support=support)

    return [supported(candidate) if _is_suspicion(candidate.constraint) else candidate for candidate in candidates]


def _is_suspicion(constraint: Constraint) -> bool:
    return constraint.origin == "profile" and constraint.is_row_by_row
