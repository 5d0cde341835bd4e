"""Turns a predicate's text into our own tree, refusing whatever is not in the vocabulary."""

import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from sqlglot import exp

from prismadv.predicates import dialect, vocabulary
from prismadv.predicates.errors import PredicateError
from prismadv.predicates.java_regex import with_backslash_escapes
from prismadv.predicates.tree import Call, Cast, Column, Element, Lambda, Literal, Node, columns_of

MAX_LENGTH = 200_000
MAX_DEPTH = 64

_NULL = Literal(None, "void")
_BINARY: dict[type, str] = {
    exp.EQ: "=", exp.NEQ: "!=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.NullSafeEQ: "<=>",
    exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.IntDiv: "div",
    exp.DPipe: "concat", exp.Like: "like", exp.ILike: "ilike", exp.RegexpLike: "rlike", exp.BitwiseAnd: "&",
}  # fmt: skip
_TYPES = {name.upper(): name for name in vocabulary.CAST_FUNCTIONS} | {
    "TEXT": "string", "VARCHAR": "string", "CHAR": "string", "TIMESTAMPTZ": "timestamp", "TIMESTAMPLTZ": "timestamp",
}  # fmt: skip
_CONSTRUCTS: dict[type, str] = {exp.Window: "a window function", exp.Star: "*"}
_DATE_FIELDS = {
    **{name + plural: name for name in ("year", "month", "day", "hour", "minute") for plural in ("", "s")},
    "quarter": "quarter", "dayofweek": "dayofweek", "dow": "dayofweek", "doy": "dayofyear", "week": "weekofyear",
}  # fmt: skip
_TRIMS = {"LEADING": "ltrim", "TRAILING": "rtrim"}


@lru_cache(maxsize=4096)
def parse_predicate(text: str) -> Node:
    """The tree of a Spark SQL predicate. Raises PredicateError, which names what it refuses."""
    return Scope().parse(text)


@lru_cache(maxsize=4096)
def columns_in(text: str) -> tuple[str, ...]:
    """The columns that a predicate reads, each once, in order of first use."""
    return columns_of(parse_predicate(text))


