"""Twins over several tables. Each is really run: the suite must reject a batch exactly where the task suffers."""

import runpy
import sys
from functools import cache

import polars as pl
import pytest

from prismadv import Validator
from prismadv.errors import InputError
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.generation.keep_edits import keep_edits
from prismadv.tables import as_table

SAMPLES = {
    "loans": pl.DataFrame(
        {
            "loan": range(400),
            "book": [i % 160 for i in range(400)],
            "mark": [f"m{i % 160}" for i in range(400)],
            "days": [1 + i % 9 for i in range(400)],
            "kind": ["home" if i % 2 else "desk" for i in range(400)],
        }
    ),
    "books": pl.DataFrame(
        {
            "book": range(200),
            "code": [f"M{i}" for i in range(200)],
            "shelf": [i % 20 for i in range(200)],
            "fee": [1.0 + i % 5 for i in range(200)],
        }
    ),
    "shelves": pl.DataFrame({"number": range(25), "floor": [1 + i % 3 for i in range(25)]}),
}


def changed(table, column, value, rows=1, start=0):
    frame = SAMPLES[table]
    chosen = pl.int_range(pl.len()).is_between(start, start + rows - 1)
    return {table: frame.with_columns(pl.when(chosen).then(pl.lit(value)).otherwise(column).alias(column))}


def repeated(rows):
    return {"books": pl.concat([SAMPLES["books"], SAMPLES["books"].head(rows)])}


ONE_STRAY, MANY_STRAYS = changed("loans", "book", 170_000), changed("loans", "book", 170_000, 60)
NO_KEY, TEXT_KEY = changed("loans", "book", None), changed("loans", "book", "x7")
LOST_BOOK = {"books": SAMPLES["books"].tail(-1)}
UNLENT_BOOKS_GONE = {"books": SAMPLES["books"].head(160)}
STRAY_MARK, LOUD_MARK = changed("loans", "mark", "zz"), changed("loans", "mark", " M0 ")
NO_FEE = changed("books", "fee", None)

PANDAS = """
import os, sys
import pandas as pd
def load(name):
    return pd.read_csv(os.path.join(sys.argv[1], f"{name}.csv"))
loans, books, shelves = load("loans"), load("books"), load("shelves")
"""
POLARS = """
import sys
from pathlib import Path
import polars as pl
folder = Path(sys.argv[1])
loans = pl.read_csv(folder / "loans.csv")
books = pl.read_csv(folder / "books.csv")
"""
DUCKDB = """
import sys
import duckdb
duckdb.sql(f"CREATE OR REPLACE VIEW l AS SELECT * FROM read_csv('{sys.argv[1]}/loans.csv')")
duckdb.sql(f"CREATE OR REPLACE VIEW b AS SELECT * FROM '{sys.argv[1]}/books.csv'")
"""
SQLITE = f"""{PANDAS}
import sqlite3
db = sqlite3.connect(":memory:")
loans.to_sql("l", db, index=False)
books.to_sql("b", db, index=False)
"""
SPARK = """
import sys
from pyspark.sql import SparkSession, functions as F
spark = SparkSession.builder.getOrCreate()
def load(name, schema):
    return spark.read.csv(f"{sys.argv[1]}/{name}.csv", header=True, schema=schema)
loans = load("loans", "loan INT, book INT, mark STRING, days INT, kind STRING")
books = load("books", "book INT, code STRING, shelf INT, fee DOUBLE")
"""
LEFT = "loans.merge(books, on='book', how='left')"
TIDY = "loans['mark'] = loans['mark'].str.strip().str.upper()\n"
BY_MARK = "out = loans.merge(books, left_on='mark', right_on='code', how='left')['fee'].astype(int)"
ROWS = "out = [int(fee) for (fee,) in {}.fetchall()]"

