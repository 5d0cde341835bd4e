"""A schema's suite rejects what `jsonschema` and fastavro refuse, and nothing else, unless it states a loss."""

import io
import json
import random

import fastavro
import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from prismadv import Validator
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.tables import table_of_records
from prismadv.tables.wire.avro import AvroReader
from prismadv.tables.wire.schemas import Bundle

KEYS = ["a", "A", "b.c", "type"]
SCALARS = [None, True, False, 0, 1, 2, 2.0, -3, 2.5, 10**12, "", "x", "y", "ab1", "é[", "it's"]


def suite_of(folder, name, schema):
    (folder / name).write_text(json.dumps(schema, indent=1))
    return generate_suite(load_task(folder / name), None)


def rejected(suite, records):
    """The positions of the records that break a check."""
    table = table_of_records(records)
    [verdict] = Validator([suite]).validate(table, rows_named=10**6)
    assert not [result for result in verdict.results if result.status == "error"]
    return {row.row - 1 for result in verdict.violations for row in result.offending_rows}


def any_value(dice, depth):
    if depth and dice.random() < 0.3:
        return any_object(dice, depth - 1)
    if depth and dice.random() < 0.25:
        return [any_value(dice, depth - 1) for _ in range(dice.randrange(3))]
    return dice.choice(SCALARS)


def any_object(dice, depth):
    return {key: any_value(dice, depth) for key in KEYS if dice.random() < 0.55}


def any_schema(dice, depth, modern):
    def part():
        return any_schema(dice, depth - 1, modern)

    def kind(name):
        own = {"properties": {"type": {"const": name}, "a": part()}}
        return own | ({"required": ["type"]} if dice.random() < 0.7 else {})

    types = ["null", "boolean", "integer", "number", "string", "array", "object"]
    flat = [
        lambda: {"type": dice.sample(types, dice.randrange(2, 7))},
        lambda: {"enum": dice.sample(SCALARS, 9)},
        lambda: {dice.choice(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]): dice.choice([0, 2, 2.5])},
        lambda: {dice.choice(["min", "max"]) + dice.choice(["Length", "Items", "Properties"]): dice.randrange(1, 3)},
        lambda: {"multipleOf": dice.choice([2, 0.5])},
        lambda: {"pattern": dice.choice([r"^[a-z]+\d?$", "x|'", r"[\[&]"])},
        lambda: {"required": dice.sample(KEYS, 1)},
        lambda: {"dependentRequired" if modern else "dependencies": {"a": ["type"]}},
    ]
    nested = [
        lambda: {"properties": {key: part() for key in dice.sample(KEYS, 2)}},
        lambda: {"properties": {key: part() for key in dice.sample(KEYS, 3)}, "additionalProperties": False},
        lambda: {"patternProperties": {"^[aAt]": {}}, "additionalProperties": False},
        lambda: {"items": part()},
        lambda: {"prefixItems": [part()], "items": False} if modern else {"items": [part()], "additionalItems": False},
        lambda: {dice.choice(["anyOf", "oneOf", "allOf"]): [part(), part()]},
        lambda: {"oneOf": [kind("x"), kind("y")]},
        lambda: {"if": dice.choice([part(), kind("x")]), "then": part(), "else": part()},
        lambda: {"not": part()},
        lambda: {"$ref": "#/$defs/shared"},
    ]
    schema = {}
    for _ in range(dice.randrange(1, 3)):
        schema |= dice.choice(nested if depth and dice.random() < 0.8 else flat)()
    return schema


@pytest.mark.parametrize("library", [Draft7Validator, Draft202012Validator])
def test_json_schema(tmp_path, library):
    exact = refusals = 0
    for seed in range(SEEDS := 40):
        dice, modern = random.Random(f"{library.__name__}{seed}"), library is Draft202012Validator
        schema = {
            "$schema": library.META_SCHEMA["$schema"],
            "$defs": {"shared": any_schema(dice, 0, modern)},
            "properties": {"a": any_schema(dice, 2, modern), "A": any_schema(dice, 1, modern)},
        }
        records = [any_object(dice, 2) for _ in range(120)]
        suite, judge = suite_of(tmp_path, "schema.json", schema), library(schema)
        refused = {n for n, record in enumerate(records) if not judge.is_valid(record)}
        losses = [loss for entry in suite.coverage if entry.reason for loss in entry.reason.split("; ")]
        if any("ignores" not in loss for loss in losses):
            assert rejected(suite, records) <= refused, schema
        else:
            assert rejected(suite, records) == refused, schema
            exact, refusals = exact + 1, refusals + len(refused)
    assert exact > SEEDS / 2 and 10 * exact < refusals < 110 * exact


