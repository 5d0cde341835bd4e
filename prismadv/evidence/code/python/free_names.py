"""What a name stands for that the task uses and never defines: an import that it leaves out, or the batch."""

import ast
import builtins

from prismadv.evidence.code.python.guess_shape import guess_shape
from prismadv.evidence.code.python.walk import Walk
from prismadv.evidence.code.sql import spark
from prismadv.evidence.code.values import External, Library, Value, for_each
from prismadv.evidence.code.values.inputs import Guess

_CUSTOMARY_IMPORTS = {
    "pd": "pandas", "np": "numpy", "pl": "polars", "F": "pyspark.sql.functions", "plt": "matplotlib.pyplot",
    "log": "math.log", "sqrt": "math.sqrt", "defaultdict": "collections.defaultdict", "Counter": "collections.Counter",
    "datetime": "datetime.datetime", **{name: name for name in ("math", "re", "json", "csv", "duckdb", "sys")},
}  # fmt: skip

_SHADOWED_BY_SPARK = {"abs", "filter", "hash", "max", "min", "pow", "round", "slice", "sum"}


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
    shape = guess_shape(name, body, walk.main.tree, walk.state.kinds, annotation, tabular or has_tables(walk))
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
