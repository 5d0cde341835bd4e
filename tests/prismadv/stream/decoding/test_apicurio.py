"""Against a real registry, which has no GUIDs and gives Protobuf as text whatever format is asked for."""

import json
from urllib.request import urlopen

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.type.money_pb2 import Money

from prismadv.stream.decoding import RegistryError, UnusableSchema, needs_registry
from tests.support.apicurio import run_apicurio
from tests.support.registry import CONF, CONTEXT, decode, frame, record_of

BINARY = ("apicurio.value.encoding", b"BINARY")


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with run_apicurio(tmp_path_factory.mktemp("apicurio")) as server:
        yield server


def named(subject):
    return CONF | {"subject.name.strategy": lambda *_: subject}


def test_what_confluents_serializers_write(registry):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"price": {"multipleOf": 0.01}}}
    money = Money(currency_code="EUR", units=3)
    values = [
        AvroSerializer(registry.client, json.dumps(record_of(n="long")), conf=CONF)({"n": 1}, CONTEXT),
        JSONSerializer(json.dumps(schema), registry.client, conf=named("json") | {"validate": False})(
            {"price": 19.99}, CONTEXT
        ),
        ProtobufSerializer(Money, registry.client, named("money"))(money, CONTEXT),
    ]
    expected = [{"n": 1}, {"price": 19.99}, {"currency_code": "EUR", "units": 3, "nanos": 0}]
    assert decode(registry, *values, **{"json.fail.invalid.schema": True}) == expected


def test_protobuf_text_with_a_reference_and_a_built_in_import(registry):
    registry.client.register_schema("item", Schema('syntax = "proto3"; message Item { int32 n = 1; }', "PROTOBUF"))
    text = """syntax = "proto3"; import "shop/item.proto"; import "google/type/date.proto";
    message Other {} message Order { Item item = 1; google.type.Date due = 2; }"""
    references = [SchemaReference("shop/item.proto", "item", 1)]
    number = registry.client.register_schema("order", Schema(text, "PROTOBUF", references))
    value = frame(number, b"\2\2" + b"\n\2\x08\7" + b"\x12\2\x10\3")
    assert decode(registry, value) == [{"item": {"n": 7}, "due": {"year": 0, "month": 3, "day": 0}}]


def test_unknown_ids_are_the_records_fault_and_a_wrong_url_is_not(registry):
    headers = [None, None, [BINARY, ("apicurio.value.globalId", (999).to_bytes(8))]]
    causes = decode(registry, frame(999), b"\1" * 20, b"\2", headers=headers)
    assert [cause.endswith("is not in the registry") for cause in causes] == [True] * 3
    with pytest.raises(RegistryError, match="check its url"):
        decode(registry, frame(1), url=registry.url + "0")


def test_apicurios_own_headers(registry):
    inner = Schema(json.dumps(record_of("Inner", n="long")), "AVRO")
    for subject in ("inner", "again"):  # One content in two versions sets the two kinds of id apart.
        registry.client.register_schema(subject, inner)
    outer = Schema(json.dumps(record_of("Outer", inner="Inner")), "AVRO", [SchemaReference("Inner", "inner", 1)])
    registry.client.register_schema("outer", outer)
    with urlopen(registry.url.replace("ccompat/v6", "registry/v2/groups/default/artifacts/outer/meta")) as answer:
        ids = json.load(answer)
    assert ids["globalId"] != ids["contentId"]
    headers = [[BINARY, (f"apicurio.value.{kind}", ids[kind].to_bytes(8))] for kind in ("globalId", "contentId")]
    assert needs_registry(b"{", headers[0])
    assert decode(registry, b"{", b"\0", headers=headers) == [{"inner": {"n": -62}}, {"inner": {"n": 0}}]

    id_alone = [headers[0][1:]]
    assert decode(registry, b'{"n": 1}', headers=id_alone) == [{"n": 1}]
    with pytest.raises(UnusableSchema, match="only for Avro"):
        decode(registry, b"\x08\7", headers=id_alone)
