import io

import polars as pl
import pytest

from prismadv.errors import InputError
from prismadv.evidence.faults import FAULTS, inject, open_sheet, spread_rows
from prismadv.evidence.profile import ColumnProfile
from prismadv.tables import read_sample


def sheet_of(file, content):
    file.write_bytes(content)
    return open_sheet(file, read_sample(file))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_delimited_text_changes_only_where_it_is_edited(tmp_path, separator):
    def spelled(text):
        return text.replace("|", separator).encode()

    text = '\ufeffid|"note"|price\r\n007|"a|\n""b"""|1.50\r\n008|5" nail|NA\r\n'
    sheet = sheet_of(tmp_path / "s.csv", spelled(text))
    assert sheet.to_bytes() == spelled(text)
    assert sheet.with_cells("price", {0: None}).to_bytes() == spelled(text.replace("1.50", ""))
    assert sheet.with_cells("id", {1: f"x{separator}"}).to_bytes() == spelled(text.replace("008", '"x|"'))
    assert sheet.without(["note"]).take([1]).to_bytes() == spelled("\ufeffid|price\r\n008|NA\r\n")


def test_json_lines_keep_their_numbers_and_nesting(tmp_path):
    sheet = sheet_of(tmp_path / "s.jsonl", b'{"a": 1.50, "b": {"c": 1}}\n\n{"a": 2e1, "b": {"c": 2}}\n')
    assert sheet.with_cells("b.c", {0: "x"}).to_bytes() == b'{"a":1.50,"b":{"c":"x"}}\n{"a": 2e1, "b": {"c": 2}}\n'
    assert sheet.without(["b.c"]).take([1]).to_bytes() == b'{"a":2e1,"b":{}}\n'


@pytest.mark.parametrize(
    ("cell", "values", "dtype"),
    [
        (None, [None, 2], pl.Int8),
        (0.5, [0.5, 2], pl.Float64),
        (999, [999, 2], pl.Float64),
        ("x", ["x", "2"], pl.String),
    ],
)
def test_a_parquet_column_widens_only_if_it_must(tmp_path, cell, values, dtype):
    content = io.BytesIO()
    pl.DataFrame({"a": [1, 2], "b": [3, 4]}).cast(pl.Int8).write_parquet(content)
    edited = pl.read_parquet(sheet_of(tmp_path / "s.parquet", content.getvalue()).with_cells("a", {0: cell}).to_bytes())
    assert (edited["a"].to_list(), edited.dtypes) == (values, [dtype, pl.Int8])


def test_a_folder_cannot_be_edited(tmp_path):
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "part.parquet")
    with pytest.raises(InputError, match="not one file"):
        open_sheet(tmp_path, read_sample(tmp_path))


@pytest.mark.parametrize(
    ("values", "faults"),
    [
        ([1, 2, 4, 4], "null text unseen zero negative huge fraction constant"),
        (["a", "b", "a", "b"], "null unseen constant case padding"),
        ([f"2024-01-0{day}" for day in range(1, 7)], "null format duplicate date constant padding"),
        ([None, None], "null"),
    ],
)
def test_faults_apply_where_they_make_sense_and_are_seeded(values, faults):
    column = ColumnProfile(pl.Series("c", values))
    made = {fault: cells for fault in FAULTS if (cells := inject(fault, column, [0], seed=3))}
    assert list(made) == faults.split()
    assert made == {fault: inject(fault, column, [0], seed=3) for fault in made}


def test_rows_are_spread_over_rare_categories():
    column = ColumnProfile(pl.Series("c", ["usual"] * 98 + ["rare", "rarer"]))
    assert {98, 99} < set(spread_rows([column], range(100), 3))
