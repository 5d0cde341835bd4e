"""The pieces of Spark SQL and of comparisons that the PyDeequ and ODCS exports share."""

from collections.abc import Callable

from prismadv.predicates import as_condition, parse_predicate, render
from prismadv.predicates.comparisons import COMPARE
from prismadv.predicates.tree import Call
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.expectation import Bound

_BOOLEAN = {*COMPARE, "and", "or", "not", "in", "between", "isnull", "isnotnull", "like", "rlike"}


def condition(predicate: str, name: Callable[[str], str]) -> str:
    """True or false on every row: NULL counts against."""
    node = parse_predicate(predicate)
    is_boolean = isinstance(node, Call) and node.name in _BOOLEAN
    return f"coalesce({render(node if is_boolean else as_condition(node), name)}, false)"


def measured_rows(constraint: Constraint, name: Callable[[str], str]) -> str:
    """The rows that the metric is taken over, whose count `min_rows` and `tolerance` refer to."""
    metric = constraint.metric
    parts = [] if constraint.where is None else [condition(constraint.where, name)]
    if metric.kind not in ("size", "compliance", "completeness", "distinct_count"):
        present = [f"{name(column)} IS NOT NULL" for column in metric.reads]
        junction = " AND " if metric.kind == "correlation" else " OR "
        parts.append(present[0] if len(present) == 1 else f"({junction.join(present)})")
    return " AND ".join(parts) or "true"


def least_rows(constraint: Constraint) -> int:
    return max(constraint.min_rows, 0 if constraint.metric.kind == "size" else 1)


def comparison(constraint: Constraint, value: str, slack: str) -> str:
    """The expectation in the words that Python and Spark SQL have in common; `slack` is the tolerance's term."""

    def write(bound: Bound) -> str:
        exact = f"{value} {bound}"
        if not constraint.tolerance or bound.operator == "!=":
            return exact
        return f"({exact} or abs({value} - ({bound.limit!r})) <= {slack})"

    alternatives = constraint.expectation.alternatives
    return " or ".join(" and ".join(map(write, bounds)) for bounds in alternatives)
