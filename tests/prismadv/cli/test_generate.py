import json

import pytest
from click.testing import CliRunner

from prismadv import load_suite
from prismadv.cli.main import cli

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
