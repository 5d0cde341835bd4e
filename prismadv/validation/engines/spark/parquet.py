"""Parquet that Spark reads where it lies, reduced in SQL to the types that a `Table` has."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl

from prismadv.errors import EngineError, InputError
from prismadv.predicates import quote_value
from prismadv.tables.columns import OBJECT
from prismadv.tables.names import select
from prismadv.tables.parquet import files_in, parquet_roots
from prismadv.validation.engines.spark.session import spark_cause, spark_errors

_LARGE_FILE_BYTES = 64 * 2**20
_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_LOOKS_LIKE = {
    "number": r"(?i)^\s*[+-]?(?!0[0-9])(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)\s*$",
    "boolean": r"(?i)^\s*(true|false)\s*$",
}


class _Field(NamedTuple):
    sql: str
    dtype: pl.DataType
    is_object: bool = False


@dataclass(frozen=True, eq=False)
class ParquetBatch:
    """A batch of which Python holds the schema and no row."""

    data: Any
    height: int
    fields: Mapping[str, _Field]

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {name: field.dtype for name, field in self.fields.items()}

    def select(self, aliases: Mapping[str, str]) -> Any:
        return self.data.selectExpr(
            "0L AS batch", "0L AS position", *(f"{self.fields[name].sql} AS {alias}" for name, alias in aliases.items())
        )

    def extended(self, type_tests: Mapping[str, tuple[str, str]], copies: Mapping[str, str]) -> Self:
        """With the columns that `Plan.frame_of` adds to a table."""
        tests = {name: self._looks_like(*test) for name, test in type_tests.items()}
        guessed = [name for name, (_, wanted) in type_tests.items() if wanted != "text"]
        if guessed:
            with spark_errors():
                all_conform = self.data.selectExpr(*(f"bool_and({tests[name]})" for name in guessed)).head()
            # With no odd value to blame, the whole column was sent as text.
            tests |= {name: "false" for name, conform in zip(guessed, all_conform, strict=True) if conform}
        added = {name: _Field(sql, pl.Boolean()) for name, sql in tests.items()}
        added |= {name: self.fields[source] for name, source in copies.items()}
        return type(self)(self.data, self.height, {**self.fields, **added})

    def _looks_like(self, name: str, wanted: str) -> str:
        field = self.fields[name]
        if field.is_object or wanted == "text":
            return quote_value(not field.is_object)
        return f"{field.sql} RLIKE {quote_value(_LOOKS_LIKE[wanted])}"


def is_read_in_place(location: str) -> bool:
    """A folder or glob is, and so is a large Parquet file. A small one is loaded, to name its offending rows."""
    path = Path(location)
    if path.is_file():
        return path.suffix.lower() in (".parquet", ".pq") and path.stat().st_size > _LARGE_FILE_BYTES
    return path.is_dir() or (not path.exists() and any(character in location for character in "*?["))


def open_parquet(spark: Any, location: str, columns: frozenset[str]) -> ParquetBatch:
    from pyarrow import parquet

    roots = parquet_roots(Path(location)) or [Path(location)]
    files = sorted({file for root in roots for file in files_in(root) if file.is_file()})
    if not files:
        raise InputError(f"cannot read {location}: no file was found")
    reader = spark.read.option("mergeSchema", "true")
    if Path(location).is_dir():
        # Folders such as day=1 then become columns.
        reader = reader.option("basePath", f"file:{Path(location).resolve()}")
    try:
        # Spark takes every path for a pattern.
        data = reader.parquet(*("file:" + re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", str(file.resolve())) for file in files))
        footer = pl.DataFrame(parquet.read_schema(files[0]).empty_table()).schema
        rows = data.count()
    except Exception as error:
        blame = InputError if _is_fault_of_files(error, files) else EngineError
        raise blame(f"cannot read {location} as Parquet: {spark_cause(error)}") from error
    # Spark substitutes ${name} in the text of a query, so top-level names stay out of it.
    stored = data.schema.fields
    data = data.toDF(*(f"f{place}" for place in range(len(stored))))
    found: dict[str, _Field] = {}
    for place, column in enumerate(stored):
        for name, field in _fields(column.name, f"f{place}", column.dataType, footer.get(column.name)):
            found.setdefault(name, field)
    return ParquetBatch(data, rows, {name: found[name] for name in select(columns).among(found)})


def _is_fault_of_files(error: Exception, files: Sequence[Path]) -> bool:
    """A lost worker must not get a sound file quarantined."""
    from pyarrow import ArrowException, parquet
    from pyspark.errors import AnalysisException

    try:
        for file in files:
            parquet.read_schema(file)
    except (ArrowException, OSError):
        return True
    return isinstance(error, AnalysisException) or "Illegal Parquet type" in str(error)


def _fields(name: str, sql: str, spark_type: Any, written: Any) -> Iterator[tuple[str, _Field]]:
    """`written` is the type that the writer recorded, of which Spark loses some."""
    if spark_type.typeName() != "struct":
        yield name, _scalar(sql, spark_type, written)
        return
    yield name, _Field(f"if({sql} IS NULL, NULL, {quote_value(OBJECT)})", pl.String(), is_object=True)
    inner = written.to_schema() if isinstance(written, pl.Struct) else {}
    for child in spark_type.fields:
        path = f"{sql}[{quote_value(child.name)}]"
        yield from _fields(f"{name}.{child.name}", path, child.dataType, inner.get(child.name))


def _scalar(sql: str, spark_type: Any, written: Any) -> _Field:
    name = spark_type.simpleString()
    if name == "bigint" and isinstance(written, pl.Datetime):
        return _Field(f"timestamp_micros(({sql} - pmod({sql}, 1000)) DIV 1000)", pl.Datetime("us"))
    if name in _INTEGERS or (name.startswith("decimal") and spark_type.scale == 0 and spark_type.precision <= 18):
        return _Field(f"CAST({sql} AS BIGINT)", pl.Int64())
    if name == "double":
        return _Field(f"nanvl({sql}, NULL)", pl.Float64())
    if name == "float" or name.startswith("decimal"):
        # By way of text, a 32-bit 0.1 stays 0.1.
        return _Field(f"nanvl(CAST(CAST({sql} AS STRING) AS DOUBLE), NULL)", pl.Float64())
    if name.startswith("timestamp"):
        return _Field(f"CAST({sql} AS TIMESTAMP)", pl.Datetime("us"))
    if name in ("boolean", "date"):
        return _Field(sql, pl.Boolean() if name == "boolean" else pl.Date())
    if name.startswith("array"):
        item = _scalar("element", spark_type.elementType, getattr(written, "inner", None))
        if not isinstance(item.dtype, pl.List):
            return _Field(f"transform({sql}, element -> {item.sql})", pl.List(item.dtype))
    return _Field(f"CAST({sql} AS STRING)", pl.String())
