"""A time-ordered dataset as a sample, the batches that follow it, and its tasks."""

from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import Literal, Self

import polars as pl

from prismadv.errors import InputError

SAMPLE_ROWS = 200
Suffix = Literal[".csv", ".jsonl"]


@dataclass(frozen=True)
class Batch:
    time: datetime  # The start of its period.
    frame: pl.DataFrame

    def to_bytes(self, suffix: Suffix) -> bytes:
        return (self.frame.write_csv() if suffix == ".csv" else self.frame.write_ndjson()).encode()


@dataclass(frozen=True)
class Dataset:
    name: str
    sample: Batch
    batches: tuple[Batch, ...]
    tasks: tuple[Path, ...]

    @classmethod
    def split(cls, name: str, frame: pl.DataFrame, period: pl.Expr, root: Path) -> Self:
        """The sample is as many whole periods as it takes to have `SAMPLE_ROWS`. The tasks are in `root`/`name`."""
        tasks = tuple(sorted((root / name).glob("*.py")))
        if not tasks:
            raise InputError(f"there are no tasks in {root / name}")
        groups = frame.group_by(period.cast(pl.Datetime).alias("<period>"), maintain_order=True)
        periods = sorted((Batch(key[0], rows.select(frame.columns)) for key, rows in groups), key=lambda b: b.time)
        first = 1 + sum(rows < SAMPLE_ROWS for rows in accumulate(batch.frame.height for batch in periods))
        if first >= len(periods):
            raise InputError(f"{name} has no periods after a sample of {SAMPLE_ROWS} rows")
        sample = Batch(periods[0].time, pl.concat(batch.frame for batch in periods[:first]))
        return cls(name, sample, tuple(periods[first:]), tasks)


def suffix_of(task: Path) -> Suffix:
    """Consumers get JSON Lines, and the other tasks CSV."""
    return ".jsonl" if task.stem.endswith("_consumer") else ".csv"
