"""Methods of a table that keep or drop rows and columns."""

import re
from dataclasses import replace
from typing import Any

from prismadv.evidence.code.operations.arguments import as_column, spelt_entries, spelt_items
from prismadv.evidence.code.operations.common_shapes import gives_copy
from prismadv.evidence.code.operations.conditions import duplicate, is_present
from prismadv.evidence.code.operations.dataframes.column_names import matching
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FRAME_METHODS, FUNCTIONS, Call
from prismadv.evidence.code.operations.structures import mappings, trees
from prismadv.evidence.code.operations.structures.containers import elements
from prismadv.evidence.code.symbolic.algebra import arithmetic, case, compare, missing, sum_of, truth
from prismadv.evidence.code.symbolic.groups import groupings_of, unmarked
from prismadv.evidence.code.symbolic.logic import beyond, both, either, is_about_items, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, ONE, TRUE, ZERO, Term, aggregate, literal, opaque
from prismadv.evidence.code.values import Cell, Entries, Frame, Items, Value
from prismadv.evidence.code.values.derive import as_cell, cells_in, constant, is_record, is_tree, plain, unknown
from prismadv.evidence.code.values.state import State

_UNCHANGED = (
    "copy clone head tail sample limit sort_index to_numpy reindex infer_objects convert_dtypes lazy cache persist "
    "repartition coalesce squeeze reshape toarray alias df fetchdf to_df _asdict"
)
_COLUMNWISE = (
    "fillna fill_null fill ffill bfill interpolate astype clip round abs replace isna isnull notna notnull log log1p "
    "nan_to_num sqrt map applymap isin isnan isfinite gt ge lt le eq ne"
)
_SUMMARIES = "sum mean median std var min max count nunique any all quantile"


def named_columns(call: Call[Frame], *values: Value) -> dict[str, Cell]:
    """Arguments that are column names, lists of names, or expressions."""
    found: dict[str, Cell] = {}
    for value in values:
        if isinstance(value, Items | Frame):
            found |= named_columns(call, *(value.fixed if isinstance(value, Items) else cells_in(value)))
        elif (name := plain(value)) == "*":
            found |= named_columns(call, call.receiver)
        elif isinstance(name, str):
            found[name] = call.state.pick(call.receiver, name)
        elif isinstance(value, Cell):
            found[value.name or f"_{len(found)}"] = value
    return found


def keep_rows(frame: Frame, condition: Term) -> Frame:
    return frame.copy(rows=both(frame.rows, condition))


def without_gaps(call: Call[Frame], subset: list[str], how: object) -> Frame:
    """The rows that lack none of these columns or, if `how` is "all", that do not lack them all."""
    terms = [call.state.pick(call.receiver, name).term for name in subset] or list(call.receiver.columns.values())
    return keep_rows(call.receiver, (either if how == "all" else both)(*map(is_present, terms)))


def finish(call: Call[Frame], result: Frame) -> Frame:
    if call.option(None, "inplace"):
        call.receiver.columns, call.receiver.rows, call.receiver.index = result.columns, result.rows, result.index
    return result


def frame_of(state: State, data: Value | None, names: list[str]) -> Frame:
    """The table that a constructor builds from records, columns or another table."""
    if isinstance(data, Frame):
        return data.copy(shape="table", library="pandas")
    if is_tree(data) and data.term.kind == "list":
        data = trees.items_of(state, data)
    if is_record(data) and (data.accessor == trees.DOCUMENT or not state.row_depth):
        return state.batch(origin=data.origin)
    if mappings.is_mapping(data):
        return _one_row(state, data)
    if isinstance(data, Entries):
        cells = {str(name): as_column(value) for name, value in data.fixed.items()}
        listed = {name: v.fixed for name, v in spelt_entries(data).items() if isinstance(v, Items) and plain(v)}
        kept = both(*(cell.rows for cell in cells.values()))
        return Frame({name: cell.term for name, cell in cells.items()}, kept, born=state.when, listed=listed)
    if isinstance(data, Items):
        parts = []
        for item, rows in elements(data):
            record = Entries(dict(zip(names, item.fixed, strict=False))) if isinstance(item, Items) else item
            if is_record(record) and rows is not None:
                parts.append(keep_rows(state.batch(origin=record.origin), rows))
            elif isinstance(record, Entries | Frame) or is_tree(record):
                parts.append(keep_rows(frame_of(state, record, []), rows or TRUE))
        return stack(parts)
    is_from_elsewhere = isinstance(data, Cell) and data.term.op is Op.OPAQUE and not data.term.columns
    return state.batch() if is_from_elsewhere else Frame({})


