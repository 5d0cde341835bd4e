"""Operations that treat columns as keys: groups, joins, indexes and pivots."""

from dataclasses import replace

from prismadv.evidence.code.operations.common_shapes import gives_argument
from prismadv.evidence.code.operations.conditions import duplicate
from prismadv.evidence.code.operations.dataframes.frames import finish, named_columns, require_rows_to_draw, stack
from prismadv.evidence.code.operations.dataframes.joins import holds_own, join_tables
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FRAME_METHODS, FUNCTIONS, GROUP_METHODS, Call
from prismadv.evidence.code.operations.structures.aggregates import NUMERIC, OTHER, summarise
from prismadv.evidence.code.operations.structures.dispatch import lookup
from prismadv.evidence.code.symbolic.algebra import compare, truth
from prismadv.evidence.code.symbolic.causes import is_missing
from prismadv.evidence.code.symbolic.groups import Grouping, unmarked
from prismadv.evidence.code.symbolic.logic import both, exists, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import Term, aggregate, literal, make, opaque
from prismadv.evidence.code.values import Cell, Entries, Frame, Groups, Items, Value
from prismadv.evidence.code.values.derive import as_cell, constant, plain, unknown
from prismadv.evidence.code.values.inputs import origin_of_join
from prismadv.evidence.code.values.state import State


def group(state: State, frame: Frame, keys: dict[str, Cell], drops_missing: bool, binned: bool = False) -> Groups:
    state.use("group", *keys.values())
    for key in keys.values() if drops_missing else ():
        state.need(is_missing(key.term), "damage", "grouping drops the rows that lack it", frame.rows)
    terms = {name: key.term for name, key in keys.items()}
    by = () if binned or frame.origin is None else tuple(terms.values())
    return Groups(frame, terms, mark=Grouping(by, frame.rows, frame.library, bool(drops_missing)).mark)


def per_group(state: State, function: Value, cell: Cell) -> Term:
    name = plain(function) or getattr(function, "name", "").rpartition(".")[2]
    result = make(Op.WINDOW, summarise(state, str(name), cell).term, kind="number")
    if name in ("std", "var", "sem") and result.grouped:
        # One value has no deviation, which is often just what the result should say.
        alone = compare("<", summarise(state, "count", cell).term, literal(2))
        state.need(alone, "handled", "the task takes the deviation of each group", cell.rows, result)
    return result


def join(state: State, left: Frame, right: Frame, keys: list[tuple[Cell, Cell]], validate: str = "") -> Frame:
    state.use("join", *(cell for pair in keys for cell in pair))
    is_unique = validate.startswith(("1", "one")), validate.endswith(("1", "one"))
    for side, (frame, other) in enumerate([(left, right), (right, left)]):
        terms = [pair[side].term for pair in keys]
        if is_unique[side]:
            state.crash(duplicate(*terms), "MergeError", "the join checks that its key is unique", frame.rows)
        elif terms and frame.origin is not None and frame.origin == other.origin and side == 1:
            state.need(duplicate(*terms), "damage", "a repeated key multiplies rows in the join", frame.rows)
        if not other.columns:
            for term in terms:
                state.need(is_missing(term), "damage", "a row without it finds no partner in the join", frame.rows)
    if holds_own(right) and not holds_own(left):
        return right.copy(columns=left.columns | right.columns)
    return left.copy(columns=right.columns | left.columns, origin=origin_of_join(state, left.origin, right.origin))


@FRAME_METHODS.named("groupby group_by groupBy resample")
def _group_by(call: Call[Frame]) -> Value:
    frame = call.receiver
    given = [] if call.name == "resample" else call.args[:1] if frame.library == "pandas" else call.args
    keys = named_columns(call, *given, call.arg(None, "by", "on") or Items())
    drops_missing = frame.library == "pandas" and call.option(None, "dropna", default=True)
    # A `Grouper` puts times into bins.
    has_times = frame.library == "pandas" and any(key.term.kind == "date" for key in keys.values())
    groups = group(call.state, frame, keys, drops_missing, binned=call.name == "resample" or has_times)
    return replace(groups, as_index=frame.library == "pandas" and bool(call.option(None, "as_index", default=True)))


FUNCTIONS["pandas.Grouper"] = gives_argument(0, "key")
FUNCTIONS["pandas.NamedAgg"] = lambda call: Items([call.cell(0, "column"), call.value(1, "aggfunc")])


@COLUMN_METHODS.named("groupby resample")
def _group_column(call: Call[Cell]) -> Value:
    cell, key = call.receiver, call.cell(0, "by")
    groups = group(call.state, Frame({"value": cell.term}, cell.rows), {key.name or "key": key}, drops_missing=True)
    return replace(groups, selected="value")


