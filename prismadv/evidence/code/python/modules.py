"""The task's own modules, each run once when it is first imported."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from prismadv.evidence.code.python.access import external_member
from prismadv.evidence.code.symbolic.terms import literal
from prismadv.evidence.code.syntax.source import Source
from prismadv.evidence.code.values import Cell, External, Instance, Scope, Value
from prismadv.evidence.task import Task, module_name


@dataclass
class Modules:
    _task: Task
    _sources: Mapping[str, Source]
    _run: Callable[[Scope, list[ast.stmt]], object]
    _foreign: set[str]  # Gains the packages that are imported from outside the task.
    _loaded: dict[str, Instance] = field(default_factory=dict)
    _scopes: dict[Instance, Scope] = field(default_factory=dict)

    def load(self, file: str) -> Instance:
        """A namespace package, or a file that was left out, is an empty module."""
        if file not in self._loaded:
            name = "__main__" if file == self._task.path else module_name(file)
            module = self._loaded[file] = Instance(type_name="module")
            self._scopes[module] = scope = Scope(file, {"__name__": Cell(literal(name))})
            if file in self._sources:
                self._run(scope, self._sources[file].tree.body)
        module = self._loaded[file]
        module.attributes = self._scopes[module].names
        return module

    def imported(self, name: str, importer: str, level: int = 0) -> Value:
        """The packages on the way are run first, as Python does."""
        parts = name.split(".")
        files = [self._task.locate(".".join(parts[: end + 1]), importer, level) for end in range(len(parts))]
        loaded = [self.load(file) for file in files if file is not None]
        if files[-1] is not None:
            return loaded[-1]
        self._foreign.add("" if level else parts[0])
        return External("." * level + name)

    def bindings(self, node: ast.Import | ast.ImportFrom, importer: str) -> dict[str, Value]:
        names: dict[str, Value] = {}
        for alias in node.names:
            if isinstance(node, ast.Import):
                module, top = self.imported(alias.name, importer), alias.name.partition(".")[0]
                names[alias.asname or top] = module if alias.asname else self.imported(top, importer)
                continue
            module = self.imported(node.module or "", importer, node.level)
            if alias.name != "*":
                names[alias.asname or alias.name] = self.member(module, alias.name)
            elif isinstance(module, Instance):
                names |= {name: value for name, value in module.attributes.items() if not name.startswith("_")}
        return names

    def holds(self, value: Value) -> bool:
        return isinstance(value, Instance) and value in self._scopes

    def member(self, module: Value, name: str) -> Value:
        if isinstance(module, External):
            return external_member(module, name)
        assert isinstance(module, Instance)
        scope = self._scopes[module]
        module.attributes = scope.names
        if name in scope.names:
            return scope.names[name]
        folder = scope.file.removesuffix("__init__.py").lstrip("/")
        inner = self._task.locate(name, f"{folder}__init__.py", 1) if not folder.endswith(".py") else None
        return External(f"{module_name(scope.file).strip('.')}.{name}") if inner is None else self.load(inner)
