"""A batch and how a task fared on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from prismadv.suites.suite import InputTable
from prismadv.tables import Table


@dataclass(frozen=True, eq=False)
class Observed:
    name: str
    table: Table
    failed: bool
    inferred: bool = False
    """The task did not say so itself."""
    layout: tuple[InputTable, ...] = ()
    """For a batch of several tables, those that it should have. `table` is then the first."""
    tables: Mapping[str, Table] = field(default_factory=dict)

    def of_table(self, name: str | None) -> Self:
        """One table of it alone, which is empty if the batch lacks it. None stands for the first."""
        if name is None:
            return self
        return replace(self, table=self.tables.get(name) or Table(pl.DataFrame()), layout=(), tables={})
