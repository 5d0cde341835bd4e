"""Follows one measure from window to window, and judges each new value against its forecast."""

import math
from itertools import repeat
from typing import NamedTuple, Self

from pydantic import Field

from prismadv.assessment.history.forecast import Past, Skill, expect, forecasts, half_width
from prismadv.assessment.history.measures import MEASURES, Key, MeasureName, Sighting
from prismadv.documents import Document

# With hourly windows: five weeks of the volume, and eight days of a field.
VOLUMES_KEPT, VALUES_KEPT = 840, 192
POINTS_KEPT = 48
# After this many windows in a row on one side of the bounds, the change is the new normal.
LASTING = 3

Bounds = tuple[float, float]


class Judged(NamedTuple):
    value: float
    least_change: float
    guesses: tuple[float | None, ...]
    centre: float = 0.0
    bounds: Bounds | None = None


class Track(Document):
    """Its lists end at the latest window, and hold values on the scale of the tests."""

    measure: MeasureName
    field: str = ""
    category: str = ""
    values: tuple[float | None, ...] = Field((), max_length=VOLUMES_KEPT)
    ranges: tuple[Bounds | None, ...] = Field((), max_length=POINTS_KEPT, description="What was expected of each.")
    doubted: tuple[int, ...] = Field((), description="How many windows ago each value came that sets no level.")
    streak: int = Field(0, description="How many values in a row were above their range, or, if negative, below.")
    since: int | None = Field(None, description="How many windows have come since the last lasting change began.")
    skills: tuple[Skill, ...] = Field((), description="How each forecast has done.")

    @property
    def key(self) -> Key:
        return Key(self.measure, self.field, self.category)

    def judge(self, seen: Sighting, times: tuple[float, ...], at: float, step: float, chance: float) -> Judged:
        guesses = forecasts(Past(times, self.values, self.doubted, self.since), at, step)
        least_change = max(MEASURES[self.measure].least_change, seen.least_change)
        if (expected := expect(guesses, self.skills)) is None:
            return Judged(seen.value, least_change, guesses)
        # A count's error depends on how many were expected, and not on how many came.
        error = math.exp(-max(expected.centre, 0) / 2) if self.measure == "rows" else seen.error
        width = max(half_width(expected, error, chance), least_change)
        low, high = expected.centre - width, expected.centre + width
        if seen.is_label:
            # Such as the day of the month, which may return to any value that it has had.
            known = [v for ago, v in enumerate(reversed(self.values)) if v is not None and ago not in self.doubted]
            least, most = min(known, default=low), max(known, default=high)
            margin = least_change + (most - least) / 4
            low, high = min(low, least - margin), max(high, most + margin)
        return Judged(seen.value, least_change, guesses, expected.centre, (low, high))

    def is_flagged(self, value: float, bounds: Bounds | None) -> bool:
        # Data that is fresher than usual harms nobody.
        return bounds is not None and (value > bounds[1] or (value < bounds[0] and self.measure != "age"))

    def extended(self, judged: Judged | None, trusted: bool) -> Self:
        """With no `judged`, the window had no such value."""
        kept = VOLUMES_KEPT if self.measure == "rows" else VALUES_KEPT
        doubted = [ago + 1 for ago in self.doubted if ago + 1 < kept]
        streak, skills, since = self.streak, self.skills, None if self.since is None else self.since + 1
        value, bounds = (judged.value, judged.bounds) if judged else (None, None)
        if judged:
            skills = tuple(
                skill if guess is None else skill.after(judged.value - guess, judged.least_change)
                for skill, guess in zip(skills or repeat(Skill()), judged.guesses, strict=False)
            )
            if bounds and self.is_flagged(judged.value, bounds):
                streak = max(streak, 0) + 1 if judged.value > bounds[1] else min(streak, 0) - 1
            else:
                streak = 0
            if abs(streak) >= LASTING:
                streak, since, doubted = 0, LASTING, doubted[LASTING - 1 :]
            elif streak or not trusted:
                doubted.insert(0, 0)
        short = None if bounds is None else (self._short(bounds[0]), self._short(bounds[1]))
        return self.model_copy(
            update={
                "values": (*self.values, None if value is None else self._short(value))[-kept:],
                "ranges": (*self.ranges, short)[-POINTS_KEPT:],
                "doubted": tuple(doubted),
                "streak": streak,
                "since": since,
                "skills": skills,
            }
        )

    def _short(self, value: float) -> float:
        return float(f"{value:.6g}") if self.measure == "mean" else round(value, 6 if self.measure == "rows" else 3)
