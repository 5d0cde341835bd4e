"""Small batches, many at once, in a job that is planned once.

Planning a query costs Spark many times what scanning ten thousand rows does, and Deequ's runner plans at every call.
So the analyzers' own aggregates are grouped by batch and planned over a file that has a fixed name. Each run writes
that file anew and collects the same RDD. The rows are in one partition, since Spark would reuse a shuffle's old output.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial, reduce
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import polars as pl

from prismadv.validation.engines.base import Failure, Reading
from prismadv.validation.engines.spark.deequ import MARKS, Analyzer, Query, View, marked, masks_in, reading_of
from prismadv.validation.engines.spark.session import scratch_folder
from prismadv.validation.engines.spark.views import Frequencies

# Past 128 groups Spark sorts the rows for some aggregates, which would change the order of additions.
_MAX_BATCHES, _MAX_ROWS, _MAX_BYTES = 64, 250_000, 32 * 2**20
# A plan reads as much of its file as there was when it was made.
_PLANNED_BYTES = 3 * _MAX_BYTES
# Every task is sent all the plans of its job.
_PLANS_A_JOB = 16
_JOBS_KEPT, _METRICS_KEPT = 16, 10_000
_FILE = "batches.parquet"

Readings = dict[Query, Reading]


def is_small(frame: pl.DataFrame) -> bool:
    return frame.height <= _MAX_ROWS and frame.estimated_size() <= _MAX_BYTES


def can_prepare(query: Query) -> bool:
    return not query.shuffles and all(analyzer.is_aggregate for analyzer in query.analyzers)


class PreparedJobs:
    """For batches of one schema. `load` takes a session and a file, and gives the rows that the queries read."""

    def __init__(self, spark: Any, load: Callable[[Any, Path], Any]) -> None:
        self._job = lru_cache(_JOBS_KEPT)(partial(_Job, _planning_session(spark), load))
        self._folder_name = f"prismadv-{uuid4().hex}"
        self._numbers = count()
        self._lock = Lock()
        self._is_usable = True

    def run(self, frames: Sequence[pl.DataFrame], queries: Sequence[Query]) -> list[Readings]:
        """What could be measured on each small frame. Deequ's runner must measure the rest, or say why it cannot."""
        with self._lock:
            return [readings for group in _groups(frames) for readings in self._isolating(group, tuple(queries))]

    def _isolating(self, frames: Sequence[pl.DataFrame], queries: tuple[Query, ...]) -> list[Readings]:
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException

        try:
            if queries and self._is_usable:
                return self._together(frames, queries)
        except (_OtherRowsError, FileExistsError):
            self._is_usable = False
        except (Py4JJavaError, PySparkException):
            if len(frames) > 1:
                return [self._isolating([frame], queries)[0] for frame in frames]
        return [{} for _ in frames]

    def _together(self, frames: Sequence[pl.DataFrame], queries: tuple[Query, ...]) -> list[Readings]:
        numbered = {next(self._numbers): frame for frame in frames}
        rows = pl.concat(frame.with_columns(batch=pl.lit(at, pl.Int64)) for at, frame in numbered.items())
        with scratch_folder(self._folder_name) as folder:
            job = self._job(folder, queries)
            rows.write_parquet(folder / _FILE, compression="uncompressed", statistics=False, row_group_size=_MAX_ROWS)
            return job.run({at: frame.height for at, frame in numbered.items()})


class _OtherRowsError(Exception):
    """Spark did not read what was written, as when a worker's file system keeps an earlier file of that name."""


