"""Turn a condition that must never hold into a constraint."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from prismadv.evidence.code.symbolic.algebra import compare
from prismadv.evidence.code.symbolic.intervals import linear
from prismadv.evidence.code.symbolic.logic import both, conjuncts, negate
from prismadv.evidence.code.symbolic.ops import COMPARISONS, Op
from prismadv.evidence.code.symbolic.partners import has_partner, in_own_table, other_columns
from prismadv.evidence.code.symbolic.sql_text import InexpressibleError, expressible, to_sql
from prismadv.evidence.code.symbolic.terms import TRUE, Term, literal, make
from prismadv.evidence.code.symbolic.wording import describe
from prismadv.predicates.comparisons import OPPOSITE
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.wording import cut

_STATISTICS = {"mean": "mean", "sum": "sum", "min": "minimum", "max": "maximum", "std": "deviation", "var": "deviation"}
_MAX_LABEL = 160


def forbid(failure: Term, rows: Term = TRUE) -> Constraint | None:
    """None where no metric can say it."""
    if failure.op is Op.MISTYPED:
        rows = TRUE
    try:
        fields = _check(failure)
        scope = both(rows, *(part for part in conjuncts(fields.pop("rows", TRUE)) if not has_partner(part)))
        return constraint_on(scope, label_within(describe(failure, holds=False), rows), **fields)
    except (InexpressibleError, ValueError):
        return None


def constraint_on(rows: Term, label: str, **fields: Any) -> Constraint:
    return Constraint(label=label, where=None if rows is TRUE else to_sql(rows), origin="code", **fields)


def on_joined_rows(check: Constraint, conditions: Iterable[Term]) -> Constraint:
    """Leave out the rows that lack a partner which the conditions ask for. One odd value changes a column's type."""
    if not check.is_row_by_row or check.scope.steps or check.metric.kind == "type":
        return check
    for found in (forbid(part.args[0]) for part in conditions if has_partner(part)):
        if found is not None and found.metric not in (check.metric, *check.joined):
            with suppress(ValueError):
                check = check.revised(joined=(*check.joined, found.metric))
    return check


def label_within(label: str, rows: Term) -> str:
    return cut(label if rows is TRUE else f"{label} where {describe(rows)}", _MAX_LABEL)


def one_of(names: Sequence[str]) -> str:
    """For a label: "a, b or c"."""
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def split_rows(rows: Term) -> tuple[Term, list[Term]]:
    """The part of a row condition that a filter can state, and the parts that it cannot."""
    parts = conjuncts(rows)
    stated = [part for part in parts if part.per_row and expressible(part)]
    return both(*stated), [part for part in parts if part not in stated]


def _check(failure: Term) -> dict[str, Any]:
    subject = failure.args[0] if failure.args else failure
    match failure.op:
        case Op.ABSENT:
            return {"metric": {"kind": "presence", "column": subject.value}}
        case Op.MISTYPED:
            return {"metric": {"kind": "type", "column": subject.value, "type": failure.value}}
        case Op.MISSING if subject.op is Op.COLUMN:
            return {"metric": {"kind": "completeness", "column": subject.value}}
        case Op.UNMATCHED:
            return {"metric": _membership(failure.args, failure.value)}
        case Op.DUPLICATE:
            return {"metric": {"kind": "uniqueness", "columns": [_column(key) for key in failure.args]}}
    if failure.op is Op.AGGREGATE and failure.value == "mixed":
        metric = {"kind": "compliance", "predicate": to_sql(failure.args[1])}
        return {"metric": metric, "expect": "== 0 or == 1", "rows": subject}
    if failure.per_row:
        return {"metric": {"kind": "compliance", "predicate": to_sql(negate(failure))}}
    negated = failure.op is Op.NOT
    test = subject if negated else failure
    if negated and test.op is Op.AGGREGATE and test.value == "any":
        return {"metric": {"kind": "compliance", "predicate": to_sql(test.args[0])}, "expect": "> 0"}
    if test.op not in COMPARISONS:
        raise InexpressibleError
    symbol = str(test.op.value)
    op = OPPOSITE[symbol] if not negated else "==" if symbol == "=" else symbol
    summary, limit = test.args[0], test.args[1].number
    extremes = {side.value for side in test.args} == {"min", "max"} and summary.args == test.args[1].args
    if extremes and op in ("!=", ">" if summary.value == "max" else "<"):
        return {"expect": "> 0", **_measure(make(Op.AGGREGATE, *summary.args, value="std"))}
    if summary.op is Op.ABS and limit is not None and op in ("<", "<="):
        base, slope, offset = linear(summary.args[0])
        low, high = sorted((end - offset) / slope for end in (-limit, limit))
        if base.op is Op.AGGREGATE:
            return {"expect": f"{op.replace('<', '>')} {low!r} and {op} {high!r}", **_measure(base)}
    if summary.op is not Op.AGGREGATE or limit is None:
        raise InexpressibleError
    return _bounded(summary, op, max(limit, 0) ** 0.5 if summary.value == "var" else limit)


