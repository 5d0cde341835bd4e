"""Cheaper questions for Deequ whose answer proves that many checks hold. Only the others are measured one by one.

Spark's cost grows with the number of aggregates, steeply past a hundred, and most checks hold on most batches.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import polars as pl

from prismadv.predicates import quote_name, quote_value
from prismadv.predicates.single_column import Range
from prismadv.suites.constraints.metrics import Compliance
from prismadv.validation.engines.base import BoundColumn, Measure

_COLUMNS_A_SCREEN = 4
# With fewer, the second scan that a violation costs outweighs what is saved.
_MIN_MEASURES = 24
# A job of their own pays once the predicates would be evaluated this often, on a column with so few values.
_MIN_EVALUATIONS, _MAX_DISTINCT = 500_000, 1_000
_PRESENT = Range(-math.inf, math.inf)


def screens(measures: Sequence[Measure]) -> dict[Measure, list[Measure]]:
    """Each screen reads 1 only if all the measures behind it do."""
    by_column: dict[BoundColumn, dict[Measure, Range]] = defaultdict(dict)
    for measure in measures:
        found = _PRESENT if measure.metric.kind == "completeness" else measure.numeric_range
        if found and measure.sole_column:
            by_column[measure.sole_column][measure] = found
    if sum(map(len, by_column.values())) < _MIN_MEASURES:
        return {}
    columns, found_screens = list(by_column), {}
    for start in range(0, len(columns), _COLUMNS_A_SCREEN):
        chosen = tuple(columns[start : start + _COLUMNS_A_SCREEN])
        tests = [_test(column, reduce(Range.__and__, by_column[column].values())) for column in chosen]
        screen = Measure(Compliance(predicate=" AND ".join(tests)), None, chosen)
        found_screens[screen] = [measure for column in chosen for measure in by_column[column]]
    return found_screens


def on_one_text_column(measures: Sequence[Measure]) -> dict[str, list[Measure]]:
    by_column: dict[str, list[Measure]] = defaultdict(list)
    for measure in measures:
        if (column := measure.sole_column) and column.dtype == pl.String and isinstance(measure.metric, Compliance):
            by_column[column.name].append(measure)
    return by_column


def on_few_values(by_column: dict[str, list[Measure]], batch: pl.DataFrame) -> tuple[list[Measure], pl.DataFrame]:
    """Those of the predicates whose text column has few values, and rows that hold every one of those values."""
    if batch.height * sum(map(len, by_column.values())) < _MIN_EVALUATIONS:
        return [], batch.clear()
    firsts = {name: rows for name in by_column if len(rows := batch[name].arg_unique()) <= _MAX_DISTINCT}
    chosen = [measure for name in firsts for measure in by_column[name]]
    return chosen, batch[pl.concat(firsts.values())] if firsts else batch.clear()


def _test(column: BoundColumn, allowed: Range) -> str:
    name, sides = quote_name(column.written), []
    for op, end, inward in ((">=", allowed.low, math.ceil), ("<=", allowed.high, math.floor)):
        if math.isfinite(end):
            # Against a decimal, Spark would turn every integer into one.
            sides.append(f"{name} {op} {quote_value(inward(end) if column.dtype.is_integer() else end)}")
    test = " AND ".join(sides) or f"{name} IS NOT NULL"
    return f"({name} IS NULL OR {test})" if allowed.admits_null else test
