"""Twins in many styles. Each is really run, so the suite is held against what the code does."""

import re
import runpy
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from prismadv import Validator
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.generation.evidence import gather
from prismadv.tables import read_sample, read_table
from tests.support.generation import suite_for

IMPORTS = """import argparse, contextlib, csv, dataclasses, functools, operator, pathlib
import numpy as np, pandas as pd
path = "orders.csv"
df = pd.read_csv(path)
rows = csv.DictReader(pathlib.Path(path).read_text().splitlines())
"""
ORDERS = [
    {"Qty": 1 + i % 7, "price": 2.5 + i % 31, "tier": ("gold", "basic")[i % 2], "note": f"n{i}"} for i in range(120)
]
# A fault, and code in which the robust twin also has the lines that start with a plus.
TWINS = {
    "dataclass defaults": (
        {"tier": "vip"},
        """
        @dataclasses.dataclass
        class Settings:
            rates: dict = dataclasses.field(default_factory=lambda: {"gold": 2, "basic": 1})
        rate = df.tier.map(Settings().rates)
        +rate = rate.fillna(0)
        print(rate)""",
    ),
    "eval in place": (
        {"Qty": 0},
        """
        +df.query("Qty > 0", inplace=True)
        df.eval("unit = price / Qty", inplace=True)
        print(df.unit)""",
    ),
    "a list of steps": (
        {"price": -4},
        """
        steps = [functools.partial(lambda d, name: d.pipe(lambda d, of: np.sqrt(d[of]), of=name), name="price")]
        +steps.insert(0, lambda d: d.assign(price=d.price.clip(lower=0)))
        print(functools.reduce(lambda d, step: step(d), steps, df))""",
    ),
    "tidied names": (
        {"Qty": 0},
        """
        df.columns = df.columns.str.strip().str.lower()
        +df = df[df.qty > 0]
        print([r["price"] / operator.itemgetter("qty")(r) for r in df.to_dict("records")])""",
    ),
    "melt": (
        {"Qty": None},
        """
        long = df.melt(id_vars="tier", value_vars=["Qty", "price"])
        +long = long.dropna(subset=["value"])
        print(long["value"].astype(int))""",
    ),
    "a spelt-out table": (
        {"tier": "vip"},
        """
        df = df.merge(pd.DataFrame({"tier": ["gold", "basic"], "fee": [1, 2]}), on="tier", how="left")
        +df = df.fillna({"fee": 0})
        print(df.fee)""",
    ),
    "chunks and a setting": (
        {"Qty": None},
        """
        parser = argparse.ArgumentParser()
        parser.add_argument("--count-column", default="Qty")
        for chunk in pd.read_csv(path, chunksize=500):
            counts = getattr(chunk, parser.parse_args([]).count_column)
        +    counts = counts.fillna(0)
            print(counts.astype(int))""",
    ),
    "a helper whose error is caught": (
        {"Qty": None},
        """
        def parse(row):
            return int(row["Qty"])
        counts, guard = [], contextlib.nullcontext()
        +guard = contextlib.suppress(ValueError)
        for row in rows:
            with guard:
                counts.append(parse(row))
        print(counts)""",
    ),
    "a spelling that pandas takes for missing": (
        {"tier": "N/A"},
        """
        +df["tier"] = df["tier"].fillna("")
        print([tier.upper() for tier in df["tier"]])""",
    ),
}


def write(rows):
    pd.DataFrame(rows, dtype=object).to_csv("orders.csv", index=False)


def suffers(code):
    results = []
    Path("task.py").write_text(code)
    try:
        with np.errstate(all="ignore"):
            runpy.run_path("task.py", {"print": results.append})
    except (ValueError, AttributeError, ZeroDivisionError):
        return True
    return pd.Series(results[0]).replace(np.inf, np.nan).isna().any()


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("style", TWINS)
def test_a_suite_rejects_what_the_code_suffers_from(style, robust, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fault, body = TWINS[style]
    code = IMPORTS + re.sub(r"(?m)^\+" if robust else r"(?m)^\+.*", "", textwrap.dedent(body))
    write(ORDERS)
    suite = generate_suite(Task(name="task", file="task.py", code=code), read_sample("orders.csv"))
    for change, harmful in (({"note": None}, False), (fault, not robust)):
        write([ORDERS[0] | change, *ORDERS[1:]])
        [verdict] = Validator([suite]).validate(read_table("orders.csv", suite.input))
        assert (suffers(code), verdict.decision == "reject") == (harmful, harmful)


@pytest.mark.parametrize(
    ("code", "reads"),
    [
        ("KMeans().fit(df.select_dtypes(exclude='object'))", {"Qty", "price"}),
        ("KMeans().fit(df.filter(regex='^pr|^Q'))", {"Qty", "price"}),
        ("KMeans().fit(df[df.columns.drop(['tier', 'note', 'Qty'])])", {"price"}),
        ("make_column_transformer((StandardScaler(), make_column_selector('^pr'))).fit(df)", {"price"}),
        ("print(df.groupby('tier').agg(top=pd.NamedAgg('price', 'max')))", {"tier", "price"}),
        ("print([{k.lower(): v for k, v in row.items()}['qty'] for row in rows])", {"Qty"}),
    ],
)
def test_columns_are_read_without_being_named(code, reads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(ORDERS)
    task = Task(name="task", file="task.py", code=IMPORTS + code)
    assert set(gather(task, read_sample("orders.csv")).flow.reads) == reads


def test_a_column_that_a_setting_names_puts_no_need_on_the_others():
    code = IMPORTS + "import settings\nprint(df[settings.COLUMN].astype(int))"
    assert not suite_for(code, ORDERS).constraints


def test_a_null_spelling_that_the_sample_has_as_a_value_stays_a_value(tmp_path):
    (tmp_path / "sample.csv").write_text("region\nNA\nEU\n")
    suite = generate_suite(Task(name="task", file="task.py", code=IMPORTS), read_sample(tmp_path / "sample.csv"))
    assert {"NA", "NULL"} & set(suite.input.nulls) == {"NULL"}


def test_no_warning_repeats_a_lookup_that_blocks():
    suite = suite_for("def f(rows):\n    return [{'gold': 2, 'basic': 1}[row['tier']] for row in rows]", ORDERS)
    assert [c.severity for c in suite.constraints if "one of" in c.label] == ["error"]
