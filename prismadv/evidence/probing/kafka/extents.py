"""Generalise from one harmful value to a bound, a set of categories or a pattern."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from prismadv.evidence.probing.boundary import find_boundary
from prismadv.evidence.probing.joint_limits import Point, roundest_fits
from prismadv.evidence.probing.kafka.changes import Change, Field, resized
from prismadv.evidence.probing.kafka.sites import Site, Sites
from prismadv.evidence.probing.kafka.sources import Sources
from prismadv.evidence.probing.kafka.texts import shapes_needed
from prismadv.evidence.probing.report import MAX_NAMED, MAX_TEXT, Joint

_WIDTHS = (2**31, 2**63)
_BOUND_SITES = 3
_MISSES = 6  # Of the code's words in a row, after which the rest are taken for no categories.


class Extent(NamedTuple):
    site: Site
    value: Any  # The witness.
    facts: dict[str, Any]  # For the finding.


class Extents:
    """Those of one field in one kind of record."""

    def __init__(self, name: str, field: Field, sites: Sites, harms: Callable[[Site, Any], bool]) -> None:
        self._name, self._field, self._sites, self._harms = name, field, sites, harms

    def shapes(self, site: Site) -> list[Extent]:
        found = shapes_needed(self._sites.values[site], self._field.values, lambda text: self._harms(site, text))
        return [Extent(site, shape.witness, {"pattern": shape.pattern, "need": shape.label}) for shape in found]

    def categories(self, site: Site, value: Any, sources: Sources) -> Extent:
        """The sample's values stand for the consumer's only together with the others that its code names."""
        known, old = self._field.distinct, self._sites.values[site]
        if any(len(str(category)) > MAX_TEXT for category in known):
            return Extent(site, value, {"doubt": "its values are too long to list"})
        if not all(map(sources.names, known)):
            return Extent(site, value, {"doubt": "the task's source does not list the values that it takes"})
        words = sources.beside(list(map(str, known)))
        waiting = iter(words if type(old) is str else [int(w) for w in words if re.fullmatch("[0-9]{1,15}", w)])
        named = _harmless(waiting, lambda word: self._harms(site, word))
        if len(named) == MAX_NAMED and next(waiting, None) is not None:
            return Extent(site, value, {"doubt": "the code names more values than can be tried"})
        ways = {"case": str.swapcase, "padding": " {} ".format} if type(old) is str else {}
        lenient = [way for way, rewrite in ways.items() if rewrite(old) != old and not self._harms(site, rewrite(old))]
        return Extent(site, value, {"named": named, "lenient": lenient})

    def keys(self, site: Site, value: Any, sources: Sources, elsewhere: Collection[str]) -> Extent:
        """A decoder that refuses unknown keys may know some that the sample lacks. `elsewhere` are other objects'."""
        known, old = self._field.keys, self._sites.values[site]
        if len(known) > MAX_NAMED or not all(map(sources.names, known)):
            return Extent(site, value, {"doubt": "the task's source does not list the keys that it takes"})
        words = sources.beside(known, keep_case=True)
        if any("_" in key for key in elsewhere):
            words = [re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", word).lower() for word in words]
        waiting = (word for word in dict.fromkeys(words) if word not in elsewhere)
        named = _harmless(waiting, lambda word: all(self._harms(site, old | {word: given}) for given in (None, "x")))
        return Extent(site, value, {"named": named})

    def length(self, site: Site, value: list[Any]) -> Extent:
        old = self._sites.values[site]
        repeated = [*old, old[0]]
        if len(value) > len(old) and len(old) < max(map(len, self._field.values)) and self._harms(site, repeated):
            return Extent(site, repeated, {"values": [len(repeated)], "doubt": "a repeated item does that harm too"})
        safe, harmful = find_boundary(len(old), len(value), True, lambda n: self._harms(site, resized(old, int(n))))
        return Extent(site, resized(old, int(harmful)), {"values": [int(harmful)], "safe": int(safe)})

    def bound(self, change: Change, site: Site, others: Sequence[Site], hints: list[tuple[float, float]]) -> Extent:
        """`hints` are the boundaries that were found elsewhere, and this adds to them."""
        steps = list(map(_number, change.values(None)))
        edges = {site: self._edge(site, steps, hints)}
        if (edge := edges[site]) is None:
            return Extent(site, None, {})
        safe, harmful = edge
        farther = next((step for step in steps if abs(step) > abs(harmful) * 10), None)
        if farther is not None and abs(harmful) < _WIDTHS[0] and not self._hurts(site, farther):
            return self._at(site, harmful, doubt="a value that is farther out does no harm")
        hints.append(edge)
        if abs(harmful) in (_WIDTHS[0], _WIDTHS[0] + 1) or abs(harmful) >= _WIDTHS[1]:
            return self._at(site, harmful, safe=_stored(safe))  # A type's limit is the same in every record.
        edges |= {other: self._edge(other, steps, [edge]) for other in others[: _BOUND_SITES - 1]}
        if set(edges.values()) <= {edge, None}:
            return self._at(site, harmful, safe=_stored(safe))
        found = {place: edge for place, edge in edges.items() if edge}
        if joint := self._joint(found, others[_BOUND_SITES - 1 :]):
            return self._at(site, harmful, joint=joint)
        # The limit moves with something unknown, so only what is far beyond all that were seen is kept out.
        outermost = max(abs(number) for number in (*self._field.numbers, *(edge[1] for edge in found.values())))
        far = math.copysign(10 ** min(308, math.ceil(math.log10(outermost or 1)) + 1), steps[0])
        is_sure = all(self._hurts(place, far) for place in found)
        return self._at(site, far) if is_sure else self._at(site, harmful, doubt="the limit depends on other fields")

    def _edge(self, site: Site, steps: list[float], hints: Sequence[tuple[float, float]]) -> tuple[float, float] | None:
        for safe, harmful in hints:
            if not self._hurts(site, safe) and self._hurts(site, harmful):
                return safe, harmful
        safe = _number(self._sites.values[site])
        for step in steps:
            if self._hurts(site, step):
                return self._narrowed(site, safe, step)
            safe = step
        return None

    def _narrowed(self, site: Site, safe: float, harmful: float) -> tuple[float, float]:
        for width in _WIDTHS:
            last, first = (width - 1, width) if harmful > 0 else (-width, -width - 1)
            if abs(safe) < width < abs(harmful) and not self._hurts(site, last):
                if self._hurts(site, first):
                    return last, first
                safe = first
        if abs(safe) >= _WIDTHS[-1]:
            return safe, harmful  # No data comes near, so the exact place is not worth a search.
        return find_boundary(safe, harmful, self._field.is_whole, lambda number: self._hurts(site, number))

    def _joint(self, edges: dict[Site, tuple[float, float]], fresh: Sequence[Site]) -> Joint | None:
        """A limit on two numbers together, which must foretell both sides on other records."""
        numbers = {name: values for (name, fact), values in self._sites.traits.items() if fact == "at_least"}
        points = {
            name: [Point(value, beside[s], bool(at)) for s, edge in edges.items() for at, value in enumerate(edge)]
            for name, beside in numbers.items()
        }
        for form, joint in roundest_fits(self._name, points)[:3]:
            more = [
                Point(value, numbers[form.other][site], self._hurts(site, value))
                for site in fresh[:2]
                for value in form.around(joint.limit, numbers[form.other][site], self._field.is_whole)
            ]
            if form.fit(more) and (refitted := form.fit([*points[form.other], *more])):
                return refitted
        return None

    def _hurts(self, site: Site, number: float) -> bool:
        return self._harms(site, self._field.written(number))

    def _at(self, site: Site, number: float, **facts: Any) -> Extent:
        return Extent(site, self._field.written(number), {"values": [_stored(number)], **facts})


def _harmless(words: Iterable[object], harms: Callable[[Any], bool]) -> list[object]:
    """Those of the code's words that the consumer takes, until it has refused several in a row."""
    named, misses = [], 0
    for word in words:
        misses = misses + 1 if harms(word) else 0
        named += [word] * (not misses)
        if misses == _MISSES or len(named) == MAX_NAMED:
            break
    return named


def _number(value: Any) -> float:
    return float(value) if isinstance(value, str) else value


def _stored(number: float) -> float:
    return number if abs(number) < _WIDTHS[-1] else float(number)
