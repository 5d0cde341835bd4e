"""The store's figures, as JSON and as metrics."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from prismadv.assessment.history.measures import DRIFT_KINDS
from prismadv.suites.verdict import Decision
from prismadv_services.optimizer.outcomes import FAILURE_BY_SIGN, Kind, TaskSummary
from prismadv_services.optimizer.store import Store

OUTCOME_NAMES = {True: "failed", False: "succeeded", None: "unknown"}


def precision_report(store: Store) -> dict[str, Any]:
    return {"format": 1, "tasks": {task: _task_report(summary) for task, summary in store.summaries().items()}}


def _task_report(summary: TaskSummary) -> dict[str, Any]:
    inferred = {name: {"inferred": asdict(fired)} for name, fired in summary.inferred_firings.items()}
    return {
        "batches": _by_decision(summary.batches),
        **({"inferred": _by_decision(summary.inferred_batches)} if summary.inferred_batches else {}),
        "unmatched_outcomes": summary.unmatched_outcomes,
        "constraints": [
            {"id": name, "label": summary.labels[name], "fired": asdict(fired), "failure_precision": fired.precision}
            | inferred.get(name, {})
            for name, fired in sorted(summary.firings.items())
        ],
    }


def _by_decision(batches: Counter[Kind]) -> dict[str, dict[str, int]]:
    return {
        decision: {name: batches[decision, failed] for failed, name in OUTCOME_NAMES.items()}
        for decision in get_args(Decision)
    }


class StoreCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        return chain(_precision(self._store), _outcomes(self._store), _drift(self._store))


def _gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    """Its first label is the task."""
    return GaugeMetricFamily(name, description, labels=["task", *labels])


def _counter(name: str, description: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(name, description, labels=["task", *labels])


def _precision(store: Store) -> Iterator[Metric]:
    """Gauges, not counters: batches leave the store, and a later outcome corrects an earlier one."""
    batches = _gauge("prismadv_observed_batches", "Batches in the store.", "decision", "outcome")
    inferred = _gauge("prismadv_inferred_batches", "Batches with an inferred outcome.", "decision", "outcome")
    unmatched = _gauge("prismadv_unmatched_outcomes", "Outcomes whose verdict is not in the store.")
    firings = _gauge("prismadv_constraint_firings", "Batches it fired on.", "constraint", "outcome")
    precision = _gauge(
        "prismadv_failure_precision",
        "Of the batches with a known outcome on which the constraint fired, the share on which the task failed.",
        "constraint",
    )
    for task, report in precision_report(store)["tasks"].items():
        unmatched.add_metric([task], report["unmatched_outcomes"])
        for family, part in ((batches, "batches"), (inferred, "inferred")):
            for decision, counts in report.get(part, {}).items():
                for outcome, count in counts.items():
                    family.add_metric([task, decision, outcome], count)
        for constraint in report["constraints"]:
            for outcome, count in constraint["fired"].items():
                firings.add_metric([task, constraint["id"], outcome], count)
            if constraint["failure_precision"] is not None:
                precision.add_metric([task, constraint["id"]], constraint["failure_precision"])
    yield from (batches, inferred, unmatched, firings, precision)


def _outcomes(store: Store) -> Iterator[Metric]:
    """What has arrived since the service started. A task's series leave the store with it."""
    outcomes = _counter("prismadv_outcomes", "Outcomes, less repetitions.", "outcome")
    inferred = _counter("prismadv_inferred_outcomes", "Outcomes that no consumer reported.", "outcome", "sign")
    misses = _counter("prismadv_misses", "Passed batches on which the task failed.")
    false_alarms = _counter("prismadv_false_alarms", "Rejected batches on which the task succeeded.")
    last = _gauge("prismadv_last_outcome_timestamp_seconds", "When the last outcome was written; 0 if none.")
    for task, summary in store.summaries().items():
        for outcome in ("succeeded", "failed", "infrastructure_failure"):
            outcomes.add_metric([task, outcome], summary.news[outcome])
        for sign, failed in FAILURE_BY_SIGN.items():
            inferred.add_metric([task, OUTCOME_NAMES[failed], sign], summary.news[sign])
        misses.add_metric([task], summary.news["miss"])
        false_alarms.add_metric([task], summary.news["false_alarm"])
        last.add_metric([task], summary.last_outcome / 1000)
    yield from (outcomes, inferred, misses, false_alarms, last)


def _drift(store: Store) -> Iterator[Metric]:
    """Fields and categories come from users, so only the log and `status` name them."""
    drifts = _counter("prismadv_drifts", "Windows that drifted.", "kind")
    windows = _gauge("prismadv_history_windows", "Finished windows in the history.")
    for task, counts in store.drifts().items():
        for kind in DRIFT_KINDS:
            drifts.add_metric([task, kind], counts[kind])
    for task, history in store.metric_histories().items():
        windows.add_metric([task], len(history.times))
    yield from (drifts, windows)
