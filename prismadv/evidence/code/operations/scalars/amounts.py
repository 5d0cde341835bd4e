"""Operations that take no negative amount: weights, counts, and the shares of a pie chart."""

from prismadv.evidence.code.operations.arguments import spelt_items
from prismadv.evidence.code.operations.registry import FOREIGN_METHODS, FUNCTIONS, Call, as_column
from prismadv.evidence.code.symbolic.algebra import compare, sum_of
from prismadv.evidence.code.symbolic.logic import negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import ZERO, aggregate, literal
from prismadv.evidence.code.values import Cell, Value, as_cell, unknown
from prismadv.evidence.code.values.state import State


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