@GROUP_METHODS.named(*NUMERIC, *OTHER, "agg aggregate describe")
def _aggregate(call: Call[Groups]) -> Value:
    groups, frame, state = call.receiver, call.receiver.frame, call.state
    given = call.args if call.name in ("agg", "aggregate") else [constant(call.name)]
    targets = [groups.selected] if groups.selected else [name for name in frame.columns if name not in groups.keys]
    wanted: dict[str, tuple[str, Value]] = {}
    results: dict[str, Term] = {}
    for function in given:
        if isinstance(function, Entries):
            for name, how in function.fixed.items():
                wanted[str(name)] = (str(name), how.fixed[0] if isinstance(how, Items) and how.fixed else how)
        elif isinstance(function, Cell) and not function.term.is_literal:
            results[function.name or "value"] = make(Op.WINDOW, function.term, kind="number")
        elif isinstance(function, Items):
            wanted |= {str(plain(how)): (target, how) for how in function.fixed for target in targets[:1]}
        elif call.name not in ("size", "len", "count") or groups.selected:
            summed = (target for target in targets if groups.selected or frame.columns[target].kind == "number")
            wanted |= {target: (target, function) for target in summed}
    for name, spec in call.kwargs.items() if call.name.startswith("agg") else ():
        if isinstance(spec, Items) and len(spec.fixed) == 2:
            wanted[name] = (str(plain(spec.fixed[0])), spec.fixed[1])
        elif isinstance(spec, Cell) and not spec.term.is_literal:
            results[name] = make(Op.WINDOW, spec.term, kind="number")
        elif groups.selected:
            wanted[name] = (groups.selected, spec)
    for name, (source, summary) in wanted.items():
        cell = state.pick(groups.one, source)
        if hasattr(summary, "name"):
            results[name] = per_group(state, summary, cell)
        else:
            results[name] = make(Op.WINDOW, as_cell(call.invoke(summary, [cell])).term, kind="number")
    if not results and (call.name in ("size", "len") or (call.name == "count" and frame.library != "pandas")):
        size = make(Op.WINDOW, aggregate("count", rows=groups.one.rows), kind="number")
        results[str(call.option(0, "name", default=call.name))] = size
    is_single = call.name == "size" or (groups.selected is not None and list(results) == [groups.selected])
    series = next(iter(results), None) if is_single and groups.as_index else None
    summed_up = Frame({**groups.keys, **results}, frame.rows, frame.library, born=state.when)
    return summed_up.copy(levels=tuple(groups.keys), series=series, spread=groups.spread)


@GROUP_METHODS.named(
    "transform rank cumsum cumcount shift diff pct_change ngroup ffill bfill rolling value_counts unique"
)
def _within_groups(call: Call[Groups]) -> Value:
    groups = call.receiver
    if groups.selected is None and call.name in ("transform", "ffill", "bfill", "shift", "diff", "cumsum"):
        names = [name for name in groups.frame.columns if name not in groups.keys]
        each = {name: _within_groups(call.on(replace(groups, selected=name))) for name in names}
        return groups.frame.copy(columns={name: as_cell(value).term for name, value in each.items()})
    if groups.selected is None:
        return Cell(opaque(kind="number"), groups.frame.rows, True, groups.frame.library)
    cell, function = call.state.pick(groups.frame, groups.selected), call.arg(0, "func")
    if call.name != "transform" or function is None:
        return COLUMN_METHODS[call.name](call.on(cell)) if call.name in COLUMN_METHODS else unknown(cell)
    one = replace(cell, rows=groups.one.rows)
    if isinstance(function, Cell):
        return cell.with_term(per_group(call.state, function, one))
    return cell.with_term(make(Op.WINDOW, as_cell(call.invoke(function, [one])).term, kind="number"))


@GROUP_METHODS.named("apply map_groups filter head tail sample")
def _per_group(call: Call[Groups]) -> Value:
    groups = call.receiver
    subject = groups.one if groups.selected is None else call.state.pick(groups.one, groups.selected)
    if call.name == "sample":
        require_rows_to_draw(call, subject.rows)
    if call.name in ("head", "tail", "sample") or not call.args:
        return groups.frame.copy()
    result = call.invoke(call.args[0], [subject])
    if call.name == "filter":
        kept = truth(as_cell(result).term)
        # As a value of its own, the test is not taken for one of each row.
        whole = make(Op.WINDOW, kept, kind="boolean") if kept.grouped else opaque(kind="boolean")
        return groups.frame.copy(rows=both(groups.frame.rows, whole))
    return result.copy(rows=unmarked(result.rows)) if isinstance(result, Frame) else groups.frame.copy()


@GROUP_METHODS.named("pivot")
def _pivot_groups(call: Call[Groups]) -> Value:
    """Spark's, which has each column whose value it is given."""
    key = call.state.pick(call.receiver.frame, str(call.option(0, "pivot_col")))
    call.state.use("group", key)
    cells = Grouping((), call.receiver.frame.rows, "spark")
    return replace(call.receiver, mark=cells.mark, spread=None if call.arg(1, "values") else _spread([key.term]))


@FRAME_METHODS.named("unstack")
def _unstack(call: Call[Frame]) -> Value:
    frame, level = call.receiver, call.option(0, "level", default=-1)
    levels = frame.levels if frame.series in frame.columns else ()
    name = levels[level] if isinstance(level, int) and -len(levels) <= level < len(levels) else level
    if name not in levels or name not in frame.columns:
        call.lost()
        return frame.copy()
    return frame.copy(series=None, spread=_spread([frame.columns[name]]))


