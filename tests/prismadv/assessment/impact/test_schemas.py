import copy
import json

import fastavro
import pytest
from jsonschema import Draft7Validator

from prismadv import Validator
from prismadv.assessment import Consumer
from prismadv.assessment.impact.assessing import assess
from prismadv.tables import table_of_records
from tests.support.generation import suite_for
from tests.support.rentals import consumer_of, first_finding, shop, verdicts


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def enum(name, *symbols):
    return {"type": "enum", "name": name, "symbols": list(symbols)}


def avro(types=("booked", "returned", "cancelled"), plans=("day", "month", "year"), rider=(), bike=(), **changes):
    """The rentals as one flat record. A field that is given as None is left out."""

    def kept(fields, changed):
        return {key: kind for key, kind in (fields | dict(changed)).items() if kind}

    bike = kept({"hours": "int", "rate": "double", "helmet": ["null", "boolean"]}, bike)
    rider = kept(
        {"id": "long", "plan": enum("Plan", *plans) if plans else "string", "phone": ["null", "string"]}, rider
    )
    fields = {
        "type": enum("Type", *types),
        "rental_id": "string",
        "rider": record("Rider", **rider),
        "depot": "string",
        "voucher": ["null", "string"],
        "bikes": ["null", {"type": "array", "items": record("Bike", **bike)}],
        "distance_km": ["null", "double"],
    }
    return record("Rental", **kept(fields, changes))


def an_object(optional=(), **properties):
    return {"type": "object", "properties": properties, "required": [key for key in properties if key not in optional]}


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
BIKES = {"type": "array", "items": an_object(["helmet"], hours=NUMBER, rate=NUMBER, helmet={"type": "boolean"})}
ENVELOPE = an_object(
    rental_id=TEXT, depot=TEXT, rider=an_object(["phone"], plan={"enum": ["day", "month", "year"]}, phone=TEXT)
)
PARTS = {
    "booked": an_object(["voucher"], bikes=BIKES, voucher=TEXT),
    "returned": an_object(distance_km=NUMBER),
    "cancelled": an_object(),
}
PROTO = """
syntax = "proto3";
message Rental {
  message Rider { string plan = 1; optional string phone = 2; }
  message Bike { int32 hours = 1; double rate = 2; bool helmet = 3; }
  string type = 1; string rental_id = 2; Rider rider = 3; string depot = 4;
  repeated Bike bikes = 5;
  oneof extra { string voucher = 6; string referrer = 7; }
  double distance_km = 8;
}
"""


def json_schema(style, parts):
    tests = {kind: an_object(type={"const": kind}) for kind in parts}
    if style == "oneOf":
        return ENVELOPE | {"oneOf": [{"allOf": [tests[kind], part]} for kind, part in parts.items()]}
    conditions = [{"if": tests[kind], "then": part} for kind, part in parts.items()]
    return {"allOf": [ENVELOPE, an_object(type={"enum": list(parts)}), *conditions]}


@pytest.fixture
def ask(tmp_path, tmp_path_factory):
    sample, everyone = shop(tmp_path_factory.getbasetemp())

    def written(name, schema):
        file = tmp_path / f"{name}.{'proto' if type(schema) is str else 'json'}"
        file.write_text(schema if type(schema) is str else json.dumps(schema))
        return str(file)

    def ask(schema, previous=None, consumers=everyone):
        return assess(written("new", schema), consumers, previous=previous and written("old", previous))

    ask.sample, ask.consumers = sample, everyone
    return ask


CHANGES = {
    "none": (avro(), {}),
    "a new field": (avro(channel="string"), {}),
    "a new type of event": (avro(types=["booked", "returned", "cancelled", "rated"]), {}),
    "a type renamed": (avro(types=["booked", "closed", "cancelled"]), {"fleet": "changes"}),
    "a needed field renamed": (avro(bike={"rate": None, "hourly_rate": "double"}), {"billing": "breaks"}),
    "an optional field renamed": (avro(rider={"phone": None, "phone_number": "string"}), {"texts": "changes"}),
    "a needed field of an item may be null": (avro(bike={"rate": ["null", "double"]}), {"billing": "breaks"}),
    "a field that all records have may be null": (avro(rental_id=["null", "string"]), {"texts": "breaks"}),
    "another kind that is needed": (avro(distance_km=["null", "string"]), {"fleet": "breaks"}),
    "another kind that is passed on": (avro(rider={"phone": ["null", "long"]}), {"texts": "changes"}),
    "a symbol that is looked up": (avro(plans=["day", "month", "year", "week"]), {"billing": "breaks"}),
}


