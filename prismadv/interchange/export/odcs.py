"""An Open Data Contract Standard v3.1 contract: schema fields where they say the same, else Spark SQL."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import yaml

from prismadv.interchange.export.flattening import FlatSuite
from prismadv.interchange.export.record_rules import LIMITS
from prismadv.interchange.export.result import Export, InexpressibleError, listed, require_columns
from prismadv.interchange.export.shapes import (
    Members,
    Nullity,
    Range,
    Rule,
    certain_types,
    is_absolute,
    least_share,
    row_predicate,
    tightest,
)
from prismadv.interchange.export.spark_sql import comparison, condition, least_rows, measured_rows
from prismadv.predicates import quote_name
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance, Frequency, Presence, TypeShare
from prismadv.suites.suite import Suite

_LOGICAL_TYPES = {"number": "number", "boolean": "boolean", "text": "string"}
_LENGTHS = {">=": "minLength", "<=": "maxLength"}
_OPERATORS = {
    "==": "mustBe",
    "!=": "mustNotBe",
    ">": "mustBeGreaterThan",
    ">=": "mustBeGreaterOrEqualTo",
    "<": "mustBeLessThan",
    "<=": "mustBeLessOrEqualTo",
}
_AGGREGATES = {
    "size": "count(*)",
    "completeness": "count({0}) / nullif(count(*), 0)",
    "minimum": "min({0})",
    "maximum": "max({0})",
    "sum": "sum(double({0}))",
    "mean": "avg({0})",
    "deviation": "stddev_pop({0})",
    "min_length": "min(length({0}))",
    "max_length": "max(length({0}))",
    "distinct_count": "count(DISTINCT {0}) + int(count({0}) < count(*))",
}
_OF_GROUPS = {
    "uniqueness": "count_if(copies = 1) / sum(copies)",
    "distinctness": "count(*) / sum(copies)",
    "unique_value_ratio": "count_if(copies = 1) / nullif(count(*), 0)",
}

# Fields for one property, or with no column for the whole object.
_Entry = tuple[str | None, dict[str, Any]]


def export_odcs(
    suite: Suite,
    name: str | None = None,
    purpose: str | None = None,
    custom: Mapping[str, Any] | None = None,
) -> Export:
    """With a `purpose`, the contract also has that, the `custom` properties, and a list of what was left out."""
    name = name or suite.task
    flat = FlatSuite(suite)
    types = certain_types(constraint for constraint in flat.active if constraint.if_missing == "violated")
    written, left_out = flat.translate(partial(_entries, types))
    properties: dict[str, dict[str, Any]] = {}
    table: dict[str, Any] = {"name": name, "logicalType": "object", "properties": []}
    for _, entries in written:
        for column, fields in entries:
            _merge(table if column is None else properties.setdefault(column, {"name": column}), fields)
    table["properties"] = list(properties.values())
    contract: dict[str, Any] = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": name,
        "name": name,
        "version": suite.version,
        "status": "active",
        "schema": [table],
    }
    if purpose is not None:
        contract["description"] = {"purpose": purpose}
        extras = {**(custom or {}), "leftOut": listed(left_out)}
        contract["customProperties"] = [{"property": key, "value": value} for key, value in extras.items()]
    notes = list(flat.notes)
    if any(rule["type"] == "sql" for rule in table.get("quality", ())):
        notes.append("the contract's queries are Spark SQL, for ANSI mode off and missing values stored as NULL")
    if any("." in column for constraint, _ in written for column in constraint.columns):
        notes.append("a dotted name is one flat column there: flatten nested fields first")
    return Export(yaml.safe_dump(contract, sort_keys=False, allow_unicode=True, width=120), left_out, tuple(notes))


def _merge(target: dict[str, Any], fields: dict[str, Any]) -> None:
    for key, value in fields.items():
        if key == "quality":
            target.setdefault(key, []).extend(value)
        elif key == "logicalTypeOptions":
            options = target.setdefault(key, {})
            for option, limit in value.items():
                options[option] = (max if "min" in option.lower() else min)(limit, options.get(option, limit))
        else:
            target[key] = value


def _entries(types: dict[str, str], constraint: Constraint) -> list[_Entry]:
    require_columns(constraint)
    if is_absolute(constraint):
        match constraint.metric:
            case Presence(column=column):
                return [(column, {})]
            case TypeShare(column=column, type=wanted) if types[column] == wanted:
                return [(column, {"logicalType": _LOGICAL_TYPES[wanted]})]
            case Frequency(kind="uniqueness", columns=(column,)):
                return [(column, {"unique": True})]
        # If the schema's fields cannot say it, a query does.
        with suppress(InexpressibleError):
            if rules := row_predicate(constraint):
                return [(rule.column, _fields(rule, types.get(rule.column), constraint)) for rule in rules]
    return [(None, _quality(constraint, _measurement(constraint)))]


def _fields(rule: Rule, column_type: str | None, constraint: Constraint) -> dict[str, Any]:
    match rule, column_type:
        case Nullity(_, False), _:
            return {"required": True}
        case Range(_, bounds, False), "number":
            return {"logicalTypeOptions": {LIMITS[end.operator]: end.limit for end in tightest(bounds) if end}}
        case Range(_, bounds, True), "text" if all(bound.limit >= 0 for bound in bounds):
            return {"logicalTypeOptions": {_LENGTHS[end.operator]: end.limit for end in tightest(bounds) if end}}
        # Nothing is cast there, so only words that no number or boolean could be compared with.
        case Members(_, values, True), _ if all(re.match(r"(?!true$|false$)[^\W\d]", str(value)) for value in values):
            check = {"metric": "invalidValues", "arguments": {"validValues": list(values)}, "mustBe": 0}
            return _quality(constraint, {"type": "library", **check})
    raise InexpressibleError


def _quality(constraint: Constraint, check: dict[str, Any]) -> dict[str, Any]:
    about = {"name": constraint.id, "description": constraint.label, "severity": constraint.severity}
    return {"quality": [about | check]}


def _measurement(constraint: Constraint) -> dict[str, Any]:
    metric = constraint.metric
    bounds = constraint.expectation.bounds
    is_exact = not constraint.tolerance and constraint.min_rows <= (metric.kind != "size")
    if metric.kind == "size" and is_exact and constraint.where is None and len(bounds) == 1:
        return {"type": "library", "metric": "rowCount", _OPERATORS[bounds[0].operator]: bounds[0].limit}
    if isinstance(metric, Presence | TypeShare):
        raise InexpressibleError("a property's presence or type has no severity, filter or share there")
    if any("{" in name for name in constraint.columns):
        raise InexpressibleError("a brace in a column's name could be taken for a placeholder there")
    scope = _literal_braces(measured_rows(constraint, quote_name))
    source = "{object}" if scope == "true" else f"{{object}} WHERE {scope}"
    columns = ", ".join(map(quote_name, metric.reads))
    if isinstance(metric, Compliance):
        holds = _literal_braces(condition(metric.predicate, quote_name))
        if is_exact and least_share(constraint) == 1:
            return {"type": "sql", "query": f"SELECT count_if(NOT {holds}) FROM {source}", "mustBe": 0}
        measured = f"SELECT count_if({holds}) / nullif(count(*), 0) AS metric, count(*) AS n FROM {source}"
    elif metric.kind in _AGGREGATES:
        measured = f"SELECT double({_AGGREGATES[metric.kind].format(columns)}) AS metric, count(*) AS n FROM {source}"
    elif metric.kind in _OF_GROUPS:
        groups = f"SELECT count(*) AS copies FROM {source} GROUP BY {columns}"
        measured = f"SELECT {_OF_GROUPS[metric.kind]} AS metric, coalesce(sum(copies), 0) AS n FROM ({groups}) AS g"
    else:
        raise InexpressibleError(f"the contract has no rule for {metric.kind}")
    meets = comparison(constraint, "metric", f"{constraint.tolerance!r} / sqrt(greatest(n, 1))")
    query = f"SELECT CASE WHEN n < {least_rows(constraint)} OR ({meets}) THEN 0 ELSE 1 END FROM ({measured}) AS m"
    return {"type": "sql", "query": query, "mustBe": 0}


def _literal_braces(sql: str) -> str:
    """A brace can only be in a string here, where a tool would otherwise fill in `{object}`."""
    return re.sub(r"\{(?=\s*[A-Za-z{%#])", r"\\u007b", sql)
