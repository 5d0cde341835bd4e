"""Checks on views, restated for a table: it has one type in each column, and one null for null and absent alike."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeVar

from prismadv.interchange.export.result import JOINED, PARTLY, InexpressibleError
from prismadv.interchange.export.shapes import certain_columns, is_absolute, least_share
from prismadv.predicates import Node, parse_predicate, quote_name, render
from prismadv.predicates.paths import JSON_KINDS, parse_view
from prismadv.predicates.tree import Call, Column, Literal, rewritten
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance, Metric, Presence, Statistic, TypeShare
from prismadv.suites.suite import Suite

Kinds = frozenset[str]
# One of the flat checks that together say what a constraint does, or why there is none for some of it.
_Part = Constraint | str
_T = TypeVar("_T")

_ALL: Kinds = frozenset(JSON_KINDS)
_GAPS = frozenset({"absent", "null"})
_KINDS_OF_TYPE = {"number": {"integer", "float"}, "text": {"text"}, "boolean": {"boolean"}}
_ONE_NULL = "a table cannot tell an absent field from a null"
_NOTE = (
    "fields are read as columns there: give each one a column, with null where a record lacks it. "
    "A column has one type, and one of booleans does not pass for numbers"
)
_SUSPICIONS = "suspicions are written as warnings, since the target cannot tell a break from chance"


class FlatSuite:
    def __init__(self, suite: Suite) -> None:
        suspects = any(c.support for c in suite.blocking)
        suite = suite.revised(
            constraints=[c.revised(severity="warning", support=None) if c.support else c for c in suite.constraints]
        )
        # A value's view is its column only where another type would be rejected anyway.
        self._types = {
            view[0]: wanted
            for constraint in filter(is_absolute, suite.active)
            for name, kinds in _split(constraint)[0].items()
            if (view := parse_view(name)) and (wanted := _type_of(kinds))
        }
        self._certain = certain_columns(suite.active)
        self._flattened = [(constraint, self._parts(constraint)) for constraint in suite.constraints]
        self.active = [part for _, parts in self._flattened for part in parts if isinstance(part, Constraint)]
        reads_fields = any(c.has_views and Constraint in map(type, parts) for c, parts in self._flattened)
        self.notes = (_NOTE,) * reads_fields + (_SUSPICIONS,) * suspects

    def translate(
        self, write: Callable[[Constraint], _T]
    ) -> tuple[list[tuple[Constraint, _T]], tuple[tuple[Constraint, str], ...]]:
        """Each part that translates beside its constraint, and the constraints that lost any part with the reason."""
        written, left_out = [], []
        for constraint, parts in self._flattened:
            reasons = []
            for part in parts:
                try:
                    if isinstance(part, str):
                        raise InexpressibleError(part)
                    written.append((constraint, write(part)))
                except InexpressibleError as reason:
                    reasons.append(str(reason))
            if reasons:
                left_out.append((constraint, PARTLY * (len(reasons) < len(parts)) + "; ".join(dict.fromkeys(reasons))))
        return written, tuple(left_out)

    def _parts(self, constraint: Constraint) -> list[_Part]:
        if constraint.muted:
            return ["it is muted"]
        if constraint.joined:
            return [JOINED]
        if constraint.if_missing != "violated" and all(parse_view(n) or n in self._certain for n in constraint.reads):
            # A view is never missing, and a batch that lacks one of these columns is rejected anyway.
            constraint = constraint.revised(if_missing="violated")
        if constraint.metric.kind == "group_compliance":
            return ["a check on each group of rows is not exported"]
        if not constraint.has_views:
            return [constraint]
        parts: list[_Part] = []
        try:
            for name in constraint.reads:
                _column(name)
            where = constraint.where and self._sql(parse_predicate(constraint.where))
            kinds, rest = _split(constraint)
            for name, allowed in kinds.items():
                metrics = _kind_metrics(_column(name), allowed)
                parts += [m if isinstance(m, str) else constraint.revised(metric=m, where=where) for m in metrics]
            if rest:
                others = rest[0] if len(rest) == 1 else Call("and", tuple(rest))
                parts.append(constraint.revised(metric=Compliance(predicate=self._sql(others)), where=where))
            elif not kinds:
                parts.append(constraint.revised(metric=self._metric(constraint), where=where))
        except InexpressibleError as reason:
            parts.append(str(reason))
        return parts or ["it admits every value"]

    def _metric(self, constraint: Constraint) -> dict[str, Any]:
        metric = constraint.metric
        if isinstance(metric, Compliance):
            return {"kind": metric.kind, "predicate": self._sql(parse_predicate(metric.predicate))}
        if isinstance(metric, Presence) and parse_view(metric.column):
            raise InexpressibleError("a view is always there")
        fields = metric.model_dump()
        for key in fields.keys() & {"column", "dependent"}:
            fields[key] = self._value_column(fields[key])
        for key in fields.keys() & {"columns", "determinant"}:
            fields[key] = tuple(map(self._value_column, fields[key]))
        return fields

    def _sql(self, node: Node) -> str:
        return render(rewritten(node, self._flat), quote_name)

    def _flat(self, node: Node) -> Node | None:
        if test := kind_test(node):
            return self._null_test(*test)
        match node:
            case Call("=" | "in", (Column(name), *options)) if name.endswith(".text()") and all(map(is_word, options)):
                # No value of another type equals a word.
                return Call(node.name, (Column(_column(name)), *options))
            case Column(name) if (view := parse_view(name)) and (view[1], self._types.get(view[0])) == ("size", "text"):
                return Call("length", (Column(_column(name)),))
            case Column(name):
                return Column(self._value_column(name))
        return None

    def _null_test(self, name: str, kinds: Kinds) -> Node:
        view = parse_view(name)
        present = _KINDS_OF_TYPE.get(self._types.get(view[0], "") if view else "", _ALL - _GAPS)
        if len(kinds & _GAPS) == 1:
            raise InexpressibleError(_ONE_NULL)
        if kinds & present and not kinds >= present:
            raise InexpressibleError("the target cannot test the kind of each value")
        if (kinds >= present) == (kinds >= _GAPS):
            return Literal(kinds >= present, "boolean")
        return Call("isnull" if kinds >= _GAPS else "isnotnull", (Column(_column(name)),))

    def _value_column(self, name: str) -> str:
        if view := parse_view(name):
            path, fact = view
            if path not in self._types:
                raise InexpressibleError(f"it reads {str(path)!r} by its kind, which the suite does not fix")
            if ("text" if fact == "value" else fact) != self._types[path]:
                raise InexpressibleError(f"a column has nothing like {name}")
        return _column(name)


def _column(name: str) -> str:
    if (view := parse_view(name)) is None:
        return name
    keys = [step for step in view[0].steps if isinstance(step, str)]
    if len(keys) < len(view[0].steps):
        raise InexpressibleError("the target cannot look into a list, or into a text that holds JSON")
    if any("." in key or not key for key in keys):
        raise InexpressibleError("the target would take a key with a dot for a nested field")
    return ".".join(keys)


def _split(constraint: Constraint) -> tuple[dict[str, Kinds], list[Node]]:
    """Of a predicate that every row must meet: the kinds that it allows in each view, and what else it asks."""
    kinds: dict[str, Kinds] = {}
    rest = []
    if isinstance(constraint.metric, Compliance) and least_share(constraint) == 1 and not constraint.tolerance:
        node = parse_predicate(constraint.metric.predicate)
        for part in node.args if isinstance(node, Call) and node.name == "and" else [node]:
            if test := kind_test(part):
                kinds[test[0]] = kinds.get(test[0], _ALL) & test[1]
            else:
                rest.append(part)
    return kinds, rest


def kind_test(node: Node) -> tuple[str, Kinds] | None:
    """The view and the kinds for which the node is true, if it tests nothing else."""
    match node:
        case Call("=" | "!=" | "in", (Column(name), *options)) if (view := parse_view(name)) and view[1] == "kind":
            words = [option.value for option in options if isinstance(option, Literal) and option.type == "string"]
            named = _ALL.intersection(words)
            return (name, _ALL - named if node.name == "!=" else named) if len(words) == len(options) else None
        case Call("not", (inner,)) if test := kind_test(inner):
            return test[0], _ALL - test[1]
        case Call("and" | "or", parts):
            tests = [test for test in map(kind_test, parts) if test]
            if len(tests) == len(parts) and len({name for name, _ in tests}) == 1:
                combine = frozenset[str].intersection if node.name == "and" else frozenset[str].union
                return tests[0][0], reduce(combine, (kinds for _, kinds in tests))
    return None


def _kind_metrics(column: str, kinds: Kinds) -> Iterator[Metric | str]:
    """What a table can say of the kinds, and why it cannot say the rest."""
    if not kinds & _GAPS:
        yield Statistic(kind="completeness", column=column)
    elif not kinds >= _GAPS:
        if "null" in kinds:
            yield Presence(column=column)
        yield _ONE_NULL
    if wanted := _type_of(kinds):
        yield TypeShare.model_validate({"column": column, "type": wanted})
        if wanted == "number" and "float" not in kinds:
            yield Compliance(predicate=f"{quote_name(column)} IS NULL OR {quote_name(column)} % 1 = 0")
    elif kinds | _GAPS != _ALL:
        yield f"the target has no type for {' or '.join(sorted(kinds - _GAPS)) or 'no value at all'}"


def _type_of(kinds: Kinds) -> str | None:
    present = kinds - _GAPS
    if "integer" in present and present <= {"integer", "float", "boolean"}:
        return "number"
    return next(iter(present)) if present in ({"text"}, {"boolean"}) else None


def is_word(node: Node) -> bool:
    """Not a text that Spark could cast to a number or a boolean."""
    text = node.value if isinstance(node, Literal) and isinstance(node.value, str) else ""
    return text[:1].isalpha() and text.lower() not in ("true", "false", "nan", "inf", "infinity")
