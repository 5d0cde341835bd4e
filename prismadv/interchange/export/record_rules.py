"""What a constraint asks of each record alone.

A test that has no equal is bounded from both sides: read generously it holds wherever it might, and read strictly only
where it must. A rule takes its filter strictly and its predicate generously, so it never asks more than its constraint.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

from prismadv.interchange.export.flattening import is_word, kind_test
from prismadv.interchange.export.patterns import ecma_regex
from prismadv.interchange.export.record_logic import (
    SIZES,
    SORTS,
    Keywords,
    Statement,
    all_of,
    any_of,
    joined,
    negated,
    of_sorts,
    opposite,
    values,
)
from prismadv.interchange.export.result import JOINED, InexpressibleError
from prismadv.interchange.export.shapes import (
    Members,
    Pattern,
    Range,
    certain_columns,
    certain_types,
    is_of_every_row,
    rule_of,
)
from prismadv.predicates import Node, parse_predicate
from prismadv.predicates.comparisons import in_plain_form
from prismadv.predicates.paths import FieldPath, Move, parse_view
from prismadv.predicates.tree import EXACT_INTEGERS, Call, Column, Literal
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.expectation import Bound
from prismadv.suites.constraints.metrics import Compliance, Presence, Statistic, TypeShare

LIMITS = {">=": "minimum", ">": "exclusiveMinimum", "<=": "maximum", "<": "exclusiveMaximum"}
_MAX_INDEX = 100
_GAPS = ("absent", "null")
_SORTS_OF_TYPE = {"number": ("number",), "boolean": ("true", "false"), "text": ("string",)}
_SORTS_OF_KIND = {"boolean": ("true", "false"), "text": ("string",), "list": ("array",), "integer": (), "float": ()}
# Where a view, or with None an ordinary column, is not null.
_SORTS_OF_FACT = {
    "text": ("string",), "number": ("true", "false", "number"), "size": tuple(SIZES), "kind": SORTS,
    "value": SORTS[2:], None: SORTS[2:],
}  # fmt: skip


@dataclass(frozen=True)
class RecordRule:
    """Each record, or each item of the scope, that meets `when` must meet `need`."""

    scope: FieldPath
    when: Statement
    need: Statement
    gaps: tuple[str, ...]
    """Why it asks less than its constraint."""

    @property
    def statement(self) -> Statement:
        return any_of(negated(self.when), self.need)


class RecordRules:
    """For constraints that all hold together, since one may fix the name or the type of a column that another reads."""

    def __init__(self, constraints: Iterable[Constraint]) -> None:
        demands = [constraint for constraint in constraints if constraint.is_demand]
        self._certain = certain_columns(demands)
        self._types = {column: _SORTS_OF_TYPE[wanted] for column, wanted in certain_types(demands).items()}

    def rule(self, constraint: Constraint) -> RecordRule:
        if not constraint.is_demand:
            cause = "is muted" if constraint.muted else "is a suspicion" if constraint.support else "only warns"
            raise InexpressibleError(f"it {cause}")
        if isinstance(constraint.metric, Presence):
            raise InexpressibleError("a batch has a column if any one of its records has the key")
        if not is_of_every_row(constraint):
            raise InexpressibleError(JOINED if constraint.joined else "it judges a batch, not each record")
        scope = _reachable(constraint.scope)
        reading = _Reading(self._types)
        need = reading.need(constraint)
        when = reading.of(parse_predicate(constraint.where), True, False) if constraint.where else True
        plain = any_of(negated(when), need)
        when = all_of(*(guard for name in constraint.reads for guard in self._guards(name)), when)
        if any_of(negated(when), need) != plain:
            reading.gaps.append("a column may be missing from the batch, or come from a key that is spelt otherwise")
        return RecordRule(scope, when, need, tuple(dict.fromkeys(reading.gaps)))

    def _guards(self, name: str) -> Iterator[Statement]:
        """Where an ordinary column surely holds the record's value at the path of that name."""
        if parse_view(name):
            return
        keys = name.split(".")
        if name not in self._certain:
            yield of_sorts(FieldPath(tuple(keys)), SORTS[1:])
        for first, last in combinations(range(len(keys)), 2):
            yield of_sorts(FieldPath((*keys[:first], ".".join(keys[first : last + 1]))), ["absent"])


