"""A Great Expectations 1.x suite, with the meaning that its pandas engine gives it."""

import json
import re
from contextlib import suppress
from functools import partial
from typing import Any

from prismadv.interchange.export.flattening import FlatSuite
from prismadv.interchange.export.patterns import portable_regex
from prismadv.interchange.export.result import Export, InexpressibleError, require_columns
from prismadv.interchange.export.shapes import (
    Members,
    Nullity,
    Pair,
    Pattern,
    Range,
    Rule,
    Value,
    implication_of,
    least_share,
    row_predicate,
    rules_of,
    tightest,
)
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.expectation import Bound
from prismadv.suites.constraints.metrics import (
    Compliance,
    DistinctCount,
    Frequency,
    Length,
    Presence,
    Size,
    Statistic,
    TypeShare,
)
from prismadv.suites.suite import Suite

_Call = tuple[str, dict[str, Any]]

# The metrics of one column that have an expectation `column_NAME_to_be_between`.
_SUMMARIES = {
    "minimum": "min",
    "maximum": "max",
    "sum": "sum",
    "mean": "mean",
    "completeness": "proportion_of_non_null_values",
    "distinctness": "proportion_of_unique_values",
    "distinct_count": "unique_value_count",
}
_TYPES = {
    "number": [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)] + ["float32", "float64"],
    "boolean": ["bool"],
}
_NEED_VALUES = {f"column_{name}_to_be_between" for name in _SUMMARIES.values()}
_NEED_VALUES |= {"column_values_to_be_in_type_list", "column_values_to_be_of_type"}
_SPELLS_NO_TEXT = re.compile(r"true|false|[-+]?(\d+\.?\d*|\.\d+)(E-?\d+)?")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def export_gx(suite: Suite) -> Export:
    text_columns = frozenset(suite.input.text_columns)
    flat = FlatSuite(suite)
    written, left_out = flat.translate(partial(_translate, text_columns))
    expectations = [
        {
            "type": f"expect_{name}",
            "kwargs": arguments,
            "severity": "critical" if constraint.severity == "error" else "warning",
            # Not `description`, which Data Docs render as a template.
            "meta": {"prismadv": {"id": constraint.id, "label": constraint.label}},
        }
        for constraint, calls in written
        for name, arguments in calls
    ]
    document = {"name": suite.task, "expectations": expectations, "meta": {"prismadv": {"version": suite.version}}}
    notes = ["Great Expectations casts nothing and minds letter case: give it columns of the sample's types and names"]
    if any(constraint.severity == "warning" for constraint, _ in written):
        notes.append("a failed warning also turns `success` off there: block on failures of severity critical")
    notes += [
        f"{constraint.label!r} may fail there on a column with no value, where here it is not applicable"
        for constraint, calls in written
        if calls[0][0] in _NEED_VALUES
    ]
    return Export(json.dumps(document, indent=2) + "\n", left_out, (*flat.notes, *notes))


def _translate(text_columns: frozenset[str], constraint: Constraint) -> list[_Call]:
    require_columns(constraint)
    if constraint.tolerance:
        raise InexpressibleError("the target has no tolerance that depends on the row count")
    if constraint.min_rows > (0 if isinstance(constraint.metric, Size | Presence) else 1):
        raise InexpressibleError("the target cannot skip a check on too few rows")
    if isinstance(constraint.metric, Presence):
        expectation = constraint.expectation
        if expectation.admits(0) or not expectation.admits(1) or constraint.where is not None:
            raise InexpressibleError("the target can only ask that a column is there")
        return [("column_to_exist", {"column": constraint.metric.column})]
    try:
        scope = [] if constraint.where is None else rules_of(constraint.where)
        conditions = _conditions(scope, text_columns)
    except InexpressibleError as reason:
        raise InexpressibleError(f"its filter is no row condition: {reason}") from None
    try:
        calls = _calls(constraint, scope, text_columns)
    except InexpressibleError:
        if not isinstance(constraint.metric, Compliance) or least_share(constraint) != 1:
            raise
        with suppress(InexpressibleError):
            # "If this then that" becomes a filter for each kind of row that it speaks of.
            kinds, rules = implication_of(constraint.metric.predicate)
            calls = [_expectation(rule, text_columns) for rule in rules]
            return [call for kind in kinds for call in _filtered(calls, conditions + _conditions(kind, text_columns))]
        raise
    if not conditions:
        return calls
    if calls[0][0] in _NEED_VALUES:
        if scope == [Nullity(calls[0][1]["column"], False)] and "non_null" not in calls[0][0]:
            return calls
        raise InexpressibleError("the target would fail it whenever its filter leaves no row")
    return _filtered(calls, conditions)


