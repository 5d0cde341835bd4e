"""Write a term as Spark SQL."""

import math
import re
from functools import lru_cache

from prismadv.errors import raises
from prismadv.evidence.code.symbolic.forms import Form
from prismadv.evidence.code.symbolic.ops import BASIC_ARITHMETIC, COMPARISONS, Op
from prismadv.evidence.code.symbolic.terms import Term, literal
from prismadv.evidence.code.symbolic.views import on_views
from prismadv.predicates import quote_name, quote_value
from prismadv.predicates.comparisons import OPPOSITE

_MAX_SIZE = 150
_MAX_SIZE_ON_FIELDS = 1000  # A record gets to a line by way of many small tests.
_DIGITS = r"^\s*[+-]?\d+(_\d+)*\s*$"  # What Python's `int` takes.
_NUMERIC_FUNCTIONS = {Op.ABS, Op.CEIL, Op.EXP, Op.FLOOR, Op.GREATEST, Op.LEAST, Op.LN, Op.POW, Op.SQRT}
_TEXT_FUNCTIONS = {
    Op.CONCAT,
    Op.INITCAP,
    Op.LENGTH,
    Op.LOWER,
    Op.LTRIM,
    Op.REGEXP_REPLACE,
    Op.REPLACE,
    Op.RTRIM,
    Op.TRIM,
    Op.UPPER,
}
_OTHER_FUNCTIONS = {Op.COALESCE, Op.DAY, Op.HOUR, Op.MONTH, Op.SUBSTRING, Op.YEAR}
_UNBRACKETED = COMPARISONS | {Op.COLUMN, Op.LITERAL, Op.IN, Op.OUTSIDE, Op.MISSING, Op.KIND}
_DATE_FIELDS = {
    "%Y": "yyyy", "%y": "yy", "%m": "M", "%d": "d", "%H": "H", "%I": "h", "%M": "m", "%S": "s", "%b": "MMM",
    "%B": "MMMM", "%p": "a", "%f": "SSSSSS", "%j": "D",
}  # fmt: skip


class InexpressibleError(Exception):
    """SQL over one row cannot state the term."""


@lru_cache(maxsize=16384)
def expressible(term: Term) -> bool:
    return not raises(InexpressibleError, to_sql, term)


def to_sql(term: Term) -> str:
    """A condition comes out true exactly where the term is; elsewhere it is false or NULL."""
    if term.size > (_MAX_SIZE_ON_FIELDS if term.places else _MAX_SIZE):
        raise InexpressibleError
    return _sql(on_views(term))


