"""Put the interpreter together from its parts, and run it on a task.

Every statement, expression and call passes through a chain of parts. A part is given `proceed`, the rest of its chain,
and calls it for what it does not take itself. The last part knows plain Python.

The order matters in two ways. A part that comes earlier is offered each node first, and it also sees what all the later
parts made of it. So the parts that only revise a result, such as `recognise`, stand before those that produce it.
"""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import TypeVar

from prismadv.evidence.code.lookups.files import open_files
from prismadv.evidence.code.operations.dataframes import spark_records
from prismadv.evidence.code.operations.estimators import models
from prismadv.evidence.code.python import calls, classes, definitions, expressions, statements
from prismadv.evidence.code.python.entries import EntryPoints
from prismadv.evidence.code.python.extensions import lookups, notebooks
from prismadv.evidence.code.python.extensions.dataframes import DataFrames, tidy_spark
from prismadv.evidence.code.python.extensions.messages import Messages
from prismadv.evidence.code.python.extensions.queries import Queries
from prismadv.evidence.code.python.extensions.words import PathWords
from prismadv.evidence.code.python.walk import Walk
from prismadv.evidence.code.syntax.source import Source
from prismadv.evidence.code.values.state import State
from prismadv.evidence.task import Task

Step = TypeVar("Step")


def run_python(state: State, task: Task, sources: Mapping[str, Source]) -> None:
    state.flow.notes += [note for source in sources.values() for note in source.notes]

    walk = Walk(state, task, sources)
    queries, messages, words = Queries(walk), Messages(walk), PathWords(walk)
    frames = DataFrames(walk, queries.database)
    walk.execute = _chain(
        frames.execute,
        words.execute,
        partial(notebooks.execute, walk),
        partial(definitions.execute, walk),
        last=partial(statements.execute, walk),
    )
    walk.evaluator = _chain(
        frames.evaluate,
        words.evaluate,
        queries.evaluate,
        partial(expressions.recognise, state),
        partial(lookups.evaluate, walk),
        messages.evaluate,
        last=partial(expressions.evaluate, walk),
    )
    walk.follow = _chain(
        partial(lookups.follow, walk),
        tidy_spark,
        queries.follow,
        frames.follow,
        partial(calls.unknown_on_failure, walk),
        messages.follow,
        last=partial(calls.follow, walk),
    )
    state.declared, state.methods_named = partial(definitions.declared, walk), partial(classes.only_method, walk)
    state.line_of = lambda function: sources[function.scope.file].line(function.node.lineno)
    state.texts_in = words.texts_in
    open_files(state, task.lookups)
    try:
        EntryPoints(walk).run()
        queries.database.settle()
        spark_records.settle(state)
        models.apply_stored(walk.no_call)
    finally:
        # What was found counts even if the code was too long to follow to its end.
        lookups.settle(state)


def _chain(*parts: Callable[..., Step], last: Callable[..., Step]) -> Callable[..., Step]:
    return reduce(lambda proceed, part: partial(part, proceed), reversed(parts), last)