def _one_row(state: State, record: Cell | Entries) -> Frame:
    """A table that is made for each record has only the columns that this record has."""
    slots = {key: mappings.slot(state, record, key, named=False) for key in mappings.known_keys(state, record)}
    columns = {key: as_cell(own.value).term for key, own in slots.items() if own.value}
    source = mappings.source_record(record)
    place = source.term.value if source and source.term.op is Op.FIELD and not is_about_items(source.term) else None
    return Frame(columns, origin=place, born=state.when)


def stack(parts: list[Frame]) -> Frame:
    """Rows from several tables: each column is one part's or another's."""
    result = parts[0].copy() if parts else Frame({})
    for other in parts[1:8]:
        side = both(opaque(kind="boolean"), other.rows)
        for name, term in other.columns.items():
            result.columns[name] = case(side, term, result.columns.get(name, term))
        result.rows = either(result.rows, other.rows)
    return result.copy(rows=unmarked(result.rows))


@FUNCTIONS.named("DataFrame DataFrame.from_records DataFrame.from_dict json_normalize", of="pandas")
@FUNCTIONS.named("DataFrame from_dicts from_pandas", of="polars")
def _construct(call: Call[None]) -> Value:
    frame = frame_of(call.state, call.arg(0, "data"), call.names(None, "columns"))
    if isinstance(separator := call.option(None, "sep"), str):
        frame.columns = {name.replace(".", separator): term for name, term in frame.columns.items()}
    return frame.copy(library="polars") if call.name.startswith("polars") else frame


@FUNCTIONS.named("concat", of="pandas polars")
@FUNCTIONS.named("column_stack hstack concatenate vstack stack", of="numpy")
def _concatenate(call: Call[None]) -> Value:
    items = [item for item, _ in elements(call.arg(0, "objs") or Items())]
    given = (item if isinstance(item, Frame) else as_cell(item) for item in items)
    parts = [v if isinstance(v, Frame) else Frame({v.name or f"_{i}": v.term}, v.rows) for i, v in enumerate(given)]
    if call.name.startswith("numpy") or call.option(1, "axis") in (1, "columns"):
        columns = {name: term for part in parts for name, term in part.columns.items()}
        return Frame(columns, both(*(part.rows for part in parts)))
    if parts and all(isinstance(item, Cell) for item in items):
        return as_column(stack([Frame({"0": next(iter(part.columns.values()))}, part.rows) for part in parts]))
    return stack(parts)


@FRAME_METHODS.named(_UNCHANGED)
def _unchanged(call: Call[Frame]) -> Value:
    frame = call.receiver.copy(born=call.state.when)
    if call.name == "sample":
        require_rows_to_draw(call, frame.rows)
    elif call.name == "reindex":
        frame.spread = None
    type_ = call.arg(None, "dtype")
    return frame if type_ is None else _columnwise(call.on(frame, "astype", [type_]))


def require_rows_to_draw(call: Call[Any], rows: Term) -> None:
    size = call.option(0, "n")
    if type(size) is int and groupings_of(rows) and call.kwargs.keys().isdisjoint(("replace", "with_replacement")):
        too_few = compare("<", aggregate("count", rows=rows), literal(size))
        call.state.crash(too_few, "ValueError", f"the task draws {size} rows from each group")


FRAME_METHODS.named("to_pandas toPandas")(gives_copy(library="pandas"))
FRAME_METHODS.named("fetchone first")(gives_copy(shape="row", library="python"))


@FRAME_METHODS.named("reset_index to_frame")
def _reset_index(call: Call[Frame]) -> Value:
    frame = call.receiver.copy(born=call.state.when, index=(), series=None)
    name = call.option(0 if call.name == "to_frame" else None, "name")
    if call.receiver.series in frame.columns and isinstance(name, str):
        frame.columns[name] = frame.columns.pop(call.receiver.series)
    return frame


@FRAME_METHODS.named("sort_values sort orderBy nlargest nsmallest")
def _sort(call: Call[Frame]) -> Value:
    keys = call.args[1:2] if call.name.startswith("n") else call.args[:1] if call.name == "sort_values" else call.args
    call.state.use("order", *named_columns(call, *keys, call.arg(None, "by", "columns") or Items()).values())
    return call.receiver.copy()


