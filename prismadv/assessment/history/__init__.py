"""What a task's batches have been like, how a new one departs from them, and what they teach its suite.

    summary = summarise(table, suite, at, name)   # for every batch; its size does not grow with the rows
    history = History(window_seconds=3600)        # without `window_seconds`, each batch is a window
    history = history.add(summary)                # in time order; `history.closed` counts the finished windows
    history = history.advance(now)                # finishes windows when no batch comes
    history = history.told(summary, failed=True)  # an outcome that comes after its batch was added
    history.latest                                # the drift of the windows that were finished last
    history.drift(summary)                        # the drift of one batch, without adding it
    history.series()                              # for charts
    revise(suite, history)                        # the same suite, unless a change is worth a version
    block_drift(suite, history)                   # today's bounds as blocking checks

All documents are immutable, and are stored with `model_dump_json(exclude_defaults=True)`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from prismadv.assessment.history.drift import DRIFT_KINDS, Drift, DriftKind
from prismadv.assessment.history.history import History, Point, Series, load_history, save_history
from prismadv.suites.summary import BatchSummary

if TYPE_CHECKING:
    from prismadv.assessment.history.blocking import block_drift
    from prismadv.assessment.history.revision import revise
    from prismadv.assessment.history.summarising import summarise

__all__ = [
    "DRIFT_KINDS",
    "BatchSummary",
    "Drift",
    "DriftKind",
    "History",
    "Point",
    "Series",
    "block_drift",
    "load_history",
    "revise",
    "save_history",
    "summarise",
]

# Imported on first use: verdict events hold summaries, and whoever reads events needs neither Polars nor the analysis.
_MODULES = {"block_drift": "blocking", "revise": "revision", "summarise": "summarising"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'prismadv.assessment.history' has no attribute {name!r}")
    return getattr(import_module(f"prismadv.assessment.history.{_MODULES[name]}"), name)
