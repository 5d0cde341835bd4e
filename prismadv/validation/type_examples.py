"""The few rows that give a file's columns their types.

Put in front of any chunk, they make it read as it does within the whole file, by the same code that reads a whole file.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from prismadv.tables.chunks import Rows

# A row that changes a type is kept with its neighbours, up to this share of its chunk, which shortens the search.
_SHARE_KEPT = 1 / 256


@dataclass
class Examples:
    # All that a table of these rows has in common with other tables that are measured alike.
    typing_of: Callable[[list[Rows]], object]
    parts: list[Rows] = field(default_factory=list)
    typing: object = None

    def learn(self, rows: Rows, typing: object) -> None:
        """Keep enough of the rows to have `typing`, which is that of the examples and the rows together."""
        few = max(int(len(rows) * _SHARE_KEPT), 1)
        if not self.parts:
            self._keep(rows[:few])
        while self.typing != typing:
            self._keep(self._telling(rows, few))

    def _telling(self, rows: Rows, few: int) -> Rows:
        """Of rows that change the typing, the first that do."""
        if len(rows) > few:
            for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
                if self.typing_of([*self.parts, half]) != self.typing:
                    return self._telling(half, few)
        return rows

    def _keep(self, rows: Rows) -> None:
        self.parts.append(rows)
        self.typing = self.typing_of(self.parts)
