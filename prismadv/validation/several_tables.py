"""A batch of several tables: each check is measured on its own, and finds its keys in the others."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import count, repeat

import polars as pl

from prismadv.errors import InputError
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Membership
from prismadv.suites.suite import Suite
from prismadv.tables import Table, as_table
from prismadv.tables.names import resolve_name
from prismadv.tables.views import Shredder
from prismadv.validation.engines.base import Engine, Failure, Lookup
from prismadv.validation.judging import OUTSIDE_THE_BATCH
from prismadv.validation.references import References
from prismadv.validation.scopes import Answers, answers_of, group_by_scope, measure


class SeveralTables:
    """The checks of all suites, by the table that they are measured on."""

    def __init__(self, suites: Sequence[Suite], engine: Engine, references: References) -> None:
        self._suites, self._engine, self._references = suites, engine, references
        self._checks: dict[str, dict[int, Constraint]] = defaultdict(dict)
        self._columns: dict[str, set[str]] = defaultdict(set)
        numbers = count()
        for suite in filter(lambda suite: suite.tables, suites):
            for table in suite.tables:
                self._columns[table.name] |= suite.columns_of(table.name)
            for constraint in suite.active:
                self._checks[constraint.table or suite.tables[0].name][next(numbers)] = constraint
        self._scopes = lru_cache(None)(lambda name: group_by_scope(self._checks[name], engine, references))

    def measure(self, batch: Mapping[str, object], rows_named: int) -> tuple[Answers, list[int]]:
        """With the rows of each suite's first table."""
        if single := next((suite for suite in self._suites if not suite.tables), None):
            raise InputError(f"the suite of {single.task} is for one table, so it cannot judge a batch of several")
        tables = {name: as_table(batch[name], columns) for name, columns in self._columns.items() if name in batch}
        absent = self._columns.keys() - tables.keys() - self._references.names
        others = f" (the batch has {', '.join(map(repr, batch))})" if batch else ""
        lacking = {name: Failure("missing", f"table {name!r} is missing{others}") for name in absent}
        references = _WithinTheBatch(tables, lacking, self._references)
        answers: Answers = {}
        for name, checks in self._checks.items():
            if name not in tables:
                answers |= answers_of(checks, repeat(lacking.get(name, OUTSIDE_THE_BATCH)))
                continue
            # A plan holds the keys that it looks up, so it cannot be kept if they come with the batch.
            metrics = (metric for check in checks.values() for metric in (check.metric, *check.joined))
            looks_up = any(isinstance(m, Membership) and m.reference in self._columns for m in metrics)
            scopes = group_by_scope(checks, self._engine, references) if looks_up else self._scopes(name)
            answers |= measure(scopes, [Shredder(tables[name])], rows_named)[0]
        return answers, [first.rows if (first := tables.get(suite.tables[0].name)) else 0 for suite in self._suites]


def beside_the_first(name: str, references: Collection[str]) -> Failure:
    """The answer to a check on a table, where the batch is the first table alone."""
    if name in references:
        return OUTSIDE_THE_BATCH
    return Failure("error", f"table {name!r} was supplied neither in the batch nor as a reference")


class _WithinTheBatch(References):
    """What a table of the batch lacks is the batch's fault, whereas what a reference lacks is ours."""

    def __init__(self, tables: Mapping[str, Table], lacking: Mapping[str, Failure], others: References) -> None:
        super().__init__(tables)
        self._batch, self._lacking, self._others = tables, lacking, others

    def _lookup(self, metric: Membership, dtypes: Sequence[pl.DataType]) -> Lookup | Failure:
        if (table := self._batch.get(metric.reference)) is None:
            return self._lacking.get(metric.reference) or self._others.lookup(metric, dtypes)
        for key in metric.keys:
            if resolve_name(key, table.frame.columns) is None:
                return Failure("missing", f"column {key!r} of table {metric.reference!r} is missing")
        return super()._lookup(metric, dtypes)
