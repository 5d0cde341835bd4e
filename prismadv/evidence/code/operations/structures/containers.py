"""Lists, sets and dicts, and looping over anything."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from prismadv.evidence.code.operations.arguments import as_column
from prismadv.evidence.code.operations.conditions import duplicate
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, DICT_METHODS, FUNCTIONS, LIST_METHODS, Call
from prismadv.evidence.code.operations.scalars.numbers import require_alike
from prismadv.evidence.code.operations.structures import dispatch, mappings, records, trees
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import among, case, compare
from prismadv.evidence.code.symbolic.logic import beyond, both, exists, is_about_items, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, ONE, TRUE, Term, opaque
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Groups, Instance, Items, Value
from prismadv.evidence.code.values.derive import (
    as_cell,
    cells_in,
    constant,
    holds_fields,
    is_record,
    is_tree,
    plain,
    unknown,
)
from prismadv.evidence.code.values.merge import merge
from prismadv.evidence.code.values.state import State

MAX_UNROLLED = 120


def elements(value: Value) -> Iterator[tuple[Value, Term | None]]:
    """What a loop sees: each spelt-out item with None, then each per-row item with its row condition."""
    match value:
        case Items():
            yield from ((item, None) for item in value.fixed[:MAX_UNROLLED])
            yield from value.repeated[:MAX_UNROLLED]
        case Entries():
            yield from ((constant(key), None) for key in list(value.fixed)[:MAX_UNROLLED])
            yield from ((key, TRUE) for key, _ in value.repeated[:1])
        case Frame(shape="table", library="pandas"):
            yield from ((constant(name), None) for name in list(value.columns)[:MAX_UNROLLED])
        case Frame():
            yield value.copy(shape="row", rows=TRUE), value.rows
        case Groups():
            keys: list[Value] = [Cell(term, library="pandas") for term in value.keys.values()]
            yield Items([keys[0] if len(keys) == 1 else Items(keys), value.one]), None
        case Instance() if value.is_enum:
            yield from ((member, None) for member in value.members().values())
        case Instance() if value.variants:
            for rows, variant in value.variants:
                yield from ((item, both(rows, own or TRUE)) for item, own in elements(variant))
        case Instance(bases=[class_]) if "NamedTuple" in value.lineage:
            yield from ((value.find(name) or unknown(), None) for name in class_.fields)
        case Cell(vector=True):
            yield replace(value, vector=False, rows=TRUE, accessor=None), value.rows
        case Cell() if value.term.places:
            item = unknown(value, kind="text" if value.term.op is Op.SPLIT else "unknown")
            yield item, opaque(value.term, kind="boolean")
        case _:
            yield unknown(value), TRUE


def iterate(state: State, value: Value) -> list[tuple[Value, Term | None]]:
    """The same, with what a loop needs of a value from a record."""
    if not mappings.is_mapping(value):
        state.require_kind(value, kinds.SIZED, "TypeError", "the task loops over it")
    return list(elements(_as_items(state, value)))


def each(state: State, found: Iterable[tuple[Value, Term | None]]) -> Iterator[Value]:
    """The body of a loop over this runs on each item's own rows. A row that raises there skips what follows."""
    for item, rows in found:
        with state.surviving(), state.assuming(rows or TRUE, per_row=rows is not None):
            yield item


def _as_items(state: State, value: Value) -> Value:
    """A list or an object of a record, as the items or keys that a loop sees."""
    if is_tree(value):
        return trees.items_of(state, value)
    return mappings.view_of(state, value) if mappings.is_mapping(value) else value


def require_hashable(state: State, *keys: Value) -> None:
    for key in keys:
        if isinstance(key, Items):
            require_hashable(state, *key.fixed)
        else:
            state.require_kind(key, kinds.HASHABLE, "TypeError", "the task uses it as a key")


def add_item(state: State, items: Items, item: Value) -> None:
    require_hashable(state, *[item] * items.is_set)
    path = beyond(state.when, items.born)
    if items.depth != state.row_depth:
        items.depth = 0
    of_many_rows = not items.depth and any(cell.term.per_row for cell in cells_in(item))
    of_many_rows |= not items.depth and getattr(item, "type_name", "") == "Message"
    if state.row_depth and (path is not TRUE or of_many_rows):
        items.repeated.append((item, path))
    elif len(items.fixed) < 10_000:
        items.fixed.append(item)


def store(state: State, entries: Entries, key: Value, value: Value) -> None:
    if (name := plain(key, ...)) is not ...:
        mappings.put(state, entries, name, value)
        return
    require_hashable(state, key)
    entries.repeated.append((key, value))
    keys = [cell.term for cell in cells_in(key)]
    state.use("group", key)
    carries_more = any(cell.term.columns - as_cell(key).term.columns for cell in cells_in(value))
    # On a stream, a key that comes again is an update.
    if state.row_depth and carries_more and not holds_fields(key) and not entries.consulted.intersection(keys):
        state.need(duplicate(*keys), "damage", "a repeated key overwrites the earlier entry")


