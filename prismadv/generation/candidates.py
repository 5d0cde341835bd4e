"""A constraint on its way into a suite, with the assumption behind it."""

from dataclasses import dataclass, replace
from typing import Literal

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import CodeLine

Scalar = bool | int | float | str | None


@dataclass(frozen=True)
class Claim:
    """What a model adds to a candidate so that it can be put to the test."""

    example: tuple[tuple[str, Scalar], ...] = ()  # Values, by column, that break the check.
    is_ruling: bool = False  # The constraint is a rule's with another severity, and the assumption is the reason.
    probed: Literal["harmful", "harmless", "unclear"] | None = None  # What the example did to the task.


@dataclass(frozen=True)
class Candidate:
    constraint: Constraint
    assumption: str
    lines: tuple[CodeLine, ...]
    only_presence: bool = False  # It asks for a column or a key, and nothing of its values.
    claim: Claim = Claim()

    def revised(self, assumption: str | None = None, **changes: object) -> "Candidate":
        """With these changes to its constraint."""
        return replace(self, constraint=self.constraint.revised(**changes), assumption=assumption or self.assumption)
