from itertools import permutations

from prismadv.events import Outcome
from prismadv_services.optimizer.report import precision_report
from prismadv_services.optimizer.store import Position, Store
from sifta.precision import Firings
from tests.support.events import verdict


def report(store, batch, outcome, position=(0, 0, 0), task="billing"):
    store.add_outcome(task, Outcome(batch=batch, outcome=outcome), Position(*position))


def test_order_and_repetition_do_not_matter_and_the_later_known_outcome_wins():
    steps = [
        lambda store: store.add_verdict(verdict("b1")),
        lambda store: report(store, "b1", "succeeded", (0, 9, 100)),
        lambda store: report(store, "b1", "failed", (1, 0, 200)),
        lambda store: report(store, "b1", "infrastructure_failure", (1, 1, 300)),
    ]
    for order in permutations(steps):
        store = Store(10)
        for step in order * 2:
            step(store)
            store.summaries()
        assert store.summaries()["billing"].firings == {"c-1": Firings(failed=1)}


def test_within_a_partition_the_offset_decides_whatever_the_clocks_say():
    store = Store(10)
    store.add_verdict(verdict("b1"))
    report(store, "b1", "failed", (0, 0, 200))
    report(store, "b1", "succeeded", (0, 1, 100))
    assert store.summaries()["billing"].firings == {"c-1": Firings(succeeded=1)}


def test_what_says_nothing_about_the_data_is_not_counted():
    store = Store(10)
    for batch in ("no outcome", "outage", "another task's"):
        store.add_verdict(verdict(batch))
    store.add_verdict(verdict("our fault", status="error"))
    report(store, "outage", "infrastructure_failure")
    report(store, "another task's", "failed", task="other")
    report(store, "our fault", "failed")
    tasks = precision_report(store)["tasks"]
    assert tasks["billing"]["constraints"] == [
        {"id": "c-1", "label": "known", "fired": {"failed": 0, "succeeded": 0, "unknown": 3}, "failure_precision": None}
    ]
    assert tasks["other"]["unmatched_outcomes"] == 1


def test_the_oldest_batches_leave_and_a_busy_task_evicts_no_other():
    store = Store(3)
    store.add_verdict(verdict("b0", task="quiet"))
    for number in range(10):
        store.add_verdict(verdict(f"b{number}"))
        report(store, f"b{number}", "failed" if number > 7 else "succeeded", (0, number, 0))
    summaries = store.summaries()
    assert summaries["billing"].firings == {"c-1": Firings(failed=2, succeeded=1)}
    assert summaries["billing"].unmatched_outcomes == 0
    assert summaries["quiet"].batches.total() == 1
