"""The default path, against a scripted model. These test logic, and say nothing of a model's quality."""

import json
import re
import sys
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from prismadv.cli.generate import generate
from prismadv.evidence.task import Module, Task
from prismadv.generation import generate_suite
from prismadv.generation.assemble_suite import assemble
from prismadv.generation.candidates import Candidate
from prismadv.interchange.pydeequ_import import import_line
from prismadv.model import ModelProposer, default_prompts, load_prompts
from prismadv.suites.suite import load_suite
from prismadv.tables import as_table
from sifta.prompts import Sifta, SiftaSettings
from tests.support.generation import decision
from tests.support.model import Reply, ScriptedModel, check
from tests.support.sifta import case

FORMATS = Path(__file__).parents[2] / "fixtures/formats"


def added(call, line, **more):
    return {"assumption": f"Needs {call}.", "lines": [line], "call": call, "label": call, "severity": "error"} | more


def ruling(question, column, words, severity, line, **more):
    listed = question.inputs["evidence"].partition(f'\n"{column}": ')[2]
    number = re.search(rf"^  (\d+)\. .*{words}", listed, re.MULTILINE)[1]
    return {"check": int(number), "severity": severity, "reason": f"Think of {column}.", "lines": [line]} | more


def short(model, prompts=None):
    return ModelProposer(model.settings(pipeline="auto"), prompts)


def labelled(suite, words):
    [constraint] = [c for c in suite.constraints if words in c.label]
    return constraint, " ".join(assumption.text for assumption in suite.assumptions_of(constraint))


