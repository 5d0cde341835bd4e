"""Terms about a row's partner in another of the task's tables."""

from collections.abc import Sequence

from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import Kind, OtherColumn, Term, column, make


def other_column(table: str, column: str, kind: Kind) -> Term:
    """To the walk it is one more unknown value, but a join or a lookup can tell whose it is."""
    return make(Op.OPAQUE, value=OtherColumn(table, column), kind=kind)


def other_columns(term: Term) -> list[OtherColumn]:
    return [part.value for part in term.walk() if isinstance(part.value, OtherColumn)]


def unmatched(own: Sequence[Term], others: Sequence[Term]) -> Term:
    """No row of the other table has these keys. A missing key finds none either."""
    return make(Op.UNMATCHED, *own, value=tuple(others), kind="boolean")


def of_partner(alone: Term, value: Term) -> Term:
    """The other table's value, which is missing on a row that is left `alone`."""
    return make(Op.PARTNER, alone, value=value, kind="unknown" if value.kind == "boolean" else value.kind)


def has_partner(condition: Term) -> bool:
    return condition.op is Op.NOT and condition.args[0].op is Op.UNMATCHED


def lacks_other(condition: Term) -> bool:
    """It holds only where another table has no row, or no value."""
    is_of_other = any(part.op is Op.PARTNER or isinstance(part.value, OtherColumn) for part in condition.walk())
    return condition.op is Op.UNMATCHED or (condition.op is Op.MISSING and is_of_other)


def in_own_table(term: Term) -> Term:
    """Another table's value, as that table's own walk has it."""
    if isinstance(term.value, OtherColumn):
        return column(term.value.column, term.kind)
    return make(term.op, *map(in_own_table, term.args), value=term.value, kind=term.kind) if term.args else term
