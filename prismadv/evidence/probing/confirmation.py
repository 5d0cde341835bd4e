"""Find how far a harmful probe generalises: to every row, to some categories, or to a limit on two columns."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from prismadv.evidence.probing.boundary import find_boundary
from prismadv.evidence.probing.joint_limits import Form, Point, roundest_fits
from prismadv.evidence.probing.literals import Literals
from prismadv.evidence.probing.report import BOUNDS, MAX_NAMED, MAX_TEXT, Finding, Joint, When
from prismadv.evidence.probing.trials import Trials

_WITNESSES = 3
_MAX_CATEGORIES = 20
_MAX_FORMS = 4
_MAX_REFITS = 4


class Site(NamedTuple):
    """One of the probe's rows, with some of its other cells replaced."""

    at: int
    cells: tuple[tuple[str, Any], ...] = ()

    def having(self, name: str, value: object) -> "Site":
        return Site(self.at, tuple((dict(self.cells) | {name: value}).items()))


class Confirmation:
    def __init__(self, trials: Trials, finding: Finding, literals: Literals) -> None:
        self._trials, self._finding, self._literals = trials, finding, literals
        self._column = trials.mutations.profile(finding)
        self._fields = trials.mutations.neighbours(finding)
        others = {name: field.profile for name, field in self._fields.items() if name != finding.column}
        self._numbers = [name for name, profile in others.items() if profile.ends]
        self._categories = {
            name: sorted(profile.categories)
            for name, profile in others.items()
            if 1 < len(profile.categories) <= _MAX_CATEGORIES
            and (profile.kind in ("text", "boolean") or profile.is_whole)
            and all(len(str(value)) <= MAX_TEXT for value in profile.categories)
        }
        self._seen: dict[tuple[Site, Any], Finding] = {}

    def findings(self) -> list[Finding]:
        finding = self._finding
        if not finding.rows:
            return [finding if self._trials.harms(finding) else finding.doubted("the harm did not repeat")]
        sites = [Site(at) for at in range(len(finding.rows))]
        witnesses = self._witnesses(sites)
        if found := self._general(witnesses):
            return [found]
        if not any(map(self._harms, sites)):
            return [finding.doubted("no single row did that harm")]
        return self._by_category(witnesses) or [self._doubtful()]

    def _witnesses(self, sites: list[Site]) -> list[Site]:
        """The first rows differ the most. A category that the code names may have a branch of its own."""
        chosen: list[Site] = []
        shown: set[tuple[str, object]] = set()
        for site in sites:
            values = {(name, self._value(site, name)) for name in self._categories}
            named = {(name, value) for name, value in values if isinstance(value, str) and value in self._literals}
            if len(chosen) < _WITNESSES or named - shown:
                chosen.append(site)
                shown |= named
        return chosen

    def _general(self, sites: list[Site]) -> Finding | None:
        """The finding, if it holds for each of these rows alone."""
        if not all(map(self._harms, sites)):
            return None
        if self._finding.fault in BOUNDS:
            return self._bounded(sites)
        return self._closed(sites[0]) if self._finding.fault == "unseen" else self._outcome(sites[0])

    def _closed(self, site: Site) -> Finding:
        """The sample's categories stand for the task's only together with the others that its code names."""
        found, known = self._outcome(site), self._column.categories
        if not all(value in self._literals for value in known):
            return found.doubted("the code does not list the values that it takes")
        named = self._literals.beside(known)
        if len(named) > MAX_NAMED or any(len(v) > MAX_TEXT if isinstance(v, str) else abs(v) > 2**53 for v in named):
            return found.doubted("the code names more values than can be tried")
        return found.model_copy(update={"named": tuple(value for value in named if not self._harms(site, value))})

    def _bounded(self, sites: list[Site]) -> Finding | None:
        if (edge := self._boundary(sites[0])) is None:
            return self._outcome(sites[0])
        safe, harmful = edge
        found = self._outcome(sites[0], harmful).model_copy(update={"safe": safe})
        is_number = self._finding.fault != "shorter_list"
        sites = [*sites, *self._varied(sites)] if is_number else sites
        odd = next((site for site in sites if not self._harms(site, harmful) or self._harms(site, safe)), None)
        if odd is None:
            return found
        joint = self._joint([sites[0], odd]) if is_number else None
        return found.model_copy(update={"joint": joint}) if joint else None

    def _boundary(self, site: Site) -> tuple[float, float] | None:
        """From the row's own value, since the sample's edge may already be too far for this row."""
        far, column = self._finding.values[site.at], self._column
        usual = self._value(site, self._finding.column)
        if self._finding.fault == "shorter_list":
            usual = column.shortest
        elif not _is_number(usual):
            usual = column.ends and column.ends[self._finding.fault == "huge"]
        if usual is None:
            return None
        assert isinstance(far, int | float)
        return find_boundary(usual, far, column.is_whole or column.kind == "list", lambda v: self._harms(site, v))

    def _varied(self, sites: list[Site]) -> Iterator[Site]:
        """A number that these rows share could be part of the limit, so it is changed, if the task takes that."""
        for name in self._numbers:
            value = self._value(sites[0], name)
            is_shared = _is_number(value) and len({self._value(site, name) for site in sites}) == 1
            if is_shared and name not in dict(sites[0].cells):
                site = sites[0].having(name, value * 2 or value + 1)
                if self._is_sound([site]):
                    yield site

    def _joint(self, pair: list[Site]) -> Joint | None:
        """Two rows with different boundaries leave few forms, and fresh rows try those."""
        edges = [(site, self._boundary(site)) for site in pair if self._harms(site)]
        points: dict[str, list[Point]] = {}
        for name in self._numbers:
            known = [(edge, other) for site, edge in edges if edge and _is_number(other := self._value(site, name))]
            if len({other for _, other in known}) > 1:
                points[name] = [Point(value, other, bool(at)) for edge, other in known for at, value in enumerate(edge)]
        fits = roundest_fits(self._finding.column, points)[:_MAX_FORMS]
        tested = (self._tested(form, joint, points[form.other], pair[0]) for form, joint in fits)
        return next(filter(None, tested), None)

    def _tested(self, form: Form, joint: Joint, points: list[Point], like: Site) -> Joint | None:
        """The limit must foretell both sides on rows that it was not fitted to, with the other number moved."""
        profile = self._fields[form.other].profile
        values = profile.present.filter(profile.present.is_finite()).unique().sort()
        others = dict.fromkeys(values.gather([0, len(values) // 2, -1]).to_list())
        others |= dict.fromkeys([values[-1] * 3] * (len(others) < _WITNESSES))
        rows = len(self._finding.rows)
        sites = [Site((-1 - turn) % rows, like.cells).having(form.other, other) for turn, other in enumerate(others)]
        for _ in range(_MAX_REFITS):
            fresh = [
                Point(value, other, self._harms(site, value))
                for site, other in zip(sites, others, strict=True)
                for value in form.around(joint.limit, other, self._column.is_whole)
            ]
            points = [*points, *fresh]
            if (refitted := form.fit(points)) is None or refitted == joint:
                return refitted if form.fit(fresh) else None
            joint = refitted
        return None

    def _by_category(self, witnesses: list[Site]) -> list[Finding]:
        """Each value of the deciding category is put into several rows, and confirmed there by itself."""
        name = self._deciding()
        if name is None:
            return []
        alike: dict[object, tuple[Finding, list[Any]]] = {}
        for value in self._categories[name]:
            own = [site for at in range(len(self._finding.rows)) if self._value(site := Site(at), name) == value]
            sites = [site.having(name, value) for site in dict.fromkeys([*own[:1], *witnesses[:_WITNESSES]])]
            if self._harms(sites[0]) and self._is_sound(sites) and (found := self._general(sites)):
                limit = found.joint or (found.fault in BOUNDS and (found.safe, found.values))
                alike.setdefault((limit, found.named, found.doubt), (found, []))[1].append(value)
        return [
            found.model_copy(update={"when": When(field=name, values=tuple(values))})
            for found, values in alike.values()
        ]

    def _deciding(self) -> str | None:
        """Of two rows that differ in their harm, the category that takes the harm along when they swap it."""
        if (pair := self._disagreement()) is None:
            return None
        hurt, spared, value = pair
        for name in sorted(self._categories, key=lambda name: name in self._numbers):
            bad, good = self._value(hurt, name), self._value(spared, name)
            if bad == good or None in (bad, good):
                continue
            if self._harms(spared.having(name, bad), value) and not self._harms(hurt.having(name, good), value):
                return name
        return None

    def _disagreement(self) -> tuple[Site, Site, Any] | None:
        """The first pair among the runs so far. The value None stands for each row's own fault."""
        plain = [(site, value) for site, value in self._seen if not site.cells]
        hurt, spared = ([run for run in plain if self._seen[run].is_harmful == side] for side in (True, False))
        return next(((one, other, value) for one, value in hurt for other, same in spared if same == value), None)

    def _doubtful(self) -> Finding:
        """The mildest harmful change that the sample itself does not show."""
        harmful = [seen for (site, _), seen in self._seen.items() if seen.is_harmful and not site.cells]
        found = harmful[0]
        if found.fault in ("negative", "huge") and (ends := self._column.ends):
            numbers = {value: seen for seen in harmful if isinstance(value := seen.values[0], int | float)}
            beyond = [value for value in numbers if not ends[0] <= value <= ends[1]]
            found = numbers[min(beyond, key=lambda value: abs(value - ends[0]))]
        return found.doubted("other rows did not bear that out")

    def _value(self, site: Site, name: str) -> Any:
        return dict(site.cells).get(name, self._fields[name].values[site.at])

    def _harms(self, site: Site, value: Any = None) -> bool:
        return self._outcome(site, value).is_harmful

    def _outcome(self, site: Site, value: Any = None) -> Finding:
        if value == self._finding.values[site.at]:
            value = None
        if (site, value) not in self._seen:
            cell = self._finding.values[site.at] if value is None else value
            change = self._change(site, self._finding.column, cell)
            self._seen[site, value] = self._trials.attempt(change, *self._replaced(site))[0]
        return self._seen[site, value]

    def _is_sound(self, sites: list[Site]) -> bool:
        """The replaced cells do no harm without the fault."""
        return not self._trials.harms(*(change for site in sites for change in self._replaced(site)))

    def _replaced(self, site: Site) -> list[Finding]:
        return [self._change(site, name, cell).model_copy(update={"fault": "set"}) for name, cell in site.cells]

    def _change(self, site: Site, name: str, cell: object) -> Finding:
        finding = self._finding
        items = tuple(items[: self._fields[name].depth] for items in finding.items[site.at : site.at + 1])
        place = {"column": name, "rows": (finding.rows[site.at],), "items": items}
        return finding.model_copy(update=place | {"values": (cell,)})


def without_implied_zeros(findings: Sequence[Finding]) -> list[Finding]:
    """A 0 that fails as lower values do, under a limit that moves with another column, is no harm in itself."""
    moving = {
        _failure(f)
        for f in findings
        if f.fault in ("negative", "huge")
        and (f.joint is not None or f.doubt)
        and not (f.joint and (f.joint.operation, f.joint.right) == ("/", f.column))
    }
    return [
        f.doubted("the limit depends on other columns") if f.fault == "zero" and _failure(f) in moving else f
        for f in findings
    ]


def _failure(finding: Finding) -> tuple[object, ...]:
    return finding.column, finding.among, finding.effect, finding.line, finding.detail.partition(":")[0]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
