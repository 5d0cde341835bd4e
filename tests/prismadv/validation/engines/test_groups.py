"""Checks on groups, with values worked out by hand, which both engines must give."""

import polars as pl
import pytest

from prismadv.interchange.export import TARGETS
from tests.support.suites import check, findings, run, suite

TABLE = {
    "shop": ["a", "a", "a", "b", "b", None, "c"],
    "day": [1, 1, 2, 1, 1, 1, None],
    "qty": [1, 2, 2, 3, -3, 5, None],
    "net": [0.1, 0.2, -0.3, 0.1, 0.2, 1e-30, 2.0],
    "gone": [None] * 7,
    "tags": [["x"]] * 7,
}


def each(having, expect="== 1", by=("shop",), **fields):
    return check("group_compliance", expect, by=by, having=having, **fields)


def test_conditions_on_groups(engine):
    cases = [
        (each("count(*) >= 2"), ("violated", 1 / 2, [6, 7])),
        (each("count(*) >= 2", null_keys="dropped"), ("violated", 2 / 3, [7])),
        (each("count(*) = 2", by=["shop", "day"], null_keys="dropped"), ("violated", 2 / 3, [3])),
        (each("sum(qty) <> 0"), ("violated", 1 / 2, [4, 7])),
        (each("sum(qty) <> 0", where="qty > 0"), ("passed", 1, [])),
        (each("sum(net) = 0 OR avg(net) = 0.15", "== 0"), ("violated", 1 / 2, [1, 4])),
        (each("count(DISTINCT qty) = count(qty) AND count_if(day = 1) > 0"), ("violated", 1 / 2, [1, 7])),
        (each("max(qty * 1.5) - min(qty) = 2 OR min(shop) = 'c'", ">= 0.5"), ("passed", 1 / 2, [])),
        (each("max(gone) IS NULL AND count(DISTINCT gone) = 0", by=["gone", "tags"]), ("passed", 1, [])),
        (each("count(*) > 9", where="qty > 9"), ("not_applicable", None, [])),
        (each("count(*) > 9", min_rows=8), ("not_applicable", 0, [])),
        (each("sum(tags) > 0"), ("violated", None, [])),
        (each("min(tags) IS NULL"), ("violated", None, [])),
        (each("sum(lost) > 0"), ("violated", None, [])),
    ]
    verdict = run(engine, TABLE, *(constraint for constraint, _ in cases))
    assert findings(verdict) == [(status, pytest.approx(value), rows) for _, (status, value, rows) in cases]
    assert verdict.results[2].detail == (
        "33.3% of the groups by 'shop', 'day' fail count(*) = 2, such as the one where shop is 'a' and day is 2"
    )


def test_a_generated_condition_is_not_quoted():
    generated = each("COALESCE(coalesce(sum(qty), 0) <> 0, TRUE)", by=["shop"]) | {"origin": "code"}
    [result] = run("embedded", pl.DataFrame({"shop": ["a", "b"], "qty": [1, 0]}), generated).results
    assert result.detail == "50% of the groups by 'shop' fail the condition, such as the one where shop is 'b'"


@pytest.mark.parametrize(
    ("having", "problem"),
    [
        ("qty > 0", "must stand inside an aggregate"),
        ("true", "needs an aggregate"),
        ("sum(max(qty)) > 0", "'max' is not allowed"),
        ("sum(DISTINCT qty) > 0", "is not allowed"),
        ("count(DISTINCT qty, day) > 0", "takes one argument"),
        ("max(reflect('a', 'b')) > 0", "'reflect' is not allowed"),
        ("sum(qty) OVER () > 0", "a window function"),
    ],
)
def test_a_condition_outside_the_vocabulary_is_refused(having, problem):
    with pytest.raises(ValueError, match=problem):
        suite(each(having))


def test_a_check_on_groups_raises_the_format():
    assert suite(each("count(*) > 1")).format == 2


@pytest.mark.parametrize("target", TARGETS)
def test_exports_name_it_as_left_out(target):
    assert len(TARGETS[target](suite(each("count(*) > 1"))).left_out) == 1
