"""Find the fields that tell the kinds of record apart, such as an event's type."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import islice
from random import Random

from prismadv.evidence.profile.tree import Occurrence, RecordTree
from prismadv.predicates.paths import FieldPath
from prismadv.tables.grouping import grouped

MAX_KINDS = 20
_MAX_RECORDS, _MAX_PATHS, _MAX_NAME = 4_000, 500, 200
_MIN_NAMED = 0.8  # The share of records that have text there.
_MIN_EXPLAINED = 1 / 3  # Of a path's entropy.
_MIN_EVIDENCE = 2  # The log of the Bayes factor against chance.


@dataclass(frozen=True)
class Discriminator:
    path: FieldPath
    # Each kind's rows, in the order of appearance. None is the kind of those that have no text at the path.
    rows: dict[str | None, list[int]]


def discriminators(tree: RecordTree) -> list[Discriminator]:
    """Text fields with few values that explain where other paths are absent or null; the most telling first."""
    part = tree if len(tree.records) <= _MAX_RECORDS else RecordTree(Random(0).sample(tree.records, _MAX_RECORDS))
    paths = list(islice((path for path in part.paths.values() if not path.scope.steps), _MAX_PATHS))
    shapes = {path: shape for path in paths if len(set(shape := tuple(map(_state, part.places(path))))) > 1}
    ranked = []
    for path in paths if shapes else ():
        kinds = list(map(_text, part.places(path)))
        named = [kind for kind in kinds if kind is not None]
        if len(named) < _MIN_NAMED * len(kinds) or not 1 < len(set(named)) <= min(MAX_KINDS, len(named) / 2):
            continue
        if max(map(len, named)) > _MAX_NAME:
            continue
        # Fields that come and go together count once.
        others = dict.fromkeys(shape for other, shape in shapes.items() if not path.is_within(other))
        if (score := sum(_evidence(kinds, shape) for shape in others)) and len(found := _rows(tree, path)) <= MAX_KINDS:
            ranked.append((score, Discriminator(path, found)))
    return [found for _, found in sorted(ranked, key=lambda entry: -entry[0])]


def _evidence(kinds: list[str | None], states: tuple[str, ...]) -> float:
    """How much better the kinds predict the states than chance would (by the BIC), or 0 if that is little."""
    pairs = [pair for pair in zip(kinds, states, strict=True) if pair[0] is not None]
    named, shown = zip(*pairs, strict=True)
    gain = _surprise(shown) + _surprise(named) - _surprise(pairs)
    evidence = gain - (len(set(named)) - 1) * (len(set(shown)) - 1) * math.log(len(pairs)) / 2
    return evidence if evidence > _MIN_EVIDENCE and gain >= _MIN_EXPLAINED * _surprise(shown) else 0


def _surprise(values: Iterable[Hashable]) -> float:
    """Their entropy, times their number."""
    counts = Counter(values)
    return -sum(count * math.log(count / counts.total()) for count in counts.values())


def _rows(tree: RecordTree, path: FieldPath) -> dict[str | None, list[int]]:
    return grouped((_text(place), place.row) for place in tree.places(path))


def _state(place: Occurrence) -> str:
    return place.kind if place.kind in ("absent", "null") else "present"


def _text(place: Occurrence) -> str | None:
    return place.value if type(place.value) is str else None
