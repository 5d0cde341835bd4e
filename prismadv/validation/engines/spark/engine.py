"""The engine whose metrics are Deequ's: all analyzers go into one scan of the batches as Parquet."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from prismadv.errors import EngineError
from prismadv.predicates import Node, as_condition, parse_predicate, render
from prismadv.predicates.tree import Call, Cast, Literal, rewritten
from prismadv.suites.constraints.metrics import (
    ApproximateDistinctCount,
    Association,
    Compliance,
    Dependency,
    DistinctCount,
    Entropy,
    Frequency,
    GroupCompliance,
    Length,
    Membership,
    Quantile,
    Size,
    Statistic,
)
from prismadv.validation.engines.base import BoundColumn, Failure, Measure, Reading, Scan
from prismadv.validation.engines.noise import UNITLESS_NOISE, summed_reading
from prismadv.validation.engines.spark.deequ import Analyzer, Query, run_queries
from prismadv.validation.engines.spark.parquet import ParquetBatch, open_parquet
from prismadv.validation.engines.spark.prepared import PreparedJobs, Readings, can_prepare, is_small
from prismadv.validation.engines.spark.screening import on_few_values, on_one_text_column, screens
from prismadv.validation.engines.spark.session import scratch_folder, spark_cause, spark_session
from prismadv.validation.engines.spark.views import determinant_groups, is_broadcast, joined_with_keys, judged_groups

_ANALYZERS = {
    "minimum": "Minimum",
    "maximum": "Maximum",
    "sum": "Sum",
    "mean": "Mean",
    "deviation": "StandardDeviation",
    "min_length": "MinLength",
    "max_length": "MaxLength",
    "uniqueness": "Uniqueness",
    "distinctness": "Distinctness",
    "unique_value_ratio": "UniqueValueRatio",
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


class SparkEngine:
    def __init__(self, master: str | None = None) -> None:
        self._spark = spark_session(master)

    def open(self, location: str, columns: frozenset[str]) -> ParquetBatch:
        """A Parquet file, folder or glob, which this engine's scans take in place of a frame."""
        return open_parquet(self._spark, location, columns)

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
        self._schema = ", ".join(["batch BIGINT, position BIGINT", *fields])
        self._projection = {alias: self._source(name) for name, alias in self._aliases.items()}
        self._no_rows = self._project(spark.createDataFrame([], self._schema))
        self._analyzers: dict[str, Analyzer] = {}
        self._queries = [self._compile(measure) for measure in measures]
        self._query_of = query_of = dict(zip(measures, self._queries, strict=True))
        self._on_text = on_one_text_column(measures)
        self._screens = {
            screen: [query for measure in group if isinstance(query := query_of[measure], Query)]
            for wanted, group in screens(measures).items()
            if isinstance(screen := self._compile(wanted), Query)
        }
        self._screened = {query for group in self._screens.values() for query in group}
        self._distinct = list(dict.fromkeys(query for query in self._queries if isinstance(query, Query)))
        self._first_asked = [q for q in self._distinct if q not in self._screened and can_prepare(q)] + [*self._screens]
        self._prepared = PreparedJobs(spark, self._read)

    def __call__(self, batch: pl.DataFrame | ParquetBatch) -> list[Reading | Failure]:
        return self.each([batch])[0]

    def each(self, batches: Sequence[pl.DataFrame | ParquetBatch]) -> list[list[Reading | Failure]]:
        try:
            frames = {at: batch for at, batch in enumerate(batches) if isinstance(batch, pl.DataFrame)}
            known: list[Readings] = [{} for _ in batches]
            self._prove_by_distinct_values(frames, known)
            self._measure_small(frames, known)
            return [self._completed(batch, {**readings}) for batch, readings in zip(batches, known, strict=True)]
        except Exception as error:
            raise EngineError(f"Spark failed: {spark_cause(error)}") from error

    def _together(self, frames: dict[int, pl.DataFrame], queries: list[Query]) -> dict[int, Readings]:
        small = {at: stored for at, frame in frames.items() if is_small(stored := self._stored(frame))}
        return dict(zip(small, self._prepared.run(list(small.values()), queries), strict=True))

    def _prove_by_distinct_values(self, frames: dict[int, pl.DataFrame], known: list[Readings]) -> None:
        provable, distinct = {}, {}
        for at, frame in frames.items():
            measures, rows = on_few_values(self._on_text, frame)
            if measures:
                provable[at], distinct[at] = {self._query_of[measure] for measure in measures}, rows
        asked = [query for query in self._distinct if any(query in queries for queries in provable.values())]
        for at, readings in self._together(distinct, asked).items():
            proved = (query for query in readings if query in provable[at] and _holds_throughout(readings[query]))
            known[at].update(dict.fromkeys(proved, Reading(1.0, frames[at].height)))

    def _measure_small(self, frames: dict[int, pl.DataFrame], known: list[Readings]) -> None:
        asked = [query for query in self._first_asked if any(query not in known[at] for at in frames)]
        doubted: set[Query] = set()
        in_doubt = {}
        for at, readings in self._together(frames, asked).items():
            known[at] |= readings
            for screen in self._screens.keys() & readings.keys():
                if _holds_throughout(readings[screen]):
                    known[at].update(dict.fromkeys(self._screens[screen], readings[screen]))
                else:
                    doubted.update(self._screens[screen])
                    in_doubt[at] = frames[at]
        for at, readings in self._together(in_doubt, [query for query in self._distinct if query in doubted]).items():
            known[at] |= readings

    def _completed(
        self, batch: pl.DataFrame | ParquetBatch, known: dict[Query, Reading | Failure]
    ) -> list[Reading | Failure]:
        if all(query in known for query in self._distinct):
            return [query if isinstance(query, Failure) else known[query] for query in self._queries]
        with scratch_folder() as folder:
            return self._measure(self._load(batch, folder / "batch.parquet"), folder, known)

    def _load(self, batch: pl.DataFrame | ParquetBatch, file: Path) -> Any:
        if isinstance(batch, ParquetBatch):
            return self._project(batch.select(self._aliases))
        self._stored(batch).write_parquet(file, compression="uncompressed")
        return self._read(self._spark, file)

    def _read(self, spark: Any, file: Path) -> Any:
        return self._project(spark.read.schema(self._schema).parquet(f"file:{file}"))

    def _measure(self, data: Any, folder: Path, proved: dict[Query, Reading | Failure]) -> list[Reading | Failure]:
        shared = [q for q in (*self._distinct, *self._screens) if q.view is None and q not in self._screened]
        shared = [query for query in shared if query not in proved]
        readings = proved | dict(zip(shared, run_queries(data, shared), strict=True))
        doubted = []
        for screen, group in self._screens.items():
            if _holds_throughout(readings[screen]):
                readings |= dict.fromkeys(group, readings[screen])
            else:
                doubted += [query for query in group if query not in proved]
        if doubted:
            readings |= zip(doubted, run_queries(data, doubted), strict=True)

        def answer(query: Query | Failure) -> Reading | Failure:
            if isinstance(query, Failure):
                return query
            if isinstance(reading := readings.get(query), Reading):
                return reading
            # One failing analyzer fails all in its scan, so those run again alone.
            try:
                return run_queries(data if query.view is None else query.view(data, folder), [query])[0]
            except Exception as error:
                return Failure("error", spark_cause(error))

        return list(map(answer, self._queries))

    def _stored(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Without the column `batch`, which Spark then reads as null."""
        columns = [pl.int_range(frame.height, eager=True).alias("position")]
        columns += [frame[name].cast(_stored(dtype)).alias(self._aliases[name]) for name, dtype in self._dtypes.items()]
        return pl.DataFrame(columns)

    def _source(self, name: str) -> str:
        return "NULL" if self._dtypes[name] == pl.Null else self._aliases[name]

    def _project(self, data: Any) -> Any:
        return data.selectExpr("batch", "position", *(f"{sql} AS {alias}" for alias, sql in self._projection.items()))

    def _compile(self, measure: Measure) -> Query | Failure:
        from pyspark.errors import PySparkException

        try:
            return self._query(measure)
        except PySparkException as error:
            names = {self._aliases[column.name]: column.name for column in measure.columns}
            cause = re.sub(r"\bc\d+\b", lambda alias: names.get(alias[0], alias[0]), spark_cause(error))
            return Failure("mismatch" if cause.startswith("[DATATYPE_MISMATCH") else "error", cause)

    def _query(self, measure: Measure) -> Query | Failure:
        where = None if measure.where is None else self._condition(measure.where, measure)

        def count_present(columns: list[str]) -> Analyzer:
            present = " OR ".join(f"{column} IS NOT NULL" for column in columns)
            return self._analyzer("Size", present if where is None else f"({present}) AND {where}")

        def masked(holds: str) -> Query:
            return Query((size,), fails=f"{where or 'true'} AND NOT ({holds})")

        size = self._analyzer("Size", where)
        match measure.metric:
            case Size():
                return Query((size, size))
            case Compliance(predicate=predicate):
                holds = self._condition(predicate, measure)
                if measure.masked:
                    return masked(holds)
                return Query((size, self._analyzer("Compliance", holds, holds, where)))
            case Statistic(kind="completeness", column=name):
                if measure.masked:
                    return masked(f"{self._aliases[measure.column(name).name]} IS NOT NULL")
                return Query((size, self._analyzer("Completeness", self._flat(measure.column(name)), where)))
            case Statistic(kind="minimum" | "maximum" as kind, column=name):
                column = self._double(measure.column(name))
                return Query((count_present([column]), self._analyzer(_ANALYZERS[kind], column, where)))
            case Statistic(kind=kind, column=name):
                bound = measure.column(name)
                column = self._double(bound)
                magnitude = self._analyzer("Sum", self._derived(bound, "abs", "abs(CAST({} AS DOUBLE))"), where)
                return Query(
                    (count_present([column]), self._analyzer(_ANALYZERS[kind], column, where), magnitude),
                    lambda rows, value, total: summed_reading(kind, bound.dtype, value, rows, total),
                )
            case Length(kind=kind, column=name):
                column = self._derived(measure.column(name), "text", "CAST({} AS STRING)")
                return Query((count_present([column]), self._analyzer(_ANALYZERS[kind], column, where)))
            case Quantile(column=name, quantile=quantile):
                column = self._double(measure.column(name))
                return Query((count_present([column]), self._analyzer("ApproxQuantile", column, quantile, 0.01, where)))
            case ApproximateDistinctCount(column=name):
                column = self._aliases[measure.column(name).name]
                return Query((count_present([column]), self._analyzer("ApproxCountDistinct", column, where)))
            case Entropy(column=name):
                column = self._flat(measure.column(name))
                return Query((count_present([column]), self._analyzer("Entropy", column, where)), _unitless)
            case Association(kind="correlation", columns=names):
                return self._correlation([self._double(measure.column(name)) for name in names], where)
            case Association(columns=names):
                first, second = (measure.column(name) for name in names)
                # Deequ joins on both names, so they must differ.
                columns = [self._flat(first), self._flat(second, "second")]
                pairs = self._analyzer("Size", _all_present(columns, where))
                return Query(
                    (count_present(columns), self._analyzer("MutualInformation", columns, where), pairs),
                    lambda rows, value, pairs: _unitless(rows if pairs > 0 else 0, value),
                )
            case Frequency(kind=kind, columns=names):
                columns = list(dict.fromkeys(self._flat(measure.column(name)) for name in names))
                return Query((count_present(columns), self._analyzer(_ANALYZERS[kind], columns, where)))
            case Dependency(determinant=names, dependent=name):
                columns = list(dict.fromkeys(self._flat(measure.column(name)) for name in names))
                return Query(
                    (self._analyzer("Sum", "members"), self._analyzer("Compliance", "fixed", "variants = 1")),
                    view=partial(determinant_groups, columns, self._flat(measure.column(name)), where),
                )
            case GroupCompliance() as metric:
                return self._groups(metric, measure, where)
            case Membership(columns=names):
                assert measure.lookup is not None
                scope = _all_present([self._aliases[measure.column(name).name] for name in names], where)
                operands = [self._sql(operand, measure) for operand in measure.lookup.operands]
                joined, view = self._analyzer("Size", None), partial(joined_with_keys, measure.lookup, operands, scope)
                query = partial(Query, view=view, shuffles=not is_broadcast(measure.lookup))
                if measure.masked:
                    return query((joined,), fails="key0 IS NULL")
                return query((joined, self._analyzer("Compliance", "known", "key0 IS NOT NULL")))
            case DistinctCount(column=name):
                # Deequ's CountDistinct takes no filter and leaves null out.
                columns = [self._flat(measure.column(name))]
                return Query(
                    (size, count_present(columns), self._analyzer("Distinctness", columns, where)),
                    lambda rows, present, share: Reading(
                        (round(share * present) if present > 0 else 0) + (not present >= rows), rows
                    ),
                )
        raise AssertionError(f"{measure.metric.kind} is settled by binding")

    def _groups(self, metric: GroupCompliance, measure: Measure, where: str | None) -> Query | Failure:
        keys = list(dict.fromkeys(self._aliases[measure.column(name).name] for name in metric.by))
        aggregates = []
        for name, (function, operand) in metric.condition.aggregates.items():
            sql = self._sql(operand, measure)
            if function in ("min", "max") and self._no_rows.selectExpr(sql).dtypes[0][1].startswith("array"):
                return Failure("mismatch", f"a list has no {function}")
            aggregates.append(f"{'count(DISTINCT ' if function == 'distinct' else function + '('}{sql}) AS {name}")
        holds = render(rewritten(metric.condition.test, _for_spark))
        scope = _all_present(keys if metric.null_keys == "dropped" else [], where)
        view = partial(judged_groups, keys, aggregates, holds, scope)
        view(self._no_rows, Path())  # Raises now if the condition does not fit the columns' types.
        return Query((self._analyzer("Sum", "members"), self._analyzer("Compliance", "holds", "holds")), view=view)

    def _correlation(self, columns: list[str], where: str | None) -> Query:
        pairs = _all_present(columns, where)
        extremes = [self._analyzer(kind, column, pairs) for column in columns for kind in ("Minimum", "Maximum")]

        def reading(rows: int, value: float, *ends: float) -> Reading:
            # Merging partitions moves a constant's mean by a rounding, which would pass for a spread.
            return Reading(math.nan, rows) if ends[0] == ends[1] or ends[2] == ends[3] else _unitless(rows, value)

        return Query(
            (self._analyzer("Size", pairs), self._analyzer("Correlation", *columns, where), *extremes), reading
        )

    def _sql(self, node: Node, measure: Measure) -> str:
        return render(rewritten(node, _for_spark), lambda name: self._aliases[measure.column(name).name])

    def _condition(self, predicate: str, measure: Measure) -> str:
        node = as_condition(parse_predicate(predicate))
        # Deequ has no value for a predicate that is NULL on every row.
        sql = f"coalesce({self._sql(node, measure)}, false)"
        self._no_rows.filter(sql)  # Raises now what would spoil the shared scan.
        return sql

    def _flat(self, column: BoundColumn, suffix: str = "flat") -> str:
        """Deequ refuses to count or group arrays."""
        return self._derived(column, suffix, "to_json({})" if isinstance(column.dtype, pl.List) else "{}")

    def _double(self, column: BoundColumn) -> str:
        return self._derived(column, "double", "CAST({} AS DOUBLE)")

    def _derived(self, column: BoundColumn, suffix: str, template: str) -> str:
        alias = f"{self._aliases[column.name]}_{suffix}"
        self._projection[alias] = template.format(self._source(column.name))
        return alias

    def _analyzer(self, kind: str, *arguments: object) -> Analyzer:
        from pydeequ import analyzers

        key = f"{kind}{arguments!r}"
        if key not in self._analyzers:
            self._analyzers[key] = Analyzer(getattr(analyzers, kind)(*arguments), self._spark._jvm)
        return self._analyzers[key]


def _for_spark(node: Node) -> Node | None:
    if isinstance(node, Call) and node.name in ("element_at", "try_element_at"):
        # Spark takes no 64-bit index here, and a batch's integers are all that wide.
        array, index = (rewritten(argument, _for_spark) for argument in node.args)
        return Call(node.name, (array, Cast(index, "int", strict=False)))
    # Spark settles an integer's comparison with a literal beyond 64 bits beforehand, even for a null.
    is_long = isinstance(node, Literal) and isinstance(node.value, Decimal) and abs(node.value) >= 2**63 - 1
    return Call("coalesce", (node,)) if is_long else None


def _holds_throughout(reading: Reading | Failure) -> bool:
    return isinstance(reading, Reading) and reading.value == 1


def _all_present(columns: Sequence[str], where: str | None) -> str:
    return " AND ".join([*(f"{column} IS NOT NULL" for column in columns), where or "true"])


def _unitless(rows: int, value: float) -> Reading:
    return Reading(value, rows, UNITLESS_NOISE)


def _stored(dtype: Any) -> Any:
    if isinstance(dtype, pl.List):
        return pl.List(_stored(dtype.inner))
    return pl.String if dtype == pl.Null else dtype


def _spark_type(dtype: Any) -> str:
    return f"ARRAY<{_spark_type(dtype.inner)}>" if isinstance(dtype, pl.List) else _SPARK_TYPES[dtype.base_type()]
