"""What an export gives, and what all targets refuse alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from prismadv.suites.constraints.constraint import Constraint

PARTLY = "only a part of it is written, since "
JOINED = "it holds only for rows with a partner in another table"


class InexpressibleError(Exception):
    """The target has nothing with a constraint's meaning; the message says what it lacks."""


@dataclass(frozen=True)
class Export:
    text: str
    left_out: tuple[tuple[Constraint, str], ...]
    # How the target must be run, or where it departs, for the constraints that were written.
    notes: tuple[str, ...] = ()


def listed(left_out: Sequence[tuple[Constraint, str]]) -> list[dict[str, str]]:
    """For a target that can carry the list itself."""
    return [{"id": constraint.id, "label": constraint.label, "reason": reason} for constraint, reason in left_out]


def require_columns(constraint: Constraint) -> None:
    if constraint.if_missing != "violated" and constraint.columns:
        raise InexpressibleError("the target cannot skip a check whose column is missing")
