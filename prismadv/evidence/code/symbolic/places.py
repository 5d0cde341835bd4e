"""The places in a record, each with what the sample holds there."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from prismadv.predicates.paths import FieldPath, JsonKind, Move, Step, kind_of
from prismadv.tables.record_steps import ABSENT, step_into
from prismadv.tables.table import Kind as Kind

# A term of the kind "boolean" is a condition, which a field that holds booleans is not.
_KINDS: dict[JsonKind, Kind] = {
    "integer": "number", "float": "number", "text": "text", "list": "list", "object": "object",
}  # fmt: skip
_MAX_KEYS = 120


class Place:
    """There is one for each path that the code goes down, whether or not the sample has it."""

    def __init__(self, read: Callable[[], Sequence[Any]], parent: "Place | None" = None, step: Step = "") -> None:
        self.parent = parent
        self.path: FieldPath = FieldPath() if parent is None else parent.path / step
        self._read = read
        self._children: dict[Step, Place] = {}

    def __truediv__(self, step: Step) -> "Place":
        if step not in self._children:
            self._children[step] = Place(lambda: [v for value in self.values for v in _down(value, step)], self, step)
        return self._children[step]

    def __lt__(self, other: "Place") -> bool:
        return str(self.path) < str(other.path)

    @cached_property
    def values(self) -> Sequence[Any]:
        return self._read()

    @cached_property
    def kinds(self) -> Counter[JsonKind]:
        return Counter(map(kind_of, self.values))

    @cached_property
    def kind(self) -> Kind:
        """The commonest one, nulls aside."""
        if self.parent is None:
            return "object"
        return next((_KINDS.get(kind, "unknown") for kind, _ in self.kinds.most_common() if kind != "null"), "unknown")

    @cached_property
    def keys(self) -> dict[str, None]:
        return dict.fromkeys(key for value in self.values if isinstance(value, dict) for key in value)

    def ancestors(self) -> Iterator[tuple["Place", Step]]:
        """Each with the step that leads on towards this place."""
        place = self
        while place.parent is not None:
            yield place.parent, place.path.steps[-1]
            place = place.parent

    def objects(self) -> list["Place"]:
        """This place and those below it where the sample has objects, the shallowest first."""
        found = [self]
        for place in found:
            steps: Sequence[Step] = [Move.EACH] if place.kind == "list" else list(place.keys)[:_MAX_KEYS]
            if len(found) < _MAX_KEYS:
                found += [place / step for step in steps if (place / step).kind in ("object", "list")]
        return [place for place in found if place.kind == "object"]


def _down(value: Any, step: Step) -> list[Any]:
    if step is Move.EACH:
        return value if isinstance(value, list) else []
    return [] if (found := step_into(value, step)) is ABSENT else [found]
