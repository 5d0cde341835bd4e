"""The engine that needs no Java: all row counts and plain aggregates become one Polars query.

On a small batch the simplest of them are run eagerly instead.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import polars as pl

from prismadv.predicates import TypeMismatch
from prismadv.suites.constraints.metrics import GREATEST, LEAST, SHARES, GroupCompliance
from prismadv.validation.engines.base import Failure, Measure, Reading, Scan, masked_share, summed_reading
from prismadv.validation.engines.embedded.distributions import Distribution, measure_distribution
from prismadv.validation.engines.embedded.eager import Program, Step, column_step
from prismadv.validation.engines.embedded.groups import GroupQuery
from prismadv.validation.engines.embedded.rows import (
    QUERY_ERRORS,
    Read,
    among,
    column_values,
    magnitudes,
    metric_columns,
    row_filter,
    row_test,
)
from prismadv.validation.engines.embedded.shortcuts import ShortcutScan

# Beyond this a query wins, since it uses every core.
_MAX_EAGER_ROWS = 50_000


def _share(count: int, rows: int) -> Reading:
    return Reading(count / rows if rows else 0, rows)


def _masked_share(fails: pl.Series, rows: int) -> Reading:
    """Of a column of bits, which costs a query less to return than their positions."""
    return masked_share(fails.arg_true().to_list(), rows) if fails.any() else _share(rows, rows)


class _Query(NamedTuple):
    """Aggregates for the shared scan, and what makes a reading of them."""

    # None stands for the row count of the batch.
    aggregates: tuple[pl.Expr | None, ...]
    reading: Callable[..., Reading] = Reading


# For a metric that the shared scan cannot take.
_OwnQuery = Callable[[pl.DataFrame], Reading]


class EmbeddedEngine:
    def prepare(self, measures: Sequence[Measure]) -> Scan:
        return ShortcutScan(measures, _EagerFirstScan)


def full_scan(measures: Sequence[Measure]) -> Scan:
    return _EmbeddedScan([_compile(measure) for measure in measures])


class _EagerFirstScan:
    def __init__(self, measures: Sequence[Measure]) -> None:
        self._measures = measures

    def __call__(self, frame: pl.DataFrame) -> Sequence[Reading | Failure]:
        if frame.height > _MAX_EAGER_ROWS:
            return self._full_scan(frame)
        queries, program, other_scan = self._parts
        try:
            answers = iter(program(frame))
        except QUERY_ERRORS:
            return self._full_scan(frame)
        others = iter(other_scan(frame) if other_scan else ())
        # Each of these queries has a count or a mask, and then its rows.
        return [query.reading(next(answers), next(answers)) if query else next(others) for query in queries]

    @cached_property
    def _full_scan(self) -> Scan:
        return full_scan(self._measures)

    @cached_property
    def _parts(self) -> tuple[list[_Query | None], Program, Scan | None]:
        queries = list(map(_traced, self._measures))
        steps: list[Any] = [step for query in queries if query for step in query.aggregates]
        others = [measure for measure, query in zip(self._measures, queries, strict=True) if query is None]
        return queries, Program(steps), full_scan(others) if others else None


class _EmbeddedScan:
    def __init__(self, queries: Sequence[_Query | _OwnQuery | Failure]) -> None:
        self._queries = queries
        self._expressions = [pl.len().alias("0")]
        self._places, self._masks = [], []
        for query in queries:
            self._places.append(list(map(self._add, query.aggregates)) if isinstance(query, _Query) else [])
            if isinstance(query, _Query) and query.reading is _masked_share:
                self._masks.append(self._places[-1][0])

    def __call__(self, frame: pl.DataFrame) -> list[Reading | Failure]:
        try:
            answers = frame.select(self._expressions)
        except QUERY_ERRORS as error:
            if len(self._queries) == 1:
                return [_failure(error)]
            # One query spoilt the shared scan: run each alone, so that only its own result suffers.
            return [_EmbeddedScan([query])(frame)[0] for query in self._queries]
        numbers = list(answers.row(0))
        for place in self._masks:
            numbers[place] = answers.to_series(place)
        return [
            query.reading(*map(numbers.__getitem__, places)) if isinstance(query, _Query) else _run_alone(query, frame)
            for query, places in zip(self._queries, self._places, strict=True)
        ]

    def _add(self, expression: pl.Expr | None) -> int:
        if expression is None:
            return 0
        self._expressions.append(expression.alias(str(len(self._expressions))))
        return len(self._expressions) - 1


def _run_alone(query: _OwnQuery | Failure, frame: pl.DataFrame) -> Reading | Failure:
    try:
        return query if isinstance(query, Failure) else query(frame)
    except QUERY_ERRORS as error:
        return _failure(error)


def _failure(error: BaseException) -> Failure:
    detail = str(error).strip().partition("\n")[0][:300] or type(error).__name__
    return Failure("mismatch" if isinstance(error, TypeMismatch) else "error", detail)


@lru_cache(maxsize=16_384)
def _compile(measure: Measure) -> _Query | _OwnQuery | Failure:
    try:
        return _query(measure)
    except QUERY_ERRORS as error:
        return _failure(error)


@lru_cache(maxsize=16_384)
def _traced(measure: Measure) -> _Query | None:
    """With steps in place of expressions, if they offer all that this share or count of rows needs."""
    if measure.metric.kind not in ("compliance", "completeness", "size"):
        return None
    try:
        query = _query(measure, column_step)
    except QUERY_ERRORS:
        return None
    return query if isinstance(query, _Query) and all(isinstance(a, Step | None) for a in query.aggregates) else None


def _query(measure: Measure, read: Read = column_values) -> _Query | _OwnQuery:
    metric, kind = measure.metric, measure.metric.kind
    if kind in SHARES:
        measured, holds = row_test(measure, read)
        count = None if measured is None else measured.sum()
        # A column knows its nulls, which is quicker than a test of each row.
        column = read(measure.operands[0]) if kind == "completeness" else None
        if measure.masked:
            # The mask takes the place of the count, so the condition is still evaluated once.
            fails = holds.ne_missing(True) if column is None else column.is_null()
            return _Query((among(measured, fails), count), _masked_share)
        if column is not None:
            return _Query(((column if measured is None else column.filter(measured)).count(), count), _share)
        return _Query((among(measured, holds).sum(), count), _share)
    if isinstance(metric, GroupCompliance):
        return GroupQuery(metric, measure).reading
    where = row_filter(measure, read)
    if isinstance(metric, Distribution):
        return partial(measure_distribution, metric, metric_columns(measure), where)
    rows = None if where is None else where.sum()
    if kind == "size":
        return _Query((rows, rows))
    values = metric_columns(measure)[0] if kind == "distinct_count" else magnitudes(measure)
    values = values if where is None else values.filter(where)
    if kind == "distinct_count":
        return _Query((values.n_unique(), rows))
    if kind in LEAST | GREATEST:
        return _Query((values.min() if kind in LEAST else values.max(), values.count()))
    summary = {"sum": values.sum(), "mean": values.mean(), "deviation": values.std(ddof=0)}[kind]
    reading = partial(summed_reading, kind, measure.operands[0].dtype)
    return _Query((summary, values.count(), values.abs().sum()), reading)
