"""Reading the batch from a file, writing or sending results, and reading back what an earlier stage stored."""

import re
from dataclasses import replace

from prismadv.evidence.code.operations.arguments import by_column
from prismadv.evidence.code.operations.common_shapes import gives_copy
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FOREIGN_METHODS, FRAME_METHODS, FUNCTIONS, Call
from prismadv.evidence.code.operations.scalars.conversions import cast, to_date
from prismadv.evidence.code.operations.structures import trees
from prismadv.evidence.code.symbolic.algebra import coalesce
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, literal, make
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Function, Items, Value
from prismadv.evidence.code.values.derive import constant, is_record, is_tree, plain, unknown
from prismadv.evidence.code.values.inputs import Message, new_read
from prismadv.evidence.code.values.state import State
from prismadv.suites.suite import PANDAS_NULLS

_FORMATS = ["csv", "table", "parquet", "json", "ndjson", "feather", "ipc", "excel", "sql", "sql_query"]
_WRITERS = (
    "to_csv to_parquet to_json to_excel to_sql to_feather to_html to_markdown to_string write_csv write_parquet "
    "write_json write_ndjson sink_parquet sink_csv csv parquet json save saveAsTable show to_pickle"
)
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w*$")
_MODE = re.compile(r"[rwxbt+]{1,3}|utf-?8|\.?", re.I)
_PICKLERS = "pickle joblib dill cloudpickle"


@FUNCTIONS.named(*(f"{reader}_{kind}" for reader in ("pandas.read", "polars.read", "polars.scan") for kind in _FORMATS))
def _read(call: Call[None]) -> Value:
    state = call.state
    frame = _stored(state, call.arg(0, "filepath_or_buffer", "path"))
    if not isinstance(frame, Frame) or not call.name.startswith(frame.library):
        frame = state.batch("pandas" if call.name.startswith("pandas") else "polars", new_read(state, call.option(0)))
    elif call.name.endswith("csv"):
        # The file does not say that a number was held as text.
        frame.columns = {name: term.args[0] if term.op is Op.TEXT else term for name, term in frame.columns.items()}
    keeps_defaults = all(call.option(None, option, default=True) for option in ("na_filter", "keep_default_na"))
    if call.name in ("pandas.read_csv", "pandas.read_table") and frame.columns and keeps_defaults:
        state.flow.nulls.update(PANDAS_NULLS)
    state.flow.nulls.update(call.names(None, "na_values", "null_values") if frame.columns else ())
    if wanted := call.names(None, "usecols", "columns"):
        frame.columns = {name: state.pick(frame, name).term for name in wanted}
    elif isinstance(keeps := call.arg(None, "usecols"), Function):
        unwanted = {name for name in frame.columns if plain(call.invoke(keeps, [constant(name)])) is False}
        frame.columns = {name: term for name, term in frame.columns.items() if name not in unwanted}
    for name, type_ in by_column(call.arg(None, "dtype", "schema_overrides") or Entries(), frame.columns).items():
        if name in frame.columns:
            frame.columns[name] = cast(state, frame.cell(name), type_).term
    for name in call.names(None, "parse_dates"):
        frame.columns[name] = to_date(state, state.pick(frame, name), call.option(None, "date_format")).term
    for name in call.names(None, "index_col"):
        state.use("join", key := state.pick(frame, name))
        frame.index += (key.term,)
    return frame if call.cell(None, "chunksize").term is NULL else Items([frame])


@FUNCTIONS.named("csv.DictReader")
def _read_text_records(call: Call[None]) -> Value:
    frame = call.state.batch("python", origin=call.state.line)
    texts = {name: coalesce(make(Op.TEXT, term, kind="text"), literal("")) for name, term in frame.columns.items()}
    return frame.copy(columns=texts, shape="records")


@FUNCTIONS.named("load loads", of="json orjson ujson simplejson rapidjson bson.json_util")
def _read_json(call: Call[None]) -> Value:
    state, given = call.state, call.cell(0)
    if is_record(given):
        return given
    if is_tree(given):
        return trees.parsed_json(state, given)
    if given.term.places and all(place.parent is None for place in given.term.places):
        return state.record(origin=Message("decoded", 0))
    if given.term.columns or given.term.is_literal:
        state.require_present(given, "TypeError", "the task parses it as JSON")
        return call.unknown()
    record = state.record(origin=state.line)
    return replace(record, accessor=trees.DOCUMENT) if is_record(record) and not state.row_depth else record


