"""Needs that show only when the constants in the code are held against the sample."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from prismadv.evidence.code.dataflow import Flow, Need
from prismadv.evidence.code.symbolic.algebra import compare, missing, outside
from prismadv.evidence.code.symbolic.logic import conjuncts, negate
from prismadv.evidence.code.symbolic.ops import COMPARISONS, Op
from prismadv.evidence.code.symbolic.terms import NULL, TRUE, ZERO, Term
from prismadv.evidence.profile import ColumnProfile
from prismadv.suites.suite import CodeLine
from prismadv.tables import Table

_MAX_VOCABULARY = 20
# Code that does one of these to a column takes values that it does not name.
_OPEN_ENDED = {Op.IN, Op.OUTSIDE, Op.LOOKUP, Op.LOWER, Op.UPPER, Op.TRIM, Op.MATCHES, Op.SPLIT, *COMPARISONS}


def needs_by_sample(flow: Flow, profile: Mapping[str, ColumnProfile], sample: Table) -> Iterator[Need]:
    terms = _all_terms(flow)
    # A stream gains kinds of record all the time, and code that picks some out ignores the others on purpose.
    yield from _vocabularies(flow, terms, profile) if sample.format != "jsonl" else ()
    yield from _markers(terms, profile)
    yield from _filled_where_used(flow, profile)


def _vocabularies(flow: Flow, terms: Mapping[Term, CodeLine], profile: Mapping[str, ColumnProfile]) -> Iterator[Need]:
    """Code that goes through a column's values one by one, with no fallback, knows of no others."""
    named: dict[Term, dict[object, CodeLine]] = defaultdict(dict)
    open_ended: set[Term | None] = set()
    for term, line in terms.items():
        if (source := _source(term.args[0]) if term.args else None) is not None:
            if term.op in (Op.EQUAL, Op.REPLACE) and all(a.is_literal and a.kind == source.kind for a in term.args[1:]):
                named[source] |= {arg.value: line for arg in term.args[1:]}
            elif term.op is not Op.EQUAL and term.op in _OPEN_ENDED:
                open_ended.add(source)
        elif term.op is Op.CASE and (renamed := _source(term)) is not None:
            if term.args[0].columns == renamed.columns and term.args[1].kind == renamed.kind == "text":
                named[renamed][term.args[1].value] = line
        elif (
            term.op is Op.CASE and term.args[0].op is Op.EQUAL and term.args[2].is_literal and term.args[2] is not NULL
        ):
            open_ended.add(_source(term.args[0].args[0]))
    for source, values in named.items():
        if source in open_ended or source.value in flow.fallbacks or not profile[source.value].categories:
            continue
        # Columns that the code treats alike, as with a home and an away side, share their values.
        alike = [other.value for other in named if named[other].keys() == values.keys()]
        seen = {value for name in alike for value in profile[name].categories}
        known = seen | values.keys()
        spelt_out = 2 * len(values) >= len(known) and len(values) > 1
        if len(known) <= _MAX_VOCABULARY and spelt_out and not values.keys() < seen:
            reason = "the task tells its values apart by name, and neither it nor the sample knows another"
            yield Need(outside(source, sorted(known, key=str)), TRUE, "suspected", reason, next(iter(values.values())))


def _markers(terms: Mapping[Term, CodeLine], profile: Mapping[str, ColumnProfile]) -> Iterator[Need]:
    """A negative constant that the code singles out stands for "unknown" in a column that is never negative."""
    markers: dict[Term, dict[float, CodeLine]] = defaultdict(dict)
    for term, line in terms.items():
        if term.op is Op.EQUAL and term.args[0].op is Op.COLUMN and (term.args[1].number or 0) < 0:
            markers[term.args[0]][term.args[1].value] = line
    for source, values in markers.items():
        if profile[source.value].is_whole:
            reason, line = "the task knows no other negative value", next(iter(values.values()))
            yield Need(compare("<", source, ZERO), outside(source, values), "damage", reason, line)


def _filled_where_used(flow: Flow, profile: Mapping[str, ColumnProfile]) -> Iterator[Need]:
    """A column with gaps, but none on the rows that are handed on, is needed on those rows."""
    for use in flow.uses:
        if use.role == "handed_on" and use.term.op is Op.COLUMN and use.term in flow.steps:
            selects = use.when.per_row and negate(missing(use.term)) not in conjuncts(use.when)
            if selects and profile[use.term.value].gaps:
                yield Need(missing(use.term), use.when, "damage", "the task hands it on", use.line)


def _all_terms(flow: Flow) -> dict[Term, CodeLine]:
    found = dict(flow.steps)
    for use in flow.uses:
        for root in (use.term, use.when):
            if root not in found:
                found |= {term: use.line for term in root.walk() if term not in found}
    return found


def _source(term: Term) -> Term | None:
    """The column of which a term is a copy with some values renamed."""
    while term.op in (Op.REPLACE, Op.TEXT, Op.COALESCE) or (term.op is Op.CASE and term.args[1].is_literal):
        term = term.args[2 if term.op is Op.CASE else 0]
    return term if term.op is Op.COLUMN else None