def generated(model, monkeypatch, task, sample, *more):
    monkeypatch.setenv("PRISMADV_MODEL_API_BASE", model.api_base)
    output = sample.with_name("suite.json")
    arguments = [task, "--sample", sample, "-o", output, "--model", "scripted", *more]
    result = CliRunner().invoke(generate, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return load_suite(output), result.output


def test_one_review_regrades_and_adds_and_one_repair_follows(evidence):
    def answer(question):
        rulings = [
            ruling(question, "weight", "is a number", "warning", 4),
            ruling(question, "volume", "is a number", "warning", 999),
            {"check": 999, "severity": "error", "reason": "No such check.", "lines": [4]},
        ]
        return {"rulings": rulings, "checks": [added(".isLessThan('weight', 'volumes')", 4, example={"weight": [1]})]}

    with ScriptedModel(
        {"review": answer, "repair": [check(".isLessThan('weight', 'volume')", label="floats")]}
    ) as model:
        suite = generate_suite(evidence.task, evidence.sample, model=short(model))
    assert [question.module for question in model.questions] == ["review", "repair"]
    disputed, reason = labelled(suite, "weight is a number")
    assert disputed.severity == "warning" and reason.startswith("The model disputes this, so it only warns: Think of")
    assert labelled(suite, "volume is a number")[0].severity == "error"
    assert decision(suite, evidence.sample.frame.to_dict(as_series=False) | {"weight": [99999.5] * 3}) == "reject"


def test_a_guard_applies_to_the_smallest_batch_and_a_mean_says_that_it_does_not(evidence):
    sample = as_table(pl.DataFrame({"weight": [1.5, 2.5] * 20, "volume": [3, 4] * 20}))
    checks = [
        added(".hasStandardDeviation('volume', lambda x: x > 0)", 4),
        added(".hasMean('weight', lambda x: x < 9)", 4),
    ]
    with ScriptedModel({"review": {"checks": checks}}) as model:
        suite = generate_suite(evidence.task, sample, model=short(model))
    assert decision(suite, {"weight": [1.5, 2.5], "volume": [3, 3]}) == "reject"
    mean, text = labelled(suite, "hasMean")
    assert mean.min_rows == 20 and "applies from 20 rows" in text


def test_equivalent_checks_merge_and_others_do_not():
    def merged(*calls):
        constraints, _ = assemble([Candidate(import_line(call), call, ()) for call in calls], ["a", "b"])
        return [len(constraint.assumptions) for constraint in constraints]

    assert merged(".isComplete('a').where('b IS NOT NULL')", ".satisfies('b IS NULL OR a IS NOT NULL', 'x')") == [2]
    # Where b is NULL, the first passes and the second does not.
    assert merged(".isComplete('a').where('b > 0')", ".satisfies('NOT b > 0 OR a IS NOT NULL', 'x')") == [1, 1]


def test_probes_settle_each_claim_and_a_crash_stands(tmp_path, monkeypatch):
    (tmp_path / "task.py").write_text(
        "import csv, json, sys\n"
        "for row in csv.DictReader(open(sys.argv[1])):\n"
        "    n = int(row['n'])\n"
        "    out = {'share': pow(n - 777, -1), 'size': min(float(row['k']), 0)}\n"
        "    print(json.dumps(out), file=open(sys.argv[2] + '/out.jsonl', 'a'), flush=True)\n"
    )
    (tmp_path / "sample.csv").write_text("n,k\n" + "".join(f"{n},{n + 5}\n" for n in range(1, 31)))

    def answer(question):
        checks = [
            added(".satisfies('n != 777', 'x')", 4, severity="warning", example={"n": 777}),
            added(".satisfies('k IS NULL OR k < 4321', 'x')", 4, example={"k": 5000}),
            added(".satisfies('n != 555', 'x')", 4, example={"n": 1}),
        ]
        return {"rulings": [ruling(question, "n", r"missing \[error", "warning", 3)], "checks": checks}

    with ScriptedModel({"review": answer}) as model:
        run = ["--run", f"{sys.executable} {{task}} {{batch}} {{output}}", "--probe-seconds", "120"]
        suite, _ = generated(model, monkeypatch, tmp_path / "task.py", tmp_path / "sample.csv", *run)
    confirmed, _ = labelled(suite, "n != 777")
    assert (confirmed.severity, confirmed.witness.effect) == ("error", "crash")
    refuted, text = labelled(suite, "k < 4321")
    assert refuted.severity == "warning" and "left the output unchanged" in text
    notes = " ".join(suite.notes)
    assert "but a probe showed that the task suffers. Its reason: Think of n." in notes
    assert "1 of the model's 3 examples could not" in notes
    assert decision(suite, {"n": [1, None], "k": [6, 7]}) == "reject"


def test_the_model_names_a_handler_and_the_analysis_runs_again():
    code = "import bus\nimport jobs\nbus.serve('routes.yaml')\n"
    jobs = "def price(order):\n    return 100 / order['qty']\n\ndef other(order):\n    return 1\n"
    jobs = jobs.replace("def price", "@app.post('/price')\ndef price")
    task = Task(name="app", file="app.py", code=code, modules=(Module(file="jobs.py", code=jobs),))
    sample = as_table(pl.DataFrame({"qty": [1, 2], "note": ["a", "b"]}))
    assert not generate_suite(task, sample).constraints
    entries = ["jobs.py:price", "jobs.py:invented", "elsewhere.py:price", "nonsense"]
    with ScriptedModel({"handlers": entries, "review": {}}) as model:
        suite = generate_suite(task, sample, model=short(model))
    handlers, review = model.questions
    assert handlers.inputs["functions"].startswith("jobs.py:price (order)")
    assert "File jobs.py" in review.inputs["code"] and "[error, code" in review.inputs["evidence"]
    assert "The model found where the record is handled, as if given --entry jobs.py:price." in suite.notes
    assert suite.code_version == task.code_version
    assert [decision(suite, {"qty": [qty], "note": ["a"]}) for qty in (0, 5)] == ["reject", "pass"]


@pytest.mark.parametrize("ending", ["java", "go", "scala", "kt", "ts"])
def test_another_language_is_read_with_the_profile(tmp_path, monkeypatch, ending):
    (tmp_path / "app").mkdir()
    (tmp_path / f"app/Boot.{ending}").write_text("start()\n")
    (tmp_path / f"app/Orders.{ending}").write_text("// Orders\nshare = 100 / order.getItem().getUnitCount()\n")
    (tmp_path / "sample.jsonl").write_text("".join(json.dumps({"item": {"unit_count": n}}) + "\n" for n in (3, 4)))
    with ScriptedModel(
        {"review": {"checks": [added(".satisfies('`item.unit_count.number()` != 0', 'x')", 2)]}}
    ) as model:
        suite, output = generated(model, monkeypatch, tmp_path / "app", tmp_path / "sample.jsonl")
    [question] = model.questions
    assert "start()" not in question.text and "from 3 to 4" in question.inputs["evidence"]
    [constraint], [assumption] = suite.constraints, suite.assumptions
    assert (constraint.severity, assumption.lines[0].file, assumption.lines[0].line) == ("error", f"Orders.{ending}", 2)
    assert "blind" not in output


def test_sifta_tunes_the_review_with_one_call_a_task():
    def answer(question):
        return {
            "checks": [added(f".satisfies('n >= 0{' AND n < 10' * ('Widen' not in question.instructions)}', 'x')", 3)]
        }

    with ScriptedModel({"review": answer, "other": {"review": "Widen."}}) as model:
        sifta = Sifta(SiftaSettings(budget=1, rounds=1))
        tuned = sifta.compile(short(model), trainset=[case("one")], valset=[case("two")])
    assert tuned.prompts == default_prompts().revised(review="Widen.") and tuned.is_short
    assert (len(model.asked("review")), len(model.questions)) == (4, 5)


def test_stored_prompts_keep_their_version_and_the_path_that_they_were_tuned_for():
    old, new = (load_prompts(FORMATS / f"prompts.{number}.json") for number in (1, 2))
    with ScriptedModel({}) as model:
        assert [short(model, prompts).is_short for prompts in (None, old, new)] == [True, False, True]
        assert [short(model, prompts).prompts.version for prompts in (old, new)] == ["db1c2b86960d", "47383e9a79c2"]


@pytest.mark.parametrize("refuses", [False, True])
def test_the_limit_on_a_reply_is_sent_under_the_name_that_the_server_takes(evidence, refuses):
    def answer(question):
        return Reply("Unsupported parameter: 'max_tokens'", 400) if refuses and "max_tokens" in question.body else {}

    with ScriptedModel(answer) as model:
        assert ModelProposer(model.settings(pipeline="short", max_tokens=900))(evidence, []) == ([], [])
    sent = [(q.body["model"], q.body.get("max_tokens"), q.body.get("max_completion_tokens")) for q in model.questions]
    assert sent == [("scripted", 900, None), ("scripted", None, 900)][: 1 + refuses]


def test_the_full_sequence_shows_columns_and_groups_each_others_work(serve, evidence):
    model = serve(joint_access=[["weight", "volume"]])
    ModelProposer(model.settings())(evidence, [])
    assert all("volume and weight must be" in q.inputs["evidence"] for q in model.asked("column_constraints"))
    assert "weight < 1000000" in model.asked("joint_constraints")[0].inputs["evidence"]
