"""Write a term for a person."""

from prismadv.evidence.code.symbolic.forms import Form
from prismadv.evidence.code.symbolic.kinds import alternatives
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import OtherColumn, Term
from prismadv.predicates.comparisons import OPPOSITE
from prismadv.predicates.paths import JSON_KINDS

MAX_CHOICE = 12  # The size of the largest choice among fields whose conditions a label spells out.
_MAX_VALUES = 8
_NOUNS = {"number": "a number", "integer": "a whole number", "date": "a date", "text": "text"}
# The longest first. Python calculates with booleans, but few would call them numbers.
_KINDS = {
    ("boolean", "integer", "float"): "a number", ("integer", "float"): "a number", ("boolean", "integer"): "an integer",
    ("integer",): "an integer", ("float",): "a float", ("boolean",): "a boolean", ("text",): "text",
    ("list",): "a list", ("object",): "an object", ("null",): "null", ("absent",): "absent",
}  # fmt: skip
_AGGREGATES = {"std": "deviation", "var": "variance", "nunique": "number of distinct values", "corr": "correlation"}


def describe(term: Term, holds: bool = True) -> str:
    args = term.args
    no = "" if holds else "not "
    match term.op:
        case Op.COLUMN:
            return f"{no}{term.value.strip()}"
        case Op.FIELD:
            return f"{no}{str(term.value.path) or 'the record'}"
        case Op.KIND:
            return f"{describe(args[0])} is {_kinds(term.value if holds else JSON_KINDS - term.value)}"
        case Op.OTHER_KEYS:
            return f"{describe(args[0])} has {'a' if holds else 'no'} key that the task does not know"
        case Op.MISFIT:
            return f"{describe(args[0])} {'does not fit' if holds else 'fits'} {term.value}"
        case Op.EACH:
            return f"{describe(args[0]).removesuffix('[*]')} has {'an' if holds else 'no'} item"
        case Op.TRUTH if args[0].op is Op.FIELD:
            if args[0].value.kinds["boolean"]:
                return f"{describe(args[0])} is {'' if holds else 'not '}true"
            return f"{describe(args[0])} is {'not ' if holds else ''}{'zero' if args[0].kind == 'number' else 'empty'}"
        case Op.SIZE | Op.LENGTH if args[0].op is Op.FIELD:
            return f"the {'number of keys' if args[0].kind == 'object' else 'length'} of {describe(args[0])}"
        case Op.LITERAL:
            return "missing" if term.value is None else _value(term.value)
        case Op.NOT if holds and args[0].op is Op.MISSING:
            return f"{describe(args[0].args[0])} is present"
        case Op.NOT:
            return describe(args[0], not holds)
        case Op.AND | Op.OR:
            word = "and" if holds == (term.op is Op.AND) else "or"
            return f" {word} ".join(
                f"({describe(a, holds)})" if a.op in (Op.AND, Op.OR) else describe(a, holds) for a in args
            )
        case Op.LESS | Op.AT_MOST | Op.GREATER | Op.AT_LEAST | Op.EQUAL:
            return f"{describe(args[0])} {term.op.value if holds else OPPOSITE[term.op.value]} {describe(args[1])}"
        case Op.IN if len(term.value) == 1 and term.places:
            return f"{describe(args[0])} {'=' if holds else '!='} {_value(term.value[0])}"
        case Op.IN | Op.OUTSIDE:
            return f"{describe(args[0])} is {'one' if holds == (term.op is Op.IN) else 'none'} of {_values(term.value)}"
        case Op.MISSING:
            return f"{describe(args[0])} is {'missing' if holds else 'never missing'}"
        case Op.ABSENT:
            return f"the batch has {'no' if holds else 'the'} column {describe(args[0])}"
        case Op.MATCHES | Op.MISMATCHES:
            fits, form = holds == (term.op is Op.MATCHES), term.value
            if not isinstance(form, Form):
                return f"{describe(args[0])} {'matches' if fits else 'does not match'} {form}"
            does, does_not = ("contains", "does not contain") if form.is_part else ("reads as", "does not read as")
            return f"{describe(args[0])} {does if fits else does_not} {form.noun}"
        case Op.UNPARSABLE:
            target, how = term.value
            verb = "does not read" if holds else "reads"
            return f"{describe(args[0])} {verb} as {_NOUNS[target]}" + (f" ({how})" if how and how != "digits" else "")
        case Op.MISTYPED:
            return f"{describe(args[0])} is {'not ' if holds else ''}{_NOUNS[term.value]}"
        case Op.FRACTIONAL:
            return f"{describe(args[0])} is {'not ' if holds else ''}a whole number"
        case Op.DUPLICATE:
            return f"{' + '.join(map(describe, args))} is {'repeated' if holds else 'unique'}"
        case Op.UNMATCHED:
            own, others = (" + ".join(map(describe, keys)) for keys in (args, term.value))
            return f"{own} is {'not ' if holds else ''}found in {others}"
        case Op.PARTNER:
            return describe(term.value)
        case Op.OPAQUE if isinstance(term.value, OtherColumn):
            return f"{no}{term.value.table}.{term.value.column}"
        case Op.ADD | Op.SUBTRACT | Op.MULTIPLY | Op.DIVIDE | Op.MODULO:
            divisors = args[1:] if term.op in (Op.DIVIDE, Op.MODULO) else ()
            loose = [a for a in divisors if a.op in (Op.MULTIPLY, Op.DIVIDE, Op.MODULO)]
            return f" {term.op.value} ".join(
                f"({describe(a)})" if a.op in (Op.ADD, Op.SUBTRACT) or a in loose else describe(a) for a in args
            )
        case Op.NUMBER | Op.TEXT | Op.STR | Op.DATE | Op.TRUNCATE:
            return describe(args[0])
        case Op.SIZE if args[0].op is Op.SPLIT:
            return f"the number of parts of {describe(args[0].args[0])}"
        case Op.ELEMENT if args[0].op is Op.SPLIT:
            return f"part {term.value + (term.value >= 0)} of {describe(args[0].args[0])}"
        case Op.EXTRACT:
            return f"part {term.value[1]} of {describe(args[0])}"
        case Op.CASE if term.places and term.size > MAX_CHOICE:
            return f"({' or '.join(describe(value) for _, value in alternatives(term))})"
        case Op.CASE:
            return f"({describe(args[1])} if {describe(args[0])}, else {describe(args[2])})"
        case Op.MONTH_LENGTH:
            return "the month's last day"
        case Op.LOOKUP:
            return f"the entry for {describe(args[0])}"
        case Op.SUMMARY:
            return str(term.value[1])
        case Op.IN_GROUP:
            return f"the row is {no}in the group by {' and '.join(map(describe, term.value.keys)) or 'its key'}"
        case Op.WINDOW if term.grouped:
            return describe(args[0], holds)
        case Op.AGGREGATE:
            return _aggregate(term, holds)
    return f"{no}{term.op.name.lower()}({', '.join(map(describe, args))})"


