"""Every expression in expressions.sql, on Polars and on real Spark, row by row."""

import math
from datetime import date, datetime
from itertools import cycle, islice
from pathlib import Path

import polars as pl
import pytest

from prismadv.predicates import TypeMismatch, parse_predicate, render
from prismadv.predicates.compiler.casts import cast
from prismadv.predicates.compiler.expressions import compile_value
from prismadv.predicates.compiler.types import STRING

pytestmark = pytest.mark.spark

# A line that starts with ~ may differ in its last digits; one with ! is a type mismatch.
LINES = [line for line in Path(__file__).with_name("expressions.sql").read_text().splitlines() if line[:2] != "--"]
ACCEPTED = [line for line in LINES if line[0] != "!"]
MISMATCHED = [line[2:] for line in LINES if line[0] == "!"]

COLUMNS = {
    "i": [0, 1, 3, -3, 2, 15, 25, -7, 1000, 20200229, 2**31, -50000000000, 2**63 - 1, -(2**63), None],
    "x": [0.0, -0.0, 0.3, 2.5, -2.5, 3.0, 1.005, 0.125, 1e7, 1.5e-4, -1.0, 1e300, 3e9, 45.0, math.inf, -math.inf, None],
    "n": ["1", " 1 ", "1.5", "-0.5", ".", ".5", "5.", "+3", "1e3", "1d", "NaN", "inf", "-Infinity", "", "a", "yes", "F",
          "\t7\n", "300", "2147483648", "99999999999999999999", "1,000", "1_0", "2.675", "-", "2020", "007", None],
    "s": ["", "a", "aa", "a\n", "a\nb", "a\rb", "120/80", "1/2/3", "/", "١٢/٣", "é", "ABC", "L'Aquila", "a.b c_d ",
          "\u00a0", "straße", "banana split", "😀a", None],
    "w": ["2020-02-29", "2021-02-29", "2020-1-5", "2020-03", " 2020-01-05 ", "2020-01-05 10:20:30",
          "2020-01-05T23:20:30.12+02:00",
          "2020-01-05T10:20:30Z", "2020-01-05 24:00:00", "2020-01-05 10:20", "2020-01-05 junk", "2020-01-05x",
          "5/1/2020",
          "31/4/2020", "05 jan 21", "1/5/2020 12:05 AM", "2020-06-30 23:59:60", "2020-07-05 10:20:30 Europe/Berlin",
          "20200105", "2020-01-05 10:20:30.1234567", "", "9999-12-31", None],
    "b": [True, False, None, True],
    "d": [date(2020, 2, 29), date(1970, 1, 1), date(1969, 12, 31), date(2021, 1, 31), date(2020, 1, 5), None,
          date(2000, 12, 31)],
    "t": [datetime(2020, 2, 29), datetime(1969, 12, 31, 23, 59, 59, 500000),
          datetime(2020, 1, 5, 10, 20, 30, 123456), None, datetime(2021, 1, 1, 12)],
    "a": [[1, 2], [], None, [None], [3, None, 1, 3], [0]],
    "j": ['{"a": 1, "b": {"c": [1.50, "é"]}}', """[{'name': 'O\\'Neil "x"', 'id': 3}, null]""", '{"a": null}', "[]",
          '{"a": "x"} junk', '{"a": [true, {}]}', '{"a": 1', "{'a': None}", "12", "", None],
    "z": [None],
}  # fmt: skip
ROWS = 84
FRAME = pl.DataFrame({name: list(islice(cycle(values), ROWS)) for name, values in COLUMNS.items()})


def compiled(text):
    return compile_value(parse_predicate(text), lambda name: (pl.col(name), FRAME.schema[name]))


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("sql") / "rows.parquet"
    FRAME.drop("z").with_columns(pl.col("t").dt.replace_time_zone("UTC")).write_parquet(path)
    return spark.read.parquet(str(path)).selectExpr("*", "NULL AS z")


@pytest.fixture(scope="module")
def spark_answers(table):
    """For each line: its type, its values as written and its values as rendered."""
    answers = {}
    for start in range(0, len(ACCEPTED), 40):
        lines = ACCEPTED[start : start + 40]
        texts = [line.removeprefix("~ ") for line in lines]
        types = table.selectExpr(*texts).dtypes
        both = [form for text in texts for form in (text, render(parse_predicate(text)))]
        rows = table.selectExpr(*(f"CAST(({text}) AS STRING)" for text in both)).collect()
        columns = list(zip(*rows, strict=True))
        for index, line in enumerate(lines):
            answers[line] = (types[index][1], columns[2 * index], columns[2 * index + 1])
    return answers


def comparable(text, is_floating, is_approximate):
    if text is None or text == "NaN" or not is_floating:
        return text
    return f"{float(text):.11e}" if is_approximate else float(text)


@pytest.mark.parametrize("line", ACCEPTED)
def test_value_and_type_are_sparks(line, spark_answers):
    spark_type, written, rendered = spark_answers[line]
    value = compiled(line.removeprefix("~ "))
    ours = FRAME.with_columns(result=cast(value, STRING).expr)["result"]
    mode = (value.type.is_floating, line[0] == "~")
    read = [name for name in COLUMNS if name in value.expr.meta.root_names()]
    differences = {
        repr((*(FRAME[name][row] for name in read), "ours", mine, "Spark's", theirs))
        for row, (mine, theirs) in enumerate(zip(ours, written, strict=True))
        if comparable(mine, *mode) != comparable(theirs, *mode)
    }
    assert not differences, sorted(differences)[:4]
    assert rendered == written
    assert str(value.type) == spark_type
    assert FRAME.clear().with_columns(result=value.expr)["result"].dtype == value.type.dtype


@pytest.mark.parametrize("text", MISMATCHED)
def test_mismatch_is_sparks(text, table):
    from pyspark.errors import AnalysisException

    with pytest.raises(AnalysisException):
        table.selectExpr(text)
    with pytest.raises(TypeMismatch):
        compiled(text)
