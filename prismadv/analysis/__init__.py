"""Static dataflow: follow each column through a task's code to the operations that it reaches."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial

from prismadv.analysis import operations as operations
from prismadv.analysis.flow import Flow
from prismadv.analysis.inputs import other_inputs
from prismadv.analysis.libraries import LibraryInterpreter
from prismadv.analysis.python.interpreter import TooLongError
from prismadv.analysis.python.state import State
from prismadv.analysis.source import Source, parse_task
from prismadv.analysis.sql.script import parse_script, run_script
from prismadv.analysis.symbolic.terms import Kind
from prismadv.suite import CodeLine
from prismadv.task import Task


def check_syntax(task: Task) -> None:
    _reader(task)


def analyse(task: Task, kinds: Mapping[str, Kind]) -> Flow:
    """`kinds` gives the sample's columns and what each holds."""
    read = _reader(task)
    state = _walk(read, State(kinds))
    if others := other_inputs(state):
        state = _walk(read, State(kinds, others))
    return state.flow


def _reader(task: Task) -> Callable[[State], None]:
    if task.file.lower().endswith(".sql"):
        parse_script(task.file, task.code)
        return partial(run_script, file=task.file, code=task.code)
    queries = {module.file: module.code for module in task.modules if module.file.endswith(".sql")}
    return partial(_run_python, sources=parse_task(task), queries=queries)


def _run_python(state: State, sources: Mapping[str, Source], queries: Mapping[str, str]) -> None:
    state.flow.notes += [note for source in sources.values() for note in source.notes]
    try:
        LibraryInterpreter(state, sources, queries).run_task()
    finally:
        if sources["__main__"].places:
            _point_at_cells(state.flow, sources["__main__"])


def _walk(read: Callable[[State], None], state: State) -> State:
    try:
        read(state)
    except (TooLongError, RecursionError):
        state.flow.notes.append(f"The code is too long or deep to follow past {state.line.file}:{state.line.line}.")
    return state


def _point_at_cells(flow: Flow, notebook: Source) -> None:
    """The walk counts lines through the whole notebook; a user finds them by cell."""

    def placed(line: CodeLine) -> CodeLine:
        if line.file != notebook.file:
            return line
        file, number = notebook.places[line.line - 1]
        return CodeLine(file=file, line=number, code=line.code)

    def in_words(found: re.Match[str]) -> str:
        return "{}:{}".format(*notebook.places[int(found[1]) - 1])

    flow.notes[:] = [re.sub(rf"{re.escape(notebook.file)}:(\d+)", in_words, note) for note in flow.notes]
    for record in (getattr(flow, field.name) for field in fields(flow)):
        if isinstance(record, dict):
            record.update({key: placed(line) for key, line in record.items() if isinstance(line, CodeLine)})
        elif isinstance(record, list):
            record[:] = [replace(item, line=placed(item.line)) if hasattr(item, "line") else item for item in record]
