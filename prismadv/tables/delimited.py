"""CSV and its kin, of whose text only one block is held at a time."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TextIO

import polars as pl

from prismadv.errors import InputError
from prismadv.suite import InputOptions
from prismadv.tables.layout import Layout, find_layout
from prismadv.tables.names import refuse_duplicates, select
from prismadv.tables.records import MAX_RECORD_BYTES, TOO_LARGE
from prismadv.tables.remarks import HEAD_ROWS, remarks_on
from prismadv.tables.table import Column, Table, build_table
from prismadv.tables.text import as_written, infer_column, packed

_BLOCK_CHARACTERS = 2**22


def read_delimited(head: str, rest: TextIO, options: InputOptions, usual_separator: str) -> Table:
    """`head` is the start of the text, which has been read from `rest` already."""
    preferred = options.separator or usual_separator
    if not preferred.isascii() or preferred in '"\r\n\0':
        raise InputError(f"{preferred!r} cannot be a separator")
    layout = find_layout(head, preferred)
    names = select(None).among([name if name.strip() else f"_c{place}" for place, name in enumerate(layout.header)])
    refuse_duplicates(names)
    pieces = chain([head[layout.start :]], iter(lambda: rest.read(_BLOCK_CHARACTERS), ""))
    nulls = ["", *(options.nulls or ())]
    chunks: dict[str, list[pl.Series]] = {name: [] for name in names}
    ends = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    rows = 0
    for block in _read_blocks(pieces, layout, names):
        if len(names) > 1 and (block.to_series().str.strip_chars() == "").any():
            block = block.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
        block = block.select(pl.when(~pl.all().is_in(nulls)).then(pl.all()).name.keep())
        if not block.height and chunks[names[0]]:
            continue
        rows += block.height
        ends = ends.vstack(block)
        if ends.height > HEAD_ROWS:
            ends = ends.head(HEAD_ROWS).vstack(ends.tail(1)).rechunk()
        for values in block:
            chunks[values.name].append(packed(values))
    text_columns = {name.lower() for name in options.text_columns}
    columns = []
    for name, title in zip(names, layout.header, strict=True):
        # Taken out, so that a column's text is freed once it is typed.
        parts = chunks.pop(name)
        # A separator at the end of every line makes no column.
        if title.strip() or any(part.count() for part in parts):
            columns.append(Column(as_written(parts)) if name.lower() in text_columns else infer_column(parts))
    options = options.model_copy(update={"separator": layout.separator})
    remarks = remarks_on(pl.DataFrame([ends[column.values.name] for column in columns]), rows, options)
    return build_table(columns, rows, "csv", options, remarks)


def _read_blocks(pieces: Iterable[str], layout: Layout, names: list[str]) -> Iterator[pl.DataFrame]:
    """Cut here at the ends of rows: Arrow would read a stream on a thread that can hang the exit after an error."""
    within_field = f"[^{re.escape(layout.separator)}\\r\\n]"
    # A quote opens only at the start of a field.
    whole_rows = re.compile(rf'(?:(?:[^"\r\n]++|(?<={within_field})"|"(?:[^"]++|"")*+")*+[\r\n])*+')
    rows, pending = 0, ""
    for piece in chain(pieces, ["\n"]):
        text = pending + piece
        found = whole_rows.match(text) if '"' in text else None
        end = found.end() if found else max(text.rfind("\n"), text.rfind("\r")) + 1
        block, pending = _parse(text[:end], rows, layout, names), text[end:]
        sizes = block.select(pl.sum_horizontal(pl.all().str.len_bytes()) + block.width - 1).to_series()
        for place in (sizes > MAX_RECORD_BYTES).arg_true():
            raise InputError(f"row {rows + place + 1} is {TOO_LARGE}")
        rows += block.height
        if len(pending) > 2 * MAX_RECORD_BYTES:
            raise InputError(f"row {rows + 1} is {TOO_LARGE}, or has a quote that is never closed")
        yield block
    if pending:
        raise InputError(f"row {rows + 1} has a quote that is never closed")


def _parse(text: str, rows_before: int, layout: Layout, names: list[str]) -> pl.DataFrame:
    # Arrow's reader, because Polars' fills a short row with nulls and says nothing.
    import pyarrow as pa
    from pyarrow import csv

    ragged: list[Any] = []

    def skip_if_empty(row: Any) -> str:
        if not row.text.replace(layout.separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    if not text.strip("\r\n"):
        return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    body = text.encode()
    try:
        table = csv.read_csv(
            pa.BufferReader(body),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(body) + 1),
            csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=skip_if_empty),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowException as error:
        if not ragged:
            raise InputError(str(error)) from error
        row = ragged[0]
        raise InputError(
            f"row {rows_before + row.number} has {row.actual_columns} fields where the header has "
            f"{row.expected_columns}, with {layout.separator!r} as the separator: {row.text[:60]!r}"
        ) from error
    return pl.DataFrame(table)
