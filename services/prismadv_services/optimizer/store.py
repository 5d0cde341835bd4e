"""Every task's history, and how far the topics have been read."""

from collections import Counter, OrderedDict
from collections.abc import Collection
from datetime import datetime
from threading import Lock
from typing import Literal

from prismadv.assessment.history import DriftKind
from prismadv.assessment.history import History as MetricHistory
from prismadv.documents import Document, Name
from prismadv.stream.events import Outcome, VerdictEvent
from prismadv_services.optimizer.drift import SavedWatch, Watch
from prismadv_services.optimizer.outcomes import (
    FAILURE_BY_SIGN,
    Example,
    History,
    Position,
    SavedHistory,
    Sign,
    TaskSummary,
)

# The mark by which a history says after which removal of its task it began.
_AFTER_REMOVAL = "after removal"


class Snapshot(Document):
    format: Literal[1, 2] = 2
    offsets: tuple[tuple[str, int, int], ...] = ()
    """Topic, partition, and the next offset to read."""
    tasks: dict[Name, SavedHistory] = {}  # noqa: RUF012
    watches: dict[Name, SavedWatch] = {}  # noqa: RUF012
    """Format 1 has none, so its tasks' histories of metrics start empty."""


class Store:
    """Beyond `max_tasks`, the task that has been silent longest leaves. Safe across threads."""

    def __init__(
        self,
        capacity: int,
        max_tasks: int = 1_000,
        snapshot: Snapshot | None = None,
        blank: MetricHistory | None = None,
    ) -> None:
        snapshot = snapshot or Snapshot()
        self.changes = 0
        self._capacity = capacity
        self._max_tasks = max_tasks
        latest = list(snapshot.tasks.items())[-max_tasks:]
        self._tasks = OrderedDict((task, History(capacity, saved)) for task, saved in latest)
        self._blank = blank or MetricHistory()
        self._watches = {task: Watch(task, self._blank, snapshot.watches.get(task)) for task in self._tasks}
        self._offsets = {(topic, partition): offset for topic, partition, offset in snapshot.offsets}
        self._removals: dict[str, datetime] = {}
        self._absent: set[str] = set()
        self._lock = Lock()

    def add_verdict(self, verdict: VerdictEvent, is_new: bool = True) -> None:
        """A batch that was not checked, or of which the task got only a part, is neither a miss nor a false alarm."""
        with self._lock:
            if self._is_of_removed(verdict.task, verdict.time.timestamp()):
                return
            history = self._active(verdict.task)
            decision, failed = history.kind_of(verdict.batch)
            # A verdict is read again if the snapshot was taken before its offset was noted.
            if decision is None:
                self._watches[verdict.task].add(verdict, failed if verdict.is_of_whole_batch else None, is_new)
            if verdict.is_of_whole_batch:
                history.add_verdict(verdict, is_new)

    def add_outcome(self, task: str, outcome: Outcome, position: Position, is_new: bool = True) -> None:
        with self._lock:
            if self._is_of_removed(task, position.timestamp / 1000):
                return
            history = self._active(task)
            before = history.teaches(outcome.batch)
            history.add_outcome(outcome, position, is_new)
            self._tell(task, outcome.batch, before)

    def infer(self, task: str, batch: str, sign: Sign) -> bool:
        """Whether it was taken. An outcome that the consumer reports wins, whichever comes first."""
        with self._lock:
            history = self._known(task)
            before = history.teaches(batch)
            if is_taken := history.infer(batch, sign):
                self._tell(task, batch, before)
                self.changes += 1
            return is_taken

    def inferred(self, task: str) -> set[str]:
        with self._lock:
            return set(self._known(task).inferred)

    def inferred_counts(self, task: str) -> tuple[int, int]:
        """The failures and the successes."""
        with self._lock:
            counts = Counter(map(FAILURE_BY_SIGN.get, self._known(task).inferred.values()))
        return counts[True], counts[False]

    def remove(self, task: str, at: datetime, outcomes_topic: str) -> None:
        """Forget what is from before `at`, and take nothing more until `readmit`. Safe to repeat after a restart."""
        with self._lock:
            self._removals[task] = max(at, self._removals.get(task, at))
            self._absent.add(task)
            if task in self._tasks and float(self._tasks[task].marks.get(_AFTER_REMOVAL, 0)) < at.timestamp():
                del self._tasks[task], self._watches[task]
                # The topic may be deleted and made anew.
                self._offsets = {key: offset for key, offset in self._offsets.items() if key[0] != outcomes_topic}
                self.changes += 1

    def readmit(self, task: str) -> None:
        with self._lock:
            self._absent.discard(task)

    def removals(self) -> dict[str, datetime]:
        with self._lock:
            return dict(self._removals)

    def finish_windows(self, now: datetime) -> None:
        """Without this, a stream that stops would never show as drift."""
        with self._lock:
            self.changes += sum(watch.advance(now) for watch in self._watches.values())

    def metric_histories(self) -> dict[str, MetricHistory]:
        with self._lock:
            return {task: watch.history for task, watch in self._watches.items()}

    def drifts(self) -> dict[str, Counter[DriftKind]]:
        with self._lock:
            return {task: watch.drifts.copy() for task, watch in self._watches.items()}

    def expect(self, task: str) -> None:
        """Start the task's metrics at zero, if there is room."""
        with self._lock:
            if task not in self._tasks and task not in self._absent and len(self._tasks) < self._max_tasks:
                self._active(task)

    def advance(self, topic: str, partition: int, next_offset: int) -> None:
        with self._lock:
            self._offsets[topic, partition] = next_offset
            self.changes += 1

    def offsets(self) -> dict[tuple[str, int], int]:
        with self._lock:
            return dict(self._offsets)

    def examples(self, task: str, code_version: str | None, limit: int, lookups: Collection[str] = ()) -> list[Example]:
        with self._lock:
            return self._known(task).examples(code_version, limit, lookups)

    def forget_copy(self, task: str, batch: str) -> None:
        with self._lock:
            self._known(task).forget_copy(batch)

    def revision(self, task: str) -> int:
        with self._lock:
            return self._known(task).revision

    def reported_revision(self, task: str) -> int:
        with self._lock:
            return self._known(task).revision - self._known(task).inferred_revisions

    def mark(self, task: str, name: str) -> str:
        with self._lock:
            return self._known(task).marks.get(name, "")

    def set_mark(self, task: str, name: str, value: str) -> None:
        with self._lock:
            self._known(task).marks[name] = value
            self.changes += 1

    def summaries(self) -> dict[str, TaskSummary]:
        with self._lock:
            return {task: self._tasks[task].summary() for task in sorted(self._tasks)}

    def snapshot(self) -> Snapshot:
        with self._lock:
            return Snapshot.model_construct(
                offsets=tuple((*key, offset) for key, offset in self._offsets.items()),
                tasks={task: history.saved() for task, history in self._tasks.items()},
                watches={task: watch.saved() for task, watch in self._watches.items()},
            )

    def _tell(self, task: str, batch: str, before: bool | None) -> None:
        if (failed := self._known(task).teaches(batch)) is not None and failed != before:
            self._watches[task].tell(batch, failed)

    def _is_of_removed(self, task: str, seconds: float) -> bool:
        return task in self._absent or (task in self._removals and seconds <= self._removals[task].timestamp())

    def _known(self, task: str) -> History:
        return self._tasks.get(task) or History(self._capacity)

    def _active(self, task: str) -> History:
        history = self._tasks[task] = self._known(task)
        self._tasks.move_to_end(task)
        if task in self._removals:
            history.marks[_AFTER_REMOVAL] = repr(self._removals[task].timestamp())
        if task not in self._watches:
            self._watches[task] = Watch(task, self._blank)
        if len(self._tasks) > self._max_tasks:
            del self._watches[self._tasks.popitem(last=False)[0]]
        return history
