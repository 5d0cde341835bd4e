"""Methods of one column: missing values, choices, lookups and bins."""

from dataclasses import replace
from math import inf
from typing import Any

from prismadv.evidence.code.operations.arguments import as_column, as_tuple, spelt_items
from prismadv.evidence.code.operations.common_shapes import gives_term, method_as_function
from prismadv.evidence.code.operations.conditions import duplicate, is_present
from prismadv.evidence.code.operations.dataframes import joins
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FRAME_METHODS, FUNCTIONS, Call
from prismadv.evidence.code.operations.structures.aggregates import summarise
from prismadv.evidence.code.operations.structures.dispatch import lookup
from prismadv.evidence.code.symbolic.algebra import among, case, coalesce, compare, missing, truth
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import ZERO, derived, literal, make, opaque
from prismadv.evidence.code.values import Cell, Entries, Frame, Items, Value
from prismadv.evidence.code.values.derive import as_cell, combine, plain, unknown

_UNCHANGED = (
    "copy to_numpy tolist to_list reshape ravel flatten squeeze reset_index sort_values sort_index reindex item "
    "infer_objects convert_dtypes over sort head tail sample nlargest nsmallest to_series otherwise"
)


method_as_function("isna isnull notna notnull", of="pandas")
method_as_function("numpy.isnan numpy.isfinite numpy.nan_to_num numpy.isin math.isnan math.isfinite")
COLUMN_METHODS.named("isna isnull is_null isNull isnan is_nan")(gives_term(missing))
COLUMN_METHODS.named("notna notnull is_not_null isNotNull isfinite is_finite")(gives_term(is_present))
COLUMN_METHODS["nan_to_num"] = gives_term(lambda term: coalesce(term, ZERO))
COLUMN_METHODS.named("duplicated is_duplicated")(gives_term(duplicate))
COLUMN_METHODS["is_unique"] = gives_term(lambda term: negate(duplicate(term)))
COLUMN_METHODS.named("unique drop_duplicates")(lambda call: replace(call.receiver, accessor="unique"))
COLUMN_METHODS.named("dropna drop_nulls")(lambda call: call.receiver.where(is_present(call.receiver.term)))
COLUMN_METHODS["issubset"] = lambda call: summarise(call.state, "all", member(call.receiver, call.arg(0) or Items()))
COLUMN_METHODS["filter"] = lambda call: call.receiver.where(truth(call.cell(0).term))


def member(cell: Cell, collection: Value) -> Cell:
    if isinstance(collection, Entries) and not collection.repeated:
        return cell.with_term(among(cell.term, collection.fixed))
    if isinstance(choices := plain(collection), tuple):
        return cell.with_term(among(cell.term, choices))
    return cell.with_term(joins.is_among(cell, collection) or opaque(cell.term, kind="boolean"))


@COLUMN_METHODS.named(_UNCHANGED)
def _unchanged(call: Call[Cell]) -> Value:
    type_ = call.arg(None, "dtype")
    return call.receiver if type_ is None else COLUMN_METHODS["astype"](call.on(call.receiver, args=[type_]))


@COLUMN_METHODS.named("alias rename")
def _alias(call: Call[Cell]) -> Value:
    return replace(call.receiver, name=next(iter(call.names(0)), call.receiver.name))


@COLUMN_METHODS.named("to_frame")
def _to_frame(call: Call[Cell]) -> Value:
    cell = call.receiver
    return Frame({next(iter(call.names(0, "name")), cell.name or "0"): cell.term}, cell.rows, cell.library)


@FUNCTIONS.named("pandas.Series polars.Series numpy.array numpy.asarray")
def _array(call: Call[None]) -> Value:
    data = call.arg(0, "data")
    if isinstance(data, Frame | Entries) or (isinstance(data, Items) and not data.repeated):
        return data
    return _unchanged(call.on(replace(call.cell(0, "data"), vector=True, library="pandas")))


@COLUMN_METHODS.named("fillna fill_null fill_nan combine_first ffill bfill interpolate forward_fill")
def _fill(call: Call[Cell]) -> Value:
    given = call.arg(0, "value")
    return call.receiver.with_term(coalesce(call.receiver.term, opaque() if given is None else as_cell(given).term))


@COLUMN_METHODS.named("where mask")
def _where(call: Call[Cell]) -> Value:
    cell, given = call.receiver, call.arg(0, "cond")
    condition = truth((given if isinstance(given, Cell) else as_cell(call.invoke(given or cell, [cell]))).term)
    kept = condition if call.name == "where" else negate(condition)
    return cell.with_term(case(kept, cell.term, call.cell(1, "other").term))


@FUNCTIONS.named("numpy.where")
def _choose(call: Call[None]) -> Value:
    return replace(_either(*map(as_column, call.args)), library="pandas") if len(call.args) == 3 else call.unknown()


