"""A schema as the task."""

import json

import pytest
from click.testing import CliRunner
from pydantic import ValidationError

from prismadv import Validator, load_suite
from prismadv.cli.main import cli
from prismadv.errors import SuiteError
from prismadv.evidence.task import Task, load_task
from prismadv.generation import generate_suite
from prismadv.generation.keep_edits import keep_edits
from prismadv.stream.events import Registration
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import MAX_CONSTRAINTS
from prismadv.tables import table_of_records

AVRO = """{"type": "record", "name": "Order", "fields": [
  {"name": "id", "type": "long", "aliases": ["order_id"]},
  {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
  {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
  {"name": "note", "type": ["null", "string"], "default": null},
  {"name": "tags", "type": {"type": "map", "values": "string"}, "default": {}}
]}"""
ORDER = {"id": 1, "state": "NEW", "at": "2026-03-01T10:00:00+00:00"}
PROTO = """syntax = "proto3";
import "shop/item.proto";
enum State { NEW = 0; }
message Order {
  string id = 1;
  State state = 2;
  repeated Item items = 3;
  repeated string tags = 4;
}
message Refund { string order = 1; }
"""
EVENTS = """{"type": "object", "oneOf": [
  {"properties": {"type": {"const": "created"},
    "items": {"type": "array", "uniqueItems": true, "items": {"properties": {
      "price": {"type": "number", "multipleOf": 0.01}}}}}, "required": ["type", "items"]},
  {"properties": {"type": {"const": "cancelled"}}, "required": ["type"]}
]}"""


def write(folder, name, text):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def broken(suite, record):
    [verdict] = Validator([suite]).validate(table_of_records([record]))
    return [(result.label, f"{result.lines[0].file}:{result.lines[0].line}") for result in verdict.violations]


def prismadv(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def test_an_avro_schema_needs_no_sample_and_cites_its_lines(tmp_path):
    result = prismadv("generate", write(tmp_path, "orders.avsc", AVRO), "-o", tmp_path / "suite.json", "--strict")
    suite = load_suite(tmp_path / "suite.json")

    assert result.exit_code == 0 and "tags.* is lost at orders.avsc:6" in result.output
    assert broken(suite, ORDER) == broken(suite, {"order_id": 1, "state": "PAID", "at": 5, "more": 1}) == []
    assert broken(suite, ORDER | {"state": "LOST"}) == [("state is 'NEW' or 'PAID'", "orders.avsc:3")]
    assert broken(suite, ORDER | {"at": "noon"}) == [("at is a date-time", "orders.avsc:4")]
    assert broken(suite, {"state": "NEW", "at": 5}) == [("id is present, or else order_id", "orders.avsc:2")]
    page = prismadv("report", tmp_path / "suite.json", "--task", tmp_path / "orders.avsc", "-o", tmp_path / "page.html")
    assert page.exit_code == 0 and "timestamp-millis" in (tmp_path / "page.html").read_text()


def test_a_sample_that_breaks_the_schema_is_named_and_takes_no_check_away(tmp_path):
    task = load_task(write(tmp_path, "orders.avsc", AVRO))
    suite = generate_suite(task, table_of_records([ORDER, ORDER | {"id": "7"}]))
    assert suite.constraints == generate_suite(task, None).constraints
    assert suite.notes[1:] == (
        "The sample breaks the schema, first in record 2, and the check stays: id is an integer (orders.avsc:2).",
    )


def test_a_proto_file_travels_with_its_imports_and_is_lenient(tmp_path):
    write(tmp_path, "shop/item.proto", 'syntax = "proto3";\nmessage Item {\n  uint32 qty = 1;\n}')
    write(tmp_path, "shop/unused.proto", "")
    task = load_task(write(tmp_path, "shop/order.proto", PROTO), root=tmp_path, entries=["Order"])
    suite = generate_suite(Task.model_validate_json(task.model_dump_json()), None)

    assert [module.file for module in task.modules] == ["shop/item.proto"]
    assert broken(suite, {"more": 1}) == broken(suite, {"id": None, "state": "9", "tags": "a", "items": [{}]}) == []
    assert broken(suite, {"id": 7}) == [("id is text or null", "shop/order.proto:5")]
    assert [place for _, place in broken(suite, {"items": [{"qty": -1}]})] == ["shop/item.proto:3"]


def test_alternatives_are_told_apart_by_their_discriminator(tmp_path):
    task = load_task(write(tmp_path, "events.schema.json", EVENTS))
    suite = generate_suite(task, None)

    assert task.name == "events" and summarise(suite).losses == [
        "items is lost at events.schema.json:3 (uniqueItems is not checked)"
    ]
    assert broken(suite, {"type": "created", "items": [{"price": 19.99}]}) == []
    assert broken(suite, {"type": "cancelled", "items": 3}) == []
    assert broken(suite, {"type": "new"}) == [("type is 'created' or 'cancelled'", "events.schema.json:1")]
    assert broken(suite, {"type": "created", "items": [{"price": 0.001}]}) == [
        ("items[*].price is a multiple of 0.01 where type is 'created'", "events.schema.json:4")
    ]


def test_a_closed_object_may_have_many_fields(tmp_path):
    schema = {"type": "object", "properties": {f"f{n}": {} for n in range(150)}, "additionalProperties": False}
    suite = generate_suite(load_task(write(tmp_path, "wide.json", json.dumps(schema))), None)
    assert [len(broken(suite, record)) for record in ({"f7": None}, {"f7": 1, "g": 1})] == [0, 1]


def test_code_still_needs_a_sample(tmp_path):
    file = write(tmp_path, "task.py", "print(1)\n")
    result = prismadv("generate", file, "-o", tmp_path / "suite.json")
    assert result.exit_code == 2 and "--sample" in result.output
    with pytest.raises(ValidationError, match="needs a sample"):
        Registration(task=load_task(file), source="orders")


def test_edits_that_overfill_a_suite_are_refused_in_words(tmp_path):
    fresh = generate_suite(load_task(write(tmp_path, "orders.avsc", AVRO)), None)
    added = [Constraint(label="rows", metric={"kind": "size"}, expect=f"> {n}") for n in range(MAX_CONSTRAINTS)]
    with pytest.raises(SuiteError, match="5,000 that were edited or learned, which is over the limit of 5,000"):
        keep_edits(fresh, fresh.revised(constraints=tuple(added)))
