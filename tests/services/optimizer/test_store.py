import gzip
from itertools import permutations
from pathlib import Path

import pytest

from prismadv.assessment.constraint_outcomes import Firings
from prismadv.stream.events import Outcome
from prismadv_services.optimizer.outcomes import Position
from prismadv_services.optimizer.report import precision_report
from prismadv_services.optimizer.store import SnapshotFile, Store
from prismadv_services.storage.location import StorageError
from tests.support.events import verdict


def report(store, batch, outcome, position=(0, 0, 0), task="billing", is_new=True, **fields):
    store.add_outcome(task, Outcome(batch=batch, outcome=outcome, **fields), Position(*position), is_new)


def kept(batch, decision="reject", code_version="new"):
    return verdict(batch).model_copy(
        update={"kept": f"{batch}.parquet", "decision": decision, "code_version": code_version}
    )


def examples(store, limit=100):
    return {example.batch: example.failed for example in store.examples("billing", "new", limit)}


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
    assert summaries["billing"].firings == {"c-1": Firings(failed=2, succeeded=3)}
    assert summaries["billing"].unmatched_outcomes == 0
    assert summaries["quiet"].batches.total() == 1


def test_a_failure_and_a_batch_that_awaits_its_audit_outlive_a_flood():
    store = Store(3)
    store.add_verdict(kept("miss", "pass"))
    report(store, "miss", "failed")
    store.add_verdict(kept("audited"))
    for number in range(100):
        store.add_verdict(kept(f"b{number}", "pass"))
        if number % 2:
            report(store, f"b{number}", "succeeded")
        report(store, f"unheard of {number}", "failed")
    report(store, "audited", "succeeded")
    assert examples(store, 3) == {"miss": True, "audited": False, "b99": False}
    assert len(store.snapshot().tasks["billing"].batches) == 10


def test_the_longest_silent_task_leaves():
    store = Store(3, max_tasks=2)
    for task in ("a", "b", "a", "c"):
        store.add_verdict(verdict("b1", task=task))
    store.expect("d")
    assert list(store.summaries()) == ["a", "c"]


def test_only_known_outcomes_of_the_live_code_on_kept_batches_are_learned_from():
    store = Store(10)
    for event in (kept("plain"), kept("stale consumer"), kept("silent"), kept("outage"), verdict("not kept")):
        store.add_verdict(event)
    for batch in ("old verdict", "run again"):
        store.add_verdict(kept(batch, code_version="old"))
    for batch in ("plain", "not kept", "old verdict"):
        report(store, batch, "failed")
    report(store, "stale consumer", "failed", code_version="old")
    report(store, "run again", "succeeded", code_version="new")
    report(store, "outage", "infrastructure_failure")
    assert examples(store) == {"plain": True, "run again": False}


def test_mistakes_are_counted_once_and_not_when_replayed():
    store = Store(10)
    store.add_verdict(kept("replayed", "pass"), is_new=False)
    report(store, "replayed", "failed", is_new=False)
    for offset in (1, 2):
        report(store, "miss", "failed", (0, offset, 5000))
        store.add_verdict(kept("miss", "pass"))
        store.add_verdict(kept("alarm"))
        report(store, "alarm", "succeeded", (0, offset, 0))
    summary = store.summaries()["billing"]
    assert summary.news == {"failed": 1, "succeeded": 1, "miss": 1, "false_alarm": 1}
    assert (summary.last_outcome, store.revision("billing")) == (5000, 3)


def stored(folder, content):
    (folder / "optimizer").mkdir()
    (folder / "optimizer/store.json.gz").write_bytes(content)
    return SnapshotFile(str(folder), "")


def test_a_snapshot_in_format_1_opens_and_is_written_back_in_format_2(tmp_path):
    fixture = Path(__file__).parents[2] / "fixtures/formats/optimizer-store.1.json"
    file = stored(tmp_path, gzip.compress(fixture.read_bytes()))
    first = file.load()
    file.save(Store(10, snapshot=first).snapshot())
    again = file.load()
    assert (first.format, again.format, again.offsets, again.tasks) == (1, 2, first.offsets, first.tasks)
    assert [path.name for path in (tmp_path / "optimizer").iterdir()] == ["store.json.gz"]
    store = Store(10, snapshot=first)
    assert (examples(store), store.offsets()["verdicts", 0]) == ({"rides@0-0-19": True}, 2)
    report(store, "rides@0-0-19", "succeeded", (0, 1, 0))
    assert examples(store) == {"rides@0-0-19": False}


@pytest.mark.parametrize(
    "content", [b"not gzip", gzip.compress(b"{}")[:-4], gzip.compress(b'{"format": 3}')], ids=["text", "cut", "later"]
)
def test_an_unreadable_snapshot_is_refused(tmp_path, content):
    with pytest.raises(StorageError, match=r"cannot read optimizer/store\.json\.gz.*move it away"):
        stored(tmp_path, content).load()


@pytest.mark.parametrize("fields", [{"partial": True}, {"unvalidated": "timeout"}, {"mode": "off"}])
def test_only_a_batch_that_was_judged_and_run_whole_teaches(fields):
    store = Store(10)
    for batch, decision, outcome in (("b1", "reject", "succeeded"), ("b2", "pass", "failed")):
        store.add_verdict(kept(batch, decision).model_copy(update=fields))
        report(store, batch, outcome)
    summary = store.summaries()["billing"]
    assert (examples(store), summary.firings, summary.news["miss"], summary.news["false_alarm"]) == ({}, {}, 0, 0)
