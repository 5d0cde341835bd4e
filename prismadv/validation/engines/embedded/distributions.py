"""The embedded engine's metrics that need more than one aggregate."""

import math

import polars as pl

from prismadv.suites.constraints.metrics import (
    ApproximateDistinctCount,
    Association,
    Dependency,
    Entropy,
    Frequency,
    Quantile,
)
from prismadv.validation.engines.base import NO_ROWS, UNITLESS_NOISE, Reading
from prismadv.validation.engines.embedded.sketches import estimate_distinct, quantile_rank

Distribution = Frequency | Quantile | ApproximateDistinctCount | Entropy | Association | Dependency


def measure_distribution(
    metric: Distribution, columns: list[pl.Expr], where: pl.Expr | None, frame: pl.DataFrame
) -> Reading:
    """`columns` has one for each name in the metric's `reads`."""
    rows = (frame.lazy() if where is None else frame.lazy().filter(where)).select(columns).collect()
    keys = rows.columns[:-1] if isinstance(metric, Dependency) else rows.columns
    rows = rows.filter(pl.any_horizontal(pl.col(keys).is_not_null()))
    count = rows.height
    if not count:
        return NO_ROWS
    match metric:
        case Quantile(quantile=quantile):
            return Reading(float(rows.to_series().sort()[quantile_rank(count, quantile) - 1]), count)
        case ApproximateDistinctCount():
            return Reading(estimate_distinct(rows.to_series()), count)
        case Entropy():
            shares = _counts(rows)["len"] / count
            return Reading(abs(float((shares * shares.log()).sum())), count, UNITLESS_NOISE)
        case Association(kind="correlation"):
            return _correlation(rows.drop_nulls().cast(pl.Float64))
        case Association():
            return _mutual_information(rows)
        case Dependency():
            variants = _counts(_counts(rows).select(keys))["len"]
            return Reading(int((variants == 1).sum()) / len(variants), count)
        case Frequency(kind=kind):
            counts = _counts(rows)["len"]
            part = len(counts) if kind == "distinctness" else int((counts == 1).sum())
            return Reading(part / (len(counts) if kind == "unique_value_ratio" else count), count)


def _counts(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by(rows.columns).len()


def _correlation(pairs: pl.DataFrame) -> Reading:
    if not pairs.height:
        return NO_ROWS
    # A constant's mean may be off by a rounding, which would pass for a spread.
    if any(values.min() == values.max() for values in pairs):
        return Reading(math.nan, pairs.height)
    x, y = pairs.select(pl.all() - pl.all().mean())
    spread = math.sqrt(float((x * x).sum()) * float((y * y).sum()))
    return Reading(float((x * y).sum()) / spread if spread else math.nan, pairs.height, UNITLESS_NOISE)


def _mutual_information(rows: pl.DataFrame) -> Reading:
    """As in Deequ, a row with one null counts in the total and in the other column's margin, but adds no term."""
    share = pl.col("len") / rows.height
    first, second = (pl.col("len").sum().over(name) / rows.height for name in rows.columns)
    terms = _counts(rows).with_columns(term=share * (share / (first * second)).log()).drop_nulls(rows.columns)
    return Reading(float(terms["term"].sum()), rows.height, UNITLESS_NOISE) if terms.height else NO_ROWS
