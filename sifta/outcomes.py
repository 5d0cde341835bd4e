"""An outcomes file: a table with the columns `batch`, a file's path, and `outcome`."""

from os import PathLike
from pathlib import Path

from prismadv.errors import InputError
from prismadv.suite import InputOptions
from prismadv.tables import read_table
from prismadv.tables.files import BatchReader
from sifta.observed import Observed

_FAILED = {"failed": True, "succeeded": False}
_SAYS_NOTHING = ("", "infrastructure_failure")


def read_outcomes(path: str | PathLike[str], options: InputOptions) -> list[Observed]:
    """A batch's path may be relative to the file or to the working folder. Its last known outcome holds."""
    file = Path(path)
    frame = read_table(file, InputOptions(text_columns=("batch", "outcome"))).frame
    names = {name.strip().lower(): name for name in frame.columns}
    if not names.keys() >= {"batch", "outcome"}:
        raise InputError(f"{file} must have the columns batch and outcome, but has {', '.join(frame.columns)[:200]}")
    known: dict[Path, tuple[str, bool]] = {}
    for number, row in enumerate(frame.select(names["batch"], names["outcome"]).iter_rows(), 1):
        batch, outcome = ("" if cell is None else str(cell).strip() for cell in row)
        if outcome.lower() in _SAYS_NOTHING:
            continue
        if outcome.lower() not in _FAILED:
            raise InputError(f"row {number} of {file} has the outcome {outcome[:60]!r}: use succeeded or failed")
        found = next((place for place in (file.parent / batch, Path(batch)) if batch and place.exists()), None)
        if found is None:
            raise InputError(f"row {number} of {file} names the batch {batch[:200]!r}, which does not exist")
        known[found.resolve()] = (batch, _FAILED[outcome.lower()])
    reader = BatchReader(options, ())
    return [Observed(name, reader.read(location), failed) for location, (name, failed) in known.items()]
