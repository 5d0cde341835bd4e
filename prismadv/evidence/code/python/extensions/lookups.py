"""Lookups in files that travel with the task, and in its other tables."""

import ast

from prismadv.evidence.code.lookups import files, keys
from prismadv.evidence.code.lookups.files import listed
from prismadv.evidence.code.operations.frameworks.clients import Consumer
from prismadv.evidence.code.operations.frameworks.objects import subscribe
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.operations.structures.dispatch import lookup
from prismadv.evidence.code.python.walk import Evaluate, Follow, Walk
from prismadv.evidence.code.several_tables import key_name
from prismadv.evidence.code.symbolic.algebra import outside
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Items, Method, Value
from prismadv.evidence.code.values.derive import as_cell, cells_in, constant, for_each, is_unknown, unknown
from prismadv.evidence.code.values.state import State, replaced

# These take a file, or its path as their last argument, and give the same file.
_OF_A_FILE = {
    "open", "Path", "PurePath", "join", "joinpath", "with_name", "str", "abspath", "realpath", "normpath", "resolve",
    "absolute", "read", "read_text", "read_bytes", "decode",
}  # fmt: skip
_CASTS = {"str": str, "int": int, "float": float}
_MAKERS = ast.Dict | ast.DictComp | ast.SetComp | ast.List | ast.ListComp | ast.Call


def settle(state: State) -> None:
    state.flow.needs[:] = map(state.flow.citing_the_file, state.flow.needs)
    for collection, site in state.sites.items():
        state.flow.fills.setdefault(site, set()).update(_keys_from_the_batch(state, collection))


def evaluate(walk: Walk, proceed: Evaluate, node: ast.expr) -> Value:
    state = walk.state
    if state.tables is None or not isinstance(node, _MAKERS | ast.Compare):
        return proceed(node)
    # A helper may make several dicts or consumers, which its callers tell apart.
    with replaced(state, within=(*state.within, (walk.scope.file, node.lineno, node.col_offset))):
        if isinstance(value := proceed(node), Entries | Items):
            state.sites.setdefault(value, state.within)
    return _topic_test(walk, node, value) if isinstance(node, ast.Compare) else value


def _topic_test(walk: Walk, test: ast.Compare, result: Value) -> Value:
    """The name of a topic is seldom a constant, but its setting is mostly named after its table."""
    tables, (op, *more) = walk.state.tables, test.ops
    if tables is None or tables.own is None or more or not is_unknown(result):
        return result
    topic, other = sorted(map(ast.unparse, (test.left, *test.comparators)), key=lambda side: not _is_topic(side))
    if not _is_topic(topic) or (table := tables.mentioned([other])) is None:
        return result
    return constant((table == tables.own) == isinstance(op, ast.Eq | ast.In))


def follow(walk: Walk, proceed: Follow, callee: Value, call: Call[None]) -> Value:
    if isinstance(callee, External | Method) and walk.state.has_lookups:
        with walk.contained():
            if result := _method(walk, callee.receiver, call) if isinstance(callee, Method) else _function(call):
                return result
    return proceed(callee, call)


def _function(call: Call[None]) -> Value | None:
    name, own = call.short_name, listed(call.arg(0))
    path = call.args[-1] if call.args and name != "open" else call.arg(0)
    if name in _OF_A_FILE and (file := files.file_of(call.state, path)):
        return file.cell()
    if call.name == "pandas.merge" and call.args and isinstance(left := call.args[0], Frame):
        return _of_a_frame(left, call.on(None, "merge", call.args[1:]))
    if own is None or own.is_unread:
        return files.read(call)
    if call.name in _CASTS:
        return own.converted(_CASTS[call.name]).cell()
    if call.name in ("pandas.DataFrame", "polars.DataFrame") and not call.kwargs:
        return files.as_frame(own, "pandas" if call.name.startswith("pandas") else "polars")
    return call.args[0] if call.name == "dict" and not call.kwargs and keys.is_dict(call.args[0]) else None


