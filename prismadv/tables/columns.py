"""Columns of the few types that engines know, built from Python values or from a Series of any type."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import accumulate, chain, repeat
from types import NoneType
from typing import Any, NamedTuple

import orjson
import polars as pl

from prismadv.predicates.tree import EXACT_INTEGERS
from prismadv.tables.names import Selection

_DTYPES: dict[type, type[pl.DataType]] = {str: pl.String, float: pl.Float64, bool: pl.Boolean, date: pl.Date}
_KINDS: dict[type, str] = {str: "text", int: "number", float: "number", bool: "boolean"}
_NO_FIELDS: dict[str, Any] = {}
_READY = frozenset({pl.Int64, pl.Float64, pl.String, pl.Boolean, pl.Date, pl.Null})
_READY_ITEMS = (pl.Int64, pl.String)
# What a nested field's parent holds where it is present; its fields are columns of their own.
OBJECT = "{...}"


class Column(NamedTuple):
    values: pl.Series
    # Set where a String column holds more than text: each cell's "number", "boolean", "text" or "other".
    arrived_as: pl.Series | None = None


def record_columns(records: Sequence[dict[str, Any]], selection: Selection, prefix: str = "") -> Iterator[Column]:
    keys = list(records[0]) if records else []
    if 2 * len(selection.among(keys, prefix)) > len(keys) and all(map(keys.__eq__, map(list, records))):
        # With the same keys in the same order, one pass over the records gives every column, and most are wanted.
        cells, places = list(chain.from_iterable(map(dict.values, records))), {key: at for at, key in enumerate(keys)}
        for key in selection.among(places, prefix):
            yield from cell_columns(prefix + key, cells[places[key] :: len(keys)], selection)
    else:
        for key in selection.among(dict.fromkeys(chain.from_iterable(records)), prefix):
            yield from cell_columns(prefix + key, list(map(dict.get, records, repeat(key))), selection)


def cell_columns(name: str, cells: list[Any], selection: Selection, types: set[type] | None = None) -> Iterator[Column]:
    """The column itself, then the fields of those cells that are objects. `types` are the cells', if known."""
    present = types or set(map(type, cells))
    types = present - {NoneType}
    yield _column(name, cells, types)
    if dict in types:
        objects = cells if present == {dict} else [cell if type(cell) is dict else _NO_FIELDS for cell in cells]
        yield from record_columns(objects, selection, f"{name}.")


def typed_columns(values: pl.Series, selection: Selection) -> Iterator[Column]:
    """The column itself, then its fields if it is a struct."""
    dtype = values.dtype
    if type(dtype) in _READY:
        yield Column(values)
    elif isinstance(dtype, pl.Struct):
        present = values.is_not_null()
        marker = pl.select(pl.when(present).then(pl.lit(OBJECT)).alias(values.name)).to_series()
        yield Column(marker, pl.repeat("other", len(values), eager=True))
        for name in selection.among(values.struct.fields, f"{values.name}."):
            yield from typed_columns(values.struct.field(name).alias(f"{values.name}.{name}"), selection)
    elif isinstance(dtype, pl.BaseExtension):
        yield from typed_columns(values.ext.storage(), selection)
    elif isinstance(dtype, pl.Object | pl.List | pl.Array) and getattr(dtype, "inner", None) not in _READY_ITEMS:
        yield from cell_columns(values.name, [plain_cell(cell) for cell in values.to_list()], selection)
    else:
        yield _converted(values)


def _converted(values: pl.Series) -> Column:
    dtype = values.dtype
    if isinstance(dtype, pl.List | pl.Array):
        return Column(values.cast(pl.List(dtype.inner)))
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and dtype.scale == 0):
        integers = values.cast(pl.Int64, strict=False)
        return Column(integers) if integers.null_count() == values.null_count() else numbers_as_text(values)
    if dtype.is_numeric():
        # By way of text, a 32-bit 0.1 stays 0.1.
        return Column(values.cast(pl.String).cast(pl.Float64))
    if isinstance(dtype, pl.Datetime):
        utc = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if dtype.time_zone else values
        return Column(utc.dt.cast_time_unit("us"))
    return Column(as_text(values))


