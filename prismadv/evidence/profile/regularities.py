"""Regularities of one column in the sample. The task's code decides later whether they matter."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import polars as pl

from prismadv.evidence.profile.columns import ColumnProfile
from prismadv.evidence.profile.formats import code_format
from prismadv.predicates import quote_name, quote_value
from prismadv.suites.constraints.constraint import Constraint
from prismadv.tables.columns import OBJECT

Aspect = Literal[
    "present", "type", "whole", "flag", "sign", "ceiling", "range", "scale", "categories", "format", "date", "key",
    "order", "differ", "one_of", "present_if", "ceiling_if", "correlation", "code",
]  # fmt: skip

# On fewer rows, anything can hold by chance.
MIN_ROWS = 20
FIRM_ROWS = 100
# A set is closed if it is small and even its rarest member keeps coming back.
_CLOSED_SIZE, _CLOSED_COUNT = 12, 5
_MAX_UNSEEN = 0.02
# Past the first a value is unusual. Past the second it is in the wrong unit, or no measurement at all.
_MARGINS: dict[Aspect, float] = {"range": 0.5, "scale": 5}
# The share of a column's variance that lies between consecutive stretches of the sample.
_STRETCHES, _WANDERING = 5, 0.25
_SCALE_ENDS = (1, 5, 10, 20, 24, 100, 200, 1000)
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)?$"


class Regularity(NamedTuple):
    aspect: Aspect
    constraint: Constraint
    # Enough rows bear it out that clean data is unlikely to break it.
    firm: bool


def holds(aspect: Aspect, label: str, predicate: str, firm: bool, **settings: Any) -> Regularity:
    return measured(aspect, label, {"kind": "compliance", "predicate": predicate}, firm, **settings)


def measured(aspect: Aspect, label: str, metric: dict[str, Any], firm: bool, **settings: Any) -> Regularity:
    fields = {"label": label, "metric": metric, "origin": "profile", **settings}
    return Regularity(aspect, Constraint.model_validate(fields), firm)


def as_number(name: str) -> str:
    return f"CAST({quote_name(name)} AS DOUBLE)"


def unless_null(test: str) -> str:
    return f"COALESCE({test}, TRUE)"


def regularities_of(column: ColumnProfile) -> Iterator[Regularity]:
    if not column.is_column or len(column.present) < MIN_ROWS:
        return
    name, firm = column.name, len(column.present) >= FIRM_ROWS
    if 2 * column.gaps < len(column.values):
        label = f"{name} is {'seldom' if column.gaps else 'not'} missing"
        yield measured("present", label, {"kind": "completeness", "column": name}, firm)
    if column.is_key:
        yield measured("key", f"{name} is unique", {"kind": "uniqueness", "columns": [name]}, firm)
    if column.kind == "number":
        yield measured("type", f"{name} is a number", {"kind": "type", "column": name, "type": "number"}, firm)
        yield from _of_numbers(column, firm)
    elif column.kind == "text" and OBJECT not in column.categories:
        yield from _of_text(column, firm)


def plausible_range(values: pl.Series, margin: float) -> tuple[float, float]:
    """Wider on each side by `margin` times the sample's span, and by what its tails suggest they still hold."""
    ordered = values.filter(values.is_finite()).cast(pl.Float64).sort()
    least, greatest = ordered[0], ordered[-1]
    tail = max(len(ordered) // 20, 2)
    width = (greatest - least) or abs(greatest)
    low = least - max(width * margin, 3 * (ordered[tail] - least))
    high = greatest + max(width * margin, 3 * (greatest - ordered[-tail - 1]))
    if least >= 0 and (shoulder := ordered[-tail - 1]) > 0:
        # A heavy tail grows by factors, not by steps.
        high = max(high, greatest * (greatest / shoulder) ** 1.5)
    elif least >= 0:
        high = max(high, 10 * greatest)
    return _rounded(low, width, math.floor), _rounded(high, width, math.ceil)


def _of_numbers(column: ColumnProfile, firm: bool) -> Iterator[Regularity]:
    if column.ends is None or column.distinct < 2:
        return
    name, number, least = column.name, as_number(column.name), column.ends[0]
    if set(column.categories) == {0, 1}:
        yield holds("flag", f"{name} is 0 or 1", unless_null(f"{number} IN (0, 1)"), firm)
        return
    if column.is_whole:
        yield holds("whole", f"{name} is a whole number", unless_null(f"{number} = floor({number})"), firm)
    wanders = _wanders(column.present)
    if least == 1 and (column.present == 1).sum() >= len(column.present) / 10:
        yield holds("sign", f"{name} is above 0", unless_null(f"{number} > 0"), firm=False)
    if least >= 0:
        stays = not wanders or column.present.is_sorted()
        yield holds("sign", f"{name} is not negative", unless_null(f"{number} >= 0"), firm and stays)
    firm &= not wanders
    if column.is_key:
        return
    if (end := scale_end(column.present)) is not None:
        yield holds("ceiling", f"{name} is at most {end:g}", unless_null(f"{number} <= {quote_value(end)}"), firm)
    for aspect, margin in _MARGINS.items():
        low, high = plausible_range(column.present, margin)
        if least < 0 or low > 0:
            label, test = f"between {low:.12g} and {high:.12g}", f"BETWEEN {quote_value(low)} AND {quote_value(high)}"
        else:
            label, test = f"at most {high:.12g}", f"<= {quote_value(high)}"
        yield holds(aspect, f"{name} is {label}", unless_null(f"{number} {test}"), firm)


def _wanders(values: pl.Series) -> bool:
    """Its level moves through the sample, as a temperature's does, so the values seen say little of later ones."""
    ranks, size = values.rank().cast(pl.Float64), len(values) // _STRETCHES
    levels = pl.Series([ranks.slice(start, size).mean() for start in range(0, size * _STRETCHES, size)])
    between, overall = levels.var(ddof=0), ranks.var(ddof=0)
    return isinstance(between, float) and isinstance(overall, float) and between > _WANDERING * overall


def scale_end(values: pl.Series) -> float | None:
    """The round number at which a score or a percentage ends, if the values crowd up to it without passing it."""
    least, greatest = values.sort().gather([0, -1])
    end = next((end for end in _SCALE_ENDS if greatest <= end), None)
    if end is None or least < 0 or greatest < 0.8 * end:
        return None
    crowded = (values >= 0.6 * end).sum() >= len(values) / 5
    return float(end) if crowded else None


def _of_text(column: ColumnProfile, firm: bool) -> Iterator[Regularity]:
    name, quoted = column.name, quote_name(column.name)
    if column.present.str.contains(_ISO_DATE).all():
        yield holds("date", f"{name} is a date", f"{quoted} IS NULL OR CAST({quoted} AS TIMESTAMP) IS NOT NULL", firm)
        return
    if form := code_format(column.present.unique(maintain_order=True).to_list()):
        yield holds("code", f"{name} has the form {form}", unless_null(f"{quoted} RLIKE {quote_value(form)}"), firm)
    if column.format:
        label = f"{name} has the form {column.format}"
        # Names and addresses come in more shapes than any sample shows.
        rigid = firm and not column.present.str.contains("[A-Za-z]").any()
        yield holds("format", label, unless_null(f"{quoted} RLIKE {quote_value(column.format)}"), rigid)
    elif column.categories and column.unseen <= max(_MAX_UNSEEN, 1 / len(column.present)):
        values = sorted(column.categories)
        test = unless_null(f"{quoted} IN ({', '.join(map(quote_value, values))})")
        named = ", ".join(map(repr, values))
        known = f"one of {named}" if len(named) < 80 else f"one of the sample's {len(values)} values"
        is_closed = len(values) <= _CLOSED_SIZE and min(column.categories.values()) >= _CLOSED_COUNT
        yield holds("categories", f"{name} is {'' if is_closed else 'nearly always '}{known}", test, firm and is_closed)


def _rounded(bound: float, width: float, outwards: Any) -> float:
    step = 10.0 ** math.floor(math.log10(width / 5)) if 0 < width < math.inf else 1.0
    return float(f"{outwards(bound / step) * step:.12g}")
