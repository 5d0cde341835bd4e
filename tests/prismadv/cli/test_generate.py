import json
import shlex
import sys

import pytest
from click.testing import CliRunner

from prismadv import generation, load_suite
from prismadv.cli.main import cli
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from tests.support.model import ScriptedModel, check

TASK = "def process(rows):\n    return [100 / row['kg'] for row in rows]\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ship.py").write_text(TASK)
    (tmp_path / "sample.csv").write_text("kg,zone\n1.5,a\n2,b\n")


def run(*arguments):
    return CliRunner().invoke(cli, arguments)


def generate(*options):
    return run("generate", "ship.py", "--sample", "sample.csv", "-o", "suite.json", *options)


def test_a_generated_suite_names_the_line_that_a_batch_would_break(tmp_path):
    assert generate().exit_code == 0
    (tmp_path / "batch.csv").write_text("kg,zone\n3,\n0,b\n")
    result = run("validate", "suite.json", "batch.csv")
    assert result.exit_code == 1
    assert "row 2: kg = 0" in result.stdout
    assert "ship.py:2: return [100 / row['kg']" in result.stdout


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [("ship.py", "def (:\n", "ship.py does not parse"), ("sample.csv", "kg,zone\n", "has no rows")],
)
def test_bad_input_gets_one_line_and_exit_2(tmp_path, file, content, cause):
    (tmp_path / file).write_text(content)
    result = generate()
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr
    assert not (tmp_path / "suite.json").exists()


def test_what_a_person_added_changed_or_muted_survives_regeneration(tmp_path):
    generate()
    suite = json.loads((tmp_path / "suite.json").read_text())
    blocking = {c["metric"]["kind"]: c for c in suite["constraints"] if c["severity"] == "error"}
    blocking["completeness"]["expect"] = ">= 0.5"
    blocking["compliance"]["muted"] = True
    blocking["type"]["severity"] = "warning"
    suite["constraints"].append({"label": "few rows", "metric": {"kind": "size"}, "expect": "< 5"})
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    (tmp_path / "ship.py").write_text("# moved\n" + TASK.replace("100", "len(row['zone'])"))

    for _ in range(2):
        assert generate().exit_code == 0
    again = load_suite("suite.json")
    on_kg = {(c.metric.kind, c.expect) for c in again.active if c.columns in (("kg",), ()) and c.severity == "error"}
    assert on_kg == {("presence", "== 1"), ("completeness", ">= 0.5"), ("size", "< 5")}
    assert any(constraint.columns == ("zone",) for constraint in again.constraints)
    assert {line.line for assumption in again.assumptions for line in assumption.lines} == {3}
    (tmp_path / "batch.csv").write_text("kg,zone\n0,b\n")
    assert run("validate", "suite.json", "batch.csv").exit_code == 0


def test_a_file_that_is_no_suite_is_not_overwritten(tmp_path):
    assert run("generate", "ship.py", "--sample", "sample.csv", "-o", "ship.py").exit_code == 2
    assert (tmp_path / "ship.py").read_text() == TASK


RUN = f"{shlex.quote(sys.executable)} {{task}} {{batch}}"


def test_run_finds_a_need_that_reading_the_code_does_not(tmp_path):
    code = "import csv, sys\nfor row in csv.DictReader(open(sys.argv[1])):\n    eval('float')(row['kg'])\n"
    (tmp_path / "ship.py").write_text(code)
    (tmp_path / "batch.csv").write_text("kg,zone\nheavy,a\n")
    assert generate().exit_code == 0
    assert run("validate", "suite.json", "batch.csv").exit_code == 0
    assert "running ship.py" in generate("--run", RUN).stderr
    assert run("validate", "suite.json", "batch.csv").exit_code == 1


def test_a_task_that_fails_on_its_sample_gets_a_warning_and_a_suite_without_probes(tmp_path):
    (tmp_path / "ship.py").write_text(TASK + "import no_such_library\n")
    result = generate("--run", RUN)
    suite = load_suite("suite.json")
    [note] = suite.notes
    assert result.exit_code == 0
    assert "fails on the unchanged sample" in note
    assert note in result.stderr
    assert {constraint.origin for constraint in suite.constraints} == {"code"}


def test_a_models_constraint_joins_the_suite_and_its_cost_is_reported(monkeypatch):
    script = {
        "column_access": ["kg"],
        "column_dataflow": [2],
        "assumptions": [{"text": "A parcel can be lifted.", "lines": [2]}],
        "column_constraints": [check(".satisfies('kg < 50', 'light')", label="kg is under 50")],
    }
    with ScriptedModel(script) as model:
        monkeypatch.setenv("PRISMADV_MODEL_API_BASE", model.api_base)
        monkeypatch.setenv("PRISMADV_MODEL_PIPELINE", "full")
        result = generate("--model", "scripted")
    assert result.exit_code == 0
    assert "kg is under 50  (ship.py:2)" in result.stdout
    assert f"scripted: {len(model.questions)} calls" in result.stderr


@pytest.mark.parametrize(
    ("lost", "options", "status"), [("a", ["--strict"], 0), ("ab", [], 0), ("ab", ["--strict"], 1)]
)
def test_lost_fields_are_listed_and_a_blind_suite_is_a_warning_or_exit_1(monkeypatch, lost, options, status):
    loss = {"status": "lost", "line": {"file": "db.py", "line": 3, "code": "f(r)"}, "reason": "an unknown call, f"}
    coverage = [{"field": "kg", "status": "checked"}, *({"field": field, **loss} for field in lost)]
    monkeypatch.setattr(
        generation, "generate_suite", lambda *given, **named: generate_suite(*given, **named).revised(coverage=coverage)
    )
    result = generate(*options)
    assert result.exit_code == status
    assert f"fields: 1 checked, {len(lost)} lost" in result.stdout
    assert "a is lost at db.py:3 (an unknown call, f)" in result.stdout
    assert ("WARNING: the suite for ship is blind" in result.stderr) == (lost == "ab")
    assert len(load_suite("suite.json").coverage) == len(coverage)


def test_the_root_and_the_entries_reach_the_task():
    assert generate("--root", "..", "--entry", "ship:process").exit_code == 0
    assert load_suite("suite.json").code_version == load_task("ship.py", None, "..", ["ship:process"]).code_version
    assert "did you mean ship.py:process" in generate("--entry", "ship:proces").stderr