class _Reading:
    def __init__(self, types: dict[str, tuple[str, ...]]) -> None:
        self._types = types
        self.gaps: list[str] = []

    def need(self, constraint: Constraint) -> Statement:
        match constraint.metric:
            case Compliance(predicate=predicate):
                return self.of(parse_predicate(predicate), True, True)
            case Statistic(kind="completeness", column=column):
                return self.of(Call("isnotnull", (Column(column),)), True, True)
            case TypeShare(column=column, type=wanted) if not parse_view(column):
                return of_sorts(_place(column)[0], (*_GAPS, *_SORTS_OF_TYPE[wanted]))
        raise InexpressibleError("it judges a batch, not each record")

    def of(self, node: Node, truth: bool, generous: bool) -> Statement:
        """That the node is `truth`, and so not NULL."""
        try:
            return self._of(node, truth, generous)
        except InexpressibleError as reason:
            self.gaps.append(str(reason))
            return generous

    def _of(self, node: Node, truth: bool, generous: bool) -> Statement:
        node = in_plain_form(node)
        if kinds := kind_test(node):
            return self._kinds(*kinds, truth, generous)
        match node:
            case Literal(bool(value)):
                return value == truth
            case Call("not", (inner,)):
                return self.of(inner, not truth, generous)
            case Call("and" | "or" as junction, parts):
                return joined((junction == "and") == truth, [self.of(part, truth, generous) for part in parts])
            case Call("coalesce", (inner, Literal(bool(default)))):
                if default == truth:
                    return negated(self.of(inner, not truth, not generous))
                return self.of(inner, truth, generous)
            case Call("case" | "if", (test, then, *rest)) if rest:
                otherwise = rest[0] if len(rest) == 1 else Call("case", tuple(rest))
                taken = all_of(self.of(test, True, generous), self.of(then, truth, generous))
                passed = negated(self.of(test, True, not generous))
                return any_of(taken, all_of(passed, self.of(otherwise, truth, generous)))
            case Call("isnull" | "isnotnull" as name, (Column(column),)):
                path, fact = _place(column)
                present = of_sorts(path, _SORTS_OF_FACT[fact])
                return present if (name == "isnotnull") == truth else negated(present)
        return self._comparison(node, truth, generous)

    def _kinds(self, view: str, kinds: frozenset[str], truth: bool, generous: bool) -> Statement:
        sorts: dict[str, Keywords | None] = {sort: {} for kind in kinds for sort in _SORTS_OF_KIND.get(kind, (kind,))}
        whole, broken = "integer" in kinds, "float" in kinds
        if whole != broken:
            self.gaps.append("JSON Schema takes 1.0 for an integer")
            # A number with no fraction may be of either kind.
            if generous == truth:
                sorts["number"] = {"type": "integer"} if whole else {}
            elif broken:
                sorts["number"] = {"not": {"type": "integer"}}
        elif whole:
            sorts["number"] = {}
        statement = values(_place(view)[0], sorts)
        return statement if truth else negated(statement)

    def _comparison(self, node: Node, truth: bool, generous: bool) -> Statement:
        rule = rule_of(node, truth)
        path, fact = _place(rule.column)
        known: dict[str, Keywords | None] = {}
        match rule:
            case Members(_, options, inside) if all(isinstance(option, str) for option in options):
                is_safe = fact in ("text", "value") or (fact is None and all(_is_word(str(o)) for o in options))
                known = {"string": _either_way({"enum": list(options)}, inside)} if is_safe else {}
            case Pattern(_, pattern, matches) if fact in ("text", "value", None):
                known = {"string": _either_way({"pattern": ecma_regex(pattern)}, matches)}
            case Range(_, (bound,), True) if fact in ("text", "value", None):
                known = {"string": _size("string", bound)}
            case Range(_, (bound,), False) if fact == "size":
                known = {sort: _size(sort, bound) for sort in SIZES}
            case Members(_, (int(size),), inside) if fact == "size" and size >= 0 and not isinstance(size, bool):
                exact = {sort: {f"min{word}": size, f"max{word}": size} for sort, word in SIZES.items()}
                known = {sort: _either_way(keywords, inside) for sort, keywords in exact.items()}
            case Range(_, (bound,), False) if self._is_number(rule.column, [bound.limit]):
                known = {"number": {LIMITS[bound.operator]: bound.limit}}
                known |= {sort: {} if bound.admits(n) else None for n, sort in enumerate(("false", "true"))}
            case Members(_, options, inside) if self._is_number(rule.column, options):
                known = {"number": _either_way({"enum": list(options)}, inside)}
                known |= {sort: {} if (n in options) == inside else None for n, sort in enumerate(("false", "true"))}
        if fact is None and not generous and (numbers := known.get("number")) is not None:
            # A very long integer makes its column one of text, which a comparison may turn into NULL.
            known["number"] = {"minimum": -EXACT_INTEGERS, "maximum": EXACT_INTEGERS} | numbers
        possible = self._types.get(rule.column, _SORTS_OF_FACT[fact]) if fact is None else _SORTS_OF_FACT[fact]
        if not known.keys() >= set(possible):
            self.gaps.append("JSON Schema cannot cast values, or compare one with another or beyond 2^53")
        return values(path, {sort: known.get(sort, {} if generous else None) for sort in possible})

    def _is_number(self, column: str, limits: Iterable[object]) -> bool:
        """A column with text in it is compared as text, and one with floats rounds long integers."""
        view = parse_view(column)
        is_numeric = view[1] == "number" if view else self._types.get(column) == ("number",)
        return is_numeric and all(
            isinstance(n, int | float) and not isinstance(n, bool) and abs(n) < EXACT_INTEGERS for n in limits
        )


def _place(column: str) -> tuple[FieldPath, str | None]:
    path, fact = parse_view(column) or (FieldPath(tuple(column.split("."))), None)
    return _reachable(path), fact


def _reachable(path: FieldPath) -> FieldPath:
    if not all(0 <= step <= _MAX_INDEX if isinstance(step, int) else step is not Move.PARSE for step in path.steps):
        raise InexpressibleError(
            "JSON Schema cannot count from a list's end or far into it, or look into a text that holds JSON"
        )
    return path


def _is_word(text: str) -> bool:
    return is_word(Literal(text, "string")) and not re.fullmatch(r"(?i)t|f|y|n|yes|no", text.strip())


def _either_way(keywords: Keywords, holds: bool) -> Keywords:
    return keywords if holds else {"not": keywords}


def _size(sort: str, bound: Bound) -> Keywords | None:
    # The least size on the upper side of the bound.
    least = -int(-bound.limit // 1) if bound.operator in (">=", "<") else int(bound.limit // 1) + 1
    above: Keywords = {f"min{SIZES[sort]}": least} if least > 0 else {}
    return above if ">" in bound.operator else opposite(sort, above)
