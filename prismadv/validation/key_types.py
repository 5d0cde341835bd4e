"""The type in which a batch's column is compared with a reference table's."""

import polars as pl

from prismadv.predicates.compiler.expressions import compile_value
from prismadv.predicates.compiler.types import BIGINT, BOOLEAN, DATE, DOUBLE, STRING, TIMESTAMP
from prismadv.predicates.tree import Cast, Column, Node

_SQL_TYPES = {type(of.dtype): of.name for of in (STRING, BIGINT, DOUBLE, BOOLEAN, DATE, TIMESTAMP)}
_WIDER = {frozenset({"bigint", "double"}): "double", frozenset({"date", "timestamp"}): "timestamp"}


def common_type(*dtypes: pl.DataType) -> str | None:
    """Text is read as the other side's type, so that one odd value does not spoil the rest of its column."""
    types = {_SQL_TYPES.get(type(dtype)) for dtype in dtypes if dtype != pl.Null} - {"string"}
    if len(types) > 1:
        return next((wider for pair, wider in _WIDER.items() if pair == types), None)
    return types.pop() if types else "string"


def converted(values: pl.Series, target: str) -> pl.Series:
    return computed(Cast(Column("key"), target, strict=True), values)


def computed(node: Node, values: pl.Series) -> pl.Series:
    """An expression over one column, whatever it calls that."""
    result = compile_value(node, lambda _: (pl.col("key"), values.dtype)).expr
    return values.to_frame("key").with_columns(key=result).to_series()
