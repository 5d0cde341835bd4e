"""Propose a constraint for each thing that the code cannot take."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from prismadv.evidence.code.dataflow import Flow, Need
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.causes import is_missing, why_missing
from prismadv.evidence.code.symbolic.groups import groupings_of
from prismadv.evidence.code.symbolic.logic import both, clauses, conjuncts, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.partners import lacks_other
from prismadv.evidence.code.symbolic.simplify import possible, simplified
from prismadv.evidence.code.symbolic.terms import TRUE, Term, make
from prismadv.evidence.profile import ColumnProfile
from prismadv.generation.candidates import Candidate
from prismadv.generation.column_access import Way, access_of, rows_used
from prismadv.generation.evidence import Evidence
from prismadv.generation.fit_to_sample import in_sample_spelling, spare_small_batches
from prismadv.generation.from_code.constants import needs_by_sample
from prismadv.generation.from_code.groups import forbid_in_groups, is_provided_for
from prismadv.generation.from_code.records import demands_of, is_on_records
from prismadv.generation.write_constraints import forbid, on_joined_rows, split_rows
from prismadv.suites.constraints.constraint import Constraint, Severity
from prismadv.suites.suite import CodeLine

_ORIGINS = {"claimed": "comment", "suspected": "profile"}
_MAX_LINES = 6
_GAP_TESTS = {Op.AND, Op.OR, Op.NOT, Op.MISSING, Op.COALESCE, Op.DERIVED, Op.COLUMN}


def propose_from_code(evidence: Evidence) -> list[Candidate]:
    """What the code needs, fitted to the sample."""
    on_tables = [need for need in evidence.flow.needs if not is_on_records(need)]
    by_sample = needs_by_sample(evidence.flow, evidence.profile, evidence.sample)
    flow = replace(evidence.flow, needs=[*on_tables, *by_sample])
    unmended = (need for need in evidence.flow.needs if is_on_records(need) and not _mended_later(need, flow))
    proposed = spare_small_batches(list(propose_for_needs(flow, evidence.profile)), evidence.sample)
    for demand in demands_of(unmended, flow, evidence.sample):
        if (check := forbid(demand.failure, demand.rows)) is not None:
            check = check.revised(severity="error" if demand.blocks else "warning")
            proposed += [_candidate(check, demand.failure, reason, line, flow) for reason, line in demand.reasons]
    return proposed


def propose_for_needs(flow: Flow, profile: dict[str, ColumnProfile]) -> Iterator[Candidate]:
    # A sound batch of records may lack such a column, so it is asked for only where a record needs it.
    sparse = {name for name, column in profile.items() if column.gaps}
    seen: set[tuple[Term, Severity, tuple[Term, ...]]] = set()
    joined = {match.alone for match in flow.matches}
    for need in [*flow.needs, *map(flow.citing_the_file, _needs_of_uses(flow))]:
        blocks = need.harm == "crash" or (need.harm == "damage" and not _mended_later(need, flow))
        blocks |= need.harm == "suspected" or (need.harm == "claimed" and not _copes_with(need, flow))
        # Short of a crash, the join as a whole says whether its gaps do harm.
        ignored = joined if need.harm in ("damage", "handled") else set()
        for clause in _with_missing_keys(c for c in _clauses(need) if conjuncts(c)[-1] not in ignored):
            *context, failure = conjuncts(clause)
            if failure.grouped and forbid(failure) is None:
                is_guarded = _mended_later(need, flow) or is_provided_for(need, flow)
                if not is_guarded and (each := forbid_in_groups(clause)):
                    each = each.revised(severity="error" if blocks else "warning")
                    yield _candidate(each, failure, need.reason, need.line, flow)
                continue
            if failure.op is Op.DUPLICATE and (keys := [k for g in groupings_of(both(*context)) for k in g.keys]):
                failure = make(Op.DUPLICATE, *dict.fromkeys((*keys, *failure.args)), kind="boolean")
            if failure.op is Op.ABSENT:
                # A line that runs only if some row is of a kind needs the column only then.
                context = [p.args[0] if p.op is Op.AGGREGATE and p.value == "any" else p for p in context]
            rows, unstated = split_rows(simplified(both(*context)))
            # A test on the same columns that a filter cannot state may well be a guard.
            guarded = any(part.columns & failure.columns for part in unstated if _may_guard(part, failure))
            # What is needed only where another table has no value is not needed of every row.
            guarded = (guarded or any(map(lacks_other, unstated))) and failure.op is not Op.ABSENT
            if guarded and need.failure is TRUE:
                continue
            severity: Severity = "error" if blocks and not guarded else "warning"
            if (clause, severity, need.partners) in seen or (failure.op is Op.ABSENT and need.harm == "handled"):
                continue
            seen.add((clause, severity, need.partners))
            if failure.op is Op.ABSENT and failure.columns.isdisjoint(sparse):
                rows = TRUE
            if check := forbid(in_sample_spelling(failure, profile), in_sample_spelling(rows, profile)):
                check = on_joined_rows(check, (*need.partners, *context))
                check = check.revised(severity=severity, origin=_ORIGINS.get(need.harm, "code"))
                yield _candidate(check, failure, need.reason, need.line, flow)


def _clauses(need: Need) -> Iterator[Term]:
    if need.failure is TRUE:
        # An error raised under conditions that are not about the data says nothing of the data.
        found = [c for c in clauses(need.when) if c is not TRUE and conjuncts(c)[-1].reads_batch]
    else:
        found = [both(need.when, clause) for clause in clauses(need.failure)]
    for clause in found:
        if clause.is_literal:
            continue
        *context, last = conjuncts(clause)
        is_computed_gap = last.op is Op.MISSING and last.args[0].op is not Op.COLUMN
        ruled_out = [
            negate(cause)
            for part in context
            if part.op is Op.NOT and part.args[0].op is Op.MISSING
            for cause in why_missing(part.args[0].args[0])
        ]
        for cause in clauses(is_missing(last.args[0])) if is_computed_gap else [last]:
            if possible(both(*context, *ruled_out, cause)) and not (whole := both(*context, cause)).is_literal:
                yield whole


def _with_missing_keys(found: Iterable[Term]) -> Iterator[Term]:
    """A membership check leaves out the rows that lack a key, which find no partner either."""
    for clause in found:
        yield clause
        *context, last = conjuncts(clause)
        for key in last.args if last.op is Op.UNMATCHED else ():
            wholes = (both(*context, cause) for cause in why_missing(key))
            yield from (whole for whole in wholes if possible(whole) and not whole.is_literal)


def _may_guard(condition: Term, failure: Term) -> bool:
    if failure.op is Op.MISTYPED:
        # Dropping gaps lets text through, unless it was coerced first.
        return any(part.columns and part.op not in _GAP_TESTS for part in condition.walk())
    return condition.per_row == failure.per_row


def _needs_of_uses(flow: Flow) -> Iterator[Need]:
    for use in flow.uses:
        copied = use.term.args[0] if use.term.op is Op.TEXT else use.term
        if use.role == "output" and copied.op is not Op.COLUMN and not use.term.places:
            line = flow.steps.get(use.term, use.line)
            yield Need(is_missing(use.term), use.when, "damage", "a result is missing otherwise", line)


def _mended_later(need: Need, flow: Flow) -> bool:
    """Later code replaces the damaged value on the rows where it goes wrong."""
    if need.result is None:
        return False
    for term in flow.steps.keys() - {need.result}:
        chooses = term.op is Op.CASE and not term.args[0].columns.isdisjoint(need.failure.columns)
        clips = term.op is Op.GREATEST and need.result in term.args and need.result.op is Op.SUBTRACT
        replaces = chooses or clips or term.op is Op.COALESCE
        if replaces and need.result.columns <= term.columns and need.result in term.walk():
            return True
    return False


def _copes_with(claim: Need, flow: Flow) -> bool:
    """The code fills, clips or drops the very values that a comment rules out."""
    access = access_of(flow)
    ways: tuple[Way, ...] = ("filled", "checked") if claim.failure.op is Op.MISSING else ("clipped",)
    if any(name in access and access[name].line(*ways) for name in claim.failure.columns):
        return True
    kept = [rows_used(flow, name) for name in claim.failure.columns]
    return any(not possible(both(rows, claim.when, claim.failure)) for rows in kept)


def _candidate(check: Constraint, failure: Term, reason: str, suffering: CodeLine, flow: Flow) -> Candidate:
    """It cites the line that would suffer, then those through which the data reaches it."""
    path = {flow.steps[term] for term in failure.walk() if term in flow.steps} - {suffering}
    lines = (suffering, *sorted(path, key=lambda line: (line.file, line.line))[: _MAX_LINES - 1])
    only_presence = failure.op is Op.ABSENT or (failure.op is Op.KIND and failure.value == kinds.ABSENT)
    return Candidate(check, f"{check.label}, because {reason}.", lines, only_presence)
