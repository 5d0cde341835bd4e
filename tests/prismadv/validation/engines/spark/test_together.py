"""Several batches in one Spark job get the verdicts that each gets alone, from Deequ's runner and from Polars."""

import random
from contextlib import contextmanager
from uuid import uuid4

import polars as pl
import pytest

from prismadv import Validator
from prismadv.tables import table_of_records
from prismadv.validation.engines.spark import engine as spark_engine
from prismadv.validation.engines.spark import prepared as spark_prepared
from prismadv.validation.engines.spark import screening
from tests.support.suites import check, holds, suite

pytestmark = pytest.mark.spark

REFERENCES = {"kinds": pl.DataFrame({"k": ["a", "b"]})}
# Enough ranges for Spark to screen them.
RANGES = suite(*(holds(f"id < {100 + limit}") for limit in range(30)), task="ranges")
ROWS = suite(
    holds("n > 0", where="k != 'b'"),
    check("completeness", column="k", where="id >= 0"),
    check("membership", columns=["k"], reference="kinds"),
    # Without the session's parser policy, a task raises on text after the date.
    holds("to_date(day, 'dd.MM.yyyy') IS NOT NULL"),
    task="rows",
)
AGGREGATES = suite(
    check("size", ">= 5"),
    check("mean", "< 2.5", column="n"),
    check("maximum", "< 4", column="n", where="k = 'z'"),
    check("max_length", "<= 10", column="day"),
    check("approximate_quantile", "<= 2", column="n", quantile=0.5),
    check("approximate_distinct_count", ">= 3", column="n"),
    check("uniqueness", columns=["id"]),
    check("unique_value_ratio", columns=["id"]),
    check("distinctness", columns=["n", "k"], where="k = 'z'"),
    check("distinct_count", "<= 2", column="k"),
    check("functional_dependency", determinant=["id"], dependent="k"),
    task="aggregates",
)


def orders(seed, rows, **odd):
    chance = random.Random(seed)
    cells = {"id": range(20), "n": [1, 2, 3, 4], "k": "ab", "day": ["01.02.2024"]}
    records = [{name: chance.choice(values) for name, values in cells.items()} for _ in range(rows)]
    return table_of_records([*records[:-1], records[-1] | odd])


@contextmanager
def jobs_of(spark):
    context, jobs = spark.sparkContext, []
    context.setJobGroup(group := uuid4().hex, "")
    yield jobs
    context._jsc.sc().listenerBus().waitUntilEmpty()
    jobs += context.statusTracker().getJobIdsForGroup(group)


def test_batches_of_one_schema_take_one_job_and_keep_their_own_verdicts(spark, monkeypatch, tmp_path):
    monkeypatch.setenv("PRISMADV_SPARK_SCRATCH", str(tmp_path))
    on_spark, embedded = (
        Validator([RANGES, ROWS, AGGREGATES], engine, REFERENCES, splitting=["ranges", "rows"])
        for engine in ("spark", "embedded")
    )
    on_spark.validate(orders(0, 2))
    batches = [orders(1, 3), orders(2, 9, k="z"), orders(3, 40, k=None, n=-1), orders(4, 6, day="01.02.2024 noon")]
    with jobs_of(spark) as jobs:
        together = on_spark.validate_each(batches)
    assert len(jobs) == 1
    assert together == [on_spark.validate(batch) for batch in batches] == embedded.validate_each(batches)
    assert [getattr(rows, "held", None) for _, rows, _ in together] == [None, (8,), (39,), (5,)]

    # Those that fail a screen share one more job, also when they come again.
    batches = [orders(5, 7, id=110), orders(6, 8), orders(7, 4, id=120)]
    for _ in range(2):
        batches.reverse()
        with jobs_of(spark) as jobs:
            assert on_spark.validate_each(batches) == embedded.validate_each(batches)
        assert len(jobs) == 2
    assert not list(tmp_path.iterdir())

    monkeypatch.setattr(spark_engine, "is_small", lambda _: False)
    with jobs_of(spark) as jobs:
        assert on_spark.validate(orders(2, 9, k="z")) == together[1]
    assert len(jobs) > 2


def test_batches_may_differ_in_schema_and_size_and_one_may_break_spark(monkeypatch):
    monkeypatch.setattr(spark_prepared, "_MAX_ROWS", 3)
    suites = [
        suite(
            holds("element_at(tags, CAST(n AS INT)) = 'a'"), holds("`items[*].q.number()` > 0"), check("size", ">= 2")
        )
    ]
    sound, other = {"n": 1, "tags": ["a"], "items": [{"q": 1}]}, {"n": 2, "tags": ["a", "b"], "items": [{"q": 0}]}
    breaking = [sound | {"n": 0}]
    batches = [[sound], breaking, [other], [], [{"n": "x"}], [sound, other], [sound] * 4, [sound] * 2]
    tables = list(map(table_of_records, batches))
    validator, expected = Validator(suites, "spark"), Validator(suites).validate_each(tables)
    together = validator.validate_each(tables)
    assert [result.status for result in together[1][0].results] == ["error", "passed", "violated"]
    assert "INVALID_INDEX_OF_ZERO" in together[1][0].results[0].detail
    assert together == [expected[0], validator.validate(tables[1]), *expected[2:]]


def test_many_groupings_are_spread_over_jobs(spark, monkeypatch):
    monkeypatch.setattr(spark_prepared, "_PLANS_A_JOB", 2)
    suites, tables = [suite(*(check("uniqueness", columns=[name]) for name in "kn"))], [orders(1, 2), orders(2, 5)]
    with jobs_of(spark) as jobs:
        assert Validator(suites, "spark").validate_each(tables) == Validator(suites).validate_each(tables)
    assert len(jobs) == 2


def test_distinct_values_prove_a_predicate_only_for_their_own_batch(spark, monkeypatch):
    monkeypatch.setattr(screening, "_MIN_EVALUATIONS", 6)
    monkeypatch.setattr(screening, "_MAX_DISTINCT", 2)
    suites = [suite(holds("k != 'z'"), holds("s != 'z'"))]
    columns = [("aab", "aaa"), ("aaa", "abz"), ("aaz", "aab"), ("z", "a")]
    tables = [pl.DataFrame({"k": list(k), "s": list(s)}) for k, s in columns]
    with jobs_of(spark) as jobs:
        assert Validator(suites, "spark").validate_each(tables) == Validator(suites).validate_each(tables)
    assert len(jobs) == 2


def test_a_file_system_that_serves_an_earlier_file_spoils_no_verdict(monkeypatch):
    write, first = pl.DataFrame.write_parquet, {}
    monkeypatch.setattr(
        pl.DataFrame, "write_parquet", lambda rows, file, **how: write(first.setdefault(file, rows), file, **how)
    )
    validator = Validator([suite(holds("n > 0"))], "spark")
    decisions = [validator.validate(pl.DataFrame({"n": [n]}))[0].decision for n in (1, 0, 1)]
    assert decisions == ["pass", "reject", "pass"]