def consult(entries: Entries, key: Value) -> Value:
    """An entry of a dict that the task fills as it goes."""
    entries.consulted.update(cell.term for cell in cells_in(key))
    if dispatch.holds_code(values := [*entries.fixed.values(), *(value for _, value in entries.repeated)]):
        if entries.repeated:
            return dispatch.any_of(key, values)
        return dispatch.choice(as_cell(key), entries.fixed, Items())
    if entries.factory and not entries.repeated and isinstance(fresh := made_by_factory(entries), Items | Entries):
        entries.repeated.append((key, fresh))
    stored = entries.repeated[-1][1] if entries.repeated else None
    return stored if isinstance(stored, Items | Entries | Frame) else unknown(kind="number")


def made_by_factory(entries: Entries) -> Value:
    match entries.factory:
        case External(name="list" | "set" as name):
            return Items(is_set=name == "set")
        case External(name="dict"):
            return Entries()
    return unknown(kind="number")


def unlisted(entries: Entries, key: Value) -> Value:
    """The entry under a constant key that no constant key of the dict matches."""
    values = [value for _, value in entries.repeated]
    return dispatch.any_of(key, values) if dispatch.holds_code(values) else unknown()


def entry(key: Cell, entries: Entries) -> Value:
    """The entry for a key from the data; of nested tables, the keys of all are taken together."""
    if dispatch.holds_code(entries.fixed.values()):
        # The caller has asked for the key.
        return replace(dispatch.choice(key, entries.fixed), attributes={}, present=TRUE)
    tables = {name: value.fixed for name, value in entries.fixed.items() if isinstance(value, Entries)}
    if len(tables) == len(entries.fixed):
        names = (name for table in tables.values() for name in table)
        by_name = {name: {k: table.get(name, Cell(NULL)) for k, table in tables.items()} for name in names}
        return Entries({name: entry(key, Entries(table)) for name, table in by_name.items()})
    return key.with_term(dispatch.lookup(key.term, entries.fixed))


LIST_METHODS["issuperset"] = lambda call: COLUMN_METHODS["issubset"](call.on(call.cell(0), args=[call.receiver]))
LIST_METHODS["sort"] = lambda call: FUNCTIONS["sorted"](call.on(None, "sorted", [call.receiver]))
DICT_METHODS["copy"] = lambda call: replace(call.receiver, fixed=dict(call.receiver.fixed), born=call.state.when)


@LIST_METHODS.named("append add appendleft insert")
def _add(call: Call[Items]) -> None:
    item = call.arg(1 if call.name == "insert" else 0) or Cell(NULL)
    if call.name == "insert" and isinstance(position := call.option(0), int) and not call.state.row_depth:
        call.receiver.fixed.insert(position, item)
    else:
        add_item(call.state, call.receiver, item)


@LIST_METHODS.named("extend update")
def _extend(call: Call[Items]) -> None:
    for item in each(call.state, iterate(call.state, call.arg(0) or Items())):
        add_item(call.state, call.receiver, item)


@LIST_METHODS.named("pop popleft")
def _pop(call: Call[Items]) -> Value:
    """A list that holds records until they are taken."""
    held = [(item, rows) for item, rows in call.receiver.repeated if not is_about_items(rows)]
    is_certain = held and (held[0][1] is TRUE or (len(held) == 1 and not held[0][1].per_row))
    return held[0][0] if is_certain else call.unknown()


@LIST_METHODS.named("copy tolist to_list fetchall")
def _copy_items(call: Call[Items]) -> Value:
    return Items(list(call.receiver.fixed), list(call.receiver.repeated), call.state.when)


def require_among(state: State, key: Cell, choices: list[Term], exception: str) -> None:
    if key.term.per_row and key.term not in choices:
        none = both(*(negate(compare("=", key.term, choice)) for choice in choices))
        state.crash(none, exception, "the task looks for it among these values", key.rows)


@LIST_METHODS.named("index remove")
def _index(call: Call[Items]) -> Value:
    choices, key = plain(call.receiver), call.cell(0)
    if call.name == "remove" and isinstance(choices, tuple) and plain(key) in choices:
        del call.receiver.fixed[choices.index(plain(key))]
        return Cell(NULL)
    if choices is None and call.receiver.fixed and not call.receiver.repeated:
        require_among(call.state, key, [as_cell(item).term for item in call.receiver.fixed], "ValueError")
    if not isinstance(choices, tuple) or not choices:
        return call.unknown()
    found = key.with_term(dispatch.lookup(key.term, {choice: constant(i) for i, choice in enumerate(choices)}))
    call.state.require_present(found, "ValueError", "the task looks it up in a list")
    return found


