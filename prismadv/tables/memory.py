"""Typed tables (Polars, Arrow, pandas) reduced to the types that engines know."""

from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from prismadv.errors import InputError
from prismadv.tables.cells import cell_columns, plain_cell
from prismadv.tables.names import Selection, refuse_duplicates, select
from prismadv.tables.table import OBJECT, Column, Table, as_text, build_table, numbers_as_text

_READY = frozenset({pl.Int64, pl.Float64, pl.String, pl.Boolean, pl.Date, pl.Null})


def as_table(data: object, columns: Collection[str] | None = None) -> Table:
    """Take an Arrow, Polars or pandas table. Given `columns`, the others may be left out."""
    if isinstance(data, Table):
        return data
    selection = select(columns)
    if isinstance(data, pl.DataFrame):
        built = (_columns(data.get_column(name), selection) for name in selection.among(data.columns))
        rows = data.height
    # Told by what they offer, so that neither library is imported for the other's sake.
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        built, rows = _pandas_columns(data, selection), data.shape[0]  # type: ignore[attr-defined]
    elif hasattr(data, "column_names") and hasattr(data, "num_rows"):
        built, rows = _arrow_columns(data, selection), data.num_rows
    else:
        raise InputError(f"a batch must be an Arrow, Polars or pandas table, not {type(data).__name__}")
    return build_table((column for group in built for column in group), rows, "memory")


def _arrow_columns(data: Any, selection: Selection) -> Any:
    names = selection.among(data.column_names)
    refuse_duplicates(names)
    return (_columns(series, selection) for series in pl.DataFrame(data.select(names)))


def _pandas_columns(data: Any, selection: Selection) -> Any:
    labels = {str(label): label for label in data.columns}
    names = selection.among([str(label) for label in data.columns])
    refuse_duplicates(names)
    return (_pandas_column(name, data[labels[name]], selection) for name in names)


def _pandas_column(name: str, series: Any, selection: Selection) -> Iterator[Column]:
    dtype = str(series.dtype)
    if dtype in ("int64", "float64", "bool"):
        return _columns(pl.Series(name, series.to_numpy()), selection)
    if dtype != "object":
        try:
            return _columns(pl.Series(name, series), selection)
        except (TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError):
            pass  # Arrow has no type for it, as for categories of mixed types.
    cells = zip(series.tolist(), series.isna().tolist(), strict=True)
    plain = [None if missing else cell if type(cell) is str else plain_cell(cell) for cell, missing in cells]
    return cell_columns(name, plain, selection)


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
