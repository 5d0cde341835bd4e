"""What a validator asks of an engine, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import polars as pl

from prismadv.constraints.metrics import Compliance, DistinctCount, Frequency, Size, Statistic

Measurable = Size | Compliance | Statistic | Frequency | DistinctCount


class BoundColumn(NamedTuple):
    written: str
    name: str
    dtype: pl.DataType


@dataclass(frozen=True)
class Measure:
    """A metric and its filter, with each name as written bound to a column that the batch has."""

    metric: Measurable
    where: str | None
    columns: tuple[BoundColumn, ...]

    def column(self, written: str) -> BoundColumn:
        return next(column for column in self.columns if column.written == written)


class Reading(NamedTuple):
    value: float | None
    # The rows that the value rests on: those that pass the filter, less any that the metric ignores.
    rows: int


class Failure(NamedTuple):
    """Why there is no reading: the data's fault (a missing column, a type mismatch) or ours (an error)."""

    kind: Literal["missing", "mismatch", "error"]
    detail: str


Scan = Callable[[pl.DataFrame], Sequence[Reading | Failure]]


class Engine(Protocol):
    def prepare(self, measures: Sequence[Measure]) -> Scan:
        """Compile once; the scan takes any frame with rows and these columns, and answers each measure in order."""
        ...


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__
