"""What was seen, in words."""

import math
from collections.abc import Sequence

from prismadv.predicates.paths import field_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import (
    Association,
    Compliance,
    Dependency,
    GroupCompliance,
    Presence,
    TypeShare,
)
from prismadv.suites.verdict import OffendingRow, Status
from prismadv.suites.wording import measured, percent
from prismadv.validation.engines.base import Failure, Reading
from prismadv.validation.judging import is_too_high

_MAX_CHARACTERS = 200
_TYPE_WORDS = {"number": "numbers", "boolean": "booleans", "text": "text"}
# By the metric's kind, where the sentence does not depend on what was seen. A metric's own fields may be named too.
_SENTENCES = {
    "size": "the {unit} count is {rows:,}",
    "completeness": "{shortfall} values of {names} are missing",
    "min_length": "the shortest value of {names} has length {value:,.0f}",
    "max_length": "the longest value of {names} has length {value:,.0f}",
    "approximate_quantile": "the {quantile:g} quantile of {names} is about {measured}",
    "unique_value_ratio": "{rest} of the different values of {names} occur more than once",
    "uniqueness": "{shortfall} {unit}s share their {names}",
    "distinctness": "{shortfall} {unit}s repeat an earlier {unit} in {names}",
    "distinct_count": "the number of different values in {names} is {value:,.0f}",
    "approximate_distinct_count": "the number of different values in {names} is about {value:,.0f}",
    "membership": "{shortfall} values of {names} are not in the reference table {reference!r}",
}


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
    shortfall = f"{rows - round(value * rows):,} of {rows:,}" if 0 <= value <= 1 else ""
    match constraint.metric:
        case Presence():
            return f"column {names} is " + ("present" if value else f"missing, and {rows:,} {unit}s need it")
        case Compliance():
            condition = f"the condition on {names}" if names else "the condition"
            if is_too_high(constraint, reading):
                return f"{round(value * rows):,} of {rows:,} {unit}s meet {condition}"
            return f"{shortfall} {unit}s fail {condition}"
        case TypeShare(type=wanted):
            return f"{shortfall} values of {names} are not {_TYPE_WORDS[wanted]}"
        case Association(kind=kind, columns=columns):
            subject = f"the {kind.replace('_', ' ')} of {_listed(columns[:1])} and {_listed(columns[1:])}"
            if math.isnan(value):
                return f"{subject} is undefined, because one of them is constant or not finite"
            return f"{subject} is {measured(value, constraint.expect)}"
        case Dependency(determinant=determinant, dependent=dependent):
            share = percent(1 - value)
            return f"{share} of the values of {_listed(determinant)} go with more than one {field_name(dependent)!r}"
        case GroupCompliance(by=keys, having=having):
            part, verb = (value, "meet") if is_too_high(constraint, reading) else (1 - value, "fail")
            # Generated SQL is not for reading, and the label says it in words.
            test = "the condition" if constraint.origin == "code" else shortened(having)
            return f"{percent(part)} of the groups by {_listed(keys)} {verb} {test}"
    sentence = _SENTENCES.get(constraint.metric.kind, "the {kind} of {names} is {measured}")
    words = {"shortfall": shortfall, "rest": percent(1 - value), "measured": measured(value, constraint.expect)}
    return sentence.format(unit=unit, names=names, value=value, rows=rows, **words, **vars(constraint.metric))


def first_group(constraint: Constraint, offenders: Sequence[OffendingRow]) -> str:
    """What to add to the description of a check on groups."""
    if not (isinstance(constraint.metric, GroupCompliance) and offenders):
        return ""
    # A row's values begin with its keys.
    keys = list(offenders[0].values.items())[: len(set(map(field_name, constraint.metric.by)))]
    named = (f"{name} is {'missing' if value is None else repr(value)}" for name, value in keys)
    return f", such as the one where {shortened(' and '.join(named))}"


def _listed(names: tuple[str, ...]) -> str:
    return shortened(", ".join(map(repr, dict.fromkeys(map(field_name, names)))))


def shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}..."
