"""Suites from probes through Kafka, judged on records that the probes never sent."""

import json

import pytest

from prismadv.errors import InputError
from prismadv.suites.coverage import summarise
from tests.support.consumers import EXAMPLES, SAMPLE, run_option
from tests.support.probed import PLACES, PYTHON, probed_suite, rejects, write_consumer, write_sample

HANDLER = """\
from datetime import date
RATES = {"EUR": 1, "USD": 2, "CHF": 3}
seen = set()
def handle(event):
    if event.get("type") not in ("paid", "shipped") or str(event.get("id")) in seen:
        return None
    seen.add(str(event.get("id")))
    if event["type"] == "shipped":
        first = event["boxes"][0]["kg"] + 1
        customs = event["code"].split("-")[1] if event.get("zone") == "far" else ""
        return {"day": date.fromisoformat(event["day"]).day, "first": first, "customs": customs}
    if event["amount"] < 0:
        return None
    assert event["amount"] <= 5000, "too much"
    assert event["refund"] <= event["amount"]
    return {"euros": event["amount"] * RATES[event["currency"].upper()], "by": event.get("by")}
"""


def event(row):
    paid = {"amount": 100 + 13 * row, "refund": row % 7, "currency": ("EUR", "USD")[row % 4 // 2], "by": f"Ann {row}"}
    shipped = {"day": f"2026-03-{1 + row % 28:02}", "boxes": [{"kg": row}, {"kg": 2}], "code": f"AB-{row}"}
    shipped["zone"] = ("near", "far", "home")[row % 3]
    return {"id": f"e-{100000 + row}", "type": ("paid", "shipped")[row % 2], **(shipped if row % 2 else paid), "x": 1}


PAID, NEAR, FAR = event(60), event(63), event(61)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("consumer")
    return probed_suite(*write_consumer(folder, HANDLER), write_sample(folder, map(event, range(60))), 240)[0]


@pytest.mark.parametrize(
    ("record", "change"),
    [
        (PAID, {"amount": 5001}),
        (PAID, {"amount": "12"}),
        (PAID, {"refund": PAID["amount"] + 1}),
        (PAID, {"currency": "JPY"}),
        (PAID, {"by": None}),
        (PAID, {"type": None}),
        (NEAR, {"day": "2026-02-31"}),
        (NEAR, {"day": "01.03.2026"}),
        (NEAR, {"boxes": []}),
        (NEAR, {"boxes": [{"kg": None}, {"kg": 1}]}),
        (FAR, {"code": "AB12"}),
        (FAR, {"code": None}),
    ],
    ids=lambda value: json.dumps(value) if len(value) == 1 else "",
)
def test_what_would_harm_the_consumer_is_rejected(suite, record, change):
    assert not rejects(suite, record)
    assert rejects(suite, record | change)


@pytest.mark.parametrize(
    ("record", "change"),
    [
        (PAID, {"amount": 5000}),
        (PAID, {"refund": PAID["amount"]}),
        (PAID, {"currency": "chf"}),
        (PAID, {"by": 7}),
        (PAID, {"x": None}),
        (PAID, {"id": "other"}),
        (PAID, {"type": "viewed"}),
        (PAID, {"amount": -5, "refund": -9}),
        (NEAR, {"day": "1999-12-31"}),
        (NEAR, {"boxes": [{"kg": 1}, {"kg": None}]}),
        (NEAR, {"code": None}),
        (FAR, {"code": "x-y-z"}),
    ],
    ids=lambda value: json.dumps(value) if len(value) < 3 else "",
)
def test_what_it_takes_or_filters_out_passes(suite, record, change):
    assert not rejects(suite, record | change)


def test_a_check_cites_its_record_the_error_and_the_line(suite):
    [check] = [check for check in suite.constraints if check.label.startswith("amount <= 5000")]
    assert (json.loads(check.witness.record)["amount"], check.witness.detail) == (5001, "AssertionError: too much")
    assert '"too much"' in suite.assumptions_of(check)[0].lines[0].code


def test_a_filter_only_warns(suite):
    filters = {check.columns[0] for check in suite.constraints if "wrote no output" in check.witness.detail}
    assert {"amount", "type"} <= filters & {c.columns[0] for c in suite.constraints if c.severity == "warning"}


def test_coverage_tells_checked_fields_from_read_ones(suite):
    statuses = {entry.field: entry.status for entry in suite.coverage}
    assert (statuses["amount"], statuses["boxes[*].kg"], statuses["zone"]) == ("checked", "checked", "read")
    assert "x" not in statuses and not summarise(suite).is_blind


def test_the_go_example():
    suite, _ = probed_suite(EXAMPLES / "go", run_option("go"), SAMPLE, 240)
    placed, shipped = map(json.loads, SAMPLE.read_text().splitlines()[:2])
    assert rejects(suite, shipped | {"shipment": None}) and rejects(suite, placed | {"order_id": {}})
    assert not rejects(suite, placed | {"currency": None}) and not rejects(suite, shipped | {"address": None})
    [check] = [check for check in suite.constraints if check.label.startswith("shipment is never null")]
    assert "nil pointer" in check.witness.detail
    assert "order.Shipment" in suite.assumptions_of(check)[0].lines[0].code


def test_a_python_file_gets_probes_on_top_of_its_dataflow(tmp_path):
    handler = "import base64\ndef handle(row):\n    return [10 / row['kg'], len(base64.b16decode(row['tag']))]"
    folder, command = write_consumer(tmp_path, handler)
    sample = write_sample(tmp_path, [{"kg": row + 1, "tag": f"{row:04X}"} for row in range(20)])
    suite, _ = probed_suite(folder / "main.py", command, sample)
    assert {"code", "probe"} <= {check.origin for check in suite.constraints if check.severity == "error"}
    assert rejects(suite, {"kg": 0, "tag": "00"}) and rejects(suite, {"kg": 1, "tag": "no hex"})
    assert not rejects(suite, {"kg": 99, "tag": "0123"})


def test_a_decoder_that_refuses_unknown_keys(tmp_path):
    handler = "def handle(row):\n    assert row.keys() <= {'kg', 'zone', 'spare'}\n    return 1"
    sample = write_sample(tmp_path, [{"kg": row, "zone": "a"} for row in range(20)])
    suite, _ = probed_suite(*write_consumer(tmp_path, handler), sample)
    assert rejects(suite, {"kg": 1, "colour": "red"}) and not rejects(suite, {"kg": 1, "spare": 2})
    assert suite.constraints[0].witness.change == "the record with a new key in record 1 of the sample"


READER = """\
import logging, sys
from confluent_kafka import Consumer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import SerializationContext
read = AvroDeserializer(SchemaRegistryClient({"url": sys.argv[5]}))
consumer = Consumer({"bootstrap.servers": sys.argv[1], "group.id": "g", "enable.auto.commit": False})
consumer.subscribe([sys.argv[2]])
while True:
    if (message := consumer.poll(1)) is not None:
        try:
            row = read(message.value(), SerializationContext(sys.argv[2], "value"))
            10 / row["kg"], row["note"].upper(), row["at"].year
        except Exception:
            logging.exception("bad record")
        consumer.commit(message)
"""
FIELDS = {"kg": "int", "note": ["null", "string"], "at": {"type": "long", "logicalType": "timestamp-millis"}}


def test_a_registry_format_gets_only_the_faults_that_it_can_carry(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text(READER)
    schema, fields = tmp_path / "parcel.avsc", [{"name": name, "type": kind} for name, kind in FIELDS.items()]
    schema.write_text(json.dumps({"type": "record", "name": "Parcel", "fields": fields}))
    records = [{"kg": row + 1, "note": f"n{row}", "at": "2026-03-01T10:00:00Z"} for row in range(20)]
    command = f"{PYTHON} {tmp_path}/app/main.py {PLACES} {{registry}}"
    suite, _ = probed_suite(tmp_path / "app", command, write_sample(tmp_path, records), schema=schema)
    assert sorted(check.label for check in suite.constraints) == ["kg is not 0", "note is never null"]
    with pytest.raises(InputError, match="record 2 of the sample does not fit the schema: kg"):
        probed_suite(tmp_path / "app", command, write_sample(tmp_path, [records[0], {"kg": "x"}]), schema=schema)


SILENT_SINK = """\
row = json.loads(message.value())
try:
    handle(row)
except Exception:
    producer.produce("orders.DLT", message.value(), message.key())
"""


@pytest.mark.parametrize("linger", [5, 150], ids=["by default", "long"])
def test_dead_letters_that_come_after_the_commit_give_checks(tmp_path, linger):
    handler = "def handle(row):\n    return row.get('type') == 'parcel' and (10 / row['kg'], row['zone'].upper())"
    consumer = write_consumer(tmp_path, handler, SILENT_SINK, writing={"linger.ms": linger})
    good = {"type": "parcel", "kg": 3, "zone": "a"}
    suite, _ = probed_suite(*consumer, write_sample(tmp_path, [good | {"kg": 1 + row} for row in range(20)]), 240)
    assert all(rejects(suite, good | change) for change in ({"kg": 0}, {"kg": None}, {"kg": "x"}, {"zone": 3}))
    assert not any(rejects(suite, good | change) for change in ({}, {"kg": -4}, {"kg": 0.5}, {"zone": ""}))
