"""How a field's proposed values differ from today's, beyond what chance explains."""

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from statistics import median
from typing import Any

from prismadv.assessment.impact.usual_values import Usual, broad_kind, present
from prismadv.evidence.profile.regularities import MIN_ROWS
from prismadv.predicates.paths import kind_of
from prismadv.suites.constraints.chance import Support
from prismadv.validation.explaining import shortened

_NOUNS = {"number": "a number", "boolean": "a boolean", "list": "a list", "object": "an object"}
_MAX_NAMED = 5
_UNLIKELY = 0.01
# Kilometres and miles differ by little more. Timestamps, which grow, stay within it for decades.
_OTHER_UNIT = 1.4
_FAR_OUTSIDE = 3
_CLEAR_SHIFT = 3.5  # In standard deviations of the rank sum.
# A suite's upper bound is a few times the greatest value, and more if the tail is heavy.
_SHRUNK, _SHRUNK_IN_A_FEW = 50, 1000
_LARGEST = 1e150


def is_gone(usual: Usual, places: int) -> bool:
    """Whether so many places, none with a value, would be unlikely today."""
    return bool(usual.share and (1 - usual.share) ** places < _UNLIKELY)


def difference(usual: Usual, values: Sequence[Any]) -> str | None:
    """The plainest one, in words that follow the field's name."""
    held = present(values)
    texts = [value for value in held if type(value) is str]
    numbers = [value for value in held if type(value) in (int, float)]
    return (
        _kinds(usual, held)
        or _gaps(usual, values, len(held))
        or _categories(usual, texts)
        or _form(usual, texts)
        or _scale(usual, numbers)
        or _fractions(usual, numbers)
    )


def noun(kind: str) -> str:
    return _NOUNS.get(kind, kind)


def other_kind(old: Collection[str], new: Collection[str]) -> str:
    was, now = (" or ".join(map(noun, sorted(kinds))) for kinds in (old, new))
    return f"is {now}, and today it is {was}"


def new_values(values: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(values))
    more = f" and {len(distinct) - _MAX_NAMED:,} more" * (len(distinct) > _MAX_NAMED)
    return f"has the new value{'s' * (len(distinct) > 1)} {', '.join(map(quoted, distinct[:_MAX_NAMED]))}{more}"


def quoted(value: object) -> str:
    return shortened(json.dumps(value, ensure_ascii=False))


def _stands_out(odd: int, count: int, support: Support) -> bool:
    """Records that were written by hand are few, and mean what most of them show."""
    return odd > 0 and (2 * odd >= count or not support.explains(odd, count))


def _kinds(usual: Usual, held: Sequence[Any]) -> str | None:
    new = {broad_kind(kind_of(value)) for value in held} - usual.kinds
    return other_kind(usual.kinds, new) if usual.kinds and new else None


def _gaps(usual: Usual, values: Sequence[Any], held: int) -> str | None:
    support, count = Support(records=usual.records), len(values)
    if usual.share == 1 and usual.records >= MIN_ROWS and _stands_out(count - held, count, support):
        return f"is missing in {count - held:,} of {count:,} places, and today it never is"
    if usual.is_never_null and _stands_out(nulls := sum(value is None for value in values), count, support):
        return f"is null in {nulls:,} of {count:,} places, and today it never is"
    return None


def _categories(usual: Usual, texts: Sequence[str]) -> str | None:
    new = [text for text in texts if text not in usual.categories] if usual.categories else []
    return new_values(new) if new and (not usual.strays or _stands_out(len(new), len(texts), usual.strays)) else None


def _form(usual: Usual, texts: Sequence[str]) -> str | None:
    odd = [text for text in texts if not re.match(usual.form, text[:200])] if usual.form else []
    if _stands_out(len(odd), len(texts), Support(records=_held(usual))):
        return f"has another form than today, as in {quoted(odd[0])}"
    return None


def _fractions(usual: Usual, numbers: Sequence[float]) -> str | None:
    odd = [number for number in numbers if number % 1] if usual.is_whole else []
    if _stands_out(len(odd), len(numbers), Support(records=_held(usual))):
        return f"has fractions, as in {odd[0]:g}, and today it is whole"
    return None


def _held(usual: Usual) -> int:
    return max(round(usual.records * (usual.share or 1)), 1)


def _scale(usual: Usual, numbers: Sequence[float]) -> str | None:
    numbers = [max(min(number, _LARGEST), -_LARGEST) for number in numbers]
    return _against_numbers(usual.numbers, numbers) if usual.numbers else _against_bounds(usual, numbers)


def _against_numbers(today: Sequence[float], numbers: Sequence[float]) -> str | None:
    negative = sum(number < 0 for number in numbers)
    if len(today) >= MIN_ROWS and min(today) >= 0 and _stands_out(negative, len(numbers), Support(records=len(today))):
        return f"is negative in {negative:,} of {len(numbers):,} places, and today it never is"
    old, new = (sorted(abs(number) for number in side if 0 < abs(number) <= _LARGEST) for side in (today, numbers))
    if not old or not new:
        return None
    factor = median(new) / median(old)
    # A counter outgrows any sample.
    counts = len(today) > 2 and list(today) == sorted(set(today)) and old[-1] > _OTHER_UNIT * old[0]
    is_outside = not old[0] / _FAR_OUTSIDE <= median(new) <= old[-1] * _FAR_OUTSIDE
    is_shifted = max(factor, 1 / factor) >= _OTHER_UNIT and abs(_rank_shift(old, new)) >= _CLEAR_SHIFT
    if _is_converted(old, new, factor) or (not counts and (is_outside or is_shifted)):
        rounded = float(f"{factor:.3g}")
        return f"is about {rounded:,g} times what it is today, as in another unit"
    return None


def _is_converted(old: Sequence[float], new: Sequence[float], factor: float) -> bool:
    """The same records with each value multiplied, which shows however small the factor is."""
    if len(old) != len(new) or len(set(old)) < _MAX_NAMED or abs(factor - 1) < 0.05:
        return False
    return sum(math.isclose(b, a * factor, rel_tol=0.01) for a, b in zip(old, new, strict=True)) >= 0.9 * len(old)


def _rank_shift(old: Sequence[float], new: Sequence[float]) -> float:
    """Mann and Whitney's statistic, in standard deviations. `old` is sorted."""
    above = sum(bisect_left(old, value) + bisect_right(old, value) for value in new) / 2
    pairs = len(old) * len(new)
    return (above - pairs / 2) / math.sqrt(pairs * (len(old) + len(new) + 1) / 12)


def _against_bounds(usual: Usual, numbers: Sequence[float]) -> str | None:
    if usual.high is None or not numbers:
        return None
    low, high = -math.inf if usual.low is None else usual.low, usual.high
    if low > 0 and high < _OTHER_UNIT * low:
        low, high = low / _OTHER_UNIT, high * _OTHER_UNIT
    today = f"at most {usual.high:.12g}" if usual.low is None else f"between {usual.low:.12g} and {usual.high:.12g}"
    outside = [number for number in numbers if not low <= number <= high]
    if _stands_out(len(outside), len(numbers), Support(records=_held(usual))):
        return f"has values such as {outside[0]:.12g}, and today it is {today}, so its unit may have changed"
    sizes = [abs(number) for number in numbers if number]
    if sizes and max(sizes) * (_SHRUNK if 2 * len(sizes) >= MIN_ROWS else _SHRUNK_IN_A_FEW) < high:
        return f"is never above {max(sizes):.12g}, and today it is {today}, so its unit may have changed"
    return None
