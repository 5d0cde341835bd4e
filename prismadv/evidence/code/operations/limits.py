"""Operations that take only some values: calendar fields, weights, counts and charts."""

from functools import reduce

from prismadv.evidence.code.operations.registry import FOREIGN_METHODS, FUNCTIONS, Call, as_column
from prismadv.evidence.code.symbolic.algebra import arithmetic, compare
from prismadv.evidence.code.symbolic.logic import either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import ZERO, aggregate, literal, make
from prismadv.evidence.code.values import Cell, Items, Value, as_cell, unknown
from prismadv.evidence.code.values.state import State

_CALENDAR = {"year": (1, 9999), "month": (1, 12), "day": (1, 31), "hour": (0, 23), "minute": (0, 59), "second": (0, 59)}


def assemble_date(state: State, fields: dict[str, Cell]) -> Cell:
    reason = "the task builds a date from it"
    parts = {name.lower().removesuffix("s"): cell for name, cell in fields.items()}
    for name, cell in parts.items():
        if (limits := _CALENDAR.get(name)) is not None:
            state.require_number(cell, reason)
            state.require_present(cell, "ValueError", reason)
            beyond = either(compare("<", cell.term, literal(limits[0])), compare(">", cell.term, literal(limits[1])))
            state.crash(beyond, "ValueError", reason, cell.rows)
            if name in ("year", "month", "day") and cell.term.op is Op.COLUMN:
                state.crash(make(Op.FRACTIONAL, cell.term, kind="boolean"), "ValueError", reason, cell.rows)
    if parts.keys() >= {"year", "month", "day"} and (day := parts["day"]).term.columns:
        last = make(Op.MONTH_LENGTH, parts["year"].term, parts["month"].term, kind="number")
        state.crash(compare(">", day.term, last), "ValueError", reason, day.rows)
    return unknown(*fields.values(), kind="date")


def require_classes(state: State, cell: Cell, count: int, reason: str) -> None:
    """The cell holds one entry for each distinct value of a column, and the code takes exactly `count`."""
    if cell.term.op is Op.AGGREGATE and cell.term.value in ("counts", "shares"):
        distinct = aggregate("nunique", cell.term.args[1], rows=cell.term.args[0])
    elif cell.accessor == "unique":
        distinct = aggregate("nunique", cell.term, rows=cell.rows)
    else:
        return
    state.crash(negate(compare("=", distinct, literal(count))), "ValueError", reason)


def _require_weights(state: State, weights: Value, reason: str) -> None:
    listed = isinstance(weights, Items) and weights.fixed
    cells = [as_cell(item) for item in weights.fixed] if isinstance(weights, Items) and listed else [as_column(weights)]
    for cell in cells:
        state.require_number(cell, reason)
        state.require_present(cell, "ValueError", reason)
        state.crash(compare("<", cell.term, ZERO), "ValueError", reason, cell.rows)
    totals = [aggregate("sum", cell.term, rows=cell.rows) if cell.vector else cell.term for cell in cells]
    state.crash(compare("=", reduce(lambda a, b: arithmetic("+", a, b), totals), ZERO), "ValueError", reason)


@FUNCTIONS.named("datetime.datetime datetime.date datetime.datetime.datetime datetime.datetime.date")
def _date(call: Call[None]) -> Value:
    given = dict(zip(_CALENDAR, call.args, strict=False)) | call.kwargs
    return assemble_date(call.state, {name: as_cell(value) for name, value in given.items()})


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
    call.state.require_number(cell, reason)
    call.state.require_present(cell, "ValueError", reason)
    call.state.crash(compare("<", cell.term, ZERO), "ValueError", reason, cell.rows)
    return call.unknown()


@FOREIGN_METHODS.named("plot bar barh hist scatter boxplot histplot countplot barplot lineplot heatmap text format")
def _show(call: Call[None]) -> Value:
    """These take a missing value in their stride."""
    call.state.use("output", *call.args, *call.kwargs.values())
    return unknown(*call.args, kind="text") if call.name == "format" else unknown()
