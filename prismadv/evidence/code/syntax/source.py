"""Parse a task's code, and say what its syntax alone shows."""

import ast
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from prismadv.errors import TaskError
from prismadv.evidence.code.syntax.fragments import has_stray_exit, parse_fragment
from prismadv.evidence.code.syntax.notebook_cells import as_python, from_export
from prismadv.evidence.notebooks import code_cells
from prismadv.evidence.task import Task
from prismadv.suites.suite import CodeLine


@dataclass(frozen=True)
class Source:
    file: str
    lines: list[str]
    tree: ast.Module
    notes: list[str] = field(default_factory=list)
    places: list[tuple[str, int]] = field(default_factory=list)  # For each line of a notebook, its cell and line there.

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def imports(self) -> set[str]:
        """The top-level packages that the file imports."""
        names = [alias.name for node in self.nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module or "" for node in self.nodes if isinstance(node, ast.ImportFrom)]
        return {name.partition(".")[0] for name in names}

    @cached_property
    def provided(self) -> set[str]:
        """The packages that it uses without an import: a hosted notebook is given `spark`."""
        return {"pyspark" for node in self.nodes if getattr(node, "id", "") == "spark"}

    @cached_property
    def starred(self) -> set[str | None]:
        return {node.module for node in self.nodes if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"}

    @cached_property
    def called(self) -> set[str]:
        """The bare names that it calls."""
        return {node.func.id for node in self.nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}

    def line(self, number: int, code: str | None = None) -> CodeLine:
        """`number` counts through a whole notebook, but a user finds the line by its cell."""
        file, line = self.places[number - 1] if self.places else (self.file, number)
        return CodeLine(file=file, line=line, code=(code or self.lines[number - 1]).strip()[:300])


def parse_task(task: Task) -> dict[str, Source]:
    """The task and the modules that it brings, by their paths from its root."""
    main = _parse_source(task.path, task.code)
    sources = {task.path: main}
    for file, code in task.sources.items():
        if file != task.path and file.endswith(".py"):
            try:
                sources[file] = _parse_source(file, code)
            except TaskError as error:
                main.notes.append(f"{error}. The module was left out.")
    main.notes.extend(f"{file} was left out: it is unreadable, or past the task's size limit." for file in task.omitted)
    return sources


def _parse_source(file: str, code: str) -> Source:
    if file.lower().endswith(".ipynb"):
        return _parse_notebook(file, code)
    code = code.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    tree, notes = _parse(file, from_export(code))
    return Source(file, code.split("\n"), tree, notes)


def _parse(file: str, code: str) -> tuple[ast.Module, list[str]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree, repairs = parse_fragment(code)
        repairs += ["it has a `return` outside any function"] * has_stray_exit(tree)
    except SyntaxError as error:
        raise TaskError(f"{file} does not parse: {error.msg} (line {error.lineno or 1})") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise TaskError(f"{file} does not parse: it is not text, or is nested too deeply") from error
    return tree, [f"{file} was read as a fragment: {'; '.join(repairs)}."] if repairs else []


def _parse_notebook(file: str, text: str) -> Source:
    source = Source(file, [], ast.Module([], []))
    failures = []
    for number, cell in enumerate(code_cells(file, text), 1):
        place, lines = f"{file}:cell {number}", cell.split("\n")
        try:
            tree, notes = _parse(place, as_python(cell))
        except TaskError as error:
            # A notebook often keeps a scratch cell that nobody runs.
            failures.append(error)
            source.notes.append(f"{error}. The cell was left out.")
            continue
        source.tree.body += ast.increment_lineno(tree, len(source.lines)).body
        source.lines.extend(lines)
        source.notes.extend(notes)
        source.places.extend((place, line) for line in range(1, len(lines) + 1))
    if failures and not source.tree.body:
        raise failures[0]
    return source


def changing_names(sources: Iterable[Source]) -> frozenset[str]:
    """The flags and counters that the code changes as it runs: globals by their names, attributes after a dot."""
    found: set[str] = set()
    stores: Counter[str] = Counter()
    first: Counter[str] = Counter()  # Those that give an object its first value.
    for node in (node for source in sources for node in source.nodes):
        if isinstance(node, ast.Attribute):
            stores.update(_written([node]))
        elif isinstance(node, ast.Global | ast.Nonlocal):
            found.update(node.names)
        elif isinstance(node, ast.FunctionDef) and node.name in ("__init__", "__post_init__"):
            first.update(_written(ast.walk(node)))
        elif isinstance(node, ast.ClassDef):
            targets = (t for s in node.body for t in getattr(s, "targets", [getattr(s, "target", None)]))
            defaults = [target.id for target in targets if isinstance(target, ast.Name)]
            stores.update(defaults)
            first.update(defaults)
    return frozenset(found | {f".{name}" for name, count in stores.items() if count > max(first[name], 1)})


def _written(nodes: Iterable[ast.AST]) -> list[str]:
    return [node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
