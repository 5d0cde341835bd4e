"""PySpark's tables and columns. Its functions are those of SQL, and most give null where they fail."""

from dataclasses import replace
from typing import Any

from sqlglot.dialects import Spark
from sqlglot.time import format_time

from prismadv.evidence.code.operations.arguments import by_column, one_or_many, own_method, spelt_entries
from prismadv.evidence.code.operations.common_shapes import gives_argument, gives_copy, gives_object
from prismadv.evidence.code.operations.dataframes import spark_records, spark_schemas
from prismadv.evidence.code.operations.dataframes.expressions import Language, fields_of, for_each_row, struct_field
from prismadv.evidence.code.operations.dataframes.frames import named_columns, without_gaps
from prismadv.evidence.code.operations.dataframes.spark_records import declared, null_when, nullable
from prismadv.evidence.code.operations.registry import FRAME_METHODS, Call
from prismadv.evidence.code.operations.scalars.text import piece
from prismadv.evidence.code.sql import functions
from prismadv.evidence.code.sql.database import Database
from prismadv.evidence.code.sql.engines import ENGINES, Site
from prismadv.evidence.code.symbolic.algebra import coalesce
from prismadv.evidence.code.symbolic.causes import is_missing
from prismadv.evidence.code.symbolic.logic import both, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, Term, derived, field, literal, make, opaque
from prismadv.evidence.code.values import Cell, Frame, Groups, Items, Value
from prismadv.evidence.code.values.derive import as_cell, plain, unknown
from prismadv.evidence.code.values.state import State
from prismadv.predicates.paths import Move

SPARK = Language("spark", "pyspark.sql.functions")
SUMMARIES = {"sum", "avg", "mean", "min", "max"}
READERS = {"csv", "parquet", "json", "orc", "load", "table"}
# In these, any text argument names a column; in the others only the first does.
_ALL_COLUMNS = {
    "coalesce", "concat", "greatest", "least", "datediff", "pow", "corr", "countdistinct", "nanvl", "log", "struct",
    "array",
}  # fmt: skip
_SQL_NAMES = {"split": "regexp_split"}
_DEFAULT_NAMES = {"explode": "col", "explode_outer": "col", "window": "window", "session_window": "session_window"}
_MESSAGE_COLUMNS = ("key", "value", "topic", "partition", "offset", "timestamp", "timestampType")


SPARK.functions["broadcast"] = gives_argument(0)
SPARK.functions.update({name: gives_object(name, "f") for name in ("udf", "pandas_udf")})
SPARK.frame_methods.named("hint checkpoint localCheckpoint observe schema load")(gives_copy())
SPARK.frame_methods["take"] = gives_copy(shape="records", library="python")
SPARK.frame_methods["dropDuplicatesWithinWatermark"] = FRAME_METHODS["dropDuplicates"]
SPARK.frame_methods.named("insertInto jdbc orc start toTable")(FRAME_METHODS["save"])
FRAME_METHODS["asDict"] = gives_copy()


def call_function(call: Call[None]) -> Value:
    """Any function that has no entry of its own."""
    name, state = call.name.lower(), call.state
    if name in _ALL_COLUMNS:
        cells = SPARK.operands(call)
    elif plain(call.arg(0)) == "*" or name in ("raise_error", "concat_ws"):
        cells = [as_cell(arg) for arg in call.args]
    else:
        cells = [*SPARK.operands(call.on(None, args=call.args[:1])), *map(as_cell, call.args[1:])]
    terms = [cell.term for cell in cells]
    if name in ("to_date", "to_timestamp") and isinstance(pattern := call.option(1, "format"), str):
        stated = spark_records.python_format(pattern) if terms[0].places else None
        terms[1:] = [literal(stated or format_time(pattern, Spark.TIME_MAPPING, Spark.TIME_TRIE))]
    site = _site(state, *cells)
    if name == "count" and terms:
        spark_records.require_fitting(state, terms[0], site.rows)  # It tests for null, but drops no row.
    if name in functions.AGGREGATES:
        return Cell(functions.summarise(site, name, terms), library="spark", name=cells[0].name if cells else None)
    # An error under `when` is raised only on that branch, which is not known yet.
    term = make(Op.RAISES) if name == "raise_error" else functions.apply(site, _SQL_NAMES.get(name, name), terms)
    result = SPARK.result(term, *cells)
    return replace(result, name=_DEFAULT_NAMES.get(name, result.name))


