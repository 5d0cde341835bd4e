from itertools import islice, product

import polars as pl
import pytest

from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables.memory import as_table
from prismadv.validation.validator import Validator

CODES = ["".join(letters) for letters in islice(product("ABCDEF", repeat=3), 150)]
SHOPS = pl.DataFrame({"shop": range(150), "depot": CODES, "gate": CODES, "zone": ["north", "south"] * 75})
ORDERS = pl.DataFrame({"shop": [n % 150 for n in range(300)], "area": ["north"] * 300})
CODE = """
import pandas as pd
orders, shops = pd.read_csv("orders.csv"), pd.read_csv("shops.csv")
both = orders.merge(shops[["shop", "depot", "gate", "zone"]], on="shop", how="left")
{}
both.drop(columns=["gate"]).to_csv("out.csv")
"""
GAP, SMALL = (lambda _: None), (lambda column: column.str.to_lowercase())


@pytest.mark.parametrize(
    ("line", "table", "column", "change", "rows", "decision"),
    [
        ("", "shops", "depot", GAP, 30, "reject"),
        ("", "shops", "depot", SMALL, 30, "reject"),
        ("", "shops", "depot", GAP, 2, "pass"),
        ("", "shops", "gate", GAP, 30, "pass"),
        ("", "shops", "zone", lambda _: pl.lit("east"), 30, "pass"),
        ("both['depot'] = both['depot'].fillna('XXX')", "shops", "depot", GAP, 30, "pass"),
        ("both['depot'] = both['depot'].str.upper()", "shops", "depot", SMALL, 30, "pass"),
        ("both['area'] = both['zone'].fillna(both['area'])", "orders", "area", GAP, 30, "pass"),
    ],
)
def test_a_looked_up_value_keeps_its_form_unless_the_task_drops_or_mends_it(
    line, table, column, change, rows, decision
):
    tables = {"orders": ORDERS, "shops": SHOPS}
    task = Task(name="job", file="job.py", code=CODE.format(line))
    suite = generate_suite(task, {name: as_table(frame) for name, frame in tables.items()})
    changed = pl.when(pl.int_range(pl.len()) < rows).then(change(pl.col(column))).otherwise(column).alias(column)
    [verdict] = Validator([suite]).validate(tables | {table: tables[table].with_columns(changed)})
    assert verdict.decision == decision


def test_a_lookup_must_have_each_key_once_however_the_other_side_computes_its_key():
    code = CODE.format("").replace(
        "both = ", "import tidy\norders['shop'] = orders['shop'].map(lambda s: tidy.key(s))\nboth = "
    )
    suite = generate_suite(
        Task(name="job", file="job.py", code=code), {"orders": as_table(ORDERS), "shops": as_table(SHOPS)}
    )
    batches = [{"orders": ORDERS, "shops": shops} for shops in (SHOPS, pl.concat([SHOPS, SHOPS.head(30)]))]
    assert [Validator([suite]).validate(batch)[0].decision for batch in batches] == ["pass", "reject"]