def _filtered(calls: list[_Call], conditions: list[dict[str, Any]]) -> list[_Call]:
    if len(conditions) > 100:
        raise InexpressibleError("its filter has more than the target's 100 conditions")
    condition = conditions[0] if len(conditions) == 1 else {"type": "and", "conditions": conditions}
    return [(name, arguments | {"row_condition": condition}) for name, arguments in calls]


def _calls(constraint: Constraint, scope: list[Rule], text_columns: frozenset[str]) -> list[_Call]:
    share = least_share(constraint)
    mostly = {} if share == 1 else {"mostly": share}
    match constraint.metric:
        case Size():
            return [("table_row_count_to_be_between", _expected(constraint, whole=True))]
        case TypeShare(column=column, type="text") if share == 1:
            # A list of types never matches pandas' string dtype.
            return [("column_values_to_be_of_type", {"column": column, "type_": "str"})]
        case TypeShare(column=column, type=wanted) if share == 1:
            return [("column_values_to_be_in_type_list", {"column": column, "type_list": _TYPES[wanted]})]
        case Statistic(kind="deviation"):
            raise InexpressibleError("the target's deviation is the sample's, not the population's")
        case Statistic(kind="completeness") if share is not None:
            pass  # It is a rule on each row.
        case Frequency(kind="uniqueness", columns=(column,)) if share is not None:
            return [("column_values_to_be_unique", {"column": column} | mostly)]
        case Frequency(kind="uniqueness", columns=columns) if share is not None:
            arguments = {"column_list": list(columns), "ignore_row_if": "all_values_are_missing"}
            return [("compound_columns_to_be_unique", arguments | mostly)]
        case DistinctCount(column=column) if Nullity(column, False) not in scope:
            raise InexpressibleError("the target does not count null as a value")
        case (
            Statistic(column=column) | DistinctCount(column=column) | Frequency(kind="distinctness", columns=(column,))
        ):
            limits = _expected(constraint, whole=constraint.metric.kind == "distinct_count")
            return [(f"column_{_SUMMARIES[constraint.metric.kind]}_to_be_between", {"column": column} | limits)]
        case Length(kind=kind, column=column):
            # A floor under the shortest value, or a ceiling over the longest, is one for every value.
            limits = _expected(constraint, whole=True)
            if set(limits) == {f"{kind[:3]}_value"}:
                return [("column_value_lengths_to_be_between", {"column": column} | limits)]
        case Compliance(predicate=predicate) if constraint.expect in ("== 0", "<= 0"):
            return [_expectation(rule, text_columns) for rule in rules_of(predicate, holds=False)]
    rules = row_predicate(constraint)
    if rules is None or share is None:
        raise InexpressibleError(f"the target has no expectation for {constraint.metric.kind} {constraint.expect}")
    if share < 1:
        # `mostly` is a share of the values that are not null, and of one expectation alone.
        rules = tuple(rule for rule in rules if rule not in scope)
        alone = rules[0] if len(rules) == 1 and not isinstance(rules[0], Pair) else None
        if alone is None or not (isinstance(alone, Nullity) or Nullity(alone.column, False) in scope):
            raise InexpressibleError("its share is of all rows, and the target's `mostly` leaves nulls out")
    return [(name, arguments | mostly) for name, arguments in (_expectation(rule, text_columns) for rule in rules)]


