"""What an export gives, and what all targets refuse alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from prismadv.constraints.constraint import Constraint
from prismadv.suite import Suite

_Part = TypeVar("_Part")


class InexpressibleError(Exception):
    """The target has nothing with a constraint's meaning; the message says what it lacks."""


@dataclass(frozen=True)
class Export:
    text: str
    left_out: tuple[tuple[Constraint, str], ...]
    # How the target must be run, or where it departs, for the constraints that were written.
    notes: tuple[str, ...] = ()


def translate_each(
    suite: Suite, translate: Callable[[Constraint], _Part]
) -> tuple[list[tuple[Constraint, _Part]], tuple[tuple[Constraint, str], ...]]:
    """The constraints that translate, and the others with the reason."""
    written, left_out = [], []
    for constraint in suite.constraints:
        try:
            if constraint.muted:
                raise InexpressibleError("it is muted")
            written.append((constraint, translate(constraint)))
        except InexpressibleError as reason:
            left_out.append((constraint, str(reason)))
    return written, tuple(left_out)


def require_columns(constraint: Constraint) -> None:
    if constraint.if_missing != "violated" and constraint.columns:
        raise InexpressibleError("the target cannot skip a check whose column is missing")
