"""The constraints that are measured over the same rows: the records, or the items of one list."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from prismadv.predicates.paths import FieldPath
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import SHARES
from prismadv.suites.verdict import OffendingRow
from prismadv.tables import Table
from prismadv.tables.views import RECORD, Shredder, TooManyItems
from prismadv.validation.binding import Binding, Plan
from prismadv.validation.engines.base import Engine, Failure, Reading
from prismadv.validation.offenders import find_offenders, offending_rows
from prismadv.validation.references import References

if TYPE_CHECKING:
    from prismadv.validation.engines.spark.parquet import ParquetBatch

_PLANS_KEPT = 64


class Offenders(NamedTuple):
    shown: tuple[OffendingRow, ...] = ()
    # The positions of all records to blame, if the constraint's suite is to be split.
    records: Sequence[int] = ()


FindRows = Callable[[Constraint, Binding, Reading | Failure], Offenders]


class Measured(NamedTuple):
    """For each constraint of a scope, in order."""

    bindings: Sequence[Binding]
    readings: Sequence[Reading | Failure]
    find: FindRows = lambda *_: Offenders()


def settled(answers: Sequence[Failure]) -> Measured:
    return Measured(answers, answers)


class Scope:
    def __init__(self, constraints: Sequence[Constraint], engine: Engine, references: References) -> None:
        self.constraints = constraints
        self.path = constraints[0].scope
        self.reads = tuple(
            dict.fromkeys(name for constraint in constraints for name in constraint.reads + constraint.join_keys)
        )
        self.has_views = any(constraint.has_views for constraint in constraints)
        self.plan_of = partial(Plan, engine=engine, references=references)
        self._plan = lru_cache(_PLANS_KEPT)(self._new_plan)

    def measure(
        self,
        batch: Table,
        shredder: Shredder,
        rows_named: int,
        splitting: frozenset[str] = frozenset(),
        read: Callable[..., Sequence[Reading | Failure]] = Plan.read,
    ) -> Measured:
        """`splitting` has the ids of the constraints of which all offending records are wanted."""
        try:
            table = shredder.table(self.path, self.reads) if self.has_views else batch
        except TooManyItems as error:
            return settled([Failure("mismatch", str(error))] * len(self.constraints))
        plan = self._plan(tuple(table.frame.columns), tuple(table.frame.dtypes), splitting)
        frame = plan.frame_of(table)

        def find(constraint: Constraint, binding: Binding, reading: Reading | Failure) -> Offenders:
            if not rows_named and constraint.id not in splitting:
                return Offenders()
            rows = find_offenders(constraint, binding, reading, table, frame)
            records = shredder.enclosing_rows(self.path, RECORD, rows).to_list() if constraint.id in splitting else ()
            return Offenders(offending_rows(constraint, rows, frame, shredder, rows_named), records)

        return Measured(plan.bindings, read(plan, frame, is_blank=batch.frame.shape == (0, 0)), find)

    def measure_in_place(self, batch: "ParquetBatch") -> Measured:
        plan = self._plan(tuple(batch.schema), tuple(batch.schema.values()), frozenset())
        return Measured(plan.bindings, plan.read(plan.in_place(batch), is_blank=not (batch.height or batch.width)))

    def _new_plan(self, names: tuple[str, ...], dtypes: tuple[pl.DataType, ...], splitting: frozenset[str]) -> Plan:
        masked = {c.id for c in self.constraints if splitting and c.id in splitting and c.metric.kind in SHARES}
        return self.plan_of(self.constraints, dict(zip(names, dtypes, strict=True)), masked=masked)


def group_by_scope(
    constraints: Sequence[Constraint], engine: Engine, references: References
) -> tuple[list[Scope], list[tuple[int, int]]]:
    """The scopes, and for each constraint its scope's place among them and its own place in that scope."""
    groups: dict[FieldPath, list[Constraint]] = defaultdict(list)
    numbers: dict[FieldPath, int] = {}
    places = []
    for constraint in constraints:
        group = groups[constraint.scope]
        places.append((numbers.setdefault(constraint.scope, len(numbers)), len(group)))
        group.append(constraint)
    return [Scope(group, engine, references) for group in groups.values()], places