# A head, the fragile task, its robust twin, and a change. A task suffers if it fails, or if `out` changes in length.
TWINS = [
    *(
        (PANDAS, f"out = {LEFT}['fee'].astype(int)", f"out = {LEFT}['fee'].fillna(0).astype(int)", change)
        for change in (ONE_STRAY, NO_KEY, LOST_BOOK, NO_FEE)
    ),
    (PANDAS, f"out = {LEFT}.fee.astype(int)", f"{LEFT}.dropna(subset=['fee']).fee.astype(int)", ONE_STRAY),
    (PANDAS, "out = pd.merge(loans, books)", f"out = {LEFT}.fillna(0)", MANY_STRAYS),
    (PANDAS, "out = books.merge(loans, on='book')", "loans[loans.book.isin(books.book)]", MANY_STRAYS),
    (PANDAS, f"out = {LEFT}", "out = loans.merge(books.drop_duplicates('book'), on='book')", repeated(30)),
    (
        PANDAS,
        "out = loans.merge(books, on='book')",
        "out = loans.merge(books.groupby('book', as_index=False)['fee'].max(), on='book')",
        repeated(30),
    ),
    (PANDAS, "loans.merge(books, on='book', validate='many_to_one')", "loans.merge(books, on='book')", repeated(1)),
    (PANDAS, f"{LEFT}.fillna(0)", "loans.astype(str).merge(books.astype(str), on='book')", TEXT_KEY),
    (PANDAS, TIDY + BY_MARK, TIDY + BY_MARK.replace(".astype", ".fillna(0).astype"), STRAY_MARK),
    (PANDAS, "books['code'] = books['code'].str.lower()\n" + BY_MARK, TIDY + BY_MARK, LOUD_MARK),
    (
        PANDAS,
        f"loans = loans[loans.kind == 'desk']\n{LEFT}.fee.astype(int)",
        f"loans = loans[loans.kind == 'home']\n{LEFT}.fee.astype(int)",
        ONE_STRAY,
    ),
    (
        PANDAS,
        TIDY + "loans.merge(books, left_on=['book', 'mark'], right_on=['book', 'code'], how='left').fee.astype(int)",
        TIDY + BY_MARK,
        changed("loans", "mark", "m1"),
    ),
    (
        PANDAS,
        f"{LEFT}.merge(shelves.rename(columns={{'number': 'shelf'}}), on='shelf', how='left').floor.astype(int)",
        f"{LEFT}.merge(shelves, left_on='shelf', right_on='number', how='left').floor.fillna(0).astype(int)",
        changed("books", "shelf", 30),
    ),
    (
        PANDAS,
        "loans.book.map(books.set_index('book')['fee']).astype(int)",
        "loans.book.map(books.set_index('book')['fee']).fillna(0).astype(int)",
        ONE_STRAY,
    ),
    (
        PANDAS,
        "loans.book.map(books.set_index('book').fee)",
        "loans.book.map(books.drop_duplicates('book').set_index('book').fee)",
        repeated(1),
    ),
    (
        PANDAS,
        "loans.join(books.set_index('book'), on='book').fee.astype(int)",
        "loans.join(books.set_index('book'), on='book', how='inner').fee.astype(int)",
        ONE_STRAY,
    ),
    (PANDAS, "books.set_index('book').loc[loans.book]", "books.set_index('book').reindex(loans.book)", ONE_STRAY),
    (PANDAS, "assert not set(loans.book) - set(books.book)", "print(set(loans.book) - set(books.book))", ONE_STRAY),
    (PANDAS, "assert set(loans.book) <= set(books.book)", "print(set(loans.book) <= set(books.book))", ONE_STRAY),
    (
        PANDAS,
        "loans.book.map(dict(zip(books.book, books.fee))).astype(int)",
        "loans.book.map(books.set_index('book').fee.to_dict()).fillna(0).astype(int)",
        MANY_STRAYS,
    ),
    (
        PANDAS,
        f"{LEFT}.merge(books, left_on='days', right_on='book', validate='m:1')",
        f"{LEFT}.merge(books, left_on='days', right_on='book')",
        repeated(1),
    ),
    (PANDAS, "assert loans.book.isin(books['book']).all()", "loans.book.isin(books['book']).all()", ONE_STRAY),
    (PANDAS, "assert len(loans.merge(books, on='book')) == len(loans)", "loans.merge(books, on='book')", ONE_STRAY),
    (
        PANDAS,
        "assert (loans.merge(books, on='book', how='left', indicator=True)['_merge'] == 'both').all()",
        "both = loans.merge(books, on='book', how='left', indicator=True)\nprint(both[both['_merge'] == 'both'])",
        MANY_STRAYS,
    ),
    (
        PANDAS,
        "loans.merge(books.rename(columns={'fee': 'days'}), on='book')['days_y'].astype(int)",
        "loans.merge(books.rename(columns={'fee': 'days'}), on='book')['days_x'].astype(int)",
        NO_FEE,
    ),
    (
        POLARS,
        "out = loans.join(books, on='book')",
        "out = loans.join(books, on='book', how='left').with_columns(pl.col('fee').fill_null(0))",
        MANY_STRAYS,
    ),
    (POLARS, "out = loans.join(books, on='book')", "out = loans.join(books, on='book', how='semi')", repeated(30)),
    (POLARS, "loans.join(books, on='book', validate='m:1')", "loans.join(books, on='book')", repeated(1)),
    (POLARS, "assert loans.join(books, on='book', how='anti').is_empty()", "loans.join(books, on='book')", ONE_STRAY),
    (
        POLARS,
        "[int(fee) for fee in loans.join(books, left_on='mark', right_on=pl.col('code').str.to_lowercase(),"
        " how='left')['fee'].to_list()]",
        "[int(fee) for fee in loans.join(books, left_on=pl.col('mark').str.to_uppercase(), right_on='code',"
        " how='left')['fee'].to_list()]",
        changed("loans", "mark", "M0"),
    ),
    (
        DUCKDB,
        ROWS.format("duckdb.sql('SELECT fee FROM l LEFT JOIN b USING (book)')"),
        ROWS.format("duckdb.sql('SELECT coalesce(fee, 0) FROM l LEFT JOIN b USING (book)')"),
        ONE_STRAY,
    ),
    (
        DUCKDB,
        "out = duckdb.sql('SELECT loan FROM b, l WHERE l.book = b.book').fetchall()",
        "duckdb.sql('SELECT loan FROM l LEFT JOIN b ON l.book = b.book WHERE b.book IS NULL').fetchall()",
        MANY_STRAYS,
    ),
    (
        DUCKDB,
        "out = duckdb.sql('SELECT loan FROM l JOIN b ON l.book = b.book').fetchall()",
        "out = duckdb.sql('SELECT loan FROM l JOIN (SELECT DISTINCT book FROM b) d ON l.book = d.book').fetchall()",
        repeated(30),
    ),
    (
        SQLITE,
        ROWS.format("db.execute('SELECT b.fee FROM l LEFT JOIN b ON l.mark = lower(b.code)')"),
        ROWS.format("db.execute('SELECT b.fee FROM l LEFT JOIN b ON upper(trim(l.mark)) = b.code')"),
        LOUD_MARK,
    ),
]
SPARK_TWINS = [
    (
        SPARK,
        "out = loans.join(F.broadcast(books), 'book').collect()",
        "out = loans.join(books, loans.book == books.book, 'left').select(F.coalesce(books.fee, F.lit(0))).collect()",
        MANY_STRAYS,
    ),
    (
        SPARK,
        "both = loans.alias('l').join(books.alias('b'), F.upper(F.col('l.mark')) == F.col('b.code'), 'left')\n"
        "assert both.where(F.col('b.fee').isNull()).count() == 0",
        "loans.join(books, F.upper(F.col('mark')) == F.col('code'), 'left_anti').count()",
        STRAY_MARK,
    ),
    (
        SPARK + "loans.createOrReplaceTempView('l')\nbooks.createOrReplaceTempView('b')\n",
        "out = spark.sql('SELECT loan, fee FROM l JOIN b ON l.book = b.book').collect()",
        "out = spark.sql('SELECT loan FROM l LEFT SEMI JOIN b ON l.book = b.book').collect()",
        repeated(30),
    ),
]


