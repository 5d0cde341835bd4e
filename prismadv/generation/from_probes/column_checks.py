"""The check that keeps out the fault which a probe put in."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from prismadv.evidence.probing.report import Finding, Joint, When, brief
from prismadv.evidence.profile import ColumnProfile
from prismadv.evidence.profile.regularities import as_number, unless_null
from prismadv.predicates import PredicateError, quote_name, quote_value
from prismadv.suites.constraints.constraint import Constraint

# For a report that does not say what the code names. Above this chance of a new value, the sample's categories
# cannot stand for those that the task knows.
_CLOSED_SET = 0.02
_CHANCE_OF_CONSTANT = 0.001
_DATE_PATTERNS = [order.replace(" ", mark) for mark in "-/." for order in ("yyyy M d", "d M yyyy", "M d yyyy")]


def checks_against(finding: Finding, column: ColumnProfile) -> list[Constraint]:
    """Alternatives, the best first: the sample may break some of them."""
    checks = column_checks(finding, column, column.name, as_number)
    if (when := finding.when) is not None:
        subject = quote_name(when.field) if isinstance(when.values[0], str) else as_number(when.field)
        if isinstance(when.values[0], bool):
            subject = f"CAST(CAST({quote_name(when.field)} AS BOOLEAN) AS DOUBLE)"
        checks = (only_when(check, when, subject) for check in checks)
    return as_constraints(checks, finding.blocks)


def compliance(label: str, predicate: str, **more: object) -> dict[str, Any]:
    return {"label": label, "metric": {"kind": "compliance", "predicate": predicate}, **more}


def only_when(check: dict[str, Any], when: When, subject: str) -> dict[str, Any]:
    """`subject` gives the deciding field as a text, or else as a number."""
    values = [value if isinstance(value, str) else float(value) for value in when.values]
    where = " AND ".join(filter(None, [f"{subject} IN ({listed(values)})", check.get("where")]))
    label = f"{check['label']} if {when.field} is {' or '.join(map(repr, when.values))}"
    return check | {"label": brief(label), "where": where}


def as_constraints(checks: Iterable[dict[str, Any]], blocks: bool) -> list[Constraint]:
    severity = "error" if blocks else "warning"
    try:
        return [Constraint.model_validate({"origin": "probe", "severity": severity, **fields}) for fields in checks]
    except (ValueError, PredicateError):
        return []


def column_checks(
    finding: Finding, column: ColumnProfile, source: str, number_of: Callable[[str], str]
) -> Iterator[dict[str, Any]]:
    """`source` is the column, or the view, that has the values. `number_of` gives the SQL for any field's number."""
    name, sql, number = column.name.strip(), quote_name(source), as_number(source)
    value = finding.values[0] if finding.values else None

    def rows(label: str, predicate: str, subject: str = sql) -> dict[str, Any]:
        """Gaps, and text among numbers, have probes of their own."""
        return compliance(label, f"{subject} IS NULL OR {predicate}")

    match finding.fault, column.kind:
        case "drop", _:
            yield _metric(f"the batch has the column {name}", "presence", source)
        case "null", _:
            yield _metric(f"{name} is never missing", "completeness", source)
        case "text", "number" | "boolean":
            yield _metric(f"{name} is a {column.kind}", "type", source, type=column.kind)
        case "negative" | "huge", "number" if finding.joint is not None:
            yield compliance(*joint_need(finding.joint, number_of))
        case "zero", "number":
            yield rows(f"{name} != 0", f"{number} <> 0", number)
        case "negative" | "huge", "number" if isinstance(value, int | float) and column.ends:
            op, limit = limit_of(finding, value, column)
            yield rows(f"{name} {op} {limit:.10g}", f"{number} {op} {quote_value(float(limit))}", number)
        case "fraction", "number":
            yield rows(f"{name} is a whole number", f"{number} = floor({number})", number)
        case "unseen", "number" | "text" if column.categories:
            is_text = column.kind == "text"
            named = [value for value in finding.named or () if isinstance(value, str) == is_text]
            subject, values = sql if is_text else number, {*column.categories, *named}
            label = f"{name} is one of the sample's {len(column.categories)} values"
            label += f", or of {len(named)} more that the code names" * bool(named)
            predicate = f"{subject} IN ({listed(values)})"
            if is_text and finding.named is not None:
                # Letter case and spaces have probes of their own.
                predicate += f" OR lower(trim({sql})) IN ({listed({str(text).strip().lower() for text in values})})"
            doubt = {"severity": "warning"} if finding.named is None and column.unseen > _CLOSED_SET else {}
            yield rows(label, predicate, subject) | doubt
        case "case", "text" if column.categories:
            lowered = listed({text.lower() for text in column.categories})
            predicate = f"{sql} IN ({listed(column.categories)}) OR lower({sql}) NOT IN ({lowered})"
            yield rows(f"{name} keeps the sample's letter case", predicate)
        case "case", "text":
            yield rows(f"{name} is in lower case", f"{sql} = lower({sql})")
            yield rows(f"{name} is in upper case", f"{sql} = upper({sql})")
        case "padding", "text":
            yield rows(f"{name} has no spaces around it", f"{sql} = trim({sql})")
        case "format", "text" if column.format:
            # The probe shows that some shape is needed. That it is this one, only the sample says.
            support = {"support": {"records": len(column.present)}}
            yield rows(f"{name} matches {column.format}"[:160], f"{sql} RLIKE {quote_value(column.format)}") | support
        case "date", "text":
            yield rows(f"{name} reads as a date", f"CAST({sql} AS TIMESTAMP) IS NOT NULL")
            for pattern in _DATE_PATTERNS:
                day = f"to_timestamp(substring_index({sql}, ' ', 1), '{pattern}')"
                yield rows(f"{name} reads as a date ({pattern})", f"{day} IS NOT NULL")
        case "duplicate", _:
            yield {"label": f"{name} is unique", "metric": {"kind": "uniqueness", "columns": [source]}}
        case "constant", _ if column.distinct > 1:
            # A small batch has one value by chance.
            share = max(column.categories.values(), default=1) / len(column.present)
            enough = max(10, math.ceil(math.log(_CHANCE_OF_CONSTANT) / math.log(share)))
            varied = _metric(f"{name} has more than one value", "distinct_count", source)
            yield varied | {"expect": "> 1", "min_rows": enough}


