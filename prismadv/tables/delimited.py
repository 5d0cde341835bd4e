"""CSV and its kin."""

from typing import Any

import polars as pl

from prismadv.errors import InputError
from prismadv.suite import InputOptions
from prismadv.tables.layout import Layout, find_layout
from prismadv.tables.names import refuse_duplicates, select
from prismadv.tables.table import Column, Table, build_table
from prismadv.tables.text import infer_column


def read_delimited(text: str, options: InputOptions, usual_separator: str) -> Table:
    preferred = options.separator or usual_separator
    if not preferred.isascii() or preferred in '"\r\n\0':
        raise InputError(f"{preferred!r} cannot be a separator")
    layout = find_layout(text, preferred)
    names = select(None).among([name if name.strip() else f"_c{place}" for place, name in enumerate(layout.header)])
    refuse_duplicates(names)
    frame = _read_fields(text, layout, names)
    if len(names) > 1:
        frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    frame = frame.select(pl.when(~pl.all().is_in(["", *(options.nulls or ())])).then(pl.all()).name.keep())
    text_columns = {name.lower() for name in options.text_columns}
    columns = [
        Column(values) if values.name.lower() in text_columns else infer_column(values)
        for values, title in zip(frame, layout.header, strict=True)
        # A separator at the end of every line makes no column.
        if title.strip() or values.null_count() < frame.height
    ]
    return build_table(columns, frame.height, "csv", options.model_copy(update={"separator": layout.separator}))


def _read_fields(text: str, layout: Layout, names: list[str]) -> pl.DataFrame:
    # Arrow's reader, because Polars' fills a short row with nulls and says nothing.
    import pyarrow as pa
    from pyarrow import csv

    ragged: list[Any] = []

    def skip_if_empty(row: Any) -> str:
        if not row.text.replace(layout.separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    body = text[layout.start :].encode()
    if not body.strip():
        return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    try:
        table = csv.read_csv(
            pa.BufferReader(body),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=16 * 2**20),
            csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=skip_if_empty),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowException as error:
        if not ragged:
            raise InputError(str(error)) from error
        row = ragged[0]
        raise InputError(
            f"row {row.number} has {row.actual_columns} fields where the header has {row.expected_columns}, "
            f"with {layout.separator!r} as the separator: {row.text[:60]!r}"
        ) from error
    return pl.DataFrame(table)
