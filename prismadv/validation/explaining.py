"""What was seen, in words."""

import math
from collections.abc import Sequence

from prismadv.predicates.paths import field_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import (
    ApproximateDistinctCount,
    Association,
    Compliance,
    Dependency,
    DistinctCount,
    Entropy,
    Frequency,
    GroupCompliance,
    Length,
    Membership,
    Presence,
    Quantile,
    Size,
    Statistic,
    TypeShare,
)
from prismadv.suites.verdict import OffendingRow, Status
from prismadv.suites.wording import measured, percent
from prismadv.validation.engines.base import Failure, Reading

_MAX_CHARACTERS = 200
_TYPE_WORDS = {"number": "numbers", "boolean": "booleans", "text": "text"}


def describe(constraint: Constraint, status: Status, reading: Reading | Failure) -> str:
    if isinstance(reading, Failure):
        return reading.detail
    value, rows, _ = reading
    unit = "item" if constraint.scope.steps else "row"
    if value is None or status == "not_applicable":
        return (
            f"{rows:,} {unit}s to measure, of the {constraint.min_rows:,} needed" if rows else f"no {unit}s to measure"
        )
    names = _listed(constraint.metric.reads)
    match constraint.metric:
        case Size():
            return f"the {unit} count is {rows:,}"
        case Presence():
            return f"column {names} is " + ("present" if value else f"missing, and {rows:,} {unit}s need it")
        case Compliance():
            condition = f"the condition on {names}" if names else "the condition"
            if is_too_high(constraint, value):
                return f"{round(value * rows):,} of {rows:,} {unit}s meet {condition}"
            return f"{_shortfall(value, rows)} {unit}s fail {condition}"
        case TypeShare(type=wanted):
            return f"{_shortfall(value, rows)} values of {names} are not {_TYPE_WORDS[wanted]}"
        case Statistic(kind="completeness"):
            return f"{_shortfall(value, rows)} values of {names} are missing"
        case Statistic(kind=kind) | Entropy(kind=kind):
            return f"the {kind} of {names} is {measured(value, constraint.expect)}"
        case Length(kind=kind):
            return f"the {'shortest' if kind == 'min_length' else 'longest'} value of {names} has length {value:,.0f}"
        case Quantile(quantile=quantile):
            return f"the {quantile:g} quantile of {names} is about {measured(value, constraint.expect)}"
        case Frequency(kind="unique_value_ratio"):
            return f"{percent(1 - value)} of the different values of {names} occur more than once"
        case Frequency(kind=kind):
            verb = "share their" if kind == "uniqueness" else f"repeat an earlier {unit} in"
            return f"{_shortfall(value, rows)} {unit}s {verb} {names}"
        case DistinctCount():
            return f"the number of different values in {names} is {value:,.0f}"
        case ApproximateDistinctCount():
            return f"the number of different values in {names} is about {value:,.0f}"
        case Association(kind=kind, columns=columns):
            subject = f"the {kind.replace('_', ' ')} of {_listed(columns[:1])} and {_listed(columns[1:])}"
            if math.isnan(value):
                return f"{subject} is undefined, because one of them is constant or not finite"
            return f"{subject} is {measured(value, constraint.expect)}"
        case Dependency(determinant=determinant, dependent=dependent):
            share = percent(1 - value)
            return f"{share} of the values of {_listed(determinant)} go with more than one {field_name(dependent)!r}"
        case GroupCompliance(by=keys, having=having):
            part, verb = (value, "meet") if is_too_high(constraint, value) else (1 - value, "fail")
            return f"{percent(part)} of the groups by {_listed(keys)} {verb} {shortened(having)}"
        case Membership(reference=reference):
            return f"{_shortfall(value, rows)} values of {names} are not in the reference table {reference!r}"


def first_group(constraint: Constraint, offenders: Sequence[OffendingRow]) -> str:
    """What to add to the description of a check on groups."""
    if not (isinstance(constraint.metric, GroupCompliance) and offenders):
        return ""
    # A row's values begin with its keys.
    keys = list(offenders[0].values.items())[: len(set(map(field_name, constraint.metric.by)))]
    named = (f"{name} is {'missing' if value is None else repr(value)}" for name, value in keys)
    return f", such as the one where {shortened(' and '.join(named))}"


def is_too_high(constraint: Constraint, share: float) -> bool:
    """Where a share is too high, the rows that meet the condition are the ones to blame."""
    expectation = constraint.expectation
    limits = expectation.limits
    return not expectation.admits(1) and max(limits) <= share


def _listed(names: tuple[str, ...]) -> str:
    return shortened(", ".join(map(repr, dict.fromkeys(map(field_name, names)))))


def _shortfall(share: float, rows: int) -> str:
    return f"{rows - round(share * rows):,} of {rows:,}"


def shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}..."
