"""Walk a Python task's imports, definitions and calls."""

import ast
import builtins
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from prismadv.analysis.operations import dispatch, models, pydantic, records, registry, text
from prismadv.analysis.python import access, classes
from prismadv.analysis.python.state import State
from prismadv.analysis.python.statements import StatementWalker
from prismadv.analysis.python.values import (
    Cell,
    Entries,
    External,
    Frame,
    Function,
    Groups,
    Instance,
    Items,
    Method,
    Scope,
    Value,
    as_cell,
    merge,
    plain,
    presence,
    present_on,
    unknown,
)
from prismadv.analysis.source import Source
from prismadv.analysis.symbolic.logic import beyond, both, either
from prismadv.analysis.symbolic.terms import FALSE, NULL, TRUE, literal
from prismadv.suite import CodeLine

MAX_CALL_DEPTH = 12
MAX_STATEMENTS = 30_000


class TooLongError(Exception):
    """The walk has used up its steps."""


class Interpreter(StatementWalker):
    def __init__(self, state: State, sources: Mapping[str, Source]) -> None:
        """`sources` maps module names to their code; the task itself is `__main__`."""
        self.state, self._sources = state, sources
        self._lines = {source.file: source.lines for source in sources.values()}
        self._main = sources["__main__"]
        self._modules: dict[str, Instance] = {}
        self._stack: list[ast.AST] = []
        self._called: set[ast.AST] = set()
        self._statements = 0
        self.scope, self.returned = Scope(self._main.file), []

    def at(self, line: int) -> None:
        current, lines = self.state.line, self._lines[self.scope.file]
        if (current.line, current.file) != (line, self.scope.file) and line <= len(lines):
            self.state.line = CodeLine(file=self.scope.file, line=line, code=lines[line - 1].strip()[:300])

    def execute(self, node: ast.stmt) -> None:
        self._statements += 1
        if self._statements > MAX_STATEMENTS:
            raise TooLongError
        names = self.scope.names
        match node:
            case ast.Import():
                for alias in node.names:
                    top = alias.name if alias.asname or alias.name in self._sources else alias.name.partition(".")[0]
                    names[alias.asname or top] = self._import(top)
            case ast.ImportFrom():
                module = self._import(node.module or "")
                for alias in node.names:
                    inner = f"{node.module}.{alias.name}" if node.module else alias.name
                    if alias.name == "*" and isinstance(module, Instance):
                        names |= module.attributes
                    else:
                        found = (
                            self._import(inner)
                            if inner in self._sources
                            else access.get_attribute(self.state, module, alias.name)
                        )
                        names[alias.asname or alias.name] = found
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                names[node.name] = self._decorated(node)
            case ast.ClassDef():
                bases, outer = list(map(self.evaluate, node.bases)), self.scope
                body = self._run_in(Scope(outer.file, parent=outer), node.body)
                members = {
                    name: replace(value, scope=outer) if isinstance(value, Function) and value.scope is body else value
                    for name, value in body.names.items()
                }
                class_ = names[node.name] = classes.define(node, bases, members, self.evaluate)
                self.state.class_bases[node.name] = class_.lineage
            case _:
                with self._contained():
                    super().execute(node)

    def call(self, callee: Value, args: list[Value], kwargs: dict[str, Value] | None = None) -> Value:
        with self._contained():
            return self._dispatch(callee, args, kwargs or {})
        return unknown(*args)

    def _decorated(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Function:
        """The task's own decorators are applied: they may register the function, or catch its errors."""
        function = original = Function(node, self.scope, frozenset(map(ast.unparse, node.decorator_list)))
        for decorator in reversed(node.decorator_list):
            root = next((part.id for part in ast.walk(decorator) if isinstance(part, ast.Name)), "")
            if isinstance(self.scope.find(root), Function | Instance):
                result = self.call(self.evaluate(decorator), [function])
                if isinstance(result, Function) and result is not function:
                    function = replace(result, decorators=original.decorators, wrapped=original)
        return function

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Call(func=ast.Name(id="getattr"), args=[ast.Name() as owner, name, *default]):
                match name:
                    case (
                        ast.JoinedStr(values=[ast.Constant(value=str(prefix)), ast.FormattedValue(value=key)])
                        | ast.BinOp(left=ast.Constant(value=str(prefix)), right=key)
                    ) if isinstance(held := self.evaluate(owner), Instance) and held.bases:
                        fallback = self.evaluate(default[0]) if default else None
                        return dispatch.by_name(self.state, held, prefix, as_cell(self.evaluate(key)), fallback)
        return super()._evaluate(node)

    @contextmanager
    def _contained(self) -> Iterator[None]:
        """A use of an operation that its entry in the tables did not foresee costs that operation alone."""
        when, scope = self.state.when, self.scope
        try:
            yield
        except (TooLongError, RecursionError):
            raise
        except Exception:
            self.state.when, self.scope = when, scope
            note = f"An operation at {self.state.line.file}:{self.state.line.line} could not be followed."
            if note not in self.state.flow.notes:
                self.state.flow.notes.append(note)

    def _dispatch(self, callee: Value, args: list[Value], kwargs: dict[str, Value]) -> Value:
        call = registry.Call(self.state, self.call, getattr(callee, "name", ""), None, args, kwargs)
        match callee:
            case Function():
                return self._call_function(callee, args, kwargs)
            case Instance() if callee.definition is not None:
                return classes.instantiate(call.on(callee))
            case Instance() if callee.variants:
                return dispatch.on_each(self.state, callee, lambda variant: self.call(variant, args, kwargs))
            case External(name="isinstance") if isinstance(args[0], Instance) and (own := _own_classes(args[1])):
                return Cell(dispatch.is_instance(args[0], own))
            case External(name="sys.exit" | "exit" | "quit"):
                if args and plain(args[0], 1) not in (0, None):
                    self.stop("SystemExit", "the task exits with an error otherwise")
                return Cell(NULL)
            case External(name="getattr") if len(args) == 2 and isinstance(attribute := plain(args[1]), str):
                return access.get_attribute(self.state, args[0], attribute)
            case External(name=name) if name.startswith("str.") and args:
                return self.call(Method(args[0], name.removeprefix("str.")), args[1:])
            case External(name=name) if name in registry.FUNCTIONS:
                return registry.FUNCTIONS[name](call)
            case External(name=name) if known := models.operation_name(name):
                return registry.FUNCTIONS[known](call)
            case External(name=name) if name.startswith(
                ("logging.", "warnings.", "os.", "numpy.", "pandas.")
            ) or hasattr(builtins, name):
                return call.unknown()
            case External(name=name) if (method := name.rpartition(".")[2]) in registry.FOREIGN_METHODS:
                return registry.FOREIGN_METHODS[method](call.on(None, method))
            case Method(name="__getattr__"):
                return self.attribute(callee.receiver, str(plain(args[0])))
            case Method(name="__getitem__"):
                return access.get_item(self.state, callee.receiver, args[0])
            case Method():
                return self._call_method(callee.receiver, call)
        return self.state.hand_on(*args, *kwargs.values())

    def _call_method(self, receiver: Value, call: registry.Call[None]) -> Value:
        name = call.name
        match receiver:
            case Cell() if not receiver.term.columns and not receiver.vector and name in registry.FOREIGN_METHODS:
                return registry.FOREIGN_METHODS[name](call)
            case Cell() if name in registry.TEXT_METHODS and _takes_text_methods(receiver, name):
                return text.call_text_method(call.on(receiver))
            case Cell() if name in registry.COLUMN_METHODS:
                return registry.COLUMN_METHODS[name](call.on(receiver))
            case Cell() if receiver.term.columns:
                return call.on(receiver).unknown()
            case Frame() if records.is_record(receiver) and name in records.RECORD_METHODS:
                return records.RECORD_METHODS[name](call.on(receiver))
            case Frame():
                return registry.FRAME_METHODS.get(name, lambda call: call.receiver.copy())(call.on(receiver))
            case Groups():
                return registry.GROUP_METHODS.get(name, lambda call: call.receiver.frame.copy())(call.on(receiver))
            case Items():
                return registry.LIST_METHODS.get(name, registry.Call.unknown)(call.on(receiver))
            case Entries():
                return registry.DICT_METHODS.get(name, registry.Call.unknown)(call.on(receiver))
            case Instance() if (qualified := f"{receiver.type_name}.{name}") in registry.OBJECT_METHODS:
                return registry.OBJECT_METHODS[qualified](call.on(receiver, qualified))
            case Instance() if pydantic.is_model(receiver) and name in pydantic.MODEL_METHODS:
                return pydantic.MODEL_METHODS[name](call.on(receiver))
            case Method():
                return self._call_method(unknown(receiver), call)
        return self.state.hand_on(*call.args, *call.kwargs.values())

    def _call_function(self, function: Function, args: list[Value], kwargs: dict[str, Value]) -> Value:
        node, state = function.node, self.state
        if node in self._stack or len(self._stack) >= MAX_CALL_DEPTH:
            return unknown(*args)
        self._called.add(node)
        caller = (self.scope, self.returned, state.when, state.line)
        self._stack.append(node)
        try:
            self.scope, self.returned = Scope(function.scope.file, parent=function.scope), []
            self._bind_parameters(node.args, args if function.receiver is None else [function.receiver, *args], kwargs)
            if isinstance(node, ast.Lambda):
                return self.evaluate(node.body)
            yielded = self.scope.names["<yielded>"] = Items(born=state.when)
            self.run(node.body)
            if yielded.fixed or yielded.repeated:
                return yielded
            exits = self.returned + ([(state.when, Cell(NULL))] if state.when is not FALSE else [])
            result = exits[-1][1] if exits else Cell(NULL)
            for when, value in reversed(exits[:-1]):
                result = merge(beyond(when, caller[2]), value, result)
            if all(presence(value) is TRUE for _, value in exits):
                return result
            return present_on(result, either(*(both(beyond(when, caller[2]), presence(v)) for when, v in exits)))
        finally:
            self._stack.pop()
            self.scope, self.returned, state.when, state.line = caller

    def _bind_parameters(self, parameters: ast.arguments, args: list[Value], kwargs: dict[str, Value]) -> None:
        positional = [parameter.arg for parameter in parameters.posonlyargs + parameters.args]
        defaults: dict[str, ast.expr | None] = dict(
            zip(reversed(positional), reversed(parameters.defaults), strict=False)
        )
        defaults |= zip((parameter.arg for parameter in parameters.kwonlyargs), parameters.kw_defaults, strict=True)
        given = dict(zip(positional, args, strict=False)) | kwargs
        for name in {*positional, *defaults}:
            if name in kwargs:
                given[name] = records.claim(self.state, kwargs[name], required=defaults.get(name) is None)
            self.scope.names[name] = given.get(name) or (
                self.evaluate(defaults[name]) if name in defaults else unknown()
            )
        if parameters.vararg:
            self.scope.names[parameters.vararg.arg] = Items(args[len(positional) :])
        if parameters.kwarg:
            self.scope.names[parameters.kwarg.arg] = Entries(
                {k: v for k, v in kwargs.items() if k not in self.scope.names}
            )

    def _import(self, name: str) -> Value:
        if name not in self._sources:
            return External(name)
        if name not in self._modules:
            module = self._modules[name] = Instance(type_name="module")
            source = self._sources[name]
            module.attributes = self._run_in(
                Scope(source.file, {"__name__": Cell(literal(name))}), source.tree.body
            ).names
        return self._modules[name]

    def _run_in(self, scope: Scope, body: list[ast.stmt]) -> Scope:
        outer, self.scope = self.scope, scope
        try:
            with self.state.assuming(TRUE):
                self.run(body)
        finally:
            self.scope = outer
        return scope


def _takes_text_methods(cell: Cell, name: str) -> bool:
    return cell.accessor == "str" or not cell.vector or name not in registry.COLUMN_METHODS


def _own_classes(types: Value) -> list[Instance]:
    listed = types.fixed if isinstance(types, Items) else [types]
    own = [class_ for class_ in listed if isinstance(class_, Instance) and class_.definition]
    return own if len(own) == len(listed) else []
