"""One column's or field's type, gaps, range, categories and format."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial
from typing import Any

import polars as pl

from prismadv.evidence.profile.formats import common_format
from prismadv.evidence.profile.tree import Occurrence, RecordTree
from prismadv.predicates.paths import FieldPath, JsonKind
from prismadv.tables import Table
from prismadv.tables.columns import cell_columns
from prismadv.tables.names import select
from prismadv.tables.record_steps import Nothing
from prismadv.tables.table import Kind, build_table, column_kind

MAX_CATEGORIES = 50
_SHOWN = 12
_JSON_KINDS: dict[type, JsonKind] = {pl.Int64: "integer", pl.Float64: "float", pl.Boolean: "boolean", pl.List: "list"}


class ColumnProfile:
    """Each fact is worked out when first asked for, so the columns that a task ignores cost nothing."""

    is_column = True  # A check can name it as it is, with no view.

    def __init__(self, values: pl.Series, places: Callable[[], Iterable[Occurrence]] | None = None) -> None:
        """`places` gives what the records hold there, if the column comes from records."""
        self.name, self._values, self._places = values.name, values, places

    @cached_property
    def values(self) -> pl.Series:
        return self._values

    @property
    def kind(self) -> Kind:
        return column_kind(self.values.dtype)

    @cached_property
    def present(self) -> pl.Series:
        return self.values.drop_nulls()

    @property
    def gaps(self) -> int:
        return self.values.null_count()

    @cached_property
    def json_kinds(self) -> Counter[JsonKind]:
        """How often it is absent, null and of each kind."""
        if self._places is not None:
            return Counter(place.kind for place in self._places())
        kind = _JSON_KINDS.get(type(self.values.dtype), "text")
        return +Counter[JsonKind]({kind: len(self.present), "null": self.gaps})

    @cached_property
    def distinct(self) -> int:
        return self.present.n_unique()

    @cached_property
    def categories(self) -> dict[Any, int]:
        """Each value's count, the most frequent first; empty if there are too many."""
        if self.distinct > MAX_CATEGORIES or self.kind in ("list", "unknown"):
            return {}
        counts = self.present.alias("value").value_counts().sort("count", "value", descending=[True, False])
        return dict(counts.iter_rows())

    @cached_property
    def unseen(self) -> float:
        """The chance that the next value is a new one: Good and Turing's estimate, with one more to be wary."""
        return (int(self.present.is_unique().sum()) + 1) / (len(self.present) + 1)

    @property
    def is_key(self) -> bool:
        """Measurements with fractions seldom repeat either, but identify nothing."""
        return self.distinct == len(self.values) > 1 and (self.kind != "number" or self.is_whole)

    @cached_property
    def ends(self) -> tuple[float, float] | None:
        """The least and the greatest finite number."""
        finite = self.present.filter(self.present.is_finite()) if self.kind == "number" else self.present.clear()
        least, greatest = finite.min(), finite.max()
        return (least, greatest) if isinstance(least, int | float) and isinstance(greatest, int | float) else None

    @cached_property
    def shortest(self) -> int | None:
        """The fewest items in a list that has any."""
        lengths = self.present.list.len() if self.kind == "list" else ()
        return min(filter(None, lengths), default=None)

    @cached_property
    def is_whole(self) -> bool:
        return self.ends is not None and bool((self.present == self.present.floor()).all())

    @cached_property
    def format(self) -> str | None:
        """A regular expression for the shape that all texts share, if it has any structure."""
        return common_format(self.present.unique().to_list()) if self.kind == "text" else None

    def describe(self, with_values: bool = True) -> str:
        """One line; without values it holds only types and counts."""
        facts = [self.kind, f"{len(self.values)} rows", f"{self.gaps} missing", f"{self.distinct} distinct"]
        if self._places is not None and (len(self.json_kinds) > 1 or self.json_kinds.keys() & {"null", "object"}):
            facts.append(f"in JSON {' + '.join(f'{count} {kind}' for kind, count in self.json_kinds.most_common())}")
        facts += ["whole numbers"] * self.is_whole + ["a key"] * self.is_key
        facts.append(f"chance of an unseen value {self.unseen:.1%}")
        if with_values:
            facts += [f"from {self.ends[0]} to {self.ends[1]}"] if self.ends else []
            facts += [f"format {self.format}"] if self.format else []
            shown = list(self.categories)[:_SHOWN] or self.present.unique(maintain_order=True).head(5).to_list()
            shown = [value if isinstance(value, int | float) else str(value)[:60] for value in shown]
            facts.append(f"values {'' if len(shown) == self.distinct else 'such as '}{shown}")
        return ", ".join(facts)


class FieldProfile(ColumnProfile):
    """The values at some places of a path. Its rows are those places: for a path with `[*]`, the items."""

    is_column = False

    def __init__(self, name: str, path: FieldPath, places: Callable[[], Iterable[Occurrence]]) -> None:
        self.name, self.path, self._find = name, path, places
        self._places = lambda: self.places

    @cached_property
    def places(self) -> list[Occurrence]:
        return list(self._find())

    @cached_property
    def values(self) -> pl.Series:
        cells = [_cell(place.value) for place in self.places]
        return build_table([next(cell_columns(self.name, cells, select(None)))], len(cells), "jsonl").frame[self.name]

    def where(self, test: Callable[[Occurrence], bool]) -> "FieldProfile":
        return FieldProfile(self.name, self.path, lambda: filter(test, self.places))


def profile_columns(sample: Table) -> dict[str, ColumnProfile]:
    """The table's columns, then by path the fields with no column of that name: literal keys, and those in lists."""
    tree, is_json = cache(lambda: RecordTree(sample.records())), sample.format == "jsonl"

    def places(name: str) -> list[Occurrence]:
        return tree().places(tree().path_of(name))

    profiles = {v.name: ColumnProfile(v, partial(places, v.name) if is_json else None) for v in sample.frame}
    may_nest = is_json and (sample.arrived_as or any(name != str(FieldPath((name,))) for name in profiles))
    if may_nest or any(isinstance(dtype, pl.List) for dtype in sample.frame.dtypes):
        for name, path in tree().paths.items():
            if name not in profiles and (is_json or path.scope.steps):
                profiles[name] = FieldProfile(name, path, partial(places, name))
    return profiles


def _cell(value: object) -> object:
    """As in a table's column, which takes an integer beyond 64 bits as a float."""
    if type(value) is int and not -(2**63) <= value < 2**64:
        return float(str(value))
    return None if isinstance(value, Nothing) else value
