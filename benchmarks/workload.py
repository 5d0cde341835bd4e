"""Ten tasks of 26 checks each, on rows resampled from a table, and the same checks in each peer's own words."""

import random
import statistics
import time
from dataclasses import dataclass

import polars as pl

from prismadv import Suite
from prismadv.predicates import quote_name, quote_value

TASKS, RANGES = 10, 12


@dataclass(frozen=True)
class Checks:
    """Each ranged column is also checked for nulls."""

    ranges: dict[str, tuple[float, float]]
    text_column: str
    members: list[str]
    pattern: str


@dataclass(frozen=True)
class Relations:
    """Checks with a filter, or on several columns."""

    text_column: str
    # (value, column, low, high): where the text column has the value, the column is in the range.
    ranges: list[tuple[str, str, float, float]]
    # (column, limit, other): where the column exceeds the limit, the other is not null.
    present: list[tuple[str, float, str]]
    # (column, other, margin): column <= other + margin.
    orders: list[tuple[str, str, float]]
    # (column, factor, other, limit): column * factor - other <= limit.
    products: list[tuple[str, str, str, float]]


def sample_of(sample_file):
    """With no file: ten columns of integers, ten of floats, and a text with four values."""
    if sample_file is not None:
        return pl.read_csv(sample_file, infer_schema_length=None)
    chance, rows = random.Random(1), range(5_000)
    columns = {"state": [chance.choice(["open", "paid", "shipped", "returned"]) for _ in rows]}
    for place in range(1, 11):
        columns[f"count_{place}"] = [chance.randrange(20 * place) for _ in rows]
        columns[f"amount_{place}"] = [round(chance.uniform(0, 100 * place), 2) for _ in rows]
    return pl.DataFrame(columns)


def resample(sample_file, rows):
    return sample_of(sample_file).sample(rows, with_replacement=True, seed=1).rechunk()


def columns_of(sample):
    numeric = [name for name, dtype in sample.schema.items() if dtype.is_numeric() and not sample[name].null_count()]
    return numeric, next(name for name, dtype in sample.schema.items() if dtype == pl.String)


def tasks_for(sample_file):
    """The tasks differ in their columns, bounds, sets and patterns, so that no two share a predicate."""
    sample = sample_of(sample_file)
    numeric, text_column = columns_of(sample)
    choose = random.Random(1)
    return [
        Checks(
            {name: (sample[name].min() - task, sample[name].max() + task) for name in choose.sample(numeric, RANGES)},
            text_column,
            [*sorted(sample[text_column].unique()), f"spare{task}"],
            f"^[A-Za-z ]{{1,{20 + task}}}$",
        )
        for task in range(TASKS)
    ]


def related_tasks_for(sample_file):
    """Each has 13 checks with a filter and 13 on several columns. Their bounds lie just beyond the sample's values."""
    sample = sample_of(sample_file)
    numeric, text_column = columns_of(sample)
    choose, values = random.Random(1), sorted(sample[text_column].drop_nulls().unique())

    def relations(spare):
        def ends(value, name):
            chosen = sample.filter(pl.col(text_column) == value)[name]
            return value, name, chosen.min() - spare, chosen.max() + spare

        def names(count, width):
            return [choose.sample(numeric, width) for _ in range(count)]

        return Relations(
            text_column,
            [ends(choose.choice(values), name) for name in choose.sample(numeric, 9)],
            [(a, int(sample[a].median()) + spare, b) for a, b in names(4, 2)],
            [(a, b, int((sample[a] - sample[b]).max()) + 1 + spare) for a, b in names(9, 2)],
            [(a, b, c, int((sample[a] * sample[b] - sample[c]).max()) + 1 + spare) for a, b, c in names(4, 3)],
        )

    return [relations(task) for task in range(TASKS)]


def spoilt(table, tasks):
    """One value that the first task must reject, to show that each contender really checks."""
    name = next(iter(tasks[0].ranges)) if isinstance(tasks[0], Checks) else tasks[0].orders[0][0]
    return table.with_columns(table[name].clone().scatter(0, 10**9))


def suites(tasks):
    def suite(number, checks):
        text = quote_name(checks.text_column)
        predicates = [f"{quote_name(name)} BETWEEN {low} AND {high}" for name, (low, high) in checks.ranges.items()]
        predicates += [f"{text} IN ({', '.join(map(quote_value, checks.members))})"]
        predicates += [f"{text} RLIKE {quote_value(checks.pattern)}"]
        metrics = [{"kind": "completeness", "column": name} for name in checks.ranges]
        metrics += [{"kind": "compliance", "predicate": predicate} for predicate in predicates]
        return Suite(task=f"task{number}", constraints=[{"label": str(m), "metric": m} for m in metrics])

    return [suite(number, checks) for number, checks in enumerate(tasks)]


def related_suites(tasks):
    def suite(number, checks):
        def holds(predicate, where=None):
            return {"metric": {"kind": "compliance", "predicate": predicate}, "where": where}

        q, text = quote_name, quote_name(checks.text_column)
        rules = [
            holds(f"{q(name)} BETWEEN {low} AND {high}", f"{text} = {quote_value(value)}")
            for value, name, low, high in checks.ranges
        ]
        rules += [
            {"metric": {"kind": "completeness", "column": b}, "where": f"{q(a)} > {limit}"}
            for a, limit, b in checks.present
        ]
        rules += [holds(f"{q(a)} <= {q(b)} + {margin}") for a, b, margin in checks.orders]
        rules += [holds(f"{q(a)} * {q(b)} - {q(c)} <= {limit}") for a, b, c, limit in checks.products]
        return Suite(task=f"task{number}", constraints=[{"label": str(rule), **rule} for rule in rules])

    return [suite(number, checks) for number, checks in enumerate(tasks)]


def median_seconds(contenders, rounds, clock=time.perf_counter):
    """Contenders take turns, so that a busy moment of the machine falls on all alike."""
    seconds = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = clock()
            run()
            seconds[name].append(clock() - start)
    return {name: statistics.median(values) for name, values in seconds.items()}


def report(title, seconds):
    print(title)
    for name, value in seconds.items():
        print(f"  {name:<24}{value * 1000:>12,.2f} ms{value / seconds['PrismaDV']:>10,.1f} x")
