"""How often each constraint fired, by how the task fared."""

from collections.abc import Iterable
from dataclasses import dataclass

from prismadv.tables.grouping import grouped


@dataclass(frozen=True)
class Observation:
    """One batch of one task."""

    fired: frozenset[str]
    """The ids of the constraints that were violated, warnings included."""
    failed: bool | None
    """None if no outcome came, or only an infrastructure failure: neither says anything about the data."""


@dataclass(frozen=True)
class Firings:
    """The batches on which a check fired, by how the task fared on them."""

    failed: int = 0
    succeeded: int = 0
    unknown: int = 0

    @property
    def precision(self) -> float | None:
        """None until the check has fired on a batch with a known outcome."""
        known = self.failed + self.succeeded
        return self.failed / known if known else None


def firings_by_constraint(observations: Iterable[Observation]) -> dict[str, Firings]:
    outcomes = grouped((constraint, seen.failed) for seen in observations for constraint in seen.fired)
    return {name: Firings(own.count(True), own.count(False), own.count(None)) for name, own in outcomes.items()}
