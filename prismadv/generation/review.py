"""Weigh a model's candidates against the evidence. Models like to restate the sample, and that is not a rule."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from prismadv.constraints.constraint import Constraint
from prismadv.constraints.metrics import Compliance, Frequency
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence
from prismadv.profile.regularities import FIRM_ROWS
from prismadv.sql import parse_predicate
from prismadv.sql.tree import Literal, walk

_EXTREMES = ("minimum", "maximum", "min_length", "max_length")


def review(candidates: Iterable[Candidate], evidence: Evidence) -> Iterator[Candidate]:
    for candidate in candidates:
        constraint = candidate.constraint
        if not _is_grounded(constraint, evidence):
            constraint = constraint.revised(severity="warning")
        if _varies_with_size(constraint) and not constraint.min_rows:
            constraint = constraint.revised(min_rows=min(evidence.sample.rows // 2, FIRM_ROWS))
        yield replace(candidate, constraint=constraint)


def _varies_with_size(constraint: Constraint) -> bool:
    """A mean or a share that holds on the sample may well fail on ten clean rows."""
    return constraint.expect != "== 1" and constraint.metric.kind not in _EXTREMES


def _is_grounded(constraint: Constraint, evidence: Evidence) -> bool:
    code, flow = evidence.task.code.lower(), evidence.flow
    columns = set(constraint.columns)
    if not all(name in flow.reads or name.lower() in code for name in columns):
        return False
    if isinstance(constraint.metric, Frequency):
        return any(use.role == "join" and use.term.columns & columns for use in flow.uses) or not flow.uses
    if isinstance(constraint.metric, Compliance) and len(columns) == 1:
        nodes = walk(parse_predicate(constraint.metric.predicate))
        listed = {str(node.value).lower() for node in nodes if isinstance(node, Literal) and node.value is not None}
        column = evidence.profile.get(constraint.columns[0])
        seen = {str(value).lower() for value in column.categories} if column else set()
        # A list of the sample's categories, some of which the code has never heard of.
        return not (seen and seen <= listed and any(value not in code for value in seen))
    return True
