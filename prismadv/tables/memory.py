"""Typed tables (Polars, Arrow, pandas) reduced to the types that engines know."""

from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from prismadv.errors import InputError
from prismadv.tables.names import Selection, refuse_duplicates, select
from prismadv.tables.python_columns import cell_columns, plain_cell
from prismadv.tables.table import OBJECT, Column, Table, as_text, build_table, numbers_as_text

_READY = frozenset({pl.Int64, pl.Float64, pl.String, pl.Boolean, pl.Date, pl.Null})


def as_table(data: object, columns: Collection[str] | None = None) -> Table:
    """Take an Arrow, Polars or pandas table. Given `columns`, the others may be left out."""
    if isinstance(data, Table):
        return data
    selection = select(columns)
    source: dict[str, pl.Series | list[Any]]
    if isinstance(data, pl.DataFrame):
        names, viewed, read = _names(data.columns, selection)
        source, rows = {name: data.get_column(name) for name in read}, data.height
    # Told by what they offer, so that neither library is imported for the other's sake.
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        labels = {str(label): label for label in data.columns}
        names, viewed, read = _names([str(label) for label in data.columns], selection)
        source = {name: _pandas_column(name, data[labels[name]]) for name in read}  # type: ignore[index]
        rows = data.shape[0]  # type: ignore[attr-defined]
    elif hasattr(data, "column_names") and hasattr(data, "num_rows"):
        names, viewed, read = _names(data.column_names, selection)
        selected = pl.DataFrame(data.select(read))  # type: ignore[attr-defined]
        source, rows = dict(zip(read, selected, strict=True)), data.num_rows
    else:
        raise InputError(f"a batch must be an Arrow, Polars or pandas table, not {type(data).__name__}")
    built = (
        cell_columns(name, cells, selection) if isinstance(cells := source[name], list) else _columns(cells, selection)
        for name in names
    )
    content = {name: source[name] for name in viewed} if selection.has_views else None
    return build_table((column for group in built for column in group), rows, "memory", content=content)


def scalar_column(values: pl.Series) -> Column:
    return next(_columns(values, select(())))


def _names(all_names: list[str], selection: Selection) -> tuple[list[str], list[str], list[str]]:
    """Those to build flat columns of, those that views reach, and both together."""
    names, viewed = selection.among(all_names), selection.viewed(all_names)
    refuse_duplicates(names)
    refuse_duplicates(viewed)
    return names, viewed, list(dict.fromkeys(names + viewed))


def _pandas_column(name: str, series: Any) -> pl.Series | list[Any]:
    dtype = str(series.dtype)
    if dtype in ("int64", "float64", "bool"):
        return pl.Series(name, series.to_numpy())
    if dtype != "object":
        try:
            return pl.Series(name, series)
        except (TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError):
            pass  # Arrow has no type for it, as for categories of mixed types.
    cells = zip(series.tolist(), series.isna().tolist(), strict=True)
    return [None if missing else cell if type(cell) is str else plain_cell(cell) for cell, missing in cells]


def _columns(values: pl.Series, selection: Selection) -> Iterator[Column]:
    dtype = values.dtype
    if type(dtype) in _READY:
        yield Column(values)
    elif isinstance(dtype, pl.Struct):
        present = values.is_not_null()
        marker = pl.select(pl.when(present).then(pl.lit(OBJECT)).alias(values.name)).to_series()
        yield Column(marker, pl.repeat("other", len(values), eager=True))
        for name in selection.among(values.struct.fields, f"{values.name}."):
            yield from _columns(values.struct.field(name).alias(f"{values.name}.{name}"), selection)
    elif isinstance(dtype, pl.BaseExtension):
        yield from _columns(values.ext.storage(), selection)
    elif isinstance(dtype, pl.Object | pl.List | pl.Array) and getattr(dtype, "inner", None) not in (
        pl.Int64,
        pl.String,
    ):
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