def generated(code, samples=SAMPLES, file="task.py"):
    task = Task(name="fees", file=file, code=code)
    return generate_suite(task, {name: as_table(frame) for name, frame in samples.items()})


suite_of = cache(generated)


def decision(suite, change, engine="embedded"):
    return Validator([suite], engine).validate(SAMPLES | change)[0].decision


@pytest.fixture
def run(tmp_path, monkeypatch):
    def length_of_result(code, change):
        for name, frame in (SAMPLES | change).items():
            frame.write_csv(tmp_path / f"{name}.csv")
        (tmp_path / "task.py").write_text(code)
        monkeypatch.setattr(sys, "argv", ["task.py", str(tmp_path)])
        try:
            return len(runpy.run_path(str(tmp_path / "task.py")).get("out", ()))
        except Exception as error:
            return error

    return length_of_result


def judge(run, head, fragile, robust, change):
    for body, suffers in ((fragile, True), (robust, False)):
        code, sound = head + body, 400 if "out =" in body else 0
        assert not suffers or run(code, {}) == sound
        assert (run(code, change) != sound) == suffers
        suite = suite_of(code)
        assert not [note for note in suite.notes if "followed" in note]
        assert decision(suite, {}) == decision(suite, UNLENT_BOOKS_GONE) == "pass"
        assert decision(suite, change) == ("reject" if suffers else "pass"), body


