"""A file as runs of rows, so that only a few of them are in memory at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, Protocol, TextIO, TypeVar

from prismadv.tables.table import Table

_Item = TypeVar("_Item")
# Says of a chunk's number whether to read it.
Wanted = Callable[[int], bool]
# Goes back to the start of a text, and gives its first line and the stream that has the rest.
Rewind = Callable[[], tuple[str, TextIO]]


class Rows(Protocol):
    """Rows as the format holds them, before their columns have types."""

    def __len__(self) -> int: ...

    def __getitem__(self, places: slice, /) -> "Rows": ...


class ChunkedFile(ABC):
    # A table with the types that later chunks may be read with. Those are exact only if the whole file has them.
    examples: Table | None = None

    @abstractmethod
    def chunks(self, only: Wanted | None = None) -> Generator[tuple[int, Any], None, None]:
        """Each chunk's number and its `Rows`, from the start. Without `only` there is at least one."""

    @abstractmethod
    def table(self, parts: Sequence[Any]) -> Table:
        """What a file of just these `Rows` would be read as, less the columns that nobody reads."""

    def whole(self) -> Table:
        return self.table([rows for _, rows in self.chunks()])

    def if_small(self) -> Table | None:
        """The whole table, if it has no more than one chunk with rows."""
        parts: list[Rows] = []
        with closing(self.chunks()) as chunks:
            for _, rows in chunks:
                if len(rows) and any(map(len, parts)):
                    return None
                if len(rows) or not parts:
                    parts.append(rows)
        return self.table(parts)


def read_ahead(items: Generator[_Item, None, None]) -> Iterator[_Item]:
    """The next item is made on another thread while this one is in use."""
    with closing(items), ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
