"""Drop the redundant candidates, and link the rest to their assumptions."""

from collections.abc import Hashable, Iterable

from prismadv.documents import content_hash
from prismadv.errors import SuiteError
from prismadv.generation.candidates import Candidate
from prismadv.generation.equivalence import meaning_of
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Presence
from prismadv.suites.suite import MAX_CONSTRAINTS, Assumption

_MAX_ASSUMPTIONS = 3


def assemble(
    candidates: Iterable[Candidate], column_order: list[str]
) -> tuple[tuple[Constraint, ...], tuple[Assumption, ...]]:
    by_meaning: dict[Hashable, list[Candidate]] = {}
    for candidate in sorted(candidates, key=_grade):
        alike = by_meaning.setdefault(meaning_of(candidate.constraint), [])
        if not alike or _grade(candidate) == _grade(alike[0]):
            alike.append(candidate)
    leaders = {meaning: _leader(*(c.constraint for c in alike)) for meaning, alike in by_meaning.items()}
    required = {c.metric.column for c in leaders.values() if isinstance(c.metric, Presence) and c.where is None}
    constraints = []
    assumptions: dict[str, Assumption] = {}
    for meaning, constraint in leaders.items():
        if _is_covered(constraint, leaders):
            continue
        reasons = {c.assumption: c for c in reversed(by_meaning[meaning])}
        linked = [assumption_of(c) for c in by_meaning[meaning] if reasons[c.assumption] is c][:_MAX_ASSUMPTIONS]
        assumptions |= {assumption.id: assumption for assumption in linked}
        # Where the task needs the column, its presence check reports the loss once for all.
        own = {constraint.metric.column} if isinstance(constraint.metric, Presence) else set()
        if_missing = "violated" if set(constraint.columns) <= required | own else "not_applicable"
        constraints.append(constraint.revised(assumptions=tuple(a.id for a in linked), if_missing=if_missing))
    check_count(len(constraints))
    constraints.sort(key=lambda c: (c.severity != "error", _position(c.columns[0], column_order) if c.columns else -1))
    return tuple(constraints), tuple(assumptions.values())


def check_count(count: int, cause: str = "") -> None:
    if count > MAX_CONSTRAINTS:
        raise SuiteError(
            f"the suite would hold {count:,} checks{cause}, which is over the limit of {MAX_CONSTRAINTS:,}: "
            "split the task, or remove checks"
        )


def _leader(first: Constraint, *peers: Constraint) -> Constraint:
    """The first, on all rows of which any of them asks the same."""
    joined = tuple(join for join in first.joined if all(join in peer.joined for peer in peers))
    return first if joined == first.joined else first.revised(joined=joined)


def _grade(candidate: Candidate) -> tuple[bool, bool]:
    """Errors come before warnings, and demands before suspicions."""
    return candidate.constraint.severity != "error", candidate.constraint.support is not None


def _position(field: str, columns: list[str]) -> int:
    """That of its column, or of the list that it is in. What the sample does not have comes last."""
    if field in columns:
        return columns.index(field)
    near = (c for c in columns if c.startswith(f"{field}.") or field.startswith((f"{c}[", f"{c}.json()")))
    return next(map(columns.index, near), len(columns))


def _is_covered(check: Constraint, by_meaning: dict[Hashable, Constraint]) -> bool:
    """The same check on all rows is there too, and is at least as severe."""
    wider = by_meaning.get(meaning_of(check.revised(where=None))) if check.where and check.expect == "== 1" else None
    # A filter that changes nothing would let the check cover itself.
    if wider is None or wider is check or not set(wider.joined) <= set(check.joined):
        return False
    return wider.severity in ("error", check.severity) and (wider.support is None or check.support is not None)


def assumption_of(candidate: Candidate) -> Assumption:
    text, columns = candidate.assumption, candidate.constraint.columns
    return Assumption(id=f"a-{content_hash(text)}", text=text, columns=columns, lines=candidate.lines)
