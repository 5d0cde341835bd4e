import csv
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.evidence.probing.runner import Limits
from prismadv.evidence.task import Task
from prismadv.research.bench.eid_cases import find_datasets
from prismadv.research.bench.manifest import Manifest, read_manifest
from prismadv.research.synthesis.benchmark import split_table
from prismadv.research.synthesis.execution import Executor
from prismadv.suites.suite import InputOptions
from tests.support.model import ScriptedModel

RUN = f"{sys.executable} {{task}} --input {{input}}"
READ = "import csv, os, sys\nrows = list(csv.DictReader(open(sys.argv[2] + '/new_data.csv')))\n"
TOTAL = "print(sum(float(row['weight']) for row in rows))\n"
NO_SECRETS = "if {'PRISMADV_MODEL_API_KEY', 'SHOP_PASS'} & set(os.environ): sys.exit('a secret')\n"


def block(*lines):
    return "\n".join(["# ASSERTION_START", *lines, "# ASSERTION_END\n"])


POSITIVE = block("assert all(0 < float(row['weight']) < 50 for row in rows)")
SOUND = READ + NO_SECRETS + POSITIVE + block("assert len({row['id'] for row in rows}) == len(rows)") + TOTAL
LEANING = READ + block("zones = {row['zone'] for row in rows}", "assert zones <= {'north', 'south'}") + "print(zones)\n"
MENDED = LEANING.replace("print(zones)", "print({row['zone'] for row in rows})")
HOPELESS = READ + block("assert not rows, rows[0]['zone']")
SCRIPT = {
    "task_proposal": [
        {"name": "../../Total weight", "description": "total"},
        {"name": "csv", "description": "zones"},
        {"name": "/", "description": "hopeless"},
    ],
    "task_assumptions": ["Weights are positive."],
    "task_code": lambda q: {"total": f"```python\n{SOUND}```", "zones": LEANING}.get(q.inputs["task"], HOPELESS),
    "task_repair": lambda q: MENDED if q.inputs["task"] == "zones" else HOPELESS,
    "single_prompt": [".hasSize(lambda n: n < 0)", "__import__('sys').exit(3)"],
}


@pytest.fixture
def table(tmp_path):
    rows = (f"{n},{1 + n % 7}.50,{('north', 'south')[n % 2]},n{n}\n" for n in range(60))
    (file := tmp_path / "parcels.csv").write_text("id,weight,zone,note\n" + "".join(rows))
    return file


