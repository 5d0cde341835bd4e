import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli

CODE = "open('ran', 'w')\ndef process(rows):\n    return [1 / row['n'] for row in rows]\n"
CASE = {
    "format_version": 1,
    "repository": "some/shop",
    "commit": "abc123",
    "task": "consumer.py",
    "size": "small",
    "labels": "model-labelled",
    "sample": [{"n": 1, "tags": ["a"]}, {"n": 2, "tags": []}],
    "mutations": [
        {"record": 0, "path": ["n"], "value": 0, "harmful": True, "why": "divides"},
        {"record": 1, "path": ["n"], "remove": True, "harmful": True, "why": "absent"},
        {"record": 0, "path": ["tags", 0], "value": None, "harmful": True, "why": "wrongly called harmful"},
        {"record": 0, "path": ["tags"], "remove": True, "harmful": False, "why": "unread"},
        {"record": 1, "path": ["n"], "value": 0, "harmful": False, "why": "wrongly called harmless"},
    ],
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("repos/some/shop").mkdir(parents=True)
    Path("repos/some/shop/consumer.py").write_text(CODE)
    Path("repos/some/shop/broken.py").write_text("def (:")
    Path("cases").mkdir()
    Path("cases/shop.json").write_text(json.dumps(CASE))


def bench(*options, **other):
    if other:
        Path("cases/other.json").write_text(json.dumps(CASE | other))
    return CliRunner().invoke(cli, ["bench", "consumers", "cases", "--repositories", "repos", *options])


def test_each_record_is_judged_alone_and_a_consumer_with_no_suite_passes_everything():
    totals = json.loads(bench("--json", task="broken.py", size="application").stdout)["totals"]
    names = ("caught", "harmful", "harmless_rejected", "harmless", "sample_rejected", "blind_warned")
    assert {size: [counts[name] for name in names] for size, counts in totals.items()} == {
        "small": [2, 3, 1, 2, 0, 0],
        "application": [0, 3, 0, 2, 0, 1],
        "total": [2, 6, 1, 4, 0, 1],
    }
    assert not Path("ran").exists()


def test_details_name_the_wrong_verdicts_and_totals_name_no_consumer():
    details = bench("--details").stdout
    assert "missed: record 0, tags[0] = null: wrongly called harmful" in details
    assert "rejected: record 1, n = 0: wrongly called harmless\n      fired: " in details
    assert "divides" not in details
    totals = bench("--totals").output
    assert "2/3" in totals
    assert "shop" not in totals + bench("--totals", "--json").output


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"repository": "some/other"}, "some/other at abc123"),
        ({"task": "../shop/consumer.py"}, "inside the repository"),
        ({"mutations": [CASE["mutations"][0] | {"path": ["a", "b"]}]}, "names no place in the sample"),
        ({"mutations": [CASE["mutations"][0] | {"remove": True}]}, "either a value or"),
    ],
)
def test_a_bad_case_is_named(change, cause):
    result = bench(**change)
    assert result.exit_code == 2
    assert cause in result.stderr
