"""A batch that is a folder with a file for each table."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from prismadv.errors import InputError, os_errors
from prismadv.suites.suite import InputOptions, InputTable, Suite
from prismadv.tables.files import BatchReader, read_quietly
from prismadv.tables.table import Table

_SUFFIXES = frozenset(
    {"", ".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", ".json", ".parquet", ".pq"}
    | {".arrow", ".arrows", ".feather", ".ipc"}
)


def files_of_tables(folder: Path, tables: Sequence[InputTable]) -> dict[str, Path]:
    """By the sample's file name, or else by its stem or the table's name, in any format and letter case."""
    with os_errors(f"cannot read {folder}"):
        entries = sorted(folder.iterdir())
    found = {table.name: entry for table in tables for entry in entries if entry.name == table.file}
    for table in (table for table in tables if table.name not in found):
        free = [entry for entry in entries if entry not in found.values()]
        # Of data.csv and data.jsonl, the stem says nothing.
        others = {name.lower() for other in tables if other != table for name in (other.name, Path(other.file).stem)}
        stems = {table.name.lower()} | ({Path(table.file).stem.lower()} - others)
        matches = [entry for entry in free if entry.name.lower() == table.file.lower()] or [
            entry for entry in free if entry.stem.lower() in stems and entry.suffix.lower() in _SUFFIXES
        ]
        if len(matches) > 1:
            names = " and ".join(entry.name for entry in matches)
            raise InputError(f"cannot tell which file of {folder} is the table {table.name!r}: it has {names}")
        if matches:
            found[table.name] = matches[0]
    return {table.name: found[table.name] for table in tables if table.name in found}


class FolderReader:
    """Reads each table as its sample was read, or as `stated` changes that."""

    def __init__(self, suite: Suite, stated: Callable[[InputOptions], InputOptions] = lambda options: options) -> None:
        self.tables = suite.tables
        self._options = {table.name: stated(suite.input_of(table.name)) for table in suite.tables}
        self._readers = {
            name: BatchReader(options, suite.columns_of(name), suite.input_of(name))
            for name, options in self._options.items()
        }

    def takes(self, path: str | PathLike[str]) -> bool:
        """Anything else, such as a folder of Parquet parts, is the first table alone."""
        if not self.tables or not Path(path).is_dir():
            return False
        return bool(files_of_tables(Path(path), self.tables)) or not any(Path(path).rglob("*.parquet"))

    def first_of(self, batch: Path) -> Path:
        """The file of a batch's first table."""
        if not self.takes(batch):
            return batch
        if (file := files_of_tables(batch, self.tables).get(self.tables[0].name)) is None:
            raise InputError(f"cannot read {batch}: it has no file for the table {self.tables[0].name!r}")
        return file

    def read(self, folder: str | PathLike[str], *, all_columns: bool = False, remarks: bool = True) -> dict[str, Table]:
        files = files_of_tables(Path(folder), self.tables)
        if not files:
            wanted = ", ".join(table.file for table in self.tables)
            raise InputError(f"cannot read {folder}: it has no file for any of the suite's tables ({wanted})")
        if not remarks:
            return {name: read_quietly(file, self._options[name]) for name, file in files.items()}
        return {name: self._readers[name].read(file, all_columns=all_columns) for name, file in files.items()}
