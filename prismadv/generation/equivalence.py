"""Tell when two checks on single rows ask the same, however they are spelled."""

from collections.abc import Hashable, Iterator

from prismadv.predicates import parse_predicate
from prismadv.predicates.comparisons import MIRRORED
from prismadv.predicates.tree import Call, Column, Node
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance, Statistic

# Ways for a row to pass, of which one is enough: a condition, and whether it is to be true or anything but true.
Clause = frozenset[tuple[Node, bool]]


def clause_of(constraint: Constraint) -> Clause | None:
    """None unless the check asks a condition of every row."""
    metric = constraint.metric
    if constraint.expect not in ("== 1", ">= 1"):
        return None
    if isinstance(metric, Compliance):
        ways = set(_ways(parse_predicate(metric.predicate), True))
    elif isinstance(metric, Statistic) and metric.kind == "completeness":
        ways = {(Call("isnull", (Column(metric.column),)), False)}
    else:
        return None
    return frozenset(ways.union(_ways(parse_predicate(constraint.where), False) if constraint.where else ()))


def meaning_of(constraint: Constraint) -> Hashable:
    """Equal for checks that the same batches break."""
    if constraint.min_rows or constraint.tolerance or (clause := clause_of(constraint)) is None:
        return constraint.id
    return constraint.table, clause


def _ways(node: Node, is_true: bool) -> Iterator[tuple[Node, bool]]:
    match node:
        case Call(name, args) if name == ("or" if is_true else "and"):
            for arg in args:
                yield from _ways(arg, is_true)
        # Only a test that is never NULL can be negated like this.
        case Call("not", (Call("isnull" | "<=>") as test,)):
            yield test, not is_true
        case Call("isnotnull", args):
            yield Call("isnull", args), not is_true
        case Call(">" | ">=" as name, (left, right)):
            yield Call(MIRRORED[name], (right, left)), is_true
        case _:
            yield node, is_true
