"""Drop a model's checks that others already make, however they are spelled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from prismadv.generation.candidates import Candidate
from prismadv.generation.equivalence import Clause, clause_of
from prismadv.predicates import Node, parse_predicate
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.expectation import parse_expectation

_SHARES = ("compliance", "completeness", "uniqueness")


class _Meaning(NamedTuple):
    measure: Clause | str
    where: Node | None
    expect: str
    is_share: bool
    clause: Clause | None

    def implies(self, other: "_Meaning") -> bool:
        if self.clause is not None and other.clause is not None:
            return self.clause <= other.clause
        if self.measure != other.measure:
            return False
        # What holds on every row holds on some of them, and meets any lower bar.
        total = self.is_share and self.expect == "== 1" and self.where in (None, other.where)
        return self == other or (total and parse_expectation(other.expect).admits(1))


def without_redundancy(candidates: Sequence[Candidate], rules: Sequence[Candidate] = ()) -> list[Candidate]:
    """Equal checks become one, with all their assumptions. A check gives way only to one at least as severe."""
    rulings = [candidate for candidate in candidates if candidate.claim.is_ruling]
    candidates = [candidate for candidate in candidates if not candidate.claim.is_ruling]
    leaders: dict[Clause | _Meaning, Constraint] = {}
    meanings = {candidate.constraint.id: _meaning(candidate.constraint) for candidate in candidates}
    keys = {name: meaning.clause or meaning for name, meaning in meanings.items()}
    for candidate in sorted(candidates, key=lambda candidate: candidate.constraint.severity != "error"):
        leaders.setdefault(keys[candidate.constraint.id], candidate.constraint)
    # A check that the model disputes must not swallow the narrower one that it offers in its place.
    ruled = {ruling.constraint.id for ruling in rulings}
    standing = (rule.constraint for rule in rules if rule.constraint.id not in ruled)
    exact = (c for c in standing if not (c.min_rows or c.tolerance or c.support))
    known = [(_meaning(constraint), constraint) for constraint in (*exact, *leaders.values())]
    needed = {
        key: leader
        for key, leader in leaders.items()
        if not any(
            other is not leader and other.severity in ("error", leader.severity) and more.implies(meanings[leader.id])
            for more, other in known
        )
    }
    kept = (replace(c, constraint=needed[key]) for c in candidates if (key := keys[c.constraint.id]) in needed)
    return [*rulings, *dict.fromkeys(kept)]


def _meaning(constraint: Constraint) -> _Meaning:
    metric = constraint.metric
    measure = clause_of(constraint.revised(where=None, expect="== 1")) or metric.model_dump_json()
    is_share = metric.kind in _SHARES
    expect = "== 1" if is_share and constraint.expect == ">= 1" else constraint.expect
    where = parse_predicate(constraint.where) if constraint.where else None
    return _Meaning(measure, where, expect, is_share, clause_of(constraint))
