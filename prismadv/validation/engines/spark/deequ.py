"""Running Deequ's analyzers through PyDeequ, and turning their metrics into readings."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from prismadv.validation.engines.base import NO_ROWS, Failure, Reading, masked_share
from prismadv.validation.engines.spark.session import spark_cause
from prismadv.validation.engines.spark.views import Frequencies

# Takes the batches and a scratch folder, and gives the rows that a query's analyzers run on.
View = Callable[[Any, Path], Any]

# One aggregate and one text, however many conditions there are, since each costs planning and calls into the JVM.
MARKS = "concat_ws('', collect_list(if(marks = '', NULL, marks))) AS marks"

_ON_FREQUENCIES = ("Uniqueness", "Distinctness", "UniqueValueRatio")


class Analyzer:
    """A PyDeequ analyzer whose JVM twin is built once. PyDeequ builds it anew, in a dozen calls, at each use."""

    def __init__(self, analyzer: Any, jvm: Any) -> None:
        analyzer._set_jvm(jvm)
        self._analyzer_jvm = analyzer._analyzer_jvm
        self._none = _none(jvm)
        self.kind: str = type(analyzer).__name__
        # Whether `aggregates` can measure it, and on which view if not on its query's.
        self.is_aggregate = self.kind not in ("Entropy", "MutualInformation")
        self.frequencies = (
            Frequencies(tuple(analyzer.columns), analyzer.where) if self.kind in _ON_FREQUENCIES else None
        )
        self.is_sketch = self.kind.startswith("Approx")

    def _set_jvm(self, jvm: Any) -> None:
        """Called by PyDeequ's runner."""

    def aggregates(self) -> Any:
        """The columns that Deequ's runner would select. Those on frequencies divide by the rows, not known yet."""
        return self._analyzer_jvm.aggregationFunctions(*([1] if self.frequencies else []))

    def metric_from(self, row: Any, offset: int, rows: int) -> float | Failure:
        """From a row that has the `aggregates` of so many rows at this offset."""
        if not self.frequencies:
            return _number(self._analyzer_jvm.metricFromAggregationResult(row, offset, self._none, self._none).value())
        number = _number(self._analyzer_jvm.fromAggregationResult(row, offset, self._none).value())
        return number if isinstance(number, Failure) or self.kind == "UniqueValueRatio" else number / rows


@cache
def _none(jvm: Any) -> Any:
    return jvm.scala.Option.empty()


class Query(NamedTuple):
    # The first analyzer counts the measured rows; `reading` takes the metrics of all.
    analyzers: tuple[Analyzer, ...]
    reading: Callable[..., Reading] = lambda rows, metric: Reading(metric, rows)
    # None stands for the batch itself, whose queries share one run.
    view: View | None = None
    # For a masked share, which needs no analyzer but the first: the condition on the rows that count against it.
    fails: str | None = None
    # Whether the view moves rows between partitions even if the batch has only one.
    shuffles: bool = False


def run_queries(data: Any, queries: Sequence[Query]) -> list[Reading | Failure]:
    from pydeequ.analyzers import AnalysisRunner
    from pyspark.sql import Observation
    from pyspark.sql.functions import expr

    analyzers = dict.fromkeys(part for query in queries for part in query.analyzers)
    conditions = list(dict.fromkeys(query.fails for query in queries if query.fails))
    if conditions:
        # Deequ's own row-level results take another job. An observation rides on the scan that its analyzers make.
        observation = Observation()
        data = marked(data, conditions).observe(observation, expr(MARKS))
    runner = AnalysisRunner(data.sparkSession).onData(data)
    for analyzer in analyzers:
        runner.addAnalyzer(analyzer)
    # Read one by one, because PyDeequ's JSON raises on a NaN metric.
    metric_of = runner.run().metricMap().apply
    metrics = {analyzer: _number(metric_of(analyzer._analyzer_jvm).value()) for analyzer in analyzers}
    masks = cache(lambda: masks_in(observation.get["marks"], conditions))
    return [reading_of(query, [metrics[part] for part in query.analyzers], masks) for query in queries]


def marked(data: Any, conditions: Sequence[str]) -> Any:
    """With the column that MARKS collects."""
    marks = (f"if({fails}, concat({place}, ':', position, ' '), '')" for place, fails in enumerate(conditions))
    return data.selectExpr("*", f"concat({', '.join(marks)}) AS marks")


def masks_in(marks: str, conditions: Sequence[str]) -> dict[str, list[int]]:
    # Sets, because a stage that Spark ran again reports its rows again.
    positions: list[set[int]] = [set() for _ in conditions]
    for mark in marks.split():
        place, _, position = mark.partition(":")
        positions[int(place)].add(int(position))
    return dict(zip(conditions, map(sorted, positions), strict=True))


def _number(attempt: Any) -> float | Failure:
    if attempt.isSuccess():
        return float(attempt.get())
    cause = attempt.exception().toString()
    # No row was left to measure, which the count beside this metric shows too.
    return float("nan") if "EmptyStateException" in cause else Failure("error", spark_cause(Exception(cause)))


def reading_of(query: Query, metrics: list[Any], masks: Callable[[], dict[str, list[int]]]) -> Reading | Failure:
    # Some analyzers fail on no rows, which is no fault.
    if not isinstance(metrics[0], Failure) and not metrics[0] > 0:
        return NO_ROWS
    failure = next((metric for metric in metrics if isinstance(metric, Failure)), None)
    if query.fails and not failure:
        return masked_share(masks()[query.fails], int(metrics[0]))
    return failure or query.reading(int(metrics[0]), *metrics[1:])
