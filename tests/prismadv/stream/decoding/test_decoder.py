import json
import logging
import math
import random
import sys
import traceback
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, text_format, timestamp_pb2, wrappers_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from prismadv.stream.decoding import RegistryDecoder, RegistryError, UnusableSchema, needs_registry
from prismadv.stream.decoding.decoder import MAX_UNKNOWN_IDS
from prismadv.tables.records import decode_records
from tests.support.registry import CONF, decode, frame, record_of, serve_registry

registry = pytest.fixture(serve_registry)

MONEY = """name: "shop/money.proto" package: "shop" syntax: "proto3"
message_type { name: "Money" field { name: "cents" number: 1 type: TYPE_INT64 } }"""
ORDER = """name: "order.proto" package: "shop" syntax: "proto3"
dependency: ["shop/money.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
enum_type { name: "State" value { name: "NEW" number: 0 } }
message_type { name: "Other" }
message_type {
  name: "Order"
  field { name: "order_id" number: 1 type: TYPE_UINT64 }
  field { name: "price" number: 2 type_name: ".shop.Money" }
  field { name: "state" number: 3 type_name: ".shop.State" }
  field { name: "at" number: 4 type_name: ".google.protobuf.Timestamp" }
  field { name: "tip" number: 5 type_name: ".google.protobuf.Int64Value" }
  field { name: "parts" number: 6 type_name: ".shop.Order" label: LABEL_REPEATED }
  field { name: "tags" number: 7 type_name: ".shop.Order.TagsEntry" label: LABEL_REPEATED }
  nested_type { name: "TagsEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_INT32 } field { name: "value" number: 2 type: TYPE_BYTES } }
  nested_type { name: "Note" field { name: "text" number: 1 type: TYPE_STRING } }
}"""


