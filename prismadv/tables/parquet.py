"""A folder or glob of Parquet files as one batch, as Spark writes and reads it."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from prismadv.errors import InputError
from prismadv.tables.table import as_text

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet_file(file: Path) -> pl.DataFrame:
    return pl.read_parquet(file.absolute(), glob=False, hive_partitioning=False)


def read_parquet_parts(roots: Iterable[Path]) -> pl.DataFrame:
    """The files and folders in order. Below a folder, `name=value` folders are columns."""
    parts = {file: _partition(root, file) for root in roots for file in _files(root)}
    if not parts:
        raise InputError("it holds no Parquet file")
    names = dict.fromkeys(name for partition in parts.values() for name in partition)
    keys = {name: _typed([partition.get(name) for partition in parts.values()]) for name in names}
    frames = []
    for place, file in enumerate(parts):
        try:
            frame = read_parquet_file(file)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{file} is not a readable Parquet file: {error}") from error
        added = [values.new_from_index(place, frame.height).alias(name) for name, values in keys.items()]
        frames.append(frame.hstack([values for values in added if values.name not in frame.columns]))
    return pl.concat(_reconciled(frames), how="diagonal_relaxed", rechunk=False)


def is_marker(name: str) -> bool:
    """Such as `_SUCCESS`, `_temporary` and checksums."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _files(root: Path) -> list[Path]:
    if not root.is_dir():
        return [root]
    return [file for child in sorted(root.iterdir()) if not is_marker(child.name) for file in _files(child)]


def _partition(root: Path, file: Path) -> dict[str, str | None]:
    pairs = [folder.split("=", 1) for folder in file.relative_to(root).parts[:-1] if "=" in folder]
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}


def _typed(texts: list[str | None]) -> pl.Series:
    values = pl.Series(texts, dtype=pl.String)
    readings = [values.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64)]
    readings.append(values.str.to_date("%Y-%m-%d", strict=False))
    return next((typed for typed in readings if typed.null_count() == values.null_count()), values)


def _reconciled(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Where the files disagree on what a column is, it is text, as a column with an odd value is."""
    kinds = defaultdict(set)
    for values in (values for frame in frames for values in frame):
        if values.null_count() < len(values):
            kinds[values.name].add("number" if values.dtype.is_numeric() else values.dtype.base_type())

    def agreed(values: pl.Series) -> pl.Series:
        if values.null_count() == len(values):
            return pl.Series(values.name, dtype=pl.Null).extend_constant(None, len(values))
        return as_text(values) if len(kinds[values.name]) > 1 else values

    return [pl.DataFrame([agreed(values) for values in frame]) for frame in frames]
