"""A dataflow is a tree of steps. The task builds it first, and then each record passes through it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from prismadv.evidence.code.operations.conditions import is_none
from prismadv.evidence.code.operations.frameworks.objects import Native, holds
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.operations.structures import containers
from prismadv.evidence.code.symbolic.logic import both, negate
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, opaque
from prismadv.evidence.code.values import Cell, Entries, Instance, Items, Value
from prismadv.evidence.code.values.derive import unknown
from prismadv.evidence.code.values.state import State, replaced
from prismadv.suites.suite import CodeLine


class Event(NamedTuple):
    value: Value
    when: Term = TRUE
    time: Value | None = None  # If the task sets it.


Step = Callable[[Event], Iterable[Event]]


@dataclass(eq=False)
class Node:
    step: Step
    line: CodeLine
    when: Term  # Under which the task adds it.
    following: list["Node"] = field(default_factory=list)


@dataclass(eq=False)
class Stream(Instance):
    call: Call[Any] = field(kw_only=True)  # The one that opened it.
    ends: list[Node] = field(default_factory=list)

    def then(self, step: Step, in_place: bool = False) -> "Stream":
        state = self.call.state
        node = Node(step, state.line, state.when)
        for end in self.ends:
            end.following.append(node)
        result = self if in_place else self.joined()
        result.ends = [node]
        return result

    def map(self, change: Callable[[Value], Value]) -> "Stream":
        return self.then(lambda event: [event._replace(value=change(event.value))])

    def filter(self, test: Callable[[Value], Value]) -> "Stream":
        return self.then(lambda event: [event._replace(when=holds(self.call, test(event.value)))])

    def flat_map(self, expand: Callable[[Value], Value]) -> "Stream":
        def step(event: Event) -> list[Event]:
            items = containers.iterate(self.call.state, expand(event.value))
            return [Event(item, rows or TRUE, event.time) for item, rows in items]

        return self.then(step)

    def tap(self, use: Callable[[Value], object], in_place: bool = False) -> "Stream":
        def step(event: Event) -> list[Event]:
            use(event.value)
            return [event]

        return self.then(step, in_place)

    def lose(self, name: str) -> "Stream":
        return self.map(lambda value: self.call.state.lose(f"an unknown step of a stream, {name}", value))

    def joined(self, *others: Value) -> "Stream":
        """A plain stream, which goes on from the last step of this one and of each of the others."""
        ends = [end for own in (self, *others) if isinstance(own, Stream) for end in own.ends]
        return Stream(type_name=self.type_name, call=self.call, ends=ends)


def open_stream(call: Call[Any], type_name: str, read: Callable[[], Event]) -> Stream:
    """Each source is a way in of its own, since the sample is of one topic."""
    source = Node(lambda _: [read()], call.state.line, TRUE)

    def run(_: Call[None]) -> Value:
        _pass(call.state, source, Event(unknown()))
        return unknown()

    call.state.callbacks.append((Native(run=run), [], {}))
    return Stream(type_name=type_name, call=call, ends=[source])


def _pass(state: State, node: Node, event: Event) -> None:
    with state.assuming(both(node.when, event.when), per_row=not state.row_depth):
        if state.when is FALSE:
            return
        state.line = node.line
        for result in node.step(event._replace(when=TRUE)):
            for branch in node.following:
                # What one branch writes into the value, the next does not see.
                with replaced(state, edits={place: list(own) for place, own in state.edits.items()}):
                    _pass(state, branch, result._replace(value=_copied(result.value)))


def _copied(value: Value) -> Value:
    return replace(value, fixed=dict(value.fixed), lacking=dict(value.lacking)) if isinstance(value, Entries) else value


def is_given(value: Value) -> Term:
    return negate(is_none(value))


def remembered(value: Value, depth: int = 3) -> Value:
    """State that began as this value, after any number of earlier records."""
    match value:
        case Entries() if depth and value.fixed and value.rest is None:
            return Entries({key: remembered(part, depth - 1) for key, part in value.fixed.items()})
        case Entries() if value.rest is None:
            return Entries(has_default=True)
        case Items() if depth and value.fixed:
            return Items([remembered(part, depth - 1) for part in value.fixed])
        case Items():
            return Items(repeated=[(unknown(), opaque(kind="boolean"))], is_set=value.is_set)
        case Cell() if value.term.kind in ("number", "text"):
            return unknown(kind=value.term.kind)
        case Instance():
            return value
    return unknown()
