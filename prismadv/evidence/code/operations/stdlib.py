"""The standard library's ways to pass functions and settings around, and its parsers."""

from prismadv.evidence.code.operations.containers import add_item, elements, iterate
from prismadv.evidence.code.operations.numbers import calculate
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FOREIGN_METHODS, FUNCTIONS, OBJECT_METHODS, Call
from prismadv.evidence.code.symbolic import forms, kinds
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.terms import TRUE
from prismadv.evidence.code.values import (
    Cell,
    Entries,
    Instance,
    Items,
    Method,
    Value,
    is_record,
    plain,
    unknown,
)
from prismadv.evidence.code.values.state import State

FORMS = {"UUID": forms.UUID, "IPv4Address": forms.IPV4_ADDRESS, "ip_address": forms.IP_ADDRESS}


@FUNCTIONS.named("functools.partial operator.itemgetter operator.attrgetter")
def _remember(call: Call[None]) -> Value:
    given: dict[str, Value] = {"args": Items(call.args), "keywords": Entries(dict(call.kwargs.items()))}
    return Method(Instance(given, type_name=call.name.rpartition(".")[2]), "call")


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
    for part, rows in elements(Items(call.args) if call.name.endswith("chain") else call.args[0]):
        for item, own in iterate(call.state, part):
            with call.state.assuming(both(rows or TRUE, own or TRUE), per_row=(rows or own) is not None):
                add_item(call.state, result, item)
    return result


@FUNCTIONS.named("itertools.groupby")
def _runs(call: Call[None]) -> Value:
    source, key = call.args[0], call.arg(1, "key")
    for item, rows in iterate(call.state, source):
        with call.state.assuming(rows or TRUE, per_row=rows is not None):
            call.state.use("group", call.invoke(key, [item]) if key else item)
    return Items([Items([unknown(), source])])


@FUNCTIONS.named("contextlib.suppress")
def _suppress(call: Call[None]) -> Value:
    return Instance({"exceptions": Items(call.args)}, type_name="suppress")


@FUNCTIONS.named("argparse.ArgumentParser")
def _parser(call: Call[None]) -> Value:
    return Instance(type_name="ArgumentParser")


def names_columns(state: State, default: Value | None) -> bool:
    """A default that names columns says what the task reads. Any other may well be overridden."""
    names = given if isinstance(given := plain(default), tuple) else (given,)
    return bool(names) and set(names) <= state.kinds.keys()


@OBJECT_METHODS.named("ArgumentParser.add_argument")
def _add_argument(call: Call[Instance]) -> Value:
    if names_columns(call.state, call.arg(None, "default")):
        flag = call.option(None, "dest") or max((str(plain(arg)) for arg in call.args), key=len)
        call.receiver.attributes[flag.lstrip("-").replace("-", "_")] = call.kwargs["default"]
    return unknown()


@OBJECT_METHODS.named("ArgumentParser.parse_args")
def _parse_arguments(call: Call[Instance]) -> Value:
    return call.receiver if call.receiver.attributes else unknown()


@FUNCTIONS.named("uuid.UUID ipaddress.ip_address ipaddress.IPv4Address")
def _parse(call: Call[None]) -> Value:
    cell, name = call.cell(0, "hex", "address"), call.name.rpartition(".")[2]
    reason = f"the task parses it with {name}"
    call.state.require_present(cell, "TypeError" if name == "UUID" else "ValueError", reason)
    if name == "UUID":
        call.state.require_kind(cell, kinds.TEXT | kinds.NOTHING, "AttributeError", reason)
    if cell.term.kind == "text" or cell.term.places:
        call.state.crash(forms.misreads(cell.term, FORMS[name]), "ValueError", reason)
    return call.unknown()


@FUNCTIONS.named(
    "base64.b64decode base64.standard_b64decode base64.urlsafe_b64decode base64.decodebytes binascii.a2b_base64 "
    "bytes.fromhex bytearray.fromhex binascii.unhexlify"
)
def _decode(call: Call[None]) -> Value:
    given, cell = call.arg(0, "s") or unknown(), call.cell(0, "s")
    if is_record(given) or not cell.term.columns:
        return given  # The record's own bytes, on their way to being decoded.
    extra = "_\\-" if "urlsafe" in call.name else "!-<>-~" if call.arg(1, "altchars") else ""
    form = forms.HEXADECIMAL if "hex" in call.name else forms.base64(extra, call.option(2, "validate") is True)
    reason = f"the task decodes it as {form.noun}"
    call.state.require_present(cell, "TypeError", reason)
    call.state.require_kind(cell, kinds.TEXT, "TypeError", reason)
    call.state.crash(forms.misreads(cell.term, form), "ValueError", reason, cell.rows)
    if any(_holds_json(text) for place in cell.term.places for text in place.values[:1]):
        call.lost("no check can look into JSON that is encoded as base64")
    return unknown(cell, kind="text")


def _holds_json(text: object) -> bool:
    return isinstance(text, str) and text.startswith(("eyJ", "ewo", "W3s"))  # As `{"`, `{\n` and `[{` are encoded.


@FUNCTIONS.named("int.from_bytes")
def _from_bytes(call: Call[None]) -> Value:
    return unknown(*call.args, kind="number")


@FUNCTIONS.named("divmod")
def _divide(call: Call[None]) -> Value:
    return Items([calculate(call.state, op, call.cell(0), call.cell(1)) for op in ("//", "%")])


@COLUMN_METHODS.named("quantize")
def _quantize(call: Call[Cell]) -> Value:
    return call.receiver


@FOREIGN_METHODS.named("produce send send_and_wait")
def _produce(call: Call[None]) -> Value:
    call.state.use("output", *call.args, *call.kwargs.values())
    return unknown()
