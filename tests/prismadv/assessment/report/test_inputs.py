import json
from pathlib import Path

import pytest

from prismadv.assessment.history.measures import Key, drift_of
from prismadv.assessment.report.chart import number_format, plot
from prismadv.assessment.report.history import Batch, read_batches
from prismadv.evidence.task import load_task
from prismadv.stream.events import Outcome, VerdictEvent
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import save_suite
from prismadv.suites.verdict import Result
from prismadv.suites.wording import percent


def test_the_code_is_whole_only_if_it_is_the_suites_or_was_asked_for(project):
    assert "def process" in project.page()
    Path("speed.py").write_text(Path("speed.py").read_text().replace("60 /", "90 /"))
    assert "speed.py is not the code" in project.report().stderr
    cited = project.page()
    assert "60 /" in cited
    assert "def process" not in cited
    stated = project.page("--task", "speed.py")
    assert "Only unchanged lines are linked" in stated
    assert 'id="line-0-5" data-name' in stated
    assert 'id="line-0-4" data-name' not in stated


def test_a_suite_cannot_bring_in_a_file_from_another_folder(project):
    Path("inner").mkdir()
    Path("inner/suite.json").write_text(Path("suite.json").read_text().replace('"speed.py"', '"../speed.py"'))
    assert project.run("report", "inner/suite.json", "-o", "page.html").exit_code == 0
    assert "def process" not in Path("page.html").read_text()


def test_a_notebook_is_listed_by_cell(project):
    cells = [{"cell_type": "markdown", "source": []}, {"cell_type": "code", "source": ["first()\n", "second()"]}]
    Path("book.ipynb").write_text(json.dumps({"cells": cells}))
    lines = [{"file": "book.ipynb:cell 2", "line": 2, "code": "second()"}]
    changes = {"constraints": [], "assumptions": [{"id": "a", "text": "left\u202eright", "lines": lines}]}
    save_suite(project.suite.revised(code_version=load_task("book.ipynb").code_version, **changes), "suite.json")
    page = project.page()
    assert "first()" in page
    assert 'id="line-0-2" data-name="book.ipynb:cell 2, line 2"' in page
    assert "left\\u202eright" in page


def test_the_gates_events_are_ordered_and_joined_to_their_outcomes(project):
    fired = Result(id=project.positive.id, label="", severity="error", status="violated", observed=0.5, expected="== 1")
    common = {"source": "s", "partition": 0, "first_offset": 0, "last_offset": 1, "rows": 2, "checks": 2}
    common |= {"task": "speed", "suite_version": project.suite.version, "decision": "reject", "results": [fired]}
    changes = {"late": {"mode": "shadow"}, "part": {"partial": True}, "old": {}, "foreign": {"task": "other"}}
    events = [
        VerdictEvent(batch=name, time=f"2025-01-0{9 - day}T00:00:00Z", **common | change)
        for day, (name, change) in enumerate(changes.items())
    ]
    outcomes = [
        Outcome(batch="late", outcome="failed"),
        Outcome(batch="late", outcome="infrastructure_failure"),
        Outcome(batch="part", outcome="succeeded"),
        Outcome(batch="old", outcome="succeeded", code_version="other"),
    ]
    project.write_lines("events.jsonl", [event.model_dump(mode="json") for event in events * 2])
    project.write_lines("outcomes.jsonl", [event.model_dump(mode="json") for event in outcomes])
    batches, _ = read_batches(project.suite, [Path("events.jsonl")], Path("outcomes.jsonl"))
    assert [(batch.name, batch.failed) for batch in batches] == [("old", None), ("part", None), ("late", True)]
    page = project.page("--verdicts", "events.jsonl", "--outcomes", "outcomes.jsonl")
    assert "failed on 1 of the 1 batches" in page
    assert "Verdicts of other tasks" in page


