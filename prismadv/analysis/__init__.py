"""Static dataflow: follow each column through a task's code to the operations that it reaches."""

from collections.abc import Hashable, Mapping

from prismadv.analysis import operations as operations
from prismadv.analysis.flow import Flow
from prismadv.analysis.libraries import LibraryInterpreter
from prismadv.analysis.python.interpreter import TooLongError
from prismadv.analysis.python.state import State
from prismadv.analysis.source import Source, parse_source
from prismadv.analysis.sql.script import parse_script, run_script
from prismadv.analysis.symbolic.terms import Kind
from prismadv.task import Task


def check_syntax(task: Task) -> None:
    if _is_sql(task):
        parse_script(task.file, task.code)
    else:
        _sources(task)


def analyse(task: Task, kinds: Mapping[str, Kind]) -> Flow:
    """`kinds` gives the sample's columns and what each holds."""
    if _is_sql(task):
        state = run_script(State(kinds), task.file, task.code)
        others = _other_inputs(state)
        return (run_script(State(kinds, others), task.file, task.code) if others else state).flow
    sources = _sources(task)
    state = _walk(sources, State(kinds))
    if others := _other_inputs(state):
        state = _walk(sources, State(kinds, others))
    state.flow.notes[:0] = [note for source in sources.values() for note in source.notes]
    return state.flow


def _is_sql(task: Task) -> bool:
    return task.file.lower().endswith(".sql")


def _sources(task: Task) -> dict[str, Source]:
    return {"__main__": parse_source(task.file, task.code)}


def _walk(sources: Mapping[str, Source], state: State) -> State:
    try:
        LibraryInterpreter(state, sources).run_task()
    except (TooLongError, RecursionError):
        state.flow.notes.append(f"The code is too long or deep to follow past {state.line.file}:{state.line.line}.")
    return state


def _other_inputs(state: State) -> frozenset[Hashable]:
    """Of several tables that the task reads, those that it asks for columns which the sample lacks."""
    asked = {origin: names for origin, names in state.names_asked.items() if origin is not None}
    fit = {origin: len(names & state.kinds.keys()) - len(names - state.kinds.keys()) for origin, names in asked.items()}
    return frozenset(
        origin for origin, names in asked.items() if fit[origin] < max(fit.values()) and names - state.kinds.keys()
    )
