import base64
import json
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from prismadv.stream.decoding import UnusableSchema
from prismadv.tables.wire.protobuf import ProtobufReader
from prismadv.tables.wire.protobuf_schema import parse_protobuf
from prismadv.tables.wire.schemas import Bundle
from tests.support.registry import decode, serve_registry

registry = pytest.fixture(serve_registry)

PLAIN = 'syntax = "proto3"; message Row { int32 n = 1; }'


def serialized(text):
    return base64.b64encode(parse_protobuf(Bundle("PROTOBUF", text))[1].SerializeToString()).decode()


def holding(kind, file):
    return f'syntax = "proto3"; import "{file}"; message Outer {{ {kind} x = 1; }}'


@pytest.mark.parametrize("form", [str, serialized])
@pytest.mark.parametrize(
    ("kind", "file", "fields", "expected"),
    [
        ("google.type.Date", "google/type/date.proto", {"year": 1}, {"year": 1, "month": 0, "day": 0}),
        ("google.type.Decimal", "google/type/decimal.proto", {"value": "1.5"}, {"value": "1.5"}),
        ("google.type.Interval", "google/type/interval.proto", {}, {"start_time": None, "end_time": None}),
        ("confluent.type.Decimal", "confluent/type/decimal.proto", {"value": b"\x0f", "scale": 1}, 1.5),
        (
            "google.protobuf.Timestamp",
            "google/protobuf/timestamp.proto",
            {"seconds": 253402300800},
            "+10000-01-01T00:00:00+00:00",
        ),
        (
            "google.protobuf.Duration",
            "google/protobuf/duration.proto",
            {"seconds": 2**62},
            {"seconds": 2**62, "nanos": 0},
        ),
    ],
)
def test_built_in_files_need_no_registration(form, kind, file, fields, expected):
    bundle = Bundle("PROTOBUF", form(holding(kind, file)))
    outer = GetMessageClass(parse_protobuf(bundle)[0].FindMessageTypeByName("Outer"))
    assert json.loads(ProtobufReader(bundle)(b"\0" + outer(x=fields).SerializeToString())) == {"x": expected}


def test_text_and_descriptors_import_each_other():
    middle = FileDescriptorProto(syntax="proto3", dependency=["a/row.proto"], public_dependency=[0])
    named = {"middle.proto": base64.b64encode(middle.SerializeToString()).decode(), "a/row.proto": PLAIN}
    assert (
        ProtobufReader(Bundle("PROTOBUF", holding("Row", "middle.proto"), named))(b"\0\n\2\x08\7") == b'{"x":{"n":7}}'
    )


def test_a_registry_may_refuse_the_serialized_format(registry):
    value, answer = registry.framed("PROTOBUF", PLAIN, b"\0\x08\7"), registry.answer
    registry.answer = lambda path: (422, {"error_code": 422}) if "format" in path else answer(path)
    assert decode(registry, value) == [{"n": 7}]


def test_an_imports_name_cannot_place_a_file(tmp_path):
    target = tmp_path / "row.proto"
    for name in (str(target), f"{'../' * 20}{target.relative_to(Path('/'))}", "--version"):
        with pytest.raises(UnusableSchema, match="not a plain relative path"):
            parse_protobuf(Bundle("PROTOBUF", PLAIN, {name: PLAIN}))
    assert not target.exists()
