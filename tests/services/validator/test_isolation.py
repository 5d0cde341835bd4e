"""One task's or one source's trouble stays its own."""

from threading import Event

import polars as pl
import pytest

from prismadv.errors import EngineError
from prismadv.events import Policy
from prismadv_services.validator import evaluation, judging
from prismadv_services.validator.batching import SourceBatch
from prismadv_services.validator.judging import GatedTask, Judge
from prismadv_services.validator.reader import SourceReader
from prismadv_services.validator.roster import Roster
from prismadv_services.validator.settings import ValidatorSettings
from tests.services.validator.test_policies import sabotage
from tests.support.gate import rows, suite
from tests.support.kafka import eventually

TABLE = pl.DataFrame({"n": [1]})


def evaluator(**changes):
    return evaluation.Evaluator(ValidatorSettings(engine="embedded", **changes), lambda: None)


def roster(task, **counts):
    settings = ValidatorSettings()
    topics, tasks = settings.topics, Roster("source", settings)
    names = ["source", topics.gated("task"), topics.quarantine("task"), topics.audit("task")]
    tasks.update([task], dict.fromkeys(names, 2) | {topics.pending("task"): counts.get("pending", 2)})
    return tasks, topics


def test_retries_of_a_suite_that_hangs_leave_the_engine_to_the_others(monkeypatch):
    mended, tries = Event(), []
    monkeypatch.setattr(evaluation.Validator, "validate", lambda *_, **__: tries.append(1) or mended.wait())
    engine = evaluator(evaluation_seconds=0.01)
    for _ in range(20):
        assert engine.evaluate([suite("stuck", "n > 0")], TABLE, 1) == ["the evaluation took longer than 0.01 s"]
    eventually(lambda: tries)
    mended.set()
    assert tries == [1]


def test_masking_keeps_an_engines_words_out_of_the_cause(monkeypatch):
    def fail():
        raise EngineError("cannot cast 'secret'")

    sabotage(monkeypatch, "task", fail)
    causes = [evaluator(mask_values=mask).evaluate([suite("task", "n > 0")], TABLE, 1)[0] for mask in (False, True)]
    assert ["secret" in cause for cause in causes] == [True, False]


def test_a_batch_that_breaks_the_decoder_is_left_to_each_policy(monkeypatch):
    monkeypatch.setattr(judging, "decode_records", lambda *_: 1 / 0)
    tasks = [GatedTask(name, Policy(on_failure=name), suite(name, "n > 0")) for name in ("hold", "deliver")]
    batch = SourceBatch("source", 0, 0, [(b"{}", None, 0, [], 0)])
    judgement = Judge(ValidatorSettings(), evaluator()).judge(batch, tasks)
    assert judgement.parked == ["hold"]
    assert [r.verdict.unvalidated for r in judgement.rulings] == ["decoding the batch failed with ZeroDivisionError"]


def test_a_refusal_holds_a_task_that_is_already_delivered_unvalidated():
    tasks, topics = roster(GatedTask("task", Policy(on_failure="deliver"), suite("task", "n > 0")))
    tasks.failed("task", "out of order")
    assert tasks.servable("task").trouble == "out of order"
    tasks.refused({topics.gated("task"): "too large"})
    assert tasks.servable("task") is None


def test_a_pending_topic_that_its_source_outgrew_is_still_drained():
    tasks, topics = roster(GatedTask("task", Policy(), suite("task", "n > 0")), pending=1)
    assert (tasks.parking, tasks.room) == ({topics.pending("task"): "task"}, {topics.pending("task"): 1})


@pytest.mark.kafka
def test_staying_in_the_group_keeps_an_unfinished_batch(scene, topics):
    scene.send(rows(1, 2))
    settings = ValidatorSettings(broker=scene.broker, topic_prefix=topics.prefix, batch_rows=3, batch_seconds=600)
    reader = SourceReader(scene.source, settings)
    try:
        eventually(lambda: reader.read() or reader.batcher.unfinished(0))
        scene.send(rows(3))
        eventually(lambda: reader.keep_alive() or not reader.batcher.unfinished(0))
        assert reader.progress()[0] == 0
        assert [batch.id for batch in reader.read()] == [f"{scene.source}:0:0-2"]
    finally:
        reader.close()
