"""One task's verdicts and outcomes, joined by batch. Either may come first."""

import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, zip_longest
from operator import not_
from typing import Literal, NamedTuple

from pydantic import Field

from prismadv.assessment.constraint_outcomes import Firings, Observation, firings_by_constraint
from prismadv.assessment.outcomes import FAILED
from prismadv.documents import Document
from prismadv.stream.events import Outcome, VerdictEvent
from prismadv.suites.verdict import Decision

Kind = tuple[Decision | None, bool | None]
"""The gate's decision and whether the task failed, as far as they are known."""

Sign = Literal["commit", "doubt", "stall", "skip", "new_code", "dead_letter"]
"""What an outcome was inferred from. A `stall` has not ended, and may yet prove to be an outage."""

FAILURE_BY_SIGN: dict[Sign, bool | None] = {
    "commit": False, "doubt": None, "stall": True, "skip": True, "new_code": True, "dead_letter": True,
}  # fmt: skip
# A sign does not replace a firmer one.
_FIRMNESS: dict[Sign, int] = {"commit": 0, "doubt": 1, "stall": 1, "skip": 2, "new_code": 2, "dead_letter": 2}
_MISTAKES: dict[Kind, str] = {("pass", True): "miss", ("reject", False): "false_alarm"}
_SETTLED: tuple[Kind, ...] = (("pass", True), ("reject", False), ("reject", True), ("pass", False))


class Position(NamedTuple):
    """Where a record stands in its topic."""

    partition: int
    offset: int
    timestamp: int

    def follows(self, other: "Position") -> bool:
        if self.partition == other.partition:
            return self.offset > other.offset
        return (self.timestamp, self.partition) > (other.timestamp, other.partition)


class Judged(NamedTuple):
    decision: Decision
    fired: tuple[str, ...]
    code_version: str | None
    kept: str | None


class Reported(NamedTuple):
    failed: bool | None
    code_version: str | None
    position: Position

    def replaces(self, other: "Reported") -> bool:
        """An infrastructure failure on a repeated batch must not erase what is known of its data."""
        if (self.failed is None) != (other.failed is None):
            return other.failed is None
        return self.position.follows(other.position)


class Entry(NamedTuple):
    judged: Judged | None = None
    reported: Reported | None = None

    @property
    def kind(self) -> Kind:
        return self.judged.decision if self.judged else None, self.reported.failed if self.reported else None


class Example(NamedTuple):
    """A kept batch whose outcome is known."""

    batch: str
    kept: str
    failed: bool
    inferred: bool


class SavedHistory(Document):
    batches: dict[str, Entry]
    labels: dict[str, str]
    revision: int
    marks: dict[str, str]
    last_outcome: int
    inferred: dict[str, Sign] = Field(default_factory=dict, exclude_if=not_)
    inferred_revisions: int = Field(0, exclude_if=not_)


@dataclass(frozen=True)
class TaskSummary:
    batches: Counter[Kind]
    firings: dict[str, Firings]
    labels: dict[str, str]
    unmatched_outcomes: int
    news: Counter[str]
    """The outcomes, signs, misses and false alarms that came after start-up."""
    last_outcome: int
    """In milliseconds since 1970."""
    inferred_batches: Counter[Kind]
    inferred_firings: dict[str, Firings]
    """The parts of `batches` and `firings` whose outcomes were inferred."""


