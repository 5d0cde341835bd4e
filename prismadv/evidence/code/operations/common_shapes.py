"""Operations of a shape that many share, so that a table states each in a line."""

from collections.abc import Callable
from typing import Any

from prismadv.evidence.code.operations.arguments import as_column
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FRAME_METHODS, FUNCTIONS, Call, Operation
from prismadv.evidence.code.symbolic.terms import Term
from prismadv.evidence.code.values import Cell, Frame, Instance, Value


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
