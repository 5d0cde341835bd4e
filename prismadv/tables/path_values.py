"""What every row has at one path: as Python values, or as a typed column where the source has one."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date
from functools import cached_property
from itertools import accumulate, chain, repeat
from types import NoneType
from typing import Any

import polars as pl

from prismadv.predicates.paths import Fact, Step, kind_of
from prismadv.tables.columns import OBJECT, Column, as_integers, plain_cell, typed_columns
from prismadv.tables.json_values import json_text
from prismadv.tables.names import select
from prismadv.tables.record_steps import ABSENT, Nothing, step_into
from prismadv.tables.text import looks_like_boolean, looks_like_number

_NO_KEYS: dict[str, Any] = {}
_INT64 = 2**63
_INTEGER = r"^\s*[+-]?[0-9]+\s*$"
_NUMBERS, _SIZED, _GAPS = {int, float, bool}, {str, list, dict}, {NoneType, Nothing}
_KINDS = {Nothing: "absent"} | {kind: kind_of(kind()) for kind in (NoneType, *_NUMBERS, *_SIZED)}


class PathCells:
    """Holds one JSON-like value, or ABSENT, for each row."""

    def __init__(self, cells: list[Any]) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def cells(self) -> list[Any]:
        return self._cells

    def cell(self, row: int) -> Any:
        return self.cells[row]

    def down(self, step: Step) -> "PathCells":
        """For any step but `[*]`, which changes the rows."""
        cells = self.cells
        if isinstance(step, str):
            # The usual step, with no call of Python for each row.
            objects = cells if self._types == {dict} else [cell if type(cell) is dict else _NO_KEYS for cell in cells]
            return PathCells(list(map(dict.get, objects, repeat(step), repeat(ABSENT))))
        return PathCells([step_into(cell, step) for cell in cells])

    @cached_property
    def item_starts(self) -> list[int]:
        """For each row, how many items stand before its own; and then how many there are in all."""
        return [0, *accumulate(map(len, self._lists))]

    def items(self) -> "PathCells":
        """The step `[*]`."""
        return PathCells(list(chain.from_iterable(self._lists)))

    def fact(self, fact: Fact) -> pl.Series:
        cells, types = self.cells, self._types
        match fact:
            case "kind":
                # A pruned object has a type of its own.
                kinds = {of: _KINDS.get(of, "object") for of in types}
                if len(kinds) == 1:
                    return pl.Series(list(kinds.values()), dtype=pl.String).new_from_index(0, len(cells))
                return pl.Series(list(map(kinds.__getitem__, map(type, cells))), dtype=pl.String)
            case "number":
                return _numbers(self._only(_NUMBERS), types)
            case "size" if types <= _SIZED:
                return pl.Series(list(map(len, cells)), dtype=pl.Int64)
            case "size":
                return pl.Series([len(cell) if type(cell) in _SIZED else None for cell in cells], dtype=pl.Int64)
            case "value" if types - _GAPS - {str}:
                # Floats are spelt by Polars, as those of a typed column are.
                floats = pl.Series(self._only({float}), dtype=pl.Float64).cast(pl.String)
                return pl.Series(list(map(_as_text, cells)), dtype=pl.String).fill_null(floats)
        return pl.Series(self._only({str}), dtype=pl.String)

    @cached_property
    def _types(self) -> set[type]:
        return set(map(type, self.cells))

    @cached_property
    def _lists(self) -> list[Any]:
        return self.cells if self._types == {list} else [cell if type(cell) is list else () for cell in self.cells]

    def _only(self, types: set[type]) -> list[Any]:
        if self._types - types <= {NoneType}:
            return self.cells
        return [cell if type(cell) in types else None for cell in self.cells]


class _Scalars(PathCells):
    """A flat column, whose facts need no Python. With `guess`, a text may stand for a number or a boolean."""

    def __init__(self, column: Column, guess: bool = False) -> None:
        values = column.values.alias("value")
        if isinstance(values.dtype, pl.Datetime):
            values = values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
        elif values.dtype in (pl.Date, pl.Null):
            values = values.cast(pl.String)
        elif values.dtype == pl.Float64:
            values = values.fill_nan(None)
        self._values, self._arrived_as, self._guess = values, column.arrived_as, guess

    @cached_property
    def cells(self) -> list[Any]:
        return list(map(_typed_cell, self._values.to_list(), self._kinds.to_list()))

    def cell(self, row: int) -> Any:
        return _typed_cell(self._values[row], self._kinds[row])

    def fact(self, fact: Fact) -> pl.Series:
        value, kind, dtype = pl.col("value"), pl.col("kind"), self._values.dtype
        frame = pl.DataFrame([self._values, self._kinds])
        text = pl.when(kind == "text").then(value) if dtype == pl.String else pl.repeat(None, pl.len(), dtype=pl.String)
        match fact:
            case "kind":
                return self._kinds
            case "number":
                return self._numbers(frame)
            case "value" if dtype == pl.Float64:
                whole = value.cast(pl.Int64, strict=False).cast(pl.String)
                result = pl.when(kind == "integer").then(whole).otherwise(value.cast(pl.String))
            case "value":
                result = value.cast(pl.String)
            case _:
                result = text if fact == "text" else text.str.len_chars().cast(pl.Int64)
        return frame.select(result).to_series()

    @cached_property
    def _kinds(self) -> pl.Series:
        values, value = self._values, pl.col("value")
        rest = {pl.Int64: "integer", pl.Float64: "float", pl.Boolean: "boolean"}.get(type(values.dtype), "text")
        cases: list[tuple[pl.Expr | pl.Series, str]] = []
        if values.dtype == pl.Float64:
            cases = [(_is_whole(value), "integer")]
        elif values.dtype == pl.String and (self._guess or self._arrived_as is not None):
            sent = self._arrived_as
            number = pl.lit(looks_like_number(values) if sent is None else sent == "number")
            parsed = value.str.strip_chars().cast(pl.Float64, strict=False)
            cases = [
                (number & parsed.is_nan(), "null"),
                (number & (value.str.contains(_INTEGER) | _is_whole(parsed)), "integer"),
                (number, "float"),
                (looks_like_boolean(values) if sent is None else sent == "boolean", "boolean"),
            ]
        choice: Any = pl.when(value.is_null()).then(pl.lit("null"))
        for condition, name in cases:
            choice = choice.when(condition).then(pl.lit(name))
        return values.to_frame().select(kind=choice.otherwise(pl.lit(rest))).to_series()

    def _numbers(self, frame: pl.DataFrame) -> pl.Series:
        value, kind = pl.col("value"), pl.col("kind")
        if self._values.dtype in (pl.Int64, pl.Boolean):
            return self._values.cast(pl.Int64)
        if self._values.dtype == pl.String:
            truth = pl.when(value.str.contains("(?i)true")).then(pl.lit("1")).otherwise(pl.lit("0"))
            value = pl.when(kind.is_in(["integer", "float"])).then(value.str.strip_chars())
            value = value.when(kind == "boolean").then(truth)
        floats = value.cast(pl.Float64, strict=False)
        exact = pl.coalesce(value.cast(pl.Int64, strict=False), pl.when(_is_whole(floats)).then(floats).cast(pl.Int64))
        both = frame.select(floats=floats, exact=pl.when(kind != "float").then(exact))
        return both["exact" if both["exact"].null_count() == both["floats"].null_count() else "floats"]


class ColumnCells(PathCells):
    """The rows of a source that has columns, each as an object."""

    def __init__(
        self, columns: Mapping[str, Any], rows: int, is_untyped: Callable[[str], bool], prefix: str = ""
    ) -> None:
        """`is_untyped` says of a column's name whether its texts may stand for numbers or booleans."""
        self._columns, self._rows, self._is_untyped, self._prefix = columns, rows, is_untyped, prefix
        self._dotted: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, column in columns.items():
            head, dot, rest = name.partition(".")
            if dot:
                self._dotted[head][rest] = column

    @cached_property
    def cells(self) -> list[Any]:
        keys = [key for key in dict.fromkeys([*self._columns, *self._dotted]) if not self._is_derived(key)]
        if not keys:
            return [{} for _ in range(self._rows)]
        return [dict(zip(keys, row, strict=True)) for row in zip(*(self.down(key).cells for key in keys), strict=True)]

    def down(self, step: Step) -> PathCells:
        if not isinstance(step, str) or not (step in self._columns or step in self._dotted):
            return PathCells([ABSENT] * self._rows)
        name = self._prefix + step
        fields = ColumnCells(self._dotted.get(step, {}), self._rows, self._is_untyped, f"{name}.")
        if step not in self._columns:
            return fields
        column = self._columns[step]
        if self._is_object(step):
            pairs = zip(_Scalars(column).cells, fields.cells, strict=True)
            return PathCells([inner if cell == OBJECT else cell for cell, inner in pairs])
        if isinstance(column, pl.Series):
            is_flat = not (column.dtype.is_nested() or column.dtype.is_object())
            column = next(typed_columns(column, select(()))) if is_flat else column.to_list()
        elif isinstance(column, Column) and column.values.dtype.is_nested():
            column = column.values.to_list()
        if isinstance(column, list):
            return PathCells([_rebuilt(plain_cell(cell)) for cell in column])
        return _Scalars(column, guess=self._is_untyped(name))

    def _is_object(self, key: str) -> bool:
        """In a frame that stands alone, a marker and the dotted columns beside it are what is left of an object."""
        column = self._columns.get(key)
        return isinstance(column, Column) and column.arrived_as is not None and OBJECT in column.values

    def _is_derived(self, key: str) -> bool:
        return "." in key and self._is_object(key.partition(".")[0])


