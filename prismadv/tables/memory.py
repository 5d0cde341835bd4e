"""Typed tables (Polars, Arrow, pandas) as batches."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from prismadv.errors import InputError
from prismadv.tables.columns import cell_columns, plain_cell, typed_columns
from prismadv.tables.names import refuse_duplicates, select
from prismadv.tables.table import Table, build_table


def as_table(data: object, columns: Collection[str] | None = None) -> Table:
    """Take an Arrow, Polars or pandas table. Given `columns`, the others may be left out."""
    if isinstance(data, Table):
        return data
    selection = select(columns)
    all_names, rows, read = _source(data)
    names, viewed = selection.among(all_names), selection.viewed(all_names)
    refuse_duplicates(names)
    refuse_duplicates(viewed)
    wanted = list(dict.fromkeys(names + viewed))
    source = dict(zip(wanted, read(wanted), strict=True))
    built = (
        cell_columns(name, cells, selection)
        if isinstance(cells := source[name], list)
        else typed_columns(cells, selection)
        for name in names
    )
    content = {name: source[name] for name in viewed} if selection.has_views else None
    return build_table((column for group in built for column in group), rows, "memory", content=content)


def _source(data: Any) -> tuple[list[str], int, Callable[[list[str]], Iterable[pl.Series | list[Any]]]]:
    """Its names, its height, and what reads some of its columns."""
    if isinstance(data, pl.DataFrame):
        return data.columns, data.height, partial(map, data.get_column)
    # Told by what they offer, so that neither library is imported for the other's sake.
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        labels = {str(label): label for label in data.columns}
        return list(map(str, data.columns)), len(data), partial(map, lambda n: _pandas_column(n, data[labels[n]]))
    if hasattr(data, "column_names") and hasattr(data, "num_rows"):
        return data.column_names, data.num_rows, lambda names: pl.DataFrame(data.select(names))
    raise InputError(f"a batch must be an Arrow, Polars or pandas table, not {type(data).__name__}")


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
