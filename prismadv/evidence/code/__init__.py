"""Static dataflow: follow each column through a task's code to the operations that it reaches."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from prismadv.evidence.code import operations as operations
from prismadv.evidence.code.dataflow import Flow
from prismadv.evidence.code.python.interpreter import run_python
from prismadv.evidence.code.python.walk import TooLongError
from prismadv.evidence.code.several_tables import Tables, streams_of
from prismadv.evidence.code.sql.script import parse_script, run_script
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.syntax.source import parse_task
from prismadv.evidence.code.values.inputs import other_inputs, other_records
from prismadv.evidence.code.values.state import Hindsight, State
from prismadv.evidence.task import Task
from prismadv.tables import Table
from prismadv.tables.table import Kind, column_kinds

_MAX_WALKS = 6
_RECORDS_SEEN = 20_000
_RECORDS_GLANCED_AT = 200
_RECURSION_LIMIT = 4000  # Each call in the task is some forty in the walk.
_STAND_INS: dict[Kind, object] = {"number": 0, "text": "", "boolean": False, "list": [], "object": {}}


def check_syntax(task: Task) -> None:
    _reader(task)


def tell_apart(task: Task, samples: Mapping[str, Table], files: Mapping[str, str]) -> dict[str, Tables]:
    """For each table of a task over several, what `analyse` must be told. On this walk every read has all columns."""
    tables = Tables(samples, files)
    kinds = {column: kind for own in reversed(tables.kinds.values()) for column, kind in own.items()}
    root = Place(lambda: [record for sample in samples.values() for record in sample.records()[:_RECORDS_GLANCED_AT]])
    is_table = all(sample.format != "jsonl" for sample in samples.values())
    state = _walk(_reader(task), State(kinds, root, sample_is_table=is_table, tables=tables))
    names, keys = state.names_asked, state.keys_asked
    asked = {read: names.get(read, set()) | keys.get(read.origin, set()) for read in state.flow.readings}
    tables = replace(tables, reads=tables.matched(asked))
    tables = replace(tables, streams=streams_of(tables, state.subscriptions, keys))
    if any(state.flow.fills.values()):
        fills = {name: analyse(task, sample, replace(tables, own=name)).fills for name, sample in samples.items()}
        tables = replace(tables, fills=fills)
    return {name: replace(tables, own=name) for name in samples}


def analyse(task: Task, kinds: Table | Mapping[str, Kind], tables: Tables | None = None) -> Flow:
    """`kinds` is the sample, or only its columns and what each holds. `tables` says which of several it is.

    Each walk may show that a value is the batch, or is not. Then the code is walked again.
    """
    read, hindsight, is_table = _reader(task), Hindsight(), True
    if isinstance(sample := kinds, Table):
        root = Place(lambda: sample.records()[:: 1 + sample.rows // _RECORDS_SEEN])
        kinds, is_table = column_kinds(sample), sample.format != "jsonl"
    else:
        record = {name: _STAND_INS.get(kind) for name, kind in sample.items()}
        root, kinds = Place(lambda: [record]), sample
    is_table &= not any(kind == "list" or "." in name for name, kind in kinds.items())
    for _ in range(_MAX_WALKS):
        state = _walk(read, State(kinds, root, hindsight, sample_is_table=is_table, tables=tables))
        if (hindsight := _learned(state)) == state.hindsight:
            break
    return state.flow


def _learned(state: State) -> Hindsight:
    before = state.hindsight
    others = (other_inputs(state) if not (before.other_inputs or state.tables) else frozenset()) | other_records(state)
    late = {line: state.queued[line] for line in state.starved & state.queued.keys()}
    if others - before.other_inputs or late:
        return replace(before, other_inputs=before.other_inputs | others, queued={**before.queued, **late})
    # Only the stream's record is looked for by its shape.
    if not state.trail_is_lost or (state.tables and state.tables.own != next(iter(state.tables.samples))):
        return before
    # Beside fields that were followed, a value must look very much like the record.
    found = state.shapes.fits(state.root)
    fits = {node: fit for node, fit in found.items() if not state.flow.fields or fit.is_firm(alone=False)}
    return replace(before, recognised={**fits, **before.recognised})


def _reader(task: Task) -> Callable[[State], None]:
    if task.language:
        return lambda _: None
    if task.file.lower().endswith(".sql"):
        parse_script(task.file, task.code)
        return partial(run_script, file=task.file, code=task.code)
    return partial(run_python, task=task, sources=parse_task(task))


def _walk(read: Callable[[State], None], state: State) -> State:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        read(state)
    except (TooLongError, RecursionError):
        state.flow.notes.append(f"The code is too long or deep to follow past {state.line.file}:{state.line.line}.")
        state.flow.lose_all("the code is too long or deep", state.line)
    finally:
        sys.setrecursionlimit(limit)
    return state
