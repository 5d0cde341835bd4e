"""One table as a sample and a clean batch, both CSV."""

import json
from contextlib import suppress
from pathlib import Path
from random import Random

import polars as pl

from prismadv.errors import InputError
from prismadv.evidence.faults import open_sheet
from prismadv.suites.suite import InputOptions
from prismadv.tables import Table, read_sample

MIN_ROWS = 10


def split_table(file: Path, options: InputOptions, seed: int) -> tuple[bytes, bytes]:
    """Random halves, each in the table's order, since tasks may rely on it."""
    table = read_sample(file, options)
    if table.rows < MIN_ROWS:
        raise InputError(f"{file} has {table.rows} rows, and a benchmark needs at least {MIN_ROWS}")
    rows = Random(seed).sample(range(table.rows), table.rows)
    sample, batch = sorted(rows[: table.rows // 2]), sorted(rows[table.rows // 2 :])
    # The layout has no place for options, so a file that needs them is rewritten. Others stay as tasks know them.
    if table.format == "csv" and options == InputOptions():
        with suppress(InputError, UnicodeError):
            sheet = open_sheet(file, table)
            return sheet.take(sample).to_bytes(), sheet.take(batch).to_bytes()
    flat = _flattened(table)
    return flat[sample].write_csv().encode(), flat[batch].write_csv().encode()


def _flattened(table: Table) -> pl.DataFrame:
    return table.frame.with_columns(
        pl.Series(one.name, [None if cell is None else json.dumps(cell, default=str) for cell in one.to_list()])
        for one in table.frame
        if one.dtype == pl.List
    )
