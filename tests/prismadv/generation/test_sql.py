import math
import runpy
import sqlite3

import duckdb
import pandas as pd
import pytest

from prismadv.errors import TaskError
from tests.support.generation import decision, suite_for, with_first

LOANS = {
    "loan": [1, 2, 3, 4],
    "shelf": ["art", "law", "art", "law"],
    "days": [3, 14, 7, 21],
    "fee": ["1.5", "2", "0.5", "4"],
    "due": ["03/01/2024", "04/01/2024", "05/02/2024", "06/03/2024"],
}


def duck(query, after=""):
    return f"import duckdb\nresult = duckdb.sql({query!r})\n{after}"


def script(fragile, robust, **harm):
    return pytest.param(fragile, robust, harm, id=fragile[:60])


QUERIES = [
    script("SELECT make_date(2024, 1, days) FROM df", "SELECT make_date(2024, 1, least(days, 31)) FROM df", days=32),
    script(
        "SELECT rank() OVER w FROM df WINDOW w AS (ORDER BY fee::DOUBLE)",
        "SELECT rank() OVER w FROM df WINDOW w AS (ORDER BY fee)",
        fee="free",
    ),
    script("SELECT split_part(due, '/', 3)::INT FROM df", "SELECT split_part(due, '/', 3) FROM df", due="03/01"),
    script("SELECT 10 / days FROM df", "SELECT 10 / NULLIF(days, 0) FROM df", days=0),
    script("SELECT greatest(10 / days, 0) FROM df", "SELECT least(10 / days, 99) FROM df", days=0),
    script("SELECT ln(days) FROM df", "SELECT ln(days) FROM df WHERE days > 0", days=-1),
    script("SELECT log(days) FROM df", "SELECT CASE WHEN days > 0 THEN log(days) ELSE 0 END FROM df", days=0),
    script("SELECT sqrt(days - 2) FROM df", "SELECT sqrt(greatest(days - 2, 0)) FROM df", days=1),
    script("SELECT fee::DOUBLE FROM df", "SELECT coalesce(TRY_CAST(fee AS DOUBLE), 0) FROM df", fee="free"),
    script("SELECT strptime(due, '%d/%m/%Y') FROM df", "SELECT due FROM df", due="2024-01-03"),
    script(
        "WITH late AS (SELECT days - 1 AS extra FROM df) SELECT 1 / extra FROM late",
        "WITH late AS (SELECT days - 1 AS extra FROM df WHERE NOT days <= 1) SELECT 1 / extra FROM late",
        days=1,
    ),
    script(
        "SELECT CASE shelf WHEN 'art' THEN 1 WHEN 'law' THEN 2 END FROM df",
        "SELECT CASE shelf WHEN 'art' THEN 1 WHEN 'law' THEN 2 ELSE 0 END FROM df",
        shelf="maps",
    ),
    script(
        "SELECT CASE WHEN days BETWEEN 1 AND 28 THEN 'fine' ELSE 'INVALID' END FROM df",
        "SELECT CASE WHEN days BETWEEN 1 AND 28 THEN 'fine' ELSE 'long' END FROM df",
        days=29,
    ),
    script("SELECT CASE WHEN days > 28 THEN error('no') ELSE 1 END FROM df", "SELECT days > 28 FROM df", days=29),
    script(
        "SELECT (SELECT days FROM df WHERE df.loan = r.ref) FROM reminders r",
        "SELECT (SELECT max(days) FROM df WHERE df.loan = r.ref) FROM reminders r",
        loan=2,
    ),
    script(
        "SELECT r.sent, d.days FROM reminders r LEFT JOIN df d ON d.loan = r.ref",
        "SELECT r.sent, d.days FROM df d LEFT JOIN reminders r ON d.loan = r.ref",
        loan=2,
    ),
    script(
        "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT loan FROM df",
        "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT loan FROM df ON CONFLICT DO NOTHING",
        loan=2,
    ),
]


