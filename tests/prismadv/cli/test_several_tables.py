"""The commands on a task that looks its orders' customers up."""

import json
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from prismadv.assessment.backtest import load_backtest
from prismadv.cli.main import cli
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.several_tables import probe_tables
from prismadv.evidence.task import load_task
from prismadv.suites.diff import describe_diff, diff_suites
from prismadv.suites.suite import Suite, load_suite, save_suite
from prismadv.tables import read_sample

TASK = """
import csv, json, sys

customers = [json.loads(line) for line in open(sys.argv[2])]
with open(sys.argv[3] + "/out.csv", "w") as out:
    print("share", file=out)
    for order in csv.DictReader(open(sys.argv[1])):
        [customer] = [c for c in customers if str(c["id"]) == order["customer"]]
        print(int(order["items"]) / customer["size"], file=out)
"""
RUN = f"{sys.executable} {{task}} {{orders}} {{input}}/people.jsonl {{output}}"
SAMPLES = ["--sample", "orders=o.csv", "--sample", "customers=people.jsonl"]
# Each number of items is some customer's id too.
ORDERS = pl.DataFrame({"id": range(101, 141), "customer": [n % 9 + 1 for n in range(40)], "items": [1, 2, 3, 4] * 10})
CUSTOMERS = pl.DataFrame({"id": range(1, 25), "size": [20, 30] * 12})
UNIQUE = {"kind": "uniqueness", "columns": ["id"]}
KNOWN = {"kind": "membership", "columns": ["customer"], "reference": "customers", "reference_columns": ["id"]}
SUITE = Suite(
    task="share",
    tables=[{"name": "orders", "file": "o.csv"}, {"name": "customers", "file": "people.jsonl"}],
    constraints=[
        {"label": "id is unique", "metric": UNIQUE},
        {"label": "id is unique", "table": "customers", "metric": UNIQUE},
        {"label": "size is there", "table": "customers", "metric": {"kind": "presence", "column": "size"}},
        {"label": "customer is known", "metric": KNOWN},
    ],
)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("share.py").write_text(TASK)
    batch(".")
    save_suite(SUITE, "suite.json")


def batch(folder, orders=ORDERS, customers=CUSTOMERS):
    Path(folder).mkdir(exist_ok=True)
    orders.write_csv(f"{folder}/o.csv")
    customers.write_ndjson(f"{folder}/people.jsonl")
    return folder


def run(*words, status=0):
    result = CliRunner().invoke(cli, words)
    assert result.exit_code == status, (result.output, result.exception)
    return result.output


def test_probes_find_the_keys_and_make_no_rule_of_their_values():
    run("generate", "share.py", *SAMPLES, "--run", RUN, "--probe-seconds", "120", "-o", "made.json")
    suite = load_suite("made.json")
    witnessed = {(c.table, c.metric.kind, c.columns) for c in suite.active if c.witness and c.severity == "error"}
    assert {(None, "membership", ("customer",)), ("customers", "uniqueness", ("id",))} <= witnessed
    assert (None, "membership", ("items",)) not in witnessed
    later = ORDERS.with_columns(pl.col("customer") * 10**6), CUSTOMERS.with_columns(pl.col("id") * 10**6)
    run("validate", "made.json", batch("later", *later))
    empty = batch("empty", customers=CUSTOMERS.with_columns(size=0))
    assert "error in customers: expected size" in run("validate", "made.json", empty, status=1)

    muted = [c.revised(muted=c.metric.kind == "uniqueness" and c.table == "customers") for c in suite.constraints]
    save_suite(suite.revised(constraints=muted), "made.json")
    run("generate", "share.py", *SAMPLES, "-o", "made.json")
    assert {c.table for c in load_suite("made.json").constraints if c.muted} == {"customers"}


def test_the_columns_of_one_key_are_probed_as_one():
    Path("price.py").write_text(
        "import csv, sys\n"
        "prices = {(r['shop'], r['day']): r['price'] for r in csv.DictReader(open(sys.argv[2]))}\n"
        "print([prices[r['store'], r['date']] for r in csv.DictReader(open(sys.argv[1]))])\n"
    )
    rows = "".join(f"{shop},2024-02-{day},1\n" for shop in ("A", "B", "C") for day in (27, 28, 29))
    Path("sales.csv").write_text("store,date,n\n" + rows * 2)
    Path("prices.csv").write_text("shop,day,price\n" + rows)
    samples = [NamedSample(n, f"{n}.csv", Path(f"{n}.csv"), read_sample(f"{n}.csv")) for n in ("sales", "prices")]
    command = f"{sys.executable} {{task}} {{batch}} {{prices}}"
    reports = probe_tables(Path("price.py"), load_task("price.py"), samples, command, 120)
    unmatched, repeated = reports["sales"].keys
    assert set(zip(unmatched.columns, unmatched.reference_columns, strict=True)) == {("store", "shop"), ("date", "day")}
    assert (unmatched.effect, unmatched.line, repeated.effect, reports["prices"].keys) == ("crash", 3, "none", ())


