"""Spark's types, and the Polars types that hold them."""

from dataclasses import dataclass

import polars as pl

from prismadv.predicates.errors import TypeMismatch

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
MAX_PRECISION = 38


@dataclass(frozen=True)
class Type:
    name: str
    precision: int = 0
    scale: int = 0
    element: "Type | None" = None

    def __str__(self) -> str:
        if self.element:
            return f"array<{self.element}>"
        return f"decimal({self.precision},{self.scale})" if self.is_decimal else self.name

    @property
    def is_integer(self) -> bool:
        return self.name in INTEGER_BITS

    @property
    def bits(self) -> int:
        """Of an integer."""
        return INTEGER_BITS[self.name]

    @property
    def is_decimal(self) -> bool:
        return self.name == "decimal"

    @property
    def is_floating(self) -> bool:
        return self.name in ("float", "double")

    @property
    def is_numeric(self) -> bool:
        return self.is_integer or self.is_decimal or self.is_floating

    @property
    def dtype(self) -> pl.DataType:
        """Every integer is held as an Int64, and a decimal as its digits in an Int128, which never raises."""
        if self.element:
            return pl.List(self.element.dtype)
        return pl.Int64() if self.is_integer else _DTYPES[self.name]


VOID, BOOLEAN, STRING, DATE, TIMESTAMP = map(Type, ("void", "boolean", "string", "date", "timestamp"))
INT, BIGINT, FLOAT, DOUBLE = map(Type, ("int", "bigint", "float", "double"))
# An interval is a count of one of these.
MONTHS, DAYS, MICROS = map(Type, ("interval month", "interval day", "interval day to second"))

_DTYPES: dict[str, pl.DataType] = {
    "void": pl.Null(), "boolean": pl.Boolean(), "string": pl.String(), "date": pl.Date(),
    "timestamp": pl.Datetime("us"), "double": pl.Float64(), "float": pl.Float64(), "decimal": pl.Int128(),
    MONTHS.name: pl.Int64(), DAYS.name: pl.Int64(), MICROS.name: pl.Int64(),
}  # fmt: skip


def decimal_type(precision: int, scale: int) -> Type:
    return Type("decimal", precision, scale)


def array_type(element: Type) -> Type:
    return Type("array", element=element)


def type_of(dtype: pl.DataType) -> Type:
    if isinstance(dtype, pl.List):
        inner = dtype.inner
        return array_type(type_of(inner() if isinstance(inner, type) else inner))
    for candidate in (BIGINT, DOUBLE, STRING, BOOLEAN, DATE, TIMESTAMP, VOID):
        if dtype == candidate.dtype:
            return candidate
    raise TypeMismatch(f"a predicate cannot read a column of type {dtype}")
