"""The store's figures, as JSON and as metrics."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from prismadv.assessment.history.drift import DRIFT_KINDS
from prismadv.suites.verdict import Decision
from prismadv_services.optimizer.history import FAILURE_BY_SIGN, Kind, TaskSummary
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


@dataclass(eq=False)
class _StoreCollector(Collector):
    _store: Store


class PrecisionCollector(_StoreCollector):
    """Gauges, not counters: batches leave the store, and a later outcome corrects an earlier one."""

    def collect(self) -> Iterator[Metric]:
        batches = GaugeMetricFamily(
            "prismadv_observed_batches", "Batches in the store.", labels=["task", "decision", "outcome"]
        )
        inferred = GaugeMetricFamily(
            "prismadv_inferred_batches", "Batches with an inferred outcome.", labels=["task", "decision", "outcome"]
        )
        unmatched = GaugeMetricFamily(
            "prismadv_unmatched_outcomes", "Outcomes whose verdict is not in the store.", labels=["task"]
        )
        firings = GaugeMetricFamily(
            "prismadv_constraint_firings", "Batches it fired on.", labels=["task", "constraint", "outcome"]
        )
        precision = GaugeMetricFamily(
            "prismadv_failure_precision",
            "Of the batches with a known outcome on which the constraint fired, the share on which the task failed.",
            labels=["task", "constraint"],
        )
        for task, report in precision_report(self._store)["tasks"].items():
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


class OutcomeCollector(_StoreCollector):
    """What has arrived since the service started. A task's series leave the store with it."""

    def collect(self) -> Iterator[Metric]:
        outcomes = CounterMetricFamily("prismadv_outcomes", "Outcomes, less repetitions.", labels=["task", "outcome"])
        inferred = CounterMetricFamily(
            "prismadv_inferred_outcomes", "Outcomes that no consumer reported.", labels=["task", "outcome", "sign"]
        )
        misses = CounterMetricFamily("prismadv_misses", "Passed batches on which the task failed.", labels=["task"])
        false_alarms = CounterMetricFamily(
            "prismadv_false_alarms", "Rejected batches on which the task succeeded.", labels=["task"]
        )
        last = GaugeMetricFamily(
            "prismadv_last_outcome_timestamp_seconds", "When the last outcome was written; 0 if none.", labels=["task"]
        )
        for task, summary in self._store.summaries().items():
            for outcome in ("succeeded", "failed", "infrastructure_failure"):
                outcomes.add_metric([task, outcome], summary.news[outcome])
            for sign, failed in FAILURE_BY_SIGN.items():
                inferred.add_metric([task, OUTCOME_NAMES[failed], sign], summary.news[sign])
            misses.add_metric([task], summary.news["miss"])
            false_alarms.add_metric([task], summary.news["false_alarm"])
            last.add_metric([task], summary.last_outcome / 1000)
        yield from (outcomes, inferred, misses, false_alarms, last)


class DriftCollector(_StoreCollector):
    """Fields and categories come from users, so only the log and `status` name them."""

    def collect(self) -> Iterator[Metric]:
        drifts = CounterMetricFamily("prismadv_drifts", "Windows that drifted.", labels=["task", "kind"])
        windows = GaugeMetricFamily("prismadv_history_windows", "Finished windows in the history.", labels=["task"])
        for task, counts in self._store.drifts().items():
            for kind in DRIFT_KINDS:
                drifts.add_metric([task, kind], counts[kind])
        for task, history in self._store.metric_histories().items():
            windows.add_metric([task], len(history.times))
        yield from (drifts, windows)
