"""The calls through which a task builds, finds and writes a model's objects."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

from prismadv.evidence.code.operations.arguments import own_method
from prismadv.evidence.code.operations.registry import FUNCTIONS, Call, Operations
from prismadv.evidence.code.operations.structures import containers, mappings
from prismadv.evidence.code.operations.structures.records import new_object
from prismadv.evidence.code.sql.orms import declarations, rows
from prismadv.evidence.code.sql.orms.declarations import LIBRARIES, Model, model_of
from prismadv.evidence.code.symbolic.terms import NULL, opaque
from prismadv.evidence.code.values import Cell, Entries, External, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import plain, unknown


@dataclass(eq=False)
class Query(Instance):
    """A manager, a query or a statement, on one class or table."""

    owner: Instance = field(default_factory=Instance)
    verb: str = "select"
    given: list[Value] = field(default_factory=list)  # What an insert or an update is to write.
    skips_faults: bool = False  # As `INSERT OR IGNORE` does.

    @property
    def model(self) -> Model:
        model = model_of(self.owner)
        assert model is not None
        return model


_QUERIES = Operations[Query]()
_SESSIONS = Operations[Value]()  # Methods of any object that the task does not define, by what they are given.
_MANAGERS = ("objects", "query", "_default_manager", "__table__")
# What a call stands for, where that is another name of the library's.
_ALIASES = {
    "declarative_base": "sqlalchemy.orm.DeclarativeBase",
    "flask_sqlalchemy.SQLAlchemy": "sqlalchemy",
    "flask_mongoengine.MongoEngine": "mongoengine",
}
_COMPARING = ("exact", "gt", "gte", "lt", "lte")


def follow(call: Call[Value]) -> Value | None:
    """The receiver is what is called. None leaves the call to the other tables."""
    callee, name = call.receiver, call.short_name
    if isinstance(callee, Instance):
        is_plain = callee.definition and model_of(callee) and not own_method(callee, "__init__")
        return _build(call.on(new_object(call.state, callee))) if is_plain else None
    if isinstance(callee, External) and (found := _library_call(call, callee.name)) is not None:
        return found
    if isinstance(callee, Method):
        receiver = callee.receiver
        if isinstance(receiver, Method) and receiver.name in _MANAGERS:
            receiver = receiver.receiver
        if isinstance(receiver, Instance) and (isinstance(receiver, Query) or model_of(receiver)):
            return _model_call(call.on(receiver, name))
        if not isinstance(receiver, Cell | Method) and not (isinstance(receiver, Instance) and not receiver.lineage):
            return None
    return _SESSIONS[name](call.on(callee, name)) if name in _SESSIONS and _concerns_models(call, name) else None


def _library_call(call: Call[Value], name: str) -> Value | None:
    library, last = LIBRARIES.get(name.partition(".")[0]), name.rpartition(".")[2]
    if alias := _ALIASES.get(last if library else name):
        return External(alias)
    if name == "sqlmodel.Field":
        return FUNCTIONS["pydantic.Field"](call.on(None, "pydantic.Field"))
    if library == "sqlalchemy" and last == "Table":
        return declarations.table(call.args)
    if library and call.args and isinstance(owner := call.args[0], Instance) and model_of(owner):
        if last in ("insert", "update", "delete") or (last == "select" and len(call.args) == 1):
            return Query(owner=owner, verb=last)
        if last == "get_object_or_404":
            return _find(call.on(Query(owner=owner), "get", []))
    return declarations.declaration(name, call.args, call.kwargs)


def _model_call(call: Call[Instance]) -> Value | None:
    receiver, name = call.receiver, call.name
    name = name[1:] if name[1:] in (*_QUERIES, "save") and name.startswith("a") else name
    if isinstance(receiver, Query) or receiver.definition or not receiver.bases:
        query = receiver if isinstance(receiver, Query) else Query(owner=receiver)
        return _QUERIES[name](call.on(query, name)) if name in _QUERIES else None
    if name == "__init__":
        return _build(call)
    if name in ("update_from_dict", "sqlmodel_update") and call.args:
        for key, value in rows.values_for(call.state, receiver.bases[0], call.args[0], False, False).items():
            rows.assign(call.state, receiver, key, value)
        return receiver
    if name == "save" and call.option(None, "validate") is not False:
        only = plain(call.arg(None, "update_fields", "only"), ("",)) if "update_fields" in call.kwargs else ()
        rows.save(call.state, receiver, only or ())
        return receiver
    return None


def _keywords(call: Call[Any], *own: str) -> Entries:
    if (spread := call.kwargs.get(mappings.SPREAD)) is not None and not mappings.is_mapping(spread):
        call.state.shapes.ask(spread, None)
        call.state.lose("what is given to the model is not known", spread)
        call = replace(call, kwargs=call.keywords(mappings.SPREAD))
    return cast(Entries, mappings.given_by_keyword(call, *own))


def _build(call: Call[Instance]) -> Value:
    call.state.lose("a model's positional arguments", *call.args)
    return rows.fill(call.state, call.receiver, _keywords(call))


def _each(call: Call[Any], given: Value) -> Iterator[Value]:
    """One mapping or object, or each of a list on its own rows."""
    is_list = isinstance(given, Items) or (isinstance(given, Cell) and given.term.kind == "list")
    return containers.each(call.state, containers.iterate(call.state, given) if is_list else [(given, None)])


def _look_up(call: Call[Query], *own: str) -> None:
    model = call.receiver.model
    key = next((name for name, attribute in model.columns.items() if attribute.is_key), "")
    call.state.hand_on(*call.args, *call.keywords(*own).values())
    for keyword, value in call.keywords(*own).items():
        name, _, test = keyword.partition("__")
        name = key if name == "pk" else f"{name}_id" if f"{name}_id" in model.columns else name
        if not test or test in _COMPARING:
            rows.write(call.state, model, {name: value}, "lookup")


@_QUERIES.named(
    "filter filter_by exclude where objects all using order_by limit offset options select_related prefetch_related "
    "select_for_update with_for_update only defer distinct join scalars unique returning on_conflict_do_nothing"
)
def _narrow(call: Call[Query]) -> Value:
    if call.name != "on_conflict_do_nothing":
        _look_up(call)
    if call.name == "all" and call.receiver.model.library == "sqlalchemy":
        return Items(repeated=[(rows.loaded(call.state, call.receiver.owner), opaque(kind="boolean"))])
    return call.receiver


@_QUERIES.named(
    "get get_one one scalar_one get_by_id first last one_or_none scalar scalar_one_or_none get_or_none with_id"
)
def _find(call: Call[Query]) -> Value:
    query = call.receiver
    _look_up(call)
    gives_a_tuple = query.type_name == "result" and call.name in ("one", "first", "one_or_none")
    if query.verb != "select" or query.owner.definition is None or gives_a_tuple:
        return unknown()
    is_certain = call.name in ("get_one", "one", "scalar_one", "get_by_id")
    is_certain |= call.name == "get" and query.model.library != "sqlalchemy"
    return rows.loaded(call.state, query.owner, may_be_none=not is_certain)


@_QUERIES.named("create get_or_create update_or_create")
def _create(call: Call[Query]) -> Value:
    state, class_ = call.state, call.receiver.owner
    if class_.definition is None:
        return unknown()  # A table is created.
    given = _keywords(call, "defaults", "create_defaults", "using_db")
    defaults = call.arg(None, "create_defaults", "defaults") or Entries()
    if isinstance(defaults, Entries) or mappings.is_mapping(defaults):
        mappings.spread(state, given, defaults)
    else:
        state.lose("what is given to the model is not known", defaults)
    row = rows.fill(state, new_object(state, class_), given)
    call.invoke(own_method(row, "save") or Method(row, "save"), [])
    return row if call.name == "create" else Items([row, unknown(kind="boolean")])


@_QUERIES.named("bulk_create bulk_update")
def _save_all(call: Call[Query]) -> Value:
    given = call.value(0, "objs", "objects")
    if not isinstance(given, Items) or call.option(None, "ignore_conflicts"):
        return call.lost("the rows that are written are not known")
    only = call.option(1, "fields", default=("",)) if call.name == "bulk_update" else ()
    rows.save(call.state, given, only)
    return given


@_QUERIES.named("insert insert_many replace update values")
def _state_values(call: Call[Query]) -> Value:
    query, is_alchemy = call.receiver, call.receiver.model.library == "sqlalchemy"
    if call.name == "values" and query.verb == "select":
        return unknown()
    verb = query.verb if call.name == "values" else "update" if call.name == "update" else "insert"
    given = [*call.args[:1], *[_keywords(call, "synchronize_session")] * bool(call.kwargs)]
    query = replace(query, verb=verb, given=[*query.given, *given])
    if query.model.library == "mongoengine":
        return call.lost("mongoengine validates little outside save")
    runs_later = query.model.library == "peewee" or (is_alchemy and not (call.name == "update" and given))
    return query if runs_later else _run(call.on(query, args=[]))


@_QUERIES.named("on_conflict_do_update on_duplicate_key_update on_conflict")
def _upsert(call: Call[Query]) -> Value:
    """The row to insert is checked first. What replaces an existing one depends on the table."""
    call.state.hand_on(*call.arguments)
    return replace(call.receiver, skips_faults=str(call.option(0, "action")).lower() == "ignore")


@_QUERIES.named("prefix_with on_conflict_ignore")
def _ignore_faults(call: Call[Query]) -> Value:
    return replace(call.receiver, skips_faults="REPLACE" not in str(call.option(0)).upper())


@_QUERIES.named("execute")
def _run(call: Call[Query]) -> Value:
    """The arguments are rows that come beside the statement."""
    state, query = call.state, call.receiver
    if query.verb == "select":
        return replace(query, type_name="result")
    if query.skips_faults or query.verb == "delete":
        return state.lose("the statement ignores faults", *query.given * query.skips_faults)
    inserts = query.verb == "insert" and len([*query.given, *call.args]) == 1
    for given in (*query.given, *call.args):
        is_bulk = given not in query.given
        for mapping in _each(call, given):
            values = rows.values_for(state, query.owner, mapping, inserts, is_closed=not is_bulk)
            as_objects = is_bulk and query.verb == "insert" and query.owner.definition is not None
            rows.write(state, query.model, values, "object" if as_objects else "statement")
    return unknown()


def _concerns_models(call: Call[Value], name: str) -> bool:
    if name in ("commit", "flush"):
        return bool(call.state.unflushed)
    first = call.arg(0, "instance", "instances", "statement")
    if name in ("execute", "exec", "scalar", "scalars"):
        return isinstance(first, Query)
    is_class = name in ("query", "get", "get_one") or name.endswith("mappings")
    held = [item for item, _ in first.each()] if isinstance(first, Items) else [first]
    held += [variant for _, variant in getattr(first, "variants", ())]
    return any(
        (model := model_of(item)) is not None
        and model.library == "sqlalchemy"
        and is_class == bool(getattr(item, "definition", None))
        for item in held
    )


@_SESSIONS.named("add add_all merge bulk_save_objects")
def _add(call: Call[Value]) -> Value:
    given = call.value(0, "instance", "instances")
    if call.name == "bulk_save_objects":
        rows.save(call.state, given)
        return Cell(NULL)
    for row in _each(call, given):
        if isinstance(row, Instance):
            rows.track(call.state, row)
    return given if call.name == "merge" else Cell(NULL)


_SESSIONS.named("refresh delete expunge expire")(lambda call: Cell(NULL))


@_SESSIONS.named("commit flush")
def _flush(call: Call[Value]) -> Value:
    rows.flush(call.state)
    return unknown()


@_SESSIONS.named("query get get_one bulk_insert_mappings bulk_update_mappings")
def _on_class(call: Call[Value]) -> Value:
    owner, *others = call.args
    assert isinstance(owner, Instance)
    if call.name == "query":
        return unknown() if others else Query(owner=owner)
    if call.name.startswith("get"):
        return _find(call.on(Query(owner=owner), args=others))
    return _run(call.on(Query(owner=owner, verb=call.name.split("_")[1]), args=others[:1]))


@_SESSIONS.named("execute exec scalar scalars")
def _execute(call: Call[Value]) -> Value:
    query, given = call.arg(0, "statement"), call.arg(1, "params", "parameters")
    assert isinstance(query, Query)
    result = _run(call.on(query, args=[given] if given else []))
    if query.verb != "select" or call.name == "execute":
        return result
    return _find(call.on(query, args=[])) if call.name == "scalar" else query
