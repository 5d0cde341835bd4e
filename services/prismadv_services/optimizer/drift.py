"""One task's history of metrics, fed by its verdicts and outcomes, and the drift that it has shown."""

from collections import Counter
from datetime import UTC, datetime

import structlog

from prismadv.assessment.history import BatchSummary, DriftKind, History
from prismadv.documents import Document
from prismadv.stream.events import VerdictEvent

log = structlog.get_logger(__name__)

_BREAKS_AWAITED = 200


class SavedWatch(Document):
    history: History
    breaks: dict[str, BatchSummary]


class Watch:
    def __init__(self, task: str, blank: History, saved: SavedWatch | None = None) -> None:
        """`blank` has the window and the budget in force."""
        self.history = _adapted(saved.history, blank) if saved else blank
        self.drifts: Counter[DriftKind] = Counter()
        """The windows that have drifted since start-up."""
        self._task = task
        # The latest batches that broke a suspicion, since an outcome decides what such a break teaches.
        self._breaks = dict(saved.breaks) if saved else {}

    def add(self, verdict: VerdictEvent, failed: bool | None, is_new: bool) -> None:
        summary = verdict.batch_summary()
        # A clock that runs ahead must not finish windows that have not begun.
        summary = summary.model_copy(update={"at": min(verdict.time, datetime.now(UTC))})
        self._move(self.history.add(summary, failed), is_new)
        if verdict.is_of_whole_batch:
            self._await(summary, is_told=failed is not None)

    def tell(self, batch: str, failed: bool) -> None:
        if summary := self._breaks.pop(batch, None):
            self.history = self.history.told(summary, failed)
            self._await(summary, is_told=True)

    def advance(self, now: datetime) -> bool:
        """Whether a window was finished."""
        return self._move(self.history.advance(now), is_new=True)

    def saved(self) -> SavedWatch:
        return SavedWatch.model_construct(history=self.history, breaks=dict(self._breaks))

    def _await(self, summary: BatchSummary, is_told: bool) -> None:
        """A small break can be told only once. A large one takes a corrected outcome too."""
        broken = {
            name: tally
            for name, tally in summary.suspicions.items()
            if (tally.beyond_chance if is_told else tally.exceptions)
        }
        if broken:
            self._breaks[summary.name] = BatchSummary(name=summary.name, rows=summary.rows, suspicions=broken)
        if len(self._breaks) > _BREAKS_AWAITED:
            del self._breaks[next(iter(self._breaks))]

    def _move(self, history: History, is_new: bool) -> bool:
        has_finished, self.history = history.closed != self.history.closed, history
        if has_finished and is_new:
            self.drifts.update({drift.kind for drift in history.latest})
            for drift in history.latest:
                log.warning("data drifted", task=self._task, kind=drift.kind, field=drift.field, detail=drift.text)
        return has_finished


def _adapted(history: History, blank: History) -> History:
    """Windows of another length cannot be compared, but what is known of the suspicions holds."""
    if history.window_seconds == blank.window_seconds:
        return history.model_copy(update={"budget": blank.budget})
    return blank.model_copy(update={name: getattr(history, name) for name in ("suspicions", "batches", "closed")})
