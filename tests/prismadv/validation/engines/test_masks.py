"""Splitting a rejected batch by the masks of its one scan."""

import random
from uuid import uuid4

import polars as pl
import pytest

from prismadv import Validator
from prismadv.tables import table_of_records
from prismadv.validation import offenders
from prismadv.validation.engines.embedded import engine as embedded
from tests.support.suites import check, holds, suite

REFERENCES = {"kinds": pl.DataFrame({"k": ["a", "b"]})}
ROW_WISE = (
    holds("n > 0", where="k != 'b'"),
    check("completeness", column="k"),
    check("membership", columns=["k"], reference="kinds"),
    holds("`items[*].q.number()` > 0"),
    check("uniqueness", columns=["id"]),
    check("size", ">= 2"),
    # Enough ranges for Spark to screen them.
    *(holds(f"id < {100 + limit}") for limit in range(30)),
)
ORDERS = [
    {"id": 0, "n": 1, "k": "a", "items": [{"q": 1}, {"q": 2}]},
    {"id": 1, "n": None, "k": "a", "items": []},
    {"id": 2, "n": -1, "k": "b"},
    {"id": 3, "n": 1, "items": [{"q": 1}]},
    {"id": 4, "n": 1, "k": "a", "items": [{"q": 1}, {"q": 0}, {}]},
    {"id": 5, "n": 1, "k": "z"},
    {"id": 110, "n": 1, "k": "a"},
]


def judged(records, *checks, engine="embedded", splitting=("task",)):
    [verdict] = Validator([suite(*checks)], engine, REFERENCES, splitting=splitting).validate(table_of_records(records))
    return verdict


def held(records, *checks):
    return getattr(judged(records, *checks), "held", "all")


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or original(*arguments))
    return calls


@pytest.mark.parametrize("records", [ORDERS, ORDERS[0:3:2]], ids=["rejected", "clean"])
def test_masks_come_from_the_scans_and_jobs_that_a_verdict_takes(engine, records, monkeypatch):
    scans = counting(monkeypatch, embedded._EmbeddedScan, "__call__")
    searches = counting(monkeypatch, offenders, "_offends")
    context = engine._spark.sparkContext if hasattr(engine, "_spark") else None

    def cost(splitting):
        scans.clear(), searches.clear()
        if context:
            context.setJobGroup(group := uuid4().hex, "")
        verdict = judged(records, *ROW_WISE, engine=engine, splitting=splitting)
        if not context:
            return verdict, len(scans)
        assert not scans
        context._jsc.sc().listenerBus().waitUntilEmpty()
        return verdict, len(context.statusTracker().getJobIdsForGroup(group))

    (whole, plain), (split, masked) = cost(()), cost(["task"])
    assert 0 < masked <= plain
    assert not searches
    assert split.results == whole.results
    assert getattr(split, "held", None) == ((1, 3, 4, 5, 6) if records is ORDERS else None)


@pytest.mark.parametrize(
    ("numbers", "other", "expected"),
    [
        ([-9, 1, 2], check("mean", "< 10", column="n"), (0,)),
        ([-9, 11, 12], check("mean", "< 10", column="n"), "all"),
        ([-9, 1, 2], check("mean", "> 0", column="n"), "all"),
        ([-9, 1, 2], check("size", ">= 3"), "all"),
        ([-9, 1, 1], check("uniqueness", columns=["n"]), "all"),
        ([-9, 1, 7], holds("n < 5", ">= 0.6"), "all"),
        ([-9, 1, 7], holds("n < 5", severity="warning"), (0,)),
        ([9, 1, 7], holds("n > 5", "== 0"), (0, 2)),
        ([9, 1, 7], check("maximum", "< 7", column="n"), (0, 2)),
        ([-9, -1], check("size", ">= 0"), "all"),
        ([3, "x", 1], check("type", column="n", type="number"), (1,)),
        # As text, Spark's cast lets 2.5 through. The remainder is of numbers, and there it fails.
        ([2.5, "x", 1], holds("n <= 2"), "all"),
    ],
)
def test_a_batch_is_split_only_if_records_are_to_blame_and_the_rest_passes(numbers, other, expected):
    assert held([{"n": n} for n in numbers], holds("n > 0"), other) == expected


def test_a_column_that_only_a_held_record_has_is_missing_from_the_rest():
    assert held([{"n": 0, "k": "a"}, {"n": 1}], holds("n > 0"), check("presence", column="k")) == "all"


def test_what_remains_of_a_split_batch_always_passes():
    chance, splits = random.Random(5), 0
    pool = [
        *ROW_WISE[:6],
        holds("n >= 0", ">= 0.7"),
        holds("n IS NULL OR n < 3"),
        check("type", column="n", type="number"),
        check("minimum", ">= 1", column="n"),
        check("maximum", ">= 2 and <= 3", column="n"),
        check("mean", "< 2", column="n"),
        check("presence", column="k"),
    ]
    cells = {"id": range(40), "n": [1, 1, 2, 2, 3, -0.5, None, "x"], "k": [*"aaabz", None], "items": [[], [{"q": 0}]]}
    for _ in range(150):
        checks = chance.sample(pool, 3)
        records = [{k: chance.choice(v) for k, v in cells.items() if chance.random() < 0.9} for _ in range(5)]
        if (positions := held(records, *checks)) != "all":
            splits += 1
            rest = [record for at, record in enumerate(records) if at not in positions]
            assert judged(rest, *checks).decision == "pass", (records, checks)
    assert splits > 20
