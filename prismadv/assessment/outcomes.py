"""An outcomes file: a table with the columns `batch` and `outcome`."""

from collections.abc import Iterator
from pathlib import Path

from prismadv.errors import InputError
from prismadv.suites.suite import InputOptions

FAILED = {"failed": True, "succeeded": False}
"""The outcomes that say something about the data."""

_SAYS_NOTHING = ("", "infrastructure_failure")


def listed_outcomes(file: Path) -> Iterator[tuple[int, str, bool]]:
    """For each row with a known outcome: its number, its batch, and whether the task failed."""
    from prismadv.tables import read_table

    frame = read_table(file, InputOptions(text_columns=("batch", "outcome"))).frame
    names = {name.strip().lower(): name for name in frame.columns}
    if not names.keys() >= {"batch", "outcome"}:
        raise InputError(f"{file} must have the columns batch and outcome, but has {', '.join(frame.columns)[:200]}")
    for number, row in enumerate(frame.select(names["batch"], names["outcome"]).iter_rows(), 1):
        batch, outcome = ("" if cell is None else str(cell).strip() for cell in row)
        if outcome.lower() in FAILED:
            yield number, batch, FAILED[outcome.lower()]
        elif outcome.lower() not in _SAYS_NOTHING:
            raise InputError(f"row {number} of {file} has the outcome {outcome[:60]!r}: use succeeded or failed")
