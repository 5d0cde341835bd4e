"""A batch whose columns have the few types that engines know."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import polars as pl

from prismadv.suites.suite import InputOptions
from prismadv.tables.columns import Column, all_null, as_text
from prismadv.tables.path_values import ColumnCells, PathCells
from prismadv.tables.pruning import PrunedRecords
from prismadv.tables.text import looks_like_boolean, looks_like_number

Format = Literal["csv", "parquet", "jsonl", "arrow", "memory"]
# What a column holds, as far as the analysis and the profile tell it apart.
Kind = Literal["number", "text", "boolean", "date", "list", "object", "unknown"]

NO_OPTIONS = InputOptions()
# Decoded records, or a typed source's own columns, each a Series or a list of cells.
Content = list[dict[str, Any]] | PrunedRecords | Mapping[str, Any]


class Origin(NamedTuple):
    """What a frame was made from. It says nothing of any other frame that is put in that one's place."""

    frame: pl.DataFrame
    content: Content


@dataclass(frozen=True, eq=False)
class Table:
    """Its columns are Int64, Float64 without NaN, String, Boolean, Date, Datetime (us, naive UTC), List or Null."""

    frame: pl.DataFrame
    options: InputOptions = NO_OPTIONS
    format: Format = "memory"
    arrived_as: Mapping[str, pl.Series] = field(default_factory=dict)
    # What looks like a slip in the file, but was read as the consumer would read it.
    remarks: tuple[str, ...] = ()
    origin: Origin | None = field(default=None, repr=False)

    @property
    def rows(self) -> int:
        return self.frame.height

    @property
    def content(self) -> Content | None:
        return self.origin.content if self.origin and self.origin.frame is self.frame else None

    def records(self) -> list[dict[str, Any]]:
        """The rows as JSON-like objects: rebuilt, or for JSON the decoded ones themselves, so copy before editing."""
        return self.root().cells

    def root(self) -> PathCells:
        """The rows as objects, from which paths go down."""
        content = self.content
        if content is None:
            content = {values.name: Column(values, self.arrived_as.get(values.name)) for values in self.frame}
        if isinstance(content, Mapping):
            return ColumnCells(content, self.rows, self._is_untyped)
        return PathCells(content) if isinstance(content, list) else content.root()

    def has_type(self, name: str, wanted: str) -> pl.Series:
        """For each present value of a String column, whether it reaches the consumer as the wanted type."""
        values = self.frame[name]
        if name in self.arrived_as:
            conforms = self.arrived_as[name] == wanted
        elif wanted == "text":
            conforms = values.is_not_null()
        else:
            conforms = looks_like_number(values) if wanted == "number" else looks_like_boolean(values)
            # With no odd value to blame, the whole column was sent as text.
            if conforms.all():
                conforms = values.is_null()
        return conforms.set(values.is_null(), None)

    def take(self, rows: Sequence[int]) -> "Table":
        """These rows, such as `range(10, 20)`, of the frame and of the records alike."""
        places = pl.Series(rows, dtype=pl.Int64)

        def taken(cells: Any) -> Any:
            return cells.gather(places) if isinstance(cells, pl.Series) else [cells[row] for row in rows]

        frame = self.frame[places] if self.frame.width else pl.DataFrame(height=len(rows))
        if isinstance(content := self.content, Mapping):
            content = {name: taken(cells) for name, cells in content.items()}
        elif content is not None:
            content = taken(content) if isinstance(content, list) else content.take(rows)
        arrived_as = {name: taken(kinds) for name, kinds in self.arrived_as.items()}
        origin = None if content is None else Origin(frame, content)
        return replace(self, frame=frame, arrived_as=arrived_as, origin=origin)

    def _is_untyped(self, name: str) -> bool:
        """Whether a text in this column may stand for a number or a boolean."""
        return self.format == "csv" and name.lower() not in map(str.lower, self.options.text_columns)


def column_kinds(sample: Table) -> dict[str, Kind]:
    return {name: column_kind(dtype) for name, dtype in sample.frame.schema.items()}


def column_kind(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "date"
    kinds: dict[type, Kind] = {pl.String: "text", pl.Boolean: "boolean", pl.List: "list"}
    return kinds.get(type(dtype), "unknown")


def build_table(columns: Iterable[Column], rows: int, format: Format, content: Content | None = None) -> Table:
    """Of a flat and a nested field with the same dotted name, each row keeps the one that it has."""
    series: dict[str, pl.Series] = {}
    arrived_as: dict[str, pl.Series] = {}
    for values, kinds in columns:
        name = values.name
        if name in series:
            merged = pl.DataFrame({"first": series[name], "second": values})
            if values.dtype != series[name].dtype and not all(dtype.is_numeric() for dtype in merged.dtypes):
                merged = pl.DataFrame({part.name: as_text(part) for part in merged})
            values, kinds = merged.select(pl.coalesce(pl.all()).alias(name)).to_series(), None
            arrived_as.pop(name, None)
        series[name] = _settled(values)
        if kinds is not None and series[name].dtype == pl.String:
            arrived_as[name] = kinds
    frame = pl.DataFrame(list(series.values())) if series else pl.DataFrame(height=rows)
    return Table(frame, NO_OPTIONS, format, arrived_as, origin=None if content is None else Origin(frame, content))


def _settled(values: pl.Series) -> pl.Series:
    """Remove the differences of type that come from the format and not from the rows."""
    if isinstance(values.dtype, pl.Float64) and math.isnan(values.sum()):
        values = values.fill_nan(None)
    return all_null(values) if values.null_count() == len(values) else values