def message(name, **fields):
    pool = descriptor_pool.DescriptorPool()
    for module in (timestamp_pb2, wrappers_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for text in (MONEY, ORDER):
        pool.Add(text_format.Parse(text, FileDescriptorProto()))
    return GetMessageClass(pool.FindMessageTypeByName(f"shop.{name}"))(**fields)


def test_versions_and_formats_mix_on_one_topic(registry):
    values = [
        registry.avro(record_of(n="long"), {"n": 1}),
        registry.avro(record_of(n="long", note=["null", "string"]), {"n": 2, "note": "é"}),
        registry.json({"type": "object"}, {"n": 3}),
        registry.protobuf(message("Order.Note", text="four")),
        registry.protobuf(message("Money")),
        b'{"n": 6}',
    ]
    expected = [{"n": 1}, {"n": 2, "note": "é"}, {"n": 3}, {"text": "four"}, {"cents": 0}, {"n": 6}]
    assert decode(registry, *values) == expected


def test_avro_values(registry):
    registry.avro(record_of("shop.Money", cents="long"), {"cents": 1})
    moment, money = datetime(2026, 3, 1, 12, tzinfo=UTC), {"cents": 2**62 + 1}
    cases = {
        "at": ({"type": "long", "logicalType": "timestamp-micros"}, moment, "2026-03-01T12:00:00+00:00"),
        "day": ({"type": "int", "logicalType": "date"}, date(2026, 3, 1), "2026-03-01"),
        "price": ({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}, Decimal("-1.50"), -1.5),
        "id": ({"type": "string", "logicalType": "uuid"}, UUID(int=1), str(UUID(int=1))),
        "raw": ({"type": "fixed", "name": "Raw", "size": 2}, b"\xff\0", "/wA="),
        "state": ({"type": "enum", "name": "State", "symbols": ["A", "B"]}, "B", "B"),
        "odd": ({"type": "array", "items": ["null", "double"]}, [math.nan, None, 1.5], [None, None, 1.5]),
        "low": ("float", -math.inf, -math.inf),
        "flags": ({"type": "map", "values": "boolean"}, {"a": True}, {"a": True}),
        "paid": (["null", "shop.Money"], money, money),
        "due": ("shop.Money", money, money),
    }
    types, written, expected = ({name: case[part] for name, case in cases.items()} for part in range(3))
    value = registry.avro(record_of(**types), written, [SchemaReference("shop.Money", "source-value", 1)])
    assert decode(registry, value) == [expected]
    assert decode_records(RegistryDecoder({"url": registry.url}).to_json("source", [value]))[1] == {}


def test_protobuf_values(registry):
    order = message("Order", order_id=2**63 + 1, price={"cents": -5}, state=7, tags={1: b"\xff"}, parts=[{}])
    order.at.seconds, order.tip.value = 60, 0
    empty = {"order_id": 0, "price": None, "state": "NEW", "at": None, "tip": None, "parts": [], "tags": {}}
    expected = {"order_id": 2**63 + 1, "price": {"cents": -5}, "state": "7", "at": "1970-01-01T00:01:00+00:00"}
    assert decode(registry, registry.protobuf(order)) == [
        expected | {"tip": 0, "parts": [empty], "tags": {"1": "/w=="}}
    ]


def test_a_json_schema_is_applied_but_nothing_is_fetched_for_it(registry):
    registry.json({"type": "string", "pattern": "^a"}, "a")
    schema = {"properties": {"code": {"$ref": "code.json"}, "far": {"$ref": f"{registry.url}/remote.json"}}}
    records = [{"code": "abc"}, {"code": "private"}, {"far": 1}]
    values = [registry.json(schema, record, [SchemaReference("code.json", "source-value", 1)]) for record in records]
    found = decode(registry, *values, **{"json.fail.invalid.schema": True})
    assert found == [records[0], "breaks the `pattern` rule of its JSON Schema", records[2]]
    assert not any("remote" in path for path in registry.reads)


def test_rules_do_not_run(registry):
    values = [registry.avro(record_of(n="long"), {"n": 1}), registry.json({}, {"n": 2})]
    rule = {"name": "never", "kind": "CONDITION", "mode": "READ", "type": "CEL", "expr": "false"}
    for schema in registry.schemas:
        schema["ruleSet"] = {"domainRules": [rule]}
    assert decode(registry, *values) == [{"n": 1}, {"n": 2}]


def test_a_corrupt_record_gets_a_cause_without_its_values(registry):
    good = [
        registry.avro(record_of(text="string"), {"text": "private"}),
        registry.protobuf(message("Order.Note", text="private")),
        registry.json({}, {"text": "private"}),
    ]
    causes = decode(registry, *(value[:-1] for value in good), b"\0\0", frame(99), frame(2**32 - 1))
    assert all(isinstance(cause, str) and "private" not in cause for cause in causes)
    assert causes[4] == "schema 99 is not in the registry"
    generator = random.Random(1)
    noise = [value[:5] + generator.randbytes(generator.randrange(20)) for value in good * 200]
    assert decode(registry, *noise, *good)[-3:] == [{"text": "private"}] * 3


def test_size_and_nesting_are_bounded(registry):
    chain = registry.avro(record_of(next=["null", "Row"]), {"next": None})[:5] + b"\2" * 500_000 + b"\0"
    nulls = registry.avro(record_of(all={"type": "array", "items": "null"}), {"all": []})[:5] + b"\xfe" * 8 + b"\1\0"
    large = registry.avro(record_of(text="string"), {"text": "x" * 2**20})
    order = inner = message("Order")
    for _ in range(40):
        inner = inner.parts.add()
    causes = decode(registry, chain, nulls, large, registry.protobuf(order))
    assert [cause.split()[0] for cause in causes] == ["nested", "larger", "larger", "nested"]


@pytest.mark.parametrize(
    ("kind", "text", "more", "problem"),
    [
        ("AVRO", "{", {}, "cannot be used"),
        ("AVRO", '"Absent"', {}, "cannot be used"),
        ("AVRO", '"long"', {"references": [{"name": "x", "subject": "absent", "version": 1}]}, "refers to one"),
        ("AVRO", '"long"', {"references": [{"name": "x"}]}, "cannot be used"),
        ("PROTOBUF", "message M { Absent a = 1; }", {}, "does not compile: Expected"),
        ("XML", "<a/>", {}, "is not Avro"),
    ],
)
def test_a_schema_that_cannot_be_used_is_our_fault(registry, kind, text, more, problem):
    decoder, value = RegistryDecoder({"url": registry.url}), registry.framed(kind, text, b"\0", **more)
    for _ in range(2):
        registry.reads.clear()
        with pytest.raises(UnusableSchema, match=f"^schema 1 {problem}"):
            decoder.to_json("source", [value])
    assert registry.reads == []


def test_references_may_form_a_loop(registry):
    loop = [{"name": "x", "subject": "source-value", "version": 1}]
    value = registry.framed("AVRO", json.dumps(record_of(n="long")), b"\2", references=loop)
    assert decode(registry, value) == [{"n": 1}]


def test_guids_in_headers_as_confluents_serializers_write_them(registry):
    conf, note = CONF | {"schema.id.serializer": header_schema_id_serializer}, message("Order.Note", text="a")
    writes = [
        (AvroSerializer(registry.client, json.dumps(record_of(n="long")), conf=conf), {"n": 0}),
        (JSONSerializer("{}", registry.client, conf=conf), {"n": 2}),
        (ProtobufSerializer(type(note), registry.client, conf), note),
    ]
    headers = [[("__value_schema_id", b"an earlier one")] for _ in writes]
    values = [
        write(record, SerializationContext("source", MessageField.VALUE, own))
        for (write, record), own in zip(writes, headers, strict=True)
    ]
    assert all(map(needs_registry, values, headers))
    assert decode(registry, *values, headers=headers) == [{"n": 0}, {"n": 2}, {"text": "a"}]
    assert decode(registry, headers[0][-1][1] + values[0]) == [{"n": 0}]


def test_odd_headers(registry):
    value = registry.avro(record_of(n="long"), {"n": 1})
    headers = [[("__value_schema_id", head)] for head in (value[:5], None, b"", b"\1" * 17)]
    assert decode(registry, value[5:], value, b"{}", b"{}", headers=headers) == [
        {"n": 1},
        {"n": 1},
        "the record has no schema id",
        "schema 01010101-0101-0101-0101-010101010101 is not in the registry",
    ]
    assert needs_registry(value) and not needs_registry(None, headers[0]) and not needs_registry(b"{}", headers[1])


def test_a_wrong_url_is_not_taken_for_an_unknown_guid(registry):
    with pytest.raises(RegistryError, match="check its url"):
        decode(registry, b"\1" * 20, url=f"{registry.url}/wrong")


def test_one_id_means_another_schema_in_each_context(registry):
    def in_context(name, schema, **more):
        return 200, {"subject": f":.{name}:any", "schema": json.dumps(schema), **more}

    inner = [{"name": "Inner", "subject": "inner", "version": 1}]
    registry.answer = {
        "/schemas/ids/1?subject=a-value": in_context("one", record_of(a="long")),
        "/schemas/ids/1?subject=b-value": in_context("two", record_of(b="Inner"), references=inner),
        "/subjects/%3A.two%3Ainner/versions/1?deleted=true": in_context("two", record_of("Inner", n="long")),
        "/schemas/ids/1?subject=unknown-value": (404, {"error_code": 40403}),
        "/schemas/ids/1?subject=forbidden-value": (403, {"error_code": 40301}),
        "/schemas/ids/1": (200, {"schema": json.dumps(record_of(default="long"))}),
    }.get
    decoder = RegistryDecoder({"url": registry.url})
    texts = [decoder.to_json(topic, [frame(1)])[0] for topic in ("a", "b", "unknown", "forbidden")]
    assert texts == [b'{"a":1}', b'{"b":{"n":1}}', b'{"default":1}', b'{"default":1}']


def test_a_flood_of_unknown_ids_costs_few_requests(registry):
    good = registry.avro(record_of(n="long"), {"n": 1})
    decoder = RegistryDecoder({"url": registry.url})
    *causes, text = decoder.to_json("source", [*map(frame, range(100, 5000)), good])
    assert text == b'{"n":1}' and all(isinstance(cause, str) for cause in causes)
    assert decoder.to_json("source", [frame(100), good]) == [causes[0], text]
    assert len(registry.reads) == 1 + 2 * MAX_UNKNOWN_IDS


@pytest.mark.parametrize("status", [401, 403, 404, 429, 503])
def test_an_outage_raises_and_is_not_remembered(registry, status, caplog):
    value, password = registry.avro(record_of(n="long"), {"n": 1}), "hunter2"
    caplog.set_level(logging.DEBUG)
    decoder = RegistryDecoder({"url": registry.url.replace("//", f"//gate:{password}@")})
    registry.failure = status
    with pytest.raises(RegistryError, match=f"HTTP {status}") as raised:
        decoder.to_json("source", [value])
    shown = caplog.text + "".join(traceback.format_exception(raised.value))
    assert password not in shown and registry.authorization not in shown
    registry.failure = None
    assert decoder.to_json("source", [value]) == [b'{"n":1}']


def test_a_silent_registry_raises(registry):
    registry.answering.clear()
    with pytest.raises(RegistryError, match="Timeout"):
        decode(registry, frame(1), timeout=0.05)


def test_bad_properties_and_a_missing_extra_are_named(registry, monkeypatch):
    with pytest.raises(RegistryError, match=r"Unrecognized properties: pasword$"):
        decode(registry, pasword="hunter2")
    monkeypatch.setitem(sys.modules, "cachetools", None)
    with pytest.raises(RegistryError, match=r"prismadv\[registry\]"):
        decode(registry)
