"""How a proposed field differs from today's: in its values, beyond what chance explains, or in its name."""

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from statistics import median
from typing import Any

from prismadv.assessment.impact.suite_fields import path_of
from prismadv.assessment.impact.usual_values import Usual, present
from prismadv.evidence.profile.regularities import MIN_ROWS
from prismadv.evidence.profile.tree import family, last_key
from prismadv.predicates.paths import FieldPath
from prismadv.suites.constraints.chance import Support
from prismadv.suites.wording import first_few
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
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_a-zA-Z0-9]+")
_LIKELY, _SPELT_ALIKE = 0.5, 0.8
_MAX_KEY = 200


def is_gone(usual: Usual, places: int) -> bool:
    """Whether so many places, none with a value, would be unlikely today."""
    return bool(usual.share and (1 - usual.share) ** places < _UNLIKELY)


def difference(usual: Usual, values: Sequence[Any]) -> str | None:
    """The plainest one, in words that follow the field's name."""
    return next(_differences(usual, values), None)


def noun(kind: str) -> str:
    return _NOUNS.get(kind, kind)


def other_kind(old: Collection[str], new: Collection[str]) -> str:
    was, now = (" or ".join(map(noun, sorted(kinds))) for kinds in (old, new))
    return f"is {now}, and today it is {was}"


def new_values(values: Iterable[object]) -> str:
    distinct = list(map(quoted, dict.fromkeys(values)))
    return f"has the new value{'s' * (len(distinct) > 1)} {first_few(distinct, _MAX_NAMED)}"


def quoted(value: object) -> str:
    return shortened(json.dumps(value, ensure_ascii=False))


def _stands_out(odd: int, count: int, support: Support) -> bool:
    """Records that were written by hand are few, and mean what most of them show."""
    return odd > 0 and (2 * odd >= count or not support.explains(odd, count))


def _differences(usual: Usual, values: Sequence[Any]) -> Iterator[str]:
    held, count = present(values), len(values)
    if usual.kinds and (kinds := set(map(family, held)) - usual.kinds):
        yield other_kind(usual.kinds, kinds)

    of_all = Support(records=usual.records)
    if usual.share == 1 and usual.records >= MIN_ROWS and _stands_out(count - len(held), count, of_all):
        yield f"is missing in {count - len(held):,} of {count:,} places, and today it never is"
    if usual.is_never_null and _stands_out(nulls := sum(value is None for value in values), count, of_all):
        yield f"is null in {nulls:,} of {count:,} places, and today it never is"

    of_held = Support(records=max(round(usual.records * (usual.share or 1)), 1))
    texts = [value for value in held if type(value) is str]
    new = [text for text in texts if usual.categories and text not in usual.categories]
    if new and (not usual.strays or _stands_out(len(new), len(texts), usual.strays)):
        yield new_values(new)
    odd = [text for text in texts if usual.form and not re.match(usual.form, text[:200])]
    if _stands_out(len(odd), len(texts), of_held):
        yield f"has another form than today, as in {quoted(odd[0])}"

    numbers = [max(min(value, _LARGEST), -_LARGEST) for value in held if type(value) in (int, float)]
    yield from _against_numbers(usual.numbers, numbers) if usual.numbers else _against_bounds(usual, numbers, of_held)
    fractions = [number for number in numbers if usual.is_whole and number % 1]
    if _stands_out(len(fractions), len(numbers), of_held):
        yield f"has fractions, as in {fractions[0]:g}, and today it is whole"


def _against_numbers(today: Sequence[float], numbers: Sequence[float]) -> Iterator[str]:
    negative = sum(number < 0 for number in numbers)
    if len(today) >= MIN_ROWS and min(today) >= 0 and _stands_out(negative, len(numbers), Support(records=len(today))):
        yield f"is negative in {negative:,} of {len(numbers):,} places, and today it never is"
    old, new = (sorted(abs(number) for number in side if 0 < abs(number) <= _LARGEST) for side in (today, numbers))
    if not old or not new:
        return
    factor = median(new) / median(old)
    # A counter outgrows any sample.
    counts = len(today) > 2 and list(today) == sorted(set(today)) and old[-1] > _OTHER_UNIT * old[0]
    is_outside = not old[0] / _FAR_OUTSIDE <= median(new) <= old[-1] * _FAR_OUTSIDE
    is_shifted = max(factor, 1 / factor) >= _OTHER_UNIT and abs(_rank_shift(old, new)) >= _CLEAR_SHIFT
    if _is_converted(old, new, factor) or (not counts and (is_outside or is_shifted)):
        rounded = float(f"{factor:.3g}")
        yield f"is about {rounded:,g} times what it is today, as in another unit"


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


def _against_bounds(usual: Usual, numbers: Sequence[float], support: Support) -> Iterator[str]:
    if usual.high is None or not numbers:
        return
    low, high = -math.inf if usual.low is None else usual.low, usual.high
    if low > 0 and high < _OTHER_UNIT * low:
        low, high = low / _OTHER_UNIT, high * _OTHER_UNIT
    today = f"at most {usual.high:.12g}" if usual.low is None else f"between {usual.low:.12g} and {usual.high:.12g}"
    outside = [number for number in numbers if not low <= number <= high]
    if _stands_out(len(outside), len(numbers), support):
        yield f"has values such as {outside[0]:.12g}, and today it is {today}, so its unit may have changed"
    sizes = [abs(number) for number in numbers if number]
    if sizes and max(sizes) * (_SHRUNK if 2 * len(sizes) >= MIN_ROWS else _SHRUNK_IN_A_FEW) < high:
        yield f"is never above {max(sizes):.12g}, and today it is {today}, so its unit may have changed"


def likely_name(name: str, usual: Usual, candidates: Mapping[str, Usual], are_new: bool) -> str | None:
    """Of a field that is gone. If today's records are known to lack the candidates, one need not resemble it."""
    old = path_of(name)
    scores = {}
    for other, found in candidates.items():
        new = path_of(other)
        if not isinstance(new.steps[-1], str) or new.is_within(old) or old.is_within(new):
            continue
        same_kind = bool(usual.kinds & found.kinds)
        score = _resemblance(old, new) + 0.01 * same_kind
        score += _LIKELY * bool(usual.categories & found.categories)
        score += _LIKELY * (are_new and (same_kind if new.parent == old.parent else last_key(new) == last_key(old)))
        scores[other] = score
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] >= _LIKELY else None


def _resemblance(old: FieldPath, new: FieldPath) -> float:
    before, after = _words(last_key(old)), _words(last_key(new))
    if old.parent == new.parent:
        spelling = SequenceMatcher(None, "".join(before), "".join(after)).ratio()
        return max(_overlap(before, after), spelling if spelling >= _SPELT_ALIKE else 0)
    whole_old, whole_new = _words(str(old)), _words(str(new))
    # Many objects have an `id` or a `name`, so a field that moved must keep all its words or gain none.
    moved = set(whole_old) <= set(whole_new) or (before == after and set(whole_new) <= set(whole_old))
    return max(_overlap(whole_old, whole_new), _LIKELY) if moved and old.scope == new.scope else 0


def _words(key: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(key[:_MAX_KEY])]


def _overlap(one: list[str], other: list[str]) -> float:
    return len({*one} & {*other}) / max(len({*one, *other}), 1)
