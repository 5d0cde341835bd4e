"""Write a term for a person."""

from prismadv.analysis.symbolic.terms import Term

_MAX_VALUES = 8
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!="}
_NOUNS = {"number": "a number", "integer": "a whole number", "date": "a date", "text": "text"}
_AGGREGATES = {"std": "deviation", "var": "variance", "nunique": "number of distinct values", "corr": "correlation"}


def describe(term: Term, holds: bool = True) -> str:
    args = term.args
    no = "" if holds else "not "
    match term.op:
        case "column":
            return f"{no}{term.value.strip()}"
        case "literal":
            return "missing" if term.value is None else _value(term.value)
        case "not" if holds and args[0].op == "missing":
            return f"{describe(args[0].args[0])} is present"
        case "not":
            return describe(args[0], not holds)
        case "and" | "or":
            word = term.op if holds else {"and": "or", "or": "and"}[term.op]
            return f" {word} ".join(
                f"({describe(a, holds)})" if a.op in ("and", "or") else describe(a, holds) for a in args
            )
        case "<" | "<=" | ">" | ">=" | "=":
            return f"{describe(args[0])} {term.op if holds else _OPPOSITE[term.op]} {describe(args[1])}"
        case "in" | "outside":
            return f"{describe(args[0])} is {'one' if holds == (term.op == 'in') else 'none'} of {_values(term.value)}"
        case "missing":
            return f"{describe(args[0])} is {'missing' if holds else 'never missing'}"
        case "absent":
            return f"the batch has {'no' if holds else 'the'} column {describe(args[0])}"
        case "matches" | "mismatches":
            verb = "matches" if holds == (term.op == "matches") else "does not match"
            return f"{describe(args[0])} {verb} {term.value}"
        case "unparsable":
            target, how = term.value
            verb = "does not read" if holds else "reads"
            return f"{describe(args[0])} {verb} as {_NOUNS[target]}" + (f" ({how})" if how else "")
        case "mistyped":
            return f"{describe(args[0])} is {'not ' if holds else ''}{_NOUNS[term.value]}"
        case "fractional":
            return f"{describe(args[0])} is {'not ' if holds else ''}a whole number"
        case "duplicate":
            return f"{' + '.join(map(describe, args))} is {'repeated' if holds else 'unique'}"
        case "+" | "-" | "*" | "/" | "%":
            return f" {term.op} ".join(f"({describe(a)})" if a.op in ("+", "-") else describe(a) for a in args)
        case "number" | "text" | "date" | "truncate":
            return describe(args[0])
        case "size" if args[0].op == "split":
            return f"the number of parts of {describe(args[0].args[0])}"
        case "element" if args[0].op == "split":
            return f"part {term.value + (term.value >= 0)} of {describe(args[0].args[0])}"
        case "extract":
            return f"part {term.value[1]} of {describe(args[0])}"
        case "case":
            return f"({describe(args[1])} if {describe(args[0])}, else {describe(args[2])})"
        case "month_length":
            return "the month's last day"
        case "lookup":
            return f"the entry for {describe(args[0])}"
        case "aggregate":
            return _aggregate(term, holds)
    return f"{no}{term.op}({', '.join(map(describe, args))})"


def _aggregate(term: Term, holds: bool) -> str:
    rows, *inputs = term.args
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
