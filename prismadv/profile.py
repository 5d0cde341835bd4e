"""What a sample shows of each column."""

import polars as pl

from prismadv.analysis.symbolic.terms import Kind
from prismadv.tables import Table


def column_kinds(sample: Table) -> dict[str, Kind]:
    return {name: _kind(dtype) for name, dtype in sample.frame.schema.items()}


def _kind(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "date"
    kinds: dict[type, Kind] = {pl.String: "text", pl.Boolean: "boolean", pl.List: "list"}
    return kinds.get(type(dtype), "unknown")
