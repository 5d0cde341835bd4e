"""Reference tables, fixed or changing between batches, and how a batch's columns are compared with theirs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl

from prismadv.predicates import TypeMismatch, parse_predicate
from prismadv.predicates.compiler.expressions import compile_value
from prismadv.predicates.compiler.types import BIGINT, BOOLEAN, DATE, DOUBLE, STRING, TIMESTAMP
from prismadv.predicates.tree import Cast, Column, Node
from prismadv.suites.constraints.metrics import Membership
from prismadv.tables import as_table
from prismadv.tables.names import resolve_name
from prismadv.validation.engines.base import Failure, Lookup

_LOOKUPS_KEPT = 256
_SQL_TYPES = {type(of.dtype): of.name for of in (STRING, BIGINT, DOUBLE, BOOLEAN, DATE, TIMESTAMP)}
_WIDER = {frozenset({"bigint", "double"}): "double", frozenset({"date", "timestamp"}): "timestamp"}

Key = tuple[Any, ...]
# How some batch has had a table's rows compared with its own: through which expressions, and in which types.
_Comparison = tuple[tuple[str, ...], tuple[str, ...]]


class References:
    def __init__(self, tables: Mapping[str, object]) -> None:
        self.names = frozenset(tables)
        self._live = {name: table for name, table in tables.items() if isinstance(table, LiveTable)}
        self._frames = {name: as_table(table).frame for name, table in tables.items() if name not in self._live}
        # Equal metrics get the same lookup, and so share a measure.
        self.lookup = lru_cache(_LOOKUPS_KEPT)(self._lookup)

    def live(self, metric: Membership) -> "LiveKeys | None":
        table = self._live.get(metric.reference)
        return table.keys.get(metric.keys) if table else None

    def _lookup(self, metric: Membership, dtypes: Sequence[pl.DataType]) -> Lookup | Failure:
        """`dtypes` are those of the metric's columns in the batch."""
        frame = self._frames.get(metric.reference)
        if frame is None:
            return Failure("error", f"no reference table named {metric.reference!r} was supplied")
        columns = []
        for key in metric.keys:
            if (name := resolve_name(key, frame.columns)) is None:
                return Failure("error", f"reference table {metric.reference!r} has no column {key!r}")
            columns.append(frame[name])
        try:
            known = _through(metric.reference_expressions, columns)
            own = _through(metric.expressions, [pl.Series(dtype=dtype) for dtype in dtypes])
        except TypeMismatch as error:
            return Failure("mismatch", str(error))
        types = []
        for written, key, ours, theirs in zip(metric.columns, metric.keys, own, known, strict=True):
            if (common := _common_type(ours.dtype, theirs.dtype)) is None:
                other = f"{key!r} of {metric.reference!r}"
                return Failure("mismatch", f"column {written!r} cannot be compared with {other}")
            types.append(common)
        operands = map(parse_predicate, metric.expressions) if metric.expressions else map(Column, metric.columns)
        casts = tuple(Cast(operand, common, strict=True) for operand, common in zip(operands, types, strict=True))
        keys = {f"key{place}": values for place, values in enumerate(map(_converted, known, types))}
        return Lookup(casts, pl.DataFrame(keys).drop_nulls().unique())


class LiveKeys:
    """Some columns of a table that changes. A look-up costs by the batch's size, and a change by its own.

    A row is the JSON array of its values, of which none is null.
    """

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
                _count(index, self._keys(rows, *comparison), step)

    def has(self, metric: Membership, columns: Sequence[pl.Series]) -> pl.Series:
        """For each row of these columns of a batch, whether the table has it. What cannot be compared is not found."""
        try:
            own = _through(metric.expressions, columns)
            known = _through(metric.reference_expressions, [pl.Series(dtype=dtype) for dtype in self._dtypes()])
            types = tuple(filter(None, (_common_type(a.dtype, b.dtype) for a, b in zip(own, known, strict=True))))
        except TypeMismatch:
            types = ()
        if len(types) < len(columns):
            return pl.repeat(False, len(columns[0]), eager=True)
        if (comparison := (metric.reference_expressions, types)) not in self._indexes:
            self._indexes[comparison] = Counter(self._keys(list(self._rows.elements()), *comparison))
        index = self._indexes[comparison]
        return pl.Series([key in index and None not in key for key in _as(types, own)], dtype=pl.Boolean)

    def _dtypes(self) -> list[pl.DataType]:
        return [_dtype(set(kinds)) for kinds in self._kinds]

    def _keys(self, rows: Sequence[bytes], expressions: Sequence[str], types: Sequence[str]) -> Iterable[Key]:
        if not rows:
            return ()
        columns = [_series(*column) for column in zip(_columns(rows), self._dtypes(), strict=True)]
        return _as(types, _through(expressions, columns))


@dataclass(frozen=True)
class LiveTable:
    """For each choice of columns that a membership check names."""

    keys: Mapping[tuple[str, ...], LiveKeys]


def _through(expressions: Sequence[str], columns: Sequence[pl.Series]) -> Sequence[pl.Series]:
    return list(map(_computed, map(parse_predicate, expressions), columns)) or columns


def _as(types: Sequence[str], columns: Sequence[pl.Series]) -> Iterable[Key]:
    return zip(*(column.to_list() for column in map(_converted, columns, types)), strict=True)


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


def _common_type(*dtypes: pl.DataType) -> str | None:
    """Text is read as the other side's type, so that one odd value does not spoil the rest of its column."""
    types = {_SQL_TYPES.get(type(dtype)) for dtype in dtypes if dtype != pl.Null} - {"string"}
    if len(types) > 1:
        return next((wider for pair, wider in _WIDER.items() if pair == types), None)
    return types.pop() if types else "string"


def _converted(values: pl.Series, target: str) -> pl.Series:
    return _computed(Cast(Column("key"), target, strict=True), values)


def _computed(node: Node, values: pl.Series) -> pl.Series:
    """An expression over one column, whatever it calls that."""
    result = compile_value(node, lambda _: (pl.col("key"), values.dtype)).expr
    return values.to_frame("key").with_columns(key=result).to_series()
