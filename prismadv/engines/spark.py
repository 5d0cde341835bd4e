"""The engine whose metrics are Deequ's: all analyzers go into one run over the batch as Parquet."""

import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from prismadv.constraints.metrics import Compliance, DistinctCount, Frequency, Size, Statistic
from prismadv.engines.base import BoundColumn, Failure, Measure, Reading, Scan
from prismadv.engines.spark_session import spark_cause, spark_session
from prismadv.errors import EngineError
from prismadv.sql import as_condition, parse_predicate, render

_STATISTICS = {
    "minimum": "Minimum",
    "maximum": "Maximum",
    "sum": "Sum",
    "mean": "Mean",
    "deviation": "StandardDeviation",
}
_SPARK_TYPES: dict[type, str] = {
    pl.Int64: "BIGINT",
    pl.Float64: "DOUBLE",
    pl.String: "STRING",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    # Parquet has no such type that Spark reads, so a stand-in is written.
    pl.Null: "STRING",
}


class _Analyzer:
    """A PyDeequ analyzer whose JVM twin is built once. PyDeequ builds it anew, in a dozen calls, at each use."""

    def __init__(self, analyzer: Any, jvm: Any) -> None:
        analyzer._set_jvm(jvm)
        self._analyzer_jvm = analyzer._analyzer_jvm

    def _set_jvm(self, jvm: Any) -> None:
        """Called by PyDeequ's runner."""


class _Query(NamedTuple):
    # The first analyzer counts the measured rows; `value` takes the metrics of all.
    analyzers: tuple[_Analyzer, ...]
    value: Callable[..., float] = lambda rows, metric: metric


class SparkEngine:
    def __init__(self, master: str | None = None) -> None:
        self._spark = spark_session(master)

    def prepare(self, measures: Sequence[Measure]) -> Scan:
        try:
            return _SparkScan(self._spark, measures)
        except Exception as error:
            raise EngineError(f"Spark failed: {spark_cause(error)}") from error


