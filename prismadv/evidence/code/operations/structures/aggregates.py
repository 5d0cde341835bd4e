"""Operations that sum up many rows."""

from dataclasses import replace
from typing import Any

from prismadv.evidence.code.operations.arguments import as_column
from prismadv.evidence.code.operations.common_shapes import method_as_function
from prismadv.evidence.code.operations.conditions import is_present
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FUNCTIONS, Call
from prismadv.evidence.code.operations.scalars.numbers import extreme, require_alike
from prismadv.evidence.code.operations.scalars.text import measure
from prismadv.evidence.code.operations.structures import mappings, trees
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import case, compare, sum_of, truth
from prismadv.evidence.code.symbolic.causes import is_missing
from prismadv.evidence.code.symbolic.logic import both, either, exists, is_about_items, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import ONE, TRUE, ZERO, Term, aggregate, literal, of_content, opaque
from prismadv.evidence.code.values import Cell, Entries, Frame, Items, Value
from prismadv.evidence.code.values.derive import as_cell, cells_in, combine, constant, is_tree, unknown
from prismadv.evidence.code.values.state import State

NUMERIC = {
    **{name: name for name in ("sum", "mean", "median", "std", "var", "quantile", "prod", "skew", "kurt", "sem")},
    **dict.fromkeys(["avg", "average", "fmean"], "mean"),
    **dict.fromkeys(["stddev", "stdev", "pstdev"], "std"),
    "percentile": "quantile",
    "variance": "var",
}
_POSITIONS = ("idxmax", "idxmin", "argmax", "argmin")
OTHER = {
    **{name: name for name in ("min", "max", "first", "last", "mode", "count", "any", "all", *_POSITIONS)},
    **dict.fromkeys(["nunique", "n_unique", "countDistinct"], "nunique"),
    **dict.fromkeys(["size", "len"], "size"),
}


def summarise(state: State, name: str, cell: Cell) -> Cell:
    name, term, rows = NUMERIC.get(name) or OTHER.get(name, name), cell.term, cell.rows
    of_items = is_about_items(rows)
    if name in NUMERIC:
        state.require_number(cell, f"the task takes its {name}")
    elif name in ("min", "max") and cell.library == "python":
        # One item alone is compared with nothing.
        with state.assuming(compare(">", trees.count_of(rows), literal(1)) if of_items else TRUE):
            require_alike(state, f"the task takes its {name}", cell)
    if name == "any":
        result = exists(both(rows, truth(term)))
    elif name == "all":
        result = negate(exists(both(rows, negate(truth(term)))))
    elif of_items:
        kind = "number" if name in NUMERIC else term.kind
        result = trees.count_of(rows) if name == "size" else opaque(term, rows, kind=kind)
    elif name == "size" or (name == "sum" and term.number == 1):
        result = aggregate("count", rows=rows)
    elif name == "count" or (name == "sum" and term.kind == "boolean"):
        result = aggregate("count", rows=both(rows, is_present(term) if name == "count" else term))
    else:
        result = aggregate(name, term, rows=rows, kind="number" if name in NUMERIC or name == "nunique" else term.kind)
    return Cell(result, library=cell.library, name=cell.name)


def frequency(counts: Term, value: Term) -> Term:
    """One entry of `value_counts()`."""
    rows, counted = counts.args
    hit = compare("=", counted, value)
    return aggregate("mean", hit, rows=rows) if counts.value == "shares" else aggregate("count", rows=both(rows, hit))


@COLUMN_METHODS.named(*NUMERIC, *OTHER)
def _summary(call: Call[Cell]) -> Value:
    cell = call.receiver
    if call.name == "quantile" and isinstance(share := call.option(0, "q"), float):
        call.state.require_number(cell, "the task takes its quantile")
        return Cell(aggregate("quantile", cell.term, literal(share), rows=cell.rows), library=cell.library)
    if call.name in _POSITIONS and cell.term.per_row and cell.term.op is not Op.WINDOW:
        call.state.crash(negate(exists(cell.rows)), "ValueError", "the task picks one such row")
    return summarise(call.state, call.name, cell)


