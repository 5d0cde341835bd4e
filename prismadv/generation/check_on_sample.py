"""Check candidates on the sample: drop the demands that it breaks, and count the support of suspicions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from prismadv.generation.candidates import Candidate
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Size
from prismadv.suites.suite import MAX_CONSTRAINTS, Suite
from prismadv.suites.verdict import Verdict
from prismadv.tables import Table
from prismadv.validation.validator import Validator

_MOST = 0.5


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


def notes_on_dropped(sample: Table, dropped: Sequence[Candidate]) -> Iterator[str]:
    """Where most records meet a demand of the code, the others are likely faults that have cost a check."""
    lines = {
        check.id: candidate.lines[0]
        for candidate in dropped
        if (check := candidate.constraint).origin == "code" and check.severity == "error" and check.is_row_by_row
    }
    checks = (candidate.constraint for candidate in dropped if candidate.constraint.id in lines)
    for result in verdict_on(sample, checks).violations:
        if (result.observed or 0) >= _MOST:
            line = lines[result.id]
            yield (
                f"{line.file}:{line.line} seems to need that {result.label}, but some of the sample breaks this, so it "
                "is NOT checked. If those records are faulty, use a sample without them."
            )


def as_suspicions(candidates: Sequence[Candidate], sample: Table) -> Iterator[Candidate]:
    """Each row-by-row check that rests on the sample gets its support."""
    checks = [c.constraint for c in candidates if c.constraint.origin == "profile" and c.constraint.is_row_by_row]
    sizes = {check: Constraint(label="rows", metric=Size(), where=check.where) for check in checks}
    observed = {result.id: result.observed for result in verdict_on(sample, [*sizes.values(), *checks]).results}
    for candidate in candidates:
        if size := sizes.get(candidate.constraint):
            rows, share = int(observed.get(size.id) or 0), observed.get(candidate.constraint.id)
            exceptions = 0 if share is None else round(rows * (1 - share))
            candidate = candidate.revised(support=Support(records=rows or 1, exceptions=exceptions))
        yield candidate
