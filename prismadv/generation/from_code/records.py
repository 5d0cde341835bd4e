"""Turn what the code needs of a record's fields into checks, each under the condition on which its line runs."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from prismadv.evidence.code.dataflow import Flow, Need
from prismadv.evidence.code.several_tables import Filled
from prismadv.evidence.code.symbolic.algebra import among
from prismadv.evidence.code.symbolic.kinds import ABSENT, alternatives
from prismadv.evidence.code.symbolic.logic import beyond, both, clauses, conjuncts, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.simplify import possible, simplified
from prismadv.evidence.code.symbolic.sql_text import expressible
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, field, field_is, is_content, make
from prismadv.evidence.code.symbolic.wording import MAX_CHOICE
from prismadv.evidence.profile.discriminators import discriminators
from prismadv.evidence.profile.tree import RecordTree
from prismadv.generation.check_on_sample import verdict_on
from prismadv.generation.write_constraints import forbid
from prismadv.predicates.paths import JSON_KINDS, FieldPath
from prismadv.suites.suite import CodeLine
from prismadv.tables import Table
from prismadv.tables.grouping import grouped

_MAX_PEERS = 20
_MAX_SPLIT = 1000
_MAX_REASONS = 3


@dataclass(frozen=True)
class Demand:
    """No record that meets `rows` may meet `failure`."""

    failure: Term
    rows: Term
    blocks: bool
    reasons: tuple[tuple[str, CodeLine], ...]
    # The conditions on the way to the line that no check can state, such as the topic's name.
    unknowns: frozenset[Term] = frozenset()


def is_on_records(need: Need) -> bool:
    return bool(need.failure.places or (need.failure is TRUE and need.when.places))


def demands_of(needs: Iterable[Need], flow: Flow, sample: Table) -> list[Demand]:
    found = (_demand(clause, failure, need, flow) for need in needs for clause, failure in _clauses(need))
    demands = [demand for demand in found if demand is not None]
    return list(_fitted_to_kinds(demands, sample)) if demands else []


def _fitted_to_kinds(demands: Sequence[Demand], sample: Table) -> Iterator[Demand]:
    """A demand under an unknown condition holds for the kinds of record that can take that way through the code."""
    telling = discriminators(RecordTree(sample.records()))[:1] if any(demand.unknowns for demand in demands) else []
    path, groups = (telling[0].path, telling[0].rows) if telling else (None, {})
    parts = {kind: sample.take(rows) for kind, rows in groups.items()} or {None: sample}
    shares = {kind: _shares_met(demands, part) for kind, part in parts.items()}
    barred = {kind: _ways_not_taken(demands, met) for kind, met in shares.items()}
    taken = [[kind for kind in shares if not any(way <= d.unknowns for way in barred[kind])] for d in demands]
    if not any(taken):
        taken = [list(shares)] * len(demands)
    fitted = []
    for position, demand in enumerate(demands):
        meeting = [kind for kind in taken[position] if shares[kind][position] == 1]
        # An unknown test of the kind may well leave out a new one.
        picks = any(str(path) in test.columns - demand.failure.columns for test in demand.unknowns)
        if len(meeting) == len(shares) and not picks:
            fitted.append(demand)
        elif meeting and demand.unknowns and path is not None:
            fitted.append(replace(demand, rows=both(among(_field_at(path, demand.failure), meeting), demand.rows)))
        if any(0 < shares[kind][position] < 1 for kind in taken[position]):
            yield demand  # Unmerged, so that the check on the sample drops it alone, and tells the user.
    yield from _merged(fitted)


def _shares_met(demands: Sequence[Demand], records: Table) -> list[float]:
    checks = [forbid(demand.failure, demand.rows) for demand in demands]
    broken = {result.id: result.observed or 0 for result in verdict_on(records, filter(None, checks)).violations}
    return [broken.get(check.id, 1) if check else 1 for check in checks]


def _ways_not_taken(demands: Sequence[Demand], shares: Sequence[float]) -> set[frozenset[Term]]:
    """Those on which the code would ask every record for a key that none has, as the handler of another topic does."""
    everywhere = frozenset.intersection(*(demand.unknowns for demand in demands))
    return {
        demand.unknowns
        for demand, share in zip(demands, shares, strict=True)
        if share == 0
        and demand.unknowns > everywhere
        and demand.failure.op is Op.KIND
        and demand.failure.value >= ABSENT
    }


def _field_at(path: FieldPath, neighbour: Term) -> Term:
    place: Place = next(iter(neighbour.places))
    while place.parent is not None:
        place = place.parent
    for step in path.steps:
        place /= step
    return field(place)


def _merged(demands: Iterable[Demand]) -> list[Demand]:
    """The kinds that a field may not have on the same records make one check, and a wider check covers a narrower."""
    groups: dict[tuple[Term, Term, bool], Demand] = {}
    for demand in demands:
        key = (_subject(demand.failure), demand.rows, demand.blocks)
        if (earlier := groups.get(key)) is not None:
            # The line that asks the most of the field comes first.
            new, old = (len(d.failure.value) if d.failure.op is Op.KIND else 0 for d in (demand, earlier))
            reasons = _reasons(demand, earlier) if new > old else _reasons(earlier, demand)
            demand = replace(demand, failure=either(earlier.failure, demand.failure), reasons=reasons)
        groups[key] = demand
    shared = _across_kinds(groups.values())
    by_subject = grouped((_subject(demand.failure), demand) for demand in shared)
    for demand in reversed(shared):
        peers = by_subject[_subject(demand.failure)]
        if any(other is not demand and _covers(other, demand) for other in peers[:_MAX_PEERS]):
            peers.remove(demand)
    return [_plainest(demand) for peers in by_subject.values() for demand in peers]


def _across_kinds(demands: Iterable[Demand]) -> list[Demand]:
    """What the handlers of several kinds of record ask alike is one check."""
    groups: dict[Hashable, list[tuple[Term, Demand]]] = {}
    for demand in demands:
        test = next((p for p in conjuncts(demand.rows) if p.op in (Op.IN, Op.EQUAL) and _texts(p)), TRUE)
        key = (demand.failure, test.args[:1], beyond(demand.rows, test), demand.blocks)
        groups.setdefault(key, []).append((test, demand))
    joined = []
    for (test, demand), *others in groups.values():
        if others:
            kinds = among(test.args[0], [*_texts(test), *(text for other, _ in others for text in _texts(other))])
            rows, reasons = both(kinds, beyond(demand.rows, test)), _reasons(demand, *(other for _, other in others))
            demand = replace(demand, rows=rows, reasons=reasons)
        joined.append(demand)
    return joined


def _texts(test: Term) -> list[str]:
    values = test.value if test.op is Op.IN else [test.args[1].value if test.args[1].is_literal else None]
    return list(map(str, values)) if all(isinstance(value, str) for value in values) else []


def _reasons(*demands: Demand) -> tuple[tuple[str, CodeLine], ...]:
    """One for each line, since a line that reads a field and then uses it has one need of it."""
    by_line: dict[CodeLine, str] = {}
    for reason, line in (pair for demand in demands for pair in demand.reasons):
        by_line.setdefault(line, reason)
    return tuple((reason, line) for line, reason in by_line.items())[:_MAX_REASONS]


def _plainest(demand: Demand) -> Demand:
    """A check need not allow the kinds that its rows cannot have."""
    if demand.failure.op is not Op.KIND or len(demand.failure.value) == 1:
        return demand
    subject = demand.failure.args[0]
    unreachable = (kind for kind in JSON_KINDS if not possible(both(demand.rows, field_is(subject, frozenset({kind})))))
    failure = field_is(subject, demand.failure.value.union(unreachable))
    return replace(demand, failure=failure) if failure.op is Op.KIND else demand


def _clauses(need: Need) -> Iterator[tuple[Term, Term]]:
    """Each way to fail, as all that holds then, and the part of it that is the fault."""
    if need.failure is TRUE:
        found = [(clause, conjuncts(clause)[-1]) for clause in clauses(need.when) if clause is not TRUE]
    else:
        found = [(both(need.when, clause), conjuncts(clause)[-1]) for clause in clauses(need.failure)]
    for whole, failure in found:
        if failure.op is Op.KIND:
            failure = next((p for p in conjuncts(whole) if p.op is Op.KIND and p.args == failure.args), failure)
        if failure.places and possible(whole):
            yield from _cases(whole, failure)


def _cases(whole: Term, failure: Term) -> list[tuple[Term, Term]]:
    """A fault in a value that the code chose in many steps is one fault for each field that it can be."""
    choice = next((part for part in failure.walk() if part.op is Op.CASE and part.size > MAX_CHOICE), None)
    if choice is None or failure.op is Op.OTHER_KEYS or failure.size > _MAX_SPLIT:
        return [(whole, failure)]
    context = both(*(part for part in conjuncts(whole) if part is not failure))
    cases = [(rows, _with(failure, choice, value)) for rows, value in alternatives(choice) if value.places]
    cases.append((either(*(rows for rows, value in alternatives(choice) if not value.places)), failure))
    return [(case, fault) for rows, fault in cases if possible(case := both(context, rows, fault))]


def _with(term: Term, old: Term, new: Term) -> Term:
    if term is old or term.size <= old.size:
        return new if term is old else term
    return make(term.op, *(_with(arg, old, new) for arg in term.args), value=term.value, kind=term.kind)


def _demand(whole: Term, failure: Term, need: Need, flow: Flow) -> Demand | None:
    loops = {part.args[0].value.path for part in conjuncts(whole) if part.op is Op.EACH}
    deepest = max((place.path.scope for place in failure.places), key=lambda path: len(path.steps))
    # What holds of the items of another list is no part of these items' rows.
    lists = frozenset(path for path in loops if deepest.is_within(path) or path.is_within(deepest))
    if not _is_stated(failure, lists) and (failure.op is not Op.DUPLICATE or lists):
        return None
    context = both(*(part for part in conjuncts(whole) if part is not failure))
    rows, blocks = _stated(context, failure, lists), need.harm != "handled"
    if rows is FALSE or not possible(both(rows, failure)):
        if need.failure is TRUE:
            return None
        rows, blocks = _stated(context, TRUE, lists), False
    elif not possible(both(certain := _stated(context, failure, lists, is_wary=True), failure)):
        blocks = False
    else:
        rows = certain
    rows = simplified(rows, failure)
    # A check on an item's field is measured on the items anyway.
    rows = both(*(p for p in conjuncts(rows) if p.op is not Op.EACH or not deepest.is_within(p.args[0].value.path)))
    unknowns = frozenset(part for part in conjuncts(context) if not _is_stated(part, lists))
    blocks &= failure.columns.isdisjoint(flow.doubtful)
    return None if rows is FALSE else Demand(failure, rows, blocks, ((need.reason, need.line),), unknowns)


def _is_stated(term: Term, lists: frozenset[FieldPath]) -> bool:
    """A test on items says "this item" only inside the loop over them. After it, it says "all" or "some"."""
    inside = all(not place.path.scope.steps or place.path.scope in lists for place in term.places)
    return term.per_row and inside and expressible(term)


@lru_cache(maxsize=16384)
def _stated(condition: Term, failure: Term, lists: frozenset[FieldPath], is_wary: bool = False) -> Term:
    """A test that cannot be stated is taken to hold, unless it may be what keeps the fault away.

    For one who `is_wary`, such a test of the record's own content fails too.
    """
    if condition.op in (Op.AND, Op.OR):
        parts = (_stated(part, failure, lists, is_wary) for part in condition.args)
        return (both if condition.op is Op.AND else either)(*parts)
    if is_wary and isinstance(condition.value, Filled):
        return FALSE  # Few records find nothing in the other table.
    if condition is TRUE or _is_stated(condition, lists):
        return condition
    is_doubtful = is_wary and condition.op is not Op.EACH and is_content(condition)
    return FALSE if is_doubtful or _may_guard(condition, failure) else TRUE


def _may_guard(test: Term, failure: Term) -> bool:
    """An unknown test that a value passes may vouch for it. One that it fails, like a lookup that misses, does not."""
    denied = test.op is Op.NOT
    inner = test.args[0] if denied else test
    if inner.op in (Op.DUPLICATE, Op.EACH) or not test.per_row:
        return False
    vouches = denied == (inner.op is Op.MISSING) or not any(part.op is Op.OPAQUE for part in inner.walk())
    # A test of a whole object may be a validation, whichever way round it answers.
    vouches |= any(part.op is Op.OPAQUE and any(map(_is_object, part.args)) for part in inner.walk())
    return vouches and any(own.path.is_within(place.path) for place in test.places for own in failure.places)


def _is_object(term: Term) -> bool:
    return (term.op is Op.FIELD and term.kind == "object") or (term.op is Op.OPAQUE and any(map(_is_object, term.args)))


def _subject(failure: Term) -> Term:
    return failure.args[0] if failure.op is Op.KIND else failure


def _covers(wide: Demand, narrow: Demand) -> bool:
    escapes = both(narrow.rows, narrow.failure, negate(both(wide.rows, wide.failure)))
    return wide.blocks >= narrow.blocks and not possible(escapes)