@pytest.mark.parametrize("previous", [None, avro()], ids=["alone", "with the previous"])
@pytest.mark.parametrize("change", CHANGES)
def test_an_avro_change_touches_only_those_who_depend_on_it(ask, change, previous):
    schema, expected = CHANGES[change]
    found = ask(schema, previous)
    assert verdicts(found) == expected
    for consumer, impact in zip(ask.consumers, found.consumers, strict=True):
        for witness in filter(None, (finding.witness for finding in impact.findings)):
            assert fastavro.validate(witness, schema)
            assert Validator([consumer.suite]).validate(table_of_records([witness]))[0].decision == "reject"


def test_a_dropped_field_is_named_with_its_line_and_its_new_name(ask):
    found = first_finding(ask(CHANGES["a needed field renamed"][0]), "billing")
    assert (found.field, found.renamed_to, found.line.line) == ("bikes[*].rate", "bikes[*].hourly_rate", 7)
    assert found.text.endswith("but the schema has no bikes[*].rate")


def test_what_is_merely_not_promised_breaks_only_if_it_was_promised_before(ask):
    open_plan = avro(plans=None)
    found = ask(open_plan)
    assert verdicts(found) == {}
    assert ("not_guaranteed", "rider.plan") in [(one.effect, one.field) for one in found.consumers[0].findings]
    assert verdicts(ask(open_plan, avro())) == {"billing": "breaks"}
    assert [consumer.findings for consumer in ask(open_plan, open_plan).consumers] == [(), (), ()]


def test_a_bound_that_is_loosened(ask):
    consumers = [consumer_of("speed", 'print(60 / event["rider"]["id"])', ask.sample)]
    strict, loose = (an_object(rider=an_object(id={"type": "integer", "minimum": least})) for least in (1, 0))
    assert ask(strict, None, consumers).consumers[0].findings == ()
    assert first_finding(ask(loose, None, consumers), "speed").effect == "not_guaranteed"
    found = first_finding(ask(loose, strict, consumers), "speed")
    assert (found.effect, found.witness) == ("breaks", {"rider": {"id": 0}})


@pytest.mark.parametrize("style", ["oneOf", "if"])
def test_a_json_schema_ties_fields_to_the_type_of_event(ask, style):
    assert verdicts(ask(json_schema(style, PARTS))) == {}
    parts = copy.deepcopy(PARTS)
    parts["booked"]["required"].remove("bikes")
    found = ask(schema := json_schema(style, parts))
    assert verdicts(found) == {"billing": "breaks"}
    Draft7Validator(schema).validate(first_finding(found, "billing").witness)


def test_protobuf_cannot_require_a_message(ask):
    assert verdicts(ask(PROTO)) == {}
    assert verdicts(ask(PROTO.replace("double rate", "optional double rate"))) == {"billing": "breaks"}
    assert verdicts(ask(PROTO.replace("phone", "mobile"), PROTO)) == {"texts": "changes"}


def test_a_schema_that_describes_nothing_vouches_for_nothing(ask):
    assert set(verdicts(ask({"type": "object", "additionalProperties": True})).values()) == {"unknown"}


def test_a_task_on_tables(ask):
    code = "import pandas as pd\nframe = pd.read_csv('a.csv')\nprint(frame['kg'] * 2, 1 / frame['n'])"
    consumers = [Consumer("task", None, None, suite_for(code, {"kg": [1.5, 2.5] * 20, "n": [1, 2] * 20}))]
    assert verdicts(ask(record("Row", kg="double", n="long"), None, consumers)) == {}
    assert verdicts(ask(record("Row", weight="double", n="long"), None, consumers)) == {"task": "breaks"}
    assert verdicts(ask(record("Row", kg="double", n="string"), None, consumers)) == {"task": "breaks"}


def test_a_pattern_breaks_nobody_unless_it_is_dropped(ask):
    consumers = [consumer_of("ids", 'print(int(event["rental_id"].split("-")[1]))', ask.sample)]
    listed, patterned, free = (an_object(rental_id=TEXT | more) for more in ({"enum": ["r-1"]}, {"pattern": "^r-"}, {}))
    assert verdicts(ask(patterned, None, consumers)) == {}
    assert verdicts(ask(patterned, listed, consumers)) == {"ids": "changes"}
    assert verdicts(ask(free, patterned, consumers)) == {"ids": "breaks"}
    assert verdicts(ask(free, listed, consumers)) == {"ids": "breaks"}
