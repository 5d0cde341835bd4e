from pathlib import Path

import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.model import default_prompts, load_prompts, save_prompts
from tests.support.model import Reply, ScriptedModel
from tests.support.sifta import CODE, VALUES, demanding, script, table

BETTER = demanding("n >= 0")
OPTIMIZE = "optimize task.py --sample sample.csv --outcomes outcomes.csv --budget 1 -o prompts.json"
GENERATE = "generate task.py --sample sample.csv -o suite.json"


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("task.py").write_text(CODE)
    table(3).frame.write_csv("sample.csv")
    for value in VALUES:
        table(value).frame.write_csv(f"batch{value}.csv")
    rows = (f"batch{value}.csv,{'failed' if value < 0 else 'succeeded'}\n" for value in VALUES)
    Path("outcomes.csv").write_text("batch,outcome\n" + "".join(rows))
    with ScriptedModel(script(BETTER)) as server:
        monkeypatch.setenv("PRISMADV_MODEL_API_BASE", server.api_base)
        monkeypatch.setenv("PRISMADV_MODEL_PIPELINE", "full")
        monkeypatch.setenv("PRISMADV_MODEL_RETRIES", "0")
        yield server


def run(line):
    return CliRunner().invoke(cli, line.split())


def test_optimized_prompts_correct_a_false_alarm_of_generate(server):
    result = run(f"{OPTIMIZE} --model small --proposer-model large")
    assert result.exit_code == 0 and "new prompts" in result.stdout, result.output
    assert load_prompts("prompts.json") == default_prompts().revised(**BETTER)
    assert {(q.module == "other", q.body["model"]) for q in server.questions} == {(True, "large"), (False, "small")}
    for options, exit_code in (("", 1), ("--prompts prompts.json", 0)):
        assert run(f"{GENERATE} --model small {options}").exit_code == 0
        assert run("validate suite.json batch50.csv").exit_code == exit_code
    assert run("validate suite.json batch-1.csv").exit_code == 1


def test_the_given_prompts_are_written_if_nothing_beats_them():
    given = default_prompts().revised(**demanding("0 <= n"))
    save_prompts(given, "given.json")
    result = run(f"{OPTIMIZE} --model small --prompts given.json")
    assert "prompts unchanged" in result.stdout and load_prompts("prompts.json") == given


def test_an_outage_writes_nothing(server):
    server.script["other"] = Reply(status=503)
    result = run(f"{OPTIMIZE} --model small")
    assert result.exit_code == 2 and "503" in result.stderr and not Path("prompts.json").exists()


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (OPTIMIZE, "give --model"),
        (f"{OPTIMIZE} task.py --model small", "once for each task"),
        (f"{OPTIMIZE} --model small -o task.py", "is not a valid set of prompts"),
        (f"{OPTIMIZE} --model small -o missing/prompts.json", "cannot write"),
        (f"{GENERATE} --prompts prompts.json", "--prompts needs --model"),
        (f"{GENERATE} --model small --prompts missing.json", "cannot read missing.json"),
    ],
)
def test_bad_input_is_refused_before_any_call(server, line, problem):
    result = run(line)
    assert result.exit_code == 2 and problem in result.stderr and not server.questions