@LIST_METHODS.named("difference issubset")
def _compare_sets(call: Call[Items]) -> Value:
    wanted, found = plain(call.receiver), call.arg(0)
    if call.name == "issubset" and isinstance(wanted, tuple) and isinstance(found, Cell) and found.vector:
        return Cell(both(*(exists(both(found.rows, among(found.term, [value]))) for value in wanted)))
    return difference(call.state, call.receiver, call.arg(0) or Items(), as_test=call.name == "issubset")


def difference(state: State, left: Items, right: Value, as_test: bool = False) -> Value:
    own, other = plain(left), tuple(right.columns) if isinstance(right, Frame) else plain(right)
    if isinstance(own, tuple) and (record := mappings.keyed(right)) is not None:
        lacking = [(constant(name), negate(mappings.has(state, record, name))) for name in own]
        if as_test:
            return Cell(both(*(negate(rows) for _, rows in lacking)))
        return Items([], lacking, state.when, depth=state.row_depth)
    if not isinstance(own, tuple) or not isinstance(other, tuple):
        return unknown(left, right)
    if set(state.kinds) <= set(other):
        state.tested.extend(name for name in own if name in state.kinds)
    rest = [item for item in own if item not in other]
    return constant(not rest) if as_test else constant(rest)


@FUNCTIONS.named("list tuple set frozenset sorted reversed iter tqdm.tqdm collections.deque")
def _collect(call: Call[None]) -> Value:
    source = _as_items(call.state, call.arg(0) or Items())
    if call.name == "sorted":
        for item, rows in elements(source):
            with call.state.assuming(rows or TRUE, per_row=rows is not None):
                keys = call.invoke(call.kwargs["key"], [item]) if "key" in call.kwargs else item
                for key in cells_in(keys) if isinstance(keys, Cell | Items) else []:
                    # One item alone is compared with nothing.
                    several = compare(">", trees.count_of(rows), ONE) if rows and is_about_items(rows) else TRUE
                    with call.state.assuming(several):
                        require_alike(call.state, "the task sorts by it", key)
                    call.state.use("order", key)
        ordered = plain(source)
        if isinstance(ordered, tuple) and len({isinstance(item, str) for item in ordered}) == 1 and None not in ordered:
            return constant(sorted(ordered, key=lambda item: item if isinstance(item, int | float | str) else 0))
    if isinstance(source, Cell):
        return replace(source, accessor="unique") if "set" in call.name and source.vector else source
    if isinstance(source, Frame) and source.shape != "table":
        return source
    found = list(elements(source))
    fixed = [item for item, rows in found if rows is None]
    result = Items(fixed, [(item, rows) for item, rows in found if rows is not None], call.state.when)
    result.is_set, result.keys_of = "set" in call.name, mappings.keyed(source)
    result.depth = getattr(source, "depth", 0) if found else call.state.row_depth
    for item, rows in found if result.is_set else ():
        with call.state.assuming(rows or TRUE):
            require_hashable(call.state, item)
    return result


@FUNCTIONS.named("range")
def _range(call: Call[None]) -> Value:
    limits = [plain(arg) for arg in call.args]
    if 0 < len(limits) < 4 and all(isinstance(limit, int) for limit in limits) and limits[2:] != [0]:
        numbers = range(*limits)
        if len(numbers[: MAX_UNROLLED + 1]) <= MAX_UNROLLED:
            return constant(list(numbers))
    for limit in call.args:
        call.state.require_kind(limit, kinds.INTEGERS, "TypeError", "the task counts up to it")
    rows = unknown(*call.args, kind="boolean").term if holds_fields(*call.args) else TRUE
    return Items(repeated=[(unknown(kind="number"), rows)])


@FUNCTIONS.named("enumerate zip")
def _zip(call: Call[None]) -> Value:
    sources = [iterate(call.state, arg) for arg in (call.args[:1] if call.name == "enumerate" else call.args)]
    start = call.option(1, "start", default=0)
    result = Items(born=call.state.when)
    for position, group in enumerate(zip(*sources, strict=False)):
        parts, conditions = [item for item, _ in group], [rows for _, rows in group if rows is not None]
        if call.name == "enumerate":
            is_known = not conditions and isinstance(start, int)
            parts.insert(0, constant(position + start) if is_known else unknown(kind="number"))
        if conditions:
            result.repeated.append((Items(parts), both(*conditions)))
        else:
            result.fixed.append(Items(parts))
    return result


