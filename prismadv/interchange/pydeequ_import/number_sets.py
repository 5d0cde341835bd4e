"""Sets of doubles, held as runs of neighbours, so that a bound is exact to the last digit."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass

from prismadv.suites.constraints.expectation import Bound, Expectation


def _rank(value: float) -> int:
    """A double's place in the order of all doubles."""
    bits: int = struct.unpack("<q", struct.pack("<d", abs(value)))[0]
    return -bits if value < 0 else bits


def _value(rank: int) -> float:
    size: float = struct.unpack("<d", struct.pack("<q", abs(rank)))[0]
    return -size if rank < 0 else size


_TOP = _rank(math.inf)


def _first(holds: Callable[[float], bool]) -> int:
    """The rank from which a test that only ever turns from false to true holds."""
    low, high = -_TOP, _TOP + 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(_value(middle)) else (middle + 1, high)
    return low


@dataclass(frozen=True)
class NumberSet:
    runs: tuple[tuple[int, int], ...] = ()

    @staticmethod
    def between(low: float, high: float) -> "NumberSet":
        return _joined([(_rank(low), _rank(high))])

    @staticmethod
    def starting_where(holds: Callable[[float], bool]) -> "NumberSet":
        return _joined([(_first(holds), _TOP)])

    def __contains__(self, value: float) -> bool:
        return any(low <= _rank(value) <= high for low, high in self.runs)

    def __or__(self, other: "NumberSet") -> "NumberSet":
        return _joined([*self.runs, *other.runs])

    def __and__(self, other: "NumberSet") -> "NumberSet":
        return ~(~self | ~other)

    def __invert__(self) -> "NumberSet":
        starts = [-_TOP, *(high + 1 for _, high in self.runs)]
        ends = [*(low - 1 for low, _ in self.runs), _TOP]
        return _joined(list(zip(starts, ends, strict=True)))

    def __neg__(self) -> "NumberSet":
        return _joined([(-high, -low) for low, high in self.runs])

    def before(self, rising: Callable[[float], float]) -> "NumberSet":
        """The numbers that a function which never falls takes into this set."""

        def reaching(rank: int) -> int:
            return _first(lambda value: _rank(rising(value)) >= rank)

        return _joined([(reaching(low), reaching(high + 1) - 1) for low, high in self.runs])

    def as_expectation(self) -> Expectation:
        gaps = (~self).runs
        if not self.runs:
            return Expectation(((Bound(">", 0), Bound("<", 0)),))
        if not gaps:
            return Expectation(((Bound(">=", 0),), (Bound("<", 0),)))
        if all(-_TOP < low == high < _TOP for low, high in gaps):
            return Expectation((tuple(Bound("!=", _value(rank)) for rank, _ in gaps),))
        return Expectation(tuple(_bounds(low, high) for low, high in self.runs))


NOTHING = NumberSet()
EVERYTHING = NumberSet(((-_TOP, _TOP),))


def _joined(runs: list[tuple[int, int]]) -> NumberSet:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(run for run in runs if run[0] <= run[1]):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], high))
        else:
            merged.append((low, high))
    return NumberSet(tuple(merged))


def _bounds(low: int, high: int) -> tuple[Bound, ...]:
    if -_TOP < low == high < _TOP:
        return (Bound("==", _value(low)),)
    lower = [_plainer(Bound(">=", _value(low)), Bound(">", _value(low - 1)))] if low > -_TOP else []
    upper = [_plainer(Bound("<=", _value(high)), Bound("<", _value(high + 1)))] if high < _TOP else []
    return (*lower, *upper)


def _plainer(*spellings: Bound) -> Bound:
    return min(spellings, key=lambda bound: (math.isinf(bound.limit), len(repr(bound.limit))))
