"""An evaluation that runs out of time is stopped, and one that crashes takes nothing with it."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

import pytest

from prismadv.errors import EngineError
from prismadv.stream.decoding import RegistryDecoder, UnusableSchema
from prismadv.stream.events import Policy
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.validator import jvm, worker, workers
from prismadv_services.validator.evaluation import Evaluator
from prismadv_services.validator.findings import packed, unpacked
from prismadv_services.validator.judging import Judge
from prismadv_services.validator.rulings import GatedTask
from tests.support.gate import rows, suite
from tests.support.kafka import eventually
from tests.support.suites import check
from tests.support.suites import suite as suite_of
from tests.support.trouble import children, hard_rows, processes, slow_suite

SOUND = suite("sound", "n > 0")


class Bench:
    def __init__(self, settings):
        self._others = children(os.getpid(), b"prismadv_services.validator")
        self.settings, self.workers = settings, workers.Workers(settings)

    def evaluator(self, keep_alive=lambda: None, **changes):
        quick = {"kafka": {"max.poll.interval.ms": 1000}}
        return Evaluator(self.settings.model_copy(update=quick | changes), keep_alive, self.workers)

    def found(self, suite, texts, **changes):
        return self.evaluator(**changes).evaluate([suite], texts, 1).found[suite.task]

    def pids(self, named=b"validator.worker"):
        return children(os.getpid(), named) - self._others


@contextmanager
def bench(engine="embedded", **changes):
    bench = Bench(ValidatorSettings(engine=engine, **changes))
    with closing(bench.workers):
        bench.workers.wait_until_ready()
        yield bench
    assert not bench.pids(b"prismadv_services.validator")


def test_texts_cross_unchanged():
    texts = [b"", b"\0\xff\n", b"{}", b""]
    assert unpacked(packed(texts), len(texts)) == texts


def test_the_time_limit_kills_the_worker_and_a_suite_that_keeps_hanging_rests():
    with bench() as scene:
        [first], slow = scene.pids(), slow_suite("slow", 40)
        evaluator, late = scene.evaluator(evaluation_seconds=1), {"slow": "the evaluation took longer than 1 s"}
        for _ in range(2):
            assert evaluator.evaluate([slow], hard_rows(3), 1).found == late
            assert first not in processes() and not scene.pids()
        # It would pass these rows at once, if it were tried.
        assert evaluator.evaluate([slow], rows(1), 1).found == late
        assert scene.found(SOUND, rows(1)).decision == "pass"


def test_a_crash_fails_its_evaluation_alone_and_reference_tables_stay_as_they_were(tmp_path):
    (table := tmp_path / "shops.csv").write_text("n\n1\n")
    known = suite_of(check("membership", columns=["n"], reference="shops"))
    with bench(references={"shops": table}) as scene:
        [pid] = scene.pids()
        table.unlink()
        cause = scene.found(slow_suite("slow", 40), hard_rows(3), keep_alive=lambda: os.kill(pid, signal.SIGKILL))
        assert cause.startswith("the evaluation ended with signal 9")
        assert [scene.found(known, rows(n)).decision for n in (1, 2)] == ["pass", "reject"]


def test_the_pool_grows_for_a_source_that_waits_and_shrinks_again(monkeypatch):
    with bench() as scene:
        with scene.workers.borrow("embedded", lambda: None):
            assert scene.found(SOUND, rows(1)).decision == "pass"
        assert len(scene.pids()) == 2
        monkeypatch.setattr(workers, "_IDLE_SECONDS", 0)
        for _ in range(2):
            scene.workers.reap()
        eventually(lambda: len(scene.pids()) == 1)
        # Neither a supervisor's signal nor a death between two evaluations fails one.
        [pid] = scene.pids()
        os.kill(pid, signal.SIGTERM)
        assert scene.found(SOUND, rows(1)).decision == "pass" and scene.pids() == {pid}
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT))
        assert scene.found(SOUND, rows(1)).decision == "pass"


def test_a_child_that_holds_the_gil_dies_with_its_parent(tmp_path):
    (tmp_path / "busy.py").write_text(
        "import re, sys\n"
        "from prismadv_services.runtime.children import answer_parent\n"
        "answer_parent(lambda *_: print(file=sys.stderr, flush=True) or re.match('(a+)+$', 'a' * 34 + '!'))\n"
    )
    program = "from prismadv_services.runtime.children import Child; Child('busy').ask({}, 600)"
    path = os.pathsep.join([str(tmp_path), *sys.path])
    command, environment = [sys.executable, "-c", program], os.environ | {"PYTHONPATH": path}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment) as parent:
        parent.stderr.readline()
        [child] = children(parent.pid, b"busy")
        parent.kill()
    eventually(lambda: child not in processes())


def answer_of_a_worker(monkeypatch, mask_values=False):
    """In this process, where its parts can be broken."""
    monkeypatch.setattr(worker, "configure_logging", lambda *_: None)
    answer, settings = worker._Worker().answer, {"engine": "embedded", "mask_values": mask_values}
    answer({"do": "start", "settings": settings, "door": None}, b"")
    answer({"do": "learn", "suites": [SOUND.to_dict()]}, b"")
    request = {"versions": {SOUND.task: SOUND.version}, "splitting": [], "counts": [1], "file": None}
    return answer({"do": "evaluate", **request}, packed(rows(1)))


def test_masking_keeps_an_engines_words_out_of_the_cause(monkeypatch):
    def fail(*_):
        raise EngineError("cannot cast 'secret'")

    monkeypatch.setattr(worker.Validator, "validate_each", fail)
    assert ["secret" in answer_of_a_worker(monkeypatch, mask)["failure"] for mask in (False, True)] == [True, False]


def test_a_batch_that_breaks_the_decoder_is_a_failed_evaluation(monkeypatch):
    monkeypatch.setattr(worker, "decode_records", lambda *_: 1 / 0)
    assert answer_of_a_worker(monkeypatch) == {"failure": "decoding the batch failed with ZeroDivisionError"}


def test_an_unusable_schema_is_left_to_each_policy(monkeypatch):
    def refuse(_decoder, _topic, values, headers):
        assert (values, headers) == ([b"{}"], [[("id", b"7")]])
        raise UnusableSchema("schema 7 cannot be used")

    monkeypatch.setattr(RegistryDecoder, "to_json", refuse)
    tasks = [GatedTask(name, Policy(on_failure=name), suite(name, "n > 0")) for name in ("hold", "deliver")]
    batch = SourceBatch("source", 0, 0, [(None, b"gone", 0, [], 0), (b"{}", None, 0, [("id", b"7")], 1)])
    judgement = Judge(ValidatorSettings(schema_registry={"url": "http://127.0.0.1"}), None).judge(batch, tasks)
    assert judgement.parked == ["hold"]
    assert [(r.verdict.unvalidated, r.quarantined) for r in judgement.rulings] == [("schema 7 cannot be used", {})]


@pytest.mark.spark
def test_spark_jobs_run_side_by_side_and_are_cancelled_or_else_end_with_the_jvm(monkeypatch):
    # A minute of work, and Spark looks for an interrupt every 4,096 rows.
    long = suite("long", "levenshtein(repeat(text, 40), repeat(reverse(text), 40)) >= 0")
    many = [b'{"text": "%06d"}' % number for number in range(400_000)]
    with bench("spark") as scene, ThreadPoolExecutor(1) as pool:
        [host] = scene.pids(b"spark_host")
        [java] = children(host, b"java")
        monkeypatch.setattr(jvm, "_CANCEL_SECONDS", 40)
        assert scene.found(long, many, evaluation_seconds=10) == "the evaluation took longer than 10 s"
        assert java in processes()

        monkeypatch.setattr(jvm, "_CANCEL_SECONDS", 2)
        ticks, overtaken = [], Event()

        def give_up():
            ticks.append(bool(scene.pids()))
            if overtaken.is_set():
                overtaken.clear()
                raise TimeoutError

        assert scene.found(SOUND, rows(1)).decision == "pass"
        ticks.clear()
        stuck = pool.submit(scene.found, slow_suite("stuck", 1), hard_rows(1), keep_alive=give_up)
        try:
            eventually(lambda: ticks)
            assert [scene.found(SOUND, rows(n)).decision for n in (1, -1, 1)] == ["pass", "reject", "pass"]
            assert not stuck.done()
        finally:
            overtaken.set()
        assert stuck.result().startswith("the evaluation took longer")
        eventually(lambda: java not in processes())
        assert scene.found(SOUND, rows(-1)).decision == "reject"
