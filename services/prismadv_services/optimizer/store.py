"""Every task's outcomes and history, how far the topics have been read, and a snapshot of it all."""

import gzip
import zlib
from collections import Counter, OrderedDict
from collections.abc import Collection
from datetime import datetime
from threading import Lock
from typing import Literal

from pydantic import ValidationError

from prismadv.assessment.history import DriftKind, History
from prismadv.documents import Document, Name
from prismadv.errors import first_problem
from prismadv.stream.events import Outcome, VerdictEvent
from prismadv_services.optimizer.drift import SavedWatch, Watch
from prismadv_services.optimizer.outcomes import (
    FAILURE_BY_SIGN,
    Example,
    Position,
    SavedHistory,
    Sign,
    TaskOutcomes,
    TaskSummary,
)
from prismadv_services.storage.location import StorageError, read_stored, write_stored

# The mark by which a task's outcomes say after which of its removals they began.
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
        self, capacity: int, max_tasks: int = 1_000, snapshot: Snapshot | None = None, blank: History | None = None
    ) -> None:
        snapshot = snapshot or Snapshot()
        self.changes = 0
        self._capacity = capacity
        self._max_tasks = max_tasks
        latest = list(snapshot.tasks.items())[-max_tasks:]
        self._tasks = OrderedDict((task, TaskOutcomes(capacity, saved)) for task, saved in latest)
        self._blank = blank or History()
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
            outcomes = self._active(verdict.task)
            decision, failed = outcomes.kind_of(verdict.batch)
            # A verdict is read again if the snapshot was taken before its offset was noted.
            if decision is None:
                self._watches[verdict.task].add(verdict, failed if verdict.is_of_whole_batch else None, is_new)
            if verdict.is_of_whole_batch:
                outcomes.add_verdict(verdict, is_new)

    def add_outcome(self, task: str, outcome: Outcome, position: Position, is_new: bool = True) -> None:
        with self._lock:
            if self._is_of_removed(task, position.timestamp / 1000):
                return
            outcomes = self._active(task)
            before = outcomes.teaches(outcome.batch)
            outcomes.add_outcome(outcome, position, is_new)
            self._tell(task, outcome.batch, before)

    def infer(self, task: str, batch: str, sign: Sign) -> bool:
        """Whether it was taken. An outcome that the consumer reports wins, whichever comes first."""
        with self._lock:
            outcomes = self._known(task)
            before = outcomes.teaches(batch)
            if is_taken := outcomes.infer(batch, sign):
                self._tell(task, batch, before)
                self.changes += 1
            return is_taken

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

    def metric_histories(self) -> dict[str, History]:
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
                tasks={task: outcomes.saved() for task, outcomes in self._tasks.items()},
                watches={task: watch.saved() for task, watch in self._watches.items()},
            )

    def _tell(self, task: str, batch: str, before: bool | None) -> None:
        if (failed := self._known(task).teaches(batch)) is not None and failed != before:
            self._watches[task].tell(batch, failed)

    def _is_of_removed(self, task: str, seconds: float) -> bool:
        return task in self._absent or (task in self._removals and seconds <= self._removals[task].timestamp())

    def _known(self, task: str) -> TaskOutcomes:
        return self._tasks.get(task) or TaskOutcomes(self._capacity)

    def _active(self, task: str) -> TaskOutcomes:
        outcomes = self._tasks[task] = self._known(task)
        self._tasks.move_to_end(task)
        if task in self._removals:
            outcomes.marks[_AFTER_REMOVAL] = repr(self._removals[task].timestamp())
        if task not in self._watches:
            self._watches[task] = Watch(task, self._blank)
        if len(self._tasks) > self._max_tasks:
            del self._watches[self._tasks.popitem(last=False)[0]]
        return outcomes


class SnapshotFile:
    """By this file in the shared storage location, the store outlives the topics' retention."""

    def __init__(self, storage: str, topic_prefix: str) -> None:
        self._storage, self._name = storage, f"optimizer/{topic_prefix}store.json.gz"

    def load(self) -> Snapshot:
        """Raises rather than starting empty, since the next snapshot would replace the unread one."""
        if (content := read_stored(self._storage, self._name)) is None:
            return Snapshot()
        try:
            return Snapshot.model_validate_json(gzip.decompress(content))
        except (ValidationError, OSError, EOFError, zlib.error) as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else "it is not whole gzip"
            raise StorageError(
                f"cannot read {self._name} in PRISMADV_STORAGE: {cause}; move it away to start from the topics"
            ) from error

    def save(self, snapshot: Snapshot) -> None:
        write_stored(self._storage, self._name, gzip.compress(snapshot.model_dump_json().encode(), compresslevel=3))
