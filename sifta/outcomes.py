"""The batches that an outcomes file names, read for learning."""

from functools import partial
from os import PathLike
from pathlib import Path

import polars as pl

from prismadv.assessment.backtest.result import RESULT_FILE
from prismadv.assessment.outcomes import listed_outcomes
from prismadv.errors import InputError
from prismadv.suites.suite import InputOptions
from prismadv.tables import Table
from prismadv.tables.files import BatchReader, read_quietly
from prismadv.tables.folders import FolderReader
from sifta.observed import Observed


def known_outcomes(path: str | PathLike[str]) -> dict[Path, tuple[str, bool]]:
    """Each batch's name, and whether the task last failed. Paths are relative to the file or the working folder."""
    file = Path(path)
    known: dict[Path, tuple[str, bool]] = {}
    for number, batch, failed in listed_outcomes(file):
        found = next((place for place in (file.parent / batch, Path(batch)) if batch and place.exists()), None)
        if found is None:
            raise InputError(f"row {number} of {file} names the batch {batch[:200]!r}, which does not exist")
        known[found.resolve()] = (batch, failed)
    return known


def read_outcomes(
    path: str | PathLike[str], options: InputOptions, folders: FolderReader | None = None
) -> list[Observed]:
    """`folders` reads the batches that hold several tables."""
    known = known_outcomes(path)
    is_backtest = Path(path).with_name(RESULT_FILE).exists()
    read = partial(read_quietly, options=options) if is_backtest else BatchReader(options, ()).read

    def observed(name: str, location: Path, failed: bool) -> Observed:
        if folders is None or not folders.takes(location):
            return Observed(name, read(location), failed)
        tables = folders.read(location, all_columns=True, remarks=not is_backtest)
        first = tables.get(folders.tables[0].name) or Table(pl.DataFrame())
        return Observed(name, first, failed, layout=folders.tables, tables=tables)

    return [observed(name, location, failed) for location, (name, failed) in known.items()]
