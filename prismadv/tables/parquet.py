"""A Parquet file, or a folder or glob of them as one batch, as Spark writes and reads it."""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from glob import glob
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from prismadv.errors import InputError
from prismadv.suites.suite import InputOptions
from prismadv.tables.chunks import ChunkedFile, Wanted
from prismadv.tables.columns import all_null, as_text
from prismadv.tables.memory import as_table
from prismadv.tables.names import select
from prismadv.tables.table import Table

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CELLS_A_CHUNK = 2**22
# Lists and objects may become Python values, each of which takes the room of many cells.
_CELLS_A_NESTED_VALUE = 128


class ParquetFiles(ChunkedFile):
    """The files and folders in order. Below a folder, `name=value` folders are columns."""

    def __init__(self, location: Path, options: InputOptions, columns: Collection[str] | None) -> None:
        self._options, self._columns, self._alone = options, columns, location.is_file()
        roots = parquet_roots(location) or [location]
        parts = {file: _partition(root, file) for root in roots for file in files_in(root)}
        if not parts:
            raise InputError("it holds no Parquet file")
        self._files = list(parts)
        names = dict.fromkeys(name for partition in parts.values() for name in partition)
        self._keys = [_typed([partition.get(name) for partition in parts.values()]).alias(name) for name in names]
        self._scans, self._heights, empties = [], [], []
        for place, file in enumerate(self._files):
            with self._blaming(file):
                self._scans.append(scan := _scan(file, columns))
                self._heights.append(height := scan.select(pl.len()).collect().item())
                empty = self._with_keys(place, scan.head(0).collect())
                counts = {} if self._alone else scan.select(pl.all().count()).collect(engine="streaming").to_dicts()[0]
            counts = {key.name: height and key[place] is not None for key in self._keys} | counts
            empties.append([values if self._alone or counts[values.name] else all_null(values) for values in empty])
        kinds = defaultdict(set)
        for values in (values for empty in empties for values in empty if values.dtype != pl.Null):
            kinds[values.name].add("number" if values.dtype.is_numeric() else values.dtype.base_type())
        self._mixed = {name for name, found in kinds.items() if len(found) > 1}
        self._unfilled = [{values.name for values in empty if values.dtype == pl.Null} for empty in empties]
        agreed = [self._agreed(place, pl.DataFrame(empty)) for place, empty in enumerate(empties)]
        self._empty = pl.concat(agreed, how="diagonal_relaxed")

    def chunks(self, only: Wanted | None = None) -> Generator[tuple[int, pl.DataFrame], None, None]:
        cells = sum(_CELLS_A_NESTED_VALUE if dtype.is_nested() else 1 for dtype in self._empty.dtypes)
        size = max(_CELLS_A_CHUNK // max(cells, 8), 1)
        starts = ((place, start) for place, height in enumerate(self._heights) for start in range(0, height or 1, size))
        for number, (place, start) in enumerate(starts):
            if only is None or only(number):
                with self._blaming(self._files[place]):
                    rows = self._scans[place].slice(start, size).collect()
                rows = self._agreed(place, self._with_keys(place, rows))
                yield number, rows if self._alone else pl.concat([self._empty, rows], how="diagonal_relaxed")

    def table(self, parts: Sequence[pl.DataFrame]) -> Table:
        frame = pl.concat(parts, rechunk=False)
        # With no column at all, a file without rows would pass for a blank batch.
        table = as_table(frame, self._columns if frame.height else None)
        return replace(table, format="parquet", options=self._options)

    def _with_keys(self, place: int, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.hstack([key.new_from_index(place, rows.height) for key in self._keys if key.name not in rows])

    def _agreed(self, place: int, rows: pl.DataFrame) -> pl.DataFrame:
        """Where the files disagree on what a column is, it is text, as a column with an odd value is."""
        conversions = dict.fromkeys(self._mixed, as_text) | dict.fromkeys(self._unfilled[place], all_null)
        return pl.DataFrame([conversions[v.name](v) if v.name in conversions else v for v in rows])

    @contextmanager
    def _blaming(self, file: Path) -> Iterator[None]:
        try:
            yield
        except pl.exceptions.PolarsError as error:
            if self._alone:
                raise
            raise InputError(f"{file} is not a readable Parquet file: {error}") from error


def _scan(file: Path, columns: Collection[str] | None) -> pl.LazyFrame:
    scan = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
    names = scan.collect_schema().names()
    read = select(columns).to_read(names)
    return scan.select(pl.nth([place for place, name in enumerate(names) if name in read]))


def parquet_roots(location: Path) -> list[Path]:
    """What a folder or a glob stands for. A file's own name is never a glob."""
    if location.exists():
        return [location] if location.is_dir() else []
    matches = map(Path, sorted(glob(str(location), recursive=True)))  # noqa: PTH207 (the pattern may be absolute)
    return [match for match in matches if not _is_marker(match.name)]


def _is_marker(name: str) -> bool:
    """Such as `_SUCCESS`, `_temporary` and checksums."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def files_in(root: Path) -> list[Path]:
    if not root.is_dir():
        return [root]
    return [file for child in sorted(root.iterdir()) if not _is_marker(child.name) for file in files_in(child)]


def _partition(root: Path, file: Path) -> dict[str, str | None]:
    pairs = [folder.split("=", 1) for folder in file.relative_to(root).parts[:-1] if "=" in folder]
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}


def _typed(texts: list[str | None]) -> pl.Series:
    values = pl.Series(texts, dtype=pl.String)
    readings = [values.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64)]
    readings.append(values.str.to_date("%Y-%m-%d", strict=False))
    return next((typed for typed in readings if typed.null_count() == values.null_count()), values)
