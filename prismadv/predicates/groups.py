"""A condition on a group of rows, as in HAVING: a predicate whose columns all stand inside aggregates."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp

from prismadv.predicates.errors import PredicateError
from prismadv.predicates.parser import Scope, parse_predicate
from prismadv.predicates.tree import Call, Cast, Column, Literal, Node, as_condition, columns_of, rewritten

_AGGREGATES = ("count", "count_if", "sum", "avg", "mean", "min", "max")
_ONE = Literal(1, "int")
# Engines add up in different orders. Rounding to 12 digits of the addends' magnitude hides that, and spares integers.
_SCALE = "pow(10, least(greatest(11 - floor(log10(magnitude)), 0), 300))"
_SETTLED = f"rint(total * {_SCALE}) / {_SCALE}"


class Aggregate(NamedTuple):
    function: str  # One of count, distinct, sum, min and max. All skip nulls.
    operand: Node


class GroupCondition(NamedTuple):
    aggregates: dict[str, Aggregate]
    test: Node  # Its columns are the names of the aggregates.

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(*(aggregate.operand for aggregate in self.aggregates.values()))


@lru_cache(maxsize=4096)
def parse_group_condition(text: str) -> GroupCondition:
    """Raises PredicateError, which names what it refuses."""
    scope = _GroupScope()
    test = as_condition(scope.parse(text))
    if not scope.names:
        raise PredicateError("a condition on groups needs an aggregate, such as count(*)")
    return GroupCondition({name: aggregate for aggregate, name in scope.names.items()}, test)


@dataclass(frozen=True)
class _GroupScope(Scope):
    names: dict[Aggregate, str] = field(default_factory=dict)

    def _column(self, node: exp.Expr) -> Node:
        if isinstance(found := super()._column(node), Column):
            raise PredicateError(f"in a condition on groups, {found.name[:60]!r} must stand inside an aggregate")
        return found

    def _function(self, name: str, args: list[exp.Expr]) -> Node:
        if name not in _AGGREGATES:
            return super()._function(name, args)
        is_distinct = name == "count" and len(args) == 1 and isinstance(args[0], exp.Distinct)
        args = args[0].expressions if is_distinct else args
        if len(args) != 1:
            raise PredicateError(f"{name} takes one argument")
        if name == "count" and isinstance(args[0], exp.Star) and not is_distinct:
            return self._named("count", _ONE)
        operand = Scope(self.depth).convert(args[0])
        if name == "count_if":
            return self._named("count", Call("case", (as_condition(operand), _ONE, Literal(None, "void"))))
        if name in ("count", "min", "max"):
            return self._named("distinct" if is_distinct else name, operand)
        number = Cast(operand, "double")
        sums = {"total": self._named("sum", number), "magnitude": self._named("sum", Call("abs", (number,)))}
        if name != "sum":
            sums = {key: Call("/", (total, self._named("count", number))) for key, total in sums.items()}
        return rewritten(parse_predicate(_SETTLED), lambda node: sums[node.name] if isinstance(node, Column) else None)

    def _named(self, function: str, operand: Node) -> Node:
        return Column(self.names.setdefault(Aggregate(function, operand), f"aggregate{len(self.names)}"))