def _expectation(rule: Rule, text_columns: frozenset[str]) -> _Call:
    column: dict[str, Any] = {"column": rule.column}
    match rule:
        case Nullity(_, is_null):
            return f"column_values_to_{'' if is_null else 'not_'}be_null", column
        case Range(_, bounds, True):
            return "column_value_lengths_to_be_between", column | _interval(bounds, whole=True)
        case Range(name, bounds):
            _refuse_cast(name, text_columns)
            return "column_values_to_be_between", column | _interval(bounds)
        case Members(_, _, inside):
            values = _members(rule, text_columns)
            return f"column_values_to_{'' if inside else 'not_'}be_in_set", column | {"value_set": values}
        case Pattern(_, pattern, matches):
            regex = portable_regex(pattern)
            return f"column_values_to_{'' if matches else 'not_'}match_regex", column | {"regex": regex}
        case Pair(left, operator, right):
            pair: dict[str, Any] = {"column_A": left, "column_B": right, "ignore_row_if": "either_value_is_missing"}
            if operator == "=":
                return "column_pair_values_to_be_equal", pair
            return "column_pair_values_a_to_be_greater_than_b", pair | {"or_equal": operator == ">="}


def _conditions(scope: list[Rule], text_columns: frozenset[str]) -> list[dict[str, Any]]:
    conditions: list[dict[str, Any]] = []
    for rule in scope:
        # The target pastes a condition into an expression that pandas evaluates, and escapes no back quote.
        if not re.fullmatch(r"\w([\w .()/-]*[\w)])?", rule.column, re.ASCII):
            raise InexpressibleError(f"the target does not quote the name {rule.column!r}")
        column = {"column": {"name": rule.column}}
        comparison = {"type": "comparison", **column}
        match rule:
            case Nullity(_, is_null):
                conditions.append({"type": "nullity", **column, "is_null": is_null})
            case _ if Nullity(rule.column, False) not in scope:
                raise InexpressibleError("it lets nulls through")
            case Members(_, values) if any("`" in str(value) for value in values):
                raise InexpressibleError("the target does not escape a back quote")
            case Members(_, _, inside):
                members = _members(rule, text_columns)
                conditions.append(comparison | {"operator": "IN" if inside else "NOT_IN", "parameter": members})
            case Range(name, bounds, False):
                _refuse_cast(name, text_columns)
                conditions += [comparison | {"operator": bound.operator, "parameter": bound.limit} for bound in bounds]
            case _:
                raise InexpressibleError("it tests a pattern, a length or two columns")
    return conditions


def _members(rule: Members, text_columns: frozenset[str]) -> list[Value]:
    """Spark compares a column of integers with '1' as well, so both spellings are listed."""
    if not isinstance(rule.values[0], str):
        _refuse_cast(rule.column, text_columns)
    elif rule.column not in text_columns:
        typed = [str(value) for value in rule.values if _SPELLS_NO_TEXT.fullmatch(str(value))]
        if not all(_INTEGER.fullmatch(value) for value in typed):
            raise InexpressibleError("its set spells numbers or booleans as text, which the target does not cast")
        return [*rule.values, *map(int, typed)]
    return list(rule.values)


def _refuse_cast(column: str, text_columns: frozenset[str]) -> None:
    if column in text_columns:
        raise InexpressibleError(f"it casts the text of {column!r}, which the target does not")


def _expected(constraint: Constraint, whole: bool = False) -> dict[str, Any]:
    bounds, *others = constraint.expectation.alternatives
    if others:
        raise InexpressibleError("what it expects is not one interval")
    return _interval(bounds, whole)


def _interval(bounds: tuple[Bound, ...], whole: bool = False) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for end, inward, bound in zip(("min", "max"), (1, -1), tightest(bounds), strict=True):
        if bound is not None and whole:
            nearest = round(bound.limit)
            arguments[f"{end}_value"] = nearest if bound.admits(nearest) else nearest + inward
        elif bound is not None:
            arguments |= {f"{end}_value": bound.limit, f"strict_{end}": "=" not in bound.operator}
    if len(arguments) == 2 and whole and arguments["min_value"] > arguments["max_value"]:
        raise InexpressibleError("its range is empty")
    return arguments
