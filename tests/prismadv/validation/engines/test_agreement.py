"""Generated constraints on awkward tables: the embedded engine must say what Deequ says."""

import math
import random
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.support.suites import check, holds, run

pytestmark = pytest.mark.spark

CELLS = {
    "i": (pl.Int64, [0, 1, -1, 2, 7, 2**31, -50_000_000_000, 2**63 - 1, -(2**63)]),
    "net kg": (pl.Float64, [0.0, -0.0, 0.1, 0.3, 2.5, -2.5, 1.0, 1e-7, 3e9, math.nan, math.inf]),
    "geo.lat": (pl.Float64, [48.1, -90.0, 95.0, 0.1]),
    "s": (pl.String, ["", " ", "a", "A", "a\n", "L'Aquila", "é😀", "1", " 1 ", "1.5", "1e3", "007", "2020-02-29"]),
    "b": (pl.Boolean, [True, False]),
    "d": (pl.Date, [date(2020, 2, 29), date(1969, 12, 31), date(2021, 1, 31)]),
    "t": (pl.Datetime("us"), [datetime(2020, 2, 29), datetime(1969, 12, 31, 23, 59, 59, 500_000)]),
    "tags": (pl.List(pl.String), [[], ["a"], ["a", None], ["1", "a"]]),
}  # fmt: skip
NUMBER_COLUMNS = ["i", "net kg", "geo.lat"]


@st.composite
def tables(draw):
    # Hypothesis' own first choices are all alike; a drawn seed gives a varied table from the first example on.
    chance = random.Random(draw(st.integers(0, 2**32)))
    rows = chance.choice([12, 25, 40])
    columns = []
    for name, (dtype, values) in CELLS.items():
        kept = chance.sample(values, chance.choice([1, 2, len(values), len(values)])) + [None] * chance.randint(0, 2)
        columns.append(pl.Series(name, chance.choices(kept, k=rows), dtype))
    return pl.DataFrame(columns).with_columns(gone=None)


def pick(*options):
    return st.sampled_from(options)


def form(templates, *parts):
    return st.builds(str.format, pick(*templates.split(" | ")), *parts)


def numbers(depth):
    leaves = pick("i", "`net kg`", "`geo.lat`", "gone", "0", "1", "-3", "2.5", "1e3", "size(tags)", "year(d)")
    if not depth:
        return leaves
    inner = numbers(depth - 1)
    return st.one_of(
        leaves,
        form("({} + {}) | ({} - {}) | ({} * {}) | ({} / {}) | ({} % {})", inner, inner),
        form("coalesce({}, {}) | least({}, {})", inner, inner),
        form("abs({}) | floor({}) | round({}, 1) | sqrt({}) | CAST({} AS INT)", inner),
        form("length({}) | CAST({} AS DOUBLE) | CAST({} AS INT) | TRY_CAST({} AS BIGINT)", texts(depth - 1)),
    )  # fmt: skip


def texts(depth):
    leaves = pick("s", "s", "tags[0]", "''", "'a'", "'1'", r"'L\'Aquila'", "CAST(i AS STRING)", "CAST(d AS STRING)")
    if not depth:
        return leaves
    inner = texts(depth - 1)
    return st.one_of(
        leaves,
        form("trim({}) | upper({}) | substring({}, 2, 2) | regexp_replace({}, '[0-9]', '')", inner),
        form("concat({}, {}) | coalesce({}, {}) | nullif({}, {})", inner, inner),
    )


def predicates(depth):
    number, text = numbers(2), texts(2)
    moment = pick("d", "t", "'2020-02-29'", "to_date(s)", "date_add(d, 1)")
    comparisons = "{} = {} | {} != {} | {} < {} | {} >= {} | {} <=> {}"
    leaves = st.one_of(
        form(comparisons, number, number),
        form(comparisons, text, text | number),
        form(comparisons, moment, moment),
        form("{} BETWEEN {} AND {} | {} IN ({}, {}) | {} NOT IN ({}, {})", number, number, number),
        form("{} RLIKE '^[A-Z]*$' | {} RLIKE 'a$' | {} LIKE '_%' | {} IN ('a', '1') | array_contains(tags, {})", text),
        form("{} IS NULL | {} IS NOT NULL", number | text),
        pick("b", "NOT b"),
    )
    if not depth:
        return leaves
    inner = predicates(depth - 1)
    return st.one_of(
        leaves,
        form("({}) AND ({}) | ({}) OR ({}) | NOT ({}) OR ({}) | CASE WHEN {} THEN {} ELSE b END", inner, inner),
    )


