"""Constraints and batches on which an export and PrismaDV must give the same results."""

import polars as pl

import prismadv
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite

ODD_TEXT = '"""\'); raise SystemExit #\n${HOME} {object} \\ $checks'


def check(metric, expect="== 1", **fields):
    metric = {"kind": "compliance", "predicate": metric} if isinstance(metric, str) else metric
    label = fields.pop("label", f"{list(metric.values())} {expect} {fields}")
    return Constraint.model_validate({"label": label, "metric": metric, "expect": expect, **fields})


def of(kind, column, **fields):
    return {"kind": kind, "columns" if isinstance(column, list) else "column": column, **fields}


def suite_of(constraints):
    return Suite(task="orders", constraints=tuple(constraints))


# Every target expresses these.
COMMON = [
    check("n >= 0"),
    check("n IS NULL OR (n > 0 AND n <= 10)"),
    check("COALESCE(`net kg` BETWEEN 0.5 AND 9.5, TRUE)"),
    check("COALESCE(n, 0.0) >= 0", severity="warning"),
    check("NOT (0 > `geo.lat`)"),
    check("n != 0"),
    check("CASE WHEN n BETWEEN 1 AND 9 THEN 1 ELSE 0 END"),
    check("CASE WHEN n > 8 THEN FALSE ELSE TRUE END"),
    check("n IS NULL OR town IN ('Bari', 'L\\'Aquila')"),
    check("town = 'Bari' OR `net kg` > 1"),
    check("CASE WHEN `net kg` > 1 THEN id <= n ELSE TRUE END"),
    check("n < 0", "== 0"),
    check("town IN ('Bari', 'L\\'Aquila')", label=ODD_TEXT),
    check("town IS NULL OR town NOT IN ('{object}', '${HOME}', 'x\"y\\\\')"),
    check("id IN ('1', '2', '3', '4')"),
    check(r"COALESCE(code RLIKE '^[A-Z]{2}[\\d-]+$', TRUE)"),
    check(r"code RLIKE '\\d.'"),
    check("code IS NULL OR code LIKE 'A_%'"),
    check("code IS NULL OR length(code) > 3 AND length(code) < 6"),
    check("n IS NULL OR id IS NULL OR id <= n"),
    check("id < `geo.lat`"),
    check("n > 1", where="town != 'Bari' AND `net kg` > 1"),
    check("n > 1", where="town = 'x\"y\\\\'"),
    check("n > 0", ">= 0.6", where="n IS NOT NULL"),
    check(of("completeness", "town")),
    check(of("completeness", "n"), ">= 0.75"),
    check(of("uniqueness", ["code"])),
    check(of("uniqueness", ["town", "n"]), ">= 0.75"),
    check(of("min_length", "code"), "> 3"),
    check({"kind": "size"}, "> 3"),
    check({"kind": "size"}, "== 0", where="n < 0"),
    check(of("minimum", "geo.lat"), "> 0"),
    check(of("maximum", "id"), "<= 4"),
    check(of("mean", "geo.lat"), ">= 40 and < 50"),
    check(of("sum", "id"), "== 10"),
    check(of("distinctness", ["id"]), "> 0.9"),
    check(of("distinct_count", "id"), ">= 4", where="id IS NOT NULL"),
]
# Great Expectations has nothing with the meaning of these.
BEYOND_GX = [
    check("n > 0", ">= 0.75"),
    check("abs(n) < 9"),
    check("n % 2 = 0 OR n < 4 AND n > 0"),
    check("n > 0", min_rows=4),
    check(of("mean", "n"), "<= 2", tolerance=3),
    check(of("mean", "n"), "< 0 or > 2", where="town = 'Bari'"),
    check(of("max_length", "code"), "== 5"),
    check(of("unique_value_ratio", ["n"]), "> 0.5"),
    check(of("deviation", "id"), "< 1.2"),
    check(of("distinct_count", "town"), "== 2"),
]
DEEQU_ONLY = [
    check(of("entropy", "id"), "> 1.2"),
    check(of("approximate_quantile", "n", quantile=0.5), ">= 3"),
    check(of("approximate_distinct_count", "id"), "== 4"),
    check(of("correlation", ["id", "n"]), "> 0.5"),
    check(of("mutual_information", ["id", "code"]), "> 1.2"),
]
SCHEMA = [check(of("presence", "code")), check(of("type", "n", type="number")), check(of("type", "town", type="text"))]

_TYPES = {
    "id": pl.Int64,
    "n": pl.Int64,
    "net kg": pl.Float64,
    "geo.lat": pl.Float64,
    "town": pl.String,
    "code": pl.String,
}
GOOD, BAD, GAPS = (
    pl.DataFrame(rows, schema=_TYPES, orient="row")
    for rows in (
        [
            (1, 2, 0.5, 41.0, "Bari", "AB12"),
            (2, 3, 2.0, 42.0, "L'Aquila", "AC1-2"),
            (3, 4, 3.0, 43.0, "Bari", "AD34"),
            (4, 4, 9.5, 44.0, "L'Aquila", "AE56"),
        ],
        [
            (7, -1, 9.6, -1.0, 'x"y\\', "ab\u0661\u0662"),
            (7, -1, 2.0, 1.0, 'x"y\\', "ab\u0661\u0662"),
            (1, 0, 2.0, 95.0, "Bari", "A"),
            (2, 55, 2.0, 2.0, "{object}", None),
        ],
        [(1, None, None, 45.0, None, None), (2, 9, 1.5, None, None, None), (3, None, 2.0, 46.0, "L'Aquila", "AB12")],
    )
)


def violated(suite, batch):
    [verdict] = prismadv.Validator([suite]).validate(batch)
    assert all(result.status != "error" for result in verdict.results)
    return {result.label for result in verdict.violations}


# Checks on views that every target can say of a table, and tables that between them violate each.
ON_VIEWS = [
    check("`qty.kind()` IN ('integer', 'float', 'boolean')"),
    check("`town.kind()` IN ('text', 'null', 'absent')"),
    check("`id.kind()` != 'absent' AND `id.kind()` != 'null'"),
    check("`qty.number()` > 0", where="`state.text()` = 'open'"),
    check("`town.kind()` IN ('absent', 'null') OR `town.size()` <= 4"),
    check(of("uniqueness", ["town.text()"])),
]
_SOUND = pl.DataFrame({"id": [1, 2], "qty": [1.5, 0], "town": ["Oslo", None], "state": ["open", "shut"]})
VIEWED = {
    "sound": _SOUND,
    "values": _SOUND.with_columns(id=pl.Series([1, None]), qty=pl.Series([0, None]), town=pl.lit("Bergen")),
    "types": _SOUND.with_columns(town=pl.Series([1, None]), qty=pl.Series([None, "x"]), state=pl.lit("shut")),
}