@lru_cache(maxsize=16384)
def _sql(term: Term) -> str:
    args = term.args
    match term.op:
        case Op.COLUMN | Op.VIEW:
            return quote_name(term.value)
        case Op.SUMMARY:
            return str(term.value[0])
        case Op.KIND:
            return _kind_test(term, holds=True)
        case Op.LITERAL if term.number is None or math.isfinite(term.number):
            return quote_value(term.value)
        case Op.AND | Op.OR:
            return f" {term.op.value} ".join(map(_operand, args))
        case Op.NOT:
            return _negation(args[0])
        case Op.LESS | Op.AT_MOST | Op.GREATER | Op.AT_LEAST | Op.EQUAL:
            return _comparison(term.op.value, *args)
        case Op.IN | Op.OUTSIDE:
            return _membership(term, "IN" if term.op is Op.IN else "NOT IN")
        case Op.MISSING:
            return f"{_operand(args[0])} IS NULL"
        case Op.MATCHES | Op.MISMATCHES:
            return _search(term, "RLIKE" if term.op is Op.MATCHES else "NOT RLIKE")
        case Op.UNPARSABLE:
            return f"{_operand(args[0])} IS NOT NULL AND NOT COALESCE({_parses(term)}, FALSE)"
        case Op.FRACTIONAL:
            return f"{_number(args[0])} <> floor({_number(args[0])})"
        case Op.ADD | Op.SUBTRACT | Op.MULTIPLY | Op.DIVIDE:
            return f"{_number(args[0])} {term.op.value} {_number(args[1])}"
        case Op.MODULO:
            return f"pmod({_number(args[0])}, {_number(args[1])})"
        case Op.NUMBER if term.value == "exact":
            return f"CAST({_sql(args[0])} AS BIGINT)"
        case Op.NUMBER:
            return _number(args[0]) if args[0].kind == "boolean" else f"CAST({_sql(args[0])} AS DOUBLE)"
        case Op.TRUNCATE:
            return f"CAST({_number(args[0])} AS BIGINT)"
        case Op.ROUND:
            return f"bround({_number(args[0])}, {term.value})"
        case Op.TEXT:
            return f"CAST({_sql(args[0])} AS STRING)"
        case Op.DATE:
            return _timestamp(args[0], term.value)
        case Op.MONTH_LENGTH:
            return f"day(last_day(make_date(CAST({_sql(args[0])} AS INT), CAST({_sql(args[1])} AS INT), 1)))"
        case Op.CASE:
            return f"CASE WHEN {_sql(args[0])} THEN {_sql(args[1])} ELSE {_sql(args[2])} END"
        case Op.LOOKUP:
            pairs = zip(term.value, args[1:], strict=True)
            whens = [f"WHEN {_comparison('=', args[0], literal(key))} THEN {_sql(result)}" for key, result in pairs]
            return f"CASE {' '.join(whens)} END"
        case Op.SPLIT:
            return f"split({_text(args[0])}, {quote_value(term.value[0])}, {term.value[1]})"
        case Op.ELEMENT:
            return f"element_at({_sql(args[0])}, {term.value + (term.value >= 0)})"
        case Op.EXTRACT:
            pattern, group = term.value
            return f"nullif(regexp_extract({_text(args[0])}, {quote_value(_java_pattern(pattern))}, {group}), '')"
        case name if name in _NUMERIC_FUNCTIONS:
            return f"{name.value}({', '.join(map(_number, args))})"
        case Op.SIZE:
            # Spark's size of NULL is -1.
            return f"nullif(size({_sql(args[0])}), -1)"
        case name if name in _TEXT_FUNCTIONS or name in _OTHER_FUNCTIONS:
            return f"{name.value}({', '.join(map(_sql, args))})"
    raise InexpressibleError


def _kind_test(term: Term, holds: bool) -> str:
    op, kinds = term.value
    view, listed, among = _sql(term.args[0]), ", ".join(map(quote_value, kinds)), (op is Op.IN) == holds
    if len(kinds) == 1:
        return f"{view} {'=' if among else '<>'} {listed}"
    return f"{view} {'IN' if among else 'NOT IN'} ({listed})"


def _negation(term: Term) -> str:
    match term.op:
        case Op.KIND:
            return _kind_test(term, holds=False)
        case Op.MISSING:
            return f"{_operand(term.args[0])} IS NOT NULL"
        case Op.UNPARSABLE:
            return f"{_operand(term.args[0])} IS NULL OR {_parses(term)}"
        case Op.IN | Op.OUTSIDE:
            return f"COALESCE({_membership(term, 'NOT IN' if term.op is Op.IN else 'IN')}, TRUE)"
        case Op.MISMATCHES:
            return f"COALESCE({_search(term, 'RLIKE')}, TRUE)"
        case Op.FRACTIONAL:
            return f"COALESCE({_number(term.args[0])} = floor({_number(term.args[0])}), TRUE)"
        case op if op in COMPARISONS:
            return f"COALESCE({_comparison(OPPOSITE[op.value].replace('!=', '<>'), *term.args)}, TRUE)"
    return f"NOT COALESCE({_sql(term)}, FALSE)"


