"""Typed tables (Polars, Arrow, pandas) as batches."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import polars as pl

from prismadv.errors import InputError
from prismadv.tables.columns import cell_columns, plain_cell, typed_columns
from prismadv.tables.names import Selection, refuse_duplicates, select
from prismadv.tables.table import Table, build_table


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
        cell_columns(name, cells, selection)
        if isinstance(cells := source[name], list)
        else typed_columns(cells, selection)
        for name in names
    )
    content = {name: source[name] for name in viewed} if selection.has_views else None
    return build_table((column for group in built for column in group), rows, "memory", content=content)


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
        # Arrow may have no type for it, as for categories of mixed types.
        with suppress(TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError):
            return pl.Series(name, series)
    cells = zip(series.tolist(), series.isna().tolist(), strict=True)
    return [None if missing else cell if type(cell) is str else plain_cell(cell) for cell, missing in cells]
