"""Values worked out by hand, which both engines must give."""

import math
from datetime import date, datetime

import polars as pl
import pytest

from prismadv import Validator
from prismadv.tables import decode_records
from tests.support.suites import check, findings, holds, run, suite


def test_lengths_distributions_and_associations(engine):
    table = {
        "k": ["a", "a", "é😀", None, "long one"],
        "x": [1, 2, 3, None, 100],
        "y": [1.0, 3.0, 2.0, 9.0, None],
        "same": [0.1] * 5,
        "gone": [None] * 5,
    }
    cases = [
        (check("min_length", ">= 2", column="k"), ("violated", 1, [1, 2])),
        (check("max_length", "<= 2", column="k", where="x < 9"), ("passed", 2, [])),
        (check("max_length", column="x"), ("violated", None, [])),
        (check("max_length", column="gone"), ("not_applicable", None, [])),
        (check("entropy", "> 1", column="k"), ("passed", 1.5 * math.log(2), [])),
        (check("unique_value_ratio", columns=["k"]), ("violated", 2 / 3, [1, 2])),
        (check("approximate_quantile", "< 2", column="x", quantile=0.5), ("violated", 2, [])),
        (check("approximate_distinct_count", "== 3", column="k"), ("passed", 3, [])),
        (check("correlation", "> 0.6", columns=["x", "y"]), ("violated", 0.5, [])),
        (check("correlation", "<= 1", columns=["x", "same"]), ("violated", None, [])),
        (check("correlation", columns=["x", "gone"]), ("not_applicable", None, [])),
        (check("correlation", columns=["x", "k"]), ("violated", None, [1, 2, 3, 5])),
        (check("mutual_information", "> 0", columns=["k", "x"]), ("passed", 1.5 * math.log(2), [])),
        (check("mutual_information", columns=["k", "gone"]), ("not_applicable", None, [])),
        (check("functional_dependency", determinant=["k"], dependent="x"), ("violated", 2 / 3, [1, 2])),
        (check("functional_dependency", determinant=["k", "y"], dependent="x"), ("passed", 1, [])),
        (check("functional_dependency", determinant=["same"], dependent="y", where="x > 2"), ("violated", 0, [3, 5])),
    ]
    verdict = run(engine, table, *(constraint for constraint, _ in cases))
    assert findings(verdict) == [(status, pytest.approx(value), rows) for _, (status, value, rows) in cases]
    details = [result.detail for result in verdict.results]
    assert details[2] == "column 'x' is of type number, so it has no max length"
    assert "constant" in details[9]
    assert details[14] == "33.3% of the values of 'k' go with more than one 'x'"


def test_rounding_decides_no_verdict(engine):
    x = [0.1 * step for step in range(1, 11)]
    table = {
        "x": x,
        "line": [3.3 * value + 0.7 for value in x],
        "tenth": [0.1] * 10,
        "ledger": [0.1, 0.2, -0.3, *[0.0] * 7],
        "tiny": [1e-300] * 10,
        "whole": [2**51, 1 - 2**51, *[0] * 8],
    }
    cases = [
        (check("correlation", "== 1", columns=["x", "line"]), "passed"),
        (check("correlation", "< 1", columns=["x", "line"]), "violated"),
        (check("sum", "== 1", column="tenth"), "passed"),
        (check("mean", "== 0.1", column="tenth"), "passed"),
        (check("mean", "== 0.100000000001", column="tenth"), "violated"),
        (check("deviation", "> 0", column="tenth"), "violated"),
        (check("sum", "== 0", column="ledger"), "passed"),
        (check("mean", "> 0", column="tiny"), "passed"),
        (check("sum", "== 0", column="whole"), "violated"),
        (check("entropy", f"== {math.log(10)}", column="x"), "passed"),
        (holds("x < 0.75", "== 0.7"), "passed"),
    ]
    verdict = run(engine, table, *(constraint for constraint, _ in cases))
    assert [result.status for result in verdict.results] == [status for _, status in cases]