@FRAME_METHODS.named(_WRITERS)
def _write_frame(call: Call[Frame]) -> Value:
    frame = call.receiver
    call.state.use("output", frame)
    if call.name in ("to_csv", "to_parquet", "to_feather", "to_pickle"):
        is_whole = frame.columns and not frame.index and call.kwargs.keys().isdisjoint({"mode", "header", "na_rep"})
        _store(call.state, call.arg(0, "path_or_buf", "path"), frame if is_whole else None)
    return unknown()


# These say how a table is read, written or shown.
FRAME_METHODS.named("format option options mode outputMode trigger queryName partitionBy unpersist")(gives_copy())
FRAME_METHODS.named("printSchema explain info describe")(gives_copy())


@COLUMN_METHODS.named("to_csv to_json to_dict")
def _write_column(call: Call[Cell]) -> Value:
    cell = call.receiver
    call.state.use("output", cell)
    if call.name == "to_dict" and call.state.tables is not None and len(cell.index) == 1:
        return Entries(repeated=[(Cell(cell.index[0]), Cell(cell.term, cell.rows))], born=call.state.when)
    return unknown(cell)


@FUNCTIONS.named("dumps", of="json orjson ujson simplejson")
@FUNCTIONS.named("print display pprint.pprint json.dump numpy.save numpy.savetxt")
@FOREIGN_METHODS.named("write writerow writerows writelines info debug warning error exception")
def _write(call: Call[None]) -> Value:
    call.state.use("output", *call.args)
    return unknown(kind="text") if call.short_name == "dumps" else Cell(NULL)


@FOREIGN_METHODS.named("to_pandas toPandas to_polars")
def _take_table(call: Call[None]) -> Value:
    """Some other library hands over a table, as the gate's own client does."""
    return call.state.batch("polars" if call.name == "to_polars" else "pandas", origin=call.state.line)


@FOREIGN_METHODS.named("plot bar barh hist scatter boxplot histplot countplot barplot lineplot heatmap text format")
@FOREIGN_METHODS.named("produce send send_and_wait")
@FUNCTIONS.named("bytewax.connectors.kafka.KafkaSinkMessage")
def _show_or_send(call: Call[None]) -> Value:
    """These take a missing value in their stride."""
    call.state.use("output", *call.arguments)
    return unknown(*call.args, kind="text") if call.name == "format" else unknown()


def _file(state: State, path: Value | None) -> frozenset[str] | None:
    """A file is known by the parts of its path that the code spells out, which must include its name."""
    parts = {part for text in (state.texts_in(path) if path else ()) for part in text.split("/")}
    return frozenset(p for p in parts if not _MODE.fullmatch(p)) if any(map(_FILE_NAME.search, parts)) else None


def _store(state: State, path: Value | None, value: Value | None) -> None:
    """None stands for content that is not known."""
    if (file := _file(state, path)) is not None:
        state.stored[file] = value.copy() if isinstance(value, Frame) else value


def _stored(state: State, path: Value | None) -> Value | None:
    file = _file(state, path) if state.stored else None
    value = None if file is None else state.stored.get(file)
    return value.copy(born=state.when) if isinstance(value, Frame) else value


@FUNCTIONS.named("dump", of=_PICKLERS)
def _dump(call: Call[None]) -> Value:
    value = call.value(0, "obj", "value")
    _store(call.state, call.arg(1, "file", "filename"), value)
    call.state.hand_on(value)
    if getattr(value, "type_name", "") == "Estimator":
        call.state.stored_estimators[value] = call.state.line
    else:
        call.state.lose("it is pickled, perhaps for another script", value)
    return unknown()


@FUNCTIONS.named("load", of=_PICKLERS)
@FUNCTIONS.named("pandas.read_pickle")
def _load(call: Call[None]) -> Value:
    loaded = _stored(call.state, call.arg(0, "file", "filename"))
    return loaded or call.state.lose("it is unpickled", External(call.name), *call.args)
