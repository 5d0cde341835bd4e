"""Run simple expressions as calls on Series. On a small batch, planning a Polars query costs more than its arithmetic.

A `Step` stands in for a column's expression while the compiler runs, and records what is done to it, so Spark's
semantics stay in the compiler alone. Whatever a step does not offer raises, and is left to a query.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Self

import polars as pl

from prismadv.validation.engines.base import BoundColumn

_DTYPES = (pl.Int64, pl.Float64, pl.String, pl.Boolean)
_MAX_READS, _MAX_MEMBERS = 64, 8
_FALSE = pl.Series([False])

Call = Callable[..., Any]


def _binary(call: Call, dtypes: Sequence[Any], result: Any = None) -> Callable[["Step", object], "Step"]:
    def method(self: "Step", other: object) -> "Step":
        operand = other if isinstance(other, Step) else _constant(other)
        # Series and expressions differ in how they mix types.
        _require(self.dtype in dtypes and operand.dtype == self.dtype)
        return _step(call, result or self.dtype, self, operand)

    return method


class Step:
    """Equal steps have the same key, and are run once."""

    def __init__(self, key: str, dtype: Any, call: Call, operands: Sequence["Step"], reads: Sequence[str]) -> None:
        _require(len(reads) <= _MAX_READS)
        self.key, self.dtype, self.call, self.operands, self._reads = key, dtype, call, operands, reads

    __add__, __sub__, __mul__ = (_binary(call, _DTYPES[:2]) for call in (operator.add, operator.sub, operator.mul))
    __and__, __or__ = (_binary(call, [pl.Boolean]) for call in (operator.and_, operator.or_))
    __lt__, __le__ = (_binary(call, _DTYPES[:3], pl.Boolean) for call in (operator.lt, operator.le))
    __gt__, __ge__ = (_binary(call, _DTYPES[:3], pl.Boolean) for call in (operator.gt, operator.ge))
    __eq__, __ne__ = (_binary(call, _DTYPES, pl.Boolean) for call in (operator.eq, operator.ne))  # type: ignore[assignment]

    def __invert__(self) -> "Step":
        _require(self.dtype == pl.Boolean)
        return _step(operator.invert, pl.Boolean, self)

    @property
    def meta(self) -> Self:
        return self

    def root_names(self) -> Sequence[str]:
        return self._reads

    def cast(self, dtype: Any) -> "Step":
        if dtype == self.dtype:
            return self
        _require(self.dtype == pl.Int64 and dtype == pl.Float64)
        return _step(_as_floats, pl.Float64, self)

    def is_between(self, low: pl.Expr, high: pl.Expr) -> "Step":
        return (self >= low) & (self <= high)

    def is_in(self, imploded: pl.Series) -> "Step":
        members = imploded[0]
        _require(self.dtype in (pl.Int64, pl.String) and len(members) <= _MAX_MEMBERS)
        return reduce(operator.or_, (self == pl.lit(member, members.dtype) for member in members))

    def is_null(self) -> "Step":
        return _step(_is_null, pl.Boolean, self)

    def is_not_null(self) -> "Step":
        return ~self.is_null()

    def fill_null(self, value: object) -> "Step":
        return _binary(_fill_null, _DTYPES)(self, value)

    def ne_missing(self, value: bool) -> "Step":
        return (self != pl.lit(value)).fill_null(pl.lit(True))

    def filter(self, kept: "Step") -> "Step":
        return _step(pl.Series.filter, self.dtype, self, kept)

    def count(self) -> "Step":
        return _step(pl.Series.count, None, self)

    def sum(self) -> "Step":
        """Only of conditions: a sum of floats depends on the order."""
        _require(self.dtype == pl.Boolean)
        return _step(pl.Series.sum, None, self)


def column_step(column: BoundColumn) -> Any:
    """In place of the column's expression."""
    _require(column.dtype in _DTYPES)
    return Step(repr(column.name), column.dtype, operator.methodcaller("get_column", column.name), (), (column.name,))


class Program:
    """The steps in order. Each result is let go after its last use, so that the next finds warm memory."""

    def __init__(self, outputs: Sequence[Step | None]) -> None:
        """None stands for the row count."""
        # The first two values are the frame and its height.
        self._steps: list[tuple[Call, list[int], list[int]]] = []
        self._places: dict[str, int] = {}
        self._outputs = [1 if step is None else self._add(step) for step in outputs]
        seen = set(self._outputs)
        for _, operands, finished in reversed(self._steps):
            finished += set(operands) - seen
            seen.update(operands)

    def __call__(self, frame: pl.DataFrame) -> list[Any]:
        values: list[Any] = [frame, frame.height]
        value_at = values.__getitem__
        for call, operands, finished in self._steps:
            values.append(call(*map(value_at, operands)))
            for place in finished:
                values[place] = None
        return list(map(value_at, self._outputs))

    def _add(self, step: Step) -> int:
        if step.key not in self._places:
            self._steps.append((step.call, list(map(self._add, step.operands)) or [0], []))
            self._places[step.key] = len(self._steps) + 1
        return self._places[step.key]


def _step(call: Call, dtype: Any, *operands: Step) -> Step:
    key = f"{call.__name__}({', '.join(operand.key for operand in operands)})"
    return Step(key, dtype, call, operands, [name for operand in operands for name in operand.root_names()])


def _constant(literal: Any) -> Step:
    """Only a literal: the clock, too, reads no column."""
    _require(isinstance(literal, pl.Expr) and literal.meta.is_literal())
    value = pl.select(literal).to_series()
    _require(len(value) == value.count() == 1)
    return Step(f"{value.dtype}:{value.item()!r}", value.dtype, lambda _: value, (), ())


def _require(is_offered: bool) -> None:
    if not is_offered:
        raise NotImplementedError


def _as_floats(values: pl.Series) -> pl.Series:
    return values.cast(pl.Float64)


# Polars answers these two with a query.
def _is_null(values: pl.Series) -> pl.Series:
    return values.is_null() if values.has_nulls() else _FALSE.new_from_index(0, len(values))


def _fill_null(values: pl.Series, filling: pl.Series) -> pl.Series:
    return values.fill_null(filling) if values.has_nulls() else values