column, number_column = pick(*CELLS, "gone"), pick(*NUMBER_COLUMNS)
several = st.lists(column, min_size=1, max_size=2)
filters = st.none() | pick("b", "i > 0", "s IS NOT NULL", "false")
row_checks = st.builds(holds, predicates(1), where=filters)
scanned = st.one_of(
    st.builds(
        check,
        pick("minimum", "maximum", "sum", "mean", "deviation"),
        st.just("> 0"),
        column=number_column,
        where=filters,
    ),
    st.builds(check, pick("completeness", "approximate_distinct_count"), column=column, where=filters),
    st.builds(check, pick("min_length", "max_length"), column=pick("s", "gone", "i"), where=filters),
    st.builds(check, st.just("approximate_quantile"), column=number_column, quantile=st.floats(0, 1), where=filters),
    st.builds(
        check, st.just("correlation"), st.just("> 0"), columns=st.tuples(number_column, number_column), where=filters
    ),
)
grouped = st.tuples(
    st.builds(check, pick("uniqueness", "distinctness", "unique_value_ratio"), columns=several, where=filters),
    st.builds(check, pick("entropy", "distinct_count"), st.just("> 0"), column=column, where=filters),
    st.builds(check, st.just("mutual_information"), st.just("> 0"), columns=st.tuples(column, column), where=filters),
    st.builds(check, st.just("functional_dependency"), determinant=several, dependent=column, where=filters),
    st.builds(
        check,
        st.just("group_compliance"),
        by=several,
        having=st.builds("{}({}) > 0".format, pick("sum", "avg", "min", "max", "count"), number_column),
        null_keys=pick("grouped", "dropped"),
        where=filters,
    ),
)


def drawn(strategy, count, number):
    """Distinct examples, so that one Spark run can take many; a failure names its constraint without shrinking."""
    examples = []

    @seed(number)
    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def collect(example):
        examples.append(example)

    collect()
    return examples


def disagreements(table, constraints):
    ours, theirs = (run(engine, table, *constraints).results for engine in ("embedded", "spark"))
    assert sum(result.observed is not None for result in theirs) > len(constraints) / 4
    return [
        (constraint, mine.status, mine.observed, mine.detail, other.status, other.observed, other.detail)
        for constraint, mine, other in zip(constraints, ours, theirs, strict=True)
        if mine.status != other.status
        or mine.status == "error"
        or mine.observed != (None if other.observed is None else pytest.approx(other.observed, rel=1e-9, abs=1e-9))
    ]


@pytest.mark.parametrize("number", range(2))
def test_predicates_agree(number):
    table = drawn(tables(), 2, number)[-1]
    assert disagreements(table, drawn(row_checks, 100, number)) == []


@pytest.mark.parametrize("number", range(3, 5))
def test_aggregates_agree(number):
    table = drawn(tables(), 2, number)[-1]
    assert disagreements(table, [*drawn(scanned, 30, number), *drawn(grouped, 2, number)[-1]]) == []


def test_the_estimates_err_as_deequs_do():
    place = pl.int_range(6000)
    table = pl.select(n=place * 7919 % 6007, x=place / 7, s=pl.format("key {}", place), place=place)
    sizes = [f"place < {rows}" for rows in (3, 60, 333, 6000)]
    constraints = [
        check("approximate_quantile", column="n", quantile=quantile, where=where)
        for quantile in (0.01, 0.05, 0.5, 0.94, 0.99)
        for where in sizes
    ]
    constraints += [check("approximate_distinct_count", column=name, where=where) for name in "nxs" for where in sizes]
    assert disagreements(table, constraints) == []
    # Between 400 and 2,560 values Deequ corrects the estimate from a table, and we from a formula.
    middling = [check("approximate_distinct_count", column="s", where=f"place < {rows}") for rows in (500, 1000, 2000)]
    ours, theirs = (
        [result.observed for result in run(name, table, *middling).results] for name in ("embedded", "spark")
    )
    assert ours == pytest.approx(theirs, rel=0.01)
