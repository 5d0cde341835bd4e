import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.suite import save_suite
from tests.support.export import check, suite_of


@pytest.fixture
def suite_file(tmp_path):
    save_suite(suite_of([check("kept > 0"), check("n > 1", label="quiet\n", muted=True)]), tmp_path / "suite.json")
    return tmp_path / "suite.json"


@pytest.mark.parametrize("target", ["pydeequ", "gx", "odcs"])
def test_what_is_left_out_is_named_and_the_rest_written(suite_file, tmp_path, target):
    result = CliRunner().invoke(cli, ["export", target, str(suite_file), "-o", str(tmp_path / "out")])
    assert result.exit_code == 0
    assert "1 of 2 constraints" in result.stdout
    assert result.stderr.startswith("prismadv: left out 'quiet\\n'")
    written = (tmp_path / "out").read_text()
    assert "kept" in written
    assert "quiet" not in written


@pytest.mark.parametrize(("output", "message"), [("suite.json", "would overwrite"), ("no/out", "cannot write")])
def test_a_bad_output_loses_nothing(suite_file, tmp_path, output, message):
    before = suite_file.read_bytes()
    result = CliRunner().invoke(cli, ["export", "gx", str(suite_file), "-o", str(tmp_path / output)])
    assert (result.exit_code, suite_file.read_bytes()) == (2, before)
    assert message in result.stderr
