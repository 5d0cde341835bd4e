"""A file that is validated a chunk at a time gets the verdict of the whole table."""

import csv
import json
import logging
import random

import polars as pl
import pytest

from prismadv import Validator
from prismadv.errors import InputError
from prismadv.suites.suite import InputOptions
from prismadv.tables import Table, read_table
from prismadv.tables import typed_blocks as regular
from prismadv.tables.files import BatchReader
from tests.support.suites import check, holds, suite

REFERENCES = {"known": pl.DataFrame({"a": [1, 2, 3]})}
CHECKS = [
    check("size", "< 5"),
    check("size", "== 0", where="b = 2"),
    check("presence", column="c"),
    check("presence", column="nowhere", where="a > 1"),
    check("completeness", column="c"),
    check("completeness", "< 0.2", column="b"),
    check("type", column="a", type="number"),
    check("type", column="b", type="text"),
    check("type", column="c", type="boolean"),
    check("minimum", ">= 1", column="a"),
    check("maximum", "> 50 and < 100", column="b"),
    check("max_length", "< 2", column="c"),
    check("sum", "< 9", column="a", where="b IS NOT NULL"),
    check("mean", "> 2", column="b"),
    check("deviation", "< 0.1", column="a"),
    check("uniqueness", columns=["a", "b"]),
    check("distinct_count", "< 3", column="c"),
    check("approximate_quantile", "< 2", column="a", quantile=0.5),
    check("group_compliance", by=["a"], having="count(*) > 1 AND count(DISTINCT c) < 3"),
    check("functional_dependency", determinant=["a"], dependent="c"),
    check("membership", columns=["a"], reference="known"),
    holds("a < 3"),
    holds("CAST(b AS STRING) = '2'", "== 0"),
    holds("`geo.lat` > 1"),
    holds("`a.kind()` = 'integer'"),
    holds("CAST(`b.number()` AS STRING) <> '2.0'"),
    holds("`items[*].n.number()` < 3 OR a = 1"),
    holds("`items[*].n.kind()` <> 'text'"),
    check("uniqueness", columns=["items[*].n.value()"]),
]
USUAL = [[1, 2, 3], [1.5, 2.0, 3], ["x", "yy"], ["1", "2"], [True, False], [None]]
ODD = [None, 0, 2.5, "x", "007", " 4", 'a,\n"b', True, 2**60, 2**70, float("nan"), [1], {"k": 1}]
SPELLINGS = ["007", "2.5", '"5"', "true", "", "1,2", "-0", "1e400", "NaN", "9" * 17, "9" * 19, r'"\ud800"', '"a""b"']


def records(choose):
    usual = {name: choose.choice(USUAL) for name in ("a", "b", choose.choice(["c", "c", "C", "c_"]), "lat", "n")}

    def value(name):
        return choose.choice(ODD if choose.random() < 0.03 else usual[name])

    def record():
        fields = {name: value(name) for name in list(usual)[:3] if choose.random() < 0.95}
        if choose.random() < 0.1:
            fields["geo"] = {"lat": value("lat")}
        return fields | {"items": [{"n": value("n")} for _ in range(choose.choice([0, 0, 1, 3]))]}

    return [record() for _ in range(choose.randint(15, 30))]


def write_jsonl(folder, choose):
    lines = [json.dumps(record) + choose.choice(["\n", "\n", "\r\n", "\n \n"]) for record in records(choose)]
    if choose.random() < 0.15:
        lines.insert(choose.randrange(len(lines)), "[1,\n")
    (folder / "batch.jsonl").write_text("".join(lines), newline="")
    return folder / "batch.jsonl"


def write_csv(folder, choose):
    rows = records(choose)
    names = sorted({name for row in rows for name in row} - {"items", "geo"})
    lines = [[*names, "unread"], *([*map(row.get, names), "1,5"] for row in rows)]
    lines.insert(choose.randrange(2, len(lines)), ["short"] if choose.random() < 0.15 else [""] * len(lines[0]))
    with (folder / "batch.csv").open("w", newline="") as file:
        csv.writer(file).writerows(lines)
    return folder / "batch.csv"


def typed_frame(choose):
    def column(values):
        return pl.Series([choose.choice(values) if choose.random() < share else None for _ in range(12)], strict=False)

    share = choose.choice([0.2, 0.9])
    nested = {"items": column([[{"n": 1}], [{"n": 2}, {"n": 5}], []]), "geo": column([{"lat": 1.0}, {"lat": 2.5}])}
    return pl.DataFrame({name: column(choose.choice([*USUAL, ["1", "1", "1", "x"]])) for name in "abc"} | nested)


def write_parquet(folder, choose):
    typed_frame(choose).write_parquet(folder / "batch.parquet", row_group_size=5)
    return folder / "batch.parquet"


def write_parts(folder, choose):
    for key in "12":
        (part := folder / "lake" / f"c={key}").mkdir(parents=True, exist_ok=True)
        typed_frame(choose).drop(choose.choice("abc")).write_parquet(part / "part.parquet")
    return folder / "lake"


def in_chunks(validator, path, options):
    with BatchReader(options, validator.columns).open(path) as file:
        assert not isinstance(file, Table)
        return validator.validate_chunks(file)


def outcome(validate, caplog):
    caplog.clear()
    try:
        [verdict] = validate()
    except InputError as error:
        return str(error)
    return verdict, caplog.messages


@pytest.mark.parametrize("write", [write_csv, write_jsonl, write_parquet, write_parts])
@pytest.mark.parametrize("seed", range(6))
def test_tiny_chunks_give_the_verdict_of_the_whole_table(tmp_path, monkeypatch, caplog, write, seed):
    choose = random.Random(seed)
    assert_same_in_chunks(write(tmp_path, choose), CHECKS, InputOptions(), choose, monkeypatch, caplog)