def _kinds(kinds: frozenset[str]) -> str:
    if kinds == JSON_KINDS - {"absent"}:
        return "present"
    if kinds == JSON_KINDS - {"absent", "null"}:
        return "present and not null"
    named, others = _nouns(kinds), _nouns(JSON_KINDS - kinds)
    *first, last = min(named, others, key=len)
    listed = f"{', '.join(first)} or {last}" if first else last
    return listed if len(named) <= len(others) else f"not {listed}"


def _nouns(kinds: frozenset[str]) -> list[str]:
    nouns = []
    for group, noun in _KINDS.items():
        if kinds.issuperset(group):
            nouns.append(noun)
            kinds = kinds.difference(group)
    return nouns


def _aggregate(term: Term, holds: bool) -> str:
    rows, *inputs = term.args
    if term.value == "mixed":
        return f"{describe(inputs[0])} in {'only some rows' if holds else 'all rows or in none'}"
    if term.value == "any":
        return f"{'some' if holds else 'no'} row has {describe(rows)}"
    scope = "" if rows.is_literal else f" where {describe(rows)}"
    if term.value == "count":
        return f"the number of rows{scope}"
    if term.value == "mean" and inputs[0].kind == "boolean":
        return f"the share of rows with {describe(inputs[0])}{scope}"
    return f"the {_AGGREGATES.get(term.value, term.value)} of {' and '.join(map(describe, inputs))}{scope}"


def _values(values: tuple[object, ...]) -> str:
    more = f" and {len(values) - _MAX_VALUES} more" if len(values) > _MAX_VALUES else ""
    return ", ".join(map(_value, values[:_MAX_VALUES])) + more


def _value(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else repr(value)
