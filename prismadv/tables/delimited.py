"""CSV and its kin, of whose text only one block is held at a time."""

import re
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

import polars as pl

from prismadv.errors import InputError
from prismadv.suites.suite import InputOptions
from prismadv.tables.chunks import ChunkedFile, Rewind, Wanted
from prismadv.tables.columns import Column
from prismadv.tables.csv_layout import Layout, find_layout
from prismadv.tables.csv_remarks import HEAD_ROWS, remarks_on
from prismadv.tables.json_values import MAX_RECORD_BYTES, TOO_LARGE
from prismadv.tables.names import refuse_duplicates, select
from prismadv.tables.table import Table, build_table
from prismadv.tables.text import as_written, infer_column, packed
from prismadv.tables.typed_blocks import after_examples, may_have_long_line, regular_rows

_HEAD_CHARACTERS = _BLOCK_CHARACTERS = 2**22


class DelimitedFile(ChunkedFile):
    """Its chunks have the columns that are read, as text or as expected. The layout is known once a chunk has been."""

    layout: Layout

    def __init__(self, rewind: Rewind, options: InputOptions, separator: str, columns: Collection[str] | None) -> None:
        """`separator` is the usual one for the file's suffix."""
        self._rewind, self._options, self._selection = rewind, options, select(columns)
        self._preferred = options.separator or separator
        if not self._preferred.isascii() or self._preferred in '"\r\n\0':
            raise InputError(f"{self._preferred!r} cannot be a separator")
        # The first rows and the last, of `_rows` in all.
        self._ends, self._rows = pl.DataFrame(), 0
        self._untitled: set[str] = set()

    def chunks(self, only: Wanted | None = None) -> Generator[tuple[int, pl.DataFrame], None, None]:
        first, rest = self._rewind()
        head = first + rest.read(_HEAD_CHARACTERS)
        self.layout = layout = find_layout(head, self._preferred)
        names = [name if name.strip() else f"_c{place}" for place, name in enumerate(layout.header)]
        refuse_duplicates(select(None).among(names))
        self._untitled = set(names) - set(layout.header)
        read = self._selection.to_read(names)
        pieces = chain([head[layout.start :]], iter(lambda: rest.read(_BLOCK_CHARACTERS), ""))
        ends, rows, empty = pl.DataFrame(schema=dict.fromkeys(names, pl.String)), 0, set(self._untitled)
        # Errors count the rows as they stand in the file, with those that hold only spaces.
        written = 0
        for number, (text, pending) in enumerate(_cut_at_rows(pieces, layout.separator)):
            if only is not None and not only(number):
                continue
            typed = None
            if self.examples is not None and rows > HEAD_ROWS:
                schema = self.examples.frame.schema
                types = {name: schema.get(name, pl.String()) for name in read}
                typed = regular_rows(text, layout.separator, names, types, self._options.nulls or (), empty)
            # Of a regular block, only the last row is needed as text.
            block = _parse(text if typed is None else text[text.rfind("\n", 0, -1) + 1 :], written, layout, names)
            written += (block if typed is None else typed).height
            if len(pending) > 2 * MAX_RECORD_BYTES:
                raise InputError(f"row {written + 1} is {TOO_LARGE}, or has a quote that is never closed")
            if len(names) > 1 and (block.to_series().str.strip_chars() == "").any():
                block = block.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
            ends = _ends_of(ends.vstack(_ends_of(block)))
            empty -= {name for name in empty if self._with_nulls(block[[name]])[name].count()}
            chunk = pl.DataFrame([values for values in block if values.name in read]) if typed is None else typed
            rows += chunk.height
            yield number, chunk
        if pending:
            raise InputError(f"row {written + 1} has a quote that is never closed")
        if only is None:
            self._ends, self._rows = pl.DataFrame([values for values in ends if values.name not in empty]), rows

    def table(self, parts: Sequence[pl.DataFrame]) -> Table:
        if table := after_examples(self.examples, sum(map(len, parts[:-1])), self._with_nulls(parts[-1])):
            return table
        joined = (pl.concat(list(alike), rechunk=False) for _, alike in groupby(parts, lambda part: part.dtypes))
        frames = list(map(self._with_nulls, joined))
        return self._typed({name: [f[name] for f in frames] for name in frames[0].columns}, sum(map(len, frames)))

    def whole(self) -> Table:
        """In less room than `table` would take for all chunks."""
        chunks: dict[str, list[pl.Series]] = {}
        for _, block in self.chunks():
            for values in self._with_nulls(block) if block.height or not chunks else ():
                chunks.setdefault(values.name, []).append(packed(values))
        return self._typed(chunks, self._rows)

    @property
    def names(self) -> list[str]:
        """Like the remarks, they are known once all chunks have been read."""
        return self._ends.columns

    def remarks(self) -> tuple[str, ...]:
        return remarks_on(self._with_nulls(self._ends), self._rows, self._found_options())

    def _found_options(self) -> InputOptions:
        found = {"separator": self.layout.separator, "title_rows": self.layout.title_lines}
        return self._options.model_copy(update=found)

    def _with_nulls(self, texts: pl.DataFrame) -> pl.DataFrame:
        nulls = self._options.nulls
        text = pl.col(pl.String)
        return texts.with_columns(pl.when(~text.is_in(["", *nulls]) if nulls else text != "").then(text).name.keep())

    def _typed(self, chunks: dict[str, list[pl.Series]], rows: int) -> Table:
        text_columns = {name.lower() for name in self._options.text_columns}
        columns = []
        for name in list(chunks):
            # Taken out, so that a column's text is freed once it is typed.
            parts = chunks.pop(name)
            # A separator at the end of every line makes no column.
            if name not in self._untitled or any(part.count() for part in parts):
                columns.append(Column(as_written(parts)) if name.lower() in text_columns else infer_column(parts))
        return replace(build_table(columns, rows, "csv"), options=self._found_options())


def _ends_of(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.head(HEAD_ROWS).vstack(rows.tail(1)).rechunk() if rows.height > HEAD_ROWS else rows


def _cut_at_rows(pieces: Iterable[str], separator: str) -> Iterator[tuple[str, str]]:
    """For each piece of text, the rows that it completes, and what is left of the next.

    Cut here, since Arrow would read a stream on a thread that can hang the exit after an error.
    """
    within_field = f"[^{re.escape(separator)}\\r\\n]"
    # A quote opens only at the start of a field. Without the atomic groups, Python before 3.11.5 matches wrongly.
    whole_rows = re.compile(rf'(?:(?>(?:[^"\r\n]++|(?>(?<={within_field})"|"(?:[^"]++|"")*+"))*+[\r\n]))*+')
    pending = ""
    for piece in chain(pieces, ["\n"]):
        text = pending + piece
        found = whole_rows.match(text) if '"' in text else None
        end = found.end() if found else max(text.rfind("\n"), text.rfind("\r")) + 1
        pending = text[end:]
        yield text[:end], pending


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
    block = pl.DataFrame(table)
    if '"' in text or may_have_long_line(text):
        sizes = block.select(pl.sum_horizontal(pl.all().str.len_bytes()) + block.width - 1).to_series()
        for place in (sizes > MAX_RECORD_BYTES).arg_true():
            raise InputError(f"row {rows_before + place + 1} is {TOO_LARGE}")
    return block
