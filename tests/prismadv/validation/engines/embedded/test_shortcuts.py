"""What an engine proves in one step for many checks must equal what it measures for each."""

import random

import polars as pl
import pytest

from prismadv import Validator
from prismadv.validation.engines.embedded.engine import full_scan
from prismadv.validation.engines.spark import screening
from tests.support.suites import check, holds, run, suite


class RowByRow:
    prepare = staticmethod(full_scan)


RANGES = [
    "{} BETWEEN 0 AND 9",
    "{} > 0",
    "{} >= -0.5",
    "{} < 9",
    "{0} IS NULL OR {0} <= 9.5",
    "{} < 9007199254740993",
]
ON_TEXT = ["s IN ('a', 'b')", "s RLIKE '^[ab]$'", "s IS NULL OR length(s) = 1", "s != ''", "s = 'a'"]
ON_TEXT += ["s IS NULL OR s IN ('a', 'b')", "coalesce(s RLIKE '^.$', true)", "s IN ('a', 'b', 1)"]
CHECKS = [
    *(holds(text.format(name)) for name in "ijxyz" for text in RANGES),
    *(check("completeness", column=name) for name in "ijxyzs"),
    *map(holds, ON_TEXT),
]
ODD = {
    "i": [0, 9, 10, None],
    "j": [-1, 2**53 + 1],
    "x": [-0.0, 9.5, float("nan")],
    "y": [float("inf")],
    "s": ["", None],
}


@pytest.mark.parametrize("seed", range(4))
def test_shortcuts_change_no_result(engine, seed, monkeypatch):
    monkeypatch.setattr(screening, "_MIN_EVALUATIONS", 1)
    chance = random.Random(seed)
    columns = {name: chance.choices([1, 5, 8], k=20) for name in "ij"}
    columns |= {name: chance.choices([0.5, 8.5], k=20) for name in "xyz"} | {"s": chance.choices("ab", k=20)}
    for name in chance.sample(sorted(ODD), seed):
        columns[name][chance.randrange(20)] = chance.choice(ODD[name])
    table = pl.DataFrame(columns)
    [measured] = Validator([suite(*CHECKS)], RowByRow()).validate(table)
    assert run(engine, table, *CHECKS) == measured
    assert seed < 2 or measured.decision == "reject"


@pytest.mark.parametrize("odd", [None, "", "c", "a\n", "\n", "A", "a" * 40 + "!"])
def test_a_text_that_first_comes_late_is_judged(odd):
    table = pl.DataFrame({"s": ["a", "b"] * 200 + [odd]})
    checks = [*map(holds, ON_TEXT), holds("s RLIKE '^(a|aa|b)+$'")]
    assert [run("embedded", table, *checks)] == Validator([suite(*checks)], RowByRow()).validate(table)


def test_a_pass_is_not_carried_to_a_batch_of_another_size():
    validator = Validator([suite(holds("n > 0", tolerance=1), holds("n > -1", min_rows=4))])
    statuses = [
        [result.status for result in validator.validate(pl.DataFrame({"n": [0, 1] * pairs}))[0].results]
        for pairs in (2, 100, 1)
    ]
    assert statuses == [["passed", "passed"], ["violated", "passed"], ["passed", "not_applicable"]]