def call_udf(call: Call[Value], on_series: bool) -> Value:
    cells = SPARK.operands(call.on(None))
    if on_series:
        term = as_cell(call.invoke(call.receiver, [replace(cell, library="pandas") for cell in cells])).term
    else:
        term = for_each_row(call.state, lambda args: call.invoke(call.receiver, args), cells)
    return SPARK.result(term, *cells)


def _site(state: State, *cells: Cell) -> Site:
    rows = state.current_frame.rows if state.current_frame else TRUE
    return Site(state, ENGINES["spark"], both(rows, *(cell.rows for cell in cells)))


@SPARK.functions.named("col column asc desc")
def _column(call: Call[None]) -> Value:
    return SPARK.operand(call.state, call.cell(0))


@SPARK.functions.named("from_json")
def _from_json(call: Call[None]) -> Value:
    given, options = SPARK.operand(call.state, call.cell(0, "col")), spelt_entries(call.arg(2, "options"))
    settings = {key.lower(): str(plain(value, "?")) for key, value in options.items()}
    return SPARK.result(_parsed(call.state, given.term, spark_schemas.type_of(call.arg(1, "schema")), settings), given)


@functions.FUNCTIONS.named("from_json")
def _from_json_in_sql(site: Site, name: str, args: list[Term]) -> Term:
    options = [str(part.value) for part in args[-1].args] if args[2:] else []
    settings = dict(zip(map(str.lower, options[::2]), options[1::2], strict=False))
    return _parsed(site.state, args[0], spark_schemas.type_of(Cell(args[min(1, len(args) - 1)])), settings)


def _parsed(state: State, text: Term, type_: spark_schemas.Type, options: dict[str, str]) -> Term:
    place = spark_records.document(state, text)
    if place is None:
        return state.lose("from_json reads a computed text", Cell(text)).term
    if type_ is spark_schemas.UNKNOWN:
        state.lose("the schema of from_json is not spelt out", Cell(field(place)))
        type_ = spark_records.as_sampled(place)
    return spark_records.read(state, place, type_, options)


@functions.FUNCTIONS.named("map")
def _map(site: Site, name: str, args: list[Term]) -> Term:
    return make(Op.ARRAY, *args) if all(arg.is_literal for arg in args) else opaque(*args)


@functions.FUNCTIONS.named("get_json_object json_extract_scalar json_tuple")
def _extract(site: Site, name: str, args: list[Term]) -> Term:
    place = spark_records.document(site.state, args[0]) if site.engine is ENGINES["spark"] else None
    if place is None:
        return opaque(*args)
    paths = [f"$['{arg.value}']" if name == "json_tuple" else str(arg.value) for arg in args[1:] if arg.is_literal]
    terms = [term for path in paths if (term := spark_records.extract(place, path))]
    if not terms or len(terms) < len(args) - 1:
        return site.state.lose(f"the path in {name} is not a plain one", Cell(field(place))).term
    return make(Op.ARRAY, *terms) if name == "json_tuple" else terms[0]


@functions.FUNCTIONS.named("explode explode_outer get_field")
def _inside(site: Site, name: str, args: list[Term]) -> Term:
    own = declared(args[0])
    member = own and own.member(str(args[-1].value) if name == "get_field" else Move.EACH)
    return member.term if member else site.state.lose(f"{name} is not followed here", Cell(args[0])).term


@functions.FUNCTIONS.named("window session_window")
def _window(site: Site, name: str, args: list[Term]) -> Term:
    time = args[0]
    failure = null_when(time) if time.places else is_missing(time)
    site.state.need(failure, "damage", "Spark drops a row that has no event time", site.rows, time)
    return opaque(time)