@pytest.mark.parametrize(("head", "fragile", "robust", "change"), TWINS, ids=range(len(TWINS)))
def test_a_batch_is_rejected_where_the_task_suffers(run, head, fragile, robust, change):
    judge(run, head, fragile, robust, change)


@pytest.mark.spark
@pytest.mark.parametrize(("head", "fragile", "robust", "change"), SPARK_TWINS, ids=range(len(SPARK_TWINS)))
def test_and_so_on_spark(spark, run, head, fragile, robust, change):
    judge(run, head, fragile, robust, change)


@pytest.mark.spark
def test_spark_compares_tidied_keys_too(spark):
    suite = suite_of(PANDAS + TIDY + BY_MARK)
    suite = suite.revised(constraints=tuple(c for c in suite.constraints if c.joined or c in between(suite)))
    idle = changed("books", "fee", None, start=190)
    assert (decision(suite, idle, "spark"), decision(suite, NO_FEE, "spark")) == ("pass", "reject")
    assert (decision(suite, LOUD_MARK, "spark"), decision(suite, STRAY_MARK, "spark")) == ("pass", "reject")


def between(suite):
    return [check for check in suite.constraints if check.metric.kind == "membership"]


def test_a_suspicion_allows_the_samples_own_misses_and_cites_the_join():
    leaky = SAMPLES | changed("loans", "book", 170_000, 40)
    suite = generated(PANDAS + "out = loans.merge(books, on='book')", leaky)
    [check] = between(suite)
    assert (check.support.records, check.support.exceptions) == (400, 40)
    assert suite.assumptions_of(check)[0].lines[0].code == "out = loans.merge(books, on='book')"
    assert decision(suite, MANY_STRAYS) == "pass"
    assert decision(suite, changed("loans", "book", 170_000, 160)) == "reject"


def test_a_join_that_drops_most_of_the_sample_is_a_filter():
    few = SAMPLES | {"books": SAMPLES["books"].head(30)}
    assert not between(generated(PANDAS + "out = loans.merge(books, on='book')", few))


@pytest.mark.parametrize(
    ("code", "value"),
    [
        (PANDAS + f"out = {LEFT}.fee.astype(int)", None),
        (POLARS + "out = [1 / fee for fee in loans.join(books, on='book')['fee'].to_list()]", 0.0),
        (DUCKDB + ROWS.format("duckdb.sql('SELECT ln(fee) FROM l JOIN b USING (book)')"), -1.0),
        (SQLITE + ROWS.format("db.execute('SELECT days / fee FROM b JOIN l ON l.book = b.book')"), 0.0),
    ],
    ids=["pandas", "polars", "duckdb", "sqlite"],
)
def test_only_rows_with_a_partner_in_the_batch_count(run, code, value):
    joined, idle = changed("books", "fee", value), changed("books", "fee", value, rows=40, start=160)
    now_lent = idle | changed("loans", "book", 199)
    for suite in (suite_of(code), generated(code, SAMPLES | idle)):
        for change, suffers in ((joined, True), (idle, False), (now_lent, True)):
            assert (run(code, change) != 400) == suffers
            assert decision(suite, change) == ("reject" if suffers else "pass")


def test_a_table_without_rows_or_keys_has_no_partners():
    suite, loans = suite_of(PANDAS + f"out = {LEFT}.fee.astype(int)"), SAMPLES["loans"]
    for change in ({"loans": loans.head(0)}, {"loans": loans.with_columns(book=None)}):
        [verdict] = Validator([suite]).validate(SAMPLES | NO_FEE | change)
        assert [r.status for r in verdict.results if r.label == "fee is never missing"] == ["not_applicable"]
    assert decision(suite, {"books": SAMPLES["books"].head(0)}) == "reject"


