import io
import json
from datetime import date
from decimal import Decimal

import fastavro
import pytest

from prismadv.tables.wire.encoder import Codec
from prismadv.tables.wire.schemas import Bundle

TYPES = {
    "n": "int",
    "tags": {"type": "array", "items": ["null", "string"]},
    "state": {"type": "enum", "name": "State", "symbols": ["NEW", "OLD"]},
    "day": {"type": "int", "logicalType": "date"},
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
}
AVRO = {"type": "record", "name": "R", "fields": [{"name": name, "type": kind} for name, kind in TYPES.items()]}
RECORD = {"n": -70, "tags": ["é", None], "state": "OLD", "day": "2026-03-01", "price": -1.28}


def test_another_library_reads_what_was_written_in_avro():
    payload = Codec(Bundle("AVRO", json.dumps(AVRO))).write(RECORD)
    read = fastavro.schemaless_reader(io.BytesIO(payload), AVRO)
    assert read == RECORD | {"day": date(2026, 3, 1), "price": Decimal("-1.28")}


@pytest.mark.parametrize(
    "change", [{"n": 2**31}, {"n": True}, {"n": None}, {"state": "X"}, {"day": "soon"}, {"price": 1.234}, {"tags": [1]}]
)
def test_avro_carries_only_what_fits(change):
    with pytest.raises(ValueError):
        Codec(Bundle("AVRO", json.dumps(AVRO))).write(RECORD | change)


def test_protobuf_carries_no_absent_number():
    codec = Codec(Bundle("PROTOBUF", 'syntax = "proto3"; message R { int32 n = 1; optional string s = 2; }'))
    assert codec.write({"n": 5, "s": None}) == b"\0\x08\x05"
    assert codec.as_read({}) == {"n": 0, "s": None}
    with pytest.raises(ValueError):
        codec.write({"s": None})


def test_a_json_schema_refuses_what_its_serializer_would():
    codec = Codec(Bundle("JSON", json.dumps({"properties": {"n": {"type": "integer"}}})))
    assert json.loads(codec.write({"n": 1})) == {"n": 1}
    with pytest.raises(ValueError):
        codec.write({"n": "1"})
