"""The standard library's ways to pass functions and settings around."""

from prismadv.analysis.operations.containers import elements
from prismadv.analysis.operations.registry import FUNCTIONS, OBJECT_METHODS, Call
from prismadv.analysis.python.values import Entries, Instance, Items, Method, Value, plain, unknown


@FUNCTIONS.named("dataclasses.field")
def _field(call: Call[None]) -> Value:
    factory = call.arg(None, "default_factory")
    return call.invoke(factory, []) if factory else call.arg(None, "default") or unknown()


@FUNCTIONS.named("functools.partial operator.itemgetter")
def _remember(call: Call[None]) -> Value:
    given: dict[str, Value] = {"args": Items(call.args), "keywords": Entries(dict(call.kwargs.items()))}
    return Method(Instance(given, type_name=call.name.rpartition(".")[2]), "call")


@OBJECT_METHODS.named("partial.call")
def _call_partial(call: Call[Instance]) -> Value:
    args, keywords = call.receiver.attributes.values()
    assert isinstance(args, Items) and isinstance(keywords, Entries)
    return call.invoke(args.fixed[0], [*args.fixed[1:], *call.args], keywords.fixed | call.kwargs)


@OBJECT_METHODS.named("itemgetter.call")
def _get_items(call: Call[Instance]) -> Value:
    getter = Method(call.args[0], "__getitem__")
    found = [call.invoke(getter, [key]) for key, _ in elements(call.receiver.attributes["args"])]
    return found[0] if len(found) == 1 else Items(found)


@FUNCTIONS.named("functools.reduce")
def _reduce(call: Call[None]) -> Value:
    function, items, *start = call.args
    if not isinstance(items, Items) or items.repeated or not items.fixed:
        return call.state.hand_on(*call.args)
    values: list[Value] = [*start, *(item for item, _ in elements(items))]
    result = values[0]
    for item in values[1:]:
        result = call.invoke(function, [result, item])
    return result


@FUNCTIONS.named("contextlib.suppress")
def _suppress(call: Call[None]) -> Value:
    return Instance({"exceptions": Items(call.args)}, type_name="suppress")


@FUNCTIONS.named("argparse.ArgumentParser")
def _parser(call: Call[None]) -> Value:
    return Instance(type_name="ArgumentParser")


@OBJECT_METHODS.named("ArgumentParser.add_argument")
def _add_argument(call: Call[Instance]) -> Value:
    """A default that names columns says what the task reads. Any other may well be overridden."""
    names = call.names(None, "default")
    if names and set(names) <= call.state.kinds.keys():
        flag = call.option(None, "dest") or max((str(plain(arg)) for arg in call.args), key=len)
        call.receiver.attributes[flag.lstrip("-").replace("-", "_")] = call.kwargs["default"]
    return unknown()


@OBJECT_METHODS.named("ArgumentParser.parse_args")
def _parse_arguments(call: Call[Instance]) -> Value:
    return call.receiver if call.receiver.attributes else unknown()