def _numbers(cells: list[Any], types: set[type]) -> pl.Series:
    if bool in types:
        cells = [int(cell) if type(cell) is bool else cell for cell in cells]
    if float not in types and (integers := as_integers(cells)) is not None:
        return integers
    if types & {int, bool}:
        cells = [_as_float(cell) if type(cell) is int else cell for cell in cells]
    return pl.Series(cells, dtype=pl.Float64).fill_nan(None)


def _as_float(integer: int) -> float:
    try:
        return float(integer)
    except OverflowError:
        return math.inf if integer > 0 else -math.inf


def _as_text(cell: Any) -> str | None:
    if type(cell) is str:
        return cell
    return None if cell is None or cell is ABSENT or type(cell) is float else json_text(cell)


def _is_whole(number: pl.Expr) -> pl.Expr:
    return (number == number.floor()) & (number.abs() < float(_INT64))


def _typed_cell(value: Any, kind: str) -> Any:
    if kind == "null":
        return None
    if kind == "integer" and type(value) is not int:
        try:
            return int(value)
        except ValueError:
            return _rebuilt(float(value))
    if kind == "boolean" and type(value) is str:
        return "true" in value.lower()
    return float(value) if kind == "float" else value


def _rebuilt(cell: Any) -> Any:
    """A typed source cannot tell 2.0 from 2 or NaN from null, and has types that JSON writes as text."""
    if type(cell) is float:
        return None if math.isnan(cell) else int(cell) if cell.is_integer() and abs(cell) < _INT64 else cell
    if type(cell) is dict:
        return {key: _rebuilt(value) for key, value in cell.items()}
    if type(cell) is list:
        return [_rebuilt(plain_cell(item)) for item in cell]
    if type(cell) in _KINDS:
        return cell
    return cell.isoformat() if isinstance(cell, date) else str(cell)