def _membership(own: Sequence[Term], others: Sequence[Term]) -> dict[str, Any]:
    tables = {found.table for key in others for found in other_columns(key)}
    if len(tables) != 1:
        raise InexpressibleError
    metric: dict[str, Any] = {"kind": "membership", "reference": tables.pop()}
    for prefix, keys in (("", own), ("reference_", [in_own_table(key) for key in others])):
        sources = [next((part for part in key.walk() if part.op in (Op.COLUMN, Op.FIELD)), key) for key in keys]
        metric[f"{prefix}columns"] = [_column(source) for source in sources]
        if sources != list(keys):
            metric[f"{prefix}expressions"] = [to_sql(key) for key in keys]
    if metric["reference_columns"] == metric["columns"]:
        del metric["reference_columns"]
    return metric


def _bounded(summary: Term, op: str, limit: float) -> dict[str, Any]:
    rows, subject = summary.args[0], summary.args[-1]
    if subject.op is Op.AGGREGATE and subject.value == "counts":
        unique = {"metric": {"kind": "uniqueness", "columns": [_column(subject.args[1])]}, "rows": subject.args[0]}
        if (summary.value, op, limit) in (("min", ">=", 2), ("min", ">", 1)):
            return {**unique, "expect": "== 0"}
        if (summary.value, op, limit) in (("max", "<=", 1), ("max", "==", 1), ("max", "<", 2)):
            return unique
    if (summary.value, op[0]) in (("min", ">"), ("max", "<")) and subject.op is not Op.COLUMN:
        # An extreme of a computed value is a bound on every row's.
        predicate = to_sql(negate(compare(OPPOSITE[op], subject, literal(limit))))
        return {"metric": {"kind": "compliance", "predicate": predicate}, "rows": rows}
    return {"expect": f"{op} {limit!r}", **_measure(summary)}


def _measure(summary: Term) -> dict[str, Any]:
    rows, *inputs = summary.args
    if summary.value == "count":
        return {"metric": {"kind": "size"}, "rows": rows}
    if summary.value == "mean" and inputs[0].kind == "boolean":
        return {"metric": {"kind": "compliance", "predicate": to_sql(inputs[0])}, "rows": rows}
    if summary.value == "nunique":
        present = negate(make(Op.MISSING, inputs[0], kind="boolean"))
        return {"metric": {"kind": "distinct_count", "column": _column(inputs[0])}, "rows": both(rows, present)}
    if summary.value == "corr" and len(inputs) == 2:
        return {"metric": {"kind": "correlation", "columns": [*map(_column, inputs)]}, "rows": rows}
    if summary.value == "median" or (summary.value == "quantile" and len(inputs) == 2):
        share = inputs[1].number if len(inputs) == 2 else 0.5
        metric = {"kind": "approximate_quantile", "column": _column(inputs[0]), "quantile": share}
        return {"metric": metric, "rows": rows}
    if summary.value in _STATISTICS:
        return {"metric": {"kind": _STATISTICS[summary.value], "column": _column(inputs[0])}, "rows": rows}
    raise InexpressibleError


def _column(term: Term) -> str:
    while term.op in (Op.NUMBER, Op.TEXT, Op.TRUNCATE, Op.DATE, Op.TRIM, Op.COALESCE):
        term = term.args[0]
    if term.op is Op.FIELD:
        return str(term.value.path.view("value"))
    if term.op is not Op.COLUMN:
        raise InexpressibleError
    return str(term.value)
