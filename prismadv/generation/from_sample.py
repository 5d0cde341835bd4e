"""Grade the sample's regularities: one blocks only where the code leans on it and has no guard of its own."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from prismadv.evidence.code.symbolic.logic import clauses
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.sql_text import to_sql
from prismadv.evidence.code.symbolic.terms import TRUE
from prismadv.evidence.profile.regularities import Aspect, Regularity, regularities_of, scale_end
from prismadv.evidence.profile.relations import choices_among, relations_of
from prismadv.generation.candidates import Candidate
from prismadv.generation.column_access import Access, Way, access_of, rows_used
from prismadv.generation.evidence import Evidence
from prismadv.generation.write_constraints import label_within
from prismadv.suites.suite import CodeLine

_MAX_PAIRS = 300
_FEW_ROWS = 10
_Reason = tuple[str, CodeLine]


class _Rule(NamedTuple):
    """The code relies on a regularity if it treats the column in one of these `ways`, and in none that `guards`."""

    ways: tuple[Way, ...]
    guards: tuple[Way, ...]
    reason: str


_CALCULATED: tuple[Way, ...] = ("calculated", "fitted")
_RULES: dict[Aspect, _Rule] = {
    "present": _Rule(_CALCULATED, ("filled", "checked", "mended"), "the task calculates with it and expects no gap"),
    "type": _Rule(_CALCULATED, ("filled", "checked"), "the task calculates with it"),
    "whole": _Rule(("truncated",), ("refused",), "the task would silently cut a fraction off"),
    "flag": _Rule((*_CALCULATED, "truncated"), ("clipped",), "the task calculates with it as a flag"),
    "sign": _Rule(_CALCULATED, ("clipped", "signed"), "the task calculates with it and never looks at its sign"),
    "scale": _Rule(("fitted", "spread"), ("clipped",), "one wild value would change the other rows' results"),
    "format": _Rule(("parsed",), (), "the task takes it apart"),
}
_FETCHED: dict[Aspect, tuple[Way, ...]] = {"present": ("filled", "checked"), "code": ("folded",), "format": ()}
_JOINT: set[Aspect] = {"order", "differ", "present_if", "ceiling_if"}


def propose_for_regularities(evidence: Evidence) -> Iterator[Candidate]:
    access = access_of(evidence.flow)
    columns = [column for name, column in evidence.profile.items() if name in access]
    pairs = [(one, other) for one, other in combinations(columns, 2) if other.name in access[one.name].beside]
    found = [regularity for column in columns for regularity in regularities_of(column)]
    found += [regularity for pair in pairs[:_MAX_PAIRS] for regularity in relations_of(*pair)]
    for regularity in (*found, *choices_among(columns)):
        constraint, name = regularity.constraint, regularity.constraint.columns[0]
        if regularity.aspect == "categories" and _looked_up(evidence, name):
            continue
        relied_on = None
        if regularity.firm and not _is_settled(regularity, evidence):
            relied_on = _why_relied_on(regularity, access, evidence)
            if relied_on and regularity.aspect == "present" and not access[name].line("counted", "fitted"):
                some = constraint.revised(label=f"{name} has some value", expect="> 0", min_rows=_FEW_ROWS)
                yield Candidate(some, f"{some.label}, because the task takes a statistic of it.", (relied_on[1],))
                relied_on = None
            relied_on = relied_on or _fetched(regularity, access, evidence)
        if relied_on:
            reason, line = relied_on
            is_by_row = regularity.aspect != "type" and len(constraint.columns) == 1
            if is_by_row and (rows := rows_used(evidence.flow, name)) is not TRUE:
                constraint = constraint.revised(where=to_sql(rows), label=label_within(constraint.label, rows))
            yield Candidate(constraint, f"{constraint.label}, as throughout the sample, because {reason}.", (line,))
        else:
            sentence = f"{constraint.label} in the sample. The task reads it, but may not depend on that."
            lines = tuple(dict.fromkeys(evidence.flow.reads[name] for name in constraint.columns))
            yield Candidate(constraint.revised(severity="warning"), sentence, lines)


def _fetched(regularity: Regularity, access: dict[str, Access], evidence: Evidence) -> _Reason | None:
    """A join that picks a value out of a lookup table is there for that value, so a bad one is as bad as no match."""
    tables, name, uses = evidence.tables, regularity.constraint.columns[0], evidence.flow.uses
    if tables is None or tables.own == next(iter(tables.samples)):
        return None
    if (guards := _FETCHED.get(regularity.aspect)) is None or access[name].line(*guards):
        return None
    keys = {key: use.line for use in uses if use.role == "join" for key in use.term.columns}
    lookups = [line for key, line in keys.items() if key in evidence.profile and evidence.profile[key].is_key]
    if name in keys or not lookups or not any(use.role == "output" and name in use.term.columns for use in uses):
        return None
    return "the task looks it up for its result", lookups[0]


def _is_settled(regularity: Regularity, evidence: Evidence) -> bool:
    """Of a field that is read record by record, the code says exactly which gaps and kinds it takes."""
    is_field = not evidence.flow.fields.keys().isdisjoint(regularity.constraint.columns)
    return is_field and regularity.aspect in ("present", "present_if", "type")


def _why_relied_on(regularity: Regularity, access: dict[str, Access], evidence: Evidence) -> _Reason | None:
    name, *others = regularity.constraint.columns
    used = access[name]
    if regularity.aspect == "one_of":
        return "the task reads all three", evidence.flow.reads[name]
    guarded = regularity.aspect == "present_if" and used.line("filled", "checked")
    if regularity.aspect in _JOINT and not guarded and used.beside.keys() >= set(others):
        return "the task combines these columns", used.beside[others[0]]
    if regularity.aspect == "ceiling" and not used.line("clipped"):
        end = scale_end(evidence.profile[name].present)
        if end is not None and end in used.wholes:
            return f"the task takes {end:g} as the full scale", used.wholes[end]
    rule = _RULES.get(regularity.aspect)
    if rule is None or used.line(*rule.guards) or (line := used.line(*rule.ways)) is None:
        return None
    return rule.reason, line


def _looked_up(evidence: Evidence, name: str) -> bool:
    """The code itself stops at any value but the sample's, so a warning would only repeat that."""
    seen, rows = set(evidence.profile[name].categories), rows_used(evidence.flow, name)
    return any(
        test.op is (Op.IN if clause.op is Op.NOT else Op.OUTSIDE)
        and test.args[0].op in (Op.COLUMN, Op.FIELD)
        and test.columns == {name}
        and set(test.value) == seen
        for need in evidence.flow.needs
        if need.harm == "crash" and (need.when is rows or not need.when.per_row)
        for clause in clauses(need.failure)
        for test in [clause.args[0] if clause.op is Op.NOT else clause]
    )
