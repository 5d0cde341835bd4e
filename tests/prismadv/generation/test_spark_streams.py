import json

import pytest

from prismadv import Validator
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables import read_table

GONE = object()
SAILING = {
    "at": "2024-05-01 08:00:00",
    "day": "01/05/2024",
    "epoch": 1714550400,
    "port": "oban",
    "seats": 80,
    "fare": "9.5",
    "ship": {"name": "Coll", "tons": 900.5},
    "cars": [{"plate": "A1", "metres": 4}],
    "tolls": {"pier": 2},
    "extra": '{"decks": 2}',
}
TASK = """
from pyspark.sql import SparkSession
from pyspark.sql.functions import *
from pyspark.sql.types import *

SOURCE = "kafka"
car = StructType().add("plate", "string").add("metres", IntegerType(), True)
layout = StructType([
    StructField("at", TimestampType()),
    StructField(name="seats", dataType=IntegerType(), nullable=False),
    StructField("ship", StructType([StructField("name", StringType()), StructField("tons", DoubleType())])),
    StructField("cars", ArrayType(car)),
    StructField("tolls", MapType(StringType(), IntegerType())),
    StructField("epoch", LongType()),
])
for name in ("day", "port", "fare", "extra"):
    layout.add(name, StringType())

def write(table):
    table.writeStream.format("console").trigger(processingTime="1 minute").start().awaitTermination()

session = SparkSession.builder.getOrCreate()
raw = session.readStream.option("startingOffsets", "latest").format(SOURCE).option("subscribe", "sailings").load()
texts = raw.selectExpr("CAST(value AS STRING)", "timestamp")
parsed = texts.withColumn("e", from_json(col("value"), layout))
trips = parsed.select("e.*")
"""
HOURLY = "groupBy(window('at', '1 hour')).count()"
LENGTH = "@udf('int')\ndef total(cars):\n    n = 0\n    for car in {}:\n        n += {}\n    return n\n"
TOTAL = "write(trips.select(total('cars')))"

