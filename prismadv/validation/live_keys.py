"""Reference tables that change between batches. A look-up costs by the batch's size, and a change by its own."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import polars as pl

from prismadv.predicates import TypeMismatch, parse_predicate
from prismadv.suites.constraints.metrics import Membership
from prismadv.validation.key_types import common_type, computed, converted

Key = tuple[Any, ...]


class _Comparison(NamedTuple):
    """How some batch has had the table's rows compared with its own."""

    expressions: tuple[str, ...]
    types: tuple[str, ...]


class LiveKeys:
    """Some columns of a table. A row is the JSON array of its values, of which none is null."""

    def __init__(self, width: int) -> None:
        self._rows = Counter[bytes]()
        self._kinds = [Counter[type]() for _ in range(width)]
        self._indexes: dict[_Comparison, Counter[Key]] = {}

    def change(self, added: Sequence[bytes], removed: Sequence[bytes]) -> None:
        # A row that came and went may have been of another type than its column is, before or after.
        come, gone = Counter(added), Counter(removed)
        changes = (list((come - gone).elements()), 1), (list((gone - come).elements()), -1)
        before = self._dtypes()
        for rows, step in changes:
            _count(self._rows, rows, step)
            for kinds, values in zip(self._kinds, _columns(rows), strict=False):
                _count(kinds, map(type, values), step)
        if self._dtypes() != before:
            self._indexes.clear()
        for comparison, index in self._indexes.items():
            for rows, step in changes:
                _count(index, self._keys(rows, comparison), step)

    def has(self, metric: Membership, columns: Sequence[pl.Series]) -> pl.Series:
        """For each row of these columns of a batch, whether the table has it. What cannot be compared is not found."""
        try:
            own = _through(metric.expressions, columns)
            known = _through(metric.reference_expressions, [pl.Series(dtype=dtype) for dtype in self._dtypes()])
            types = tuple(filter(None, (common_type(a.dtype, b.dtype) for a, b in zip(own, known, strict=True))))
        except TypeMismatch:
            types = ()
        if len(types) < len(columns):
            return pl.repeat(False, len(columns[0]), eager=True)
        if (comparison := _Comparison(metric.reference_expressions, types)) not in self._indexes:
            self._indexes[comparison] = Counter(self._keys(list(self._rows.elements()), comparison))
        index = self._indexes[comparison]
        return pl.Series([key in index and None not in key for key in _as(types, own)], dtype=pl.Boolean)

    def _dtypes(self) -> list[pl.DataType]:
        return [_dtype(set(kinds)) for kinds in self._kinds]

    def _keys(self, rows: Sequence[bytes], comparison: _Comparison) -> Iterable[Key]:
        if not rows:
            return ()
        columns = [_series(*column) for column in zip(_columns(rows), self._dtypes(), strict=True)]
        return _as(comparison.types, _through(comparison.expressions, columns))


@dataclass(frozen=True)
class LiveTable:
    """For each choice of columns that a membership check names."""

    keys: Mapping[tuple[str, ...], LiveKeys]


def _through(expressions: Sequence[str], columns: Sequence[pl.Series]) -> Sequence[pl.Series]:
    return list(map(computed, map(parse_predicate, expressions), columns)) or columns


def _as(types: Sequence[str], columns: Sequence[pl.Series]) -> Iterable[Key]:
    return zip(*(column.to_list() for column in map(converted, columns, types)), strict=True)


def _columns(rows: Sequence[bytes]) -> list[Key]:
    return list(zip(*msgspec.json.decode(b"[%b]" % b",".join(rows)), strict=True))


def _count(counts: Counter[Any], items: Iterable[object], step: int) -> None:
    for item in items:
        if count := counts[item] + step:
            counts[item] = count
        else:
            del counts[item]


def _dtype(kinds: set[type]) -> pl.DataType:
    """As a file's column with these values would be read."""
    if not kinds:
        return pl.Null()
    if kinds <= {int, float}:
        return pl.Float64() if float in kinds else pl.Int64()
    return pl.Boolean() if kinds == {bool} else pl.String()


def _series(values: Key, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.String:
        values = tuple(value if isinstance(value, str) else msgspec.json.encode(value).decode() for value in values)
    return pl.Series(values, dtype=dtype, strict=False)
