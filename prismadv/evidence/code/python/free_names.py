"""What a name stands for that the task uses and never defines: an import that it leaves out, or the batch."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from typing import Literal

from prismadv.evidence.code.python.walk import Walk
from prismadv.evidence.code.sql import spark
from prismadv.evidence.code.values import External, Library, Value
from prismadv.evidence.code.values.derive import for_each
from prismadv.evidence.code.values.inputs import Guess

Shape = Literal["table", "records", "row"]

_CUSTOMARY_IMPORTS = {
    "pd": "pandas", "np": "numpy", "pl": "polars", "F": "pyspark.sql.functions", "plt": "matplotlib.pyplot",
    "log": "math.log", "sqrt": "math.sqrt", "defaultdict": "collections.defaultdict", "Counter": "collections.Counter",
    "datetime": "datetime.datetime", **{name: name for name in ("math", "re", "json", "csv", "duckdb", "sys")},
}  # fmt: skip
_SHADOWED_BY_SPARK = {"abs", "filter", "hash", "max", "min", "pow", "round", "slice", "sum"}
_TEXT_METHODS = {"strip", "lower", "upper", "split", "startswith", "endswith", "title"}
_TABLE_ATTRIBUTES = {
    "groupby", "iterrows", "itertuples", "loc", "iloc", "dropna", "fillna", "columns", "merge", "assign", "apply",
    "with_columns", "withColumn", "group_by", "groupBy", "select", "filter", "query", "sort_values", "drop", "astype",
    "iter_rows", "to_dicts", "drop_duplicates", "set_index", "pivot", "select_dtypes", "shape", "to_dict", "rename",
    "lazy", "head", "tail", "isna", "isnull", "corr", "describe", "duplicated", "to_numpy", "to_pandas", "pivot_table",
    "drop_nulls", "fill_null", "selectExpr", "createOrReplaceTempView", "eval", "empty", "to_sql", "to_csv", "pipe",
}  # fmt: skip
_TAKE_TABLES = {"len", "fit", "fit_transform", "predict"}
_MAX_CALLS = 4


def free_name(walk: Walk, name: str) -> Value:
    # It may have come with a star from Spark.
    source = walk.sources.get(walk.scope.file, walk.main)
    module = "pyspark.sql.types" if name.endswith(("Type", "StructField")) else spark.SPARK.module
    is_sparks = name in _SHADOWED_BY_SPARK if hasattr(builtins, name) else name[0].islower() or "types" in module
    if is_sparks and module in source.starred and name in source.called:
        return External(f"{module}.{name}")
    if name in _CUSTOMARY_IMPORTS or hasattr(builtins, name):
        return External(_CUSTOMARY_IMPORTS.get(name, name))
    value = guess(walk, name, walk.main.tree, "", tabular=True) or External(name)
    scope = walk.scope
    while scope.parent is not None:
        scope = scope.parent
    scope.names[name] = value
    return value


def guess(walk: Walk, name: str, body: ast.AST, annotation: str, tabular: bool = False) -> Value | None:
    imported = walk.main.imports
    library: Library = "polars" if "polars" in imported else "spark" if "pyspark" in imported else "pandas"
    shape = _shape(walk, name, body, annotation, tabular or has_tables(walk))
    is_named = walk.state.tables is not None and name in walk.state.tables.samples and has_tables(walk)
    if shape == "table" or (shape is None and is_named):
        return walk.state.batch(library, origin=name)
    if shape is None:
        return None
    if walk.state.sample_is_table and not walk.reads_kafka:
        return walk.state.batch("python", origin=name).copy(shape=shape)
    record = walk.state.record(Guess(name, id(body)))
    return record if shape == "row" else for_each(record)


def has_tables(walk: Walk) -> bool:
    return not walk.main.imports.isdisjoint({"pandas", "polars", "pyspark", "numpy", "sklearn"})


def _shape(walk: Walk, name: str, body: ast.AST, annotation: str, tabular: bool) -> Shape | None:
    """`tabular` says that the file works with a data frame library. The name itself is no evidence."""
    if re.search(r"(Data|Lazy)Frame", annotation):
        return "table"
    signs = set(_signs(name, body, walk.main.tree, walk.state.kinds))
    if "message" in signs:
        return None
    if "table" in signs:
        return "table"
    if "branches" in signs:
        return "row"
    if "indexed" in signs:
        return "table" if tabular and "one value" not in signs and "dict" not in annotation.lower() else "row"
    return "records" if "iterated" in signs else "table" if tabular and "whole" in signs else None


def _signs(name: str, body: ast.AST, module: ast.Module, columns: Collection[str], calls: int = 0) -> Iterator[str]:
    """What the code does with the name, also in the functions that it hands it to."""

    def is_field(node: ast.AST) -> bool:
        return isinstance(node, ast.Subscript) and getattr(node.value, "id", None) == name

    for node in ast.walk(body):
        if isinstance(node, ast.If | ast.IfExp | ast.Match):
            tested = node.subject if isinstance(node, ast.Match) else node.test
            yield from ["branches"] * _is_field_test(tested, name, columns)
        match node:
            case (
                ast.Subscript(value=ast.Attribute(value=ast.Name(id=owner), attr="value"))
                | ast.Call(func=ast.Attribute(value=ast.Name(id=owner), attr="value"))
                | ast.Call(func=ast.Attribute(attr="loads"), args=[ast.Attribute(ast.Name(id=owner), "value")])
            ) if owner == name:
                yield "message"
            case ast.Match(subject=ast.Name(id=owner)) if owner == name:
                keys = (key for part in ast.walk(node) if isinstance(part, ast.MatchMapping) for key in part.keys)
                yield from ["branches"] * any(getattr(key, "value", None) in columns for key in keys)
            case ast.Call(func=ast.Attribute(ast.Name(id=owner), "get"), args=[ast.Constant(key), *_]) if owner == name:
                yield from ("indexed", "one value") if key in columns else ()
            case ast.Attribute(value=ast.Name(id=owner), attr=attribute) if owner == name:
                yield from ["table"] * (attribute in _TABLE_ATTRIBUTES) + ["indexed"] * (attribute in columns)
                yield from ["whole"] * (attribute == "copy")
            case ast.Subscript(value=ast.Name(id=owner), slice=key) if owner == name:
                is_named = any(isinstance(part, ast.Constant) and part.value in columns for part in ast.walk(key))
                yield "indexed" if is_named else "whole"
            case ast.For(iter=source) | ast.comprehension(iter=source):
                inner = source.args[0] if isinstance(source, ast.Call) and source.args else source
                yield from ["iterated"] * (getattr(inner, "id", None) == name)
            case ast.Call(func=callee, args=args):
                written = ast.unparse(callee) if isinstance(callee, ast.Name | ast.Attribute) else ""
                is_scalar = written in ("int", "float", "str") or written.startswith("math.")
                is_text = isinstance(callee, ast.Attribute) and is_field(callee.value) and callee.attr in _TEXT_METHODS
                yield from ["one value"] * ((is_scalar and any(map(is_field, args))) or is_text)
                for position in (i for i, arg in enumerate(args) if getattr(arg, "id", None) == name):
                    yield from ["iterated"] * written.endswith(("DataFrame", "json_normalize"))
                    yield from ["whole"] * (position == 0 and written.rpartition(".")[2] in _TAKE_TABLES)
                    for own, parameter in _parameters_at(written, position, module) if calls < _MAX_CALLS else ():
                        yield from _signs(parameter, own, module, columns, calls + 1)


def _parameters_at(callee: str, position: int, module: ast.Module) -> Iterator[tuple[ast.AST, str]]:
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == callee.rpartition(".")[2]:
            yield from ((node, parameter.arg) for parameter in node.args.args[position + ("." in callee) :][:1])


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