def joint_need(joint: Joint, number_of: Callable[[str], str]) -> tuple[str, str]:
    left, right = number_of(joint.left), number_of(joint.right)
    label = f"{joint.left} {joint.operation} {joint.right} {joint.holds} {joint.limit:.10g}"
    test = f"{left} {joint.operation} {right} {joint.holds} {quote_value(joint.limit)}"
    if joint.operation == "/":
        test = f"{right} <= 0 OR {test}"
    elif (joint.operation, joint.limit) == ("-", 0):
        label = f"{joint.left} {joint.holds} {joint.right}"
    return label, unless_null(test)


def _metric(label: str, kind: str, column: str, **more: object) -> dict[str, Any]:
    return {"label": label, "metric": {"kind": kind, "column": column, **more}}


def limit_of(finding: Finding, harmful: float, column: ColumnProfile) -> tuple[str, float]:
    """What lies between the last harmless value and the first harmful one passes, unless they are neighbours."""
    op = "<" if finding.fault == "huge" else ">"
    safe = finding.safe
    if safe is None:
        is_sign = finding.fault == "negative" and finding.effect == "warning" and (column.present >= 0).all()
        return (">=", 0) if is_sign else (op, harmful)
    are_neighbours = abs(harmful - safe) <= (1 if column.is_whole else 0.00101)
    is_rounder = harmful != 0 and len(f"{abs(safe):.12g}".strip("0.")) <= len(f"{abs(harmful):.12g}".strip("0."))
    return (f"{op}=", safe) if are_neighbours and is_rounder else (op, harmful)


def listed(values: Iterable[Any]) -> str:
    return ", ".join(map(quote_value, sorted(values, key=lambda value: (isinstance(value, str), value))))
