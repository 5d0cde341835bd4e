"""The embedded engine's metric on groups of rows."""

from collections.abc import Callable

import polars as pl

from prismadv.predicates import TypeMismatch
from prismadv.predicates.compiler import compile_predicate
from prismadv.predicates.compiler.expressions import compile_value
from prismadv.predicates.groups import Aggregate
from prismadv.predicates.tree import Cast
from prismadv.suites.constraints.metrics import GroupCompliance
from prismadv.validation.engines.base import NO_ROWS, Measure, Reading
from prismadv.validation.engines.embedded.rows import resolver, row_filter

_FUNCTIONS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "count": lambda values: values.count().cast(pl.Int64),
    "distinct": lambda values: values.drop_nulls().n_unique().cast(pl.Int64),
    "sum": lambda values: pl.when(values.count() > 0).then(values.sum()),
    "min": pl.Expr.min,
    "max": pl.Expr.max,
}


class GroupQuery:
    """Raises TypeMismatch where the condition does not fit the columns' types."""

    def __init__(self, metric: GroupCompliance, measure: Measure) -> None:
        self._resolve, where = resolver(measure.columns), row_filter(measure)
        self._no_rows = pl.DataFrame(schema={column.name: column.dtype for column in measure.columns})
        self._keys = {f"key{place}": self._resolve(name)[0] for place, name in enumerate(metric.by)}
        present = [] if metric.null_keys == "grouped" else [key.is_not_null() for key in self._keys.values()]
        self._measured = pl.all_horizontal(pl.repeat(True, pl.len()) if where is None else where, *present)
        aggregates = metric.condition.aggregates
        self._operands = {name: self._operand(aggregate) for name, aggregate in aggregates.items()}
        self._aggregates = {name: _FUNCTIONS[part.function](pl.col(name)) for name, part in aggregates.items()}
        types = self._groups(self._no_rows).schema
        self._holds = compile_predicate(metric.condition.test, lambda name: (pl.col(name), types[name]))

    def reading(self, frame: pl.DataFrame) -> Reading:
        groups = self._groups(frame)
        if not groups.height:
            return NO_ROWS
        holding, rows = groups.select(self._holds.sum().alias("holding"), pl.col("members").sum()).row(0)
        return Reading(holding / groups.height, rows)

    def first_rows(self, frame: pl.DataFrame, holding: bool) -> pl.Series:
        """The position of the first row of each group on which the condition holds, or does not."""
        return self._groups(frame).filter(self._holds.fill_null(False) == holding)["position"].sort()

    def _groups(self, frame: pl.DataFrame) -> pl.DataFrame:
        position = pl.int_range(pl.len(), dtype=pl.UInt32)
        rows = frame.lazy().select(position=position, measured=self._measured, **self._keys, **self._operands)
        groups = rows.filter("measured").group_by(*self._keys)
        return groups.agg(pl.col("position").min(), members=pl.len(), **self._aggregates).collect()

    def _operand(self, aggregate: Aggregate) -> pl.Expr:
        value = compile_value(aggregate.operand, self._resolve)
        if value.type.name == "decimal":
            value = compile_value(Cast(aggregate.operand, "double"), self._resolve)
        dtype = self._no_rows.select(value.expr).dtypes[0]
        if aggregate.function in ("min", "max") and isinstance(dtype, pl.List):
            raise TypeMismatch(f"a list has no {aggregate.function}")
        return value.expr.cast(pl.String) if dtype == pl.Null else value.expr
