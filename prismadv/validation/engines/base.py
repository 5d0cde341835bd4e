"""What a validator asks of an engine, and what it gets back."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import polars as pl

from prismadv.predicates import Node, parse_predicate
from prismadv.predicates.single_column import Range, range_of
from prismadv.predicates.tree import EXACT_INTEGERS
from prismadv.suites.constraints.metrics import Compliance, Metric


class BoundColumn(NamedTuple):
    written: str
    name: str
    dtype: pl.DataType


@dataclass(frozen=True, eq=False)
class Lookup:
    """A reference table's distinct keys, and the batch's values as they are compared with them."""

    operands: tuple[Node, ...]
    keys: pl.DataFrame


@dataclass(frozen=True)
class Measure:
    """A metric and its filter, with each name as written bound to a column that the batch has."""

    # Never a presence or a type share, which binding settles or restates.
    metric: Metric
    where: str | None
    columns: tuple[BoundColumn, ...]
    lookup: Lookup | None = None
    # Asks for a `MaskedReading`. Only for a share of rows: a compliance, a completeness or a membership.
    masked: bool = False

    @property
    def operands(self) -> list[BoundColumn]:
        """The metric's own columns, in its order."""
        return list(map(self.column, self.metric.reads))

    @property
    def sole_column(self) -> BoundColumn | None:
        """Set if it reads one column and all its rows."""
        return self.columns[0] if len(self.columns) == 1 and self.where is None else None

    @property
    def numeric_range(self) -> Range | None:
        """Set if it only keeps a whole column of numbers between constants."""
        if isinstance(self.metric, Compliance) and self.sole_column and self.sole_column.dtype.is_numeric():
            return range_of(parse_predicate(self.metric.predicate))
        return None

    def column(self, written: str) -> BoundColumn:
        return next(column for column in self.columns if column.written == written)


class Reading(NamedTuple):
    value: float | None
    # The rows that the value rests on: those that pass the filter, less any that the metric ignores.
    rows: int
    # How far rounding may have moved the value. Engines add up in different orders, which must not decide a verdict.
    noise: float = 0.0


NO_ROWS = Reading(0, 0)
# For correlation, entropy and mutual information, which have no unit.
UNITLESS_NOISE = 1e-9


def summed_reading(kind: str, dtype: pl.DataType, value: float, rows: int, magnitude: float) -> Reading:
    """A sum, mean or deviation. `magnitude` is the sum of the absolute values."""
    is_exact = kind != "deviation" and dtype.is_integer() and magnitude < EXACT_INTEGERS
    if is_exact or not rows or not math.isfinite(magnitude):
        return Reading(value, rows)
    # Each addition errs by at most one rounding of the magnitude; a deviation's errors largely cancel.
    roundings = {"sum": rows, "mean": 2, "deviation": 8 / math.sqrt(rows)}[kind]
    return Reading(value, rows, roundings * sys.float_info.epsilon * magnitude)


class MaskedReading(Reading):
    """A share, with the positions of the measured rows that count against it. A share of 1 may come without."""

    failing: Sequence[int]


def masked_share(failing: Sequence[int], rows: int) -> MaskedReading:
    reading = MaskedReading((rows - len(failing)) / rows if rows else 0, rows)
    reading.failing = failing
    return reading


class Failure(NamedTuple):
    """Why there is no reading: the data's fault (a missing column, a type mismatch) or ours (an error)."""

    kind: Literal["missing", "mismatch", "error"]
    detail: str


Scan = Callable[[pl.DataFrame], Sequence[Reading | Failure]]
# A scan that gains from taking several frames at once has this as its method `each`.
ScanEach = Callable[[Sequence[pl.DataFrame]], Iterable[Sequence[Reading | Failure]]]


class Engine(Protocol):
    def prepare(self, measures: Sequence[Measure]) -> Scan:
        """Compile once; the scan takes any frame with rows and these columns, and answers each measure in order."""
        ...
