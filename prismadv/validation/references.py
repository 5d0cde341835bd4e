"""Reference tables, and how a batch's columns are compared with theirs."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import polars as pl

from prismadv.predicates import TypeMismatch, parse_predicate
from prismadv.predicates.tree import Cast, Column
from prismadv.suites.constraints.metrics import Membership
from prismadv.tables import as_table
from prismadv.tables.names import resolve_name
from prismadv.validation.engines.base import Failure, Lookup
from prismadv.validation.key_types import common_type, computed, converted
from prismadv.validation.live_keys import LiveKeys, LiveTable

_LOOKUPS_KEPT = 256


class References:
    def __init__(self, tables: Mapping[str, object]) -> None:
        self.names = frozenset(tables)
        self._live = {name: table for name, table in tables.items() if isinstance(table, LiveTable)}
        self._frames = {name: as_table(table).frame for name, table in tables.items() if name not in self._live}
        # Equal metrics get the same lookup, and so share a measure.
        self.lookup = lru_cache(_LOOKUPS_KEPT)(self._lookup)

    def live(self, metric: Membership) -> LiveKeys | None:
        table = self._live.get(metric.reference)
        return table.keys.get(metric.keys) if table else None

    def _lookup(self, metric: Membership, dtypes: Sequence[pl.DataType]) -> Lookup | Failure:
        """`dtypes` are those of the metric's columns in the batch."""
        frame = self._frames.get(metric.reference)
        if frame is None:
            return Failure("error", f"no reference table named {metric.reference!r} was supplied")
        operands = []
        keys: list[pl.Series] = []
        for place, (written, dtype, key) in enumerate(zip(metric.columns, dtypes, metric.keys, strict=True)):
            name = resolve_name(key, frame.columns)
            if name is None:
                return Failure("error", f"reference table {metric.reference!r} has no column {key!r}")
            operand = parse_predicate(metric.expressions[place]) if metric.expressions else Column(written)
            known = frame[name]
            try:
                if metric.reference_expressions:
                    known = computed(parse_predicate(metric.reference_expressions[place]), known)
                own = computed(operand, pl.Series(dtype=dtype)).dtype if metric.expressions else dtype
            except TypeMismatch as error:
                return Failure("mismatch", str(error))
            common = common_type(own, known.dtype)
            if common is None:
                return Failure(
                    "mismatch", f"column {written!r} cannot be compared with {key!r} of {metric.reference!r}"
                )
            operands.append(Cast(operand, common, strict=True))
            keys.append(converted(known, common).alias(f"key{len(keys)}"))
        return Lookup(tuple(operands), pl.DataFrame(keys).drop_nulls().unique())
