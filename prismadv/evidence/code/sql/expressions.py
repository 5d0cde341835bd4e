"""Write SQL's expressions as terms."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlglot import exp

from prismadv.evidence.code.operations.conditions import duplicate
from prismadv.evidence.code.sql import functions
from prismadv.evidence.code.sql.engines import PARAMETER, Site
from prismadv.evidence.code.symbolic.algebra import among, case, compare, missing, outside, truth
from prismadv.evidence.code.symbolic.groups import Grouping, within
from prismadv.evidence.code.symbolic.logic import both, either, exists, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, ZERO, Term, literal, make, opaque
from prismadv.evidence.code.values import Frame
from prismadv.predicates.comparisons import OPPOSITE

_COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_ERROR_MARKER = re.compile(r"(?i)(^|[^a-z])(error|invalid|illegal|unexpected|corrupt|malformed)([^a-z]|$)")


@dataclass(frozen=True)
class Expressions:
    site: Site
    resolve: Callable[[exp.Column], Term]
    subquery: Callable[[exp.Expr, bool], Frame]  # The flag says that it must give a single row.
    grouping: Grouping
    keys: tuple[Term, ...]  # Those of GROUP BY.

    def where(self, condition: Term) -> "Expressions":
        return replace(self, site=replace(self.site, rows=both(self.site.rows, condition)))

    def value(self, node: exp.Expr | None) -> Term:
        term = NULL if node is None else self._value(node)
        self.site.state.step(term)
        return term

    def test(self, node: exp.Expr) -> tuple[Term, Term]:
        """When a condition is true, and when it is false: on NULL it is neither."""
        holds, fails = self._test(node)
        self.site.state.step(holds)
        return (fails, holds) if node.args.get("negate") else (holds, fails)

    def _value(self, node: exp.Expr) -> Term:
        match node:
            case exp.Column():
                return self.resolve(node)
            case exp.Literal() if PARAMETER in node.name:
                return opaque()
            case exp.Literal():
                return literal(node.name if node.is_string else int(node.name) if node.is_int else float(node.name))
            case exp.Boolean() | exp.Null():
                return literal(node.this)
            case exp.JSONPath():
                return literal(node.sql().strip("'"))
            case exp.VarMap():
                pairs = zip(node.keys, node.values, strict=False)
                return functions.apply(self.site, "map", [self.value(part) for pair in pairs for part in pair])
            case exp.Dot(expression=exp.Identifier(name=name)):
                return functions.apply(self.site, "get_field", [self.value(node.this), literal(name)])
            case exp.Star():
                return TRUE
            case exp.Paren() | exp.Alias() | exp.Ordered() | exp.Order() | exp.IgnoreNulls():
                return self.value(node.this)
            case exp.Neg():
                return functions.apply(self.site, "sub", [ZERO, self.value(node.this)])
            case exp.Cast():
                # sqlglot writes Spark's plain CAST as a TRY_CAST.
                is_lenient = isinstance(node, exp.TryCast) and self.site.engine.dialect != "spark"
                return functions.cast(self.site, self.value(node.this), node.to.sql(), is_lenient)
            case exp.Case() | exp.If():
                return self._case(node)
            case exp.Query():
                return next(iter(self.subquery(node, True).columns.values()), opaque())
            case exp.Filter():
                return self.where(self.test(node.expression.this)[0]).value(node.this)
            case exp.Window():
                keys = tuple(self.value(key) for key in node.args.get("partition_by") or [])
                self.site.use("group", *keys)
                for key in order.expressions if (order := node.args.get("order")) else ():
                    self.site.use("order", self.value(key))
                if isinstance(node.this, exp.RowNumber) and keys:
                    return make(Op.WINDOW, *keys, value="count", kind="number")
                # With an order or a frame, an aggregate runs along the rows.
                by = () if order or node.args.get("spec") or self.keys else keys
                return replace(self, keys=keys, grouping=Grouping(by, self.grouping.rows, "sql")).value(node.this)
            case exp.AggFunc():
                return self._aggregate(node)
            case exp.Not() | exp.And() | exp.Or() | exp.Predicate():
                return self.test(node)[0]
            case exp.Try():
                return opaque(*map(self.resolve, node.find_all(exp.Column)))
        return self._call(node)

    def _call(self, node: exp.Expr) -> Term:
        # An operator goes by the name of its node.
        name = (
            node.name
            if isinstance(node, exp.Anonymous)
            else node.sql_name()
            if isinstance(node, exp.Func)
            else node.key
        )
        if node.args.get("safe") and isinstance(node, exp.StrToTime):
            name = "try_strptime"
        return functions.apply(self.site, name.lower(), self._arguments(node))

    def _arguments(self, node: exp.Expr) -> list[Term]:
        given = [node.args.get(key) for key in node.arg_types]
        flat = [part for arg in given for part in (arg if isinstance(arg, list) else [arg])]
        return [self.value(part) for part in flat if isinstance(part, exp.Expr) and type(part) is not exp.Identifier]

    def _aggregate(self, node: exp.AggFunc) -> Term:
        distinct = isinstance(node.this, exp.Distinct)
        name = "count_distinct" if distinct and isinstance(node, exp.Count) else node.sql_name().lower()
        term = functions.summarise(self.site, name, self._arguments(node.this if distinct else node))
        if not self.keys:
            return term
        if term.op is Op.AGGREGATE and term.value == "count" and term.args[0] is self.site.rows:
            return make(Op.WINDOW, *self.keys, value="count", kind="number")
        return make(Op.WINDOW, within(term, self.grouping.mark), make(Op.KEYS, *self.keys), kind=term.kind)

    def _case(self, node: exp.Case | exp.If) -> Term:
        subject = self.value(node.this) if isinstance(node, exp.Case) and node.this else None
        branches: list[tuple[Term, Term]] = []
        rest = TRUE
        for branch in node.args["ifs"] if isinstance(node, exp.Case) else [node]:
            if subject is None:
                holds = self.where(rest).test(branch.this)[0]
            else:
                holds = compare("=", subject, self.value(branch.this))
            branches.append((holds, self.where(both(rest, holds)).value(branch.args["true"])))
            if _is_error_marker(branches[-1][1]):
                self.site.state.need(holds, "damage", "the query marks it as an error otherwise", self.site.rows)
            rest = both(rest, negate(holds))
        result = default = self.where(rest).value(node.args.get("default") or node.args.get("false"))
        for holds, then in reversed(branches):
            result = case(holds, then, result)
        # One branch picks rows out, and an aggregate skips the others; several branches mean to cover them all.
        gap = default is NULL and len(branches) > 1 and not node.find_ancestor(exp.AggFunc, exp.Coalesce, exp.Is)
        if gap or _is_error_marker(default):
            failure = _uncovered([holds for holds, _ in branches]) or rest
            self.site.state.need(failure, "damage", "no branch of the CASE takes it otherwise", self.site.rows)
        elif default is not NULL:
            self.site.state.flow.fallbacks.update(*(holds.columns for holds, _ in branches))
        return result

    def _test(self, node: exp.Expr) -> tuple[Term, Term]:
        match node:
            case exp.Paren():
                return self.test(node.this)
            case exp.Not():
                return self.test(node.this)[::-1]
            case exp.And() | exp.Or():
                first = self.test(node.this)
                second = self.where(first[0] if isinstance(node, exp.And) else negate(first[0])).test(node.expression)
                if isinstance(node, exp.And):
                    return both(first[0], second[0]), either(first[1], second[1])
                return either(first[0], second[0]), both(first[1], second[1])
            case exp.Exists():
                holds = exists(self.subquery(node.this, False).rows)
                return (holds, negate(holds)) if not holds.is_literal else (opaque(kind="boolean"),) * 2
        if not isinstance(node, exp.Predicate):
            term = self.value(node)
            return truth(term), both(negate(missing(term)), negate(truth(term)))
        subject = self.value(node.this)
        match node:
            case exp.Between():
                above = self._compare(">=", subject, self.value(node.args["low"]))
                below = self._compare("<=", subject, self.value(node.args["high"]))
                return both(above[0], below[0]), either(above[1], below[1])
            case exp.In():
                return self._membership(node, subject)
        other = self.value(node.expression)
        match node:
            case exp.Is() | exp.NullSafeEQ() | exp.NullSafeNEQ():
                holds = subject if other is TRUE else compare("=", subject, other)
                holds = missing(subject) if other is NULL else holds
                return (negate(holds), holds) if isinstance(node, exp.NullSafeNEQ) else (holds, negate(holds))
            case exp.NEQ():
                return self._compare("=", subject, other)[::-1]
            case exp.Like() | exp.ILike():
                holds = functions.apply(self.site, node.key, [subject, other])
            case _ if type(node) in _COMPARISONS:
                return self._compare(_COMPARISONS[type(node)], subject, other)
            case _:
                holds = self._call(node) if isinstance(node, exp.Func) else opaque(subject, other, kind="boolean")
        return truth(holds), both(negate(missing(subject)), negate(truth(holds)))

    def _compare(self, op: str, left: Term, right: Term) -> tuple[Term, Term]:
        if (repeated := repeats(op, left, right)) is not None:
            return repeated, negate(repeated)
        holds = compare(op, left, right)
        if op == "=":
            return holds, both(*(negate(missing(side)) for side in (left, right) if side.per_row), negate(holds))
        self.site.require_numbers(left, right, reason="the task compares it with a number")
        return holds, compare(OPPOSITE[op], left, right)

    def _membership(self, node: exp.In, subject: Term) -> tuple[Term, Term]:
        choices = [self.value(choice) for choice in node.expressions]
        if query := node.args.get("query"):
            inner = self.subquery(query, False)
            choices = [opaque()]
            for term in list(inner.columns.values())[:1] if isinstance(node.parent, exp.Not) else ():
                self.site.state.need(missing(term), "damage", "one NULL makes NOT IN match no row", inner.rows)
        if not choices or not all(choice.is_literal for choice in choices):
            holds = opaque(subject, *choices, kind="boolean")
            return holds, negate(holds)
        values = [choice.value for choice in choices if choice is not NULL]
        return among(subject, values), FALSE if NULL in choices else outside(subject, values)


def repeats(op: str, count: Term, limit: Term) -> Term | None:
    """A comparison of a group's size, or of a row's number in its group, as a test for repeated keys."""
    if count.op is not Op.WINDOW or count.value != "count":
        return None
    repeated = duplicate(*count.args)
    once = negate(repeated)
    tests = {(">", 1): repeated, (">=", 2): repeated, ("=", 1): once, ("<=", 1): once, ("<", 2): once}
    return tests.get((op, limit.value)) if limit.is_literal else None


def _is_error_marker(term: Term) -> bool:
    return term.is_literal and term.kind == "text" and _ERROR_MARKER.search(term.value) is not None


def _uncovered(conditions: list[Term]) -> Term | None:
    """Branches that list the values of one term leave out all its other values."""
    listing = [c for c in conditions if c.op is Op.IN or (c.op is Op.EQUAL and c.args[1].is_literal)]
    if len(listing) < len(conditions) or len({c.args[0] for c in listing}) != 1:
        return None
    values = [value for c in listing for value in (c.value if c.op is Op.IN else [c.args[1].value])]
    return either(outside(listing[0].args[0], values), missing(listing[0].args[0]))
