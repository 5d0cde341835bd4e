"""How far a schema's types are followed. A few that refer to each other can stand for any number of paths."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from prismadv.errors import TaskError
from prismadv.evidence.schemas.tree import Loss, Shape
from prismadv.suites.suite import CodeLine
from prismadv.tables.json_values import MAX_NESTING

MAX_REPEATS = 3
MAX_SHAPES = 10_000
_MAX_SHAPES_IF_REPEATED = 500


class _TooMany(Exception):
    pass


@dataclass(frozen=True)
class Trail:
    """The way from the record to a value."""

    shapes: Iterator[int]  # Each shape takes one, on whichever trail.
    repeats: int
    levels_left: int = MAX_NESTING
    types: tuple[Hashable, ...] = ()

    def down(self) -> "Trail":
        return replace(self, levels_left=self.levels_left - 1)

    def into(self, named: Hashable) -> "Trail":
        return replace(self, types=(*self.types, named))

    def end(self, line: CodeLine) -> Shape | None:
        """What stands for a value that is not followed. It is asked once for every shape."""
        if next(self.shapes, None) is None:
            raise _TooMany
        if self.types and self.types.count(self.types[-1]) > self.repeats:
            return Shape(line, losses=(Loss("the type holds itself, and is not followed further", line),))
        if self.levels_left < 0:
            return Shape(line, losses=(Loss("the schema is too large to follow this deep", line),))
        return None


def unrolled(file: str, build: Callable[[Trail], Shape]) -> Shape:
    """As deep as fits, and equally deep for every field."""
    trails = [Trail(iter(range(_MAX_SHAPES_IF_REPEATED)), repeats) for repeats in range(MAX_REPEATS, 1, -1)]
    trails += [Trail(iter(range(MAX_SHAPES)), 1, levels) for levels in (MAX_NESTING, 8, 6, 4, 3, 2, 1)]
    for trail in trails:
        with suppress(_TooMany):
            return build(trail)
    raise TaskError(f"{file} has more than the limit of {MAX_SHAPES:,} fields and alternatives")
