"""What is special to notebooks: `%run`, and lines that are counted by cell."""

import ast
import posixpath
import re
from dataclasses import fields, replace

from prismadv.evidence.code.dataflow import Flow
from prismadv.evidence.code.python.walk import Execute, Walk
from prismadv.evidence.code.syntax.notebook_cells import RUN
from prismadv.evidence.code.syntax.source import Source
from prismadv.evidence.code.values import Scope
from prismadv.suites.suite import CodeLine


class Notebooks:
    def __init__(self, walk: Walk) -> None:
        self._walk, self._state = walk, walk.state
        self._running = {walk.main.file}

    def execute(self, proceed: Execute, node: ast.stmt) -> None:
        match node:
            case ast.Expr(ast.Call(ast.Name(name), [ast.Constant(str(path))])) if name == RUN:
                self._run(path)
            case _:
                proceed(node)

    def _run(self, path: str) -> None:
        """`%run` shares its names with the caller."""
        walk, flow, line = self._walk, self._state.flow, self._state.line
        file = posixpath.normpath(posixpath.join(posixpath.dirname(walk.scope.file), f"{path.removesuffix('.py')}.py"))
        if file not in walk.sources:
            flow.notes.append(f"{line.file}:{line.line} runs {path}, which was not followed.")
            flow.lose_all("it runs code that was not followed", line)
        elif file not in self._running:
            self._running.add(file)
            walk.packages |= walk.sources[file].provided
            shared = Scope(file, walk.scope.names)
            walk.run_module(shared, walk.sources[file].tree.body)
            walk.scope.names |= shared.names
            self._running.remove(file)


def point_at_cells(flow: Flow, notebook: Source) -> None:
    """The walk counts lines through the whole notebook; a user finds them by cell."""
    if not notebook.places:
        return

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