def test_an_unreadable_batch_is_listed(project):
    Path("verdicts.jsonl").write_text(project.run("validate", "suite.json", "--json", "gone.csv").stdout)
    assert "gone.csv" in project.page("--verdicts", "verdicts.jsonl")


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("--verdicts", "\n[1]", "line 2 of bad.csv is not a JSON object"),
        ("--verdicts", '{"batch": "a"}', "line 1 of bad.csv is not a verdict"),
        ("--outcomes", "batch,outcome\na,fine\n", "use succeeded or failed"),
        ("--outcomes", "a,b\n1,2\n", "must have the columns"),
        ("--backtest", '{"task": "x", "suite_version": "", "code_version": "", "trials": []}', "a backtest of x"),
        ("-o", "", "would overwrite"),
    ],
)
def test_bad_input_is_one_line_and_loses_nothing(project, option, content, message):
    Path("bad.csv").write_text(content)
    verdicts = "bad.csv" if option == "-o" else "verdicts.jsonl"
    result = project.report("--verdicts", verdicts, option, "bad.csv")
    assert result.exit_code == 2
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert Path("bad.csv").read_text() == content
    assert not Path("page.html").exists()


@pytest.mark.parametrize("limit", ["history.MAX_INPUT_BYTES", "page.MAX_PAGE_BYTES"])
def test_size_limits_are_enforced(project, monkeypatch, limit):
    monkeypatch.setattr(f"prismadv.assessment.report.{limit}", 1000)
    result = project.report("--verdicts", "verdicts.jsonl")
    assert result.exit_code == 2
    assert "the limit of" in result.stderr
    assert not Path("page.html").exists()


def test_extreme_values_stay_on_the_chart():
    constraint = Constraint(label="", metric={"kind": "mean", "column": "x"}, expect="> 0")
    result = {"id": constraint.id, "label": "", "severity": "error", "status": "passed", "expected": "> 0"}
    batches = [Batch("b", "pass", {constraint.id: Result(observed=value, **result)}) for value in (-1.7e308, 1.7e308)]
    chart = plot(constraint, batches)
    assert chart.points[0].y > chart.bounds[0] > chart.points[1].y > 0


@pytest.mark.parametrize(
    ("values", "limit", "written"),
    [
        ([0.999999], 1, ["0.999999", "1.000000"]),
        ([-0.00001, 50], 0, ["-0.00001", "50.00000", "0.00000"]),
        ([0.123456, 0.5], 0.123456, ["0.123456", "0.500000", "0.123456"]),
        ([9000, 12345.678], 20000, ["9,000", "12,346", "20,000"]),
        ([1 / 3, 0.5], 1, ["0.333", "0.500", "1.000"]),
        ([3e-9], 2e-9, ["3.000e-09", "2.000e-09"]),
        ([0], 0, ["0", "0"]),
    ],
)
def test_a_charts_numbers_are_alike_and_on_their_side_of_the_limit(values, limit, written):
    number = number_format([*values, limit], [(value, limit) for value in values])
    assert [number(value) for value in (*values, limit)] == written


@pytest.mark.parametrize(("value", "expect"), [(0.1 + 0.2, "<= 0.3"), (1700000000001, "< 1700000000001")])
def test_the_terminal_rounds_no_value_across_its_bound(project, value, expect):
    bounded = Constraint(label="bounded", metric={"kind": "maximum", "column": "x"}, expect=expect)
    save_suite(project.suite.revised(constraints=[bounded]), "suite.json")
    project.write_lines("x.jsonl", [{"x": value}])
    assert f"is {value} (measured {value}, must be {expect})" in project.run("validate", "suite.json", "x.jsonl").stdout


def test_drift_and_shares_are_not_rounded_onto_their_limits():
    assert "is 12.5004, where 12 to 12.5 was" in drift_of(Key("mean", "x"), 12.5004, 12.2, 12, 12.5).text
    assert [percent(share) for share in (0.9996, 1, 0.0004)] == ["99.96%", "100%", "0.04%"]


