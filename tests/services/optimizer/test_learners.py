import json
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from prismadv.errors import BrokerError
from prismadv.evidence.profile.regularities import holds
from prismadv.evidence.task import Task
from prismadv.generation.keep_edits import stamped
from prismadv.model import ModelProposer, default_prompts
from prismadv.stream.events import LiveSuite, Outcome, Registration, SuiteDraft, TaskRecord
from prismadv.suites.suite import InputOptions, Suite
from prismadv_services.optimizer.examples import Examples
from prismadv_services.optimizer.outcomes import Position
from prismadv_services.optimizer.prompts import PromptLearner
from prismadv_services.optimizer.runs import Runs
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.optimizer.store import Store
from prismadv_services.optimizer.suites import SuiteLearner
from prismadv_services.runtime.model import Models, configured_models
from prismadv_services.storage.kept_batches import keep_batch
from prismadv_services.storage.location import pack_sample
from tests.support.events import verdict
from tests.support.kafka import eventually
from tests.support.model import Reply, ScriptedModel
from tests.support.sifta import CODE
from tests.support.suites import check
from tests.support.suites import suite as suite_of

TASK = Task(name="billing", file="billing.py", code=CODE)


def blocking(predicate):
    constraint = holds("range", predicate, predicate, firm=True).constraint.revised(severity="error", origin="model")
    return Suite(task="billing", code_version=TASK.code_version, constraints=[stamped(constraint)])


WRONG, RIGHT, USELESS = blocking("n < 6"), blocking("n >= 0"), blocking("n < 0")


class World:
    """Twelve kept batches, of which the task fails on those with a negative `n`."""

    def __init__(self, folder, inferred=False):
        self.store, self.runs, self.sent, self.versions = Store(100), Runs(CollectorRegistry()), [], {}
        self.examples = Examples(self.store, str(folder), 12)
        self.send = self.sent.append
        for at, n in enumerate(range(-6, 12)):
            if n < 0 or n > 5:
                kept = keep_batch(str(folder), "counts", 0, (at, at), [json.dumps({"n": n, "k": 1}).encode()])
                judged = {"kept": kept, "code_version": TASK.code_version if inferred else None}
                self.store.add_verdict(verdict(f"b{n}").model_copy(update=judged))
                if inferred:
                    self.store.infer("billing", f"b{n}", "dead_letter" if n < 0 else "commit")
                    continue
                outcome = Outcome(
                    batch=f"b{n}", outcome="failed" if n < 0 else "succeeded", code_version=TASK.code_version
                )
                self.store.add_outcome("billing", outcome, Position(0, at, 0))

    def turn(self, suite, draft=None, pinned=False):
        self.versions["billing", suite.version] = suite
        catalogue = SimpleNamespace(live_suite=lambda _: suite, versions=self.versions)
        live = LiveSuite(task="billing", owner="team", source="counts", version=suite.version, number=1, pinned=pinned)
        draft = draft and SuiteDraft(suite=draft, parent=suite.version, cause="new prompts", prompts="p2")
        SuiteLearner(self.store, self.examples, catalogue, self.runs, self.send).learn(live, draft)

    def endings(self):
        return [(run["kind"], run["result"]) for run in reversed(self.runs.latest())]


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def test_checks_that_need_another_table_are_not_judged_without_it(world):
    lookup = check("membership", columns=["n"], reference="shops")
    tables = [{"name": name, "file": f"{name}.csv"} for name in ("counts", "shops")]
    aside = suite_of(lookup).constraints[0], WRONG.constraints[0].revised(table="shops")
    live = WRONG.revised(tables=tables, constraints=(*WRONG.constraints, *aside))
    world.turn(live, draft=RIGHT)
    assert not world.sent
    world.turn(live)
    [candidate] = world.sent
    assert candidate.suite.constraints[-2:] == aside and WRONG.constraints[0] not in candidate.suite.constraints

    # Every verdict of this world names the check c-1.
    assert [example.failed for example in world.store.examples("billing", None, 12, {"c-1"})] == [False] * 6


