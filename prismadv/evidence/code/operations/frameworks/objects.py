"""The objects that frameworks give the task: topics, messages, and functions of their own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from prismadv.evidence.code.operations.arguments import one_or_many
from prismadv.evidence.code.operations.external import foreign
from prismadv.evidence.code.operations.registry import FOREIGN_METHODS, Call
from prismadv.evidence.code.several_tables import Subscription
from prismadv.evidence.code.symbolic.terms import Term
from prismadv.evidence.code.values import Cell, External, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import as_cell, constant, plain, unknown
from prismadv.evidence.code.values.inputs import Message
from prismadv.evidence.code.values.state import State
from prismadv.suites.suite import CodeLine


@dataclass(eq=False)
class Facade(Instance):
    """A library's object. The methods that the tables do not list for it are those of an unknown one."""


@dataclass(eq=False)
class Native(Instance):
    """A function that a library made."""

    run: Callable[[Call[None]], Value] = field(kw_only=True)


@dataclass(eq=False)
class Deferred(Native):
    """An attribute that is worked out when it is read."""


def arriving(state: State, source: CodeLine) -> Cell:
    """A record from the subscription that is made at this line."""
    return state.record(Message(source.file, source.line))


def subscribe(state: State, source: CodeLine, topics: Iterable[Value]) -> None:
    """For a task over several tables, the topics say which of them arrive from this line."""
    listed = [own for topic in topics for own in one_or_many(topic)]
    if listed and state.tables is not None:
        names = tuple(name if isinstance(name := plain(topic), str) else None for topic in listed)
        state.subscriptions[Message(source.file, source.line)] = Subscription(names, state.words)


def topic_of(state: State, source: CodeLine) -> str | None:
    """That of the table which is analysed now, where it is known."""
    tables = state.tables
    return tables.streams.get(Message(source.file, source.line), {}).get(tables.own or "") if tables else None


def message(value: Value, *names: str) -> Facade:
    """One that holds the value under these names. Logging or committing it does not hand the record on."""
    return Facade({name: Deferred(run=lambda _: value) for name in names or ["value"]}, type_name="Message")


def holds(call: Call[Any], value: Value) -> Term:
    return as_cell(call.invoke(External("operator.truth"), [value])).term


def item_of(call: Call[Any], value: Value, key: Value) -> Value:
    return call.invoke(Method(value, "__getitem__"), [key])


def attribute_of(call: Call[Any], value: Value, name: str) -> Value:
    return call.invoke(Method(value, "__getattr__"), [constant(name)])


def not_ours(call: Call[None]) -> Value:
    """Another library has a method of the same name."""
    return foreign.call_foreign(call.on(Method(unknown(), call.name)))


@FOREIGN_METHODS.named("topic")
def _topic(call: Call[None]) -> Value:
    if not call.args and not call.kwargs:
        return unknown()  # That of a message.
    settings = {**call.kwargs, "names": Items(call.args)}
    return Facade({f"<{name}>": value for name, value in settings.items()}, type_name="Topic")


def setting(topic: Value | None, name: str) -> Value | None:
    return topic.attributes.get(f"<{name}>") if isinstance(topic, Instance) else None
