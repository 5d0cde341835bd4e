"""Weigh a model's candidates against the evidence. Models like to restate the sample, and that is not a rule."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from prismadv.evidence.profile.regularities import FIRM_ROWS
from prismadv.generation.candidates import Candidate
from prismadv.generation.equivalence import clause_of
from prismadv.generation.evidence import Evidence
from prismadv.predicates import parse_predicate
from prismadv.predicates.tree import Literal, walk
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance, Frequency

_EXTREMES = ("minimum", "maximum", "min_length", "max_length")
# These only rule out a batch with nothing to work on, which is the likelier the smaller the batch.
_GUARDS = {
    "completeness": ("> 0", "!= 0"),
    "compliance": ("> 0", "!= 0", "< 1"),
    "deviation": ("> 0", "!= 0"),
    "sum": ("> 0", "!= 0"),
    "distinct_count": ("> 0", ">= 1", "> 1", ">= 2"),
}


def review(candidates: Iterable[Candidate], evidence: Evidence) -> Iterator[Candidate]:
    for candidate in candidates:
        if not _is_grounded(candidate.constraint, evidence):
            candidate = candidate.revised(severity="warning")
        if _varies_with_size(candidate.constraint) and (rows := min(evidence.sample.rows // 2, FIRM_ROWS)) > 1:
            caveat = f"It applies from {rows} rows, since a smaller batch may break it by chance."
            candidate = candidate.revised(f"{candidate.assumption} {caveat}", min_rows=rows)
        yield candidate


def is_named(field: str, code: str) -> bool:
    """Whether the code has the field's last key, as `unit_price`, `unitPrice` or `getUnitPrice`."""
    return _name_pattern(field).search(code) is not None


@lru_cache(maxsize=4096)
def _name_pattern(field: str) -> re.Pattern[str]:
    words = re.findall(r"[^\W_]+", field.rpartition(".")[2]) or [re.escape(field)]
    return re.compile(rf"(?:(?<![^\W_])|(?<=[a-z])(?=[A-Z]))(?i:{'[^0-9a-z]{0,3}'.join(words)})(?![a-z])")


def _varies_with_size(constraint: Constraint) -> bool:
    """A mean or a share that holds on the sample may well fail on ten clean rows."""
    kind, expect = constraint.metric.kind, constraint.expect
    is_guard = kind == "size" or expect in _GUARDS.get(kind, ()) or constraint.witness is not None
    return not (is_guard or constraint.min_rows or expect == "== 1" or clause_of(constraint) or kind in _EXTREMES)


def _is_grounded(constraint: Constraint, evidence: Evidence) -> bool:
    source = "\n".join(evidence.task.sources.values())
    code, flow, columns = source.lower(), evidence.flow, set(constraint.columns)
    if not all(name in flow.reads or name.lower() in code or is_named(name, source) for name in columns):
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