def assert_twins(fragile, robust, harm, file="task.py"):
    suite = suite_for(fragile, LOANS, file, without=["profile"])
    assert decision(suite, LOANS) == "pass"
    assert decision(suite, with_first(LOANS, **harm)) == "reject"
    assert decision(suite_for(robust, LOANS, file, without=["profile"]), with_first(LOANS, **harm)) == "pass"


@pytest.mark.parametrize(("fragile", "robust", "harm"), QUERIES)
def test_a_query_blocks_only_what_it_cannot_take(fragile, robust, harm):
    assert_twins(duck(fragile), duck(robust), harm)


@pytest.mark.parametrize(
    ("query", "check", "harm"),
    [
        ("SELECT * FROM df WHERE days > 28", "assert not result.fetchall()", {"days": 29}),
        ("SELECT * FROM df WHERE shelf NOT IN ('art', 'law')", "assert result.df().empty", {"shelf": "maps"}),
        ("SELECT * FROM df WHERE due NOT LIKE '__/__/____'", "assert result.df().empty", {"due": "soon"}),
        ("SELECT count(*) FROM df WHERE days IS NULL", "assert result.fetchone()[0] == 0", {"days": None}),
        ("SELECT count(*) AS n FROM df WHERE days < 0", "assert result.df()['n'].iloc[0] == 0", {"days": -1}),
        ("SELECT sum(CASE WHEN days < 0 THEN 1 ELSE 0 END) FROM df", "assert result.fetchone()[0] == 0", {"days": -1}),
        ("SELECT loan FROM df GROUP BY 1 HAVING count(*) > 1", "assert len(result.fetchall()) == 0", {"loan": 2}),
        ("SELECT count(*), count(DISTINCT loan) FROM df", "a, b = result.fetchone()\nassert a == b", {"loan": 2}),
        ("SELECT due FROM df WHERE shelf = 'art'", "for (due,) in result.fetchall(): due.strip()", {"due": None}),
    ],
)
def test_results_flow_on_into_python(query, check, harm):
    assert_twins(duck(query, check), duck(query), harm)


@pytest.mark.parametrize(
    "code",
    [
        'LIMIT = 2\nduckdb.sql(f"SELECT ln(days - {LIMIT}) FROM {sys.argv[1]}")',
        'QUERY = "SELECT ln(days - {limit}) FROM df"\nduckdb.sql(QUERY.format(limit=2))',
        'duckdb.sql("SELECT ln(days - %d) FROM df" % 2)',
        'duckdb.sql("SELECT ln(days - 2) FROM " + sys.argv[1])',
        'duckdb.connect().execute("SELECT ln(days - ?) FROM read_csv(?)", [2, sys.argv[1]])',
        'duckdb.read_csv("x").project("days - 2 AS d").project("ln(d)")',
        'pd.read_sql("SELECT ln(Days - 2) FROM loans", connection)',
        'spark.read.csv("x").createOrReplaceTempView("v")\nspark.sql("SELECT ln(days - 2) FROM v").show()',
        'pl.SQLContext(t=pl.read_csv("x")).execute("SELECT ln(days - 2) FROM t")',
    ],
)
def test_ways_to_run_a_query(code):
    suite = suite_for(code, LOANS, without=["profile"])
    assert [decision(suite, with_first(LOANS, days=days)) for days in (2, 300)] == ["reject", "pass"]


LOADER = """
import sqlite3
db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE t (id INT UNIQUE, shelf TEXT NOT NULL, days INT CHECK (days <= 28))")
db.executemany("{} INTO t VALUES (?, ?, ?)", [(r["loan"], r["shelf"], r["days"]) for r in df.to_dict("records")])
"""


@pytest.mark.parametrize("verb", ["INSERT", "INSERT OR IGNORE"])
@pytest.mark.parametrize("change", [{"loan": 2}, {"shelf": None}, {"days": 29}, {"days": None}, {"shelf": "maps"}])
def test_a_table_s_constraints_block_what_sqlite_refuses(verb, change, tmp_path):
    batch = with_first(LOANS, **change)
    (tmp_path / "task.py").write_text(LOADER.format(verb))
    try:
        runpy.run_path(str(tmp_path / "task.py"), {"df": pd.DataFrame(batch)})["db"].close()
        expected = "pass"
    except sqlite3.IntegrityError:
        expected = "reject"
    assert decision(suite_for(LOADER.format(verb), LOANS, without=["profile"]), batch) == expected


