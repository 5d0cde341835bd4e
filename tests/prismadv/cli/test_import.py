import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from prismadv import load_suite
from prismadv.cli.main import cli


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    return CliRunner().invoke(cli, command.split())


def test_each_distinct_line_has_a_result_and_the_rest_are_named():
    lines = [".isComplete('id')", '.isComplete("id")', ".isPositive('kg')"]
    text = "\r\n".join([*lines, "", "# a comment", lines[0], ".isFine('id')"])
    Path("checks.txt").write_bytes(text.encode("utf-8-sig"))
    Path("batch.csv").write_text("id,kg\n1,0\n")
    imported = run("import pydeequ checks.txt -o suite.json")
    assert imported.exit_code == 0
    assert imported.stderr == "prismadv: checks.txt:7: isFine is not a check in PyDeequ: .isFine('id')\n"
    results = json.loads(run("validate suite.json batch.csv --json").stdout)["results"]
    assert {result["label"]: result["status"] for result in results} == dict(
        zip(lines, ["passed", "passed", "violated"], strict=True)
    )
    assert len({result["id"] for result in results}) == 3


def test_stated_input_options_are_kept():
    Path("checks.txt").write_text(".isComplete('id')")
    run("import pydeequ checks.txt -o suite.json --null ? --separator ; --name orders")
    suite = load_suite("suite.json")
    assert (suite.task, suite.input.nulls, suite.input.separator) == ("orders", ("?",), ";")


@pytest.mark.parametrize(
    ("content", "output", "cause"),
    [
        (None, "suite.json", "cannot read"),
        (b"\xff", "suite.json", "not UTF-8"),
        (b".isFine('id')", "suite.json", "no call that can be imported"),
        pytest.param(b"#" * 2**23, "suite.json", "larger than the limit", id="large"),
        (b".isComplete('id')", "checks.txt", "would overwrite"),
    ],
)
def test_failure_writes_nothing(content, output, cause):
    if content:
        Path("checks.txt").write_bytes(content)
    result = run(f"import pydeequ checks.txt -o {output}")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert [path.read_bytes() for path in Path().iterdir()] == ([content] if content else [])


@pytest.mark.parametrize(("option", "exit_code"), [("", 1), ("--null=", 0)])
def test_usual_spellings_are_missing_unless_stated(option, exit_code):
    Path("checks.txt").write_text(".isComplete('country')")
    Path("batch.csv").write_text("id,country\n1,NA\n2,DE\n")
    run(f"import pydeequ checks.txt -o suite.json {option}")
    assert run("validate suite.json batch.csv").exit_code == exit_code