def _spread(keys: list[Term]) -> Term | None:
    """Bins and declared categories get their columns even without a row."""
    return keys[0] if len(keys) == 1 and keys[0].op is Op.COLUMN and keys[0].kind == "text" else None


@GROUP_METHODS.named("get_group")
def _get_group(call: Call[Groups]) -> Value:
    frame, keys = call.receiver.frame, list(call.receiver.keys.values())
    if len(keys) != 1 or call.option(0) is None:
        return frame.copy()
    rows = both(frame.rows, compare("=", keys[0], call.cell(0).term))
    call.state.crash(negate(exists(rows)), "KeyError", "the task takes this group")
    return frame.copy(rows=rows)


@FRAME_METHODS.named("merge join")
def _merge(call: Call[Frame]) -> Value:
    left, other = call.receiver, call.arg(0, "right", "other")
    right = other if isinstance(other, Frame) else Frame({})
    if isinstance(other, Cell) and other.name:
        right = Frame({other.name: other.term}, index=other.index)
    if call.name != "merge_asof" and (between := join_tables(call, right)) is not None:
        return between
    shared = call.names(1 if call.name == "join" else None, "on")
    pairs = zip(call.names(None, "left_on") or shared, call.names(None, "right_on") or shared, strict=False)
    keys = [(call.state.pick(left, a), call.state.pick(right, b)) for a, b in pairs]
    joined = join(call.state, left, right, keys, str(call.option(None, "validate", default="")))
    if len(keys) == 1 and call.option(None, "how") == "left" and (known := right.listed.get(keys[0][1].name or "")):
        # A table that the code spells out is a lookup by another name.
        for name in right.listed.keys() - left.columns.keys():
            table = dict(zip(map(plain, known), right.listed[name], strict=False))
            joined.columns[name] = lookup(keys[0][0].term, table)
    return joined


@FUNCTIONS.named("pandas.merge pandas.merge_asof pandas.pivot pandas.pivot_table pandas.melt")
def _as_method(call: Call[None]) -> Value:
    frame, name = call.arg(0, "left", "data"), call.short_name
    method = FRAME_METHODS[name.removesuffix("_asof")]
    return method(call.on(frame if isinstance(frame, Frame) else Frame({}), name, call.args[1:]))


@FRAME_METHODS.named("set_index")
def _set_index(call: Call[Frame]) -> Value:
    frame = call.receiver
    keys = named_columns(call, call.arg(0, "keys") or Items()).values()
    call.state.use("join", *keys)
    repeated = duplicate(*(key.term for key in keys))
    if call.option(None, "verify_integrity"):
        call.state.crash(repeated, "ValueError", "the index must be unique", frame.rows)
    elif frame.origin is not None and all(key.term.kind != "date" for key in keys):
        call.state.need(repeated, "damage", "the task finds rows by this index", frame.rows)
    return finish(call, frame.copy(index=tuple(key.term for key in keys)))


@FRAME_METHODS.named("pivot pivot_table")
def _pivot(call: Call[Frame]) -> Value:
    frame = call.receiver
    keys = named_columns(call, *(call.arg(None, name) or Items() for name in ("index", "columns", "on")))
    keys |= named_columns(call, *call.args[: frame.library == "polars"])
    values = named_columns(call, call.arg(None, "values") or Items())
    if call.name == "pivot" and frame.origin is not None and "aggregate_function" not in call.kwargs:
        repeated = duplicate(*(key.term for key in keys.values()))
        call.state.crash(repeated, "ValueError", "a pivot takes one row a cell", frame.rows)
    if call.name == "pivot_table":
        group(call.state, frame, keys, drops_missing=True)
        for cell in values.values():
            per_group(call.state, call.arg(None, "aggfunc") or constant("mean"), cell)
    cells = {**keys, **values}
    across = named_columns(call, call.arg(0 if frame.library == "polars" else None, "columns", "on") or Items())
    return Frame(
        {name: make(Op.WINDOW, cell.term, kind=cell.term.kind) for name, cell in cells.items()},
        frame.rows,
        spread=None if "on_columns" in call.kwargs else _spread([cell.term for cell in across.values()]),
    )


@FRAME_METHODS.named("melt")
def _melt(call: Call[Frame]) -> Value:
    frame = call.receiver
    kept = {name: cell.term for name, cell in named_columns(call, call.arg(0, "id_vars") or Items()).items()}
    melted = named_columns(call, call.arg(1, "value_vars") or frame)
    values = stack([Frame({"value": cell.term}) for name, cell in melted.items() if name not in kept])
    added = {
        call.option(None, "var_name", default="variable"): opaque(kind="text"),
        call.option(None, "value_name", default="value"): values.columns.get("value", opaque()),
    }
    return Frame(kept | added, frame.rows, frame.library, born=call.state.when)


@FUNCTIONS.named("pandas.crosstab")
def _crosstab(call: Call[None]) -> Value:
    keys = {str(index): call.cell(index) for index in range(2)}
    group(call.state, Frame({}), keys, drops_missing=True)
    return call.unknown()
