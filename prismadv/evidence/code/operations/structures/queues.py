"""Queues, which give back what the task put into them."""

from prismadv.evidence.code.operations.registry import FUNCTIONS, OBJECT_METHODS, Call
from prismadv.evidence.code.symbolic.logic import both, conjuncts, either
from prismadv.evidence.code.values import (
    Instance,
    Value,
    first_of,
    holds_fields,
    unknown,
)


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
