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
    indexed = iterated = one_value = branches = False
    for node in ast.walk(body):
        if isinstance(node, ast.If | ast.IfExp | ast.Match):
            branches |= _is_field_test(node.subject if isinstance(node, ast.Match) else node.test, name, columns)
        match node:
            case (
                ast.Subscript(value=ast.Attribute(value=ast.Name(id=owner), attr="value"))
                | ast.Call(func=ast.Attribute(value=ast.Name(id=owner), attr="value"))
                | ast.Call(func=ast.Attribute(attr="loads"), args=[ast.Attribute(ast.Name(id=owner), "value")])
            ) if owner == name:
                return None  # A Kafka message, whose value is the record.
            case ast.Match(subject=ast.Name(id=owner)) if owner == name:
                keys = (key for part in ast.walk(node) if isinstance(part, ast.MatchMapping) for key in part.keys)
                branches |= any(getattr(key, "value", None) in columns for key in keys)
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
    if branches and named != "table":
        return "row"
    if iterated and not indexed:
        return "records"
    if indexed or (one_value and named):
        is_row = named == "row" or "dict" in annotation.lower() or one_value
        return "table" if named == "table" or (tabular and not is_row) else "row"
    return "table" if named == "records" and tabular else named


def _is_field_test(test: ast.expr, name: str, columns: Collection[str]) -> bool:
    """A whole column has no truth value, so code that branches on a field has one record."""
    match test:
        case ast.BoolOp(values=parts):
            return any(_is_field_test(part, name, columns) for part in parts)
        case ast.UnaryOp(operand=inner) | ast.Compare(left=inner):
            return _is_field_test(inner, name, columns)
        case ast.Attribute(ast.Name(id=owner), key) | ast.Subscript(ast.Name(id=owner), ast.Constant(value=str(key))):
            return owner == name and key in columns
    return False
