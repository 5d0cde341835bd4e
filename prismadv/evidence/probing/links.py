"""Columns whose values occur in another table, and so may be keys that the task looks up there."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import count, permutations, product
from typing import NamedTuple

import polars as pl

from prismadv.evidence.faults import spread_rows
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.mutations import rows_a_probe
from prismadv.evidence.profile import ColumnProfile
from prismadv.tables import Table

Key = int | str

_SHARE_FOUND = 0.8
_ROWS_SEEN = 2_000
_DATED = re.compile(r"(\d{4})(-\d\d-\d\d.*)")
_NUMBERED = re.compile(r"(.*?)(\d{1,15})", re.DOTALL)


class Link(NamedTuple):
    sample: NamedSample
    column: str
    target: NamedSample
    key: str

    @property
    def values(self) -> pl.Series:
        return self.sample.table.frame[self.column]

    @property
    def keys(self) -> pl.Series:
        return self.target.table.frame[self.key]

    @property
    def is_to_one(self) -> bool:
        return not self.keys.drop_nulls().is_duplicated().any()

    def unmatched(self) -> dict[int, Key]:
        """For a few rows whose key is found, one of the same look that neither table has."""
        found = self.values.is_in(self.keys.drop_nulls().implode()).arg_true().head(_ROWS_SEEN).to_list()
        rows = spread_rows([ColumnProfile(self.values)], found, rows_a_probe(len(found)))
        taken = {*self.values.unique(), *self.keys.unique()}
        new: dict[Key, Key] = {}
        for old in dict.fromkeys(self.values.gather(rows)):
            new[old] = next(key for key in _like(old) if key not in taken)
            taken.add(new[old])
        return {row: new[self.values[row]] for row in rows}

    def rows_found_by(self, rows: Iterable[int]) -> list[int]:
        """Those of the looked-up table."""
        return self.keys.is_in(self.values.gather(list(rows)).implode()).arg_true().to_list()


def possible_links(samples: Sequence[NamedSample], reads: Mapping[str, Collection[str]]) -> list[Link]:
    """The likeliest first. Small numbers occur in any column of ids, so only a run of the task can confirm one."""
    distinct = {sample.name: _distinct_values(sample.table) for sample in samples}
    ranked = []
    for sample, target in permutations(samples, 2):
        for values, keys in product(distinct[sample.name], distinct[target.name]):
            column, key, some = values.name, keys.name, values.head(_ROWS_SEEN)
            if values.dtype == keys.dtype and some.is_in(keys.implode()).sum() >= _SHARE_FOUND * len(some):
                link = Link(sample, column, target, key)
                names = (key, f"{target.name}_{key}")
                likeness = max(SequenceMatcher(None, column.lower(), name.lower()).ratio() for name in names)
                is_read = (column in reads[sample.name]) + (key in reads[target.name])
                ranked.append((2 * likeness + is_read / 2 + link.is_to_one + len(values) / len(keys) / 2, link))
    return [link for _, link in sorted(ranked, key=lambda entry: -entry[0])]


def _distinct_values(table: Table) -> list[pl.Series]:
    plain = (s for s in table.frame if s.dtype in (pl.Int64, pl.String) and s.name not in table.arrived_as)
    return [values.drop_nulls().unique(maintain_order=True) for values in plain]


def _like(old: Key) -> Iterator[Key]:
    for step in count(1):
        if isinstance(old, int):
            yield old + step
        elif dated := _DATED.fullmatch(old):
            yield f"{int(dated[1]) + 4 * step}{dated[2]}"  # A leap day stays one.
        elif numbered := _NUMBERED.fullmatch(old):
            yield f"{numbered[1]}{int(numbered[2]) + step:0{len(numbered[2])}}"
        else:
            yield old + ("X" if old.isupper() else "x") * step
