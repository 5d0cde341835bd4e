"""Samples and batches on disk."""

import io
import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TextIO

import polars as pl

from prismadv.errors import InputError
from prismadv.suites.suite import InputOptions
from prismadv.tables.chunks import ChunkedFile
from prismadv.tables.csv_remarks import remark_on_header, remark_on_layout
from prismadv.tables.delimited import DelimitedFile
from prismadv.tables.json_lines import LONGEST_LINE, JsonLinesFile
from prismadv.tables.memory import as_table
from prismadv.tables.parquet import ParquetFiles, parquet_roots
from prismadv.tables.table import NO_OPTIONS, Table
from prismadv.tables.text import null_spellings, text_columns

_ARROW_STREAM = b"\xff\xff\xff\xff"
# The magic number and the first byte of a page's header or of the footer: a CSV header may begin with PAR1 too.
_PARQUET = b"PAR1\x15"

_log = logging.getLogger(__name__)


def read_table(path: str | PathLike[str], options: InputOptions = NO_OPTIONS) -> Table:
    """Read delimited text, JSON Lines, Arrow, or a file, folder or glob of Parquet. Remarks are logged as warnings."""
    return _remarked(path, read_quietly(path, options))


def read_sample(path: str | PathLike[str], options: InputOptions = NO_OPTIONS) -> Table:
    """Read a sample, and work out the options under which later batches read like it."""
    table = read_quietly(path, options)
    if table.rows == 0 or table.frame.width == 0:
        raise InputError(f"the sample {path} has no {'columns' if table.rows else 'rows'}")
    if table.format == "csv" and options.nulls is None and (nulls := null_spellings(table.frame)):
        table = read_quietly(path, table.options.model_copy(update={"nulls": nulls}))
    texts = text_columns(values for values in table.frame if values.name not in table.arrived_as)
    names = tuple(dict.fromkeys(options.text_columns + texts))
    return _remarked(path, replace(table, options=table.options.model_copy(update={"text_columns": names})))


def read_quietly(path: str | PathLike[str], options: InputOptions) -> Table:
    """Its remarks are not logged, as for a file whose faults are meant."""
    with _opened(Path(path), options, None) as file:
        table = _whole(file)
    return replace(table, remarks=file.remarks()) if isinstance(file, DelimitedFile) else table


class BatchReader:
    """Reads batches for a suite that reads `columns`. They mostly share a header, so that is remarked on once."""

    def __init__(self, options: InputOptions, columns: Collection[str], sample: InputOptions | None = None) -> None:
        """`sample` is how the suite's sample was read, if the options differ from that."""
        self._options = options
        self._columns = columns
        self._sample = sample or options
        self._said: set[str] = set()

    def read(self, path: str | PathLike[str], *, all_columns: bool = True) -> Table:
        with _opened(Path(path), self._options, None if all_columns else self._columns) as file:
            table = _whole(file)
        return _remarked(path, replace(table, remarks=self._new_remarks(file)))

    @contextmanager
    def open(self, path: str | PathLike[str], *, whole: bool = False) -> Iterator[ChunkedFile | Table]:
        """With the suite's columns only. What is small, or cannot be read twice or in chunks, comes as a table."""
        with _opened(Path(path), self._options, self._columns) as file:
            if whole or isinstance(file, Table) or not (Path(path).is_file() or isinstance(file, ParquetFiles)):
                yield _whole(file)
            else:
                yield file.if_small() or file
        _say(path, self._new_remarks(file))

    def _new_remarks(self, file: ChunkedFile | Table) -> tuple[str, ...]:
        if not isinstance(file, DelimitedFile):
            return ()
        on_header = (remark_on_layout(file.layout, self._sample), remark_on_header(file.names, self._columns))
        new = [remark for remark in on_header if remark and remark not in self._said]
        self._said.update(new)
        general = remark_on_header(file.names)
        return (*new, *(remark for remark in file.remarks() if remark != general))


def _remarked(path: str | PathLike[str], table: Table) -> Table:
    _say(path, table.remarks)
    return table


def _say(path: str | PathLike[str], remarks: tuple[str, ...]) -> None:
    for remark in remarks:
        _log.warning("prismadv: in %r, %s", str(path), remark)


def _whole(file: ChunkedFile | Table) -> Table:
    return file if isinstance(file, Table) else file.whole()


@contextmanager
def _opened(location: Path, options: InputOptions, columns: Collection[str] | None) -> Iterator[ChunkedFile | Table]:
    """Whatever goes wrong while it is read is said of the file."""
    try:
        if parquet_roots(location):
            yield ParquetFiles(location, options, columns)
        else:
            with location.open("rb") as stream:
                yield _of_its_format(location, stream, options, columns)
    except OSError as error:
        raise InputError(f"cannot read {location}: {error.strerror or error}") from error
    except UnicodeError as error:
        advice = f"it is not {options.encoding or 'utf-8'} text; name its encoding with --encoding"
        raise InputError(f"cannot read {location}: {advice}") from error
    except (InputError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"cannot read {location}: {str(error).strip().splitlines()[0]}") from error


def _of_its_format(
    file: Path, stream: io.BufferedReader, options: InputOptions, columns: Collection[str] | None
) -> ChunkedFile | Table:
    start, suffix, is_file = stream.peek(8), file.suffix.lower(), file.is_file()
    if suffix in (".parquet", ".pq") or start.startswith(_PARQUET):
        if is_file:
            return ParquetFiles(file, options, columns)
        return replace(as_table(pl.read_parquet(stream.read())), format="parquet", options=options)
    if suffix in (".arrow", ".arrows", ".feather", ".ipc") or start.startswith((b"ARROW1\0", _ARROW_STREAM)):
        read = pl.read_ipc_stream if start.startswith(_ARROW_STREAM) else pl.read_ipc
        return replace(as_table(read(stream.read())), format="arrow", options=options)
    if start.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise InputError("it is a workbook or an archive; give CSV, Parquet, JSON Lines or Arrow")
    encoding = options.encoding or "utf-8"
    try:
        text = io.TextIOWrapper(stream, encoding, newline="")
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a known encoding") from error

    def first_line() -> str:
        return text.readline(LONGEST_LINE + 1).removeprefix("\ufeff")

    def rewind() -> tuple[str, TextIO]:
        """A pipe can be read only once."""
        if not is_file:
            return first, text
        text.seek(0)
        return first_line(), text

    first = first_line()
    if suffix in (".jsonl", ".ndjson", ".json") or first.startswith('{"'):
        return JsonLinesFile(rewind, options, columns)
    return DelimitedFile(rewind, options, "\t" if suffix in (".tsv", ".tab") else ",", columns)