method_as_function("any all nanmin nanmax", of="numpy", nanmin="min", nanmax="max")
method_as_function(*(f"nan{name}" for name in NUMERIC), of="numpy", **{f"nan{name}": name for name in NUMERIC})


@FUNCTIONS.named(*NUMERIC, "min max", of="numpy statistics")
def _summary_without_skipping(call: Call[None]) -> Value:
    if is_tree(listed := call.arg(0)):
        call = call.on(None, args=[trees.items_of(call.state, listed), *call.args[1:]])
    cell, name = call.cell(0, "a"), call.short_name
    if call.name.startswith("statistics"):
        _require_an_item(call, call.arg(0), "StatisticsError")
    # NumPy hands the simple ones to a Series, which skips missing values.
    if name in ("median", "percentile", "quantile", "average") or call.name.startswith("statistics"):
        call.state.need(is_missing(cell.term), "damage", f"one missing value spoils the {name}", cell.rows)
    if (weights := call.cell(None, "weights")).vector:
        reason, total = "the task weighs an average by it", aggregate("sum", weights.term, rows=weights.rows)
        call.state.need(is_missing(weights.term), "damage", reason, weights.rows)
        call.state.crash(compare("=", total, ZERO), "ZeroDivisionError", reason)
    return summarise(call.state, name, cell)


@FUNCTIONS.named("sum min max any all")
def _builtin_summary(call: Call[None]) -> Value:
    subject = Items(call.args) if len(call.args) > 1 and call.name != "sum" else call.arg(0) or Items()
    if is_tree(subject):
        subject = trees.items_of(call.state, subject)
    if call.name in ("min", "max") and "default" not in call.kwargs:
        _require_an_item(call, subject, "ValueError")
    if "key" in call.kwargs:
        ordered = FUNCTIONS["sorted"](call.on(None, args=[subject]))
        if isinstance(subject, Cell):
            return ordered
        return subject.copy(shape="row") if isinstance(subject, Frame) else call.unknown()
    if isinstance(subject, Items) and call.state.row_depth and any(rows.places for _, rows in subject.repeated):
        return _within_record(call, subject)
    if not isinstance(subject, Items) or subject.repeated or not subject.fixed:
        return summarise(call.state, call.name, as_column(subject))
    cells = [as_cell(item) for item in subject.fixed]
    if call.name in ("any", "all"):
        return combine((either if call.name == "any" else both)(*(truth(cell.term) for cell in cells)), *cells)
    if call.name != "sum":
        return extreme(call.state, "greatest" if call.name == "max" else "least", *cells)
    for cell in cells:
        call.state.require_number(cell, "the task calculates with it")
    return combine(sum_of(cell.term for cell in cells), *cells)


def _require_an_item(call: Call[None], items: Value | None, exception: str) -> None:
    if isinstance(items, Items) and not items.fixed and is_about_items(rows := either(*(r for _, r in items.repeated))):
        call.state.crash(compare("=", trees.count_of(rows), ZERO), exception, f"the task takes its {call.name}")


def _within_record(call: Call[None], items: Items) -> Value:
    """A summary of one record's items, or of those of its fields that pass a test."""
    cells = [replace(as_cell(item), rows=rows) for item, rows in items.each()]
    if call.name == "any":
        return Cell(either(*(both(cell.rows, truth(cell.term)) for cell in cells)))
    if call.name == "all":
        return Cell(negate(either(*(both(cell.rows, negate(truth(cell.term))) for cell in cells))))
    for cell in cells:
        summarise(call.state, call.name, cell)
    return Cell(of_content(*(cell.term for cell in cells), kind="number" if call.name == "sum" else cells[0].term.kind))


