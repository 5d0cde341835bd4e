"""The tables that say what each library operation does and needs.

To teach the analysis an operation, write a function from a `Call` to its result and register it under its names.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from prismadv.evidence.code.operations.arguments import as_tuple
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.terms import NULL, Term
from prismadv.evidence.code.values import Cell, Entries, Frame, Groups, Instance, Items, Value
from prismadv.evidence.code.values.derive import as_cell, computed, plain, unknown
from prismadv.evidence.code.values.state import State

Receiver = TypeVar("Receiver")
Other = TypeVar("Other")
Entry = TypeVar("Entry")


@dataclass
class Call(Generic[Receiver]):
    state: State
    invoke: Callable[..., Value]  # Takes a callee, its arguments and, if it has any, its keywords.
    name: str
    receiver: Receiver
    args: list[Value] = field(default_factory=list)
    kwargs: dict[str, Value] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def arguments(self) -> list[Value]:
        return [*self.args, *self.kwargs.values()]

    def arg(self, position: int | None, *keywords: str) -> Value | None:
        if position is not None and position < len(self.args):
            return self.args[position]
        return next((self.kwargs[keyword] for keyword in keywords if keyword in self.kwargs), None)

    def value(self, position: int | None, *keywords: str) -> Value:
        """An argument, or an unknown value in its place."""
        return self.arg(position, *keywords) or unknown()

    def cell(self, position: int | None, *keywords: str) -> Cell:
        value = self.arg(position, *keywords)
        return Cell(NULL) if value is None else as_column(value)

    def option(self, position: int | None, *keywords: str, default: Any = None) -> Any:
        """An argument's constant value."""
        return plain(self.arg(position, *keywords), default)

    def names(self, position: int | None, *keywords: str) -> list[str]:
        """An argument that is one column name or several."""
        return [name for name in as_tuple(self.option(position, *keywords)) if isinstance(name, str)]

    def all_names(self) -> list[str]:
        return [name for position in range(len(self.args)) for name in self.names(position)]

    def by_parameter(self, parameters: Iterable[str]) -> dict[str, Value]:
        return dict(zip(parameters, self.args, strict=False)) | self.kwargs

    def on(self, receiver: Other, name: str | None = None, args: list[Value] | None = None) -> "Call[Other]":
        args = self.args if args is None else args
        return Call(self.state, self.invoke, name or self.name, receiver, args, self.kwargs)

    def keywords(self, *own: str) -> dict[str, Value]:
        """The keyword arguments that an operation passes on to the function that it is given."""
        return {name: value for name, value in self.kwargs.items() if name not in own}

    def unknown(self) -> Cell:
        own = [self.receiver] if isinstance(self.receiver, Cell | Items | Entries) else []
        return unknown(*own, *self.arguments)

    def computed(self) -> Cell:
        """The result of an operation that is not followed, but looks at nothing else."""
        own = [self.receiver] if isinstance(self.receiver, Cell | Items | Entries) else []
        return computed(*own, *self.arguments)

    def lost(self, reason: str = "") -> Cell:
        """The result of an operation that the tables do not have."""
        own = [self.receiver] if isinstance(self.receiver, Cell | Items | Entries | Frame) else []
        return self.state.lose(reason or f"an unknown method, {self.name}", *own, *self.arguments)


Operation = Callable[[Call[Receiver]], Value]


class Registry(dict[str, Entry]):
    def named(self, *names: str, of: str = "") -> Callable[[Entry], Entry]:
        """Each text may hold several names. `of` lists the modules or types that have each of them."""
        prefixes = [f"{owner}." for owner in of.split()] or [""]

        def register(entry: Entry) -> Entry:
            self.update({prefix + name: entry for prefix in prefixes for name in " ".join(names).split()})
            return entry

        return register


class Operations(Registry[Operation[Receiver]]):
    """The functions, or the methods of one kind of receiver. One operation may stand in several such tables."""

    def named(self, *names: str, of: str = "") -> Callable[[Callable[[Call[Receiver]], Value | None]], Operation[Any]]:
        """An operation that returns nothing gives None to the task too."""
        register = super().named(*names, of=of)
        return lambda operation: register(lambda call: operation(call) or Cell(NULL))


FUNCTIONS = Operations[None]()  # By dotted name, such as `numpy.log`; built-ins have no dot.
FOREIGN_METHODS = Operations[None]()  # Methods of objects that the analysis does not follow, such as a connection.
COLUMN_METHODS = Operations[Cell]()
TEXT_METHODS = Operations[Cell]()  # Those of `str`, and of the `.str` accessors.
FRAME_METHODS = Operations[Frame]()
GROUP_METHODS = Operations[Groups]()
LIST_METHODS = Operations[Items]()
DICT_METHODS = Operations[Entries]()
OBJECT_METHODS = Operations[Instance]()  # Those of a library's stateful objects, by `type.method`.


def as_column(value: Value) -> Cell:
    """A list built row by row counts as a column."""
    if isinstance(value, Items) and value.repeated and isinstance(item := value.repeated[0][0], Cell):
        return replace(item, rows=both(value.repeated[0][1], item.rows), vector=True)
    if isinstance(value, Frame) and len(value.columns) == 1:
        return value.cell(next(iter(value.columns)))
    return as_cell(value)


def method_as_function(*functions: str, of: str = "", **renamed: str) -> None:
    """Register `numpy.clip(x, …)` as meaning `x.clip(…)`."""

    @FUNCTIONS.named(*functions, of=of)
    def forward(call: Call[None]) -> Value:
        name = renamed.get(call.short_name, call.short_name)
        subject = call.args[0] if call.args else call.cell(None, "a", "x", "arg")
        if isinstance(subject, Frame) and name in FRAME_METHODS:
            return FRAME_METHODS[name](call.on(subject, name, call.args[1:]))
        return COLUMN_METHODS[name](call.on(as_column(subject), name, call.args[1:]))


def gives_argument(position: int, *keywords: str) -> Operation[Any]:
    """An operation that changes nothing about one of its arguments, as far as the data can tell."""
    return lambda call: call.value(position, *keywords)


def gives_object(type_name: str, *parameters: str) -> Operation[Any]:
    """A constructor of a library's object, which keeps these arguments as its attributes."""
    return lambda call: Instance({p: call.value(at, p) for at, p in enumerate(parameters)}, type_name=type_name)


def gives_copy(**changes: Any) -> Operation[Frame]:
    """A method that gives the same table, perhaps in another shape or library."""
    return lambda call: call.receiver.copy(**changes)


def gives_term(change: Callable[[Term], Term]) -> Operation[Cell]:
    """A method that changes each value by itself, and needs nothing of it."""
    return lambda call: call.receiver.with_term(change(call.receiver.term))
