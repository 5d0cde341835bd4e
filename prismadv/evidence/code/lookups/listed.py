"""What a lookup file holds. To the rest of the walk it is an unknown value, so nothing but keys can reach a suite."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, Found, Kind, Term, make
from prismadv.evidence.code.values import Cell, Entries, Items, Value, plain


@dataclass(frozen=True, eq=False)
class Listed(Found):
    """One of these values from the file."""

    file: str
    values: tuple[Any, ...] = ()
    is_exact: bool = True  # Otherwise the code may have left some out.
    is_unread: bool = False  # It is the file itself: its path, its handle or its text.
    is_untyped: bool = False  # Text of which the task's reader may have made numbers.
    index: "Listed | None" = None  # For a column of a frame, that by which its rows are found.

    @property
    def is_truthy(self) -> bool:
        return bool(self.values) and all(self.values)

    def cell(self) -> Cell:
        types = {type(value) for value in self.values} - {type(None)}
        kind: Kind = "number" if types and types <= {int, float} else "unknown"
        return Cell(make(Op.OPAQUE, value=self, kind=kind))

    def then(self, step: Callable[[Any], Iterable[Any]]) -> "Listed":
        """A value that the step cannot take gives nothing."""
        found = {}
        for value in self.values:
            with suppress(LookupError, TypeError, ValueError, AttributeError, OverflowError):
                found.update({id(part): part for part in step(value)})  # YAML's aliases may repeat without end.
        return replace(self, values=tuple(found.values()), index=None)

    def members(self) -> "Listed":
        return self.then(lambda value: value if isinstance(value, dict | list) else ())


def listed(value: Value | Term | None) -> Listed | None:
    term = value.term if isinstance(value, Cell) else value
    return term.value if isinstance(term, Term) and isinstance(term.value, Listed) else None


def keys_of(collection: Value) -> Listed | None:
    """What `in` finds in a collection that comes from one lookup file."""
    if isinstance(collection, Cell):
        if (own := listed(collection)) is None or own.is_unread:
            return None
        if collection.vector:
            return own
        are_collections = all(isinstance(value, dict | list) for value in own.values)
        return replace(own.members(), is_exact=own.is_exact and len(own.values) == 1) if are_collections else None
    given: list[Value]
    if isinstance(collection, Entries) and not collection.has_default:
        given, others, is_exact = [key for key, _ in collection.repeated], list(collection.fixed), False
    elif isinstance(collection, Items):
        given = [item for item, _ in collection.each() if plain(item, ...) is ...]
        others = [plain(item) for item in collection.fixed if plain(item, ...) is not ...] if given else []
        is_exact = all(rows is TRUE for _, rows in collection.repeated)
    else:
        return None
    parts = [part for key in given if (part := listed(key)) and not part.is_unread]
    if not parts or len(parts) < len(given):
        return None
    values = (*others, *(value for part in parts for value in part.values))
    return replace(parts[0], values=values, is_exact=is_exact and all(part.is_exact for part in parts))


def as_constants(keys: Listed, kind: Kind) -> list[Hashable]:
    """Those that a value of this kind is compared with."""
    if keys.is_untyped and kind == "number":
        keys = keys.then(lambda text: [int(text) if text.strip().lstrip("+-").isdecimal() else float(text)])
    scalars = (key for key in keys.values if key is None or isinstance(key, str | int | float))
    return list(dict.fromkeys(key for key in scalars if key == key))
