"""The tables that say what each library operation does and needs.

To teach the analysis an operation, write a function from a `Call` to its result and register it under its names.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from prismadv.evidence.code.operations.arguments import as_column, as_tuple
from prismadv.evidence.code.symbolic.terms import NULL
from prismadv.evidence.code.values import Cell, Entries, Frame, Groups, Instance, Items, Value
from prismadv.evidence.code.values.derive import computed, plain, unknown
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
