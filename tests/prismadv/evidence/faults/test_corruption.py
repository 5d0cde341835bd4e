import csv
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prismadv.errors import InputError
from prismadv.evidence.faults import OPERATORS, Fault, change_of, corrupt, open_sheet, plan_faults
from prismadv.tables import read_sample

ROWS = 30
CSV = "id,city,country,nights,price,day,note\r\n" + "".join(
    f"{i + 1},{['Köln', 'Lyon', 'Bonn'][i % 3]},{['DE', 'FR', 'DE'][i % 3]},{i % 5 + 1},"
    f'{"" if i == 4 else f"{50 + i * 3.5:.2f}"},2024-03-{i % 28 + 1:02},"a, ""b"" {i}"\r\n'
    for i in range(ROWS)
)
COLUMNS = {
    "structure": ("price", "note"),
    "integrity": ("id", "note"),
    "numbers": ("nights", "id"),
    "text": ("city", "country"),
    "format": ("day",),
    "dependency": ("city", "country"),
    "relation": ("nights", "price"),
    "type": ("price",),
}


def fault_of(name, **fields):
    operator = OPERATORS[name]
    return Fault(
        operator=name, columns=COLUMNS.get(name, COLUMNS[operator.family]) if operator.columns else (), **fields
    )


def records(content):
    return list(csv.DictReader(io.StringIO(content.decode(), newline="")))


def opened(file):
    table = read_sample(file)
    return open_sheet(file, table), table


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    file = tmp_path_factory.mktemp("faults") / "stays.csv"
    file.write_bytes(CSV.encode())
    return opened(file)


@pytest.mark.parametrize("name", [name for name, operator in OPERATORS.items() if operator.family != "tree"])
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32), share=st.floats(0.001, 0.9))
def test_an_operator_is_repeatable_and_stays_within_its_columns_and_rows(sample, name, seed, share):
    fault = fault_of(name, share=share)
    content = corrupt(*sample, [fault], seed).to_bytes()
    assert content == corrupt(*sample, [fault], seed).to_bytes() != CSV.encode()
    change = change_of(sample[1], fault, seed)
    before, after = records(CSV.encode()), records(content)
    limit = ROWS if OPERATORS[name].ignores_share else max(2 if name == "time_order" else 1, round(share * ROWS))
    if not fault.columns and name != "add_column":
        times = {"drop_rows": 0, "repeat_rows": 2}[name]
        assert len(change.rows) == limit
        assert after == [r for row, r in enumerate(before) for _ in range(times if row in change.rows else 1)]
        return
    pairs = enumerate(zip(before, after, strict=True))
    changed = {(row, key) for row, (old, new) in pairs for key in old | new if old.get(key) != new.get(key)}
    assert {key for _, key in changed} <= set(fault.columns or ["extra_1"])
    assert all(sum(key == column for _, key in changed) <= limit for column in fault.columns)
    if change.cells:
        assert sorted({row for row, _ in changed}) == change.rows
        lines = zip(CSV.splitlines(True)[1:], content.decode().splitlines(True)[1:], strict=True)
        assert all(old == new for row, (old, new) in enumerate(lines) if row not in change.rows)


def test_operators_do_what_their_names_say(sample):
    def after(name, **fields):
        return pl.read_csv(corrupt(*sample, [fault_of(name, **fields)]).to_bytes())

    before = sample[1].frame
    assert after("duplicate_keys")["id"].n_unique() == ROWS - 3
    assert (after("foreign_keys")["id"] > ROWS).sum() == 3
    assert after("dependency").select("city", "country").n_unique() > 3
    assert after("relation").filter(pl.col("nights") > pl.col("price")).height == 3
    assert after("scale", share=1, options={"factor": 7})["id"].equals(before["id"] * 7)
    assert (after("shift", share=1)["id"] - before["id"]).n_unique() == 1
    assert after("range")["nights"].is_between(1, 5).sum() == ROWS - 3
    assert set(after("lost_category")["country"]) == {"DE"}
    assert set(after("truncation", share=1, options={"length": 1})["city"]) == set("KLB")
    assert after("date_format", share=1)["day"][0] == "01/03/2024"
    assert sorted(after("time_order", share=0.5)["day"]) == sorted(before["day"])


def test_another_seed_takes_other_rows(sample):
    assert len({tuple(change_of(sample[1], fault_of("nulls"), seed).rows) for seed in range(3)}) == 3


@pytest.mark.parametrize(
    ("operator", "columns", "reason"),
    [
        ("scale", ["city"], "needs numbers, and city holds text, such as 'Köln' in row 1"),
        ("duplicate_keys", ["city"], "needs a unique key"),
        ("dependency", ["country", "city"], "country does not determine"),
        ("time_order", ["city"], "needs different dates"),
        ("skew", ["note"], "a few repeated categories"),
        ("nulls", ["town"], "no column 'town'"),
    ],
)
def test_a_fault_that_does_not_apply_says_why(sample, operator, columns, reason):
    with pytest.raises(InputError, match=reason):
        corrupt(*sample, [Fault(operator=operator, columns=columns)])


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_planned_faults_are_varied_and_apply_in_every_format(sample, tmp_path, suffix):
    frame = sample[1].frame.with_columns(pl.col("day").str.to_date(), paid=pl.col("id") % 2 == 0)
    file, copy = tmp_path / f"stays.{suffix}", tmp_path / f"copy.{suffix}"
    (frame.write_parquet if suffix == "parquet" else frame.write_ndjson)(file)
    sheet, table = opened(file)
    faults = plan_faults(table, 45, 1)
    assert faults == plan_faults(table, 45, 1) and len({fault.operator for fault in faults}) >= 28
    for fault in faults:
        copy.write_bytes(corrupt(sheet, table, [fault], 1).to_bytes())
        assert not read_sample(copy).frame.equals(table.frame), fault
    assert {name for fault in plan_faults(table, 9, 1, ["city"]) for name in fault.columns} == {"city"}
