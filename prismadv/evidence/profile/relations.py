"""Regularities between columns."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import polars as pl

from prismadv.evidence.profile.columns import ColumnProfile
from prismadv.evidence.profile.regularities import (
    FIRM_ROWS,
    MIN_ROWS,
    Regularity,
    as_number,
    holds,
    measured,
    scale_end,
    unless_null,
)
from prismadv.predicates import quote_name, quote_value

# A relation that would hold by chance this seldom, on the log scale, is no coincidence.
_SURPRISE = 15
_MAX_GROUPS, _MAX_PEERS = 6, 6
_STRONG_CORRELATION = 0.6


def relations_of(first: ColumnProfile, second: ColumnProfile) -> Iterator[Regularity]:
    if not (first.is_column and second.is_column):
        return
    both = first.values.is_not_null() & second.values.is_not_null()
    if both.sum() < MIN_ROWS or min(first.distinct, second.distinct) < 2:
        return
    for one, other in permutations((first, second)):
        if one.kind == other.kind == "number":
            yield from _order(one.values.filter(both), other.values.filter(both))
        elif one.kind == "text" and one.distinct <= _MAX_GROUPS:
            yield from _by_group(one, other)
    if first.kind == second.kind == "number":
        yield from _correlation(first.values.filter(both), second.values.filter(both))
    elif first.kind == second.kind == "text":
        yield from _difference(first.values.filter(both), second.values.filter(both))


def choices_among(columns: Sequence[ColumnProfile]) -> Iterator[Regularity]:
    """A column that always repeats one of two others, as a winner does the two sides."""
    named = [column for column in columns if column.is_column and column.kind == "text" and column.distinct > 2]
    for chosen in named:
        peers = [c for c in named if c is not chosen and (c.values == chosen.values).sum() >= MIN_ROWS / 2]
        for one, other in combinations(peers[:_MAX_PEERS], 2):
            left, right = chosen.values == one.values, chosen.values == other.values
            if (left | right).all() and not left.all() and not right.all():
                name, options = quote_name(chosen.name), [quote_name(one.name), quote_name(other.name)]
                label = f"{chosen.name} is either {one.name} or {other.name}"
                test = unless_null(f"{name} = {options[0]} OR {name} = {options[1]}")
                yield holds("one_of", label, test, len(chosen.present) >= FIRM_ROWS)


def _order(low: pl.Series, high: pl.Series) -> Iterator[Regularity]:
    if not (low <= high).all() or (low == high).all():
        return
    # How many rows would break it if the two columns had nothing to do with each other.
    by_chance = high.cast(pl.Float64).sort().search_sorted(low.cast(pl.Float64), "left").sum() / len(high)
    if by_chance >= _SURPRISE / 3:
        test = unless_null(f"{as_number(low.name)} <= {as_number(high.name)}")
        # A part reaches its whole on many rows. Two quantities that merely never crossed do not.
        is_part = (low == high).sum() >= MIN_ROWS or by_chance >= 4 * _SURPRISE
        yield holds("order", f"{low.name} is at most {high.name}", test, by_chance >= _SURPRISE and is_part)


def _difference(first: pl.Series, second: pl.Series) -> Iterator[Regularity]:
    if (first == second).any():
        return
    counts = dict(second.alias("value").value_counts().iter_rows())
    by_chance = sum(count * counts.get(value, 0) for value, count in first.alias("value").value_counts().iter_rows())
    if (expected := by_chance / len(first)) >= _SURPRISE / 3:
        test = unless_null(f"{quote_name(first.name)} <> {quote_name(second.name)}")
        yield holds("differ", f"{first.name} differs from {second.name}", test, expected >= _SURPRISE)


def _by_group(groups: ColumnProfile, column: ColumnProfile) -> Iterator[Regularity]:
    """What a column is like on the rows of one category, where that differs sharply from the rest."""
    for value, count in groups.categories.items():
        if count < MIN_ROWS:
            continue
        values = column.values.filter(groups.values == value)
        where, among = f"{quote_name(groups.name)} = {quote_value(value)}", f"where {groups.name} is {value!r}"
        if not values.null_count() and (expected := count * column.gaps / len(column.values)) >= 2:
            # The gaps must all lie in other categories, and fill those.
            others = column.values.filter(groups.values.is_in(groups.values.filter(column.values.is_null()).implode()))
            metric = {"kind": "completeness", "column": column.name}
            firm = count >= FIRM_ROWS and (others.count() == 0 or expected >= _SURPRISE)
            yield measured("present_if", f"{column.name} is not missing {among}", metric, firm, where=where)
        if column.ends and column.distinct > _MAX_GROUPS and values.count() >= MIN_ROWS:
            high = scale_end(values.drop_nulls())
            if high is not None and count * (column.present > high).sum() / len(column.present) >= _SURPRISE:
                test = unless_null(f"{as_number(column.name)} <= {quote_value(high)}")
                label = f"{column.name} is at most {high:.12g} {among}"
                yield holds("ceiling_if", label, test, count >= FIRM_ROWS, where=where)


def _correlation(first: pl.Series, second: pl.Series) -> Iterator[Regularity]:
    found = pl.select(pl.corr(pl.lit(first), pl.lit(second))).item()
    if found is not None and math.isfinite(found) and abs(found) >= _STRONG_CORRELATION:
        label = f"{first.name} {'rises' if found > 0 else 'falls'} with {second.name}"
        expect = f"{'>=' if found > 0 else '<='} {found / 2:.2f}"
        metric = {"kind": "correlation", "columns": [first.name, second.name]}
        yield measured("correlation", label, metric, len(first) >= FIRM_ROWS, expect=expect, min_rows=FIRM_ROWS)
