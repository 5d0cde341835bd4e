import pytest
from click.testing import CliRunner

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