def test_a_verdict_with_a_cut_expectation_is_shown(project):
    Path("cut.jsonl").write_text(Path("verdicts.jsonl").read_text().replace('"== 1"', '"== 1 or >"'))
    assert "Measured <b>0.5</b>" in project.page("--verdicts", "cut.jsonl")


def test_a_file_given_twice_counts_once_and_an_outcome_goes_to_the_last_of_its_name(project):
    Path("again.jsonl").write_text(Path("verdicts.jsonl").read_text())
    files = [Path("verdicts.jsonl"), Path("verdicts.jsonl").resolve(), Path("again.jsonl")]
    batches, _ = read_batches(project.suite, files, Path("outcomes.csv"))
    assert [batch.failed for batch in batches] == [None] * 4 + [False, True, False, None]


def test_trials_are_judged_again_with_the_options_and_references_of_their_backtest(project):
    known = Constraint(label="known", metric={"kind": "membership", "columns": ["n"], "reference": "r"})
    numeric = Constraint(label="numeric", metric={"kind": "type", "column": "m", "type": "number"})
    save_suite(project.suite.revised(constraints=[known, numeric]), "suite.json")
    Path("batches").mkdir()
    for name, text in {"r.csv": "n\n1\n", "batches/a.csv": "n,m\n1,2\n1,gap\n", "batches/b.csv": "n,m\n2,2\n"}.items():
        Path(name).write_text(text)
    trials = [
        {"name": n, "fault": "", "truth": t, "decision": "pass"} for n, t in [("a.csv", "safe"), ("b.csv", "harmful")]
    ]
    project.write_lines("backtest.json", [json.loads(Path("backtest.json").read_text()) | {"trials": trials}])
    assert "no reference table named 'r' was supplied" in project.report("--backtest", ".").stderr
    options = ("--backtest", ".", "--reference", "r=r.csv")
    assert "rejects the unchanged sample" in project.report(*options).stderr
    assert project.report(*options, "--null", "gap").stderr == ""
    assert "was missed" in Path("page.html").read_text()


def test_only_a_page_is_overwritten(project):
    Path("speed.py").write_text("edited = True\n")
    assert project.run("report", "suite.json", "-o", "speed.py").exit_code == 2
    assert Path("speed.py").read_text() == "edited = True\n"
    assert project.page() == project.page()


def test_a_trial_whose_results_changed_is_no_success(project):
    Path("changed.json").write_text(Path("backtest.json").read_text().replace('"none"', '"computed"'))
    page = project.page("--backtest", "changed.json")
    assert "failed on 3 of the 3 backtest trials" in page
    assert "ran, and its results changed" in page


def test_the_page_shows_coverage_and_each_lost_field_as_text(project):
    assert 'id="coverage"' not in project.page()
    line = {"file": "app/db.py", "line": 31, "code": project.hostile}
    lost = [{"field": field, "status": "lost", "line": line, "reason": project.hostile} for field in ("a.b", "c[*]")]
    save_suite(project.suite.revised(format=2, coverage=[{"field": "name", "status": "checked"}, *lost]), "suite.json")
    page = project.page()
    assert "fields: 1 checked, 2 lost, the first at app/db.py:31" in page
    assert "This suite is blind" in page
    assert "<code>c[*]</code>" in page
    assert "<img" not in page


def test_a_task_in_an_application_is_listed_by_its_path(project):
    Path("app").mkdir()
    Path("app/main.py").write_text("from app import db\n")
    Path("app/db.py").write_text("def save(record): ...\n")
    version = load_task("app/main.py", entries=["app.db:save"]).code_version
    save_suite(project.suite.revised(code_version=version), "suite.json")
    assert "another --root or --entry" in project.page("--task", "app/main.py")
    page = project.page("--task", "app/main.py", "--entry", "app.db:save")
    assert "another --root" not in page
    assert "app/main.py" in page
    assert "def save" in page
