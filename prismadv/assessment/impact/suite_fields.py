"""A suite, seen as the fields that its task reads and the kinds of record in which it reads them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from prismadv.assessment.impact.result import Effect, Finding
from prismadv.assessment.impact.usual_values import Usual, remembered
from prismadv.predicates import parse_predicate
from prismadv.predicates.paths import FieldPath, field_name, parse_path, parse_view
from prismadv.predicates.tree import Call, Column, Literal, Node
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Presence
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import FieldCoverage, Suite
from prismadv.tables.grouping import grouped

_About = Callable[[str, FieldCoverage], Finding | None]

_FROM_BELOW, _FROM_ABOVE = {">", ">="}, {"<", "<="}
_EXTREMES = {"minimum": _FROM_BELOW, "min_length": _FROM_BELOW, "maximum": _FROM_ABOVE, "max_length": _FROM_ABOVE}


class Reader:
    def __init__(self, suite: Suite, known: Collection[str]) -> None:
        """`known` are the fields that any consumer's suite has seen in its sample."""
        self.suite, self.known = suite, known
        self.remembered, self.absorbed = remembered(suite)
        self.coverage = summarise(suite)
        self.needs = [check for check in suite.active if not is_suspicion(check)]

    @cached_property
    def fields(self) -> dict[str, FieldCoverage]:
        """By name, each before those within it. A suite without coverage reads what it checks."""
        entries = {entry.field: entry for entry in self.suite.coverage or () if entry.field}
        for check in self.suite.active if self.coverage is None else ():
            for name in filter(None, check.columns):
                entries.setdefault(name, FieldCoverage(field=name, status="checked", line=self.suite.line_of(check)))
        return dict(sorted(entries.items(), key=lambda entry: len(path_of(entry[0]).steps)))

    def field_findings(
        self, today: Mapping[str, FieldPath], usual: Callable[[str], Usual], about: _About
    ) -> dict[FieldPath, Finding]:
        """Asks `about` its fields, and those of today's that lie within what the task takes whole or what was lost."""
        fields, opened = dict(self.fields), {path_of(name).parent for name in self.fields}
        # A list whose items are never named is most often just counted.
        wholes = [
            entry
            for name, entry in fields.items()
            if entry.status == "lost" or (path_of(name) not in opened and "object" in usual(name).kinds)
        ]
        for entry in (*wholes, *(self.coverage.record_lost[:1] if self.coverage else ())):
            for name, path in today.items():
                if path.is_within(path_of(entry.field)):
                    fields.setdefault(name, entry)
        found: dict[FieldPath, Finding] = {}
        for name, entry in fields.items():
            # A field is not asked about once one around it has a finding.
            if not any(map(path_of(name).is_within, found)) and (finding := about(name, entry)):
                found[path_of(name)] = finding
        return found

    def would_remember(self, name: str) -> bool:
        """Whether the suites' silence on a field shows that it was rare or absent. Code may read what no record has."""
        # No suite describes the items of a list.
        if name in self.known or path_of(name).scope.steps or not (self.known and name in self.fields):
            return False
        # Probes find only fields that the sample had.
        is_from_probes = self.needs and not any(check.basis == "code" for check in self.needs)
        return not is_from_probes and self.fields[name].line is not None and any(map(is_suspicion, self.suite.active))

    def falls_back(self, name: str, other: str) -> bool:
        """Whether one line reads both fields, as code does that is ready for a rename."""
        lines = [self.fields[one].line if one in self.fields else None for one in (name, other)]
        return lines[0] is not None and lines[0] == lines[1]

    def about_check(self, check: Constraint, effect: Effect, field: str | None, text: str, **more: Any) -> Finding:
        line = self.suite.line_of(check)
        return Finding(effect=effect, field=field or None, text=text, line=line, check=check.id, **more)

    def record_losses(self, option: str) -> Iterator[Finding]:
        """For when nothing shows what changes; `option` would."""
        for entry in self.coverage.record_lost[:1] if self.coverage else ():
            text = f"the whole record goes where it was not followed ({entry.reason}); {option} would show what changes"
            yield Finding(effect="unknown", text=text, line=entry.line)

    @cached_property
    def doubt(self) -> str | None:
        """Why the suite cannot vouch for any change."""
        if self.coverage is None:
            return "its suite does not say which fields the code reads, so only the checks were tried"
        if self.coverage.is_blind and not self.coverage.needs_nothing:
            return f"its suite is blind: {self.coverage.warning}"
        return None

    @cached_property
    def type_field(self) -> str | None:
        """The field by whose text most needs are limited, such as an event's type."""
        tested = Counter(name for check in self.needs for name in texts_required(check))
        return next((name for name, _ in tested.most_common() if not path_of(name).scope.steps), None)

    @cached_property
    def types(self) -> dict[str, Constraint]:
        """The values of that field for which the task has needs, each with the first of them."""
        return {name: check for check in reversed(self.needs) for name in self.types_of(check)}

    @cached_property
    def picks_types(self) -> bool:
        """Whether it needs nothing of a record of another type, but to tell that."""
        way = path_of(self.type_field or "")
        return bool(self.types) and all(
            self.types_of(check) or all(way.is_within(path_of(name)) for name in check.subjects) for check in self.needs
        )

    def types_of(self, check: Constraint) -> frozenset[str]:
        """Empty if the check is on records of every type."""
        return texts_required(check).get(self.type_field or "", frozenset())

    def types_reading(self, name: str) -> frozenset[str]:
        """The types of record in which the task needs this field or one around it. Empty if that may be any."""
        path = path_of(name)
        while path.steps and name != self.type_field:
            if limits := self._limits.get(str(path)):
                return frozenset[str]().union(*limits) if all(limits) else frozenset()
            path = path.parent
        return frozenset()

    @cached_property
    def _limits(self) -> dict[str, list[frozenset[str]]]:
        return grouped((name, self.types_of(check)) for check in self.needs for name in check.subjects)


def path_of(name: str) -> FieldPath:
    return parse_path(name) or FieldPath((name,))


def is_suspicion(check: Constraint) -> bool:
    return check.support is not None or check.basis in ("sample", "history")


def is_on_each_record(check: Constraint) -> bool:
    """Whether one record can violate it for good, whatever the others of its batch are like."""
    if check.is_row_by_row or isinstance(check.metric, Presence):
        return True
    if check.metric.kind in ("compliance", "completeness", "type", "uniqueness", "membership"):
        return check.expect in (">= 1", "== 0", "<= 0")
    operators = {bound.operator for bounds in check.expectation.alternatives for bound in bounds}
    return operators <= _EXTREMES.get(check.metric.kind, set())


def texts_required(check: Constraint) -> dict[str, frozenset[str]]:
    """For each field that the check's filter holds to a few texts, those texts."""
    required = {}
    for test in _conjuncts(parse_predicate(check.where)) if check.where else ():
        match test:
            case Call("=" | "in", (Column(name), *options)) if not (view := parse_view(name)) or view[1] == "text":
                texts = [one.value for one in options if isinstance(one, Literal) and isinstance(one.value, str)]
                if len(texts) == len(options):
                    required[field_name(name)] = frozenset(texts)
    return required


def _conjuncts(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.name == "and":
        return [test for part in node.args for test in _conjuncts(part)]
    return [node]
