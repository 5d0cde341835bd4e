"""Settle the checks that hold on a whole column without evaluating them row by row.

A column's null count gives its completeness, its ends prove every range on it, and a few distinct values prove every
predicate on it. What cannot be proved goes to the full scan, so the readings are the same.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce

import polars as pl

from prismadv.predicates import parse_predicate
from prismadv.predicates.single_column import Range, TextTest, text_test_of
from prismadv.suites.constraints.metrics import Compliance
from prismadv.validation.engines.base import Failure, Measure, Reading, Scan, masked_share

# Finding the distinct values costs about as much as two predicates do, and much more if there are many.
_MIN_PREDICATES, _PEEK_ROWS, _MAX_DISTINCT = 3, 256, 64
_SCANS_KEPT = 32


class ShortcutScan:
    def __init__(self, measures: Sequence[Measure], prepare: Callable[[Sequence[Measure]], Scan]) -> None:
        self._count = len(measures)
        self._masked = {place for place, measure in enumerate(measures) if measure.masked}
        self._scan_of = lru_cache(_SCANS_KEPT)(lambda places: prepare([measures[place] for place in places]))
        self._completeness: dict[str, list[int]] = defaultdict(list)
        self._ranges: dict[str, list[tuple[int, Range]]] = defaultdict(list)
        self._others: list[int] = []
        on_text: dict[str, list[tuple[int, TextTest | None]]] = defaultdict(list)
        for place, measure in enumerate(measures):
            column = measure.sole_column
            if column and measure.metric.kind == "completeness":
                self._completeness[column.name].append(place)
            elif column and (found := measure.numeric_range):
                self._ranges[column.name].append((place, found))
            elif column and column.dtype == pl.String and isinstance(measure.metric, Compliance):
                on_text[column.name].append((place, text_test_of(parse_predicate(measure.metric.predicate))))
            else:
                self._others.append(place)
        self._tightest = {name: reduce(Range.__and__, (r for _, r in found)) for name, found in self._ranges.items()}
        self._on_text = {name: tests for name, tests in on_text.items() if len(tests) >= _MIN_PREDICATES}
        self._others += [place for name, tests in on_text.items() if name not in self._on_text for place, _ in tests]

    def __call__(self, frame: pl.DataFrame) -> list[Reading | Failure]:
        rows = frame.height
        columns = frame.to_dict()
        readings: list[Reading | Failure] = [Reading(1.0, rows)] * self._count
        for name, places in self._completeness.items():
            if gaps := columns[name].null_count():
                share = Reading((rows - gaps) / rows, rows)
                if self._masked.intersection(places):
                    share = masked_share(columns[name].is_null().arg_true().to_list(), rows)
                for place in places:
                    readings[place] = share
        unproved = (*self._others, *self._unproved_ranges(columns), *self._unproved_on_text(columns))
        if unproved:
            for place, reading in zip(unproved, self._scan_of(unproved)(frame), strict=True):
                readings[place] = reading
        return readings

    def _unproved_ranges(self, columns: dict[str, pl.Series]) -> Iterator[int]:
        for name, ranges in self._ranges.items():
            values = columns[name]
            ends = (values.min(), values.max(), values.has_nulls())
            if not _covers(self._tightest[name], *ends):
                yield from (place for place, found in ranges if not _covers(found, *ends))

    def _unproved_on_text(self, columns: dict[str, pl.Series]) -> Iterator[int]:
        for name, tests in self._on_text.items():
            distinct = _few_values(columns[name])
            if distinct is None:
                yield from (place for place, _ in tests)
                continue
            texts, has_nulls = [text for text in distinct if text is not None], None in distinct
            places = tuple(
                place
                for place, test in tests
                if test is None or (has_nulls and not test.admits_null) or not all(map(test.confirms, texts))
            )
            if places:
                readings = self._scan_of(places)(pl.Series(name, list(distinct), pl.String).to_frame())
                yield from (p for p, r in zip(places, readings, strict=True) if isinstance(r, Failure) or r.value != 1)


def _few_values(values: pl.Series) -> set[str | None] | None:
    """Counting them is cheaper than listing them, and the first rows mostly have them all."""
    first = set(values.head(_PEEK_ROWS).to_list())
    if len(first) > _MAX_DISTINCT or (count := values.n_unique()) > _PEEK_ROWS:
        return None
    return first if count == len(first) else set(values.unique().to_list())


def _covers(found: Range, least: object, greatest: object, has_nulls: bool) -> bool:
    if not (isinstance(least, int | float) and isinstance(greatest, int | float)):
        return False
    return found.low <= least and greatest <= found.high and (found.admits_null or not has_nulls)
