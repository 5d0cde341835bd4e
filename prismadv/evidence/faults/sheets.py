"""A table's file, open for editing. What is not edited stays as it was written."""

import io
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Protocol, Self

import orjson

from prismadv.errors import InputError
from prismadv.evidence.faults.shapes import Reshape, edited
from prismadv.evidence.profile import RecordTree
from prismadv.predicates.paths import FieldPath
from prismadv.tables import Table
from prismadv.tables.csv_layout import find_layout

Cell = bool | int | float | str | Reshape | None


class Sheet(Protocol):
    """Each edit gives a new sheet. Rows count from 0, as in the `Table` of the file. In JSON a column is a path."""

    def can_edit(self, column: str) -> bool: ...
    def with_cells(self, column: str, cells: Mapping[int, Cell]) -> Self: ...
    def with_column(self, column: str, text: str) -> Self: ...
    def without(self, columns: Collection[str]) -> Self: ...
    def take(self, rows: Sequence[int]) -> Self: ...
    def to_bytes(self) -> bytes: ...


def open_sheet(file: Path, table: Table) -> Sheet:
    """`table` is what was read from the file."""
    if table.format not in ("csv", "jsonl", "parquet") or not file.is_file():
        raise InputError(f"{file} is not one file of delimited text, JSON Lines or Parquet")
    sheet: _Delimited | _JsonLines | _Parquet
    if table.format == "parquet":
        from pyarrow import parquet

        sheet = _Parquet(parquet.ParquetFile(file).read())
    else:
        encoding = table.options.encoding or "utf-8"
        text = file.read_bytes().decode(encoding)
        if table.format == "csv":
            sheet = _Delimited.parse(text, table.options.separator or ",", encoding)
        else:
            lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
            records = [line.rstrip("\r\n") for line in lines if line.strip()]
            sheet = _JsonLines(records, encoding, RecordTree(table.records()))
    if len(sheet.records) != table.rows:
        raise InputError(f"the rows of {file} cannot be told apart well enough to edit them")
    return sheet


@dataclass(frozen=True)
class _Delimited:
    preamble: str
    header: str
    names: list[str]
    records: list[str]
    separator: str
    newline: str
    encoding: str

    @classmethod
    def parse(cls, text: str, separator: str, encoding: str) -> Self:
        mark = "\ufeff" * text.startswith("\ufeff")
        text = text.removeprefix(mark)
        layout = find_layout(text, separator)
        cell = _field_pattern(layout.separator)
        record = re.compile(rf"({cell}(?:{re.escape(layout.separator)}{cell})*+)(\r\n?|\n|\Z)")
        header = [found for found in record.finditer(text, 0, layout.start) if found[1]][-1]
        names = [name if name.strip() else f"_c{place}" for place, name in enumerate(layout.header)]
        records = [found[1] for found in record.finditer(text, layout.start) if found[1]]
        if len(names) > 1:
            records = [line for line in records if line.replace(layout.separator, "").replace('""', "").strip()]
        return cls(mark + text[: header.start()], header[1], names, records, layout.separator, header[2], encoding)

    def can_edit(self, column: str) -> bool:
        return column in self.names

    def with_cells(self, column: str, cells: Mapping[int, Cell]) -> Self:
        records, place = list(self.records), self.names.index(column)
        # A boolean is spelt as in its column, or the spelling would be a second fault.
        spelt = {}
        if any(isinstance(cell, bool) for cell in cells.values()):
            spelt = {(field := self._fields(record)[place]).strip('" ').capitalize(): field for record in records}
        for row, cell in cells.items():
            fields = self._fields(records[row])
            fields[place] = spelt.get(str(cell), str(cell)) if isinstance(cell, bool) else self._written(cell)
            # A blank line would be no row at all.
            records[row] = self.separator.join(fields) or '""'
        return replace(self, records=records)

    def with_column(self, column: str, text: str) -> Self:
        records = [self.separator.join([*self._fields(record), self._written(text)]) for record in self.records]
        header = self.header + self.separator + self._written(column)
        return replace(self, header=header, names=[*self.names, column], records=records)

    def without(self, columns: Collection[str]) -> Self:
        kept = [place for place, name in enumerate(self.names) if name not in columns]
        header, *records = (
            self.separator.join(fields[place] for place in kept)
            for fields in map(self._fields, [self.header, *self.records])
        )
        return replace(self, header=header, names=[self.names[place] for place in kept], records=records)

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, records=[self.records[row] for row in rows])

    def to_bytes(self) -> bytes:
        text = self.preamble + self.newline.join([self.header, *self.records, ""])
        return text.encode(self.encoding, errors="replace")

    def _written(self, cell: Cell) -> str:
        text = "" if cell is None else str(cell)
        needs_quotes = any(mark in text for mark in (self.separator, '"', "\r", "\n"))
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    def _fields(self, record: str) -> list[str]:
        if '"' not in record:
            return record.split(self.separator)
        return re.findall(f"({_field_pattern(self.separator)}){re.escape(self.separator)}", record + self.separator)


