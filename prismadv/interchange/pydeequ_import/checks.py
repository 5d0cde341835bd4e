"""What each method of PyDeequ's `Check` measures, with Deequ's treatment of nulls."""

import ast
import re
from typing import NamedTuple

from pydantic import TypeAdapter

from prismadv.interchange.pydeequ_import import formats
from prismadv.interchange.pydeequ_import.assertions import read_assertion, read_lambda, solve
from prismadv.interchange.pydeequ_import.syntax import UnsupportedCall, is_none, items, number, text, unsupported
from prismadv.interchange.pydeequ_methods import OF_A_COLUMN, OF_A_PAIR, OF_COLUMNS
from prismadv.predicates import quote_name, quote_value
from prismadv.suites.constraints import metrics
from prismadv.suites.constraints.metrics import Compliance, Metric

_KINDS = {method: kind for kind, method in (OF_A_COLUMN | OF_COLUMNS | OF_A_PAIR).items()}
_KINDS |= {"isComplete": "completeness", "isUnique": "uniqueness", "isPrimaryKey": "uniqueness"}
_METRIC = TypeAdapter[Metric](Metric)
_COMPARISONS = {"isLessThan": "<", "isLessThanOrEqualTo": "<=", "isGreaterThan": ">", "isGreaterThanOrEqualTo": ">="}
_COMPLETENESS = {"areComplete": "AND", "haveCompleteness": "AND", "areAnyComplete": "OR", "haveAnyCompleteness": "OR"}
_SIGNS = {"isNonNegative": ">=", "isPositive": ">"}
# PyDeequ's parameters, in order. One that ends in ? may be left out.
_BY_SIGNATURE = {
    "assertion hint?": ["hasSize"],
    "column hint?": ["isComplete", "isUnique"],
    "columns hint?": ["areComplete", "areAnyComplete"],
    "column *columns hint?": ["isPrimaryKey"],
    "column assertion hint?": [method for kind, method in OF_A_COLUMN.items() if kind != "distinct_count"],
    "column assertion? hint?": [*_SIGNS, *formats.CONTAINS],
    "columns assertion hint?": ["haveCompleteness", "haveAnyCompleteness", *OF_COLUMNS.values()],
    "columnA columnB assertion hint?": [*OF_A_PAIR.values()],
    "columnA columnB assertion? hint?": [*_COMPARISONS],
    "column assertion binningUdf? maxBins? hint?": ["hasNumberOfDistinctValues", "hasHistogramValues"],
    "column assertion kllParameters? hint?": ["kllSketchSatisfies"],
    "column quantile assertion hint?": ["hasApproxQuantile"],
    "columnCondition constraintName assertion? hint?": ["satisfies"],
    "column pattern assertion? name? hint?": ["hasPattern"],
    "column datatype assertion? hint?": ["hasDataType"],
    "column allowed_values assertion? hint?": ["isContainedIn"],
}
SIGNATURES = {method: signature for signature, methods in _BY_SIGNATURE.items() for method in methods}

Arguments = dict[str, ast.expr]


class Check(NamedTuple):
    metric: Metric
    where: str | None
    expect: str


def bind(method: str, signature: str, call: ast.Call) -> Arguments:
    """The arguments by name, less those that are None."""
    parameters = signature.split()
    names = [parameter.strip("*?") for parameter in parameters]
    positional = call.args
    if "*columns" in parameters and positional:
        positional = [positional[0], ast.List(positional[1:], ast.Load())]
    if len(positional) > len(names):
        raise UnsupportedCall(f"{method} takes at most {len(names)} argument{'s' * (len(names) > 1)}")
    given = dict(zip(names, positional, strict=False))
    for keyword in call.keywords:
        if keyword.arg is None or keyword.arg not in names or keyword.arg in given:
            raise unsupported(keyword, f"is not an argument that {method} can take")
        given[keyword.arg] = keyword.value
    given = {name: value for name, value in given.items() if not is_none(value)}
    if missing := [parameter for parameter in parameters if parameter.isidentifier() and parameter not in given]:
        raise UnsupportedCall(f"{method} needs the argument {missing[0]}")
    return given


def read_check(method: str, call: ast.Call) -> Check:
    if method not in SIGNATURES:
        raise UnsupportedCall(f"{method[:60]} is not a check in PyDeequ")
    if method == "kllSketchSatisfies":
        raise UnsupportedCall("kllSketchSatisfies asserts on a whole sketch: use hasApproxQuantile")
    given = bind(method, SIGNATURES[method], call)
    if "binningUdf" in given:
        raise UnsupportedCall(f"the binningUdf of {method} is code, which a suite cannot hold")
    if method == "hasHistogramValues":
        return _histogram(_column(given["column"]), given["assertion"])
    expect = read_assertion(given.get("assertion"))
    if method == "hasDataType":
        return _data_type(quote_name(_column(given["column"])), given["datatype"], expect)
    return Check(_summary(method, given) or Compliance(predicate=_predicate(method, given)), None, expect)