class TaskOutcomes:
    """Each kind of batch has room for `capacity`, so a flood of one kind pushes out no other."""

    def __init__(self, capacity: int, saved: SavedHistory | None = None) -> None:
        saved = saved or SavedHistory(batches={}, labels={}, revision=0, marks={}, last_outcome=0)
        self.revision = saved.revision
        """Counts the times that a judged batch got an outcome, or another one."""
        self.inferred_revisions = saved.inferred_revisions
        """Those of them that were inferred."""
        self.marks = dict(saved.marks)
        """How far each kind of learning has come."""
        self._capacity = capacity
        self._labels = dict(saved.labels)
        self._last_outcome = saved.last_outcome
        self._news: Counter[str] = Counter()
        self._pools: defaultdict[Kind, OrderedDict[str, Entry]] = defaultdict(OrderedDict)
        self._summary: TaskSummary | None = None
        self.inferred = dict(saved.inferred)
        """The batches whose outcome no consumer reported."""
        for batch, entry in saved.batches.items():
            self._place(batch, Entry(), entry)
        # The stall may have ended meanwhile. If not, it is found again.
        for batch in [batch for batch, sign in self.inferred.items() if sign == "stall"]:
            self.infer(batch, "doubt")

    def add_verdict(self, verdict: VerdictEvent, is_new: bool) -> None:
        fired = {result.id: result.label for result in verdict.results if result.status == "violated"}
        self._labels |= fired
        old = self._find(verdict.batch)
        judged = Judged(verdict.decision, tuple(fired), verdict.code_version, verdict.kept)
        self._change(verdict.batch, old, old._replace(judged=judged), is_new)

    def add_outcome(self, outcome: Outcome, position: Position, is_new: bool) -> None:
        reported = Reported(FAILED.get(outcome.outcome), outcome.code_version, position)
        old = self._find(outcome.batch)
        # A sender whose clock runs ahead must not hide a later silence.
        self._last_outcome = max(self._last_outcome, min(position.timestamp, int(time.time() * 1000)))
        was_inferred = self.inferred.pop(outcome.batch, None) is not None
        if is_new and (was_inferred or reported.failed is None or reported.failed != old.kind[1]):
            self._news[outcome.outcome] += 1
        self._summary = None
        if was_inferred or old.reported is None or reported.replaces(old.reported):
            self._change(outcome.batch, old, old._replace(reported=reported), is_new, was_inferred)

    def infer(self, batch: str, sign: Sign) -> bool:
        """False if it changes nothing: the batch was not judged whole, or something better is known of it."""
        old, known = self._find(batch), self.inferred.get(batch)
        if old.judged is None or sign == known or (_FIRMNESS[sign] < _FIRMNESS[known] if known else old.reported):
            return False
        self.inferred[batch] = sign
        self._news[sign] += 1
        reported = Reported(FAILURE_BY_SIGN[sign], None, Position(0, 0, 0))
        self._change(batch, old, old._replace(reported=reported), True, known is not None)
        return True

    def teaches(self, batch: str) -> bool | None:
        """Whether the task failed, if that may be learned from."""
        return None if self.inferred.get(batch) == "stall" else self.kind_of(batch)[1]

    def examples(self, code_version: str | None, limit: int, lookups: Collection[str] = ()) -> list[Example]:
        """The latest of each kind in turn, the reported before the inferred.

        An outcome that names no code version has that of its verdict. A failure on which one of `lookups` fired is
        left out, since other checks would be made to explain it.
        """
        kinds = [
            [
                Example(batch, judged.kept, bool(reported.failed), batch in self.inferred)
                for batch, (judged, reported) in reversed(self._pools[kind].items())
                if judged and reported and judged.kept and self.inferred.get(batch) != "stall"
                if code_version in (None, reported.code_version or judged.code_version)
                if not (reported.failed and any(check in lookups for check in judged.fired))
            ]
            for kind in _SETTLED
        ]
        for examples in kinds:
            examples.sort(key=lambda example: example.inferred)
        return [example for example in chain.from_iterable(zip_longest(*kinds)) if example][:limit]

    def kind_of(self, batch: str) -> Kind:
        return self._find(batch).kind

    def forget_copy(self, batch: str) -> None:
        entry = self._find(batch)
        if entry.judged:
            self._place(batch, entry, entry._replace(judged=entry.judged._replace(kept=None)))

    def summary(self) -> TaskSummary:
        if self._summary is None:
            sizes = Counter({kind: len(pool) for kind, pool in self._pools.items()})
            firings = firings_by_constraint(
                Observation(frozenset(entry.judged.fired), failed)
                for (_, failed), pool in self._pools.items()
                for entry in pool.values()
                if entry.judged
            )
            inferred = [entry for entry in map(self._find, self.inferred) if entry.kind in _SETTLED]
            self._labels = {name: self._labels.get(name, name) for name in firings}
            self._summary = TaskSummary(
                batches=Counter({kind: size for kind, size in sizes.items() if kind[0]}),
                firings=firings,
                labels=dict(self._labels),
                unmatched_outcomes=sum(size for kind, size in sizes.items() if kind[0] is None),
                news=self._news.copy(),
                last_outcome=self._last_outcome,
                inferred_batches=Counter(entry.kind for entry in inferred),
                inferred_firings=firings_by_constraint(
                    Observation(frozenset(entry.judged.fired), entry.kind[1]) for entry in inferred if entry.judged
                ),
            )
        return self._summary

    def saved(self) -> SavedHistory:
        return SavedHistory.model_construct(
            batches={batch: entry for pool in self._pools.values() for batch, entry in pool.items()},
            labels=self.summary().labels,
            revision=self.revision,
            marks=dict(self.marks),
            last_outcome=self._last_outcome,
            inferred=dict(self.inferred),
            inferred_revisions=self.inferred_revisions,
        )

    def _find(self, batch: str) -> Entry:
        return next((pool[batch] for pool in self._pools.values() if batch in pool), Entry())

    def _change(self, batch: str, old: Entry, new: Entry, is_new: bool, is_firmer: bool = False) -> None:
        other_code = old.reported and new.reported and old.reported.code_version != new.reported.code_version
        if new.kind in _SETTLED and (new.kind != old.kind or other_code or is_firmer):
            self.revision += 1
            self.inferred_revisions += batch in self.inferred
        if is_new and new.kind != old.kind and new.kind in _MISTAKES:
            self._news[_MISTAKES[new.kind]] += 1
        self._place(batch, old, new)

    def _place(self, batch: str, old: Entry, new: Entry) -> None:
        if old.kind != new.kind:
            self._pools[old.kind].pop(batch, None)
        pool = self._pools[new.kind]
        pool[batch] = new
        if len(pool) > self._capacity:
            self.inferred.pop(pool.popitem(last=False)[0], None)
        self._summary = None
