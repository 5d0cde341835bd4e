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
    for candidate in sorted(
        candidates, key=lambda c: (c.constraint.severity != "error", c.constraint.support is not None)
    ):
        by_meaning.setdefault(meaning_of(candidate.constraint), []).append(candidate)
    leaders = [_leader(group) for group in by_meaning.values()]
    required = {c.metric.column for c in leaders if isinstance(c.metric, Presence) and c.where is None}
    constraints = []
    assumptions: dict[str, Assumption] = {}
    for constraint in leaders:
        if constraint.where is not None and _covered(constraint, by_meaning):
            continue
        alike = by_meaning[meaning_of(constraint)]
        reasons = {c.assumption: c for c in reversed(alike) if _grade(c.constraint) == _grade(constraint)}
        linked = [assumption_of(c) for c in alike if reasons.get(c.assumption) is c][:_MAX_ASSUMPTIONS]
        assumptions |= {assumption.id: assumption for assumption in linked}
        # Where the task needs the column, its presence check reports the loss once for all.
        if_missing = "violated" if _presupposed(constraint) <= required else "not_applicable"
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


def _leader(alike: list[Candidate]) -> Constraint:
    """The first, on all rows of which one of its grade asks the same."""
    first = alike[0].constraint
    peers = [c.constraint for c in alike if _grade(c.constraint) == _grade(first)]
    joined = tuple(join for join in first.joined if all(join in peer.joined for peer in peers))
    return first if joined == first.joined else first.revised(joined=joined)


def _grade(constraint: Constraint) -> tuple[str, bool]:
    return constraint.severity, constraint.support is None


def _position(field: str, columns: list[str]) -> int:
    """That of its column, or of the list that it is in. What the sample does not have comes last."""
    if field in columns:
        return columns.index(field)
    near = (
        index
        for index, name in enumerate(columns)
        if name.startswith(f"{field}.") or field.startswith((f"{name}[", f"{name}.json()"))
    )
    return next(near, len(columns))


def _presupposed(constraint: Constraint) -> set[str]:
    """The columns without which the check cannot be made; a presence check can do without its own."""
    columns = set(constraint.columns)
    return columns - {constraint.metric.column} if isinstance(constraint.metric, Presence) else columns


def _covered(constraint: Constraint, by_meaning: dict[Hashable, list[Candidate]]) -> bool:
    """The same check on all rows is there too, and is at least as severe."""
    wider = by_meaning.get(meaning_of(constraint.revised(where=None)))
    return (
        constraint.expect == "== 1"
        and wider is not None
        and set(_leader(wider).joined) <= set(constraint.joined)
        # A filter that changes nothing would let the check cover itself.
        and wider is not by_meaning[meaning_of(constraint)]
        and wider[0].constraint.severity in ("error", constraint.severity)
        and (wider[0].constraint.support is None or constraint.support is not None)
    )


def assumption_of(candidate: Candidate) -> Assumption:
    text, columns = candidate.assumption, candidate.constraint.columns
    return Assumption(id=f"a-{content_hash(text)}", text=text, columns=columns, lines=candidate.lines)
