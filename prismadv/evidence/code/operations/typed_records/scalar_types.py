"""What pydantic's types take from a record, and what they make of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prismadv.evidence.code.operations.conditions import fractional
from prismadv.evidence.code.operations.scalars import conversions, zones
from prismadv.evidence.code.symbolic import forms, kinds
from prismadv.evidence.code.symbolic.algebra import among, arithmetic, by_case, compare, convert, each_case
from prismadv.evidence.code.symbolic.causes import is_missing, mistyped, unparsable
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, ZERO, Term, derived, literal, make
from prismadv.evidence.code.values import Cell, Value
from prismadv.evidence.code.values.derive import constant, plain
from prismadv.evidence.code.values.state import State

REASON = "the task's model refuses the record otherwise"
Options = Mapping[str, Value]
LISTS = ("list", "List", "Sequence", "set", "Set", "frozenset", "FrozenSet", "tuple", "Tuple")
_BREAKS = {"gt": "<=", "ge": "<", "lt": ">=", "le": ">"}
_LENGTHS = {"min_length": "<", "max_length": ">", "min_items": "<", "max_items": ">"}
_SIGNS = {"Positive": "gt", "NonNegative": "ge", "Negative": "lt", "NonPositive": "le"}
_TRUE_NUMBERS = kinds.OF_TERMS["number"]
_SCALARS = kinds.NUMBERS | kinds.TEXT


@dataclass(frozen=True)
class Mode:
    strict: bool = False
    old: bool = False  # pydantic 1.
    numbers_as_text: bool = False


@dataclass(frozen=True)
class Rule:
    takes: kinds.Kinds
    makes: Literal["same", "number", "integer", "boolean", "time", "day", "text", "other"] = "same"
    form: str | None = None  # Of the texts that it takes.
    refuses: Callable[[Term], Term] = lambda number: FALSE  # Of numbers.
    strictly: kinds.Kinds = kinds.TEXT


def _fraction(number: Term) -> Term:
    is_float = kinds.is_kind(number, ["float"]) if number.op is Op.FIELD else literal(True)
    return both(is_float, fractional(number))


def _outside(low: float, high: float) -> Callable[[Term], Term]:
    return lambda number: either(compare("<", number, literal(low)), compare(">=", number, literal(high)))


def _no_multiple(number: Term, step: float) -> Term:
    return compare(">", arithmetic("%", number, literal(step)), ZERO)


_NO_EPOCH = _outside(-62_135_596_800_000, 253_402_300_800_000)  # Large numbers are read as milliseconds.
_TIME = Rule(_TRUE_NUMBERS | kinds.TEXT, "time", forms.LAX_DATETIME, _NO_EPOCH)
_DAY = replace(_TIME, makes="day", form=forms.LAX_DATE, refuses=lambda n: either(_NO_EPOCH(n), _no_multiple(n, 86_400)))
_FLOAT = Rule(_SCALARS, "number", forms.NUMBER, strictly=_TRUE_NUMBERS)
RULES = {
    "int": Rule(_SCALARS, "integer", forms.WHOLE_NUMBER, _fraction, frozenset({"integer"})),
    "float": _FLOAT,
    "FiniteFloat": replace(_FLOAT, form=forms.FINITE_NUMBER),
    "Decimal": Rule(_TRUE_NUMBERS | kinds.TEXT, "number", forms.FINITE_NUMBER, strictly=_TRUE_NUMBERS | kinds.TEXT),
    "bool": Rule(
        _SCALARS, "boolean", forms.BOOLEAN,
        lambda n: both(kinds.is_kind(n, _TRUE_NUMBERS), negate(among(n, (0, 1)))), frozenset({"boolean"}),
    ),
    "str": Rule(kinds.TEXT),
    **dict.fromkeys(["bytes", "SecretStr", "SecretBytes", "Path"], Rule(kinds.TEXT, "other")),
    **dict.fromkeys(["datetime", "PastDatetime", "FutureDatetime"], _TIME),
    "AwareDatetime": replace(_TIME, form=forms.AWARE_DATETIME),
    "NaiveDatetime": Rule(kinds.TEXT, "time", forms.NAIVE_DATETIME),
    **dict.fromkeys(["date", "PastDate", "FutureDate"], _DAY),
    "time": Rule(_TRUE_NUMBERS | kinds.TEXT, "other", forms.LAX_TIME, _outside(0, 86_400)),
    "timedelta": Rule(_SCALARS, "other", forms.DURATION, _outside(-86_400 * 10**9, 86_400 * 10**9)),
    **{f"UUID{version}": Rule(kinds.TEXT, "other", forms.lax_uuid(version)) for version in ["", *"1345678"]},
    "EmailStr": Rule(kinds.TEXT, form=forms.EMAIL),
    "AnyUrl": Rule(kinds.TEXT, "other", forms.URL),
    **dict.fromkeys(["HttpUrl", "AnyHttpUrl"], Rule(kinds.TEXT, "other", forms.HTTP_URL)),
    "IPv4Address": Rule(kinds.INTEGERS | kinds.TEXT, "other", forms.IPV4_ADDRESS),
    "IPvAnyAddress": Rule(kinds.INTEGERS | kinds.TEXT, "other", forms.IP_ADDRESS),
    **dict.fromkeys(LISTS, Rule(kinds.LIST, strictly=kinds.LIST)),
    **dict.fromkeys(["dict", "Dict", "Mapping"], Rule(kinds.OBJECT, strictly=kinds.OBJECT)),
}  # fmt: skip
_OLD_RULES = {
    "int": replace(RULES["int"], refuses=_FLOAT.refuses),
    "str": Rule(_SCALARS, "text"),
    "bytes": Rule(_SCALARS, "other"),
    "datetime": Rule(_SCALARS, "time", forms.SOME_DATE),
    "date": Rule(_SCALARS, "day", forms.SOME_DATE),
    **dict.fromkeys(["time", "timedelta"], Rule(_SCALARS, "other", forms.SOME_DATE)),
    **{name: Rule(kinds.TEXT, "other", forms.UUID) for name in RULES if name.startswith("UUID")},
    **dict.fromkeys(["dict", "Dict", "Mapping"], Rule(kinds.SIZED, strictly=kinds.OBJECT)),
}


def rule_for(name: str, mode: Mode) -> tuple[Rule, Options] | None:
    """With the limits that the name itself sets."""
    options: dict[str, Value] = {}
    if name.startswith("Strict"):
        name, mode = name.removeprefix("Strict").lower(), replace(mode, strict=True)
    for sign, bound in _SIGNS.items():
        if name in (f"{sign}Int", f"{sign}Float"):
            name, options = name.removeprefix(sign).lower(), {bound: constant(0)}
    if (rule := (mode.old and _OLD_RULES.get(name)) or RULES.get(name)) is None:
        return None
    if name == "str" and mode.numbers_as_text:
        rule = Rule(_TRUE_NUMBERS | kinds.TEXT, "text")
    if mode.strict:
        rule = Rule(rule.strictly, rule.makes, rule.form if "text" in rule.strictly else None)
    return rule, options


def conform(state: State, rules: Sequence[Rule], cell: Cell, options: Options) -> Cell:
    """The value as one of these types takes it."""
    if not cell.term.places:
        cell = _from_column(state, rules[0], cell) if len(rules) == 1 else cell
    else:
        state.require_kind(cell, kinds.Kinds().union(*(rule.takes for rule in rules)), "ValueError", REASON)
        state.crash(by_case(cell.term, lambda value: _refused(rules, value)), "ValueError", REASON, cell.rows)
        cell = cell.with_term(each_case(cell.term, lambda value: _made(rules, value)))
    is_text = rules[0].makes in ("same", "text") and len(rules) == 1 and "text" in rules[0].takes
    if is_text and plain(options.get("strip_whitespace")):
        cell = cell.with_term(make(Op.TRIM, cell.term, kind="text"))
    for failure in _beyond_limits(cell.term, options):
        state.crash(failure, "ValueError", REASON, cell.rows)
    for option, op in (("to_lower", Op.LOWER), ("to_upper", Op.UPPER)):
        cell = cell.with_term(make(op, cell.term, kind="text")) if is_text and plain(options.get(option)) else cell
    return cell


def _beyond_limits(term: Term, options: Options) -> Iterator[Term]:
    size = make(Op.SIZE if term.kind == "list" else Op.LENGTH, term, kind="number")
    for option, op in (_BREAKS | _LENGTHS).items():
        if isinstance(limit := plain(options.get(option)), int | float):
            yield compare(op, size if option in _LENGTHS else term, literal(limit))
    if isinstance(step := plain(options.get("multiple_of")), int) and step > 0:
        yield _no_multiple(term, step)
    if isinstance(pattern := plain(options.get("pattern") or options.get("regex")), str):
        yield make(Op.MISMATCHES, term, value=pattern, kind="boolean")


def _refused(rules: Sequence[Rule], value: Term) -> Term:
    texts = [forms.misreads(value, rule.form) if rule.form else FALSE for rule in rules if "text" in rule.takes]
    numbers = [rule.refuses(value) for rule in rules if "float" in rule.takes]
    is_number = value.op is Op.FIELD or (value.kind == "number" and not value.is_literal)
    return either(both(*texts) if texts else FALSE, both(*numbers) if numbers and is_number else FALSE)


def _made(rules: Sequence[Rule], value: Term) -> Term:
    makes = {rule.makes for rule in rules}
    if makes == {"same"} or not value.columns:
        return value
    if makes <= {"number", "integer"}:
        number = convert(Op.NUMBER, value, "number")
        truncates = makes == {"integer"} and rules[0].refuses is not _fraction and "float" in rules[0].takes
        return make(Op.TRUNCATE, number, kind="number") if truncates else number
    if makes == {"boolean"} and (value.op is Op.FIELD or value.kind == "boolean"):
        return either(compare("=", value, literal(True)), forms.reads_as(value, forms.YES))
    if makes in ({"time"}, {"day"}) and value.kind != "date":
        how = zones.WITH_EPOCHS if "time" in makes else zones.DAY_ONLY
        return make(Op.DATE, value, value=how, kind="date")
    if makes == {"text"}:
        return make(Op.STR, value, kind="text")
    # A union keeps a value that has one of its types already.
    if RULES["str"] in rules and makes <= {"same", "number", "integer", "boolean"}:
        return value
    return value if value.kind == "date" else derived("typed", value, kind="unknown")


def _from_column(state: State, rule: Rule, cell: Cell) -> Cell:
    """A table's cell has no kind of its own."""
    term, failure = cell.term, FALSE
    if rule.makes in ("number", "integer"):
        failure, cell = unparsable(term, rule.makes), conversions.to_number(state, cell, strict=False)
    elif rule.makes in ("time", "day"):
        failure = unparsable(term, "date") if term.kind == "text" else FALSE
        cell = conversions.to_date(state, cell, None, strict=False)
    elif rule.form is not None:
        failure = forms.misreads(term, rule.form)
    elif rule == RULES["str"]:
        failure = mistyped(term, "text")
    for found in (is_missing(term), failure):
        state.crash(found, "ValueError", REASON, cell.rows)
    return cell
