"""Failure precision: the chance that the task fails, given that a check fired."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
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


def column_firings(observations: Iterable[Observation], constraints: Collection[str]) -> Firings:
    """A column fires when any of its constraints does, so a batch counts once however many fired."""
    count = Counter(seen.failed for seen in observations if not seen.fired.isdisjoint(constraints))
    return Firings(count[True], count[False], count[None])


def failure_precision(firings: Firings) -> float:
    """The paper's score, which is 0 for what never fired."""
    return firings.precision or 0.0
