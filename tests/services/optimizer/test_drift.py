import gzip
from datetime import timedelta
from pathlib import Path

import pytest

from prismadv.assessment.history import History
from prismadv.stream.events import Outcome
from prismadv_services.optimizer.outcomes import Position
from prismadv_services.optimizer.store import SnapshotFile, Store
from prismadv_services.optimizer.suites import drift_checks, revised
from tests.support.history import POSITIVE, START, SUITE, judged, rides

HOURLY = History(window_seconds=3600)


def seasoned(hours=30):
    store = Store(100, blank=HOURLY)
    for hour in range(hours):
        store.add_verdict(judged(hour))
    return store


def history(store):
    return store.metric_histories()["billing"]


def tell(store, batch, outcome, offset=0):
    store.add_outcome("billing", Outcome(batch=batch, outcome=outcome), Position(0, offset, 1))


@pytest.mark.parametrize(("is_new", "counted"), [(True, {"unit": 1}), (False, {})])
def test_drift_is_counted_once_unless_it_was_replayed(is_new, counted):
    store = seasoned()
    for event in (judged(30, rides(30, factor=100)), judged(31), judged(31, batch="again")):
        store.add_verdict(event, is_new)
    assert [drift.kind for drift in history(store).latest] == ["unit"]
    assert store.drifts()["billing"] == counted


def test_a_stream_that_stops_drifts():
    store = seasoned()
    store.finish_windows(START + timedelta(hours=31))
    assert store.drifts()["billing"] == {"volume": 1}


def test_batches_that_were_not_summarised_count_for_the_volume_and_erase_nothing():
    store = seasoned()
    store.add_verdict(judged(30, summary=None))
    store.add_verdict(judged(31, rides(31, factor=100, count=30)))
    store.add_verdict(judged(31, rides(31, count=30), batch="rest", summary=None))
    store.finish_windows(START + timedelta(hours=32))
    assert store.drifts()["billing"] == {"unit": 1}


def test_a_verdict_that_is_read_twice_counts_once():
    store = seasoned(2)
    store.add_verdict(judged(1))
    assert history(store).batches == 2


@pytest.mark.parametrize("outcome_first", [True, False])
def test_a_break_that_the_task_took_well_softens_the_suspicion_until_that_is_corrected(outcome_first):
    store, event = seasoned(), judged(30, rides(30, factor=-1), decision="reject", mode="shadow")
    steps = [lambda: store.add_verdict(event), lambda: tell(store, "b30", "succeeded")]
    for step in steps[:: -1 if outcome_first else 1]:
        step()
    assert revised(SUITE, history(store), True, None).constraints[0].severity == "warning"
    tell(store, "b30", "failed", 1)
    assert revised(SUITE, history(store), True, None).constraints[0].severity == "error"


def test_the_outcome_of_a_part_of_a_batch_softens_nothing():
    store = seasoned()
    store.add_verdict(judged(30, rides(30, factor=-1), decision="reject", partial=True))
    tell(store, "b30", "succeeded")
    assert revised(SUITE, history(store), True, None).constraints[0].severity == "error"


def test_the_history_outlives_a_restart_and_its_suspicions_another_window(tmp_path):
    store, file = seasoned(), SnapshotFile(str(tmp_path), "")
    file.save(store.snapshot())
    assert history(Store(100, snapshot=file.load(), blank=HOURLY)) == history(store)
    daily = history(Store(100, snapshot=file.load(), blank=History(window_seconds=86_400)))
    assert (daily.tracks, daily.suspicions[POSITIVE.id].records) == ((), 1800)


def test_a_snapshot_in_format_2_opens_with_its_history_and_the_breaks_that_await_an_outcome(tmp_path):
    fixture = Path(__file__).parents[2] / "fixtures/formats/optimizer-store.2.json"
    (tmp_path / "optimizer").mkdir()
    (tmp_path / "optimizer/store.json.gz").write_bytes(gzip.compress(fixture.read_bytes()))
    store = Store(100, snapshot=SnapshotFile(str(tmp_path), "").load(), blank=HOURLY)
    tell(store, "b2", "succeeded")
    assert (history(store).batches, history(store).closed) == (3, 2)
    assert [entry.batch for entry in history(store).suspicions[POSITIVE.id].accepted] == ["b2"]


def test_a_task_that_leaves_the_store_takes_its_history_along():
    store = Store(10, max_tasks=1)
    store.add_verdict(judged(0))
    store.add_verdict(judged(1).model_copy(update={"task": "other"}))
    assert list(store.metric_histories()) == list(store.snapshot().watches) == ["other"]


def test_checks_on_drift_come_only_on_request_and_are_not_renewed_every_hour():
    store = seasoned()
    assert revised(SUITE, history(store), False, None) is SUITE
    blocking = revised(SUITE, history(store), False, True)
    assert drift_checks(blocking)
    store.add_verdict(judged(30))
    assert revised(blocking, history(store), False, True) is blocking
    assert revised(blocking, history(store), False, False).version == SUITE.version
