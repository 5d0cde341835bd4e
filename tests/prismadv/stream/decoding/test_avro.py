import io
import json
import random
from datetime import UTC, datetime, timedelta

import fastavro
import pytest

from prismadv.tables.wire.avro import AvroReader
from prismadv.tables.wire.schemas import Bundle
from prismadv.tables.wire.values import to_text
from tests.support.registry import record_of

LONG_MAX = 2**63 - 1


def written(schema, value):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def read(schema, payload, **named):
    bundle = Bundle("AVRO", json.dumps(schema), {name: json.dumps(other) for name, other in named.items()})
    return json.loads(AvroReader(bundle)(payload))


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more} | ({"name": "Fixed"} if kind == "fixed" else {})


# The type, the payload and what it becomes. Avro's Java library reads each.
READ_BY_JAVA = [
    (logical("long", "timestamp-millis"), written("long", LONG_MAX), "+292278994-08-17T07:12:55.807000+00:00"),
    (logical("long", "timestamp-millis"), written("long", -LONG_MAX - 1), "-292275055-05-16T16:47:04.192000+00:00"),
    (logical("long", "timestamp-micros"), written("long", LONG_MAX), "+294247-01-10T04:00:54.775807+00:00"),
    (logical("long", "timestamp-nanos"), written("long", LONG_MAX), "2262-04-11T23:47:16.854775807+00:00"),
    (logical("long", "timestamp-nanos"), written("long", 10**9), "1970-01-01T00:00:01+00:00"),
    (logical("long", "local-timestamp-nanos"), written("long", -1), "1969-12-31T23:59:59.999999999"),
    (logical("int", "date"), written("int", 2**31 - 1), "+5881580-07-11"),
    (logical("int", "time-millis"), written("int", 86_400_000), 86_400_000),
    (logical("long", "time-micros"), written("long", -1), -1),
    (logical("string", "uuid"), written("string", ""), ""),
    (logical("string", "uuid"), written("string", "AB" * 16), "AB" * 16),
    (logical("fixed", "uuid", size=16), bytes(16), "00000000-0000-0000-0000-000000000000"),
    (logical("fixed", "duration", size=12), b"\1\0\0\0" * 3, {"months": 1, "days": 1, "milliseconds": 1}),
    (logical("bytes", "decimal", precision=2, scale=1), written("bytes", (12345).to_bytes(2)), 1234.5),
    (logical("bytes", "decimal"), written("bytes", b"\1"), "AQ=="),
    (logical("bytes", "decimal", precision=2, scale=3), written("bytes", b"\1"), "AQ=="),
    (logical("bytes", "decimal", precision="2"), written("bytes", b"\1"), "AQ=="),
    (logical("bytes", "decimal", precision=2, scale=-1), written("bytes", b"\1"), "AQ=="),
    (logical("fixed", "decimal", size=1, precision=3), b"\1", "AQ=="),
    (logical("fixed", "duration", size=1), b"\1", "AQ=="),
    (logical("string", "timestamp-millis"), written("string", "noon"), "noon"),
    (logical("long", "unheard-of"), written("long", 7), 7),
    ("string", written("bytes", b"caf\xe9"), "caf\ufffd"),
    ({"type": "array", "items": "int"}, b"\3\4\2\4\0", [1, 2]),
    ("long", b"\2 and more", 1),
]


@pytest.mark.parametrize(("kind", "payload", "expected"), READ_BY_JAVA)
def test_what_java_reads_is_read(kind, payload, expected):
    assert read(record_of(x=kind), payload) == {"x": expected}


@pytest.mark.parametrize(("kind", "default"), [("string", None), (["null", "string"], 1), ("string", {})])
def test_a_default_of_the_wrong_type_is_ignored(kind, default):
    schema = {"type": "record", "name": "Row", "fields": [{"name": "x", "type": kind, "default": default}]}
    assert read(schema, written(kind, "a")) == {"x": "a"}


def test_names_are_found_in_their_namespace_and_in_any_order():
    schema = record_of("shop.Row", a="State", b="other.State", c={"type": "Plain"})
    named = {
        "plain": record_of("Plain", inner="other.State"),
        "own": {"type": "enum", "name": "State", "namespace": "shop", "symbols": ["own"]},
        "other": {"type": "enum", "name": "other.State", "symbols": ["other"]},
    }
    assert read(schema, bytes(3), **named) == {"a": "own", "b": "other", "c": {"inner": "other"}}


def test_ordinary_records_read_as_with_fastavro():
    generator = random.Random(1)

    def moment():
        step = generator.choice([1, 1000, 10**6])
        return datetime(1, 1, 1, tzinfo=UTC) + timedelta(microseconds=generator.randrange(0, 315 * 10**15, step))

    fields = {
        "long": ("long", lambda: generator.randint(-LONG_MAX, LONG_MAX) >> generator.randrange(64)),
        "float": ("float", generator.random),
        "either": (["null", "boolean", "double", "string"], lambda: generator.choice([None, True, False, 0.1, "é"])),
        "bytes": ("bytes", lambda: generator.randbytes(generator.randrange(200))),
        "at": (logical("long", "timestamp-micros"), moment),
        "local": (logical("long", "local-timestamp-millis"), lambda: generator.randrange(-(10**13), 10**14)),
        "day": (logical("int", "date"), lambda: moment().date()),
        "time": (logical("long", "time-micros"), lambda: moment().time()),
        "map": ({"type": "map", "values": {"type": "array", "items": "int"}}, lambda: {"a": [1, -1], "b": []}),
    }
    schema = record_of(**{name: kind for name, (kind, _) in fields.items()})
    reader = AvroReader(Bundle("AVRO", json.dumps(schema)))
    for _ in range(1000):
        payload = written(schema, {name: draw() for name, (_, draw) in fields.items()})
        expected = fastavro.schemaless_reader(io.BytesIO(payload), schema)
        # orjson writes the time 11:48:45.027365 without the zero.
        assert reader(payload) == to_text(expected | {"time": expected["time"].isoformat()})
