from datetime import time
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from prismadv.errors import InputError
from prismadv.suites.suite import InputOptions
from prismadv.tables import as_table, decode_records, read_sample, read_table
from prismadv.tables.json_values import MAX_NESTING
from prismadv.tables.records import MAX_MESSAGE_BYTES


@pytest.fixture
def saved(tmp_path):
    def save(content, name="batch.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        "id,town,kg\n1,Bari,2.5\n2,,3\n",
        "id;town;kg\r\n1;Bari;2.5\r\n2;;3",
        "\ufeffid\ttown\tkg\r1\tBari\t2.5\r2\t\t3\r",
        "sep=|\nid|town|kg\n1|Bari|2.5\n2||3\n",
        "Weights by town\n\nid;town;kg\n1;Bari;2.5\n2;;3\n",
        "Weights,,\n,,\nid,town,kg\n\n1,Bari,2.5\n,,\n  \n2,,3\n\n",
        '"id","town","kg"\n"1","Bari","2.5"\n"2","","3"\n',
        "id,town,kg,\n1,Bari, 2.5,\n2,,3,\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, content):
    frame = read_table(saved(content), InputOptions(separator=",")).frame
    assert frame.to_dict(as_series=False) == {"id": [1, 2], "town": ["Bari", None], "kg": [2.5, 3.0]}


def test_one_column_keeps_separators_in_its_values(saved):
    assert read_table(saved("tags\na|b\nc|d\n")).frame["tags"].to_list() == ["a|b", "c|d"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("a,b\n1,2\n3\n", "b.csv", "row 2 has 1 fields where the header has 2"),
        ("a,b\n1,2,3\n", "b.csv", "row 1 has 3 fields"),
        ("a,a\n1,2\n", "b.csv", "2 columns are named 'a'"),
        ("", "b.csv", "no header"),
        (b"town\nK\xf6ln\n", "b.csv", "--encoding"),
        ('{"a":1}\n\n[1]\n', "b.jsonl", "line 3 is not a JSON object"),
        ("a,b", "b.parquet", "cannot read"),
    ],
)
def test_an_unreadable_file_names_the_cause(saved, content, name, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content, name))


def test_an_odd_value_changes_no_other(saved):
    frame = read_table(saved("zip,n,big,ok\n01067,1.50,1,TRUE\n80331,NA,99999999999999999999,false\n")).frame
    assert frame.rows() == [("01067", "1.50", "1", True), ("80331", "NA", "99999999999999999999", False)]


def test_a_sample_sets_how_batches_are_read(saved):
    sample = read_sample(saved("zip;n;drug\n01067;NA;None\n80331;2;aspirin\n"))
    assert sample.options == InputOptions(separator=";", nulls=("NA",), text_columns=("zip", "drug"))
    assert read_table(saved("zip;n;drug\n80331;NA;None\n"), sample.options).frame.rows() == [("80331", None, "None")]
    with pytest.raises(InputError, match="no rows"):
        read_sample(saved("a,b\n"))


def test_undecodable_records_are_named_and_the_rest_kept():
    deep = b'{"a":' * (MAX_NESTING + 1) + b"1" + b"}" * (MAX_NESTING + 1)
    large = b'{"a":"' + b"x" * MAX_MESSAGE_BYTES + b'"}'
    bad = [b"\xff", b"[1]", None, deep, large, b'{"a":"\\ud800"}', b"[" * 100_000]
    table, undecodable = decode_records([b'{"a":1.5}', *bad, b'{"a":NaN}'])
    assert table.frame["a"].to_list() == [1.5, None]
    assert list(undecodable) == [1, 2, 3, 4, 5, 6, 7]
    assert "nested deeper" in undecodable[4]
    assert "larger than" in undecodable[5]


def test_only_the_wanted_columns_are_built():
    table, _ = decode_records([b'{"x":1}', b'{"N":true,"geo":{"lat":1,"lon":2}}'], ["n", "geo.lat"])
    assert table.frame.columns == ["N", "geo", "geo.lat"]
    assert decode_records([b'{"x":1}'], ["n"])[0].rows == 1


def test_mixed_values_keep_their_spelling():
    table, _ = decode_records([b'{"a":1,"b":[1],"c":1}', b'{"a":true,"b":["x",{}],"c":18446744073709551615}'])
    assert table.frame.rows() == [("1", ["1"], "1"), ("true", ["x", "{}"], "18446744073709551615")]


def test_typed_tables_are_reduced_to_the_engines_types():
    frame = pl.DataFrame(
        {
            "small": pl.Series([1], dtype=pl.UInt8),
            "single": pl.Series([0.1], dtype=pl.Float32),
            "kind": pl.Series(["a"], dtype=pl.Categorical),
            "clock": [time(9)],
            "bytes": [b"\xff"],
            "list": [[0.5]],
        }
    )
    assert as_table(frame).frame.rows() == [(1, 0.1, "a", "09:00:00", r"b'\xff'", [0.5])]
    objects = pd.DataFrame({"fee": [Decimal("0.5"), None], 7: [1, "12"], "n": pd.array([1, None], dtype="Int32")})
    table = as_table(objects)
    assert table.frame.rows() == [(0.5, "1", 1), (None, "12", None)]
    assert table.arrived_as["7"].to_list() == ["number", "text"]


@pytest.mark.parametrize("number", [10**30, -(10**30), 2**64, 2**64 - 1, -(2**63), -(2**63) - 1])
def test_a_long_integer_is_read_alike_beside_nan(number):
    alone, beside = (decode_records([b'{"x":%d,"y":%b}' % (number, other)]) for other in (b"null", b"NaN"))
    assert (beside[0].frame["x"].to_list(), beside[1]) == (alone[0].frame["x"].to_list(), {})
