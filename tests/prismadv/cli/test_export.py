import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.suites.suite import save_suite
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


def test_a_json_schema_names_what_is_left_out_in_the_file_too(tmp_path):
    suite = suite_of([check("`id.kind()` <> 'absent'"), check("`n.number()` > 0", severity="warning")])
    save_suite(suite, tmp_path / "suite.json")
    result = CliRunner().invoke(cli, ["export", "jsonschema", f"{tmp_path}/suite.json", "-o", f"{tmp_path}/out"])
    schema = json.loads((tmp_path / "out").read_text())
    assert (schema["required"], schema["x-prismadv-left-out"][0]["reason"]) == (["id"], "it only warns")
    assert "1 of 2 constraints" in result.stdout and "it only warns" in result.stderr


@pytest.mark.parametrize(("output", "message"), [("suite.json", "would overwrite"), ("no/out", "cannot write")])
def test_a_bad_output_loses_nothing(suite_file, tmp_path, output, message):
    before = suite_file.read_bytes()
    result = CliRunner().invoke(cli, ["export", "gx", str(suite_file), "-o", str(tmp_path / output)])
    assert (result.exit_code, suite_file.read_bytes()) == (2, before)
    assert message in result.stderr


def test_standard_output_may_be_a_file_that_others_append_to(suite_file, tmp_path):
    with (tmp_path / "log").open("ab") as log:
        command = [sys.executable, "-m", "prismadv", "export", "gx", suite_file, "-o", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
        log.write(b"after")
    assert (text := (tmp_path / "log").read_text()).endswith("after") and "kept" in text
