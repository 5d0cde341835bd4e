"""Queues, which give back what the task put into them."""

from prismadv.evidence.code.operations.registry import FUNCTIONS, OBJECT_METHODS, Call
from prismadv.evidence.code.symbolic.logic import both, conjuncts, either
from prismadv.evidence.code.symbolic.terms import NULL
from prismadv.evidence.code.values import (
    Cell,
    Instance,
    Value,
    holds_fields,
    merge,
    unknown,
)

_QUEUES = [
    f"{module}.{kind}Queue"
    for module in ("queue", "asyncio", "multiprocessing")
    for kind in ("", "Simple", "Lifo", "Joinable")
]


@FUNCTIONS.named(" ".join(_QUEUES))
def _queue(call: Call[None]) -> Value:
    return Instance(type_name="Queue", made_at=call.state.line)


@OBJECT_METHODS.named("Queue.put Queue.put_nowait")
def _put(call: Call[Instance]) -> Value:
    item, line = call.arg(0, "item") or unknown(), call.receiver.made_at
    if line is not None and holds_fields(item):
        rows = both(*(part for part in conjuncts(call.state.when) if part.per_row))
        call.state.queued.setdefault(line, []).append((rows, item))
    return Cell(NULL)


@OBJECT_METHODS.named("Queue.get Queue.get_nowait")
def _take(call: Call[Instance]) -> Value:
    state, line = call.state, call.receiver.made_at
    assert line is not None
    if not (waiting := state.queued.get(line) or state.hindsight.queued.get(line)):
        state.starved.add(line)
        return unknown()
    state.when = both(state.when, either(*(rows for rows, _ in waiting)))
    result: Value | None = None
    for rows, item in waiting:
        result = merge(rows, item, result)
    return result or unknown()
