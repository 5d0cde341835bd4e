"""What SQL's functions do and need, by the names that sqlglot and PySpark give them.

To add one, write a function from a site, its name and its arguments to a term, and register it.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

from prismadv.evidence.code.operations.registry import Registry
from prismadv.evidence.code.operations.scalars.numbers import DOMAINS
from prismadv.evidence.code.operations.scalars.text import piece
from prismadv.evidence.code.sql.engines import ENGINES, Fault, Site
from prismadv.evidence.code.symbolic.algebra import (
    arithmetic,
    case,
    coalesce,
    compare,
    concatenate,
    convert,
    missing,
    truth,
)
from prismadv.evidence.code.symbolic.causes import unparsable
from prismadv.evidence.code.symbolic.logic import both, either, exists, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, ONE, TRUE, ZERO, Term, aggregate, derived, literal, make, opaque

FUNCTIONS = Registry[Callable[[Site, str, list[Term]], Term]]()
AGGREGATES = {
    **{name: name for name in ("sum", "mean", "median", "min", "max", "corr", "count")},
    **dict.fromkeys(["stddev", "stddev_samp", "stddev_pop", "std"], "std"),
    **dict.fromkeys(["variance", "variance_pop", "var_samp", "var_pop"], "var"),
    **dict.fromkeys(["count_distinct", "countdistinct", "approx_distinct", "approx_count_distinct"], "nunique"),
    **dict.fromkeys(["logical_and", "bool_and", "every"], "all"),
    **dict.fromkeys(["logical_or", "bool_or"], "any"),
    **dict.fromkeys(["quantile", "approx_quantile", "percentile", "percentile_approx"], "quantile"),
    **{name: name for name in ("first", "last", "collect_list", "collect_set", "count_if")},
    "avg": "mean",
}
_NUMERIC_AGGREGATES = {"sum", "mean", "median", "std", "var", "corr", "quantile"}
_CALENDAR = {"year": (1, 9999), "month": (1, 12), "day": (1, 31), "hour": (0, 24), "minute": (0, 59), "second": (0, 60)}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "intdiv": "/", "mod": "%", "pow": "pow", "power": "pow"}


def apply(site: Site, name: str, args: list[Term]) -> Term:
    return FUNCTIONS[name](site, name, args) if args and name in FUNCTIONS else opaque(*args)


def summarise(site: Site, name: str, args: list[Term]) -> Term:
    """Aggregates skip NULL."""
    name, rows, term = AGGREGATES.get(name, name), site.rows, args[0] if args else TRUE
    if name in _NUMERIC_AGGREGATES:
        site.require_numbers(term, reason=f"the task takes its {name}")
    if term.op is Op.CASE and name in ("count", "sum", "mean") and all(arg.is_literal for arg in term.args[1:]):
        # SUM(CASE WHEN … THEN 1 ELSE 0 END) counts rows.
        then, otherwise = (arg.value for arg in term.args[1:])
        if name == "count" and (then is None) != (otherwise is None):
            name, term = "count_if", term.args[0] if otherwise is None else negate(term.args[0])
        elif name != "count" and (then, otherwise) in ((1, 0), (0, 1), (1, None if name == "sum" else 0)):
            term = term.args[0] if then else negate(term.args[0])
    if name == "count":
        return aggregate("count", rows=both(rows, negate(missing(term))))
    if name == "count_if" or (name == "sum" and term.kind == "boolean"):
        return aggregate("count", rows=both(rows, term))
    if name in ("any", "all"):
        return exists(both(rows, term)) if name == "any" else negate(exists(both(rows, negate(term))))
    inputs = args if name in ("corr", "nunique") else [term]
    return aggregate(name, *inputs, rows=rows, kind=term.kind if name in ("min", "max", "first", "last") else "number")


def cast(site: Site, term: Term, type_name: str, lenient: bool = False, pattern: str | None = None) -> Term:
    type_name = type_name.lower()
    if term.is_literal and not type_name.startswith(("date", "timestamp")):
        return term
    if re.match(r"u?(tiny|small|big|huge)?int(?!erval)|long|short|byte|float|double|decimal|numeric|real", type_name):
        if term.kind == "boolean":
            return term
        result, failure, noun = convert(Op.NUMBER, term, "number"), unparsable(term, "number"), "a number"
        if re.search("int|long|short|byte", type_name):
            result = make(Op.TRUNCATE, result, kind="number")
    elif type_name.startswith(("date", "timestamp")) and term.kind != "number":
        result = term if term.kind == "date" else make(Op.DATE, term, value=pattern, kind="date")
        failure, noun = unparsable(term, "date", pattern), "a date"
    else:
        return convert(Op.TEXT, term, "text") if re.search("char|text|string", type_name) else term
    if lenient:
        site.state.need(failure, "handled", f"the task tries to read it as {noun}", site.rows)
    else:
        # SQLite makes 0 of any text, which no later COALESCE can tell from a real one.
        mendable = result if site.engine.dialect != "sqlite" else None
        site.fault("cast", failure, f"the task converts it to {noun}", mendable)
    return result


@FUNCTIONS.named(*_OPERATORS, "safe_divide try_divide")
def _calculate(site: Site, name: str, args: list[Term]) -> Term:
    left, right, op = args[0], args[-1], _OPERATORS.get(name, "/")
    site.require_numbers(left, right)
    if name not in _OPERATORS:
        return case(compare("=", right, ZERO), NULL, arithmetic(op, left, right))
    result = derived(op, left, right) if "text" in (left.kind, right.kind) else arithmetic(op, left, right)
    if op in "/%":
        fault: Fault = "integer division" if name == "intdiv" else "division"
        # DuckDB's remainder is an error for integers and NaN for floats.
        mendable = None if op == "%" and site.engine is ENGINES["duckdb"] else result
        site.fault(fault, compare("=", right, ZERO), "the task divides by it", mendable)
    return make(Op.TRUNCATE, result, kind="number") if name == "intdiv" else result


@FUNCTIONS.named(*DOMAINS, "abs exp floor ceil sin cos tan sign")
def _mathematical(site: Site, name: str, args: list[Term]) -> Term:
    term = args[-1] if name == "log" else args[0]
    limits, noun = DOMAINS.get(name, ([], name))
    site.require_numbers(term)
    stated = name in ("ln", "sqrt", "abs", "exp", "floor", "ceil")
    result = make(Op(name), term, kind="number") if stated else derived(name, term)
    failure = either(*(compare(op, term, literal(limit)) for op, limit in limits))
    # DuckDB gives NaN or an infinity, which no later COALESCE mends.
    site.fault("domain", failure, f"the task takes its {noun}", None if site.engine is ENGINES["duckdb"] else result)
    return result


@FUNCTIONS.named("round bround")
def _round(site: Site, name: str, args: list[Term]) -> Term:
    site.require_numbers(args[0])
    digits = args[-1].value if args[1:] and args[-1].is_literal else 0
    return make(Op.ROUND, args[0], value=digits if isinstance(digits, int) else 0, kind="number")


@FUNCTIONS.named("greatest least")
def _extreme(site: Site, name: str, args: list[Term]) -> Term:
    """These skip NULL, so a constant among them also fills."""
    floor = next((arg for arg in args if arg.number is not None), NULL)
    filled = (_coalesce(site, name, [arg, floor]) if name == "greatest" else coalesce(arg, floor) for arg in args)
    return reduce(partial(arithmetic, name), filled)


@FUNCTIONS.named("coalesce ifnull nvl nanvl")
def _coalesce(site: Site, name: str, args: list[Term]) -> Term:
    if site.engine.dialect == "duckdb":
        # A division by zero gives an infinity, which only a test or an upper limit takes out.
        parts = {part for arg in args for part in arg.walk()}
        tamed = {inner for part in parts if part.op in (Op.CASE, Op.LEAST) for inner in part.walk()}
        quotients, needs = {part for part in parts - tamed if part.op is Op.DIVIDE}, site.state.flow.needs
        needs[:] = [replace(need, result=None) if need.result in quotients else need for need in needs]
    return reduce(lambda rest, first: coalesce(first, rest), reversed(args))


@FUNCTIONS.named("nullif")
def _null_if(site: Site, name: str, args: list[Term]) -> Term:
    return case(compare("=", args[0], args[-1]), NULL, args[0])


@FUNCTIONS.named("isnull isnan is_nan")
def _is_missing(site: Site, name: str, args: list[Term]) -> Term:
    return missing(args[0])


@FUNCTIONS.named("lower upper trim ltrim rtrim initcap")
def _normalise(site: Site, name: str, args: list[Term]) -> Term:
    return derived(name, args[0], kind="text") if args[1:] else make(Op(name), args[0], kind="text")


@FUNCTIONS.named("substring substr left replace regexp_replace")
def _edit_text(site: Site, name: str, args: list[Term]) -> Term:
    op = Op(name) if name.endswith("replace") else Op.SUBSTRING
    args = [args[0], ONE, args[-1]] if name == "left" else args
    stated = len(args) == 3 or (len(args) == 2 and op is Op.SUBSTRING)
    return make(op, *args, kind="text") if stated else opaque(*args)


@FUNCTIONS.named("length size year month day hour")
def _measure(site: Site, name: str, args: list[Term]) -> Term:
    return make(Op(name), args[0], kind="number")


@FUNCTIONS.named("dpipe concat")
def _concatenate(site: Site, name: str, args: list[Term]) -> Term:
    skips_null = name == "concat" and site.engine.dialect in ("duckdb", "postgres")
    return opaque(*args, kind="text") if skips_null else reduce(concatenate, args)


@FUNCTIONS.named("split regexp_split string_to_array")
def _split(site: Site, name: str, args: list[Term]) -> Term:
    if len(args) < 2 or not args[1].is_literal:
        return opaque(*args, kind="list")
    pattern = str(args[1].value)
    return make(Op.SPLIT, args[0], value=(pattern if name == "regexp_split" else re.escape(pattern), -1), kind="list")


@FUNCTIONS.named("split_part")
def _split_part(site: Site, name: str, args: list[Term]) -> Term:
    """A part that is not there is empty text."""
    position = args[-1].value
    if len(args) != 3 or not (args[1].is_literal and args[2].is_literal and isinstance(position, int)):
        return opaque(*args, kind="text")
    part = piece(_split(site, name, args), position - (position > 0))
    return case(missing(args[0]), NULL, coalesce(part, literal("")))


@FUNCTIONS.named("regexp_like rlike regexp_full_match starts_with startswith ends_with endswith contains like ilike")
def _search(site: Site, name: str, args: list[Term]) -> Term:
    if len(args) < 2 or not args[1].is_literal:
        return opaque(*args, kind="boolean")
    text = str(args[1].value) if name.startswith("r") else re.escape(str(args[1].value))
    if name in ("like", "ilike"):
        any_case = name == "ilike" or site.engine.dialect in ("sqlite", "mysql")
        text = f"{'(?i)' * any_case}^{text.replace('%', '.*').replace('_', '.')}$"
    shapes = {"regexp_full_match": "^(?:{})$", "startswith": "^{}", "endswith": "{}$"}
    pattern = shapes.get(name.replace("s_with", "swith"), "{}").format(text)
    return make(Op.MATCHES, args[0], value=pattern, kind="boolean")


@FUNCTIONS.named(
    "str_to_time str_to_date ts_or_ds_to_date ts_or_ds_to_timestamp to_date to_timestamp date try_strptime"
)
def _parse_date(site: Site, name: str, args: list[Term]) -> Term:
    formats = [arg.value for arg in args[1:] if isinstance(arg.value, str) and arg.is_literal and "%" in arg.value]
    pattern = formats[0].replace("strict", "").replace("%-", "%") if formats else None
    return cast(site, args[0], "date", name.startswith("try"), pattern)


@FUNCTIONS.named("date_diff datediff date_add date_sub date_trunc timestamp_trunc time_to_str date_format extract")
def _date_arithmetic(site: Site, name: str, args: list[Term]) -> Term:
    sources = [arg for arg in args if arg.columns]
    return derived(name, *sources, kind="unknown") if sources else opaque()


@FUNCTIONS.named("date_from_parts make_date time_from_parts make_time timestamp_from_parts make_timestamp")
def _assemble_date(site: Site, name: str, args: list[Term]) -> Term:
    fields = list(_CALENDAR)[3 if name in ("time_from_parts", "make_time") else 0 :]
    result, reason = derived(name, *args, kind="date"), "the task builds a date from it"
    # Snowflake carries a field that is too large over into the next.
    if len(args) < 3 or site.engine.dialect == "snowflake":
        return result
    site.require_numbers(*args, reason=reason)
    for field, term in zip(fields, args, strict=False):
        low, high = _CALENDAR[field]
        last = make(Op.MONTH_LENGTH, *args[:2], kind="number") if field == "day" else literal(high)
        if field != "year":
            site.fault("cast", either(compare("<", term, literal(low)), compare(">", term, last)), reason, result)
    return result


@FUNCTIONS.named("assert_true")
def _assert(site: Site, name: str, args: list[Term]) -> Term:
    site.state.crash(negate(truth(args[0])), "Error", "the task asserts it", site.rows)
    return NULL


@FUNCTIONS.named("error raise_error")
def _raise(site: Site, name: str, args: list[Term]) -> Term:
    site.state.crash(TRUE, "Error", "the task raises an error otherwise", site.rows)
    return opaque()
