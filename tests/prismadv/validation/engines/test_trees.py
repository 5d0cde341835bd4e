import json

import polars as pl
import pytest
from pydantic import ValidationError

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from prismadv.tables import decode_records, read_table, table_of_records, views
from prismadv.validation.engines import create_engine
from prismadv.validation.validator import Validator

ORDERS = [
    {"type": "created", "id": 1, "items": [{"qty": 1, "sides": [1, 2]}, {"qty": 2.5, "sides": []}], "a.b": 1},
    {"type": "created", "id": None, "items": [{"qty": 1, "sides": [3, -4]}, {"qty": "2"}, {}], "a": {"b": "x"}},
    {"type": "paid", "items": [{"qty": None}], "payload": '{"n": 3}'},
    {"type": ["paid"], "id": 4, "items": "none", "payload": "{"},
]


def holds(predicate, where=None):
    return Constraint(label="check", metric={"kind": "compliance", "predicate": predicate}, where=where)


def measured(kind, expect, **metric):
    return Constraint(label="check", metric={"kind": kind, **metric}, expect=expect)


def results(constraints, table, engine="embedded", **options):
    [verdict] = Validator([Suite(task="t", constraints=constraints)], engine).validate(table, **options)
    return [(r.status, r.detail, [(row.row, row.values) for row in r.offending_rows]) for r in verdict.results]


def failed(detail, *rows):
    return ("violated", detail, list(rows))


PASSED = ("passed", None, [])
CASES = [
    (
        holds("`id.kind()` = 'integer'"),
        failed("2 of 4 rows fail the condition on 'id'", (2, {"id": None}), (3, {"id": "<absent>"})),
    ),
    (
        holds("`type.text()` IN ('created', 'paid') AND `type.size()` > 3"),
        failed("1 of 4 rows fail the condition on 'type'", (4, {"type": ["paid"]})),
    ),
    (
        holds("`items[*].qty.kind()` IN ('integer', 'float')", "`type.text()` = 'created'"),
        failed(
            "2 of 5 items fail the condition on 'items[*].qty'",
            (2, {"items[1].qty": "2", "type": "created"}),
            (2, {"items[2].qty": "<absent>", "type": "created"}),
        ),
    ),
    (
        holds("`items[*].sides[*].number()` >= `items[*].qty.number()`", "id IS NULL"),
        failed(
            "1 of 2 items fail the condition on 'items[*].sides[*]', 'items[*].qty'",
            (2, {"items[0].sides[1]": -4, "items[0].qty": 1, "id": None}),
        ),
    ),
    (holds("`items[-1].qty.number()` = 2.5", "`items[0].sides[1].value()` = '2'"), PASSED),
    (holds("`\"a.b\".kind()` = 'absent' OR `a.b.kind()` = 'absent'"), PASSED),
    (holds("`ID.kind()` = 'absent' AND `nowhere.deep.number()` IS NULL AND `nowhere.text()` IS NULL"), PASSED),
    (
        holds("`payload.json().n.number()` = 3", "`payload.kind()` = 'text'"),
        failed(
            "1 of 2 rows fail the condition on 'payload.json().n'",
            (4, {"payload.json().n": "<absent>", "payload": "{"}),
        ),
    ),
    (holds("`nowhere[*].number()` > 0"), ("not_applicable", "no items to measure", [])),
    (holds("`items[*].qty.number()` < lacking"), failed("column 'lacking' is missing")),
    (
        measured("maximum", "<= 2", column="items[*].qty.number()"),
        failed("the maximum of 'items[*].qty' is 2.5", (1, {"items[1].qty": 2.5})),
    ),
    (
        measured("uniqueness", "== 1", columns=["items[*].qty.value()"]),
        failed("2 of 4 items share their 'items[*].qty'", (1, {"items[0].qty": 1}), (2, {"items[0].qty": 1})),
    ),
    (measured("presence", "== 1", column="nowhere.kind()"), PASSED),
]


def test_every_kind_of_view_and_scope(engine):
    constraints, expected = zip(*CASES, strict=True)
    columns = Suite(task="t", constraints=constraints).columns
    table, _ = decode_records([json.dumps(order).encode() for order in ORDERS], columns)
    assert results(constraints, table, engine) == list(expected)


ID = 7_100_000_000_000_000_001
ON_IDS = {
    "{a} < {b}": 0.5,
    "{a} = {b}": 0,
    "{b} - {a} = 1": 0.5,
    f"{{a}} = {ID}": 0.25,
    f"{{a}} IS NULL OR {{a}} > {ID}": 0.75,
    f"{{a}} IN ({ID}, {ID + 5})": 0.25,
    f"{{a}} BETWEEN {ID} AND {ID + 1}": 0.5,
    f"{{a}} < {2**63}": 0.75,
}


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_64_bit_integers_compare_exactly(engine, suffix, tmp_path):
    frame = pl.DataFrame({"a": [ID, ID + 1, None, ID + 2], "b": [ID + 1, ID + 2, ID, None]})
    (frame.write_csv if suffix == "csv" else frame.write_ndjson)(tmp_path / f"ids.{suffix}")
    names = [("a", "b"), ("`a.number()`", "`b.number()`")]
    constraints = [holds(predicate.format(a=a, b=b)) for a, b in names for predicate in ON_IDS]
    constraints += [measured("uniqueness", "== 1", columns=[name]) for name in ("a", "a.number()", "a.value()")]
    [verdict] = Validator([Suite(task="t", constraints=constraints)], engine).validate(
        read_table(tmp_path / f"ids.{suffix}")
    )
    assert [result.observed for result in verdict.results] == [*ON_IDS.values(), *ON_IDS.values(), 1, 1, 1]


