"""Where a change harms some records and spares others, find the one trait that tells them apart."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from prismadv.evidence.probing.kafka.sites import Site, Sites
from prismadv.evidence.probing.report import When

_ROUNDS = 5
_FORETOLD = 3


def covers(when: When, sites: Sites, site: Site) -> bool:
    if when.fact in ("at_least", "at_most"):
        value, limit = sites.traits[when.field, "at_least"][site], when.values[0]
        return bool(value >= limit if when.fact == "at_least" else value <= limit)
    return sites.traits[when.field, when.fact][site] in when.values


def fits(when: When, sites: Sites, seen: Mapping[Site, bool]) -> bool:
    return all(covers(when, sites, site) == harms for site, harms in seen.items())


def find_condition(
    sites: Sites, usable: Sequence[Site], seen: dict[Site, bool], harms: Callable[[Site], bool | None]
) -> When | None:
    """A guess stands once it has foretold both harm and its absence on records that it was not made from."""
    asked = set(seen)
    for _ in range(_ROUNDS):
        if (when := next(_guesses(sites, seen), None)) is None:
            return None
        waiting = [site for site in usable if site not in asked]
        inside = [site for site in waiting if covers(when, sites, site)]
        outside = [site for site in waiting if site not in inside]
        for site in dict.fromkeys([*_telling(when, sites, outside, seen), *sites.spread(inside, _FORETOLD)]):
            asked.add(site)
            if (is_harmful := harms(site)) is not None:
                seen[site] = is_harmful
                if is_harmful != covers(when, sites, site):
                    break
        else:
            return when if sum(seen.values()) >= _FORETOLD and len(seen) >= 2 * _FORETOLD else None
    return None


def _guesses(sites: Sites, seen: Mapping[Site, bool]) -> Iterator[When]:
    limits = []
    for (name, fact), values in sites.traits.items():
        hurt, spared = ({values[site] for site, harms in seen.items() if harms == side} for side in (True, False))
        if fact == "at_least":
            limits += [When(field=name, fact="at_least", values=(min(hurt),))] * (min(hurt) > max(spared))
            limits += [When(field=name, fact="at_most", values=(max(hurt),))] * (max(hurt) < min(spared))
        elif hurt.isdisjoint(spared) and None not in hurt and (fact not in ("first", "last") or True in hurt):
            yield When(field=name, fact=fact, values=tuple(sorted(hurt)))
    yield from limits


def _telling(when: When, sites: Sites, outside: list[Site], seen: Mapping[Site, bool]) -> list[Site]:
    """One for each value of the trait that is yet to be tried, or those just past the limit; and a few more."""
    if when.fact in ("at_least", "at_most"):
        numbers = sites.traits[when.field, "at_least"]
        ordered = sorted(outside, key=numbers.__getitem__, reverse=when.fact == "at_least")
        return [*ordered[len(ordered) // 8 :: len(ordered) // _FORETOLD + 1]][::-1]
    values = sites.traits[when.field, when.fact]
    tried = {values[site] for site in seen}
    untried = {values[site]: site for site in outside if values[site] not in tried}
    return [*untried.values(), *sites.spread(outside, _FORETOLD)]