def bench(*arguments, code=0, **environment):
    result = CliRunner().invoke(cli, ["bench", *map(str, arguments)], env=environment, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def row(result, name):
    line = next(line for line in result.stdout.splitlines() if line.startswith(name + "  "))
    return [int(count) for count in line.removeprefix(name).split()[:4]]


def test_a_models_tasks_are_repaired_or_discarded_then_labelled_and_scored(table, tmp_path):
    out, flags = tmp_path / "out", ["--model", "scripted", "--run-model-code", "--batches", 12]
    with ScriptedModel(SCRIPT) as model:
        keys = {"PRISMADV_MODEL_API_BASE": model.api_base, "PRISMADV_MODEL_API_KEY": "k", "SHOP_PASS": "p"}
        bench("synthesize", table, "-o", out, *flags, **keys)
        assert {question.headers["authorization"] for question in model.questions} == {"Bearer k"}
        scores = bench("eid", out, "--model", "scripted", "--baseline", "prompt", **keys)
    manifest = read_manifest(out)
    assert (manifest.authorship, manifest.model) == ("model-written", "scripted")
    assert [(task.file, task.status, task.repairs) for task in manifest.tasks] == [
        ("task_1_total_weight.py", "verified", 0),
        ("task_2_csv.py", "repaired", 1),
        ("task_3.py", "discarded", 5),
    ]
    assert "line 7 with no assertion block: NameError" in model.asked("task_repair")[0].inputs["failures"]
    assert len(model.asked("task_repair")) == 6

    [dataset] = find_datasets(out)
    task, _ = dataset.tasks()
    for batch in manifest.batches:
        command = [sys.executable, "-S", dataset.scripts / task.file, "--input", dataset.batch(batch.number).parent]
        fails = subprocess.run(command, capture_output=True, check=False).returncode != 0
        assert fails == dataset.is_harmful(task, batch.number) == (task.file in batch.harms)
    harmful = sum(len(batch.harms) for batch in manifest.batches)
    assert 0 < harmful < 24 == sum(row(scores, "all"))
    assert row(scores, "prompt baseline") == [0, 24 - harmful, harmful, 0]
    assert ["assert" in question.inputs["code"] for question in model.asked("single_prompt")] == [False, False]
    assert "imported 1 of 2 calls" in scores.stderr and "model-written" in scores.stdout


def test_values_can_be_kept_from_the_model_and_a_spent_budget_leaves_no_benchmark(table, tmp_path):
    with ScriptedModel(SCRIPT | {"task_code": HOPELESS}) as model:
        settings = {"API_BASE": model.api_base, "SHARE_VALUES": "false", "MAX_CALLS": "4"}
        settings = {f"PRISMADV_MODEL_{name}": value for name, value in settings.items()}
        result = bench("synthesize", table, "-o", tmp_path / "o", "--model=m", "--run-model-code", code=2, **settings)
    assert model.asked("task_repair") and not any("north" in q.text or "south" in q.text for q in model.questions)
    assert "budget of 4 calls" in result.stderr and "none of the 3 tasks" in result.stderr
    assert not any((tmp_path / "o").iterdir())


def test_the_users_task_and_its_module_are_labelled_alike_each_time_with_no_model(table, tmp_path):
    (tmp_path / "loading.py").write_text(READ + POSITIVE)
    (task := tmp_path / "total.py").write_text("from loading import rows\n" + TOTAL)
    for name in "ab":
        bench("synthesize", table, "-o", tmp_path / name, "--task", task, "--run", RUN, "--batches", 10)
    manifest = read_manifest(tmp_path / "a")
    assert manifest == read_manifest(tmp_path / "b") and manifest.authorship == "user-written"
    [seen] = find_datasets(tmp_path / "a")[0].tasks()
    assert [(module.file, module.code) for module in seen.modules] == [("loading.py", READ)]
    passed, false_alarms, rejected, missed = row(bench("eid", tmp_path / "a"), "all")
    assert 0 < rejected + missed == sum(bool(batch.harms) for batch in manifest.batches) == 10 - passed - false_alarms


@pytest.mark.parametrize(
    "code",
    [
        pytest.param("# coding: latin-1\nassert len('\xfc') == 1\n", id="declares its encoding"),
        pytest.param("import sys\nassert sys.orig_argv[1] == __file__\n", id="does not survive a fork"),
    ],
)
def test_a_users_task_runs_as_it_does_by_hand_and_counts_once(table, tmp_path, code):
    (task := tmp_path / "t.py").write_text(code, encoding="latin-1")
    tasks = ["--task", task, "--task", tmp_path / ".." / tmp_path.name / "t.py"]
    bench("synthesize", table, "-o", tmp_path / "out", *tasks, "--run", RUN, "--batches", 1)
    assert len(read_manifest(tmp_path / "out").tasks) == 1


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        (READ + block("n = 1") + block("assert n"), "line 7 with only assertion block 2: NameError"),
        (READ + "# ASSERTION_START\n" + POSITIVE, "not nested"),
        (READ, "0 assertion blocks"),
        (READ + POSITIVE + "assert rows\n", "outside the assertion blocks"),
        (READ + block("assert len(rows) == 60"), "on other clean rows"),
    ],
)
def test_verification_names_what_is_wrong(table, tmp_path, code, problem):
    (other := tmp_path / "other.csv").write_text("id\n1\n")
    assert problem in str(Executor(RUN, table, other, Limits(), True).verify(Task(name="t", file="t.py", code=code)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "new", "--model", "m"], "--run-model-code"),
        (["-o", "new"], "give either"),
        (["-o", "new", "--task", "t.py"], "--task needs --run"),
        (["-o", ".", "--task", "t.py", "--run", RUN], "not an empty folder"),
        (["-o", "new", "--task", "t.py", "--run", RUN], "t.py cannot label batches: it crashed at line 1"),
        (["-o", "new", "--task", "t.py", "--run", RUN], "named new_data.csv"),
    ],
)
def test_a_refusal_writes_nothing(table, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    Path("t.py").write_text("1 / 0")
    assert message in bench("synthesize", table, *options, code=2).stderr
    assert {file.name for file in tmp_path.rglob("*") if file.is_file()} == {"t.py", table.name}


def test_csv_is_split_as_written_and_other_formats_become_csv(table, tmp_path):
    sample, batch = (half.decode().splitlines() for half in split_table(table, InputOptions(), 0))
    assert sorted(sample + batch[1:]) == sorted(table.read_text().splitlines())
    pl.DataFrame({"id": range(10), "tags": [["a", "b"]] * 10}).write_parquet(file := tmp_path / "t.parquet")
    rows = [row for half in split_table(file, InputOptions(), 0) for row in csv.DictReader(half.decode().splitlines())]
    assert sorted((int(row["id"]), json.loads(row["tags"])) for row in rows) == [(n, ["a", "b"]) for n in range(10)]


def test_format_1_of_the_manifest_opens():
    text = (Path(__file__).parents[3] / "fixtures/formats/benchmark.1.json").read_text()
    assert Manifest.model_validate_json(text).model_dump(mode="json") == json.loads(text)
