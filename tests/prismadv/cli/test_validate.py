import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.validation.engines.base import Failure
from prismadv.validation.engines.embedded.engine import EmbeddedEngine

SUITE = {
    "task": "ship",
    "constraints": [
        {"label": "kg above 0", "metric": {"kind": "compliance", "predicate": "kg > 0"}, "assumptions": ["a"]}
    ],
    "assumptions": [
        {"id": "a", "text": "It divides by kg.", "lines": [{"file": "ship.py", "line": 7, "code": "1/kg"}]}
    ],
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "suite.json").write_text(json.dumps(SUITE))
    (tmp_path / "good.csv").write_text("kg\n1\n")
    (tmp_path / "bad.csv").write_text("kg\n1\n\x1b[2J\x9b\n")


def validate(*arguments):
    return CliRunner().invoke(cli, ["validate", "suite.json", *arguments])


def test_a_violation_is_explained_and_its_data_escaped():
    run = validate("good.csv", "bad.csv")
    assert run.exit_code == 1
    assert run.stdout.splitlines() == [
        "PASS  good.csv for ship: 1 row; checks: 1 passed",
        "REJECT  bad.csv for ship: 2 rows; checks: 1 violated",
        "  error: expected kg above 0",
        "    seen: 1 of 2 rows fail the condition on 'kg'",
        r'    row 2: kg = "\u001b[2J\x9b"',
        "    basis: user",
        "    why: It divides by kg.",
        "    ship.py:7: 1/kg",
    ]


def test_an_unreadable_batch_stops_no_other():
    run = validate("absent.csv", "good.csv", "--json")
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    assert run.exit_code == 2
    assert [(line["batch"], line["decision"]) for line in lines] == [("absent.csv", "reject"), ("good.csv", "pass")]
    assert {"id", "label", "severity", "status", "observed"} <= set(lines[1]["results"][0])
    assert run.stderr.startswith("prismadv: cannot read absent.csv")


def test_stated_options_apply(tmp_path):
    (tmp_path / "wide.csv").write_text("id:kg\n1:9\n", encoding="utf-16")
    stated = ["wide.csv", "--encoding", "utf-16", "--separator", ":"]
    assert validate(*stated).exit_code == 0
    assert validate(*stated, "--null", "9").exit_code == 1


def test_a_check_that_could_not_run_is_no_pass(monkeypatch):
    monkeypatch.setattr(EmbeddedEngine, "prepare", lambda self, measures: lambda frame: [Failure("error", "broken")])
    run = validate("good.csv")
    assert run.exit_code == 2
    assert "could not check: kg above 0: broken" in run.stdout


@pytest.mark.spark
def test_spark_prints_only_the_verdict_and_exits():
    command = [sys.executable, "-m", "prismadv", "validate", "suite.json", "bad.csv", "--engine", "spark", "--json"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 1, run.stderr
    assert json.loads(run.stdout)["results"][0]["observed"] == 0.5


@pytest.mark.parametrize(
    ("header", "predicate", "remarks"),
    [
        ("id ,kg ", "kg > 0", ["prismadv: in 'a.csv', the spaces around the name 'kg ' stay part of it"]),
        ("id,kg ", "`KG ` > 0", []),
        ("id ,kg", "kg > 0", []),
    ],
)
def test_spaces_around_a_name_are_named_once_if_they_hide_a_column(tmp_path, caplog, header, predicate, remarks):
    constraint = {"label": "kg above 0", "metric": {"kind": "compliance", "predicate": predicate}}
    (tmp_path / "suite.json").write_text(json.dumps({"task": "ship", "constraints": [constraint]}))
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(f"{header}\n1,2\n")
    assert validate("a.csv", "b.csv").exit_code == len(remarks)
    assert caplog.messages == remarks


def test_a_slip_in_the_rows_is_named_for_each_batch(tmp_path, caplog):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("id,kg\n1,2\nTotal,2\n")
    validate("a.csv", "b.csv")
    assert ["a row of totals" in message for message in caplog.messages] == [True, True]
