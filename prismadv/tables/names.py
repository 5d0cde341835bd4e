"""How a name in a suite finds its column."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from prismadv.errors import InputError
from prismadv.predicates.paths import parse_view

MAX_COLUMNS = 10_000
_MAX_SPELLINGS = 8
_SPACING = re.compile(r"[\s_-]+")


def resolve_name(name: str, columns: Collection[str]) -> str | None:
    """The column of exactly this name, else the only one that differs in letter case alone."""
    if name in columns:
        return name
    matches = [column for column in columns if column.lower() == name.lower()]
    return matches[0] if len(matches) == 1 else None


def near_misses(name: str, columns: Iterable[str]) -> list[str]:
    return [column for column in columns if _loose(column) == _loose(name)]


def refuse_duplicates(names: Collection[str]) -> None:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise InputError(f"{count} columns are named {name!r}")


class Selection:
    """The columns worth building: those wanted, their parents, and near misses, which messages name.

    A view needs no column, since it is shredded from the source.
    """

    def __init__(self, columns: Iterable[str] | None) -> None:
        self._exact: set[str] | None = None
        self._roots: set[str] = set()
        if columns is not None:
            views = {name: parse_view(name) for name in columns}
            paths = [name.split(".") for name, view in views.items() if view is None]
            self._exact = {".".join(path[: end + 1]) for path in paths for end in range(len(path))} | views.keys()
            # A view of the record itself, such as its size, has the root "".
            self._roots = {str((*view[0].steps, "")[0]).partition(".")[0] for view in views.values() if view}
        self._loose = {_loose(name) for name in self._exact or ()}

    @property
    def has_views(self) -> bool:
        return self._exact is None or bool(self._roots)

    def viewed(self, names: Collection[str]) -> list[str]:
        """Those of a source's own columns that a view may reach."""
        if not self.has_views:
            return []
        return [name for name in names if self._exact is None or self._roots & {"", name.partition(".")[0]}]

    def to_read(self, names: Sequence[str]) -> set[str]:
        """Of a file's columns. With none at all, a file without rows would pass for a blank batch."""
        return {*self.among(names), *self.viewed(names)} or set(names[:1])

    def among(self, names: Collection[str], prefix: str = "") -> list[str]:
        if self._exact is None:
            if len(names) > MAX_COLUMNS:
                raise InputError(f"there are more columns than the limit of {MAX_COLUMNS:,}")
            return list(names)
        kept = []
        spellings: dict[str, int] = {}
        for name in names:
            if prefix + name in self._exact:
                kept.append(name)
            elif (loose := _loose(prefix + name)) in self._loose:
                spellings[loose] = spellings.get(loose, 0) + 1
                if spellings[loose] <= _MAX_SPELLINGS:
                    kept.append(name)
        return kept


_selection = lru_cache(maxsize=256)(Selection)


def select(columns: Collection[str] | None) -> Selection:
    return _selection(None if columns is None else frozenset(columns))


def _loose(name: str) -> str:
    return _SPACING.sub("", name.lower())