def test_integers_beyond_64_bits_are_told_apart_and_shown(engine):
    table, _ = decode_records([b'{"n": %d, "o": {"k": [%d]}}' % (n, n) for n in (10**30, 10**30 + 1)])
    constraints = [measured("uniqueness", "== 1", columns=["n.value()"]), holds("n > 0 AND `n.kind()` = 'integer'")]
    assert results([*constraints, holds("`n.number()` < `o.size()`")], table, engine, rows_named=1) == [
        PASSED,
        PASSED,
        failed("2 of 2 rows fail the condition on 'n', 'o'", (1, {"n": str(10**30), "o": {"k": [str(10**30)]}})),
    ]


def test_a_large_value_is_shown_in_part():
    table = table_of_records([{"o": {str(key): ["x" * 500] * 20 for key in range(20)}}])
    [(_, _, [(_, values)])] = results([holds("`o.kind()` = 'text'")], table)
    assert values["o"] == '{"0":["' + "x" * 193 + "..."


def test_an_empty_batch_lacks_nothing():
    constraints = [holds("`a.kind()` = 'text'"), holds("b > 0"), holds("`c[*].number()` > b")]
    assert {status for status, *_ in results(constraints, table_of_records([]))} == {"not_applicable"}


def test_each_scope_is_one_scan():
    class Counting:
        heights = ()

        def prepare(self, measures):
            scan = create_engine("embedded").prepare(measures)

            def counted(frame):
                self.heights += (frame.height,)
                return scan(frame)

            return counted

    results([constraint for constraint, _ in CASES], table_of_records(ORDERS), counting := Counting())
    assert counting.heights == (4, 6, 4)


def test_many_items_of_one_record_do_not_hide_the_other_records():
    table = table_of_records([{"n": [0, 0, 0]}, {"n": [1]}, {"n": [1, 0]}])
    [(_, _, rows)] = results([holds("`n[*].number()` > 0")], table, rows_named=3)
    assert rows == [(1, {"n[0]": 0}), (3, {"n[1]": 0})]


def test_too_many_items_violate_only_the_checks_on_them(monkeypatch):
    monkeypatch.setattr(views, "MAX_ITEMS", 5)
    assert results([holds("`items[*].kind()` = 'object'"), holds("`items.size()` > 0")], table_of_records(ORDERS)) == [
        failed("'items[*]' has 6 items, more than the limit of 5 a batch"),
        PASSED,
    ]


def test_a_key_cannot_pass_for_a_view_but_a_table_keeps_its_own_column():
    assert results([holds("`n.kind()` = 'absent'")], table_of_records([{"n.kind()": "integer"}])) == [PASSED]
    assert results([holds("`n.size()` = 3")], pl.DataFrame({"n.size()": [3]})) == [PASSED]


def test_constraints_think_in_fields():
    constraint = holds("`a[*].b.kind()` = 'text' AND `a[*].b.size()` > 0", "c > 0")
    assert (constraint.columns, str(constraint.scope)) == (("a[*].b", "c"), "a[*]")
    with pytest.raises(ValidationError, match=r"two unrelated lists, a\[\*\] and b\[\*\]"):
        holds("`a[*].number()` = `b[*].number()`")
    with pytest.raises(ValidationError, match="limit of 64"):
        holds(f"`{'a.' * 65}number()` > 0")


def test_a_view_or_coverage_makes_a_suite_format_2():
    flat = Suite(task="t", constraints=[holds("n > 0")])
    edited = flat.to_dict()
    edited["constraints"][0]["where"] = "`n.kind()` = 'integer'"
    assert [s.to_dict()["format"] for s in (flat, Suite.model_validate(edited), flat.revised(coverage=()))] == [1, 2, 2]


def test_parquet_in_place_gives_the_same_verdict(tmp_path):
    frame = pl.DataFrame({"id": [1, 2], "items": [[{"qty": 1}], [{"qty": 2}, {"qty": None}]]})
    frame.write_parquet(tmp_path / "part.parquet")
    suite = Suite(task="t", constraints=[holds("`items[*].qty.kind()` = 'integer'"), holds("id > 0")])
    [verdict] = Validator([suite], "spark").validate_in_place(tmp_path)
    assert [result.detail for result in verdict.results] == ["1 of 3 items fail the condition on 'items[*].qty'", None]
    assert [verdict] == Validator([suite]).validate(frame, rows_named=0)