def test_a_table_is_found_in_any_format_and_letter_case():
    Path("a/Customers").mkdir(parents=True)
    ORDERS.write_ndjson("a/O.JSONL")
    CUSTOMERS.write_parquet("a/Customers/part-0.parquet")
    assert "40 rows of orders; checks: 4 passed" in run("validate", "suite.json", "a")
    shutil.copy("o.csv", "a/orders.csv")
    assert "it has O.JSONL and orders.csv" in run("validate", "suite.json", "a", status=2)
    Path("b").mkdir()
    assert "no file for any of the suite's tables (o.csv, people.jsonl)" in run("validate", "suite.json", "b", status=2)
    shutil.copy("o.csv", "b")
    said = run("validate", "suite.json", "b", status=1)
    assert "error: table 'customers' is missing (the batch has 'orders'), which violates 3 checks" in said
    assert said.count("is missing") == 1
    save_suite(SUITE.revised(constraints=SUITE.constraints[:1]), "unchecked.json")
    assert "b has no file for the table 'customers'" in run("validate", "unchecked.json", "b")
    for first_alone in ("b", "o.csv"):
        assert "2 not applicable" in run("validate", "suite.json", first_alone, "--reference", "customers=people.jsonl")


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (["o.csv", "customers=people.jsonl"], "each is given as NAME=FILE, unlike 'o.csv'"),
        (["a=o.csv", "A=people.jsonl"], "two files for 'A'"),
        (["a=o.csv", "b=gone.csv"], "there is no file gone.csv"),
    ],
)
def test_samples_that_cannot_be_told_apart_are_refused(samples, message):
    assert message in run("generate", "share.py", *(f"--sample={one}" for one in samples), "-o", "x.json", status=2)


def test_a_path_may_hold_an_equals_sign():
    run("generate", "share.py", "--sample", f"{batch('day=1')}/o.csv", "-o", "made.json")
    assert load_suite("made.json").tables == ()


def test_a_backtest_feeds_calibration_and_the_report():
    backtest = ["backtest", "share.py", "suite.json", "--run", RUN, "-o", "out", "--max-misses", "99"]
    assert "--sample customers=FILE" in run(*backtest, *SAMPLES[:2], status=2)
    run(*backtest, *SAMPLES, "--batches", "10")
    trials = load_backtest("out").trials
    assert [(t.table, t.grade) for t in trials[:3]] == [(None, "passed"), (None, "caught"), ("customers", "caught")]
    for trial in trials[1:]:
        same = [
            Path(f).read_text() == Path("out/batches", trial.name, f).read_text() for f in ("o.csv", "people.jsonl")
        ]
        assert same == [trial.table is not None, trial.table is None]

    Path("faults.yaml").write_text("faults:\n  - {operator: nulls, columns: [customers.size], share: 0.5}\n")
    run(*backtest, *SAMPLES, "--config", "faults.yaml")
    assert sorted(folder.name for folder in Path("out/batches").iterdir()) == ["000-unchanged", "001-nulls"]
    assert "added: customers: size" in run(
        "calibrate", "suite.json", "--outcomes", "out/outcomes.csv", "-o", "new.json"
    )
    Path("verdicts").write_text(run("validate", "new.json", "out/batches/001-nulls", "--json", status=1))
    run(
        "report",
        "new.json",
        "--verdicts",
        "verdicts",
        "--previous",
        "suite.json",
        "--backtest",
        "out",
        "-o",
        "page.html",
    )
    for text in ("was missed", "orders.id", "customers.id", "orders: id is unique", "customers: id is unique"):
        assert text in Path("page.html").read_text()


def test_calibration_and_diffs_keep_alike_checks_of_two_tables_apart():
    twice = [batch(f"b{n}", ORDERS[[0, 0, n]]) for n in range(4)]
    Path("outcomes.csv").write_text("batch,outcome\n" + "".join(f"{name},succeeded\n" for name in twice))
    run("calibrate", "suite.json", "--outcomes", "outcomes.csv", "-o", "new.json")
    assert [c.severity for c in load_suite("new.json").constraints] == ["warning", "error", "error", "error"]
    old, new = (SUITE.revised(constraints=[check]) for check in SUITE.constraints[:2])
    assert describe_diff(diff_suites(old, new)) == [
        "added: customers: id is unique (error)",
        "removed: id is unique (error)",
    ]


def test_what_follows_one_table_leaves_the_others_out_and_says_so():
    assert "left out the table customers" in run("export", "pydeequ", "suite.json", "-o", "first.py")
    run("export", "pydeequ", "suite.json", "--table", "customers", "-o", "second.py")
    assert ["size" in Path(file).read_text() for file in ("first.py", "second.py")] == [False, True]
    assert "only its table orders" in run("impact", "o.csv", "--suite", "suite.json")
    usage = run("usage", "--suite", "suite.json", "--json")
    assert "size" not in usage and "only its table orders" in usage
    assert {field["path"] for field in json.loads(usage)["fields"]} == {"id", "customer"}
    said = run("calibrate", "suite.json", "--history", batch("monday"), "--keep", "history.json", "-o", "new.json")
    assert "orders alone" in said
    tracks = json.loads(Path("history.json").read_text())["tracks"]
    assert {track["field"] for track in tracks if "field" in track} == {"id", "customer"}
