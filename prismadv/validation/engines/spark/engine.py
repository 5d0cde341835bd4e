"""The engine whose metrics are Deequ's: all analyzers go into one scan of the batches as Parquet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from prismadv.validation.engines.base import Failure, Measure, Reading, Scan
from prismadv.validation.engines.spark.deequ import Query, run_queries
from prismadv.validation.engines.spark.parquet import ParquetBatch, open_parquet
from prismadv.validation.engines.spark.prepared import PreparedJobs, Readings, can_prepare, is_small
from prismadv.validation.engines.spark.queries import QueryCompiler
from prismadv.validation.engines.spark.screening import on_few_values, on_one_text_column, screens
from prismadv.validation.engines.spark.session import scratch_folder, spark_cause, spark_errors, spark_session

_Answers = dict[Query, Reading | Failure]


class SparkEngine:
    def __init__(self, master: str | None = None) -> None:
        self._spark = spark_session(master)

    def open(self, location: str, columns: frozenset[str]) -> ParquetBatch:
        """A Parquet file, folder or glob, which this engine's scans take in place of a frame."""
        return open_parquet(self._spark, location, columns)

    def prepare(self, measures: Sequence[Measure]) -> Scan:
        with spark_errors():
            return _SparkScan(self._spark, measures)


class _SparkScan:
    def __init__(self, spark: Any, measures: Sequence[Measure]) -> None:
        self._spark = spark
        self._compiler = compiler = QueryCompiler(spark, measures)
        self._queries = list(map(compiler.compile, measures))
        self._query_of = query_of = dict(zip(measures, self._queries, strict=True))
        self._on_text = on_one_text_column(measures)
        self._screens = {
            screen: [query for measure in group if isinstance(query := query_of[measure], Query)]
            for wanted, group in screens(measures).items()
            if isinstance(screen := compiler.compile(wanted), Query)
        }
        self._screened = {query for group in self._screens.values() for query in group}
        self._distinct = list(dict.fromkeys(query for query in self._queries if isinstance(query, Query)))
        self._first_asked = [q for q in self._distinct if q not in self._screened and can_prepare(q)] + [*self._screens]
        self._prepared = PreparedJobs(spark, compiler.read)

    def __call__(self, batch: pl.DataFrame | ParquetBatch) -> list[Reading | Failure]:
        return self.each([batch])[0]

    def each(self, batches: Sequence[pl.DataFrame | ParquetBatch]) -> list[list[Reading | Failure]]:
        frames = {at: batch for at, batch in enumerate(batches) if isinstance(batch, pl.DataFrame)}
        known: list[_Answers] = [{} for _ in batches]
        with spark_errors():
            self._prove_by_distinct_values(frames, known)
            self._measure_small(frames, known)
            return list(map(self._completed, batches, known))

    def _together(self, frames: dict[int, pl.DataFrame], queries: list[Query]) -> dict[int, Readings]:
        small = {at: stored for at, frame in frames.items() if is_small(stored := self._compiler.stored(frame))}
        return dict(zip(small, self._prepared.run(list(small.values()), queries), strict=True))

    def _prove_by_distinct_values(self, frames: dict[int, pl.DataFrame], known: list[_Answers]) -> None:
        provable, distinct = {}, {}
        for at, frame in frames.items():
            measures, rows = on_few_values(self._on_text, frame)
            if measures:
                provable[at], distinct[at] = {self._query_of[measure] for measure in measures}, rows
        asked = [query for query in self._distinct if any(query in queries for queries in provable.values())]
        for at, readings in self._together(distinct, asked).items():
            proved = (query for query in readings if query in provable[at] and _holds_throughout(readings[query]))
            known[at].update(dict.fromkeys(proved, Reading(1.0, frames[at].height)))

    def _measure_small(self, frames: dict[int, pl.DataFrame], known: list[_Answers]) -> None:
        asked = [query for query in self._first_asked if any(query not in known[at] for at in frames)]
        doubted: set[Query] = set()
        in_doubt = {}
        for at, readings in self._together(frames, asked).items():
            known[at].update(readings)
            if unsettled := self._apply_screens(known[at]):
                doubted.update(unsettled)
                in_doubt[at] = frames[at]
        for at, readings in self._together(in_doubt, [query for query in self._distinct if query in doubted]).items():
            known[at].update(readings)

    def _apply_screens(self, known: _Answers) -> list[Query]:
        """Adds the queries behind the screens that hold, and returns those behind the screens that do not."""
        doubted = []
        for screen in filter(known.__contains__, self._screens):
            if _holds_throughout(known[screen]):
                known.update(dict.fromkeys(self._screens[screen], known[screen]))
            else:
                doubted += self._screens[screen]
        return doubted

    def _completed(self, batch: pl.DataFrame | ParquetBatch, known: _Answers) -> list[Reading | Failure]:
        if not all(query in known for query in self._distinct):
            with scratch_folder() as folder:
                self._measure_rest(self._load(batch, folder / "batch.parquet"), folder, known)
        return [query if isinstance(query, Failure) else known[query] for query in self._queries]

    def _load(self, batch: pl.DataFrame | ParquetBatch, file: Path) -> Any:
        if isinstance(batch, ParquetBatch):
            return self._compiler.project(batch.select(self._compiler.aliases))
        self._compiler.stored(batch).write_parquet(file, compression="uncompressed")
        return self._compiler.read(self._spark, file)

    def _measure_rest(self, data: Any, folder: Path, known: _Answers) -> None:
        """With Deequ's own runner."""
        shared = [q for q in (*self._distinct, *self._screens) if q.view is None and q not in self._screened]
        shared = [query for query in shared if query not in known]
        known.update(zip(shared, run_queries(data, shared), strict=True))
        if doubted := [query for query in self._apply_screens(known) if query not in known]:
            known.update(zip(doubted, run_queries(data, doubted), strict=True))
        # One failing analyzer fails all in its scan, so those run again alone.
        for query in (query for query in self._distinct if not isinstance(known.get(query), Reading)):
            try:
                [known[query]] = run_queries(data if query.view is None else query.view(data, folder), [query])
            except Exception as error:
                known[query] = Failure("error", spark_cause(error))


def _holds_throughout(reading: Reading | Failure) -> bool:
    return isinstance(reading, Reading) and reading.value == 1