@FUNCTIONS.named("len")
def _length(call: Call[None]) -> Value:
    match call.arg(0):
        case Cell() as cell if is_tree(cell) and cell.accessor != trees.DOCUMENT:
            call.state.require_kind(cell, kinds.SIZED, "TypeError", "the task takes its length")
            return Cell(trees.size_of(cell.term))
        case Entries() as entries if mappings.is_mapping(entries):
            return unknown(entries, kind="number")
        case Items(fixed=[], repeated=[_, *_] as repeated, depth=depth):
            rows = either(*(own for _, own in repeated))
            if depth and all(own.places for _, own in repeated) and not is_about_items(rows):
                return Cell(sum_of(case(own, ONE, ZERO) for _, own in repeated))
            return summarise(call.state, "size", Cell(ONE, rows))
        case Frame(rows=rows):
            return summarise(call.state, "size", Cell(ONE, rows))
        case Items(fixed=fixed, repeated=[]) | Entries(fixed=fixed, repeated=[]):
            return constant(len(fixed))
        case Cell(vector=True) as cell:
            size = summarise(call.state, "nunique" if cell.accessor == "unique" else "size", cell)
            return replace(size, library="python")
        case Cell(term=term) as cell if term.kind in ("text", "list"):
            if term.is_literal:
                return constant(len(term.value))
            if cell.library != "spark":
                call.state.require_present(cell, "TypeError", "the task takes its length")
            return cell.with_term(measure(term))
    return call.unknown()


@COLUMN_METHODS.named("value_counts")
def _value_counts(call: Call[Cell]) -> Value:
    cell = call.receiver
    call.state.use("group", cell)
    counts = aggregate("shares" if call.option(0, "normalize") else "counts", cell.term, rows=cell.rows)
    return Cell(counts, library=cell.library, vector=True)


@COLUMN_METHODS.named("get")
def _get(call: Call[Cell]) -> Value:
    counts = call.receiver.term
    if counts.op is Op.AGGREGATE and counts.value in ("counts", "shares"):
        return Cell(frequency(counts, call.cell(0).term))
    return call.unknown()


def _require_spread(call: Call[Any], cell: Cell) -> None:
    if not call.name.endswith(("cov", "dot", "lstsq", "ttest_ind")):
        constant_column = compare("=", aggregate("std", cell.term, rows=cell.rows), ZERO)
        call.state.need(constant_column, "damage", "the statistic is undefined on a constant")


@COLUMN_METHODS.named("corr cov")
def _correlation(call: Call[Cell]) -> Value:
    pair = [call.receiver, call.cell(0, "other")]
    for cell in pair:
        call.state.require_number(cell, "the task correlates it")
        _require_spread(call, cell)
    return Cell(aggregate(call.name, *(cell.term for cell in pair), rows=call.receiver.rows), library="pandas")


@FUNCTIONS.named(
    "numpy.polyfit numpy.corrcoef numpy.cov numpy.linalg.lstsq scipy.stats.linregress scipy.stats.pearsonr "
    "scipy.stats.zscore scipy.stats.ttest_ind numpy.dot"
)
def _fit(call: Call[None]) -> Value:
    cells = [cell for value in call.args[:2] for cell in cells_in(value) if cell.term.columns]
    for cell in cells:
        call.state.require_number(cell, "the task fits a line to it")
        call.state.need(is_missing(cell.term), "damage", "one missing value spoils the fit", cell.rows)
        if call.name.endswith("ttest_ind") and cell.rows is not TRUE:
            call.state.need(negate(exists(cell.rows)), "damage", "the task compares this group with another")
    for cell in cells if call.name.endswith(("corrcoef", "pearsonr", "zscore")) else cells[:1]:
        _require_spread(call, cell)
    call.state.use("model", *cells)
    name = "corr" if call.name.endswith(("corrcoef", "pearsonr")) else "fit"
    rows = cells[0].rows if cells else TRUE
    return Cell(aggregate(name, *(cell.term for cell in cells), rows=rows), library="pandas")
