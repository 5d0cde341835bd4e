"""Decode only the parts of JSON records that suites read. The rest is checked and skipped, without becoming objects."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import chain, repeat
from types import NoneType
from typing import Any

import msgspec
import polars as pl

from prismadv.predicates.paths import Fact, Move, Step, parse_view
from prismadv.tables.columns import Column, cell_columns
from prismadv.tables.names import Selection
from prismadv.tables.path_values import PathCells
from prismadv.tables.record_steps import ABSENT, Nothing

_keys_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Fields(msgspec.Struct, gc=False):
    """An object, less the keys that nobody reads."""


@dataclass
class Shape:
    """What is read at one path and below it."""

    keys: dict[str, "Shape"] = field(default_factory=lambda: defaultdict(Shape))
    items: "Shape | None" = None
    facts: set[Fact] = field(default_factory=set)

    @property
    def is_whole(self) -> bool:
        """An object's size, like a value's text, depends on keys that no path names."""
        return not (self.keys or self.items) or "value" in self.facts or bool(self.keys and "size" in self.facts)

    @cached_property
    def attributes(self) -> dict[str, str]:
        return {key: f"field{place}" for place, key in enumerate(self.keys)}

    def add(self, steps: Sequence[Step], fact: Fact) -> None:
        if not steps:
            self.facts.add(fact)
        elif isinstance(steps[0], str):
            self.keys[steps[0]].add(steps[1:], fact)
        elif steps[0] is not Move.PARSE:
            self.items = self.items or Shape()
            self.items.add(steps[1:], fact)

    def object_type(self) -> type[Fields]:
        fields = [(name, self.keys[key].value_type(), ABSENT) for key, name in self.attributes.items()]
        keys = {name: key for key, name in self.attributes.items()}
        return msgspec.defstruct("Fields", fields, bases=(Fields,), rename=keys)  # type: ignore[return-value]

    def value_type(self) -> Any:
        """It admits every kind, so that a record of another shape is decoded like any other."""
        if self.is_whole:
            return Any
        lists: Any = list[self.items.value_type()] if self.items else list  # type: ignore[misc]
        return (self.object_type() if self.keys else dict) | lists | str | int | float | bool | None


@dataclass(frozen=True)
class Pruner:
    shape: Shape
    decode: Callable[[Any], Fields]
    # The ordinary columns, and the record's keys in which they may lie.
    columns: frozenset[str]
    column_keys: tuple[str, ...]

    def build_columns(self, rows: list[Fields], texts: Sequence[bytes], selection: Selection) -> list[Column] | None:
        """None if the records spell a key in another way that matters."""
        by_key = dict(self._columns_by_key(rows, selection))
        names = [column.values.name for columns in by_key.values() for column in columns]
        keys = list(by_key)
        # Other spellings stand in for a missing column, and of two columns with one name the first to be seen wins.
        if not self.columns.issubset(names) or len(set(names)) < len(names):
            keys = selection.among(dict.fromkeys(chain.from_iterable(map(_keys_of, texts))))
        return [column for key in keys for column in by_key[key]] if by_key.keys() >= set(keys) else None

    def _columns_by_key(self, rows: list[Fields], selection: Selection) -> Iterator[tuple[str, list[Column]]]:
        """Their keys come first in the shape."""
        cells = list(chain.from_iterable(map(msgspec.structs.astuple, rows))) if self.column_keys else []
        for place, key in enumerate(self.column_keys):
            column = cells[place :: len(self.shape.keys)]
            types = set(map(type, column))
            if types == {Nothing}:
                continue
            if Nothing in types:
                column, types = [None if cell is ABSENT else cell for cell in column], types - {Nothing} | {NoneType}
            yield key, list(cell_columns(key, column, selection, types))


@lru_cache(maxsize=256)
def pruner_for(names: frozenset[str]) -> Pruner | None:
    """None if these columns and views need whole records."""
    shape, columns = Shape(), sorted(name for name in names if parse_view(name) is None)
    # `a.b` is the key "a.b", or the key "b" of the object at "a".
    keys = dict.fromkeys(name.rsplit(".", cut)[0] for name in columns for cut in range(name.count("."), -1, -1))
    try:
        for key in keys:
            shape.add([key], "value")
        for path, fact in filter(None, map(parse_view, sorted(names))):
            shape.add(path.steps, fact)
        if shape.is_whole:
            return None
        return Pruner(shape, msgspec.json.Decoder(shape.object_type()).decode, frozenset(columns), tuple(keys))
    except (ValueError, RecursionError):
        return None  # msgspec takes no key that JSON must escape.


class PrunedRecords:
    """A table's content. Whoever asks for more than the shape holds gets it from the texts, which are decoded then."""

    def __init__(
        self, shape: Shape, rows: list[Fields], texts: Sequence[bytes], decode: Callable[[Sequence[bytes]], list[Any]]
    ) -> None:
        self._shape, self._rows, self._texts, self._decode = shape, rows, texts, decode
        self._whole = cache(lambda: PathCells(decode(texts)))

    def root(self) -> PathCells:
        return _Pruned(self._rows, self._shape, self._whole)

    def take(self, rows: Sequence[int]) -> "PrunedRecords":
        kept, texts = [self._rows[row] for row in rows], [self._texts[row] for row in rows]
        return PrunedRecords(self._shape, kept, texts, self._decode)


class _Pruned(PathCells):
    """Its own cells are right in everything but the keys of objects."""

    def __init__(self, cells: list[Any], shape: Shape, whole: Callable[[], PathCells]) -> None:
        self._outline, self._shape, self._whole = PathCells(cells), shape, cache(whole)

    def __len__(self) -> int:
        return len(self._outline)

    @property
    def cells(self) -> list[Any]:
        return self._whole().cells

    def cell(self, row: int) -> Any:
        cell = self._outline.cell(row)
        return self._whole().cell(row) if isinstance(cell, Fields | list) else cell

    def down(self, step: Step) -> PathCells:
        shape = self._shape
        if isinstance(step, str) and step in shape.keys:
            cells = list(map(getattr, self._outline.cells, repeat(shape.attributes[step]), repeat(ABSENT)))
            return _place(cells, shape.keys[step], lambda: self._whole().down(step))
        if isinstance(step, int) and shape.items:
            return _place(self._outline.down(step).cells, shape.items, lambda: self._whole().down(step))
        return (self._whole() if isinstance(step, str) and shape.keys else self._outline).down(step)

    @cached_property
    def item_starts(self) -> list[int]:
        return self._outline.item_starts

    def items(self) -> PathCells:
        items, shape = self._outline.items(), self._shape.items
        return _place(items.cells, shape, lambda: self._whole().items()) if shape else items

    def fact(self, fact: Fact) -> pl.Series:
        needs_whole = fact == "value" or (fact == "size" and self._shape.keys)
        return (self._whole() if needs_whole else self._outline).fact(fact)


def _place(cells: list[Any], shape: Shape, whole: Callable[[], PathCells]) -> PathCells:
    return PathCells(cells) if shape.is_whole else _Pruned(cells, shape, whole)
