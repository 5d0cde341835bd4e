"""Failure precision: the chance that the task fails, given that a check fired."""

from collections import Counter
from collections.abc import Collection, Iterable

from prismadv.assessment.constraint_outcomes import Firings, Observation


def column_firings(observations: Iterable[Observation], constraints: Collection[str]) -> Firings:
    """A column fires when any of its constraints does, so a batch counts once however many fired."""
    count = Counter(seen.failed for seen in observations if not seen.fired.isdisjoint(constraints))
    return Firings(count[True], count[False], count[None])


def failure_precision(firings: Firings) -> float:
    """The paper's score, which is 0 for what never fired."""
    return firings.precision or 0.0
