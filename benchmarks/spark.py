"""The Spark engine beside one PyDeequ VerificationSuite a task: python benchmarks/spark.py SAMPLE.csv [MASTER]

Both share one warm session. PyDeequ gets a ready Parquet file and keeps its checks; PrismaDV gets a table in memory.
The last figures are for a stream's batches, each of other rows: one at a time, and four or eight in one job.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from workload import median_seconds, report, resample, spoilt, suites, tasks_for

from prismadv import Validator
from prismadv.validation.engines.spark.engine import SparkEngine
from prismadv.validation.engines.spark.session import spark_session


def pydeequ(spark, tasks, aliases):
    from pydeequ.checks import Check, CheckLevel
    from pydeequ.verification import VerificationSuite

    def check(checks):
        built, text = Check(spark, CheckLevel.Error, "task"), aliases[checks.text_column]
        for name, (low, high) in checks.ranges.items():
            built = built.isComplete(aliases[name]).satisfies(f"{aliases[name]} BETWEEN {low} AND {high}", name)
        return built.isContainedIn(text, checks.members).hasPattern(text, checks.pattern)

    def validate(file):
        data = spark.read.parquet(str(file))
        return [VerificationSuite(spark).onData(data).addCheck(check).run().status == "Success" for check in built]

    built = [check(checks) for checks in tasks]
    return validate


def one_by_one(validator, batches):
    return [validator.validate(batch) for batch in batches]


def in_groups(validator, batches, size):
    groups = (batches[start : start + size] for start in range(0, len(batches), size))
    return [verdicts for group in groups for verdicts in validator.validate_each(group)]


def grouped(validator, sample_file, tasks, rows=10_000, count=8, rounds=9):
    clean = list(resample(sample_file, rows * count).iter_slices(rows))
    for title, batches in (("one bad", [spoilt(clean[0], tasks), *clean[1:]]), ("clean", clean)):
        runs = {"PrismaDV": partial(in_groups, validator, batches, count)}
        runs["four in a job"] = partial(in_groups, validator, batches, 4)
        runs["one at a time"] = partial(one_by_one, validator, batches)
        expected = one_by_one(Validator(suites(tasks)), batches)
        assert all(run() == expected for run in runs.values()), "the engines disagree"
        seconds = {name: total / count for name, total in median_seconds(runs, rounds).items()}
        report(f"{count} batches of {rows:,} rows in one job, {title}: time for each batch", seconds)


def main(sample_file, master=None):
    from pyspark.java_gateway import ensure_callback_server_started

    spark, tasks = spark_session(master), tasks_for(sample_file)
    ensure_callback_server_started(spark.sparkContext._gateway)
    validator = Validator(suites(tasks), SparkEngine(master))
    # Deequ does not quote every name.
    aliases = {name: f"c{place}" for place, name in enumerate(resample(sample_file, 1).columns)}
    peer = pydeequ(spark, tasks, aliases)
    with tempfile.TemporaryDirectory() as folder:
        for rows in (10_000, 1_000_000):
            clean = resample(sample_file, rows)
            for title, table in (("rows, one bad", spoilt(clean, tasks)), ("clean rows", clean)):
                table.rename(aliases).write_parquet(file := Path(folder, f"{rows} {title[:4]}.parquet"))
                passed = [verdict.decision == "pass" for verdict in validator.validate(table)]
                assert passed == peer(file) and all(passed) == (table is clean), "the contenders disagree"
                runs = {"PrismaDV": partial(validator.validate, table), "PyDeequ": partial(peer, file)}
                report(f"{rows:,} {title}", median_seconds(runs, 3))
    grouped(validator, sample_file, tasks)


if __name__ == "__main__":
    main(*sys.argv[1:])