def _field_pattern(separator: str) -> str:
    return rf'(?>"(?:[^"]++|"")*+"|)[^{re.escape(separator)}\r\n]*+'  # Python before 3.11.5 gets `?+` wrong.


@dataclass(frozen=True)
class _JsonLines:
    records: list[str]
    encoding: str
    tree: RecordTree  # As the file was, to tell what a name means.

    def can_edit(self, column: str) -> bool:
        return True

    def with_cells(self, column: str, cells: Mapping[int, Cell]) -> Self:
        return self._with(self.tree.path_of(column), cells)

    def with_column(self, column: str, text: str) -> Self:
        path = self.tree.path_of(column)
        is_nested = isinstance(path.steps[-1], str) and str(path.parent) in self.tree.paths
        return self._with(path if is_nested else FieldPath((column,)), dict.fromkeys(range(len(self.records)), text))

    def without(self, columns: Collection[str]) -> Self:
        records = list(map(_decoded, self.records))
        for path in map(self.tree.path_of, columns):
            records = [edited(record, path.steps, Reshape("absent_key")) for record in records]
        return replace(self, records=list(map(_encoded, records)))

    def _with(self, path: FieldPath, cells: Mapping[int, Cell]) -> Self:
        records = list(self.records)
        for row, cell in cells.items():
            records[row] = _encoded(edited(_decoded(records[row]), path.steps, cell))
        return replace(self, records=records)

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, records=[self.records[row] for row in rows])

    def to_bytes(self) -> bytes:
        return "\n".join([*self.records, ""]).encode(self.encoding, errors="replace")


class _Number(str):
    """A number that keeps its spelling."""


def _decoded(line: str) -> Any:
    return json.loads(line, parse_float=_Number, parse_int=_Number, parse_constant=_Number)


def _encoded(record: Any) -> str:
    return orjson.dumps(record, lambda number: orjson.Fragment(str(number)), orjson.OPT_PASSTHROUGH_SUBCLASS).decode()


@dataclass(frozen=True)
class _Parquet:
    records: Any  # An Arrow table.

    def can_edit(self, column: str) -> bool:
        return column in self.records.column_names

    def with_cells(self, column: str, cells: Mapping[int, Any]) -> Self:
        """A column has one type, so a cell that does not fit widens it: to floats, or else to text."""
        import pyarrow as pa

        old = self.records[column]
        values = [cells.get(row, value) for row, value in enumerate(old.to_pylist())]
        has_fraction = any(isinstance(cell, float) for cell in cells.values()) and pa.types.is_integer(old.type)
        if pa.types.is_decimal(old.type):
            values = [Decimal(str(value)) if isinstance(value, float) else value for value in values]
        try:
            new = pa.array(values, pa.float64() if has_fraction else old.type)
        except (pa.ArrowException, OverflowError, TypeError):
            if all(isinstance(cell, int | float) for cell in cells.values()):
                new = pa.array([None if value is None else float(value) for value in values], pa.float64())
            else:
                new = pa.array([None if value is None else str(value) for value in values], pa.string())
        table = self.records.set_column(self.records.column_names.index(column), column, new)
        # pandas would restore the old type from its metadata.
        return replace(self, records=table if new.type == old.type else table.replace_schema_metadata())

    def with_column(self, column: str, text: str) -> Self:
        return replace(self, records=self.records.append_column(column, [[text] * len(self.records)]))

    def without(self, columns: Collection[str]) -> Self:
        return replace(self, records=self.records.drop_columns(list(columns)))

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, records=self.records.take(list(rows)))

    def to_bytes(self) -> bytes:
        from pyarrow import parquet

        sink = io.BytesIO()
        parquet.write_table(self.records, sink)
        return sink.getvalue()
