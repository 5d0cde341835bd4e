"""Decoding only what suites read gives what decoding whole records gives."""

import json
import random
from datetime import date, datetime

import pytest

from prismadv.predicates.paths import parse_view
from prismadv.tables import decode_records, records, table_of_records
from prismadv.tables.names import select
from prismadv.tables.pruning import PrunedRecords
from prismadv.tables.views import Shredder

KEYS = ["a", "b", "c", "A", "a.b", "é"]
PLAIN = ["null", "true", "false", "0", "-0", "7", "2.0", "-0.0", "1e-999", '""', '"x"', '"é\\n"', '"{\\"a\\": [1]}"']
PLAIN += ['"\\\\"', '"]}\\""', '"[[{"', '"\\ud83d\\ude00"', str(2**53 + 1), str(2**63 - 1), str(-(2**63)), str(2**63)]
ODD = ["NaN", "-Infinity", "1e999", str(2**64), str(-(2**63) - 1), "9" * 20, "9" * 400, "9" * 5000, '"\\ud800"']
ODD += ['"\udcff"', '"\n"', "01", "1.", "[1,]", "tru", *("[" * n + '"]"' + "]" * n for n in (29, 30, 31, 32, 2000))]
NO_RECORDS = [None, b"", b" ", b"[]", b"1", b"null", b"{}{}", b"{}\n{}", b'{"a":', b"1}", b"\xef\xbb\xbf{}"]
PATHS = ["a", "b", "é", '"a.b"', "a.b", "a.b.c", "b.a", "a[*]", "a[*].b", "a[0].c", "a[-1]", "b[*][*]", "a[*].b[*].c"]
PATHS += ["c.json().a[*]", "a.b.json()", ""]
VIEWS = [f"{path}.{fact}()" for path in PATHS for fact in ("kind", "text", "number", "size", "value")]


def value(chance, depth, odd):
    if chance.random() < odd:
        return chance.choice(ODD)
    match chance.choice("oolssf" if depth else "sf"):
        case "o":
            return record(chance, depth - 1, odd)
        case "l":
            return f"[{','.join(value(chance, depth - 1, odd) for _ in range(chance.randrange(3)))}]"
        case "f":
            return f"{chance.getrandbits(chance.choice([8, 60, 90]))}e{chance.randint(-340, 270)}"
    return chance.choice(PLAIN)


def record(chance, depth, odd):
    """Keys may be repeated, and escaped."""
    keys = [json.dumps(key, ensure_ascii=chance.random() < 0.5) for key in chance.choices(KEYS, k=chance.randrange(7))]
    return "{" + chance.choice([",", " ,\n"]).join(f"{key}:{value(chance, depth, odd)}" for key in keys) + "}"


def described(series):
    return series.dtype, repr(series.to_list())


def assert_alike(table, whole, columns, views):
    assert table.rows == whole.rows
    for name in columns:
        if name not in whole.frame:
            assert table.frame.columns == whole.frame.columns
            continue
        assert described(table.frame[name]) == described(whole.frame[name])
        assert list(table.arrived_as.get(name, ())) == list(whole.arrived_as.get(name, ()))
    ours, theirs = Shredder(table), Shredder(whole)
    for name in views:
        assert described(ours.view(name)) == described(theirs.view(name)), name
        path = parse_view(name)[0]
        for row in range(len(ours.view(name))):
            assert repr(ours.value(path, path.scope, row)) == repr(theirs.value(path, path.scope, row))
    assert repr(table.records()) == repr(whole.records())


def test_random_batches_decode_as_whole_records_do():
    pruned = 0
    for seed in range(500):
        chance = random.Random(seed)
        odd, depth = chance.choice([0, 0, 0.03]), chance.randrange(4)
        values = [record(chance, depth, odd).encode(errors="surrogateescape") for _ in range(chance.randint(1, 6))]
        if chance.random() < 0.3:
            values.insert(chance.randint(0, len(values)), chance.choice(NO_RECORDS))
        columns = chance.sample(["a", "b", "é", "a.b", "b.c"], chance.choice([0, 0, 1, 2]))
        views = chance.sample(VIEWS, chance.choice([0, 2, 5]))
        table, undecodable = decode_records(values, columns + views)
        whole, expected = records._decode_whole(values, select(columns + views))
        assert undecodable == expected, seed
        # Summaries ask for views that no suite reads, and take some of the rows.
        assert_alike(table, whole, columns, views + chance.sample(VIEWS, 3))
        rows = range(0, table.rows, 2)
        assert_alike(table.take(rows), whole.take(rows), columns, views)
        pruned += isinstance(table.content, PrunedRecords)
    assert pruned > 150, "too few batches took the path under test"


@pytest.mark.parametrize("odd", ODD, ids=lambda text: ascii(text[:12]) + str(len(text)))
def test_a_field_that_nobody_reads_still_decides_whether_a_record_is_taken(odd):
    values = [b'{"a": 1}', f'{{"a": 2, "unread": {odd}}}'.encode(errors="surrogateescape")]
    table, undecodable = decode_records(values, ["a"])
    whole, expected = decode_records(values)
    assert (table.frame["a"].to_list(), undecodable) == (whole.frame["a"].to_list(), expected)


def test_what_suites_read_needs_no_whole_record(monkeypatch):
    monkeypatch.setattr(records, "_whole_records", lambda *_: pytest.fail("decoded whole"))
    monkeypatch.setattr(records, "_decode_whole", None)
    values = [b'{"n": 1, "to": {"zip": "1"}, "items": [{"qty": 2}, 3]}', b"oops", b'{"n": 2, "to": null, "items": {}}']
    views = {
        "to.kind()": ["object", "null"],
        "to.zip.text()": ["1", None],
        "items.size()": [2, 0],
        "items[*].qty.kind()": ["integer", "absent"],
    }
    table, undecodable = decode_records(values, ["n", *views])
    assert (list(undecodable), table.frame["n"].to_list()) == ([1], [1, 2])
    assert {name: Shredder(table).view(name).to_list() for name in views} == views


def test_a_key_that_json_must_escape_is_read():
    table, _ = decode_records([b'{"a\\"b": 1}'], ['a"b'])
    assert table.frame['a"b'].to_list() == [1]


def test_a_missing_column_is_looked_for_under_other_spellings():
    table, _ = decode_records([b'{"n": 1}', b'{"Net_KG": 2}'], ["n", "net kg"])
    assert table.frame.columns == ["n", "Net_KG"]
    table, _ = decode_records([b'{"n": 1}', b'{"other": 2}'], ["n", "net kg"])
    assert table.frame.columns == ["n"]
    assert isinstance(table.content, PrunedRecords)


@pytest.mark.parametrize("item", [1, 0.5, True, "a", date(2026, 3, 2), datetime(2026, 3, 2, 8), None])
def test_lists_keep_their_items(item):
    cells = [[item, None], None, [], [item]]
    assert table_of_records({"list": cell} for cell in cells).frame["list"].to_list() == cells
