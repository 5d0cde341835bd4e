"""The schema against the validator, on records that are mutated at random."""

import copy
import json
from itertools import chain
from random import Random

import pytest
from jsonschema import Draft202012Validator

from prismadv import Validator
from prismadv.interchange.export import TARGETS
from prismadv.tables import table_of_records
from tests.support.export import check, of, suite_of
from tests.support.usage import CODE, ORDERS, generated

VALUES = [None, True, False, 0, 1, 2, -1, 1.0, 0.5, -0.5, 2**70, "", "1", "-0.5", "created", "refunded", "s1", "s1\n"]
VALUES += [[], [1], [None, "x"], [{}], [{"qty": 0}], {}, {"name": "x"}, {"qty": 2}]
EXACT = [
    check("`id.number()` BETWEEN 0 AND 30", where="`type.text()` IN ('created', 'x')"),
    check("COALESCE(`id.number()` NOT IN (0, 0.5), TRUE)"),
    check("1 > `id.number()` OR `id.text()` IS NOT NULL OR `customer.size()` = 2"),
    check("`items.kind()` <> 'list' OR `items.size()` > 0.5"),
    check("`items[*].sku.text()` RLIKE '^s[0-9]+$'", where="NOT `type.text()` = 'refunded'"),
    check("length(`customer.name.text()`) < 7", where="`items[1].kind()` = 'absent'"),
    check(
        "CASE WHEN `type.text()` = 'created' THEN `items[*].qty.number()` > 0 ELSE `items[*].qty.size()` IS NULL END"
    ),
    check("`items[*].sizes[*].number()` >= 1", where="`items[*].qty.number()` > 2 OR `id.kind()` = 'text'"),
    check("`items[0].kind()` = 'object' AND `items[*].kind()` <> 'null' AND `items[0].qty.kind()` <> 'text'"),
    check("`id.kind()` = 'null'", where="`items[*].qty.number()` = 0"),
    check(of("completeness", "refund.amount.number()")),
]
INEXACT = [
    check("`id.kind()` = 'integer'"),
    check("`id.kind()` <> 'integer'"),
    check("`id.number()` > 100", where="`id.kind()` IN ('float', 'text')"),
    check("`id.number()` < 3", where="`id.kind()` = 'integer'"),
    check("`id.number()` <= 9223372036854775807"),
    check("`items[-1].qty.number()` > 0 AND `type.kind()` = 'text'"),
    check("NOT (`id.number()` > `refund.amount.number()` AND `type.text()` = 'created')"),
    check("`id.value()` IN ('1', 'true')", where="`type.value()` <> 'created'"),
    check("id >= 0"),
    check("type IN ('created', 'refunded')"),
    check("id IS NOT NULL AND `refund.cause` IS NOT NULL", if_missing="not_applicable"),
    check(of("type", "customer.tier", type="number"), where="type != 'created'"),
]
ON_COLUMNS = [check(of("presence", "id")), check(of("type", "id", type="number")), check("id >= 0")]
ON_COLUMNS += [check("COALESCE(id < 50, TRUE)")]


def mutants(seed, count):
    yield from (ORDERS[0] | {key: value} for key in ("id", "items") for value in VALUES)
    random = Random(seed)
    for _ in range(count):
        record = json.loads(json.dumps(random.choice(ORDERS)))
        for _ in range(random.randint(0, 3)):
            parent, key = record, random.choice(list(record))
            while isinstance(inner := parent[key], dict | list) and inner and random.random() < 0.7:
                parent, key = inner, random.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
            old, action = parent.pop(key) if isinstance(parent, dict) else None, random.random()
            if isinstance(parent, list) or action < 0.8:
                parent[key] = copy.deepcopy(random.choice(VALUES))
            elif action < 0.85:
                parent[key.upper()] = old
            elif action < 0.9 and isinstance(old, dict):
                parent.update({f"{key}.{name}": value for name, value in old.items()})
        yield record


def compare(suites, records):
    """For each suite: what was left out, and how many records the schema refused, and missed."""
    exports = [TARGETS["jsonschema"](suite) for suite in suites]
    schemas = [Draft202012Validator(json.loads(export.text)) for export in exports]
    for schema in schemas:
        schema.check_schema(schema.schema)
    validator, refused, missed = Validator(suites), [0] * len(suites), [0] * len(suites)
    for record in records:
        for at, verdict in enumerate(validator.validate(table_of_records([record]), rows_named=0)):
            is_valid = schemas[at].is_valid(record)
            assert is_valid or verdict.decision == "reject", (record, exports[at].text)
            refused[at] += not is_valid
            missed[at] += is_valid and verdict.decision == "reject"
    return list(zip((export.left_out for export in exports), refused, missed, strict=True))


def test_it_agrees_with_the_validator_on_generated_suites(tmp_path):
    demands = [[c for c in generated(tmp_path, name).suite.constraints if c.is_demand] for name in CODE]
    demands = [[c.revised(assumptions=()) for c in own] for own in demands]
    suites = [suite_of(own) for own in (*demands, chain(*demands))]
    for left_out, refused, missed in compare(suites, mutants(1, 300)):
        assert (left_out, missed) == ((), 0)
        assert 0 < refused < 300


def test_it_says_the_same_as_a_check_or_names_it():
    suites = [suite_of([constraint]) for constraint in EXACT + INEXACT] + [suite_of(ON_COLUMNS), suite_of(EXACT[3:9])]
    *results, columns, together = compare(suites, mutants(2, 250))
    for constraint, (left_out, refused, missed) in zip(EXACT + INEXACT, results, strict=True):
        assert (not left_out and refused and not missed) if constraint in EXACT else left_out, constraint.label
    assert [constraint for constraint, _ in columns[0]] == ON_COLUMNS[:1] and columns[1]
    assert (together[0], together[2]) == ((), 0)


def test_a_column_of_fixed_name_and_type_has_its_range_but_for_long_integers():
    suites = [suite_of(ON_COLUMNS), suite_of([*ON_COLUMNS[:2], ON_COLUMNS[3]])]
    records = [{}, {"id": None}, {"id": "1"}, {"id": -1}, {"id": 50}, {"id": 49.5}]
    assert compare(suites, records)[0][1:] == (5, 0)
    assert compare(suites, [{"id": 2**63 + 1}, {"id": 2**70}])[1][1] == 0


def test_a_record_that_passes_only_beside_others_is_not_refused():
    suite, records = suite_of([check("id >= 0"), check(of("presence", "id"))]), [{"id": -0.5}, {"id": "1"}]
    assert Validator([suite]).validate(table_of_records(records))[0].decision == "pass"
    assert all(map(Draft202012Validator(json.loads(TARGETS["jsonschema"](suite).text)).is_valid, records))


@pytest.mark.parametrize(
    "fields", [{"severity": "warning"}, {"muted": True}, {"expect": ">= 0.9"}, {"min_rows": 5}, {"tolerance": 0.1}]
)
def test_only_what_each_record_must_meet_is_written(fields):
    exported = TARGETS["jsonschema"](suite_of([check("`id.kind()` = 'text'", **fields)]))
    assert Draft202012Validator(json.loads(exported.text)).is_valid({})
    assert len(exported.left_out) == 1
