import pytest

from tests.support.generation import decision, suite_for, with_first

FERRIES = {
    "trip": [1, 2, 3],
    "port": ["oban", "mull", "oban"],
    "seats": [80, 120, 60],
    "fare": ["9.5", "12", "7"],
    "sails": ["01/05/2024", "02/05/2024", "03/06/2024"],
}
TASK = """
from pyspark.sql import SparkSession, functions as F
from pyspark.sql.types import DoubleType

@F.udf("string")
def shout(text):
    return text.upper()

session = SparkSession.builder.appName("ferries").getOrCreate()
trips = session.read.option("header", True).csv("trips.csv")
{}
"""


def written(chain):
    return f"trips.{chain}.write.mode('overwrite').parquet('out')"


TWINS = [
    (
        written("withColumn('x', 1 / F.col('seats'))"),
        written("filter('seats > 0').withColumn('x', 1 / F.col('seats'))"),
        {"seats": 0},
    ),
    (
        written("select(F.log('seats'))"),
        written("select(F.when(trips.seats > 0, F.log('seats')).otherwise(0))"),
        {"seats": -1},
    ),
    (written("selectExpr('trip', 'sqrt(seats) AS x')"), written("selectExpr('sqrt(abs(seats))')"), {"seats": -1}),
    (written("select(F.expr('trip / seats'))"), written("select(F.expr('coalesce(trip / seats, 0)'))"), {"seats": 0}),
    (
        written("select(F.col('fare').cast(DoubleType()))"),
        written("select(F.coalesce(F.col('fare').cast('double'), F.lit(0)))"),
        {"fare": "free"},
    ),
    (written("select(F.to_date('sails', 'dd/MM/yyyy'))"), written("select('sails')"), {"sails": "May"}),
    (written("select(shout('port'))"), written("na.drop(subset=['port']).select(shout('port'))"), {"port": None}),
    (written("select(shout('port'))"), written("fillna('?').select(shout('port'))"), {"port": None}),
    (
        "toll = F.udf(lambda port: {'oban': 1, 'mull': 2}[port])\n" + written("select(toll(F.col('port')))"),
        "toll = F.udf(lambda port: {'oban': 1, 'mull': 2}.get(port, 0))\n" + written("select(toll(F.col('port')))"),
        {"port": "iona"},
    ),
    (
        "assert trips.where(~F.col('port').isin('oban', 'mull')).count() == 0",
        "trips.where(~F.col('port').isin('oban', 'mull')).count()",
        {"port": "iona"},
    ),
    (
        "assert trips.where(F.col('seats').isNull()).isEmpty()",
        "assert trips.where(~(F.col('seats') > 0)).isEmpty()",
        {"seats": None},
    ),
    (
        "assert trips.count() == trips.select('trip').distinct().count()",
        "trips.select('trip').distinct().count()",
        {"trip": 2},
    ),
    ("assert trips.agg(F.max('seats')).collect()[0][0] <= 200", "trips.agg(F.max('seats')).collect()", {"seats": 201}),
    (
        written("select(F.when(trips.seats > 200, F.raise_error('full')).otherwise(1))"),
        written("select(F.when(trips.seats > 200, 2).otherwise(1))"),
        {"seats": 201},
    ),
]


@pytest.mark.parametrize(("fragile", "robust", "harm"), TWINS)
def test_only_the_fragile_twin_blocks_the_batch(fragile, robust, harm):
    for body, expected in ((fragile, "reject"), (robust, "pass")):
        suite = suite_for(TASK.format(body), FERRIES, without=["profile"])
        assert (decision(suite, FERRIES), decision(suite, with_first(FERRIES, **harm))) == ("pass", expected), body


@pytest.mark.parametrize(("guard", "expected"), [("", "reject"), (".where('seats > 0')", "pass")])
@pytest.mark.parametrize("fields", ["'e.*'", "F.col('e.seats')", "F.col('e').getField('seats')"])
def test_a_kafka_stream_is_read_through_from_json(fields, guard, expected):
    body = f"""
def save(part, epoch):
    part{guard}.withColumn('x', 1 / F.col('seats')).write.parquet('out')
messages = session.readStream.format('kafka').load()
parsed = messages.select(F.from_json(F.col('value').cast('string'), 'seats INT').alias('e'))
parsed.select({fields}).writeStream.foreachBatch(save).start()"""
    suite = suite_for(TASK.format(body), FERRIES | {"value": [1, 2, 3]}, without=["profile"])
    assert (decision(suite, FERRIES), decision(suite, with_first(FERRIES, seats=0))) == ("pass", expected)
