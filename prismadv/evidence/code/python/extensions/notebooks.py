"""`%run`, by which a notebook runs another file and shares its names with it."""

import ast
import posixpath

from prismadv.evidence.code.python.walk import Execute, Walk
from prismadv.evidence.code.syntax.notebook_cells import RUN
from prismadv.evidence.code.values import Scope
from prismadv.evidence.code.values.state import replaced


def execute(walk: Walk, proceed: Execute, node: ast.stmt) -> None:
    match node:
        case ast.Expr(ast.Call(ast.Name(name), [ast.Constant(str(path))])) if name == RUN:
            _run(walk, path)
        case _:
            proceed(node)


def _run(walk: Walk, path: str) -> None:
    flow, line = walk.state.flow, walk.state.line
    file = posixpath.normpath(posixpath.join(posixpath.dirname(walk.scope.file), f"{path.removesuffix('.py')}.py"))
    if (source := walk.sources.get(file)) is None:
        flow.notes.append(f"{line.file}:{line.line} runs {path}, which was not followed.")
        flow.lose_all("it runs code that was not followed", line)
    elif source is not walk.main and source.tree not in walk.running:
        walk.packages |= source.provided
        shared = Scope(file, walk.scope.names)
        with replaced(walk, running=(*walk.running, source.tree)):
            walk.run_module(shared, source.tree.body)
        walk.scope.names |= shared.names
