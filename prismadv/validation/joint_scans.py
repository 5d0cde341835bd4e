"""Scans that are put off until several batches have asked, for an engine that measures them in one job."""

from collections import defaultdict

import polars as pl

from prismadv.validation.binding import Plan
from prismadv.validation.engines.base import Failure, Reading


class PendingReads:
    def __init__(self) -> None:
        self._waiting: dict[Plan, list[tuple[pl.DataFrame, list[Reading | Failure]]]] = defaultdict(list)

    def read(self, plan: Plan, frame: pl.DataFrame, *, is_blank: bool) -> list[Reading | Failure]:
        """As `Plan.read`, but the list may stay empty until `finish`."""
        if plan.scan_each is None or not frame.height:
            return plan.read(frame, is_blank=is_blank)
        answers: list[Reading | Failure] = []
        self._waiting[plan].append((frame, answers))
        return answers

    def finish(self) -> None:
        for plan, waiting in self._waiting.items():
            assert plan.scan_each is not None
            scanned = plan.scan_each([frame for frame, _ in waiting])
            for (frame, answers), measured in zip(waiting, scanned, strict=True):
                answers += plan.read(frame, measured=measured)
