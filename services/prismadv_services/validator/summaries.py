"""The summaries from which the optimizer keeps a task's history, within a share of the gate's time."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

import structlog
from polars.exceptions import PanicException

from prismadv.assessment.history import BatchSummary
from prismadv.assessment.history.summarising import summarise
from prismadv.suites.suite import Suite
from prismadv.suites.summary import FieldSummary
from prismadv.tables import Table
from prismadv_services.gate_settings import ValidatorSettings

log = structlog.get_logger(__name__)

MAX_ROWS = 10_000
# How much idle time a task can save up, so that the batches of several partitions can come at once.
_SAVED_SECONDS = 5


class Summariser:
    """Each task has an equal part of the time, so a busy source does not starve a quiet one."""

    def __init__(self, settings: ValidatorSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self._share = settings.summary_share
        self._masks = settings.mask_values
        self._clock = clock
        self._next_turn: dict[str, float] = {}

    def summary(self, suite: Suite, table: Table | None) -> BatchSummary | None:
        """History is worth less than the stream, so a batch that cannot be summarised flows all the same."""
        start = self._clock()
        if table is None or not self._share or start < (turn := self._next_turn.setdefault(suite.task, start)):
            return None
        try:
            rows = table if table.rows <= MAX_ROWS else table.take(range(0, table.rows, -(-table.rows // MAX_ROWS)))
            summary = summarise(rows, suite, datetime.now(UTC)).model_copy(update={"rows": table.rows})
        except (Exception, PanicException) as error:
            log.warning("batch not summarised", task=suite.task, cause=type(error).__name__)
            return None
        finally:
            pause = (self._clock() - start) * len(self._next_turn) / self._share
            self._next_turn[suite.task] = max(turn, start - _SAVED_SECONDS) + pause
        return _masked(summary) if self._masks else summary


def _masked(summary: BatchSummary) -> BatchSummary:
    """Only counts stay: the mean of one record is its value."""
    fields = {name: FieldSummary(kinds=field.kinds, categories={}) for name, field in summary.fields.items()}
    suspicions = {name: tally.model_copy(update={"ends": None}) for name, tally in summary.suspicions.items()}
    return summary.model_copy(update={"fields": fields, "suspicions": suspicions})
