"""Calls on Series must read what a Polars query reads."""

import random
import time

import polars as pl

from prismadv import Validator
from prismadv.suites.constraints.metrics import Compliance, Size, Statistic
from prismadv.validation.engines.base import BoundColumn, Measure
from prismadv.validation.engines.embedded import engine as embedded
from tests.support.suites import holds, suite

CELLS = {
    "i": [0, 1, -1, 7, 2**53 + 1, 2**63 - 1, -(2**63)],
    "j": [0, 1, 2, 7],
    "x": [0.0, -0.0, 0.1, 1.0, 7.0, 2.0**53, 1e308, float("inf"), -float("inf")],
    "y": [0.0, 0.3, 7.0, float("inf")],
    "s": ["", "a", "b", "é", "7"],
    "b": [True, False],
}
DTYPES = {name: pl.Series(cells).dtype for name, cells in CELLS.items()}
COLUMNS = tuple(BoundColumn(name, name, dtype) for name, dtype in DTYPES.items())


def number(chance, depth):
    if not depth or chance.random() < 0.4:
        return chance.choice("ijxy")
    right = chance.choice([number(chance, depth - 1), "0", "1", "7", "0.1", "1e308"])
    return chance.choice(["({} + {})", "({} - {})", "({} * {})", "coalesce({}, {})"]).format(
        number(chance, depth - 1), right
    )


def predicate(chance, depth):
    if depth and chance.random() < 0.6:
        form = chance.choice(["({} AND {})", "({} OR {})", "NOT ({})", "coalesce({}, {})", "(({}) = ({}))"])
        return form.format(predicate(chance, depth - 1), chance.choice([predicate(chance, depth - 1), "true", "false"]))
    left, op = number(chance, 2), chance.choice(["<", "<=", ">", ">=", "=", "!="])
    right = chance.choice([number(chance, 1), "0", "7", "0.5", "-0.0", "NULL", "'7'", "double('NaN')"])
    others = [f"{left} BETWEEN 0 AND 7.5", f"{left} IS NULL", f"{left} IN (1, 7)", f"s {op} 'a'", "s IN ('a', 'é')"]
    others += ["s IS NOT NULL", "b", "s IN ('a', NULL)", "length(s) = 1", "true"]
    return chance.choice([f"{left} {op} {right}", chance.choice(others)])


def test_random_shares_read_the_same():
    chance = random.Random(1)
    metrics = [Compliance(predicate=predicate(chance, 2)) for _ in range(240)]
    metrics += [Statistic(kind="completeness", column=name) for name in CELLS] * 4 + [Size()] * 4
    measures = [
        Measure(metric, chance.choice([None, predicate(chance, 0)]), COLUMNS, masked=chance.random() < 0.3)
        for metric in metrics
    ]
    eager, queried = embedded._EagerFirstScan(measures), embedded.full_scan(measures)
    assert sum(query is not None for query in eager._parts[0]) > 90
    for rows in (1, 1, 1, 1, 2, 2, 9, 9, 300, 300):
        gaps = {name: [None] * chance.choice([0, 3]) for name in CELLS}
        frame = pl.DataFrame({name: chance.choices(CELLS[name] + gaps[name], k=rows) for name in CELLS}, DTYPES)
        for measure, ours, theirs in zip(measures, eager(frame), queried(frame), strict=True):
            assert (ours, getattr(ours, "failing", None)) == (theirs, getattr(theirs, "failing", None)), measure
    assert "_full_scan" not in vars(eager), "the steps failed, and a query answered"


def test_the_clock_is_no_constant():
    validator = Validator([suite(holds("t <= unix_micros(current_timestamp())"))])
    validator.validate(pl.DataFrame({"t": [0]}))
    assert validator.validate(pl.DataFrame({"t": [time.time_ns() // 1000]}))[0].decision == "pass"
