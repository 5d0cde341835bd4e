"""What an export gives, and what all targets refuse alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from prismadv.suites.constraints.constraint import Constraint

_Written = TypeVar("_Written")

PARTLY = "only a part of it is written, since "


class InexpressibleError(Exception):
    """The target has nothing with a constraint's meaning; the message says what it lacks."""


# One of the flat checks that together say what a constraint does, or why there is none for some of it.
Part = Constraint | InexpressibleError


@dataclass(frozen=True)
class Export:
    text: str
    left_out: tuple[tuple[Constraint, str], ...]
    # How the target must be run, or where it departs, for the constraints that were written.
    notes: tuple[str, ...] = ()


def translate_each(
    constraints: Sequence[tuple[Constraint, Sequence[Part]]], translate: Callable[[Constraint], _Written]
) -> tuple[list[tuple[Constraint, _Written]], tuple[tuple[Constraint, str], ...]]:
    """Each part that translates beside its constraint, and the constraints that lost any part with the reason."""
    written, left_out = [], []
    for constraint, parts in constraints:
        reasons = []
        for part in parts:
            try:
                if isinstance(part, InexpressibleError):
                    raise part
                written.append((constraint, translate(part)))
            except InexpressibleError as reason:
                reasons.append(str(reason))
        if reasons:
            extent = PARTLY if len(reasons) < len(parts) else ""
            left_out.append((constraint, extent + "; ".join(dict.fromkeys(reasons))))
    return written, tuple(left_out)


def listed(left_out: Sequence[tuple[Constraint, str]]) -> list[dict[str, str]]:
    """For a target that can carry the list itself."""
    return [{"id": constraint.id, "label": constraint.label, "reason": reason} for constraint, reason in left_out]


def require_columns(constraint: Constraint) -> None:
    if constraint.if_missing != "violated" and constraint.columns:
        raise InexpressibleError("the target cannot skip a check whose column is missing")