class _SparkScan:
    def __init__(self, spark: Any, measures: Sequence[Measure]) -> None:
        self._spark = spark
        self._dtypes = {column.name: column.dtype for measure in measures for column in measure.columns}
        # Deequ does not quote every name, so it sees only names of ours.
        self._aliases = {name: f"c{place}" for place, name in enumerate(self._dtypes)}
        fields = [f"{self._aliases[name]} {_spark_type(dtype)}" for name, dtype in self._dtypes.items()]
        self._schema = ", ".join(["position BIGINT", *fields])
        self._projection = {alias: self._source(name) for name, alias in self._aliases.items()}
        self._no_rows = self._project(spark.read.schema(self._schema).parquet())
        self._analyzers: dict[str, _Analyzer] = {}
        self._queries = [self._compile(measure) for measure in measures]

    def __call__(self, frame: pl.DataFrame) -> list[Reading | Failure]:
        try:
            with tempfile.TemporaryDirectory(prefix="prismadv-") as folder:
                file = Path(folder, "batch.parquet")
                self._write(frame, file)
                data = self._project(self._spark.read.schema(self._schema).parquet(f"file:{file}"))
                readings = self._run(data, self._queries)
                # One failing analyzer fails all in its scan: run those again alone.
                return [
                    self._run(data, [query])[0] if isinstance(reading, Failure) and reading is not query else reading
                    for query, reading in zip(self._queries, readings, strict=True)
                ]
        except Exception as error:
            raise EngineError(f"Spark failed: {spark_cause(error)}") from error

    def _write(self, frame: pl.DataFrame, file: Path) -> None:
        columns = [pl.int_range(frame.height, eager=True).alias("position")]
        columns += [frame[name].cast(_stored(dtype)).alias(self._aliases[name]) for name, dtype in self._dtypes.items()]
        pl.DataFrame(columns).write_parquet(file, compression="uncompressed")

    def _source(self, name: str) -> str:
        return "NULL" if self._dtypes[name] == pl.Null else self._aliases[name]

    def _project(self, data: Any) -> Any:
        return data.selectExpr("position", *(f"{sql} AS {alias}" for alias, sql in self._projection.items()))

    def _run(self, data: Any, queries: Sequence[_Query | Failure]) -> list[Reading | Failure]:
        from pydeequ.analyzers import AnalysisRunner

        analyzers = dict.fromkeys(part for query in queries if isinstance(query, _Query) for part in query.analyzers)
        runner = AnalysisRunner(self._spark).onData(data)
        for analyzer in analyzers:
            runner.addAnalyzer(analyzer)
        # Read one by one, because PyDeequ's JSON raises on a NaN metric.
        metric_of = runner.run().metricMap().apply
        metrics = {analyzer: _number(metric_of(analyzer._analyzer_jvm).value()) for analyzer in analyzers}
        return [
            query if isinstance(query, Failure) else _reading(query, [metrics[part] for part in query.analyzers])
            for query in queries
        ]

    def _compile(self, measure: Measure) -> _Query | Failure:
        from pyspark.errors import PySparkException

        try:
            return self._query(measure)
        except PySparkException as error:
            names = {self._aliases[column.name]: column.name for column in measure.columns}
            cause = re.sub(r"\bc\d+\b", lambda alias: names.get(alias[0], alias[0]), spark_cause(error))
            return Failure("mismatch" if cause.startswith("[DATATYPE_MISMATCH") else "error", cause)

    def _query(self, measure: Measure) -> _Query:
        where = None if measure.where is None else self._condition(measure.where, measure)

        def count_present(columns: list[str]) -> _Analyzer:
            present = " OR ".join(f"{column} IS NOT NULL" for column in columns)
            return self._analyzer("Size", present if where is None else f"({present}) AND {where}")

        size = self._analyzer("Size", where)
        match measure.metric:
            case Size():
                return _Query((size, size))
            case Compliance(predicate=predicate):
                holds = self._condition(predicate, measure)
                return _Query((size, self._analyzer("Compliance", holds, holds, where)))
            case Statistic(kind="completeness", column=name):
                return _Query((size, self._analyzer("Completeness", self._flat(measure.column(name)), where)))
            case Statistic(kind=kind, column=name):
                column = self._derived(measure.column(name), "double", "CAST({} AS DOUBLE)")
                return _Query((count_present([column]), self._analyzer(_STATISTICS[kind], column, where)))
            case Frequency(kind=kind, columns=names):
                columns = list(dict.fromkeys(self._flat(measure.column(name)) for name in names))
                return _Query((count_present(columns), self._analyzer(kind.capitalize(), columns, where)))
            case DistinctCount(column=name):
                # Deequ's CountDistinct takes no filter and leaves null out.
                columns = [self._flat(measure.column(name))]
                return _Query(
                    (size, count_present(columns), self._analyzer("Distinctness", columns, where)),
                    lambda rows, present, share: (round(share * present) if present else 0) + (present < rows),
                )

    def _condition(self, predicate: str, measure: Measure) -> str:
        node = as_condition(parse_predicate(predicate))
        # Deequ has no value for a predicate that is NULL on every row.
        sql = f"coalesce({render(node, lambda name: self._aliases[measure.column(name).name])}, false)"
        self._no_rows.filter(sql)  # Raises now what would spoil the shared scan.
        return sql

    def _flat(self, column: BoundColumn) -> str:
        """Deequ refuses to count or group arrays."""
        is_list = isinstance(column.dtype, pl.List)
        return self._derived(column, "json", "to_json({})") if is_list else self._aliases[column.name]

    def _derived(self, column: BoundColumn, suffix: str, template: str) -> str:
        alias = f"{self._aliases[column.name]}_{suffix}"
        self._projection[alias] = template.format(self._source(column.name))
        return alias

    def _analyzer(self, kind: str, *arguments: object) -> _Analyzer:
        from pydeequ import analyzers

        key = f"{kind}{arguments!r}"
        if key not in self._analyzers:
            self._analyzers[key] = _Analyzer(getattr(analyzers, kind)(*arguments), self._spark._jvm)
        return self._analyzers[key]


def _number(attempt: Any) -> float | Failure:
    if attempt.isSuccess():
        return float(attempt.get())
    cause = attempt.exception().toString()
    # No row was left to measure, which the count beside this metric shows too.
    return float("nan") if "EmptyStateException" in cause else Failure("error", spark_cause(Exception(cause)))


def _reading(query: _Query, metrics: list[Any]) -> Reading | Failure:
    failure = next((metric for metric in metrics if isinstance(metric, Failure)), None)
    if failure is not None:
        return failure
    rows = int(metrics[0]) if metrics[0] > 0 else 0
    return Reading(query.value(*metrics) if rows else 0, rows)


def _stored(dtype: Any) -> Any:
    if isinstance(dtype, pl.List):
        return pl.List(_stored(dtype.inner))
    return pl.String if dtype == pl.Null else dtype


def _spark_type(dtype: Any) -> str:
    return f"ARRAY<{_spark_type(dtype.inner)}>" if isinstance(dtype, pl.List) else _SPARK_TYPES[dtype.base_type()]
