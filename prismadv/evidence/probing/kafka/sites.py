"""The records and list items in which a field is changed, and the traits that may explain which ones suffer."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from random import Random
from typing import Any

from prismadv.evidence.faults.planning import most_varied
from prismadv.evidence.probing.report import MAX_TEXT, Fact, When
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.profile.tree import Occurrence
from prismadv.predicates.paths import FieldPath

Site = tuple[int, tuple[int, ...]]  # A row, and an index for each list on the way.
Trait = tuple[str, Fact]
_Harms = Callable[[Site], bool | None]  # None if nothing can be said.
_MAX_VALUES = 12
_MAX_TRAITS = 60
_MAX_SITES = 300
_ROUNDS = 5
_FORETOLD = 3


class Sites:
    """Those of one path in one kind of record."""

    def __init__(self, tree: RecordTree, path: FieldPath, places: Sequence[Occurrence], others: Sequence[str]) -> None:
        """`others` are the fields that the harm may depend on."""
        self._tree, self._path, self._others = tree, path, others
        chosen = places if len(places) <= _MAX_SITES else Random(0).sample(places, _MAX_SITES)
        self.values: dict[Site, Any] = {(place.row, place.items): place.value for place in chosen}

    @cached_property
    def traits(self) -> dict[Trait, dict[Site, Any]]:
        """Those that vary, the plainest first."""
        found: dict[Trait, dict[Site, Any]] = {}
        if self._path.scope.steps:
            lengths = {(p.row, p.items): p.value for p in self._tree.places(self._path.scope.parent)}
            found[str(self._path), "first"] = {site: site[1][-1] == 0 for site in self.values}
            found[str(self._path), "last"] = {
                (row, items): items[-1] == len(lengths[row, items[:-1]]) - 1 for row, items in self.values
            }
        for name in self._others[:_MAX_TRAITS]:
            other = self._tree.paths[name]
            is_kin = other.is_within(self._path) or self._path.is_within(other)
            if self._path.scope.is_within(other.scope) and not is_kin:
                found |= self._traits_of(name, other)
        varying = {trait: values for trait, values in found.items() if len(set(values.values())) > 1}
        return dict(sorted(varying.items(), key=lambda entry: len(set(entry[1].values()))))

    def spread(self, among: Sequence[Site], count: int) -> list[Site]:
        """The first is a list's first item; each further one shows the most that those before it did not."""
        waiting = sorted(among, key=lambda site: any(site[1]))
        marks: dict[Site, set[Hashable]] = {site: set() for site in waiting}
        for trait, values in self.traits.items():
            for site in waiting if trait[1] != "at_least" else ():
                weight = 5 if trait[1] in ("first", "last") else 1
                marks[site] |= {(trait, values[site], copy) for copy in range(weight)}
        return most_varied(marks, count, waiting[:1])

    def covers(self, when: When, site: Site) -> bool:
        if when.fact in ("at_least", "at_most"):
            value, limit = self.traits[when.field, "at_least"][site], when.values[0]
            return bool(value >= limit if when.fact == "at_least" else value <= limit)
        return self.traits[when.field, when.fact][site] in when.values

    def explains(self, when: When, seen: Mapping[Site, bool]) -> bool:
        return all(self.covers(when, site) == harms for site, harms in seen.items())

    def find_condition(self, usable: Sequence[Site], seen: dict[Site, bool], harms: _Harms) -> When | None:
        """The trait that tells harmed sites from spared ones, once it has foretold both on further records."""
        asked = set(seen)
        for _ in range(_ROUNDS):
            if (when := next(self._guesses(seen), None)) is None:
                return None
            waiting = [site for site in usable if site not in asked]
            inside = [site for site in waiting if self.covers(when, site)]
            outside = [site for site in waiting if site not in inside]
            for site in dict.fromkeys([*self._telling(when, outside, seen), *self.spread(inside, _FORETOLD)]):
                asked.add(site)
                if (is_harmful := harms(site)) is not None:
                    seen[site] = is_harmful
                    if is_harmful != self.covers(when, site):
                        break
            else:
                return when if sum(seen.values()) >= _FORETOLD and len(seen) >= 2 * _FORETOLD else None
        return None

    def _guesses(self, seen: Mapping[Site, bool]) -> Iterator[When]:
        limits = []
        for (name, fact), values in self.traits.items():
            hurt, spared = ({values[site] for site, harms in seen.items() if harms == side} for side in (True, False))
            if fact == "at_least":
                limits += [When(field=name, fact="at_least", values=(min(hurt),))] * (min(hurt) > max(spared))
                limits += [When(field=name, fact="at_most", values=(max(hurt),))] * (max(hurt) < min(spared))
            elif hurt.isdisjoint(spared) and None not in hurt and (fact not in ("first", "last") or True in hurt):
                yield When(field=name, fact=fact, values=tuple(sorted(hurt)))
        yield from limits

    def _telling(self, when: When, outside: list[Site], seen: Mapping[Site, bool]) -> list[Site]:
        """One for each value of the trait that is yet to be tried, or those just past the limit; and a few more."""
        if when.fact in ("at_least", "at_most"):
            numbers = self.traits[when.field, "at_least"]
            ordered = sorted(outside, key=numbers.__getitem__, reverse=when.fact == "at_least")
            return [*ordered[len(ordered) // 8 :: len(ordered) // _FORETOLD + 1]][::-1]
        values = self.traits[when.field, when.fact]
        tried = {values[site] for site in seen}
        untried = {values[site]: site for site in outside if values[site] not in tried}
        return [*untried.values(), *self.spread(outside, _FORETOLD)]

    def _traits_of(self, name: str, other: FieldPath) -> dict[Trait, dict[Site, Any]]:
        by_site = {(place.row, place.items): place for place in self._tree.places(other)}
        depth = len(next(iter(by_site))[1]) if by_site else 0
        places = {site: by_site[site[0], site[1][:depth]] for site in self.values}
        found: dict[Trait, dict[Site, Any]] = {}
        if any(place.kind in ("absent", "null") for place in places.values()):
            found[name, "given"] = {site: place.kind not in ("absent", "null") for site, place in places.items()}
        plain = {site: p.value if type(p.value) in (str, bool) else None for site, p in places.items()}
        distinct = set(plain.values()) - {None}
        if len(distinct) <= _MAX_VALUES and len(set(map(type, distinct))) == 1 and len(str(distinct)) < MAX_TEXT:
            found[name, "value"] = plain
        if all(place.kind in ("integer", "float") and abs(place.value) < 2**53 for place in places.values()):
            found[name, "at_least"] = {site: place.value for site, place in places.items()}
        return found
