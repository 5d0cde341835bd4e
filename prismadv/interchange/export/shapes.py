"""Common predicate shapes, read off the tree as the rules that other tools have names for.

A list of rules holds where all of them do. Every rule but `Nullity` holds on a row where a column of its own is null.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal

from prismadv.interchange.export.result import InexpressibleError
from prismadv.predicates import Node, parse_predicate
from prismadv.predicates.comparisons import MIRRORED, OPPOSITE, in_plain_form
from prismadv.predicates.java_regex import escape, like_to_regex
from prismadv.predicates.tree import Call, Cast, Column, Literal
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.expectation import Bound, Expectation
from prismadv.suites.constraints.metrics import Compliance, Presence, Statistic, TypeShare

Value = bool | int | float | str

_ANCHORS = {"startswith": r"\A{}", "endswith": r"{}\z", "contains": "{}"}
_MAX_KINDS = 8
_UNKNOWN_SHAPE = "it is not a range, set, pattern, length or comparison of two columns"


@dataclass(frozen=True)
class Nullity:
    column: str
    is_null: bool


@dataclass(frozen=True)
class Range:
    column: str
    bounds: tuple[Bound, ...]
    of_length: bool = False


@dataclass(frozen=True)
class Members:
    column: str
    values: tuple[Value, ...]
    inside: bool


@dataclass(frozen=True)
class Pattern:
    column: str
    java_regex: str
    matches: bool


@dataclass(frozen=True)
class Pair:
    column: str
    operator: str  # =, > or >=
    other: str


Rule = Nullity | Range | Members | Pattern | Pair


def rules_of(predicate: str, holds: bool = True) -> list[Rule]:
    """The rules that a row meets exactly when the predicate is true, or with `holds` off, when it is not."""
    return _merged(_rules(parse_predicate(predicate), holds, null_ok=not holds))


def implication_of(predicate: str) -> tuple[list[list[Rule]], list[Rule]]:
    """For "if this then that": the kinds of row that it speaks of, and the rules that those must meet."""
    match parse_predicate(predicate):
        case Call("or", (*excuses, demand)):
            premise = [rule for excuse in excuses for rule in _rules(excuse, False, null_ok=True)]
        case Call("case" | "if", (test, demand, Literal(1))):
            premise = _rules(test, True, null_ok=False)
        case _:
            raise InexpressibleError(_UNKNOWN_SHAPE)
    # A rule holds on a null too, which becomes a kind of row of its own.
    kinds: list[list[Rule]] = [[rule for rule in premise if isinstance(rule, Nullity)]]
    for rule in _merged([rule for rule in premise if not isinstance(rule, Nullity)]):
        present, absent = Nullity(rule.column, False), Nullity(rule.column, True)
        with_value = [[*kind, present, rule] for kind in kinds if absent not in kind]
        kinds = with_value + [[*kind, absent] for kind in kinds if present not in kind]
        if not 0 < len(kinds) <= _MAX_KINDS:
            raise InexpressibleError(_UNKNOWN_SHAPE)
    return [_merged(kind) for kind in kinds], _merged(_rules(demand, True, null_ok=False))


def _merged(parts: list[Rule]) -> list[Rule]:
    """Each rule once, and the ranges of one subject as one."""
    rules: dict[object, Rule] = {}
    for rule in dict.fromkeys(parts):
        subject = (rule.column, rule.of_length) if isinstance(rule, Range) else rule
        earlier = rules.get(subject)
        if isinstance(earlier, Range) and isinstance(rule, Range):
            rule = replace(earlier, bounds=earlier.bounds + rule.bounds)
        rules[subject] = rule
    return list(rules.values())


def row_predicate(constraint: Constraint) -> tuple[Rule, ...] | None:
    """The rules whose share the constraint measures, if it measures such a share."""
    match constraint.metric:
        case Compliance(predicate=predicate):
            return tuple(rules_of(predicate))
        case Statistic(kind="completeness", column=column):
            return (Nullity(column, False),)
    return None


def least_share(constraint: Constraint) -> float | None:
    """The `m` of an expectation that says of a share no more than `>= m`."""
    match constraint.expectation:
        case Expectation(((Bound("==", 1),),)):
            return 1.0
        case Expectation(((Bound(">=", limit),),) | ((Bound(">=", limit), Bound("<=", 1)),)) if 0 <= limit <= 1:
            return limit
    return None


def is_of_every_row(constraint: Constraint) -> bool:
    """One row can break it, in a batch of any size, whatever other tables hold."""
    return least_share(constraint) == 1 and not (constraint.tolerance or constraint.joined) and constraint.min_rows <= 1


def is_absolute(constraint: Constraint) -> bool:
    """Any row that breaks it blocks its batch. Only such a check fits a schema, which has no severity or filter."""
    return constraint.severity == "error" and constraint.where is None and is_of_every_row(constraint)


def certain_columns(constraints: Iterable[Constraint]) -> set[str]:
    """Those that every passing batch has under exactly this name."""
    absolute = (c for c in constraints if is_absolute(c) and c.if_missing == "violated")
    return {c.metric.column for c in absolute if isinstance(c.metric, Presence)}


def certain_types(constraints: Iterable[Constraint]) -> dict[str, str]:
    """The type that a column has in every passing batch."""
    return {c.metric.column: c.metric.type for c in constraints if isinstance(c.metric, TypeShare) and is_absolute(c)}


def tightest(bounds: tuple[Bound, ...]) -> tuple[Bound | None, Bound | None]:
    """The lower and the upper end of what all the bounds admit."""
    if any(bound.operator == "!=" for bound in bounds):
        raise InexpressibleError("what it expects is not one interval")
    lows = [Bound(bound.operator.replace("==", ">="), bound.limit) for bound in bounds if "<" not in bound.operator]
    highs = [Bound(bound.operator.replace("==", "<="), bound.limit) for bound in bounds if ">" not in bound.operator]
    low = max(lows, key=lambda bound: (bound.limit, bound.operator == ">"), default=None)
    high = min(highs, key=lambda bound: (bound.limit, bound.operator != "<"), default=None)
    if low and high and low.limit > high.limit:
        raise InexpressibleError("its range is empty")
    return low, high


def _columns(rule: Rule) -> tuple[str, ...]:
    return (rule.column, rule.other) if isinstance(rule, Pair) else (rule.column,)


def _rules(node: Node, truth: bool, null_ok: bool) -> list[Rule]:
    """The rules for "the node is `truth`", or with `null_ok` for "it is `truth` or NULL"."""
    match node := in_plain_form(node):
        case Call("not", (inner,)):
            return _rules(inner, not truth, null_ok)
        case Cast(Call() as inner, "boolean"):
            return _rules(inner, truth, null_ok)
        case Call("coalesce", (inner, Literal(bool(default)))):
            return _rules(inner, truth, default == truth)
        case Call("isnull" | "isnotnull" as test, (Column(name),)):
            return [Nullity(name, (test == "isnull") == truth)]
        case Call("case" | "if", (test, Literal(int(then)), Literal(int(otherwise)))) if bool(then) != bool(otherwise):
            taken = bool(then) == truth
            return _rules(test, taken, not taken)
        case Call("case" | "if", (Call("isnull") as guard, Literal(True), rest)):
            return _rules(Call("or", (guard, rest)), truth, null_ok)
        case Call("and" | "or" as junction, parts):
            branches = [_rules(part, truth, null_ok) for part in parts]
            return [rule for rules in branches for rule in rules] if (junction == "and") == truth else _either(branches)
        case Call(operator, (Call("coalesce", (subject, Literal() as default)), Literal() as value)) if (
            operator in OPPOSITE
        ):
            bound = Bound("==" if operator == "=" else operator, _number(value))
            return _rules(Call(operator, (subject, value)), truth, bound.admits(_number(default)) == truth)
    rule = rule_of(node, truth)
    return [rule] if null_ok else [*(Nullity(name, False) for name in _columns(rule)), rule]


def _either(branches: list[list[Rule]]) -> list[Rule]:
    """Only `x IS NULL OR ...`, where the rest says nothing of a row whose `x` is null."""
    guards = [rules for rules in branches if len(rules) == 1 and isinstance(rules[0], Nullity) and rules[0].is_null]
    others = [rules for rules in branches if rules not in guards]
    excused = {rules[0].column for rules in guards}
    if len(others) == 1:
        rules = [rule for rule in others[0] if not any(rule == Nullity(name, False) for name in excused)]
        if rules and all(excused <= set(_columns(rule)) for rule in rules):
            return rules
    raise InexpressibleError("it offers alternatives other than a null in the column that it tests")


def rule_of(node: Node, truth: bool) -> Rule:
    """For one test with no logic around it."""
    match node:
        case Call("in", (Column(name), *options)):
            return Members(name, _values(options), truth)
        case Call("rlike", (Column(name) | Cast(Column(name), "string"), Literal(str(pattern)))):
            return Pattern(name, pattern, truth)
        case Call("like", (Column(name), Literal(str(pattern)))):
            return Pattern(name, like_to_regex(pattern), truth)
        case Call(function, (Column(name), Literal(str(text)))) if function in _ANCHORS:
            return Pattern(name, _ANCHORS[function].format("".join(map(escape, text))), truth)
        case Call(operator, (left, right)) if operator in OPPOSITE:
            return _comparison(left, operator if truth else OPPOSITE[operator], right)
    raise InexpressibleError(_UNKNOWN_SHAPE)


def _comparison(left: Node, operator: str, right: Node) -> Rule:
    match left, right:
        case Column(name), Column(other) if operator != "!=":
            return Pair(other, MIRRORED[operator], name) if "<" in operator else Pair(name, operator, other)
        case Column(name), Literal() if operator in ("=", "!="):
            return Members(name, _values([right]), operator == "=")
        case ((Column(name) | Cast(Column(name), "double")), Literal()) if operator not in ("=", "!="):
            return Range(name, (Bound(operator, _number(right)),))
        case Call("length", (Column(name),)), Literal(int(length)) if operator != "!=":
            # Lengths are whole, so a strict bound is the next length.
            step = {">": 1, "<": -1}.get(operator, 0)
            return Range(name, (Bound(operator[0] + "=", length + step),), of_length=True)
    raise InexpressibleError(_UNKNOWN_SHAPE)


def _values(nodes: list[Node]) -> tuple[Value, ...]:
    values = [
        node.value if isinstance(node, Literal) and isinstance(node.value, str | bool) else _number(node)
        for node in nodes
    ]
    if len({float if type(value) is int else type(value) for value in values}) > 1:
        raise InexpressibleError("its set mixes types, which Spark casts")
    return tuple(values)


def _number(node: Node) -> int | float:
    value = node.value if isinstance(node, Literal) else None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise InexpressibleError("it compares with something that is not a plain number")
    if Decimal(repr(float(value))) != Decimal(str(value)):
        raise InexpressibleError(f"a 64-bit float cannot hold {value}")
    return value if isinstance(value, int) else float(value)
