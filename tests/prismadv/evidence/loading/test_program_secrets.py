import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.evidence.loading.programs import read_program
from prismadv.suites.suite import Suite, save_suite


@pytest.mark.parametrize(
    "line",
    [
        "export SASL_PASSWORD=hunter2",
        'SECRET_KEY = "hunter2"',
        'const password: string = "hunter2"',
        'props.put("basic.auth.user.info", "KEY:hunter2");',
        'password="pa$$hunter2"',
    ],
)
def test_a_line_that_may_hold_a_secret_stays_behind_and_the_others_keep_their_numbers(tmp_path, line):
    (tmp_path / "main.js").write_text(f"first()\n{line}\nthird()\n")
    for text in (read_program(tmp_path).texts["main.js"], read_program(tmp_path / "main.js").code):
        assert "hunter2" not in text and text.split("\n")[2] == "third()"


@pytest.mark.parametrize("file", ["internal/data/order.go", "schemas/order.avsc"])
def test_a_package_named_like_a_product_and_a_schema_count_for_the_version(tmp_path, file):
    (tmp_path / "main.go").write_text("package main\n")
    (changed := tmp_path / file).parent.mkdir(parents=True)
    digests = set()
    for text in ("one", "other"):
        changed.write_text(text)
        digests.add(read_program(tmp_path).digest)
    assert len(digests) == 2


def test_probes_that_fail_leave_an_earlier_suite_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "main.go").write_text("package main\n")
    (tmp_path / "sample.jsonl").write_text('{"n": 1}\n')
    save_suite(Suite(task="main", constraints=()), "suite.json")
    before = (tmp_path / "suite.json").read_bytes()
    options = ["--sample", "sample.jsonl", "--run", "false {broker} {topic}", "-o", "suite.json"]
    result = CliRunner().invoke(cli, ["generate", "main.go", *options])
    assert result.exit_code == 2 and "never started" in result.stderr
    assert (tmp_path / "suite.json").read_bytes() == before
