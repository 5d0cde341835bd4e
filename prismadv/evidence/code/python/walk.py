"""One walk through a Python task: what the parts of the interpreter share, and how they reach each other."""

import ast
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.python.modules import Modules
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, Term
from prismadv.evidence.code.syntax.source import Source, changing_names
from prismadv.evidence.code.values import Cell, External, Instance, Method, Scope, Value
from prismadv.evidence.code.values.state import State, replaced
from prismadv.evidence.task import Task

MAX_STATEMENTS = 60_000
_CLIENTS = {
    "aiokafka",
    "bytewax",
    "confluent_kafka",
    "faststream",
    "faust",
    "kafka",
    "prismadv",
    "pykafka",
    "quixstreams",
}
_log = logging.getLogger(__name__)


Execute = Callable[[ast.stmt], None]
Evaluate = Callable[[ast.expr], Value]
Follow = Callable[[Value, Call[None]], Value]  # Takes what is called, and the call.
Branch = tuple[Term, dict[str, Value]]  # When the code gets to a place, and its variables there.


class TooLongError(Exception):
    """The walk has used up its steps."""


class Walk:
    # The interpreter plugs these in.
    execute: Execute
    evaluator: Evaluate
    follow: Follow

    def __init__(self, state: State, task: Task, sources: Mapping[str, Source]) -> None:
        self.state, self.task, self.sources, self.main = state, task, sources, sources[task.path]
        self.packages = {name for source in sources.values() for name in source.imports}
        self.reads_kafka = not _CLIENTS.isdisjoint(self.packages)
        self.packages |= self.main.provided
        self.changing = changing_names(sources.values())
        self.modules = Modules(task, sources, self.run_module, state.imports)
        self.classes: list[Instance] = []  # Those that the task has defined.
        self.stand_ins: dict[Instance, Value | None] = {}  # For each, an object in place of one from outside.
        self.scope = Scope(self.main.file)
        self.running: tuple[ast.AST, ...] = ()  # The functions, and the files of a `%run`, that have not ended yet.
        self.called: set[ast.AST] = set()
        self.returned: list[tuple[Term, Value]] = []
        self.jumps: dict[type, list[Branch]] | None = None  # Where `break` and `continue` were reached.
        self.searched: ast.expr | None = None  # A generator that runs only as far as its first result.
        self._statements = 0

    def evaluate(self, node: ast.expr | None) -> Value:
        return Cell(NULL) if node is None else self.evaluator(node)

    def call(self, callee: Value, args: list[Value], kwargs: dict[str, Value] | None = None) -> Value:
        name = callee.name if isinstance(callee, External | Method) else ""
        return self.follow(callee, Call(self.state, self.call, name, None, args, kwargs or {}))

    @property
    def no_call(self) -> Call[None]:
        """For an operation that runs where the task calls nothing."""
        return Call(self.state, self.call, "", None)

    def run(self, body: Sequence[ast.stmt]) -> None:
        for statement in body:
            if self.state.when is FALSE:
                return
            self.at(statement.lineno)
            self._statements += 1
            if self._statements > MAX_STATEMENTS:
                raise TooLongError
            self.execute(statement)

    def run_module(self, scope: Scope, body: list[ast.stmt]) -> None:
        """A module is the same wherever it is first imported."""
        with replaced(self.state, when=TRUE, row_depth=0, handlers=[]), self.visiting(scope):
            self.run(body)

    def stop(self, exception: str, reason: str) -> None:
        """The task gives up here, so the path that leads here is what it cannot take."""
        self.state.crash(TRUE, exception, reason)
        self.state.when = FALSE

    def at(self, line: int) -> None:
        if 0 < line <= len((source := self.sources[self.scope.file]).lines):
            self.state.line = source.line(line)

    @contextmanager
    def visiting(self, scope: Scope) -> Iterator[None]:
        """Go elsewhere in the code, and come back to this line."""
        with replaced(self, scope=scope), replaced(self.state, line=self.state.line):
            yield

    @contextmanager
    def contained(self) -> Iterator[None]:
        """A use of an operation that its entry in the tables did not foresee costs that operation alone."""
        when, scope = self.state.when, self.scope
        try:
            yield
        except (TooLongError, RecursionError):
            raise
        except Exception:
            _log.debug("cannot follow %s", self.state.line, exc_info=True)
            self.state.when, self.scope = when, scope
            flow, line = self.state.flow, self.state.line
            if flow.reads:
                flow.lose_all("an operation was not understood", line)
            flow.note(f"An operation at {line.file}:{line.line} could not be followed.")