def record_of(name, fields):
    return {"type": "record", "name": name, "fields": fields}


def any_type(dice, name, depth):
    """A named type is named after its place, so that the writer and the reader agree on what JSON cannot show."""
    choice = dice.choice(["plain"] * 3 + ["enum", "fixed"] + ["array", "record", "union"] * bool(depth))
    if choice == "enum":
        symbols = dice.sample(["A", "B", "C"], 2)
        return {"type": "enum", "name": f"{name}E", "symbols": symbols} | dice.choice([{}, {"default": symbols[0]}])
    if choice == "fixed":
        return {"type": "fixed", "name": f"{name}F", "size": dice.choice([1, 2, 3])}
    if choice == "array":
        return {"type": "array", "items": any_type(dice, name, depth - 1)}
    if choice == "union":
        return ["null", dice.choice(["int", "boolean"]), record_of(name, any_fields(dice, name, depth - 1))]
    if choice == "record":
        return record_of(name, any_fields(dice, name, depth - 1))
    return dice.choice(["int", "long", "float", "double", "string", "boolean", ["null", "string"]])


def any_fields(dice, name, depth):
    return [{"name": key, "type": any_type(dice, name + key, depth)} for key in dice.sample("pqr", 2)]


def evolved(dice, schema):
    """A reader's schema that is near the writer's."""
    if isinstance(schema, list):
        return [
            part if isinstance(part, str) else evolved(dice, part) for part in schema if dice.random() < 0.85
        ] or "null"
    if isinstance(schema, str):
        others = ["long", "double", "string", "bytes", "boolean", ["null", schema], "int"]
        return dice.choice(others) if dice.random() < 0.25 else schema
    if schema["type"] == "array":
        return schema | {"items": evolved(dice, schema["items"])}
    if schema["type"] == "enum":
        return schema | {"symbols": [schema["symbols"][0], dice.choice([schema["symbols"][1], "D"])]}
    if schema["type"] == "fixed":
        return schema | {"size": schema["size"] + (dice.random() < 0.2)}
    fields = [field | {"type": evolved(dice, field["type"])} for field in schema["fields"] if dice.random() < 0.9]
    renamed = [{"name": "new", "aliases": [field["name"]]} for field in fields[:1]]
    if renamed and dice.random() < 0.3:
        fields[0] |= renamed[0]
    added = dice.choice(
        [[]] * 6 + [[{"name": "z", "type": "int", "default": 1}]] * 3 + [[{"name": "z", "type": "int"}]]
    )
    return schema | {"fields": fields + added}


def any_datum(dice, schema):
    if isinstance(schema, list):
        return any_datum(dice, dice.choice(schema))
    if isinstance(schema, str):
        return {"null": None, "int": 7, "long": 2**40, "float": 1.5, "double": 2.0, "string": "s", "boolean": True}[
            schema
        ]
    if schema["type"] == "array":
        return [any_datum(dice, schema["items"]) for _ in range(dice.randrange(1, 3))]
    if schema["type"] == "record":
        return {field["name"]: any_datum(dice, field["type"]) for field in schema["fields"]}
    return dice.choice(schema["symbols"]) if schema["type"] == "enum" else dice.randbytes(schema["size"])


def test_avro(tmp_path):
    verdicts = []
    for seed in range(100):
        dice = random.Random(seed)
        writer = record_of("R", any_fields(dice, "R", 2))
        reader, decode = evolved(dice, writer), AvroReader(Bundle("AVRO", json.dumps(writer)))
        records, refused = [], set()
        for position in range(12):
            fastavro.schemaless_writer(payload := io.BytesIO(), writer, any_datum(dice, writer))
            records.append(json.loads(decode(payload.getvalue())))
            try:
                fastavro.schemaless_reader(io.BytesIO(payload.getvalue()), writer, reader)
            except fastavro.read.SchemaResolutionError:
                refused.add(position)
        assert rejected(suite_of(tmp_path, "reader.avsc", reader), records) == refused, (writer, reader)
        verdicts += [position in refused for position in range(12)]
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8
