from random import Random

import pytest

from prismadv.evidence.profile import RecordTree, discriminators, profile_columns
from prismadv.evidence.profile.regularities import regularities_of
from prismadv.evidence.profile.relations import relations_of
from prismadv.tables import table_of_records

RECORDS = [
    {"a.b": "x", "a": {"b": 1}, "items": [{"qty": 1}, {"qty": 2.5}, {}, {"qty": None}], "grid": [[1], [2, 3]]},
    {"a": None, "items": []},
] * 30


def test_fields_in_lists_and_literal_keys_have_profiles():
    sample = table_of_records(RECORDS)
    profile = profile_columns(sample)
    assert profile.keys() - set(sample.frame.columns) == {
        '"a.b"',
        "items[*]",
        "items[*].qty",
        "grid[*]",
        "grid[*][*]",
    }
    assert (profile["items[*].qty"].ends, profile["grid[*][*]"].ends) == ((1, 2.5), (1, 3))
    assert profile["items[*].qty"].json_kinds == {"integer": 30, "float": 30, "absent": 30, "null": 30}
    assert profile['"a.b"'].categories == {"x": 30}
    assert "in JSON 30 object + 30 null" in profile["a"].describe(with_values=False)


def test_a_field_without_a_column_has_no_regularities():
    profile = profile_columns(table_of_records(RECORDS))
    assert list(regularities_of(profile["items[*].qty"])) == []
    assert list(relations_of(profile["grid[*][*]"], profile["items[*].qty"])) == []


def events(count, seed, shaped=True):
    random = Random(seed)
    for row in range(count):
        kind = ("created", "paid", "gone")[row % 3]
        record = {"id": f"e{row}", "region": random.choice("ns"), "meta": {"type": kind}, "order": 1, "payment": None}
        record |= {"coupon": "c"} if random.random() < 0.3 else {}
        yield record | ({"order": None, "payment": {"method": "card", "fee": 1}} if shaped and kind == "paid" else {})


@pytest.mark.parametrize("count", [9, 60, 9000])
def test_the_field_that_explains_the_shape_tells_the_kinds(count):
    best = discriminators(RecordTree([*events(count, seed=1), {"id": "untyped"}]))[0]
    assert str(best.path) == "meta.type"
    assert list(best.rows) == ["created", "paid", "gone", None]
    assert best.rows["paid"] == list(range(1, count, 3))


def test_fields_that_are_optional_at_random_make_no_kinds():
    assert [seed for seed in range(50) if discriminators(RecordTree(list(events(60, seed, shaped=False))))] == []