def test_membership_in_a_reference_table(engine):
    references = {
        "shops": pl.DataFrame({"id": [1, 2, 2, None], "town": ["Bari", "L'Aquila", "L'Aquila", "Pisa"]}),
        "days": pl.DataFrame({"day": ["2024-01-01", "never"], "at": [datetime(2024, 1, 2), None]}),
        "empty": pl.DataFrame({"id": []}),
    }
    table = {
        "id": [1, 2, 3, None],
        "odd": ["1", "two", "2", "1.5"],
        "half": [1.0, 1.5, 2.0, 2.0],
        "town": ["Bari", "Bari", "Pisa", "Pisa"],
        "day": [date(2024, 1, 1), date(2024, 1, 2), None, None],
        "gone": [None] * 4,
    }

    def member(*columns, of="shops", keys=(), **settings):
        return check("membership", columns=columns, reference=of, reference_columns=keys, **settings)

    cases = [
        (member("id"), ("violated", 2 / 3, [3])),
        (member("id", where="id < 3"), ("passed", 1, [])),
        (member("id", expect="== 0"), ("violated", 2 / 3, [1, 2])),
        (member("id", "town"), ("violated", 1 / 3, [2, 3])),
        (member("odd", keys=["id"]), ("violated", 0.5, [2, 4])),
        (member("half", keys=["id"]), ("violated", 0.75, [2])),
        (member("day", of="days"), ("violated", 0.5, [2])),
        (member("day", of="days", keys=["at"]), ("violated", 0.5, [1])),
        (member("gone", keys=["id"]), ("not_applicable", None, [])),
        (member("id", of="empty"), ("violated", 0, [1, 2, 3])),
        (member("day", keys=["id"]), ("violated", None, [])),
        (member("odd"), ("error", None, [])),
        (member("id", of="unknown"), ("error", None, [])),
    ]
    verdict = run(engine, table, *(constraint for constraint, _ in cases), references=references)
    assert findings(verdict) == [expected for _, expected in cases]
    assert verdict.results[0].detail == "1 of 3 values of 'id' are not in the reference table 'shops'"
    assert verdict.results[-1].detail == "no reference table named 'unknown' was supplied"


@pytest.mark.parametrize("name", ["../shops", "/data/shops", "shops.csv", "s3://bucket/shops", ""])
def test_a_suite_cannot_name_a_reference_by_path(name):
    with pytest.raises(ValueError, match="reference"):
        suite(check("membership", columns=["id"], reference=name))


def test_metrics_read_nested_fields(engine):
    records, _ = decode_records(
        [
            b'{"shop":{"id":1,"place":{"town":"Bari"}},"tags":["a"]}',
            b'{"shop":{"id":1,"place":{"town":"Pisa"}},"tags":[]}',
            b'{"shop":{"id":7},"tags":["a"]}',
            b'{"shop":null}',
        ]
    )
    verdict = run(
        engine,
        records,
        check("completeness", column="shop.place.town"),
        check("max_length", "== 4", column="shop.place.town"),
        check("functional_dependency", determinant=["shop.id"], dependent="shop.place.town"),
        check("membership", columns=["shop.id"], reference="shops", reference_columns=["id"]),
        check("mean", "== 3", column="shop.id", where="shop IS NOT NULL"),
        holds("tags[0] = 'a'", where="shop.id = 1"),
        references={"shops": pl.DataFrame({"id": [1]})},
    )
    assert findings(verdict) == [
        ("violated", 0.5, [3, 4]),
        ("passed", 4, []),
        ("violated", 0.5, [1, 2]),
        ("violated", 2 / 3, [3]),
        ("passed", 3, []),
        ("violated", 0.5, [2]),
    ]


def test_broken_constraints_leave_every_other_result_as_it_was(engine):
    table = {"n": [1, 2, 2], "k": ["a", "bb", None], "tags": [["a"], [], None]}
    sound = [holds("n > 1"), check("mean", column="n"), check("min_length", column="k"), check("entropy", column="n")]
    broken = [
        holds("absent > 0"),
        holds("tags > 3"),
        holds("element_at(tags, n - 1) = 'a'"),
        check("mean", column="n", where="tags"),
        check("approximate_quantile", column="k", quantile=0.5),
        check("membership", columns=["n"], reference="unknown"),
    ]
    alone, beside = Validator([suite(*sound)], engine), Validator([suite(*broken), suite(*sound)], engine)
    spoilt, unspoilt = beside.validate(pl.DataFrame(table))
    assert [unspoilt] == alone.validate(pl.DataFrame(table))
    assert {result.status for result in spoilt.results} == {"violated", "error"}


def test_what_was_seen_holds_no_sql():
    verdict = run("embedded", {"n": [1, 2, 3]}, holds("n % 2 = 1"), holds("n % 2 = 1", "<= 0.5"))
    assert [result.detail for result in verdict.results] == [
        "1 of 3 rows fail the condition on 'n'",
        "2 of 3 rows meet the condition on 'n'",
    ]


def test_a_column_can_be_a_lists_index(engine):
    table = {"s": ["a/b", "c/d"], "i": [2, 1]}
    assert findings(run(engine, table, holds("element_at(split(s, '/'), i) = 'b'"))) == [("violated", 0.5, [2])]
