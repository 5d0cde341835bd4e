"""One column's type, gaps, range, categories and format."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from prismadv.analysis.symbolic.terms import Kind
from prismadv.profile.formats import common_format
from prismadv.tables import Table

MAX_CATEGORIES = 50
_SHOWN = 12


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """Each fact is worked out when first asked for, so the columns that a task ignores cost nothing."""

    values: pl.Series

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def kind(self) -> Kind:
        return _kind(self.values.dtype)

    @cached_property
    def present(self) -> pl.Series:
        return self.values.drop_nulls()

    @property
    def gaps(self) -> int:
        return self.values.null_count()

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
    def is_whole(self) -> bool:
        return self.ends is not None and bool((self.present == self.present.floor()).all())

    @cached_property
    def format(self) -> str | None:
        """A regular expression for the shape that all texts share, if it has any structure."""
        return common_format(self.present.unique().to_list()) if self.kind == "text" else None

    def describe(self, with_values: bool = True) -> str:
        """One line; without values it holds only types and counts."""
        facts = [self.kind, f"{len(self.values)} rows", f"{self.gaps} missing", f"{self.distinct} distinct"]
        facts += ["whole numbers"] * self.is_whole + ["a key"] * self.is_key
        facts.append(f"chance of an unseen value {self.unseen:.1%}")
        if with_values:
            facts += [f"from {self.ends[0]} to {self.ends[1]}"] if self.ends else []
            facts += [f"format {self.format}"] if self.format else []
            shown = list(self.categories)[:_SHOWN] or self.present.unique(maintain_order=True).head(5).to_list()
            facts.append(f"values {'' if len(shown) == self.distinct else 'such as '}{[_short(v) for v in shown]}")
        return ", ".join(facts)


def profile_columns(sample: Table) -> dict[str, ColumnProfile]:
    return {values.name: ColumnProfile(values) for values in sample.frame}


def column_kinds(sample: Table) -> dict[str, Kind]:
    return {name: _kind(dtype) for name, dtype in sample.frame.schema.items()}


def _kind(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "date"
    kinds: dict[type, Kind] = {pl.String: "text", pl.Boolean: "boolean", pl.List: "list"}
    return kinds.get(type(dtype), "unknown")


def _short(value: object) -> object:
    return value if isinstance(value, int | float) else str(value)[:60]
