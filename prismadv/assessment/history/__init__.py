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

`summarise`, `revise` and `block_drift` need Polars, so they are imported from `summarising` and `revision`.
All documents are immutable, and are stored with `model_dump_json(exclude_defaults=True)`.
"""

from prismadv.assessment.history.history import History, Point, Series, load_history, save_history
from prismadv.assessment.history.measures import Drift, DriftKind
from prismadv.suites.summary import BatchSummary

__all__ = ["BatchSummary", "Drift", "DriftKind", "History", "Point", "Series", "load_history", "save_history"]