def test_inferred_outcomes_calibrate_but_do_not_vouch_for_a_draft(tmp_path):
    world = World(tmp_path, inferred=True)
    world.turn(WRONG, draft=RIGHT)
    assert not world.sent and world.store.reported_revision("billing") == 0
    world.turn(WRONG, draft=RIGHT)
    assert [candidate.cause.partition(":")[0] for candidate in world.sent] == [
        "calibrated on 12 outcomes, 12 of them inferred"
    ]


def test_the_same_outcomes_are_learned_from_once_even_after_a_rollback(world):
    world.turn(WRONG, pinned=True)
    assert not world.sent
    world.turn(WRONG)
    (candidate,) = world.sent
    for live in (WRONG, candidate.suite, WRONG):
        world.turn(live)
    assert world.endings() == [("calibration", "published")]


def test_a_candidate_that_came_too_late_is_learned_anew(world):
    world.turn(WRONG)
    world.turn(other := blocking("n < 5"))
    assert [candidate.parent for candidate in world.sent] == [WRONG.version, other.version]


def test_a_draft_is_sent_back_only_if_it_is_no_worse(world):
    world.turn(RIGHT, draft=USELESS)
    world.versions.clear()  # A draft that has been live before is not proposed again.
    world.turn(WRONG, draft=RIGHT)
    assert world.endings() == [("backtest", "unchanged"), ("backtest", "published")]
    assert [(c.suite, c.parent, c.prompts) for c in world.sent] == [(RIGHT, WRONG.version, "p2")]


def test_a_run_that_an_outage_ended_is_made_again(world):
    def refuse(_):
        raise BrokerError("cannot write")

    world.send = refuse
    world.turn(WRONG)
    world.send = world.sent.append
    world.turn(WRONG)
    assert world.endings() == [("calibration", "failed"), ("calibration", "published")]


def test_an_expired_batch_makes_room_for_the_next(world, tmp_path):
    examples = Examples(world.store, str(tmp_path), 2)
    (tmp_path / examples.chosen(WRONG)[0].kept).unlink()
    assert [batch.name for batch in examples.load(WRONG)] == ["b10", "b-1"]


# The second's suite is from before lookup files counted for the code's version. It is retrained on all the same.
@pytest.mark.parametrize("lookups", [(), ({"file": "rates.csv", "text": "n\n1\n"},)])
def test_a_model_outage_publishes_nothing_and_spends_no_outcomes(world, tmp_path, lookups):
    task = Task(name="billing", file="billing.py", code=CODE, lookups=lookups)
    (file := tmp_path / "sample.csv").write_text("n,k\n1,1\n2,2\n")
    registration = Registration(task=task, source="counts", sample=pack_sample(file, InputOptions(), "team", None))
    tasks = [(TaskRecord(owner="team", registration=registration, number=1), WRONG)]
    settings = OptimizerSettings(retrain_outcomes=12, retrain_seconds=0.001)
    with ScriptedModel(lambda _: Reply("down", 503)) as server:
        models = Models(ModelProposer(server.settings(retries=0)), None)
        learner = PromptLearner(settings, world.store, world.examples, world.runs, models, world.send)
        eventually(lambda: len(world.endings()) > 1 or learner.start_if_due("counts", default_prompts(), tasks))
    assert server.questions and not world.sent
    assert set(world.endings()) == {("sifta", "failed")}


def test_the_proposer_gets_neither_the_models_key_nor_values_that_are_kept_from_it(monkeypatch):
    with ScriptedModel({}) as server:
        environment = {"MODEL_NAME": "small", "MODEL_API_KEY": "secret", "MODEL_SHARE_VALUES": "false"}
        environment |= {"MODEL_API_BASE": server.api_base, "PROPOSER_API_BASE": server.api_base, "PROPOSER_NAME": "big"}
        for name, value in environment.items():
            monkeypatch.setenv(f"PRISMADV_{name}", value)
        settings = configured_models(CollectorRegistry()).proposer.settings
    assert (settings.name, settings.api_key, settings.share_values) == ("big", None, False)
