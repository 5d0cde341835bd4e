"""The faults of a tree: an absent key, a value of another JSON kind, a list with fewer items."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from prismadv.predicates.paths import JsonKind, Step, kind_of
from prismadv.tables.record_steps import Nothing

# Each fault that gives a value another kind, and the kinds that it stands for.
OTHER_KINDS: dict[str, tuple[JsonKind, ...]] = {
    "as_text": ("text",),
    "as_number": ("integer", "float"),
    "as_list": ("list",),
    "as_object": ("object",),
    "as_boolean": ("boolean",),
}
KIND_NOUNS = dict(zip(OTHER_KINDS, ("text", "a number", "a list", "an object", "a boolean"), strict=True))
SHAPE_FAULTS = ("absent_key", *OTHER_KINDS, "empty_list", "shorter_list")


@dataclass(frozen=True)
class Reshape:
    """A cell that is made from the value which it replaces."""

    fault: str
    length: int = 0  # For a list that is cut.

    def changes(self, old: Any) -> bool:
        if isinstance(old, Nothing):
            return False
        if self.fault in OTHER_KINDS:
            return old is not None and kind_of(old) not in OTHER_KINDS[self.fault]
        return self.fault == "absent_key" or (type(old) is list and len(old) > self.length)

    def of(self, old: Any) -> Any:
        """The value stays recognisable where it can, so that its kind is the only fault."""
        match self.fault:
            case "absent_key":
                return Nothing.ABSENT
            case "as_text":
                return "oops" if isinstance(old, list | dict) else str(old).lower()
            case "as_number":
                digits = re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,15})?", old) if type(old) is str else None
                return (float(old) if digits[1] else int(old)) if digits else int(old) if type(old) is bool else 7
            case "as_list":
                return [old]
            case "as_object":
                return {"value": old}
            case "as_boolean":
                return True
        return old[: self.length] if type(old) is list else old


def edited(value: Any, steps: Sequence[Step], cell: object) -> Any:
    """A copy with the cell at that place. If the value has no such place, it stays as it is."""
    if not steps:
        return cell if not isinstance(cell, Reshape) else value if value is Nothing.ABSENT else cell.of(value)
    step, rest = steps[0], steps[1:]
    if type(value) is dict and isinstance(step, str):
        new = edited(value.get(step, Nothing.ABSENT), rest, cell)
        return {key: child for key, child in (value | {step: new}).items() if child is not Nothing.ABSENT}
    if type(value) is not list or isinstance(step, str):
        return value
    chosen = {step, step + len(value)} if isinstance(step, int) else range(len(value))
    items = (edited(item, rest, cell) if at in chosen else item for at, item in enumerate(value))
    return [item for item in items if item is not Nothing.ABSENT]