# A job, the changes that it must block, and those that it must let through.
JOBS = [
    (
        "write(trips.agg(sum('seats')))",
        [{"seats": 1.5}, {"seats": "80"}, {"seats": 2**31}],
        [{"seats": None}, {"seats": GONE}, {"at": "dawn"}, {"ship": 1}],
    ),
    (
        "write(trips)",
        [{"ship": 1}, {"cars": [{"metres": "x"}]}, {"cars": [1]}],
        [{"port": 5}, {"at": GONE}, {"new": 1}],
    ),
    ("write(trips.groupBy('port').sum('seats'))", [{"seats": "x"}], [{"epoch": "x"}, {"port": None}]),
    ("write(trips.drop('at').select(to_json(struct('*'))))", [{"seats": "x"}], [{"at": "x"}]),
    ("write(trips.drop('at').selectExpr('to_json(struct(*)) AS value'))", [{"seats": "x"}], [{"at": "x"}]),
    (
        "good = col('seats').isNotNull() & col('at').isNotNull()\nwrite(trips.filter(~good).select('port', 'seats'))\n"
        "write(trips.filter(good).withWatermark('at', '1 hour').select('seats', 'epoch'))",
        [{"epoch": "x"}],
        [{"seats": "x"}, {"at": None}, {"at": "dawn"}],
    ),
    ("write(trips.drop('ship'))", [{"cars": {}}], [{"ship": {"tons": "x"}}]),
    ("write(trips.select(to_json(struct('port', 'ship'))))", [{"ship": {"tons": "x"}}], [{"seats": "x"}]),
    ("write(parsed.select('e.ship.name'))", [{"ship": "Coll"}], [{"ship": {"tons": "x"}}, {"ship": None}]),
    ("write(parsed.select(col('e').ship['tons']))", [{"ship": {"tons": "x"}}], [{"ship": {"tons": "NaN"}}]),
    ("write(parsed.selectExpr('e.ship.tons * 2 AS t'))", [{"ship": {"tons": "1"}}], [{"seats": "x"}]),
    ("write(parsed.selectExpr('e.*').select(['port', 'SEATS']))", [{"seats": "x"}], [{"at": "dawn"}]),
    ("write(trips.select(col('tolls').getItem('pier')))", [{"tolls": {"pier": "x"}}, {"tolls": []}], [{"tolls": {}}]),
    ("write(trips.select(trips.cars[0].metres))", [{"cars": [{"metres": 4.5}]}], [{"cars": []}]),
    (
        "write(trips.select(explode('cars').alias('car')).groupBy('car.plate').agg(avg('car.metres')))",
        [{"cars": [{"metres": 4}, {"metres": 4.5}]}, {"cars": "none"}],
        [{"cars": []}, {"cars": None}, {"cars": [{"plate": 1}]}],
    ),
    ("write(trips.selectExpr('explode(cars) AS c').select('c.metres'))", [{"cars": [{"metres": 4.5}]}], [{"cars": []}]),
    ("write(trips.filter(col('seats') > 10).select('port'))", [{"seats": "80"}], [{"seats": None}]),
    ("write(trips.filter(\"port = 'oban'\").select('seats'))", [{"seats": "x"}], [{"port": "mull", "seats": "x"}]),
    ("write(trips.groupBy('port').agg(count('seats')))", [{"seats": "x"}], [{"seats": None}]),
    ("write(trips.fillna({'seats': 0}).select('seats'))", [{"seats": "x"}], [{"seats": None}]),
    ("write(trips.dropna(subset=['seats']).select('seats', 'at'))", [{"at": "dawn"}], [{"seats": "x"}]),
    ("write(trips.where('seats IS NOT NULL AND seats > 0').select('seats'))", [], [{"seats": "x"}]),
    (f"write(trips.{HOURLY})", [{"at": None}, {"at": GONE}, {"at": "dawn"}], [{"at": 1714550400}, {"seats": "x"}]),
    ("write(trips.withWatermark('at', '1 hour').select('port'))", [{"at": None}], [{"port": None}]),
    (
        f"write(trips.withWatermark('at', '1 hour').filter(col('at').isNotNull()).{HOURLY})",
        [],
        [{"at": None}, {"at": "x"}],
    ),
    ("write(parsed.withWatermark('timestamp', '1 hour').select('e.port'))", [], [{"at": None}]),
    (
        f"write(trips.withColumn('at', to_timestamp('day', 'dd/MM/yyyy')).{HOURLY})",
        [{"day": None}, {"day": "May"}],
        [{"at": None}],
    ),
    (
        f"write(trips.withColumn('at', to_timestamp('day', 'dd/MM/yyyy')).dropna(subset=['at']).{HOURLY})",
        [],
        [{"day": None}, {"day": "May"}],
    ),
    (f"write(trips.withColumn('at', from_unixtime('epoch').cast('timestamp')).{HOURLY})", [{"epoch": GONE}], []),
    (f"write(trips.withColumn('at', (col('epoch') / 1).cast('timestamp')).{HOURLY})", [{"epoch": GONE}], []),
    (
        "trips.createOrReplaceTempView('t')\n"
        "write(session.sql(\"SELECT sum(seats) FROM t GROUP BY window(at, '1 hour')\"))",
        [{"at": None}, {"seats": "x"}],
        [{"seats": None}],
    ),
    ("write(trips.select(col('fare').cast('double')))", [{"fare": "free"}], [{"fare": 9.5}, {"fare": None}]),
    (
        LENGTH.format("cars", "car['metres']") + TOTAL,
        [{"cars": GONE}, {"cars": [{}]}, {"cars": [None]}, {"cars": [{"metres": 4.5}]}],
        [{"cars": []}, {"cars": [{"metres": 4}]}],
    ),
    (LENGTH.format("cars or []", "car.metres or 0") + TOTAL, [], [{"cars": GONE}, {"cars": [{}]}]),
    ("write(trips.select(udf(lambda p: p.upper())('port')))", [{"port": GONE}], [{"port": 5}]),
    ("write(trips.fillna('?').select(udf(lambda p: p.upper())('port')))", [], [{"port": GONE}]),
    ("write(trips.na.drop().select(udf(lambda n: n + 1)('seats')))", [], [{"seats": GONE}, {"seats": "x"}]),
    (
        "def save(part, _):\n    for row in part.collect():\n        print(row.seats + 1, row['ship']['tons'])\n"
        "trips.writeStream.foreachBatch(save).option('checkpointLocation', 'c').outputMode('append').start()",
        [{"seats": None}, {"ship": None}, {"ship": {"tons": "x"}}],
        [{"at": "dawn"}, {"ship": {}}],
    ),
    (
        "def save(part, _):\n    part.toPandas()[['seats']].to_csv('out')\n"
        "trips.writeStream.foreachBatch(save).start()",
        [{"seats": "x"}],
        [{"seats": None}, {"at": "dawn"}],
    ),
    (
        "class Sink:\n    def process(self, row):\n        print(row.asDict()['port'].upper())\n"
        "trips.writeStream.foreach(Sink()).start()",
        [{"port": None}],
        [{"seats": "x"}],
    ),
    ("write(trips.select(from_json('extra', 'decks INT').decks))", [{"extra": '{"decks": "2"}'}], [{"extra": "{}"}]),
    (
        "write(texts.select(from_json('value', 'port STRING, seats INT', {'mode': 'FAILFAST'}).port))",
        [{"seats": "x"}],
        [{"seats": None}, {"at": "dawn"}],
    ),
    (
        "write(texts.selectExpr(\"from_json(value, 'day DATE', map('dateFormat', 'dd/MM/yyyy')).day AS d\"))",
        [{"day": "2024-05-01"}],
        [{"day": None}],
    ),
    (
        "write(texts.select(get_json_object('value', '$.ship.tons').cast('double')))",
        [{"ship": {"tons": "x"}}],
        [{"ship": {"tons": "1"}}, {"ship": GONE}],
    ),
    (f"write(texts.selectExpr(\"get_json_object(value, '$.at') AS at\").{HOURLY})", [{"at": GONE}], [{"port": GONE}]),
    (
        f"write(texts.select(json_tuple('value', 'port', 'at').alias('p', 'at')).{HOURLY})",
        [{"at": GONE}],
        [{"port": GONE}],
    ),
    (f"write(texts.selectExpr(\"json_tuple(value, 'port', 'at') AS (p, at)\").{HOURLY})", [{"at": GONE}], []),
]