@FUNCTIONS.named("numpy.select")
def _select(call: Call[None]) -> Value:
    conditions, choices = call.arg(0, "condlist"), call.arg(1, "choicelist")
    if not isinstance(conditions, Items) or not isinstance(choices, Items):
        return call.unknown()
    result = as_cell(call.arg(2, "default") or Cell(ZERO))
    for condition, choice in reversed(list(zip(conditions.fixed, choices.fixed, strict=False))):
        result = _either(as_cell(condition), as_cell(choice), result)
    return result


def _either(condition: Cell, then: Cell, otherwise: Cell) -> Cell:
    return combine(case(truth(condition.term), then.term, otherwise.term), condition, then, otherwise)


@COLUMN_METHODS.named("isin is_in")
def _isin(call: Call[Cell]) -> Value:
    return member(call.receiver, Items(call.args) if len(call.args) > 1 else call.arg(0, "values") or Items())


@COLUMN_METHODS.named("replace")
def _replace(call: Call[Cell]) -> Value:
    cell, old = call.receiver, call.arg(0, "to_replace", "old")
    if isinstance(old, Entries):
        pairs = [(key, as_cell(value).term) for key, value in old.fixed.items()]
    else:
        olds, news = as_tuple(plain(old, ...)), call.option(1, "value", "new", default=...)
        news = news if isinstance(news, tuple) else (news,) * len(olds)
        pairs = [(key, literal(new)) for key, new in zip(olds, news, strict=False)]
    if call.option(None, "regex") or any(key is ... for key, _ in pairs):
        return cell.with_term(derived("replace", cell.term, kind=cell.term.kind))
    term = cell.term
    for key, new in reversed(pairs):
        if key is None:
            term = coalesce(term, new)
        elif key in (inf, -inf):
            term = case(make(Op.INFINITE, cell.term, kind="boolean"), new, term) if key == inf else term
        else:
            term = case(compare("=", cell.term, literal(key)), new, term)
    return cell.with_term(term)


@COLUMN_METHODS.named("map apply map_elements transform")
def _map(call: Call[Cell]) -> Value:
    cell, mapper = call.receiver, call.arg(0, "arg", "func", "function")
    if mapper is not None and call.name == "map" and (mapped := joins.look_up(call.state, cell, mapper)):
        return mapped
    if isinstance(mapper, Entries):
        if mapper.repeated or not mapper.fixed:
            return unknown(cell)
        found = lookup(cell.term, mapper.fixed)
        has_default = mapper.has_default or "default" in call.kwargs
        return cell.with_term(coalesce(found, as_cell(call.value(None, "default")).term) if has_default else found)
    if mapper is None or isinstance(mapper, Cell):
        return call.unknown()
    is_polars = cell.library == "polars"  # It hands over Python's own values, with None for null.
    skips_missing = call.option(None, "na_action") == "ignore" or call.option(None, "skip_nulls", default=is_polars)
    rows = both(cell.rows, is_present(cell.term)) if skips_missing else cell.rows
    keywords = {} if is_polars else call.keywords("arg", "func", "function", "args", "na_action", "return_dtype")
    value = Cell(cell.term) if is_polars else replace(cell, vector=False)
    with call.state.assuming(rows, per_row=True):
        result = call.invoke(mapper, [value, *spelt_items(call.arg(None, "args"))], keywords)
    return cell.with_term(as_cell(result).term)


@COLUMN_METHODS.named("pipe")
@FRAME_METHODS.named("pipe transform")
def _pipe(call: Call[Any]) -> Value:
    return call.invoke(call.args[0], [call.receiver, *call.args[1:]], call.kwargs) if call.args else call.receiver


@FUNCTIONS.named("pandas.cut pandas.qcut numpy.digitize")
def _cut(call: Call[None]) -> Value:
    cell, edges = call.cell(0, "x"), call.option(1, "bins")
    call.state.require_number(cell, "the task sorts it into bins")
    if call.name != "pandas.cut" or not isinstance(edges, tuple) or len(edges) < 2:
        return cell.with_term(derived("bin", cell.term, kind="unknown"))
    right = call.option(2, "right", default=True)
    low = "<=" if right and not call.option(None, "include_lowest") else "<"
    limits = ((low, edges[0]), (">" if right else ">=", edges[-1]))
    bins = make(Op.BIN, cell.term, *map(literal, edges), value=limits)
    beyond = either(*(compare(op, cell.term, literal(edge)) for op, edge in limits if edge not in (inf, -inf)))
    call.state.need(beyond, "damage", "a value outside the task's bins becomes missing", cell.rows, bins)
    return cell.with_term(bins)


@COLUMN_METHODS.named("rank shift diff pct_change cumsum cumprod cummax cummin rolling expanding ewm cum_sum")
def _across_rows(call: Call[Cell]) -> Value:
    cell = call.receiver
    if call.name not in ("rank", "shift"):
        call.state.require_number(cell, "the task calculates with it")
    return cell.with_term(derived(call.name, cell.term, kind=cell.term.kind if call.name == "shift" else "number"))
