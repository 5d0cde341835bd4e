import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from dspy.teleprompt import Teleprompter

from prismadv.model import CallError, Connection, ModelProposer, default_prompts
from sifta.prompts import Sifta, SiftaSettings, retrain
from sifta.prompts.cases import split
from sifta.prompts.gepa import tune_with_gepa
from sifta.prompts.units import Score, score, try_out, units_of
from tests.support.model import Reply, ScriptedModel
from tests.support.sifta import case, demanding, script

BETTER, HARMFUL = demanding("n >= 0"), demanding("n <= 10")
ONE = SiftaSettings(rounds=1, budget=1)
SEED_THAT_DRAWS_AGREES_THEN_DIFFERS = 6


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda answers: stack.enter_context(ScriptedModel(answers))


def search(server, settings=ONE, training=None, evaluation=None, proposer=None):
    sifta = Sifta(settings, proposer)
    student = ModelProposer(server.settings(retries=0))
    tuned = sifta.compile(student, trainset=training or [case("train")], valset=evaluation or [case("eval")])
    assert isinstance(sifta, Teleprompter) and student.prompts == default_prompts()
    return sifta, tuned.prompts


def fates(sifta):
    return [attempt.fate for attempt in sifta.attempts]


def generated(server, task, marker=""):
    """The columns of `task` whose constraints were asked for, under an instruction that holds `marker`."""
    asked = server.asked("column_constraints")
    return sorted(q.columns[0] for q in asked if f"# {task}" in q.inputs["code"] and marker in q.instructions)


def test_an_improvement_to_several_prompts_is_kept(serve):
    proposal = BETTER | {"assumptions": "Read the guards.", "column_dataflow": "Follow aliases."}
    server = serve(script(proposal | {"repair": "Not SIFTA's to change."}))
    sifta, prompts = search(server)
    assert fates(sifta) == ["kept"] and prompts == default_prompts().revised(**proposal)
    # Training is condensed to the column that fired; evaluation takes all that the task reads.
    assert generated(server, "train", "Demand") == ["n"]
    assert generated(server, "eval", "Demand") == ["k", "n"]


def test_a_harmful_proposal_is_refused_before_it_costs_an_evaluation(serve):
    server = serve(script(HARMFUL))
    sifta, prompts = search(server)
    assert fates(sifta) == ["fell in training"] and prompts == default_prompts()
    assert generated(server, "eval", "Demand") == []


def test_a_proposal_that_only_fits_the_training_tasks_loses_to_the_given_prompts(serve):
    sifta, prompts = search(serve(script(BETTER)), evaluation=[case("eval", fails=lambda value: value > 0)])
    assert fates(sifta) == ["no better in evaluation"] and prompts == default_prompts()


def test_the_given_prompts_compete_again_in_each_round(serve):
    evaluation = [case("agrees"), case("differs", fails=lambda value: value > 0)]
    server = serve(script(BETTER))
    settings = SiftaSettings(rounds=2, budget=2, n_eval=1, seed=SEED_THAT_DRAWS_AGREES_THEN_DIFFERS)
    sifta, prompts = search(server, settings, evaluation=evaluation)
    assert fates(sifta) == ["kept", "no better in evaluation"] and prompts == default_prompts()


@pytest.mark.parametrize("proposal", [{}, {"assumptions": " "}, {"unknown": "Text."}])
def test_an_unusable_proposal_changes_nothing(serve, proposal):
    sifta, prompts = search(serve(script(proposal)))
    assert fates(sifta) == ["changed nothing"] and prompts == default_prompts()


@pytest.mark.parametrize("share_values", [True, False])
def test_another_model_is_given_backtraces_of_the_least_precise_constraints(serve, share_values):
    server, other = serve(script(BETTER)), serve(script(BETTER))
    given = default_prompts().revised(**demanding("n >= 0", "n BETWEEN -1 AND 85", "n <= 10"))
    sifta = Sifta(ONE.model_copy(update={"n_fb": 2}), Connection(other.settings(share_values=share_values)))
    sifta.compile(ModelProposer(server.settings(), given), trainset=[case("train")], valset=[case("eval")])
    [question] = other.questions
    [unit] = json.loads(question.inputs["feedback"])
    assert not server.asked("other")
    assert (unit["task"], unit["column"], unit["failure_precision"]) == ("train", "n", 0.5)
    assert [trace["failure_precision"] for trace in unit["constraints"]] == [0, round(5 / 7, 3)]
    assert unit["constraints"][0]["code"] == ['train.py:3: print(df["n"].tolist())']
    assert ("n <= 10" in question.inputs["feedback"]) == share_values
    assert ("The value is in range." in question.inputs["feedback"]) == share_values


def test_a_column_that_never_fires_scores_zero_and_false_alarms_break_ties(serve):
    model = ModelProposer(serve(script()).settings())
    trials = [try_out(u, model.for_column(u.case.evidence, u.column, u.rules)) for u in units_of([case()])]
    assert [(trial.unit.column, trial.precision) for trial in trials] == [("n", 0.5), ("k", 0)]
    assert score(trials) == Score(0.25, false_alarms=6)
    assert Score(0.25, 5).beats(Score(0.25, 6)) and Score(0.3, 9).beats(Score(0.25, 6))