@functions.FUNCTIONS.named(
    "from_unixtime unix_timestamp timestamp_seconds timestamp_millis timestamp_micros unix_to_time unix_to_str "
    "from_utc_timestamp to_utc_timestamp"
)
def _convert_time(site: Site, name: str, args: list[Term]) -> Term:
    return derived(name, args[0], kind="date") if args[0].places else opaque(*args)


@SPARK.frame_methods.named("withWatermark")
def _watermark(call: Call[Frame]) -> Value:
    time = SPARK.operand(call.state, call.cell(0, "eventTime"))
    _window(_site(call.state, time), call.name, [time.term])
    return call.receiver.copy()


@SPARK.column_methods.named("alias name")
def _alias(call: Call[Cell]) -> Value:
    cell, names = call.receiver, call.all_names()
    if cell.term.op is Op.ARRAY:
        return Frame(dict(zip(names, cell.term.args, strict=False)), cell.rows, "spark")  # Those of `json_tuple`.
    return replace(cell, name=names[0] if names else cell.name)


def summarise_groups(call: Call[Groups]) -> Value:
    """As in `groupBy("port").sum("seats")`."""
    groups, name = call.receiver, "avg" if call.name == "mean" else call.name
    cells = SPARK.operands(call.on(None))
    terms = {f"{name}({cell.name})": functions.summarise(_site(call.state, cell), name, [cell.term]) for cell in cells}
    results = {label: make(Op.WINDOW, term, kind="number") for label, term in terms.items()}
    return Frame(groups.keys | results, groups.frame.rows, "spark", spread=groups.spread)


def messages() -> Frame:
    """Kafka's, from which `from_json` takes the records."""
    return Frame({name: opaque() for name in _MESSAGE_COLUMNS}, library="spark")


def tidied(frame: Frame) -> Frame:
    """With the fields of each struct as dotted columns, and a row for each item of an exploded array."""
    result = frame.copy(columns={})
    waiting = [(name, term) for name, term in frame.columns.items() if not ("." in name and _is_field(name, term))]
    for name, term in waiting:
        result.columns[name] = nullable(term)
        if own := declared(term):
            result.rows = both(result.rows, spark_records.items_around(own.place))
            waiting += [(f"{name}.{key}", member.term) for key, member in own.members().items()]
    return result


def _is_field(name: str, term: Term) -> bool:
    own = declared(term)
    return own is not None and own.parent is not None and own.place.path.steps[-1] == name.rpartition(".")[2]


@SPARK.functions.named("expr")
def _expression(call: Call[None]) -> Value:
    frame, text = call.state.current_frame, call.option(0)
    if frame is None or not isinstance(text, str):
        return SPARK.result(opaque())
    name, term = next(iter(Database(call.state).compute(text, ENGINES["spark"], frame).items()), ("", opaque()))
    return Cell(term, frame.rows, True, "spark", name)


@SPARK.functions.named("when")
@SPARK.column_methods.named("when otherwise")
def _branch(call: Call[Any]) -> Value:
    condition, then = (call.cell(0), call.cell(1)) if call.name == "when" else (None, call.cell(0))
    if then.term.op is Op.RAISES:
        earlier = (negate(holds) for holds, _ in getattr(call.receiver, "branches", ()))
        reached = both(*earlier, condition.term if condition else TRUE)
        call.state.crash(reached, "Error", "the task raises an error otherwise", _site(call.state).rows)
        then = unknown()
    return SPARK.choose(call.receiver, condition, then)


@SPARK.column_methods.named("cast astype try_cast")
def _cast(call: Call[Cell]) -> Value:
    cell, type_ = call.receiver, str(call.option(0, "dataType"))
    return cell.with_term(functions.cast(_site(call.state, cell), cell.term, type_, lenient=call.name == "try_cast"))


@SPARK.column_methods.named("like ilike rlike contains startswith endswith substr")
def _as_function(call: Call[Cell]) -> Value:
    terms = [as_cell(arg).term for arg in (call.receiver, *call.args)]
    return call.receiver.with_term(functions.apply(_site(call.state, call.receiver), call.name, terms))


@SPARK.column_methods.named("getItem")
def _element(call: Call[Cell]) -> Value:
    cell, index = call.receiver, call.option(0)
    is_part = cell.term.op is Op.SPLIT and isinstance(index, int)
    return cell.with_term(piece(cell.term, index)) if is_part else struct_field(call)


