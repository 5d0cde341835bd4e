import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from prismadv import load_suite
from prismadv.assessment.history import load_history
from prismadv.cli.main import cli
from prismadv.suites.suite import save_suite
from tests.support.shop import AT_MOST_100, day, generated, orders, shop


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_suite(shop(generated(AT_MOST_100)), "suite.json")


def write(name=lambda number: f"orders-{day(number):%Y-%m-%d}.jsonl", days=16):
    """The last day is in cents."""
    for number in range(days):
        records = [r | {"amount": r["amount"] * (100 if number == days - 1 else 1)} for r in orders(day(number), 100)]
        Path(name(number)).write_text("\n".join(map(json.dumps, records)))
    return [name(number) for number in range(days)]


def calibrate(*arguments):
    return CliRunner().invoke(cli, ["calibrate", "suite.json", *arguments, "-o", "new.json"])


@pytest.mark.parametrize("times", ["names", "field", "order"])
def test_it_prints_the_drift_and_the_changes(times):
    files = write() if times == "names" else write(lambda number: f"part{number}.jsonl")
    given = {"names": files[::-1], "field": [*files[::-1], "--time-field", "placed"], "order": files}[times]
    drift, head, change = calibrate("--history", *given).stdout.splitlines()
    assert drift.startswith(f"drift in {files[-1]}: the typical size of amount") and "unit" in drift
    assert head == "new.json for shop: 1 change from 16 batches"
    assert change.startswith("  hardened: ") and change.endswith("(0 exceptions in 800 records)")
    assert load_suite("new.json").constraints[0].basis == "history"


def test_a_kept_history_goes_on_where_it_stopped():
    files = write()
    calibrate("--history", *files, "--keep", "whole.json")
    calibrate("--history", *files[:10], "--keep", "parts.json")
    assert "skipped 10 batches" in calibrate("--history", *files, "--keep", "parts.json").stdout
    assert load_history("parts.json").tracks == load_history("whole.json").tracks
    assert "added: the mean of amount" in calibrate("--history", "--keep", "parts.json", "--block-drift").stdout


def test_a_kept_history_teaches_a_suite_without_new_batches():
    calibrate("--history", *write(), "--keep", "kept.json")
    assert "hardened: " in calibrate("--history", "--keep", "kept.json").stdout


def test_a_batch_from_the_future_cannot_stop_a_kept_history():
    files = write(lambda number: f"orders-{2020 + 79 * number}-12-31.jsonl", days=2)
    result = calibrate("--history", *files, "--keep", "kept.json")
    assert result.exit_code == 2 and f"{files[1]} is dated 2099-12-31, which is in the future" in result.stderr
    assert not Path("kept.json").exists()


@pytest.mark.parametrize(("outcome", "widens"), [("succeeded", True), ("failed", False)])
def test_outcomes_say_which_batches_vouch(outcome, widens):
    files = write(days=3)
    Path("outcomes.csv").write_text(f"batch,outcome\n{files[-1]},{outcome}\n")
    printed = calibrate("--history", *files, "--outcomes", "outcomes.csv").stdout
    assert "from 3 batches and 1 outcomes" in printed and ("widened: amount is at most" in printed) == widens


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give --outcomes FILE, --history"),
        ("a0.jsonl", "need --history"),
        ("--history", "needs batches"),
        ("--history gone.csv", "cannot read gone.csv"),
        ("--history a0.jsonl --time-field country", "holds no ISO times"),
        ("--history a0.jsonl --window 60", "needs a time"),
        ("--history a0.jsonl --keep suite.json", "not a valid history"),
        ("--history a0.jsonl --keep new.json", "the same file"),
    ],
)
def test_bad_input_writes_nothing(arguments, message):
    write(lambda number: f"a{number}.jsonl", days=1)
    result = calibrate(*arguments.split())
    assert result.exit_code == 2 and message in result.stderr
    assert not Path("new.json").exists() and load_suite("suite.json").task == "shop"
