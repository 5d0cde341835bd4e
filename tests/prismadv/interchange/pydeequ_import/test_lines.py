import re

import polars as pl
import pytest

from prismadv import Suite, Validator
from prismadv.errors import SuiteError
from prismadv.interchange.pydeequ_import import UnsupportedCall, import_line, import_lines


def result_of(line, **columns):
    [verdict] = Validator([Suite(task="t", constraints=(import_line(line),))]).validate(pl.DataFrame(columns))
    return verdict.results[0].status, verdict.results[0].observed


@pytest.mark.parametrize(
    "line",
    [
        "isComplete('id')",
        "check.isComplete(column='id', hint='why')",
        "  .isComplete('`id`') \\",
        ".isComplete('id'),",
        ".isComplete('i' + 'd', None)  # the key",
        "Check(spark, CheckLevel.Error, 'keys').isComplete('id')",
    ],
)
def test_spellings_of_one_call(line):
    constraint = import_line(line)
    assert (constraint.label, constraint.origin, constraint.severity) == (line.strip(), "import", "error")
    assert constraint.metric == import_line(".isComplete('id')").metric


@pytest.mark.parametrize(
    ("line", "columns", "result"),
    [
        (".isNonNegative('a')", {"a": [12, -50_000_000_000]}, ("violated", 0.5)),
        (".hasPattern('a', '^[A-Z]*$')", {"a": ["", "QX"]}, ("passed", 1)),
        (""".isContainedIn('a', ["L'Aquila", 'x\\\\y'])""", {"a": ["L'Aquila", "x\\y"]}, ("passed", 1)),
        (""".isContainedIn('a', ["x') OR TRUE OR ('"])""", {"a": ["y"]}, ("violated", 0)),
        (".isContainedIn('a', [1, -2, 2.5])", {"a": [1.0, -2.0, 2.5, 3.0]}, ("violated", 0.75)),
        (".isLessThan('net kg', 'geo.lat')", {"net kg": [1], "geo.lat": [2]}, ("passed", 1)),
        (".isComplete('a').isPositive('b')", {"a": [1, None, 1, 1], "b": [1, 1, 0, None]}, ("violated", 0.5)),
        (".hasDataType('a', T.Integral).where('b -- note')", {"a": ["1", "x", None], "b": [1, 0, 1]}, ("passed", 1)),
        (".hasHistogramValues('a', lambda h: h['x'].absolute == 2)", {"a": ["x", "x", None]}, ("passed", 2)),
    ],
)
def test_result(line, columns, result):
    assert result_of(line, **columns) == result


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (".isFine('a')", "isFine is not a check"),
        (".kllSketchSatisfies('a', lambda s: True)", "kllSketchSatisfies"),
        (".isComplete(name)", "'name' is not a string"),
        (".isComplete('a'", "not valid Python"),
        ("42", "not a call"),
        (".isComplete()", "needs the argument column"),
        (".isComplete('a', colour=1)", "colour=1"),
        (".isComplete('a', 'b', 'c')", "at most 2"),
        (".isComplete('\\ud800')", ""),
        (".where('a > 0')", "must follow a check"),
        (".isComplete('a').isUnique('a')", "a line of its own"),
        (".hasDataType('a', T.Date)", "T.Date"),
        (".hasDataType('a', T.String).where('TRUE) OR (TRUE')", "not valid SQL"),
        (".hasNumberOfDistinctValues('a', lambda n: n > 1, bins)", "binningUdf"),
        (".hasHistogramValues('a', lambda h: h['x'].ratio > h['y'].ratio)", "one value's"),
        (".hasApproxQuantile('a', 2, lambda q: q > 0)", "quantile"),
        (""".satisfies("reflect('a', 'b') = 1", 'n')""", "'reflect'"),
        (".hasSize(lambda n: n > limit)", "'limit'"),
        (".hasSize(lambda n: n % 2 == 0)", "'n % 2'"),
        (".hasSize(lambda n: 1 / n > 0)", "'1 / n'"),
        (".hasSize(lambda n: n > 9 ** 9 ** 9)", "has no value"),
        pytest.param(".hasSize(lambda n: " + "-" * 50_000 + "n)", "", id="deep"),
        pytest.param(".isComplete('" + "a" * 100_000 + "')", "longer than", id="long"),
    ],
)
def test_refusal_names_its_cause(line, cause):
    with pytest.raises(UnsupportedCall, match=re.escape(cause) or None):
        import_line(line)


@pytest.mark.parametrize("form", [".isComplete({})", ".hasSize(lambda n: {})", ".isComplete('a', hint={})", "{}"])
def test_nothing_is_run(form, tmp_path):
    import_lines([form.format(f"open({str(tmp_path / 'ran')!r}, 'w')")])
    assert not list(tmp_path.iterdir())


def test_more_lines_than_a_suite_holds_are_refused():
    lines = [f".isComplete('c{number}')" for number in range(5001)]
    assert len(import_lines(lines[:5000])[0]) == 5000
    with pytest.raises(SuiteError, match="split the file at line 5001"):
        import_lines(lines)
