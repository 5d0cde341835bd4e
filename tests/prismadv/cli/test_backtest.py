import csv
import shlex
import sys
from contextlib import chdir
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from prismadv.assessment.backtest import Backtest, Trial, load_backtest
from prismadv.assessment.backtest.files import junit_xml
from prismadv.cli.main import cli
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite, load_suite, save_suite

TASK = """import csv, json, sys
rows = list(csv.DictReader(open(sys.argv[1])))
print(json.dumps({"total": sum(float(row["price"]) / int(row["nights"]) for row in rows)}))
"""
FAULTS = """faults:
- {operator: zeros, columns: [nights]}
- {operator: nulls, columns: [price]}
- {operator: nulls, columns: [note]}
- {operator: typos, columns: [note]}
- {operator: outliers, columns: [price]}
"""
RUN = f"{shlex.quote(sys.executable)} {{task}} {{batch}}"


def holds(predicate):
    metric = {"kind": "compliance", "predicate": predicate}
    return Constraint.model_validate({"label": predicate, "metric": metric, "expect": "== 1", "origin": "profile"})


@pytest.fixture(autouse=True)
def folder(tmp_path):
    with chdir(tmp_path):
        Path("rate.py").write_text(TASK)
        Path("faults.yaml").write_text(FAULTS)
        rows = "".join(f"{i % 4 + 1},{50 + i}.5,note {i},{i + 1}\n" for i in range(20))
        Path("stays.csv").write_text("nights,price,note,guests\n" + rows)
        checks = map(holds, ["nights > 0", "note IS NOT NULL", "price IS NULL OR price < 500"])
        save_suite(Suite(task="rate", constraints=tuple(checks)), "suite.json")
        yield


def invoke(arguments, *more):
    return CliRunner().invoke(cli, [*arguments.split(), *more], catch_exceptions=False)


def backtest(arguments):
    return invoke(f"backtest rate.py suite.json --sample stays.csv {arguments}", "--run", RUN)


def test_batches_are_graded_and_calibration_learns_only_from_sure_outcomes():
    result = backtest("--config faults.yaml -o out --junit junit.xml")
    assert result.exit_code == 1 and "with your rights" in result.stderr
    assert "1 caught, 1 missed, 2 blocked needlessly, 2 rightly passed" in result.stdout
    trials = load_backtest("out").trials
    assert [t.grade for t in trials] == [
        "passed",
        "caught",
        "missed",
        "blocked needlessly",
        "passed",
        "blocked needlessly",
    ]
    assert trials[1].line == 3 and trials[1].violated == (holds("nights > 0").id,)
    outcomes = [row["outcome"] for row in csv.DictReader(Path("out/outcomes.csv").read_text().splitlines())]
    assert outcomes == ["succeeded", "failed", "failed", "succeeded", "succeeded", ""]
    [failure] = ElementTree.parse("junit.xml").iter("failure")
    assert "ValueError" in failure.get("message")
    assert invoke("calibrate suite.json --outcomes out/outcomes.csv -o new.json").exit_code == 0
    assert [c.severity for c in load_suite("new.json").constraints[:3]] == ["error", "warning", "error"]


def test_tolerances_set_the_exit_status_and_a_second_run_replaces_the_first():
    assert backtest("--config faults.yaml --max-misses 1 -o out --task-asserts").exit_code == 0
    assert Path("out/outcomes.csv").read_text().endswith("outliers.csv,succeeded\n")
    assert backtest("--config faults.yaml --max-misses 1 --max-false-alarms 1").exit_code == 1
    backtest("--batches 1 -o out")
    assert len(list(Path("out/batches").iterdir())) == 2


def test_code_that_has_outgrown_its_suite_shows_misses():
    invoke("generate rate.py --sample stays.csv -o fresh.json")
    Path("fresh.json").replace("suite.json")
    Path("rate.py").write_text(TASK + 'print(sum(1 / int(row["guests"]) for row in rows))\n')
    result = backtest("--batches 12 -o out")
    assert result.exit_code == 1 and "has changed since" in result.stderr
    assert ("guests",) in {trial.columns for trial in load_backtest("out").trials if trial.grade == "missed"}


def test_silent_damage_is_harm_and_repeated_rows_are_not():
    Path("rate.py").write_text(
        "import csv, sys\nout = open('out.csv', 'w')\nprint('double', file=out)\n"
        "for row in csv.DictReader(open(sys.argv[1])):\n    print(2 * float(row['price'] or 'nan'), file=out)\n"
        "out.close()"
    )
    Path("faults.yaml").write_text("faults: [{operator: nulls, columns: [price]}, {operator: repeat_rows}]")
    backtest("--config faults.yaml -o out")
    assert [trial.grade for trial in load_backtest("out").trials] == ["passed", "missed", "passed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--batches 1", "unchanged sample at rate.py:1"),
        ("--junit suite.json", "overwrite"),
        ("--junit outcomes.csv", "no JUnit report"),
        ("-o out --junit out/outcomes.csv", "own files"),
        ("--junit no/junit.xml", "no folder"),
        ("-o .", "not from a"),
    ],
)
def test_it_exits_2_if_it_cannot_do_its_job(arguments, message):
    Path("rate.py").write_text("raise ValueError")
    Path("outcomes.csv").write_text("mine")
    result = backtest(arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_junit_is_valid_for_any_text():
    text = "<a & ]]> \x00\x1b\uffff é"
    trial = Trial(name="001.csv", fault=text, truth="harmful", detail=text, decision="pass")
    root = ElementTree.fromstring(junit_xml(Backtest(task="t", suite_version="", code_version="", trials=(trial,))))
    assert root[0].get("failures") == "1" and "<a & ]]>" in root.find(".//failure").text


def test_records_get_the_faults_of_a_tree_and_a_crash_names_its_module():
    Path("sums.py").write_text("def total(order):\n    return sum(item['qty'] for item in order['items'])\n")
    Path("rate.py").write_text(
        "import json, sys, sums\nfor line in open(sys.argv[1]):\n    sums.total(json.loads(line))\n"
    )
    Path("orders.jsonl").write_text("".join(f'{{"items": [{{"qty": {n}}}, {{"qty": 2}}]}}\n' for n in range(1, 21)))
    save_suite(Suite(format=2, task="rate", constraints=(holds("`items[*].qty.kind()` <> 'null'"),)), "suite.json")
    invoke("backtest rate.py suite.json --sample orders.jsonl --batches 60 -o out", "--run", RUN)
    trials = {trial.fault.partition(",")[0]: trial for trial in load_backtest("out").trials}
    assert trials["nulls in items[*].qty"].grade == "caught"
    assert trials["empty_list in items"].grade == "passed"
    absent = trials["absent_key in items[*].qty"]
    assert (absent.grade, absent.detail, absent.line) == ("missed", "sums.py:2: KeyError: 'qty'", 3)
