"""One set of expectations, which both engines must meet."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from prismadv import PrismaDVError, Validator
from prismadv.tables import decode_records, read_table
from prismadv.validation.engines import create_engine
from prismadv.validation.engines.base import Failure, Reading
from prismadv.validation.engines.embedded.engine import _EmbeddedScan, _Query
from tests.support.suites import check, findings, holds, run, suite


@pytest.fixture(scope="session", params=["embedded", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    return create_engine(request.param)


def test_large_magnitudes_awkward_names_quotes_and_empty_matches(engine):
    table = {
        "balance": [12, -50_000_000_000],
        "suffix": ["", "QX"],
        "town": ["L'Aquila", "Bari"],
        "typo": ["LAquila", "Bari"],
        "net kg": [2, 0],
        "geo.lat": [48.1, 95.0],
        "^x$": [1, 2],
    }
    verdict = run(
        engine,
        table,
        holds("balance >= 0"),
        holds("suffix RLIKE '^[A-Z]*$'"),
        holds(r"town IN ('L\'Aquila', 'Bari')"),
        holds(r"typo IN ('L\'Aquila', 'Bari')"),
        holds("`net kg` >= 0"),
        holds("`geo.lat` BETWEEN -90 AND 90"),
        holds("`^x$` > 0"),
    )
    assert findings(verdict) == [
        ("violated", 0.5, [2]),
        ("passed", 1, []),
        ("passed", 1, []),
        ("violated", 0.5, [1]),
        ("passed", 1, []),
        ("violated", 0.5, [2]),
        ("passed", 1, []),
    ]
    assert verdict.results[0].offending_rows[0].values == {"balance": -50_000_000_000}


def test_a_broken_constraint_changes_no_other(engine):
    verdict = run(
        engine,
        {"sku": ["k1", "k2"], "tags": [["a"], None]},
        check("completeness", column="sku"),
        holds("weight BETWEEN 0 AND 9"),
        holds("weight > 0", if_missing="not_applicable"),
        check("mean", "> 0", column="sku"),
        holds("tags > 3"),
        check("completeness", "== 0.5", column="tags"),
    )
    statuses = [result.status for result in verdict.results]
    assert statuses == ["passed", "violated", "not_applicable", "violated", "violated", "passed"]
    assert verdict.results[1].detail == "column 'weight' is missing"
    assert "text" in verdict.results[3].detail


def test_a_header_alone(engine, tmp_path):
    (tmp_path / "batch.csv").write_text("state,amount\n")
    verdict = run(
        engine,
        read_table(tmp_path / "batch.csv"),
        check("size", "== 0", where="state = 'void'"),
        check("mean", "> 0", column="amount"),
        holds("amount > 0"),
        check("presence", column="amount"),
    )
    assert findings(verdict) == [("passed", 0, []), *[("not_applicable", None, [])] * 2, ("passed", 1, [])]


def test_nan_decimals_and_a_column_of_nulls(engine):
    fees = pa.array([Decimal("0.10"), Decimal("0.30"), None], pa.decimal128(6, 2))
    verdict = run(
        engine,
        pa.table({"temp": [3.5, float("nan"), 8.0], "fee": fees, "rebate": [None] * 3, "big": [1, 2, float("inf")]}),
        check("minimum", ">= 0", column="temp"),
        check("maximum", "<= 10", column="temp"),
        check("mean", ">= 0.15 and <= 0.25", column="fee"),
        holds("rebate > 0"),
        check("mean", "> 0", column="rebate"),
        check("completeness", "== 0", column="rebate"),
        check("uniqueness", columns=["rebate"]),
        check("distinct_count", column="rebate"),
        check("maximum", "< 9", column="big"),
    )
    assert findings(verdict) == [
        ("passed", 3.5, []),
        ("passed", 8, []),
        ("passed", pytest.approx(0.2), []),
        ("violated", 0, [1, 2, 3]),
        ("not_applicable", None, []),
        ("passed", 0, []),
        ("not_applicable", None, []),
        ("passed", 1, []),
        ("violated", None, [3]),
    ]
    assert json.loads(verdict.model_dump_json())["results"][2]["observed"] == pytest.approx(0.2)


def test_every_metric_with_and_without_a_filter(engine):
    table = {"n": [1, 1, 4, None, 2**62], "k": ["a", "a", "b", None, "c"], "keep": [True, True, True, True, None]}
    cases = [
        (check("size"), 5),
        (check("size", where="keep"), 4),
        (check("size", where="n < 0"), 0),
        (check("completeness", column="N", where="keep"), 0.75),
        (check("minimum", column="n"), 1),
        (check("maximum", column="n", where="keep"), 4),
        (check("sum", column="n", where="keep"), 6),
        (check("sum", column="n", where="n < 0"), None),
        (check("mean", column="n", where="keep"), 2),
        (check("deviation", column="n", where="keep"), 2**0.5),
        (check("uniqueness", columns=["k"]), 0.5),
        (check("uniqueness", columns=["k", "n"], where="keep"), 1 / 3),
        (check("distinctness", columns=["k"]), 0.75),
        (check("distinct_count", column="k"), 4),
        (check("distinct_count", column="k", where="n < 9"), 2),
        (holds("n > 1", where="keep"), 0.25),
        (holds("1 = 1"), 1),
        (check("type", column="n", type="number", where="keep"), 1),
        (check("type", column="k", type="number"), 0),
    ]
    verdict = run(engine, table, *(constraint for constraint, _ in cases))
    assert [result.observed for result in verdict.results] == [pytest.approx(value) for _, value in cases]
    assert [row.row for row in verdict.results[11].offending_rows] == [1, 2]


def test_dates_times_nested_fields_and_mixed_types(engine):
    moments = pl.Series([datetime(2024, 1, 1, 23, 30, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo")
    table = {"at": moments.dt.cast_time_unit("ns"), "day": [date(2024, 1, 1)]}
    assert findings(run(engine, table, holds("CAST(`at` AS DATE) = day"))) == [("passed", 1, [])]
    records, _ = decode_records([b'{"n":1,"geo":{"lat":95}}', b'{"n":"12","geo":null}', b'{"n":3,"geo":{"lat":1}}'])
    verdict = run(
        engine,
        records,
        check("type", column="n", type="number"),
        holds("n > 0"),
        holds("geo.lat <= 90", where="geo IS NOT NULL"),
    )
    assert findings(verdict) == [("violated", 2 / 3, [2]), ("passed", 1, []), ("violated", 0.5, [1])]


@pytest.mark.spark
def test_the_row_checks_of_ten_tasks_share_one_spark_scan(spark):
    def jobs_of(tasks):
        group = f"scan-of-{tasks}"
        spark.sparkContext.setJobGroup(group, group)
        suites = [
            suite(
                holds(f"n > {task}"),
                holds(f"k RLIKE '^a{task}'", where=f"n != {task}"),
                check("completeness", column="k", where=f"n < {task + 2}"),
                task=f"t{task}",
            )
            for task in range(tasks)
        ]
        Validator(suites, "spark").validate(pl.DataFrame({"n": [1, 20], "k": ["a1", None]}))
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    assert jobs_of(10) == jobs_of(1) == 1


@pytest.mark.parametrize(
    ("values", "is_number"),
    [
        ([1, None, 30], ("passed", 1, [])),
        (["1", "abc", "30"], ("violated", 2 / 3, [2])),
        (["01", "2", "3"], ("violated", 2 / 3, [1])),
    ],
)
def test_the_same_rows_give_the_same_verdict_in_every_format(tmp_path, values, is_number):
    # With a plain list, pandas would make floats of integers that have a gap, and those are other values.
    frame = pd.DataFrame({"id": [1, 2, 3], "n": pd.array(values)})
    frame.to_csv(tmp_path / "b.csv", index=False)
    frame.to_parquet(tmp_path / "b.parquet")
    pl.from_pandas(frame).write_ndjson(tmp_path / "b.jsonl")
    frame.to_feather(tmp_path / "b.arrow")
    constraints = [check("type", column="n", type="number"), holds("n RLIKE '^[0-9]+$'"), check("sum", column="n")]
    expected = run("embedded", {"n": values}, *constraints)
    assert findings(expected)[0] == is_number
    for table in [frame, *map(read_table, tmp_path.iterdir())]:
        assert run("embedded", table, *constraints) == expected


def test_numbers_sent_as_text_are_not_numbers():
    verdict = run("embedded", {"n": ["1", None, "2"]}, check("type", column="n", type="number"))
    assert findings(verdict) == [("violated", 0, [1, 3])]


def test_presence_is_exact_and_names_a_near_miss():
    verdict = run("embedded", {"Net_Kg": [1]}, check("presence", column="net kg"), holds("net_kg = 1"))
    assert findings(verdict) == [("violated", 0, []), ("passed", 1, [])]
    assert verdict.results[0].detail == "column 'net kg' is missing (the batch has 'Net_Kg')"


def test_a_kept_result_never_hides_a_change():
    validator = Validator([suite(check("mean", "<= 1", column="n", tolerance=2, min_rows=2))])
    batches = [[2] * 4, [2] * 4, [2] * 5, [2], [1, 1]]
    statuses = [validator.validate(pl.DataFrame({"n": batch}))[0].results[0].status for batch in batches]
    assert statuses == ["passed", "passed", "violated", "not_applicable", "passed"]


def test_suites_share_measures_and_plans_but_not_decisions():
    prepared = []

    class Counting:
        def prepare(self, measures):
            prepared.append(len(measures))
            return create_engine("embedded").prepare(measures)

    suites = [suite(holds("n > 0")), suite(), suite(holds("n > 0", severity="warning")), suite(holds("n > 0", "< 1"))]
    validator = Validator(suites, Counting())
    for batch in ([1, -1], [2, -2, 3]):
        verdicts = validator.validate(pl.DataFrame({"n": batch}))
        assert [verdict.decision for verdict in verdicts] == ["reject", "pass", "pass", "pass"]
    assert prepared == [1]
    assert validator.columns == {"n"}


def test_a_query_that_fails_while_running_spoils_no_other():
    scan = _EmbeddedScan([_Query((pl.col("t").cast(pl.Int64).sum(), None)), _Query((pl.col("t").count(), None))])
    failed, measured = scan(pl.DataFrame({"t": ["x"]}))
    assert isinstance(failed, Failure)
    assert measured == Reading(1, 1)


def test_unknown_engines_and_tables_are_refused():
    with pytest.raises(PrismaDVError, match="not an engine"):
        Validator([], "duck")
    with pytest.raises(PrismaDVError, match="not list"):
        Validator([]).validate([])