def _summary(method: str, given: Arguments) -> Metric | None:
    if method == "hasSize":
        return metrics.Size()
    if method == "hasApproxQuantile":
        return metrics.Quantile(column=_column(given["column"]), quantile=number(given["quantile"]))
    if (kind := _KINDS.get(method)) is None:
        return None
    named = tuple(_column(given[name]) for name in ("column", "columnA", "columnB") if name in given)
    if kind in OF_A_COLUMN:
        return _METRIC.validate_python({"kind": kind, "column": named[0]})
    if "columns" in given:
        named += tuple(map(_column, items(given["columns"]))) if named else _columns(given["columns"])
    return _METRIC.validate_python({"kind": kind, "columns": named})


def _predicate(method: str, given: Arguments) -> str:
    if method == "satisfies":
        return text(given["columnCondition"])
    if method in _COMPARISONS:
        return f" {_COMPARISONS[method]} ".join(quote_name(_column(given[name])) for name in ("columnA", "columnB"))
    if method in _COMPLETENESS:
        tests = (f"{quote_name(name)} IS NOT NULL" for name in _columns(given["columns"]))
        return f" {_COMPLETENESS[method]} ".join(tests)
    column = quote_name(_column(given["column"]))
    if method in _SIGNS:
        # Deequ casts to a decimal, whose overflow lets -1e11 pass.
        return f"COALESCE(CAST({column} AS DOUBLE) {_SIGNS[method]} 0, TRUE)"
    if method == "isContainedIn":
        allowed = [_member(item) for item in items(given["allowed_values"]) if not is_none(item)]
        return f"{column} IS NULL" + (f" OR {column} IN ({', '.join(allowed)})" if allowed else "")
    return f"{column} RLIKE {quote_value(formats.CONTAINS.get(method) or text(given['pattern']))}"


def _data_type(column: str, node: ast.expr, expect: str) -> Check:
    """Deequ tells a value's type from its text, and leaves nulls out."""
    name = node.attr if isinstance(node, ast.Attribute) else None
    if name == "Null":
        return Check(Compliance(predicate=f"{column} IS NULL"), None, expect)
    if name not in (*formats.TYPES, "String"):
        raise unsupported(node, "is not one of ConstrainableDataTypes")
    pattern = quote_value(f"^(?:{formats.TYPES.get(name, formats.NO_STRING)})$")
    predicate = f"CAST({column} AS STRING) {'NOT ' * (name == 'String')}RLIKE {pattern}"
    return Check(Compliance(predicate=predicate), f"{column} IS NOT NULL", expect)


def _histogram(column: str, assertion: ast.expr) -> Check:
    """An assertion on one number of the histogram: a value's `ratio` or `absolute` count, or `numberOfBins`."""
    parameter, body = read_lambda(assertion)
    readings = {id(node): found for node in ast.walk(body) if (found := _histogram_reading(node, parameter))}
    if len(set(readings.values())) != 1:
        raise UnsupportedCall("hasHistogramValues may read one value's ratio or absolute count, or numberOfBins")
    expect = solve(body, lambda node: id(node) in readings)
    [(field, value)] = set(readings.values())
    if field == "numberOfBins":
        return Check(metrics.DistinctCount(column=column), None, expect)
    name = quote_name(column)
    is_value = f"{name} IS NULL" if value == "NullValue" else f"CAST({name} AS STRING) = {quote_value(value)}"
    if field == "ratio":
        return Check(Compliance(predicate=is_value), None, expect)
    return Check(metrics.Size(), is_value, expect)


def _histogram_reading(node: ast.AST, parameter: str) -> tuple[str, str] | None:
    match node:
        case ast.Call(ast.Attribute() as field, [], []):
            return _histogram_reading(field, parameter)
        case ast.Attribute(ast.Name(name), "numberOfBins") if name == parameter:
            return "numberOfBins", ""
        case ast.Attribute(
            ast.Subscript(bins, key) | ast.Call(ast.Attribute(bins, "apply"), [key], []), "ratio" | "absolute" as part
        ) if ast.unparse(bins) in (parameter, f"{parameter}.values", f"{parameter}.values()"):
            return part, text(key)
    return None


def _column(node: ast.expr) -> str:
    if not (name := text(node)):
        raise unsupported(node, "is not a column's name")
    return name[1:-1].replace("``", "`") if re.fullmatch("`(?:[^`]|``)+`", name) else name


def _columns(node: ast.expr) -> tuple[str, ...]:
    names = tuple(map(_column, [node] if isinstance(node, ast.Constant) else items(node)))
    if not names:
        raise unsupported(node, "names no column")
    return names


def _member(node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return quote_value(node.value)
    if isinstance(node, ast.UnaryOp) or (isinstance(node, ast.Constant) and isinstance(node.value, float)):
        value = number(node)
        return quote_value(int(value) if value.is_integer() and abs(value) < 2**53 else value)
    return quote_value(text(node))
