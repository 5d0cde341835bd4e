"""The views of a table's paths, shredded on demand. Paths that begin alike share that part of the walk."""

from bisect import bisect_right
from collections.abc import Collection
from typing import Any

import polars as pl

from prismadv.errors import InputError
from prismadv.predicates.paths import FieldPath, Move, parse_view
from prismadv.tables.names import select
from prismadv.tables.path_values import PathCells
from prismadv.tables.table import Table

MAX_ITEMS = 10_000_000
RECORD = FieldPath()


class TooManyItems(InputError):
    pass


class Shredder:
    """A scope is the record, or a path that ends in `[*]`; its rows are the records or those items, in order."""

    def __init__(self, batch: Table) -> None:
        self.batch = batch
        self._places: dict[FieldPath, PathCells] = {}
        self._owners: dict[FieldPath, pl.Series] = {}
        self._views: dict[str, pl.Series] = {}

    def view(self, name: str) -> pl.Series:
        """One value for each row of the path's own scope."""
        if name not in self._views:
            if (found := parse_view(name)) is None:
                raise InputError(f"{name!r} is no view, such as 'qty.kind()'")
            path, fact = found
            # A table's own column of such a name keeps the meaning that it had before there were views.
            is_own = self.batch.format != "jsonl" and path.scope == RECORD and name in self.batch.frame
            self._views[name] = self.batch.frame[name] if is_own else self._at(path).fact(fact).alias(name)
        return self._views[name]

    def table(self, scope: FieldPath, names: Collection[str]) -> Table:
        """The rows of the scope, with these views and ordinary columns. Those of enclosing scopes are repeated."""
        table = self.batch
        views = {name: found[0].scope for name in names if (found := parse_view(name))}
        if scope == RECORD:
            added = [self.view(name) for name in views]
            frame = table.frame.with_columns(added) if table.frame.width else pl.DataFrame(added, height=table.rows)
            return Table(frame, table.options, table.format, table.arrived_as)
        rows = {scope: pl.int_range(len(self._at(scope)), eager=True)}
        for outer in set(views.values()) | {RECORD}:
            rows[outer] = self.enclosing_rows(scope, outer, rows[scope])
        columns = {name: self.view(name).gather(rows[outer]) for name, outer in views.items()}
        ordinary = select([name for name in names if name not in views]).among(table.frame.columns)
        columns |= {name: table.frame.get_column(name).gather(rows[RECORD]) for name in ordinary}
        arrived_as = {name: kinds.gather(rows[RECORD]) for name, kinds in table.arrived_as.items() if name in columns}
        return Table(pl.DataFrame(columns), table.options, table.format, arrived_as)

    def enclosing_rows(self, scope: FieldPath, outer: FieldPath, rows: pl.Series) -> pl.Series:
        """The rows of the outer scope to which these rows belong."""
        while scope != outer:
            rows, scope = self._owners_of(scope).gather(rows), scope.parent.scope
        return rows

    def value(self, path: FieldPath, scope: FieldPath, row: int) -> tuple[FieldPath, Any]:
        """The path with indexes in place of `[*]`, and the value there or ABSENT, for one row of the scope."""
        steps, rows = list(path.steps), {scope: row}
        while scope != RECORD:
            starts = self._at(scope.parent).item_starts
            owner = bisect_right(starts, row) - 1
            if path.is_within(scope):
                steps[len(scope.steps) - 1] = row - starts[owner]
            scope, row = scope.parent.scope, owner
            rows[scope] = row
        return FieldPath(tuple(steps)), self._at(path).cell(rows[path.scope])

    def _at(self, path: FieldPath) -> PathCells:
        if path not in self._places:
            if path == RECORD:
                self._places[path] = self.batch.root()
            elif path.steps[-1] is Move.EACH:
                lists = self._at(path.parent)
                if (count := lists.item_starts[-1]) > MAX_ITEMS:
                    raise TooManyItems(
                        f"{str(path)!r} has {count:,} items, more than the limit of {MAX_ITEMS:,} a batch"
                    )
                self._places[path] = lists.items()
            else:
                self._places[path] = self._at(path.parent).down(path.steps[-1])
        return self._places[path]

    def _owners_of(self, scope: FieldPath) -> pl.Series:
        """For each item, its row in the enclosing scope."""
        if scope not in self._owners:
            items = pl.int_range(len(self._at(scope)), eager=True)
            ends = pl.Series(self._at(scope.parent).item_starts[1:], dtype=pl.Int64)
            self._owners[scope] = ends.search_sorted(items, side="right")
        return self._owners[scope]
