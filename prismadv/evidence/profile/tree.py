"""A sample's records as one tree: the paths that occur in it, and what each record has at a path."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from prismadv.predicates.paths import FieldPath, JsonKind, Move, Step, field_name, kind_of, parse_path
from prismadv.tables.record_steps import ABSENT, Nothing, step_into

MAX_PATHS = 10_000


class Occurrence(NamedTuple):
    """One record's value at a path. `items` has an index for each `[*]` on the way."""

    row: int
    items: tuple[int, ...]
    value: Any

    @property
    def kind(self) -> JsonKind:
        return "absent" if isinstance(self.value, Nothing) else kind_of(self.value)


class RecordTree:
    def __init__(self, records: Sequence[dict[str, Any]]) -> None:
        self.records = records
        self._places: dict[FieldPath, list[Occurrence]] = {}

    @cached_property
    def paths(self) -> dict[str, FieldPath]:
        """By name, each before those within it."""
        return {str(path): path for path in islice(_paths_below(FieldPath(), self.records), MAX_PATHS)}

    @property
    def is_flat(self) -> bool:
        """Whether the records are a table's rows: the same keys in each, and no objects or lists."""
        first = self.records[0].keys() if self.records else None
        return all(r.keys() == first and {dict, list}.isdisjoint(map(type, r.values())) for r in self.records)

    def path_of(self, name: str) -> FieldPath:
        """The path that is written so, or else the one that a table's column of this name comes from."""
        written = parse_path(name)
        if written is not None and str(written) in self.paths:
            return written
        return self._by_column.get(name) or written or FieldPath((name,))

    def leading_to(self, names: Iterable[str]) -> set[FieldPath]:
        """The paths that code passes to read these fields or views. An index stands for any item."""
        ways = (self.path_of(field_name(name)).at_any_item().steps for name in names)
        return {FieldPath(steps[: end + 1]) for steps in ways for end in range(len(steps))}

    def within(self, names: Collection[str]) -> list[str]:
        """These fields, and all that they hold."""
        outer = {self.path_of(name).steps for name in names}
        ways = {name: {path.steps[: end + 1] for end in range(len(path.steps))} for name, path in self.paths.items()}
        return [name for name, way in ways.items() if way & outer]

    def places(self, path: FieldPath) -> list[Occurrence]:
        """One for each record, or for each item of the path's scope."""
        if path not in self._places:
            if path.steps:
                found = [child for place in self.places(path.parent) for child in _children(place, path.steps[-1])]
            else:
                found = [Occurrence(row, (), record) for row, record in enumerate(self.records)]
            self._places[path] = found
        return self._places[path]

    @cached_property
    def _by_column(self) -> dict[str, FieldPath]:
        """What is inside a list has no column."""
        keyed = (path for path in self.paths.values() if not path.scope.steps)
        return {".".join(map(str, path.steps)): path for path in keyed}


def family(value: object) -> str:
    """Its JSON kind, with all numbers as one."""
    kind = "absent" if isinstance(value, Nothing) else kind_of(value)
    return "number" if kind in ("integer", "float") else kind


def leaves(value: Any, path: str = "", each: str = "[*]") -> Iterator[tuple[str, Any]]:
    """Every value that is no object or list, after its dotted path. `each` stands there for a list's items."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from leaves(child, f"{path}.{key}" if path else key, each)
    elif isinstance(value, list):
        for child in value:
            yield from leaves(child, path + each, each)
    else:
        yield path, value


def last_key(path: FieldPath) -> str:
    return next((step for step in reversed(path.steps) if isinstance(step, str)), "")


def at_items(path: FieldPath, items: Sequence[int]) -> FieldPath:
    """The path of one place, with an index in place of each `[*]`."""
    indices = iter(items)
    return FieldPath(tuple(next(indices, step) if step is Move.EACH else step for step in path.steps))


def _children(place: Occurrence, step: Step) -> list[Occurrence]:
    row, items, value = place
    if step is Move.EACH:
        return [Occurrence(row, (*items, at), item) for at, item in enumerate(value)] if type(value) is list else []
    child = step_into(value, step)
    is_reached = child is not ABSENT or (isinstance(step, str) and type(value) is dict)
    return [Occurrence(row, items, child if is_reached else Nothing.UNREACHABLE)]


def _paths_below(path: FieldPath, values: Sequence[Any]) -> Iterator[FieldPath]:
    children: dict[Step, list[Any]] = {}
    for value in values:
        if type(value) is dict:
            for key, child in value.items():
                children.setdefault(key, []).append(child)
        elif type(value) is list and value:
            children.setdefault(Move.EACH, []).extend(value)
    for step, below in children.items():
        yield path / step
        yield from _paths_below(path / step, below)