@pytest.mark.parametrize(("value", "days"), [("ln(days)", 0), ("sqrt(days)", -1), ("coalesce(ln(days), 0)", -1)])
def test_duckdb_spoils_a_value_outside_a_domain_and_raises_nothing_to_catch(value, days):
    assert not math.isfinite(duckdb.sql(f"SELECT {value} FROM (VALUES ({days})) AS df(days)").fetchall()[0][0])
    code = f"import duckdb\ntry:\n    duckdb.sql('SELECT {value} FROM df').show()\nexcept duckdb.Error:\n    pass"
    suite = suite_for(code, LOANS, without=["profile"])
    assert [decision(suite, batch) for batch in (LOANS, with_first(LOANS, days=days))] == ["pass", "reject"]


@pytest.mark.parametrize(
    "value",
    [
        "coalesce(10 / days, 0)",
        "coalesce(sum(10 / days), 0)",
        "coalesce(10 // days, 0)",
        "coalesce(10 % days, 0)",
        "coalesce(10 / nullif(days, 0), 0)",
        "coalesce(least(10 / days, 5), 0)",
        "coalesce(CASE WHEN isfinite(10 / days) THEN 10 / days END, 0)",
        "coalesce(try(10 // days), 0)",
    ],
)
def test_a_zero_divisor_blocks_exactly_where_duckdb_gives_no_number(value):
    try:
        is_sound = math.isfinite(duckdb.sql(f"SELECT {value} FROM (VALUES (0)) AS df(days)").fetchall()[0][0])
    except duckdb.Error:
        is_sound = False
    suite = suite_for(duck(f"SELECT {value} FROM df"), LOANS, without=["profile"])
    assert [decision(suite, batch) == "pass" for batch in (LOANS, with_first(LOANS, days=0))] == [True, is_sound]


def test_a_sql_file_is_a_task_whose_lines_are_cited():
    code = "{{ config(materialized='table') }}\nSELECT loan,\n  ln(days) AS x\nFROM {{ ref('loans') }}"
    assert_twins(code, code + " WHERE days > 0", {"days": 0}, "task.sql")
    [reason] = [a for a in suite_for(code, LOANS, "task.sql").assumptions if "logarithm" in a.text]
    assert (reason.lines[0].line, reason.lines[0].code) == (3, "ln(days) AS x")


@pytest.mark.parametrize("code", ["SELECT (days FROM", "SELECT 'days", "just words", "-- dialect: abacus\nSELECT 1"])
def test_a_broken_sql_file_is_an_error(code):
    with pytest.raises(TaskError, match=r"task\.sql"):
        suite_for(code, LOANS, "task.sql")


def test_an_embedded_query_that_does_not_parse_is_noted():
    assert any("SQL at task.py:2 was left out" in note for note in suite_for(duck("SELECT (a FROM"), LOANS).notes)


def test_a_key_of_a_window_may_be_missing():
    loans = {"shelf": ["art", "law"] * 60, "days": list(range(120))}
    suite = suite_for("SELECT days - avg(days) OVER (PARTITION BY shelf) FROM loans", loans, file="task.sql")
    assert decision(suite, with_first(loans, shelf=None)) == "pass"


def test_a_left_join_to_listed_rows_is_a_lookup():
    fees = "CREATE TABLE fees (shelf TEXT, rate DOUBLE); INSERT INTO fees VALUES ('art', 1), ('law', 2);"
    query = fees + "SELECT days * {} FROM loans LEFT JOIN fees USING (shelf)"
    assert_twins(query.format("rate"), query.format("coalesce(rate, 1)"), {"shelf": "maps"}, "task.sql")
