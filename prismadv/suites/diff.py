"""How two suites differ, constraint by constraint."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import Suite

_COMPARED = ("table", "metric", "where", "expect", "min_rows", "tolerance", "if_missing", "support", "label", "joined")
# Ever weaker signs that two constraints are versions of one.
_IDENTITIES: tuple[Callable[[Constraint], Hashable], ...] = (
    lambda constraint: constraint.id,
    lambda constraint: constraint.stamp,
    lambda constraint: (constraint.table, constraint.metric, constraint.where),
)


class Revision(NamedTuple):
    old: Constraint
    new: Constraint

    @property
    def fields(self) -> tuple[str, ...]:
        """What differs, apart from the grade."""
        return tuple(name for name in _COMPARED if getattr(self.old, name) != getattr(self.new, name))


@dataclass(frozen=True)
class SuiteDiff:
    """False if there is no difference. Order, assumptions and notes are not compared."""

    added: tuple[Constraint, ...]
    removed: tuple[Constraint, ...]
    regraded: tuple[Revision, ...]
    """The same check with another grade."""
    changed: tuple[Revision, ...]
    """Another bound, filter or label, and perhaps another grade too."""

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.regraded or self.changed)


def grade(constraint: Constraint) -> str:
    return "muted" if constraint.muted else constraint.severity


def diff_suites(old: Suite, new: Suite) -> SuiteDiff:
    removed, added = dict(enumerate(old.constraints)), dict(enumerate(new.constraints))
    pairs = []
    for identity in _IDENTITIES:
        places: dict[Hashable, deque[int]] = defaultdict(deque)
        for place, constraint in removed.items():
            places[identity(constraint)].append(place)
        places.pop(None, None)
        for place, constraint in list(added.items()):
            if matches := places.get(identity(constraint)):
                pairs.append(Revision(removed.pop(matches.popleft()), added.pop(place)))
    return SuiteDiff(
        added=tuple(added.values()),
        removed=tuple(removed.values()),
        regraded=tuple(pair for pair in pairs if not pair.fields and grade(pair.old) != grade(pair.new)),
        changed=tuple(pair for pair in pairs if pair.fields),
    )


def describe_diff(diff: SuiteDiff) -> list[str]:
    """One line a constraint. Labels are the suite's own text: escape them for where they are shown."""
    lines = [f"added: {c.title} ({grade(c)}){_cause(c)}" for c in diff.added]
    lines += [f"removed: {c.title} ({grade(c)})" for c in diff.removed]
    for kind, pairs in (("re-graded", diff.regraded), ("changed", diff.changed)):
        for pair in pairs:
            old, new = pair
            steps = [f"{grade(old)} -> {grade(new)}"] * (grade(old) != grade(new))
            steps += [f"{name} {getattr(old, name)} -> {getattr(new, name)}" for name in pair.fields]
            lines.append(f"{kind}: {new.title} ({'; '.join(steps)}){_cause(new) if new.lesson != old.lesson else ''}")
    return lines


def _cause(constraint: Constraint) -> str:
    if (lesson := constraint.lesson) is None:
        return ""
    causes = {"the task failed on": lesson.failed, "the task succeeded on": lesson.succeeded}
    causes["dismissed:"] = lesson.dismissed
    inferred = f"; {len(lesson.inferred)} of these inferred" * bool(lesson.inferred)
    return "".join(f"; {cause} {', '.join(batches)}" for cause, batches in causes.items() if batches) + inferred


def describe_versions(old: Suite, new: Suite) -> list[str]:
    """The changes to the constraints, and then to the coverage."""
    lines = describe_diff(diff_suites(old, new)) or ["the constraints are the same"]
    before, after = (coverage.line if (coverage := summarise(suite)) else "not recorded" for suite in (old, new))
    return lines if before == after else [*lines, f"coverage: {before} -> {after}"]