def as_text(values: pl.Series) -> pl.Series:
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        return pl.Series(values.name, [None if cell is None else str(cell) for cell in values.to_list()], pl.String)


def numbers_as_text(values: pl.Series) -> Column:
    """For integers that neither Int64 nor Float64 holds exactly."""
    return Column(values.cast(pl.String), pl.repeat("number", len(values), eager=True))


def all_null(values: pl.Series) -> pl.Series:
    return pl.Series(values.name, dtype=pl.Null).extend_constant(None, len(values))


def plain_cell(cell: Any) -> Any:
    """An arbitrary Python object as one of the few types that `cell_columns` knows."""
    if isinstance(cell, Decimal):
        return float(cell)
    if isinstance(cell, datetime):
        moment = cell.astimezone(UTC) if cell.tzinfo else cell
        return datetime.combine(moment.date(), moment.time())
    if isinstance(cell, dict):
        return {str(key): plain_cell(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return [plain_cell(value) for value in cell]
    return cell.tolist() if hasattr(cell, "tolist") else cell


def as_integers(cells: list[Any]) -> pl.Series | None:
    """Of integers and nulls. None if one needs more than 64 bits."""
    try:
        return pl.Series(cells, dtype=pl.Int64)
    except (TypeError, OverflowError):
        return None


def _column(name: str, cells: list[Any], types: set[type]) -> Column:
    if types == {int} and (integers := as_integers(cells)) is not None:
        return Column(integers.alias(name))
    dtype = _scalar_dtype(cells, types)
    if dtype is not None:
        return Column(pl.Series(name, cells, dtype))
    if types == {list}:
        return Column(_lists(cells).alias(name))
    if types == {dict}:
        markers = pl.Series(name, [None if cell is None else OBJECT for cell in cells], pl.String)
        return Column(markers, pl.Series(["other"]).new_from_index(0, len(cells)))
    texts = [OBJECT if type(cell) is dict else _text(cell) for cell in cells]
    return Column(pl.Series(name, texts, pl.String), pl.Series([_KINDS.get(type(cell), "other") for cell in cells]))


def _lists(cells: list[Any]) -> pl.Series:
    """Cut out of one Series of all items: given lists, Polars would make a Series of each in Python."""
    items = list(chain.from_iterable(filter(None, cells)))
    types = set(map(type, items))
    dtype = _scalar_dtype(items, types - {NoneType})
    values = _texts(items, types) if dtype is None else pl.Series(items, dtype=dtype)
    sizes = [len(cell) if cell else 0 for cell in cells]
    frame = pl.DataFrame({"end": list(accumulate(sizes)), "size": sizes, "is": [cell is not None for cell in cells]})
    lists = pl.lit(values.implode()).first().list.slice(pl.col("end") - pl.col("size"), pl.col("size"))
    # Sliced like this, timestamps come back as integers.
    return frame.select(pl.when("is").then(lists)).to_series().cast(pl.List(values.dtype))


def _texts(cells: list[Any], types: set[type]) -> pl.Series:
    if types <= {list, dict}:
        with suppress(orjson.JSONEncodeError):
            # Each is decoded at once, since orjson's bytes keep a buffer of several kilobytes.
            return pl.Series(list(map(bytes.decode, map(orjson.dumps, cells, repeat(str)))), dtype=pl.String)
    return pl.Series(list(map(_text, cells)), dtype=pl.String)


def _scalar_dtype(cells: list[Any], types: set[type]) -> pl.DataType | type[pl.DataType] | None:
    """The dtype that holds every cell unchanged, if there is one."""
    if not types:
        return pl.Null
    if types == {int}:
        return None if as_integers(cells) is None else pl.Int64
    if types == {int, float}:
        integers = list(filter(int.__instancecheck__, cells))
        return pl.Float64 if min(integers) >= -EXACT_INTEGERS and max(integers) <= EXACT_INTEGERS else None
    if types == {datetime}:
        return pl.Datetime("us")
    return _DTYPES.get(next(iter(types))) if len(types) == 1 else None


def _text(cell: Any) -> str | None:
    if cell is None or cell != cell:
        return None
    if isinstance(cell, bool | list | dict):
        with suppress(orjson.JSONEncodeError):
            return orjson.dumps(cell, default=str).decode()
    return str(cell)
