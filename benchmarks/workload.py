"""Ten tasks of 26 checks each, on rows resampled from a table, and the same checks in each peer's own words."""

import random
import statistics
import time
from dataclasses import dataclass

import polars as pl

from prismadv import Suite
from prismadv.sql import quote_name, quote_value

TASKS, RANGES = 10, 12


@dataclass(frozen=True)
class Checks:
    """Each ranged column is also checked for nulls."""

    ranges: dict[str, tuple[float, float]]
    text_column: str
    members: list[str]
    pattern: str


def resample(sample_file, rows):
    return pl.read_csv(sample_file, infer_schema_length=None).sample(rows, with_replacement=True, seed=1).rechunk()


def tasks_for(sample_file):
    """The tasks differ in their columns, bounds, sets and patterns, so that no two share a predicate."""
    sample = pl.read_csv(sample_file, infer_schema_length=None)
    numeric = [name for name, dtype in sample.schema.items() if dtype.is_numeric() and not sample[name].null_count()]
    text_column = next(name for name, dtype in sample.schema.items() if dtype == pl.String)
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


def spoilt(table, tasks):
    """One value that the first task must reject, to show that each contender really checks."""
    name = next(iter(tasks[0].ranges))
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


def median_seconds(contenders, rounds):
    """Contenders take turns, so that a busy moment of the machine falls on all alike."""
    seconds = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in seconds.items()}


def report(title, seconds):
    print(title)
    for name, value in seconds.items():
        print(f"  {name:<24}{value * 1000:>12,.2f} ms{value / seconds['PrismaDV']:>10,.1f} x")
