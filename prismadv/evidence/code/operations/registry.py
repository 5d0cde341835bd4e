"""The tables that say what each library operation does and needs.

To teach the analysis an operation, write a function from a `Call` to its result and register it under its names.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.terms import NULL
from prismadv.evidence.code.values import (
    Cell,
    Entries,
    Frame,
    Groups,
    Instance,
    Items,
    Value,
    as_cell,
    computed,
    plain,
    unknown,
)
from prismadv.evidence.code.values.state import State

Receiver = TypeVar("Receiver")
Other = TypeVar("Other")


@dataclass
class Call(Generic[Receiver]):
    state: State
    invoke: Callable[..., Value]  # Takes a callee, its arguments and, if it has any, its keywords.
    name: str
    receiver: Receiver
    args: list[Value] = field(default_factory=list)
    kwargs: dict[str, Value] = field(default_factory=dict)

    def arg(self, position: int | None, *keywords: str) -> Value | None:
        if position is not None and position < len(self.args):
            return self.args[position]
        return next((self.kwargs[keyword] for keyword in keywords if keyword in self.kwargs), None)

    def cell(self, position: int | None, *keywords: str) -> Cell:
        value = self.arg(position, *keywords)
        return Cell(NULL) if value is None else as_column(value)

    def option(self, position: int | None, *keywords: str, default: Any = None) -> Any:
        """An argument's constant value."""
        return plain(self.arg(position, *keywords), default)

    def names(self, position: int | None, *keywords: str) -> list[str]:
        """An argument that is one column name or several."""
        given = self.option(position, *keywords, default=())
        return [name for name in (given if isinstance(given, tuple) else [given]) if isinstance(name, str)]

    def on(self, receiver: Other, name: str | None = None, args: list[Value] | None = None) -> "Call[Other]":
        return Call(
            self.state, self.invoke, name or self.name, receiver, self.args if args is None else args, self.kwargs
        )

    def keywords(self, *own: str) -> dict[str, Value]:
        """The keyword arguments that an operation passes on to the function that it is given."""
        return {name: value for name, value in self.kwargs.items() if name not in own}

    def unknown(self) -> Cell:
        own = [self.receiver] if isinstance(self.receiver, Cell | Items | Entries) else []
        return unknown(*own, *self.args, *self.kwargs.values())

    def computed(self) -> Cell:
        """The result of an operation that is not followed, but looks at nothing else."""
        own = [self.receiver] if isinstance(self.receiver, Cell | Items | Entries) else []
        return computed(*own, *self.args, *self.kwargs.values())

    def lost(self, reason: str = "") -> Cell:
        """The result of an operation that the tables do not have."""
        own = [self.receiver] if isinstance(self.receiver, Cell | Items | Entries | Frame) else []
        return self.state.lose(reason or f"an unknown method, {self.name}", *own, *self.args, *self.kwargs.values())


Operation = Callable[[Call[Receiver]], Value]


class Operations(dict[str, Operation[Receiver]]):
    def named(self, names: str) -> Callable[[Operation[Receiver]], Operation[Receiver]]:
        def register(operation: Operation[Receiver]) -> Operation[Receiver]:
            self.update(dict.fromkeys(names.split(), operation))
            return operation

        return register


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


def method_as_function(functions: str, **renamed: str) -> None:
    """Register `numpy.clip(x, …)` as meaning `x.clip(…)`."""

    def forward(call: Call[None]) -> Value:
        name = call.name.rpartition(".")[2]
        name = renamed.get(name, name)
        subject = call.args[0] if call.args else call.cell(None, "a", "x", "arg")
        if isinstance(subject, Frame) and name in FRAME_METHODS:
            return FRAME_METHODS[name](call.on(subject, name, call.args[1:]))
        return COLUMN_METHODS[name](call.on(as_column(subject), name, call.args[1:]))

    FUNCTIONS.named(functions)(forward)
