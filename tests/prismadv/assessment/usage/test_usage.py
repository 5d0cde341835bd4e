import json
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
import yaml

from prismadv.assessment import Consumer
from prismadv.assessment.usage.contracts import as_json_schema, as_odcs, demands_of
from prismadv.assessment.usage.fields import usage_of
from prismadv.assessment.usage.result import Usage
from prismadv.assessment.usage.wording import describe_usage
from prismadv.tables import table_of_records
from tests.support.export import check, of, suite_of
from tests.support.usage import ORDERS, generated, written

SAMPLE = table_of_records(ORDERS)
HAS_ID = check("`id.kind()` <> 'absent'")
CREATED, REFUNDED = "`type.text()` = 'created'", "`type.text()` = 'refunded'"
NUMBER, TEXT = "`id.kind()` IN ('integer', 'float')", "`id.kind()` = 'text'"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return [generated(tmp_path_factory.mktemp("shop"), name) for name in ("billing", "mailer")]


def with_status(usage, status):
    return [field.path for field in usage.fields if field.status == status]


def readers(usage, path):
    return {reading.consumer: reading for field in usage.fields if field.path == path for reading in field.readers}


def test_needs_come_with_their_condition_and_line(shop):
    usage = usage_of(shop, SAMPLE)
    need = readers(usage, "items[*].qty")["billing"].needs[0]
    assert (need.when, need.line.line, need.line.code) == ("type = 'created'", 8, 'print(100 / item["qty"])')
    assert any(
        line.startswith("  billing (shop): items[*].qty is a number where type") for line in describe_usage(usage)
    )


def test_unread_fields_are_found_in_objects_and_items_but_not_in_what_is_taken_whole(shop):
    usage = usage_of(shop, SAMPLE)
    assert with_status(usage, "unread") == ["id", "items[*].sizes", "items[*].sizes[*]", "items[*].sku", "refund.cause"]
    assert [(r.access, r.within) for r in readers(usage, "customer.tier").values()] == [("whole", "customer")]
    assert "  refund.cause, unless billing passes on the object around it" in describe_usage(usage)


def test_an_index_a_filter_a_column_and_a_lost_object_all_read():
    checks = [
        check("`items[0].sizes[-1].kind()` <> 'null'", where=CREATED),
        check("ID > 0"),
        check("`refund.cause` > ''"),
    ]
    usage = usage_of([written("a", *checks, check("`gone.size()` > 0"), lost=["customer"])], SAMPLE)
    assert with_status(usage, "unread") == ["items[*].qty", "items[*].sku", "refund.amount"]
    assert [field.path for field in usage.fields if not field.in_sample] == ["gone"]
    assert (readers(usage, "type")["a"].access, readers(usage, "customer.name")["a"].access) == ("reads", "lost")


@pytest.mark.parametrize(
    ("consumer", "reason"),
    [
        (Consumer("odd", None, None, None), "no suite yet"),
        (Consumer("odd", None, None, suite_of([HAS_ID])), "does not say what its code reads"),
        (written("odd", HAS_ID, lost=[""]), "the record is lost at odd.py:3"),
        (written("odd"), "blind"),
        (written("odd", HAS_ID.revised(origin="probe")), "probes alone"),
    ],
)
def test_nothing_is_unread_while_a_consumer_cannot_be_vouched_for(shop, consumer, reason):
    usage = usage_of([*shop, consumer], SAMPLE)
    assert with_status(usage, "unread") == []
    assert "refund.cause" in with_status(usage, "unknown")
    assert [c.name for c in usage.consumers if c.doubt] == ["odd"]
    assert reason in "\n".join(describe_usage(usage)).partition("Cannot vouch for:\n  odd: ")[2]


def test_without_a_sample_it_says_that_unread_fields_cannot_be_listed(shop):
    usage = usage_of(shop)
    assert {field.status for field in usage.fields} == {"read"}
    assert "cannot be listed" in usage.notes[0]


@pytest.mark.parametrize(
    ("first", "second", "conflicts"),
    [
        ([check(NUMBER)], [check(TEXT, where=CREATED)], True),
        ([check(NUMBER, where=REFUNDED)], [check(TEXT, where=CREATED)], False),
        ([check(NUMBER, where="`type.text()` IN ('a', 'b')")], [check(TEXT, where="`type.text()` <> 'a'")], True),
        ([check(NUMBER)], [check(TEXT, severity="warning")], False),
        ([check(NUMBER)], [HAS_ID], False),
        ([check("`id.number()` > 5")], [check("`id.number()` <= 5")], True),
        ([check("`id.number()` >= 5")], [check("`id.number()` <= 5")], False),
        ([check("`id.text()` IN ('a', 'b')")], [check("`id.text()` = 'c'")], True),
        ([check("`id.text()` IN ('a', 'b')")], [check("`id.text()` <> 'a'")], False),
        ([check(f"{TEXT} OR {NUMBER}"), check(f"NOT {NUMBER}")], [check("`id.kind()` <> 'text'")], True),
        ([check(of("type", "id", type="text"))], [check(of("type", "id", type="number"))], True),
    ],
)
def test_conflicts_are_named_only_where_no_value_suits_both(first, second, conflicts):
    usage = usage_of([written("a", *first), written("b", *second), written("a", *first)])
    found = [(c.field, [side.consumers for side in c.sides]) for c in usage.conflicts]
    assert found == [("id", [("a", "a#2"), ("b",)])] * conflicts
    assert all(side.needs for conflict in usage.conflicts for side in conflict.sides)


def test_the_contracts_hold_all_demands_and_nothing_else(shop):
    doubts = [check("`a.kind()` = 'text'", severity="warning"), check("`b.kind()` = 'text'", support={"records": 50})]
    consumers = [*shop, written("one", check(NUMBER), *doubts), written("two", check(TEXT, where=REFUNDED))]
    usage, demands = usage_of(consumers, SAMPLE, "shop.orders"), demands_of(consumers)
    schema = jsonschema.Draft202012Validator(json.loads(as_json_schema(demands, usage).text))
    assert [schema.is_valid(ORDERS[0] | change) for change in ({}, {"id": None}, {"items": [{}]})] == [
        True,
        False,
        False,
    ]
    assert "Conflict on id" in schema.schema["description"]

    contract = yaml.safe_load(as_odcs(demands, usage).text)
    jsonschema.validate(contract, json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text()))
    properties = {entry.pop("name"): entry for entry in contract["schema"][0]["properties"]}
    assert properties["customer.name"] == {"logicalType": "string", "required": True}
    assert (contract["name"], properties.keys() & {"a", "b"}) == ("shop.orders", set())
    custom = {entry["property"]: entry["value"] for entry in contract["customProperties"]}
    [need, *_] = custom["needs"]["items[*].qty"]["billing (shop)"]
    assert need in [entry["label"] for entry in custom["leftOut"]]


@pytest.mark.parametrize("order", [1, -1])
def test_a_demand_on_joined_rows_does_not_hide_the_same_on_all_rows(order):
    lent = check(NUMBER, joined=[{"kind": "membership", "columns": ["book"], "reference": "loans"}])
    [demand] = demands_of([written("all", check(NUMBER)), written("lent", lent)][::order])
    assert demand.joined == ()


def test_format_1_opens_whole():
    stored = json.loads((Path(__file__).parents[3] / "fixtures/formats/usage.1.json").read_text())
    assert Usage.model_validate(stored).model_dump(mode="json") == stored
