"""Grade what a task's joins need by the samples of its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from prismadv.evidence.code.dataflow import Match, Need
from prismadv.evidence.code.operations.dataframes.joins import repeated
from prismadv.evidence.code.symbolic.causes import why_missing
from prismadv.evidence.code.symbolic.logic import both, conjuncts, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.partners import has_partner
from prismadv.evidence.code.symbolic.terms import Term
from prismadv.generation.candidates import Candidate
from prismadv.generation.check_on_sample import verdict_on
from prismadv.generation.evidence import Evidence
from prismadv.generation.write_constraints import forbid, on_joined_rows, split_rows
from prismadv.predicates import quote_name
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Frequency, Membership, Metric, Size

_MOST = 0.5
_NEARLY_ALL = 0.9
_OF_WHOLE_COLUMNS = (Op.ABSENT, Op.MISTYPED)


def with_needs_of_joins(evidence: Evidence) -> Evidence:
    flow = evidence.flow
    if evidence.tables is None:
        return evidence
    is_first = evidence.tables.own == next(iter(evidence.tables.samples))

    @cache
    def paired(alone: Term) -> float:
        check = forbid(alone)
        share = None if check is None else _observed(evidence, check.metric)
        return 1 if share is None else share

    def graded(need: Need) -> Need:
        """A line after a join sees only the rows that have a partner.

        On a stream all rows of the first table are checked, so if most have none, one fault may be harmless.
        """
        parts = conjuncts(need.when)
        tests = [part for part in parts if has_partner(part) and (part is not parts[-1] or not need.failure.is_literal)]
        is_rare = any(paired(part.args[0]) < _MOST for part in tests) and need.failure.op not in _OF_WHOLE_COLUMNS
        is_rare &= is_first or not need.failure.per_row
        harm = "suspected" if is_rare and need.harm in ("crash", "damage") else need.harm
        when = both(*(part for part in parts if part not in tests))
        return replace(need, when=when, harm=harm, partners=(*need.partners, *tests))

    implied = [need for match in flow.matches for need in _needs_of(match, evidence)]
    needs = [graded(need) for need in flow.needs]
    needs += [replace(graded(need), harm=need.harm) for need in implied]
    notes = dict.fromkeys([*flow.notes, *(note for match in flow.matches for note in _left_out(match, flow.needs))])
    return replace(evidence, flow=replace(flow, needs=needs, notes=list(notes)))


def where_used(candidate: Candidate, evidence: Evidence) -> Candidate:
    """What other evidence says of a column holds for the joined rows, if the code uses it on no others."""
    check, flow = candidate.constraint, evidence.flow
    if check.origin == "code" or check.joined or evidence.tables is None:
        return candidate
    names = set(check.columns)
    conditions = [conjuncts(use.when) for use in flow.uses if names & use.term.columns]
    conditions += [
        (*conjuncts(need.when), *need.partners)
        for need in flow.needs
        if names & need.failure.columns and need.failure.op not in _OF_WHOLE_COLUMNS
    ]
    # A statistic or a neighbour's value may come from rows that the join drops afterwards.
    for term in flow.steps:
        if term.op in (Op.AGGREGATE, Op.WINDOW) and names & term.columns:
            conditions.append(conjuncts(term.args[0]) if term.op is Op.AGGREGATE else ())
    shared = [part for parts in conditions[:1] for part in parts if all(part in others for others in conditions)]
    return replace(candidate, constraint=on_joined_rows(check, shared))


def vouched_for(candidates: Sequence[Candidate], evidence: Evidence) -> Iterator[Candidate]:
    """Checks between tables: a demand that the samples meet, or a suspicion with their share of misses."""
    for candidate in candidates:
        check = candidate.constraint
        share = _observed(evidence, check.metric, check.where)
        if check.origin != "profile":
            yield from [candidate] if share == 1 or not _rows(evidence, check) else ()
        elif share is not None and share >= _MOST:
            rows = _rows(evidence, check)
            yield candidate.revised(support=Support(records=rows, exceptions=round(rows * (1 - share))))


def _needs_of(match: Match, evidence: Evidence) -> Iterator[Need]:
    rows, twice = split_rows(match.when)[0], repeated(match.alone.args, match.when)
    check, unique = forbid(match.alone, rows), None if twice.is_literal else forbid(twice, rows)
    once = 0 if unique is None else _observed(evidence, unique.metric, unique.where) or 0
    is_looked_up = match.is_right if check is None else _is_looked_up(match, check, evidence)
    if is_looked_up and match.multiplies and once >= _NEARLY_ALL:
        reason = "a repeated key multiplies rows in the join"
        yield Need(twice, match.when, "suspected", reason, match.line, partners=(negate(match.alone),))
    if not is_looked_up and not (match.is_kept and _expects_gaps(match, evidence)):
        why = "a row that finds no partner gets gaps" if match.is_kept else "the join drops a row that finds no partner"
        yield Need(match.alone, match.when, "suspected", why, match.line)


def _is_looked_up(match: Match, check: Constraint, evidence: Evidence) -> bool:
    """The side that has each key once is. If both have or neither has, it is the right one."""
    metric = check.metric
    assert isinstance(metric, Membership)
    own = _observed(evidence, Frequency(kind="uniqueness", columns=metric.columns), check.where) or 0
    other = _observed(evidence, Frequency(kind="uniqueness", columns=metric.keys), table=metric.reference) or 0
    return own > other if (own >= _NEARLY_ALL) != (other >= _NEARLY_ALL) else match.is_right


def _expects_gaps(match: Match, evidence: Evidence) -> bool:
    """The code fills, drops or tests for what a row without a partner lacks."""
    flow = evidence.flow
    roots = {*flow.steps, *(term for use in flow.uses for term in (use.term, use.when)), *(n.when for n in flow.needs)}
    for term in {part for root in roots if not root.columns.isdisjoint(match.alone.columns) for part in root.walk()}:
        if term.op in (Op.MISSING, Op.COALESCE) and match.alone in why_missing(term.args[0]):
            return True
        if term.op is not Op.PARTNER and match.alone in term.args:
            return True
    return False


def _left_out(match: Match, needs: Sequence[Need]) -> Iterator[str]:
    place = f"{match.line.file}:{match.line.line}"
    crashes = (part for need in needs if need.harm == "crash" for part in both(need.when, need.failure).walk())
    if forbid(match.alone) is None and not match.is_right:
        yield f"The join at {place} compares keys that no check can compute, so they are not looked up."
    elif match.is_filtered and match.is_kept and match.alone in crashes:
        yield f"The join at {place} uses only some rows of the other table, but keys are looked up in all of them."


def _rows(evidence: Evidence, check: Constraint) -> int:
    present = [f"{quote_name(name)} IS NOT NULL" for name in check.metric.reads]
    return int(_observed(evidence, Size(), " AND ".join([*present, f"({check.where or 'TRUE'})"])) or 0)


def _observed(evidence: Evidence, metric: Metric, where: str | None = None, table: str | None = None) -> float | None:
    assert evidence.tables is not None
    samples = evidence.tables.samples
    references = {metric.reference: samples[metric.reference]} if isinstance(metric, Membership) else {}
    sample = evidence.sample if table is None else samples[table]
    return verdict_on(sample, [Constraint(label="sample", metric=metric, where=where)], references).results[0].observed
