import pytest
import yaml

from prismadv.interchange.export import TARGETS
from prismadv.interchange.export.flattening import FlatSuite
from tests.support.export import ON_VIEWS, VIEWED, check, suite_of, violated
from tests.support.suites import holds, suite


def properties(exported):
    return yaml.safe_load(exported.text)["schema"][0]["properties"]


def test_the_tables_violate_every_check_on_views():
    sound, *others = (violated(suite_of(ON_VIEWS), table) for table in VIEWED.values())
    assert (sound, set().union(*others)) == (set(), {constraint.label for constraint in ON_VIEWS})


@pytest.mark.parametrize("target", TARGETS)
def test_a_check_on_joined_rows_is_not_written_for_all_rows(target):
    lent = {"kind": "membership", "columns": ["book"], "reference": "loans"}
    fee = check("`fee.kind()` = 'integer'")
    exported = TARGETS[target](suite_of([fee.revised(joined=[lent]), check("`book.kind()` = 'text'")]))
    assert [reason for _, reason in exported.left_out] == ["it holds only for rows with a partner in another table"]


def test_kinds_become_required_and_typed_properties():
    exported = TARGETS["odcs"](suite_of(ON_VIEWS))
    assert exported.left_out == ()
    assert properties(exported) == [
        {"name": "qty", "required": True, "logicalType": "number"},
        {"name": "town", "logicalType": "string", "logicalTypeOptions": {"maxLength": 4}, "unique": True},
        {"name": "id", "required": True},
    ]
    assert "null where a record lacks it" in exported.notes[0]


@pytest.mark.parametrize(
    ("kinds", "written", "reason"),
    [
        ("!= 'absent'", {}, "absent field from a null"),
        ("IN ('text', 'absent')", {"logicalType": "string"}, "absent field from a null"),
        ("IN ('text', 'integer')", {"required": True}, "no type for integer or text"),
    ],
)
def test_a_check_that_is_written_in_part_is_named(kinds, written, reason):
    exported = TARGETS["odcs"](suite_of([check(f"`a.kind()` {kinds}")]))
    [(_, said)] = exported.left_out
    assert said.startswith("only a part") and said.endswith(reason)
    assert properties(exported) == [{"name": "a", **written}]


@pytest.mark.parametrize("target", ["pydeequ", "gx", "odcs"])
@pytest.mark.parametrize(
    "constraint",
    [
        check("`zone[*].kind()` = 'text'"),
        check("`zone[0].kind()` = 'text'"),
        check("`zone.json().a.kind()` = 'text'"),
        check("`\"zone.a\".kind()` = 'text'"),
        check("`zone.number()` IS NOT NULL"),
        check("`zone.text()` = '12'"),
        check("`zone.size()` > 0"),
        check("`zone.kind()` != 'null'"),
        check("`zone.kind()` = 'text'", ">= 0.5"),
        check("`zone.kind()` = 'text'", where="`a.kind()` = 'object'"),
    ],
    ids=lambda constraint: constraint.label,
)
def test_what_has_no_flat_form_is_left_out(target, constraint):
    exported = TARGETS[target](suite_of([constraint]))
    assert [left for left, _ in exported.left_out] == [constraint]
    assert "zone" not in exported.text.replace("time zone", "")


def test_a_suspicion_is_written_as_a_warning():
    flat = FlatSuite(suite(holds("n > 0") | {"support": {"records": 200}}))
    assert [check.severity for check in flat.active] == ["warning"]
    assert "suspicions" in flat.notes[0]