@FRAME_METHODS.named("get")
def _get(call: Call[Frame]) -> Value:
    frame, name, default = call.receiver, call.option(0, "key"), call.cell(1, "default")
    if name not in frame.columns:
        return default if isinstance(name, str) else unknown()
    cell = call.state.pick(frame, name, required=False)
    if frame.shape == "row" and frame.library == "python" and default.term is not NULL:
        return cell.with_term(case(missing(cell.term), default.term, cell.term))
    return cell


@FRAME_METHODS.named("get_column pop")
def _get_column(call: Call[Frame]) -> Value:
    frame, name = call.receiver, str(call.option(0))
    cell = call.state.pick(frame, name)
    if call.name == "pop" and frame.shape == "table":
        frame.columns.pop(name, None)
    return cell


@FRAME_METHODS.named("keys items values")
def _view(call: Call[Frame]) -> Value:
    frame = call.receiver
    return Items([mappings.shown(call.name, constant(name), frame.cell(name)) for name in frame.columns])


@FRAME_METHODS.named("assign with_columns select withColumns withColumn insert")
def _assign(call: Call[Frame]) -> Value:
    frame = call.receiver
    result = frame.copy(columns={}) if call.name == "select" else frame if call.name == "insert" else frame.copy()
    if call.name in ("withColumn", "insert") and len(call.args) > 1:
        given = {str(plain(call.args[-2])): call.args[-1]}
    else:
        given = {**named_columns(call, *call.args), **call.kwargs}
    for name, value in given.items():
        column = value if isinstance(value, Cell | Items) else call.invoke(value, [result])
        result.columns[name] = as_column(column).term
    return result


@FRAME_METHODS.named("filter where")
def _filter(call: Call[Frame]) -> Value:
    frame = call.receiver
    if frame.library == "pandas" and not any(isinstance(arg, Cell) and arg.vector for arg in call.args):
        pattern = call.option(None, "regex") or re.escape(call.option(None, "like", default=""))
        if pattern:
            return frame.copy(columns={name: frame.columns[name] for name in matching(list(frame.columns), pattern)})
        wanted = named_columns(call, call.arg(0, "items") or frame)
        return frame.copy(columns={name: cell.term for name, cell in wanted.items()})
    return keep_rows(frame, both(*(truth(as_cell(arg).term) for arg in call.args)))


@FRAME_METHODS.named("dropna drop_nulls")
def _drop_missing(call: Call[Frame]) -> Value:
    subset = call.names(0 if call.name == "drop_nulls" else None, "subset")
    return finish(call, without_gaps(call, subset, call.option(None, "how")))


@FRAME_METHODS.named("drop_duplicates unique dropDuplicates distinct duplicated")
def _drop_duplicates(call: Call[Frame]) -> Value:
    frame = call.receiver
    keys = [call.state.pick(frame, name).term for name in call.names(0, "subset")] or list(frame.columns.values())
    repeated = duplicate(*keys)
    if call.name == "duplicated":
        return Cell(repeated, frame.rows, True, frame.library)
    return finish(call, keep_rows(frame, negate(repeated)))


@FRAME_METHODS.named("drop")
def _drop(call: Call[Frame]) -> Value:
    labels = call.cell(0, "index", "labels")
    if labels.vector and (mask := beyond(labels.rows, call.receiver.rows)) is not TRUE:
        # As in `df.drop(df[mask].index)`.
        return finish(call, keep_rows(call.receiver, negate(mask)))
    names = call.names(None, "columns") or call.all_names()
    if call.option(None, "errors") != "ignore" and call.receiver.library != "spark":
        for name in names:
            call.state.pick(call.receiver, name)
    return finish(call, call.receiver.copy(columns={k: v for k, v in call.receiver.columns.items() if k not in names}))


@FRAME_METHODS.named("rename withColumnRenamed")
def _rename(call: Call[Frame]) -> Value:
    frame, mapper = call.receiver, call.arg(None, "columns") or call.arg(0)
    if frame.series and isinstance(label := plain(mapper), str):
        columns = {label if name == frame.series else name: term for name, term in frame.columns.items()}
        return frame.copy(columns=columns, series=label)

    def renamed(name: str) -> str:
        if call.name == "withColumnRenamed":
            return str(call.option(1)) if name == call.option(0) else name
        if isinstance(mapper, Entries):
            return str(plain(mapper.fixed.get(name), name))
        return str(plain(mapper and call.invoke(mapper, [constant(name)]), name))

    return finish(call, frame.copy(columns={renamed(name): term for name, term in frame.columns.items()}))