def test_the_budget_is_shared_between_rounds_and_refusals_spend_it(serve):
    server = serve(script(HARMFUL))
    sifta, _ = search(server, SiftaSettings(budget=7))
    assert [attempt.round for attempt in sifta.attempts] == [1, 1, 1, 2, 2, 3, 3]
    assert len(server.asked("other")) == 7


def test_a_round_keeps_its_evaluation_units_and_samples_the_training_ones(serve):
    server = serve(script(demanding("n BETWEEN 0 AND 85"), BETTER))
    training, evaluation = ([case(f"{role}{n}") for n in range(3)] for role in ("train", "eval"))
    search(server, SiftaSettings(rounds=1, budget=2, n_train=2, n_eval=2), training, evaluation)
    asked = [q for q in server.asked("column_constraints") if "# eval" in q.inputs["code"]]
    assert len(asked) == 3 * 2 and len({(q.inputs["code"], q.inputs["columns"]) for q in asked}) == 2
    assert [len(json.loads(q.inputs["feedback"])) for q in server.asked("other")] == [2, 2]


@pytest.mark.parametrize(("max_calls", "kept"), [(0, False), (14, False), (17, True)])
def test_the_limit_on_calls_is_a_hard_stop_that_keeps_only_whole_evaluations(serve, max_calls, kept):
    server = serve(script(BETTER))
    sifta, prompts = search(server, SiftaSettings(max_calls=max_calls))
    assert len(server.questions) == max_calls and "limit" in sifta.stopped
    assert (prompts != default_prompts()) == kept


def test_with_nothing_firing_no_proposal_is_asked_for(serve):
    server = serve(script(BETTER))
    sifta, _ = search(server, training=[case("train", values=(4, 5))])
    assert "fired" in sifta.stopped and not server.asked("other")


@pytest.mark.parametrize("module", ["column_constraints", "other", "joint_access"])
def test_an_outage_in_the_search_or_the_held_out_check_aborts(serve, module):
    server = serve(script(BETTER) | {module: Reply(status=503)})
    with pytest.raises(CallError, match="503"):
        retrain([case()], ModelProposer(server.settings(retries=0)), settings=ONE)


@pytest.mark.parametrize("tasks", [1, 2])
def test_retraining_accepts_what_holds_up_on_held_out_outcomes(serve, tasks):
    server = serve(script(BETTER))
    model = ModelProposer(server.settings())
    retrained = retrain([case(f"task{n}") for n in range(tasks)], model, settings=ONE)
    assert retrained.improved and retrained.prompts == default_prompts().revised(**BETTER)
    assert f"from 33.3 to 100.0 on {4 * tasks} held-out outcomes" in retrained.summary
    assert model.usage.calls == len(server.questions)


def test_retraining_refuses_precise_checks_that_hardly_ever_fire(serve):
    task = case(values=(-1, -2, -3, -4, -5, -6, 50, 60, 70, 4, 5, 6))
    parts = split([task])
    seen = [batch.table.frame["n"][-1] for part in parts[:2] for batch in part[0].observed if batch.failed]
    narrow = demanding(f"n NOT IN ({', '.join(map(str, seen))})")
    retrained = retrain([task], ModelProposer(serve(script(narrow)).settings()), settings=ONE)
    assert not retrained.improved and retrained.prompts == default_prompts()
    assert "macro-F1 would fall" in retrained.summary


@pytest.mark.parametrize("values", [(), (-1, -2, 50, 60, 70, 80), (50, 60, 70, 80, 90, 95)])
def test_too_few_outcomes_cost_no_call(serve, values):
    server = serve(script(BETTER))
    retrained = retrain([case(values=values)], ModelProposer(server.settings()))
    assert not retrained.improved and "too few outcomes" in retrained.summary and not server.questions


@pytest.mark.parametrize("tasks", [1, 4])
def test_no_outcome_is_in_two_parts_and_no_task_sees_a_held_out_batch(tasks):
    parts = split([case(f"task{n}") for n in range(tasks)])
    training, evaluation, held = ({(c.evidence.task.name, b.name) for c in part for b in c.observed} for part in parts)
    assert len(training) + len(evaluation) + len(held) == len(training | evaluation | held) == 12 * tasks
    assert not {batch for _, batch in held} & {batch for _, batch in training | evaluation}


def test_gepa_keeps_an_improvement_within_the_same_budget(serve):
    server = serve(script() | {"other": "Demand <n >= 0>."})
    settings = SiftaSettings(budget=3, n_train=2)
    tuned = tune_with_gepa(ModelProposer(server.settings()), None, [case("train")], [case("eval")], settings)
    assert tuned.prompts == default_prompts().revised(**BETTER) and len(server.asked("other")) == 3


@pytest.mark.parametrize("module", ["assumptions", "other"])
def test_gepa_does_not_score_an_outage(serve, module):
    model = ModelProposer(serve(script() | {module: Reply(status=503)}).settings(retries=0))
    with pytest.raises(CallError, match="503"):
        tune_with_gepa(model, None, [case("train")], [case("eval")], ONE)


def test_importing_the_package_does_not_import_dspy():
    subprocess.run([sys.executable, "-c", "import sys, sifta.prompts; assert 'dspy' not in sys.modules"], check=True)
