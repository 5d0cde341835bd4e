import json

import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.errors import InputError
from prismadv.evidence.faults import OPERATORS, Fault, corrupt, open_sheet, plan_faults
from prismadv.tables import read_sample

LINE = '{"id":"7","a.b":1.50,"a":{"b":2},"items":[{"qty":1},{"qty":2},3],"grid":[[1,2],[3]]}'
BARE = '{"a": null, "items": "none"}'


def opened(file, text):
    file.write_text(text)
    table = read_sample(file)
    return open_sheet(file, table), table


@pytest.mark.parametrize(
    ("fault", "old", "new"),
    [
        ("nulls:a.b", '"b":2', '"b":null'),
        ('nulls:"a.b"', "1.50", "null"),
        ("absent_key:a.b", '"b":2', ""),
        ("drop_column:items[*].qty", '{"qty":1},{"qty":2}', "{},{}"),
        ('as_text:"a.b"', "1.50", '"1.50"'),
        ('as_list:"a.b"', "1.50", "[1.50]"),
        ("as_text:a", '{"b":2}', '"oops"'),
        ("as_number:id", '"7"', "7"),
        ("as_boolean:id", '"7"', "true"),
        ("as_object:id", '"7"', '{"value":"7"}'),
        ("scale:items[*].qty", '1},{"qty":2}', '100},{"qty":200}'),
        ("zeros:items[-2].qty", '{"qty":2}', '{"qty":0}'),
        ("scale:grid[*][*]", "[[1,2],[3]]", "[[100,200],[300]]"),
        ("empty_list:grid[*]", "[[1,2],[3]]", "[[],[]]"),
        ("shorter_list:items", ",3],", "],"),
        ('relation:"a.b", a.b', '1.50,"a":{"b":2}', '2,"a":{"b":1.5}'),
    ],
)
def test_a_fault_changes_its_path_and_only_where_the_path_can_be(tmp_path, fault, old, new):
    (tmp_path / "in.jsonl").write_text(f"{LINE}\n{BARE}\n")
    arguments = [str(tmp_path / "in.jsonl"), "-o", str(tmp_path / "out.jsonl"), "--fault", fault, "--share", "1"]
    assert CliRunner().invoke(cli, ["corrupt", *arguments], catch_exceptions=False).exit_code == 0
    first, second = (tmp_path / "out.jsonl").read_text().splitlines()
    assert first == LINE.replace(old, new)
    assert json.loads(second) == json.loads(BARE)


def test_a_place_that_an_earlier_fault_removed_stays_away(tmp_path):
    faults = [
        Fault(operator=name, columns=[path], share=1)
        for name, path in [("empty_list", "grid"), ("zeros", "grid[*][*]")]
    ]
    assert json.loads(corrupt(*opened(tmp_path / "s.jsonl", LINE), faults).to_bytes())["grid"] == []


@pytest.mark.parametrize(
    ("name", "text", "operator", "columns", "reason"),
    [
        ("s.csv", "a,b\n1,2\n", "absent_key", ["a"], "needs JSON Lines"),
        ("s.jsonl", LINE, "absent_key", ["items[*]"], "an item has no key"),
        ("s.jsonl", LINE, "empty_list", ["id"], "needs lists with items"),
        ("s.jsonl", LINE, "nulls", ["items[*].price"], "no column 'items.*only 'id'"),
        ("s.jsonl", LINE, "relation", ["a.b", "items[*].qty"], "not in the items of the same list"),
    ],
)
def test_a_fault_that_does_not_apply_says_why(tmp_path, name, text, operator, columns, reason):
    with pytest.raises(InputError, match=reason):
        corrupt(*opened(tmp_path / name, text), [Fault(operator=operator, columns=columns)])


def test_planned_faults_reach_into_a_tree_and_each_changes_it(tmp_path):
    sheet, table = opened(tmp_path / "s.jsonl", f"{LINE}\n{BARE}\n" * 10)
    faults = plan_faults(table, 80, 1)
    assert {fault.operator for fault in faults} >= {name for name, o in OPERATORS.items() if o.family == "tree"}
    assert {name for fault in faults for name in fault.columns} >= {"a", '"a.b"', "items[*].qty", "grid[*][*]"}
    for fault in faults:
        assert list(map(json.loads, corrupt(sheet, table, [fault], 1).to_bytes().splitlines())) != table.records(), (
            fault
        )
