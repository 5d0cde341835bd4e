"""What a check rests on is shown wherever the check is."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from prismadv.cli.display import describe_suite
from prismadv.cli.main import cli
from prismadv.suites.suite import Suite, save_suite

SUITE = Suite(
    task="sums",
    constraints=[
        {"label": "n is known", "metric": {"kind": "compliance", "predicate": "n IS NOT NULL"}, "origin": "code"},
        {"label": "n is positive", "metric": {"kind": "compliance", "predicate": "n > 0"}, "origin": "profile"}
        | {"support": {"records": 1200}},
    ],
)
VOUCHED = "sample: held in all 1,200 records"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_suite(SUITE, "suite.json")
    Path("few.csv").write_text("n\n-1\n" + "1\n" * 99)
    Path("many.csv").write_text("n\n" + "-1\n" * 100)
    return lambda *arguments: CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout


def test_the_list_of_a_suite_gives_each_basis():
    assert describe_suite("suite.json", SUITE)[1:] == ["  n is known  [code]", f"  n is positive  [{VOUCHED}]"]


def test_only_a_small_break_is_put_down_to_chance(run):
    assert f"basis: {VOUCHED}; chance could explain this break\n" in run("validate", "suite.json", "few.csv")
    assert f"basis: {VOUCHED}\n" in run("validate", "suite.json", "many.csv")


def test_json_and_the_report_say_the_same(run):
    Path("verdicts.jsonl").write_text(lines := run("validate", "suite.json", "few.csv", "many.csv", "--json"))
    (demand, few), (_, many) = (json.loads(line)["results"] for line in lines.splitlines())
    assert (demand["basis"], "support" in demand) == ("code", False)
    assert (few["basis"], few["support"], few["by_chance"]) == ("sample", {"records": 1200, "exceptions": 0}, True)
    assert (few["severity"], many["severity"], "by_chance" in many) == ("warning", "error", False)
    run("report", "suite.json", "-o", "page.html", "--verdicts", "verdicts.jsonl")
    page = Path("page.html").read_text()
    rejected, passed = (
        page.partition('id="rejected-batches"')[2].partition("</section>")[0].split('id="passed-batches"')
    )
    assert f"({VOUCHED})" in rejected and f"({VOUCHED})" in passed
    assert [part.count("Chance could explain this break.") for part in (rejected, passed)] == [0, 1]
