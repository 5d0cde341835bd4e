"""An imported expectation against the lambda itself, which only these tests run."""

import math

import pytest

from prismadv.interchange.pydeequ_import import import_line
from prismadv.suites.constraints.expectation import parse_expectation

BODIES = [
    "x == 1", "x != 0.5", "0.1 < x <= 0.9", "1 >= x", "x >= 2 / 3", "x <= 20 + 5 / 6", "x > 1e-9", "x < -(2 ** 3)",
    "x < 0 or x > 1 and x < 3", "not (x < 1 or x == 2)", "abs(x) >= 0.3", "abs(x - 0.5) <= 0.1", "abs(1 - x) < 1e-9",
    "abs(abs(x) - 2) < 1", "x * 100 >= 95", "x / -3 > 0.1", "-x > 2", "round(x, 2) == 0.67", "round(x) == 2",
    "int(x) == 0", "math.floor(x) >= 2", "float(x) > 0", "max(0, x) < 1", "min(x, 5) == 5", "x in (0, 1.5, 3)",
    "x not in [1, 2]", "math.isclose(x, 1.0)", "math.isclose(0.5, x, rel_tol=0.1, abs_tol=0.2)", "x", "bool(x)", "True",
    "False", "x is not None and x >= 0.5", "x is None or x > 1", "x == x and abs(x) <= 1", "not math.isnan(x)",
    "math.isfinite(x) and x != 0", "x > 3 if x > 0 else x < -3", "True if x is None else x > 1", "(x or 5) > 1",
    "(x if x > 0 else 2) >= 1", "x < float('inf')", "x > math.sqrt(2)",
]  # fmt: skip


def expectation(body):
    return import_line(f".hasMean('a', lambda x: {body})").expect


@pytest.mark.parametrize("body", BODIES)
def test_expectation_holds_where_the_lambda_does(body):
    function = eval(f"lambda x: {body}", {"math": math})  # noqa: S307
    expect = parse_expectation(expectation(body))
    marks = [bound.limit for bounds in expect.alternatives for bound in bounds] + [n / 20 for n in range(-200, 500)]
    values = {math.nextafter(mark, towards) for mark in marks for towards in (-math.inf, mark, math.inf)}
    assert [value for value in values if math.isfinite(value) and expect.admits(value) != bool(function(value))] == []


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ("x == 1.0", "== 1"),
        ("0 < x <= 10", "> 0 and <= 10"),
        ("abs(x) >= 0.3", "<= -0.3 or >= 0.3"),
        ("abs(x - 19) <= 1", ">= 18 and <= 20"),
        ("x != 2", "!= 2"),
    ],
)
def test_expectation_reads_as_a_person_would_write_it(body, written):
    assert expectation(body) == written
