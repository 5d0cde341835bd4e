"""Which consumer reads which field."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from prismadv.assessment import Consumer
from prismadv.assessment.usage.conflicts import Demand, conflicts_on
from prismadv.assessment.usage.result import Access, Conflict, ConsumerUsage, FieldUsage, Need, Reading, Usage
from prismadv.evidence.profile.tree import MAX_PATHS, RecordTree
from prismadv.interchange.export.record_rules import RecordRules
from prismadv.predicates.paths import FieldPath, field_name, parse_view
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import CodeLine, Suite
from prismadv.tables import Table
from prismadv.tables.names import resolve_name

_NO_SAMPLE = "Unread fields cannot be listed without the source's own fields: give --sample FILE."
_FORWARDING = (
    "Before you drop a field, ask whether a consumer forwards or stores whole records: its suite does not show that."
)


def usage_of(consumers: Sequence[Consumer], sample: Table | None = None, source: str | None = None) -> Usage:
    tree = RecordTree([] if sample is None else sample.records())
    readers = [_Reader(name, consumer, tree) for name, consumer in zip(_names(consumers), consumers, strict=True)]
    sampled = set(tree.paths.values())
    paths = sorted(sampled.union(*(reader.reached for reader in readers)), key=lambda path: list(map(str, path.steps)))
    summaries = tuple(reader.summary for reader in readers)
    is_certain = not any(summary.doubt for summary in summaries)
    fields, conflicts = [], list[Conflict]()
    rules = RecordRules(demand.constraint for r in readers for demands in r.demands.values() for demand in demands)
    for path in paths:
        readings = tuple(reading for reader in readers if (reading := reader.reading(path)))
        around = set() if readings else set(_enclosing(path))
        fields.append(
            FieldUsage(
                path=str(path),
                status="read" if readings else "unread" if is_certain else "unknown",
                in_sample=None if sample is None else path in sampled,
                readers=readings,
                neighbours=tuple(reader.name for reader in readers if reader.reached & around),
            )
        )
        conflicts += conflicts_on(str(path), {r.name: r.demands[path] for r in readers if path in r.demands}, rules)
    notes = [_NO_SAMPLE] * (sample is None) + [_FORWARDING] * any(field.status == "unread" for field in fields)
    notes += [f"Only the sample's first {MAX_PATHS:,} fields are listed."] * (len(sampled) >= MAX_PATHS)
    notes += [f"Of {consumer.task}, {consumer.left_out}." for consumer in consumers if consumer.left_out]
    return Usage(
        source=source,
        sampled=None if sample is None else sample.rows,
        consumers=summaries,
        fields=tuple(fields),
        conflicts=tuple(conflicts),
        notes=tuple(notes),
    )


class _Reader:
    def __init__(self, name: str, consumer: Consumer, tree: RecordTree) -> None:
        self.name, self._tree = name, tree
        suite = consumer.on_the_source
        self._columns = suite.columns if suite else frozenset()
        self.summary = ConsumerUsage(
            name=name,
            owner=consumer.owner,
            mode=consumer.mode,
            suite=consumer.suite.version if consumer.suite else None,
            doubt=_doubt(suite),
        )
        self.demands: dict[FieldPath, list[Demand]] = defaultdict(list)
        self._named: dict[FieldPath, CodeLine | None] = {}
        self._lost: dict[FieldPath, CodeLine | None] = {}
        if suite is not None:
            self._take(suite)
        self._opened = {outer for path in self._named for outer in _enclosing(path)}
        self.reached = (self._opened | self._named.keys()) - {FieldPath()}

    def reading(self, path: FieldPath) -> Reading | None:
        if path in self.reached:
            needs = tuple(demand.need for demand in self.demands.get(path, ()))
            access: Access = "lost" if path in self._lost else "needs" if needs else "reads"
            line = self._lost.get(path, self._named.get(path))
            return Reading(consumer=self.name, access=access, line=line, needs=needs)
        for outer in _enclosing(path):
            if outer in self._lost:
                return Reading(consumer=self.name, access="lost", within=str(outer), line=self._lost[outer])
            # Code that takes an object and names nothing in it can only be using all of it, or none.
            if outer in self._named and outer not in self._opened:
                return Reading(consumer=self.name, access="whole", within=str(outer), line=self._named[outer])
        return None

    def _take(self, suite: Suite) -> None:
        for entry in suite.coverage or ():
            if entry.field:
                self._named.setdefault(path := self._path(entry.field), entry.line)
                if entry.status == "lost":
                    self._lost.setdefault(path, entry.line)
        for constraint in suite.active:
            line = suite.line_of(constraint)
            for name in constraint.reads:
                self._named.setdefault(self._path(name), line)
            if constraint.is_demand:
                for path in dict.fromkeys(map(self._path, constraint.metric.reads or constraint.reads)):
                    self.demands[path].append(Demand(constraint, _need(constraint, line)))

    def _path(self, name: str) -> FieldPath:
        """An index stands for any item, and a column's name finds its field as it would in a batch."""
        if view := parse_view(name):
            path = view[0]
        else:
            spelt = resolve_name(name, self._tree.paths) if name in self._columns else None
            path = self._tree.path_of(spelt or name)
        return path.at_any_item()


def _enclosing(path: FieldPath) -> Iterator[FieldPath]:
    """From the nearest outwards, without the record itself."""
    return (FieldPath(path.steps[:end]) for end in range(len(path.steps) - 1, 0, -1))


def _names(consumers: Sequence[Consumer]) -> Iterator[str]:
    """Suite files may share a task's name, as those of two files called consumer.py do."""
    seen: Counter[str] = Counter()
    for consumer in consumers:
        seen[consumer.task] += 1
        yield consumer.task if seen[consumer.task] == 1 else f"{consumer.task}#{seen[consumer.task]}"


def _doubt(suite: Suite | None) -> str | None:
    if suite is None:
        return "it has no suite yet"
    if (coverage := summarise(suite)) is None:
        return "its suite does not say what its code reads, as an imported or hand-written one does not"
    if coverage.record_lost:
        return coverage.losses[0]
    if {constraint.origin for constraint in suite.constraints} & {"code", "probe"} == {"probe"}:
        return "its checks come from probes alone, which can miss a field that it reads without harm"
    return coverage.warning and f"its suite is blind: {coverage.warning.partition('. ')[0]}"


def _need(constraint: Constraint, line: CodeLine | None) -> Need:
    text, when = constraint.label, None
    if constraint.where is not None:
        head, found, tail = text.partition(" where ")
        written = re.sub(r"`([^`]+\.(?:text|number|value)\(\))`", lambda view: field_name(view[1]), constraint.where)
        text, when = (head, tail) if found else (text, written)
    return Need(id=constraint.id, text=text, when=when, line=line)
