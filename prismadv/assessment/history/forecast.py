"""Where a measure's next value should lie, going by its own past.

Several simple forecasts run side by side: the level of recent values, and the same time of day or of the week. The one
that has erred least is used, and its errors give the width.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, pairwise
from statistics import NormalDist, median
from typing import NamedTuple

MIN_WINDOWS = 12
DAY, WEEK = 86_400, 7 * 86_400

# Older errors fade, as if this many were kept.
_MEMORY = 40
_SPANS, _SEASONAL_SPANS = (28, 7, 3, 1), (5, 2)
_SEASONS = 4
# A wild error counts as this many mean errors, so that a fault hardly widens the bounds.
_CAP = 4
# Real errors have heavier tails than a bell curve's. They are taken to follow Student's t with this many degrees.
_DEGREES = 8


class Past(NamedTuple):
    """The times and the values end at the same window."""

    times: tuple[float, ...]
    values: tuple[float | None, ...]
    doubted: tuple[int, ...]
    """How many windows ago each value came that sets no level. One that comes back in rhythm is still learned."""
    since: int | None
    """How many windows the level has lasted, if it ever changed."""


class Skill(NamedTuple):
    """How one forecast has done."""

    tries: int = 0
    trend: float = 0.0
    """Its mean error."""
    scatter: float = 0.0
    """The mean distance of its errors from that, each capped."""
    loss: float = 0.0
    """The same without the cap, so that a forecast which misses a rhythm loses."""

    def after(self, error: float, least_change: float) -> "Skill":
        miss, weight = error - self.trend, 1 / min(self.tries + 1, _MEMORY)
        cap = max(_CAP * self.scatter, least_change) if self.tries >= MIN_WINDOWS // 2 else math.inf
        capped = min(max(miss, -cap), cap)
        return Skill(
            self.tries + 1,
            float(f"{self.trend + weight * capped:.4g}"),
            float(f"{self.scatter + weight * (abs(capped) - self.scatter):.4g}"),
            float(f"{self.loss + weight * (abs(miss) - self.loss):.4g}"),
        )


class Expected(NamedTuple):
    centre: float
    deviation: float
    tries: int


# A batch is often judged and then added, and the tasks of one topic share fields.
@lru_cache(maxsize=512)
def forecasts(past: Past, at: float, step: float) -> tuple[float | None, ...]:
    """Always in the same order. `step` is the usual time from one window to the next."""
    times, values, doubted = past.times, past.values, set(past.doubted)
    count = min(len(times), len(values))
    lasted = count if past.since is None else min(count, past.since)
    trusted = ((ago, value) for ago in range(lasted) if (value := values[~ago]) is not None and ago not in doubted)
    recent = list(islice(trusted, max(_SPANS)))
    levels = [value for _, value in recent]

    def earlier(time: float, period: float) -> list[float | None]:
        moments = [time - seasons * period for seasons in range(1, _SEASONS + 1)]
        agos = [len(times) - 1 - bisect_left(times, moment - step / 2) for moment in moments]
        return [
            values[~ago] if 0 <= ago < count and abs(times[~ago] - moment) <= step / 2 else None
            for ago, moment in zip(agos, moments, strict=True)
        ]

    found = [_median(levels[:span]) for span in _SPANS]
    for period in (DAY, WEEK):
        alike = earlier(at, period) if period > 1.5 * step else []
        is_same_level = past.since is None or past.since * step > (_SEASONS - 1) * period
        found.append(_median([value for value in alike if value is not None]) if is_same_level else None)
        # From each recent value, by as much as the same two moments differed in earlier seasons.
        guesses = [
            [
                value + then - before
                for then, before in zip(alike, earlier(times[~ago], period), strict=True)
                if then is not None and before is not None
            ]
            for ago, value in (recent[: max(_SEASONAL_SPANS)] if alike else ())
        ]
        found += [_median([guess for some in guesses[:span] for guess in some]) for span in _SEASONAL_SPANS]
    return tuple(found)


def expect(guesses: Sequence[float | None], skills: Sequence[Skill]) -> Expected | None:
    """None while the past is too short."""
    tried = [(s, g) for s, g in zip(skills, guesses, strict=False) if g is not None and s.tries >= MIN_WINDOWS - 1]
    if not tried:
        return None
    # A forecast that was tried only a few times may have been lucky.
    skill, guess = min(tried, key=lambda pair: pair[0].loss * (1 + 2 / min(pair[0].tries, _MEMORY)))
    return Expected(guess + skill.trend, 1.3 * skill.scatter, min(skill.tries, 2 * _MEMORY))


def half_width(expected: Expected, error: float, chance: float) -> float:
    """The distance from the centre that an ordinary value passes with this chance."""
    normal, heavy = _quantiles(chance, expected.tries)
    return max(heavy * expected.deviation, normal * math.hypot(error, expected.deviation))


def usual_step(times: Sequence[float]) -> float:
    steps = [later - earlier for earlier, later in pairwise(times[-_MEMORY:]) if later > earlier]
    return median(steps) if steps else DAY


@lru_cache(maxsize=1024)
def _quantiles(chance: float, tries: int) -> tuple[float, float]:
    """Of the bell curve, and of t by Wallace's approximation, in standard deviations."""
    normal = -NormalDist().inv_cdf(chance / 2)
    degrees = 1 / (1 / _DEGREES + 1 / tries)
    heavy = math.sqrt(degrees * math.expm1((normal * (8 * degrees + 3) / (8 * degrees + 1)) ** 2 / degrees))
    return normal, heavy * math.sqrt(1 - 2 / _DEGREES)


def _median(values: list[float]) -> float | None:
    return median(values) if values else None
