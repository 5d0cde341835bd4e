"""A batch whose columns have the few types that engines know."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import polars as pl

from prismadv.suites.suite import InputOptions

if TYPE_CHECKING:
    from prismadv.tables.path_values import PathCells

Format = Literal["csv", "parquet", "jsonl", "arrow", "memory"]

NO_OPTIONS = InputOptions()
# What a nested field's parent holds where it is present; its fields are columns of their own.
OBJECT = "{...}"


class Column(NamedTuple):
    values: pl.Series
    # Set where a String column holds more than text: each cell's "number", "boolean", "text" or "other".
    arrived_as: pl.Series | None = None


class LazyRecords(Protocol):
    """Records that are decoded only as far as they are read."""

    def root(self) -> "PathCells": ...

    def take(self, rows: Sequence[int]) -> "LazyRecords": ...


# Decoded records, or a typed source's own columns, each a Series or a list of cells.
Content = list[dict[str, Any]] | LazyRecords | Mapping[str, Any]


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
        from prismadv.tables.path_values import root_of

        return root_of(self).cells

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


def build_table(
    columns: Iterable[Column],
    rows: int,
    format: Format,
    options: InputOptions = NO_OPTIONS,
    remarks: tuple[str, ...] = (),
    content: Content | None = None,
) -> Table:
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
    return Table(frame, options, format, arrived_as, remarks, None if content is None else Origin(frame, content))


def as_text(values: pl.Series) -> pl.Series:
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        return pl.Series(values.name, [None if cell is None else str(cell) for cell in values.to_list()], pl.String)


def numbers_as_text(values: pl.Series) -> Column:
    """For integers that neither Int64 nor Float64 holds exactly."""
    return Column(values.cast(pl.String), pl.repeat("number", len(values), eager=True))


def _settled(values: pl.Series) -> pl.Series:
    """Remove the differences of type that come from the format and not from the rows."""
    if isinstance(values.dtype, pl.Float64) and math.isnan(values.sum()):
        values = values.fill_nan(None)
    gaps = values.null_count()
    if gaps == len(values):
        return pl.Series(values.name, dtype=pl.Null).extend_constant(None, gaps)
    return values
