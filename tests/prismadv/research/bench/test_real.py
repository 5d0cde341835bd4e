from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.evidence.faults import open_sheet
from prismadv.research.bench.real.applications import FOLDER, RESERVED
from prismadv.research.bench.real.recipes import Corruption, remake
from prismadv.tables import read_sample

CODE = """
import pandas as pd
open("ran", "w")
orders = pd.read_csv("orders.csv")
shops = pd.read_csv("shops.csv")
assert (orders["qty"] < 100).all()
assert shops["city"].notna().all()
"""
ORDERS = "id,qty,day,note\n" + "".join(
    f"{n},{n % 9 + 1},2024-01-{n % 28 + 1:02},{'ab' if n % 4 else 'cd'}x\n" for n in range(40)
)
SHOPS = "shop,city\n" + "".join(f"{n},town{n}\n" for n in range(20))


def corruption(kind, column, **params):
    return {"class": kind, "columns": [column], "params": {"severity": 0.1, "random_state": 1} | params}


RECIPES = [
    ("orders", corruption("OutlierInjection", "qty", strategy="extreme_values", factor=50), "unsafe"),
    ("shops", corruption("MaskValues", "city"), "unsafe"),
    ("orders", corruption("MaskValues", "note"), "safe"),
    ("orders", corruption("StringNoise", "note", mode="case"), "unsafe"),  # Wrongly, to make a miss.
    ("orders", corruption("Unheard", "note"), "safe"),
    ("stock", corruption("MaskValues", "count"), "unsafe"),
]


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def application(name, repository="some/shop"):
    folder = "clone" / FOLDER / name
    manifest = {
        "source_repo": f"https://example.org/{repository}",
        "upstream_entrypoints": ["job.py", "plot.r", "gone.py"],
        "tables": {table: {"clean_path": f"{table}.csv"} for table in ("orders", "shops", "stock")},
    }
    write(folder / "manifest.yaml", manifest)
    write(folder / "orders.csv", ORDERS)
    write(folder / "shops.csv", SHOPS)
    for number, (table, change, label) in enumerate(RECIPES):
        write(
            folder / f"errors/b{number}.yaml", {"table": table, "corruption": change, "expected_current_outcome": label}
        )
        verdicts = f"clone/data_processed/eid_bench_real/{name}/constraints_validation/project/corrupted/b{number}"
        for time, failed in (("1", 0), ("2", int(number > 0))):
            write(
                f"{verdicts}/validation_results__prismadv_real_etl--m--{time}.yaml",
                {"summary": {"failed_error": failed}},
            )


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("repos/some/shop/job.py", CODE)
    application("shop")


def bench(*options):
    return CliRunner().invoke(cli, ["bench", "real", "clone", "--repositories", "repos", *options])


def counts(output, row):
    [line] = [line for line in output.splitlines() if line.strip().startswith(row + "  ")]
    return [int(word) for word in line.split()[-7:-3]]


def test_batches_are_remade_and_scored_beside_the_last_recorded_run_and_the_rest_is_named():
    application("far", "other/place")
    output = bench("--details").stdout
    assert counts(output, "development") == [1, 0, 2, 1]
    assert counts(output, "development, the authors' m") == [0, 1, 2, 1]
    for said in (
        "shop/b3: missed: StringNoise in note of orders",
        "pass their clean tables: 1 of 1",
        "plot.r, which is written in R",
        "gone.py, which the checkout lacks",
        "the tables stock, which the clone lacks, and their 1 batches",
        "b4, which cannot be remade: there is no operator for Unheard",
        "left out of far: all 6 batches",
        "The batches are remade",
    ):
        assert said in output
    assert not Path("ran").exists()


def test_a_reserved_application_is_scored_only_on_request_and_only_in_totals():
    application(RESERVED[0])
    assert "reserved" not in bench().stdout
    output = bench("--reserved", "--details").stdout
    assert (counts(output, "reserved"), counts(output, "all")) == ([1, 0, 2, 1], [2, 0, 4, 2])
    assert f"{RESERVED[0]}/" not in output


def test_a_malformed_recipe_is_named():
    write("clone" / FOLDER / "shop/errors/b0.yaml", {"table": "orders"})
    result = bench()
    assert result.exit_code == 2
    assert "b0.yaml is not as in EIDBench-real" in result.stderr


@pytest.mark.parametrize(
    ("change", "holds"),
    [
        (corruption("RangeViolation", "qty", strategy="above_max", min_value=1, max_value=20), lambda v: int(v) > 20),
        (corruption("RangeViolation", "qty", strategy="random"), lambda v: not 1 <= int(v) <= 9),
        (corruption("Scaling", "qty"), lambda v: int(v) % 100 == 0),
        (corruption("ValueReplacement", "note", strategy="cycle", replacement_values=["p", "q"]), lambda v: v in "pq"),
        (corruption("ValueReplacement", "qty", strategy="cycle", replacement_values={"qty": [0]}), lambda v: v == "0"),
        (
            corruption("ValueReplacement", "note", strategy="unique_template", template="{column}-{row_number:04d}"),
            lambda v: v.startswith("note-00") and len(v) == 9,
        ),
        (corruption("UniqueConstraintViolation", "id", strategy="exact_duplicates"), lambda v: 0 <= int(v) < 40),
        (corruption("FunctionalDependencyViolation", "note"), lambda v: v in ("abx", "cdx")),
        (corruption("StringTruncation", "note", truncation_length=2), lambda v: len(v) == 2),
        (corruption("DateFormatCorruption", "day", strategy="format_mixing"), lambda v: v.endswith("/01/2024")),
    ],
)
def test_a_recipe_changes_its_share_of_one_column(change, holds):
    file = "clone" / FOLDER / "shop/orders.csv"
    table = read_sample(file)
    remade = remake(Corruption.model_validate(change), open_sheet(file, table), table).to_bytes().decode()
    cells = [text.replace("\n", ",").split(",") for text in (ORDERS, remade)]
    changed = [(cells[0][at % 4], new) for at, (old, new) in enumerate(zip(*cells, strict=True)) if old != new]
    assert [(column, holds(new)) for column, new in changed] == [(change["columns"][0], True)] * 4
