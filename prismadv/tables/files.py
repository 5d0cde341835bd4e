"""Samples and batches on disk."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import polars as pl

from prismadv.errors import InputError
from prismadv.suite import InputOptions
from prismadv.tables.delimited import read_delimited
from prismadv.tables.memory import as_table
from prismadv.tables.records import decode_records
from prismadv.tables.table import NO_OPTIONS, Table
from prismadv.tables.text import null_spellings, text_columns

_ARROW_STREAM = b"\xff\xff\xff\xff"


def read_table(path: str | PathLike[str], options: InputOptions = NO_OPTIONS) -> Table:
    """Read delimited text, Parquet, JSON Lines or Arrow."""
    file = Path(path)
    try:
        return _parse(file.read_bytes(), file.suffix.lower(), options)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}") from error
    except (InputError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"cannot read {file}: {str(error).strip().splitlines()[0]}") from error


def read_sample(path: str | PathLike[str], options: InputOptions = NO_OPTIONS) -> Table:
    """Read a sample, and work out the options under which later batches read like it."""
    table = read_table(path, options)
    if table.rows == 0 or table.frame.width == 0:
        raise InputError(f"the sample {path} has no {'columns' if table.rows else 'rows'}")
    if table.format == "csv" and options.nulls is None and (nulls := null_spellings(table)):
        table = read_table(path, table.options.model_copy(update={"nulls": nulls}))
    names = tuple(dict.fromkeys(options.text_columns + text_columns(table)))
    return replace(table, options=table.options.model_copy(update={"text_columns": names}))


def _parse(content: bytes, suffix: str, options: InputOptions) -> Table:
    if suffix in (".parquet", ".pq") or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        return replace(as_table(pl.read_parquet(content)), format="parquet", options=options)
    if suffix in (".arrow", ".arrows", ".feather", ".ipc") or content.startswith((b"ARROW1\0", _ARROW_STREAM)):
        frame = pl.read_ipc_stream(content) if content.startswith(_ARROW_STREAM) else pl.read_ipc(content)
        return replace(as_table(frame), format="arrow", options=options)
    if content.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise InputError("it is a workbook or an archive; give CSV, Parquet, JSON Lines or Arrow")
    text = _decode(content, options.encoding or "utf-8")
    if suffix in (".jsonl", ".ndjson", ".json") or text.startswith('{"'):
        return replace(_read_json_lines(text), options=options)
    return read_delimited(text, options, "\t" if suffix in (".tsv", ".tab") else ",")


def _decode(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a known encoding") from error
    except UnicodeError as error:
        raise InputError(f"it is not {encoding} text; name its encoding with --encoding") from error


def _read_json_lines(text: str) -> Table:
    lines = [(number, line) for number, line in enumerate(text.encode().splitlines(), 1) if line.strip()]
    table, undecodable = decode_records([line for _, line in lines])
    for position, reason in undecodable.items():
        raise InputError(f"line {lines[position][0]} is {reason} (JSON Lines has one object a line)")
    return table
