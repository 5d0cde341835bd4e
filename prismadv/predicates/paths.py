"""Names for the places in a record, and for the columns that are shredded from them.

A path such as `items[*].qty` goes down a record. A view such as `items[*].qty.kind()` is a column with one fact about
the value at that path, so that engines scan trees as they scan tables.
"""

import json
import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache
from typing import Literal, get_args

JsonKind = Literal["absent", "null", "boolean", "integer", "float", "text", "list", "object"]
Fact = Literal["kind", "text", "number", "size", "value"]
JSON_KINDS: frozenset[JsonKind] = frozenset(get_args(JsonKind))


class Move(Enum):
    EACH = "[*]"  # To every item of a list.
    PARSE = ".json()"  # Into a text that holds JSON.


Step = str | int | Move

_BARE_KEY = r'[^.\[\]"()]+'
_STEP = re.compile(rf'(\[\*\]|\.json\(\))|\[(-?\d{{1,9}})\]|\.("(?:[^"\\]|\\.)*"|{_BARE_KEY})')
_VIEW = re.compile(rf"(?s)(.*)\.({'|'.join(get_args(Fact))})\(\)")


@dataclass(frozen=True)
class FieldPath:
    """With no steps it is the record itself."""

    steps: tuple[Step, ...] = ()

    def __str__(self) -> str:
        return self._text

    def __truediv__(self, step: Step) -> "FieldPath":
        return FieldPath((*self.steps, step))

    @property
    def parent(self) -> "FieldPath":
        return FieldPath(self.steps[:-1])

    @cached_property
    def scope(self) -> "FieldPath":
        """The path up to its last `[*]`: it has one value for each of those items, or else one for each record."""
        ends = [position + 1 for position, step in enumerate(self.steps) if step is Move.EACH]
        return FieldPath(self.steps[: max(ends, default=0)])

    def at_any_item(self) -> "FieldPath":
        return FieldPath(tuple(Move.EACH if isinstance(step, int) else step for step in self.steps))

    def is_within(self, other: "FieldPath") -> bool:
        return self.steps[: len(other.steps)] == other.steps

    def view(self, fact: Fact) -> str:
        return f"{self}.{fact}()"

    @cached_property
    def _text(self) -> str:
        return "".join(map(_written, self.steps)).removeprefix(".")


@lru_cache(maxsize=4096)
def parse_path(text: str) -> FieldPath | None:
    """None if the text is no path."""
    steps: list[Step] = []
    position, dotted = 0, f".{text}" if text else ""
    while found := _STEP.match(dotted, position):
        move, index, key = found.groups()
        try:
            steps.append(Move(move) if move else int(index) if index else json.loads(key) if key[0] == '"' else key)
        except ValueError:
            return None
        position = found.end()
    return FieldPath(tuple(steps)) if position == len(dotted) else None


@lru_cache(maxsize=16384)
def parse_view(name: str) -> tuple[FieldPath, Fact] | None:
    """None for the name of an ordinary column."""
    found = _VIEW.fullmatch(name)
    path = parse_path(found[1]) if found else None
    return None if found is None or path is None else (path, next(f for f in get_args(Fact) if f == found[2]))


def field_name(column: str) -> str:
    """The field that a view is about; an ordinary column is its own."""
    return column if (view := parse_view(column)) is None else str(view[0])


def kind_of(value: object) -> JsonKind:
    """Of a value that is there."""
    return _KINDS.get(type(value), "text")


_KINDS: dict[type, JsonKind] = {
    type(None): "null", bool: "boolean", int: "integer", float: "float", list: "list", dict: "object",
}  # fmt: skip


def _written(step: Step) -> str:
    if isinstance(step, Move):
        return step.value
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step if re.fullmatch(_BARE_KEY, step) else json.dumps(step, ensure_ascii=False)}"