def _comparison(op: str, left: Term, right: Term) -> str:
    if left.kind == "number" and right.kind == "number":
        source = left.args[0] if left.op is Op.NUMBER and left.args[0].kind != "boolean" else left
        if right.number is not None and type(right.value) is int and abs(right.value) > 2**53:
            return f"{_sql(source)} {op} {right.value}"
        if source.op is Op.COLUMN and right.number is not None and math.isfinite(right.number):
            # Against an integer, Spark would truncate the text '-0.5' to 0.
            return f"{_sql(source)} {op} {quote_value(right.number)}"
        return f"{_number(left)} {op} {_number(right)}"
    if left.op is Op.VIEW and left.kind == "number" and right.kind == "boolean":
        return f"{_sql(left)} {op} {int(right.value) if right.is_literal else _number(right)}"
    if left.kind == "text" and right.kind == "number":
        raise InexpressibleError
    return f"{_operand(left)} {op} {_operand(right)}"


def _membership(term: Term, keyword: str) -> str:
    numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in term.value)
    as_number = term.args[0].op is Op.VIEW and term.args[0].kind == "number"
    values = ", ".join(_sql(literal(+value if as_number else value)) for value in term.value)
    return f"{_number(term.args[0]) if numeric else _operand(term.args[0])} {keyword} ({values})"


def _parses(term: Term) -> str:
    source, (target, how) = term.args[0], term.value
    if target == "date" and how and "%z" in how:
        # An offset may have a colon or none. Only the parse is stated: SQL would give the time's fields in UTC.
        return f"COALESCE({', '.join(_timestamp(source, how, zone) for zone in ('XXX', 'XX'))}) IS NOT NULL"
    if how == "digits":
        return f"{_sql(source)} RLIKE {quote_value(_DIGITS)}"
    if target == "date":
        return f"{_timestamp(source, how)} IS NOT NULL"
    number = f"CAST({_sql(source)} AS DOUBLE)"
    return f"{number} IS NOT NULL" if target == "number" else f"{number} = floor({number})"


def _timestamp(source: Term, python_format: str | None, zone: str = "") -> str:
    if python_format is None or "%" not in python_format:
        return f"CAST({_sql(source)} AS TIMESTAMP)"
    pieces = re.findall(r"%.|[^%]+", python_format)
    # Fields with nothing between them can only be told apart by their width.
    packed = re.search(r"%[YymdHMS]%[YymdHMS]", python_format) is not None
    fields = {code: letters * 2 if packed and letters in "MdHms" else letters for code, letters in _DATE_FIELDS.items()}
    fields["%z"] = zone
    if any(piece.startswith("%") and not fields.get(piece) for piece in pieces) or "'" in python_format:
        raise InexpressibleError
    pattern = "".join(fields.get(piece) or re.sub(r"[^-/.:, ]+", r"'\g<0>'", piece) for piece in pieces)
    return f"to_timestamp({_sql(source)}, {quote_value(pattern)})"


def _search(term: Term, keyword: str) -> str:
    text = _text(term.args[0])
    for pattern in term.value.dropped if isinstance(term.value, Form) else ():
        text = f"regexp_replace({text}, {quote_value(pattern)}, '')"
    return f"{text} {keyword} {quote_value(_java_pattern(term.value))}"


def _java_pattern(python_pattern: str) -> str:
    return re.sub(r"\(\?P<\w+>", "(", python_pattern).replace(r"\Z", r"\z")


def _operand(term: Term) -> str:
    text = _sql(term)
    is_simple = term.op in _UNBRACKETED or (term.op is Op.NOT and text.startswith("COALESCE("))
    return f"({text})" if term.op in BASIC_ARITHMETIC or (term.kind == "boolean" and not is_simple) else text


def _number(term: Term) -> str:
    if term.kind == "boolean":
        return f"CASE WHEN {_sql(term)} THEN 1 ELSE 0 END"
    return f"CAST({_sql(term)} AS DOUBLE)" if term.op is Op.COLUMN else _operand(term)


def _text(term: Term) -> str:
    return _operand(term) if term.kind == "text" else f"CAST({_sql(term)} AS STRING)"
