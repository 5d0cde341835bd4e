"""Each task's latest verdicts and outcomes. They are kept apart and joined on demand, so either may come first."""

from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple, TypeVar

from prismadv.events import Outcome, VerdictEvent
from prismadv.verdict import Decision
from sifta.precision import Firings, Observation, firings_by_constraint

_FAILED = {"failed": True, "succeeded": False}
OUTCOME_NAMES = {True: "failed", False: "succeeded", None: "unknown"}

_Entry = TypeVar("_Entry")


class Position(NamedTuple):
    """Where a record stands in its topic."""

    partition: int
    offset: int
    timestamp: int

    def follows(self, other: "Position") -> bool:
        if self.partition == other.partition:
            return self.offset > other.offset
        return (self.timestamp, self.partition) > (other.timestamp, other.partition)


class _Judged(NamedTuple):
    decision: Decision
    labels_of_fired: dict[str, str]


class _Reported(NamedTuple):
    failed: bool | None
    position: Position

    def replaces(self, other: "_Reported") -> bool:
        """An infrastructure failure on a repeated batch must not erase what is known of its data."""
        if (self.failed is None) != (other.failed is None):
            return other.failed is None
        return self.position.follows(other.position)


@dataclass(frozen=True)
class TaskSummary:
    batches: Counter[tuple[Decision, bool | None]]
    """By the gate's decision and whether the task failed."""
    firings: dict[str, Firings]
    labels: dict[str, str]
    unmatched_outcomes: int


class Store:
    """Holds at most `capacity` verdicts and as many outcomes for each task. Safe across threads."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._verdicts: defaultdict[str, OrderedDict[str, _Judged]] = defaultdict(OrderedDict)
        self._outcomes: defaultdict[str, OrderedDict[str, _Reported]] = defaultdict(OrderedDict)
        self._summaries: dict[str, TaskSummary] = {}
        self._lock = Lock()

    def add_verdict(self, verdict: VerdictEvent) -> None:
        fired = {result.id: result.label for result in verdict.results if result.status == "violated"}
        with self._lock:
            self._keep(verdict.task, self._verdicts[verdict.task], verdict.batch, _Judged(verdict.decision, fired))

    def add_outcome(self, task: str, outcome: Outcome, position: Position) -> None:
        reported = _Reported(_FAILED.get(outcome.outcome), position)
        with self._lock:
            known = self._outcomes[task].get(outcome.batch)
            if known is None or reported.replaces(known):
                self._keep(task, self._outcomes[task], outcome.batch, reported)

    def summaries(self) -> dict[str, TaskSummary]:
        with self._lock:
            for task in (self._verdicts.keys() | self._outcomes.keys()) - self._summaries.keys():
                self._summaries[task] = self._join(task)
            return dict(sorted(self._summaries.items()))

    def _keep(self, task: str, entries: OrderedDict[str, _Entry], batch: str, entry: _Entry) -> None:
        entries[batch] = entry
        if len(entries) > self._capacity:
            entries.popitem(last=False)
        self._summaries.pop(task, None)

    def _join(self, task: str) -> TaskSummary:
        verdicts, outcomes = self._verdicts[task], self._outcomes[task]
        joined = [(judged, outcomes[batch].failed if batch in outcomes else None) for batch, judged in verdicts.items()]
        return TaskSummary(
            batches=Counter((judged.decision, failed) for judged, failed in joined),
            firings=firings_by_constraint(
                Observation(frozenset(judged.labels_of_fired), failed) for judged, failed in joined
            ),
            labels={name: label for judged in verdicts.values() for name, label in judged.labels_of_fired.items()},
            unmatched_outcomes=len(outcomes.keys() - verdicts.keys()),
        )
