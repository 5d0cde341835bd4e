"""Drop a model's checks that others already make, however they are spelled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from prismadv.constraints.constraint import Constraint
from prismadv.constraints.expectation import parse_expectation
from prismadv.constraints.metrics import Compliance, Statistic
from prismadv.generation.candidates import Candidate
from prismadv.sql import parse_predicate, quote_name, render

_SHARES = ("compliance", "completeness", "uniqueness")


class _Meaning(NamedTuple):
    measure: str
    where: str | None
    expect: str
    is_share: bool

    def implies(self, other: "_Meaning") -> bool:
        if self.measure != other.measure:
            return False
        # What holds on every row holds on some of them, and meets any lower bar.
        total = self.is_share and self.expect == "== 1" and self.where in (None, other.where)
        return self == other or (total and parse_expectation(other.expect).admits(1))


def without_redundancy(candidates: Sequence[Candidate], rules: Sequence[Candidate] = ()) -> list[Candidate]:
    """Equal checks become one, with all their assumptions. A check gives way only to one at least as severe."""
    leaders: dict[_Meaning, Constraint] = {}
    meanings = {candidate.constraint.id: _meaning(candidate.constraint) for candidate in candidates}
    for candidate in sorted(candidates, key=lambda candidate: candidate.constraint.severity != "error"):
        leaders.setdefault(meanings[candidate.constraint.id], candidate.constraint)
    exact = (rule.constraint for rule in rules if not (rule.constraint.min_rows or rule.constraint.tolerance))
    known = [(_meaning(constraint), constraint) for constraint in exact] + list(leaders.items())
    needed = {
        meaning: leader
        for meaning, leader in leaders.items()
        if not any(
            other is not leader and other.severity in ("error", leader.severity) and stronger.implies(meaning)
            for stronger, other in known
        )
    }
    kept = (replace(c, constraint=needed[m]) for c in candidates if (m := meanings[c.constraint.id]) in needed)
    return list(dict.fromkeys(kept))


def _meaning(constraint: Constraint) -> _Meaning:
    metric = constraint.metric
    if isinstance(metric, Compliance):
        measure = _spelled_one_way(metric.predicate)
    elif isinstance(metric, Statistic) and metric.kind == "completeness":
        measure = _spelled_one_way(f"{quote_name(metric.column)} IS NOT NULL")
    else:
        measure = metric.model_dump_json()
    is_share = metric.kind in _SHARES
    expect = "== 1" if is_share and constraint.expect == ">= 1" else constraint.expect
    return _Meaning(measure, constraint.where and _spelled_one_way(constraint.where), expect, is_share)


def _spelled_one_way(predicate: str) -> str:
    return render(parse_predicate(predicate), quote_name)