@FRAME_METHODS.named(_COLUMNWISE)
def _columnwise(call: Call[Frame]) -> Value:
    frame, first = call.receiver, call.arg(0, "value", "dtype")
    name = {"fill": "fillna", "applymap": "map"}.get(call.name, call.name)
    per_column = first.fixed if isinstance(first, Entries) and set(first.fixed) <= set(frame.columns) else None
    if name == "astype":
        named_columns(call, constant(list(per_column or ())))
    elif name == "fillna" and isinstance(first, Frame):
        # As in `df.fillna(df.median())`.
        per_column = {column: first.cell(column) for column in first.columns}
    result = frame.copy()
    for column in call.names(None, "subset") or map(str, per_column or frame.columns):
        if column in frame.columns:
            args = [per_column[column], *call.args[1:]] if per_column else call.args
            result.columns[column] = as_cell(COLUMN_METHODS[name](call.on(frame.cell(column), name, args))).term
            if result.columns[column].op is Op.COALESCE:
                # A model may take the table without any expression naming the filled column.
                call.state.step(result.columns[column])
    return finish(call, result)


@FRAME_METHODS.named(_SUMMARIES)
def _summary(call: Call[Frame]) -> Value:
    frame = call.receiver
    if call.name == "count" and frame.library == "spark":
        return Cell(aggregate("count", rows=frame.rows))
    if frame.series in frame.columns:
        return COLUMN_METHODS[call.name](call.on(frame.cell(frame.series)))
    cells = cells_in(frame)
    is_by_row, are_summaries = call.option(0, "axis") in (1, "columns"), not any(cell.term.per_row for cell in cells)
    if call.name in ("any", "all") and (is_by_row or are_summaries):
        term = (either if call.name == "any" else both)(*(truth(cell.term) for cell in cells))
        return Cell(term, frame.rows, True, frame.library) if is_by_row else Cell(term)
    if not is_by_row:
        if call.name == "sum" and cells and are_summaries:
            return Cell(sum_of(cell.term for cell in cells))
        summaries = {str(cell.name): as_cell(COLUMN_METHODS[call.name](call.on(cell))).term for cell in cells}
        return frame.copy(columns=summaries, rows=TRUE)
    for cell in cells:
        call.state.require_number(cell, "the task calculates with it")
    term = opaque(*(arithmetic("*", cell.term, ONE) for cell in cells), ZERO, kind="number")
    return Cell(term, frame.rows, True, frame.library)


@FRAME_METHODS.named("corr cov")
def _correlations(call: Call[Frame]) -> Value:
    frame = call.receiver
    numbers = [frame.cell(name) for name, term in frame.columns.items() if term.kind == "number"]
    for cell in numbers if not call.option(None, "numeric_only") else ():
        call.state.require_number(cell, "the task correlates it")
    if len(numbers) == 2:
        return COLUMN_METHODS[call.name](call.on(numbers[0], args=[numbers[1]]))
    return frame.copy(columns={str(cell.name): aggregate("fit", cell.term, rows=frame.rows) for cell in numbers})


@FRAME_METHODS.named("apply")
def _apply(call: Call[Frame]) -> Value:
    frame, function = call.receiver, call.arg(0, "func") or Cell(NULL)
    keywords = call.keywords("func", "axis", "args", "result_type", "raw")
    if call.option(1, "axis") not in (1, "columns"):
        each = {name: call.invoke(function, [frame.cell(name)], keywords) for name in frame.columns}
        return frame.copy(columns={name: as_cell(value).term for name, value in each.items()})
    with call.state.assuming(frame.rows, per_row=True):
        row = frame.copy(shape="row", rows=TRUE, born=call.state.when)
        result = call.invoke(function, [row, *spelt_items(call.arg(None, "args"))], keywords)
    if isinstance(result, Items):
        result = Entries(dict(enumerate(result.fixed)))
    if isinstance(result, Entries | Frame):
        return frame_of(call.state, result, []).copy(rows=frame.rows)
    return replace(as_cell(result), rows=frame.rows, vector=True, library=frame.library)


@FRAME_METHODS.named("iterrows")
def _iterrows(call: Call[Frame]) -> Value:
    frame = call.receiver
    return Items(repeated=[(Items([unknown(), frame.copy(shape="row", rows=TRUE)]), frame.rows)])


@FRAME_METHODS.named("itertuples to_dict to_dicts iter_rows rows collect toLocalIterator fetchall to_records")
def _records(call: Call[Frame]) -> Value:
    frame = call.receiver
    if frame.shape == "row" or (call.name == "collect" and frame.library == "polars"):
        return frame.copy()
    return frame.copy(shape="records", library="pandas" if frame.library == "pandas" else "python")
