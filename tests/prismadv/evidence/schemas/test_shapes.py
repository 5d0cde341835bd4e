"""What a record that is written with a schema may be."""

import json

import pytest

from prismadv.errors import TaskError
from prismadv.evidence.schemas import load_shape
from prismadv.evidence.schemas.files import schema_language
from prismadv.evidence.schemas.tree import Bound

PROTO = """syntax = "proto3";
package shop;
import "shop/money.proto";
import "google/protobuf/timestamp.proto";
// message Old { string id = 1; }
message Order {
  enum State { NEW = 0; PAID = 1; }
  string id = 1;
  optional uint32 qty = 2;
  State state = 3;
  repeated Money parts = 4;
  google.protobuf.Timestamp at = 5;
  oneof way { string card = 6; string iban = 7; }
}
"""
MONEY = 'syntax = "proto3";\npackage shop;\nmessage Money {\n  int64 cents = 1;\n}\n'


def write(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return folder / name


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def test_avro_with_a_type_from_the_file_beside_it(tmp_path):
    write(tmp_path, "money.avsc", record("Money", cents="int"))
    state = {"type": "enum", "name": "State", "symbols": ["NEW"], "default": "NEW"}
    at = {"type": "long", "logicalType": "timestamp-millis"}
    shape = load_shape(write(tmp_path, "order.avsc", record("Order", state=["null", state], at=at, total="Money")))

    assert shape.closed and all(field.required for field in shape.fields.values())
    assert shape.fields["state"].shape.enum == ("NEW", None) and "null" in shape.fields["state"].shape.kinds
    assert (shape.fields["at"].shape.kinds, shape.fields["at"].shape.format) == ({"text"}, "date-time")
    cents = shape.fields["total"].shape.fields["cents"]
    assert (cents.line.file, cents.line.code) == ("money.avsc", '"name": "cents",')
    assert cents.shape.maximum == Bound(2**31 - 1)


def test_protobuf_with_an_import(tmp_path):
    write(tmp_path, "money.proto", MONEY)
    fields = load_shape(write(tmp_path, "order.proto", PROTO)).fields

    assert [name for name, field in fields.items() if "null" in field.shape.kinds] == ["qty", "at", "card", "iban"]
    assert [field.line.line for field in fields.values()] == [8, 9, 10, 11, 12, 13, 13]
    assert fields["state"].shape.enum == ("NEW", "PAID") and fields["card"].group == "way"
    assert fields["parts"].shape.items.fields["cents"].line.file == "money.proto"


def test_several_messages_need_an_entry(tmp_path):
    file = write(tmp_path, "events.proto", MONEY + "message Refund { string id = 1; }")
    assert list(load_shape(file, "shop.Refund").fields) == ["id"]
    with pytest.raises(TaskError, match="--entry, out of Money, Refund"):
        load_shape(file)


def test_json_schema_references_stay_in_the_folder(tmp_path):
    def holding(reference):
        return write(tmp_path, "own/order.json", {"type": "object", "properties": {"a": {"$ref": reference}}})

    write(tmp_path, "outside.json", {"type": "string"})
    write(tmp_path, "own/money.json", {"$defs": {"cents": {"type": "integer", "exclusiveMinimum": 0}}})
    (tmp_path / "own/link.json").symlink_to(tmp_path / "outside.json")

    for reference in ("money.json#/$defs/cents", "https://schemas.invalid/v1/money.json#/$defs/cents"):
        cents = load_shape(holding(reference)).fields["a"].shape
        assert (cents.kinds, cents.minimum, cents.line_of("minimum").line) == ({"integer"}, Bound(0, True), 5)
    [loss] = load_shape(holding("https://schemas.invalid/other.json")).fields["a"].shape.losses
    assert "never fetched" in loss.reason
    for reference in ("../outside.json", "link.json", str(tmp_path / "outside.json"), "#/nowhere"):
        with pytest.raises(TaskError, match=r"order.json:5: the \$ref .* leads to no"):
            load_shape(holding(reference))


def test_recursion_ends_in_a_loss(tmp_path):
    shape = load_shape(write(tmp_path, "node.avsc", record("Node", next=["null", "Node"])))
    for _ in range(3):
        assert not shape.losses
        shape = shape.fields["next"].shape
    assert shape.losses and not shape.fields


def test_types_that_multiply_are_cut_at_one_depth(tmp_path):
    levels = {f"t{n}": {"properties": {key: {"$ref": f"#/$defs/t{n + 1}"} for key in "abcdef"}} for n in range(30)}
    shape = load_shape(write(tmp_path, "wide.json", {"$ref": "#/$defs/t0", "$defs": levels | {"t30": {}}}))
    while shape.fields:
        shape = shape.fields["f"].shape
    assert "too large" in shape.losses[0].reason


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.avsc", "{", "not valid JSON"),
        ("a.avsc", '"string"', "describes no object"),
        ("a.avsc", {"type": "record", "name": "A"}, "lacks its 'fields'"),
        ("a.avsc", record("A", b="strng"), "names the type strng"),
        ("a.avsc", "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("a.json", {"type": "object", "required": "id"}, "a.json:3: not a valid JSON Schema"),
        ("a.json", {"type": "object", "properties": {"a": {"type": "int"}}}, "'int' is no type"),
        ("a.json", {"id": 1}, "is no Avro schema"),
        ("a.proto", "message {", "does not compile"),
        ("a.proto", 'import "b.proto";', "imports b.proto, which is not beside it"),
    ],
    ids=range(10),
)
def test_a_bad_schema_is_named(tmp_path, name, content, problem):
    with pytest.raises(TaskError, match=problem):
        load_shape(write(tmp_path, name, content))


def test_a_record_is_not_taken_for_a_schema(tmp_path):
    assert schema_language(write(tmp_path, "a.json", {"type": "Feature", "properties": {"a": {}}})) is None
    assert schema_language(write(tmp_path, "b.json", record("B", a="int"))) == "Avro"
