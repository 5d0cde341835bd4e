import json
from pathlib import Path

import polars as pl
import pytest

from prismadv import Validator, load_suite
from prismadv.errors import InputError
from prismadv.suites.suite import Suite

ORDERS = pl.DataFrame({"id": [1, 2, 3], "customer": [7, 8, 7]})
CUSTOMERS = pl.DataFrame({"id": [7, 8], "name": ["Ada", "Bo"]})
UNIQUE = {"kind": "uniqueness", "columns": ["id"]}
KNOWN = {"kind": "membership", "columns": ["customer"], "reference": "customers", "reference_columns": ["id"]}
SUITE = Suite.model_validate(
    {
        "task": "revenue",
        "tables": [{"name": "orders", "file": "o.csv"}, {"name": "customers", "file": "c.csv"}],
        "constraints": [
            {"label": "id is unique", "table": "customers", "metric": UNIQUE},
            {"label": "id is unique", "metric": UNIQUE},
            {"label": "customer is known", "metric": KNOWN},
        ],
    }
)


def statuses(validator, batch):
    [verdict] = validator.validate(batch)
    assert [(r.id, r.table) for r in verdict.results] == [(c.id, c.table) for c in SUITE.constraints]
    return [result.status for result in verdict.results]


@pytest.mark.parametrize("engine", ["embedded", pytest.param("spark", marks=pytest.mark.spark)])
def test_each_batch_is_judged_by_its_own_tables(engine):
    validator = Validator([SUITE], engine)
    assert statuses(validator, {"orders": ORDERS, "customers": CUSTOMERS}) == ["passed"] * 3
    assert statuses(validator, {"orders": ORDERS, "customers": CUSTOMERS[:1]}) == ["passed", "passed", "violated"]
    assert statuses(validator, {"orders": ORDERS, "customers": CUSTOMERS[[0, 1, 1]]})[:2] == ["violated", "passed"]
    assert statuses(validator, {"orders": ORDERS, "customers": CUSTOMERS.drop("id")})[2] == "violated"


def test_a_table_that_the_batch_lacks_is_missing_unless_it_is_a_reference():
    [verdict] = Validator([SUITE]).validate({"orders": ORDERS, "custmers": CUSTOMERS})
    assert [r.detail for r in verdict.violations] == [
        "table 'customers' is missing (the batch has 'orders', 'custmers')"
    ] * 2
    assert statuses(Validator([SUITE]), ORDERS) == ["error", "passed", "error"]
    validator = Validator([SUITE], references={"customers": CUSTOMERS[[0, 0]]})
    for batch in (ORDERS, {"orders": ORDERS}):
        assert statuses(validator, batch) == ["not_applicable", "passed", "violated"]
    assert statuses(validator, {"orders": ORDERS, "customers": CUSTOMERS}) == ["passed"] * 3


def test_a_rejected_batch_of_the_first_table_is_split():
    validator = Validator([SUITE], references={"customers": CUSTOMERS[:1]}, splitting=["revenue"])
    assert validator.validate(ORDERS)[0].held == (1,)


def test_a_stored_suite_of_several_tables_keeps_its_content():
    file = Path(__file__).parents[2] / "fixtures/formats/suite.2.tables.json"
    assert load_suite(file).to_dict() == SUITE.to_dict() == json.loads(file.read_text())


def test_a_suite_of_one_table_refuses_several():
    with pytest.raises(InputError, match="is for one table"):
        Validator([SUITE, SUITE.of_table()]).validate({"orders": ORDERS, "customers": CUSTOMERS})