def _method(walk: Walk, receiver: Value, call: Call[None]) -> Value | None:
    state, name, own, first = walk.state, call.name, listed(receiver), call.arg(0)
    if name in _OF_A_FILE and not isinstance(receiver, Frame):
        path = call.args[-1] if name in ("joinpath", "with_name") and call.args else receiver
        if file := files.file_of(state, path):
            return file.cell()
    if name == "subscribe" and isinstance(receiver, Consumer):
        subscribe(state, receiver.source, filter(None, [call.arg(0, "topics")]))
    if name in ("Table", "GlobalTable") and state.tables and "default" not in call.kwargs and walk.reads_kafka:
        return Entries()
    if name == "get" and first is not None and not as_cell(receiver).vector:
        return keys.get(state, receiver, first, call.arg(1, "default"))
    if isinstance(receiver, Frame):
        return _of_a_frame(receiver, call)
    if isinstance(receiver, Cell) and receiver.term.per_row and first is not None and receiver.vector:
        if name in ("isin", "is_in"):
            return keys.contains(state, first, receiver)
        return keys.mapped(state, receiver, first) if name == "map" else None
    if own is None or own.is_unread or call.args:
        return None
    if as_cell(receiver).vector:
        if name == "to_dict" and own.index:
            return Entries(repeated=[(own.index.cell(), own.cell())])
        return receiver if name == "unique" else None
    if name in ("keys", "values", "items"):
        key, value = own.then(dict.keys).cell(), own.then(dict.values).cell()
        return for_each(key if name == "keys" else value if name == "values" else Items([key, value]))
    return own.converted(getattr(str, name)).cell() if name in ("strip", "lower", "upper") else None


def _of_a_frame(frame: Frame, call: Call[None]) -> Value | None:
    if not _is_lookup(frame):
        other = call.arg(0, "right", "other")
        is_join = call.name == ("merge" if frame.library == "pandas" else "join")
        return _joined(frame, other, call) if is_join and isinstance(other, Frame) and _is_lookup(other) else None
    if call.name == "set_index" and not call.option(None, "inplace"):
        return files.indexed(frame, call.option(0, "keys"))
    own = listed(next(iter(frame.columns.values())))
    if call.name == "to_dict" and call.option(0, "orient") == "index" and own and own.index:
        return Entries(repeated=[(own.index.cell(), unknown())])
    return None


def _joined(left: Frame, right: Frame, call: Call[None]) -> Value:
    state = call.state
    rest = call.keywords("right", "other")
    joined = call.invoke(Method(left, call.name), [Frame({}, library=right.library), *call.args[1:]], rest)
    is_pandas = left.library == "pandas"
    how = call.option(1 if is_pandas else 2, "how", default=None if "how" in call.kwargs else "inner")
    shared = call.names(2 if is_pandas else 1, "on")
    if not shared and call.kwargs.keys().isdisjoint({"on", "left_on", "left_index"}):
        shared = [name for name in left.columns if name in right.columns]
    pairs = zip(call.names(None, "left_on") or shared, call.names(None, "right_on") or shared, strict=False)
    for ours, theirs in pairs:
        key = state.pick(left, ours).term
        if not (known := keys.constants(state, listed(right.columns.get(theirs)), key)):
            continue
        if how == "inner":
            state.need(outside(key, known), "damage", "the join drops a row that finds no partner", left.rows)
        elif how == "left" and isinstance(joined, Frame):
            added = right.columns.keys() - left.columns.keys() - {theirs}
            joined.columns |= {name: lookup(key, dict.fromkeys(known, unknown())) for name in sorted(added)}
    return joined


def _is_topic(code: str) -> bool:
    return code.removesuffix("()").rpartition(".")[2] == "topic"


def _is_lookup(frame: Frame) -> bool:
    return any(map(listed, frame.columns.values())) and not any(term.columns for term in frame.columns.values())


def _keys_from_the_batch(state: State, collection: Entries | Items) -> set[str]:
    """The fields by which it is filled. The empty name stands for the message's key, or one that is computed."""
    pairs = collection.repeated if isinstance(collection, Entries) else [(key, key) for key, _ in collection.repeated]
    names = set()
    for key, value in pairs:
        terms = [cell.term for cell in (*cells_in(key), *cells_in(value))]
        terms += [as_cell(part).term for part in getattr(value, "attributes", {}).values()]
        # A field that the sample lacks is asked of another topic's records.
        if isinstance(key, Cell) and any(t.per_row for t in terms) and all(p.values for p in key.term.places):
            names.add(key_name(key.term) or "")
    return names
