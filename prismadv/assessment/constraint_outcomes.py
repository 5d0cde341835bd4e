"""How often each constraint fired, by how the task fared."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass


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
    counts: defaultdict[str, Counter[bool | None]] = defaultdict(Counter)
    for observation in observations:
        for constraint in observation.fired:
            counts[constraint][observation.failed] += 1
    return {constraint: Firings(count[True], count[False], count[None]) for constraint, count in counts.items()}
