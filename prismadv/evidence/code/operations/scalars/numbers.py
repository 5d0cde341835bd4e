"""Arithmetic, comparisons, mathematical functions, and the operations that take no negative amount."""

import math
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from prismadv.evidence.code.operations.arguments import as_column, spelt_items
from prismadv.evidence.code.operations.common_shapes import gives_term, method_as_function
from prismadv.evidence.code.operations.conditions import fractional, is_present
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FOREIGN_METHODS, FUNCTIONS, Call
from prismadv.evidence.code.operations.scalars import zones
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import arithmetic, compare, missing, sum_of
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, ONE, TRUE, ZERO, aggregate, derived, literal, make
from prismadv.evidence.code.values import Cell, Value
from prismadv.evidence.code.values.derive import as_cell, combine, is_tree, unknown
from prismadv.evidence.code.values.state import State

# Function: the comparisons that put its argument outside its domain, and what to call it.
DOMAINS: dict[str, tuple[list[tuple[str, float]], str]] = {
    **dict.fromkeys(["log", "ln", "log2", "log10"], ([("<=", 0)], "logarithm")),
    "log1p": ([("<=", -1)], "logarithm"),
    "sqrt": ([("<", 0)], "square root"),
    "factorial": ([("<", 0)], "factorial"),
    "reciprocal": ([("=", 0)], "reciprocal"),
    **dict.fromkeys(["arcsin", "arccos", "asin", "acos"], ([("<", -1), (">", 1)], "inverse sine or cosine")),
    **dict.fromkeys(["arctanh", "atanh"], ([("<=", -1), (">=", 1)], "inverse hyperbolic tangent")),
    "logit": ([("<=", 0), (">=", 1)], "logit"),
    "boxcox": ([("<=", 0)], "Box-Cox transform"),
}
_IN_SQL = {name: Op(name) for name in ("ln", "sqrt", "abs", "exp", "floor", "ceil")}
_IN_SQL |= {"log": Op.LN, "fabs": Op.ABS, "absolute": Op.ABS}
_UNBOUNDED = (
    "abs absolute fabs exp expm1 floor ceil trunc sin cos tan tanh arctan atan sign square radians deg2rad expit rint"
)
_OPERATOR_METHODS = {
    "add": "+", "sub": "-", "subtract": "-", "mul": "*", "multiply": "*", "div": "/", "divide": "/", "truediv": "/",
    "true_divide": "/", "floordiv": "//", "floor_divide": "//", "mod": "%", "pow": "pow", "power": "pow",
}  # fmt: skip
_COMPARISON_METHODS = {"eq": "=", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def require_alike(state: State, reason: str, *cells: Cell) -> None:
    """Operands that Python takes as all numbers, all texts or all lists. The code, or else the sample, says which."""
    stated = sorted(cells, key=is_tree)
    kind = next((cell.term.kind for cell in stated if cell.term.kind != "unknown"), "unknown")
    for cell in cells:
        if kind in ("number", "boolean") or not cell.term.places:
            state.require_number(cell, reason)
        else:
            wanted = {"text": kinds.TEXT, "list": kinds.LIST}.get(kind, kinds.NUMBERS | kinds.TEXT | kinds.LIST)
            state.require_kind(cell, wanted, "TypeError", reason)


def calculate(state: State, op: str, left: Cell, right: Cell) -> Cell:
    if (time := zones.calculate(state, op, left, right)) is not None:
        return time
    result = combine(arithmetic("/" if op == "//" else op, left.term, right.term), left, right)
    if op == "+" and any(cell.term.places and cell.library == "python" for cell in (left, right)):
        is_text = "text" in (left.term.kind, right.term.kind)
        require_alike(state, f"the task {'joins it to other text' if is_text else 'calculates with it'}", left, right)
        return unknown(left, right, kind="list") if "list" in (left.term.kind, right.term.kind) else result
    if result.term.kind == "text":
        for operand in (left, right) if not result.vector else ():
            state.require_present(operand, "TypeError", "the task joins it to other text")
        return result
    for operand in (left, right):
        state.require_number(operand, "the task calculates with it")
    if op in ("/", "//", "%"):
        failure, reason = compare("=", right.term, ZERO), "the task divides by it"
        if result.library == "python" and not result.vector:
            state.crash(failure, "ZeroDivisionError", reason, result.rows)
        else:
            state.need(failure, "damage", reason, result.rows, result.term)
    if op == "pow" and right.term.number is not None and not right.term.number.is_integer():
        state.need(compare("<", left.term, ZERO), "damage", "the task takes its root", result.rows, result.term)
    if op == "//" and (quotient := result.term.number) is not None and math.isfinite(quotient):
        return result.with_term(literal(math.floor(quotient)))
    return result.with_term(make(Op.FLOOR, result.term, kind="number")) if op == "//" else result


def order(state: State, op: str, left: Cell, right: Cell) -> Cell:
    """A comparison; only equality takes operands of any type."""
    if left.term.grouped or right.term.grouped:
        state.step(compare(op.lstrip("!"), left.term, right.term))
    if op in ("=", "!="):
        nothing = left if right.term is NULL else right if left.term is NULL else None
        equal = compare("=", left.term, right.term) if nothing is None else missing(nothing.term)
        result = combine(equal if op == "=" else negate(equal), left, right)
        if op == "!=" and result.library in ("polars", "spark"):
            return result.with_term(both(result.term, is_present(left.term)))
        return result
    zones.require_alike(state, left, right)
    noun = "text" if right.term.kind == "text" else "a number"
    require_alike(state, f"the task compares it with {noun}", left, right)
    return combine(compare(op, left.term, right.term), left, right)


def extreme(state: State, op: str, *cells: Cell) -> Cell:
    require_alike(state, "the task compares it with a number", *cells)
    return combine(reduce(partial(arithmetic, op), (cell.term for cell in cells)), *cells)


@COLUMN_METHODS.named(*DOMAINS, _UNBOUNDED)
@FUNCTIONS.named(*DOMAINS, _UNBOUNDED, of="math")
def _mathematical(call: Call[Any]) -> Value:
    """Those of `math` raise, where a column's give NaN."""
    argument, name = call.receiver or call.cell(0), call.short_name
    if argument.term.number is not None and name in ("abs", "fabs"):
        return argument.with_term(literal(abs(argument.term.value)))
    limits, noun = DOMAINS.get(name, ([], name))
    reason = f"the task takes its {noun}" if limits else "the task calculates with it"
    call.state.require_number(argument, reason)
    term = make(_IN_SQL[name], argument.term, kind="number") if name in _IN_SQL else derived(name, argument.term)
    failure = either(*(compare(op, argument.term, literal(limit)) for op, limit in limits))
    if call.receiver is None:
        call.state.crash(failure, "ValueError", reason, argument.rows)
        if name in ("floor", "ceil", "trunc"):
            call.state.require_present(argument, "ValueError", "the task rounds it to an integer")
    else:
        call.state.need(failure, "damage", reason, argument.rows, term)
    return argument.with_term(term)


method_as_function(*DOMAINS, of="numpy scipy.special scipy.stats")
method_as_function(_UNBOUNDED, *_OPERATOR_METHODS, "round around clip", of="numpy")
method_as_function("abs pow math.pow round")
FUNCTIONS.named("numpy.maximum numpy.fmax")(lambda call: extreme(call.state, "greatest", call.cell(0), call.cell(1)))
FUNCTIONS.named("numpy.minimum numpy.fmin")(lambda call: extreme(call.state, "least", call.cell(0), call.cell(1)))
COLUMN_METHODS["quantize"] = lambda call: call.receiver
COLUMN_METHODS["is_integer"] = gives_term(lambda term: both(is_present(term), negate(fractional(term))))


@COLUMN_METHODS.named(*_OPERATOR_METHODS)
def _operator_method(call: Call[Cell]) -> Value:
    guard = call.cell(None, "where")
    with call.state.assuming(guard.term if guard.term.kind == "boolean" else TRUE):
        result = calculate(call.state, _OPERATOR_METHODS[call.name], call.receiver, call.cell(0, "other"))
    return result if "fill_value" not in call.kwargs and guard.term is NULL else call.unknown()


@COLUMN_METHODS.named(*_COMPARISON_METHODS)
def _comparison_method(call: Call[Cell]) -> Value:
    return order(call.state, _COMPARISON_METHODS[call.name], call.receiver, call.cell(0, "other"))


@COLUMN_METHODS.named("between is_between")
def _between(call: Call[Cell]) -> Value:
    ends = call.option(2, "inclusive", "closed", default="both")
    above = order(call.state, ">=" if ends in ("both", "left") else ">", call.receiver, call.cell(0, "left"))
    below = order(call.state, "<=" if ends in ("both", "right") else "<", call.receiver, call.cell(1, "right"))
    return combine(both(above.term, below.term), above, below)


@COLUMN_METHODS.named("clip")
def _clip(call: Call[Cell]) -> Value:
    lower = call.cell(0, "lower", "a_min", "min", "lower_bound")
    upper = call.cell(1, "upper", "a_max", "max", "upper_bound")
    raised = call.receiver if lower.term is NULL else extreme(call.state, "greatest", call.receiver, lower)
    return raised if upper.term is NULL else extreme(call.state, "least", raised, upper)


@COLUMN_METHODS.named("round around")
def _round(call: Call[Cell]) -> Value:
    cell, digits = call.receiver, call.option(0, "decimals", "ndigits", default=0)
    call.state.require_number(cell, "the task rounds it")
    if not cell.vector and not call.args and not call.kwargs:
        call.state.require_present(cell, "ValueError", "the task rounds it to an integer")
    return cell.with_term(make(Op.ROUND, cell.term, value=digits if isinstance(digits, int) else 0, kind="number"))


@FUNCTIONS.named("numpy.interp")
def _interpolate(call: Call[None]) -> Value:
    call.state.require_number(call.cell(0), "the task interpolates on it")
    return call.cell(0).with_term(derived("interp", call.cell(0).term))


@FUNCTIONS.named("numpy.zeros_like numpy.ones_like numpy.full_like numpy.zeros numpy.ones numpy.full")
def _filled(call: Call[None]) -> Value:
    fill = call.cell(1, "fill_value").term if "full" in call.name else ONE if "ones" in call.name else ZERO
    like = as_column(call.args[0]) if call.args and call.name.endswith("_like") else Cell(fill)
    return replace(like, term=fill, vector=True, library="pandas")


def require_classes(state: State, cell: Cell, count: int, reason: str) -> None:
    """The cell holds one entry for each distinct value of a column, and the code takes exactly `count`."""
    if cell.term.op is Op.AGGREGATE and cell.term.value in ("counts", "shares"):
        distinct = aggregate("nunique", cell.term.args[1], rows=cell.term.args[0])
    elif cell.accessor == "unique":
        distinct = aggregate("nunique", cell.term, rows=cell.rows)
    else:
        return
    state.crash(negate(compare("=", distinct, literal(count))), "ValueError", reason)


def _require_amount(state: State, cell: Cell, reason: str) -> None:
    state.require_number(cell, reason)
    state.require_present(cell, "ValueError", reason)
    state.crash(compare("<", cell.term, ZERO), "ValueError", reason, cell.rows)


def _require_weights(state: State, weights: Value, reason: str) -> None:
    cells = [as_cell(item) for item in spelt_items(weights)] or [as_column(weights)]
    for cell in cells:
        _require_amount(state, cell, reason)
    totals = [aggregate("sum", cell.term, rows=cell.rows) if cell.vector else cell.term for cell in cells]
    state.crash(compare("=", sum_of(totals), ZERO), "ValueError", reason)


@FOREIGN_METHODS.named("pie")
def _pie(call: Call[None]) -> Value:
    sizes = call.arg(0, "x") or call.unknown()
    _require_weights(call.state, sizes, "the task draws it as shares of a whole")
    if isinstance(sizes, Cell) and isinstance(labels := call.option(None, "labels"), tuple):
        require_classes(call.state, sizes, len(labels), "the task has a label for each")
    call.state.use("output", sizes)
    return unknown()


@FUNCTIONS.named("numpy.random.choice random.choices")
def _draw(call: Call[None]) -> Value:
    if (weights := call.arg(None, "p", "weights")) is not None:
        _require_weights(call.state, weights, "the task draws by it as a weight")
    return call.unknown()


@FOREIGN_METHODS.named("to_categorical")
def _one_hot(call: Call[None]) -> Value:
    if isinstance(classes := call.option(1, "num_classes"), int):
        beyond = compare(">=", call.cell(0).term, literal(classes))
        call.state.crash(beyond, "IndexError", "the task uses it as the number of a class", call.cell(0).rows)
    return _counts(call)


@FUNCTIONS.named("numpy.bincount numpy.repeat")
def _counts(call: Call[None]) -> Value:
    cell, reason = call.cell(1, "repeats") if call.name.endswith("repeat") else call.cell(0), "the task counts with it"
    _require_amount(call.state, cell, reason)
    return call.unknown()
