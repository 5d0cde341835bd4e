"""An aggregate is over one group if its rows have the mark of that grouping among their conditions."""

from typing import NamedTuple

from prismadv.evidence.code.symbolic.logic import both, conjuncts
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import Term, aggregate, make


class Grouping(NamedTuple):
    keys: tuple[Term, ...]  # None are given where the groups are not those of the batch's rows by their values.
    rows: Term
    library: str
    drops_missing: bool = False

    @property
    def mark(self) -> Term:
        """The condition that a row is in the group at hand."""
        return make(Op.IN_GROUP, value=self, kind="boolean")


def groupings_of(rows: Term) -> list[Grouping]:
    return [part.value for part in conjuncts(rows) if part.op is Op.IN_GROUP]


def unmarked(rows: Term) -> Term:
    """The rows of all groups together."""
    return both(*(part for part in conjuncts(rows) if part.op is not Op.IN_GROUP))


def within(term: Term, mark: Term) -> Term:
    """With each of its own aggregates taken over a group."""
    if term.op is Op.AGGREGATE:
        return aggregate(term.value, *term.args[1:], rows=both(term.args[0], mark), kind=term.kind)
    if term.op is Op.WINDOW or not any(part.op is Op.AGGREGATE for part in term.walk()):
        return term
    return make(term.op, *(within(arg, mark) for arg in term.args), value=term.value, kind=term.kind)
