import json
import math
import random
from dataclasses import replace
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest

from prismadv.errors import InputError
from prismadv.predicates.paths import FieldPath, Move
from prismadv.suites.suite import InputOptions
from prismadv.tables import as_table, decode_records, read_table, table_of_records
from prismadv.tables.views import Shredder

FACTS = ("kind", "text", "number", "size", "value")
KEYS = ["a", "b", "A", "a.b", "", "é`"]
SCALARS = [None, True, False, 0, -3, 2**63 - 1, 2**70, 2.0, -0.5, 1e-7, "", "x", "12", "né", "[1", "null"]
GONE = object()


def view_of(table, name):
    return Shredder(table).view(name)


def random_value(chance, depth):
    pick = chance.random() if depth else 1
    if pick < 0.3:
        return random_object(chance, depth - 1)
    if pick < 0.6:
        return [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    return json.dumps(random_value(chance, depth - 1)) if pick < 0.7 else chance.choice(SCALARS)


def random_object(chance, depth):
    return {key: random_value(chance, depth) for key in KEYS if chance.random() < 0.5}


def walk(value, steps, trail=()):
    """Each value at the path, with the indexes of the items that lead to it."""
    if not steps:
        return [(trail, value)]
    step, *rest = steps
    if step is Move.EACH:
        items = value if isinstance(value, list) else []
        return [found for index, item in enumerate(items) for found in walk(item, rest, (*trail, index))]
    try:
        if step is Move.PARSE:
            value = json.loads(value)
        else:
            value = value[step] if isinstance(value, list if isinstance(step, int) else dict) else GONE
    except (LookupError, TypeError, ValueError):
        value = GONE
    return walk(value, rest, trail)


def assert_views_match_a_walk(table, records, path):
    values = [value for record in records for _, value in walk(record, path.steps)]
    kind, text, number, size, written = (view_of(table, path.view(fact)) for fact in FACTS)
    names = {type(None): "null", bool: "boolean", int: "integer", float: "float", str: "text", list: "list"}
    assert kind.to_list() == ["absent" if v is GONE else names.get(type(v), "object") for v in values], path
    assert text.to_list() == [v if isinstance(v, str) else None for v in values], path
    assert size.to_list() == [len(v) if isinstance(v, str | list | dict) else None for v in values], path
    numbers = [v if isinstance(v, int | float) else None for v in values]
    fits = all(v is None or (isinstance(v, int) and abs(v) < 2**63) for v in numbers)
    assert number.to_list() == [v if fits or v is None else float(v) for v in numbers], path
    assert [c.dtype for c in (kind, text, size, written)] == [pl.String, pl.String, pl.Int64, pl.String]
    assert number.dtype == (pl.Int64 if fits else pl.Float64), path
    for value, spelt in zip(values, written, strict=True):
        assert (spelt is None) == (value is None or value is GONE), path
        assert spelt is None or (spelt if isinstance(value, str) else json.loads(spelt)) == value, path


@pytest.mark.parametrize("seed", range(10))
def test_shredding_agrees_with_a_plain_walk(seed):
    chance = random.Random(seed)
    records = [random_object(chance, 4) for _ in range(chance.choice([1, 3, 40]))]
    table, _ = decode_records([json.dumps(record).encode() for record in records])
    assert table.records() == records
    for _ in range(60):
        steps = chance.choices([*KEYS, 0, 1, -1, Move.EACH, Move.EACH, Move.EACH, Move.PARSE], k=chance.randrange(4))
        path = FieldPath((chance.choice(KEYS), *steps))
        assert_views_match_a_walk(table, records, path)
        if path.scope.steps:
            outer = path.scope.parent
            scoped = Shredder(table).table(path.scope, [path.view("kind"), outer.view("size")])
            lists = [v for record in records for _, v in walk(record, outer.steps) if isinstance(v, list)]
            assert scoped.frame[outer.view("size")].to_list() == [len(items) for items in lists for _ in items]


TYPED = {
    "n": [1, None, 7_100_000_000_000_000_001],
    "x": [2.0, math.nan, 0.5],
    "whole": [2.0, None, -1.0],
    "s": ["12", None, "né"],
    "b": [True, None, False],
    "day": [date(2024, 3, 1), None, None],
    "at": [datetime(2024, 3, 1, 12), None, None],
    "nothing": [None, None, None],
    "geo.lat": [1.5, None, 3.0],
    "o": [{"k": 1, "tags": ["a"]}, None, {"k": None, "tags": []}],
    "items": [[{"q": 1.0}, {"q": 2.5}], [], None],
}
REBUILT = TYPED | {
    "x": [2, None, 0.5],
    "whole": [2, None, -1],
    "day": ["2024-03-01", None, None],
    "at": ["2024-03-01T12:00:00", None, None],
    "geo.lat": [1.5, None, 3],
    "items": [[{"q": 1}, {"q": 2.5}], [], None],
    "geo": [{"lat": 1.5}, {"lat": None}, {"lat": 3}],
}


@pytest.mark.parametrize("source", ["polars", "arrow", "pandas", "parquet", "selected"])
def test_typed_sources_are_rebuilt_alike(source, tmp_path):
    frame = pl.DataFrame(TYPED)
    frame.write_parquet(tmp_path / "t.parquet")
    records = [dict(zip(REBUILT, row, strict=True)) for row in zip(*REBUILT.values(), strict=True)]
    paths = [FieldPath((name,)) for name in [*REBUILT, "lacking", "N"]]
    paths += map(FieldPath, [("geo", "lat"), ("o", "k"), ("o", "tags", Move.EACH), ("items", Move.EACH, "q"), ("n", 0)])
    table = {
        "polars": lambda: as_table(frame),
        "arrow": lambda: as_table(frame.to_arrow()),
        "pandas": lambda: as_table(pd.DataFrame(TYPED, dtype=object)),
        "parquet": lambda: read_table(tmp_path / "t.parquet"),
        "selected": lambda: as_table(frame, [path.view("kind") for path in paths]),
    }[source]()
    assert json.dumps(table.records()) == json.dumps(records)
    assert table.take([2, 0]).records() == [records[2], records[0]]
    for path in paths:
        assert_views_match_a_walk(table, records, path)


def test_each_cell_of_a_csv_has_its_own_kind(tmp_path):
    file = tmp_path / "t.csv"
    file.write_text(
        "n,x,code,long\n1,1.0,12,1\nabc,2.5,A1,123456789012345678901234\n2.5,,7,\nTRUE,3,,\n007,4,,\n,5,,\n"
    )
    table = read_table(file, InputOptions(text_columns=("code",)))
    records = table.records()
    assert json.dumps([record["n"] for record in records]) == '[1, "abc", 2.5, true, "007", null]'
    assert json.dumps([record["x"] for record in records]) == "[1, 2.5, null, 3, 4, 5]"
    assert [record["code"] for record in records[:3]] == ["12", "A1", "7"]
    assert records[1]["long"] == 123456789012345678901234
    for name in ("x", "code", "long"):
        assert_views_match_a_walk(table, records, FieldPath((name,)))
    assert view_of(table, "n.kind()").to_list() == ["integer", "text", "float", "boolean", "text", "null"]
    assert view_of(table, "n.number()").to_list() == [1, None, 2.5, 1, None, None]
    assert view_of(table.take([0, 1, 3]), "n.number()").dtype == pl.Int64


def test_taking_rows_keeps_records_and_frame_in_step():
    records = [{"a": 1}, {"a": "x", "b": None}, {}]
    part = table_of_records(records).take(range(1, 3))
    assert (part.records(), part.frame["a"].to_list()) == (records[1:], ["x", None])
    assert part.arrived_as["a"][0] == "text"
    assert table_of_records([{}, {}]).take([1]).rows == 1


def test_another_frame_is_never_given_the_old_records():
    table = table_of_records([{"a": 1, "o": {"k": 1}}, {"a": 2, "o": None}])
    changed = replace(table, frame=table.frame.with_columns(a=pl.col("a") * 10))
    assert changed.records() == [{"a": 10, "o": {"k": 1}}, {"a": 20, "o": None}]


def test_decoding_builds_no_column_that_only_views_read():
    table, _ = decode_records([b'{"a": {"b": 1}, "c": 2}'], ["a.b.number()", "c"])
    assert table.frame.columns == ["c"]
    assert view_of(table, "a.b.number()").to_list() == [1]


def test_numbers_that_no_column_holds():
    texts = [b'{"n": NaN}', b"broken", b'{"n": -9223372036854775809}', b'{"n": 1%s}' % (b"0" * 400)]
    table, undecodable = decode_records([*texts, b'{"n": 1%s}' % (b"0" * 5000)])
    assert list(undecodable) == [1, 4]
    assert view_of(table, "n.kind()").to_list() == ["float", "integer", "integer"]
    assert view_of(table, "n.number()").to_list() == [None, -(2.0**63), math.inf]
    assert view_of(table, "n.value()").to_list() == ["NaN", "-9223372036854775809", str(10**400)]


def test_an_ordinary_name_is_no_view():
    with pytest.raises(InputError, match="no view"):
        view_of(table_of_records([]), "qty")


def test_a_long_file_keeps_its_long_integers(tmp_path):
    records = [{"n": n if n % 1500 else 10**25 + n} for n in range(1, 3200)]
    (tmp_path / "t.jsonl").write_text("\n" * 1200 + "\n".join(map(json.dumps, records)))
    assert read_table(tmp_path / "t.jsonl").records() == records
