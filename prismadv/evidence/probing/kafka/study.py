"""All probes of one path in one kind of record, in steps from the most telling to the least."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

from prismadv.evidence.faults.shapes import edited
from prismadv.evidence.probing.kafka.changes import NEW_KEY, Change, Field, changes_of
from prismadv.evidence.probing.kafka.extents import Extent, Extents
from prismadv.evidence.probing.kafka.habits import Record
from prismadv.evidence.probing.kafka.signs import Outcome, gist
from prismadv.evidence.probing.kafka.sites import Site, Sites
from prismadv.evidence.probing.kafka.sources import Sources
from prismadv.evidence.probing.kafka.trials import Trials
from prismadv.evidence.probing.report import MAX_WRITTEN, Among, Finding, When
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.profile.tree import Occurrence, at_items, family, last_key
from prismadv.predicates.paths import FieldPath
from prismadv.tables.record_steps import Nothing

_SITES, _SITES_IF_UNREAD = 8, 3
_LEADS = 3
_WRONG_KINDS = ("as_object", "text", "as_number", "as_list", "as_true")
_SLOW_START = 0.8
_FAR_OUT = 10**9
_BOUNDED = ("negative", "huge", "shorter_list", "longer_list")
_SEARCHED = (*_BOUNDED, "unseen", "format", "new_key")


class Trial(NamedTuple):
    value: Any
    outcome: Outcome


@dataclass
class Probe:
    """One change, and what it did at each site."""

    change: Change
    spared: list[Site]  # Where the sample itself has that value.
    trials: dict[Site, Trial | None] = field(default_factory=dict)
    when: When | None = None
    is_unexplained: bool = False
    extents: list[tuple[Extent, Outcome]] | None = None

    @property
    def seen(self) -> dict[Site, bool]:
        tried = {site: trial.outcome.is_harmful for site, trial in self.trials.items() if trial}
        return dict.fromkeys(self.spared, False) | tried

    @property
    def worst(self) -> tuple[Site, Trial] | None:
        signs = [(site, trial) for site, trial in self.trials.items() if trial and trial.outcome.sign]
        return min(signs, key=lambda entry: not entry[1].outcome.is_harmful, default=None)

    @property
    def failure(self) -> tuple[object, ...] | None:
        """What tells one way of failing from another."""
        if (worst := self.worst) is None or not (outcome := worst[1].outcome).is_harmful:
            return None
        return outcome.sign, outcome.place or " ".join(gist(outcome.detail).split()[:4])


@dataclass
class Context:
    """What the studies of one path share."""

    tree: RecordTree
    trials: Trials
    sources: Sources
    others: Sequence[str]  # The fields that harm may depend on.
    path: FieldPath
    tells_kind: bool
    lessons: Counter[tuple[object, bool]]  # From all paths: how often a fault did harm where its guide did.
    hints: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    extents: dict[object, list[tuple[Extent, Outcome]]] = field(default_factory=dict)


class Study:
    def __init__(self, context: Context, among: Among | None, places: Sequence[Occurrence]) -> None:
        """`places` are those where the path's object or list is there."""
        self._context, self._among, self._path = context, among, context.path
        given = [place.value for place in places if place.kind != "absent"]
        self._field = Field(given, [place.value for place in context.tree.places(self._path)])
        self._sites = Sites(context.tree, self._path, places, [] if context.tells_kind else context.others)
        self._usable = [site for site, value in self._sites.values.items() if family(value) == self._field.kind]
        self._outcomes: dict[tuple[Site, str, bool], Outcome | None] = {}
        changes = changes_of(self._field, isinstance(self._path.steps[-1], str)) if self._path.steps else [NEW_KEY]
        self.probes = {change.fault: Probe(change, self._having(change)) for change in changes}
        self.twin: Study | None = None  # That of another kind, in which the first probes did just the same.
        self.shows = False  # A change reached the output.

    @property
    def is_read(self) -> bool:
        return self.shows or any(probe.worst for probe in self.probes.values())

    def is_like(self, other: "Study") -> bool:
        return other._first_signs() == self._first_signs() and other.probes.keys() == self.probes.keys()

    def _first_signs(self) -> list[object]:
        leads = list(self.probes.items())[:_LEADS]
        return [self.shows, *((fault, (self._guide(probe) or probe).failure) for fault, probe in leads)]

    def begin(self) -> None:
        for probe in list(self.probes.values())[:_LEADS]:
            if not self._guide(probe):
                self._try_at(probe, self._sound(1))

    def broaden(self) -> None:
        """Harm is what costs time, so that which another fault or another kind of record implies is put off.

        Variants get a second turn, since a harmless one makes the others worth trying.
        """
        for is_variant in (False, True, True) if self.twin is None else ():
            waiting = [probe for probe in self.probes.values() if bool(probe.change.lead) == is_variant]
            if not self.is_read:
                self._try_together((probe, site) for probe in waiting for site in self._sound(1))
            for probe in waiting:
                if not self._is_implied(probe):
                    self._try_at(probe, self._sound(1))

    def measure(self) -> None:
        """Finds how far each harm reaches."""
        for probe in self.probes.values():
            if probe.change.fault in _SEARCHED and probe.failure and probe.extents is None:
                probe.extents = self._extents(probe)

    def confirm(self, sites: int = 3) -> None:
        """Each way of failing is tried in other records. Where it does not repeat, so are the other faults."""
        harmful = [probe for probe in self.probes.values() if probe.failure]
        for probe in {probe.failure: probe for probe in reversed(harmful)}.values():
            self._try_at(probe, self._sound(sites))
        self._explain()

    def sweep(self) -> None:
        """What did no harm so far is tried in other records, many at once."""
        sites = self._sound(_SITES if self.is_read else _SITES_IF_UNREAD)
        calm = [p for p in self.probes.values() if not (p.worst or self._is_implied(p) or self._borrowed(p))]
        self._try_together((probe, site) for site in sites for probe in calm)
        self._explain()
        self.measure()

    def complete(self) -> None:
        """What was only implied is tried after all, and each harm is seen twice."""
        for probe in self.probes.values():
            if not (probe.change.fault == "format" and self._is_implied(probe)):
                self._try_at(probe, self._sound(1, probe))
        self.sweep()

    def repeat(self) -> None:
        for probe in self.probes.values():
            if probe.failure:
                self._try_at(probe, self._sound(2, probe))
        self.confirm(5)

    def findings(self) -> Iterator[Finding]:
        for fault, own in self.probes.items():
            study, probe = self._stand_in(fault)
            if not (fault == "format" and study._is_implied(probe)):
                facts = {"fault": fault, "among": self._among, "implied": probe is not own}
                yield from (finding.model_copy(update=facts) for finding in study._findings_of(probe))

    def _stand_in(self, fault: str) -> tuple["Study", Probe]:
        """The probe that was tried for this fault: its own, or one that implies it."""
        if (probe := self.probes[fault]).trials:
            return self, probe
        if self.twin and (found := self.twin._stand_in(fault))[1].trials:
            return found
        if guide := self._guide(probe):
            return self, guide
        return self._stand_in(probe.change.lead) if probe.change.lead else (self, probe)

    def _guide(self, probe: Probe) -> Probe | None:
        """Where a restart is slow: a harmful probe whose harm this fault has always shared in other fields."""
        guide, lesson = self._lesson(probe)
        lessons = self._context.lessons
        if probe.trials or self._context.trials.habits.start_seconds < _SLOW_START or lessons[lesson, False]:
            return None
        return guide if lessons[lesson, True] > (probe.change.fault == "absent_key") else None

    def _lesson(self, probe: Probe) -> tuple[Probe | None, object]:
        """One decoder treats all fields of a kind alike, and fails on the same line for each."""
        fault = probe.change.fault
        if fault == "absent_key":
            guide = self.probes.get("null")
        elif (probe.change.lead or fault) in _WRONG_KINDS and not probe.change.is_wellformed:
            guide = next(other for name, other in self.probes.items() if name in _WRONG_KINDS)
        else:
            guide = None
        if (
            guide is None
            or guide is probe
            or not (failure := guide.failure)
            or failure[0] not in ("exit", "stall", "error")
        ):
            return None, None
        return guide, (fault,) if fault == "absent_key" else (fault, self._field.kind, failure[1])

    def _findings_of(self, probe: Probe) -> Iterator[Finding]:
        if (worst := probe.worst) is None:
            return
        site, (value, outcome) = worst
        doubt = ""
        if outcome.is_harmful and not probe.when and not all(probe.seen.values()):
            doubt = "other records did not bear that out"
        extents = probe.extents
        if extents is None:
            is_number = probe.change.fault in ("negative", "huge")
            size = len(value) if isinstance(value, list) else value
            facts = {"values": [float(size) if is_number else size]} if probe.change.fault in _BOUNDED else {}
            extents = [(Extent(site, value, facts), outcome)]
            is_far = is_number and abs(float(size)) >= _FAR_OUT  # Then the value itself is a safe bound.
            if probe.change.fault in _SEARCHED and outcome.is_harmful and not is_far:
                doubt = "the time ran out before its extent was found"
        for (site, value, facts), outcome in extents:
            written = "" if value is Nothing.ABSENT else json.dumps(value, ensure_ascii=False, default=str)
            module, line = outcome.place or (None, None)
            known: dict[str, Any] = {"column": str(self._path), "fault": probe.change.fault, "rows": [site[0]]}
            known |= {"items": [site[1]] * bool(site[1]), "written": written * (len(written) <= MAX_WRITTEN)}
            known |= {"effect": outcome.effect, "sign": outcome.sign, "detail": outcome.detail, "when": probe.when}
            yield Finding.model_validate(known | {"module": module, "line": line, "doubt": doubt} | facts)

    @cached_property
    def _order(self) -> list[Site]:
        """A kind that gives no output says nothing of the field that tells the kinds apart."""
        trials, chosen = self._context.trials, self._sites.spread(self._usable, 2 * _SITES)
        if self._context.tells_kind:
            chosen = list({str(self._sites.values[site])[:99]: site for site in reversed(self._usable)}.values())
            chosen = sorted(chosen)[: 2 * _SITES]
            if trials.habits.followers[0].outputs:
                return [site for site in chosen if (clean := trials.clean(site[0])) and clean.outputs]
        return chosen

    def _sound(self, count: int, within: Probe | None = None) -> list[Site]:
        """The first sites whose records do no harm as they are."""
        sites = (site for site in self._order if within is None or self._is_within(within, site))
        return list(islice((site for site in sites if self._context.trials.clean(site[0])), count))

    def _having(self, change: Change) -> list[Site]:
        fixed = change.values(None)[0] if change.is_fixed else object()
        return [site for site, value in self._sites.values.items() if family(value) == family(fixed) and value == fixed]

    def _is_implied(self, probe: Probe) -> bool:
        if probe.change.fault == "format" and (unseen := self.probes.get("unseen")):
            is_open = unseen.extents and "doubt" in unseen.extents[0][0].facts
            return unseen.worst is not None and not is_open
        lead = self.probes.get(probe.change.lead or "")
        if probe.trials or lead is None or self._guide(probe):
            return self._guide(probe) is not None
        return self._borrowed(lead) or bool(lead.failure and (self.twin or not self._may_be_converted(probe)))

    def _may_be_converted(self, variant: Probe) -> bool:
        """Many parsers take a number in quotes, and code that takes null or one wrong kind often takes others."""
        taken = {fault for fault, probe in self.probes.items() if probe.trials and not probe.worst}
        others = {name for p in self.probes.values() if p.change.lead for name in (p.change.fault, p.change.lead)}
        fault = variant.change.fault
        return fault == "as_text" or (fault == "empty_text" and "null" in taken) or bool(taken & others)

    def _borrowed(self, probe: Probe) -> bool:
        other = self.twin.probes.get(probe.change.fault) if self.twin and not probe.trials else None
        return other is not None and self.twin is not None and bool(other.worst or self.twin._is_implied(other))

    def _is_within(self, probe: Probe, site: Site) -> bool:
        when = probe.when or self.probes.get(probe.change.lead or "", probe).when
        return when is None or self._sites.covers(when, site)

    def _explain(self) -> None:
        harmful = [probe for probe in self.probes.values() if probe.failure]
        for probe in harmful:
            if probe.is_unexplained or all(probe.seen.values()):
                continue
            known = (other.when for other in (probe, *harmful) if other.when)
            probe.when = next((when for when in known if self._sites.explains(when, probe.seen)), None)
            if probe.when is None and not self._context.tells_kind:
                probe.when = self._sites.find_condition(self._usable, probe.seen, partial(self._harms_at, probe))
            probe.is_unexplained = probe.when is None
        # Where the consumer passes the field by, the faults that were tried only elsewhere may be harmless too.
        spared = [site for p in harmful for site in self._order if p.seen.get(site) is False][:1]
        waiting = [probe for probe in harmful if spared and all(probe.seen.values()) and spared[0] not in probe.trials]
        for probe in waiting:
            self._try_at(probe, spared)
        if any(not all(probe.seen.values()) for probe in waiting):
            self._explain()

    def _extents(self, probe: Probe) -> list[tuple[Extent, Outcome]]:
        assert probe.worst is not None
        (site, (value, first)), change, context = probe.worst, probe.change, self._context
        search = Extents(str(self._path), self._field, self._sites, partial(self._harms, change))
        if (key := (change.fault, probe.failure)) in context.extents:
            return context.extents[key]
        if change.fault in ("negative", "huge"):
            others = [other for other in self._sound(5, probe) if other != site and probe.seen.get(other, True)]
            found = [search.bound(change, site, others, context.hints.setdefault(change.fault, []))]
        elif change.fault == "format":
            found = search.shapes(site)
        elif change.fault == "new_key":
            found = [search.keys(site, value, context.sources, set(map(last_key, context.tree.paths.values())))]
        elif change.fault == "unseen":
            found = [search.categories(site, value, context.sources)]
        else:
            found = [search.length(site, value)]
        outcomes = ((e, self._outcome(e.site, e.value, change) or first) for e in found if e.value is not None)
        extents = [(extent, outcome) for extent, outcome in outcomes if outcome.is_harmful]
        if change.fault not in _BOUNDED:
            context.extents[key] = extents
        return extents

    def _try_together(self, pairs: Iterable[tuple[Probe, Site]]) -> None:
        """Splits on harm."""
        waiting = [(probe, site) for probe, site in pairs if site not in probe.trials]
        at_once = self._context.trials.habits.at_once
        for at in range(0, len(waiting), at_once):
            part = [(probe, site) for probe, site in waiting[at : at + at_once] if not probe.worst]
            cases = [
                (site[0], self._record(site, value))
                for probe, site in part
                for value in probe.change.values(self._sites.values[site])
            ]
            if len(part) > 1 and self._context.trials.are_harmless(cases):
                for probe, site in part:
                    probe.trials[site] = Trial(None, Outcome())
                continue
            for probe, site in part:
                if not (probe.worst or self._is_implied(probe)):
                    self._try_at(probe, [site])

    def _try_at(self, probe: Probe, sites: Iterable[Site]) -> None:
        for site in (site for site in sites if site not in probe.trials):
            worst = None
            for value in probe.change.values(self._sites.values[site]):
                if (outcome := self._outcome(site, value, probe.change)) is not None:
                    worst = worst if worst and worst.outcome.sign and not outcome.is_harmful else Trial(value, outcome)
                    if outcome.is_harmful:
                        break
            if worst and not probe.trials and (lesson := self._lesson(probe)[1]):
                self._context.lessons[lesson, worst.outcome.is_harmful] += 1
            probe.trials[site] = worst

    def _harms_at(self, probe: Probe, site: Site) -> bool | None:
        self._try_at(probe, [site])
        return probe.seen.get(site)

    def _harms(self, change: Change, site: Site, value: Any) -> bool:
        """What the format cannot carry never arrives, and so does no harm."""
        return (outcome := self._outcome(site, value, change)) is not None and outcome.is_harmful

    def _outcome(self, site: Site, value: Any, change: Change) -> Outcome | None:
        if (key := (site, repr(value), change.is_wellformed)) not in self._outcomes:
            trials = self._context.trials
            outcome, clean = trials.outcome(site[0], self._record(site, value)), trials.clean(site[0])
            if outcome and clean:
                differs = [record.value for record in outcome.outputs] != [record.value for record in clean.outputs]
                self.shows |= differs and trials.habits.is_steady
                outcome = self._graded(outcome, change)._replace(outputs=())
            self._outcomes[key] = outcome
        return self._outcomes[key]

    def _graded(self, outcome: Outcome, change: Change) -> Outcome:
        """To pass a well-formed record by is a filter, unless the consumer complains of it."""
        is_filter = outcome.sign == "missing" or (outcome.sign == "dropped" and self._context.tells_kind)
        if not (is_filter and change.is_wellformed):
            return outcome
        return Outcome() if outcome.outputs else outcome._replace(sign="ignored")

    def _record(self, site: Site, value: Any) -> Record:
        record: Record = edited(self._context.tree.records[site[0]], at_items(self._path, site[1]).steps, value)
        return record
