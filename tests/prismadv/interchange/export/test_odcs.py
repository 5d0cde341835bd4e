import json
from importlib.resources import files

import jsonschema
import pytest
import yaml

from prismadv.interchange.export import TARGETS
from tests.support.export import BAD, BEYOND_GX, COMMON, GAPS, GOOD, SCHEMA, check, of, suite_of, violated

PUBLISHED = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text(encoding="utf-8"))


def table_of(constraints):
    exported = TARGETS["odcs"](suite_of(constraints))
    contract = yaml.safe_load(exported.text)
    jsonschema.validate(contract, PUBLISHED)
    return contract["schema"][0], [constraint for constraint, _ in exported.left_out]


def test_the_contract_meets_the_published_schema():
    assert table_of(COMMON + BEYOND_GX + SCHEMA)[1] == []
    contract = yaml.safe_load(TARGETS["odcs"](suite_of(COMMON)).text)
    del contract["schema"][0]["quality"][0]["query"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(contract, PUBLISHED)


def test_only_what_always_blocks_becomes_a_field_of_the_schema():
    unsaid = [check(of("presence", "a"), severity="warning"), check("a > 0", if_missing="not_applicable")]
    table, left_out = table_of(
        [
            *SCHEMA,
            check("n >= 0 AND n < 10"),
            check("n IS NULL OR n >= -5"),
            check("COALESCE(length(town) < 9, TRUE)"),
            check(of("uniqueness", ["code"])),
            check(of("completeness", "town"), severity="warning"),
            *unsaid,
        ]
    )
    limits = {"minimum": 0, "exclusiveMaximum": 10}
    assert table["properties"] == [
        {"name": "code", "unique": True},
        {"name": "n", "logicalType": "number", "required": True, "logicalTypeOptions": limits},
        {"name": "town", "logicalType": "string", "logicalTypeOptions": {"maxLength": 8}},
    ]
    assert [rule["severity"] for rule in table["quality"]] == ["warning"]
    assert left_out == unsaid


@pytest.mark.spark
def test_the_queries_give_our_results_in_spark(spark, tmp_path):
    constraints = [one.revised(severity="warning") for one in COMMON + BEYOND_GX if one.expect != "> 3"]
    rules = table_of(constraints)[0]["quality"]
    for place, batch in enumerate([GOOD, BAD, GAPS]):
        batch.write_parquet(tmp_path / f"{place}.parquet")
        spark.read.parquet(str(tmp_path / f"{place}.parquet")).createOrReplaceTempView("orders")
        queries = ", ".join(f"({rule['query'].replace('{object}', 'orders')}) AS q{n}" for n, rule in enumerate(rules))
        answers = zip(rules, spark.sql(f"SELECT {queries}").first(), strict=True)
        failed = {rule["description"] for rule, answer in answers if answer != rule["mustBe"]}
        assert failed == violated(suite_of(constraints), batch)
