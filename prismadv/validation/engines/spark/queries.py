"""Each measure as Deequ's analyzers, and the batch's columns as those analyzers see them."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from prismadv.predicates import Node, as_condition, parse_predicate, render
from prismadv.predicates.compiler.types import type_of
from prismadv.predicates.tree import Call, Cast, Literal, rewritten
from prismadv.suites.constraints.metrics import SUMMED, Compliance, GroupCompliance, Quantile
from prismadv.validation.engines.base import (
    UNITLESS_NOISE,
    BoundColumn,
    Failure,
    Lookup,
    Measure,
    Reading,
    summed_reading,
)
from prismadv.validation.engines.spark.deequ import Analyzer, Query, View
from prismadv.validation.engines.spark.session import spark_cause
from prismadv.validation.engines.spark.views import is_broadcast, joined_with_keys, judged_groups

_DOUBLE, _TEXT = ("double", "CAST({} AS DOUBLE)"), ("text", "CAST({} AS STRING)")
# The analyzers of one column's present values, each with the suffix and the SQL of the form that it takes them in.
_OF_A_COLUMN = {
    "minimum": ("Minimum", _DOUBLE),
    "maximum": ("Maximum", _DOUBLE),
    "sum": ("Sum", _DOUBLE),
    "mean": ("Mean", _DOUBLE),
    "deviation": ("StandardDeviation", _DOUBLE),
    "min_length": ("MinLength", _TEXT),
    "max_length": ("MaxLength", _TEXT),
    "approximate_quantile": ("ApproxQuantile", _DOUBLE),
    "approximate_distinct_count": ("ApproxCountDistinct", ("same", "{}")),
}
_OF_COLUMNS = {"uniqueness": "Uniqueness", "distinctness": "Distinctness", "unique_value_ratio": "UniqueValueRatio"}


class QueryCompiler:
    """For measures on one schema. A query may add columns to what `project` gives, so compile first."""

    def __init__(self, spark: Any, measures: Sequence[Measure]) -> None:
        self._jvm = spark._jvm
        self._dtypes = {column.name: column.dtype for measure in measures for column in measure.columns}
        # Deequ does not quote every name, so it sees only names of ours.
        self.aliases = {name: f"c{place}" for place, name in enumerate(self._dtypes)}
        fields = [f"{self.aliases[name]} {type_of(_stored(dtype))}" for name, dtype in self._dtypes.items()]
        self._schema = ", ".join(["batch BIGINT, position BIGINT", *fields])
        self._projection = {alias: self._source(name) for name, alias in self.aliases.items()}
        self._no_rows = self.project(spark.createDataFrame([], self._schema))
        self._analyzers: dict[str, Analyzer] = {}

    def read(self, spark: Any, file: Path) -> Any:
        """A file of `stored` rows."""
        return self.project(spark.read.schema(self._schema).parquet(f"file:{file}"))

    def stored(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Without the column `batch`, which Spark then reads as null."""
        columns = [pl.int_range(frame.height, eager=True).alias("position")]
        columns += [frame[name].cast(_stored(dtype)).alias(self.aliases[name]) for name, dtype in self._dtypes.items()]
        return pl.DataFrame(columns)

    def _source(self, name: str) -> str:
        return "NULL" if self._dtypes[name] == pl.Null else self.aliases[name]

    def project(self, data: Any) -> Any:
        return data.selectExpr("batch", "position", *(f"{sql} AS {alias}" for alias, sql in self._projection.items()))

    def compile(self, measure: Measure) -> Query | Failure:
        from pyspark.errors import PySparkException

        try:
            return self._query(measure)
        except PySparkException as error:
            names = {self.aliases[column.name]: column.name for column in measure.columns}
            cause = re.sub(r"\bc\d+\b", lambda alias: names.get(alias[0], alias[0]), spark_cause(error))
            return Failure("mismatch" if cause.startswith("[DATATYPE_MISMATCH") else "error", cause)

    def _query(self, measure: Measure) -> Query | Failure:
        metric, kind, operands = measure.metric, measure.metric.kind, measure.operands
        where = None if measure.where is None else self._condition(measure.where, measure)
        size = self._analyzer("Size", where)

        def count_present(columns: list[str]) -> Analyzer:
            return self._analyzer("Size", _any_present(columns, where))

        def masked(holds: str) -> Query:
            return Query((size,), fails=f"{where or 'true'} AND NOT ({holds})")

        if kind == "size":
            return Query((size, size))
        if isinstance(metric, Compliance):
            holds = self._condition(metric.predicate, measure)
            return masked(holds) if measure.masked else Query((size, self._analyzer("Compliance", holds, holds, where)))
        if isinstance(metric, GroupCompliance):
            return self._groups(metric, measure, where)
        if measure.lookup is not None:
            return self._membership(measure, measure.lookup, where)
        if kind == "correlation":
            return self._correlation([self._derived(operand, *_DOUBLE) for operand in operands], where)
        if kind in _OF_A_COLUMN:
            name, form = _OF_A_COLUMN[kind]
            column = self._derived(operands[0], *form)
            settings = (metric.quantile, 0.01) if isinstance(metric, Quantile) else ()
            analyzers = (count_present([column]), self._analyzer(name, column, *settings, where))
            if kind not in SUMMED:
                return Query(analyzers)
            magnitude = self._analyzer("Sum", self._derived(operands[0], "abs", "abs(CAST({} AS DOUBLE))"), where)
            summed = partial(summed_reading, kind, operands[0].dtype)
            return Query((*analyzers, magnitude), lambda rows, value, total: summed(value, rows, total))
        if kind == "completeness" and measure.masked:
            return masked(f"{self.aliases[operands[0].name]} IS NOT NULL")
        flat = list(map(self._flat, operands))
        match kind:
            case "completeness":
                return Query((size, self._analyzer("Completeness", *flat, where)))
            case "entropy":
                return Query((count_present(flat), self._analyzer("Entropy", *flat, where)), _unitless)
            case "mutual_information":
                # Deequ joins on both names, so they must differ.
                flat[1] = self._flat(operands[1], "second")
                pairs = self._analyzer("Size", _all_present(flat, where))
                return Query(
                    (count_present(flat), self._analyzer("MutualInformation", flat, where), pairs),
                    lambda rows, value, pairs: _unitless(rows if pairs > 0 else 0, value),
                )
            case "functional_dependency":
                *keys, dependent = flat
                variants = f"count(DISTINCT {dependent}) + max(if({dependent} IS NULL, 1, 0)) AS variants"
                view = partial(judged_groups, keys, [variants], "variants = 1", _any_present(keys, where))
                return self._share_of_groups(view)
            case "distinct_count":
                # Deequ's CountDistinct takes no filter and leaves null out.
                return Query((size, count_present(flat), self._analyzer("Distinctness", flat, where)), _distinct_count)
        columns = list(dict.fromkeys(flat))
        return Query((count_present(columns), self._analyzer(_OF_COLUMNS[kind], columns, where)))

    def _membership(self, measure: Measure, lookup: Lookup, where: str | None) -> Query:
        scope = _all_present([self.aliases[operand.name] for operand in measure.operands], where)
        view = partial(joined_with_keys, lookup, [self._sql(operand, measure) for operand in lookup.operands], scope)
        joined, query = self._analyzer("Size", None), partial(Query, view=view, shuffles=not is_broadcast(lookup))
        if measure.masked:
            return query((joined,), fails="key0 IS NULL")
        return query((joined, self._analyzer("Compliance", "known", "key0 IS NOT NULL")))

    def _groups(self, metric: GroupCompliance, measure: Measure, where: str | None) -> Query | Failure:
        keys = [self.aliases[measure.column(name).name] for name in metric.by]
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
        return self._share_of_groups(view)

    def _share_of_groups(self, view: View) -> Query:
        return Query((self._analyzer("Sum", "members"), self._analyzer("Compliance", "holds", "holds")), view=view)

    def _correlation(self, columns: list[str], where: str | None) -> Query:
        pairs = _all_present(columns, where)
        extremes = [self._analyzer(kind, column, pairs) for column in columns for kind in ("Minimum", "Maximum")]

        def reading(rows: int, value: float, *ends: float) -> Reading:
            # Merging partitions moves a constant's mean by a rounding, which would pass for a spread.
            return Reading(math.nan, rows) if ends[0] == ends[1] or ends[2] == ends[3] else _unitless(rows, value)

        correlation = self._analyzer("Correlation", *columns, where)
        return Query((self._analyzer("Size", pairs), correlation, *extremes), reading)

    def _sql(self, node: Node, measure: Measure) -> str:
        return render(rewritten(node, _for_spark), lambda name: self.aliases[measure.column(name).name])

    def _condition(self, predicate: str, measure: Measure) -> str:
        node = as_condition(parse_predicate(predicate))
        # Deequ has no value for a predicate that is NULL on every row.
        sql = f"coalesce({self._sql(node, measure)}, false)"
        self._no_rows.filter(sql)  # Raises now what would spoil the shared scan.
        return sql

    def _flat(self, column: BoundColumn, suffix: str = "flat") -> str:
        """Deequ refuses to count or group arrays."""
        return self._derived(column, suffix, "to_json({})" if isinstance(column.dtype, pl.List) else "{}")

    def _derived(self, column: BoundColumn, suffix: str, template: str) -> str:
        alias = f"{self.aliases[column.name]}_{suffix}"
        self._projection[alias] = template.format(self._source(column.name))
        return alias

    def _analyzer(self, kind: str, *arguments: object) -> Analyzer:
        from pydeequ import analyzers

        key = f"{kind}{arguments!r}"
        if key not in self._analyzers:
            self._analyzers[key] = Analyzer(getattr(analyzers, kind)(*arguments), self._jvm)
        return self._analyzers[key]