@SPARK.frame_methods.named("select withColumn")
def _select(call: Call[Frame]) -> Value:
    """The fields of a struct are dotted columns."""
    args: list[Value] = []
    for arg in (item for given in call.args for item in one_or_many(given)):
        text = plain(arg) or getattr(arg, "name", None)
        if call.name == "select" and isinstance(text, str) and text.endswith(".*"):
            struct = call.receiver.columns.get(text[:-2])
            args.append(call.receiver.copy(columns=fields_of(call.state, struct)) if struct else call.receiver)
        elif isinstance(arg, Cell) and arg.term.op is Op.ARRAY:
            args.append(Frame({f"c{position}": part for position, part in enumerate(arg.term.args)}))
        else:
            is_name = call.name == "select" and isinstance(plain(arg), str) and text != "*"
            args.append(SPARK.operand(call.state, arg) if is_name else arg)
    result = FRAME_METHODS[call.name](call.on(call.receiver, args=args))
    assert isinstance(result, Frame)
    for name, term in list(result.columns.items()):
        result.columns |= {f"{name}.{key}": inner for key, inner in fields_of(call.state, term).items()}
    return result


@SPARK.frame_methods.named("alias")
def _alias_table(call: Call[Frame]) -> Value:
    frame = call.receiver.copy(born=call.state.when)
    if call.state.tables is not None:
        call.state.aliases[str(call.option(0, "alias"))] = frame
    return frame


@SPARK.frame_methods.named("foreachBatch")
def _for_each_batch(call: Call[Frame]) -> Value:
    call.invoke(call.arg(0, "func") or Items(), [call.receiver, unknown()])
    return Frame({}, library="spark")  # The stream's options may follow, but it writes nothing more.


@SPARK.frame_methods.named("agg")
def _aggregate(call: Call[Frame]) -> Value:
    columns = {name: cell.term for name, cell in named_columns(call, *call.args).items()}
    for name, how in spelt_entries(call.arg(0)).items():
        cell = call.state.pick(call.receiver, name)
        columns[f"{plain(how)}({name})"] = functions.summarise(_site(call.state, cell), str(plain(how)), [cell.term])
    return Frame(columns, library="spark")


@SPARK.frame_methods.named("drop dropna")
def _drop(call: Call[Frame]) -> Value:
    frame = call.receiver
    if call.name == "drop" and call.args and call.option(0) not in ("any", "all"):
        names = {plain(arg) or as_cell(arg).name for arg in call.args}
        return frame.copy(columns={name: term for name, term in frame.columns.items() if name not in names})
    # `na.drop` arrives as `drop`.
    return without_gaps(call, call.names(2, "subset"), call.option(0, "how"))


@SPARK.frame_methods.named("fill fillna")
def _fill(call: Call[Frame]) -> Value:
    """A value fills only the columns of its own type."""
    result = call.receiver.copy()
    for name, value in by_column(call.value(0, "value"), call.names(1, "subset") or result.columns).items():
        if (term := result.columns.get(name)) and term.kind in (as_cell(value).term.kind, "unknown"):
            result.columns[name] = coalesce(term, as_cell(value).term)
    return result


@SPARK.frame_methods.named("withColumns")
def _with_columns(call: Call[Frame]) -> Value:
    added = {name: as_cell(value).term for name, value in spelt_entries(call.arg(0)).items()}
    return call.receiver.copy(columns=call.receiver.columns | added)


@SPARK.frame_methods.named("foreach")
def _for_each(call: Call[Frame]) -> Value:
    function = call.arg(0, "f") or Items()
    function = own_method(function, "process") or function
    with call.state.assuming(call.receiver.rows, per_row=True):
        call.invoke(function, [call.receiver.copy(shape="row", library="python", rows=TRUE)])
    return Frame({}, library="spark")


@SPARK.frame_methods.named("foreachPartition")
def _for_each_partition(call: Call[Frame]) -> Value:
    call.invoke(call.arg(0, "f") or Items(), [call.receiver.copy(shape="records", library="python")])
    return unknown()
