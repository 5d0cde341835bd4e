"""Calls into code that is not part of the task. It may run a callback or store a value; otherwise the value is lost."""

import sys
from dataclasses import replace

from prismadv.evidence.code.operations.arguments import own_method, spelt_entries
from prismadv.evidence.code.operations.external import sinks
from prismadv.evidence.code.operations.registry import FOREIGN_METHODS, Call
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.terms import opaque
from prismadv.evidence.code.values import Cell, External, Function, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import cells_in, holds_fields, is_tree, is_unknown, maker_of
from prismadv.evidence.code.values.state import State

_REFUSALS = frozenset({"ValidationError", "SchemaError", "Invalid", "MultipleInvalid", "JsonSchemaException"})


def call_foreign(call: Call[Value]) -> Value:
    """The receiver is what is called."""
    state, callee, name, given = call.state, call.receiver, call.short_name, call.arguments
    if (result := _pass_to_callback(call)) is not None:
        return result
    if name not in sinks.VERBS and holds_fields(*given) and (own := state.methods_named(name)) and name != call.name:
        # An object that was injected from outside is taken for the one class of the task's that has this method.
        return call.invoke(own, call.args, call.kwargs)
    if name == "start" and isinstance(callee, Method) and isinstance(callee.receiver, Instance):
        if run := own_method(callee.receiver, "run"):
            state.callbacks.append((run, [], {}))
    elif not sinks.takes_anything(state, callee, name) and not name.endswith(("Error", "Exception")):
        state.lose(_why_lost(state, callee), *given)
        for validated in (value for value in given if is_tree(value) and value.term.kind == "object"):
            # A task that expects the call to refuse some records has left those out of what follows.
            for refusal in sorted(_REFUSALS.intersection(name for h in state.handlers for name in h.exceptions)):
                state.crash(opaque(validated.term, kind="boolean"), refusal, "a library validates it")
    result = replace(state.hand_on(*given), maker=maker_of(callee))
    if sinks.is_unresolved(state, callee) and (objects := _objects(state, *given)):
        state.lent[result.term] = objects
    return result


def call_by_verb(call: Call[Value]) -> Value:
    """A method that is known by its name alone. The receiver is what is called."""
    state, name, given = call.state, call.short_name, call.arguments
    if name not in sinks.VERBS:
        given = [value for value in given if sinks.is_unresolved(state, call.receiver) and _objects(state, value)]
    if not sinks.takes_anything(state, call.receiver, name):
        state.lose(_why_lost(state, call.receiver), *given)
    return FOREIGN_METHODS[name](call.on(None, name))


def _objects(state: State, *values: Value) -> list[Place]:
    terms = (term for value in values for cell in cells_in(value) for _, term in state.alternatives(cell.term))
    return [term.value for term in terms if term.op is Op.FIELD and term.kind in ("object", "list")]


def _pass_to_callback(call: Call[Value]) -> Value | None:
    """As threads, executors and schedulers do: the arguments that follow a function are its own."""
    given = [*call.args, *(value for name, value in call.kwargs.items() if not name.endswith(("serializer", "key")))]
    functions = [value for value in given if isinstance(value, Function) or _is_partial(value)]
    for function in functions:
        listed = call.arg(None, "args")
        following = call.args[call.args.index(function) + 1 :] if function in call.args else []
        args = listed.fixed if isinstance(listed, Items) else following
        kwargs = spelt_entries(call.arg(None, "kwargs"))
        if holds_fields(*args, *kwargs.values()):
            return call.invoke(function, args, kwargs)
        call.state.callbacks.append((function, args, kwargs))
    return None


def _is_partial(value: Value) -> bool:
    return isinstance(value, Method) and getattr(value.receiver, "type_name", "") == "partial"


def _why_lost(state: State, callee: Value) -> str:
    if isinstance(callee, External) and callee.name.partition(".")[0] not in sys.stdlib_module_names:
        return f"an unresolved import, {callee.name}" if "." in callee.name else f"an undefined name, {callee.name}"
    if not isinstance(callee, External | Method):
        return "an unknown call"
    if sinks.is_unresolved(state, callee):
        return f"an unresolved import, {maker_of(callee)}.{callee.name}"
    suspects = [name for name in sinks.unresolved(state) if name and callee.name in sinks.VERBS]
    return f"an unknown call, {callee.name}" + (f", perhaps into {' or '.join(suspects[:3])}" if suspects else "")


def is_foreign(receiver: Value) -> bool:
    """An object of some library, perhaps one that was got by way of a record's fields."""
    is_result = isinstance(receiver, Cell) and receiver.term.op is Op.OPAQUE and bool(receiver.term.places)
    return is_unknown(receiver) or is_result