def test_a_use_before_the_join_needs_all_rows(run):
    code = PANDAS + f"out = {LEFT}.fee.astype(int)\nbooks.fee.astype(int)"
    idle = changed("books", "fee", None, start=190)
    assert isinstance(run(code, idle), Exception)
    assert decision(suite_of(code), idle) == "reject"


def test_a_repeated_key_that_nothing_joins_is_harmless(run):
    code = PANDAS + "out = loans.merge(books, on='book')"
    idle = {"books": pl.concat([SAMPLES["books"], SAMPLES["books"].tail(40)])}
    assert (run(code, idle), decision(suite_of(code), idle)) == (400, "pass")


def test_partners_are_found_in_a_reference_and_all_rows_count_without_one():
    suite = suite_of(PANDAS + "loans.merge(books, on='book').days.astype(int)")
    gap = changed("loans", "days", None)["loans"]
    for references, status in (({}, "violated"), ({"books": SAMPLES["books"]}, "violated"), (LOST_BOOK, "passed")):
        [verdict] = Validator([suite], references=references).validate(gap)
        assert [r.status for r in verdict.results if r.label == "days is never missing"] == [status]


def test_a_table_that_is_seldom_looked_up_is_checked_where_it_is():
    code, seldom = PANDAS + f"out = {LEFT}.fee.astype(int)", {"loans": SAMPLES["loans"].head(40)}
    assert decision(generated(code, SAMPLES | seldom), seldom | changed("books", "fee", None, start=190)) == "pass"
    assert decision(generated(code, SAMPLES | seldom), seldom | NO_FEE) == "reject"


def test_what_has_no_check_is_said():
    notes = suite_of(
        PANDAS + "loans['mark'] = loans.mark.map(hash)\nloans.merge(books, left_on='mark', right_on='book')"
    ).notes
    assert any(note.startswith("shelves: The code does not seem to read") for note in notes)
    [some] = suite_of(PANDAS + "loans.merge(books[books.shelf < 30], on='book', how='left').fee.astype(int)").notes[:1]
    assert "only some rows of the other table" in some
    assert any("join at task.py:8 compares keys that no check can compute" in note for note in notes)


@pytest.mark.parametrize(
    ("file", "code"),
    [
        (
            "task.py",
            "import sys, pandas as pd\nb = pd.read_csv(sys.argv[1])\na = pd.read_csv(sys.argv[2])\n"
            "print(a[['book', 'days']].merge(b[['book', 'fee']], on='book'))",
        ),
        ("task.py", "import pandas\ndef report(books, loans):\n    return loans.merge(books, on='book')['book']"),
        ("task.sql", "SELECT days * fee FROM {{ ref('loans') }} JOIN shop.books USING (book)"),
    ],
)
def test_reads_are_told_apart_without_the_names_of_files(file, code):
    [check] = between(generated(code, file=file))
    assert (check.table, check.metric.reference) == (None, "books")


def test_regeneration_keeps_the_edits_of_every_table():
    fresh = suite_of(PANDAS + f"out = {LEFT}.fee.astype(int)")
    muted = fresh.revised(constraints=tuple(c.revised(muted="fee" in c.columns) for c in fresh.constraints))
    assert decision(fresh, NO_FEE) == "reject"
    kept = keep_edits(fresh, muted)
    assert (decision(kept, NO_FEE), decision(kept, ONE_STRAY)) == ("pass", "reject")
    turned = keep_edits(generated(PANDAS + f"out = {LEFT}.fee.astype(int)", dict(reversed(SAMPLES.items()))), muted)
    turned = keep_edits(generated(PANDAS + f"out = {LEFT}.fee.astype(int)", {"books": None} | SAMPLES), turned)
    assert (decision(turned, NO_FEE), decision(turned, ONE_STRAY)) == ("pass", "reject")
    alone = generated(PANDAS + "print(loans.days / 2)", {"loans": SAMPLES["loans"]})
    assert any("books" in note for note in keep_edits(alone, muted).notes)


def test_a_table_needs_a_plain_name():
    with pytest.raises(InputError, match="cannot be named"):
        generated(PANDAS, {"loans": SAMPLES["loans"], "../books": SAMPLES["books"]})
