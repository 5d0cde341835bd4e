"""The ways to supply a reference table."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli

MANUAL = Path(__file__).parents[4] / "docs" / "verdicts.md"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("suite.json").write_text(re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    Path("shops.csv").write_text("id\n1\n2\n")
    for shop in (2, 3):
        order = {"net kg": 1, "address": {"town": "Bari"}, "state": "shipped", "shop": shop}
        Path(f"{shop}.jsonl").write_text(json.dumps(order))


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("2.jsonl --reference shops=shops.csv", 0, "3 passed"),
        ("3.jsonl --reference shops=shops.csv", 1, "row 1: shop = 3"),
        ("2.jsonl", 2, "no reference table named 'shops'"),
        ("2.jsonl --reference shops.csv", 2, "takes NAME=FILE"),
        ("2.jsonl --reference shops=absent.csv", 2, "cannot read absent.csv"),
        ("2.jsonl --reference shops=shops.csv --reference shops=2.jsonl", 2, "two files"),
    ],
)
def test_the_manuals_suite_on_the_command_line(arguments, code, words):
    run = CliRunner().invoke(cli, ["validate", "suite.json", *arguments.split()])
    assert run.exit_code == code
    assert words in run.output
