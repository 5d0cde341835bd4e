"""How far rounding may move a metric. Engines add up in different orders, and that must not decide a verdict."""

import math
import sys

import polars as pl

from prismadv.predicates.tree import EXACT_INTEGERS
from prismadv.validation.engines.base import Reading

# For correlation, entropy and mutual information, which have no unit.
UNITLESS_NOISE = 1e-9


def summed_reading(kind: str, dtype: pl.DataType, value: float, rows: int, magnitude: float) -> Reading:
    """A sum, mean or deviation. `magnitude` is the sum of the absolute values."""
    is_exact = kind != "deviation" and dtype.is_integer() and magnitude < EXACT_INTEGERS
    if is_exact or not rows or not math.isfinite(magnitude):
        return Reading(value, rows)
    # Each addition errs by at most one rounding of the magnitude; a deviation's errors largely cancel.
    roundings = {"sum": rows, "mean": 2, "deviation": 8 / math.sqrt(rows)}[kind]
    return Reading(value, rows, roundings * sys.float_info.epsilon * magnitude)
