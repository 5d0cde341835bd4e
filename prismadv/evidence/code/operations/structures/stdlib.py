"""The standard library's helpers for functions, loops, queues and settings."""

from functools import reduce

from prismadv.evidence.code.operations.arguments import as_tuple, spelt_items
from prismadv.evidence.code.operations.common_shapes import gives_argument, gives_object
from prismadv.evidence.code.operations.registry import FUNCTIONS, LIST_METHODS, OBJECT_METHODS, Call
from prismadv.evidence.code.operations.scalars.numbers import calculate
from prismadv.evidence.code.operations.structures.containers import each, elements, iterate
from prismadv.evidence.code.symbolic.logic import both, conjuncts, either, negate
from prismadv.evidence.code.values import Entries, External, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import as_cell, holds_fields, plain, unknown
from prismadv.evidence.code.values.merge import first_of
from prismadv.evidence.code.values.state import State

FUNCTIONS.named("run create_task ensure_future wait_for shield", of="asyncio")(gives_argument(0))
FUNCTIONS.named("sync_to_async async_to_sync", of="asgiref.sync")(gives_argument(0))
FUNCTIONS["channels.db.database_sync_to_async"] = gives_argument(0)
FUNCTIONS.named("contextlib.closing contextlib.aclosing staticmethod functools.cache")(gives_argument(0))
FUNCTIONS["typing.cast"] = gives_argument(1)
FUNCTIONS["contextlib.suppress"] = lambda call: Instance({"exceptions": Items(call.args)}, type_name="suppress")
FUNCTIONS["divmod"] = lambda call: Items([calculate(call.state, op, call.cell(0), call.cell(1)) for op in ("//", "%")])
FUNCTIONS["int.from_bytes"] = lambda call: unknown(*call.args, kind="number")


@FUNCTIONS.named("functools.partial operator.itemgetter operator.attrgetter")
@FUNCTIONS.named("attrs.validators.instance_of attr.validators.instance_of")
def _remember(call: Call[None]) -> Value:
    given: dict[str, Value] = {"args": Items(call.args), "keywords": Entries(dict(call.kwargs.items()))}
    return Method(Instance(given, type_name=call.short_name), "call")


@OBJECT_METHODS.named("partial.call")
def _call_partial(call: Call[Instance]) -> Value:
    args, keywords = call.receiver.attributes.values()
    assert isinstance(args, Items) and isinstance(keywords, Entries)
    return call.invoke(args.fixed[0], [*args.fixed[1:], *call.args], keywords.fixed | call.kwargs)


@OBJECT_METHODS.named("itemgetter.call attrgetter.call")
def _get_items(call: Call[Instance]) -> Value:
    getter = Method(call.args[0], "__getitem__" if call.name.startswith("item") else "__getattr__")
    found = [call.invoke(getter, [key]) for key, _ in elements(call.receiver.attributes["args"])]
    return found[0] if len(found) == 1 else Items(found)


@OBJECT_METHODS.named("instance_of.call")
def _check_instance(call: Call[Instance]) -> None:
    holds = call.invoke(External("isinstance"), [call.args[2], *spelt_items(call.receiver.attributes["args"])])
    call.state.crash(negate(as_cell(holds).term), "TypeError", "the task's class checks its type")


@FUNCTIONS.named("functools.reduce")
def _reduce(call: Call[None]) -> Value:
    function, items, *start = call.args
    if not isinstance(items, Items) or items.repeated or not items.fixed:
        return call.state.hand_on(*call.args)
    values: list[Value] = [*start, *(item for item, _ in elements(items))]
    return reduce(lambda result, item: call.invoke(function, [result, item]), values)


@FUNCTIONS.named("itertools.islice itertools.batched")
def _some(call: Call[None]) -> Value:
    source = call.args[0]
    if call.name.endswith("batched"):
        return Items([source])
    limits = [plain(arg) for arg in call.args[1:]]
    return Items(source.fixed[slice(*limits)], source.repeated) if isinstance(source, Items) else source


@FUNCTIONS.named("itertools.chain itertools.chain.from_iterable")
def _chain(call: Call[None]) -> Value:
    result = Items(born=call.state.when)
    for part in each(call.state, elements(Items(call.args) if call.name.endswith("chain") else call.args[0])):
        LIST_METHODS["extend"](call.on(result, args=[part]))
    return result


@FUNCTIONS.named("itertools.groupby")
def _runs(call: Call[None]) -> Value:
    source, key = call.args[0], call.arg(1, "key")
    for item in each(call.state, iterate(call.state, source)):
        call.state.use("group", call.invoke(key, [item]) if key else item)
    return Items([Items([unknown(), source])])


FUNCTIONS["argparse.ArgumentParser"] = gives_object("ArgumentParser")
OBJECT_METHODS["ArgumentParser.parse_args"] = lambda call: call.receiver if call.receiver.attributes else unknown()


def names_columns(state: State, default: Value | None) -> bool:
    """A default that names columns says what the task reads. Any other may well be overridden."""
    names = as_tuple(plain(default))
    return bool(names) and set(names) <= state.kinds.keys()


@OBJECT_METHODS.named("ArgumentParser.add_argument")
def _add_argument(call: Call[Instance]) -> Value:
    if names_columns(call.state, call.arg(None, "default")):
        flag = call.option(None, "dest") or max((str(plain(arg)) for arg in call.args), key=len)
        call.receiver.attributes[flag.lstrip("-").replace("-", "_")] = call.kwargs["default"]
    return unknown()


@FUNCTIONS.named("Queue SimpleQueue LifoQueue JoinableQueue", of="queue asyncio multiprocessing")
def _queue(call: Call[None]) -> Value:
    return Instance(type_name="Queue", made_at=call.state.line)


@OBJECT_METHODS.named("Queue.put Queue.put_nowait")
def _put(call: Call[Instance]) -> None:
    item, line = call.value(0, "item"), call.receiver.made_at
    if line is not None and holds_fields(item):
        rows = both(*(part for part in conjuncts(call.state.when) if part.per_row))
        call.state.queued.setdefault(line, []).append((rows, item))


@OBJECT_METHODS.named("Queue.get Queue.get_nowait")
def _take(call: Call[Instance]) -> Value:
    state, line = call.state, call.receiver.made_at
    assert line is not None
    if not (waiting := state.queued.get(line) or state.hindsight.queued.get(line)):
        state.starved.add(line)
        return unknown()
    state.when = both(state.when, either(*(rows for rows, _ in waiting)))
    return first_of(reversed(waiting)) or unknown()