@dataclass(frozen=True)
class Scope:
    depth: int = 0
    element: str | None = None  # The parameter of the enclosing lambda, in lower case.

    def parse(self, text: str) -> Node:
        if len(text) > MAX_LENGTH:
            raise PredicateError(f"the predicate is longer than {MAX_LENGTH:,} characters")
        try:
            return self.convert(dialect.read(text))
        except RecursionError:
            raise PredicateError("the predicate is nested too deeply") from None

    def convert(self, node: exp.Expr | None) -> Node:
        if node is None:
            raise PredicateError("the predicate is not valid SQL: an operand is missing")
        if self.depth > MAX_DEPTH:
            raise PredicateError(f"the predicate nests operations more than {MAX_DEPTH} deep")
        converted = replace(self, depth=self.depth + 1)._convert(node)
        return Call("not", (converted,)) if node.args.get("negate") else converted

    def _call(self, name: str, *args: exp.Expr | None) -> Call:
        return vocabulary.checked_call(name, tuple(map(self.convert, args)))

    def _convert(self, node: exp.Expr) -> Node:
        if isinstance(node, exp.DPipe) and isinstance(node.expression, exp.Add | exp.Sub):
            # sqlglot and Spark group `a || b + 1` differently.
            raise PredicateError("a sum or difference after || needs parentheses")
        if isinstance(node, exp.Like | exp.ILike) and isinstance(node.expression, exp.Any | exp.All):
            return self._like_several(node)
        if type(node) in _BINARY:
            return self._call(_BINARY[type(node)], node.this, node.expression)
        match node:
            case exp.Paren():
                return self.convert(node.this)
            case exp.Column() | exp.Identifier() | exp.Dot():
                return self._column(node)
            case exp.Null():
                return _NULL
            case exp.Boolean():
                return Literal(node.this, "boolean")
            case exp.Literal() if node.is_number:
                return _number(node.this)
            case exp.Literal() | exp.RawString():
                return Literal(node.this, "string")
            case exp.Neg():
                if isinstance(node.this, exp.Literal) and node.this.is_number:
                    return _number(f"-{node.this.this}")
                operand = self.convert(node.this)
                if isinstance(operand, Literal) and isinstance(operand.value, float):
                    return Literal(-operand.value, "double")
                return Call("negate", (operand,))
            case exp.And() | exp.Or():
                return self._call(node.key, *node.flatten(unnest=False))
            case exp.Not():
                return self._call("not", node.this)
            case exp.NullSafeNEQ():
                return Call("not", (self._call("<=>", node.this, node.expression),))
            case exp.Is(expression=exp.Null()):
                return self._call("isnull", node.this)
            case exp.Is(expression=exp.Boolean()):
                return self._call("<=>", node.this, node.expression)
            case exp.Between() if not node.args.get("symmetric"):
                return self._call("between", node.this, node.args["low"], node.args["high"])
            case exp.In() if node.expressions and isinstance(node.this, exp.Tuple):
                return _joined("or", [self._same_row(node.this, option) for option in node.expressions])
            case exp.In() if node.expressions:
                return self._call("in", node.this, *node.expressions)
            case exp.Escape(this=exp.Like() | exp.ILike() as like):
                return self._like_with_escape(like, node.expression)
            case exp.CurrentDate() | exp.CurrentTimestamp() if not node.this:
                return Call("current_date" if isinstance(node, exp.CurrentDate) else "current_timestamp", ())
            case exp.Case():
                return self._case(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Bracket() if len(node.expressions) == 1:
                return self._call("index", node.this, node.expressions[0])
            case exp.Anonymous():
                return self._function(node.name.lower(), node.expressions)
            case exp.Concat() if all(part.is_string for part in node.expressions):
                return Literal("".join(part.this for part in node.expressions), "string")
            case exp.Trim() if not node.expression and not node.args.get("collation"):
                return self._call(_TRIMS.get(node.args.get("position") or "", "trim"), node.this)
            case exp.Trim() if node.args.get("position") in _TRIMS:
                return self._call(_TRIMS[node.args["position"]], node.expression, node.this)
            case exp.Trim() if not node.args.get("collation"):
                return self._call("btrim", node.this, node.expression)
            case exp.Substring():
                parts = (node.this, node.args.get("start"), node.args.get("length"))
                return self._call("substring", *(part for part in parts if part is not None))
            case exp.StrPosition() if not node.args.get("position"):
                return self._call("instr", node.this, node.args.get("substr"))
            case exp.StrPosition():
                return self._call("locate", node.args.get("substr"), node.this, node.args["position"])
            case exp.Extract() if node.name.lower() in _DATE_FIELDS:
                return self._call(_DATE_FIELDS[node.name.lower()], node.expression)
            case exp.Interval() if re.fullmatch(r"-?[0-9]{1,6}", node.name):
                unit = Literal(node.text("unit").lower().removesuffix("s"), "string")
                if unit.value in vocabulary.INTERVAL_UNITS:
                    return Call("interval", (_number(node.name), unit))
        construct = _CONSTRUCTS.get(type(node)) or repr(node.sql("spark")[:60])
        raise PredicateError(f"{construct} is not allowed in a predicate")

    def _like_several(self, node: exp.Like | exp.ILike) -> Node:
        listed = node.expression.this
        patterns = listed.expressions if isinstance(listed, exp.Tuple) else [listed]
        tests: list[Node] = [self._call(node.key, node.this, pattern) for pattern in patterns]
        # `NOT LIKE ANY` negates each test, and the caller negates the whole: that swaps AND and OR.
        return _joined("or" if isinstance(node.expression, exp.Any) != bool(node.args.get("negate")) else "and", tests)

    def _like_with_escape(self, like: exp.Expr, escape: exp.Expr) -> Node:
        if not (like.expression.is_string and escape.is_string and len(escape.name) == 1):
            raise PredicateError("LIKE with ESCAPE takes a literal pattern and one character")
        plain = like.copy()
        plain.set("expression", exp.Literal.string(with_backslash_escapes(like.expression.name, escape.name)))
        return self.convert(plain)

    def _same_row(self, row: exp.Tuple, other: exp.Expr) -> Node:
        if not isinstance(other, exp.Tuple) or len(other.expressions) != len(row.expressions):
            raise PredicateError("the rows on both sides of IN must have the same length")
        pairs = zip(row.expressions, other.expressions, strict=True)
        return _joined("and", [self._call("<=>", *pair) for pair in pairs])

    def _with_unit(self, name: str, unit: exp.Expr, first: exp.Expr, second: exp.Expr) -> Node:
        word = unit.name.lower()
        if not isinstance(unit, exp.Column) or word not in vocabulary.INTERVAL_UNITS:
            raise PredicateError(f"{name} with three arguments takes a unit such as DAY first")
        if "diff" in name:
            return Call("timestampdiff", (Literal(word, "string"), self.convert(first), self.convert(second)))
        amount = self.convert(first)
        if not isinstance(amount, Literal) or amount.type != "int" or abs(int(amount.value or 0)) >= 10**6:
            raise PredicateError(f"{name} takes a literal whole number of units, below a million")
        return Call("+", (Cast(self.convert(second), "timestamp"), Call("interval", (amount, Literal(word, "string")))))

    def _column(self, node: exp.Expr) -> Node:
        parts = _name_parts(node)
        if not all(isinstance(part, exp.Identifier) for part in parts):
            raise PredicateError(f"{node.sql('spark')[:60]!r} is not a column's name")
        name = ".".join(part.name for part in parts)
        if name.lower() in vocabulary.CLOCK and not parts[0].args.get("quoted"):
            return Call(name.lower(), ())
        if name.lower() == self.element:
            return Element()
        if parts[0].name.lower() == self.element:
            raise PredicateError(f"a lambda's parameter has no fields, so {name!r} cannot be read")
        return Column(name)

    def _case(self, node: exp.Case) -> Node:
        args: list[Node] = []
        for branch in node.args["ifs"]:
            args.append(self._call("=", node.this, branch.this) if node.this else self.convert(branch.this))
            args.append(self.convert(branch.args.get("true")))
        default = node.args.get("default")
        return Call("case", (*args, self.convert(default) if default else _NULL))

    def _cast(self, node: exp.Cast) -> Node:
        kind = getattr(node.to.this, "name", "")
        target = _TYPES.get(kind)
        sizes = [int(size.name) if size.name.isdecimal() else -1 for size in node.to.expressions]
        if kind == "DECIMAL":
            precision, scale = (*sizes, 0)[:2] if sizes else (10, 0)
            if 0 <= scale <= precision <= 38 and precision:
                target = f"decimal({precision},{scale})"
        if target is None or node.args.get("format") or node.args.get("default"):
            raise PredicateError(f"a cast to {node.to.sql('spark')[:40]} is not allowed in a predicate")
        if isinstance(node.this, exp.Literal) and node.this.is_number and not isinstance(node, exp.TryCast):
            number = _number(node.this.this)  # sqlglot reads 1L, 1D and 1BD as casts.
            if number.type in ("int", "bigint") and target == "bigint":
                return Literal(number.value, target)
            if target == "double":
                return Literal(float(node.this.this), target)
        return Cast(self.convert(node.this), target, isinstance(node, exp.TryCast))

    def _function(self, name: str, args: list[exp.Expr]) -> Node:
        name = vocabulary.SYNONYMS.get(name, name)
        if name in vocabulary.CAST_FUNCTIONS and len(args) == 1:
            return Cast(self.convert(args[0]), name)
        if name in vocabulary.OPERATOR_FUNCTIONS and len(args) == 2:
            return self._call(vocabulary.OPERATOR_FUNCTIONS[name], *args)
        if name in ("timestampdiff", "datediff", "timestampadd", "date_add") and len(args) == 3:
            return self._with_unit(name, *args)
        if name == "date_part" and len(args) == 2 and args[0].is_string and args[0].name.lower() in _DATE_FIELDS:
            return self._call(_DATE_FIELDS[args[0].name.lower()], args[1])
        if name == "unix_timestamp" and not args:
            return Call(name, (Call("current_timestamp", ()),))
        if name not in vocabulary.FUNCTIONS:
            raise PredicateError(f"the function {name[:60]!r} is not allowed in a predicate")
        if name not in vocabulary.HIGHER_ORDER:
            return self._call(name, *args)
        if len(args) != 2 or not isinstance(args[1], exp.Lambda) or len(args[1].expressions) != 1:
            raise PredicateError(f"{name} takes an array and a lambda with one parameter")
        if self.element is not None:
            raise PredicateError("a lambda inside a lambda is not allowed in a predicate")
        body = replace(self, element=args[1].expressions[0].name.lower()).convert(args[1].this)
        return Call(name, (self.convert(args[0]), Lambda(body)))


def _name_parts(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Dot):
        return [*_name_parts(node.this), *_name_parts(node.expression)]
    return list(node.parts) if isinstance(node, exp.Column) else [node]


def _joined(connective: str, tests: list[Node]) -> Node:
    if not tests:
        raise PredicateError("the predicate has an empty list")
    return Call(connective, tuple(tests)) if len(tests) > 1 else tests[0]


def _number(text: str) -> Literal:
    if re.fullmatch(r"-?[0-9.]+[eE][+-]?[0-9]+", text) and text.count(".") < 2 and math.isfinite(float(text)):
        return Literal(float(text), "double")
    if not re.fullmatch(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)", text) or len(text.lstrip("-0").replace(".", "")) > 38:
        raise PredicateError(f"{text[:50]!r} is not a number that Spark can hold")
    if "." in text or not -(2**63) <= int(text) < 2**63:
        return Literal(Decimal(text), "decimal", len(text.partition(".")[2]))
    return Literal(int(text), "int" if -(2**31) <= int(text) < 2**31 else "bigint")
