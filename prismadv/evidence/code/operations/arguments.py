"""Read the forms in which operations take their arguments: one or a list, a dict of options, a type, an object."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Function, Instance, Items, Value
from prismadv.evidence.code.values.derive import as_cell, plain


def one_or_many(value: Value) -> list[Value]:
    return value.fixed if isinstance(value, Items) else [value]


def as_tuple(constant: object) -> tuple[Any, ...]:
    return constant if isinstance(constant, tuple) else (constant,)


def spelt_items(value: Value | None) -> list[Value]:
    """The items that a list spells out. Any other value has none."""
    return value.fixed if isinstance(value, Items) else []


def spelt_entries(value: Value | None) -> dict[str, Value]:
    """The entries that a dict spells out. Any other value has none."""
    return {str(key): held for key, held in value.fixed.items()} if isinstance(value, Entries) else {}


def by_column(value: Value, columns: Iterable[str]) -> dict[str, Value]:
    """A dict with a value for each column that it names, or one value for all of these."""
    return spelt_entries(value) if isinstance(value, Entries) else dict.fromkeys(columns, value)


def imported_name(value: Value | None) -> str:
    """`float64` for `numpy.float64`, and empty for what is not imported or built in."""
    return value.name.rpartition(".")[2] if isinstance(value, External) else ""


def name_of_type(type_: Value | None) -> str:
    """Libraries take a type as a class or as text."""
    return imported_name(type_) or str(plain(type_, ""))


def own_method(owner: Value | None, name: str) -> Function | None:
    """The method bound to its object, if the task defines it."""
    found = owner.find(name) if isinstance(owner, Instance) else None
    return replace(found, receiver=owner) if isinstance(found, Function) else None


def as_column(value: Value) -> Cell:
    """A list built row by row counts as a column."""
    if isinstance(value, Items) and value.repeated and isinstance(item := value.repeated[0][0], Cell):
        return replace(item, rows=both(value.repeated[0][1], item.rows), vector=True)
    if isinstance(value, Frame) and len(value.columns) == 1:
        return value.cell(next(iter(value.columns)))
    return as_cell(value)
