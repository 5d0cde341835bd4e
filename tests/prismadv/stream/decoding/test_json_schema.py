import json

import pytest

from prismadv.stream.decoding import RegistryError, UnusableSchema
from tests.support.registry import decode, serve_registry

registry = pytest.fixture(serve_registry)

VALIDATE = {"json.fail.invalid.schema": "true"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
DRAFT_2020 = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def framed(registry, schema, *records, **more):
    return [registry.framed("JSON", json.dumps(schema), json.dumps(record).encode(), **more) for record in records]


def test_by_default_the_schema_is_not_looked_at(registry):
    absent = [{"name": "x", "subject": "absent", "version": 1}]
    values = framed(registry, {"required": ["a"]}, {}) + framed(registry, {"type": 5}, {}, references=absent)
    assert decode(registry, *values) == [{}, {}]


@pytest.mark.parametrize(
    ("schema", "good", "bad", "rule"),
    [
        ({"multipleOf": 0.01}, 19.99, 19.991, "multipleOf"),
        ({"multipleOf": 0.01}, 1e308, float("inf"), "multipleOf"),
        ({"multipleOf": 3}, 3 * 10**30 + 3, 3 * 10**30 + 1, "multipleOf"),
        ({"pattern": r"^\p{L}+$"}, "Zoë", "Z0e", "pattern"),
        ({"pattern": r"^(?<year>\d{4})$"}, "2026", "26", "pattern"),
        ({"patternProperties": {r"^\p{L}$": {"type": "integer"}}}, {"é": 1, "1": ""}, {"é": ""}, "type"),
        (
            {"patternProperties": {r"\p{L}": {}}, "additionalProperties": False},
            {"é": 1},
            {"1": 1},
            "additionalProperties",
        ),
        ({"properties": {"a": {}}, "additionalProperties": {"type": "null"}}, {"a": 1, "b": None}, {"b": 1}, "type"),
        # Draft 7, unless the schema names another.
        ({"items": [{"type": "integer"}]}, [1, "a"], ["a"], "type"),
        ({"$ref": "#/definitions/any", "definitions": {"any": {"minimum": 0}}, "maximum": 1}, 2, -1, "minimum"),
        (DRAFT_2020 | {"prefixItems": [{"multipleOf": 0.01}]}, [19.99], [0.001], "multipleOf"),
        (DRAFT_7 | {"multipleOf": 0.01, "items": {"$ref": "#"}}, [19.99], [0.001], "multipleOf"),
    ],
)
def test_validation_when_asked_for(registry, schema, good, bad, rule):
    found = decode(registry, *framed(registry, schema, good, bad), **VALIDATE)
    assert found == [good, f"breaks the `{rule}` rule of its JSON Schema"]


def test_a_reference_that_names_its_draft_is_read_alike(registry):
    framed(registry, DRAFT_7 | {"multipleOf": 0.01}, 0, subject="price")
    references = [{"name": "price.json", "subject": "price", "version": 1}]
    values = framed(registry, {"$ref": "price.json"}, 19.99, 0.001, references=references)
    assert decode(registry, *values, **VALIDATE) == [19.99, "breaks the `multipleOf` rule of its JSON Schema"]


@pytest.mark.parametrize("schema", [{"type": 5}, {"pattern": "("}, {"$ref": "#"}])
def test_a_schema_that_cannot_be_applied_is_our_fault(registry, schema):
    with pytest.raises(UnusableSchema, match="schema 1 cannot be"):
        decode(registry, *framed(registry, schema, "text"), **VALIDATE)


def test_the_switch_is_true_or_false(registry):
    with pytest.raises(RegistryError, match="is true or false"):
        decode(registry, **{"json.fail.invalid.schema": "yes"})
