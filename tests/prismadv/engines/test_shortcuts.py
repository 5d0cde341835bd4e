"""What an engine proves in one step for many checks must equal what it measures for each."""

import random

import polars as pl
import pytest

from prismadv import Validator
from prismadv.engines import screening
from prismadv.engines.embedded import full_scan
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
ON_TEXT = ["s IN ('a', 'b')", "s RLIKE '^[ab]$'", "s IS NULL OR length(s) = 1", "s != ''"]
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
