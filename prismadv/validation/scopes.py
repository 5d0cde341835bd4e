"""The constraints that are measured over the same rows: the records, or the items of one list."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import repeat
from typing import NamedTuple

import polars as pl

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.verdict import OffendingRow
from prismadv.tables import Table
from prismadv.tables.grouping import grouped
from prismadv.tables.views import RECORD, Shredder, TooManyItems
from prismadv.validation.binding import Plan
from prismadv.validation.engines.base import NO_ROWS, Engine, Failure, Reading
from prismadv.validation.engines.spark.parquet import ParquetBatch
from prismadv.validation.offenders import find_offenders, offending_rows
from prismadv.validation.references import References

_PLANS_KEPT = 64


class Offenders(NamedTuple):
    shown: tuple[OffendingRow, ...] = ()
    # The positions of all records to blame, if the constraint's suite is to be split.
    records: Sequence[int] = ()


FindRows = Callable[[Constraint, Reading | Failure], Offenders]
# By a constraint's number: its reading, and what finds the rows to blame for it.
Answers = dict[int, tuple[Reading | Failure, FindRows]]


def answers_of(
    numbers: Iterable[int], readings: Iterable[Reading | Failure], find: FindRows = lambda *_: Offenders()
) -> Answers:
    return dict(zip(numbers, zip(readings, repeat(find)), strict=False))


class Scope:
    def __init__(self, numbered: Mapping[int, Constraint], engine: Engine, references: References) -> None:
        self.numbers, self.constraints = list(numbered), list(numbered.values())
        self.path = self.constraints[0].scope
        self.reads = tuple(dict.fromkeys(name for check in self.constraints for name in check.reads + check.join_keys))
        self.has_views = any(constraint.has_views for constraint in self.constraints)
        self.plan_of = partial(Plan, engine=engine, references=references)
        self.kept_plan = lru_cache(_PLANS_KEPT)(self._new_plan)

    def table_of(self, shredder: Shredder) -> Table:
        return shredder.table(self.path, self.reads) if self.has_views else shredder.batch

    def _new_plan(self, names: tuple[str, ...], dtypes: tuple[pl.DataType, ...], masked: frozenset[str]) -> Plan:
        return self.plan_of(self.constraints, dict(zip(names, dtypes, strict=True)), masked=masked)


def group_by_scope(numbered: Mapping[int, Constraint], engine: Engine, references: References) -> list[Scope]:
    groups = grouped((constraint.scope, (number, constraint)) for number, constraint in numbered.items())
    return [Scope(dict(group), engine, references) for group in groups.values()]


def measure(
    scopes: Sequence[Scope], shredders: Sequence[Shredder], rows_named: int, splitting: frozenset[str] = frozenset()
) -> list[Answers]:
    """For each shredder's batch. `splitting` has the ids of the constraints of which all offenders are wanted."""

    def find(
        plan: Plan, shredder: Shredder, table: Table, frame: pl.DataFrame, check: Constraint, reading: Reading | Failure
    ) -> Offenders:
        if not rows_named and check.id not in splitting:
            return Offenders()
        rows = find_offenders(check, plan.bindings[check], reading, table, frame)
        records = shredder.enclosing_rows(check.scope, RECORD, rows).to_list() if check.id in splitting else ()
        return Offenders(offending_rows(check, rows, frame, shredder, rows_named), records)

    answers: dict[Shredder, Answers] = {shredder: {} for shredder in shredders}
    for scope in scopes:
        # An engine may measure the tables of one plan in one job.
        by_plan: dict[Plan, dict[Shredder, Table]] = defaultdict(dict)
        for shredder in shredders:
            # Without rows JSON has no columns either, and in such a blank batch none can be said to be missing.
            if shredder.batch.frame.shape == (0, 0):
                answers[shredder] |= answers_of(scope.numbers, repeat(NO_ROWS))
                continue
            try:
                table = scope.table_of(shredder)
            except TooManyItems as error:
                answers[shredder] |= answers_of(scope.numbers, repeat(Failure("mismatch", str(error))))
                continue
            by_plan[scope.kept_plan(tuple(table.frame.columns), tuple(table.frame.dtypes), splitting)][shredder] = table
        for plan, tables in by_plan.items():
            frames = list(map(plan.frame_of, tables.values()))
            for (shredder, table), frame, readings in zip(tables.items(), frames, plan.read(frames), strict=True):
                answers[shredder] |= answers_of(scope.numbers, readings, partial(find, plan, shredder, table, frame))
    return list(answers.values())


def measure_in_place(scopes: Sequence[Scope], batch: ParquetBatch) -> Answers:
    answers: Answers = {}
    for scope in scopes:
        plan = scope.kept_plan(tuple(batch.schema), tuple(batch.schema.values()), frozenset())
        [readings] = plan.read([batch.extended(plan.type_columns, plan.copies)])
        answers |= answers_of(scope.numbers, readings if batch.height or batch.fields else repeat(NO_ROWS))
    return answers
