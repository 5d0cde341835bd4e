"""Guess the new name of a field that is gone."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher

from prismadv.assessment.impact.suite_fields import path_of
from prismadv.assessment.impact.usual_values import Usual
from prismadv.evidence.profile.tree import last_key
from prismadv.predicates.paths import FieldPath

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_a-zA-Z0-9]+")
_LIKELY, _SPELT_ALIKE = 0.5, 0.8
_MAX_KEY = 200


def likely_name(name: str, usual: Usual, candidates: Mapping[str, Usual], are_new: bool) -> str | None:
    """`are_new` says that today's records are known to lack the candidates, so a name need not resemble the old."""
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