@FUNCTIONS.named("map filter")
def _map(call: Call[None]) -> Value:
    function, source = call.arg(0) or Cell(NULL), call.arg(1) or Items()
    if isinstance(source, Cell) and source.term.op is Op.SPLIT:
        return replace(source, accessor=getattr(function, "name", None))
    result = Items(born=call.state.when)
    for item in each(call.state, iterate(call.state, source)):
        mapped = item if plain(function, ...) is None else call.invoke(function, [item])
        kept = as_cell(call.invoke(External("bool"), [mapped])).term if call.name == "filter" else TRUE
        with call.state.assuming(kept if kept.kind == "boolean" else TRUE):
            add_item(call.state, result, item if call.name == "filter" else mapped)
    return result


@FUNCTIONS.named("dict collections.OrderedDict collections.defaultdict collections.Counter")
def _dict(call: Call[None]) -> Value:
    has_factory, counts = call.short_name == "defaultdict", call.short_name == "Counter"
    entries = Entries(dict(call.kwargs.items()), has_default=has_factory or counts, born=call.state.when)
    source = call.arg(1 if has_factory else 0)
    if isinstance(source, Frame):
        return source.copy(born=call.state.when)
    entries.factory = call.arg(0) if has_factory else None
    if isinstance(source, Entries) or (is_tree(source) and source.term.kind != "list" and not counts):
        named, entries.fixed = Entries(entries.fixed), {}
        for part in (source, named):
            mappings.spread(call.state, entries, part)
    elif source is not None and counts:
        source = _collect(call.on(None, "set", [source])) if holds_fields(source) else source
        call.state.use("group", as_column(source))
        entries.repeated.append((as_column(source), unknown(kind="number")))
    elif source is not None:
        for pair in each(call.state, iterate(call.state, source)):
            halves = pair.fixed if isinstance(pair, Items) and len(pair.fixed) == 2 else [unknown(pair)] * 2
            store(call.state, entries, *halves)
    return entries


@DICT_METHODS.named("get pop setdefault")
def _get(call: Call[Entries]) -> Value:
    entries, key, default = call.receiver, call.arg(0) or Cell(NULL), call.arg(1, "default") or Cell(NULL)
    if plain(key, ...) is not ...:
        if call.name == "setdefault":
            entries.fixed.setdefault(plain(key), default)
        found = entries.fixed.get(plain(key)) or (unlisted(entries, key) if entries.repeated else default)
        if call.name == "pop" and holds_fields(entries):
            entries.fixed.pop(plain(key), None)
        return records.claim(call.state, found, required=False)
    require_hashable(call.state, key)
    if call.name == "setdefault" or entries.repeated or not entries.fixed:
        found = consult(entries, key)
        if call.name == "setdefault":
            store(call.state, entries, key, default)
        return default if isinstance(default, Items | Entries) and not isinstance(found, Instance) else found
    if dispatch.holds_code(entries.fixed.values()):
        return dispatch.choice(as_cell(key), entries.fixed, default)
    chosen, term = entry(as_cell(key), entries), as_cell(key).term
    if isinstance(chosen, Cell) and plain(default, ...) is not None:
        return chosen.with_term(case(among(term, entries.fixed), chosen.term, as_cell(default).term))
    # What comes back for an unknown key is None, whichever library the key came from.
    return replace(chosen, library="python") if isinstance(chosen, Cell) else chosen


@DICT_METHODS.named("keys values items most_common")
def _view(call: Call[Entries]) -> Value:
    entries, show = call.receiver, partial(mappings.shown, call.name)
    fixed = [show(constant(key), value) for key, value in entries.fixed.items()]
    # By now the values sum up many rows, so nothing about one row follows from them.
    held = entries.repeated if dispatch.holds_code(value for _, value in entries.repeated) else entries.repeated[-1:]
    shown = [
        show(unknown(key) if holds_fields(key) else key, unknown(value) if isinstance(value, Cell) else value)
        for key, value in held
    ]
    return Items(fixed, [(item, TRUE) for item in shown])


@FUNCTIONS.named("copy.copy copy.deepcopy")
def _copy(call: Call[None]) -> Value:
    given = call.value(0)
    return mappings.copy(call.state, given) if isinstance(given, Entries) or is_record(given) else given


@FUNCTIONS.named("next anext")
def _next(call: Call[None]) -> Value:
    """The first of the items, each on its own rows. Of a stream, any record."""
    found = [(item, rows and trees.some_of(rows)) for item, rows in elements(call.arg(0) or Items())]
    result = call.value(1) if any(rows and is_about_items(rows) for _, rows in found) else call.arg(1)
    for item, rows in reversed(found):
        result = item if rows in (None, TRUE) else merge(rows or TRUE, item, result)
    return result or unknown()
