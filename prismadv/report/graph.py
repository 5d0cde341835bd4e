"""The data-code graph: which lines, columns, assumptions and constraints belong together."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from prismadv.constraints.constraint import Constraint
from prismadv.report.code import Code
from prismadv.suite import Assumption, Suite
from prismadv.suite_diff import grade

_GRADES = ("error", "warning", "muted")


@dataclass(frozen=True)
class Graph:
    """Nodes are known by their anchors, which are numbered, so that no text of a user's becomes an id."""

    columns: dict[str, str]
    assumptions: dict[str, Assumption]
    constraints: dict[str, Constraint]
    """Those that block come first."""
    edges: dict[str, dict[str, None]]

    def links(self, anchor: str, kind: str = "") -> list[str]:
        return [other for other in self.edges.get(anchor, ()) if other.startswith(kind)]


def build_graph(suite: Suite, code: Code) -> Graph:
    ranked = sorted(suite.constraints, key=lambda constraint: _GRADES.index(grade(constraint)))
    constraints = {f"constraint-{index}": constraint for index, constraint in enumerate(ranked)}
    needed = [assumption for constraint in ranked for assumption in suite.assumptions_of(constraint)]
    assumptions = {a: f"assumption-{index}" for index, a in enumerate(dict.fromkeys([*needed, *suite.assumptions]))}
    names = [name for node in ranked for name in node.columns] + [name for a in assumptions for name in a.columns]
    columns = {name: f"column-{index}" for index, name in enumerate(dict.fromkeys(names))}
    edges: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def link(some: list[str], others: list[str]) -> None:
        for one, other in product(some, others):
            edges[one][other] = edges[other][one] = None

    for assumption, anchor in assumptions.items():
        lines = [code.anchors[line] for line in assumption.lines]
        link([anchor], lines)
        link([anchor, *lines], [columns[name] for name in assumption.columns])
    for anchor, constraint in constraints.items():
        link([anchor], [columns[name] for name in constraint.columns])
        for assumption in suite.assumptions_of(constraint):
            link([anchor], [assumptions[assumption], *(code.anchors[line] for line in assumption.lines)])
    return Graph(
        {anchor: name for name, anchor in columns.items()},
        {anchor: assumption for assumption, anchor in assumptions.items()},
        constraints,
        dict(edges),
    )
