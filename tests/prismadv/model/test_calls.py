import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from prismadv.generation import generate_suite
from prismadv.model import CallError, ModelProposer, connection
from prismadv.model.cache import ReplyCache
from tests.support.model import Reply, check


def columns(candidates):
    return [candidate.constraint.columns[0] for candidate in candidates]


@pytest.mark.parametrize(
    ("answer", "reason", "requests"),
    [
        (Reply("Happy to help!"), "not in the form", 2),
        (Reply("[[ ## column_lines ## ]]\n" + "[" * 5000), "not in the form", 2),
        (Reply("[[ ## column_lines ## ]]\n" + '{"a":"' * 15_000), "not in the form", 2),
        ([{"line": "four"}], "not in the form", 2),
        (Reply(""), "empty", 1),
        (Reply("[[ ## column_lines ## ]]\n[4", finish_reason="length"), "cut off", 1),
        (Reply("x" * 2_000_000), "longer than", 1),
        (Reply(body=b"<html>"), "no usable answer", None),
        (Reply(status=500), "HTTP 500", 3),
        (Reply(status=429), "rate limit", 3),
        (Reply(status=429, headers={"Retry-After": "86400"}), "rate limit", 1),
        (Reply(status=401), "refused the key", 1),
    ],
)
def test_a_bad_reply_costs_one_column(serve, evidence, answer, reason, requests):
    model = serve(column_dataflow=lambda q: answer if q.columns == ["weight"] else [4])
    proposer = ModelProposer(model.settings(retries=2))
    candidates, [note] = proposer(evidence, [])
    assert columns(candidates) == ["volume"]
    assert "'weight'" in note and reason in note
    assert requests in (None, len(model.asked("column_dataflow")) - 1)
    assert proposer.usage.calls == len(model.questions) and proposer.usage.failures > 0


@pytest.mark.parametrize(
    "text",
    [
        "Here you are. [[ ## column_lines ## ]] ```json\n[1]\n```",
        "[[ ## column_lines ## ]]\n['1',]\n[[ ## completed ## ]]",
        'Certainly: {"column_lines": [1]} Anything else?',
    ],
)
def test_an_untidy_reply_is_still_read(serve, evidence, text):
    model = serve(column_dataflow=Reply(text))
    ModelProposer(model.settings()).for_column(evidence, "weight")
    assert model.asked("assumptions")[0].inputs["code"].startswith("1*|")


@pytest.mark.parametrize("trickle", [False, True])
def test_a_slow_reply_is_given_up(serve, evidence, trickle):
    model = serve(column_dataflow=lambda q: Reply(trickle=True) if trickle else [model.closing.wait()])
    with pytest.raises(CallError, match="in time"):
        ModelProposer(model.settings(timeout=0.3, retries=0)).for_column(evidence, "weight")


def test_a_rate_limit_is_waited_out(serve, evidence, monkeypatch):
    slept = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept)))
    answers = iter([Reply(status=429, headers={"Retry-After": "17"}), [4]])
    calls = []
    proposer = ModelProposer(serve(column_dataflow=lambda q: next(answers)).settings(), on_call=calls.append)
    assert columns(proposer.for_column(evidence, "weight")) == ["weight"]
    assert slept == [17]
    assert [(call.module, call.result, call.input_tokens) for call in calls[:2]] == [
        ("column_dataflow", "failed", 0),
        ("column_dataflow", "answered", 100),
    ]


def test_a_model_that_is_down_leaves_the_rules_suite(serve, evidence):
    model = serve()
    model.script = lambda q: Reply(status=503)
    suite = generate_suite(evidence.task, evidence.sample, model=ModelProposer(model.settings(retries=0)))
    assert suite.constraints == generate_suite(evidence.task, evidence.sample).constraints != ()
    assert sum("HTTP 503" in note for note in suite.notes) == 3


def test_a_failed_repair_keeps_the_sound_suggestions(serve, evidence):
    model = serve(column_constraints=[check(".isUnique('weight')"), check("?")], repair=Reply(status=400))
    candidates, notes = ModelProposer(model.settings())(evidence, column="weight")
    assert columns(candidates) == ["weight"] and "HTTP 400" in notes[0]


@pytest.mark.parametrize("budget", [0, 3, 7])
def test_the_budget_is_hard_and_can_be_renewed(serve, evidence, budget):
    model = serve(assumptions=Reply(status=500))
    proposer = ModelProposer(model.settings(max_calls=budget, retries=10))
    assert f"budget of {budget} calls" in proposer(evidence, []).notes[-1]
    assert len(model.questions) == proposer.usage.calls == budget
    proposer.renewed()(evidence, [])
    assert (len(model.questions), proposer.usage.calls) == (2 * budget, budget)


def test_the_cache_outlives_a_proposer_but_keeps_no_malformed_reply(serve, evidence, tmp_path):
    model = serve(column_dataflow=Reply("?"))
    settings = model.settings(cache_dir=tmp_path)
    assert ModelProposer(settings)(evidence, column="weight").candidates == []
    model.script["column_dataflow"] = [4]
    first, second = ModelProposer(settings), ModelProposer(settings)
    assert first.for_column(evidence, "weight") == second.for_column(evidence, "weight") != []
    assert (first.usage.calls, second.usage.calls, second.usage.cached) == (3, 0, 3)
    other = ModelProposer(model.settings(cache_dir=tmp_path, name="another"))
    other.for_column(evidence, "weight")
    assert other.usage.cached == 0


def test_the_cache_is_bounded(tmp_path):
    (tmp_path / "notes.txt").write_text("not the cache's")
    cache = ReplyCache(250, tmp_path)
    for key in "abcde":
        cache.put(key, key * 100)
    assert len(list(tmp_path.glob("*.reply"))) == 2 and (tmp_path / "notes.txt").exists()
    assert cache.get("e") == "e" * 100 and None in map(cache.get, "abc")


def test_the_key_goes_only_into_the_header(serve, evidence, tmp_path, caplog):
    caplog.set_level("DEBUG")
    (tmp_path / "key").write_text("made-up-key\n")
    model = serve(column_dataflow=Reply("Wrong key made-up-key", status=401))
    proposer = ModelProposer(model.settings(api_key_file=tmp_path / "key", name="org/model:7b"))
    proposal = proposer(evidence, column="weight")
    [question] = model.questions
    assert (question.headers["authorization"], question.body["model"]) == ("Bearer made-up-key", "org/model:7b")
    assert "made-up-key" not in f"{proposal} {proposer} {proposer.dump_state()} {caplog.text}"


def test_a_call_reaches_only_its_server_writes_nothing_and_lends_no_other_key(serve, tmp_path):
    model = serve(other="4")
    program = """
import sys
def only_the_model(event, args):
    if event == "urllib.Request" or (event == "socket.getaddrinfo" and args[0] != "127.0.0.1"):
        print("reached for", args[0])
        raise OSError
sys.addaudithook(only_the_model)
import dspy
from prismadv.model import Connection, ModelSettings
print(Connection(ModelSettings.load()).ask("sums", dspy.Predict("question -> answer"), question="2 + 2").answer)
"""
    env = {"PRISMADV_MODEL_NAME": "openai/gpt-4o", "PRISMADV_MODEL_API_BASE": model.api_base}
    env |= {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "OPENAI_API_KEY": "made-up-key"}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert done.stdout == "4\n", done.stderr
    assert model.questions[0].headers["authorization"] == "Bearer none"
    assert not list(tmp_path.iterdir())