@pytest.mark.parametrize("write", [write_csv, write_jsonl, write_parquet, write_parts])
def test_rows_are_counted_where_the_file_has_no_column_that_is_read(tmp_path, monkeypatch, caplog, write):
    choose, checks = random.Random(1), [check("size", "< 5"), holds("1 = 2"), holds("nowhere > 1")]
    assert_same_in_chunks(write(tmp_path, choose), checks, InputOptions(), choose, monkeypatch, caplog)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize("odd", SPELLINGS)
def test_polars_parses_only_the_blocks_on_which_it_agrees(tmp_path, monkeypatch, caplog, suffix, odd):
    choose = random.Random(odd)
    usual = {"a": ["1", "-2", "3"], "b": ["1.50", "2", "null", "-0.25e2"], "c": ['"x"', '"é, y"', '""'], "d": ["true"]}
    rows = [{name: choose.choice(values) for name, values in usual.items()} | {"unread": "7"} for _ in range(24)]
    rows[18][choose.choice("aabbcd")] = odd
    if suffix == "csv":
        lines = [",".join(row) for row in [rows[0], *map(dict.values, rows)]]
    else:
        lines = ["{" + ", ".join(f'"{key}": {value}' for key, value in row.items()) + "}" for row in rows]
    (path := tmp_path / f"batch.{suffix}").write_text(choose.choice(["\n", "\r\n"]).join(lines), newline="")
    checks = [check("type", column="a", type="number"), *(check("uniqueness", columns=[name]) for name in usual)]
    checks += [
        holds(f"CAST({name} AS STRING) IN ('1', '-2', '3', '1.5', '2.0', '-25.0', 'x', 'true')") for name in usual
    ]
    frames, parsed = [], regular._parsed
    monkeypatch.setattr(regular, "_parsed", lambda *given: frames.append(parsed(*given)) or frames[-1])
    assert_same_in_chunks(path, checks, InputOptions(nulls=("null",)), choose, monkeypatch, caplog)
    assert any(frame is not None for frame in frames)


def assert_same_in_chunks(path, checks, options, choose, monkeypatch, caplog):
    validator = Validator([suite(*checks)], references=REFERENCES)
    monkeypatch.setattr("prismadv.tables.delimited.HEAD_ROWS", 3)
    expected = outcome(lambda: validator.validate(read_table(path, options)), caplog)
    monkeypatch.setattr("prismadv.tables.delimited._HEAD_CHARACTERS", 30)
    monkeypatch.setattr("prismadv.tables.delimited._BLOCK_CHARACTERS", choose.randint(20, 80))
    monkeypatch.setattr("prismadv.tables.json_lines._BLOCK_CHARACTERS", choose.randint(50, 250))
    monkeypatch.setattr("prismadv.tables.parquet._CELLS_A_NESTED_VALUE", 1)
    monkeypatch.setattr("prismadv.tables.parquet._CELLS_A_CHUNK", choose.randint(16, 40))
    found = outcome(lambda: in_chunks(validator, path, options), caplog)
    if isinstance(expected, str) or isinstance(found, str):
        assert found == expected
        return
    assert (found[0].decision, found[0].rows, found[1]) == (expected[0].decision, expected[0].rows, expected[1])
    for constraint, ours, whole in zip(checks, found[0].results, expected[0].results, strict=True):
        if constraint["metric"]["kind"] in ("sum", "mean", "deviation") and whole.observed:
            assert ours.observed == pytest.approx(whole.observed, rel=1e-12)
            ours = ours.model_copy(update={"observed": whole.observed})
        assert ours.model_dump() == whole.model_dump()


def test_json_lines_builds_only_what_the_suite_reads(tmp_path):
    lines = (json.dumps({"id": row, f"k{row}": 1, "geo": {"lat": 1, f"k{row}": 1}}) for row in range(10_001))
    (path := tmp_path / "rare.jsonl").write_text("\n".join(lines))
    with BatchReader(InputOptions(), ["id", "geo.lat"]).open(path) as table:
        assert (sorted(table.frame.columns), table.rows) == (["geo", "geo.lat", "id"], 10_001)


def test_another_separator_and_a_title_change_no_verdict_and_get_one_remark(tmp_path, caplog):
    (plain := tmp_path / "plain.csv").write_text("a,b\n1,2\n5,2\n")
    (other := tmp_path / "other.csv").write_text("Export of May\n\na;b\n1;2\n5;2\n")
    validator = Validator([suite(holds("a < 3"), holds("b = 2"))])
    reader, verdicts = BatchReader(InputOptions(separator=","), validator.columns), []
    with caplog.at_level(logging.WARNING):
        for path in (plain, other, other):
            with reader.open(path) as table:
                verdicts += validator.validate(table)
    assert verdicts[0] == verdicts[1] == verdicts[2]
    [remark] = caplog.messages
    assert "other.csv', the separator is ';' where the sample had ',' and 1 title row stands above the header" in remark


def test_a_title_is_remarked_on_only_where_it_differs_from_the_samples(tmp_path, caplog):
    (plain := tmp_path / "plain.csv").write_text("a,b,c\n1,2,3\n")
    (titled := tmp_path / "titled.csv").write_text("Export of May\na,b,c\n1,2,3\n")
    reader = BatchReader(read_table(titled).options, {"a"})
    with caplog.at_level(logging.WARNING):
        for path in (titled, plain):
            with reader.open(path):
                pass
    [remark] = caplog.messages
    assert "plain.csv', no title row stands above the header where the sample had 1" in remark
