"""Each call in calls.txt, imported and in real PyDeequ: both must arrive at the same number."""

import re
from pathlib import Path

import polars as pl
import pytest

from prismadv import Suite, Validator
from prismadv.interchange.pydeequ_import import import_line
from prismadv.interchange.pydeequ_import.checks import SIGNATURES

pytestmark = pytest.mark.spark

CALLS = Path(__file__).with_name("calls.txt").read_text().splitlines()
FRAME = pl.DataFrame(
    {
        "i": [1, 2, 2, 3, None, 5, 2, 1, 9, None, 4, 4, 7, 8],
        "x": [0.0, 2.0, 2.0, -1.5, 4.0, None, 1e8, 1.0, 3.25, None, 4.5, 6.0, 0.5, 2.5],
        "s": ["12", "- 3", "-1.5", "1e5", "true", None, "TRUE", "a.b@example.org", "A@B", None,
              "see https://example.org", "4111 1111 1111 1111", "123-45-6789", "666-45-6789"],
    }
)  # fmt: skip


@pytest.fixture(scope="module")
def deequ_values(spark, tmp_path_factory):
    from pydeequ.checks import Check, CheckLevel, ConstrainableDataTypes
    from pydeequ.verification import VerificationSuite
    from pyspark.java_gateway import ensure_callback_server_started

    ensure_callback_server_started(spark.sparkContext._gateway)
    path = tmp_path_factory.mktemp("import") / "rows.parquet"
    FRAME.write_parquet(path)
    values, check = {}, Check(spark, CheckLevel.Error, "all")
    for call in CALLS:

        def see(value, call=call):
            values[call] = value
            return True

        names = {"ASSERTION": see, "see": see, "ConstrainableDataTypes": ConstrainableDataTypes}
        eval("check" + call, {"check": check, **names})  # noqa: S307
    run = VerificationSuite(spark).onData(spark.read.parquet(str(path))).addCheck(check).run()
    for call, row in zip(CALLS, run.checkResults, strict=True):
        # A check that takes no assertion tells its value in its message.
        if found := re.match(r"Value: (\S+)", row["constraint_message"]):
            values[call] = float(found[1])
    return values


@pytest.mark.parametrize("call", CALLS)
def test_metric_is_deequs(call, deequ_values):
    line = re.sub(r"see\((.*)\)\)$", r"\1 > 0)", call.replace("ASSERTION", "lambda x: x > 0"))
    [verdict] = Validator([Suite(task="t", constraints=(import_line(line),))]).validate(FRAME)
    assert verdict.results[0].observed == pytest.approx(deequ_values[call], rel=1e-9)


def test_signatures_are_pydeequs(spark):
    from inspect import signature

    from pydeequ.checks import Check

    theirs = {
        name: [parameter for parameter in signature(method).parameters if parameter != "self"]
        for name, method in vars(Check).items()
        if name.startswith(("is", "has", "are", "have", "contains", "satisfies", "kll"))
    }
    assert {name: re.findall(r"\w+", ours) for name, ours in SIGNATURES.items()} == theirs
    assert {re.match(r"\.(\w+)", call)[1] for call in CALLS} == set(theirs) - {"kllSketchSatisfies"}
