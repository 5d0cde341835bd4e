"""A small corpus in the layout that benchmarks/conformance.py reads: made-up parcels, and Deequ's verdicts on them."""

import json
import random
import re

import pandas as pd
import polars as pl

ROWS = 80
CALLS = [
    ".hasSize(lambda n: n >= 60)",
    ".areComplete(['zone', 'kg'])",
    ".isUnique('id')",
    ".hasUniqueness(['id', 'zone'], lambda x: x >= 0.95)",
    ".hasNumberOfDistinctValues('zone', lambda n: n == 3, None, 1000)",
    ".hasEntropy('zone', lambda x: 1 < x < 1.1)",
    ".isContainedIn('zone', ['home', 'europe', 'world'])",
    ".isContainedIn('zone', ['home', 'europe', 'world'], lambda x: x >= 0.9)",
    r".hasPattern('code', r'^[A-Z]{2}-\d{4}$', lambda x: x == 1)",
    r".hasPattern('code', r'\d{4}', lambda x: x >= 0.95)",
    ".hasMinLength('code', lambda n: n >= 7)",
    ".hasMaxLength('code', lambda n: n <= 7)",
    ".isLessThanOrEqualTo('kg', 'limit_kg')",
    ".hasCorrelation('kg', 'limit_kg', lambda x: x > 0.9)",
    ".hasMean('kg', lambda x: 5 <= x <= 15).where(\"zone = 'home'\")",
    ".hasCompleteness('code', lambda x: x == 1).where('pieces > 2')",
    ".satisfies(\"zone <> 'world' OR pieces BETWEEN 1 AND 5\", 'few abroad')",
    ".satisfies('kg IS NULL OR kg / pieces <= 20', 'light pieces', lambda x: x >= 0.98)",
    ".satisfies(\"upper(code) = code AND code LIKE '__-%'\", 'capitals')",
    *(f".isComplete('{column}')" for column in ("zone", "code", "kg", "pieces")),
    *(
        call.format(column=column, most=most, total=20 * most)
        for column, most in {"kg": 20, "pieces": 5}.items()
        for call in (
            ".isNonNegative('{column}')",
            ".isPositive('{column}')",
            ".hasCompleteness('{column}', lambda x: x >= 0.9)",
            ".hasMin('{column}', lambda x: x > 0)",
            ".hasMax('{column}', lambda x: x <= {most})",
            ".hasMean('{column}', lambda x: 1 <= x and x <= {most})",
            ".hasSum('{column}', lambda x: x > {total})",
            ".hasStandardDeviation('{column}', lambda x: 1 < x < {most})",
        )
    ),
]


def _parcels(seed):
    chance = random.Random(seed)
    weights = [round(chance.uniform(0.5, 20), 2) for _ in range(ROWS)]
    return pd.DataFrame(
        {
            "id": range(ROWS),
            "zone": chance.choices(["home", "europe", "world"], k=ROWS),
            "code": [f"{chance.choice(['NL', 'DE'])}-{chance.randrange(1000, 9999)}" for _ in range(ROWS)],
            "kg": weights,
            "limit_kg": [int(kg) + 1 for kg in weights],
            "pieces": chance.choices(range(1, 6), k=ROWS),
        }
    )


def _batches():
    clean, gaps, wild, misspelt, repeated = map(_parcels, range(5))
    for every, column in enumerate(["kg", "pieces", "zone", "code"], 7):
        gaps[column] = gaps[column].where(gaps.index % every > 0)
    wild.loc[::9, ["kg", "pieces"]] = [900.5, 400]
    wild.loc[4::20, ["kg", "pieces"]] = [-3.0, -1]
    misspelt.loc[::7, ["zone", "code"]] = ["Europe", "nl-12"]
    misspelt.loc[5, "code"] = "DE-123456"
    return [clean, gaps, wild, misspelt, pd.concat([repeated[:12]] * 2)]


def _deequs_results(spark, batch):
    from pydeequ.checks import Check, CheckLevel
    from pydeequ.verification import VerificationSuite

    parquet = batch.with_suffix(".parquet")
    pl.from_pandas(pd.read_csv(batch)).write_parquet(parquet)
    check = Check(spark, CheckLevel.Error, "all")
    for call in CALLS:
        eval("check" + call, {"check": check})  # noqa: S307
    return VerificationSuite(spark).onData(spark.read.parquet(str(parquet))).addCheck(check).run().checkResults


def write_corpus(spark, folder):
    from pyspark.java_gateway import ensure_callback_server_started

    ensure_callback_server_started(spark.sparkContext._gateway)
    (folder / "batches").mkdir()
    records = [{"constraint": call, "verdicts": "", "metrics": {}} for call in CALLS]
    for number, frame in enumerate(_batches()):
        batch = folder / "batches" / f"{number}.csv"
        frame.to_csv(batch, index=False)
        for record, result in zip(records, _deequs_results(spark, batch), strict=True):
            value = re.match(r"Value: (\S+)", result["constraint_message"])
            record["verdicts"] += "P" if result["constraint_status"] == "Success" else "F" if value else "E"
            record["metrics"][batch.stem] = float(value[1]) if value else None
    (folder / "verdicts.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return records