def _for_spark(node: Node) -> Node | None:
    if isinstance(node, Call) and node.name in ("element_at", "try_element_at"):
        # Spark takes no 64-bit index here, and a batch's integers are all that wide.
        array, index = (rewritten(argument, _for_spark) for argument in node.args)
        return Call(node.name, (array, Cast(index, "int", strict=False)))
    # Spark settles an integer's comparison with a literal beyond 64 bits beforehand, even for a null.
    is_long = isinstance(node, Literal) and isinstance(node.value, Decimal) and abs(node.value) >= 2**63 - 1
    return Call("coalesce", (node,)) if is_long else None


def _all_present(columns: Sequence[str], where: str | None) -> str:
    return " AND ".join([*(f"{column} IS NOT NULL" for column in columns), where or "true"])


def _any_present(columns: Sequence[str], where: str | None) -> str:
    return f"({' OR '.join(f'{column} IS NOT NULL' for column in columns)}) AND {where or 'true'}"


def _unitless(rows: int, value: float) -> Reading:
    return Reading(value, rows, UNITLESS_NOISE)


def _distinct_count(rows: int, present: float, share: float) -> Reading:
    return Reading((round(share * present) if present > 0 else 0) + (not present >= rows), rows)


def _stored(dtype: Any) -> Any:
    """Parquet has no type of nulls that Spark reads, so a stand-in is written."""
    if isinstance(dtype, pl.List):
        return pl.List(_stored(dtype.inner))
    return pl.String() if dtype == pl.Null else dtype