@pytest.fixture
def table(tmp_path):
    def of(record):
        path = tmp_path / "records.jsonl"
        path.write_text(json.dumps({key: value for key, value in record.items() if value is not GONE}) + "\n")
        return read_table(path)

    return of


def suite_of(job, sample):
    return generate_suite(Task(name="task", file="task.py", code=TASK + job), sample, without=["profile"])


def blocks(suite, batch):
    return Validator([suite]).validate(batch)[0].decision == "reject"


@pytest.mark.parametrize(("job", "harmful", "harmless"), JOBS)
def test_a_stream_blocks_only_what_its_job_suffers_from(job, harmful, harmless, table):
    suite = suite_of(job, table(SAILING))
    assert [change for change in harmful + harmless if blocks(suite, table(SAILING | change))] == harmful
    assert [entry for entry in suite.coverage if entry.status == "lost"] == []


def test_a_schema_that_is_not_spelt_out_is_a_loss(table):
    job = f"write(texts.select(from_json('value', open('layout').read()).alias('e')).select('e.*').{HOURLY})"
    suite = suite_of(job, table(SAILING))
    assert "the schema of from_json is not spelt out" in [entry.reason for entry in suite.coverage]
    assert blocks(suite, table(SAILING | {"at": None}))


ANY = [1, 1.0, 1.5, True, "", "1", "x", [], {}]
TIMES = ["2024-06-03", "2024-6-3 8:4", "2024-06-03T08:00:00.123456789+02:00", "2024-06-03 noon", "2024/06/03"]
# The first value fits.
VALUES = {
    "tinyint": [1, 255, 256, -128, -129],
    "smallint": [1, 2**15 - 1, 2**15],
    "int": [*ANY, 2**31 - 1, 2**31, -(2**31), -(2**31) - 1],
    "bigint": [1, 2**63 - 1, 10**20, 1.0],
    "float": [*ANY, 1e300],
    "double": [*ANY, 10**20, "NaN", "nan", "Infinity", "-Infinity", "+INF", "INF"],
    "decimal(6,2)": [*ANY, "1,000.5", "1e3", 9999.994, 9999.996, "10000"],
    "boolean": [False, "true", *ANY],
    "string": ANY,
    "timestamp": [*TIMES, "2024-02-30", "1717401600", "2024-06-03 08:00:00 UTC", *ANY],
    "date": [*TIMES, 1, True, "", "x", "20240603"],
    "struct<a:int,b:int>": [{"a": 1}, {"a": "x", "b": 2}, {"c": "x"}, *ANY],
    "array<int>": [[1], [1, "x"], [1, None], *ANY],
    "array<struct<a:int>>": [[{"a": 1}], [{"a": 1.5}], [{"a": 1}, 5], {"a": 1}],
    "map<string,int>": [{"a": 1}, {"a": "x"}, *ANY],
}


def test_checks_fail_where_real_spark_makes_null(spark, table):
    records = [(type_, {"v": value, "n": 7}) for type_, values in VALUES.items() for value in values]
    rows = ", ".join(f"({position}, '{json.dumps(record)}')" for position, (_, record) in enumerate(records))
    columns = (f"WHEN i < {sum(map(len, list(VALUES.values())[: k + 1]))} THEN "
               f"CAST(from_json(j, 'v {type_}, n int') AS STRING)" for k, type_ in enumerate(VALUES))  # fmt: skip
    read = dict(spark.sql(f"SELECT i, CASE {' '.join(columns)} END FROM VALUES {rows} AS t(i, j)").collect())
    suites = {
        type_: suite_of(f"write(texts.select(from_json('value', 'v {type_}').v))", table({"v": values[0]}))
        for type_, values in VALUES.items()
    }
    # Spark keeps the field beside a bad one.
    assert all(text.endswith(", 7}") for text in read.values())
    lacking = {"{}", '{"a": 1}', '{"c": "x"}', "[1, null]"}  # Their nulls are gaps that the value has itself.
    wrong = []
    for position, (type_, record) in enumerate(records):
        has_gaps = json.dumps(record["v"]) in lacking
        nulled = read[position] == "{null, 7}" or ("null" in read[position] and not has_gaps)
        if blocks(suites[type_], table(record)) != nulled:
            wrong.append((type_, record["v"], read[position]))
    assert wrong == []