class _Job:
    """One plan for the batches' rows, and one for each view or grouping of them."""

    def __init__(self, spark: Any, load: Callable[[Any, Path], Any], folder: Path, queries: Sequence[Query]) -> None:
        with (folder / _FILE).open("wb") as placeholder:
            placeholder.truncate(_PLANNED_BYTES)
        data = load(spark, folder / _FILE).coalesce(1)
        analyzers: dict[View | None, dict[Analyzer, None]] = defaultdict(dict, {None: {}})
        conditions: dict[View | None, dict[str, None]] = defaultdict(dict)
        for query in queries:
            for analyzer in query.analyzers:
                analyzers[analyzer.frequencies or query.view][analyzer] = None
            if query.fails:
                conditions[query.view][query.fails] = None
        self._plans = {
            view: _Plan(place, view(data, folder) if view else data, list(analyzers[view]), list(conditions[view]))
            for place, view in enumerate(analyzers)
        }
        rdds, cores = [plan.rdd for plan in self._plans.values()], spark.sparkContext.defaultParallelism
        self._rdds = [
            reduce(lambda first, second: first.union(second), rdds[start : start + _PLANS_A_JOB]).coalesce(cores)
            for start in range(0, len(rdds), _PLANS_A_JOB)
        ]
        self._spark, self._queries = spark, queries

    def run(self, heights: dict[int, int]) -> list[Readings]:
        _pass_on_settings(self._spark)
        views = list(self._plans)
        found: dict[int, dict[View | None, _Row]] = defaultdict(dict)
        for collected in (rdd.collect() for rdd in self._rdds):
            for row in map(_Row, map(collected.get, range(collected.size()))):
                found[row.batch][views[row.plan]] = row
        if {batch: rows[None].count if None in rows else 0 for batch, rows in found.items()} != heights:
            raise _OtherRowsError
        return [self._readings(found[batch]) for batch in heights]

    def _readings(self, rows: "dict[View | None, _Row]") -> Readings:
        masks = {view: cache(partial(self._plans[view].masks, row)) for view, row in rows.items()}
        readings = {}
        for query in self._queries:
            sources = [(part, part.frequencies or query.view) for part in query.analyzers]
            metrics = [self._plans[view].metric(part, rows.get(view)) for part, view in sources]
            if isinstance(reading := reading_of(query, metrics, masks.get(query.view, dict)), Reading):
                readings[query] = reading
        return readings


class _Row:
    """One batch's aggregates. They come over as one text, because each call into the JVM takes time."""

    def __init__(self, in_jvm: Any) -> None:
        self.in_jvm = in_jvm
        self.cells: list[str] = in_jvm.mkString("|").split("|")
        self.batch, self.plan, self.count = map(int, self.cells[:3])


class _Plan:
    def __init__(self, place: int, data: Any, analyzers: Sequence[Analyzer], conditions: Sequence[str]) -> None:
        jvm = data.sparkSession._jvm
        expr = jvm.org.apache.spark.sql.functions.expr
        columns = jvm.scala.collection.mutable.ArrayBuffer()
        append, extend = getattr(columns, "$plus$eq"), getattr(columns, "$plus$plus$eq")
        append(expr(f"sum({Frequencies.COUNT})" if Frequencies.COUNT in data.columns else "count(*)"))
        self._cells: dict[Analyzer, slice] = {}
        start = 3
        for analyzer in analyzers:
            end = extend(analyzer.aggregates()).size() + 2
            self._cells[analyzer], start = slice(start, end), end
        if conditions:
            data = marked(data, conditions)
            append(expr(MARKS))
        self.rdd = data.groupBy("batch")._jgd.agg(expr(f"{place} AS plan"), columns).javaRDD()
        self._conditions = conditions
        self._metrics: dict[tuple[str, ...], float | Failure] = {}

    def metric(self, analyzer: Analyzer, row: _Row | None) -> float | Failure:
        if row is None:
            return float("nan")
        cells = self._cells[analyzer]
        # Most checks of most batches come to the same few counts. A sketch's text is only its address.
        key = (analyzer.kind, row.cells[2], *row.cells[cells])
        if key not in self._metrics or analyzer.is_sketch:
            if len(self._metrics) >= _METRICS_KEPT:
                self._metrics.clear()
            self._metrics[key] = analyzer.metric_from(row.in_jvm, cells.start, row.count)
        return self._metrics[key]

    def masks(self, row: _Row) -> dict[str, list[int]]:
        return masks_in(row.cells[-1], self._conditions)


@cache
def _planning_session(spark: Any) -> Any:
    session = type(spark)(spark.sparkContext, spark._jsparkSession.cloneSession())
    session.conf.set("spark.sql.adaptive.enabled", "false")
    # Every split of the file would read its footer.
    session.conf.set("spark.sql.files.minPartitionNum", "1")
    return session


def _pass_on_settings(spark: Any) -> None:
    """Tasks read the session's settings from their thread's properties, which Spark sets only for a DataFrame."""
    if spark.sparkContext.getLocalProperty("prismadv.settings") is None:
        for name, value in spark._jvm.scala.collection.JavaConverters.mapAsJavaMap(spark.conf._jconf.getAll()).items():
            if name.startswith("spark.sql."):
                spark.sparkContext.setLocalProperty(name, value)
        spark.sparkContext.setLocalProperty("prismadv.settings", "passed")


def _groups(frames: Sequence[pl.DataFrame]) -> Iterator[list[pl.DataFrame]]:
    group: list[pl.DataFrame] = []
    rows, size = 0, 0.0
    for frame in frames:
        rows, size = rows + frame.height, size + frame.estimated_size()
        if group and (len(group) == _MAX_BATCHES or rows > _MAX_ROWS or size > _MAX_BYTES):
            yield group
            group, rows, size = [], frame.height, frame.estimated_size()
        group.append(frame)
    if group:
        yield group
