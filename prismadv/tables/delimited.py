"""CSV and its kin. The text streams through Arrow's reader, and is typed one column at a time."""

import io
from collections.abc import Callable, Iterator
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
from prismadv.tables.text import infer_column

_BLOCK_BYTES = 4 * MAX_RECORD_BYTES
# Arrow lets a quote stay open to the end of the file; then this row, added below the last, is swallowed too.
_LAST_ROW = "\N{SYMBOL FOR END OF TEXT}"


def read_delimited(head: str, rest: TextIO, options: InputOptions, usual_separator: str) -> Table:
    """`head` is the start of the text, which has been read from `rest` already."""
    preferred = options.separator or usual_separator
    if not preferred.isascii() or preferred in '"\r\n\0':
        raise InputError(f"{preferred!r} cannot be a separator")
    layout = find_layout(head, preferred)
    names = select(None).among([name if name.strip() else f"_c{place}" for place, name in enumerate(layout.header)])
    refuse_duplicates(names)
    last_row = f"\n{_LAST_ROW}{layout.separator * (len(names) - 1)}\n"
    pieces = chain([head[layout.start :]], iter(lambda: rest.read(2**20), ""), [last_row])
    fields = _read_fields(io.BufferedReader(_Encoded(pieces)), layout, names)
    filled = _filled_rows(fields)
    rows = int(filled.sum())
    nulls = ["", *(options.nulls or ())]
    text_columns = {name.lower() for name in options.text_columns}
    columns, ends = [], []
    for name, title in zip(names, layout.header, strict=True):
        # Taken out of the table, so that a column's text is freed once it is typed.
        values, fields = pl.Series(name, fields[name]), fields.drop_columns([name])
        values = values if rows == len(filled) else values.filter(filled)
        missing = values.is_in(nulls)
        values = values.set(missing, None) if missing.any() else values
        # A separator at the end of every line makes no column.
        if title.strip() or values.null_count() < rows:
            ends.append(pl.Series(name, [*values[: min(HEAD_ROWS, max(rows - 1, 0))], *values.tail(1)], pl.String))
            columns.append(Column(values) if name.lower() in text_columns else infer_column(values))
    options = options.model_copy(update={"separator": layout.separator})
    remarks = remarks_on(pl.DataFrame(ends), rows, options)
    return build_table(columns, rows, "csv", options, remarks)


class _Encoded(io.RawIOBase):
    """Pieces of text as the stream of UTF-8 that Arrow reads."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = filter(None, pieces)
        self._piece = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._piece.readinto(buffer):
            return count
        self._piece = io.BytesIO(next(self._pieces, "").encode())
        return self._piece.readinto(buffer)


def _read_fields(stream: io.BufferedIOBase, layout: Layout, names: list[str]) -> Any:
    # Arrow's reader, because Polars' fills a short row with nulls and says nothing.
    import pyarrow as pa
    from pyarrow import csv

    ragged: list[Any] = []
    try:
        table = csv.read_csv(
            stream,
            csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                invalid_row_handler=_skip_if_empty(layout.separator, ragged),
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            # Arrow's own pool keeps what is freed, which Polars then cannot use.
            memory_pool=pa.system_memory_pool(),
        )
    except pa.ArrowException as error:
        if not ragged:
            cause = f"a row is {TOO_LARGE}, or has a quote that is never closed" if "straddl" in str(error) else error
            raise InputError(str(cause)) from error
        row = ragged[0]
        if _LAST_ROW in row.text:
            raise InputError(f"row {row.number} has a quote that is never closed") from error
        raise InputError(
            f"row {row.number} has {row.actual_columns} fields where the header has {row.expected_columns}, "
            f"with {layout.separator!r} as the separator: {row.text[:60]!r}"
        ) from error
    if table[0][-1].as_py() != _LAST_ROW:
        raise InputError(f"row {table.num_rows} has a quote that is never closed")
    return table.slice(0, table.num_rows - 1)


def _skip_if_empty(separator: str, ragged: list[Any]) -> Callable[[Any], str]:
    def handle(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    return handle


def _filled_rows(fields: Any) -> pl.Series:
    """Which rows hold something; in a single column, all do. Refuses a row beyond the limit."""
    filled = pl.Series(dtype=pl.Boolean)
    for batch in fields.to_batches():
        frame = pl.DataFrame(batch)
        sizes = frame.select(pl.sum_horizontal(pl.all().str.len_bytes()) + frame.width - 1).to_series()
        for place in (sizes > MAX_RECORD_BYTES).arg_true():
            raise InputError(f"row {len(filled) + place + 1} is {TOO_LARGE}")
        holds = pl.any_horizontal(pl.all().str.strip_chars() != "") | (frame.width == 1)
        filled.append(frame.select(holds).to_series())
    return filled
