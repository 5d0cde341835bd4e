"""Tell from its use whether a name that nothing defines stands for the batch."""

import ast
import re
from collections.abc import Collection
from typing import Literal

Shape = Literal["table", "records", "row"]

_TABLE_ATTRIBUTES = {
    "groupby", "iterrows", "itertuples", "loc", "iloc", "dropna", "fillna", "columns", "merge", "assign", "apply",
    "with_columns", "withColumn", "group_by", "groupBy", "select", "filter", "query", "sort_values", "drop", "astype",
    "iter_rows", "to_dicts", "drop_duplicates", "set_index", "pivot", "select_dtypes", "shape", "to_dict", "rename",
}  # fmt: skip
_NAMES: dict[Shape, re.Pattern[str]] = {
    "table": re.compile(r"(\w+_)?(df|frame|dataframe|table)\d*|df_\w+"),
    "records": re.compile(r"(\w+_)?(rows|records|events|messages|batch)"),
    "row": re.compile(r"(\w+_)?(row|record|rec|event|message|msg|item|payload|entry)"),
}


def guess_shape(
    name: str, body: ast.AST, columns: Collection[str], annotation: str = "", tabular: bool = False
) -> Shape | None:
    """`tabular` says that the file works with a data frame library."""
    indexed = iterated = one_value = False
    for node in ast.walk(body):
        match node:
            case ast.Attribute(value=ast.Name(id=owner), attr=attribute) if owner == name:
                if attribute in _TABLE_ATTRIBUTES:
                    return "table"
                indexed |= attribute in columns
                one_value |= attribute == "get"
            case ast.Subscript(value=ast.Name(id=owner), slice=key) if owner == name:
                indexed |= any(isinstance(part, ast.Constant) and part.value in columns for part in ast.walk(key))
            case ast.For(iter=source) | ast.comprehension(iter=source):
                inner = source.args[0] if isinstance(source, ast.Call) and source.args else source
                iterated |= isinstance(inner, ast.Name) and inner.id == name
            case ast.Call(func=ast.Name(id="int" | "float" | "str"), args=[ast.Subscript(value=ast.Name(id=owner))]):
                one_value |= owner == name
    named = next((shape for shape, pattern in _NAMES.items() if pattern.fullmatch(name.lower())), None)
    if re.search(r"(Data|Lazy)Frame", annotation):
        return "table"
    if iterated and not indexed:
        return "records"
    if indexed or (one_value and named):
        is_row = named == "row" or "dict" in annotation.lower() or one_value
        return "table" if named == "table" or (tabular and not is_row) else "row"
    return "table" if named == "records" and tabular else named
