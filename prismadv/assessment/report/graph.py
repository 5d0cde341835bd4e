"""The data-code graph: which lines, columns, assumptions and constraints belong together."""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

from prismadv.assessment.report.code import Code
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Membership
from prismadv.suites.diff import grade
from prismadv.suites.suite import Assumption, Suite
from prismadv.tables.grouping import grouped

_GRADES = ("error", "warning", "muted")


class Graph(NamedTuple):
    """Nodes are known by their anchors, which are numbered, so that no text of a user's becomes an id."""

    columns: dict[str, str]
    assumptions: dict[str, Assumption]
    constraints: dict[str, Constraint]  # Those that block come first.
    edges: dict[str, dict[str, None]]

    def links(self, anchor: str, kind: str = "") -> list[str]:
        return [other for other in self.edges.get(anchor, ()) if other.startswith(kind)]


def build_graph(suite: Suite, code: Code) -> Graph:
    ranked = sorted(suite.constraints, key=lambda constraint: _GRADES.index(grade(constraint)))
    constraints = {f"constraint-{index}": constraint for index, constraint in enumerate(ranked)}
    of_constraint = {constraint: _columns(suite, constraint) for constraint in ranked}
    # An assumption names no table. Its columns are those of the tables of its constraints.
    tables = grouped((assumption, check.table) for check in ranked for assumption in suite.assumptions_of(check))
    assumptions = {a: f"assumption-{index}" for index, a in enumerate(dict.fromkeys([*tables, *suite.assumptions]))}
    of_assumption = {
        a: [_qualified(suite, table, name) for table in dict.fromkeys(tables.get(a, [None])) for name in a.columns]
        for a in assumptions
    }
    names = [name for own in (*of_constraint.values(), *of_assumption.values()) for name in own]
    columns = {name: f"column-{index}" for index, name in enumerate(dict.fromkeys(names))}
    edges: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def link(some: list[str], others: list[str]) -> None:
        for one, other in product(some, others):
            edges[one][other] = edges[other][one] = None

    for assumption, anchor in assumptions.items():
        lines = [code.anchors[line] for line in assumption.lines]
        link([anchor], lines)
        link([anchor, *lines], [columns[name] for name in of_assumption[assumption]])
    for anchor, constraint in constraints.items():
        link([anchor], [columns[name] for name in of_constraint[constraint]])
        for assumption in suite.assumptions_of(constraint):
            link([anchor], [assumptions[assumption], *(code.anchors[line] for line in assumption.lines)])
    return Graph(
        {anchor: name for name, anchor in columns.items()},
        {anchor: assumption for assumption, anchor in assumptions.items()},
        constraints,
        dict(edges),
    )


def _columns(suite: Suite, constraint: Constraint) -> list[str]:
    names, metric = [_qualified(suite, constraint.table, name) for name in constraint.columns], constraint.metric
    if isinstance(metric, Membership) and any(table.name == metric.reference for table in suite.tables):
        names += [_qualified(suite, metric.reference, key) for key in metric.keys]
    return names


def _qualified(suite: Suite, table: str | None, column: str) -> str:
    return f"{table or suite.first_table}.{column}" if suite.tables else column
