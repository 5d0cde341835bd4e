"""How far a schema's types are followed. A few that refer to each other can stand for any number of paths."""

from collections.abc import Callable, Hashable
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


@dataclass
class _Limits:
    repeats: int
    depth: int
    shapes: int


@dataclass(frozen=True)
class Trail:
    """The way from the record to a value."""

    limits: _Limits
    depth: int = 0
    types: tuple[Hashable, ...] = ()

    def down(self) -> "Trail":
        return replace(self, depth=self.depth + 1)

    def into(self, named: Hashable) -> "Trail":
        return replace(self, types=(*self.types, named))

    def end(self, line: CodeLine) -> Shape | None:
        """What stands for a value that is not followed. It is asked once for every shape."""
        self.limits.shapes -= 1
        if self.limits.shapes < 0:
            raise _TooMany
        if self.types and self.types.count(self.types[-1]) > self.limits.repeats:
            return Shape(line, losses=(Loss("the type holds itself, and is not followed further", line),))
        if self.depth > self.limits.depth:
            return Shape(line, losses=(Loss("the schema is too large to follow this deep", line),))
        return None


def unrolled(file: str, build: Callable[[Trail], Shape]) -> Shape:
    """As deep as fits, and equally deep for every field."""
    tries = [_Limits(repeats, MAX_NESTING, _MAX_SHAPES_IF_REPEATED) for repeats in range(MAX_REPEATS, 1, -1)]
    for limits in (*tries, *(_Limits(1, depth, MAX_SHAPES) for depth in (MAX_NESTING, 8, 6, 4, 3, 2, 1))):
        try:
            return build(Trail(limits))
        except _TooMany:
            continue
    raise TaskError(f"{file} has more than the limit of {MAX_SHAPES:,} fields and alternatives")
