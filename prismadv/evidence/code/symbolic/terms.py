"""A term is what the task computes, written over the columns of the batch or the fields of its records.

Conditions are two-valued, as in Python: a comparison with a missing value is false.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Kind as Kind
from prismadv.evidence.code.symbolic.places import Place
from prismadv.predicates.paths import JSON_KINDS, JsonKind


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """Equal terms are one object, so comparing them is cheap however much structure they share."""

    op: Op
    args: tuple["Term", ...]
    value: Any
    kind: Kind
    columns: frozenset[str]
    size: int
    per_row: bool
    places: frozenset[Place] = frozenset()  # Those of its fields, whose paths are among its columns too.
    reads_other: bool = False  # It depends on a column of another of the task's tables.
    grouped: bool = False  # It depends on a group of rows.

    def __repr__(self) -> str:
        detail = self.value.path if self.op is Op.FIELD else self.value
        return f"{self.op.value}({', '.join([*map(repr, self.args), *([] if detail is None else [str(detail)])])})"

    @property
    def is_literal(self) -> bool:
        return self.op is Op.LITERAL

    @property
    def number(self) -> float | None:
        return float(self.value) if self.is_literal and isinstance(self.value, int | float) else None

    @property
    def reads_batch(self) -> bool:
        """It depends on a column, or on the number of rows."""
        return bool(self.columns) or any(part.op is Op.AGGREGATE and part.value == "count" for part in self.walk())

    def walk(self) -> Iterator["Term"]:
        """Each distinct subterm once, this one first."""
        seen, waiting = {self}, [self]
        while waiting:
            current = waiting.pop()
            yield current
            fresh = [arg for arg in dict.fromkeys(current.args) if arg not in seen]
            seen.update(fresh)
            waiting.extend(reversed(fresh))


@dataclass(frozen=True)
class OtherColumn:
    table: str
    column: str  # Empty for the condition that stands for the table's rows.


_MAX_CONDITION = 400
_BEYOND_THE_RECORD = frozenset({Op.CARRIED, Op.DUPLICATE, Op.AGGREGATE, Op.WINDOW})
_INTERNED: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()


def make(op: Op, *args: Term, value: Hashable = None, kind: Kind = "unknown") -> Term:
    key = (op, tuple(map(id, args)), type(value), value, kind)
    if (known := _INTERNED.get(key)) is not None:
        return known
    places = frozenset([value]) if isinstance(value, Place) else frozenset[Place]().union(*(a.places for a in args))
    is_source = op in (Op.COLUMN, Op.FIELD, Op.VIEW)
    name = str(value.path if isinstance(value, Place) else value) if is_source else ""
    columns = frozenset([name]) if is_source else frozenset[str]().union(*(arg.columns for arg in args))
    per_row = is_source or (op is not Op.AGGREGATE and any(arg.per_row for arg in args))
    size = 1 + sum(arg.size for arg in args)
    grouped = op is Op.IN_GROUP or (op is Op.AGGREGATE and value == "counts") or any(arg.grouped for arg in args)
    reads_other = bool(value.column) if isinstance(value, OtherColumn) else any(arg.reads_other for arg in args)
    return _INTERNED.setdefault(key, Term(op, args, value, kind, columns, size, per_row, places, reads_other, grouped))


def column(name: str, kind: Kind) -> Term:
    return make(Op.COLUMN, value=name, kind=kind)


def field(place: Place) -> Term:
    return make(Op.FIELD, value=place, kind=place.kind)


def field_is(term: Term, kinds: frozenset[JsonKind]) -> Term:
    if term.value.parent is None:
        return literal("object" in kinds)  # The gate lets nothing else through as a record.
    if kinds in (JSON_KINDS, frozenset()):
        return literal(bool(kinds))
    return make(Op.KIND, term, value=kinds, kind="boolean")


def literal(value: object) -> Term:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return make(Op.LITERAL)
    if isinstance(value, bool | str):
        return make(Op.LITERAL, value=value, kind="text" if isinstance(value, str) else "boolean")
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return make(Op.LITERAL, value=value, kind="number")
    return ELLIPSIS if value is ... else opaque()


def opaque(*args: Term, kind: Kind = "unknown") -> Term:
    """Some function of `args` that the analysis does not follow; no two are equal."""
    return make(Op.OPAQUE, *(arg for arg in args if arg.columns or arg.reads_other), value=object(), kind=kind)


class _OfContent:
    """Marks an unknown value that depends on the record alone."""


class Found:
    """Marks an unknown value that a lookup gave. A test for None or for truth is there to catch a miss."""

    @property
    def is_truthy(self) -> bool:
        return True


def of_content(*args: Term, kind: Kind = "unknown") -> Term:
    return make(Op.OPAQUE, *args, value=_OfContent(), kind=kind)


def is_content(term: Term) -> bool:
    """The record decides it: no lookup, setting or earlier record has a say."""
    return bool(term.places) and all(
        isinstance(part.value, _OfContent) if part.op is Op.OPAQUE else part.op not in _BEYOND_THE_RECORD
        for part in term.walk()
    )


def bounded(condition: Term) -> Term:
    """Conditions on a record can double with each branch. One that has grown too large becomes an unknown test."""
    if condition.size <= _MAX_CONDITION or not condition.places:
        return condition
    return opaque(*map(field, sorted(condition.places)), kind="boolean")


def derived(name: str, *args: Term, kind: Kind = "number") -> Term:
    """A function that SQL cannot state, and that is missing wherever an argument is."""
    return make(Op.DERIVED, *args, value=name, kind=kind)


TRUE, FALSE, NULL = literal(True), literal(False), literal(None)
ZERO, ONE = literal(0), literal(1)
ELLIPSIS = opaque()


def aggregate(name: str, *terms: Term, rows: Term = TRUE, kind: Kind = "number") -> Term:
    """One value for the whole batch, over the rows that meet a condition."""
    return make(Op.AGGREGATE, rows, *terms, value=name, kind=kind)
